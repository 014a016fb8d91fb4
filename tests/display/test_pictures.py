"""What pictures and sketches show."""

import io
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from command import table_of
from matplotlib.image import imread

from dbscan_cli.api.frames import frame_for
from dbscan_cli.display.projection import Projection
from dbscan_cli.display.scene import COLOURS, Scene
from dbscan_cli.display.static.layouts import cluster_figure
from dbscan_cli.display.terminal.messages import make_console
from dbscan_cli.display.terminal.sketches import cluster_sketch
from dbscan_cli.display.tree_chart import tree_chart
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.hdbscan import HDBSCAN
from dbscan_cli.points.columns import ColumnOptions, select_columns
from dbscan_cli.points.points import Preprocessing, read_points
from dbscan_cli.points.profile import ColumnProfile


def scene_of(labels=NOISE, **columns):
    table = frame_for(pa.table(columns)).table()
    selection = select_columns(ColumnProfile(table), ColumnOptions(columns=list(columns)))
    points = read_points(table, selection, Preprocessing())
    labels = np.full(table.rows, labels, np.int32)
    return Scene(Projection(points), Clustering(labels, int(labels.max()) + 1, labels != NOISE), "")


def sketched(scene):
    console = make_console(io.StringIO())
    console.print(cluster_sketch(scene, console))
    return console.file.getvalue()


