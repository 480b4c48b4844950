"""Families with a dispersion, against SciPy's densities and brute force."""

import numpy as np
import pandas as pd
import pytest
import truth
from scipy import optimize, special, stats
from support import (
    assert_evidence,
    design_data,
    grouped,
    quantities_at,
    targets,
    with_response,
)
from truth import WITH_DISPERSION

import pystanslab as psl
from pystanslab.codegen.fragments import render
from pystanslab.engines.density import Density


def pin(value, name):
    return psl.dpar_prior(psl.Discrete([value], [1]), name)


def nu(family):
    return [pin(3, "nu")] * (family == "student_t")


def log_density(family, dispersion):
    def given(y, eta):
        distribution = WITH_DISPERSION[family][2](np.clip(eta, -25, 25), dispersion)
        return distribution.logpmf(y) if family == "negative_binomial" else distribution.logpdf(y)

    return given


@pytest.mark.parametrize("family", WITH_DISPERSION)
@pytest.mark.parametrize("formula", ["1", "x"])
def test_log_density_equals_scipy(family, formula):
    data, dpar = grouped(family), WITH_DISPERSION[family][0]
    model = psl.Model(
        ["y ~ x + (1 | g)", f"{dpar} ~ {formula}"], data, family=family, priors=nu(family)
    )
    for target in targets(model):
        point, whole = np.full(target.transform.dimension, 0.2), Density(target.program(5))
        whole.check_gradient(point)
        found, parameters = quantities_at(target, point[None]), target.parameters
        prior = Density(render(parameters.declarations() + parameters.prior(), "")).value(point)
        b, logs = found["beta"][0], found[f"beta_{dpar}"][0]
        dispersions = np.exp(logs[0] + logs[1:].sum() * data.x).to_numpy()
        expected = sum(
            special.logsumexp(
                truth.effect_log_weights(
                    log_density(family, dispersions[rows.index, None]),
                    rows.y,
                    b[0] + b[1] * rows.x,
                    found["sd"][0, 0],
                )
            )
            for _, rows in data.groupby("g")
        )
        assert whole.value(point) - prior == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("family", WITH_DISPERSION)
@pytest.mark.parametrize("method", ["bridge", "indicator"])
def test_evidence_equals_brute_force(family, method):
    data, (dpar, value, _) = grouped(family, groups=4), WITH_DISPERSION[family]
    priors = [
        psl.coef_prior(psl.Normal(0, 1), "Intercept"),
        psl.sd_prior(psl.HalfNormal(0.7), "g"),
        pin(value, dpar),
        *nu(family),
    ]
    model = psl.Model("y ~ 1 + (1 | g)", data, family=family, priors=priors)
    density, slab = (
        log_density(family, value),
        truth.log_scale_grid(stats.halfnorm(0, 0.7), points=50),
    )
    truths = [brute_force(density, data, *taus) for taus in (truth.NO_COMPONENT, slab)]
    result = model.test_zero(seed=1, method=method)
    if method == "bridge":
        assert_evidence(result, truths, truth_error=0.004)
    assert result.summary()["log_bf10"].iloc[0] == pytest.approx(truths[1] - truths[0], abs=0.04)
    assert np.isfinite(result.estimates()["mean"]).all()
    assert result.posterior("g").posterior["effect_g"].std() > 0.1


def brute_force(density, data, taus, log_weights):
    """Over a group's own level, the intercept and tau."""
    levels, intercepts, v = (
        np.linspace(-20, 20, 8001),
        np.linspace(-4, 4, 161),
        np.linspace(-6, 6, 241),
    )
    at = intercepts[:, None, None] + taus[:, None] * v
    terms = stats.norm.logpdf(intercepts)[:, None] + log_weights + np.log(0.05)
    for _, rows in data.groupby("g"):
        own = density(rows.y.to_numpy()[:, None], levels).sum(axis=0)
        terms += special.logsumexp(
            np.interp(at, levels, own) + stats.norm.logpdf(v), axis=2
        ) + np.log(0.05)
    return special.logsumexp(terms)


def test_student_t_counts_every_mode_of_a_group():
    data = pd.DataFrame({"y": [-6, 6, 0.1, 9, 9.2, -7, 0.3, -0.2], "g": [1, 1, 2, 2, 2, 3, 3, 4]})
    priors = [pin(0.6, "sigma"), pin(3, "nu"), psl.sd_prior(psl.Discrete([4], [1]), "g")]
    result = psl.Model("y ~ 0 + (1 | g)", data, family="student_t", priors=priors).test_zero()
    expected = truth.marginal_log_lik(log_density("student_t", 0.6), data.y, np.zeros(8), 4, data.g)
    assert result.hypotheses["log_ml"].iloc[1] == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("family", WITH_DISPERSION)
