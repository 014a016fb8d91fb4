import json

import pytest
import shapely
from command import table_of


def test_hulls_and_centres_anywhere_on_the_globe(shell):
    clusters = [
        [(10, 20), (10, 20)],
        [(20, 20), (20, 20.1), (20, 20.2)],
        [(30, 20), (30.1, 20), (30, 20.1)],
        [(-17, 179.9), (-17, -179.9), (-16.9, 179.9), (-16.9, -179.9)],
        [(89.9, 0), (89.9, 120), (89.9, -120)],
    ]
    shell(
        "cluster --eps 30km -m 2 --outline convex --cluster-table t.geojson",
        table_of("lat,lon", *(point for points in clusters for point in points)),
    )
    features = json.loads((shell / "t.geojson").read_text())["features"]
    hulls = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert [hull.geom_type for hull in hulls] == ["Point", "LineString", "Polygon", "MultiPolygon", "Polygon"]
    for hull, points in zip(hulls, clusters, strict=True):
        assert hull.is_valid and all(hull.distance(shapely.Point(lon, lat)) < 1e-9 for lat, lon in points)
    assert hulls[2].exterior.is_ccw and hulls[3].area == pytest.approx(0.02)
    across, polar = (feature["properties"] for feature in features[3:])
    assert (abs(across["center_lon"]), across["min_lon"], across["max_lon"]) == pytest.approx((180, 179.9, -179.9))
    assert (polar["center_lat"], polar["radius"]) == pytest.approx((90, 11119.5), rel=1e-5)


def test_a_long_strip_is_no_cap(shell):
    shell(
        "cluster --eps 200km -m 2 --outline convex --cluster-table t.geojson",
        table_of("lat,lon", *((10 + lon % 2, lon) for lon in range(-100, 101))),
    )
    assert shapely.from_geojson((shell / "t.geojson").read_text()).bounds == (-100, 10, 100, 11)
