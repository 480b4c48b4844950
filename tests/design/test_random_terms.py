"""Names, priors, hypotheses and refusals for slopes and several factors."""

import json
import threading
import tracemalloc
import types

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import design_data, full_target, quantities_at

import pystanslab as psl
from pystanslab.codegen.fragments import render
from pystanslab.engines.density import Density
from pystanslab.spec.hypotheses import list_hypotheses

DATA = design_data(1, rows=200).assign(zero=0.0, between=lambda d: d.i % 2, twin=lambda d: -d.i)
SPIKE = psl.SpikeSlab(psl.HalfNormal(1), 0.3)


def names(model, dpar="sd"):
    return model.resolve_priors().query("dpar == @dpar")["coef"].tolist()


@pytest.mark.parametrize(
    ("random", "sds", "pairs"),
    [
        ("(x | i)", ["1|i", "x|i"], ["1|i, x|i"]),
        ("(x - 1 | i)", ["x|i"], []),
        ("(1 | i) + (0 + x | i)", ["1|i", "x|i"], []),
        ("(1 + f || i)", ["1|i", "f[T.q]|i", "f[T.r]|i"], []),
        ("(0 + f || i)", ["f[p]|i", "f[q]|i", "f[r]|i"], []),
        ("(1 | i/j)", ["1|i", "1|i:j"], []),
        ("(1 | i:j) + (0 + x | j:i)", ["1|i:j", "x|i:j"], []),
        ("(1 | j) + (0 + x + log(z) | j)", ["1|j", "x|j", "log(z)|j"], ["x|j, log(z)|j"]),
        ("(0 + factor(between) || i)", ["factor(between)[0]|i", "factor(between)[1]|i"], []),
    ],
)
def test_components_and_correlations(random, sds, pairs):
    model = psl.Model(f"y ~ x + {random}", DATA)
    assert (names(model), names(model, "cor")) == (sds, pairs)


def test_a_dot_takes_in_the_columns_of_slopes():
    assert names(psl.Model("y ~ (1 + x | i) + .", DATA[["y", "x", "i"]]), "mu") == [
        "Intercept",
        "x",
    ]


@pytest.mark.parametrize(
    ("random", "cause"),
    [
        ("(1 | i) + (x | i)", r"'1\|i' is in the formula twice.*0 \+ x"),
        ("(0 | i)", "no intercept and no slope"),
        ("(offset(x) | i)", "only an intercept and named slopes"),
        ("(1 + zero | i)", r"'zero\|i': its column is zero in every row"),
        ("(1 + x + I(2 * x) | i)", "combination of the others"),
        ("(1 + I(x + 2e6) | i)", "centre it"),
        ("(1 + between | i)", "does not vary within any group"),
        ("(1 | i) + (1 | twin)", r"'1\|i', '1\|twin': no response could tell them apart"),
        ("(1 | i) + (0 + f | i)", "correlations in"),
        ("(1 | i) + (1 | row)", "every group has one row"),
        ("factor(i):x + (0 + x | i)", "its own slope"),
        ("(0 + factor(c) | j)", "past the limit of 16"),
        ("(0 + factor(row) || j)", "past the limit of 50"),
    ],
)
def test_what_cannot_be_estimated_is_refused(random, cause):
    with pytest.raises(psl.PystanslabError, match=cause):
        psl.Model(f"y ~ {random}", DATA)


