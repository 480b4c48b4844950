"""Simulation from the priors, predictive checks and the pointwise log-likelihood."""

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import all_coefs, design_data, experiment, grouped, relatedness, simulate

import pystanslab as psl
from pystanslab.assessment.response import RowDistribution
from pystanslab.assessment.simulate import draw_states
from pystanslab.priors import laws


def failures(checks):
    table = checks.summary()
    return {present: set(rows.statistic[rows.failed]) for present, rows in table.groupby("present")}


def test_prior_responses_have_the_marginal_covariance():
    data, (related, root) = design_data(1, rows=40), relatedness(4, 4)
    priors = [
        all_coefs(psl.Normal(0.5, 0.7)),
        psl.dpar_prior(psl.Discrete([2], [1]), "sigma"),
        psl.sd_prior(psl.HalfNormal(1.5), "1|i"),
        psl.variance_prior(psl.Exponential(2), "x|i", relative=True),
        psl.sd_prior(psl.Discrete([3], [1]), "j"),
    ]
    model = psl.Model("y ~ x + (1 + x | i) + (1 | j)", data, priors=priors, cov={"j": related})
    spec, rng = model._spec, np.random.default_rng(1)
    values = RowDistribution(spec.design, draw_states(spec, spec.tested, 200_000, rng)).draw(rng)
    x, same = data.x.to_numpy(), data.i.to_numpy()[:, None] == data.i.to_numpy()
    truth = 0.49 * (1 + np.outer(x, x)) + 4 * np.eye(40) + same * (2.25 + 2 * np.outer(x, x))
    truth += 9 * root[data.j] @ root[data.j].T
    sds = np.sqrt(np.diag(truth))
    assert np.abs((values.mean(axis=0) - 0.5 * (1 + x)) / sds).max() < 0.012
    assert np.abs((np.cov(values.T) - truth) / np.outer(sds, sds)).max() < 0.02


def test_default_coefficients_are_drawn_given_the_others():
    data = simulate(1).assign(x=lambda each: each.x + 3)
    prior = psl.coef_prior(psl.SpikeSlab(psl.Normal(1, 1e-9)), "x")
    spec = psl.Model("y ~ x", data, priors=[prior])._spec
    for present, slope in (((), 0), (("x",), 1)):
        draws = draw_states(spec, present, 100_000, np.random.default_rng(1)).coefficients["mu"]
        np.testing.assert_allclose(draws[:, 1], slope, atol=1e-7)
        assert draws[:, 0].mean() == pytest.approx(data.y.mean() - slope * data.x.mean(), abs=0.05)
        assert draws[:, 0].std() == pytest.approx(2.5 * data.y.std(), rel=0.01)


@pytest.mark.parametrize("size", [2, 4])
def test_every_lkj_correlation_has_its_beta_margin(size):
    roots = laws.draw_correlation_roots(psl.LKJ(1.5), size, 5000, np.random.default_rng(1))
    matrices, shape = roots @ roots.swapaxes(1, 2), 0.5 + size / 2
    np.testing.assert_allclose(np.einsum("nii->ni", matrices), 1)
    for values in matrices[:, *np.tril_indices(size, -1)].T:
        assert stats.kstest(values, stats.beta(shape, shape, -1, 2).cdf).pvalue > 0.001


def test_a_missing_intercept_or_slope_shows():
    formula = "y ~ cond + (1 + cond || subject)"
    data = experiment("gaussian")
    data["y"] -= data.groupby("item")["y"].transform("mean")
    checks = psl.Model(formula, data).test_zero(seed=1).predictive_checks()
    failed = failures(checks)
    assert not checks.all_fit_badly
    assert failed["1|subject", "cond[T.b]|subject"] == set()
    assert "spread of slopes: cond[T.b]|subject" in failed[("1|subject",)]
    assert {"spread of group means: subject", "within-group correlation: subject"} <= failed[()]


