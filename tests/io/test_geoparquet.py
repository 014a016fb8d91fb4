"""Geometry columns, and what becomes of their types and metadata."""

import json

import duckdb
import geopandas as gpd
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from command import FIXTURES

from dbscan_cli import cluster


def frame(coords, crs):
    return gpd.GeoDataFrame({"n": range(len(coords))}, geometry=shapely.points(coords), crs=crs)


def geometry_type(path):
    return next(column.logical_type.type for column in pq.ParquetFile(path).schema if column.name in ("geometry", "g"))


def test_version_1_1_stays_plain_bytes(shell):
    shell(f"cluster {FIXTURES}/geopandas-1.1.parquet --eps 100m -o out.parquet")
    given, written = gpd.read_parquet(FIXTURES / "geopandas-1.1.parquet"), gpd.read_parquet(shell / "out.parquet")
    assert geometry_type(shell / "out.parquet") == "NONE" and len(pl.read_parquet(shell / "out.parquet")) == len(given)
    assert written.geometry.equals(given.geometry) and written.crs == given.crs
    assert duckdb.read_parquet(str(shell / "out.parquet")).types[0].id == "geometry"


def test_geography_from_spark_is_on_the_globe_and_keeps_its_type(shell):
    report = shell(f"cluster {FIXTURES}/spark-geography.parquet --eps 50m -o out.parquet --report -").json
    assert report["metric"] == "haversine" and geometry_type(shell / "out.parquet") == "GEOGRAPHY"


def test_inputs_in_different_crss_are_refused(shell):
    for zone in (32, 33):
        frame([[500_000, 5e6]], f"EPSG:326{zone}").to_parquet(shell / f"{zone}.parquet")
    for options in ("", "--scheduler local -o parts"):
        shell.fails(f"cluster 32.parquet 33.parquet --eps 1 {options}", "", 1, "zone 33N", "zone 32N")


def test_the_bounds_and_types_are_those_of_all_inputs(shell):
    frame([[8, 50]], "EPSG:4326").to_parquet(shell / "a.parquet")
    gpd.GeoDataFrame({"n": [1]}, geometry=[shapely.MultiPoint([[20, 40]])], crs="OGC:CRS84").to_parquet(shell / "b.pq")
    shell("cluster a.parquet b.pq --eps 1km -o out.parquet")
    column = json.loads(pq.read_metadata(shell / "out.parquet").metadata[b"geo"])["columns"]["geometry"]
    assert (column["bbox"], column["geometry_types"]) == ([8, 40, 20, 50], ["MultiPoint", "Point"])


@pytest.mark.parametrize(
    "encoding", [{}, {"geometry_encoding": "geoarrow"}, {"geometry_encoding": "geoarrow", "interleaved": False}]
)
@pytest.mark.parametrize("shape", [shapely.Point, lambda x, y: shapely.MultiPoint([[x, y]])])
def test_points_in_every_layout(encoding, shape):
    shapes = [shape(8, 50), shape(8, 50.0001), shape(50, 8), None]
    table = pa.table(gpd.GeoDataFrame({"n": [1, 5, 9, 1]}, geometry=shapes, crs=4326).to_arrow(**encoding))
    result = cluster(table, eps="12m", min_samples=2, on_invalid="skip")
    assert result.table["cluster"].to_pylist() == [0, 0, -1, None]


def test_a_stray_z_is_left_out():
    shapes = [shapely.Point(0, 0), shapely.Point(0, 0.5, 99), shapely.Point(9, 9)]
    with pytest.warns(UserWarning, match="Only 1 of 3"):
        assert cluster(gpd.GeoDataFrame(geometry=shapes), eps=1, min_samples=2).labels.tolist() == [0, 0, -1]


def test_a_geodataframe_is_clustered_by_its_active_geometry():
    given = frame([[8, 50], [8, 50.0001], [9, 9]], 4326).assign(x=[0, 50, 0], y=0)
    given["area"] = gpd.GeoSeries([shapely.box(0, 0, 1, 1)] * 3)
    result = cluster(given, eps="12m", min_samples=2)
    assert result.labels.tolist() == [0, 0, -1] and result.table.crs == given.crs


def test_geometry_passes_between_parquet_arrow_and_gis(shell):
    given = frame(np.array([[500_000.1, 5e6], [500_001, 5e6]]), 32632)
    given.to_parquet(shell / "0.parquet", geometry_encoding="geoarrow")
    for number, (source, target) in enumerate([("0.parquet", "1.fgb"), ("1.fgb", "2.arrow"), ("2.arrow", "3.parquet")]):
        shell(f"cluster {source} --eps 5m -m 2 --label-column run{number} -o {target}")
    written = [pyogrio.read_dataframe(shell / "1.fgb"), gpd.read_feather(shell / "2.arrow")]
    for found in (*written, gpd.read_parquet(shell / "3.parquet")):
        assert found.crs == given.crs and found.geometry.equals(given.geometry)
    assert pl.read_parquet(shell / "3.parquet")["run2"].to_list() == [0, 0]
