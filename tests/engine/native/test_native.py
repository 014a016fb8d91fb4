"""The compiled primitives do what their Python bodies say."""

import numpy as np

from dbscan_cli.engine.native import lanes
from dbscan_cli.engine.native.runtime import Kernel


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


def test_compiled_and_interpreted_agree():
    given = np.random.default_rng(0).integers(-12, 12, (2, 64)) / 4
    compiled, interpreted = ((np.zeros((20, 38)), np.arange(20, dtype=np.int32) % 2) for _ in range(2))
    use_every_primitive(20, given, *compiled)
    for task in range(20):
        use_every_primitive.function(task, given, *interpreted)
    assert all(map(np.array_equal, compiled, interpreted))
