import os

import pytest
from command import Shell
from hypothesis import HealthCheck, settings

os.environ["NUMBA_OPT"] = "0"  # as the command sets it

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
