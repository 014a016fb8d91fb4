"""Parses dates and times in formats other than plain ISO 8601. The order of day and month is never guessed.

Each value is split into a date, a time of day and a UTC offset. A column has few distinct values of each, so pandas
can afford to try many formats on them.
"""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.errors import AmbiguousData, DataError, Place, UsageError, printable, quoted
from dbscan_cli.io import arrow
from dbscan_cli.threads import in_parallel, slices

Parsed = tuple[Ints, Flags, pa.DataType]  # the ticks, whether each is valid, and their timestamp type
Locate = Callable[[int], Place]

_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(?P<date>[ -~]*?)"
    r"(?:(?:^|[ T,:_]+)(?P<clock>(?:[01]?\d|2[0-4]):[0-5]\d)(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>(?:Z|UTC|GMT)?(?:[+-][01]?\d:?(?:[0-5]\d)?)?))?$"
)
_REWRITES = {
    r"^(\d{8})T(\d\d)(\d\d)(\d\d)": r"\1T\2:\3:\4",  # ISO's basic form
    r"^(\d{8})T(\d\d)(\d\d)($|[Z+-])": r"\1T\2:\3\4",  # without seconds
    r"^(\d{8}|\d{4}-\d\d-\d\d)T(\d\d)($|[Z+-])": r"\1T\2:00\3",  # without minutes
    r"^(\w{3} \w{3} +\d+) (\d\d:.*) (\d{4})$": r"\1 \3 \2",  # C's ctime
}
_NAMED = ["%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y"]
_UNAMBIGUOUS = ["%Y %m %d", *_NAMED, *(form.replace("%b", "%B") for form in _NAMED)]
_ORDERS = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"], "year-first": ["%y %m %d"]}
# Dates that databases use for "never", often in another order than the dates around them.
_PLACEHOLDER = r"(?:12 3[01]|3[01] 12) (?:(?:\d\d)?99|1969|2[1-9]\d\d|[3-9]\d{3})"
_NO_BREAK_SPACE = "[\u00a0\u202f]"
_FIELD_WIDTHS = {"Y": 4, "j": 3, **dict.fromkeys("ymdHIMS", 2)}
_NO_DAY = np.iinfo(np.int64).min
_NANOSECOND_DAYS = 106_000  # either side of 1970


def read_dates(text: pa.Array, time_format: str | None, infers_order: bool, locate: Locate) -> Parsed:
    """Parses a column of text. `time_format` is a strptime format, an order such as day-first, or None."""
    text = pc.replace_substring_regex(text, _NO_BREAK_SPACE, " ")
    if time_format is None or time_format in _ORDERS:
        return _in_any_format(text, time_format, infers_order, locate)
    if "%" not in time_format:
        raise UsageError(f"--time-format must be {', '.join(_ORDERS)}, or a format such as '%d/%m/%Y %H:%M'.")
    ticks, valid, kind = _in_one_format(text, re.sub(_NO_BREAK_SPACE, " ", time_format))
    order = "".join(re.findall(r"%([dm])", time_format))
    if not valid.all() and order in ("dm", "md") and not time_format.startswith("%Y"):
        # The format's order of day and month also serves for the rows in other formats, if the two parsers agree.
        others = _in_any_format(text, "day-first" if order == "dm" else "month-first", True, locate)
        if valid.any() and others[1][valid].all() and (others[0] == ticks)[valid].all():
            return others
    return ticks, valid, kind


