"""Analyses a sample of the vectors: their principal components, and whether float32 is precise enough."""

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import L2
from dbscan_cli.engine.wide.vectors import BOXED_AXES, ROUNDOFF, STAGE
from dbscan_cli.native.lanes import LANES
from dbscan_cli.threads import in_parallel

_SAMPLE, _MAX_COMPONENTS = 4096, 512
_MIN_ROWS_PER_AXIS = 4  # with fewer, finding the components takes longer than the search
_MAX_RESIDUAL = 0.4  # the most residual variance allowed, relative to dropping as many arbitrary axes
_SMALL_SAMPLE, _RESOLUTION = 256, 1000 * ROUNDOFF


def _sample(cloud: Cloud, size: int) -> Floats:
    """Returns about `size` positions, centred, and scaled so that their products neither underflow nor overflow."""
    sample = cloud.positions(slice(0, None, 1 + len(cloud) // size))
    few = sample[:: 1 + len(sample) // _SMALL_SAMPLE]
    sample = sample - np.sort(few, axis=0)[len(few) // 2]
    sample /= max(sample.max(), -sample.min()) or 1
    return sample


def unresolved_share(cloud: Cloud, radius: float | None) -> float:
    """Returns the share of pairs that are too near for float32 to order, as in tight clusters that are far apart.

    They do not count if the radius is far larger than that.
    """
    if radius is not None and radius > _RESOLUTION * cloud.extent * cloud.dims**0.5:
        return 0.0
    sample = _sample(cloud, _SMALL_SAMPLE)
    products = sample @ sample.T
    squares = products.diagonal()[:, None] + products.diagonal()
    first, second = np.nonzero(squares - 2 * products < _RESOLUTION**2 * squares)
    checksums = (sample * np.sqrt(np.arange(1, cloud.dims + 1))).sum(axis=1)
    return float(np.count_nonzero(checksums[first] != checksums[second]) / products.size)


def principal_components(cloud: Cloud) -> Floats | None:
    """Returns the leading principal components as orthonormal columns, or None if rotating would not help."""
    if cloud.metric.norm != L2 or cloud.dims < 2 * STAGE or len(cloud) < _MIN_ROWS_PER_AXIS * cloud.dims:
        return None
    sample = _sample(cloud, _SAMPLE).astype(np.float32)
    sample -= sample.mean(axis=0)
    fitted, held_out = sample[::2], sample[1::2]
    count = min(cloud.dims // 2 // STAGE * STAGE, _MAX_COMPONENTS)
    # One step of power iteration approximates the subspace. An eigendecomposition then orders its axes.
    guesses = fitted[np.linspace(0, len(fitted) - 1, count).astype(np.intp)]
    space = np.linalg.qr((fitted.T @ (fitted @ guesses.T)).astype(np.float64))[0]
    within = sample @ space.astype(np.float32)
    wanted_share = 1 - _MAX_RESIDUAL * (1 - count / cloud.dims)
    if np.square(within[1::2]).sum() <= wanted_share * np.square(held_out).sum():
        return None
    components = space @ np.linalg.eigh((within.T @ within).astype(np.float64))[1][:, ::-1]
    is_orthonormal = np.linalg.norm(components.T @ components - np.eye(count)) < ROUNDOFF / 16
    return components if is_orthonormal else None


def widest_first(cloud: Cloud) -> Ints:
    """Returns the axes in order of their spread."""
    return np.argsort(-np.abs(_sample(cloud, 2 * _SMALL_SAMPLE)).mean(axis=0))


def nearby_ranks(cloud: Cloud, components: Floats | None) -> Ints:
    """Returns each row's rank in a k-d tree ordering on the leading axes, which keeps the panels' boxes small."""
    if components is None:
        varied = widest_first(cloud)[:BOXED_AXES]
        parts = in_parallel(lambda part: cloud.positions(part)[:, varied], cloud.chunks())
    else:
        leading = components[:, :BOXED_AXES].copy()
        parts = in_parallel(lambda part: cloud.positions(part) @ leading, cloud.chunks())
    values, order = np.concatenate(list(parts)), np.arange(len(cloud))
    nodes = [order]
    while nodes:
        node = nodes.pop()
        if len(node) > LANES:
            sample = values[node[:: 1 + len(node) // 128]]
            sample -= sample.sum(axis=0) / len(sample)
            middle = (len(node) + 2 * LANES - 1) // (2 * LANES) * LANES
            node[:] = node[values[node, np.abs(sample).sum(axis=0).argmax()].argpartition(middle)]
            nodes += node[:middle], node[middle:]
    return np.argsort(order)
