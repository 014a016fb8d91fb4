"""GeoJSON, GeoPackage, Shapefile and FlatGeobuf, as GDAL reads them back."""

import datetime
import json
import sqlite3
import stat
from contextlib import closing

import geopandas as gpd
import numpy as np
import polars as pl
import pyarrow as pa
import pyogrio
import pytest
import shapely
from command import FIXTURES

from dbscan_cli.diagnostics import collecting_warnings
from dbscan_cli.errors import DataError
from dbscan_cli.io.columnar.geometry import Geometries
from dbscan_cli.io.files.outputs import Outputs
from dbscan_cli.io.files.sources import Source
from dbscan_cli.io.read import read_table
from dbscan_cli.io.table import ReadOptions
from dbscan_cli.io.targets import target_for
from dbscan_cli.io.write import write_table

PAIRS = "--eps 5m -m 2"
LAYER = gpd.GeoDataFrame(
    {"name": ["Zoë", None, "c"], "x": [7, 700, 7], "y": [0.25, 0.5, None]},
    geometry=shapely.points([[500_900.5, 5e6], [500_903, 5e6], [500_000, 5e6]]),
    crs=32632,
)


def write(path, columns, shapes=None, crs="EPSG:32632"):
    """Writes a table with geometries in this process, and returns the warnings."""
    data = pa.table(columns)
    shapes = shapely.points(np.zeros((len(data), 2))) if shapes is None else np.array(shapes, object)
    outputs = Outputs({"-o": str(path)}, [], None, [])
    with outputs.opened(), collecting_warnings() as warnings:
        write_table(target_for(outputs["-o"]), data, Geometries(shapes, crs))
    return list(map(str, warnings))


def read(*paths):
    return read_table([Source(path) for path in paths], ReadOptions())


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "fgb"])
def test_a_layer_keeps_its_rows_and_crs(shell, suffix):
    LAYER.to_file(shell / f"in.{suffix}", **({"SPATIAL_INDEX": "NO"} if suffix == "fgb" else {}))
    shell(f"cluster in.{suffix} {PAIRS} -o out.{suffix}")
    written = gpd.read_file(shell / f"out.{suffix}")
    assert written[LAYER.columns].equals(gpd.read_file(shell / f"in.{suffix}")) and written.crs == LAYER.crs
    assert written["cluster"].tolist() == [0, 0, -1] and not [name for name in shell.files() if name.startswith(".")]


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "fgb"])
def test_rows_without_a_geometry_are_read_back(tmp_path, suffix):
    shapes = [shapely.Point(1, 2), None, shapely.Point(3, 4), None]
    write(tmp_path / f"out.{suffix}", {"v": [1, 2, 3, 4]}, shapes)
    written = read(tmp_path / f"out.{suffix}").typed()
    assert shapely.from_wkb(written.columns[-1].to_pylist()).tolist() == shapes


def test_a_model_fits_a_layer_whatever_its_format_calls_the_geometry(shell):
    LAYER.to_file(shell / "in.gpkg")
    LAYER[["geometry"]].to_parquet(shell / "in.parquet")
    shell(f"cluster in.gpkg {PAIRS} --track ids.model")
    for command in ("predict ids.model", "cluster --track ids.model"):
        shell(f"{command} in.parquet -o out.csv")
        assert pl.read_csv(shell / "out.csv")["cluster"].to_list() == [0, 0, -1]


def test_a_feature_on_each_line_is_not_taken_for_vectors(shell):
    line = json.dumps({"type": "Feature", "geometry": {"type": "Point", "coordinates": [8.5, 50]}}) + "\n"
    shell.fails("cluster --eps 1", line * 3, 2, "FeatureCollection")


def test_geojson_through_pipes_keeps_ids_and_values(shell):
    features = [
        {
            "geometry": {"type": "Point", "coordinates": [8.000000000000002, 50]},
            "id": number,
            "properties": {"at": "2024-01-02T03:04:05+01:00", "more": {"a": [1]}},
            "type": "Feature",
        }
        for number in (7, 3)
    ]
    written = shell(
        f"cluster {PAIRS} --format geojson", json.dumps({"features": features, "type": "FeatureCollection"})
    )
    for feature in features:
        feature["properties"] |= {"cluster": 0, "cluster_role": "core"}
    assert written.json["features"] == features


