"""LAS and LAZ, as laspy reads them back."""

import io
import json

import laspy
import numpy as np
import pyproj
import pytest
from command import FIXTURES, SAMPLES
from sklearn.cluster import DBSCAN


def scan(path, points, offsets=(500_000, 5e6, 0), crs=32632, version="1.4", point_format=6):
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.scales, header.offsets = [0.01] * 3, offsets
    header.add_crs(pyproj.CRS(crs))
    header.add_extra_dim(laspy.ExtraBytesParams("height", "f4", no_data=[-9.0]))
    header.vlrs.append(laspy.VLR("survey", 7, "notes", b"kept"))
    las = laspy.LasData(header)
    las.xyz = np.add(points, [500_000, 5e6, 0])
    las.intensity, las.height = np.arange(len(points)), np.full(len(points), 1.5)
    if version == "1.4":
        las.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 8, "more", b"also kept")])
    las.write(path)
    return las


POINTS = [[0.07, 0, 0], [0.5, 0, 0], [0.5, 0, 9]]


def test_labels_agree_with_scikit_learn(shell):
    shell("cluster sample_data/site.laz --eps 0.805m -m 10 --border first -o out.laz")
    given, written = laspy.read(SAMPLES / "site.laz"), laspy.read(shell / "out.laz")
    assert written.header.are_points_compressed and written.header.parse_crs() == given.header.parse_crs()
    assert np.array_equal(written["cluster"], DBSCAN(0.805, min_samples=10).fit_predict(given.xyz))


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 7)])
def test_all_is_kept_through_pipes(shell, version, point_format):
    given = scan(shell / "in.laz", POINTS, version=version, point_format=point_format)
    out = shell("cluster --eps 1 -m 2 --add distance --format las", (shell / "in.laz").read_bytes()).out
    written = laspy.read(io.BytesIO(out))
    assert all(np.array_equal(written[name], given[name]) for name in given.point_format.dimension_names)
    assert (written.header.version, written.header.parse_crs().to_epsg()) == (version, 32632)
    records = {(r.user_id, r.record_id): r.record_data_bytes() for r in [*written.vlrs, *(written.evlrs or [])]}
    assert records["survey", 7] == b"kept" and (version == "1.2" or records["survey", 8] == b"also kept")
    roles = json.loads(records["dbscan-cli", 1])["cluster_role"]
    assert [roles[code] for code in written["cluster_role"]] == ["core", "core", "noise"]
    assert written["cluster"].tolist() == [0, 0, -1] and np.isnan(written["cluster_distance"][2])
    height, cluster, *_ = written.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    assert height.no_data == [-9] and cluster.max is None


def scan_with_keys(path, keys):
    las = scan(path, POINTS, version="1.2", point_format=3)
    (directory,) = las.vlrs.get("GeoKeyDirectoryVlr")
    directory.geo_keys = [laspy.vlrs.known.GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
    directory.geo_keys_header.number_of_keys = len(keys)
    las.write(path)


@pytest.mark.parametrize("keys", [{3072: 32767, 2048: 4269}, {3072: 32632, 3076: 9002}], ids=["custom", "feet"])
def test_a_crs_that_the_header_contradicts_is_unknown(shell, keys):
    scan_with_keys(shell / "in.las", keys)
    shell.fails("cluster in.las --eps 1m", "", 2, "no known unit")


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ({3072: 32767, 2048: 4269, 3076: 9001}, [0, 0, -1]),
        ({3072: 32767, 2048: 4269, 3076: 9002}, [0, 0, 0]),
        ({3072: 32767, 3076: 9002, 4099: 9001}, [0, 0, -1]),
        ({3072: 32632, 4096: 6360}, [0, 0, 0]),
        ({3072: 32632, 4096: 5703, 4099: 9003}, [0, 0, 0]),
    ],
)
def test_units_come_from_the_geotiff_keys(shell, keys, labels):
    scan_with_keys(shell / "in.las", keys)  # the last point is 9 units above the others
    assert shell("cluster in.las --eps 5m -m 2 --save-model m.model").labels == labels
    assert shell("predict m.model in.las").labels == labels
    shell("cluster in.las --eps 5m -m 2 -o out.gpkg")


