"""Data as people keep it gives the clean result, or an error that names the cause."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import simulate

import pystanslab as psl

FORMULA = "y ~ x + f + k:k2 + flag + (1 | g)"
DATA = simulate(1, groups=10).assign(
    k=lambda d: d.index % 50 + 60, k2=lambda d: d.index % 7 + 100, flag=lambda d: d.index % 2
)


def with_value(column, value, rows=(3,)):
    data = DATA.astype({column: object}) if isinstance(value, str) else DATA.astype({"g": float})
    data.loc[list(rows), column] = value
    return data


def assert_same_fit(data, clean=DATA, **options):
    fit, expected = psl.Model(FORMULA, data, **options).fit(), psl.Model(FORMULA, clean).fit()
    assert fit.coefficients["mu"] == pytest.approx(expected.coefficients["mu"])
    assert fit.loglik == pytest.approx(expected.loglik)


@pytest.mark.parametrize(
    "data",
    [
        DATA.astype({"f": "string", "g": "Int64", "x": "Float64", "flag": "boolean"}),
        DATA.astype({"k": "int8", "k2": "int8", "flag": bool, "g": float}),
        DATA.astype(object),
        DATA.astype({"f": pd.CategoricalDtype(["unused", "a", "b", "c"]), "g": "category"}),
        DATA.set_index(pd.Index(["same"] * len(DATA))),
        DATA.set_index(["g", "f"], drop=False),
        DATA.to_dict("list"),
        pl.DataFrame(DATA.to_dict("list")),
        pl.DataFrame(DATA.to_dict("list"), schema_overrides={"f": pl.Categorical}),
        DATA.to_dict("records"),
        DATA.reindex(range(-2, len(DATA) + 3)),
        DATA.rename(columns={"x": " x "}).assign(f=" " + DATA.f),
        DATA.assign(unused=np.nan),
    ],
)
def test_other_forms_of_the_same_table(data):
    assert_same_fit(data)


def test_missing_groups_are_refused_or_dropped_for_every_hypothesis():
    data = with_value("g", np.nan, rows=(3, 4))
    with pytest.raises(psl.DataError, match=r"'g' in 2 rows \(index 3, 4\).*missing='drop'"):
        psl.Model(FORMULA, data)
    dropped = psl.Model("y ~ scale(x) + (1 | g)", data, missing="drop").test_zero(seed=1)
    complete = psl.Model("y ~ scale(x) + (1 | g)", data.dropna()).test_zero(seed=1)
    assert dropped.hypotheses.equals(complete.hypotheses)
    assert "2 more dropped for missing values" in str(dropped)


@pytest.mark.usefixtures("no_stan")
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (with_value("x", np.inf), r"'x' is infinite or not a number in 1 row \(index 3\)"),
        (with_value("y", -np.inf), "'y' is infinite"),
        (with_value("x", "n/a"), r"'x' is text.*'n/a'.*factor\(x\)"),
        (DATA.assign(x=DATA.x.astype(str).str.replace(".", ",")), r"'x' is text.*\d,\d"),
        (with_value("f", " "), "missing: 'f'"),
        (with_value("f", "A"), "differ only in case or spaces.*'A'"),
        *[
            (with_value("f", x), "differ only in")
            for x in ("a.", "ａ", "**a**", "<b>a</b>", "\x1b[1ma")
        ],
        (with_value("g", "?"), r"look like missing values: '\?'"),
        (with_value("g", "#DIV/0!"), "look like missing values"),
        (with_value("g", "Total"), "row of totals"),
        (with_value("g", "01"), "how a number is written.*'01'"),
        (DATA.assign(x=DATA.x.round(1).astype(str) + " cm"), "'x' is text"),
        (DATA.assign(x=DATA.x.astype(str).where(DATA.x > 0.4, "ND")), "'x' is text.*'ND'"),
        (DATA.assign(g=(DATA.g + 20240100).astype("float32")), "too large for a float"),
        (with_value("g", 1e17), "too large for a float"),
        (DATA.assign(x=pd.Timestamp("2020-01-01")), "Timestamp"),
        (DATA.assign(y=DATA.f), "'y' must be numbers"),
        (DATA.assign(f="a"), "only one level"),
        (DATA.assign(x=2 * DATA.flag), "'flag' is a linear combination of 'x'"),
        (DATA.assign(x=0), "'x' is zero in every row"),
        (DATA.assign(g=1), "cannot identify.*one group"),
        (DATA.assign(g=DATA.index), "cannot identify.*one row"),
        (DATA.assign(g=DATA.f), "cannot identify.*fixed effects"),
        (DATA.assign(y=2.5), "constant"),
        (DATA.assign(y=3 * DATA.x + 1e6), "fit 'y' exactly"),
        (DATA.assign(y=DATA.g + DATA.x), "exactly within each group"),
        (DATA[:0], "no complete rows"),
        (pd.concat([DATA, DATA[["x"]]], axis=1), "more than one column named 'x'"),
        ({"y": [1, 2], "x": [1]}, "do not make a table"),
        ("data.csv", "read_csv"),
    ],
)
def test_doubtful_data_is_named(data, cause):
    with pytest.raises(psl.DataError, match=cause):
        psl.Model(FORMULA, data)


@pytest.mark.parametrize(
    ("text", "hint"),
    [(DATA.to_csv(sep=";"), "sep="), ("Results" + "," * 8 + "\n" + DATA.to_csv(), "skiprows=")],
)
def test_a_misread_file_gets_a_hint(text, hint):
    with pytest.raises(psl.FormulaError, match=hint):
        psl.Model(FORMULA, pd.read_csv(io.StringIO(text)))


def test_nan_made_by_a_term_names_the_term_and_rows():
    with pytest.raises(psl.DataError, match=r"'log\(x\)' is infinite or not a number in \d+ rows"):
        psl.Model("y ~ log(x)", DATA)


def test_outer_spaces_are_joined_with_a_warning():
    with pytest.warns(psl.PystanslabWarning, match="joins.*'a '"):
        assert_same_fit(with_value("f", "a "), with_value("f", "a"))


def test_a_categorical_may_keep_labels_that_differ_in_case():
    data = DATA.assign(f=DATA.f.map({"a": "AA", "b": "Aa", "c": "aa"}).astype("category"))
    with pytest.warns(psl.PystanslabWarning, match="each is a level of its own"):
        assert len(psl.Model("y ~ f", data).fit().coefficients["mu"]) == 3


def test_interaction_groups_are_never_confused():
    data = {"a": ["1_1", "1", "1:1", "1"] * 2, "b": ["2", "1_2", "2", "1:2"] * 2, "y": DATA.y[:8]}
    assert psl.Model("y ~ (1 | a:b)", data).fit().group_effects["1|a:b"].index.nunique() == 4


def test_only_observed_combinations_become_groups():
    labels = np.random.default_rng(1).integers(100, size=(500, 4))
    data = pd.DataFrame(np.tile(labels, (2, 1)), columns=list("abcd")).assign(y=np.arange(1000))
    assert "500 groups of a:b:c:d" in str(psl.Model("y ~ (1 | a:b:c:d)", data))


def test_a_column_of_ids_as_a_predictor_is_refused_quickly():
    data = {"y": np.arange(100_000), "id": [f"s{i}" for i in range(100_000)]}
    with pytest.raises(psl.DataError, match="past the limit of 500"):
        psl.Model("y ~ id", data)


@pytest.mark.parametrize(("labels", "success"), [((False, True), "1"), (("dead", "alive"), "dead")])
def test_binary_responses_say_which_label_is_success(labels, success):
    data = pd.DataFrame({"y": [labels[i] for i in (0, 1, 1, 1)]})
    fit = psl.Model("y ~ 1", data, family="binomial").fit()
    assert f"success is y = {success}" in fit.summary()
    assert fit.predict()[0] == pytest.approx(0.75 if success == "1" else 0.25)


@pytest.mark.parametrize(
    ("formula", "family", "values", "cause"),
    [
        ("y ~ 1", "poisson", [1, -1, 2], "negative"),
        ("y ~ 1", "poisson", [1, 0.5, 2], "fractional"),
        ("y ~ 1", "poisson", [0, 0, 0], "0 throughout.*'Intercept'"),
        ("y ~ 1", "binomial", [0.2, 0.5, 1], "proportions.*cbind"),
        ("y ~ 1", "binomial", ["a", "b", "c"], "exactly two labels"),
        ("cbind(y, 2 - y) ~ 1", "binomial", [1, 2, 3], "'2 - y' must be counts"),
        ("y ~ (1 | g)", "binomial", [0, 1, 1], "one binary observation"),
    ],
)
def test_responses_that_do_not_suit_the_family(formula, family, values, cause):
    with pytest.raises(psl.DataError, match=cause):
        psl.Model(formula, {"y": values, "g": [1, 2, 3]}, family=family)


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"y": ["wrong", "right"]}, schema={"y": pl.Enum(["wrong", "right"])}),
        {"y": pd.Categorical(["wrong", "right"], ["wrong", "right"])},
        {"y": ["Right", "amiss"]},
    ],
)
def test_success_is_the_later_label_in_declared_or_dictionary_order(data):
    assert "success is y = right" in str(psl.Model("y ~ 1", data, family="binomial")).lower()


def test_true_and_false_are_refused_only_where_r_and_pandas_disagree():
    data = DATA.astype({"flag": bool})
    for formula in ("y ~ 0 + flag", "y ~ x:flag"):
        with pytest.raises(psl.DataError, match=r"factor\(flag\)"):
            psl.Model(formula, data)
    for formula in ("y ~ x * flag", "y ~ 0 + f + flag"):
        as_factor = psl.Model(formula.replace("flag", "factor(flag)"), data).fit()
        assert psl.Model(formula, data).fit().loglik == pytest.approx(as_factor.loglik)