def test_geojson_with_odd_members(shell):
    point = {"type": "Point", "coordinates": [500_000, 5e6]}
    features = [{"type": "Feature", "geometry": point, "properties": {"v": value}} for value in ("a", 1, [2], None)]
    crs = {"type": "name", "properties": {"name": "EPSG:32632"}}
    collection = {"crs": crs, "features": features, "type": "FeatureCollection"}
    written = shell(f"cluster {PAIRS} --format geojson", json.dumps(collection, indent=1)).json["features"]
    assert [feature["properties"]["v"] for feature in written] == ["a", 1, [2], None]
    assert written[0]["geometry"]["coordinates"][0] == pytest.approx(9)
    collection["crs"] = {"properties": {"href": "data.crs"}, "type": "link"}
    with pytest.raises(DataError, match="as a link"):
        read(shell / shell.write("linked.geojson", json.dumps(collection)))


def test_a_geopackage_keeps_its_ids_and_is_not_written_over(shell):
    LAYER.assign(fid=[5, 8, 20]).to_file(shell / "in.gpkg", layer="wells")
    gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=4326).to_file(shell / "in.gpkg", layer="fields")
    shell(f"cluster {PAIRS} --only core -o out.gpkg", (shell / "in.gpkg").read_bytes())
    assert gpd.read_file(shell / "out.gpkg", fid_as_index=True).index.tolist() == [5, 8]
    shell.fails(f"cluster in.gpkg {PAIRS} -o in.gpkg", "", 2, "Writing over in.gpkg")
    shell.fails(f"cluster in.gpkg {PAIRS} --cluster-table in.gpkg", "", 2, "overwrite the input")
    assert shell(f"cluster in.gpkg {PAIRS}").column("geom")[0] == "POINT (500900.5 5000000)"
    LAYER.to_file(shell / "in.gpkg", layer="pumps")
    with pytest.raises(DataError, match="several layers: wells, pumps"):
        read(shell / "in.gpkg")


def test_rows_of_any_table_become_points(shell):
    content = "fid,lat,lon\na,50,350\na,,8\n"
    shell(f"cluster {PAIRS} --on-invalid skip -o out.gpkg", content)
    written = gpd.read_file(shell / "out.gpkg")
    assert written.geometry.tolist() == [shapely.Point(-10, 50), None] and written.crs == "EPSG:4326"
    assert written["fid"].tolist() == ["a", "a"]
    shell.fails("cluster --eps 1 -o one.fgb", "v\n1.5\n", 2, "needs latitude and longitude")


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "fgb", "geojson", "parquet", "arrow", "csv", "jsonl"])
def test_outlines_in_every_format(tmp_path, suffix):
    box = shapely.box(500_000.1 + 0.2, 5e6, 500_100, 5e6 + 100)
    shapes = gpd.GeoSeries([box, shapely.MultiPolygon([box, shapely.box(4e5, 5e6, 4.1e5, 5.1e6)])], crs=32632)
    path = tmp_path / f"out.{suffix}"
    assert not write(path, {"size": [3, 4]}, list(shapes))
    if suffix in ("csv", "jsonl"):
        table = pl.read_csv(path) if suffix == "csv" else pl.read_ndjson(path)
        found = gpd.GeoSeries.from_wkt(table["geometry"].to_list(), crs=32632)
    else:
        found = {"parquet": gpd.read_parquet, "arrow": gpd.read_feather}.get(suffix, gpd.read_file)(path).geometry
    expected = shapes.to_crs(4326) if suffix == "geojson" else shapes
    assert found.crs == expected.crs and found.geom_equals(expected).all()
    if suffix == "parquet":
        assert pl.read_parquet(path)["size"].to_list() == [3, 4]


def test_geojson_is_cut_at_the_antimeridian_and_covers_a_pole(tmp_path):
    write(tmp_path / "across.geojson", {"n": [1]}, [shapely.box(7e5, 0, 9e5, 1e5)], "EPSG:32660")
    write(tmp_path / "pole.geojson", {"n": [1]}, [shapely.Point(0, 0).buffer(1e5)], "EPSG:3995")
    across, cap = (gpd.read_file(tmp_path / f"{name}.geojson").geometry[0] for name in ("across", "pole"))
    assert across.is_valid and across.geom_type == "MultiPolygon" and across.area == pytest.approx(1.62, abs=0.02)
    assert cap.is_valid and cap.bounds == pytest.approx((-180, 89.08, 180, 90), abs=0.01)


@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
def test_a_type_that_gdal_would_change_is_written_as_text(tmp_path, suffix):
    noon = datetime.datetime(2024, 1, 2, 12)
    columns = {"Big": pa.array([2**64 - 1], pa.uint64()), "big": [[1, 2]], "fine": [noon.replace(microsecond=1)]}
    warnings = write(tmp_path / f"out.{suffix}", columns | {"at": [noon]})
    row = pyogrio.read_dataframe(tmp_path / f"out.{suffix}").iloc[0].to_dict()
    assert list(row.values())[:4] == [str(2**64 - 1), "[1,2]", "2024-01-02 12:00:00.000001", noon]
    assert "big as big_2" in warnings[0]


