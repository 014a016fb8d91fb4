"""Dates in the usual spellings other than clean ISO 8601. Day and month are never guessed.

Each value is cut into a date and a clock time. A column has few distinct dates, so pandas can afford to try
many formats on them.
"""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.errors import AmbiguousData, DataError, Place, UsageError, printable, quoted
from dbscan_cli.io import arrow
from dbscan_cli.points.time_formats import NO_INFERENCE
from dbscan_cli.threads import in_parallel, slices

Parsed = tuple[Ints, Flags, pa.DataType]

_STAMP = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?(?P<date>[ -~]*?)"
    r"(?:(?:^|[ T,:_]+)(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,9})\d*)?)?"
    r" ?(?P<half>[AP]M)? ?(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?)?$"
)
_REWRITES = {
    r"^(\d{8})T(\d\d)(\d\d)(\d\d)": r"\1T\2:\3:\4",  # ISO's basic form
    r"^(\d{8})T(\d\d)(\d\d)($|[Z+-])": r"\1T\2:\3\4",  # without seconds
    r"^(\d{8}|\d{4}-\d\d-\d\d)T(\d\d)($|[Z+-])": r"\1T\2:00\3",  # without minutes
    r"^(\w{3} \w{3} +\d+) (\d\d:.*) (\d{4})$": r"\1 \3 \2",  # C's ctime
}
_NAMED = ["%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y"]
_CERTAIN = ["%Y %m %d", *_NAMED, *(form.replace("%b", "%B") for form in _NAMED)]
_READINGS = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"], "year-first": ["%y %m %d"]}
# The "never" and "not yet" of databases, which often keep another order than the dates around them.
_PLACEHOLDER = r"(?:12 3[01]|3[01] 12) (?:(?:\d\d)?99|1969|2[1-9]\d\d|[3-9]\d{3})"
_NO_BREAK_SPACES = ("\u00a0", "\u202f")
_NO_DAY = np.iinfo(np.int64).min
_NANOSECOND_DAYS = 106_000  # either side of 1970


def read_dates(
    text: pa.Array,
    time_format: str | None,
    place: Callable[[int], Place],
) -> Parsed:
    """Returns the ticks of each value, whether it is valid, and the type of timestamp that the ticks are."""
    for space in _NO_BREAK_SPACES:
        text = arrow.replace(text, space, " ")
        if time_format is not None:
            time_format = time_format.replace(space, " ")
    if time_format is None or time_format in (*_READINGS, NO_INFERENCE):
        return _in_any_spelling(text, time_format, place)
    if "%" not in time_format:
        raise UsageError(f"--time-format must be {', '.join(_READINGS)}, or a format such as '%d/%m/%Y %H:%M'.")
    ticks, valid, kind = _in_one_format(text, time_format)
    order = "".join(re.findall(r"%([dm])", time_format))
    if not valid.all() and order in ("dm", "md") and not time_format.startswith("%Y"):
        # The format settles day and month for rows in other spellings too, if those rules agree with it.
        others = _in_any_spelling(text, "day-first" if order == "dm" else "month-first", place)
        if valid.any() and others[1][valid].all() and (others[0] == ticks)[valid].all():
            return others
    return ticks, valid, kind


