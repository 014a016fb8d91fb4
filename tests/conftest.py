import os
import sys

import kernel_cache
import pytest
from command import ENVIRONMENT, Shell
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
    kernel_cache.use_and_fill()
    ENVIRONMENT["XDG_CACHE_HOME"] = str(kernel_cache.FOLDER)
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
    """An environment in which both of the places for compiled kernels are empty."""
    folder = str(tmp_path_factory.mktemp("cold"))
    return {**ENVIRONMENT, "XDG_CACHE_HOME": folder, "TMPDIR": folder}
