"""Seeded sets with known clusters, for judging the suggested eps. Noise is labelled -1."""

import numpy as np


def moons(rows, dims, rng):
    label, angle = rng.integers(2, size=rows), rng.random(rows) * np.pi
    plane = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    plane[label == 1] = [1, 0.5] - plane[label == 1]
    return _embedded(plane, dims, rng.uniform(0.03, 0.06), rng), label


def rings(rows, dims, rng):
    count = rng.integers(2, 4)
    radii = np.arange(1, count + 1) / count
    label, angle = rng.choice(count, rows, p=radii / radii.sum()), rng.random(rows) * 2 * np.pi
    plane = np.stack([np.cos(angle), np.sin(angle)], axis=1) * radii[label, None]
    return _embedded(plane, dims, rng.uniform(0.04, 0.08) / count, rng), label


def blobs(rows, dims, rng, apart=9, spreads=(1, 1)):
    """Gaussians whose centres are at least `apart` from each other."""
    count, centres = rng.integers(2, 11), []
    while len(centres) < count:
        centre = rng.random(dims) * apart * 2 * count ** (1 / dims)
        if all(np.linalg.norm(centre - other) > apart for other in centres):
            centres.append(centre)
    label = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 6)))
    return np.array(centres)[label] + rng.normal(size=(rows, dims)) * rng.uniform(*spreads, count)[label, None], label


def close_blobs(rows, dims, rng):
    return blobs(rows, dims, rng, apart=5)


def uneven_blobs(rows, dims, rng):
    return blobs(rows, dims, rng, spreads=(0.3, 1.5))


def _embedded(plane, dims, spread, rng):
    """Adds Gaussian noise to a 2-D shape, and rotates it at random in `dims` dimensions."""
    points = np.pad(plane, [(0, 0), (0, dims - 2)]) + rng.normal(size=(len(plane), dims)) * spread
    return points @ np.linalg.qr(rng.normal(size=(dims, dims)))[0]


def labelled_set(shape, seed, rows=(500, 20_000), dims=(2, 12), noise=(0.01, 0.05)):
    """Points and labels of a shape plus uniform noise. The size, dimensions and noise are drawn from the ranges."""
    rng = np.random.default_rng(seed)
    size = int(np.exp(rng.uniform(*np.log(rows))))
    width = dims[0] if rng.random() < 0.4 else int(rng.integers(dims[0], dims[1] + 1))
    points, label = shape(size, width, rng)
    stray = rng.uniform(points.min(axis=0), points.max(axis=0), (int(size * rng.uniform(*noise)), width))
    return np.concatenate([points, stray]), np.concatenate([label, np.full(len(stray), -1)])
