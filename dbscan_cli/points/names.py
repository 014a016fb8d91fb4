"""What a column's name says about it: that it is an axis, or an id."""

import re
from enum import Enum
from typing import NamedTuple


class Axis(Enum):
    X = "x"
    Y = "y"
    Z = "z"
    LATITUDE = "latitude"
    LONGITUDE = "longitude"
    DECLINATION = "declination"
    RIGHT_ASCENSION = "right ascension"


LATITUDES, LONGITUDES = ("lat", "latitude"), ("lon", "lng", "long", "longitude")
PLANAR_AXES = (Axis.X, Axis.Y, Axis.Z)
_AXES = {
    **{axis.value: axis for axis in PLANAR_AXES},
    **dict.fromkeys(LATITUDES, Axis.LATITUDE),
    **dict.fromkeys(LONGITUDES, Axis.LONGITUDE),
    **dict.fromkeys(("dec", "decl", "declination", "dej", "decj"), Axis.DECLINATION),
    **dict.fromkeys(("ra", "raj", "ascension"), Axis.RIGHT_ASCENSION),
}

# Many things have an x and a y (accel_x, max_x, the price_x of a join), so only these words may stand beside them.
_POSITION = {
    *("pos", "position", "coord", "coords", "coordinate", "loc", "location", "point"),
    *("center", "centre", "centroid", "utm", "global", "world"),
}
_LENGTH_UNITS = {
    *("m", "nm", "um", "μm", "mm", "cm", "km", "micron", "microns", "meter", "meters", "metre", "metres"),
    *("ft", "feet", "px", "pixel", "pixels"),
}
# Anything may have a latitude (pickup_lat), but words after it tend to make it something else (lat_error, lat_rad).
_DEGREES = {"deg", "degree", "degrees", "decimal", "dd", "wgs", "icrs", "j", "n", "e", "north", "east"}
_PLACE = {"start", "end", "from", "to", "origin", "dest", "destination", "pickup", "dropoff"}
_NOT_A_PLACE = {
    *("is", "has", "min", "max", "std", "sd", "var", "sigma", "e", "err", "error", "d", "delta", "diff", "pm"),
    *("sin", "cos", "rad", "norm", "scaled", "acc", "accel", "acceleration", "g", "v", "vel", "velocity", "speed"),
}
_ID = re.compile(
    r"(.* )?(id|uu?id|guid)|id .*|[fgo]id|idx|row ?(num|number|no)"
    r"|(customer|client|user|member|patient|object|row|record|order|product|item|geoname)id"
)
_UNIT_IN_BRACKETS = re.compile(r"(.*?)[\[(]([^\[(]*)[\])]\s*")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")


class AxisName(NamedTuple):
    axis: Axis
    subject: tuple[str, ...]  # the other words, without units: ("pickup",). The axes of one point share them


def folded(name: str) -> str:
    """Returns the name without case and outer spaces."""
    return name.strip().casefold()


def _words(name: str) -> list[str]:
    """Splits a name at punctuation, digits and the humps of camel case."""
    return [word.casefold() for word in _WORD_BREAK.split(name) if word]


def _split_unit(name: str) -> tuple[list[str], list[str]]:
    """Returns the words of the name, and those of the unit in brackets at its end."""
    match = _UNIT_IN_BRACKETS.fullmatch(name)
    if match is None:
        return _words(name), []
    return _words(match[1]), _words(match[2])


def axis_name(name: str) -> AxisName | None:
    """Returns the axis that a column is named for, if the name can hardly mean anything else."""
    words, unit = _split_unit(name)
    places = [place for place, word in enumerate(words) if word in _AXES]
    if len(places) != 1:
        return None
    axis, before, after = _AXES[words[places[0]]], words[: places[0]], words[places[0] + 1 :]
    if _NOT_A_PLACE.intersection(before):
        return None
    if axis in PLANAR_AXES:
        subject = before + [word for word in after if word not in _LENGTH_UNITS]
        if _POSITION.issuperset(subject) and _NOT_A_PLACE.isdisjoint(unit):
            return AxisName(axis, tuple(subject))
        return None
    after += unit
    if after[:2] == ["e", "7"]:  # degrees times ten million
        return None
    if not all(word.isdecimal() or word in _DEGREES | _PLACE | _POSITION for word in after):
        return None
    subject = before + [word for word in after if word not in _DEGREES]
    return AxisName(axis, tuple(word for word in subject if word != "right"))


def hinted_axis(name: str) -> Axis | None:
    """Returns LATITUDE or LONGITUDE if any part of the name suggests one. For columns known to be one or the other."""
    axes = {_AXES[word] for word in _words(name) if word in _AXES}
    axes |= {axis for axis in (Axis.LATITUDE, Axis.LONGITUDE) if axis.value in folded(name)}
    for northward, eastward in (
        (Axis.LATITUDE, Axis.LONGITUDE),
        (Axis.DECLINATION, Axis.RIGHT_ASCENSION),
        (Axis.Y, Axis.X),
    ):
        if (northward in axes) != (eastward in axes):
            return Axis.LATITUDE if northward in axes else Axis.LONGITUDE
    return None


def is_id(name: str) -> bool:
    """Tells whether the name is that of an id, as CustomerID is and humid is not."""
    return bool(_ID.fullmatch(" ".join(_words(name))))
