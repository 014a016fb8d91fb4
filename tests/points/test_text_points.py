import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from command import FIXTURES, table_of

VECTORS = [[1.0, 0.0, 1e-05], [2.0, -0.01, 0.0], [0.0, 1.0, 0.0]]
SPELLINGS = [
    str,
    lambda vector: json.dumps(vector, separators=(",", ":")),
    lambda vector: np.array2string(np.array(vector), max_line_width=20),
    lambda vector: "[" + ", ".join(f"np.float32({value})" for value in vector) + "]",
]
COSINE = "--metric cosine --eps 0.01 -m 2"


def test_embeddings_that_pandas_saved_as_csv(shell):
    result = shell(
        f"cluster {FIXTURES / 'vector-text.csv'} --metric cosine --eps 0.03 -m 2 --only representative,noise"
    )
    assert len(result.rows) == 7


@pytest.mark.parametrize("spell", SPELLINGS)
def test_spellings_of_vectors(shell, spell):
    table = pd.DataFrame({"tokens": [7, 9, 8], "v": map(spell, VECTORS)})
    assert shell(f"cluster {COSINE}", table.to_csv()).labels == [0, 0, -1]


def test_mixed_and_invalid_vectors_in_parquet_text(shell):
    cells = [spell(VECTORS[0]) for spell in SPELLINGS] * 2 + ["[1, 0]", "[1,, 0]", "[1, 0, x]", "[1, 0, 0", "[]", None]
    shell.write("in.parquet", {"tokens": [7] * len(cells), "v": cells})
    shell.fails(f"cluster in.parquet {COSINE}", "", 1, "row 9", "list of 3")
    assert shell(f"cluster in.parquet {COSINE} --on-invalid skip").labels == [0] * 8 + [None] * 6


@pytest.mark.parametrize("cell", [str(np.arange(2000) / 7), "[0.12, 0.34, 0.5..."])
def test_a_vector_cut_short_is_an_error(shell, cell):
    table = pd.DataFrame({"tokens": [7, 9], "v": [cell] * 2}).to_csv()
    shell.fails("cluster --eps 1 --on-invalid skip", table, 1, "line 2", "'...'")


def test_cosine_needs_more_than_one_column(shell):
    shell.fails("cluster --metric cosine --eps 0.1", "text,tokens\na,7\nb,9\n", 2, "'tokens'", "-c")
    shell.fails("cluster --metric cosine --eps 0.1 -c v", "v\n[7]\n[9]\n", 2, "'v'", "-c")


def test_wkt_points(shell):
    report = shell.report(f"cluster {FIXTURES / 'wkt-points.csv'} --eps 50m")
    assert (report["columns"], report["metric"], report["clusters"], report["noise"]) == (["geom"], "haversine", 2, 0)


def test_wkt_that_is_not_in_degrees(shell):
    cells = ["POINT Z (500000 4e6 1)", "point(500000 4000000 2)", "POINT ZM (500000 4e6 9 1)", "POINT M (500000 4e6 1)"]
    table = table_of("geom", *cells, "POINT EMPTY")
    assert shell("cluster --eps 1 -m 2 --on-invalid skip", table).labels == [0, 0, -1, None, None]
    assert shell.report("cluster --eps 1", "n,geom\n1,SRID=3857;POINT(1 2)\n")["metric"] == "euclidean"
    assert shell.report("cluster --eps 1 --metric euclidean", "geom\nPOINT Z (1 2 3)\n")["dimensions"] == 3


def test_a_model_from_parquet_labels_the_text_forms(shell):
    shell.write("vectors.parquet", {"v": pa.array(VECTORS, pa.list_(pa.float32()))})
    shell(f"cluster vectors.parquet {COSINE} --save-model v.model")
    assert shell("predict v.model", pd.DataFrame({"v": VECTORS}).to_csv()).labels == [0, 0, -1]

    shapes = [shapely.Point(111, 48), shapely.Point(111, 48.0009), shapely.Point(48, 11)]
    geo = json.dumps({"columns": {"geom": {"encoding": "WKB"}}})
    shell.write("points.parquet", pa.table({"geom": shapely.to_wkb(shapes)}).replace_schema_metadata({"geo": geo}))
    shell("cluster points.parquet --eps 101m -m 2 --save-model p.model")
    assert shell("predict p.model", table_of("geom", *(shape.wkt for shape in shapes))).labels == [0, 0, -1]


@pytest.mark.parametrize("pair", ["({}, {})", "{},{}", "1 Main St\nBoston\n({}, {})"])
def test_pairs_are_latitude_first_and_the_order_is_stated(shell, pair):
    points = [(60.0001, 10.0001), (60.0001, 10.0011), (60.0011, 10.0001)]  # 56 m east, and 111 m north
    table = pd.DataFrame({"n": [7, 1, 4], "place": [pair.format(*point) for point in points]})
    result = shell("cluster -e 60m -m 2 --save-model m -q", table.to_csv(index=False))
    assert result.labels == [0, 0, -1] and "(latitude, longitude)" in result.err
    assert shell("predict m", table.to_csv(index=False)).labels == [0, 0, -1]
    table["lon_lat"] = [pair.format(lon, lat) for lat, lon in points]
    assert shell("cluster -e 60m -m 2 -c lon_lat", table.to_csv(index=False)).labels == [0, 0, -1]


def test_pairs_that_are_not_degrees(shell):
    table = table_of("n,size", '7,"(640, 480)"', '1,"(640, 481)"')
    assert shell.report("cluster -e 1", table)["columns"] == ["n"]
    assert shell("cluster -e 1 -m 2 -c size", table).labels == [0, 0]
    shell.fails("cluster -e 1m", 'place\n"(-122.4194, 37.7749)"\n', 1, "beyond", "lon_lat")
