"""The rotation, and the error bounds at distances that float32 cannot tell apart."""

import numpy as np
import pytest
from searches import falling_spectrum

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.engine.wide.axes import principal_components
from dbscan_cli.engine.wide.scanner import Scanner


def test_only_a_falling_spectrum_is_rotated():
    points = falling_spectrum(2000, 96)
    components = principal_components(Cloud(points))
    best = np.linalg.eigvalsh(np.cov(points.T, bias=True))[::-1]
    assert (points @ components[:, :16]).var(axis=0) == pytest.approx(best[:16], rel=0.01)
    assert principal_components(Cloud(np.random.default_rng(0).normal(size=(2000, 96)))) is None


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "chebyshev"])
@pytest.mark.parametrize("spread", [1, 1e-3, 1e-6])
@pytest.mark.parametrize("filled_axes", [8, 70])
def test_the_last_bit_of_the_radius_decides(metric, spread, filled_axes):
    # Points that fill only a few axes leave the filter no slack but its margin.
    points = np.zeros((400, 70))
    centres = falling_spectrum(200, filled_axes)
    points[:, :filled_axes] = np.concatenate([centres, centres + falling_spectrum(200, filled_axes, 1) * spread])
    scanner = Scanner(Cloud(points, Metric(metric)))
    slots = np.argsort(scanner.rows)
    left, right = slots[:200], slots[200:]
    distances = np.zeros(400)
    distances[left] = scanner.exact(left, right)

    def partners_found(radii):
        pairs = scanner.within(radii, np.sort(left), np.sort(right))
        return sum(np.count_nonzero(scanner.rows[second] - scanner.rows[first] == 200) for first, second in pairs)

    assert partners_found(distances) == 200
    assert partners_found(np.nextafter(distances, 0)) == 0
