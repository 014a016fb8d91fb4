"""Labels points with a model."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.methods.base import DensityMethod
from dbscan_cli.engine.methods.dbscan import DBSCAN, Border
from dbscan_cli.engine.methods.hdbscan import HDBSCAN, glosh
from dbscan_cli.engine.predict import by_centres, by_core_points, by_nearest_row, surroundings_in, within_reach
from dbscan_cli.engine.surroundings import Surroundings
from dbscan_cli.model.model import Model


class Prediction(NamedTuple):
    clustering: Clustering  # its clusters are places in `Model.ids`
    surroundings: Surroundings | None = None  # for a density method
    glosh: Floats | None = None


def predicted(model: Model, known: Cloud, new: Cloud, border: Border | None = None) -> Prediction:
    """Labels the new points. The clouds are from `comparable_clouds`. `border` takes the place of the model's rule."""
    centres, method, count = model.centres, model.method, len(model.ids)
    kept = np.argsort(centres.labels, kind="stable")[len(centres.labels) - count :]  # by cluster
    per_cluster = {"centre": centres.coords[kept]}
    if not isinstance(method, DensityMethod):
        labels = np.append(centres.labels, np.int32(NOISE))[by_centres(centres.coords, centres.groups, new)]
        return Prediction(Clustering(labels, count, None, per_cluster))
    own_rule = method.border if isinstance(method, DBSCAN) else Border.NEAREST
    known_labels, values = model.points.labels, model.points.values
    fewest = method.min_samples if isinstance(method, HDBSCAN) else 0  # its outlines go by the rows' k-distances
    if (near := within_reach(known, known_labels, new, method.eps or 0, border or own_rule, fewest)) is not None:
        known, known_labels = known.take(near), known_labels[near]
        values = {name: column[near] for name, column in values.items()}
    surroundings = surroundings_in(known, known_labels, new)
    if isinstance(method, HDBSCAN):
        none = np.empty(0)  # a model of no rows has none of these columns
        labels, nearest, distances = by_nearest_row(surroundings, centres.values.get("birth", none)[kept])
        densest, exits = (np.append(values.get(name, none), 0)[nearest] for name in ("densest", "exit"))
        scores = glosh(densest, np.maximum(exits, distances))
        return Prediction(Clustering(labels, count, labels != NOISE, per_cluster), surroundings, scores)
    labels = by_core_points(surroundings, method.eps or 0, border or own_rule)
    return Prediction(Clustering(labels, count, np.zeros(len(new), bool), per_cluster), surroundings)
