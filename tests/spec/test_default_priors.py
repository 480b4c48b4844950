"""The defaults follow their rule, and conclusions do not move with what should not matter."""

import re

import numpy as np
import pandas as pd
import pytest
import stanli
from scipy import special, stats
from support import assert_same_bayes_factor, design_data, public, sleep_priors

import pystanslab as psl
from pystanslab.assessment.simulate import draw_states

SLEEP = "Reaction ~ Days + (1 + Days | Subject)"
DATA = design_data(1, rows=120)


def arguments(model, name):
    table = model.resolve_priors()
    text = table[(table.coef == name) | (table.dpar == name)].prior.item()
    return [float(x) for x in re.findall(r"=([-+.e\d]+)", text)]


def residual_sd(y, *blocks):
    matrix = np.column_stack([np.ones(len(y)), *blocks])
    fit, _, rank, _ = np.linalg.lstsq(matrix, y)
    return np.sqrt(np.sum((y - matrix @ fit) ** 2) / (len(y) - rank))


def dummies(groups, column=1.0):
    return pd.get_dummies(groups).to_numpy() * np.reshape(np.asarray(column), (-1, 1))


def slab(scale, name):
    return psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(scale)), name)


@pytest.mark.parametrize("seed", range(4))
def test_each_slab_is_scaled_to_what_the_other_components_leave(seed):
    data = design_data(seed, rows=120)
    model = psl.Model("y ~ x + f + (1 + z | i) + (1 | a) + (1 | c)", data)
    fixed = np.column_stack([data.x, dummies(data.f)])
    a, c, i, slope = (
        *map(dummies, (data.a, data.c, data.i)),
        dummies(data.i, data.z - data.z.mean()),
    )
    expected = {
        "1|i": residual_sd(data.y, fixed, slope, a, c),
        "z|i": residual_sd(data.y, fixed, i, a, c) / 4 / data.z.std(),
        "1|a": residual_sd(data.y, fixed, i, slope),  # c spans it
        "1|c": residual_sd(data.y, fixed, i, slope, a),
    }
    assert {x: arguments(model, x)[1] for x in expected} == pytest.approx(expected, rel=1e-5)
    centre = np.log(residual_sd(data.y, fixed, i, slope, c))
    assert arguments(model, "sigma") == pytest.approx([centre, 2], abs=1e-5)


def test_a_cell_effect_spans_the_slopes_of_its_factor():
    model = psl.Model("y ~ (0 + z | i) + (1 | i:f)", DATA.assign(z=(DATA.f == "q") * 1.0))
    assert arguments(model, "z|i")[1] == pytest.approx(
        DATA.y.std() / 4 / (DATA.f == "q").std(), 1e-5
    )


def test_the_slopes_of_a_factor_span_an_intercept_together():
    model = psl.Model("y ~ (1 | i) + (0 + f || i)", DATA)
    assert arguments(model, "1|i")[1] == pytest.approx(DATA.y.std(), rel=1e-5)


