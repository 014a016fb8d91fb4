import json

import numpy as np
import pyarrow as pa
import pyproj
import pytest
import shapely
from command import table_of

from dbscan_cli.api.frames import frame_for
from dbscan_cli.points.columns import ColumnOptions, select_columns
from dbscan_cli.points.points import Preprocessing, read_points
from dbscan_cli.points.profile import ColumnProfile
from dbscan_cli.points.scaling import Scale, ScaleRules


def test_weights(shell):
    assert shell("cluster --eps 1 -m 1 --weight w", table_of("x,w", *["0,0.1"] * 10, "1,0", "9,0")).labels == [
        0
    ] * 11 + [-1]
    shell.fails("cluster --eps 1 --weight w --on-invalid skip", "x,w\n0,-1\n", 1, "line 2", "negative")


@pytest.mark.parametrize(("crs", "eps"), [({}, "101m"), ({"crs": pyproj.CRS(32632).to_json_dict()}, "0.001")])
def test_geoparquet(shell, crs, eps):
    geo = {"primary_column": "geom", "columns": {"geom": {"encoding": "WKB", "geometry_types": ["Point"], **crs}}}
    shapes = shapely.to_wkb([shapely.Point(111, 48), shapely.Point(111, 48.0009), None, shapely.Point(0, 0)])
    shell.write(
        "in.parquet",
        pa.table({"height": [1, 2, 3, 4], "geom": shapes}).replace_schema_metadata({"geo": json.dumps(geo)}),
    )
    assert shell(f"cluster in.parquet --eps {eps} -m 2 --on-invalid skip").labels == [0, 0, None, -1]


def test_invalid_vectors(shell):
    shell.write(
        "in.parquet", {"v": pa.array([[1, 0], [0, 0], [2, 0], [1, 0, 0], None, [0, 1]], pa.list_(pa.float32()))}
    )
    shell.fails("cluster in.parquet --metric cosine --eps 0.1", "", 1, "row 4", "list of 2")
    assert shell("cluster in.parquet --metric cosine --eps 0.1 -m 2 --on-invalid skip").labels == [
        0,
        None,
        0,
        None,
        None,
        -1,
    ]


def test_one_row_is_left_of_each_set_of_duplicates(shell):
    titles = shell(
        "cluster sample_data/documents.parquet --metric cosine --eps 0.03 -m 2 --only representative,noise"
    ).column("title")
    assert len(titles) == len(set(titles)) == 200


def test_excluded_rows_are_neither_points_nor_invalid():
    days = ["13/01/2024", "01/13/2024", "01/02/2024", "never"]
    table = frame_for(pa.table({"x": [0, None, 2, 9], "y": [0] * 4, "w": [1, -1, 1, 1], "t": days})).table()
    table.excluded = np.array([False, True, False, True])
    points = read_points(
        table,
        select_columns(ColumnProfile(table), ColumnOptions(weight="w", time=["t"])),
        Preprocessing(ScaleRules(Scale.MINMAX)),
    )
    assert points.cloud.coords.tolist() == [[0, 0], [1, 0]]
    assert points.valid.tolist() == [True, False, True, False] and points.skipped == 0
