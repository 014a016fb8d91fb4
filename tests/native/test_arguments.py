import numpy as np
import pytest
from kernels import copy_one


@pytest.mark.parametrize(
    ("source", "index"),
    [
        (np.zeros(4), np.float32(0.75)),
        (np.zeros(4), "1"),
        (np.zeros(4), None),
        (np.full(4, 200, np.uint8), 0),
        (np.zeros(4, np.float16), 0),
        (np.zeros(4, np.dtype(float).newbyteorder()), 0),
        (np.zeros(8)[::2], 0),
        (np.zeros((2, 2, 2)), 0),
        ([0.0], 0),
    ],
)
def test_what_a_kernel_would_misread_is_refused(source, index):
    with pytest.raises(TypeError, match="kernels take"):
        copy_one(1, source, index, np.zeros(1))


def test_a_numpy_integer_arrives_with_its_value():
    target = np.zeros(1)
    copy_one(1, np.arange(256.0), np.uint8(200), target)
    assert target[0] == 200
