import numpy as np
import pytest
from support import simulate

import pystanslab as psl

SEPARATED = {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}


def fit(formula, data, *priors, family="binomial"):
    return psl.Model(formula, data, family=family, priors=priors).fit()


@pytest.mark.usefixtures("no_stan")
def test_a_prior_on_the_intercept_does_not_help():
    with pytest.raises(psl.FitError, match=r"no finite optimum.* as 'x' grows"):
        fit("y ~ x", SEPARATED, psl.coef_prior(psl.Normal(0, 1), "Intercept"))


def test_only_the_coefficients_that_need_a_prior_are_named():
    data = simulate(1, groups=12).assign(y=lambda d: d.x > 0)
    with pytest.raises(psl.FitError, match=r"coef=\['x'\]"):
        fit("y ~ x + o + f", data)


def test_a_prior_on_the_slope_gives_a_finite_map():
    slope = fit("y ~ x", SEPARATED, psl.coef_prior(psl.Ridge(1), "x")).coefficients["mu"]["x"]
    assert slope == pytest.approx(2 / (1 + np.exp(slope)) + 4 / (1 + np.exp(2 * slope)))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_of_zeros_is_named(family, level):
    data = simulate(1, family, groups=12)
    data.loc[data.f == level, "y"] = 0
    with pytest.raises(psl.FitError, match=f"Every response is 0 where f is '{level}'"):
        fit("y ~ f + x + (1 | g)", data, family=family)
    prior = psl.coef_prior(psl.Normal(0, 2.5), term="f")
    assert (
        abs(fit("y ~ f + x + (1 | g)", data, prior, family=family).coefficients["mu"]["f[T.c]"]) < 8
    )


@pytest.mark.parametrize("seed", range(40))
def test_one_predictor_is_separated_exactly_when_the_ranges_do_not_cross(seed):
    rng = np.random.default_rng(seed)
    x, y = np.r_[0, 5, rng.integers(0, 6, 4)] + 2000, rng.permutation([0, 0, 0, 1, 1, 1])
    zeros, ones = x[y == 0], x[y == 1]
    if zeros.max() <= ones.min() or ones.max() <= zeros.min():
        with pytest.raises(psl.FitError, match="separated"):
            fit("y ~ x", {"x": x, "y": y})
    else:
        assert fit("y ~ x", {"x": x, "y": y}).predict().mean() == pytest.approx(0.5)


def test_one_overlapping_pair_among_many_rows_is_not_separation():
    x = np.linspace(-1, 1, 5000)
    y = (x > 0).astype(int)
    with pytest.raises(psl.FitError, match="separated"):
        fit("y ~ x", {"x": x, "y": y})
    y[[2490, 2509]] = 1, 0
    assert fit("y ~ x", {"x": x, "y": y}).predict().mean() == pytest.approx(0.5)
