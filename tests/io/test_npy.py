"""NumPy arrays as inputs."""

import io

import numpy as np
import pytest

from dbscan_cli import cluster

MATRIX = np.array([[1, 0, 5], [2, 0, 5], [3, 0, 5], [4, 9, 5]])
PAIRS = "--eps 1 -m 2"


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize("array", [MATRIX, np.asfortranarray(MATRIX, ">f4"), MATRIX.astype("f2"), MATRIX[:, 1]])
def test_the_columns_are_as_in_python(shell, array):
    result = shell(f"cluster {PAIRS}", saved(array))
    assert result.labels == list(cluster(array.astype(float), eps=1, min_samples=2).labels) == [0, 0, 0, -1]
    assert result.column("column_1", float) == array.reshape(4, -1)[:, 0].tolist()


def test_a_structured_array_has_named_columns(shell):
    array = np.array([("é", 0, 0), ("b", 0, 1), ("c", 5, 5)], [("name", "U3"), ("x", ">f8"), ("y", "i2")])
    result = shell(f"cluster {PAIRS}", saved(array))
    assert (result.column("name"), result.labels) == (["é", "b", "c"], [0, 0, -1])


BAD = {
    "pickled": saved(np.array([{}])),
    "cut off": saved(MATRIX)[:-3],
    "not a matrix": saved(np.ones((2, 2, 2))),
    "complex numbers": saved(np.zeros(2, [("z", "c8")])),
    "after its first array": saved(MATRIX) * 2,
}


@pytest.mark.parametrize("words", BAD)
def test_other_contents_are_refused(shell, words):
    shell.fails(f"cluster {PAIRS}", BAD[words], 1, words)


def test_it_is_never_written_over(shell):
    shell.write("in.npy", saved(MATRIX))
    shell.fails(f"cluster in.npy {PAIRS} -o in.npy --format csv", "", 2, "read-only")
