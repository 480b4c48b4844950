"""Marginal likelihoods on public data, against values computed without Stan."""

import numpy as np
import pytest
from models import BATCHES, HALF_CAUCHY, cbpp, dyestuff2, normals
from support import all_coefs, assert_evidence, public

import pystanslab as psl

SUBJECTS = "Reaction ~ Days + (1 | Subject)"


def test_default_priors():
    result = psl.Model(BATCHES, public("Dyestuff")).test_zero(seed=1)
    assert_evidence(result, [-171.7131, -169.3938])
    assert result.summary().loc["1|Batch", "prob_zero"] == pytest.approx(0.08954, abs=0.003)


def test_finite_slab():
    slab = psl.Discrete([0.25, 0.5, 1.0], [0.2, 0.5, 0.3])
    result = dyestuff2(psl.variance_prior(psl.SpikeSlab(slab, 0.7), "Batch")).test_zero(seed=1)
    assert_evidence(result, [-86.3845, -86.587])
    assert result.hypotheses["posterior_prob"][0] == pytest.approx(0.7407, abs=0.007)
    assert set(np.round(result.idata.posterior["sd"].values.ravel() ** 2, 9)) == {0, 0.25, 0.5, 1}


def test_relative_slab_matches_the_bayesfactor_package():
    slab = psl.variance_prior(psl.SpikeSlab(psl.InverseGamma(0.5, 0.5)), "Batch", relative=True)
    priors = [*normals((1500, 10000), None, (4, 10)), slab]
    result = psl.Model(BATCHES, public("Dyestuff"), priors=priors).test_zero(seed=1)
    assert_evidence(result, [-177.4681, -175.1041])


def test_sigma_formula():
    priors = [
        *normals((250, 100), 20, (3, 1)),
        psl.coef_prior(psl.Normal(0, 0.2), "Days", dpar="sigma"),
        psl.sd_prior(psl.SpikeSlab(psl.Exponential(0.03)), "1 | Subject"),
    ]
    model = psl.Model([SUBJECTS, "sigma ~ Days"], public("sleepstudy"), priors=priors)
    assert_evidence(model.test_zero(seed=1), [-950.6473, -904.6475])


@pytest.mark.parametrize("sampler", ["auto", "nuts", "independence"])
def test_binomial_counts_with_each_sampler(sampler):
    result = cbpp().test_zero(seed=1, sampler=sampler)
    assert_evidence(result, [-108.2503, -101.3577])
    assert set(result.diagnostics["sampler"]) == {"importance" if sampler == "auto" else sampler}


def test_binary_rows_with_a_labelled_response():
    priors = [*normals((0, 2.5), 1), psl.sd_prior(psl.HalfNormal(1), "district")]
    data = public("Contraception", "mlmRev")
    formula = "use ~ age + urban + factor(livch) + (1 | district)"
    result = psl.Model(formula, data, family="binomial", priors=priors).test_zero(seed=1)
    assert_evidence(result, [-1248.2282, -1227.9504], truth_error=0.002)
    assert "success is use = Y" in str(result)


def test_poisson():
    priors = [*normals((1, 2), 1), psl.sd_prior(psl.HalfNormal(1), "subject")]
    formula = "y ~ lbase * trt + lage + V4 + (1 | subject)"
    data = public("epil", "MASS")
    # Versions of MASS differ in this one count, and the reference values used 23.
    data.loc[(data.subject == 8) & (data.period == 3), "y"] = 23
    model = psl.Model(formula, data, family="poisson", priors=priors)
    assert_evidence(model.test_zero(seed=1), [-837.7983, -681.3277], truth_error=0.002)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "log_bf10"), [(lambda: dyestuff2(HALF_CAUCHY), -0.933), (cbpp, 6.8926)]
)
@pytest.mark.parametrize(
    ("sampler", "least", "most"),
    # The error of even points is known only from above.
    [("nuts", 0.7, 1.3), ("independence", 0.7, 1.3), ("auto", 0.3, 1.0)],
)
def test_stated_error_is_honest(make, log_bf10, sampler, least, most):
    model = make()
    rows = [model.test_zero(seed=seed, sampler=sampler).summary().iloc[0] for seed in range(40)]
    scores = np.array([(row["log_bf10"] - log_bf10) / row["log_bf10_mcse"] for row in rows])
    assert least < np.sqrt(np.mean(scores**2)) < most


def test_a_smaller_target_is_met():
    row = dyestuff2(HALF_CAUCHY).test_zero(seed=1, target_mcse=0.002).summary().iloc[0]
    assert row["log_bf10_mcse"] <= 0.002
    assert row["log_bf10"] == pytest.approx(-0.933, abs=0.008)


@pytest.mark.cmdstan
def test_on_cmdstan():
    result = dyestuff2(HALF_CAUCHY).test_zero(seed=1, engine="cmdstan", target_mcse=0.005)
    assert result.engine == "cmdstan"
    assert_evidence(result, [-86.3845, -87.3175])


def test_a_positive_ridge_is_its_normalised_normal():
    ridge, normal = (
        psl.Model(BATCHES, public("Dyestuff2"), priors=[all_coefs(dist)]).test_zero(seed=1)
        for dist in (psl.Ridge(0.25), psl.Normal(0, 2))
    )
    assert ridge.hypotheses.equals(normal.hypotheses)