def test_heights_in_feet(shell):
    assert shell(f"cluster {FIXTURES}/z-in-feet.las -e 1m -m 2").labels == [0, 0]


def test_no_data_values_are_empty_cells(shell):
    result = shell(f"cluster {FIXTURES}/nodata.las -e 1 -m 2 --aggregate hag:mean --cluster-table - -o out.las")
    assert result.column("hag_mean", float) == [2]


def test_withheld_points_take_no_part(shell):
    withheld = np.asarray(laspy.read(FIXTURES / "withheld.las").withheld, bool)
    labels = shell(f"cluster {FIXTURES}/withheld.las -e 0.6m -m 2").labels
    assert [label is None for label in labels] == withheld.tolist() and set(labels) == {0, 1, None}


def test_version_1_0_is_written_as_1_1(shell):
    scan(shell / "in.las", POINTS, version="1.1", point_format=1)
    content = bytearray((shell / "in.las").read_bytes())
    content[25] = 0  # the minor version
    shell("cluster --eps 1 -m 2 -o out.las", bytes(content))
    written = laspy.read(shell / "out.las")
    assert (written.header.version, written["cluster"].tolist()) == ("1.1", [0, 0, -1])


def test_a_panic_in_the_laz_decoder_is_an_error(shell):
    laspy.LasData(
        laspy.LasHeader(point_format=1, version="1.1"), laspy.PackedPointRecord.zeros(3, laspy.PointFormat(1))
    ).write(shell / "in.laz")
    content = bytearray((shell / "in.laz").read_bytes())
    content[313] = 0  # the number of items in a compressed record
    assert "cut off or damaged" in shell("cluster --eps 1", bytes(content), code=1).err


def test_a_scan_in_degrees_is_on_the_globe(shell):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales = [1e-7, 1e-7, 0.01]
    header.add_crs(pyproj.CRS(4326))
    las = laspy.LasData(header)
    las.xyz = np.array([[100, 60, 0], [100.001, 60, 0], [100, 60.001, 0]])
    las.write(shell / "in.las")
    assert shell("cluster in.las --eps 60m -m 2").labels == [0, 0, -1]


def test_tiles_are_joined_and_rows_chosen(shell):
    scan(shell / "a.las", POINTS)
    scan(shell / "b.las", [[0.9, 0, 0]], offsets=(499_000, 5e6, 0))
    shell("cluster a.las b.las --eps 1 -m 2 --only core -o out.las")
    written = laspy.read(shell / "out.las")
    assert np.allclose(written.x, [500_000.07, 500_000.5, 500_000.9], rtol=0, atol=1e-6)
    assert written.header.point_count == 3 and written.header.z_max == 0
    scan(shell / "b.las", [[0.9, 0, 0]], offsets=(499_000.005, 5e6, 0))
    shell.fails("cluster a.las b.las --eps 1 -o other.las", "", 1, "b.las", "unchanged")
    scan(shell / "b.las", POINTS, crs=32633)
    shell.fails("cluster a.las b.las --eps 1", "", 1, "same CRS")


def test_to_text_and_predict(shell):
    scan(shell / "in.las", POINTS)
    first = shell("cluster in.las --eps 1 -m 2 --by classification --save-model m.model").rows[0]
    assert (first["x"], first["intensity"], first["height"]) == ("500000.07", "0", "1.5")
    shell("predict m.model in.las -o in.las")
    assert laspy.read(shell / "in.las")["cluster"].tolist() == [0, 0, -1]


def test_refusals(shell):
    shell.fails("cluster --eps 1 -o out.las", "x,y,z\n1,2,3\n", 2, "only from LAS")
    shell.fails("cluster --eps 1", (SAMPLES / "site.laz").read_bytes()[:-2000], 1, "cut off")
    scan(shell / "in.las", POINTS, version="1.2", point_format=3)
    shell.fails("cluster --eps 1", (shell / "in.las").read_bytes()[:-38], 1, "cut off")
    assert shell("cluster --eps 1", "LASF,x\n1,2\n").labels == [-1]
