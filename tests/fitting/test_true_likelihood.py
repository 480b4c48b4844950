"""Fits outside the normal families, against likelihoods integrated on grids."""

import numpy as np
import pandas as pd
import pytest
import truth
from scipy import optimize, special, stats
from support import public, rare_events, simulate

import pystanslab as psl

POISSON = truth.count_log_pmf("log")


def logit(y, eta):
    return special.log_expit((2 * y - 1) * eta)


def assert_true_and_near_the_top(fit, log_lik, estimate):
    assert 0 < fit.loglik_mcse <= 0.05
    assert fit.loglik == pytest.approx(log_lik(estimate), abs=4 * fit.loglik_mcse + 0.005)
    best = optimize.minimize(lambda x: -log_lik(x), estimate + 0.05, options={"gtol": 0.01})
    assert log_lik(estimate) > -best.fun - 0.25
    return best


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_sparse_nested_binary_data(seed):
    data = rare_events(seed)
    fit = psl.Model("y ~ x + (1 | g) + (1 | top)", data, family="binomial").fit()

    def log_lik(values):
        eta = values[0] + values[1] * data.x
        return truth.nested_log_lik(logit, data.y, eta, abs(values[2:]), [data.g, data.top], 25)

    estimate = np.array([*fit.coefficients["mu"].values(), *fit.sds.values()])
    assert_true_and_near_the_top(fit, log_lik, estimate)
    assert fit.aic() == pytest.approx(8 - 2 * fit.loglik)
    assert f"{fit.loglik:.2f} (Monte Carlo error" in fit.summary()


@pytest.mark.slow
def test_a_slope_with_rare_events_and_its_standard_error():
    data = rare_events(0, groups=150)
    fit = psl.Model("y ~ x + (1 + x | g)", data, family="binomial").fit()
    columns = np.column_stack([np.ones(len(data)), data.x])

    def log_lik(values):
        root = np.array([[values[2], 0], values[3:]])
        return truth.product_log_lik(logit, data.y, columns @ values[:2], columns, root, data.g)

    (first, second), (rho,) = fit.sds.values(), fit.correlations.values()
    root = [first, second * rho, second * np.sqrt(1 - rho**2)]
    estimate = np.array([*fit.coefficients["mu"].values(), *root])
    assert "sampled" in fit.integration
    assert_true_and_near_the_top(fit, log_lik, estimate)
    steps = 0.02 * np.eye(5)
    signs = [(p, q) for p in (1, -1) for q in (1, -1)]
    hessian = [
        [-sum(p * q * log_lik(estimate + p * i + q * j) for p, q in signs) / 0.04**2 for j in steps]
        for i in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(hessian)))[:2]
    np.testing.assert_allclose(fit.confint()["se"], errors, rtol=0.1)


def test_laplaces_estimates_stand_on_ordinary_data_but_not_its_likelihood():
    data = public("grouseticks")
    formula = "TICKS ~ factor(YEAR) + cHEIGHT + (1 | INDEX) + (1 | BROOD) + (1 | LOCATION)"
    fit = psl.Model(formula, data, family="poisson").fit()
    assert "Laplace's approximation" in fit.summary()
    assert list(fit.sds.values()) == pytest.approx([0.5415, 0.7500, 0.5287], abs=2e-3)  # lme4's
    eta, factors = fit.predict(scale="link", group_effects=False), ["INDEX", "BROOD", "LOCATION"]
    true = truth.nested_log_lik(POISSON, data.TICKS, eta, fit.sds.values(), data[factors].T.values)
    assert fit.loglik == pytest.approx(true, abs=4 * fit.loglik_mcse)  # Laplace's is -890.27


def test_a_probit_animal_model():
    """Full sibs are a family effect and one of their own, each with half of the variance."""
    rng, family = np.random.default_rng(1), np.arange(60) // 4
    y = (rng.normal(0, 0.8, 15)[family] + rng.normal(0, 1.3, 60) > 0.2) * 1
    kinship = pd.DataFrame((np.equal.outer(family, family) + np.eye(60)) / 2)
    model = psl.Model(
        "y ~ (1 | id)", {"y": y, "id": range(60)},
        family="binomial", link="probit", cov={"id": kinship},
    )  # fmt: skip
    fit = model.fit()

    def log_lik(values):
        own = np.sqrt(1 + values[1] ** 2 / 2)
        eta, sd = np.full(60, values[0] / own), values[1] / np.sqrt(2) / own
        return truth.marginal_log_lik(truth.count_log_pmf("probit"), y, eta, sd, family)

    estimate = np.array([fit.coefficients["mu"]["Intercept"], fit.sds["1|id"]])
    assert_true_and_near_the_top(fit, log_lik, estimate)


DENSITIES = {
    "negative_binomial": lambda y, eta, k: stats.nbinom.logpmf(y, k, k / (k + np.exp(eta))),
    "gamma": lambda y, eta, k: stats.gamma.logpdf(y, k, scale=np.exp(eta) / k),
    "beta": lambda y, eta, k: stats.beta.logpdf(y, k * special.expit(eta), k * special.expit(-eta)),
}


