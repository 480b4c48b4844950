"""Calibration, and the test that judges it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import simulate

import pystanslab as psl
from pystanslab.assessment.calibration import calibration_p_value


@pytest.mark.slow
def test_rates_match_a_closed_form():
    """With known errors and a one-point slab, log BF10 is linear in a chi-square."""
    data = {"y": np.zeros(12), "se": np.ones(12), "g": range(12)}
    prior = psl.sd_prior(psl.SpikeSlab(psl.Discrete([1.2], [1]), 0.4), "g")
    found = psl.Model("y ~ 0 + (1 | g)", data, se="se", priors=[prior]).calibrate(
        600, seed=1, strong=5
    )
    row, variance = found.summary().loc["1|g"], 1 + 1.2**2
    high, low = (2 * np.log([5, 1 / 5]) + 12 * np.log(variance)) / (1 - 1 / variance)
    squares = stats.chi2(12)
    truths = {
        "strong_if_present": squares.sf(high / variance),
        "misleading_if_present": squares.cdf(low / variance),
        "strong_if_zero": squares.cdf(low),
        "misleading_if_zero": squares.sf(high),
    }
    for name, truth in truths.items():
        assert abs(row[name] - truth) <= 3.5 * row[f"{name}_se"]
    assert found.calibrated
    assert row["datasets"] == 600
    assert row["share_zero"] == pytest.approx(0.4, abs=0.07)
    assert "are calibrated" in repr(found)
    assert len(found.plot().axes) == 2


@pytest.mark.parametrize(
    ("distort", "is_fair"),
    [
        (lambda x: x, True),
        (lambda x: 2 * x, False),
        (lambda x: x / 3, False),
        (lambda x: x + 0.7, False),
    ],
)
def test_the_judge_sees_bias_and_wrong_confidence(distort, is_fair):
    rng = np.random.default_rng(1)
    log_odds = rng.normal(0, 2, 500)
    outcomes = rng.random(500) < special.expit(log_odds)
    assert (calibration_p_value(special.expit(distort(log_odds)), outcomes) > 0.01) == is_fair


def test_trials_depend_on_neither_the_executor_nor_their_number():
    model = psl.Model("y ~ x + (1 | g)", simulate(1))
    with ThreadPoolExecutor(2) as pool:
        more = model.calibrate(6, seed=3, executor=pool).trials
    pd.testing.assert_frame_equal(model.calibrate(3, seed=3).trials, more[:3])


def test_data_sets_that_fail_are_counted():
    priors = [psl.coef_prior(psl.Normal(200, 1), "Intercept")]
    model = psl.Model("y ~ 1 + (1 | g)", simulate(1, "poisson"), family="poisson", priors=priors)
    with pytest.warns(psl.PystanslabWarning, match="4 of 4 data sets.*too extreme"):
        found = model.calibrate(4, seed=1)
    assert not found.calibrated
    assert "NOT CALIBRATED" in repr(found)


@pytest.mark.parametrize(
    "options", [{"datasets": 0}, {"strong": 1}, {"method": "x"}, {"executor": 4}, {"seed": -1}]
)
def test_bad_options_are_refused(options, no_stan):
    with pytest.raises(psl.OptionError, match=next(iter(options))):
        psl.Model("y ~ x + (1 | g)", simulate(1)).calibrate(**options)
