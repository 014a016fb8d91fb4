"""Outlines are valid, cover their rows and stay near them, as measured by brute force and pyproj."""

import numpy as np
import pyarrow as pa
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod
from sklearn.metrics import pairwise_distances

from dbscan_cli import cluster
from dbscan_cli.engine.metrics import L2
from dbscan_cli.geo.outlines import tight
from dbscan_cli.geo.outlines.members import ClusterPoints

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
SEEDS = st.integers(0, 2**32)
WGS84 = Geod(ellps="WGS84")
ABOUT = 1.15


def outlined(columns, **keywords):
    """Returns the labels, and each cluster's outline and area."""
    result = cluster(pa.table(columns), **{"outline": "tight", "min_samples": 2, **keywords})
    return result.labels, shapely.from_wkb(result.clusters["geometry"].to_numpy()), result.clusters["area"].to_numpy()


def scatter(rng):
    """Returns points about 1 apart: a ring, a walk, a lattice, a line, copies and a spray."""
    angles = rng.uniform(0, 2 * np.pi, 80)
    parts = [
        np.stack([np.cos(angles), np.sin(angles)], axis=1) * rng.uniform(1, 5),
        np.cumsum(rng.normal(0, 0.5, (60, 2)), axis=0),
        rng.integers(-4, 5, (60, 2)),
        np.arange(10)[:, None] * rng.choice([0, 0.7], 2),
        np.zeros((3, 2)),
        rng.uniform(-7, 7, (150, 2)),
    ]
    return np.concatenate([parts[pick] + rng.choice([0, 0, 6], 2) for pick in rng.integers(6, size=3)])


def places_in(shape, rng):
    """Returns the shape's vertices, and places at random inside it."""
    inside = [rng.uniform(part.bounds[:2], part.bounds[2:], (200, 2)) for part in shapely.get_parts(shape)]
    inside = np.concatenate(inside)
    return np.concatenate([shapely.get_coordinates(shape), inside[shapely.contains_xy(shape, *inside.T)]])


def assert_sound(labels, shapes, x, y):
    assert len(shapes) == labels.max() + 1
    for label, shape in enumerate(shapes):
        assert shape.geom_type in ("Polygon", "MultiPolygon") and shape.is_valid, shapely.is_valid_reason(shape)
        assert shapely.intersects_xy(shape, x[labels == label], y[labels == label]).all()


@given(SEEDS, st.sampled_from(["euclidean", "manhattan", "chebyshev"]), st.sampled_from([0, 10**6]))
def test_in_the_plane(seed, metric, most_drawn_finely):
    rng = np.random.default_rng(seed)
    eps = 10.0 ** rng.integers(-6, 7)
    points = (scatter(rng) + rng.choice([0, 1e7])) * eps
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tight, "_MOST_POINTS_DRAWN_FINELY", most_drawn_finely)
        patch.setattr(tight, "_BATCH", 50)
        labels, shapes, areas = outlined({"x": points[:, 0], "y": points[:, 1]}, eps=eps, metric=metric)
    assert_sound(labels, shapes, *points.T)
    assert areas == pytest.approx(shapely.area(shapes))
    for label, shape in enumerate(shapes):
        distances = pairwise_distances(places_in(shape, rng) - points[0], points[labels == label] - points[0], metric)
        assert distances.min(axis=1).max() <= ABOUT * eps


@given(
    SEEDS,
    st.sampled_from([(0, 0), (-17, 180), (65, -179.99), (90, 0), (-90, 0), (89.9, 40), (-80, 180)]),
    st.sampled_from([5, 2000, 100_000, 900_000]),
    st.sampled_from([0, 10**6]),
)
def test_on_the_globe(seed, centre, eps, most_drawn_finely):
    rng = np.random.default_rng(seed)
    east, north = scatter(rng).T * eps
    starts = np.full(len(east), centre[1]), np.full(len(east), centre[0])
    lon, lat, _ = WGS84.fwd(*starts, np.degrees(np.arctan2(east, north)), np.hypot(east, north))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tight, "_MOST_POINTS_DRAWN_FINELY", most_drawn_finely)
        labels, shapes, areas = outlined({"lat": lat, "lon": lon % 360 if seed % 2 else lon}, eps=f"{eps}m")
    assert_sound(labels, shapes, lon, lat)
    assert shapely.covers(shapely.box(-180, -90, 180, 90), shapes).all()
    for label, (shape, area) in enumerate(zip(shapes, areas, strict=True)):
        places = rng.permutation(places_in(shape, rng))[:100]
        pairs = np.broadcast_arrays(places[:, :1], places[:, 1:], lon[labels == label], lat[labels == label])
        assert WGS84.inv(*pairs)[2].min(axis=1).max() <= ABOUT * eps
        assert area == pytest.approx(WGS84.geometry_area_perimeter(shape)[0], rel=1e-3)


