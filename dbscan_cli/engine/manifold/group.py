"""Clusters one group of rows: fits a sample, extends it to the other rows, and looks for groups that it missed."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.manifold.gaps import Neighbourhoods, has_company, missed_groups, reaches
from dbscan_cli.engine.manifold.graph import Graph, votes
from dbscan_cli.engine.manifold.layout import lay_out
from dbscan_cli.engine.manifold.prediction import Answers, Members, Predictor, outlier_scores
from dbscan_cli.engine.manifold.reduce import distinct_rows
from dbscan_cli.engine.manifold.sample import FEW_POINTS, Parameters, SampleFit, fit_sample, renumbered
from dbscan_cli.engine.manifold.selection import SMALLEST_SIZE
from dbscan_cli.progress import status

SAMPLE_POINTS, _MOST_POINTS, _SAMPLE_SHARE = 25_000, 100_000, 1 / 16
_POINTS_PER_CLUSTER = 20  # that a sample should have of each cluster that the options ask for
_PICTURE_EPOCHS = 150


class GroupFit(NamedTuple):
    """The clusters of one group. Its distinct rows are its points."""

    rows: Ints
    points: Ints  # for each of `rows`
    answers: Answers  # by point. `closest` is an index into the graph
    layers: list[Members]  # the sample's members, and perhaps those of the groups that it missed
    graph: Graph
    components: Floats  # the graph's first principal components

    def picture(self, seed: int) -> Floats:
        """Returns a 2-D position for each point. One that is not in the graph lies on the closest that is."""
        status.begin("Laying out the graph")
        start = np.pad(self.components, [(0, 0), (0, 1)])[:, :2]  # there may be only one component
        return lay_out(self.graph, start, _PICTURE_EPOCHS, np.random.default_rng(seed))[self.answers.closest]


def fit_group(cloud: Cloud, rows: Ints, parameters: Parameters, has_border: bool) -> GroupFit:
    status.begin("Finding duplicates")
    distinct, points = distinct_rows(cloud, rows)
    weights = np.bincount(points, None if cloud.weights is None else cloud.weights[rows]).astype(np.float64)
    size = _sample_size(weights, parameters)  # the distinct rows are in random order
    fit = fit_sample(cloud, distinct[:size], weights[:size] * (len(distinct) / size), parameters)
    # A few much repeated rows are the clusters. Weights may be amounts, so they count only if nothing else can.
    repeats = weights if size <= SMALLEST_SIZE else np.bincount(points)
    if parameters.n_clusters is None and size <= FEW_POINTS and np.median(repeats) >= SMALLEST_SIZE:
        fit = fit._replace(labels=np.arange(size, dtype=np.int32), is_core=np.ones(size, bool))
        parameters = parameters._replace(min_size=SMALLEST_SIZE)

    members, own = _members(cloud, fit, parameters.least_weight(fit.near.weights), has_border)
    answers = Answers.unknown(len(distinct))
    answers.improve(fit.points[own.closest], own)
    if len(others := np.flatnonzero(answers.closest == NOISE)):
        status.begin("Labelling the other rows")
        found = Predictor(cloud, members).vote(cloud, distinct[others])
        answers.improve(others, found._replace(closest=own.closest[found.closest]))

    layers, far = [members], np.flatnonzero(answers.scores > 1)
    if size < len(distinct) and parameters.n_clusters is None and len(far):
        status.begin("Looking for small groups")
        near, scores = Neighbourhoods.of(cloud, distinct[far], weights[far]), answers.scores[far]
        distances = scores * members.reaches[np.searchsorted(own.closest, answers.closest[far])]
        groups = renumbered(
            missed_groups(near, distances, scores, fit.near.wide_gap(), parameters.least_weight(weights))
        )
        if (is_grouped := groups != NOISE).any():
            every = near.rows, groups + fit.labels.max() + 1, is_grouped, reaches(cloud, near, groups), near.cells
            layers.append(Members(*(values[is_grouped] for values in every)))
            found = Predictor(cloud, layers[-1]).vote(cloud, near.rows)
            answers.improve(far, found._replace(closest=answers.closest[far]))
    return GroupFit(rows, points, answers, layers, fit.graph, fit.components)


def _sample_size(weights: Floats, parameters: Parameters) -> int:
    """Returns how many of the points to lay out: enough for each cluster that the options ask for."""
    clusters = parameters.n_clusters or (weights.sum() / parameters.min_size if parameters.min_size else 0)
    usual = np.clip(_SAMPLE_SHARE * len(weights), SAMPLE_POINTS, _MOST_POINTS)
    return int(min(max(usual, _POINTS_PER_CLUSTER * clusters), len(weights)))


def _members(cloud: Cloud, fit: SampleFit, least: float, has_border: bool) -> tuple[Members, Answers]:
    """Returns the points of the graph that are not far from the others, and what the graph says about them."""
    near, labels = fit.near, fit.labels if has_border else np.where(fit.is_core, fit.labels, NOISE)
    reach = reaches(cloud, near, fit.labels)
    kept = np.flatnonzero(has_company(near, reach, least))
    inside, total = votes(fit.graph, fit.labels).for_own, fit.graph.degrees
    is_pile = np.bincount(fit.labels)[fit.labels] == 1  # its neighbours are all in other clusters
    shares = np.divide(inside, total, out=np.ones(len(total)), where=(inside < total) & ~is_pile)
    scores = np.minimum(outlier_scores(near.true_lengths.min(axis=1), reach), ~is_pile)
    members = Members(near.rows[kept], labels[kept], fit.is_core[kept], reach[kept], near.cells[kept])
    return members, Answers(members.labels, members.labels, members.is_core, shares[kept], scores[kept], kept)
