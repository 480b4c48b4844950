"""Each generated prior against SciPy, and the defaults against their definition."""

import numpy as np
import pytest
from scipy import special, stats
from support import all_coefs, prior_only, simulate, targets

import pystanslab as psl
from pystanslab.engines.density import Density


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
