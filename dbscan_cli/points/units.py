"""Parses and converts numbers with units: eps, durations and percentages."""

import re
from collections.abc import Callable
from fractions import Fraction
from math import degrees, floor, isclose, isfinite, radians
from typing import NamedTuple

from dbscan_cli.engine.metrics import EARTH_RADIUS, SMALLEST_EPS, Metric
from dbscan_cli.errors import UsageError, quoted

_METRES = {"m": Fraction(1), "km": Fraction(1000), "mi": Fraction("1609.344"), "ft": Fraction("0.3048")}
METRES_PER_DEGREE = radians(EARTH_RADIUS)
_PER_DEGREE = {"deg": 1, "arcmin": 60, "arcsec": 3600}
_MILLISECONDS = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000, "d": 86_400_000}
_QUANTITY = re.compile(r"\s*\+?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?)\s*([a-z%]*)\s*", re.ASCII)


class Quantity(NamedTuple):
    """A number as typed, so that conversions are exact, and its unit, which may be empty."""

    digits: str
    unit: str

    @property
    def is_angle(self) -> bool:
        return self.unit in _PER_DEGREE

    @property
    def is_length(self) -> bool:
        return self.unit in _METRES

    @property
    def is_duration(self) -> bool:
        return self.unit in _MILLISECONDS

    @property
    def value(self) -> Fraction:
        return Fraction(self.digits)


def _quantity(text: str) -> Quantity | None:
    match = _QUANTITY.fullmatch(text.lower())
    return Quantity(*match.groups()) if match and isfinite(float(match[1])) else None


def parse_eps(text: str) -> Quantity | None:
    """Reads the value of --eps. `auto` gives None."""
    if text.strip().lower() == "auto":
        return None
    eps = _quantity(text)
    if (
        not eps
        or not float(eps.digits)
        or not (eps.unit in ("", "sd") or eps.is_length or eps.is_angle or eps.is_duration)
    ):
        raise UsageError(
            f"--eps must be a number above 0, such as 0.3, or auto, not {quoted(text)}. "
            "For standardised columns add sd; for latitude and longitude m, km, mi, ft, deg, arcmin or arcsec; "
            "and for times ms, s, min, h or d."
        )
    if not SMALLEST_EPS <= float(eps.digits) <= 1e300:
        raise UsageError(f"--eps {quoted(text)} is outside the limits, {SMALLEST_EPS:g} to 1e+300.")
    return eps


def sphere_radius(in_degrees: bool) -> float:
    """Returns the radius that gives haversine distances in degrees, or else in metres on the Earth."""
    return degrees(1) if in_degrees else EARTH_RADIUS


def eps_in(metric: Metric, eps: Quantity, in_degrees: bool = False, unit_metres: float | None = None) -> float:
    """Returns eps in the metric's own units. For haversine those are degrees, or else metres on the Earth.

    `unit_metres` is the length of a projected CRS's unit.
    """
    if eps.is_duration:
        raise UsageError(
            f"--eps {eps.digits}{eps.unit} is a duration, so -c must name one column of times. "
            "For seconds since 1970, also pass --time-format %s."
        )
    if metric is Metric.HAVERSINE and not eps.unit:
        raise UsageError(
            f"The columns are latitude and longitude, so --eps needs a unit: {eps.digits}m, km, mi, ft, "
            "deg, arcmin or arcsec. To measure in plain degrees, pass --metric euclidean."
        )
    if eps.unit in ("", "sd"):
        return float(eps.digits)
    if unit_metres and eps.is_length:
        return float(eps.value * _METRES[eps.unit]) / unit_metres
    if metric is not Metric.HAVERSINE:
        raise UsageError(
            f"--eps {eps.digits}{eps.unit} has a unit, but the metric is {metric}, and the coordinates have no "
            "known unit. "
            "Leave the unit off, or name latitude and longitude with --lat and --lon."
        )
    if eps.is_angle:
        return float(eps.value / _PER_DEGREE[eps.unit]) * (1 if in_degrees else METRES_PER_DEGREE)
    return float(eps.value * _METRES[eps.unit]) / (METRES_PER_DEGREE if in_degrees else 1)


def eps_in_seconds(eps: Quantity) -> float:
    """Returns the eps of a run whose only coordinate is a column of times."""
    if not eps.is_duration:
        raise UsageError(f"The coordinate is a time, so --eps needs a unit of time: {eps.digits}ms, s, min, h or d.")
    return float(eps.value * _MILLISECONDS[eps.unit] / 1000)


def format_number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def format_eps(eps: float, unit: str | None, unit_metres: float | None = None) -> str:
    """Formats eps as --eps takes it."""
    if unit_metres and isclose(metres := float(f"{eps * unit_metres:.6g}"), eps * unit_metres, rel_tol=1e-14):
        eps, unit = metres, "m"  # as it was given, in a CRS whose unit may be the foot
    if unit == "s" and eps:
        for name in ("d", "h", "min"):
            if eps * 1000 % _MILLISECONDS[name] == 0:
                return format_number(eps * 1000 / _MILLISECONDS[name]) + name
    if unit == "m" and eps >= 1000 and eps == round(eps):
        return f"{format_number(eps / 1000)}km"
    return format_number(eps) + (unit or "")


def parse_duration(text: str, option: str = "--time-eps") -> Quantity:
    duration = _quantity(text)
    if not duration or (duration.unit and duration.unit not in _MILLISECONDS):
        raise UsageError(
            f"{option} must be a number with ms, s, min, h or d, such as 5min, not {quoted(text)}. "
            "For a column of numbers, give a bare number."
        )
    return duration


def whole_ticks(duration: Quantity, per_second: int, rounding: Callable[[Fraction], int] = floor) -> int:
    """Returns a duration in ticks. A bare number is in ticks already."""
    ticks_per_unit = Fraction(_MILLISECONDS[duration.unit] * per_second, 1000) if duration.unit else 1
    return rounding(duration.value * ticks_per_unit)


def parse_share(text: str) -> Fraction:
    """Parses the value of --noise: a percentage, or a number below 1."""
    if (given := _quantity(text)) and given.unit in ("%", ""):
        share = given.value / (100 if given.unit else 1)
        if share < 1:
            return share
    raise UsageError(f"--noise must be a share below 100%, such as 90% or 0.9, not {quoted(text)}.")


def parse_noise_limit(text: str) -> Quantity:
    limit = _quantity(text)
    if limit and ((limit.unit == "%" and float(limit.digits) <= 100) or (not limit.unit and limit.digits.isdigit())):
        return limit
    raise UsageError(f"--max-noise must be a share such as 2%, or a whole count of rows, not {quoted(text)}.")


def rows_allowed(limit: Quantity, rows: int) -> int:
    return int(limit.value * rows / 100 if limit.unit else limit.value)
