"""The cluster table with its outlines, as geopandas reads it back."""

import geopandas as gpd
import pandas as pd
import polars as pl
import pytest
import shapely
from command import SAMPLES, table_of

from dbscan_cli import cluster

TOWNS = "cluster sample_data/towns.csv --eps 150km -m 3 --aggregate name:top -o /dev/null"


def read_layer(path):
    if path.suffix == ".csv":
        table = pd.read_csv(path)
        return gpd.GeoDataFrame(table, geometry=shapely.from_wkt(table["geometry"]), crs="OGC:CRS84")
    return (gpd.read_parquet(path) if path.suffix == ".parquet" else gpd.read_file(path)).sort_values("cluster")


@pytest.mark.parametrize(
    "name", ["t.geojson", "t.gpkg", "t.shp", "t.fgb", "t.parquet --outline tight", "t.csv --outline tight"]
)
def test_every_format_has_the_same_outlines(shell, name):
    shell(f"{TOWNS} --cluster-table {name}")
    layer = read_layer(shell / name.split()[0])
    expected = cluster(
        pd.read_csv(SAMPLES / "towns.csv"), eps="150km", min_samples=3, aggregate="name:top", outline="tight"
    ).clusters
    assert {shape.geom_type for shape in expected["geometry"]} == {"Polygon", "MultiPolygon"}  # Fiji is cut in two
    assert shapely.equals(layer.geometry.to_numpy(), expected["geometry"].to_numpy()).all() and layer.crs.is_geographic
    assert layer["area"].tolist() == pytest.approx(expected["area"].tolist())
    assert layer["name_top"].tolist() == expected["name_top"].tolist()
    if name in ("t.geojson", "t.gpkg", "t.fgb"):
        assert set(layer.geom_type) == {"MultiPolygon"}


@pytest.mark.parametrize("options", ["--eps 2 -m 1 --outline convex", "--method kmeans --n-clusters 3"])
def test_hulls_with_no_breadth_join_a_layer_of_polygons(shell, options):
    table = table_of("x,y", (0, 0), (50, 0), (51, 1), (100, 0), (101, 0), (100, 1))
    shell(f"cluster {options} --cluster-table t.gpkg", table)
    layer = read_layer(shell / "t.gpkg")
    assert set(layer.geom_type) == {"Polygon"} and layer["area"].tolist() == [0, 0, 0.5]


def test_predict_outlines_the_clusters_that_get_rows(shell):
    shell("cluster --eps 2 -m 2 --save-model m", table_of("x,y", (0, 0), (0, 1), (9, 9), (9, 10)))
    line = "predict m --outline tight --aggregate v:sum,v:top --cluster-table - -o /dev/null"
    (row,) = shell(line, table_of("x,y,v", (9, 8, 1), (10, 10, 2), (50, 50, 4))).rows
    assert (row["cluster"], row["v_sum"], row["v_top"]) == ("1", "3", "1")
    assert shapely.from_wkt(row["geometry"]).covers(shapely.MultiPoint([(9, 8), (10, 10)]))


def test_one_new_row_is_outlined_at_the_scale_of_its_hdbscan_cluster(shell):
    lattices = [(x + shift, y) for shift in (0, 100) for x in range(5) for y in range(5)]
    shell("cluster --method hdbscan --min-cluster-size 20 --save-model m", table_of("x,y", *lattices))
    (area,) = shell("predict m --outline tight --cluster-table - -o /dev/null", "x,y\n2,2\n").column("area", float)
    assert area == pytest.approx(1.2, rel=0.1)  # a disc of 0.6 times the spacing


@pytest.mark.parametrize("rows", ["", "1,2,a\n"])
@pytest.mark.parametrize("header", ["x,y,v", "lat,lon,v"])
def test_no_clusters_make_an_empty_layer(shell, header, rows):
    line = "cluster --metric euclidean --eps 1 --aggregate v:top,v:max,v:distinct,1:median,1:sum --cluster-table t.gpkg"
    shell(line, f"{header}\n{rows}")
    layer = read_layer(shell / "t.gpkg")
    assert layer.empty and {"v_top", "area"} <= set(layer.columns)


def test_outlines_keep_a_projected_crs():
    points = gpd.GeoDataFrame(geometry=gpd.points_from_xy([500_000, 500_010], [5e6, 5e6]), crs="EPSG:32632")
    points.loc[2] = shapely.Point(0, 0)
    clusters = cluster(points, eps="20m", min_samples=2, outline="tight").clusters
    assert clusters.crs == points.crs and clusters.covers(points.geometry[0]).all()
    assert clusters["area"].tolist() == pytest.approx(clusters.area.tolist())


def test_polars_gets_wkb():
    clusters = cluster(pl.DataFrame({"x": [0, 9], "y": [0, 9]}), eps=1, min_samples=1, outline="convex").clusters
    assert shapely.from_wkb(clusters["geometry"].to_numpy()).tolist() == [shapely.Point(0, 0), shapely.Point(9, 9)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--cluster-table t.geojson", "x and y"),
        ("--outline tight --cluster-table t.csv", "--outline"),
        ("--cluster-table t.laz", "only points"),
    ],
)
def test_what_has_no_outline_is_refused(shell, options, words):
    shell.fails(f"cluster sample_data/documents.parquet --eps 1 {options}", b"", 2, words)
