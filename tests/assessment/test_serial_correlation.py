"""The predictive check of the lag-1 correlation within groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, special, stats
from support import public

import pystanslab as psl
from pystanslab.assessment.serial import SerialCorrelation

QUANTILES = {
    "gaussian": stats.norm.ppf,
    "lognormal": lambda u, eta: np.exp(stats.norm.ppf(u, eta)),
    "student_t": lambda u, eta: stats.t.ppf(u, 4, eta),
    "poisson": lambda u, eta: stats.poisson.ppf(u, np.exp(eta + 1)),
    "negative_binomial": lambda u, eta: stats.nbinom.ppf(u, 3, special.expit(-eta)),
    "binomial": lambda u, eta: 1 * (u > special.expit(-eta)),
    "gamma": lambda u, eta: stats.gamma.ppf(u, 3) * np.exp(eta),
    "beta": lambda u, eta: stats.beta.ppf(u, 10 * special.expit(eta), 10 * special.expit(-eta)),
}


def series(seed, rho, family="gaussian", groups=12, length=20):
    """The family's own margins, joined by an AR(1) copula. The groups' rows are interleaved."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(length + 50, groups)) * np.sqrt(1 - rho**2)
    scores = signal.lfilter([1], [1, -rho], noise, axis=0)[50:].ravel()
    t, g = np.divmod(np.arange(length * groups), groups)
    eta = 0.02 * t + 0.4 * rng.normal(size=groups)[g]
    return pd.DataFrame({"y": QUANTILES[family](stats.norm.cdf(scores), eta), "t": t, "g": g})


def lag_checks(formula, data, **options):
    result = psl.Model(formula, data, **options).test_zero(seed=1, target_mcse=0.1)
    table = result.predictive_checks().summary()
    return table[table.statistic.str.contains("lag-1")]


def statistics(formula, data, residuals):
    design = psl.Model(formula, data)._spec.design
    found = SerialCorrelation(design, design.components, np.ones(len(data)))
    return found.statistics(np.asarray(residuals)[None])


@pytest.mark.parametrize("order", ["as recorded", "shuffled", "by the response"])
def test_the_ovary_data_fail_under_every_hypothesis(order):
    data = public("Ovary", "nlme")
    data = {
        "as recorded": data,
        "shuffled": data.sample(frac=1, random_state=1),
        "by the response": data.sort_values("follicles"),
    }[order]
    formula = "follicles ~ sin(6.2832 * Time) + cos(6.2832 * Time) + Time + (1 + Time | Mare)"
    result = psl.Model(formula, data).test_zero(seed=1, target_mcse=0.1)
    with pytest.warns(psl.PystanslabWarning, match="lag-1.*serial correlation"):
        checks = result.predictive_checks()
    table = checks.summary()
    assert checks.all_fit_badly
    assert set(table.present[table.failed & table.statistic.str.contains("lag-1")]) == set(
        table.present
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Every hypothesis fits badly")
@pytest.mark.parametrize("family", QUANTILES)
def test_each_family_sees_serial_correlation_only_where_it_is(family):
    for rho in (0, 0.75):
        table = lag_checks("y ~ t + (1 | g)", series(1, rho, family), family=family)
        assert list(table.failed) == [rho > 0] * 2


def test_the_statistic_is_that_of_each_groups_own_regression():
    data = series(1, -0.5).sample(frac=1, random_state=1)
    own = [rows.sort_values("t") for _, rows in data.groupby("g")]
    left = np.array([x.y - np.polyval(np.polyfit(x.t, x.y, 1), x.t) for x in own])
    one, other = left[:, :-1].ravel(), left[:, 1:].ravel()
    truth = one @ other / np.linalg.norm(one) / np.linalg.norm(other)
    found = statistics("y ~ t + (1 + t | g)", data, data.y)
    assert list(found) == ["lag-1 correlation: g", "lag-1 correlation: g, by t"]
    assert found["lag-1 correlation: g, by t"].item() == pytest.approx(truth)


def test_rows_sorted_by_the_response_raise_no_alarm():
    data = series(1, 0).assign(t=lambda each: each.t // 4).sort_values("y")
    table = lag_checks("y ~ t + (1 | g)", data)
    assert set(table.statistic) == {"lag-1 correlation: g, by t"}
    assert not table.failed.any()


def test_groups_too_short_for_a_correlation_have_no_check():
    for formula, length in (("y ~ t + (1 | g)", 2), ("y ~ t + (1 + t | g)", 3)):
        data = series(1, 0, length=length)
        assert statistics(formula, data, data.y) == {}
