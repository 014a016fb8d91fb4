"""Names the place of each cluster after a town, in words that are true of all its rows."""

from math import ceil, floor, log10

import numpy as np

from dbscan_cli.display.geography.atlas import METRES_PER_DEGREE, read_towns
from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.points.categories import dense_codes
from dbscan_cli.points.names import Axis, axis_name
from dbscan_cli.points.points import Points
from dbscan_cli.results.labelled import is_on_globe

_KM_PER_RADIAN = np.degrees(METRES_PER_DEGREE) / 1000
_IN_TOWN, _NEAR = 2, 25  # km from a town: of a cluster's centre, and of its farthest row
_MAIN_CLUSTERS = 8  # if these lie in several countries, every name has one
_CELLS = 10  # across the Earth's radius
_DIRECTIONS = ("E", "NE", "N", "NW", "W", "SW", "S", "SE")


def is_on_earth(points: Points) -> bool:
    """Returns whether the points are latitudes and longitudes, and not those of the sky."""
    axes = map(axis_name, points.axis_names)
    return is_on_globe(points) and not any(found and found.axis is Axis.DECLINATION for found in axes)


def describe_places(points: Points, clustering: Clustering, clusters: Ints) -> list[str]:
    """Returns `near Lima`, `240 km SW of Lima` or `within 900 km of Lima` for clusters that are in order of size.

    A cluster gets a more exact name if a larger one has taken the plain one.
    """
    if not len(clusters):
        return []
    towns = read_towns()
    positions = _unit_vectors(*towns.positions)
    centres, radii = _circles(points, clustering.only(clusters))
    chosen = _choose_towns(positions, centres, radii)
    countries = towns.countries[chosen]
    is_abroad = countries != countries[0]
    has_country = is_abroad | is_abroad[:_MAIN_CLUSTERS].any()
    distances = _KM_PER_RADIAN * _angles((centres * positions[:, chosen]).sum(axis=0))
    east = np.cross([0, 0, 1], positions[:, chosen], axis=0)
    north = np.cross(positions[:, chosen], east, axis=0)
    eighths = np.rint(np.arctan2((centres * north).sum(axis=0), (centres * east).sum(axis=0)) / np.pi * 4).astype(int)
    latitudes, longitudes = np.degrees([np.arcsin(centres[2].clip(-1, 1)), np.arctan2(centres[1], centres[0])])

    places, taken = [], set()
    for cluster, town in enumerate(chosen.tolist()):
        name = towns.names[town]
        if has_country[cluster] and towns.country_names[countries[cluster]] != name:
            name += f", {towns.country_names[countries[cluster]]}"
        wordings = _wordings(name, distances[cluster], _KM_PER_RADIAN * radii[cluster], _DIRECTIONS[eighths[cluster]])
        exact = f"{wordings[-1]} ({latitudes[cluster]:.4f}, {longitudes[cluster]:.4f})"
        places.append(next((words for words in wordings if words not in taken), exact))
        taken.add(places[-1])
    return places


def _wordings(town: str, distance: float, radius: float, direction: str) -> list[str]:
    """Returns the true names of a circle at a distance from a town, the plainest first. Lengths are in km."""
    has_direction = distance >= max(2 * radius, 0.1)
    directed = f"{distance:,.{0 if distance >= 10 else 1}f} km {direction} of {town}"
    if has_direction:
        return [directed] if distance > _IN_TOWN else [f"near {town}", directed]
    reach = max(distance + radius, 0.1)
    step = 10.0 ** (floor(log10(reach)) - 1)
    bounded = f"within {ceil(reach / step) * step:,g} km of {town}"  # rounded up to two digits
    return [bounded] if reach > _NEAR else [f"near {town}", bounded]


def _circles(points: Points, clustering: Clustering) -> tuple[Floats, Floats]:
    """Returns each cluster's centre as a unit vector, [axis, cluster], and the angle from there to its farthest row."""
    rows = np.flatnonzero(clustering.labels >= 0)
    members = Clustering(clustering.labels[rows], clustering.count)
    latitudes, longitudes = points.unscaled.take(rows, axis=0).T.astype(np.float32, order="C")  # exact to 2 m, and fast
    vectors = _unit_vectors(longitudes, latitudes)
    sums = np.array([members.weighed(axis) for axis in vectors])
    centres = sums / np.maximum(np.linalg.norm(sums, axis=0), 1e-300)
    vectors -= centres.astype(np.float32).take(members.labels, axis=1)
    chords = np.sqrt(members.extremes(np.square(vectors).sum(axis=0), np.maximum), dtype=np.float64)
    return centres, 2 * np.arcsin(np.minimum(chords / 2, 1))


def _unit_vectors(longitudes: Floats, latitudes: Floats) -> Floats:
    """Returns points on the unit sphere, as [axis, point]."""
    lon, lat = np.radians(longitudes), np.radians(latitudes)
    return np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def _choose_towns(towns: Floats, centres: Floats, radii: Floats) -> Ints:
    """Returns, for each circle, the largest town that is in its middle, or almost as close as the nearest."""
    reaches = np.maximum(radii / 3, _IN_TOWN / _KM_PER_RADIAN)
    chosen = np.empty(len(radii), np.intp)
    cells = dense_codes(np.floor(centres.T * _CELLS).astype(np.int64) @ (2 * _CELLS + 1) ** np.arange(3))
    for own in np.split(np.argsort(cells), np.cumsum(np.bincount(cells))[:-1]):
        # The clusters of one cell share a shortlist, since comparing each with every town is slow.
        cosines, width = np.einsum("i,ij", centres[:, own[0]], towns), 2 / _CELLS
        limit = max(1.5 * (_angles(cosines.max()) + width), reaches[own].max()) + width
        listed = np.flatnonzero(cosines >= np.cos(min(limit, np.pi)) - 1e-9)
        shortlist = towns[:, listed]
        for cluster in own.tolist():
            cosines = np.einsum("i,ij", centres[:, cluster], shortlist)
            reach = max(1.5 * _angles(cosines.max()), reaches[cluster])
            chosen[cluster] = listed[np.argmax(cosines >= np.cos(min(reach, np.pi)))]
    return chosen


def _angles(cosines: Floats) -> Floats:
    return np.arccos(np.minimum(cosines, 1))
