"""Evidence on awkward models against brute force, and what must not change it."""

import numpy as np
import pandas as pd
import pytest
import truth
from scipy import special, stats
from support import all_coefs, assert_evidence, assert_same_bayes_factor, public, simulate

import pystanslab as psl


@pytest.mark.parametrize(
    ("intercept", "slab", "reference"),
    [
        ((1500, 200), psl.Gamma(0.001, 0.001), stats.gamma(0.001, scale=1000)),
        ((1500, 200), psl.InverseGamma(0.001, 0.001), stats.invgamma(0.001, scale=0.001)),
        ((1500, 200), psl.Uniform(0, 1e6), stats.uniform(0, 1e6)),
        ((0, 1), psl.HalfCauchy(100), stats.halfcauchy(scale=100)),
        ((0, 200), psl.HalfCauchy(100), stats.halfcauchy(scale=100)),
        ((0, 300), psl.HalfCauchy(100), stats.halfcauchy(scale=100)),
    ],
)
def test_vague_slabs_and_priors_at_odds_with_the_data(intercept, slab, reference):
    data = public("Dyestuff")
    priors = [
        all_coefs(psl.Normal(*intercept)),
        psl.dpar_prior(psl.LogNormal(4, 1), "sigma"),
        psl.variance_prior(slab, "Batch"),
    ]
    result = psl.Model("Yield ~ 1 + (1 | Batch)", data, priors=priors).test_zero(seed=1)
    model = (
        data.Yield.to_numpy(),
        np.ones((30, 1)),
        data.Batch,
        [intercept[0]],
        [[intercept[1] ** 2]],
    )
    sigmas = truth.log_scale_grid(stats.lognorm(1, scale=np.exp(4)))
    slabs = truth.NO_COMPONENT, truth.log_scale_grid(reference, power=2, points=600)
    assert_evidence(result, [truth.gaussian_evidence(*model, sigmas, taus) for taus in slabs])


@pytest.mark.parametrize("seed", range(4))
def test_random_small_gaussian_designs(seed):
    data, relative = simulate(seed, groups=2 + seed, size=3), bool(seed % 2)
    priors = [
        all_coefs(psl.Normal(0, 3)),
        psl.dpar_prior(psl.HalfNormal(2), "sigma"),
        psl.sd_prior(psl.HalfCauchy(1), "g", relative=relative),
    ]
    result = psl.Model("y ~ x + offset(o) + (1 | g)", data, priors=priors).test_zero(seed=seed)
    x = np.column_stack([np.ones(len(data)), data.x])
    model = (data.y - data.o).to_numpy(), x, data.g, np.zeros(2), 9 * np.eye(2)
    sigmas = truth.log_scale_grid(stats.halfnorm(scale=2), points=300)
    slabs = truth.NO_COMPONENT, truth.log_scale_grid(stats.halfcauchy())
    assert_evidence(result, [truth.gaussian_evidence(*model, sigmas, t, relative) for t in slabs])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "link"), [("binomial", "probit"), ("binomial", "cloglog"), ("poisson", "log")]
)
def test_tiny_generalised_models(family, link):
    data = simulate(8, family, groups=3, size=3, intercept=-0.3)
    priors = [all_coefs(psl.Normal(0, 1)), psl.sd_prior(psl.Gamma(8, 10), "g")]
    model = psl.Model("y ~ offset(o) + (1 | g)", data, family=family, link=link, priors=priors)
    given = truth.count_log_pmf(link), data.y, data.o, data.g, stats.norm()
    slabs = truth.NO_COMPONENT, truth.log_scale_grid(stats.gamma(8, scale=0.1), points=80)
    expected = [truth.intercept_only_evidence(*given, taus) for taus in slabs]
    assert_evidence(model.test_zero(seed=1), expected)


def test_a_large_sd_gets_more_nodes():
    data = simulate(2, "binomial", groups=25, tau=6)
    slab = psl.sd_prior(psl.Discrete([3, 8], [0.5, 0.5]), "g")
    result = psl.Model("y ~ 0 + (1 | g)", data, family="binomial", priors=[slab]).test_zero()
    log_pmf, eta = truth.count_log_pmf("logit"), np.zeros(len(data))
    points = [truth.marginal_log_lik(log_pmf, data.y, eta, tau, data.g) for tau in (3, 8)]
    assert result.hypotheses["log_ml"][1] == pytest.approx(
        special.logsumexp(points, b=0.5), abs=2e-3
    )
    assert result.diagnostics["integration"].iloc[-1] != "adaptive quadrature, 7 nodes"


def test_a_model_without_parameters_is_not_sampled():
    data = {"y": [0, 1, 1, 1, 0, 0, 1, 0], "g": [1, 1, 2, 2, 3, 3, 4, 4]}
    result = psl.Model("y ~ 0 + (1 | g)", data, family="binomial").test_zero(seed=1)
    null = result.hypotheses.iloc[0]
    assert (null["log_ml"], null["log_ml_mcse"]) == pytest.approx((8 * np.log(0.5), 0))
    assert result.diagnostics["draws"].iloc[0] == 0
    assert not result.posterior(()).posterior["sd"].any()


def test_known_sigma_has_its_closed_form():
    priors = [all_coefs(psl.Normal(0, 1)), psl.dpar_prior(psl.Discrete([1], [1]), "sigma")]
    data = simulate(1)
    null = psl.Model("y ~ 1 + (1 | g)", data, priors=priors).test_zero(seed=1).hypotheses.iloc[0]
    expected = truth.dense_normal(data.y, np.zeros(len(data)), 1, 1, np.zeros(len(data)))
    assert null["log_ml"] == pytest.approx(expected, abs=4 * null["log_ml_mcse"])


def test_rows_and_counts_give_one_bayes_factor_under_default_priors():
    rows = simulate(6, "binomial", groups=8, size=12)
    rows = rows[(rows.f != "a") | (rows.index % 4 == 0)]  # so that trials differ by level
    counts = rows.groupby(["g", "f"], as_index=False).agg(s=("y", "sum"), n=("y", "size"))
    one = psl.Model("y ~ f + (1 | g)", rows, family="binomial").test_zero(seed=1)
    other = psl.Model("cbind(s, n - s) ~ f + (1 | g)", counts, family="binomial").test_zero(seed=2)
    assert_same_bayes_factor(one, other)
    coefficients = np.log(special.comb(counts.n, counts.s)).sum()
    assert_evidence(other, one.hypotheses["log_ml"] + coefficients, truth_error=0.007)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_default_bayes_factor_ignores_units_origin_order_and_labels(family):
    data = simulate(9, family, groups=8)
    recoded = data.assign(x=data.x * 3 + 2000, g="site " + (99 - data.g).astype(str))
    recoded["f"] = pd.Categorical(data.f, ["c", "a", "b"])
    if family == "gaussian":
        recoded["y"] = data.y * 1000 + 1e9
    first, second = (
        psl.Model("y ~ x * f + (1 | g)", frame, family=family).test_zero(seed=seed)
        for seed, frame in enumerate([data, recoded.iloc[::-1]])
    )
    assert_same_bayes_factor(first, second)
