import numpy as np
import pytest
from scipy import stats
from support import public, simulate

import pystanslab as psl

DATA = simulate(1)


def fit(formula, data=DATA, **options):
    return psl.Model(formula, data, **options).fit()


def test_coefficients_get_the_plain_chi_square():
    test = psl.lrt(fit("y ~ 1"), fit("y ~ x"))
    statistic = -len(DATA) * np.log(1 - DATA.x.corr(DATA.y) ** 2)
    assert (test.statistic, test.df) == pytest.approx((statistic, 1))
    assert test.p_value == pytest.approx(stats.chi2.sf(statistic, 1))


def test_a_variance_gets_the_mixture():
    data = public("Dyestuff")
    test = psl.lrt(fit("Yield ~ 1", data), fit("Yield ~ (1 | Batch)", data))
    y = data.Yield.to_numpy().reshape(6, 5)
    within, between = y.var(axis=1, ddof=1).mean(), 5 * y.mean(axis=1).var()
    statistic = 30 * np.log(y.var()) - 24 * np.log(within) - 6 * np.log(between)
    assert test.statistic == pytest.approx(statistic)
    assert test.p_value == pytest.approx(stats.chi2.sf(statistic, 1) / 2)
    assert test.reference == "0.5 chi2(0) + 0.5 chi2(1)"


def test_a_variance_with_coefficients():
    test = psl.lrt(fit("y ~ x"), fit("y ~ poly(x, 2) + f + (1 | g)"))
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, [3, 4]).mean())


def test_a_variance_estimated_as_zero_has_p_one():
    data = public("Dyestuff2")
    test = psl.lrt(fit("Yield ~ 1", data), fit("Yield ~ (1 | Batch)", data))
    assert (test.statistic, test.p_value) == (0, 1)


@pytest.mark.parametrize(
    ("null", "full", "cause"),
    [
        ("y ~ x", "y ~ f", "not nested.*'x'"),
        ("y ~ x + (1 | g)", "y ~ x", "not nested"),
        ("y ~ (1 | g)", "y ~ x + (1 | f)", "not nested"),
        ("y ~ offset(o)", "y ~ x", "not nested.*offset"),
        ("y ~ x", "y ~ scale(x)", "same model"),
        ("y ~ 1", "o ~ x", "different rows or responses"),
    ],
)
def test_unsuitable_pairs_are_refused(null, full, cause):
    with pytest.raises(psl.OptionError, match=cause):
        psl.lrt(fit(null), fit(full))


def test_different_rows_are_refused():
    with pytest.raises(psl.OptionError, match="different rows"):
        psl.lrt(fit("y ~ 1"), fit("y ~ x", DATA[1:]))


def test_a_shared_variance_on_its_boundary_has_no_reference():
    data = {"y": [1, 2, 3] * 3, "x": [0, 1, 5] * 3, "g": list("aaabbbccc")}
    pair = (fit(f"y ~ {fixed} + (1 | g)", data, family="poisson") for fixed in "1x")
    with pytest.raises(psl.UnsupportedError, match="no known reference distribution"):
        psl.lrt(*pair)
