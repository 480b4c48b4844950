"""CSV files as people save them give the clean result, or an error that names the cause."""

import io

import pandas as pd
import pytest
from support import simulate

import pystanslab as psl

DATA = (
    simulate(1).assign(g=lambda each: "site " + each.g.astype(str)).round(3)[["y", "x", "f", "g"]]
)
CLEAN = DATA.to_csv(index=False, lineterminator="\n")
HEADER, FIRST, *REST = CLEAN.splitlines()


def loglik(text, **options):
    table = pd.read_csv(io.BytesIO(text.encode()), **options)
    return psl.Model("y ~ x + f + (1 | g)", table).fit().loglik


def with_first(row):
    return "\n".join([HEADER, row, *REST])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN + ",,,\n , , , \n",
        DATA.to_csv(),
        DATA.to_csv(index=False, quoting=1),
    ],
    ids=["excel", "spaces", "blank lines", "empty columns", "empty rows", "index", "quoted"],
)
def test_the_same_result(text):
    assert loglik(text) == pytest.approx(loglik(CLEAN), abs=1e-9)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (DATA.to_csv(index=False, sep=";"), {}, "another separator"),
        (DATA.to_csv(index=False, sep="\t"), {}, "another separator"),
        (DATA.to_csv(index=False, sep=";", decimal=","), {"sep": ";"}, "decimal="),
        ("Field notes,,,\n" + CLEAN, {}, "skiprows="),
        ("Field notes\n" + CLEAN, {}, "skiprows="),
        (HEADER.upper() + "\n" + "\n".join([FIRST, *REST]), {}, "Did you mean 'Y'"),
        (with_first(FIRST.replace("site", "Site")), {}, "differ only in case"),
        (with_first("g,cm,-,-\n" + FIRST), {}, "is text"),
        (CLEAN + CLEAN, {}, "is text"),
        (CLEAN + "12.5,3.1,a,Total\n", {}, "row of totals"),
        (CLEAN + "Measured in May,,,\n", {}, "missing"),
    ],
    ids=[
        "semicolons", "tabs", "decimal commas", "title cells", "title line", "header case",
        "label case", "units row", "header twice", "totals", "footnote",
    ],
)  # fmt: skip
def test_an_error_that_names_the_cause(text, options, cause):
    with pytest.raises(psl.PystanslabError, match=cause):
        loglik(text, **options)


def test_a_row_of_spaces_does_not_turn_codes_into_numbers():
    codes = DATA.assign(x=(["1.1", "1.10", "2.1"] * len(DATA))[: len(DATA)])
    with pytest.raises(psl.DataError, match="'x' is text"):
        loglik(codes.to_csv(index=False) + " , , , \n", dtype={"x": str})
