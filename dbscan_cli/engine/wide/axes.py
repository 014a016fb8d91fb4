"""Learns from a sample of wide vectors which way they vary, and whether float32 can tell them apart."""

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import L2
from dbscan_cli.engine.wide.vectors import BOXED_AXES, ROUNDOFF, STAGE
from dbscan_cli.native.lanes import LANES
from dbscan_cli.threads import in_parallel

_SAMPLE, _MOST_COMPONENTS = 4096, 512
_MOST_LEFT_OUT = 0.4  # the variance that the components may leave out, as a share of what so many axes would
_SMALL_SAMPLE, _BLURRED, _MOST_BLURRED_PAIRS = 256, 1000 * ROUNDOFF, 0.002


def _sample(cloud: Cloud, size: int) -> Floats:
    """Returns about `size` positions, centred, and scaled so that their products neither vanish nor overflow."""
    sample = cloud.positions(slice(0, None, 1 + len(cloud) // size))
    few = sample[:: 1 + len(sample) // _SMALL_SAMPLE]
    sample = sample - np.sort(few, axis=0)[len(few) // 2]
    sample /= max(sample.max(), -sample.min()) or 1
    return sample


def float32_suffices(cloud: Cloud) -> bool:
    """Returns False if many points differ, but by too little for float32, as tight clusters do that are far apart."""
    sample = _sample(cloud, _SMALL_SAMPLE)
    products = sample @ sample.T
    squares = products.diagonal()[:, None] + products.diagonal()
    first, second = np.nonzero(squares - 2 * products < _BLURRED**2 * squares)
    checksums = (sample * np.sqrt(np.arange(1, cloud.dims + 1))).sum(axis=1)
    return bool(np.count_nonzero(checksums[first] != checksums[second]) <= _MOST_BLURRED_PAIRS * products.size)


def principal_components(cloud: Cloud) -> Floats | None:
    """Returns orthonormal columns along which the points vary most, or None if a rotation is of no use."""
    if cloud.metric.norm != L2:
        return None
    sample = _sample(cloud, _SAMPLE).astype(np.float32)
    sample -= sample.mean(axis=0)
    fitted, held_out = sample[::2], sample[1::2]
    count = min(cloud.dims // 2 // STAGE * STAGE, _MOST_COMPONENTS)
    # A step of power iteration finds about the right space, and the axes within it are then put in order.
    guesses = fitted[np.linspace(0, len(fitted) - 1, count).astype(np.intp)]
    space = np.linalg.qr((fitted.T @ (fitted @ guesses.T)).astype(np.float64))[0]
    within = sample @ space.astype(np.float32)
    wanted_share = 1 - _MOST_LEFT_OUT * (1 - count / cloud.dims)
    if np.square(within[1::2]).sum() <= wanted_share * np.square(held_out).sum():
        return None
    components = space @ np.linalg.eigh((within.T @ within).astype(np.float64))[1][:, ::-1]
    is_orthonormal = np.linalg.norm(components.T @ components - np.eye(count)) < ROUNDOFF / 16
    return components if is_orthonormal else None


def nearby_ranks(cloud: Cloud, components: Floats | None) -> Ints:
    """Returns each row's place among the leaves of a k-d tree on the leading axes, which makes the boxes small."""
    if components is None:
        varied = np.argsort(-np.abs(_sample(cloud, 2 * _SMALL_SAMPLE)).mean(axis=0))[:BOXED_AXES]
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
