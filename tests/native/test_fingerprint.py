import sys
from importlib import import_module
from unittest.mock import patch

import pytest

from dbscan_cli.native import fingerprint

SOURCES = {
    "limits": "LIMIT, UNUSED = 1, 10",
    "helpers": "from limits import LIMIT\ndef helper(x):\n    return x + LIMIT",
    "example": "from helpers import helper\ndef kernel(task):\n    helper(task)",
}


def fingerprint_with(folder, old="", new=""):
    folder.mkdir()
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source.replace(old, new))
    with patch.dict(sys.modules), patch.object(sys, "path", [str(folder)]):
        return fingerprint.of_function(import_module("example").kernel)


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("= 1,", "= 2,", True),
        ("x + LIMIT", "x - LIMIT", True),
        ("helper(task)", "helper(1)", True),
        ("10", "11", False),
    ],
)
def test_only_what_a_kernel_uses_counts(tmp_path, old, new, matters):
    assert (fingerprint_with(tmp_path / "a", old, new) != fingerprint_with(tmp_path / "b")) == matters
