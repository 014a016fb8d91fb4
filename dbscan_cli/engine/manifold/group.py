"""Clusters one group of rows: fits a sample, extends it to the other rows, and looks for groups that it missed."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.manifold.gaps import Neighbourhoods, has_company, missed_groups, reaches
from dbscan_cli.engine.manifold.graph import Graph, spread, votes
from dbscan_cli.engine.manifold.layout import lay_out
from dbscan_cli.engine.manifold.prediction import Answers, Members, Predictor, outlier_scores
from dbscan_cli.engine.manifold.reduce import distinct_rows
from dbscan_cli.engine.manifold.sample import FEW_POINTS, Wishes, fit_sample
from dbscan_cli.engine.manifold.selection import SMALLEST_SIZE
from dbscan_cli.progress import status

SAMPLE_POINTS = 25_000
_POINTS_PER_CLUSTER = 20  # that a sample should have of each cluster that the options ask for
_PICTURE_EPOCHS = 150


class GroupFit(NamedTuple):
    """The clusters of one group. Its distinct rows are its points."""

    rows: Ints
    points: Ints  # for each of `rows`
    answers: Answers  # by point. `closest` is an index into the graph
    layers: list[Members]  # the sample's members, and perhaps those of the groups that it missed
    graph_rows: Ints
    graph: Graph
    components: Floats  # the graph's first principal components

    def spread(self, labels: Ints) -> Ints:
        """Returns each point's label once the rows' labels are spread along the graph."""
        return spread(self.graph, labels[self.graph_rows])[self.answers.closest]

    def picture(self, seed: int) -> Floats:
        """Returns a 2-D position for each point. One that is not in the graph lies on the closest that is."""
        status.begin("Laying out the graph")
        start = np.pad(self.components, [(0, 0), (0, 1)])[:, :2]  # there may be only one component
        return lay_out(self.graph, start, _PICTURE_EPOCHS, np.random.default_rng(seed))[self.answers.closest]


def fit_group(cloud: Cloud, rows: Ints, wishes: Wishes, has_border: bool) -> GroupFit:
    status.begin("Finding duplicates")
    distinct, points = distinct_rows(cloud, rows)
    weights = np.bincount(points, None if cloud.weights is None else cloud.weights[rows]).astype(np.float64)
    size = _sample_size(weights, wishes)
    fit = fit_sample(cloud, distinct[:size], weights[:size] * (len(distinct) / size), wishes)
    near, labels = fit.near, fit.labels
    least = wishes.least_weight(near.weights)
    # A few much repeated rows are the clusters. Weights may be amounts, so they count only if nothing else can.
    repeats = weights if len(distinct) <= SMALLEST_SIZE else np.bincount(points)
    if wishes.count is None and len(distinct) <= FEW_POINTS and np.median(repeats) >= SMALLEST_SIZE:
        labels, least = np.arange(len(distinct), dtype=np.int32), min(least, SMALLEST_SIZE)
        fit.is_core.fill(True)

    reach = reaches(cloud, near, labels)
    kept = np.flatnonzero(has_company(near, labels, reach, least))
    shown = labels if has_border else np.where(fit.is_core, labels, NOISE)
    members = Members(near.rows[kept], shown[kept], fit.is_core[kept], reach[kept], near.cells[kept])
    own, total = votes(fit.graph, labels).for_own, fit.graph.degrees
    shares = np.divide(own, total, out=np.ones(len(own)), where=own < total)
    scores = np.minimum(outlier_scores(near.true_lengths.min(axis=1), reach), 1)
    alone = np.bincount(labels)[labels] == 1
    shares[alone], scores[alone] = 1, 0
    answers = Answers.unknown(len(distinct))
    answers.improve(
        fit.points[kept], Answers(members.labels, members.labels, members.is_core, shares[kept], scores[kept], kept)
    )

    layers, others = [members], np.flatnonzero(answers.closest == NOISE)
    if len(others):
        status.begin("Labelling the other rows")
        found = Predictor(cloud, members).vote(cloud, distinct[others])
        answers.improve(others, found._replace(closest=kept[found.closest]))
    far = np.flatnonzero(answers.scores > 1)
    if size < len(distinct) and wishes.count is None and len(far):
        status.begin("Looking for small groups")
        outside = Neighbourhoods.of(cloud, distinct[far], weights[far])
        scores = answers.scores[far]
        groups = missed_groups(
            outside, scores * reach[answers.closest[far]], scores, near.wide_gap(), wishes.least_weight(weights)
        )
        if len(chosen := np.flatnonzero(groups != NOISE)):
            numbers = np.unique(groups[chosen], return_inverse=True)[1].astype(np.int32) + labels.max() + 1
            layers.append(
                Members(
                    outside.rows[chosen],
                    numbers,
                    np.ones(len(chosen), bool),
                    reaches(cloud, outside, groups)[chosen],
                    outside.cells[chosen],
                )
            )
            found = Predictor(cloud, layers[-1]).vote(cloud, outside.rows)
            answers.improve(far, found._replace(closest=answers.closest[far]))
    return GroupFit(rows, points, answers, layers, near.rows, fit.graph, fit.components)


def _sample_size(weights: Floats, wishes: Wishes) -> int:
    clusters = wishes.count or (weights.sum() / wishes.min_size if wishes.min_size else 0)
    return int(min(max(SAMPLE_POINTS, _POINTS_PER_CLUSTER * clusters), len(weights)))
