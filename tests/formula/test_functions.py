"""A function in a formula gives R's values, or is refused by name."""

import numpy as np
import pandas as pd
import pytest

import pystanslab as psl

pytestmark = pytest.mark.usefixtures("no_stan")
DATA = pd.DataFrame(
    {
        "y": np.cos(np.arange(8)),
        "x": [0.15, 0.35, 2.675, 2.5, 4.45, 7, 8.5, 1000],
        "z": [1, 0, 2, 2, 0, 3, 1, 5],
        "f": list("abcdabcd"),
        "k": [1, 2, 3, 1, 2, 3, 1, 2],
    }
)
# The last column of model.matrix(~ term) in R 4, with the splines package.
FROM_R = {
    "round(x,1)": [0.1, 0.3, 2.7, 2.5, 4.4, 7, 8.5, 1000],
    "round(x,2)": [0.15, 0.35, 2.67, 2.5, 4.45, 7, 8.5, 1000],
    "round(x)": [0, 0, 3, 2, 4, 7, 8, 1000],
    "round(x,-1)": [0, 0, 0, 0, 0, 10, 10, 1000],
    "floor(log(x,10))": [-1, -1, 0, 0, 0, 0, 0, 3],
    "scale(z,FALSE)": [0.39886202, 0, 0.79772404, 0.79772404, 0, 1.1965861, 0.39886202, 1.9943101],
    "scale(z,1,2)": [0, -0.5, 0.5, 0.5, -0.5, 1, 0, 2],
    "poly(z,2)": [
        -0.12508146, 0.38566783, -0.36482092, -0.36482092,
        0.38566783, -0.33355056, -0.12508146, 0.54201966,
    ],
    "bs(z,df=4)": [0, 0, 0.0029154519, 0.0029154519, 0, 0.078717201, 0, 1],
    "C(f,contr.helmert)": [-1, -1, -1, 3, -1, -1, -1, 3],
    "C(f,contr.poly)": [
        -0.2236068, 0.67082039, -0.67082039, 0.2236068,
        -0.2236068, 0.67082039, -0.67082039, 0.2236068,
    ],
    "C(f,contr.sum)": [0, 0, 1, -1, 0, 0, 1, -1],
    "C(f,contr.SAS)": [0, 0, 1, 0, 0, 0, 1, 0],
    "factor(f,c('d','c','b','a'))": [1, 0, 0, 0, 1, 0, 0, 0],
    "I(z/sum(c(x,z)))": [
        0.0009618853, 0, 0.0019237706, 0.0019237706, 0, 0.0028856559, 0.0009618853, 0.0048094265,
    ],
    "I(z-max(c(z,7)))": [-6, -7, -5, -5, -7, -4, -6, -2],
    "I(-(z>1)+(x>1)+(x>3))": [0, 0, 0, 0, 2, 1, 2, 1],
    "ifelse((z>0)&(log(z-0.5)>0),x,-1)": [-1, -1, 2.675, 2.5, -1, 7, -1, 1000],
    "ifelse(z,x,0)": [0.15, 0, 2.675, 2.5, 0, 7, 8.5, 1000],
}  # fmt: skip


def last_column(term):
    return psl.Model(f"y ~ {term}", DATA)._spec.design.fixed["mu"].matrix[:, -1]


@pytest.mark.parametrize("term", FROM_R)
def test_values_are_those_of_r(term):
    np.testing.assert_allclose(last_column(term), FROM_R[term], rtol=1e-7, atol=1e-12)


def test_knots_may_come_in_any_order():
    basis = psl.Model("y ~ bs(log(x), knots=c(1.5, 0.5))", DATA)._spec.design.fixed["mu"].matrix
    third_in_r = [0, 0.008483684, 0.3233922, 0.3041277, 0.4557884, 0.5290189, 0.5463215, 0]
    np.testing.assert_allclose(basis[:, 3], third_in_r, rtol=1e-7)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("exp10(z)", [10, 1, 100, 100, 1, 1000, 10, 100_000]),
        ("exp10(-1 * (z > 1))", [1, 1, 0.1, 0.1, 1, 0.1, 1, 0.1]),
        ("exp2(z)", [2, 1, 4, 4, 1, 8, 2, 32]),
        ("center(z)", DATA.z - 1.75),
        ("round(ifelse(z > 1, x, 0))", [0, 0, 3, 2, 0, 7, 0, 1000]),
        ("C(k, Treatment(3))", DATA.k == 2),
    ],
)
def test_values_are_what_the_name_says(term, expected):
    np.testing.assert_allclose(last_column(term), expected)


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("lag(x, 0)", r"lag\(\) is not supported"),
        ("cs(x, df=3)", r"cs\(\) is not supported"),
        ("standardize(x)", r"Write scale\(x\)"),
        ("bs(z, knots=range(1, 3))", r"range\(\) is not supported"),
        ("C(k, contr.treatment(3))", r"contr.treatment\(...\) counts levels"),
        ("C(k, contr.treatment(base=2))", r"Treatment\(level\)"),
        ("C(k, contr.SAS(3))", "contr.SAS"),
        ("C(k, contr.poly(c(1, 2, 5)))", "contr.poly"),
        ("factor(f, contr.sum)", "a list of levels"),
        ("sum(x, z)", r"write x \+ z"),
        ("max(x, 0)", "np.maximum"),
        ("sqrt(x, z)", "too many arguments"),
        ("poly(k, 3)", "distinct values"),
        ("poly(x, z)", "one column"),
        ("bs(z, knots=9)", "within its bounds"),
        ("scale(x, center=z)", "one number"),
        ("ifelse(mean(z) > 1, x, z)", "a test for each row"),
    ],
)
def test_another_meaning_is_refused(term, cause):
    with pytest.raises(psl.FormulaError, match=cause):
        last_column(term)


@pytest.mark.parametrize(
    "term",
    [
        "I(log(x - 1) > 1)",
        "ifelse(log(x - 1) > 1, 1, 0)",
        "ifelse(log(x - 1) > 1, 'a', 'b')",
        "I((z > 0) & (log(x - 1) > 1))",
        "factor(sqrt(z - 1))",
    ],
)
def test_an_undefined_number_is_not_taken_for_false_or_for_the_reference(term):
    with pytest.raises(psl.DataError, match=r"not a number|not among its levels"):
        last_column(term)
