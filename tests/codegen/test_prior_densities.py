"""Each generated prior against SciPy, and the defaults against their definition."""

import numpy as np
import pytest
from scipy import special, stats
from support import all_coefs, simulate, targets

import pystanslab as psl
from pystanslab.codegen.fragments import render
from pystanslab.engines.density import Density

POSITIVE = [
    (psl.HalfNormal(2), stats.halfnorm(scale=2)),
    (psl.HalfStudentT(4, 0.5), None),
    (psl.HalfCauchy(3), stats.halfcauchy(scale=3)),
    (psl.Exponential(0.3), stats.expon(scale=1 / 0.3)),
    (psl.Gamma(0.6, 2), stats.gamma(0.6, scale=0.5)),
    (psl.InverseGamma(1.5, 0.7), stats.invgamma(1.5, scale=0.7)),
    (psl.LogNormal(-0.4, 1.2), stats.lognorm(1.2, scale=np.exp(-0.4))),
    (psl.Uniform(0.2, 3), stats.uniform(0.2, 2.8)),
    (psl.LogLogistic(2, 1.5), stats.fisk(1.5, scale=2)),
]


def prior_only(target):
    return Density(render(target.parameters.declarations() + target.parameters.prior(), ""))


@pytest.mark.parametrize(("dist", "reference"), POSITIVE, ids=lambda d: type(d).__name__)
@pytest.mark.parametrize(("place", "power"), [(psl.sd_prior, 1), (psl.variance_prior, 2)])
@pytest.mark.parametrize("relative", [False, True])
def test_each_slab_integrates_to_one_and_has_the_right_cdf(dist, reference, place, power, relative):
    priors = [
        place(dist, "g", relative=relative),
        psl.dpar_prior(psl.Discrete([1.7], [1]), "sigma"),
    ]
    full = targets(psl.Model("y ~ 0 + (1 | g)", simulate(1), priors=priors))[1]
    grid = np.linspace(-30, 30, 3001)[:, None]
    masses = np.exp(prior_only(full).values(grid)) * 0.02
    assert np.log(masses.sum()) == pytest.approx(0, abs=1e-6)
    tau = Density(full.transform).outputs(grid, ["tau"])["tau"][:, 0]
    x = (tau / (1.7 if relative else 1)) ** power
    expected = reference.cdf(x) if reference else 2 * stats.t.cdf(x, 4, scale=0.5) - 1
    np.testing.assert_allclose(np.cumsum(masses) - masses / 2, expected, atol=3e-4)


def test_a_vague_gamma_keeps_the_mass_below_the_smallest_double():
    priors = [psl.variance_prior(psl.Gamma(0.001, 0.001), "g")]
    full = targets(
        psl.Model("y ~ 0 + (1 | g)", simulate(1, "poisson"), family="poisson", priors=priors)
    )[1]
    grid = np.arange(-8000, 20, 0.25)[:, None]
    assert special.logsumexp(prior_only(full).values(grid), b=0.25) == pytest.approx(0, abs=1e-5)


def density_of_coefficients(target, z):
    """The prior density of the coefficients themselves, and their values."""
    found = Density(target.transform).outputs(z[None], ["b_mu", "b_sigma"])
    bases = [each.basis for each in target.parameters.coordinates.values()]
    value = prior_only(target).value(z) - sum(np.linalg.slogdet(basis)[1] for basis in bases)
    return value, found["b_mu"][0], found["b_sigma"][0]


def test_real_line_priors_keep_their_constants():
    priors = [
        psl.coef_prior(psl.Normal(1, 2), "(Intercept)"),
        psl.coef_prior(psl.StudentT(3, -1, 0.5), "x"),
        psl.coef_prior(psl.Cauchy(0.2, 3), term="f"),
        all_coefs(psl.Ridge(4), "sigma"),
    ]
    (target,) = targets(psl.Model("y ~ x + f", simulate(2), priors=priors))
    value, b, b_sigma = density_of_coefficients(target, np.array([1, -2, 0.5, 3, 0.4]))
    expected = stats.norm.logpdf(b[0], 1, 2) + stats.t.logpdf(b[1], 3, -1, 0.5)
    expected += stats.cauchy.logpdf(b[2:], 0.2, 3).sum() + stats.norm.logpdf(b_sigma[0], 0, 0.5)
    assert value == pytest.approx(expected)


@pytest.mark.parametrize("formula", ["y ~ x + o", "y ~ 0 + x + o + I(x * x)"])
@pytest.mark.parametrize("given", [False, True])
def test_gaussian_defaults_follow_their_definition(formula, given):
    data = simulate(3).assign(x=lambda d: d.x + 2, y=lambda d: 30 * d.y + 100)
    priors = [psl.coef_prior(psl.Cauchy(0, 1), "x")] if given else []
    model = psl.Model(formula, data, priors=priors)
    x, at = model._spec.design.fixed["mu"].matrix, int("0 +" not in formula)
    n = len(data)
    s = np.sqrt(np.linalg.lstsq(x, data.y)[1][0] / (n - 3))
    mean = np.linalg.lstsq(x, np.full(n, data.y.mean()))[0]
    covariance = (2.5 * data.y.std()) ** 2 * n * np.linalg.inv(x.T @ x)
    value, b, b_sigma = density_of_coefficients(targets(model)[0], np.array([1, -2, 0.5, 0.3]))
    expected = stats.multivariate_normal(mean, covariance).logpdf(b)
    expected += stats.norm.logpdf(b_sigma[0], np.log(s), 2)
    if given:
        expected += stats.cauchy.logpdf(b[at])
        expected -= stats.norm.logpdf(b[at], mean[at], np.sqrt(covariance[at, at]))
    assert value == pytest.approx(expected)


def test_link_scale_default_centres_on_the_mean_less_the_offset():
    data = simulate(4, "poisson").assign(o=lambda d: d.o + 3)
    (target,) = targets(psl.Model("y ~ 1 + offset(o)", data, family="poisson"))
    value, b, _ = density_of_coefficients(target, np.array([2.0]))
    assert value == pytest.approx(
        stats.norm.logpdf(b[0], np.log(data.y.mean()) - data.o.mean(), 2.5)
    )
