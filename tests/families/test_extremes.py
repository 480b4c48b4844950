"""Each family's density, simulation and moments, as far out as Stan's draws go."""

import decimal
import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from rows import ETAS, SHAPES, one_row
from scipy import special, stats

import pystanslab as psl

DRAWS = 40_000


def simulated(*args, **options):
    return one_row(*args, draws=DRAWS, **options).draw(np.random.default_rng(1))[:, 0]


@pytest.fixture(autouse=True)
def many_digits():
    with decimal.localcontext(prec=340, Emax=10**9, Emin=-(10**9)):
        yield


def log_gamma(x):
    """By Stirling's series, from 40 steps further on."""
    z = x + 40
    series = [Fraction(1, 12), Fraction(-1, 360), Fraction(1, 1260), Fraction(-1, 1680)]
    tail = sum(c.numerator / (c.denominator * z ** (2 * k + 1)) for k, c in enumerate(series))
    steps = math.prod(x + k for k in range(40))
    return (z - Decimal("0.5")) * z.ln() - z + Decimal(math.log(math.tau) / 2) + tail - steps.ln()


def log_logistic(eta):
    return -(1 + (-eta).exp()).ln()


def negative_binomial(y, eta, shape):
    ways = log_gamma(y + shape) - log_gamma(shape) - log_gamma(y + 1)
    return ways + shape * log_logistic(shape.ln() - eta) + y * log_logistic(eta - shape.ln())


def gamma(y, eta, shape):
    return shape * (shape.ln() + y.ln() - eta - y / eta.exp()) - log_gamma(shape) - y.ln()


def beta(y, eta, phi):
    a, b = phi / (1 + (-eta).exp()), phi / (1 + eta.exp())
    return (a - 1) * y.ln() + (b - 1) * (1 - y).ln() + log_gamma(phi) - log_gamma(a) - log_gamma(b)


def student_t(y, eta, nu):
    height = log_gamma((nu + 1) / 2) - log_gamma(nu / 2) - (nu * Decimal(math.pi)).ln() / 2
    return height - (nu + 1) / 2 * (1 + (y - eta) ** 2 / nu).ln()


def assert_density(own, y, truth):
    found = own.log_likelihood(np.array([float(y)])).item()
    assert found == pytest.approx(float(truth), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    ("truth", "dpar", "values"),
    [
        (negative_binomial, "shape", [0, 3, 10**12]),
        (gamma, "shape", [1e-200, 7.0]),
        (beta, "phi", [1e-200, 0.3, 1 - 1e-15]),
        (student_t, "nu", [2.0, 1e160]),
    ],
)
def test_densities_at_any_dispersion(truth, dpar, values):
    others = {"sigma": 1} if dpar == "nu" else {}
    for y, eta, shape in itertools.product(values, ETAS, SHAPES):
        own = one_row(truth.__name__, eta, **{dpar: shape}, **others)
        assert_density(own, y, truth(*map(Decimal, (y, eta, shape))))


def test_poisson_density_at_huge_counts():
    for y in (0, 1, 20, 10**6, 10**12):
        for eta in (*ETAS, math.log(y + 1)):
            truth = y * Decimal(eta) - Decimal(eta).exp() - log_gamma(Decimal(y + 1))
            assert_density(one_row("poisson", eta), y, truth)


def log_chances(link, eta):
    if link == "logit" or (link == "probit" and eta == 0):  # a half, to every digit
        return log_logistic(Decimal(eta)), log_logistic(Decimal(-eta))
    if link == "probit":
        return Decimal(stats.norm.logcdf(eta)), Decimal(stats.norm.logsf(eta))
    hazard = Decimal(eta).exp()
    return (Decimal(eta) if eta < -100 else (1 - (-hazard).exp()).ln()), -hazard


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_binomial_density_where_the_probability_rounds(link):
    for y, n in ((0, 0), (0, 1), (1, 1), (3, 10), (10, 10), (1, 10**12), (5 * 10**11, 10**12)):
        ways = log_gamma(Decimal(n + 1)) - log_gamma(Decimal(y + 1)) - log_gamma(Decimal(n - y + 1))
        for eta in ETAS:
            log_p, log_q = log_chances(link, eta)
            own = one_row("binomial", eta, link=link, trials=n)
            assert_density(own, y, ways + y * log_p + (n - y) * log_q)