@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
def test_times_are_read_with_a_zone_only_if_they_have_one(tmp_path, suffix):
    noon = datetime.datetime(2024, 1, 2, 12)
    times = {"local": noon, "zoned": noon.replace(tzinfo=datetime.UTC)}
    LAYER.assign(**times).to_file(tmp_path / f"in.{suffix}")
    assert read(tmp_path / f"in.{suffix}").typed().select(list(times)).to_pylist()[0] == times


def test_what_a_shapefile_cuts_is_said_or_refused(tmp_path):
    columns = {"cluster_role": ["core"], "cluster_ro": [1], "größenklasse": [1e-20]}
    rounded, renamed = write(tmp_path / "out.shp", columns)
    assert "größenklasse" in rounded and "cluster_role as cluster__2, größenklasse as größenkl" in renamed
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for value in ("é" * 128, "a\0b", 10**18, 1e30):
        with pytest.raises(DataError, match=r"'v' has .* in row 2"):
            write(tmp_path / "out.shp", {"v": [None, value]})
    with pytest.raises(DataError, match="'v' has an infinite value"):
        write(tmp_path / "out.shp", {"v": [np.inf]})
    with pytest.raises(DataError, match="one type of geometry"):
        write(tmp_path / "out.shp", {"v": [1, 2]}, [shapely.Point(0, 0), shapely.box(0, 0, 1, 1)])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.posix
