import pickle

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


def curved():
    """The first and last rows are on the low side of every summary, as a row alone would be."""
    rng, x = np.random.default_rng(3), np.r_[0.6, np.linspace(0.5, 4, 70), 0.7]
    g = np.arange(len(x)) % 6
    y = np.sin(2 * x) + (1 + 2 * (x > 2)) * rng.normal(size=6)[g] + 0.3 * rng.normal(size=len(x))
    return pd.DataFrame({"y": y, "x": x, "z": rng.random(len(x)), "g": g, "f": list("uvw") * 24})


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(x > mean(x))",
        "y ~ I(x / max(x)) + I(z - z.min())",
        "y ~ I(x / len(x)) + I(z / sum(z))",
        "y ~ ifelse(x > np.median(x), 1, 0)",
        "y ~ ifelse(x > x.quantile(0.7), 'high', 'low')",
        "y ~ factor(x > mean(x)) * z",
        "y ~ factor(np.digitize(x, np.quantile(x, [0.3, 0.6])))",
        "y ~ scale(x > mean(x))",
        "y ~ I(scale(x) + scale(x)^2)",
        "y ~ poly(x - mean(x[f == 'u']), 2, raw=TRUE)",
        "y ~ bs(x, knots=np.quantile(x, [0.6, 0.3]))",
        "y ~ bs(scale(x), df=4) + cr(z, df=3, constraints='center')",
        "y ~ np.minimum(x, np.percentile(x, 80)) + z.clip(upper=z.mean())",
        "y ~ np.select([x < mean(x), z > 0.5], [x, 2], 0)",
        "y ~ np.searchsorted(np.sort(x), x) + f.isin(['u'])",
        "y ~ offset(scale(x)) + offset(mean(z))",
        "y ~ x + (0 + I(x > mean(x)) | g)",
        ["y ~ x", "sigma ~ I(x > mean(x))"],
    ],
)
def test_a_summary_is_that_of_the_fitted_rows(formula):
    data = curved()
    fit = pickle.loads(pickle.dumps(psl.Model(formula, data).fit()))
    for rows in (data[data.x > 2.5][::-1], data[60:61], data[::-1]):
        for dpar in ("mu", "sigma"):
            np.testing.assert_allclose(
                fit.predict(rows, dpar=dpar), fit.predict(dpar=dpar)[rows.index]
            )


def test_unseen_values_are_compared_with_the_fitted_mean():
    data = curved()
    fit, middle = psl.Model("y ~ I(x > mean(x))", data).fit(), data.x.mean()
    expected = data.y.groupby(data.x > middle).mean().to_numpy()[[0, 1, 1]]
    np.testing.assert_allclose(fit.predict({"x": [middle - 0.01, middle + 0.01, 1e3]}), expected)


@pytest.mark.parametrize(
    "term",
    [
        "x.rank()",
        "np.cumsum(z)",
        "np.roll(x, 1)",
        "np.sort(z)",
        "x.cummax()",
        "np.maximum.accumulate(x)",
        "x.shift(1, fill_value=0)",
        "I(x.groupby(f).transform('mean'))",
        "I(z[::-1].to_numpy())",
        "I(x * np.arange(72))",
        "I(x * np.linspace(0, 1, len(x)))",
        "I(x - np.convolve(x, [0.5, 0.5], 'same'))",
        "scale(np.argsort(z))",
        "factor(x.rank() > 30)",
        "offset(np.cumsum(z))",
        "(0 + x.rank() | g)",
        # On the fitted rows, in any order, this is x itself.
        "I(x + (x.rank() > 72))",
    ],
)
def test_a_term_that_needs_the_other_rows_is_refused(term):
    data = curved()
    fit = psl.Model(f"y ~ {term}", data).fit()
    assert len(fit.predict()) == len(data)
    with pytest.raises(psl.UnsupportedError, match="whole column"):
        fit.predict(data)


@pytest.mark.parametrize(
    "term", ["factor(floor(x))", "ifelse(x > 9, 'c', ifelse(x > 2, 'b', 'a'))"]
)
def test_a_computed_level_that_was_never_fitted_is_named(term):
    fit = psl.Model(f"y ~ {term}", curved()).fit()
    with pytest.raises(psl.DataError, match=r"(10.0|'c') is not among its levels"):
        fit.predict({"x": [1, 10]})


DAYS = pd.date_range("2021-03-01", periods=2)


def two_groups(labels):
    y = np.array([0.1, -0.2, 0.3, 0, 5.2, 4.9, 5.1, 4.7])
    return pd.DataFrame({"y": y, "g": pd.Series(labels).repeat(4).array, "b": list("pq") * 4})


@pytest.mark.parametrize("group", ["g", "g:b"])
@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["north", "south"], "North"),
        (["plot 1", "plot 2"], "plot1"),
        (["plot1", "plot2"], "Plot\u00a01"),
        ([False, True], 1),
        ([False, True], 0.0),
        ([False, True], "TRUE"),
        ([0, 1], True),
        ([1000, 2000], "1e3"),
        ([1000, 2000], "1 000"),
        ([3, 4], "+3"),
        ([0.5, 1e-5], ".5"),
        ([0.5, 1e-5], "0.00001"),
        ([0.1, 0.2], np.float32(0.1)),
        (np.float32([0.1, 0.2]), 0.2),
        (DAYS, "2021-03-01T00:00:00"),
        (DAYS, "2021/3/1"),
        (DAYS, 20210301),
        (DAYS, DAYS.tz_localize("UTC")[0]),
        (DAYS.tz_localize("UTC"), pd.Timestamp("2021-03-01 01:00+01:00")),
        (["2021-03-01 00:00:00", "2021-03-02 00:00:00"], DAYS[0].date()),
    ],
)
def test_a_known_group_in_another_form_is_not_new(fitted, new, group):
    fit = psl.Model(f"y ~ (1 | {group})", two_groups(fitted)).fit()
    for b in ("p", "unseen"):
        with pytest.raises(psl.DataError, match=r"column 'g'.*looks like the fitted group"):
            fit.predict({"g": np.array([new]), "b": [b]})


@pytest.mark.parametrize(
    ("fitted", "same", "other"),
    [
        ([3, 4], 3.0, 30),
        (["a", "b"], b"a", "ab"),
        ([0.1, 0.2], "0.1", 0.1000001),
        (DAYS, "2021-03-01", "2021-03-01 00:00:01"),
        (DAYS, DAYS[0].date(), "2021-13-45"),
    ],
)
def test_the_same_label_matches_and_a_different_one_is_new(fitted, same, other):
    data = two_groups(fitted)
    fit = psl.Model("y ~ (1 | g)", data).fit()
    assert fit.predict({"g": [same]})[0] == pytest.approx(fit.predict()[0])
    assert fit.predict({"g": [other]})[0] == pytest.approx(data.y.mean())


@pytest.mark.parametrize("new", ["Calf 3", "calf3"])
def test_a_relative_in_another_form_is_not_new(new):
    labels = ["calf 1", "calf 2", "calf 3"]
    cov = {"g": pd.DataFrame(0.5 + 0.5 * np.eye(3), labels, labels)}
    fit = psl.Model("y ~ (1 | g)", two_groups(labels[:2]), cov=cov).fit()
    with pytest.raises(psl.DataError, match="'calf 3' of the covariance matrix"):
        fit.predict({"g": [new]})
