"""Zipped Shapefiles, and the choice of a layer."""

import io
import zipfile

import geopandas as gpd
import pytest

PAIRS = "--eps 5m -m 2"
WELLS = gpd.GeoDataFrame({"name": ["é", "b", "c"]}, geometry=gpd.points_from_xy([0, 3, 90], [0] * 3), crs=26910)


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


@pytest.mark.parametrize("name", ["wells.PRJ", "WELLS.PRJ", "Wells.Prj"])
def test_a_sidecar_in_any_case(shell, name):
    WELLS.to_file(shell / "wells.shp")
    (shell / "wells.prj").rename(shell / name)
    (shell / "wells.dbf").rename(shell / "WELLS.dbf")
    with zipfile.ZipFile(shell / "all.zip", "w") as archive:
        for member in set(shell.files()) - {"all.zip"}:
            archive.write(shell / member, member)
    for source in ("all.zip", "wells.shp"):
        assert shell(f"cluster {source} {PAIRS}").labels == [0, 0, -1]  # metres need the CRS
    shell.fails(f"cluster wells.shp {PAIRS} --report {name}", "", 2, "would overwrite the input")
    shell("cluster -e 1 -m 1 -o wells.shp", "x,y\n0,0\n")
    assert not (shell / name).exists()
