"""Step 1: drops duplicate rows, and projects the others onto their first principal components."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints, Numbers
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import L2, Metric
from dbscan_cli.threads import for_each, serial_blas

COMPONENTS = 64
_SAMPLE_ROWS = 10_000  # from which the components are estimated
_RARE = 0.2  # of the rows
_FAR = 100  # times a typical row's distance from the centre
_SHRINKAGE = 0.1


def distinct_rows(cloud: Cloud, rows: Ints) -> tuple[Ints, Ints]:
    """Returns one row for each distinct point, and each row's index among those.

    Their order is random, but does not depend on the order of the table or on the last bits of its numbers, which
    scaling disturbs: they are sorted along a fixed direction, and then shuffled. A 64-bit hash finds the equal rows.
    """
    rng = np.random.default_rng(0)
    factors, direction = rng.integers(2**63, size=cloud.dims, dtype=np.uint64) * 2 + 1, rng.normal(size=cloud.dims)
    hashes, heights = np.empty(len(rows), np.uint64), np.empty(len(rows))

    def measure(part: slice) -> None:
        # Parallel vectors are one point, although normalising leaves them a few bits apart.
        values = cloud.positions(rows[part]).astype(np.float32 if cloud.metric is Metric.COSINE else np.float64)
        values = np.add(values, 0, dtype=np.float64, order="C")  # adding 0 turns -0 into 0
        heights[part] = np.einsum("ij,j->i", values, direction)
        bits = values.view(np.uint64)
        bits ^= bits >> 32  # round numbers have no low bits
        bits *= factors
        bits ^= bits >> 32
        hashes[part] = bits.sum(axis=1)

    for_each(measure, cloud.chunks(len(rows)))
    _, firsts, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    order = rng.permutation(np.argsort(heights[firsts]))
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return rows[firsts[order]], places[inverse]


def sample_of(values: Numbers, most: int) -> Numbers:
    return values[:: -(-len(values) // most)]


def winsorised(vectors: Floats) -> Floats:
    """Clips projected vectors, so that one wild row cannot dominate a mean or a variance."""
    return vectors.clip(-_FAR, _FAR)


def principal_components(vectors: Floats, count: int) -> Floats:
    """Returns the vectors' coordinates along at most `count` directions of greatest variance."""
    with serial_blas():
        centred = vectors - vectors.mean(axis=0)
        return centred @ _principal_axes(sample_of(centred, _SAMPLE_ROWS), count)


def _principal_axes(centred: Floats, count: int) -> Floats:
    with serial_blas():
        if len(centred) < centred.shape[1]:
            axes = np.linalg.svd(centred, full_matrices=False).Vh.T
        else:
            axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    return axes[:, :count].astype(np.float32)


def evened(vectors: Floats, neighbours: Ints) -> Floats:
    """Returns a table's vectors with long tails drawn in, and whitened by the differences between neighbours.

    Neighbours mostly share a cluster. So this shrinks the directions in which the clusters themselves are long, such as
    the overall size that correlated columns all repeat, and keeps those in which the clusters differ.
    """
    vectors = vectors.astype(np.float64)
    spreads = winsorised(vectors).std(axis=0) + 1e-12
    # The centre is the median. A column that seldom differs from it, such as a rare flag, must not make a cluster.
    emphasis = np.minimum(np.mean(vectors != 0, axis=0) / _RARE, 1)
    vectors = np.arcsinh(vectors / spreads) * spreads * emphasis
    own = sample_of(np.arange(len(vectors)), _SAMPLE_ROWS // 5)
    offsets = (vectors[neighbours[own]] - vectors[own, None]).reshape(-1, vectors.shape[1])
    # Neighbours mostly agree in a column of few values. The rounding hides differences of the variance step² / 6.
    rounding = np.array([np.ptp(column) / max(len(np.unique(column)) - 1, 1) for column in vectors[own].T]) ** 2 / 6
    with serial_blas():
        variances, axes = np.linalg.eigh(shrunk(offsets.T @ offsets / len(offsets) + np.diag(rounding), _SHRINKAGE))
        return (vectors @ (axes / np.sqrt(variances / variances.mean()) @ axes.T)).astype(np.float32)


def shrunk(covariance: Floats, share: float) -> Floats:
    """Returns a covariance moved by that share towards the same variance in every direction, so it has an inverse."""
    return (1 - share) * covariance + (share * covariance.diagonal().mean() + 1e-18) * np.eye(len(covariance))


class Reducer(NamedTuple):
    """Maps points to the float32 vectors among which neighbours are searched."""

    centre: Floats
    scale: float  # a typical row's distance from the centre, so that coordinates of any size fit float32
    axes: Floats | None  # None keeps the columns as they are

    @staticmethod
    def fit(cloud: Cloud, rows: Ints) -> "Reducer":
        sample = cloud.positions(sample_of(rows, _SAMPLE_ROWS))
        centre = sample.mean(axis=0) if cloud.metric is Metric.COSINE else np.median(sample, axis=0)
        sample = sample - centre
        scale = float(np.median(np.abs(sample).max(axis=1))) or 1.0
        if cloud.dims <= COMPONENTS or cloud.metric.norm != L2:  # only Euclidean lengths survive a rotation
            return Reducer(centre, scale, None)
        return Reducer(centre, scale, _principal_axes(winsorised(sample / scale), COMPONENTS))

    def apply(self, cloud: Cloud, rows: Ints) -> Floats:
        result = np.empty((len(rows), cloud.dims if self.axes is None else self.axes.shape[1]), np.float32)

        def project(part: slice) -> Floats:
            scaled = (cloud.positions(rows[part]) - self.centre) / self.scale
            vectors: Floats = scaled.clip(-1e12, 1e12).astype(np.float32)  # so that squares cannot overflow
            if self.axes is None:
                return vectors
            vectors = vectors @ self.axes
            if cloud.metric is Metric.COSINE:
                vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
            return vectors

        with serial_blas():
            for_each(lambda part: np.copyto(result[part], project(part)), cloud.chunks(len(rows)))
        return result
