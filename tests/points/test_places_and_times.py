import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from command import SAMPLES, table_of
from sklearn.cluster import DBSCAN

NEAR = table_of("lat,lon", "48,11", "48.0009,11")  # 100.08 m apart


def test_real_towns_have_scikit_learns_labels(shell):
    towns = np.radians(pd.read_csv(SAMPLES / "towns.csv")[["latitude", "longitude"]])
    expected = DBSCAN(25 / 6371.0088, min_samples=4, metric="haversine").fit_predict(towns)
    assert shell("cluster sample_data/towns.csv --eps 25km -m 4 --border first").labels == expected.tolist()


@pytest.mark.parametrize(
    ("short", "long"), [("100m", "101 M"), ("0.1km", "0.101km"), ("0.062mi", "0.063mi"), ("328ft", "329ft")]
)
def test_units(shell, short, long):
    assert [shell(f"cluster --eps '{eps}' -m 2", NEAR).labels for eps in (short, long)] == [[-1, -1], [0, 0]]


def test_what_is_refused_with_degrees(shell):
    shell.fails("cluster --eps 0.1", NEAR, 2, "km", "--metric euclidean")
    shell.fails("cluster --eps 1m --scale standard", NEAR, 2, "--scale")
    shell.fails("cluster --eps 1m --lat b --lon a", "a,b\n37.7,-122.4\n", 1, "line 2", "swapped")


@pytest.mark.parametrize(("crs", "eps"), [({}, "101m"), ({"crs": {"type": "ProjectedCRS"}}, "0.001")])
def test_geoparquet(shell, crs, eps):
    geo = {"primary_column": "geom", "columns": {"geom": {"encoding": "WKB", "geometry_types": ["Point"], **crs}}}
    shapes = shapely.to_wkb([shapely.Point(111, 48), shapely.Point(111, 48.0009), None, shapely.Point(0, 0)])
    shell.write(
        "in.parquet",
        pa.table({"height": [1, 2, 3, 4], "geom": shapes}).replace_schema_metadata({"geo": json.dumps(geo)}),
    )
    assert shell(f"cluster in.parquet --eps {eps} -m 2 --on-invalid skip").labels == [0, 0, None, -1]


def test_hulls_and_centres_anywhere_on_the_globe(shell):
    clusters = [
        [(10, 20), (10, 20)],
        [(20, 20), (20, 20.1), (20, 20.2)],
        [(30, 20), (30.1, 20), (30, 20.1)],
        [(-17, 179.9), (-17, -179.9), (-16.9, 179.9), (-16.9, -179.9)],
        [(89.9, 0), (89.9, 120), (89.9, -120)],
    ]
    shell(
        "cluster --eps 30km -m 2 --cluster-table t.geojson",
        table_of("lat,lon", *(point for points in clusters for point in points)),
    )
    features = json.loads((shell / "t.geojson").read_text())["features"]
    hulls = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert [hull.geom_type for hull in hulls] == ["Point", "LineString", "Polygon", "MultiPolygon", "Polygon"]
    for hull, points in zip(hulls, clusters, strict=True):
        assert hull.is_valid and all(hull.distance(shapely.Point(lon, lat)) < 1e-9 for lat, lon in points)
    assert hulls[2].exterior.is_ccw and hulls[3].area == pytest.approx(0.02)
    across, polar = (feature["properties"] for feature in features[3:])
    assert (abs(across["center_lon"]), across["min_lon"], across["max_lon"]) == pytest.approx((180, 179.9, -179.9))
    assert (polar["center_lat"], polar["radius"]) == pytest.approx((90, 11119.5), rel=1e-5)


def test_a_long_strip_is_no_cap(shell):
    shell(
        "cluster --eps 200km -m 2 --cluster-table t.geojson",
        table_of("lat,lon", *((10 + lon % 2, lon) for lon in range(-100, 101))),
    )
    assert shapely.from_geojson((shell / "t.geojson").read_text()).bounds == (-100, 10, 100, 11)


def test_the_cluster_table(shell):
    table = table_of("van,t,x", "007,5,1", "007,6,2", "007,7,6", "7,5,1", " 7 ,9,2", "007,99,1", "007,x,1")
    result = shell(
        "cluster --by van --time t --time-eps 4 --eps 9 -m 2 --on-invalid skip -o /dev/null --cluster-table -", table
    )
    assert result.out.decode().splitlines() == [
        "cluster,van,size,core,representative_row,radius,center_x,min_x,max_x,start,end",
        "0,007,3,3,2,3,3,1,6,5,7",
        "1,7,2,2,4,0.5,1.5,1,2,5,9",
    ]


