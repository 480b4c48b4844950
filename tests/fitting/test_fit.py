"""Point estimates, against glmmTMB, lme4, closed forms and SciPy's optimiser."""

import pickle

import numpy as np
import pandas as pd
import pytest
import truth
from scipy import optimize, stats
from support import ROOT, all_coefs, public, simulate

import pystanslab as psl

DATA = ROOT / "examples" / "data"
SLOPE = psl.coef_prior(psl.Normal(0, 2), "x")
SUBJECTS = "Reaction ~ Days + (1 | Subject)"


def estimates(fit):
    coefficients = [value for dpar in fit.coefficients.values() for value in dpar.values()]
    return [*coefficients, *fit.sds.values()]


def test_growth_matches_glmmtmb():
    log_sigma = psl.coef_prior(psl.Normal(0, 3), "Intercept", dpar="sigma")
    fit = psl.Model("y ~ x", pd.read_csv(DATA / "growth.csv"), priors=[SLOPE, log_sigma]).fit()
    assert fit.method == "MAP"
    assert estimates(fit) == pytest.approx([1.0153552, 1.0138579, -1.7610864], rel=1e-4)
    assert (fit.loglik, fit.objective) == pytest.approx((2.150726, 1.7797005), abs=1e-5)
    assert fit.objective == pytest.approx(fit.penalty - fit.loglik)


def test_growth_sites_matches_glmmtmb():
    data = pd.read_csv(DATA / "growth_sites.csv")
    fit = psl.Model("y ~ x + (1 | site)", data, priors=[SLOPE]).fit()
    assert estimates(fit) == pytest.approx([1.8507012, 0.4985976, -1.897098, 0.8015606], rel=1e-4)
    assert fit.objective == pytest.approx(5.9425102, abs=1e-5)


def test_sigma_formula_matches_glmmtmb():
    priors = [
        psl.coef_prior(psl.Normal(5, 1), "Days"),
        psl.coef_prior(psl.Normal(0, 0.05), "Days", dpar="sigma"),
    ]
    fit = psl.Model([SUBJECTS, "sigma ~ Days"], public("sleepstudy"), priors=priors).fit()
    expected = [259.4271932, 8.1077295, 3.0952788, 0.0741434, 31.3346351]
    assert estimates(fit) == pytest.approx(expected, rel=1e-4)
    assert fit.objective == pytest.approx(899.9597228, abs=1e-5)


def test_ml_matches_lme4():
    fit = psl.Model(SUBJECTS, public("sleepstudy")).fit()
    assert (fit.method, fit.penalty, fit.boundary) == ("ML", 0, {"1|Subject": False})
    assert estimates(fit) == pytest.approx(
        [251.4051048, 10.467286, 3.4306084, 36.0120819], rel=1e-6
    )
    assert fit.loglik == pytest.approx(-897.0393215, abs=1e-6)
    assert fit.aic() == pytest.approx(2 * 897.0393215 + 8)
    assert fit.bic() == pytest.approx(2 * 897.0393215 + 4 * np.log(180))
    assert "ML fit" in fit.summary()
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


@pytest.mark.parametrize(
    ("family", "link"), [("binomial", "logit"), ("binomial", "cloglog"), ("poisson", "log")]
)
def test_generalised_map_matches_brute_force(family, link):
    data = simulate(4, family, groups=10, tau=1.5)
    priors = [
        psl.coef_prior(psl.StudentT(4, 0, 0.5), "x"),
        psl.variance_prior(psl.Gamma(2, 1), "g"),
    ]
    formula = "y ~ x + offset(o) + (1 | g)"
    fit = psl.Model(formula, data, family=family, link=link, priors=priors).fit()

    def objective(values):
        a, b, tau = values[0], values[1], np.exp(values[2])
        log_lik = truth.marginal_log_lik(
            truth.count_log_pmf(link), data.y, a + b * data.x + data.o, tau, data.g,
            np.linspace(-8, 8, 641),
        )  # fmt: skip
        return -log_lik - stats.t.logpdf(b, 4, 0, 0.5) - stats.gamma.logpdf(tau**2, 2)

    best = optimize.minimize(objective, np.zeros(3), jac="3-point")
    assert estimates(fit) == pytest.approx([*best.x[:2], np.exp(best.x[2])], abs=1e-4)
    assert fit.objective == pytest.approx(best.fun, abs=1e-5)
    steps = 1e-3 * np.eye(3)
    hessian = [
        [
            sum(p * q * objective(best.x + p * i + q * j) for p in (1, -1) for q in (1, -1))
            for j in steps
        ]
        for i in steps
    ]
    np.testing.assert_allclose(fit.inverse_hessian, np.linalg.inv(hessian) * 4e-6, atol=1e-4)


