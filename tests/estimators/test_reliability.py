"""Whatever can go wrong in a run must reach `reliable`, with advice."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from support import assert_same_bayes_factor, simulate, targets

import pystanslab as psl
from pystanslab.codegen.fragments import Parameter, Program
from pystanslab.engines import embedded
from pystanslab.engines.density import Density
from pystanslab.estimators.diagnostics import Diagnostics
from pystanslab.numerics import sobol


@pytest.fixture
def model():
    return psl.Model("y ~ x + (1 | g)", simulate(1))


@pytest.fixture
def diverging_nuts(monkeypatch):
    run = embedded._run

    def diverge(*arguments):
        result = run(*arguments)
        result.stats["diverging"][0, 0] = 1
        return result

    monkeypatch.setattr(embedded, "_run", diverge)


def test_too_few_draws(model):
    with pytest.warns(psl.PystanslabWarning, match="not reliable.*Raise draws"):
        result = model.test_zero(seed=1, max_draws=15)
    assert not result.reliable
    assert "NOT RELIABLE" in str(result)
    assert (result.diagnostics["ess"] < 400).all()
    with pytest.warns(psl.PystanslabWarning, match="not reliable"):
        assert model.sample(seed=1, draws=15).attrs["reliable"] == 0


@pytest.mark.usefixtures("diverging_nuts")
def test_divergences_lead_to_the_other_sampler_or_a_warning(model):
    assert "acceptance_rate" in model.sample(seed=1)["sample_stats"]
    assert "diverging" not in model.sample(seed=1)["sample_stats"]
    with pytest.warns(psl.PystanslabWarning, match="diverged"):
        assert not model.test_zero(seed=1, sampler="nuts").reliable


def test_a_failed_pareto_check_falls_back_to_nuts(monkeypatch):
    monkeypatch.setattr("pystanslab.numerics.mixing.pareto_k", lambda ratios: 0.9)
    monkeypatch.setattr("pystanslab.estimators.diagnostics.HARMLESS_WEIGHT", 0)
    model = psl.Model("y ~ 1 + (1 | g)", simulate(1, "binomial"), family="binomial")
    result = model.test_zero(seed=1, max_draws=2000, target_mcse=0.03)
    assert result.reliable
    assert set(result.diagnostics["sampler"]) == {"nuts"}


def test_a_spent_budget_reports_the_error_reached(model):
    with pytest.warns(psl.PystanslabWarning, match="above target_mcse=0.0001.*max_draws"):
        result = model.test_zero(seed=1, target_mcse=1e-4, max_draws=2000)
    assert result.reliable
    assert result.summary()["log_bf10_mcse"].iloc[0] > 1e-3
    assert "above target_mcse" in str(result)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"rhat": 1.02}, "R-hat"),
        ({"ess": 399}, "ESS"),
        ({"divergences": 1}, "diverged"),
        ({"non_finite": 11}, "not finite"),
        ({"bridge_converged": False}, "bridge"),
        ({"missed_mass": True}, "missed"),
        ({"modes_listed": False}, "too many modes"),
        ({"pareto_k": 0.8, "largest_weight": 50}, "Pareto"),
        ({"integration_error": 0.05}, "Quadrature"),
    ],
)
def test_each_check_counts(change, word):
    healthy = Diagnostics(rhat=1.001, ess=2000, proposal_draws=1000, pareto_k=0.1)
    assert not healthy.problems
    (problem,) = replace(healthy, **change).problems
    assert word in problem


@pytest.mark.parametrize("term", ["normal_lpdf(0 | 0, x)", "sqrt(x)", "log(x + 1)"])
def test_every_kind_of_bad_point_is_minus_infinity(term):
    code = f"parameters {{ real x; }} model {{ target += {term}; }}"
    density = Density(Program(code, {}, (Parameter("x", ""),)))
    assert density.value(-np.ones(1)) == density.value_and_gradient(-np.ones(1))[0] == -math.inf


def test_a_wrong_gradient_stops_the_run(model, monkeypatch):
    right = Density.value_and_gradient
    monkeypatch.setattr(
        Density, "value_and_gradient", lambda s, x: (right(s, x)[0], right(s, x)[1] + 1)
    )
    with pytest.raises(psl.EngineError, match="gradient disagrees"):
        Density(targets(model)[1].program(0)).check_gradient(np.zeros(4))
    with pytest.raises(psl.EngineError, match="gradient disagrees"):
        model.test_zero(seed=1)


@pytest.mark.usefixtures("no_stan")
@pytest.mark.parametrize(
    "options",
    [
        {"chains": 0},
        {"draws": 2.5},
        {"seed": -1},
        {"target_mcse": 0},
        {"engine": "stan"},
        {"method": "savage"},
        {"sampler": "gibbs"},
        {"max_draws": 10**9},
    ],
)
def test_bad_options_are_refused_before_stan_runs(model, options):
    with pytest.raises(psl.PystanslabError, match=next(iter(options))):
        model.test_zero(**options)


def test_a_poor_proposal_is_left_to_chains(model, monkeypatch):
    truth = model.test_zero(seed=1)
    assert set(truth.diagnostics["sampler"]) == {"importance"}
    monkeypatch.setattr("pystanslab.estimators.importance.is_harmless", lambda *weights: False)
    monkeypatch.setattr("pystanslab.numerics.mixing.pareto_k", lambda ratios: 0.6)
    result = model.test_zero(seed=2)
    assert "importance" not in set(result.diagnostics["sampler"])
    assert_same_bayes_factor(result, truth)


def test_later_chains_check_the_evidence(model, monkeypatch):
    estimate = sobol.estimate

    def biased(*given):
        return replace(estimate(*given), value=estimate(*given).value + 0.3)

    monkeypatch.setattr(sobol, "estimate", biased)
    result = model.test_zero(seed=1)
    with pytest.warns(psl.PystanslabWarning, match="from the one reported"):
        assert result.idata.attrs["reliable"] == 0


def test_later_chains_do_not_depend_on_what_was_asked_first(model):
    first, second = model.test_zero(seed=1), pickle.loads(pickle.dumps(model.test_zero(seed=1)))
    second.posterior(())
    assert first.idata.equals(second.idata)