# The first two are five minutes apart, and the third is a second more from the second.
SPELLINGS = {
    "ISO": ["2024-01-31T23:55:00", "2024-02-01 00:00", "2024-02-01T00:05:01"],
    "offsets": ["2024-02-01T00:55:00+01:00", "2024-02-01T00:00:00Z", "2024-01-31T19:05:01-0500"],
    "day first": ["31.01.2024 23:55", "01.02.2024 00:00", "01.02.2024 00:05:01"],
    "all of one shape": ["31/01/2024 23:55:00.0 +01", "01/02/2024 00:00:00.0 +01", "01/02/2024 00:05:00.1 +01"],
    "month first": ["1/31/2024 11:55 PM", "2/1/2024", "2/1/2024 12:05:01 am"],
    "mixed": ["31 Jan 2024 23:55", "2024/02/01", '"Thu, February 1, 2024 00:05:00.5"'],
    "ISO's basic form": ["20240131T235500Z", "20240201T000000Z", "20240201T000501Z"],
    "ctime": ["Wed Jan 31 23:55:00 2024", "Thu Feb  1 00:00:00 2024", "Thu Feb  1 00:05:01 2024"],
    "a clock alone": ["09:55", "10:00:00", "10:05:01"],
}
WITHIN = "cluster --eps 1 -m 2 --time t --time-eps 5min"


@pytest.mark.parametrize("times", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_of_time(shell, times):
    assert shell(WITHIN, table_of("x,t", *((0, time) for time in times))).labels == [0, 0, -1]


def test_day_and_month_are_never_guessed(shell):
    table = table_of("x,t", "0,01/02/2024", "0,02/02/2024")
    shell.fails(WITHIN, table, 1, "line 2", "'01/02/2024'", "--time-format")
    for time_format, labels in (("day-first", [0, 0]), ("month-first", [-1, -1]), ("%d/%m/%Y", [0, 0])):
        assert shell(f"{WITHIN} --time-eps 1d --time-format {time_format}", table).labels == labels
    assert shell(f"{WITHIN} --time-format %d/%m/%Y", table + "0,2024-02-01T00:01Z\n").labels == [0, -1, 0]
    assert shell(f"{WITHIN} --time-eps 1d --time-format year-first", "x,t\n0,20240131\n0,20240201\n").labels == [0, 0]
    shell.fails(f"{WITHIN} --time-format %H:%M", "x,t\n0,10:00\n0,now\n", 1, "'now'")
    shell.fails(WITHIN, table_of("x,t", "0,13/02/2024", "0,02/13/2024"), 1, "another order")
    shell.fails(WITHIN, table_of("x,t", "0,2024-01-01T00:00+01:00", "0,2024-01-01T00:00"), 1, "line 3", "offset")
    shell.fails(WITHIN, table_of("x,t", "0,2024-01-01", "0,soon"), 1, "line 3", "'soon'")


@pytest.mark.parametrize(("unit", "per_second"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_parquet_timestamps_are_exact_to_the_tick(shell, unit, per_second):
    start, gap = 1_700_000_000 * per_second + 1, 300 * per_second
    shell.write(
        "in.parquet",
        {"x": [0] * 4, "t": pa.array([start, start + gap, start + 2 * gap + 1, 0], pa.timestamp(unit, "UTC"))},
    )
    assert shell(f"{WITHIN} in.parquet").labels == [0, 0, -1, -1]


def test_dates_and_numbers_as_time(shell):
    shell.write("in.parquet", {"x": [0] * 3, "t": [datetime.date(2024, 1, day) for day in (1, 2, 4)]})
    assert shell(f"{WITHIN} in.parquet --time-eps 1d").labels == [0, 0, -1]
    numbers = table_of("x,t", "0,0.3", "0,0.4", "0,0.51")
    assert shell(f"{WITHIN} --time-eps 0.1", numbers).labels == [0, 0, -1]
    shell.fails(WITHIN, numbers, 2, "bare number")
    shell.fails(f"{WITHIN} in.parquet --time-eps 5", "", 2, "needs a unit")


def test_weights(shell):
    assert shell("cluster --eps 1 -m 1 --weight w", table_of("x,w", *["0,0.1"] * 10, "1,0", "9,0")).labels == [
        0
    ] * 11 + [-1]
    shell.fails("cluster --eps 1 --weight w --on-invalid skip", "x,w\n0,-1\n", 1, "line 2", "negative")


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