@pytest.mark.parametrize("label", [NOISE, 0])
@pytest.mark.parametrize("rows", [10_000, 1_000_000])
def test_a_denser_half_is_darker(rows, label):
    x, y = np.random.default_rng(0).random((2, rows))
    x[: rows // 5] += 1
    drawn = io.BytesIO()
    cluster_figure(scene_of(label, x=x, y=y), None).savefig(drawn, format="png")
    drawn.seek(0)
    ink = 1 - imread(drawn)[200:350, :, :3].mean(axis=(0, 2))
    _, dense, _, sparse, _ = (part.mean() for part in np.array_split(ink, 5))
    assert dense > 1.3 * sparse > 0


def test_the_terminal_shows_density_and_the_commonest_label():
    x, y = np.random.default_rng(0).random((2, 60_000))
    x[:1500] += 1
    labels = np.where(np.arange(60_000) % 500 == 0, 0, NOISE)
    row = sketched(scene_of(labels, x=x, y=y)).splitlines()[3][11:]
    assert set(row[:30]) == {"%"} and set(row[40:]) <= set(" .:0")


def test_x_y_and_z_are_seen_from_above_in_any_order():
    z, y, x = np.random.default_rng(0).random((3, 50)) * [[100], [1], [2]]
    projection = scene_of(Z=z, Y=y, X=x).projection
    assert projection.names[:2] == ["X", "Y"] and (projection.x == x).all() and (projection.y == y).all()


@pytest.mark.parametrize("dims", [1, 2, 6])
def test_an_outlier_is_counted_and_left_outside_the_frame(dims):
    values = np.random.default_rng(0).normal(size=(dims, 200))
    columns = {f"f{axis}": values[axis] for axis in range(dims)}
    assert scene_of(**columns).outside_note is None
    values[0, 7] = 1e6
    scene = scene_of(**columns)
    assert 2 < scene.projection.frame.right - scene.projection.frame.left < 10
    assert "1 row lies outside" in sketched(scene)
    assert "1 row lies outside the frame" in [text.get_text() for text in cluster_figure(scene, None).legends[0].texts]


def test_the_figure_has_the_shape_of_the_map():
    long, short = np.random.default_rng(0).uniform(-1, 1, (2, 100)) * [[80], [20]]
    wide, tall = (cluster_figure(scene_of(x=x, y=y), None) for x, y in ((long, short), (short, long)))
    assert wide.get_figwidth() > 2.5 * wide.get_figheight() and tall.get_figwidth() < tall.get_figheight()


def test_the_largest_clusters_carry_their_ids_on_rows_of_their_own():
    labels = np.repeat(np.arange(20), np.arange(1, 21))
    scene = replace(scene_of(labels, x=labels * 1.0, y=labels % 5 * 1.0), ids=np.arange(100, 120))
    tags = [text for text in cluster_figure(scene, None).axes[0].texts if text.get_text()]
    assert [(tag.get_text(), tag.xy[0]) for tag in tags] == [(str(100 + label), label) for label in range(19, 4, -1)]
    assert scene.colour(0) == COLOURS[100 % len(COLOURS)] and "A = 119, B = 118" in sketched(scene)


def test_a_map_frames_and_names_its_clusters(shell):
    noise = np.random.default_rng(0).uniform([27, -99], [33, -92], (200, 2))
    rows = [*((*at, "farm") for at in noise), *[(29.8, -95.45, "Main St"), (29.3, -94.8, "Strand")] * 6]
    shell("cluster --eps 300m -m 6 --aggregate street:top --plot p.svg", table_of("lat,lon,street", *rows))
    texts = set(re.findall(r">([^<>]+)</text>", (shell / "p.svg").read_text()))
    assert {"0 · Main St", "1 · 6 rows, near Galveston", "• Houston", "95.2°W", "29.4°N", "20 km"} <= texts


def test_noise_does_not_hide_a_cluster_in_a_density_image():
    x, y = np.random.default_rng(0).random((2, 400_000))
    labels = np.where((np.arange(len(x)) < 100_000) & (x < 0.9), 0, NOISE)
    image = cluster_figure(scene_of(labels, x=x, y=y), None).axes[0].images[0].get_array()[50:-50, 50:250]
    assert np.mean(image[..., 2] - image[..., 0] > 0.3) > 0.4  # blue


def test_a_branch_of_the_condensed_tree_is_as_wide_as_its_cluster():
    rng, sizes = np.random.default_rng(0), [100, 200, 300]
    scene = scene_of(x=np.repeat([0, 30, 100], sizes) + rng.random(600), y=rng.random(600))
    fit = HDBSCAN(min_cluster_size=80).fit(NeighborIndex(scene.projection.points.cloud))
    chart = tree_chart(fit, replace(scene, clustering=fit.clustering), {"eps_unit": None})
    areas = {series.colour: series for series in chart.series}
    for colour, size, gap in zip(COLOURS, sizes, [29, 29, 69], strict=False):
        assert np.nanmax(areas[colour].x) - np.nanmin(areas[colour].x) == pytest.approx(size)
        assert np.nanmax(areas[colour].y) == pytest.approx(gap, abs=0.2)


@pytest.mark.parametrize(
    ("line", "name", "contents"),
    [
        (
            "kdist sample_data/moons.csv --eps 0.1",
            "p.svg",
            ["suggested min-samples", "Noise at", "stable clusters"],
        ),
        ("cluster sample_data/documents.parquet --method hdbscan", "p.svg", ["component 2", "Condensed tree"]),
        ("cluster sample_data/towns.csv --method kmeans --n-clusters 4", "p.pdf", ["%PDF"]),
        ("compare sample_data/blobs.csv --eps 0.2 --n-clusters 2,3,4,5", "p.svg", ["elbow at 3"]),
        ("cluster sample_data/moons.csv --eps 0.1 --add outlier", "p.svg", ["oddest rows"]),
        ("cluster sample_data/towns.csv -c countrycode,population --scale log --eps 1", "p.svg", [">NZ<", ">10,000<"]),
        ("cluster sample_data/moons.csv -c x --eps 0.1", "p.png", ["PNG"]),
    ],
)
def test_files(shell, line, name, contents):
    shell(f"{line} --plot {name}")
    assert all(content.encode() in (shell / name).read_bytes() for content in contents)


def test_a_plot_in_the_terminal_stays_off_standard_output(shell):
    result = shell("cluster sample_data/moons.csv -q --plot -")
    assert "0000" in result.err and "1111" in result.err and len(result.rows) == 1040


def test_the_k_distance_axis_has_one_unit(shell):
    places = np.random.default_rng(0).normal(size=(300, 2)) * 15
    sketch = shell("kdist -q --plot -", table_of("lat,lon", *places.round(3).tolist())).err
    curve, by_eps = sketch.split("Clusters (log scale)")
    assert [bool(re.fullmatch(r"[\d,.]+km", tick)) for tick in re.findall(r"(\S+) ┤", curve)] == [True] * 3
    assert by_eps.count("▲") == 2
