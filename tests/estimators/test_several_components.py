"""Results with several components, against values computed without Stan, lme4 and glmmTMB."""

import itertools

import numpy as np
import pytest
from scipy import optimize, special, stats
from support import all_coefs, assert_evidence, design_data, experiment, public, sleep_priors
from truth import effects_root

import pystanslab as psl
from pystanslab import HalfNormal, Normal, SpikeSlab, coef_prior, sd_prior

SLEEP = "Reaction ~ Days + (1 + Days | Subject)"


def slopes(dist):
    return coef_prior(dist, coef="all", intercept="exclude")


@pytest.fixture(scope="module")
def pastes():
    priors = [
        coef_prior(Normal(60, 10), "Intercept"),
        psl.dpar_prior(HalfNormal(3), "sigma"),
        sd_prior(SpikeSlab(HalfNormal(3), 0.7), "1|batch"),
        sd_prior(SpikeSlab(HalfNormal(3)), "1|batch:cask"),
    ]
    return psl.Model("strength ~ 1 + (1 | batch/cask)", public("Pastes"), priors=priors).test_zero(
        seed=1
    )


def test_nested_evidence_and_marginal_probabilities(pastes):
    truths = np.array([-160.5191, -157.2278, -131.5255, -131.7371])
    assert_evidence(pastes, truths)
    table, summary = pastes.hypotheses, pastes.summary()
    assert list(table["present"]) == [
        (),
        ("1|batch",),
        ("1|batch:cask",),
        ("1|batch", "1|batch:cask"),
    ]
    np.testing.assert_allclose(table["prior_prob"], [0.35, 0.15, 0.35, 0.15])
    expected = special.softmax(truths + np.log(table["prior_prob"]))
    assert (abs(table["posterior_prob"] - expected) < 4 * table["posterior_prob_mcse"]).all()
    assert summary["prob_zero"].iloc[0] == pytest.approx(expected[[0, 2]].sum(), abs=0.01)
    inclusion = np.log(expected[2:].sum() / expected[:2].sum())
    assert summary["log_bf10"].iloc[1] == pytest.approx(inclusion, abs=0.04)


def test_estimates_are_labelled_and_agree_with_the_draws(pastes):
    table, positive = pastes.estimates(), 1 - pastes.summary().loc["1|batch", "prob_zero"]
    averaged, given = (
        table.loc["sd", "1|batch", basis] for basis in ("averaged", "given positive")
    )
    assert averaged["mean"] == pytest.approx(positive * given["mean"])
    assert averaged["median"] == 0 < given["lower"]
    draws = pastes.idata.posterior
    shares = draws["sd"] ** 2 / ((draws["sd"] ** 2).sum("component") + draws["sigma"] ** 2)
    np.testing.assert_allclose(draws["variance_share"], shares)
    found = table.loc["variance_share", :, "averaged"]["mean"]
    np.testing.assert_allclose(found, shares.mean(("chain", "draw")), atol=0.015)
    assert ((draws["sd"] > 0).values == draws["included"].values).all()
    assert (pastes.posterior("cask:batch").posterior["effect_batch"] == 0).all()


def test_the_printout_has_components_and_combinations(pastes):
    text = str(pastes)
    assert "Which of 2 variances are exactly zero?" in text
    assert "1|batch, 1|batch:cask  0.150" in text
    assert "exact (a block for each batch:cask within batch)" in text


def test_correlated_slopes_in_any_units():
    data = public("sleepstudy").sample(frac=1, random_state=1)
    result = psl.Model(
        SLEEP, data.assign(Days=data.Days * 86_400), priors=sleep_priors(86_400)
    ).test_zero(seed=1)
    assert_evidence(result, [-961.1631, -909.2418, -899.5918, -890.4396])
    assert result.estimates().loc["cor", "1|Subject, Days|Subject"].index == "given positive"
    assert (result.posterior("Subject").posterior["cor"] == 0).all()


def test_crossed_evidence():
    priors = [coef_prior(Normal(20, 10), "Intercept"), all_coefs(Normal(0, 1), "sigma")]
    priors += [sd_prior(HalfNormal(2), name) for name in ("plate", "sample")]
    model = psl.Model("diameter ~ (1 | plate) + (1 | sample)", public("Penicillin"), priors=priors)
    assert_evidence(model.test_zero(seed=1), [-313.062, -314.2748, -225.0826, -174.7223])
    fit = psl.Model("diameter ~ (1 | plate) + (1 | sample)", public("Penicillin")).fit()
    assert fit.loglik == pytest.approx(-166.0941743, abs=1e-6)
    assert fit.sds == pytest.approx({"1|plate": 0.8455722, "1|sample": 1.7706465}, rel=1e-4)


