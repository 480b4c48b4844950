import numpy as np
import pandas as pd
import pytest
from support import simulate

import pystanslab as psl


@pytest.fixture(scope="module")
def counts():
    data = simulate(2, "poisson", groups=10, tau=1.2)
    return data, psl.Model("y ~ x + f + offset(o) + (1 | g)", data, family="poisson").fit(
        engine="embedded"
    )


def test_scales_and_group_effects(counts):
    _, fit = counts
    new = pd.DataFrame({"x": 2, "f": "c", "o": 0.5, "g": [3, 99]}, index=["seen", "unseen"])
    b = fit.coefficients["mu"]
    typical = b["Intercept"] + 2 * b["x"] + b["f[T.c]"] + 0.5
    effect = fit.group_effects["1|g"].loc["3", "effect"]
    expected = {"seen": typical + effect, "unseen": typical}
    assert fit.predict(new, scale="link").to_dict() == pytest.approx(expected)
    assert fit.predict(new)["seen"] == pytest.approx(np.exp(typical + effect))
    without = fit.predict(new.drop(columns="g"), group_effects=False)
    assert without.tolist() == pytest.approx([np.exp(typical)] * 2)


def test_poisson_effects_are_conditional_modes(counts):
    data, fit = counts
    scores = (data.y - fit.predict()).groupby(data.g).sum()
    np.testing.assert_allclose(scores, fit.group_effects["1|g"]["effect"] / fit.sds["1|g"] ** 2)


def test_gaussian_effects_are_shrunken_means():
    data = simulate(1)
    fit = psl.Model("y ~ x + (1 | g)", data).fit()
    residuals = (data.y - fit.predict(group_effects=False)).groupby(data.g)
    ratio = (fit.predict(dpar="sigma")[0] / fit.sds["1|g"]) ** 2
    expected = residuals.sum() / (residuals.size() + ratio)
    np.testing.assert_allclose(fit.group_effects["1|g"]["effect"], expected)


def test_new_rows_are_coded_as_the_old_were():
    data = simulate(1, groups=12).assign(year=lambda d: 2000 + d.index % 2)
    fit = psl.Model("y ~ poly(x, 2) + scale(o) + f + factor(year) + (1 | g)", data).fit()
    few = data[data.f == "c"].head(3).astype({"g": float, "year": str}).drop(columns="y")
    pd.testing.assert_series_equal(
        fit.predict(few), fit.predict()[few.index], check_index_type=False
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"f": "zebra"}, "'f' has levels.*'zebra'"),
        ({"x": "high"}, "'x' was numbers"),
        ({"x": np.nan}, "missing: 'x'"),
    ],
)
def test_bad_new_data_is_named(counts, change, cause):
    data, fit = counts
    with pytest.raises(psl.DataError, match=cause):
        fit.predict(data.assign(**change))


def test_whole_and_fractional_levels():
    data = simulate(1).assign(dose=lambda d: d.f.map({"a": 0.5, "b": 1, "c": 2}))
    fit = psl.Model("y ~ factor(dose)", data).fit()
    assert fit.predict({"dose": 1})[0] == pytest.approx(data.y[data.f == "b"].mean())


def test_a_group_respelt_by_a_round_trip_is_not_taken_for_a_new_one():
    data = simulate(1)
    fit = psl.Model("y ~ (1 | g)", data.assign(g="00" + data.g.astype(str))).fit()
    with pytest.raises(psl.DataError, match="'3' is new, but looks like the fitted group '003'"):
        fit.predict({"g": [3]})


@pytest.mark.parametrize("term", ["I(x - mean(x))", "I(x / max(x))", "offset(scale(x))"])
def test_terms_that_would_use_the_new_rows_statistics_are_refused(term):
    data = simulate(1)
    with pytest.raises(psl.UnsupportedError, match="whole column"):
        psl.Model(f"y ~ {term}", data).fit().predict(data[:5])
