"""Reads a column of times: timestamps of any unit, or plain numbers."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Floats, Numbers
from dbscan_cli.engine.metrics import tie_slack
from dbscan_cli.errors import InvalidRow, UsageError, quoted
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.io.text import numbers
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.io.text.text_points import replace_pattern
from dbscan_cli.points.checks import Validity, without_excluded
from dbscan_cli.points.units import Quantity, whole_ticks

EPOCH_SECONDS = "%s"
NO_INFERENCE = "no inference"  # the time format for a part of a table, which may not show the order of day and month
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_YEAR_10000 = 253_402_300_800  # in seconds since 1970
_MIDNIGHT = r"[ T]0?0:00(?::00(?:\.0+)?)?Z?$"
_ISO_TYPES = (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns"), pa.timestamp("ns", "UTC"))


class Times(NamedTuple):
    """A time for each row."""

    ticks: Numbers  # int64, or float64 for numbers with fractions
    valid: Flags
    type: pa.DataType  # what the ticks mean

    def window(
        self, duration: Quantity, name: str, magnitude: float | None = None, option: str = "--time-eps"
    ) -> float:
        """Converts the duration that `option` gives to ticks. `name` is the column's, for messages."""
        unit = getattr(self.type, "unit", None)
        if self.valid.any() and unit and not duration.unit:
            raise UsageError(f"Column {quoted(name)} holds timestamps, so {option} needs a unit: ms, s, min, h or d.")
        if self.valid.any() and duration.unit and not unit:
            raise UsageError(
                f"Column {quoted(name)} holds plain numbers, so give {option} as a bare number in the same units. "
                "If they are seconds since 1970, pass --time-format %s; if dates, their format."
            )
        if self.ticks.dtype.kind == "i":
            return whole_ticks(duration, PER_SECOND[unit or "s"])
        length = float(duration.digits)
        magnitude = self.magnitude() if magnitude is None else magnitude
        return length + max(float(tie_slack(length, 1, magnitude)), self._rounding_error(length))

    def _rounding_error(self, length: float) -> float:
        """Returns how far the difference of two floats can be from that of the times as they were written.

        Times too large to resolve `length` are ignored, so that a stray one does not widen the window of the rest.
        """
        errors = np.spacing(np.abs(self.ticks)) + np.spacing(length)
        return float(errors.max(initial=0, where=self.valid & (errors < length / 2)))

    def magnitude(self) -> float:
        return float(np.abs(self.ticks).max(initial=0, where=self.valid))


class Clock(NamedTuple):
    """The meaning of a coordinate that is a time: seconds since an origin near the rows, which keeps them precise."""

    origin: int  # in seconds since 1970
    kind: str  # see `kind_of_times`

    def seconds(self, times: Times) -> Floats:
        per_second = PER_SECOND[getattr(times.type, "unit", "s")]
        whole, fraction = np.divmod(times.ticks, per_second)
        return np.where(times.valid, whole - self.origin + fraction / per_second, 0)

    def times(self, seconds: Floats, kind: pa.DataType) -> pa.Array:
        """Converts coordinates back to times of this type."""
        per_second = PER_SECOND[getattr(kind, "unit", "s")]
        ticks = np.rint(np.nan_to_num(seconds) * per_second).astype(np.int64) + self.origin * per_second
        return arrow.cast(arrow.from_numpy(ticks), kind)


def clock_for(times: Times, valid_ticks: Numbers, name: str, earlier: Clock | None) -> Clock:
    """Returns a clock for these times, with a model's origin if there is one, and else with their median."""
    if not hasattr(times.type, "unit"):
        raise UsageError(
            f"Column {quoted(name)} holds plain numbers, not times. For seconds since 1970, pass --time-format %s."
            + (" Otherwise give a bare --eps." if earlier is None else "")
        )
    origin = int(np.median(valid_ticks)) // PER_SECOND[times.type.unit] if earlier is None else earlier.origin
    return Clock(origin, kind_of_times(times.type))


def kind_of_times(kind: pa.DataType) -> str:
    """Returns what a time column holds. Only times of one kind can be compared."""
    if pa.types.is_timestamp(kind):
        return "local timestamps" if kind.tz is None else "zoned timestamps"
    if pa.types.is_time(kind):
        return "times of day"
    return "durations" if pa.types.is_duration(kind) else "numbers"


def read_times(table: Table, columns: list[int], time_format: str | None) -> Times:
    """Reads one column of times, or joins a column of dates and a column of times of day."""
    column, name = columns[0], table.names[columns[0]]
    if len(columns) == 2:
        return _from_dates(table, column, _joined(table, *columns), time_format)
    if time_format == EPOCH_SECONDS and table.declared_kind(column) in (None, Kind.NUMBER):
        return _from_epoch_seconds(table.numbers(columns)[:, 0])
    may_be_numbers = time_format in (None, NO_INFERENCE)
    if may_be_numbers:
        for kind in (pa.int64(), *_ISO_TYPES):
            with suppress(pa.ArrowInvalid):
                return _from_typed(table.column_as(column, kind), name)
    stored = table.column(column)
    if not arrow.is_text(stored.type) and not pa.types.is_integer(stored.type):
        return _from_typed(stored, name)
    text = _text_of(table, column)
    if may_be_numbers and _are_mostly_numbers(text):
        return _from_numbers(text, table.numbers(columns)[:, 0], name)
    return _from_dates(table, column, text, time_format)


