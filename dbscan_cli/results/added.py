"""The columns that a run adds to the table. To extend `--add`, write a function and list it in `ADDED_COLUMNS`."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.methods.base import Capability
from dbscan_cli.errors import UsageError
from dbscan_cli.io import arrow
from dbscan_cli.io.filenames import FILENAME, filenames, includes_filename
from dbscan_cli.points.categories import read_categories
from dbscan_cli.results.labelled import Labelled, point_column, role_column


class AddedColumn(NamedTuple):
    name: str  # follows the label column's name, as in cluster_size
    compute: Callable[[Labelled], list[pa.Array]]
    needs: Capability | None = None  # what the method must support
    needs_training_rows: bool = False  # if so, `predict` cannot compute it
    needs_coordinates: bool = False
    needs_all_rows: bool = False  # if so, a row's value depends on the other rows
    per_cluster: bool = False  # a column for each cluster, numbered
    parts: tuple[str, ...] = ()  # the names of its columns, if it has several
    has_prefix: bool = True  # without one, the name stands alone

    def names(self, label_column: str, numbers: Iterable[int]) -> list[str]:
        """Returns the names of its columns. `numbers` are those of the clusters."""
        if self.per_cluster:
            return [f"{label_column}_{self.name.removesuffix('s')}_{number}" for number in numbers]
        if not self.has_prefix:
            return [self.name]
        return [f"{label_column}_{part}" for part in self.parts or [self.name]]


def _role(labelled: Labelled) -> list[pa.Array]:
    return [role_column(labelled.roles)]


def _size(labelled: Labelled) -> list[pa.Array]:
    sizes = labelled.points.by_row(
        np.append(labelled.with_noise_assigned.sizes, 0)[labelled.with_noise_assigned.labels], 0
    )
    return [arrow.from_numpy(sizes, sizes > 0)]


def _neighbors(labelled: Labelled) -> list[pa.Array]:
    counts = labelled.fit.index.neighbour_counts(labelled.fit.method.eps or 0)
    is_weighted = labelled.points.cloud.weights is not None
    return [point_column(labelled.points, counts if is_weighted else counts.astype(np.int64))]


def _kdist(labelled: Labelled) -> list[pa.Array]:
    return [point_column(labelled.points, labelled.fit.index.k_distances(labelled.fit.method.min_samples or 1))]


def _silhouette(labelled: Labelled) -> list[pa.Array]:
    from dbscan_cli.engine.scores.silhouette import silhouettes

    cloud = labelled.points.cloud
    if not len(cloud):
        return [point_column(labelled.points, np.empty(0))]
    found = silhouettes(cloud, labelled.clustering, labelled.seed, every_row=True)
    return [point_column(labelled.points, found.without_noise)]


def _distance(labelled: Labelled) -> list[pa.Array]:
    return [point_column(labelled.points, labelled.shapes.distances())]


def _distances(labelled: Labelled) -> list[pa.Array]:
    clusters = range(labelled.clustering.count)
    return [point_column(labelled.points, labelled.shapes.distances_to(cluster)) for cluster in clusters]


def _probability(labelled: Labelled) -> list[pa.Array]:
    return [point_column(labelled.points, labelled.fit.probabilities())]


def _membership(labelled: Labelled) -> list[pa.Array]:
    from dbscan_cli.engine.membership import memberships

    return [point_column(labelled.points, shares) for shares in memberships(labelled.fit)]


def _outlier(labelled: Labelled) -> list[pa.Array]:
    points = labelled.points
    scores = labelled.fit.outlier_scores(np.ones(len(points.cloud), bool))
    return [arrow.from_numpy(points.by_row(scores, 0), points.valid)]


def _reason(labelled: Labelled) -> list[pa.Array]:
    from dbscan_cli.results.outliers import reason_column

    return [reason_column(labelled)]


def _layout(labelled: Labelled) -> list[pa.Array]:
    layout = labelled.fit.layout()
    assert layout is not None
    return [point_column(labelled.points, np.ascontiguousarray(axis)) for axis in layout.T]


def _filename(labelled: Labelled) -> list[pa.Array]:
    table = labelled.points.table.stored
    if includes_filename(table.names):
        raise UsageError(f"The table already has a column {FILENAME}. Leave it out of --add.")
    return [filenames(table)]


def propagated(column: int) -> AddedColumn:
    """Returns the column for --propagate: the most frequent value of `column` in each row's cluster."""

    def compute(labelled: Labelled) -> list[pa.Array]:
        from dbscan_cli.results.aggregates import commonest

        points = labelled.points
        winners = commonest(labelled.clustering, points.by_point(read_categories(points.table, column).codes))
        winners[winners >= 0] = points.rows_of(winners[winners >= 0])
        sources = points.by_row(np.append(winners, -1)[labelled.with_noise_assigned.labels], -1)
        return [arrow.call("take", points.table.values(column), arrow.from_numpy(sources, sources >= 0))]

    return AddedColumn("label", compute)


ROLE = AddedColumn("role", _role, needs=Capability.ROLES)
ADDED_COLUMNS = {
    column.name: column
    for column in (
        AddedColumn("size", _size, needs_all_rows=True),
        AddedColumn("neighbors", _neighbors, needs=Capability.FIXED_EPS, needs_training_rows=True),
        AddedColumn("kdist", _kdist, needs=Capability.K_DISTANCES, needs_training_rows=True),
        AddedColumn("silhouette", _silhouette, needs_all_rows=True),
        AddedColumn("distance", _distance, needs_coordinates=True),
        AddedColumn("distances", _distances, needs=Capability.CENTRES, per_cluster=True),
        AddedColumn("probability", _probability, needs=Capability.HIERARCHY),
        AddedColumn("membership", _membership, per_cluster=True),
        AddedColumn("outlier", _outlier, needs=Capability.ROLES),
        AddedColumn("reason", _reason, needs=Capability.ROLES, needs_coordinates=True),
        AddedColumn("layout", _layout, needs=Capability.LAYOUT, needs_training_rows=True, parts=("x", "y")),
        AddedColumn(FILENAME, _filename, has_prefix=False),
    )
}
