"""Each format in and out: against CSV, or against its library's own reading and writing plus the clustering."""

import json
import shlex
import sys

import inputs
import laspy
import numpy as np
import polars as pl
import pyogrio
import shapely
from measure import DATA, DBSCAN, side_by_side, table

ROWS = 1_000_000
GIS_ROWS = 200_000
USUAL = "--eps 0.05 -m 10"
_COPY_LAYER = (
    "import pyogrio; about, data = pyogrio.read_arrow('{0}'); "
    "pyogrio.write_arrow(data, '{1}', geometry_name=data.column_names[-1], geometry_type='Point', crs=about['crs'], "
    "layer_options={2})"
)
_COPY_SCAN = "import laspy; laspy.read('{0}').write('{1}')"


def _frame(rows):
    return pl.read_parquet(DATA / inputs.blobs(rows, "parquet"))


def _write_layer(path):
    frame = _frame(GIS_ROWS)
    wkb = shapely.to_wkb(shapely.points(frame["x"], frame["y"]))
    data = frame.drop("x", "y").with_columns(geometry=pl.Series(wkb.tolist())).to_arrow()
    pyogrio.write_arrow(data, path, geometry_name="geometry", geometry_type="Point", crs="EPSG:32632")


def _write_scan(path):
    frame, header = _frame(ROWS), laspy.LasHeader(point_format=6, version="1.4")
    header.scales = [0.0001] * 3
    las = laspy.LasData(header)
    las.xyz = np.column_stack([frame["x"], frame["y"], np.zeros(ROWS)])
    las.write(path)


def _made(name, write):
    if not (DATA / name).exists():
        write(DATA / name)
    return name


def _ours(name):
    """Returns the command that clusters a file into another of its format."""
    output = f"ours.{name.rpartition('.')[2]}"
    return f"rm -f {output}; {DBSCAN} cluster {name} {USUAL} -o {output} -q --report -"


def run_tables():
    plain = _ours(inputs.blobs(ROWS))
    files = {
        "Arrow": _made("blobs.arrow", lambda path: _frame(ROWS).write_ipc(path)),
        "JSON Lines": _made("blobs.jsonl", lambda path: _frame(ROWS).write_ndjson(path)),
    }
    rows = []
    for label, name in files.items():
        base, case = side_by_side(plain, _ours(name), budget=2)
        rows.append([label, case.seconds, case.megabytes, base.seconds, f"{case.seconds / base.seconds:.2f}x"])
    table(["1,000,000 rows", "Seconds", "MB", "CSV", "Against CSV"], rows)


def run_libraries():
    rows = []
    for suffix in ("gpkg", "shp", "fgb", "geojson", "las", "laz"):
        is_scan = suffix in ("las", "laz")
        name, copy = _made(f"points.{suffix}", _write_scan if is_scan else _write_layer), f"theirs.{suffix}"
        settings = {"SPATIAL_INDEX": "NO"} if suffix == "fgb" else {}  # as we write it, to keep the rows' order
        script = (_COPY_SCAN if is_scan else _COPY_LAYER).format(name, copy, settings)
        library, ours = side_by_side(
            f"rm -f {copy}; {shlex.join([sys.executable, '-c', script])}", _ours(name), budget=2
        )
        clustering = json.loads(ours.output)["seconds"]["cluster"]
        ratio = f"{ours.seconds / (library.seconds + clustering):.2f}x"
        rows.append([suffix, ROWS if is_scan else GIS_ROWS, ours.seconds, library.seconds, clustering, ratio])
    table(["Format", "Rows", "Seconds", "pyogrio or laspy", "Clustering", "Against their sum"], rows)


def run():
    run_tables()
    run_libraries()
