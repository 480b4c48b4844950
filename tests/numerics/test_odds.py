from math import log

import pytest

import pystanslab as psl
from pystanslab.display import numbers


def test_odds_from_two_marginal_likelihoods():
    odds = psl.update_odds(log(0.36 / 0.12), 0.4)
    assert (odds.bf10, odds.prior_odds, odds.posterior_odds) == pytest.approx((3, 1.5, 4.5))
    assert odds.prob_zero == pytest.approx(0.1818, abs=5e-5)
    assert psl.update_odds(log(0.025 / 0.10), 0.2).prob_zero == pytest.approx(0.5)
    assert psl.update_odds(log(2), 0.6).prob_positive == pytest.approx(4 / 7)


def test_finite_slab():
    log_m1 = psl.slab_evidence([log(0.10), log(0.20), log(0.05)], [0.2, 0.5, 0.3])
    assert log_m1 == pytest.approx(log(0.135))
    assert psl.update_odds(log_m1 - log(0.09), 0.7).prob_zero == pytest.approx(0.6087, abs=5e-5)


def test_extreme_evidence_stays_in_logs():
    assert psl.slab_evidence([-5000, -5000], [0.5, 0.5]) == pytest.approx(-5000)
    odds = psl.update_odds(5000, 0.5)
    assert (odds.log_posterior_odds, odds.prob_positive) == (5000, 1)


@pytest.mark.parametrize("prob_zero", [0, 1, -0.1, float("nan"), "0.5"])
def test_prob_zero_must_be_strictly_inside(prob_zero):
    with pytest.raises(psl.PriorError, match="prob_zero"):
        psl.update_odds(1.0, prob_zero)
    with pytest.raises(psl.PriorError, match="prob_zero"):
        psl.SpikeSlab(psl.HalfNormal(1), prob_zero)


@pytest.mark.parametrize(
    ("logs", "weights", "cause"),
    [
        ([0, 0], [0.5, 0.6], "sum to 1.1"),
        ([0, 0], [1.5, -0.5], "negative"),
        ([0], [0.5, 0.5], "same length"),
        ([float("nan")], [1], "NaN"),
    ],
)
def test_bad_slabs_are_refused(logs, weights, cause):
    with pytest.raises(psl.PystanslabError, match=cause):
        psl.slab_evidence(logs, weights)


@pytest.mark.parametrize(
    ("log_value", "text"),
    [(0, "1.00"), (log(0.785), "0.785"), (log(999.9), "1.00e+03"), (5000, "2.97e+2171")],
)
def test_numbers_are_printed_from_logs(log_value, text):
    assert numbers.from_log(log_value) == text


def test_probabilities_never_print_as_zero_or_one():
    assert numbers.probability(-5000) == "3.37e-2172"
    assert numbers.probability(5000) == "1 - 3.37e-2172"
