"""GeoJSON keeps ids, digits and the order of its features."""

import json
from decimal import Decimal

import geopandas as gpd
import pyogrio
import pyproj
import pytest
import shapely
from command import FIXTURES

ALL_CORE = "-e 1km -m 1"
POINT = '{"type":"Point","coordinates":[24.1,60.1]}'


def collection(*members):
    features = ",".join(f'{{"type":"Feature",{member},"geometry":{POINT}}}' for member in members)
    return f'{{"type":"FeatureCollection","features":[{features}]}}'


def features_of(text):
    features = json.loads(text, parse_float=Decimal)["features"]
    for feature in features:
        feature["properties"].pop("cluster", None), feature["properties"].pop("cluster_role", None)
    return features


@pytest.mark.parametrize("name", ["long-integers", "two-ids", "mixed-ids"])
def test_features_come_back_as_they_were(shell, name):
    text = (FIXTURES / "gis" / f"{name}.geojson").read_text()
    assert features_of(shell(f"cluster {ALL_CORE} --format geojson", text).out) == features_of(text)


def test_long_integers_are_distinct_groups(shell):
    result = shell(f"cluster {FIXTURES}/gis/long-integers.geojson {ALL_CORE} --by cell")
    assert sorted(result.labels) == [0, 1] and result.column("cell", int) == [
        -1234567890123456789,
        -1234567890123456788,
    ]


@pytest.mark.parametrize(
    "values",
    [
        ["0", "1"],
        ["9", "3", "3"],
        ['"17"', "17", '"a"'],
        ["123456789012345678901234567890", "1"],
        ["9007199254740993", "0.5"],
        ["900719925474099.31", "0.25"],
        ['{"a":[0.12345678901234567890123]}', '""', "true"],
        ['{"a":0.12345678901234567890123}', "{}"],
        ["0.12345678901234567890123", "1.5"],
    ],
)
def test_every_id_and_digit_is_kept(shell, values):
    text = collection(*(f'"id":{value},"properties":{{"v":{value}}}' for value in values), '"properties":{"v":null}')
    assert features_of(shell(f"cluster {ALL_CORE} --format geojson", text).out) == features_of(text)
    shell(f"cluster {ALL_CORE} -o out.parquet", text)


def test_ids_and_properties_as_columns(shell):
    text = collection('"id":17,"properties":{"id":"a","v":[1,2.5]}', '"id":"way/3","properties":{"o":{"k":1.5}}')
    shell(f"cluster {ALL_CORE} -o out.parquet", text)
    assert shell.parquet("out.parquet").select(["feature_id", "id", "v", "o"]).to_pydict() == {
        "feature_id": ["17", "way/3"],
        "id": ["a", None],
        "v": [[1, 2.5], None],
        "o": [None, '{"k":1.5}'],
    }


@pytest.mark.parametrize("suffix", ["gpkg", "geojson"])
def test_ids_do_not_reorder_the_rows(shell, suffix):
    text = collection(*(f'"id":{number},"properties":{{"n":{row}}}' for row, number in enumerate([9, 3, 5])))
    shell(f"cluster {ALL_CORE} -o out.{suffix}", text)
    result = shell(f"cluster out.{suffix} {ALL_CORE} --label-column again")
    assert result.column("n", int) == [0, 1, 2] and result.column("id", int) == [9, 3, 5]
    assert pyogrio.read_info(shell / f"out.{suffix}")["features"] == 3


@pytest.mark.parametrize("indent", [None, 1])
def test_a_single_feature(shell, indent):
    text = f'{{"type":"Feature","properties":null,"geometry":{POINT}}}'
    result = shell(f"cluster {ALL_CORE}", json.dumps(json.loads(text), indent=indent) + "\n")
    assert result.labels == [0] and shapely.from_wkt(result.column("geometry")[0]) == shapely.Point(24.1, 60.1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (collection('"properties":{}')[:-3], "line 1: this is not JSON"),
        (collection('"properties":[1]'), "row 1: a feature"),
        (collection('"properties":{"v":' + "[" * 5000 + "]" * 5000 + "}"), "nested too deeply"),
        (collection('"properties":{"v":"é"}').encode("latin-1"), "not UTF-8"),
        (collection('"properties":{}').replace("24.1", '"east"'), "row 1"),
    ],
    ids=range(5),
)
def test_bad_geojson(shell, text, words):
    shell.fails(f"cluster {ALL_CORE}", text, 1, words)


@pytest.mark.parametrize(
    ("crs", "point", "height"),
    [
        ("EPSG:2263", (1e6, 2e5, 100), 30.48006),
        ("EPSG:2263+5703", (1e6, 2e5, 100), 100),
        ("EPSG:4326+6360", (-74, 40.7, 100), 30.48006),
    ],
)
def test_heights_are_in_metres(shell, crs, point, height):
    gpd.GeoDataFrame(geometry=[shapely.Point(point)], crs=crs).to_parquet(shell / "in.parquet")
    [feature] = shell(f"cluster in.parquet {ALL_CORE} --format geojson").json["features"]
    assert feature["geometry"]["coordinates"] == pytest.approx([-74, 40.7, height], abs=0.1)


def test_geocentric_points_get_their_latitude(shell):
    point = pyproj.Transformer.from_crs(4979, 4978, always_xy=True).transform(24, 60, 50)
    gpd.GeoDataFrame(geometry=[shapely.Point(point)], crs=4978).to_parquet(shell / "in.parquet")
    [feature] = shell(f"cluster in.parquet {ALL_CORE} --format geojson").json["features"]
    assert feature["geometry"]["coordinates"] == pytest.approx([24, 60, 50])
    shell.fails(f"cluster in.parquet {ALL_CORE} -o o.csv --cluster-table c.geojson", "", 1, "geocentric")
