"""The result of `cluster` and `predict`, and the steps that they share to make it."""

from dataclasses import dataclass

import pyarrow as pa

from dbscan_cli.engine.arrays import Flags
from dbscan_cli.engine.methods.base import Feature, Method
from dbscan_cli.engine.methods.kmeans import KMeans
from dbscan_cli.errors import UsageError
from dbscan_cli.options.method import methods_with
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.points.categories import read_categories
from dbscan_cli.points.columns import check_new_columns, find_column
from dbscan_cli.results.added import ROLE, AddedColumn, propagated
from dbscan_cli.results.labelled import Labelled, as_table, point_column
from dbscan_cli.results.report import ClusterReport
from dbscan_cli.results.roles import Role

_MOST_COLUMNS_PER_CLUSTER = 1000


@dataclass(frozen=True)
class Result:
    labelled: Labelled
    added: pa.Table  # the new columns, for every row
    keep: Flags | None  # the rows that --only asks for; None for all
    report: ClusterReport


def check_result_options(options: ResultOptions, method: Method, is_grouped: bool) -> None:
    """Refuses what the method cannot give. This needs no table."""
    if Feature.ROLES not in method.supports and {Role.CORE, Role.BORDER} & set(options.roles()):
        raise UsageError(
            f"{method.title} has no core or border rows. With it, --only takes representative, noise and skipped."
        )
    for column in options.added_columns():
        if column.needs and column.needs not in method.supports:
            raise UsageError(f"--add {column.name} is for {methods_with(column.needs)}, not for {method.title}.")
        if column.per_cluster and is_grouped:
            raise UsageError(f"--add {column.name} does not work with --by. For the own cluster, use --add distance.")
        if column.per_cluster and isinstance(method, KMeans) and method.n_clusters > _MOST_COLUMNS_PER_CLUSTER:
            limit = f"{_MOST_COLUMNS_PER_CLUSTER:,}"
            raise UsageError(f"--add {column.name} makes a column per cluster, and the limit is {limit}.")


class ResultPlan:
    """The result options, resolved against a table's columns before any work is done."""

    def __init__(self, options: ResultOptions, method: Method, names: list[str]) -> None:
        self._options = options
        self._truth = None if options.truth is None else find_column(names, options.truth, "--truth")
        self.named_columns = [] if self._truth is None else [self._truth]
        self._columns: list[AddedColumn] = options.added_columns()
        if Feature.ROLES in method.supports:
            self._columns.insert(0, ROLE)
        if options.propagate is not None:
            self.named_columns.append(find_column(names, options.propagate, "--propagate"))
            self._columns.append(propagated(self.named_columns[-1]))
        self._names = [column.names(options.label_column, method) for column in self._columns]
        check_new_columns(names, [options.label_column, *(name for group in self._names for name in group)])

    def result(self, labelled: Labelled, report: ClusterReport) -> Result:
        """Makes the added columns, and adds the scores to the report."""
        columns = {self._options.label_column: point_column(labelled.points, labelled.clustering.labels)}
        for column, names in zip(self._columns, self._names, strict=True):
            # Duplicates may leave K-Means with fewer clusters than names.
            columns.update(zip(names, column.compute(labelled), strict=False))
        if self._truth is not None or any(column.name == "silhouette" for column in self._columns):
            self._add_scores(labelled, report)
        roles = self._options.roles()
        return Result(labelled, as_table(columns), labelled.rows_with(roles) if roles else None, report)

    def _add_scores(self, labelled: Labelled, report: ClusterReport) -> None:
        from dbscan_cli.results.scoring import geometry_scores, is_sampled, truth_scores

        points, clustering = labelled.points, labelled.clustering
        if self._truth is not None:
            truth = points.by_point(read_categories(points.table, self._truth).codes)
            own = geometry_scores(points.cloud, clustering, labelled.seed)
            report["scores"] = truth_scores(truth, clustering.labels) | own
        report["scores_sampled"] = is_sampled(points.cloud)
