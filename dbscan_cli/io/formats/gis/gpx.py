"""GPX. GDAL gives its points over twenty columns, most of which no device fills in."""

from collections.abc import Sequence

from dbscan_cli.io.columnar.parts import Part, comparable
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.io.formats.gis import read
from dbscan_cli.io.formats.gis.read import read_file
from dbscan_cli.io.table import ReadOptions

__all__ = ["join_files", "read_file"]


def join_files(files: Sequence[Part], options: ReadOptions) -> ArrowTable:
    """Leaves out the columns that are empty in every file."""
    filled = {name for part in comparable(files) for name in part.names if part.data[name].null_count < len(part.data)}
    *attributes, geometry = files[0].names
    kept = [*(name for name in attributes if name in filled), geometry]
    return read.join_files([part._replace(data=part.data.select(kept)) for part in files], options)
