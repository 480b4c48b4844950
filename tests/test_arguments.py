"""Any argument of any type either works or gets one of our own errors."""

import contextlib
import inspect
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from support import simulate

import pystanslab as psl

ODD = [
    pd.Series(["a", "b"]),
    np.array(2),
    pd.NA,
    10**400,
    "a\0b",
    Fraction(1, 2),
    {1, 2},
    b"x",
    np.nan,
]
DATA = simulate(1)


@pytest.fixture(scope="module")
def calls():
    model = psl.Model("y ~ x + (1 | g)", DATA)
    result, fit = model.test_zero(seed=1), model.fit(engine="embedded")
    return [
        (psl.Model, {"formula": "y ~ x + (1 | g)", "data": DATA}),
        (psl.coef_prior, {"dist": psl.Normal(0, 1), "coef": "x"}),
        (psl.sd_prior, {"dist": psl.HalfNormal(1), "component": "g"}),
        (psl.Normal, {"mean": 0, "sd": 1}),
        (psl.Discrete, {"values": [1, 2], "weights": [0.5, 0.5]}),
        (psl.SpikeSlab, {"slab": psl.HalfNormal(1)}),
        (psl.update_odds, {"log_bf10": 1, "prob_zero": 0.5}),
        (psl.zero_tests, {"models": []}),
        (psl.load, {"path": "absent"}),
        (model.calibrate, {"datasets": 1}),
        (result.save, {"path": "result.nc"}),
        (result.sensitivity, {"scales": [1]}),
        *(
            (call, {})
            for call in (model.fit, model.sample, model.test_zero, model.predictive_checks)
        ),
        *((call, {}) for call in (fit.predict, fit.confint, result.estimates, result.posterior)),
        *((call, {}) for call in (result.odds_sensitivity, result.predictive_checks)),
    ]


@pytest.mark.filterwarnings("ignore::pystanslab.PystanslabWarning")
@pytest.mark.parametrize("value", ODD, ids=lambda each: type(each).__name__)
def test_no_foreign_exception(value, calls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    foreign = []
    for call, given in calls:
        for name in inspect.signature(call).parameters:
            try:
                with contextlib.suppress(psl.PystanslabError):
                    call(**given | {name: value})
            except Exception as error:
                foreign.append(f"{call.__name__}({name}=): {error!r}"[:200])
    assert foreign == []


def test_a_discrete_prior_needs_its_values_in_order():
    with pytest.raises(psl.PriorError, match="must be a list"):
        psl.Discrete({10, 0.5, 2}, [0.7, 0.2, 0.1])


def test_small_integer_types_do_not_wrap_past_a_limit():
    with pytest.raises(psl.OptionError, match="past the limit"):
        psl.Model("y ~ (1 | g)", DATA).test_zero(chains=np.int32(256), max_draws=np.int32(10**7))
