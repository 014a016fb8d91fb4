"""Chooses an output's format from --format or the file's name."""

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from dbscan_cli.errors import UsageError, either
from dbscan_cli.io.files.outputs import Output
from dbscan_cli.io.formats import FORMATS, GEOJSON, FileFormat

_WRITABLE = [candidate for candidate in FORMATS if not candidate.is_read_only]
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# Suffixes of formats that we cannot write. Writing CSV under such a name would mislead.
_UNSUPPORTED_SUFFIXES = frozenset(
    f".{suffix}"
    for suffixes in (
        "xlsx xlsm xlsb xls ods numbers doc docx odt rtf pdf html htm xml yaml yml toml",
        "json geojsonl geojsons topojson bson msgpack",
        "orc avro lance db sqlite sqlite3 duckdb mdb accdb sql",
        "shx dbf gdb kml kmz gml gpx osm pbf mbtiles pmtiles dxf dwg",
        "e57 ply pcd obj stl vtk vtp vtu",
        "npy npz pkl pickle joblib pt safetensors h5 hdf5 hdf h5ad nc zarr mat fits",
        "rds rda rdata sav dta sas7bdat xpt arff",
        "png jpg jpeg gif svg tif tiff",
        "zip xz lzma lz4 br snappy 7z rar tar tgz",
    )
    for suffix in suffixes.split()
)


class Format(StrEnum):
    """The values of --format. Each is a suffix of its format."""

    CSV = "csv"
    TSV = "tsv"
    PARQUET = "parquet"
    JSONL = "jsonl"
    ARROW = "arrow"
    GEOJSON = "geojson"
    LAS = "las"
    LAZ = "laz"


class Target(NamedTuple):
    """An output, and how to write it."""

    output: Output
    format: FileFormat | None  # None if neither the name nor --format gives one
    suffix: str  # from --format, or else from the name
    is_asked: bool  # whether --format was given
    codec: str | None

    @property
    def is_gis(self) -> bool:
        """Whether the format always needs geometries."""
        return self.format is not None and self.format.is_gis


def target_for(output: Output, asked: Format | None = None, for_clusters: bool = False) -> Target:
    """Returns the output's format and compression. Fails if they do not suit its name, or a terminal."""
    codec = _CODECS.get(output.path.suffix.lower())
    path = output.path.with_suffix("") if codec else output.path
    if asked:
        path = Path(f"table.{asked}")
    suffix = path.suffix.lower()
    found = next((candidate for candidate in _WRITABLE if candidate.names(path)), None)
    if suffix == ".json" and for_clusters:
        found = GEOJSON
    elif found is None and suffix in _UNSUPPORTED_SUFFIXES and not (suffix == ".json" and output.replaces_input):
        known = either(sorted(candidate.suffixes[0] for candidate in _WRITABLE))
        raise UsageError(f"{output.option} cannot write {path.suffix} files. Use {known}.")
    if found and not found.is_text:  # text formats need no optional library
        found.check_installed()
        if output.is_terminal:
            raise UsageError(f"{found.name} is binary, and the output is a terminal. Pass -o FILE, or use a pipe.")
        if codec:
            raise UsageError(f"Only text is compressed by name. Leave {output.path.suffix} off {output.name}.")
    return Target(output, found, suffix, asked is not None, codec)
