"""The indicator method, against known answers and the bridge."""

import pickle

import numpy as np
import pandas as pd
import pytest
from models import HALF_CAUCHY, cbpp, dyestuff2
from support import design_data, public, simulate, sleep_priors

import pystanslab as psl
from pystanslab.engines.density import Density
from pystanslab.estimators.indicator import pilot, run, space
from pystanslab.spec.hypotheses import list_hypotheses
from pystanslab.targets.target import build_targets, switchable

SLEEP = "Reaction ~ Days + (1 + Days | Subject)"


def indicator(model, **options):
    return model.test_zero(method="indicator", **{"seed": 1} | options)


def assert_close(result, truths, truth_errors=0.001):
    table = result.summary()
    assert result.reliable
    assert not table["is_bound"].any()
    gaps = np.abs(table["log_bf10"] - truths)
    assert (gaps < 4 * np.hypot(table["log_bf10_mcse"], truth_errors)).all(), (table, truths)


@pytest.fixture
def gibbs(monkeypatch):
    monkeypatch.setattr(run, "SUMMED_BY_DEFAULT", 0)


@pytest.fixture(scope="module")
def result():
    return indicator(dyestuff2(HALF_CAUCHY))


def test_one_component(result):
    assert_close(result, [-0.933])
    row, checks = result.summary().iloc[0], result.diagnostics.iloc[0]
    assert row["log_bf10_mcse"] <= 0.01
    assert checks["working_prob_zero"] == pytest.approx(0.5, abs=0.06)
    assert checks["counted_prob_zero"] == pytest.approx(row["prob_zero"], abs=0.05)
    assert checks["switches"] > 500
    assert result.hypotheses["log_ml"].isna().all()
    assert result.hypotheses["posterior_prob"].iloc[0] == pytest.approx(row["prob_zero"])
    assert "Model indicators on the embedded engine" in str(pickle.loads(pickle.dumps(result)))


def test_draws_have_exact_zeros_under_the_users_prior(result):
    draws = result.idata.posterior
    off = draws["included"].values == 0
    assert off.mean() == pytest.approx(result.summary()["prob_zero"].iloc[0], abs=0.05)
    assert ((draws["sd"].values == 0) == off).all()
    assert ((draws["effect_Batch"].values == 0) == off).all()
    assert (result.posterior("Batch").posterior["sd"] > 0).all()
    bridged = dyestuff2(HALF_CAUCHY).test_zero(seed=1).estimates()
    assert (abs(result.estimates() - bridged)["mean"] < 0.15 * bridged["sd"]).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "truth"), [(lambda: dyestuff2(HALF_CAUCHY), -0.933), (cbpp, 6.8926)]
)
def test_stated_error_is_honest(make, truth):
    model = make()
    rows = [indicator(model, seed=seed).summary().iloc[0] for seed in range(25)]
    scores = np.array([(row["log_bf10"] - truth) / row["log_bf10_mcse"] for row in rows])
    assert 0.6 < np.sqrt(np.mean(scores**2)) < 1.4


@pytest.mark.parametrize("summed", [True, False])
def test_decisive_correlated_components(summed, request):
    if not summed:
        request.getfixturevalue("gibbs")
    found = indicator(
        psl.Model(SLEEP, public("sleepstudy"), priors=sleep_priors()), target_mcse=0.02
    )
    assert_close(found, [9.1522, 18.8023])
    assert (found.diagnostics["sampler"] == "gibbs").all() != summed


def test_a_switched_program_has_each_hypothesis_own_density():
    """So the priors are the bridge's, LKJ in reduced dimensions included."""
    priors = [
        psl.sd_prior(psl.Uniform(0.2, 2), "i"),
        psl.variance_prior(psl.InverseGamma(2, 1), "x|i", relative=True),
        psl.sd_prior(psl.Discrete([0.3, 1], [0.4, 0.6]), "j"),
        psl.cor_prior(psl.LKJ(1.5), "i"),
    ]
    spec = psl.Model("y ~ x + (1 + f + x | i) + (1 | j)", design_data(1), priors=priors)._spec
    targets = build_targets(spec, [each for h in list_hypotheses(spec) for each in h.submodels])
    shared, rng = (
        Density(switchable(targets[-1], targets[-1].submodel).program(0)),
        np.random.default_rng(1),
    )
    for target in targets:
        own = switchable(targets[-1], target.submodel).parameters
        point = rng.normal(size=(1, target.transform.dimension))
        embedded = np.r_[own.embed(target.parameters, point, rng)[1][0], own.settings()]
        assert shared.value(embedded) == pytest.approx(
            Density(target.program(0)).value(point[0]), abs=1e-9
        )


@pytest.mark.slow
@pytest.mark.parametrize("summed", [True, False])
def test_sampled_effects_agree_with_the_bridge(summed, request):
    if not summed:
        request.getfixturevalue("gibbs")
    model = psl.Model("y ~ x + (1 + x | i)", design_data(2, "binomial"), family="binomial")
    found, bridged = indicator(model, target_mcse=0.02), model.test_zero(seed=1)
    assert_close(found, bridged.summary()["log_bf10"], 0.01)
    ours, theirs = (each.idata.posterior["effect_x|i"] for each in (found, bridged))
    np.testing.assert_allclose(
        ours.mean(("chain", "draw")), theirs.mean(("chain", "draw")), atol=0.1
    )