@settings(max_examples=40)
@given(SEEDS, st.sampled_from(["standard", "robust", "minmax", "log", "x=3,z=100"]))
def test_scaled_and_from_above(seed, scale):
    rng = np.random.default_rng(seed)
    x, y = (scatter(rng) * [3, 1] + [rng.choice([0, 1e6]), 0]).T
    labels, shapes, _ = outlined({"x": x, "y": y, "z": rng.random(len(x))}, eps=0.5, scale=scale)
    assert_sound(labels, shapes, x, y)


@settings(max_examples=40)
@given(
    SEEDS,
    st.sampled_from(
        [
            {"method": "hdbscan"},
            {"method": "multi-density", "eps": 1, "min_samples": 4},
            {"method": "kmeans", "n_clusters": 9, "min_samples": None},
            {"metric": "cosine", "eps": 0.001},
            {"eps": 1e300},
            {"eps": 1e-100},
            {"eps": 1e300, "scale": "log"},
        ]
    ),
)
def test_every_method_and_any_eps(seed, keywords):
    x, y = scatter(np.random.default_rng(seed)).T + 0.01
    labels, shapes, areas = outlined({"x": x, "y": y}, **keywords)
    assert_sound(labels, shapes, x, y)
    assert np.isfinite(areas).all()


@settings(max_examples=40)
@given(
    SEEDS,
    st.sampled_from([(-17, 180), (86, 0), (-86, 170)]),
    st.sampled_from(
        [
            {"method": "hdbscan"},
            {"method": "kmeans", "n_clusters": 9, "min_samples": None},
            {"metric": "euclidean", "eps": 0.7, "scale": "lat=0.5"},
            {"eps": "30000km"},
            {"eps": "0.001m"},
        ]
    ),
)
def test_every_method_at_the_edges_of_the_map(seed, centre, keywords):
    lat, lon = (scatter(np.random.default_rng(seed)) + centre).T
    lat, lon = lat.clip(-90, 90), np.where(lon > 180, lon - 360, lon)
    labels, shapes, _ = outlined({"lat": lat, "lon": lon}, **keywords)
    assert_sound(labels, shapes, lon, lat)


def test_rings_have_holes():
    angles = np.linspace(0, 2 * np.pi, 200)
    x, y = (np.concatenate([20 * wave(angles), 8 * wave(angles)]) for wave in (np.cos, np.sin))
    _, (outer, inner), areas = outlined({"x": x, "y": y}, eps=1)
    assert len(outer.interiors) == len(inner.interiors) == 1 and not outer.intersects(inner)
    assert areas == pytest.approx(2 * np.pi * np.array([20, 8]) * 1.2, rel=0.05)


def test_an_island_in_a_hole_keeps_its_own_hole():
    angles = np.linspace(0, 2 * np.pi, 200)
    x, y = (np.concatenate([20 * wave(angles), 8 * wave(angles)]) for wave in (np.cos, np.sin))
    (shape,) = tight.tight_outlines(ClusterPoints(x, y, np.array([400])), np.ones(1), L2)
    assert shape.is_valid and [len(part.interiors) for part in shape.geoms] == [1, 1]


def test_hdbscan_keeps_to_each_cluster_s_own_scale():
    rng = np.random.default_rng(0)
    x, y = np.concatenate([rng.random((300, 2)) * 0.01, rng.random((300, 2)) * 10 + 100]).T
    _, _, areas = outlined({"x": x, "y": y}, method="hdbscan", min_samples=10, min_cluster_size=150)
    assert areas == pytest.approx(np.array([0.01**2, 10**2]) * 1.25, rel=0.15)


@pytest.mark.parametrize(
    ("north", "east", "eps", "globe"),
    [
        ("lat", "lon", "1500km", 510_065_622e6),
        ("lat", "lon", "14deg", 510_065_622e6),
        ("dec", "ra", "14deg", 41_252.96),
    ],
)
def test_a_cluster_over_the_whole_globe_has_its_area(north, east, eps, globe):
    lat, lon = (values.ravel() for values in np.meshgrid(np.arange(-90, 91, 5.0), np.arange(-180, 180, 5.0)))
    assert outlined({north: lat, east: lon}, eps=eps)[2] == pytest.approx([globe], rel=1e-6)
    band = np.abs(lat) <= 60
    assert outlined({north: lat[band], east: lon[band]}, eps=eps)[2] == pytest.approx([0.93 * globe], rel=0.01)


def test_a_long_diagonal_needs_no_full_grid():
    along = np.arange(15_000.0)
    labels, shapes, _ = outlined({"x": along, "y": along}, eps=1.5)
    assert_sound(labels, shapes, along, along)
    assert shapes[0].geom_type == "Polygon"
