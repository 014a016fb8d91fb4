import os
import shutil
import sys

import pytest
from command import ENVIRONMENT, ROOT, Shell
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("EXAMPLES", 100)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    # For the tests' own kernels, and those edited since the package was installed. The user's cache stays untouched.
    cache = os.environ.get("DBSCAN_TEST_CACHE") or ROOT / ".pytest_cache" / "kernels"
    os.makedirs(cache, exist_ok=True)  # noqa: PTH103
    os.environ["XDG_CACHE_HOME"] = ENVIRONMENT["XDG_CACHE_HOME"] = str(cache)
    # Otherwise a kernel that no longer compiles would pass its tests through the fallback.
    config.addinivalue_line("filterwarnings", "error:Cannot compile")
    config.addinivalue_line("markers", "posix: needs a POSIX system (bash, signals, modes, links), so Windows skips it")


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("needs a POSIX system")


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.fixture
def cold(tmp_path_factory):
    """An environment with no compiled kernels: empty caches, and a copy of the package without its precompiled ones."""
    folder = tmp_path_factory.mktemp("cold")
    ignored = shutil.ignore_patterns("precompiled")
    # Wine lacks the call that the default, copy2, makes.
    shutil.copytree(ROOT / "dbscan_cli", folder / "dbscan_cli", ignore=ignored, copy_function=shutil.copyfile)
    return {**ENVIRONMENT, **dict.fromkeys(["XDG_CACHE_HOME", "TMPDIR", "PYTHONPATH"], str(folder))}