def test_a_finite_slab_with_no_other_parameter():
    slab = psl.sd_prior(psl.Discrete([0.3, 1, 3], [0.2, 0.5, 0.3]), "g")
    model = psl.Model("y ~ 0 + (1 | g)", simulate(1, "binomial"), family="binomial", priors=slab)
    assert_close(indicator(model), model.test_zero(seed=1).summary()["log_bf10"])


@pytest.mark.slow
def test_five_components_agree_with_the_bridge():
    rng, g = np.random.default_rng(1), np.arange(200) // 10
    data = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd")).assign(g=g)
    data["y"] = (
        rng.normal(0, 0.6, 20)[g] + data.a * rng.normal(0, 0.3, 20)[g] + rng.normal(size=200)
    )
    model = psl.Model("y ~ 1 + (1 + a + b + c + d || g)", data)
    found, bridged = indicator(model, target_mcse=0.02), model.test_zero(seed=1, target_mcse=0.02)
    assert set(found.diagnostics["sampler"]) == {"gibbs"}
    assert_close(found, bridged.summary()["log_bf10"], bridged.summary()["log_bf10_mcse"])
    both = found.hypotheses.merge(bridged.hypotheses, on="present")
    np.testing.assert_allclose(both["posterior_prob_x"], both["posterior_prob_y"], atol=0.04)
    again = indicator(model, target_mcse=0.02, cores=1)
    pd.testing.assert_frame_equal(found.summary(), again.summary(), check_exact=True)


@pytest.mark.slow
def test_a_hypothesis_far_from_all_its_neighbours_is_found():
    """Either intercept holds x at its slope within groups. With neither, it leaps away."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    between = 2 * rng.normal(size=60)[g]
    data = pd.DataFrame({"g": g, "h": np.maximum(g, 1), "x": between + 0.35 * rng.normal(size=360)})
    data["y"] = 3 * between + rng.normal(size=360)
    data[list("abc")] = rng.normal(size=(360, 3))
    priors = [psl.sd_prior(psl.SpikeSlab(psl.Uniform(3, 10)), name) for name in "gh"]
    priors += [psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(1)), f"{name}|g") for name in "abc"]
    model = psl.Model("y ~ x + (1 + a + b + c || g) + (1 | h)", data, priors=priors)
    bridged = model.test_zero(seed=1, target_mcse=0.04).summary()
    assert bridged["log_bf10"].iloc[0] < -15
    assert_close(indicator(model, target_mcse=0.04), bridged["log_bf10"], bridged["log_bf10_mcse"])


@pytest.fixture
def no_overlap(monkeypatch):
    """Without the first term, the map misses the posterior."""
    map_for = pilot.Pilot.map_for

    def shifted(self, submodel, switches):
        own = map_for(self, submodel, switches)
        return (
            own if switches[0] else type(own)(**vars(own) | {"shift": own.shift + 30 * own.slope})
        )

    monkeypatch.setattr(space.Pilot, "map_for", shifted)


@pytest.mark.usefixtures("no_overlap")
@pytest.mark.parametrize("summed", [True, False])
def test_a_decisive_term_that_will_not_mix_is_bounded_and_the_rest_estimated(summed, request):
    if not summed:
        request.getfixturevalue("gibbs")
    model = psl.Model("strength ~ 1 + (1 | sample) + (1 | batch)", public("Pastes"))
    found, truth = indicator(model), model.test_zero(seed=1).summary()["log_bf10"]
    table = found.summary()
    assert found.reliable
    assert list(table["is_bound"]) == [True, False]
    assert 2 < table["log_bf10"].iloc[0] < truth.iloc[0]
    assert table["log_bf10"].iloc[1] == pytest.approx(truth.iloc[1], abs=0.05)
    assert "above" in str(found)
    assert "use method='bridge'" in str(found)
    with pytest.raises(psl.OptionError, match="kept under 40 draws"):
        found.posterior(())


@pytest.mark.usefixtures("no_overlap")
def test_an_open_question_that_will_not_mix_is_unreliable():
    with pytest.warns(psl.PystanslabWarning, match="method='bridge'"):
        assert not indicator(dyestuff2(HALF_CAUCHY), max_draws=500).reliable


def test_too_few_draws():
    with pytest.warns(psl.PystanslabWarning, match="Raise draws"):
        assert not indicator(dyestuff2(HALF_CAUCHY), max_draws=15).reliable


@pytest.mark.usefixtures("no_stan")
def test_what_cannot_be_summed_is_refused_at_once():
    formula, data = "y ~ (1 + x + z || i) + (1 + x + z || j) + (1 | c)", design_data(1)
    with pytest.raises(psl.OptionError, match="limited to 6"):
        indicator(psl.Model(formula, data), sampler="nuts")
    with pytest.raises(psl.PriorError, match="Discrete prior only"):
        indicator(
            psl.Model(formula, data, priors=psl.sd_prior(psl.Discrete([1, 2], [0.5, 0.5]), "c"))
        )


@pytest.mark.slow
@pytest.mark.cmdstan
def test_on_cmdstan():
    model = psl.Model(SLEEP, public("sleepstudy"), priors=sleep_priors())
    found = indicator(model, engine="cmdstan", target_mcse=0.02)
    assert (found.engine, found.diagnostics["sampler"].iloc[0]) == ("cmdstan", "nuts")
    assert_close(found, [9.1522, 18.8023])
