"""What every family must do on each of its links. A new one is tested without being listed."""

import itertools

import numpy as np
import pandas as pd
import pytest
import truth
from rows import ETAS, SHAPES, one_row
from scipy import special
from support import prior_only, quantities_at, targets

import pystanslab as psl
from pystanslab.engines.density import Density
from pystanslab.families import FAMILIES, LINKS

TRIALS = 7
each_family_and_link = pytest.mark.parametrize(
    ("name", "link"), [(name, link) for name, family in FAMILIES.items() for link in family.links]
)


def typical(name):
    return {dpar: each.typical for dpar, each in FAMILIES[name].dispersions.items()}


def simulated_model(name, link, terms, *, groups, **options):
    """With groups of 8 rows, an intercept of 0.2, a slope of 0.5 and an SD of 0.8."""
    rng, family, g = np.random.default_rng(1), FAMILIES[name], np.arange(8 * groups) // 8
    x, effects = rng.normal(size=len(g)), rng.normal(size=groups)
    eta = 0.2 + 0.5 * x + 0.8 * ((effects - effects.mean()) / effects.std())[g]
    modelled = one_row(name, eta[:, None], len(g), link, TRIALS, **typical(name)).draw(rng)[:, 0]
    data = pd.DataFrame({"y": family.to_observed(modelled), "modelled": modelled, "x": x, "g": g})
    left = f"cbind(y, {TRIALS} - y)" if family.support == "trials" else "y"
    return psl.Model(f"{left} ~ {terms}", data, family=name, link=link, **options), data


def grid_over_the_support(family):
    """Values on the scale that is modelled, and the width that each covers as it is observed."""
    if family.is_count:
        return np.arange(TRIALS + 1.0 if family.support == "trials" else 1000.0), 1
    even = np.linspace(-25, 25, 100_001)
    onto = {"real": lambda x: np.sinh(x / 5), "positive": np.exp, "unit": special.expit}
    values = onto["real" if family.is_normal else family.support](even)
    return values, np.gradient(family.to_observed(values))


def test_every_link_belongs_to_a_family():
    assert {link for family in FAMILIES.values() for link in family.links} == set(LINKS)


@pytest.mark.parametrize("link", LINKS)
def test_a_link_undoes_its_inverse(link):
    eta = np.linspace(-3, 2, 11)
    np.testing.assert_allclose(LINKS[link].apply(LINKS[link].invert(eta)), eta, atol=1e-10)


@each_family_and_link
@pytest.mark.parametrize("eta", [-0.7, 0.4])
def test_the_density_is_normalised_and_has_the_stated_moments(name, link, eta):
    row = one_row(name, eta, 1, link, TRIALS, **typical(name))
    values, widths = grid_over_the_support(FAMILIES[name])
    masses, (mean, variance) = np.exp(row.log_likelihood(values))[0] * widths, row.moments()
    assert masses.sum() == pytest.approx(1, abs=1e-6)
    assert masses @ values == pytest.approx(mean.item(), rel=1e-5)
    assert masses @ (values - mean.item()) ** 2 == pytest.approx(variance.item(), rel=1e-5)


@each_family_and_link
@pytest.mark.parametrize("eta", [-0.7, 0.4])
def test_draws_have_the_stated_moments(name, link, eta):
    row = one_row(name, eta, 100_000, link, TRIALS, **typical(name))
    values, (mean, variance) = row.draw(np.random.default_rng(1)), row.moments()
    for gaps in (values - mean, (values - mean) ** 2 - variance):
        assert abs(gaps.mean()) < 4 * gaps.std() / gaps.size**0.5


@each_family_and_link
def test_every_draw_is_inside_the_support(name, link):
    family = FAMILIES[name]
    lower, upper = {
        "real": (-np.inf, np.inf),
        "positive": (0, np.inf),
        "unit": (0, 1),
        "counts": (-1, np.inf),
        "trials": (-1, 2),
    }[family.support]
    for eta, shape in itertools.product(ETAS, SHAPES):
        own = one_row(name, eta, 50, link, **dict.fromkeys(family.dispersions, shape))
        values = own.draw(np.random.default_rng(1))
        assert not np.isnan(own.log_likelihood(values)).any()
        observed = family.to_observed(values)
        assert ((observed > lower) & (observed < upper)).all()


@each_family_and_link
@pytest.mark.parametrize("terms", ["x", "x + (1 | g)"])
def test_the_stan_program_has_the_python_density(name, link, terms):
    model, data = simulated_model(name, link, terms, groups=4)
    target = targets(model)[-1]
    point = np.full(target.transform.dimension, 0.2)
    found = quantities_at(target, point[None])
    dispersions = {dpar: found[dpar].item() for dpar in FAMILIES[name].dispersions}

    def log_density(y, eta):
        row = one_row(name, eta.reshape(-1, 1), eta.size, link, TRIALS, **dispersions)
        return row.log_likelihood(np.broadcast_to(y, eta.shape).reshape(-1, 1)).reshape(eta.shape)

    (intercept, slope), sd = found["beta"][0], found["sd"].item() if "g" in terms else 0
    expected = truth.marginal_log_lik(
        log_density, data.modelled, intercept + slope * data.x, sd, data.g
    )
    in_stan = Density(target.program(5)).value(point) - prior_only(target).value(point)
    assert in_stan == pytest.approx(expected, abs=1e-5)


@each_family_and_link
def test_a_random_intercept_is_fitted_and_found(name, link):
    # Without a prior, the best value of a dispersion that has a limit may be infinite.
    priors = [
        psl.dpar_prior(psl.LogNormal(np.log(value), 0.5), dpar)
        for dpar, value in typical(name).items()
    ]
    model = simulated_model(name, link, "x + (1 | g)", groups=40, priors=priors)[0]
    fit, result = model.fit(), model.test_zero(seed=1, target_mcse=0.05)
    assert fit.coefficients["mu"] == pytest.approx({"Intercept": 0.2, "x": 0.5}, abs=0.25)
    assert fit.sds["1|g"] == pytest.approx(0.8, abs=0.25)
    assert result.reliable
    assert result.summary().loc["1|g", "log_bf10"] > 3
