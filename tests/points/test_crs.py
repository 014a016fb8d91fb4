"""What a CRS means for distances."""

import json

import pyarrow as pa
import pyproj
import pytest
import shapely
from command import FIXTURES

from dbscan_cli import cluster
from dbscan_cli.geo.crs import metres_per_unit, same_crs
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.columnar.table import ArrowTable
from dbscan_cli.points.columns import ColumnOptions, select_columns
from dbscan_cli.points.coordinates import crs_of
from dbscan_cli.points.profile import ColumnProfile

pytestmark = pytest.mark.filterwarnings("ignore:.*(noise|One cluster)")


def table_in(crs, coords):
    notes = {"ARROW:extension:name": "geoarrow.wkb", "ARROW:extension:metadata": json.dumps({"crs": crs})}
    return pa.table([shapely.to_wkb(shapely.points(coords))], pa.schema([pa.field("g", pa.binary(), metadata=notes)]))


def are_neighbors(table, eps):
    return cluster(table, eps=eps, min_samples=2).labels.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("crs", "coords", "metres"),
    [
        ("srid:4326", [[8, 50], [8, 50.001]], 111.2),
        ("EPSG:4283", [[150, -30], [150, -30.001]], 111.2),
        ("EPSG:4979", [[8, 50, 0], [8, 50.001, 5]], 111.2),
        ("EPSG:4807", [[2, 95], [2, 95.001]], 100.1),  # grads
        ("EPSG:32632", [[500_000, 5e6], [500_030, 5e6 + 40]], 50),
        ("EPSG:2263", [[1e6, 2e5], [1e6 + 100, 2e5]], 30.48),  # feet
        ("EPSG:2263+5703", [[1e6, 2e5, 0], [1e6, 2e5, 10]], 10),  # feet across, and metres up
    ],
)
def test_eps_is_a_length_on_the_ground(crs, coords, metres):
    table = table_in(crs, coords)
    assert are_neighbors(table, f"{metres * 1.002}m") and not are_neighbors(table, f"{metres * 0.998}m")


def test_a_bare_eps_is_in_the_units_of_the_crs():
    table = table_in("EPSG:2263", [[1e6, 2e5], [1e6 + 100, 2e5]])
    assert are_neighbors(table, 100) and not are_neighbors(table, 99)


@pytest.mark.parametrize(
    ("crs", "keywords", "words"),
    [
        ("EPSG:3857", {}, "off those on the ground"),
        (None, {}, "has a unit"),
        ("srid:0", {}, "has a unit"),
        ("EPSG:1", {}, "not known"),
        ("EPSG:32632", {"scale": "standard"}, "have no unit"),
    ],
)
def test_a_length_that_has_no_meaning_is_refused(crs, keywords, words):
    with pytest.raises(ValueError, match=words):
        cluster(table_in(crs, [[500_000, 6e6], [500_001, 6e6]]), eps="5m", **keywords)


def test_the_srid_of_wkt():
    cells = ["SRID=2263;POINT(1000000 200000)", "SRID=2263;POINT(1000100 200000)"]
    assert are_neighbors({"g": cells}, "31m") and not are_neighbors({"g": cells}, "30m")
    with pytest.raises(ValueError, match="2263, 4326"):
        cluster({"g": [*cells, "SRID=4326;POINT(1 2)"]}, eps=1)


def crs_chosen(data):
    table = ArrowTable([Part("in", pa.table(data))])
    return crs_of(table, select_columns(ColumnProfile(table), ColumnOptions()))


def test_the_crs_of_the_points():
    assert crs_chosen({"lat": [1.0], "lon": [2.0]}) == "OGC:CRS84"
    assert crs_chosen({"ra": [1.0], "dec": [2.0]}) is None and crs_chosen({"x": [1.0], "y": [2.0]}) is None
    in_degrees = crs_chosen(table_in("EPSG:4807", [[2, 50]]))
    moved = pyproj.Transformer.from_crs("EPSG:4807", in_degrees, always_xy=True).transform(2, 50)
    assert moved == pytest.approx((1.8, 45))


def test_comparing_crss():
    assert same_crs("OGC:CRS84", pyproj.CRS(4326).to_json()) and same_crs("OGC:CRS84", "EPSG:4979")
    assert not same_crs("EPSG:32632", "EPSG:32633") and not same_crs("EPSG:32632", None)
    assert metres_per_unit("EPSG:2263") == pytest.approx(1200 / 3937) and metres_per_unit("EPSG:4326") is None


def test_latitude_and_longitude_in_csv_load_no_library_of_another_format(shell):
    imports = shell.bash("python -X importtime -m dbscan_cli cluster sample_data/towns.csv --eps 30km -q").err
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "numpy" in loaded and not loaded & {"pyproj", "shapely", "pyogrio", "laspy", "pyarrow.json"}


@pytest.mark.parametrize(
    ("header", "options"), [("N,E", "-c N,E"), ("Nord,Ost", ""), ("UTM_N,UTM_E", ""), ("a,b", "--lat a --lon b")]
)
def test_northings_may_come_first(shell, header, options):
    table = (FIXTURES / "northing-first.csv").read_text().replace("N,E", header)
    shell(f"cluster {options} --crs EPSG:2180 -e 50m -m 2 --cluster-table t.geojson", table)
    centre = shapely.from_geojson((shell / "t.geojson").read_text()).geoms[0].centroid
    assert (centre.x, centre.y) == pytest.approx((21.01, 52.23), abs=0.01)


def test_unnamed_axes_are_not_guessed_where_the_crs_has_northing_first(shell):
    table = (FIXTURES / "northing-first.csv").read_text().replace("N,E", "a,b")
    shell.fails("cluster --crs EPSG:2180 -e 50m", table, 2, "northing first", "--lat")


def test_degrees_times_a_power_of_ten(shell):
    report = shell.report(f"cluster {FIXTURES / 'degrees-e7.csv'} -e 50m")
    assert [each["size"] for each in report["largest"]] == [20, 20]
    millionths = (FIXTURES / "microdegrees.csv").read_text()
    shell.fails("cluster -e 50m --on-invalid skip", millionths, 1, "millionths of a degree", "lat_e6")
    assert shell.report("cluster -e 50m", millionths.replace("latitude,longitude", "lat_e6,lon_e6"))["clusters"] == 2
    divided = "latE7,lonE7\n48.1,11.5\n48.2,11.5\n"
    assert shell("cluster -e 50m -m 2", divided).labels == [-1, -1]
