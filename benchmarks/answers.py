"""What outlines, aggregates and traits add to a run on a million rows."""

import inputs
import numpy as np
from measure import DBSCAN, side_by_side, table

ROWS = 1_000_000
CLUSTER = f"{DBSCAN} cluster -o ours.csv"
TABLE = "--cluster-table ours.parquet"


def _one_large(rng):
    """Returns an even spray, so sparse that the outline has many holes."""
    return rng.random((ROWS, 2)) * 700


def _many_small(rng):
    return np.stack(np.divmod(rng.integers(10_000, size=ROWS), 100), axis=1) * 20 + rng.normal(size=(ROWS, 2))


def _road(rng):
    along = rng.random(ROWS) * 100_000
    return np.stack([along, along], axis=1) / 2**0.5 + rng.normal(0, 0.2, (ROWS, 2))


def _on_globe(points):
    """Returns the points with a kilometre for each unit."""
    return inputs.frame((points / 111.2).round(6)).rename({"x": "lat", "y": "lon"})


def _world(rng):
    degrees = np.stack([np.degrees(np.arcsin(rng.uniform(-1, 1, ROWS))), rng.uniform(-180, 180, ROWS)], axis=1)
    return inputs.frame(degrees.round(5)).rename({"x": "lat", "y": "lon"})


def _added(cases):
    rows = []
    for name, (plain, options) in cases.items():
        base, case = side_by_side(plain, f"{plain} {options}", budget=2)
        added = case.seconds - base.seconds
        rows.append([name, base.seconds, case.seconds, f"{added:+.2f} s, {added / base.seconds:+.0%}", case.megabytes])
    return rows


def _outlines():
    cases = {}
    for name, make in {"one large cluster": _one_large, "10,000 small clusters": _many_small, "a road": _road}.items():
        stem = make.__name__.strip("_")
        plane = inputs.saved(f"{stem}.csv", lambda rng, make=make: inputs.frame(make(rng).round(4)))
        cases[name] = f"{CLUSTER} {plane} --eps 1", f"{TABLE} --outline tight"
        if make is not _road:
            globe = inputs.saved(f"{stem}-globe.csv", lambda rng, make=make: _on_globe(make(rng)))
            cases[f"{name}, on the globe"] = f"{CLUSTER} {globe} --eps 1km", f"{TABLE} --outline tight"
    world = inputs.saved("world.csv", _world)
    cases["one cluster over the whole globe"] = f"{CLUSTER} {world} --eps 33km", f"{TABLE} --outline tight"
    table(["Tight outlines and the table", "Plain", "With them", "Added", "MB"], _added(cases))


def _aggregates():
    plain = f"{CLUSTER} {inputs.tracks(ROWS)} --eps 0.05 -m 10 {TABLE}"
    asked = ["w:sum", "w:mean", "w:median", "w:max", "van:distinct", "tag:top", "trip:distinct", "seen:max"]
    cases = {f"`{entry}`": (plain, f"--aggregate {entry}") for entry in asked}
    table(["`--aggregate`", "Cluster table", "With it", "Added", "MB"], _added(cases))


def _traits():
    """Times the same numbers under the names of a place, and of features."""
    rows = []
    for name, make in {"one large cluster": _one_large, "10,000 small clusters": _many_small}.items():
        stem = make.__name__.strip("_")
        features = inputs.saved(
            f"{stem}-features.csv", lambda rng, make=make: inputs.frame(make(rng).round(4)).rename({"x": "a", "y": "b"})
        )
        base, case = side_by_side(
            *(f"{CLUSTER} {path} --eps 1 {TABLE}" for path in (f"{stem}.csv", features)), budget=2
        )
        rows.append([name, base.seconds, case.seconds, f"{case.seconds / base.seconds - 1:+.0%}"])
    table(["Traits", "Cluster table", "With them", "Added"], rows)


def run():
    _outlines()
    _aggregates()
    _traits()
