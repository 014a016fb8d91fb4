"""The elbow method for choosing the number of K-Means clusters."""

import numpy as np


def elbow(counts: list[int], inertias: list[float]) -> int | None:
    """Returns the number of clusters at which the inertia lies farthest below its chord, both on log scales."""
    if len(counts) < 3 or not np.isfinite(inertias).all():
        return None
    across, down = np.log(counts), np.log(np.maximum(inertias, max(inertias) * 1e-12 or 1))
    bends = np.interp(across, across[[0, -1]], down[[0, -1]]) - down
    return counts[int(bends.argmax())] if bends.max() > 0 else None
