"""The file formats. A new one is a module with the functions of `read.FormatModule`, and a line in `FORMATS`."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from dbscan_cli.errors import missing_extra

_LIBRARIES = {"excel": "python_calamine", "geo": "pyogrio", "lidar": "laspy"}  # by extra


class FileFormat(NamedTuple):
    name: str
    module_name: str  # in this package; imported when it is used
    suffixes: tuple[str, ...]
    magic: bytes  # a regular expression for the first bytes
    is_text: bool = False  # it may be compressed, or shown on a terminal
    is_gis: bool = False  # every row has a geometry
    keeps_records: bool = False
    is_read_only: bool = False
    extra: str | None = None

    def names(self, path: Path) -> bool:
        """Returns whether the path ends in one of the format's suffixes."""
        return path.suffix.lower() in self.suffixes

    def check_installed(self) -> None:
        if self.extra and not find_spec(_LIBRARIES[self.extra]):
            raise missing_extra(self.name, self.extra)


_FEATURES = rb'(?:"type"\s*:\s*"FeatureCollection"|"features"\s*:\s*\[\s*\{\s*"(?:type|geometry|properties)")'
JSON_START = rb"(?:\xef\xbb\xbf)?\s*\{"
XML_START = rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|!--|gpx)"
XML_PROLOG = rb"\s*+(?:<\?[^>]*+>\s*+|<!--(?s:.*?)-->\s*+)*+"
_GPX_START = rb"(?:\xef\xbb\xbf)?" + XML_PROLOG + rb"<gpx\s"
ZIP_START = b"PK\x03\x04"

CSV = FileFormat("CSV", "csv", (".csv", ".tsv"), b"", is_text=True, keeps_records=True)
# A CSV header may start with PAR1 or LASF too, but continues as text.
PARQUET = FileFormat("Parquet", "parquet", (".parquet", ".parq", ".pq", ".geoparquet"), rb"PAR1[^\t\r\n -~]")
ARROW = FileFormat("Arrow", "ipc", (".arrow", ".arrows", ".feather", ".ipc"), rb"ARROW1\0\0|\xff{4}")
JSON_LINES = FileFormat(
    "JSON Lines", "jsonl", (".jsonl", ".ndjson"), JSON_START + rb'\s*["}]', is_text=True, keeps_records=True
)
GEOJSON = FileFormat(
    "GeoJSON", "geojson", (".geojson",), JSON_START + rb"(?s:.*?)" + _FEATURES, is_text=True, is_gis=True
)
GEOPACKAGE = FileFormat("GeoPackage", "gis", (".gpkg",), rb"SQLite for", is_gis=True, extra="geo")
SHAPEFILE = FileFormat("Shapefile", "gis", (".shp",), rb"\0\0\x27\x0a", is_gis=True, extra="geo")
FLATGEOBUF = FileFormat("FlatGeobuf", "gis", (".fgb",), rb"fgb\x03fgb", is_gis=True, extra="geo")
LAS = FileFormat("LAS", "las", (".las", ".laz"), rb"LASF(?s:.{0,4})[\0-\x08]", keeps_records=True, extra="lidar")
GPX = FileFormat("GPX", "gpx", (".gpx",), _GPX_START, is_gis=True, is_read_only=True)
NPY = FileFormat("NumPy", "npy", (".npy",), rb"\x93NUMPY", is_read_only=True)
# Any ZIP archive counts as a workbook until its members are known.
WORKBOOK = FileFormat(
    "Excel", "workbook", (".xlsx", ".xls", ".ods"), ZIP_START + rb"|\xd0\xcf\x11\xe0", is_read_only=True, extra="excel"
)

# In the order of detection.
FORMATS = (PARQUET, ARROW, GEOJSON, JSON_LINES, GEOPACKAGE, SHAPEFILE, FLATGEOBUF, LAS, GPX, NPY, WORKBOOK, CSV)


def format_of(head: bytes) -> FileFormat:
    """Returns the format of a file that starts with these bytes."""
    return next(candidate for candidate in FORMATS if re.match(candidate.magic, head))
