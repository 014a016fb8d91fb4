"""Writes a layer. GDAL makes the files in a private folder, and they are copied from there to the outputs."""

import shutil
from pathlib import Path
from typing import Any

import pyarrow as pa

from dbscan_cli.errors import DataError, either
from dbscan_cli.geo.crs import LON_LAT, parsed
from dbscan_cli.io.columnar.geometry import Geometries, layer_parts, plain_points, shapes_of, type_names, with_shapes
from dbscan_cli.io.columnar.metadata import FEATURE_ID_KEY
from dbscan_cli.io.files.outputs import Output
from dbscan_cli.io.formats import FLATGEOBUF, GEOPACKAGE, SHAPEFILE, FileFormat
from dbscan_cli.io.formats.gis.fields import fitted
from dbscan_cli.io.formats.gis.gdal import gdal_messages
from dbscan_cli.io.targets import Target

_DRIVERS = {GEOPACKAGE: "GPKG", SHAPEFILE: "ESRI Shapefile", FLATGEOBUF: "FlatGeobuf"}
_SIDECARS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj")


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
        own_ids = (attributes.schema.metadata or {}).get(FEATURE_ID_KEY, b"").decode()
        settings = {"FID": own_ids or _unused("fid", layer), "GEOMETRY_NAME": geometry_name}
    elif written is FLATGEOBUF:
        settings = {"SPATIAL_INDEX": "NO"}  # an index would reorder the rows
    with output.scratch_folder() as folder:
        path = folder.absolute() / f"layer{written.suffixes[0]}"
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
            _copy_sidecars(path, output)
        elif written is GEOPACKAGE:
            _refuse_if_open(output)
        _copy(path, output)


def _for_gdal(crs: str | None) -> str | None:
    """Returns the CRS as WKT. GIS programs know longitude and latitude best as EPSG:4326."""
    if crs is None:
        return None
    return parsed("EPSG:4326" if parsed(crs) == parsed(LON_LAT) else crs).to_wkt()


def _layer_name(output: Output) -> str:
    """Returns the file's stem, unless GeoPackage would refuse it."""
    stem = output.path.stem
    return stem if stem.isprintable() and stem[:1].isalnum() and not stem.startswith(("gpkg", "sqlite_")) else "layer"


def _unused(name: str, data: pa.Table) -> str:
    taken = {other.casefold() for other in data.column_names}
    while name in taken:
        name += "_"
    return name


def _of_one_type(wkb: pa.ChunkedArray, written: FileFormat) -> tuple[pa.ChunkedArray, str]:
    """Returns the geometries and the layer's type. Polygons among multipolygons become such too."""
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
    return wkb, names[0] if len(names) == 1 else "Unknown"


def _refuse_if_open(output: Output) -> None:
    """Fails if SQLite has a log for the file that is replaced, since it would apply that to the new one."""
    if Path(f"{output.path}-wal").exists():
        raise DataError(f"Cannot write {output.name}: another program has it open. Close it, or name another file.")


def _copy_sidecars(path: Path, output: Output) -> None:
    """Copies a Shapefile's other files. Those of an older one, such as its CRS or index, must not stay."""
    for suffix in _SIDECARS:
        named, other = (suffix.upper(), suffix) if output.path.suffix.isupper() else (suffix, suffix.upper())
        if path.with_suffix(suffix).exists():
            _copy(path.with_suffix(suffix), output.companion(named))
        else:
            output.outdates(named)
            output.outdates(other)


def _copy(path: Path, output: Output) -> None:
    with path.open("rb") as made, output.writing() as file:
        shutil.copyfileobj(made, file)
