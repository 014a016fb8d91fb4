import pytest

from dbscan_cli.native import fingerprint

SOURCE = """
from typing import NamedTuple
LIMIT, UNUSED = 1, 10
class Pair(NamedTuple):
    low: int
    high: int
def helper(x):
    return Pair(x + LIMIT, 2).low
def kernel(task):
    helper(task)
"""


def fingerprint_of(source):
    names = {"__name__": "example"}
    exec(source, names)
    return fingerprint.of_function(names["kernel"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("= 1,", "= 2,"), ("x + LIMIT", "x - LIMIT"), (", 2)", ", 3)"), ("low: int\n    high", "high: int\n    low")],
)
def test_whatever_a_kernel_uses_counts(old, new):
    assert fingerprint_of(SOURCE.replace(old, new)) != fingerprint_of(SOURCE)


def test_other_code_does_not():
    assert fingerprint_of("# A comment\n" + SOURCE.replace("10", "11")) == fingerprint_of(SOURCE)
