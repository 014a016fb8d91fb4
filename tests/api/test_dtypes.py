"""A column of any pandas or polars dtype either works or raises a clear ValueError."""

from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from dbscan_cli import cluster

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MONTHS = pd.PeriodIndex(["2024-01", "2024-02"], freq="M")
TWO_VALUES = {
    "cut": pd.Series(pd.cut([1, 7], [0, 5, 10])),
    "interval": pd.Series(pd.interval_range(0, 2)),
    "period": pd.Series(MONTHS),
    "category of periods": pd.Series(MONTHS, dtype="category"),
    "sparse": pd.Series([0, 7], dtype="Sparse[int64]"),
    "complex": pd.Series([1j, 2j]),
    "float16": pd.Series([1, 7], dtype="float16"),
    "longdouble": pd.Series([1, 7], dtype=np.longdouble),
    "big-endian": pd.Series(np.array([1, 7], ">f8")),
    "timedelta": pd.Series(pd.to_timedelta([1, 7], "s")),
    "objects": pd.Series([object(), object()]),
    "huge integers": pd.Series([2**70, 2**71]),
    "bytes": pd.Series([b"\xff", b"\xfe"]),
    "surrogates": pd.Series(["\udcff", "\udcfe"], dtype=object),
    "tuples": pd.Series([("a", "b"), ("a", "c")]),
    "dicts": pd.Series([{"a": 1}, {"a": 2}]),
    "arrow map": pd.Series([[("a", 1)], [("a", 2)]], dtype=pd.ArrowDtype(pa.map_(pa.string(), pa.int8()))),
    "Int128": pl.Series([1, 7], dtype=pl.Int128),
    "huge Int128": pl.Series([2**126, 2**126 + 1], dtype=pl.Int128),
    "UInt128": pl.Series([1, 7], dtype=pl.UInt128),
    "Object": pl.Series([1j, 2j], dtype=pl.Object),
    "Enum": pl.Series(["a", "b"], dtype=pl.Enum(["a", "b"])),
    "Categorical": pl.Series(["a", "b"], dtype=pl.Categorical),
    "Decimal": pl.Series([Decimal("1.5"), Decimal("7.5")]),
    "Date": pl.Series([date(2024, 1, 1), date(2024, 2, 1)]),
    "Time": pl.Series([time(1), time(2)]),
    "Duration": pl.Series([timedelta(1), timedelta(2)]),
    "Binary": pl.Series([b"\xff", b"\xfe"]),
    "List": pl.Series([["a"], ["b"]]),
    "List of Int128": pl.Series([[1], [7]], dtype=pl.List(pl.Int128)),
    "Array": pl.Series([["a"], ["b"]], dtype=pl.Array(pl.Enum(["a", "b"]), 1)),
    "Struct": pl.Series([{"a": "b"}, {"a": "c"}]),
    "Struct of Int128": pl.Series([{"a": 1}, {"a": 7}], dtype=pl.Struct({"a": pl.Int128})),
}
NUMBERS = ["sparse", "float16", "longdouble", "big-endian", "Int128", "UInt128", "Decimal"]


def frame_with(name):
    """Returns four rows at one place. Column `v` has one value in the first two, and another in the rest."""
    values, place = TWO_VALUES[name], {"x": [0.5] * 4, "y": [0.5] * 4}
    if isinstance(values, pl.Series):
        return pl.DataFrame(place).with_columns(v=values.gather([0, 0, 1, 1]))
    return pd.DataFrame(place | {"v": pd.Series(values.array.repeat(2), dtype=values.dtype)})


@pytest.mark.parametrize("name", TWO_VALUES)
def test_an_unused_column_comes_back_as_it_was(name):
    frame = frame_with(name)
    result = cluster(frame, eps=1, min_samples=2)
    assert result.labels.tolist() == [0] * 4 and result.table["v"].dtype == frame["v"].dtype


@pytest.mark.parametrize("name", ["cut", "interval", "period", "category of periods", "huge Int128", "Object", "Enum"])
def test_grouping_by_a_column(name):
    result = cluster(frame_with(name), eps=1, min_samples=2, by="v")
    assert result.labels.tolist() == [0, 0, 1, 1]
    assert list(result.clusters["v"]) == [str(value) for value in TWO_VALUES[name]]


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers_are_coordinates_by_default(name):
    assert cluster(frame_with(name)[["v"]], eps=1, min_samples=2).labels.tolist() == [0, 0, 1, 1]


APART, TOGETHER = [0, 0, 1, 1], [0, 0, 0, 0]
USES = {
    **{keyword: {keyword: "v"} for keyword in ("by", "columns", "weight", "truth", "propagate")},
    "time": {"time": "v", "time_eps": "1h"},
    "top": {"aggregate": "v:top"},
    "mean": {"aggregate": "v:mean"},
}
# The labels under each use that works. The others must be refused. Two categories are 1 apart, and so within eps.
AS_VALUES = {"by": APART, "truth": TOGETHER, "propagate": TOGETHER, "top": TOGETHER}
AS_CATEGORY = AS_VALUES | {"columns": TOGETHER}
EXPECTED = {
    **dict.fromkeys(NUMBERS, AS_VALUES | {"columns": APART, "weight": TOGETHER, "mean": TOGETHER}),
    **dict.fromkeys(["timedelta", "Time"], AS_VALUES | {"time": TOGETHER, "mean": TOGETHER}),
    **dict.fromkeys(["Date", "Duration"], AS_VALUES | {"time": APART, "mean": TOGETHER}),
    **{name: {} for name in ("tuples", "dicts", "arrow map", "List", "Array", "Struct")},
    "huge integers": AS_VALUES | {"columns": APART, "weight": TOGETHER},
    "huge Int128": AS_VALUES | {"weight": TOGETHER},  # as coordinates, the two would round to one float
    "List of Int128": AS_VALUES | {"columns": APART},
}


@pytest.mark.parametrize("name", TWO_VALUES)
def test_any_use_works_or_is_refused(name):
    expected = EXPECTED.get(name, AS_CATEGORY)
    for use, keywords in USES.items():
        if use in expected:
            result = cluster(frame_with(name), eps=1, min_samples=2, **keywords)
            assert result.labels.tolist() == expected[use], use
            assert len(result.clusters) == len(set(expected[use]))
        else:
            with pytest.raises(ValueError, match="'v'|time" if use == "columns" else "'v'") as raised:
                cluster(frame_with(name), eps=1, min_samples=2, **keywords)
            assert raised.type is ValueError
