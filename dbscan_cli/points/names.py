"""Recognises the names of columns that hold an axis, a code, a label or a time."""

import re
import unicodedata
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
_FOREIGN_LATITUDES = "latitud latitudine breitengrad breedtegraad breddegrad leveysaste enlem широта 纬度 緯度 위도"
_FOREIGN_LONGITUDES = (
    "longitud longitudine langengrad laengengrad lengtegraad lengdegrad længdegrad pituusaste boylam долгота "
    "经度 經度 経度 경도"
)
# In German, Dutch, Polish and Czech these also mean width and length, so the name alone is not enough.
_WIDTHS, _LENGTHS = ("breite", "breedte", "szerokosc", "sirka"), ("lange", "laenge", "lengte", "długosc", "delka")
_AXES = {
    **{axis.value: axis for axis in PLANAR_AXES},
    **dict.fromkeys((*LATITUDES, *_FOREIGN_LATITUDES.split()), Axis.LATITUDE),
    **dict.fromkeys((*LONGITUDES, *_FOREIGN_LONGITUDES.split()), Axis.LONGITUDE),
    **dict.fromkeys(("dec", "decl", "declination", "dej", "decj"), Axis.DECLINATION),
    **dict.fromkeys(("ra", "raj", "ascension"), Axis.RIGHT_ASCENSION),
}
_HINTS = _AXES | dict.fromkeys(_WIDTHS, Axis.LATITUDE) | dict.fromkeys(_LENGTHS, Axis.LONGITUDE)
_EASTINGS = "e east easting eastings utme rechtswert rechts ost ostwert øst oost est este leste ita"
_NORTHINGS = "n north northing northings utmn hochwert hoch nord nordwert noord norr norte pohjoinen"
_GRID_AXES = {
    **dict.fromkeys(_EASTINGS.split(), Axis.X),
    **dict.fromkeys(_NORTHINGS.split(), Axis.Y),
}
_SCALED_DEGREES = re.compile(r"(?i)(.*(?:lat|latitude|lon|lng|long|longitude))[\W_]*1?e([1-9])\W*")
_CATALOGUE_AXIS = re.compile(r"(?i)_?(ra|de)c?[_ ]?(|deg|icrs|[jb]\d{4})")  # as in DE_ICRS, RAdeg and _DEJ2000

# Many things have an x and a y (accel_x, max_x, the price_x of a join), so only these words may accompany them.
_POSITION = {
    *("pos", "position", "coord", "coords", "coordinate", "loc", "location", "point"),
    *("center", "centre", "centroid", "utm", "global", "world"),
}
_LENGTH_UNITS = {
    *("m", "nm", "um", "μm", "mm", "cm", "km", "micron", "microns", "meter", "meters", "metre", "metres"),
    *("ft", "feet", "px", "pixel", "pixels"),
}
# Anything may have a latitude (pickup_lat), but words after it tend to make it something else (lat_error, lat_rad).
_DEGREES = {
    "deg",
    "degree",
    "degrees",
    "grad",
    "grados",
    "decimal",
    "dd",
    "wgs",
    "icrs",
    "j",
    "n",
    "e",
    "north",
    "east",
}
_PLACE = {"start", "end", "from", "to", "origin", "dest", "destination", "pickup", "dropoff"}
_NOT_A_PLACE = {
    *("is", "has", "min", "max", "std", "sd", "var", "sigma", "e", "err", "error", "d", "delta", "diff", "pm"),
    *("sin", "cos", "rad", "norm", "scaled", "acc", "accel", "acceleration", "g", "v", "vel", "velocity", "speed"),
}
_OWNERS = "customer|client|user|member|patient|object|row|record|order|product|item|geoname|invoice|account|stock"
_CODE = re.compile(
    rf"(.* )?(id|uu?id|guid|code|key|serial)|id .*|.+ (no|nr|number)|({_OWNERS})(id|no|nr|number|code)|[cfgopstu]id"
    r"|idx|index|barcode|row ?(num|names?)|(.* )?(zip|zipcode|postcode|pincode|plz|fips|phone|ssn|isbn|ean|upc|sku|mrn)"
    r"|customer|client|user|member|patient|account|invoice|(acct|account|invoice|order|card) num|.*nummer|timestamp"
    r"|region|country|state|city|district|zone|store|branch|department|channel"
)
_LABEL = re.compile(
    r"(.* )?(clusters?|label)( \d+)?|labels?( .*)?|class|target|category|group|segment|anomaly|outlier"
    r"|(.* )?(k ?means|h?dbscan|gmm|leiden|louvain)( .*)?|(y )?(pred|predicted|prediction)"
)
_COMPONENT = re.compile(r"(x )?(pca?|umap|t ?sne|emb|embedding|dim|component|latent|pixel) \d+")
_ANONYMOUS = re.compile(r"([a-z]|col|column|var|feature|attr|attribute|coord|axis)? ?\d*")
_CLOCK = re.compile(r"((event|elapsed|acquisition|unix|date) ?)?(time( ?stamp)?|epoch)( (m?s|sec|seconds|min|utc))?")
_UNIT_IN_BRACKETS = re.compile(r"(.*?)[\[(]([^\[(]*)[\])]\s*")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")


