"""No hard case passes by the luck of its rounding errors."""

import hard_cases as hard
import pytest
from support import assert_evidence

import pystanslab as psl

CASES = {
    "slopes within and between": lambda by: hard.slopes_within_and_between(12, 10, 30, by)[0],
    "mean of either level": lambda by: hard.mean_of_either_level(by)[0],
    "replaceable SD": lambda by: hard.replaceable_sd(psl.Gamma(0.1, 0.1), by)[0],
    "groups of zeros": lambda by: hard.level_of_zeros(
        "negative_binomial", False, True, psl.Cauchy(0, 1000), by
    )[0],
    "crossed zeros": lambda by: hard.level_of_zeros(
        "poisson", True, False, psl.Normal(0, 3000), by
    )[0],
    "complete separation": lambda by: hard.separated(psl.HalfCauchy(1), by),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_nudge_leaves_the_evidence_reliable_and_within_its_errors(case):
    unmoved = CASES[case](0).test_zero(seed=1).hypotheses
    # A hypothesis without parameters has no stated error, and the nudge does move it.
    errors = unmoved["log_ml_mcse"] + 1e-9
    for nudge in (1e-12, -1e-12, 2e-12):
        result = CASES[case](nudge).test_zero(seed=1)
        assert_evidence(result, unmoved["log_ml"], errors)