def _in_one_format(text: pa.Array, time_format: str) -> Parsed:
    readable = arrow.where(arrow.matches(text, r"^[ -~]*\d[ -~]*$"), text)  # pandas would take "now" as a time
    try:
        stamps = pa.array(pd.to_datetime(readable.to_pandas(), format=time_format, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise UsageError(f"--time-format {quoted(time_format)} is not a format: {printable(str(error))}.") from error
    unit = "ns" if stamps.type.unit == "ns" and "%f" in time_format else "us"
    kind = pa.timestamp(unit, "UTC" if "%z" in time_format else None)
    return arrow.to_numpy(stamps.cast(kind).cast(pa.int64()), 0), arrow.is_valid(stamps), kind


def _fields(text: pa.Array) -> dict[str, pa.Array]:
    """Cuts the values into the groups of _STAMP. If all have their digits in the same places, slicing is quicker."""
    first = text[0].as_buffer().to_pybytes().decode("latin-1") if len(text) and text[0].is_valid else ""
    match = re.match(_STAMP, first, re.ASCII)
    if match and match["hour"]:
        below_sixty = {match.start(name) for name in ("minute", "second", "minutes")}
        shape = [r"\d" if char.isdigit() else rf"\x{ord(char):02x}" for char in first]
        for at in below_sixty - {-1}:  # which is the start of a group that is absent
            shape[at] = "[0-5]"
        if arrow.matches(text, f"^{''.join(shape)}$").all():
            spans = [match.span(name) if match[name] else (0, 0) for name in match.groupdict()]
            data = text.view(pa.large_binary())
            sliced = in_parallel(lambda span: pc.binary_slice(data, *span).view(pa.large_string()), spans)
            return dict(zip(match.groupdict(), sliced, strict=True))
    parts = in_parallel(lambda rows: pc.extract_regex(text[rows], _STAMP), slices(max(len(text), 1), 2**15))
    found = pa.concat_arrays(list(parts))
    return dict(zip((field.name for field in found.type), found.flatten(), strict=True))


def _in_any_spelling(text: pa.Array, reading: str | None, place: Callable[[int], Place]) -> Parsed:
    if arrow.matches(text, "|".join(_REWRITES)).any():
        for pattern, rewritten in _REWRITES.items():
            text = pc.replace_substring_regex(text, pattern, rewritten)
    fields = _fields(text)

    @cache
    def has(name: str, pattern: str = "") -> Flags:
        filled = arrow.to_numpy(pc.binary_length(fields[name]), 0) > 0
        return arrow.matches(fields[name], pattern) if pattern and filled.any() else filled

    def number(name: str, decimals: int = 0) -> Ints:
        if not has(name).any():
            return np.zeros(len(text), np.int64)
        digits = pc.ascii_rpad(fields[name], decimals, "0") if decimals else fields[name]
        return arrow.to_numpy((digits if has(name).all() else arrow.where(has(name), digits)).cast(pa.int64()), 0)

    days = _days(fields["date"], reading, place) if has("date").any() else np.where(has("hour"), 0, _NO_DAY)
    hours = np.where(has("half"), number("hour") % 12 + 12 * has("half", "[pP]"), number("hour"))
    valid = (days != _NO_DAY) & (number("hour") <= np.where(has("half"), 12, 24))
    offsets = (number("hours") * 60 + number("minutes")) * np.where(has("sign", "-"), -1, 1)
    zoned = has("utc") | has("sign")
    if offsets[valid].any() and (bare := np.flatnonzero(valid & ~zoned)).size:
        raise DataError(
            f"{quoted(text[int(bare[0])].as_py())} has no UTC offset, but other rows have one. "
            "Give all of them an offset, or none.",
            place(int(bare[0])),
        )
    if zoned[valid].any() and not zoned[valid].all():
        warn("Some times are marked as UTC and some have no zone. All are taken as UTC.")
    nanoseconds, days = number("fraction", decimals=9), np.where(valid, days, 0)
    seconds = ((days * 24 + hours) * 60 + number("minute") - offsets) * 60 + number("second")
    fine = (nanoseconds % 1000).any() and np.abs(days).max() < _NANOSECOND_DAYS
    ticks = seconds * 10**9 + nanoseconds if fine else seconds * 10**6 + nanoseconds // 1000
    return ticks, valid, pa.timestamp("ns" if fine else "us", "UTC" if zoned.any() else None)


def _days(dates: pa.Array, reading: str | None, place: Callable[[int], Place]) -> Ints:
    """Returns days since 1970. `reading` is None to go by the evidence."""
    encoded = dates.fill_null("").dictionary_encode()
    written, codes = encoded.dictionary.to_pandas(), arrow.to_numpy(encoded.indices)
    words = written.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", regex=True).str.replace(
        r"[-/., ]+", " ", regex=True
    )

    def parsed(formats: list[str]) -> Ints:
        days = np.full(len(words), _NO_DAY)
        for form in formats:
            open_ = days == _NO_DAY
            found = pd.to_datetime(words[open_].str.strip(), format=form, errors="coerce")
            days[open_] = found.to_numpy().astype("datetime64[D]").view(np.int64)
        return days

    def refusal(doubtful: Flags, problem: str) -> tuple[str, Place]:
        row = int(doubtful[codes].argmax())
        return f"{quoted(written[codes[row]])} {problem}", place(row)

    certain = parsed(["%y %b %d", *_CERTAIN] if reading == "year-first" else _CERTAIN)
    is_placeholder = words.str.strip().str.fullmatch(_PLACEHOLDER).to_numpy(bool)
    if is_placeholder.any():
        certain = np.where(is_placeholder, parsed(_READINGS["day-first"] + _READINGS["month-first"]), certain)
    options = {name: parsed(formats) for name, formats in _READINGS.items() if reading in (None, NO_INFERENCE, name)}
    fits = {name: (days != _NO_DAY) & (certain == _NO_DAY) for name, days in options.items()}
    best = max(fits, key=lambda name: fits[name].sum())
    chosen = options[best]
    if reading == NO_INFERENCE and fits[best].any():
        problem = "needs --time-format day-first or month-first, as no worker sees the whole column."
        raise DataError(*refusal(fits[best], problem))
    for name, fit in fits.items():
        if (fit & ~fits[best]).any():
            problem = "has day and month in another order than other rows. Mend the column."
            raise DataError(*refusal(fit & ~fits[best], problem))
        if (fit == fits[best]).all() and (differs := fit & (options[name] != chosen)).any():
            problem = "can be read in more than one order. Pass --time-format day-first, month-first or year-first."
            raise AmbiguousData(*refusal(differs, problem))
    return np.where(fits[best], chosen, certain)[codes]
