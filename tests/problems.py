"""Random small problems on decimal lattices, so that ties and duplicates abound."""

import random
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from oracle import Problem

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.kdtree.search import KDTreeSearch
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.wide.search import WideSearch

METRICS = tuple(metric for metric in Metric if metric.takes_numbers)


def _lattice(rng, size, dims):
    step = rng.choice([Fraction(1), Fraction(1, 10), Fraction(1, 4), Fraction(3, 100)])
    offset = rng.choice([0, 0, -7, 1000, 500_000] + [1_700_000_000] * (step == 1))
    side = max(1, round((size * rng.choice([0.3, 2, 5])) ** (1 / min(dims, 4))))
    varied = rng.sample(range(dims), min(dims, 4))
    points = [
        tuple(offset + step * rng.randint(0, side * (axis in varied)) for axis in range(dims)) for _ in range(size)
    ]
    return points, step * rng.choice([1, 1, 1, 2, 2, 3, 5, Fraction(3, 2), 1000])


def _directions(rng, size, dims):
    points = [tuple(Fraction(rng.randint(-4, 4)) for _ in range(min(dims, 3) + 1)) for _ in range(size)]
    eps = rng.choice(["1e-9", "0.02", "0.04", "0.2", "0.5", "1", "2", "3"])
    return [point if any(point) else (Fraction(1), *point[1:]) for point in points], Fraction(eps)


def _places(rng, size, _dims):
    lat, lon = rng.choice([(48, 11), (-17, 179.99), (89.98, 0), (-90, 0)])
    spread = 1000 if abs(lat) > 89 else 1
    points = [
        (lat + rng.randint(0, 19) / 1000, (lon + rng.randint(0, 19) / 1000 * spread + 180) % 360 - 180)
        for _ in range(size)
    ]
    return points, rng.choice([60, 130, 250, 3e7])


def _bits(rng, size, _dims):
    width, density = rng.choice([3, 10, 20, 40, 140]), rng.choice([0.05, 0.2, 0.5])
    parents = [[rng.random() < density for _ in range(width)] for _ in range(5)]
    points = [tuple(int(bit != (rng.random() < 1.5 / width)) for bit in rng.choice(parents)) for _ in range(size)]
    return points, rng.choice([Fraction(rng.randint(1, 4), width), Fraction(rng.choice([1, 2, 3, 4, 5, 10]), 10)])


def random_problem(seed, metrics=METRICS, extras=True, most_rows=130):
    rng = random.Random(seed)
    metric = str(rng.choice(metrics))
    size = rng.choice([rng.randint(1, 12), rng.randint(30, most_rows), rng.randint(30, most_rows)])
    make = {"cosine": _directions, "haversine": _places, "jaccard": _bits, "hamming": _bits}.get(metric, _lattice)
    points, eps = make(rng, size, rng.choice([1, 2, 2, 2, 3, 5, 9]))
    problem = Problem(points, eps, rng.choice([1, 2, 3, 4, 4, 5, 5, 6, 8, 12, 45]), metric)
    if extras and rng.random() < 0.35:
        problem.weights = [Fraction(rng.choice(["0", "0.1", "0.7", "1", "1", "2", "3"])) for _ in points]
    if extras and rng.random() < 0.35:
        problem.groups = [rng.randrange(rng.choice([2, 3, 20])) for _ in points]
    if extras and rng.random() < 0.35:
        base, problem.time_eps = rng.choice([0, 1_700_000_000 * 10**9]), rng.choice([0, 2, 5])
        problem.times = [base + rng.randint(0, 9) + rng.choice([0] * 9 + [10**18]) for _ in points]
    return problem


def problems(**options):
    return st.integers(0, 2**32).map(lambda seed: random_problem(seed, **options))


def problems_with_exact_ties(**options):
    """Places on a lattice are all but equally far apart, so those are scattered. Duplicates stay duplicates."""

    def scattered(problem):
        if problem.metric == "haversine":
            rng = random.Random(len(problem.points))
            moved = {
                (lat, lon): (min(lat + rng.random() / 1000, 90), lon + rng.random() / 1000)
                for lat, lon in problem.points
            }
            problem.points = [moved[point] for point in problem.points]
        return problem

    return problems(**options).map(scattered)


def indexes(cloud):
    """An index on each kind of search."""
    return [NeighborIndex(cloud, search) for search in (KDTreeSearch(cloud), WideSearch(cloud))]


def cloud_of(problem):
    def array(values, dtype):
        return None if values is None else np.array(values, dtype)

    return Cloud(
        np.array(problem.points, float),
        Metric(problem.metric),
        array(problem.weights, float),
        array(problem.groups, np.int32),
        array(problem.times, np.int64),
        problem.time_eps,
    )
