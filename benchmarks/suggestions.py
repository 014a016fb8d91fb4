"""How good the suggested eps is, as the adjusted Rand index against the truth."""

import numpy as np
import shapes
from measure import table
from sklearn.metrics import adjusted_rand_score

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.suggest import suggest_eps

SEEDS = range(1000, 1030)  # none of these was used in making the rule
FAMILIES = {
    "2 to 12-D, 500 to 20,000 rows, 1 to 5% noise": {},
    "2 to 4-D, 30,000 to 200,000 rows, 1 to 5% noise": {"rows": (30_000, 200_000), "dims": (2, 4)},
    "13 to 40-D, 500 to 5,000 rows, 1 to 5% noise": {"rows": (500, 5000), "dims": (13, 40)},
    "2 to 12-D, 500 to 20,000 rows, 10 to 30% noise": {"noise": (0.1, 0.3)},
    "2 to 12-D, 150 to 500 rows, no noise": {"rows": (150, 500), "noise": (0, 0)},
}
SHAPES = [shapes.moons, shapes.rings, shapes.blobs, shapes.close_blobs, shapes.uneven_blobs]


def score(points, truth):
    engine = NeighborIndex(Cloud(points))
    return adjusted_rand_score(
        truth,
        DBSCAN(eps=suggest_eps(engine.search(None, 5), engine.k_distances_by_slot(5)).eps)
        .fit(engine)
        .clustering.labels,
    )


def run():
    rows = (
        [
            name,
            *(
                float(np.mean([score(*shapes.labelled_set(shape, seed, **sizes)) for seed in SEEDS]))
                for shape in SHAPES
            ),
        ]
        for name, sizes in FAMILIES.items()
    )
    table(["Sets", *(shape.__name__.replace("_", " ") for shape in SHAPES)], rows)
