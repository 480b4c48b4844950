"""What holds for every name that a formula may use. A new one is tested without being listed."""

import re

import numpy as np
import pytest
from support import simulate

import pystanslab as psl
from pystanslab.formula.functions import REFUSED, functions

DATA = simulate(1).assign(x=lambda data: np.linspace(0.1, 0.9, len(data)))


@pytest.mark.filterwarnings("ignore:Operation with")  # of a column and, say, a set
@pytest.mark.parametrize("name", functions())
@pytest.mark.parametrize("term", ["{}(x)", "I(x * {}(x))"])
def test_a_call_is_refused_or_codes_new_rows_as_it_did_the_fitted_ones(name, term):
    try:
        fit = psl.Model(f"y ~ {term.format(name)}", DATA).fit()
        few = fit.predict(DATA[2:5])
    except (psl.FormulaError, psl.DataError, psl.UnsupportedError) as error:
        refusal = str(error)
    else:
        refusal = ""
        np.testing.assert_allclose(few, fit.predict()[2:5])
    assert "is not defined" not in refusal


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_function_says_why(name):
    with pytest.raises(psl.FormulaError, match=re.escape(REFUSED[name])):
        psl.Model(f"y ~ {name}(x)", DATA)
