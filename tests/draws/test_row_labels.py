"""The `row` coordinate holds the user's index labels."""

import datetime
import decimal
import uuid

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray
from support import slow

import pystanslab as psl

ROWS = 24
COUNT = np.arange(ROWS)
DAYS = pd.date_range("2021-03-20", periods=ROWS)
ODD = [
    1, "1", 2.5, ("a", (2, None)), b"\xff", "a\0\ud800", datetime.date(2020, 1, 2),
    datetime.time(3, 4), decimal.Decimal("0.1"), uuid.UUID(int=5), 2**70, pd.Timedelta(1, "ns"),
]  # fmt: skip
INDEXES = {
    "range": pd.RangeIndex(ROWS),
    "shuffled": pd.Index(np.random.default_rng(1).permutation(ROWS) * 3, name="y"),
    "unsigned": pd.Index(COUNT.astype(np.uint64) + 2**63),
    "fractions": pd.Index(COUNT / 7),
    "true or false": pd.Index(COUNT % 2 == 0),
    "text": pd.Index([f"größe {each}" for each in COUNT]),
    "duplicated": pd.Index(list("abc") * 8),
    "categories": pd.CategoricalIndex(list("abc") * 8),
    "nullable": pd.Index(COUNT, dtype="Int64"),
    "dates": DAYS,
    "zoned dates": DAYS.tz_localize("Europe/Paris"),
    "durations": DAYS - DAYS[0],
    "periods": pd.period_range("2020-01", periods=ROWS, freq="M"),
    "intervals": pd.interval_range(0, ROWS),
    "levels": pd.MultiIndex.from_arrays([list("ab") * 12, DAYS], names=["chain", None]),
    "mixed": pd.Index(ODD * 2, dtype=object),
}
USUAL = ("range", "text", "dates")


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("kind", [*USUAL, *slow(*(x for x in INDEXES if x not in USUAL))])
def test_rows_keep_their_labels_through_a_file_and_loo(kind, tmp_path):
    y = np.where(np.isin(COUNT, (0, 7)), np.nan, np.random.default_rng(1).normal(size=ROWS))
    data = pd.DataFrame({"y": y, "g": COUNT % 4}, INDEXES[kind])
    model = psl.Model("y ~ 1 + (1 | g)", data, missing="drop")
    result, kept = model.test_zero(seed=1, target_mcse=0.1), data.dropna()
    path = result.save(tmp_path / "result.nc")
    for each in (result, psl.load(psl.load(path).save(path))):
        tree = each.posterior("g", log_likelihood=True, predictive=True)
        np.testing.assert_array_equal(tree["observed_data"]["y"], kept.y)
        rows = [tree[x] for x in ("observed_data", "log_likelihood", "posterior_predictive")]
        for own in (*rows, arviz_stats.loo(tree, pointwise=True).elpd_i):
            assert list(own["row"].to_index()) == list(kept.index)
    if kind in ("shuffled", "text", "dates"):
        outside = xarray.load_dataset(path, group="observed_data")
        assert list(outside.indexes["row"]) == list(kept.index)
