"""Evidence under stretched priors equals that of a model written with them."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import design_data, public, simulate

import pystanslab as psl

SCALES = [0.25, 0.5, 1, 2, 4]


def assert_agrees(row, result, name=None):
    fresh = result.summary().loc[name or row.component]
    error = np.hypot(row.log_bf10_mcse, fresh.log_bf10_mcse)
    assert abs(row.log_bf10 - fresh.log_bf10) <= 4 * error, (row, fresh)


def schools(prior):
    data = {
        "y": [28, 8, -3, 7, -1, 1, 18, 12],
        "se": [15, 10, 16, 11, 9, 11, 10, 18],
        "g": range(8),
    }
    return psl.Model("y ~ 0 + (1 | g)", data, se="se", priors=[prior]), pd.DataFrame(data)


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (psl.sd_prior(psl.HalfNormal(5), "g"), stats.halfnorm(0, 5)),
        (psl.sd_prior(psl.HalfCauchy(5), "g"), stats.halfcauchy(0, 5)),
        (psl.sd_prior(psl.Uniform(0, 8), "g"), stats.uniform(0, 8)),
        (psl.sd_prior(psl.Uniform(2, 8), "g"), stats.uniform(2, 6)),
        (psl.sd_prior(psl.LogNormal(2, 0.6), "g"), stats.lognorm(0.6, 0, np.exp(2))),
        (psl.sd_prior(psl.Gamma(2, 0.2), "g"), stats.gamma(2, 0, 5)),
        (psl.variance_prior(psl.Exponential(0.01), "g"), stats.weibull_min(2, 0, 10)),
        (psl.variance_prior(psl.LogLogistic(100, 1), "g"), stats.fisk(2, 0, 10)),
    ],
    ids=lambda each: str(getattr(getattr(each, "prior", None), "dist", "")),
)
def test_slabs_against_quadrature(prior, law):
    model, data = schools(prior)
    table = model.test_zero(seed=1).sensitivity(SCALES)
    assert table["scale"].tolist() == SCALES
    assert table["reliable"].all()
    for row in table.itertuples():
        sds = row.scale * law.ppf((np.arange(20_000) + 0.5) / 20_000)
        logs = stats.norm.logpdf(data.y.values, 0, np.hypot(data.se.values, sds[:, None])).sum(
            axis=1
        )
        truth = (
            special.logsumexp(logs, b=1 / len(sds)) - stats.norm.logpdf(data.y, 0, data.se).sum()
        )
        assert abs(row.log_bf10 - truth) <= 4 * row.log_bf10_mcse + 1e-4
        assert row.log_bf10_mcse <= 0.03
        assert row.prob_zero == pytest.approx(special.expit(-row.log_bf10))


def sleep(slab=1, coefficients=1, sigma=1, intercepts=1, lkj=1):
    priors = [
        psl.coef_prior(psl.Normal(250, 20 * coefficients), "Intercept"),
        psl.coef_prior(psl.StudentT(4, 5, 3 * coefficients), "Days"),
        psl.dpar_prior(psl.HalfNormal(30 * sigma), "sigma"),
        psl.variance_prior(psl.InverseGamma(1, intercepts**2), "Subject", relative=True),
        psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(10 * slab), 0.3), "Days|Subject"),
        psl.cor_prior(psl.LKJ(2 / lkj), "Subject"),
    ]
    return psl.Model("Reaction ~ Days + (1 + Days | Subject)", public("sleepstudy"), priors=priors)


@pytest.mark.parametrize("method", ["bridge", "indicator"])
def test_each_prior_against_a_refit(method):
    result = sleep().test_zero(seed=1, method=method)
    table = pd.concat(
        [result.sensitivity([0.5, 2]).assign(prior="slab"), result.nuisance_sensitivity([0.5, 2])]
    )
    arguments = {
        "slab": "slab",
        "coefficients of mu": "coefficients",
        "sigma": "sigma",
        "SD of 1|Subject": "intercepts",
        "correlations of Subject": "lkj",
    }
    assert table["prior"].unique().tolist() == list(arguments)
    assert (table["source"] == "reweighted").sum() >= 6
    for row in table.itertuples():
        assert_agrees(row, sleep(**{arguments[row.prior]: row.scale}).test_zero(seed=2))


def test_defaults_stay_frozen_and_stretch_like_any_prior():
    data = public("Dyestuff")
    result = psl.Model("Yield ~ 1 + (1 | Batch)", data).test_zero(seed=1)
    sd = data.Yield.std()
    row = next(result.sensitivity([3]).itertuples())
    slab = [psl.sd_prior(psl.HalfStudentT(3, 3 * sd), "Batch")]
    assert_agrees(row, psl.Model("Yield ~ 1 + (1 | Batch)", data, priors=slab).test_zero(seed=2))
    row = next(result.nuisance_sensitivity([0.1]).itertuples())
    mean = [psl.coef_prior(psl.Normal(data.Yield.mean(), 0.25 * sd), "Intercept")]
    assert_agrees(row, psl.Model("Yield ~ 1 + (1 | Batch)", data, priors=mean).test_zero(seed=2))


def test_only_a_terms_own_slab_moves():
    def model(x=1, i=1, j=1):
        priors = [
            psl.coef_prior(psl.SpikeSlab(psl.Normal(0.2, 0.5 * x)), "x"),
            psl.sd_prior(psl.SpikeSlab(psl.HalfCauchy(0.3 * i)), "i"),
            psl.sd_prior(psl.SpikeSlab(psl.Discrete([0.1 * j, 0.5 * j], [0.5, 0.5])), "j"),
        ]
        return psl.Model("y ~ x + (1 | i) + (1 | j)", design_data(2), priors=priors)

    table = model().test_zero(seed=1).sensitivity([2])
    assert table["source"].tolist() == ["reweighted", "reweighted", "refit"]
    for row in table.itertuples():
        assert_agrees(row, model(**{row.component[-1]: 2}).test_zero(seed=2))


def test_a_mode_that_only_the_wider_slab_allows():
    """Within groups the slope is 1, and between them -1. The draws see only a tiny SD."""
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(12), 6)
    centre, within = 20 * np.linspace(-1, 1, 12)[g], np.tile(np.linspace(-0.5, 0.5, 6), 12)
    data = {"y": within - centre + 0.2 * rng.normal(size=72), "x": centre + within, "g": g}

    def test(scale):
        priors = [psl.sd_prior(psl.HalfNormal(scale), "g")]
        return psl.Model("y ~ x + (1 | g)", data, priors=priors).test_zero(seed=1)

    narrow, wide = test(1), test(20)
    assert narrow.summary()["log_bf10"].item() < 0 < 10 < wide.summary()["log_bf10"].item()
    assert_agrees(next(narrow.sensitivity([20], target_mcse=0.1).itertuples()), wide)


@pytest.mark.slow
def test_a_narrower_slab_that_favours_sds_the_chains_seldom_reach():
    y = stats.norm.ppf((np.arange(8) + 0.5) / 8)
    y *= 2.15 / y.std()
    prior = psl.sd_prior(psl.HalfStudentT(3, 0.5), "g")
    model = psl.Model(
        "y ~ 0 + (1 | g)", {"y": y, "se": np.ones(8), "g": range(8)}, se="se", priors=[prior]
    )
    sds = 0.125 * stats.t.ppf(0.5 + (np.arange(400_000) + 0.5) / 800_000, 3)
    logs = -0.5 * (y @ y) * (1 / (1 + sds**2) - 1) - 4 * np.log1p(sds**2)
    rows = pd.concat(model.test_zero(seed=seed).sensitivity([0.25]) for seed in range(12))
    scores = (rows.log_bf10 - special.logsumexp(logs, b=1 / len(sds))) / rows.log_bf10_mcse
    assert np.abs(scores).max() < 3


@pytest.mark.slow
def test_a_wider_slab_that_favours_sds_beyond_the_draws():
    def test(scale, **options):
        priors = [psl.sd_prior(psl.HalfNormal(scale), "Batch")]
        return psl.Model("Yield ~ 1 + (1 | Batch)", public("Dyestuff"), priors=priors).test_zero(
            **options
        )

    truth = test(160, seed=1, target_mcse=0.003).summary()["log_bf10"].item()
    rows = pd.concat(test(40, seed=seed).sensitivity([4]) for seed in range(15))
    scores = (rows.log_bf10 - truth) / rows.log_bf10_mcse
    assert abs(scores.mean()) < 0.7
    assert np.abs(scores).max() < 3


def test_the_conclusion_flips_where_the_table_says():
    result = psl.Model("y ~ x + (1 | g)", simulate(1)).test_zero(seed=1)
    table = result.odds_sensitivity([0.2, 0.5])
    factor = result.summary()["bf10"].item()
    np.testing.assert_allclose(table["prob_zero"], [0.2 / (0.2 + 0.8 * factor), 1 / (1 + factor)])
    assert result.odds_sensitivity(table["flips_at"][0])["prob_zero"].item() == pytest.approx(0.5)


def test_an_unreliable_result_is_not_reweighted():
    with pytest.warns(psl.PystanslabWarning, match="not reliable"):
        result = psl.Model("y ~ x + (1 | g)", simulate(1)).test_zero(seed=1, max_draws=20)
    with pytest.warns(psl.PystanslabWarning, match="2 of 2 rows are not reliable"):
        table = result.sensitivity([1, 2])
    assert table["source"].tolist() == ["original", "refit"]


@pytest.mark.parametrize("scales", [[], [0], [-1], [np.nan], "2", [1e200]])
def test_bad_scales_are_refused(scales):
    result = schools(psl.sd_prior(psl.HalfNormal(5), "g"))[0].test_zero(seed=1)
    with pytest.raises(psl.PystanslabError, match=r"scales must be|too extreme"):
        result.sensitivity(scales)