def check_times(table: Table, columns: list[int], times: Times, time_format: str | None, validity: Validity) -> None:
    """Rejects the rows whose time is missing, unreadable or rounded."""

    def explain(row: int) -> InvalidRow:
        if time_format == EPOCH_SECONDS:
            expected = "a time in seconds since 1970 (for finer units, give a bare --time-eps and no --time-format)"
        else:
            expected = "a time in a known format (see --time-format)"
        if len(columns) == 1:
            return validity.bad_cell(row, columns[0], expected)
        names, cells = (" and ".join(quoted(texts[c]) for c in columns) for texts in (table.names, table.cells(row)))
        return InvalidRow(f"{cells}, in the columns {names}, are not a date and {expected}.", table.place(row))

    validity.reject(~times.valid, explain)
    if times.ticks.dtype.kind == "f":
        validity.check_rounding(columns, times.ticks[:, None])


def _are_mostly_numbers(text: pa.Array) -> bool:
    sample = arrow.cast(arrow.call("unique", text[:2000]), pa.large_binary()).drop_null().to_pylist()
    return numbers.mostly_numbers(cell.decode("latin-1") for cell in sample)


def _text_of(table: Table, column: int) -> pa.Array:
    return arrow.trimmed(as_text(arrow.whole(without_excluded(table, column))), numbers.PADDING)


def _joined(table: Table, date_column: int, time_column: int) -> pa.Array:
    """Returns each row's date and time of day as one text, or null if either is missing."""
    dates = replace_pattern(_text_of(table, date_column), _MIDNIGHT, "")  # dates are often stored as timestamps
    times = _text_of(table, time_column)
    joined = arrow.joined(dates.view(pa.large_binary()), times.view(pa.large_binary()), separator=b" ")
    return arrow.where(arrow.matches(dates, r"\d") & arrow.matches(times, r"\d"), joined).view(pa.large_string())


def _from_dates(table: Table, column: int, text: pa.Array, time_format: str | None) -> Times:
    from dbscan_cli.points.dates import read_dates  # imports pandas, which is slow

    name, infers_order = table.names[column], time_format != NO_INFERENCE
    time_format = time_format if infers_order else None
    return Times(*read_dates(text, time_format, infers_order, lambda row: table.place(row).in_column(name)))


def _from_epoch_seconds(seconds: Floats) -> Times:
    """Returns timestamps to the microsecond. Milliseconds since 1970, taken for seconds, are past the year 9999."""
    valid = np.abs(seconds) < _YEAR_10000
    fraction, whole = np.modf(np.where(valid, seconds, 0))
    ticks = whole.astype(np.int64) * 10**6 + np.rint(fraction * 10**6).astype(np.int64)
    return Times(ticks, valid, pa.timestamp("us", "UTC"))


def _from_numbers(text: pa.Array, floats: Floats, name: str) -> Times:
    """Returns exact integers if every number is written as one, else the floats. Large ones may end in .0."""
    if (np.abs(floats) >= 2**53).any():
        text = replace_pattern(text, r"^(-?\d{4,})\.0*$", r"\1")
    is_whole = arrow.matches(text, r"^-?\d{1,18}$|^-?[1-8]\d{18}$")
    if (is_whole == np.isfinite(floats) & arrow.is_valid(text)).all():
        return _from_typed(arrow.cast(arrow.where(is_whole, text), pa.int64()), name)
    return Times(floats, np.abs(floats) < 1e300, pa.float64())


def _from_typed(values: pa.ChunkedArray, name: str) -> Times:
    kind = values.type
    if pa.types.is_date(kind):
        values = arrow.cast(values, pa.timestamp("ms"))
    elif pa.types.is_time32(kind):
        values = arrow.cast(values, pa.time64("us"))
    elif pa.types.is_float32(kind):  # through text, so that 0.3 becomes the float64 nearest 0.3
        values = arrow.cast(arrow.cast(values, pa.string()), pa.float64())
    elif pa.types.is_decimal(kind) or kind == pa.uint64():
        with suppress(pa.ArrowInvalid):  # whole numbers stay exact where they fit
            values = arrow.cast(values, pa.int64())
    kind = values.type
    if kind == pa.uint64() or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        floats = arrow.to_floats(values).astype(np.float64)
        return Times(floats, np.abs(floats) < 1e300, pa.float64())
    if not (pa.types.is_integer(kind) or hasattr(kind, "unit")):
        raise UsageError(f"column {quoted(name)} holds neither timestamps nor numbers.", option="--time")
    ticks = arrow.to_numpy(arrow.cast(values, pa.int64(), safe=False), 0)
    return Times(ticks, arrow.is_valid(values), kind if hasattr(kind, "unit") else pa.int64())
