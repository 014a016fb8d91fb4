import os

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


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.fixture
def cold(tmp_path_factory):
    """An environment in which both of the places for compiled kernels are empty."""
    folder = str(tmp_path_factory.mktemp("cold"))
    return {**ENVIRONMENT, "XDG_CACHE_HOME": folder, "TMPDIR": folder}
