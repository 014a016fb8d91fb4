"""Writes a layer. GDAL creates the files in a temporary folder, from which they are copied to the output."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dbscan_cli.errors import DataError, either
from dbscan_cli.geo.crs import LON_LAT, parsed
from dbscan_cli.io import arrow
from dbscan_cli.io.columnar.geometry import Geometries, layer_parts, plain_points, shapes_of, type_names, with_shapes
from dbscan_cli.io.columnar.metadata import FEATURE_ID_KEY
from dbscan_cli.io.files.outputs import Output
from dbscan_cli.io.files.sidecars import sidecars_of
from dbscan_cli.io.files.sources import Snapshot
from dbscan_cli.io.formats import FLATGEOBUF, GEOPACKAGE, SHAPEFILE, FileFormat
from dbscan_cli.io.formats.gis.fields import fitted
from dbscan_cli.io.formats.gis.read import gdal_messages
from dbscan_cli.io.targets import Target

_DRIVERS = {GEOPACKAGE: "GPKG", SHAPEFILE: "ESRI Shapefile", FLATGEOBUF: "FlatGeobuf"}
_MEASURED_TYPES = {"Point": "PointM", "Point Z": "Measured 3D Point"}  # pyogrio's names


def write_table(target: Target, data: pa.Table) -> None:
    import pyogrio

    written, output = target.format, target.output
    assert written is not None
    attributes, wkb, crs = layer_parts(data)
    wkb, geometry_type = _of_one_type(wkb, written)
    layer = fitted(attributes, written)
    geometry_name = _unused("geom", layer)
    settings: dict[str, Any] = {}
    if written is GEOPACKAGE:
        id_name = _id_column(attributes, layer) or _unused("fid", layer)
        settings = {"FID": id_name, "GEOMETRY_NAME": geometry_name, "OVERWRITE": "YES"}
    elif written is FLATGEOBUF:
        settings = {"SPATIAL_INDEX": "NO"}  # an index would reorder the rows
    with output.scratch_folder() as folder:
        path = folder.absolute() / f"layer{written.suffixes[0]}"
        old_tables = _copy_geopackage(output, path) if written is GEOPACKAGE else set()
        with gdal_messages("write", output.name):
            pyogrio.write_arrow(
                layer.append_column(geometry_name, wkb),
                str(path),
                layer="layer" if written is SHAPEFILE else _layer_name(output),
                driver=_DRIVERS[written],
                geometry_name=geometry_name,
                geometry_type=geometry_type,
                crs=_for_gdal(crs),
                layer_options=settings,
            )
        if written is SHAPEFILE:
            for made in sidecars_of(path):
                _copy(made, output.sidecar(made.suffix.upper() if output.path.suffix.isupper() else made.suffix))
        elif old_tables and not old_tables <= _tables(path, output):  # pyogrio starts afresh if GDAL cannot open it
            raise _invalid_geopackage(output)
        _copy(path, output)


def _for_gdal(crs: str | None) -> str | None:
    """Returns the CRS as WKT. GIS programs know longitude and latitude best as EPSG:4326."""
    if crs is None:
        return None
    return parsed("EPSG:4326" if parsed(crs) == parsed(LON_LAT) else crs).to_wkt()


def _layer_name(output: Output) -> str:
    """Returns the file's stem, or "layer" if the stem is not a valid name in a GeoPackage."""
    stem = output.path.stem
    return stem if stem.isprintable() and stem[:1].isalnum() and not stem.startswith(("gpkg", "sqlite_")) else "layer"


def _unused(name: str, data: pa.Table) -> str:
    taken = {other.casefold() for other in data.column_names}
    while name in taken:
        name += "_"
    return name


def _id_column(attributes: pa.Table, layer: pa.Table) -> str | None:
    """Returns the column of the input's feature ids if they are ascending integers. A GeoPackage sorts by its ids."""
    name = (attributes.schema.metadata or {}).get(FEATURE_ID_KEY, b"").decode()
    if name not in layer.column_names or layer[name].type != pa.int64():
        return None
    ids = arrow.to_numpy(layer[name], -1)
    return name if (ids >= 0).all() and (np.diff(ids) > 0).all() else None


def _of_one_type(wkb: pa.ChunkedArray, written: FileFormat) -> tuple[pa.ChunkedArray, str]:
    """Returns the geometries and the layer's geometry type. Polygons among multipolygons become multipolygons."""
    if (points := plain_points(wkb)) is not None:
        return wkb, "Point Z" if points.shape[1] == 3 else "Point"
    import shapely

    shapes = shapes_of(wkb)
    names = type_names(shapes)
    if names == ["Polygon", "MultiPolygon"]:
        is_single = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
        shapes[is_single] = shapely.multipolygons(shapes[is_single, None])
        return with_shapes(pa.table({"row": wkb}), Geometries(shapes, None)).column("geometry"), "MultiPolygon"
    if len(names) > 1 and written is SHAPEFILE:
        raise DataError(f"A Shapefile holds one type of geometry: {either(names)}, not a mix. Write .gpkg or .fgb.")
    name = names[0] if len(names) == 1 else "Unknown"
    if shapely.has_m(shapes).any():
        if name not in _MEASURED_TYPES:
            raise DataError(f"Only single points keep their M values in a {written.name}. Write .parquet or .csv.")
        name = _MEASURED_TYPES[name]
    return wkb, name


def _copy_geopackage(output: Output, path: Path) -> set[str]:
    """Copies the GeoPackage that the output replaces, if any, to `path`. Returns the names of its layers and tables."""
    if not output.is_file:
        return set()
    # SQLite would apply such a log to the new file.
    if any(Path(f"{output.path.resolve()}-{log}").exists() for log in ("wal", "journal")):
        raise DataError(f"Cannot write {output.name}: another program has it open. Close it, or name another file.")
    output.original = output.original or Snapshot(output.name, output.path)
    if output.replaces_input or not output.path.exists() or not output.path.stat().st_size:
        return set()
    shutil.copyfile(output.path, path)
    return _tables(path, output)


def _tables(path: Path, output: Output) -> set[str]:
    try:
        with closing(sqlite3.connect(path)) as database:
            return {name for (name,) in database.execute("SELECT lower(table_name) FROM gpkg_contents")}
    except sqlite3.Error as error:
        raise _invalid_geopackage(output) from error


def _invalid_geopackage(output: Output) -> DataError:
    return DataError(f"Cannot add a layer to {output.name}: it is not a valid GeoPackage. Delete it, or name another.")


def _copy(path: Path, output: Output) -> None:
    with path.open("rb") as made, output.writing() as file:
        shutil.copyfileobj(made, file)