def test_two_rows_a_group_identify_only_some_slopes():
    data = DATA.assign(g=DATA.row // 2, t=DATA.row % 2)
    with pytest.raises(psl.DataError, match="too few rows in each group"):
        psl.Model("y ~ t + (1 + t | g)", data)
    assert set(psl.Model("y ~ x + (1 + x | g)", data).fit().sds) == {"1|g", "x|g"}


def test_a_slope_that_only_repeats_the_formula_for_sigma_is_refused():
    data = DATA.assign(g=DATA.row // 3, f=np.array(list("pqr"))[DATA.row % 3])
    with pytest.raises(psl.DataError, match="the residual variance"):
        psl.Model(["y ~ f + (1 + f || g)", "sigma ~ f"], data)


def test_an_exact_fit_by_crossed_factors_is_refused():
    with pytest.raises(psl.DataError, match="exactly within each group of 'i', 'j'"):
        psl.Model("y ~ 1 + (1 | i) + (1 | j)", DATA.assign(y=np.sin(DATA.i) + DATA.j**2))


def test_an_effect_for_each_row_is_allowed_for_counts():
    data = design_data(1, "poisson")
    assert names(psl.Model("y ~ (1 | i) + (1 | row)", data, family="poisson")) == ["1|i", "1|row"]


def test_four_nested_factors_use_only_observed_combinations():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.integers(0, 100, (250, 4)), columns=list("abcd")).loc[
        np.arange(1000) // 4
    ]
    data["b"] = data["b"] % 3
    data["c"] = data["c"] % 2
    fit = psl.Model("y ~ 1 + (1 | a/b/c/d)", data.assign(y=rng.normal(size=1000))).fit()
    assert fit.integration == "exact (a block for each a:b:c:d within a:b:c within a:b within a)"
    assert len(fit.group_effects["1|a:b:c:d"]) == len(data.drop_duplicates())


@pytest.mark.parametrize(
    ("priors", "tested"),
    [
        ([], {"1|i": 1, "f|i": 2, "x|i": 1, "1|a:j": 1}),
        ([psl.sd_prior(SPIKE, " f | i ")], {"f|i": 2}),
        (
            [psl.sd_prior(SPIKE, "j:a"), psl.sd_prior(SPIKE, "f[T.r]|i")],
            {"f[T.r]|i": 1, "1|a:j": 1},
        ),
        ([psl.sd_prior(SPIKE, "(Intercept)|i")], {"1|i": 1}),
    ],
)
def test_what_is_tested(priors, tested):
    spec = psl.Model("y ~ (1 + f + x | i) + (1 | a:j)", DATA, priors=priors)._spec
    assert [(k, len(v.components)) for k, v in spec.tested.items()] == list(tested.items())
    hypotheses = list_hypotheses(spec)
    assert sum(each.prior_prob for each in hypotheses) == pytest.approx(1)
    assert len(hypotheses[0].submodels[0].components) == 5 - sum(tested.values())


@pytest.mark.parametrize(
    ("priors", "cause"),
    [
        ([psl.sd_prior(SPIKE, "f|i"), psl.sd_prior(SPIKE, "f[T.q]|i")], "overlap"),
        ([psl.sd_prior(SPIKE, "f|j")], r"no variance component 'f\|j'"),
        ([psl.cor_prior(psl.LKJ(1), "j")], "has no correlations"),
        ([psl.cor_prior(psl.LKJ(1), "I")], "Did you mean 'i'"),
        ([psl.cor_prior(psl.LKJ(1), "i")] * 2, "overlap"),
    ],
)
def test_misplaced_priors(priors, cause):
    with pytest.raises(psl.PriorError, match=cause):
        psl.Model("y ~ (1 + f | i) + (1 | j)", DATA, priors=priors)


@pytest.mark.parametrize(("slopes", "eta"), [("x", 0.6), ("x", 3), ("x + z", 1), ("f + x", 2)])
def test_lkj_integrates_to_one_with_the_right_margins(slopes, eta):
    model = psl.Model(f"y ~ 1 + (1 + {slopes} | i)", DATA, priors=psl.cor_prior(psl.LKJ(eta), "i"))
    target = full_target(model)
    (block,) = target.parameters.correlations
    density = Density(render(block.declaration() + block.density() + block.jacobian(), ""))
    normal = stats.qmc.MultivariateNormalQMC(np.zeros(density.dimension), seed=1).random(2**14)
    spread = 1.1 / np.sqrt(eta)
    logs = density.values(spread * normal) - stats.norm.logpdf(spread * normal, 0, spread).sum(
        axis=1
    )
    assert special.logsumexp(logs) - np.log(2**14) == pytest.approx(0, abs=0.005)
    points = np.pad(spread * normal, ((0, 0), (target.transform.dimension - density.dimension, 0)))
    squares = special.softmax(logs) @ quantities_at(target, points)["cor"] ** 2
    np.testing.assert_allclose(squares, 1 / (2 * eta + block.size - 1), rtol=0.02)


@pytest.mark.usefixtures("no_stan")
def test_too_many_combinations_point_to_the_indicator():
    model = psl.Model("y ~ (1 + x + z || i) + (1 + x + z || j) + (1 + x + z || c)", DATA)
    with pytest.raises(psl.UnsupportedError, match=r"512 hypotheses.*method='indicator'"):
        model.test_zero()
    assert "tau_9" in model.stan_code()


@pytest.mark.slow
@pytest.mark.usefixtures("no_stan")
@pytest.mark.parametrize("call", ["fit", "sample", "test_zero", "stan_code"])
def test_a_model_too_large_is_refused_before_it_is_allocated(call, monkeypatch):
    def crossed(levels):
        rng = np.random.default_rng(1)
        a, b = rng.integers(0, levels, (2, 30_000))
        return psl.Model("y ~ (1 | a) + (1 | b)", {"y": rng.normal(size=30_000), "a": a, "b": b})

    monkeypatch.setattr("psutil.virtual_memory", lambda: types.SimpleNamespace(available=4e9))
    for model, cause in ((crossed(8000), "past the limit"), (crossed(3000), "4.0 GB are free")):
        tracemalloc.start()
        with pytest.raises(psl.UnsupportedError, match=cause):
            getattr(model, call)()
        assert tracemalloc.get_traced_memory()[1] < 30e6
        tracemalloc.stop()


def test_one_seed_gives_one_result_on_any_number_of_cores():
    model = psl.Model("y ~ x + (1 | c) + (1 | i)", design_data(1, "poisson"), family="poisson")
    one, three = (model.test_zero(seed=5, cores=n, target_mcse=0.03) for n in (1, 3))
    pd.testing.assert_frame_equal(one.hypotheses, three.hypotheses, check_exact=True)
    assert one.idata.posterior.equals(three.idata.posterior)


def test_an_error_in_one_hypothesis_stops_the_others(monkeypatch):
    def fail_without_groups(self, point):
        if len(point) == 2:
            raise psl.EngineError("made to fail")

    monkeypatch.setattr(Density, "check_gradient", fail_without_groups)
    before = set(threading.enumerate())
    with pytest.raises(psl.EngineError, match="made to fail"):
        psl.Model("y ~ 1 + (1 | c) + (1 | i)", DATA).test_zero(cores=2, progress=False)
    assert not [t for t in set(threading.enumerate()) - before if t.name.startswith("ThreadPool")]


def test_an_export_names_each_hypothesis_own_parameters(tmp_path):
    data = design_data(1, "binomial")
    model = psl.Model("y ~ x + (1 + x | i)", data, family="binomial")
    entries = json.loads((model.export(tmp_path) / "manifest.json").read_text())["hypotheses"]
    assert [dict(list(entry["stan_names"].items())[1:]) for entry in entries] == [
        {},
        {"tau": "1|i"},
        {"tau": "x|i"},
        {"tau_1": "1|i", "tau_2": "x|i", "cor_1": ["1|i", "x|i"]},
    ]
    assert (tmp_path / entries[3]["program"]).read_text() == model.stan_code()
    assert entries[3]["runs"][0]["integration"].startswith("sampled")