def test_a_shapefile_replaces_all_of_the_old_one_and_stays_private(tmp_path):
    LAYER.to_file(tmp_path / "out.shp", SPATIAL_INDEX="YES")
    (tmp_path / "out.cpg").unlink()
    for path in tmp_path.iterdir():
        path.chmod(0o600)
    write(tmp_path / "out.shp", {"v": [1]}, crs=None)
    modes = {path.suffix: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == dict.fromkeys([".shp", ".shx", ".dbf", ".cpg"], 0o600)


def test_a_shapefile_does_not_appear_if_one_of_its_files_cannot(shell):
    (shell / "out.prj").mkdir()
    shell.fails(f"cluster {PAIRS} -o out.shp", "lat,lon\n1,2\n", 1, "out.prj")


@pytest.mark.parametrize("name", ["in.gpkg", "in.fgb", "in.geojson", "in.shp", "in.dbf", "in.shx"])
def test_a_file_that_is_cut_off(tmp_path, name):
    path = tmp_path / name.replace("dbf", "shp").replace("shx", "shp")
    LAYER.sample(300, replace=True, random_state=0).to_file(path, index=False)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 9 // 10])
    with pytest.raises(DataError, match=path.name):
        read(path)


def test_layers_that_are_refused(shell):
    LAYER.to_file(shell / "a.shp")
    LAYER.to_crs(32633).to_file(shell / "b.shp")
    with pytest.raises(DataError, match="same CRS"):
        read(shell / "a.shp", shell / "b.shp")
    (shell / "b.dbf").unlink()
    with pytest.raises(DataError, match=r"lacks its \.dbf"):
        read(shell / "b.shp")
    LAYER.set_geometry(LAYER.buffer(1)).to_file(shell / "areas.fgb")
    shell.fails(f"cluster areas.fgb {PAIRS}", "", 1, "row 1", "'POLYGON", "is not a point")


def test_a_missing_extra(shell):
    script = (
        "import sys; sys.modules['pyogrio'] = sys.modules['laspy'] = None; from dbscan_cli.__main__ import main; main()"
    )
    command = f'python -c "{script}" cluster --eps 1 -q'
    assert "pip install '.[geo]'" in shell.bash(f"{command} sample_data/moons.csv -o a.gpkg", code=1).err
    assert "pip install '.[lidar]'" in shell.bash(f"{command} sample_data/site.laz", code=1).err
    shell.bash(f"{command} sample_data/moons.csv -o a.geojson")
    assert len(gpd.read_file(shell / "a.geojson")) == 1040


def test_lengths_work_in_the_other_commands(shell):
    gpd.GeoDataFrame(geometry=shapely.points([[1e6, 2e5], [1e6 + 100, 2e5]]), crs=2263).to_parquet(shell / "in.parquet")
    runs = shell("compare in.parquet --eps 30m,31m -m 2 -q --report - -o /dev/null").json["runs"]
    assert [run["clusters"] for run in runs] == [0, 1]
    shell("kdist in.parquet --eps 31m -m 2")


def test_rows_become_points_in_the_other_commands(shell):
    shell("kdist -m 2 -o near.geojson", "lat,lon\n50,8\n51,8\n")
    shell("compare --eps 1,2 --labels-output runs.geojson", "x,y\n50,8\n51,8\n")
    assert [len(gpd.read_file(shell / name)) for name in ("near.geojson", "runs.geojson")] == [2, 2]


def geopackage_with_other_content(path):
    LAYER.to_file(path, layer="wells")
    LAYER.to_file(path, layer="CITY")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE notes AS SELECT CAST('keep me' AS TEXT) AS note")


@pytest.mark.parametrize(("options", "rows"), [("-o city.gpkg", 3), ("-o o.csv --cluster-table city.gpkg", 1)])
def test_a_geopackage_keeps_its_other_layers_and_tables(shell, options, rows):
    geopackage_with_other_content(shell / "city.gpkg")
    for _ in range(2):
        shell(f"cluster {PAIRS} {options}", "lat,lon\n" + "50,8\n" * 3)
    assert sorted(pyogrio.list_layers(shell / "city.gpkg")[:, 0]) == ["city", "notes", "wells"]
    assert gpd.read_file(shell / "city.gpkg", layer="wells").equals(LAYER)
    assert gpd.read_file(shell / "city.gpkg", layer="city")["cluster"].tolist() == [0] * rows
    assert gpd.read_file(shell / "city.gpkg", layer="notes")["note"].tolist() == ["keep me"]


def test_a_geopackage_is_unchanged_if_the_run_fails(shell):
    geopackage_with_other_content(shell / "city.gpkg")
    before = (shell / "city.gpkg").read_bytes()
    shell.fails(f"cluster {PAIRS} -o city.gpkg --report /dev/full", "lat,lon\n50,8\n", 1, "/dev/full")
    assert (shell / "city.gpkg").read_bytes() == before
    for damaged in (b"some text", before[:5000]):
        shell.write("city.gpkg", damaged)
        shell.fails(f"cluster {PAIRS} -o city.gpkg", "lat,lon\n50,8\n", 1, "not a valid GeoPackage")
        assert (shell / "city.gpkg").read_bytes() == damaged
    shell(f"cluster {PAIRS} -o {shell.write('empty.gpkg', '')}", "lat,lon\n50,8\n")


def test_a_geopackage_with_only_tiles_keeps_them(shell):
    LAYER.to_file(shell / "map.gpkg", layer="tiles", SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(shell / "map.gpkg")) as database:
        database.executescript("UPDATE gpkg_contents SET data_type = 'tiles'; DELETE FROM gpkg_geometry_columns")
    shell(f"cluster {PAIRS} -o map.gpkg", "lat,lon\n50,8\n")
    with closing(sqlite3.connect(shell / "map.gpkg")) as database:
        assert database.execute("SELECT count(*) FROM tiles").fetchone() == (3,)


@pytest.mark.filterwarnings("ignore:Measured")
@pytest.mark.parametrize("suffix", ["shp", "gpkg", "fgb", "csv", "geojson"])
def test_m_values_are_kept(shell, suffix):
    shell(f"cluster {FIXTURES}/gis/measures.shp -e 1km -m 1 -o out.{suffix}")
    if suffix == "geojson":
        assert gpd.read_file(shell / "out.geojson")["m"].tolist() == [7, 7]
    elif suffix == "csv":
        assert pl.read_csv(shell / "out.csv")["geometry"][0] == "POINT ZM (500000 4800000 5 7)"
    else:
        shapes = shapely.from_wkb(pyogrio.read_arrow(shell / f"out.{suffix}")[1].columns[-1].to_pylist())
        assert shapely.get_m(shapes).tolist() == [7, 7] and shapely.get_z(shapes).tolist() == [5, 5]


def test_deleted_records_of_a_shapefile_are_not_rows(shell):
    assert shell(f"cluster {FIXTURES}/gis/deleted-record.shp -e 1km -m 1").column("n") == ["a", "c"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("data.dbf -o data.shp", "overwrite the input data.dbf"),
        ("data.dbf -o o.csv --cluster-table data.shp", "overwrite the input data.dbf"),
        ("in.shp -o in.dbf --format csv", "overwrite the input in.dbf"),
        ("in.shp -o o.csv --report in.prj", "overwrite the input in.prj"),
        ("in.shp -o out.shp --report out.prj", "both go to out.prj"),
        ("in.shp -o out.shp --cluster-table out.SHP", "both go to out."),
    ],
)
def test_sidecars_are_protected_like_any_file(shell, line, words):
    shell.write("data.dbf", "lat,lon\n50,8\n")
    LAYER.to_file(shell / "in.shp")
    shell.fails(f"cluster {line} {PAIRS}", "", 2, words)