def _in_one_format(text: pa.Array, time_format: str) -> Parsed:
    text = _with_leading_zeros(text, time_format)
    readable = arrow.where(arrow.matches(text, r"^[ -~]*\d[ -~]*$"), text)  # pandas would take "now" as a time
    try:
        stamps = pa.array(pd.to_datetime(readable.to_pandas(), format=time_format, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise UsageError(f"--time-format {quoted(time_format)} is not a format: {printable(str(error))}.") from error
    unit = "ns" if stamps.type.unit == "ns" and "%f" in time_format else "us"
    kind = pa.timestamp(unit, "UTC" if "%z" in time_format else None)
    return arrow.to_numpy(stamps.cast(kind).cast(pa.int64()), 0), arrow.is_valid(stamps), kind


def _with_leading_zeros(text: pa.Array, time_format: str) -> pa.Array:
    """Restores the zeros that fields with no separator lose as a number: 130 under %H%M is 01:30, not 13:00."""
    for position, run in enumerate(re.findall(r"(?:%[YymdHIMSjf]|\d)+", time_format)):
        if re.fullmatch(r"(%[^f]){2,}", run):
            width = sum(_FIELD_WIDTHS[field] for field in run[1::2])
            filler = "?" if run.startswith("%Y") else "0"  # a year has no leading zero to lose, so the value is invalid
            for digits in range(1, width):
                short = rf"^(\D*(?:\d+\D+){{{position}}})(\d{{{digits}}}(?:\D|$))"
                if arrow.matches(text, short).any():
                    text = pc.replace_substring_regex(text, short, rf"\1{filler * (width - digits)}\2")
    return text


def _in_any_format(text: pa.Array, order: str | None, infers_order: bool, locate: Locate) -> Parsed:
    if arrow.matches(text, "|".join(_REWRITES)).any():
        for pattern, rewritten in _REWRITES.items():
            text = pc.replace_substring_regex(text, pattern, rewritten)
    parts = in_parallel(lambda rows: pc.extract_regex(text[rows], _PARTS), slices(max(len(text), 1), 2**15))
    date, clock, second, half, zone = (part.fill_null("") for part in pa.concat_arrays(list(parts)).flatten())

    if arrow.matches(date, ".").any():
        days = _days(date, order, infers_order, locate)
    else:
        days = np.where(arrow.matches(clock, "."), 0, _NO_DAY)
    minutes, offsets, has_half = _minutes(clock), _minutes(zone), arrow.matches(half, ".")
    valid = (days != _NO_DAY) & ~(has_half & (minutes >= 13 * 60))
    minutes = np.where(has_half, minutes % 720 + 720 * arrow.matches(half, "[pP]"), minutes)
    zoned = arrow.matches(zone, ".")
    if offsets[valid].any() and (bare := np.flatnonzero(valid & ~zoned).tolist()):
        problem = "has no UTC offset, but other rows have one. Give all of them an offset, or none."
        raise DataError(f"{quoted(text[bare[0]].as_py())} {problem}", locate(bare[0]))
    if zoned[valid].any() and not zoned[valid].all():
        warn("Some times are marked as UTC and some have no zone. All are taken as UTC.")

    seconds = pc.ascii_lpad(pc.replace_substring(second, ",", "."), 1, "0").cast(pa.float64())
    nanoseconds, days = np.rint(arrow.to_numpy(seconds) * 1e9).astype(np.int64), np.where(valid, days, 0)
    minutes += days * 24 * 60 - offsets
    if (nanoseconds % 1000).any() and np.abs(days).max() < _NANOSECOND_DAYS:
        return minutes * 60 * 10**9 + nanoseconds, valid, pa.timestamp("ns", "UTC" if zoned.any() else None)
    return minutes * 60 * 10**6 + nanoseconds // 1000, valid, pa.timestamp("us", "UTC" if zoned.any() else None)


def _minutes(text: pa.Array) -> Ints:
    """Converts times of day such as 9:30, or UTC offsets such as -0530, to minutes. Other text gives 0."""
    encoded = text.dictionary_encode()
    found = encoded.dictionary.to_pandas().str.extract(r"(-?\d\d?):?(\d\d)?$").fillna("00")
    minutes = pd.to_timedelta(found[0] + ":" + found[1] + ":00") // pd.Timedelta(minutes=1)
    return np.asarray(minutes, np.int64)[arrow.to_numpy(encoded.indices)]


def _days(dates: pa.Array, order: str | None, infers_order: bool, locate: Locate) -> Ints:
    """Returns days since 1970. Without an `order` of day, month and year, it takes the one that fits all the dates."""
    encoded = dates.dictionary_encode()
    written, codes = encoded.dictionary.to_pandas(), arrow.to_numpy(encoded.indices)
    words = written.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", regex=True)
    words = words.str.replace(r"[-/., ]+", " ", regex=True).str.strip()

    def parsed(formats: list[str]) -> Ints:
        days = np.full(len(words), _NO_DAY)
        for form in formats:
            pending = days == _NO_DAY
            found = pd.to_datetime(words[pending], format=form, errors="coerce")
            days[pending] = found.to_numpy().astype("datetime64[D]").view(np.int64)
        return days

    def refusal(flagged: Flags, problem: str) -> tuple[str, Place]:
        row = int(flagged[codes].argmax())
        return f"{quoted(written[codes[row]])} {problem}", locate(row)

    certain = parsed(["%y %b %d", *_UNAMBIGUOUS] if order == "year-first" else _UNAMBIGUOUS)
    is_placeholder = words.str.fullmatch(_PLACEHOLDER).to_numpy(bool)
    if is_placeholder.any():
        certain = np.where(is_placeholder, parsed(_ORDERS["day-first"] + _ORDERS["month-first"]), certain)
    options = {name: parsed(formats) for name, formats in _ORDERS.items() if order in (None, name)}
    fits = {name: (days != _NO_DAY) & (certain == _NO_DAY) for name, days in options.items()}
    best = max(fits, key=lambda name: fits[name].sum())
    if not infers_order and fits[best].any():
        problem = "needs --time-format day-first or month-first, as no worker sees the whole column."
        raise DataError(*refusal(fits[best], problem))
    for name, fit in fits.items():
        if (fit & ~fits[best]).any():
            problem = "has day and month in another order than other rows. Fix the column."
            raise DataError(*refusal(fit & ~fits[best], problem))
        if (fit == fits[best]).all() and (differs := fit & (options[name] != options[best])).any():
            problem = "can be read in more than one order. Pass --time-format day-first, month-first or year-first."
            raise AmbiguousData(*refusal(differs, problem))
    return np.where(fits[best], options[best], certain)[codes]