class AxisName(NamedTuple):
    axis: Axis
    subject: tuple[str, ...]  # the other words, without units: ("pickup",). The axes of one point share them


def folded(name: str) -> str:
    """Normalises a name for comparison: its case, its outer spaces and the encoding of its accents."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def _words(name: str) -> list[str]:
    """Splits a name at punctuation, digits and camel case, into lower-case words without accents."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    return [folded(word) for word in _WORD_BREAK.split(unaccented) if word]


def axis_name(name: str, may_be_size: bool = False) -> AxisName | None:
    """Returns the axis that a name clearly stands for. `may_be_size` also accepts words such as Breite (width)."""
    if match := _SCALED_DEGREES.fullmatch(name):
        name = match[1]
    if match := _CATALOGUE_AXIS.fullmatch(name.strip()):
        axis = Axis.RIGHT_ASCENSION if match[1].lower() == "ra" else Axis.DECLINATION
        return AxisName(axis, tuple(re.findall(r"\d+", match[2])))
    match, known = _UNIT_IN_BRACKETS.fullmatch(name), _HINTS if may_be_size else _AXES
    words, unit = (_words(match[1]), _words(match[2])) if match else (_words(name), [])
    places = [place for place, word in enumerate(words) if word in known]
    if len(places) != 1:
        return None
    axis, before, after = known[words[places[0]]], words[: places[0]], words[places[0] + 1 :]
    if _NOT_A_PLACE.intersection(before):
        return None
    if axis in PLANAR_AXES:
        subject = before + [word for word in after if word not in _LENGTH_UNITS]
        if _POSITION.issuperset(subject) and _NOT_A_PLACE.isdisjoint(unit):
            return AxisName(axis, tuple(subject))
        return None
    after += unit
    if not all(word.isdecimal() or word in _DEGREES | _PLACE | _POSITION for word in after):
        return None
    subject = before + [word for word in after if word not in _DEGREES]
    return AxisName(axis, tuple(word for word in subject if word != "right"))


def units_per_degree(name: str) -> int:
    """Returns the power of ten in a name such as latitudeE7 or lon_e6, and otherwise 1."""
    match = _SCALED_DEGREES.fullmatch(name)
    return 10 ** int(match[2]) if match else 1


def hinted_axis(name: str) -> Axis | None:
    """Returns LATITUDE if any part of the name suggests the northward axis, and LONGITUDE for the eastward one."""
    axes = {_HINTS[word] for word in _words(name) if word in _HINTS}
    axes |= {_GRID_AXES[word] for word in _words(name) if word in _GRID_AXES}
    axes |= {axis for axis in (Axis.LATITUDE, Axis.LONGITUDE) if axis.value[:-1] in folded(name)}
    axes |= {named.axis} if (named := axis_name(name)) else set()
    for northward, eastward in (
        (Axis.LATITUDE, Axis.LONGITUDE),
        (Axis.DECLINATION, Axis.RIGHT_ASCENSION),
        (Axis.Y, Axis.X),
    ):
        if (northward in axes) != (eastward in axes):
            return Axis.LATITUDE if northward in axes else Axis.LONGITUDE
    return None


def is_longitude_first(name: str) -> bool:
    """Returns whether the name of a column of pairs puts the longitude first, as lon_lat and LngLat do."""
    return bool(re.search(r"(lon|lng).*lat|^x\W?y$", " ".join(_words(name))))


def is_code(name: str) -> bool:
    """Returns whether whole numbers under this name identify things: CustomerID, Invoice No or Zip, but not humid."""
    return bool(_CODE.fullmatch(" ".join(_words(name))))


def is_label(name: str) -> bool:
    """Returns whether whole numbers under this name are classes, or another tool's clusters."""
    return bool(_LABEL.fullmatch(" ".join(_words(name))))


def is_component(name: str) -> bool:
    """Returns whether the name is that of one number of a vector, such as PC2 or emb_17."""
    return bool(_COMPONENT.fullmatch(" ".join(_words(name))))


def is_anonymous(name: str) -> bool:
    """Returns whether the name says nothing of what was measured, as a, V2 and column_1 do."""
    return bool(_ANONYMOUS.fullmatch(" ".join(_words(name))))


def metric_of_pairs(name: str) -> str | None:
    """Returns the --metric that suits pairs with a value of this name, or None if the name does not say."""
    words = set(_words(name))
    if words & {"distance", "dist", "dissimilarity"}:
        return "precomputed"
    return "similarity" if words & {"similarity", "sim", "match"} else None


def is_clock(name: str) -> bool:
    """Returns whether the name may be that of the time at which a row was recorded."""
    return bool(_CLOCK.fullmatch(" ".join(_words(name))))
