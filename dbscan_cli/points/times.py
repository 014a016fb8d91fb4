"""The time axis: timestamps of any unit, or plain numbers."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Floats
from dbscan_cli.engine.metrics import tie_slack
from dbscan_cli.errors import UsageError, quoted
from dbscan_cli.points.units import Quantity, whole_ticks
from dbscan_cli.tables import arrow, numbers
from dbscan_cli.tables.table import Table

NO_INFERENCE = "no inference"  # a time format for a part of a table, which may not show the order of day and month
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_ISO_TYPES = (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns"), pa.timestamp("ns", "UTC"))


class Times(NamedTuple):
    ticks: Floats  # int64, or float64 for numbers with fractions
    valid: Flags
    type: pa.DataType  # what the ticks mean

    def window(self, duration: Quantity, name: str, magnitude: float | None = None) -> float:
        """--time-eps in ticks."""
        unit = getattr(self.type, "unit", None)
        if self.valid.any() and unit and not duration.unit:
            raise UsageError(f"Column {quoted(name)} holds timestamps, so --time-eps needs a unit: ms, s, min, h or d.")
        if self.valid.any() and duration.unit and not unit:
            raise UsageError(
                f"Column {quoted(name)} holds plain numbers, so give --time-eps as a bare number in the same units. "
                "If they are dates, pass --time-format."
            )
        if self.ticks.dtype.kind == "i":
            return whole_ticks(duration, _PER_SECOND[unit or "s"])
        magnitude = self.magnitude() if magnitude is None else magnitude
        return float(duration.digits) + float(tie_slack(float(duration.digits), 1, magnitude))

    def magnitude(self) -> float:
        return float(np.abs(self.ticks).max(initial=0, where=self.valid))


def read_times(table: Table, column: int, time_format: str | None, warnings: list[str]) -> Times:
    may_be_numbers = time_format in (None, NO_INFERENCE)
    for kind in (pa.int64(), *_ISO_TYPES) if may_be_numbers else ():
        with suppress(pa.ArrowInvalid):
            return _from_typed(table.column_as(column, kind), table.names[column])
    stored = table.column(column)
    if not arrow.is_text(stored.type) and not pa.types.is_integer(stored.type):
        return _from_typed(stored, table.names[column])
    from dbscan_cli.points.dates import read_dates
    from dbscan_cli.tables.text import as_text

    text = arrow.trimmed(as_text(arrow.whole(stored)), numbers.PADDING)
    sample = arrow.cast(arrow.call("unique", text[:2000]), pa.large_binary()).drop_null().to_pylist()
    if may_be_numbers and numbers.mostly_numbers(cell.decode("latin-1") for cell in sample):
        whole = arrow.matches(text, r"^-?\d{1,18}$|^-?[1-8]\d{18}$")
        floats = table.numbers([column])[:, 0]
        if (whole == np.isfinite(floats)).all():
            return _from_typed(arrow.cast(arrow.where(whole, text), pa.int64()), table.names[column])
        return Times(floats, np.abs(floats) < 1e300, pa.float64())
    name = quoted(table.names[column])
    return Times(*read_dates(text, time_format, lambda row: f"{table.place(row)}, column {name}", warnings))


def _from_typed(values: pa.ChunkedArray, name: str) -> Times:
    kind = values.type
    if pa.types.is_date(kind):
        values = arrow.cast(values, kind := pa.timestamp("ms"))
    elif pa.types.is_time32(kind):
        values = arrow.cast(values, kind := pa.time64("us"))
    elif pa.types.is_decimal(kind) or kind == pa.uint64():
        with suppress(pa.ArrowInvalid):  # whole numbers stay exact where they fit
            values = arrow.cast(values, pa.int64())
            kind = values.type
    if kind == pa.uint64() or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        floats = arrow.to_floats(values).astype(np.float64)
        return Times(floats, np.abs(floats) < 1e300, pa.float64())
    if not (pa.types.is_integer(kind) or hasattr(kind, "unit")):
        raise UsageError(f"--time: column {quoted(name)} holds neither timestamps nor numbers.")
    ticks = arrow.to_numpy(arrow.cast(values, pa.int64(), safe=False), 0)
    return Times(ticks, arrow.is_valid(values), kind if hasattr(kind, "unit") else pa.int64())