@pytest.mark.parametrize(
    ("family", "eta", "options", "law"),
    [
        ("poisson", 1, {}, stats.poisson(math.e)),
        ("poisson", 36, {}, stats.norm(math.exp(36), math.exp(18))),
        ("poisson", 50, {}, stats.norm(math.exp(50), math.exp(25))),
        ("negative_binomial", 2, {"shape": 1e17}, stats.poisson(math.exp(2))),
        ("negative_binomial", 2, {"shape": 1e300}, stats.poisson(math.exp(2))),
        ("negative_binomial", 0, {"shape": 0.5}, stats.nbinom(0.5, 1 / 3)),
        ("negative_binomial", 60, {"shape": 2}, stats.gamma(2, scale=math.exp(60) / 2)),
        ("gamma", 300, {"shape": 0.2}, stats.gamma(0.2, scale=math.exp(300) / 0.2)),
        ("gamma", 0, {"shape": 1e20}, stats.norm(1, 1e-10)),
        ("beta", 0, {"phi": 0.5}, stats.beta(0.25, 0.25)),
        ("beta", 0, {"phi": 1e20}, stats.norm(0.5, 0.5e-10)),
        ("beta", -200, {"phi": 3 * math.exp(200)}, stats.gamma(3, scale=math.exp(-200) / 3)),
        ("student_t", 3, {"sigma": 2, "nu": 1e300}, stats.norm(3, 2)),
        ("student_t", 3, {"sigma": 2, "nu": 5}, stats.t(5, 3, 2)),
        ("binomial", 1, {"trials": 9}, stats.binom(9, special.expit(1))),
        ("binomial", -33, {"trials": 1e15}, stats.poisson(1e15 * math.exp(-33))),
        ("binomial", 0, {"trials": 1e15, "link": "probit"}, stats.norm(5e14, 2.5e14**0.5)),
    ],
)
def test_draws_and_moments_follow_the_limiting_law(family, eta, options, law):
    points, values = law.ppf([0.05, 0.3, 0.5, 0.7, 0.95]), simulated(family, eta, **options)
    shares = (values[:, None] <= points).mean(axis=0)
    np.testing.assert_allclose(shares, law.cdf(points), atol=4 * 0.5 / DRAWS**0.5)
    moments = np.ravel(one_row(family, eta, **options).moments())
    np.testing.assert_allclose(moments, law.stats("mv"), rtol=1e-9)


def test_rare_failures_are_not_rounded_away():
    own, mean = {"eta": 36.5, "trials": 8e15}, 8e15 * math.exp(-36.5)
    assert (8e15 - simulated("binomial", **own)).mean() == pytest.approx(mean, rel=0.02)
    assert one_row("binomial", **own).moments()[1].item() == pytest.approx(mean)


@pytest.mark.parametrize("phi", [1e-9, 1e-130, 1e-307])
def test_a_beta_of_no_precision_is_a_coin(phi):
    assert simulated("beta", 1, phi=phi).mean() == pytest.approx(special.expit(1), abs=0.01)


def test_a_negative_binomial_of_huge_shape_predicts_as_a_poisson():
    y = np.random.default_rng(2).poisson(9, 40)
    prior = psl.dpar_prior(psl.LogNormal(80, 1), "shape")
    model = psl.Model("y ~ 1", {"y": y}, family="negative_binomial", priors=[prior])
    tree = model.sample(seed=1, log_likelihood=True, predictive=True)
    truth = stats.poisson.logpmf(y, np.exp(tree["posterior"]["beta"].values))
    np.testing.assert_allclose(tree["log_likelihood"]["y"], truth, rtol=1e-9)
    assert tree["posterior_predictive"]["y"].mean() == pytest.approx(y.mean(), rel=0.02)
