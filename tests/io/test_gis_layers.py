"""GPX, zipped Shapefiles, and the choice of a layer."""

import io
import zipfile

import geopandas as gpd
import pytest

PAIRS = "--eps 5m -m 2"
WELLS = gpd.GeoDataFrame({"name": ["é", "b", "c"]}, geometry=gpd.points_from_xy([0, 3, 90], [0] * 3), crs=26910)
WAYPOINT = '<wpt lat="50" lon="8"><name>Home</name></wpt>'


def gpx(before="", extra=""):
    """Returns a track that rests for 15 minutes and then moves on. Its times have two different offsets."""
    times = [f"2024-05-01T{'10' if n % 2 else '12'}:{5 * n:02}:00{'Z' if n % 2 else '+02:00'}" for n in range(6)]
    points = "".join(
        f'<trkpt lat="{lat}" lon="8"><time>{time}</time>{extra}</trkpt>'
        for lat, time in zip([50, 50, 50, 50, 50.1, 50.2], times, strict=True)
    )
    start = '\ufeff<?xml version="1.0"?>\n<!-- walk -->\n<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">'
    return f"{start}{before}<trk><trkseg>{points}</trkseg></trk></gpx>"


def test_stops_in_a_gpx_track(shell):
    stops = "--method stops --eps 50m --time time --min-duration 10min"
    assert shell(f"cluster {stops}", gpx()).labels == [0, 0, 0, 0, -1, -1]
    shell.write("a.gpx", gpx())
    shell.write("b.gpx", gpx(extra="<sat>7</sat>"))
    result = shell(f"cluster a.gpx b.gpx {PAIRS}")
    assert result.column("sat", int) == [None] * 6 + [7] * 6 and "magvar" not in result.rows[0]
    shell.fails(f"cluster a.gpx {PAIRS} -o a.gpx --format csv", "", 2, "read-only")
    shell.fails(f"cluster {PAIRS}", gpx()[:-40], 1, "Cannot read")


def test_layer_chooses_a_kind_of_gpx_points(shell):
    shell.fails(f"cluster {PAIRS}", gpx(WAYPOINT), 1, "several layers: waypoints, track_points", "--layer")
    assert shell(f"cluster {PAIRS} --layer waypoints", gpx(WAYPOINT)).column("name") == ["Home"]


def test_layer_chooses_a_geopackage_layer(shell):
    WELLS.to_file(shell / "in.gpkg", layer="wells")
    WELLS[:2].to_file(shell / "in.gpkg", layer="pumps")
    assert shell(f"cluster in.gpkg {PAIRS} --layer pumps").labels == [0, 0]
    shell.fails(f"cluster in.gpkg {PAIRS} --layer taps", "", 2, "no layer 'taps'", "wells, pumps")


@pytest.fixture
def zipped(tmp_path_factory):
    def make(without=(), **layers):
        folder, file = tmp_path_factory.mktemp("layers"), io.BytesIO()
        for name, layer in layers.items():
            layer.to_file(folder / f"{name}.shp")
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.iterdir()):
                if path.suffix not in without:
                    archive.write(path, f"data/{path.stem}{path.suffix.upper()}")
                    archive.writestr(f"__MACOSX/data/._{path.name}", "")
        return file.getvalue()

    return make


def test_a_zipped_shapefile(shell, zipped):
    content = zipped(wells=WELLS, fields=WELLS.set_geometry(WELLS.buffer(1)))
    result = shell(f"cluster {PAIRS}", content)
    assert (result.column("name"), result.labels) == (["é", "b", "c"], [0, 0, -1])
    shell(f"cluster {shell.write('in.zip', content)} {PAIRS} -o out.gpkg")
    assert gpd.read_file(shell / "out.gpkg").crs == WELLS.crs
    shell.fails(f"cluster in.zip {PAIRS} -o in.zip --format csv", "", 2, "Writing over in.zip")
    shell.fails(f"cluster {PAIRS}", zipped([".dbf"], wells=WELLS), 1, "lacks its .dbf")
    shell.fails(f"cluster {PAIRS}", zipped([".shp"], wells=WELLS), 1, "ZIP archive", "Unpack")


def test_layer_chooses_a_shapefile(shell, zipped):
    content = zipped(wells=WELLS, wells2=WELLS[:2])
    shell.fails(f"cluster {PAIRS}", content, 1, "several Shapefiles: data/wells, data/wells2", "--layer")
    assert shell(f"cluster {PAIRS} --layer data/wells2", content).labels == [0, 0]
