"""Point masses on coefficients, against closed forms."""

import numpy as np
import pytest
from scipy import special, stats
from support import SCHOOLS, assert_evidence, simulate

import pystanslab as psl
from pystanslab import Normal, SpikeSlab, coef_prior


@pytest.mark.parametrize("method", ["bridge", "indicator"])
def test_an_effect_beside_heterogeneity(method):
    priors = [
        coef_prior(SpikeSlab(Normal(0, 10)), "Intercept"),
        psl.sd_prior(SpikeSlab(psl.HalfNormal(10), 0.3), "g"),
    ]
    result = psl.Model("y ~ 1 + (1 | g)", SCHOOLS, se="se", priors=priors).test_zero(
        seed=1, method=method
    )
    table, draws = result.summary(), result.idata.posterior
    assert list(table.index) == ["Intercept", "1|g"]
    np.testing.assert_allclose(table["log_bf10"], [0.4388, -0.4561], atol=0.04)
    assert ((draws["beta"][..., 0] == 0) == (draws["included"][..., 0] == 0)).all()
    pooled = result.estimates().loc["beta", "Intercept"]["mean"]
    assert pooled["averaged"] == pytest.approx(
        (1 - table["prob_zero"].iloc[0]) * pooled["given nonzero"], rel=0.08
    )


@pytest.mark.parametrize("method", ["bridge", "indicator"])
def test_a_factor_and_a_slope_with_the_default_on_the_rest(method):
    data = simulate(2, groups=8).assign(x=lambda d: d.x + 3)
    priors = [
        coef_prior(SpikeSlab(Normal(0.2, 0.5)), term="f"),
        coef_prior(SpikeSlab(psl.Ridge(4), 0.3), "x"),
        psl.sd_prior(psl.Discrete([0.8], [1]), "g"),
        psl.dpar_prior(psl.Discrete([1.1], [1]), "sigma"),
    ]
    result = psl.Model("y ~ f + x + (1 | g)", data, priors=priors).test_zero(seed=1, method=method)
    columns = np.column_stack([data.f == "b", data.f == "c", data.x]).astype(float)
    centred, truths = columns - columns.mean(axis=0), []  # as the default intercept follows them
    shared = (
        (2.5 * data.y.std()) ** 2
        + 0.64 * np.equal.outer(*[data.g.values] * 2)
        + 1.21 * np.eye(len(data))
    )
    for on in ([0, 0, 0], [1, 1, 0], [0, 0, 1], [1, 1, 1]):
        own = centred * on
        normal = stats.multivariate_normal(
            data.y.mean() + own @ [0.2, 0.2, 0], shared + 0.25 * own @ own.T
        )
        truths.append(normal.logpdf(data.y))
    if method == "bridge":
        assert_evidence(result, truths)
    masses = truths + np.log([0.3, 0.3, 0.7, 0.7])
    expected = special.logsumexp(masses[[1, 3]]) - special.logsumexp(masses[[0, 2]])
    assert result.summary().loc["f", "log_bf10"] == pytest.approx(expected, abs=0.04)
    assert (result.posterior("x").posterior["beta"].sel(coef=["f[T.b]", "f[T.c]"]) == 0).all()


@pytest.mark.parametrize(("family", "dpar"), [("binomial", "mu"), ("gaussian", "sigma")])
def test_a_hypothesis_is_the_reduced_formula(family, dpar):
    data, more = simulate(3, family, groups=8), ["sigma ~ x"] * (dpar == "sigma")
    shared = [coef_prior(Normal(0, 1), "Intercept", dpar=dpar)]
    spiked = [*shared, coef_prior(SpikeSlab(psl.Cauchy(0, 0.5)), "x", dpar=dpar)]
    model = psl.Model(["y ~ x + (1 | g)", *more], data, family=family, priors=spiked)
    reduced = psl.Model(f"y ~ {'x' if more else '1'} + (1 | g)", data, family=family, priors=shared)
    result = model.test_zero(seed=1)
    assert list(result.summary().index) == ["sigma ~ x" if more else "x"]
    assert "H1: effect is not 0" in str(result)
    assert result.hypotheses["log_ml"].iloc[0] == pytest.approx(
        reduced.test_zero(seed=2).hypotheses["log_ml"].iloc[1], abs=0.04
    )
    other = model.test_zero(seed=1, method="indicator")
    assert other.summary()["log_bf10"].iloc[0] == pytest.approx(
        result.summary()["log_bf10"].iloc[0], abs=0.05
    )