def test_a_prior_on_sigma_has_no_jacobian():
    data = simulate(1)
    fit = psl.Model("y ~ 1", data, priors=[psl.dpar_prior(psl.HalfNormal(0.5), "sigma")]).fit()
    n, squares = len(data), len(data) * data.y.var(ddof=0)
    variance = (np.sqrt(n**2 + 16 * squares) - n) / 8
    assert fit.coefficients["sigma"]["Intercept"] == pytest.approx(np.log(variance) / 2)
    assert fit.penalty == pytest.approx(-stats.halfnorm.logpdf(np.sqrt(variance), scale=0.5))


def test_identical_groups_give_an_sd_of_exactly_zero():
    fit = psl.Model("y ~ 1 + (1 | g)", {"y": [1, 2, 3] * 3, "g": list("aaabbbccc")}).fit()
    assert fit.coefficients["mu"]["Intercept"] == pytest.approx(2)
    assert (fit.sds, fit.boundary) == ({"1|g": 0}, {"1|g": True})
    assert "test_zero()" in fit.summary()
    assert not fit.group_effects["1|g"].to_numpy().any()


@pytest.mark.parametrize("seed", range(25))
def test_balanced_designs_match_the_closed_form_on_and_near_the_boundary(seed):
    y = np.random.default_rng(seed).normal(size=(8, 4))
    fit = psl.Model("y ~ (1 | g)", {"y": y.ravel(), "g": np.arange(32) // 4}).fit()
    variance = max(y.mean(axis=1).var() - y.var(axis=1, ddof=1).mean() / 4, 0)
    assert fit.sds["1|g"] == pytest.approx(np.sqrt(variance), abs=1e-6)
    assert fit.boundary["1|g"] == (variance == 0)


@pytest.mark.parametrize(
    ("name", "dist", "sd", "penalty"),
    [
        ("Dyestuff2", psl.Exponential(2), 0, -np.log(2)),
        ("Dyestuff2", psl.Uniform(1, 5), 1, np.log(4)),
        ("Dyestuff", psl.Uniform(0, 10), 10, np.log(10)),
    ],
)
def test_optima_at_the_edge_of_a_prior(name, dist, sd, penalty):
    fit = psl.Model("Yield ~ (1 | Batch)", public(name), priors=[psl.sd_prior(dist, "Batch")]).fit()
    assert (fit.sds["1|Batch"], fit.boundary["1|Batch"]) == (sd, True)
    assert fit.penalty == pytest.approx(penalty)


def test_normal_and_ridge_differ_by_a_constant():
    normal, ridge = (
        psl.Model("y ~ x", simulate(1), priors=[psl.coef_prior(dist, "x")]).fit()
        for dist in (psl.Normal(0, 2), psl.Ridge(0.25))
    )
    assert estimates(normal) == pytest.approx(estimates(ridge))
    assert normal.loglik == pytest.approx(ridge.loglik)
    assert normal.objective - ridge.objective == pytest.approx(1.61209, abs=1e-5)


def test_zero_ridges_and_point_masses_do_not_penalise():
    data = simulate(1)
    priors = [
        psl.coef_prior(psl.Ridge(0), "Intercept"),
        psl.coef_prior(psl.SpikeSlab(psl.Normal(0, 0.01)), "x"),
        psl.sd_prior(psl.SpikeSlab(psl.Discrete([9], [1])), "g"),
    ]
    fit = psl.Model("y ~ x + (1 | g)", data, priors=priors).fit()
    assert fit.method == "ML"
    assert estimates(fit) == pytest.approx(estimates(psl.Model("y ~ x + (1 | g)", data).fit()))
    assert "SpikeSlab on 1|g is left out" in fit.summary()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize(("scale", "origin"), [(1, 2000), (1e-6, 0), (1e9, 0)])
def test_the_optimum_does_not_depend_on_a_predictors_units(family, scale, origin):
    data = simulate(2, family, groups=12)
    plain, moved = (
        psl.Model("y ~ x + (1 | g)", frame, family=family).fit()
        for frame in (data, data.assign(x=data.x * scale + origin))
    )
    assert moved.coefficients["mu"]["x"] * scale == pytest.approx(plain.coefficients["mu"]["x"])
    assert moved.loglik == pytest.approx(plain.loglik, abs=1e-8)


def test_large_counts_keep_their_precision():
    data = simulate(1, "poisson", groups=20, tau=2, intercept=13)
    fit = psl.Model("y ~ x + (1 | g)", data, family="poisson").fit()
    levels = np.log(data.y.groupby(data.g).sum() / np.exp(0.5 * data.x).groupby(data.g).sum())
    assert fit.sds["1|g"] == pytest.approx(levels.std(ddof=0), rel=1e-4)


@pytest.mark.usefixtures("no_stan")
@pytest.mark.parametrize(
    ("dist", "cause"), [(psl.Discrete([1], [1]), "Discrete"), (psl.Gamma(0.5, 1), "unbounded")]
)
def test_priors_without_a_mode_are_refused(dist, cause):
    with pytest.raises(psl.PriorError, match=cause):
        psl.Model("y ~ (1 | g)", simulate(1), priors=[psl.sd_prior(dist, "g")]).fit()


def test_runaway_scales_are_refused():
    data = simulate(1, groups=10)
    with pytest.raises(psl.FitError, match="sd_prior"):
        psl.Model("y ~ (1 | g)", data.assign(y=data.g % 2), family="binomial").fit()
    with pytest.raises(psl.FitError, match="Sigma may be shrinking"):
        psl.Model(["y ~ h", "sigma ~ h"], data.assign(h=data.index == 0)).fit()


@pytest.mark.parametrize("option", ["REML", "reml", "weights"])
def test_unsupported_options_are_refused_by_name(option):
    with pytest.raises(psl.UnsupportedError, match=f"'{option}'"):
        psl.Model("y ~ x", simulate(1)).fit(**{option: True})
    with pytest.raises(psl.UnsupportedError, match=f"'{option}'"):
        psl.Model("y ~ x", simulate(1), **{option: True})


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.aic(),
        lambda fit: fit.bic(),
        lambda fit: fit.confint(),
        lambda fit: fit.profile("x"),
        lambda fit: fit.bootstrap(),
        lambda fit: fit.simulate(),
        lambda fit: fit.predict(se_fit=True),
        lambda fit: psl.lrt(fit, fit),
    ],
)
def test_a_map_fit_refuses_frequentist_inference(ask):
    fit = psl.Model("y ~ x", simulate(1), priors=[all_coefs(psl.Normal(0, 1))]).fit()
    with pytest.raises(psl.UnsupportedError, match=r"MAP fit.*sample\(\).*test_zero\(\)"):
        ask(fit)


def test_wald_intervals_match_least_squares():
    data = simulate(1)
    line = stats.linregress(data.x, data.y)
    margin = stats.norm.ppf(0.95) * line.stderr * np.sqrt(1 - 2 / len(data))
    row = psl.Model("y ~ x", data).fit().confint(0.9).loc["mu", "x"]
    assert (row["lower"], row["upper"]) == pytest.approx((line.slope - margin, line.slope + margin))


def test_a_model_without_parameters_is_its_likelihood():
    data = simulate(1, "poisson")
    fit = psl.Model("y ~ 0 + offset(o)", data, family="poisson").fit()
    assert fit.loglik == pytest.approx(stats.poisson.logpmf(data.y, np.exp(data.o)).sum())
    assert f"{fit.aic():.4f}" in fit.summary()
    assert fit.confint().empty
