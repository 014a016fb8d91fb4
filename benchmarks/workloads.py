"""Seeded inputs for the benchmarks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


def uniform(rows, dims, rng):
    """One point per unit of volume."""
    return rng.random((rows, dims)) * rows ** (1 / dims)


def with_noise(points, rows, side, rng):
    noise = rng.random((rows - len(points), points.shape[1])) * side
    return rng.permutation(np.concatenate([points, noise]))


def blobs(rows, dims, rng):
    """20 unit Gaussians in a cube of side 50, and 5% uniform noise."""
    size = rows * 95 // 100
    centres = rng.random((20, dims)) * 50
    return with_noise(centres[rng.integers(20, size=size)] + rng.normal(size=(size, dims)), rows, 50, rng)


def walks(rows, dims, rng, radii=(100,)):
    """10 random walks that drop 100 points in a ball at each step, and 1% noise."""

    def directions(count):
        vectors = rng.normal(size=(count, dims))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    steps, parts = rows * 99 // 100_000, []
    for walk in range(10):
        radius = radii[walk % len(radii)]
        path = rng.random(dims) * 1e5 + np.cumsum(directions(steps) * radius * dims / 2, axis=0)
        offsets = directions(steps * 100) * radius * rng.random((steps * 100, 1)) ** (1 / dims)
        parts.append(np.repeat(path, 100, axis=0) + offsets)
    return with_noise(np.concatenate(parts), rows, 1e5, rng)


def uneven_walks(rows, dims, rng):
    return walks(rows, dims, rng, radii=(100, 300, 500))


def unit_vectors(rows, dims, rng):
    """600 Gaussian centres plus noise of scale 0.2 to 0.8, normalised."""
    vectors = rng.normal(size=(600, dims))[rng.integers(600, size=rows)]
    vectors += rng.normal(size=(rows, dims)) * rng.uniform(0.2, 0.8, (rows, 1))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def falling_spectrum(rows, dims, rng):
    """float32 unit vectors around 600 topics with 20 rows to a subtopic, rotated so that no axis stands out.

    The variance along the n-th direction falls as 1 / (n + 10), and faster towards the end, as in sentence embeddings.
    """
    ranks = np.arange(dims)
    spectrum = np.sqrt((1 - ranks / dims) / (ranks + 10))
    mixing = (spectrum[:, None] * np.linalg.qr(rng.normal(size=(dims, dims)))[0]).astype(np.float32)
    subtopics = rng.standard_normal((600, dims), np.float32)[rng.integers(600, size=rows // 20 + 1)]
    subtopics += rng.standard_normal(subtopics.shape, np.float32)
    vectors = np.empty((rows, dims), np.float32)
    for part in np.split(vectors, range(2**16, rows, 2**16)):
        noise = rng.standard_normal(part.shape, np.float32) * rng.uniform(0.1, 1.2, (len(part), 1)).astype(np.float32)
        part[:] = (subtopics[rng.integers(len(subtopics), size=len(part))] + noise) @ mixing
        part /= np.linalg.norm(part, axis=1, keepdims=True)
    return vectors


class Workload(NamedTuple):
    name: str
    shape: Callable
    rows: int
    dims: int
    eps: float
    min_samples: int

    def points(self, seed=0):
        return self.shape(self.rows, self.dims, np.random.default_rng(seed))


ENGINE = [
    Workload("uniform 2-D", uniform, 1_000_000, 2, 1.5, 8),
    Workload("blobs 2-D", blobs, 1_000_000, 2, 0.05, 10),
    Workload("dense blobs 2-D", blobs, 1_000_000, 2, 0.5, 200),
    Workload("blobs 3-D", blobs, 1_000_000, 3, 0.2, 10),
    Workload("walks 3-D", walks, 1_000_000, 3, 200, 10),
    Workload("uneven walks 5-D", uneven_walks, 1_000_000, 5, 500, 50),
    Workload("blobs 8-D", blobs, 200_000, 8, 1.6, 16),
    Workload("blobs 16-D", blobs, 100_000, 16, 3.3, 32),
    Workload("unit vectors 384-D", unit_vectors, 30_000, 384, 0.55, 5),
]
