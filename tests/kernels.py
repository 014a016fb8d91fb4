"""Kernels for the tests. They are here because the compiler's process must be able to import them."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.native import lanes
from dbscan_cli.native.runtime import Kernel


@Kernel
def use_every_primitive(task, given, found, flags):
    first, second, spare = lanes.load(given, 0, task), lanes.load(given, 1, task), lanes.stack_array(1, 32)
    mask = lanes.less_equal(first, second) | lanes.less(first, -1.0)
    lanes.store(spare, 0, 0, lanes.sqrt(lanes.absolute(first * second - 0.1)) / (lanes.broadcast(9.0) + second))
    chosen = lanes.where(mask & lanes.first_lanes(20), lanes.minimum(first, second), lanes.load(spare, 0, 0))
    lanes.store(found, task, 0, lanes.maximum(chosen, -0.5))
    found[task, 32], found[task, 33], found[task, 34] = (
        lanes.reduce_min(first),
        lanes.reduce_max(first),
        lanes.reduce_sum(second),
    )
    found[task, 35], found[task, 36] = lanes.count_bits(mask), lanes.lowest_bit(mask)
    found[task, 37] = lanes.compare_and_swap(flags, task, 1, 7)


@Kernel
def copy_one(_task, source, index, target):
    target[0] = source[index]


@Kernel
def sum_lanes(_task, source, start, target):
    target[0] = lanes.reduce_sum(lanes.load(source, 0, start))


class Signals(NamedTuple):
    flags: np.ndarray  # [started, stopped]


@Kernel
def spin_until_cancelled(_task, signals):
    lanes.compare_and_swap(signals.flags, 0, 0, 1)
    while not lanes.is_cancelled(signals):
        pass
    lanes.compare_and_swap(signals.flags, 1, 0, 1)
