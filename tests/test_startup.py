"""Starting in a bare environment, as a module, and for shell completion."""

import re

import pytest
from command import ENVIRONMENT


@pytest.mark.parametrize(
    "environment", [{}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "HOME": "/dev/null"}]
)
def test_a_bare_environment(shell, environment):
    result = shell("cluster --eps 1 -m 1 --plot -", "größe,y\n1,2\n", env=environment)
    assert result.out.decode() == "größe,y,cluster,cluster_role\n1,2,0,core\n" and "1 cluster" in result.err


def test_version_and_completion(shell):
    assert re.fullmatch(rb"dbscan \d+\.\d+\.\d+\n", shell.bash("python -m dbscan_cli --version").out)
    words = {"_DBSCAN_COMPLETE": "complete_bash", "COMP_WORDS": "dbscan cluster --metric ch", "COMP_CWORD": "3"}
    assert shell("", env={**ENVIRONMENT, **words}).out.split() == [b"chebyshev"]
