"""Labels rows by the vote of their nearest clustered rows: new ones, and those that a fit's sample left out."""

from typing import NamedTuple

import numpy as np

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.manifold.neighbours import InvertedFile
from dbscan_cli.engine.manifold.reduce import Reducer
from dbscan_cli.engine.metrics import L1, L2, L_INF, SMALLEST_EPS
from dbscan_cli.threads import for_each, slices

VOTERS = 5
_SHARPNESS = 4  # a vote weighs 1 / distance to this power, so that a near-copy outvotes the other four
_BATCH_ROWS = 8192


class Members(NamedTuple):
    """Rows that vote, which a model keeps."""

    rows: Ints
    labels: Ints
    is_core: Flags
    reaches: Floats  # how far from the row its cluster extends
    cells: Ints  # for the neighbour search


class Answers(NamedTuple):
    """The outcome of the vote for each row."""

    labels: Ints
    nearest: Ints  # the vote of the members that are in a cluster, however far away
    is_core: Flags
    shares: Floats  # of the vote that went to its label
    scores: Floats  # the distance to the closest member, over that member's reach
    closest: Ints  # that member

    @staticmethod
    def unknown(size: int) -> "Answers":
        labels, nearest, closest = np.full((3, size), NOISE, np.int32)
        return Answers(labels, nearest, np.zeros(size, bool), np.zeros(size), np.full(size, np.inf), closest)

    def improve(self, places: Ints, other: "Answers") -> None:
        """Takes the other answers, which are for these places, where their outlier scores are lower."""
        is_better = other.scores <= self.scores[places]
        for own, values in zip(self, other, strict=True):
            own[places[is_better]] = values[is_better]


class Predictor:
    """Members, projected and indexed once for any number of votes."""

    def __init__(self, known: Cloud, members: Members, is_format_3: bool = False) -> None:
        self._known, self._members, self._is_format_3 = known, members, is_format_3
        self._reducer = Reducer.fit(known, members.rows)
        vectors = self._reducer.apply(known, members.rows)
        self._index = InvertedFile(vectors, members.cells, known.metric.norm, is_quick=not is_format_3)

    def vote(self, new: Cloud, rows: Ints) -> Answers:
        answers = Answers.unknown(len(rows))

        def answer(part: slice) -> None:
            for every, values in zip(answers, self._vote(new, rows[part]), strict=True):
                every[part] = values

        for_each(answer, slices(len(rows), _BATCH_ROWS))
        return answers

    def _vote(self, new: Cloud, rows: Ints) -> Answers:
        members, each = self._members, np.arange(len(rows))
        found = self._index.nearest(self._reducer.apply(new, rows), VOTERS).points
        voters = np.where(found < 0, found[:, :1], found)
        lengths = lengths_between(new, rows, self._known, members.rows[voters])
        ballots, closest = members.labels[voters], voters[each, lengths.argmin(axis=1)]
        scores = outlier_scores(lengths.min(axis=1), members.reaches[closest])
        weights = 1 / np.maximum(lengths, SMALLEST_EPS)  # so a member gets its own label
        if not self._is_format_3:  # the rounding keeps last bits from breaking ties
            weights = np.maximum((weights / weights.max(axis=1, keepdims=True)) ** _SHARPNESS, 1e-30).astype(np.float32)
        labels = np.where(scores > 1, NOISE, _winners(ballots, weights))
        support = weights * ((ballots == labels[:, None]) & (ballots != NOISE))
        is_core = 2 * (support * members.is_core[voters]).sum(axis=1) > support.sum(axis=1)
        nearest = _winners(ballots, weights * (ballots != NOISE))
        return Answers(labels, nearest, is_core, support.sum(axis=1) / weights.sum(axis=1), scores, closest)


def _winners(ballots: Ints, weights: Floats) -> Ints:
    winners, contested = ballots[:, 0].copy(), np.flatnonzero((ballots != ballots[:, :1]).any(axis=1))
    ballots = ballots[contested]
    totals = np.einsum("ijk,ik->ij", ballots[:, :, None] == ballots[:, None, :], weights[contested])
    winners[contested] = ballots[np.arange(len(ballots)), totals.argmax(axis=1)]
    return winners


def lengths_between(cloud: Cloud, rows: Ints, others: Cloud, other_rows: Ints) -> Floats:
    """Returns the lengths in the original space from each row to each of its `other_rows`."""
    lengths, order = np.empty(other_rows.shape), {L2: 2, L1: 1, L_INF: np.inf}[cloud.metric.norm]

    def measure(part: slice) -> None:
        own = cloud.positions(rows[part])
        for column in range(other_rows.shape[1]):
            steps = others.positions(other_rows[part, column])
            steps -= own
            if order == 2:  # as `norm` does it, without the copies
                lengths[part, column] = np.sqrt(np.square(steps, out=steps).sum(axis=1))
            else:
                lengths[part, column] = np.linalg.norm(steps, order, axis=1)

    for_each(measure, cloud.chunks(len(rows)))
    return lengths


def outlier_scores(lengths: Floats, reaches: Floats) -> Floats:
    return lengths / np.maximum(reaches, SMALLEST_EPS)
