import json

import pyarrow as pa
import pyproj
import pytest
import shapely
from command import table_of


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