@pytest.mark.parametrize("family", DENSITIES)
def test_families_with_a_dispersion_on_pairs_of_rows(family):
    rng, g = np.random.default_rng(2), np.arange(160) // 2
    eta = rng.normal(0, 1, 80)[g] + rng.normal(0, 0.6, 20)[g // 4]
    y = {
        "negative_binomial": rng.negative_binomial(1, special.expit(-eta)),
        "gamma": rng.gamma(1.2, np.exp(eta)),
        "beta": rng.beta(5 * special.expit(eta), 5 * special.expit(-eta)).clip(1e-9, 1 - 1e-9),
    }[family]
    data = {"y": y, "g": g, "top": g // 4}
    fit = psl.Model("y ~ (1 | g) + (1 | top)", data, family=family).fit()

    def log_lik(values):
        def log_pmf(y, eta):
            return DENSITIES[family](y, eta, np.exp(values[1]))

        eta = np.full(160, values[0])
        return truth.nested_log_lik(log_pmf, y, eta, abs(values[2:]), [g, g // 4], 8, 121)

    intercepts = [each["Intercept"] for each in fit.coefficients.values()]
    assert_true_and_near_the_top(fit, log_lik, np.array([*intercepts, *fit.sds.values()]))


def test_a_map_fit_takes_the_true_likelihood_too():
    data, prior = rare_events(1), psl.coef_prior(psl.Normal(0, 0.2), "x")
    fit = psl.Model("y ~ x + (1 | g) + (1 | top)", data, family="binomial", priors=prior).fit()
    eta = fit.predict(scale="link", group_effects=False)
    true = truth.nested_log_lik(logit, data.y, eta, fit.sds.values(), [data.g, data.top], 25)
    penalty = -stats.norm.logpdf(fit.coefficients["mu"]["x"], 0, 0.2)
    assert (fit.loglik, fit.objective) == pytest.approx((true, penalty - true), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_lrt_sets_like_against_like(seed):
    data = rare_events(seed)
    null, full = (
        psl.Model(f"y ~ x + (1 | g){more}", data, family="binomial").fit()
        for more in ("", " + (1 | top)")
    )

    def loss(values):
        eta = values[0] + values[1] * data.x
        return -truth.nested_log_lik(logit, data.y, eta, abs(values[2:]), [data.g, data.top], 25)

    start = [*null.coefficients["mu"].values(), null.sds["1|g"], 0.5]
    statistic = 2 * (-optimize.minimize(loss, start, options={"gtol": 0.01}).fun - null.loglik)
    assert psl.lrt(null, full).statistic == pytest.approx(statistic, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("terms", ["(1 | g)", "(1 | g) + (1 | h)"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dpar", ["shape", "nu"])
def test_an_infinite_dispersion_is_refused(dpar, seed, terms):
    """The counts vary less than a Poisson's, and the errors have lighter tails than a normal."""
    rng, (g, h) = np.random.default_rng(seed), np.divmod(np.arange(60), 6)
    level = rng.normal(0, 0.7, 10)[g]
    family, y = {
        "shape": ("negative_binomial", rng.binomial(40, special.expit(level))),
        "nu": ("student_t", level + rng.uniform(-1, 1, 60)),
    }[dpar]
    with pytest.raises(psl.FitError, match=f"{dpar} may be growing"):
        psl.Model(f"y ~ {terms}", {"y": y, "g": g, "h": h}, family=family).fit()


@pytest.mark.parametrize("level", ["a", "b"])
def test_an_infinite_shape_in_one_level_is_refused_unless_it_has_a_prior(level):
    rng, f = np.random.default_rng(1), np.tile(["a", "b"], 40)
    y = np.where(f == level, rng.binomial(12, 0.7, 80), rng.negative_binomial(2, 0.2, 80))
    given, family = (["y ~ f", "shape ~ f"], {"y": y, "f": f}), "negative_binomial"
    with pytest.raises(psl.FitError, match="shape may be growing"):
        psl.Model(*given, family=family).fit()
    prior = psl.coef_prior(psl.Normal(0, 30), term="f", dpar="shape")
    assert psl.Model(*given, family=family, priors=prior).fit().method == "MAP"


def test_an_sd_that_only_laplaces_approximation_holds_is_refused():
    data = simulate(1, groups=30, size=3).assign(y=lambda d: d.g % 2, top=lambda d: d.g // 3)
    with pytest.raises(psl.FitError, match="SD may be growing"):
        psl.Model("y ~ (1 | g) + (1 | f) + (1 | top)", data, family="binomial").fit()


def test_a_small_slope_sd_is_followed_far_up_a_flat_likelihood():
    rng, g = np.random.default_rng(32), np.arange(60) // 3
    x = rng.normal(size=60)
    y = rng.binomial(1, special.expit(rng.normal(0, 2, 20)[g] + x * rng.normal(-0.5, 1.5, 20)[g]))
    fit = psl.Model("y ~ x + (1 + x || g)", {"y": y, "x": x, "g": g}, family="binomial").fit()
    columns = np.column_stack([np.ones(60), x])

    def log_lik(values):
        return truth.product_log_lik(
            logit, y, columns @ values[:2], columns, np.diag(values[2:]), g
        )

    estimate = np.array([*fit.coefficients["mu"].values(), *fit.sds.values()])
    assert_true_and_near_the_top(fit, log_lik, estimate)


def test_groups_that_never_disagree_may_have_a_peak_if_the_slope_misses_rows():
    rng, row = np.random.default_rng(3), np.arange(200)
    data = pd.DataFrame({"g": row // 5, "t": 1.0 * (row % 5 == 0), "x": rng.normal(size=200)})
    data["y"] = 1 * (rng.random(200) < special.expit(2 * data.x))
    data.loc[1, ["t", "y"]] = [1, data.y[0]]
    fit = psl.Model("y ~ x + t + (0 + t | g)", data, family="binomial").fit()
    # By quadrature the profile is -88.39 at an SD of 0, -88.26 at 2 and -94.44 at 100.
    assert fit.loglik == pytest.approx(-88.26, abs=0.15)
