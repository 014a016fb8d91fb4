"""Results show their pictures in a real Jupyter kernel."""

import base64
import io

import pytest
from jupyter_client.manager import start_new_kernel
from matplotlib.image import imread

START = """
import numpy as np
from dbscan_cli import cluster, compare, kdist

points = np.random.default_rng(0).normal(size=(60, 2))
result = cluster(points, eps=0.5)
"""


@pytest.fixture
def pictures_of(tmp_path, monkeypatch):
    """Runs a cell in a kernel that was fresh when the test began, and returns the pictures that it shows."""
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    manager, client = start_new_kernel(startup_timeout=120)

    def pictures_of(cell):
        messages = []
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]
        shown = (message["content"].get("data", {}).get("image/png") for message in messages)
        return [imread(io.BytesIO(base64.b64decode(picture))) for picture in shown if picture]

    yield pictures_of
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_each_result_shows_one_picture_with_or_without_pyplot(pictures_of):
    assert not pictures_of(START)
    for result in ("result", "result.predict(points)", "kdist(points)", "compare(points, eps=[0.3, 0.5])"):
        (picture,) = pictures_of(f"{result}.plot()")
        assert picture.shape[1] > 600 and picture.std() > 0
    assert len(pictures_of("%matplotlib inline\nresult.plot()")) == 1