def test_crossed_evidence_equals_importance_sampling(family):
    data, (dpar, value, _) = design_data(1, rows=50), WITH_DISPERSION[family]
    data = with_response(data, family, 0.6 * np.sin(data.i) + 0.4 * np.cos(data.j))
    pins = {"1|i": 0.6, "1|j": 0.4}
    priors = [psl.sd_prior(psl.Discrete([sd], [1]), name) for name, sd in pins.items()]
    formula = "y ~ 0 + (1 | i) + (1 | j)"
    model = psl.Model(formula, data, family=family, priors=[*priors, pin(value, dpar), *nu(family)])
    root = truth.effects_root(data, [([g], {"1": 1.0}) for g in "ij"], pins, {})
    expected, error, *_ = truth.by_importance(
        log_density(family, value), data.y.to_numpy(), np.zeros(50), root, 30_000
    )
    found = model.test_zero(seed=1).hypotheses.iloc[-1]
    assert abs(found["log_ml"] - expected) < 4 * np.hypot(found["log_ml_mcse"], error)
    assert (
        psl.Model(
            formula,
            data,
            family=family,
            priors=[psl.dpar_prior(psl.Gamma(2, 0.1), "nu")] * len(nu(family)),
        )
        .fit()
        .sds["1|i"]
        > 0.1
    )


@pytest.mark.parametrize("family", WITH_DISPERSION)
def test_ml_equals_scipy(family):
    data, (dpar, value, _) = grouped(family, groups=12), WITH_DISPERSION[family]
    priors = [psl.dpar_prior(psl.LogNormal(np.log(3), 1e-4), "nu")] * len(nu(family))
    fit = psl.Model("y ~ x + (1 | g)", data, family=family, priors=priors).fit()

    def deviance(p):
        density, grid = log_density(family, np.exp(p[2])), np.linspace(-7, 7, 141)
        return -truth.marginal_log_lik(density, data.y, p[0] + p[1] * data.x, p[3], data.g, grid)

    ours = [*fit.coefficients["mu"].values(), fit.coefficients[dpar]["Intercept"], fit.sds["1|g"]]
    assert fit.loglik == pytest.approx(-deviance(ours), abs=1e-4)
    assert np.abs(optimize.approx_fprime(ours, deviance, 1e-6)).max() < 0.01
    rows, effects = data[data.g == 1], ours[3] * truth.EFFECT_GRID
    logs = truth.effect_log_weights(
        log_density(family, np.exp(ours[2])), rows.y, ours[0] + ours[1] * rows.x, ours[3]
    )
    expected = special.softmax(logs) @ effects if family == "student_t" else effects[logs.argmax()]
    assert fit.group_effects["1|g"]["effect"].iloc[1] == pytest.approx(expected, abs=0.005)
    eta = ours[0] + ours[1] * data.x + fit.group_effects["1|g"]["effect"].to_numpy()[data.g]
    at = WITH_DISPERSION[family][2](eta, value)
    np.testing.assert_allclose(
        fit.predict(data), at.median() if family == "lognormal" else at.mean()
    )
    assert value / 3 < np.exp(ours[2]) < value * 3


@pytest.mark.parametrize(
    ("family", "bad", "cause"),
    [
        ("gamma", 0, "must be positive"),
        ("lognormal", -1, "must be positive"),
        ("beta", 1, "strictly between 0 and 1"),
        ("negative_binomial", 0.5, "fractional"),
    ],
)
def test_a_response_outside_the_family_is_named(family, bad, cause):
    data = grouped(family).astype({"y": float})
    data.loc[3, "y"] = bad
    with pytest.raises(psl.DataError, match=cause):
        psl.Model("y ~ x + (1 | g)", data, family=family)


@pytest.mark.parametrize("family", ["gamma", "lognormal", "student_t"])
def test_default_bayes_factors_ignore_the_units(family):
    data = grouped(family)
    one, other = (
        psl.Model("y ~ x + (1 | g)", data.assign(y=data.y * unit), family=family).test_zero(
            seed=1, target_mcse=0.02
        )
        for unit in (1, 1e4)
    )
    assert one.summary()["log_bf10"].iloc[0] == pytest.approx(
        other.summary()["log_bf10"].iloc[0], abs=0.1
    )


def outlying_group():
    rng, g = np.random.default_rng(1), np.r_[np.zeros(8, int), np.arange(98) // 2 + 1]
    y = 0.3 * rng.normal(size=50)[g] + rng.standard_t(3, len(g)) + 50 * (g == 0)
    return pd.DataFrame({"y": y, "g": g, "x": (-1.0) ** g, "h": np.arange(len(g)) % 5})


def test_a_lone_student_t_slope_is_integrated_on_the_grid():
    data, priors = outlying_group(), [pin(1, "sigma"), pin(3, "nu")]
    priors.append(psl.sd_prior(psl.Discrete([7], [1]), "x|g"))
    result = psl.Model("y ~ 0 + (0 + x | g)", data, family="student_t", priors=priors).test_zero()
    expected = truth.marginal_log_lik(
        lambda y, eta: stats.t.logpdf(y - eta, 3), data.y, 0 * data.y, 7, data.g
    )
    assert result.hypotheses["log_ml"].iloc[1] == pytest.approx(expected, abs=0.003)


def test_rival_modes_of_crossed_student_t_effects_are_never_passed_as_reliable():
    slabs = [
        psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(3)), "g"),
        psl.sd_prior(psl.HalfNormal(0.01), "h"),
    ]
    priors = [pin(1, "sigma"), pin(3, "nu"), *slabs]
    model = psl.Model(
        "y ~ 0 + (1 | g) + (1 | h)", outlying_group(), family="student_t", priors=priors
    )
    with pytest.warns(psl.PystanslabWarning, match="large effect or as outliers"):
        assert not model.test_zero(seed=1, target_mcse=0.05, max_draws=500).reliable