def test_the_order_of_terms_that_saturate_the_design_does_not_matter():
    data = DATA.assign(pair=DATA.row // 2)
    one, other = (psl.Model(f"y ~ (1 + {x} || pair)", data) for x in ("x + z", "z + x"))
    for name in ("1|pair", "x|pair", "sigma"):
        assert arguments(one, name) == pytest.approx(arguments(other, name))


def test_one_repeated_record_does_not_set_the_centre_of_sigma():
    data = DATA.assign(g=DATA.row.clip(1), y=np.r_[DATA.y[1] + 0.001, DATA.y[1:]])
    centre = arguments(psl.Model("y ~ (1 | g)", data), "sigma")[0]
    assert centre == pytest.approx(np.log(data.y.std()), abs=1e-5)


def test_larger_parts_are_no_evidence_against_their_interaction_with_operators():
    rng, (part, operator) = np.random.default_rng(2), np.divmod(np.arange(90) // 3, 3)
    rest = rng.normal(size=90) + rng.normal(0, 0.6, 30)[3 * part + operator]
    sizes, formula = rng.normal(size=10)[part], "y ~ (1 | p) + (1 | o) + (1 | p:o)"
    small, large = (
        psl.Model(formula, {"y": rest + k * sizes, "p": part, "o": operator}).test_zero(seed=1)
        for k in (10, 1000)
    )
    assert small.summary().log_bf10["1|p:o"] == pytest.approx(
        large.summary().log_bf10["1|p:o"], abs=0.05
    )


@pytest.mark.parametrize("method", ["bridge", "indicator"])
def test_a_slope_alone_has_one_evidence_at_any_origin(method):
    data, prior = public("sleepstudy"), slab(5, "Days|Subject")
    centred = [prior, psl.sd_prior(psl.HalfStudentT(3, 46.2863), "1|Subject")]
    by_hand = psl.Model(SLEEP, data.assign(Days=data.Days - 4.5), priors=centred).test_zero(seed=1)
    for origin in (0, -60, 2010):
        model = psl.Model(SLEEP, data.assign(Days=data.Days + origin), priors=prior)
        assert_same_bayes_factor(model.test_zero(seed=2, method=method), by_hand)


def test_a_binary_slope_has_one_evidence_at_either_reference_level():
    data = design_data(2, "binomial", rows=150).assign(f=lambda d: np.where(d.x > 0.5, "a", "b"))
    first, second = (
        psl.Model("y ~ f + (1 + f | i)", frame, family="binomial", priors=slab(1, "f|i"))
        for frame in (data, data.assign(f=pd.Categorical(data.f, ["b", "a"])))
    )
    assert_same_bayes_factor(first.test_zero(seed=1), second.test_zero(seed=2))


def evidence_with_every_slope(formula, data, family="gaussian"):
    table = psl.Model(formula, data, family=family).test_zero(seed=1).hypotheses
    return table.log_ml.iloc[-1]


def test_a_factor_of_three_levels_has_one_evidence_at_any_reference_level():
    cake, formula = public("cake"), "angle ~ recipe + temp + (recipe | replicate)"
    found = [
        evidence_with_every_slope(formula, cake.assign(recipe=pd.Categorical(cake.recipe, order)))
        for order in map(list, ("ABC", "BCA", "CBA"))
    ]
    assert np.ptp(found) < 0.04


def test_an_interaction_has_one_evidence_at_any_origin_and_reference_level():
    data = design_data(3, rows=200).assign(f=lambda d: np.where(d.f == "p", "a", "b"))
    moved = data.assign(f=pd.Categorical(data.f, ["b", "a"]), x=data.x + 4)
    found = [evidence_with_every_slope("y ~ f * x + (f * x | i)", each) for each in (data, moved)]
    assert np.ptp(found) < 0.06


@pytest.mark.parametrize("terms", ["x + I(x**2)", "I(x**2) + x"])
def test_a_quadratic_has_one_evidence_at_any_origin(terms):
    data, formula = design_data(3, rows=200), f"y ~ x + I(x**2) + ({terms} | i)"
    found = [evidence_with_every_slope(formula, data.assign(x=data.x + by)) for by in (0, 10)]
    assert np.ptp(found) < 0.06


def test_levels_with_equal_means_have_one_prior_in_any_order():
    cake = public("cake")
    cake["y"] = cake.angle - cake.groupby("recipe").angle.transform("mean")
    found = []
    for order in map(list, ("ABC", "BCA", "CBA")):
        data = cake.assign(recipe=pd.Categorical(cake.recipe, order))
        found.append(evidence_with_every_slope("y ~ recipe + (recipe | replicate)", data))
    assert np.ptp(found) < 0.04


def test_a_recoded_factor_gives_the_formulas_own_effects_by_both_methods():
    model = psl.Model("score ~ Machine + (Machine | Worker)", public("Machines", "nlme"))
    result = model.test_zero(seed=1, target_mcse=0.03)
    other = model.test_zero(seed=1, method="indicator", target_mcse=0.03)
    np.testing.assert_allclose(result.summary().log_bf10, other.summary().log_bf10, atol=0.15)
    cells = public("Machines", "nlme").groupby(["Worker", "Machine"]).score.mean().unstack()
    contrasts, draws = cells[["B", "C"]].sub(cells.A, axis=0), result.idata.posterior
    effects = [draws[f"effect_Machine[T.{x}]|Worker"].mean(["chain", "draw"]) for x in "BC"]
    np.testing.assert_allclose(np.transpose(effects), contrasts - contrasts.mean(), atol=0.8)
    np.testing.assert_allclose(draws["sd"].median(["chain", "draw"])[1:], contrasts.std(), rtol=0.3)
    assert "1|Worker is the groups' level at Machine[T.B] = Machine[T.C] = 0" in repr(result)


def test_draws_and_effects_keep_the_formulas_origin():
    data = public("sleepstudy")
    at_zero, centred = (
        psl.Model(SLEEP, data.assign(Days=data.Days + k)).sample(seed=1).posterior
        for k in (20, -4.5)
    )
    first, second = np.moveaxis(centred["sd"].values, 2, 0)
    covariance = centred["cor"].values[..., 0] * first * second - 24.5 * second**2
    sds = np.sqrt(first**2 - 49 * covariance - 24.5**2 * second**2)
    assert at_zero["sd"][..., 0].mean() == pytest.approx(sds.mean(), rel=0.03)
    assert at_zero["cor"].mean() == pytest.approx(np.mean(covariance / sds / second), abs=0.005)
    effects = centred["effect_Subject"] - 24.5 * centred["effect_Days|Subject"]
    means = [each.mean(["chain", "draw"]) for each in (at_zero["effect_Subject"], effects)]
    np.testing.assert_allclose(*means, atol=8)


def test_a_hypothesis_without_the_intercept_is_the_reduced_formula():
    data = public("sleepstudy")
    priors = [psl.sd_prior(psl.HalfNormal(8), "Days|Subject"), sleep_priors()[0]]
    whole = psl.Model(SLEEP, data, priors=priors).test_zero(seed=1).hypotheses.set_index("present")
    reduced = psl.Model(SLEEP.replace("1 +", "0 +"), data, priors=priors).test_zero(seed=1)
    expected = reduced.hypotheses.log_ml.iloc[1]
    assert whole.log_ml.to_dict()["Days|Subject",] == pytest.approx(expected, abs=0.04)


def test_simulation_and_the_stan_program_centre_the_intercept_too(tmp_path):
    data = public("sleepstudy").assign(Days=lambda d: d.Days + 100)
    model = psl.Model(SLEEP, data)
    effects = draw_states(model._spec, model._spec.tested, 4000, np.random.default_rng(1)).effects
    levels = (effects["1|Subject"] + 104.5 * effects["Days|Subject"])[:, 0]
    rng = np.random.default_rng(2)
    expected = 46.2863 * rng.standard_t(3, 40_000) * rng.normal(size=40_000)
    assert stats.ks_2samp(levels, expected).pvalue > 0.01
    folder = model.export(tmp_path) / "h3"
    program = stanli.bridgestan_model(stan_code=model.stan_code(), data=folder / "data.json")
    options = {"include_tp": True, "include_gq": True}
    values = program.param_constrain(np.full(6, 0.3), rng=program.new_rng(1), **options)
    at = dict(zip(program.param_names(**options), values, strict=True))
    level, slope = at["tau_1_centred"], 104.5 * at["tau_2"]
    variance = level**2 - 2 * at["cor_1_centred.2.1"] * level * slope + slope**2
    assert at["tau_1"] == pytest.approx(np.sqrt(variance))


def test_sensitivity_of_a_centred_term_does_not_depend_on_the_origin():
    data, prior = public("sleepstudy"), slab(5, "Days|Subject")
    near, far = (
        psl.Model(SLEEP, data.assign(Days=data.Days + k), priors=prior)
        .test_zero(seed=1)
        .nuisance_sensitivity([0.5])
        for k in (-4.5, 2010)
    )
    assert "reweighted" in set(far.source[far.prior.str.contains("Subject")])
    np.testing.assert_allclose(near.log_bf10, far.log_bf10, atol=0.06)


@pytest.mark.parametrize(
    ("terms", "priors"),
    [
        ("(1 + year || i)", []),
        ("(1 | i) + (0 + year | i)", [slab(1, "year|i")]),
        ("(0 + year | i)", []),
        ("(1 + year | i)", [psl.cor_prior(psl.LKJ(1), "i")]),
    ],
)
def test_a_far_origin_that_cannot_be_moved_is_refused(terms, priors, no_stan):
    model = psl.Model(f"y ~ {terms}", DATA.assign(year=2000 + DATA.row % 9), priors=priors)
    for call in (model.test_zero, model.sample):
        with pytest.raises(psl.DataError, match=r"year\|i.*Centre it, as in I\(year - 2004\)"):
            call()


@pytest.mark.parametrize(
    ("terms", "priors", "cause"),
    [
        ("(year * z | i)", [], "the slope of z would be tested"),
        ("(year * z | i)", [psl.sd_prior(psl.HalfNormal(20), "z|i")], "no correlated slope of z"),
        ("(year + year:f | i)", [], "no correlated slope of f"),
        ("(1 | i) + (0 + year:f | i)", [], "no correlated slope of f"),
    ],
)
def test_a_far_origin_within_an_interaction_is_refused(terms, priors, cause, no_stan):
    model = psl.Model(f"y ~ {terms}", DATA.assign(year=2000 + DATA.row % 9), priors=priors)
    with pytest.raises(psl.DataError, match=rf"{cause}.*I\(year - 2004\)"):
        model.test_zero()


def test_the_printout_says_where_a_slope_beside_its_interaction_is_tested():
    model = psl.Model("y ~ (x * z | i)", DATA, priors=[slab(1, "z|i")])
    assert "z|i is the groups' slope at x = 0" in repr(model.test_zero(seed=1, target_mcse=0.1))


def test_a_far_origin_is_the_users_own_business_in_a_fit_or_under_their_priors():
    data, priors = DATA.assign(z=DATA.z + 10), [slab(1, "1|i"), slab(0.1, "z|i")]
    assert psl.Model("y ~ (1 + z || i)", data).fit().method == "ML"
    assert psl.Model("y ~ (1 + z || i)", data, priors=priors).test_zero(seed=1).reliable


def test_meta_analysis_of_the_bcg_trials():
    trials = public("BCG", "HSAUR")
    y = np.log(trials.BCGTB / trials.BCGVacc * trials.NoVacc / trials.NoVaccTB)
    variances = 1 / trials.BCGTB - 1 / trials.BCGVacc + 1 / trials.NoVaccTB - 1 / trials.NoVacc
    studies = {"y": y, "se": np.sqrt(variances), "trial": trials.Study}
    model = psl.Model("y ~ (1 | trial)", studies, se="se")
    cochran = np.sum((y - np.average(y, weights=1 / variances)) ** 2 / variances)
    weights = 1 / variances
    scale = np.sqrt(cochran / (weights.sum() - weights @ weights / weights.sum()))
    assert arguments(model, "1|trial")[1] == pytest.approx(scale, rel=1e-4)
    tau = model.test_zero(seed=1).estimates().loc[("sd", "1|trial", "averaged"), "mean"]
    assert tau == pytest.approx(0.56, abs=0.04)  # REML's


@pytest.mark.parametrize("se", [0.02, 1e-3, 1e-6])
def test_one_very_precise_study_does_not_shrink_heterogeneity(se):
    rng = np.random.default_rng(0)
    errors = np.r_[se, rng.uniform(0.2, 0.4, 14)]
    studies = {"y": rng.normal(0, np.hypot(0.4, errors)), "se": errors, "study": range(15)}
    models = [
        psl.Model("y ~ (1 | study)", studies, se="se", priors=priors)
        for priors in ([], [psl.sd_prior(psl.HalfStudentT(3, 0.5), "study")])
    ]
    default, wide = (each.test_zero(seed=1).summary().log_bf10.item() for each in models)
    assert default == pytest.approx(wide, abs=0.3)


def test_studies_that_agree_keep_their_typical_error():
    studies = {"y": [0.1, 0.12, 0.09], "se": [0.5, 0.5, 0.5], "study": range(3)}
    assert arguments(psl.Model("y ~ (1 | study)", studies, se="se"), "1|study") == [3, 0.5]


@pytest.mark.parametrize("family", ["gamma", "beta"])
def test_gamma_and_beta_agree_with_a_normal_on_their_link_when_the_noise_is_small(family):
    data = public("Dyestuff").assign(y=lambda d: d.Yield / 5000)
    link = np.log if family == "gamma" else special.logit
    own, normal = (
        psl.Model("y ~ (1 | Batch)", frame, family=name).test_zero(seed=1)
        for frame, name in ((data, family), (data.assign(y=link(data.y)), "gaussian"))
    )
    assert own.summary().log_bf10.item() == pytest.approx(normal.summary().log_bf10.item(), abs=0.1)


@pytest.mark.parametrize("shape", [0.2, 3, 1e4])
def test_a_gamma_shape_is_centred_near_the_truth(shape):
    rng, g = np.random.default_rng(1), np.arange(600) // 10
    y = rng.gamma(shape, np.exp(rng.normal(0, 3, 60))[g])
    centre = arguments(psl.Model("y ~ (1 | g)", {"y": y, "g": g}, family="gamma"), "shape")[0]
    assert centre == pytest.approx(np.log(shape), abs=0.3)


def test_sigma_may_vanish_where_each_row_has_an_effect():
    family = DATA.row // 4
    kinship = pd.DataFrame((np.equal.outer(family.values, family.values) + np.eye(120)) / 2)
    data = DATA.assign(y=DATA.y + np.random.default_rng(1).normal(0, 0.6, 30)[family])
    model = psl.Model("y ~ x + (1 | row) + (1 | i)", data, cov={"row": kinship})
    scale = residual_sd(data.y, data.x, dummies(data.i))
    assert arguments(model, "sigma") == pytest.approx([3, scale], rel=1e-5)
    assert arguments(model, "1|i")[1] == pytest.approx(residual_sd(data.y, data.x), rel=1e-5)
    assert set(model.test_zero(seed=1).diagnostics.sampler) == {"importance"}
    assert "log sigma: Intercept" in model.fit().summary()


def ratings(seed, sd, groups=12, size=6):
    rng, g = np.random.default_rng(seed), np.arange(groups * size) // size
    y = np.round(3 + rng.normal(0, sd, len(g)) + rng.normal(0, 0.4, groups)[g])
    return pd.DataFrame({"y": y, "g": g, "x": rng.integers(1, 6, len(g))})


def test_student_t_on_ratings_has_the_evidence_of_its_whole_posterior():
    data = ratings(1, 0.8)
    model = psl.Model("y ~ (1 | g)", data, family="student_t")
    mean, log_sigma = (stats.norm(*arguments(model, x)) for x in ("mu", "sigma"))
    centres, logs = np.linspace(2, 4, 81)[:, None, None], np.linspace(-8, 1, 181)[:, None]
    nus = 2 + stats.lognorm(1, scale=8).ppf((np.arange(200) + 0.5) / 200)
    terms = mean.logpdf(centres) + log_sigma.logpdf(logs)
    for value, count in data.y.value_counts().items():
        terms = terms + count * stats.t.logpdf(value, nus, centres, np.exp(logs))
    result = model.test_zero(seed=1)
    true = special.logsumexp(terms) + np.log(0.025 * 0.05 / 200)
    assert result.hypotheses.log_ml[0] == pytest.approx(true, abs=0.03)
    assert result.reliable
    assert result.idata.posterior["nu"].min() > 2


@pytest.mark.parametrize(
    ("formula", "data", "priors"),
    [
        ("y ~ (1 | g)", ratings(1, 0.2), []),
        ("y ~ (1 | g)", ratings(1, 0.2).assign(y=lambda d: d.y + d.g), []),
        ("y ~ x + (1 | g)", ratings(1, 0.2).assign(y=lambda d: d.y + d.x), []),
        ("y ~ (1 | g)", ratings(1, 0.8), [psl.dpar_prior(psl.Gamma(2, 0.1), "nu")]),
        (["y ~ (1 | g)", "nu ~ x"], ratings(1, 0.8), []),
    ],
)
def test_ties_that_make_a_spike_are_refused(formula, data, priors, no_stan):
    with pytest.raises(psl.DataError, match="so many ties"):
        psl.Model(formula, data, family="student_t", priors=priors).test_zero()
