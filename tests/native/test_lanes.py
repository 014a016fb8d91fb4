"""The compiled primitives do what their Python bodies say."""

import numpy as np
from kernels import use_every_primitive

from dbscan_cli.native.runtime import interpreted


def test_compiled_and_interpreted_agree():
    given = np.random.default_rng(0).integers(-12, 12, (2, 64)) / 4
    by_machine, by_python = ((np.zeros((20, 38)), np.arange(20, dtype=np.int32) % 2) for _ in range(2))
    use_every_primitive(20, given, *by_machine)
    with interpreted():
        use_every_primitive(20, given, *by_python)
    assert by_machine[0].any() and all(map(np.array_equal, by_machine, by_python))
