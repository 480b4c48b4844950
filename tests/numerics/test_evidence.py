"""The estimators, on integrals that are known."""

import numpy as np
import pytest
from scipy import integrate, signal, special, stats

from pystanslab.numerics import mixing
from pystanslab.numerics.bridge import bridge
from pystanslab.numerics.importance import independence_chains, weigh
from pystanslab.numerics.mixture import Mixture
from pystanslab.numerics.newton import climb
from pystanslab.numerics.profiles import profile_posterior
from pystanslab.numerics.proposal import draw

LOG_MASS = -1234.5
PROPOSAL = stats.t(5, 0.3, 1.3)


def log_ratios(x):
    return LOG_MASS + stats.norm.logpdf(x) - PROPOSAL.logpdf(x)


def normal_chains(rng, correlation):
    noise = rng.normal(size=(4, 1200)) * np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], noise)[:, 200:]


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_bridge_error_is_honest_under_autocorrelation(correlation):
    rng, scores = np.random.default_rng(1), []
    for _ in range(150):
        found = bridge(
            log_ratios(normal_chains(rng, correlation)), log_ratios(PROPOSAL.rvs(2000, rng))
        )
        assert found.converged
        scores.append((found.estimate.value - LOG_MASS) / found.estimate.error)
    assert abs(np.mean(scores)) < 0.3
    assert 0.8 < np.std(scores) < 1.2


def test_bridge_without_overlap_does_not_converge():
    rng, far = np.random.default_rng(2), stats.norm(30, 1)
    draws = rng.normal(size=(4, 500)), far.rvs(1000, rng)
    assert not bridge(*(stats.norm.logpdf(x) - far.logpdf(x) for x in draws)).converged


def test_bridge_sees_a_mode_that_the_chains_missed():
    rng = np.random.default_rng(3)
    draws = rng.normal(size=(4, 500)), rng.normal(size=1000) + 20 * rng.integers(2, size=1000)
    # The proposal is the two-mode posterior itself, tilted a little.
    assert bridge(*(0.01 * np.sin(x) + np.log(1 + 3 * (x > 10)) for x in draws)).missed_mass


def test_pareto_k_has_the_right_sign():
    rng = np.random.default_rng(4)
    assert mixing.pareto_k(0.8 * rng.exponential(size=40_000)) == pytest.approx(0.8, abs=0.15)
    assert mixing.pareto_k(np.log(rng.uniform(size=4000))) < 0


def test_stuck_chains_fail_rhat():
    assert mixing.worst_rhat(np.ones((4, 100, 1))) == np.inf


def test_mixture_density_is_normalised_and_matches_its_draws():
    mixture = Mixture(np.array([[0.0], [4.0]]), np.array([[[1.0]], [[0.3]]]), np.array([0.7, 0.3]))
    grid = np.linspace(-150, 150, 30_001)
    cdf = integrate.cumulative_trapezoid(
        np.exp(mixture.log_density(grid[:, None])), grid, initial=0
    )
    assert cdf[-1] == pytest.approx(1, abs=1e-6)
    draws = draw(mixture, 20_000, np.random.default_rng(5))[:, 0]
    assert stats.kstest(draws, lambda x: np.interp(x, grid, cdf)).pvalue > 0.01


def test_independence_chains_have_the_target_distribution():
    rng, proposal = (
        np.random.default_rng(6),
        Mixture(np.ones((1, 1)), np.full((1, 1, 1), 2), np.ones(1)),
    )
    offers = weigh(lambda x: stats.norm.logpdf(x[:, 0]), proposal, draw(proposal, 40_000, rng))
    states, moved = independence_chains(offers.resample(4, rng), offers, rng)
    assert stats.kstest(states.points[::20, 0], "norm").pvalue > 0.01
    assert 0.3 < moved.mean() < 0.7


def test_climb_finds_the_top_and_curvature_of_a_badly_scaled_normal():
    covariance, top = np.array([[1e8, 0.9], [0.9, 1e-8]]), np.array([3e4, 1e-3])

    def target(x):
        pull = np.linalg.solve(covariance, top - x)
        return -0.5 * (top - x) @ pull, pull

    peak = climb(target, np.zeros(2), np.eye(2), [], tolerance=1e-12)
    assert peak.converged
    np.testing.assert_allclose(peak.point, top, rtol=1e-6)
    np.testing.assert_allclose(peak.root @ peak.root.T, covariance, rtol=1e-5)


def test_survey_covers_a_funnel_with_a_long_tail():
    def target(point):  # x is normal with SD 1 + tau, and tau = exp(w) is half-normal
        x, w = point
        tau = np.exp(min(w, 100))
        value = stats.norm.logpdf(x, 0, 1 + tau) + stats.halfnorm.logpdf(tau, scale=5) + w
        slope = tau * (x**2 / (1 + tau) ** 3 - 1 / (1 + tau)) - tau**2 / 25 + 1
        return value, np.array([-x / (1 + tau) ** 2, slope])

    proposal = profile_posterior(target, [climb(target, np.ones(2), np.eye(2), [1])], [1]).proposal
    points = draw(proposal, 3000, np.random.default_rng(7))
    draws = weigh(lambda xs: np.array([target(x)[0] for x in xs]), proposal, points)
    assert draws.efficiency > 0.85
    assert special.logsumexp(draws.log_ratios) - np.log(3000) == pytest.approx(0, abs=0.03)