def test_a_binomial_slope_beside_an_untested_intercept():
    priors = [
        coef_prior(Normal(0, 2.5), "Intercept"),
        slopes(Normal(0, 1)),
        sd_prior(HalfNormal(1), "district"),
        sd_prior(SpikeSlab(HalfNormal(1)), "urban|district"),
        psl.cor_prior(psl.LKJ(1), "district"),
    ]
    formula, data = "use ~ age + urban + (1 + urban | district)", public("Contraception", "mlmRev")
    result = psl.Model(formula, data, family="binomial", priors=priors).test_zero(seed=1)
    assert list(result.summary().index) == ["urban|district"]
    assert_evidence(result, [-1263.0948, -1257.5784], truth_error=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_subjects_and_items(family):
    formula = "y ~ cond + (1 + cond | subject) + (1 + cond | item)"
    tested = [] if family == "gaussian" else [sd_prior(SpikeSlab(HalfNormal(1)), "cond|item")]
    model = psl.Model(formula, experiment(family), family=family, priors=tested)
    result = model.test_zero(seed=1, target_mcse=0.03)
    *real, absent = result.summary()["prob_zero"]
    assert result.reliable
    assert absent > 0.5 > 1000 * max(real, default=0)


def test_ml_with_a_correlated_slope_equals_lme4_wherever_the_origin_is():
    data = public("sleepstudy")
    fit = psl.Model(SLEEP, data).fit()
    assert fit.sds == pytest.approx({"1|Subject": 23.7805637, "Days|Subject": 5.7168335}, rel=1e-4)
    assert fit.correlations == pytest.approx({("1|Subject", "Days|Subject"): 0.0813}, abs=1e-4)
    assert not fit.singular
    for each in (fit, psl.Model(SLEEP, data.assign(Days=data.Days + 2000)).fit()):
        assert each.loglik == pytest.approx(-875.9696722, abs=1e-6)
    null = psl.Model("Reaction ~ Days + (1 | Subject)", data).fit()
    uncorrelated = psl.Model(SLEEP.replace("|", "||"), data).fit()
    assert psl.lrt(null, fit).reference == "0.5 chi2(1) + 0.5 chi2(2)"
    assert psl.lrt(uncorrelated, fit).reference == "chi2(1)"
    with pytest.raises(psl.OptionError, match="the correlation of"):
        psl.lrt(fit, uncorrelated)
    with pytest.raises(psl.UnsupportedError, match="adds 2 variances"):
        psl.lrt(psl.Model("Reaction ~ Days", data).fit(), fit)


@pytest.mark.parametrize("seed", range(6))
def test_singular_optima_are_as_high_as_scipy_finds(seed):
    data, rng = design_data(seed, rows=50), np.random.default_rng(seed)
    fit = psl.Model("y ~ 1 + (1 + x + z | j)", data).fit()
    columns, same = (
        np.column_stack([np.ones(50), data.x, data.z]),
        np.equal.outer(*[data.j.values] * 2),
    )

    def deviance(entries):
        root = columns @ entries.reshape(3, 3)
        covariance = root @ root.T * same + np.eye(50)
        ones, y = np.linalg.solve(np.linalg.cholesky(covariance), np.c_[np.ones(50), data.y]).T
        squares = y @ y - (ones @ y) ** 2 / (ones @ ones)
        return np.linalg.slogdet(covariance)[1] + 50 * (1 + np.log(2 * np.pi * squares / 50))

    best = min(optimize.minimize(deviance, rng.normal(size=9)).fun for _ in range(2))
    assert fit.singular
    assert "Boundary" in fit.summary()
    assert fit.loglik == pytest.approx(-best / 2, abs=1e-5)


def test_a_map_fit_counts_lkj_once_and_is_a_peak():
    data = design_data(0)
    priors = [psl.cor_prior(psl.LKJ(3), "i"), sd_prior(psl.Gamma(2, 1), "i")]
    fit = psl.Model("y ~ 0 + (1 + x | i)", data, priors=priors).fit()

    def objective(sd, slope_sd, rho, log_sigma):
        sds, terms = {"1|i": sd, "x|i": slope_sd}, [(["i"], {"1": 1.0, "x": data.x})]
        root = effects_root(data, terms, sds, {("1|i", "x|i"): rho})
        normal = stats.multivariate_normal(cov=root @ root.T + np.exp(2 * log_sigma) * np.eye(90))
        return (
            -normal.logpdf(data.y) - stats.gamma.logpdf(sd, 2) - stats.beta.logpdf(rho, 3, 3, -1, 2)
        )

    at = np.array(
        [*fit.sds.values(), *fit.correlations.values(), fit.coefficients["sigma"]["Intercept"]]
    )
    assert fit.method == "MAP"
    assert fit.objective == pytest.approx(objective(*at), abs=1e-8)
    for step, sign in itertools.product(np.eye(4), (-1e-3, 1e-3)):
        assert objective(*at + sign * step) > fit.objective
    with pytest.raises(psl.PriorError, match="unbounded at a correlation"):
        psl.Model("y ~ (1 + x | i)", data, priors=psl.cor_prior(psl.LKJ(0.5), "i")).fit()


def test_a_whole_term_can_vanish():
    data = {"y": [1, 3, 2, 5] * 4, "x": [0, 1, 2, 3] * 4, "g": np.arange(16) // 4}
    fit = psl.Model("y ~ x + (1 + x | g)", data).fit()
    assert fit.sds == {"1|g": 0, "x|g": 0}
    assert np.isnan(fit.correlations["1|g", "x|g"])
    assert fit.loglik == pytest.approx(psl.Model("y ~ x", data).fit().loglik, abs=1e-9)
