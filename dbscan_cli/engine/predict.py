"""Labels new points from the core points or centres of an earlier clustering."""

from dataclasses import replace

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.methods.dbscan import Border, attach
from dbscan_cli.engine.methods.kmeans import nearest_centres
from dbscan_cli.engine.neighbors.choose import choose_search
from dbscan_cli.engine.neighbors.protocol import in_row_order

_DROPPED = 2**31 - 2


def by_core_points(cores: Cloud, labels: Ints, new: Cloud, eps: float) -> Ints:
    """New points attach as border points do. A core point labelled NOISE was in a cluster too small to keep."""
    if not len(cores) or not len(new):
        return np.full(len(new), NOISE, np.int32)
    groups = None if cores.groups is None or new.groups is None else np.concatenate([cores.groups, new.groups])
    both = replace(cores, coords=np.concatenate([cores.coords, new.coords]), groups=groups)
    search = choose_search(both, eps, 1)
    known = np.concatenate([np.where(labels == NOISE, _DROPPED, labels), np.full(len(new), NOISE)], dtype=np.int32)
    found = attach(search, both.radius(eps), known[search.rows], search.rows >= len(cores), Border.NEAREST)
    found = in_row_order(search, found)[len(cores) :]
    return np.where(found == _DROPPED, np.int32(NOISE), found)


def by_centres(centres: Floats, centre_groups: Ints | None, new: Cloud) -> Ints:
    """The nearest centre of the point's own group."""
    labels = np.full(len(new), NOISE, np.int32)
    groups = np.zeros(len(centres), int) if centre_groups is None else centre_groups
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    for rows in new.rows_by_group() if len(new) else []:
        group = 0 if new.groups is None else new.groups[rows][0]
        own = order[np.searchsorted(ordered, group) : np.searchsorted(ordered, group, side="right")]
        if len(own):
            labels[rows] = own[nearest_centres(new.positions(rows), centres[own])]
    return labels
