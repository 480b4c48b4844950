"""Each generated likelihood at fixed parameters, against SciPy."""

import numpy as np
import pandas as pd
import pytest
import truth
from scipy import optimize, special, stats
from support import simulate, targets

import pystanslab as psl
from pystanslab.codegen.fragments import render
from pystanslab.engines.density import Density
from pystanslab.integrators.quadrature import REFINEMENTS, rule

LINKS = [("binomial", "logit"), ("binomial", "probit"), ("binomial", "cloglog"), ("poisson", "log")]


def likelihood_at(target, point, refinement=0):
    """The log-likelihood, and the parameters on their own scales."""
    program = render(target.parameters.declarations() + target.integrator.fragments(refinement), "")
    found = Density(target.transform).outputs(point[None], ["b_mu", "b_sigma", "tau"])
    return Density(program).value(point), found["b_mu"][0], found["b_sigma"][0], found["tau"].sum()


@pytest.mark.parametrize("sigma", ["1", "x", "1 + offset(o)"])
@pytest.mark.parametrize("seed", range(5))
def test_gaussian_equals_a_dense_normal(seed, sigma):
    data, rng = simulate(seed, groups=3 + 3 * seed), np.random.default_rng(seed)
    model = psl.Model(["y ~ x + offset(o) + (1 | g)", f"sigma ~ {sigma}"], data)
    for target in targets(model):
        value, b, b_sigma, tau = likelihood_at(target, rng.normal(size=target.transform.dimension))
        log_sigma = b_sigma[0] + {"1": 0, "x": b_sigma[-1] * data.x}.get(sigma, data.o)
        mean = b[0] + b[1] * data.x + data.o
        expected = truth.dense_normal(data.y, mean, np.exp(log_sigma), tau, data.g)
        assert value == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("family", "link"), LINKS)
@pytest.mark.parametrize(("log_tau", "refinement"), [(-400, 0), (-3, 0), (0, 3), (1.5, 6), (3, 8)])
def test_quadrature_equals_brute_force(family, link, log_tau, refinement):
    data = simulate(3, family, groups=9, tau=1.5)
    null, full = targets(psl.Model("y ~ x + offset(o) + (1 | g)", data, family=family, link=link))
    grid = np.linspace(-9, 9, 18_001)
    for target, point in ((null, [0.5, -1.0]), (full, [0.5, -1.0, log_tau])):
        value, b, _, tau = likelihood_at(target, np.array(point), refinement)
        eta = b[0] + b[1] * data.x + data.o
        expected = truth.marginal_log_lik(truth.count_log_pmf(link), data.y, eta, tau, data.g, grid)
        assert value == pytest.approx(expected, abs=1e-5)


def test_binomial_counts_keep_their_coefficients():
    data = pd.DataFrame({"s": [0, 3, 9, 4, 4, 7], "g": [1, 1, 2, 2, 3, 3]})
    full = targets(psl.Model("cbind(s, 9 - s) ~ 1 + (1 | g)", data, family="binomial"))[1]
    value, b, _, tau = likelihood_at(full, np.array([0.3, 0.2]), refinement=3)
    log_pmf = truth.count_log_pmf("logit", trials=9)
    expected = truth.marginal_log_lik(log_pmf, data.s, np.full(6, b[0]), tau, data.g)
    assert value == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("link", "eta", "success", "failure"),
    [
        ("probit", -45.0, special.log_ndtr(-45.0), 0),
        ("cloglog", -800.0, -800, 0),
        ("cloglog", 12.0, 0, -np.exp(12)),
        ("logit", 900.0, 0, -900),
    ],
)
def test_far_tails_do_not_underflow(link, eta, success, failure):
    data = {"y": [1, 0], "o": [eta, eta]}
    (target,) = targets(psl.Model("y ~ 0 + offset(o)", data, family="binomial", link=link))
    assert likelihood_at(target, np.empty(0))[0] == pytest.approx(success + failure, rel=1e-5)


@pytest.mark.parametrize("nodes", [nodes for nodes, _ in REFINEMENTS])
def test_every_rule_integrates_a_normal(nodes):
    x, log_weights = rule(nodes)
    assert special.logsumexp(log_weights - x**2 / 2) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("family", "link"), LINKS)
@pytest.mark.parametrize("groups", [2, 7, 40, 300])
def test_gradients_equal_differences_at_any_size(family, link, groups):
    """stanli picks its code by size, and has given wrong gradients for loops over nodes."""
    data = simulate(groups, family, groups=groups)
    full, point = (
        targets(psl.Model("y ~ x + (1 | g)", data, family=family, link=link))[1],
        [1, -1, 0.2],
    )
    for refinement in (0, 2, 5):
        density = Density(full.program(refinement))
        gradient = density.value_and_gradient(np.array(point))[1]
        differences = optimize.approx_fprime(point, density.value, 1e-6)
        np.testing.assert_allclose(gradient, differences, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("family", "link"), [*LINKS, ("gaussian", "identity")])
def test_group_effects_follow_their_conditional_distribution(family, link):
    data = simulate(5, family, groups=4, tau=2)
    full = targets(psl.Model("y ~ x + (1 | g)", data, family=family, link=link))[1]
    point = np.full(full.transform.dimension, 0.7)
    _, b, b_sigma, tau = likelihood_at(full, point)
    found = Density(full.effects_program(3)).outputs(
        np.tile(point, (3000, 1)), ["effect", "effect_mode"]
    )

    def normal(y, eta):
        return stats.norm.logpdf(y, eta, np.exp(b_sigma))

    log_pmf = normal if family == "gaussian" else truth.count_log_pmf(link)
    for g, rows in data.groupby("g"):
        weights = special.softmax(
            truth.effect_log_weights(log_pmf, rows.y, b[0] + b[1] * rows.x, tau)
        )
        effects = tau * truth.EFFECT_GRID
        uniform = np.interp(found["effect"][:, g], effects, np.cumsum(weights) - weights / 2)
        assert stats.kstest(uniform, "uniform").pvalue > 0.001
        assert found["effect_mode"][0, g] == pytest.approx(
            effects[weights.argmax()], abs=0.005 * tau
        )