@pytest.mark.parametrize("fault", ["overdispersion", "share of zeros"])
def test_it_says_when_every_hypothesis_fits_badly(fault):
    rng, g = np.random.default_rng(1), np.arange(400) // 20
    noise = rng.gamma(2, 0.5, 400) if fault == "overdispersion" else rng.random(400) > 0.15
    result = psl.Model(
        "y ~ 1 + (1 | g)", {"y": rng.poisson(6 * noise), "g": g}, family="poisson"
    ).test_zero(seed=1)
    with pytest.warns(psl.PystanslabWarning, match="Every hypothesis fits badly"):
        checks = result.predictive_checks()
    assert all(fault in names for names in failures(checks).values())
    assert "Every hypothesis fits badly" in repr(checks)


def test_priors_at_odds_with_the_data_show_before_any_fit(no_stan):
    data = simulate(1).assign(y=lambda each: each.y + 50)
    model = psl.Model("y ~ x + (1 | g)", data, priors=[all_coefs(psl.Normal(0, 1))])
    with pytest.warns(psl.PystanslabWarning, match="priors are at odds"):
        assert all("mean" in each for each in failures(model.predictive_checks(seed=1)).values())


DENSITIES = {
    "gaussian": lambda y, eta, d: stats.norm.logpdf(y, eta, d.sigma),
    "lognormal": lambda y, eta, d: stats.lognorm.logpdf(y, d.sigma, 0, np.exp(eta)),
    "student_t": lambda y, eta, d: stats.t.logpdf((y - eta) / d.sigma, d.nu) - np.log(d.sigma),
    "poisson": lambda y, eta, d: y * eta - np.exp(eta) - special.gammaln(y + 1),
    "binomial": lambda y, eta, d: special.log_expit((2 * y - 1) * eta),
    "negative_binomial": lambda y, eta, d: stats.nbinom.logpmf(
        y, d.shape, special.expit(np.log(d.shape) - eta)
    ),
    "gamma": lambda y, eta, d: (
        stats.gamma.logpdf(y * d.shape / np.exp(eta), d.shape) + np.log(d.shape) - eta
    ),
    "beta": lambda y, eta, d: stats.beta.logpdf(
        y, d.phi * special.expit(eta), d.phi * special.expit(-eta)
    ),
}


@pytest.mark.parametrize("family", DENSITIES)
def test_each_family_has_a_log_likelihood_and_passes_on_its_own_data(family):
    data = simulate(3, family) if family in ("gaussian", "poisson", "binomial") else grouped(family)
    result = psl.Model("y ~ x + (1 | g)", data, family=family).test_zero(seed=1, target_mcse=0.05)
    tree = result.posterior("g", log_likelihood=True, predictive=True)
    draw = tree["posterior"].to_dataset().isel(chain=1, draw=7)
    eta = (
        draw.beta.values @ [np.ones(len(data)), data.x]
        + draw.effect_g.sel(g_level=data.g.astype(str).values).values
    )
    scalars = pd.Series(
        {name: float(each) for name, each in draw.items() if not each.ndim}, dtype=float
    )
    given = type("Dispersions", (), scalars.to_dict())
    truth = DENSITIES[family](data.y.to_numpy(), eta, given)
    np.testing.assert_allclose(tree["log_likelihood"]["y"][1, 7], truth, rtol=1e-9)
    signs = np.sign(tree["posterior_predictive"]["y"] - tree["observed_data"]["y"])
    assert abs(signs.mean()) < 0.2
    assert failures(result.predictive_checks())[("1|g",)] == set()
    assert not result.predictive_checks("prior").all_fit_badly


def test_loo_matches_the_closed_form():
    y = np.random.default_rng(1).normal(size=30)
    priors = [all_coefs(psl.Normal(0, 2))]
    model = psl.Model("y ~ 1", {"y": y, "se": np.ones(30)}, se="se", priors=priors)
    precision = 29 + 1 / 4
    truth = stats.norm.logpdf(y, (y.sum() - y) / precision, np.sqrt(1 + 1 / precision)).sum()
    assert arviz_stats.loo(model.sample(seed=1, log_likelihood=True)).elpd == pytest.approx(
        truth, abs=0.15
    )


def test_row_outputs_are_refused_before_any_work(no_stan):
    model = psl.Model("y ~ x + (1 | g)", simulate(1, groups=100))
    with pytest.raises(psl.OptionError, match="need group_effects=True"):
        model.sample(log_likelihood=True, group_effects=False)
    with pytest.raises(psl.OptionError, match="past the limit"):
        model.sample(log_likelihood=True, draws=500_000)
