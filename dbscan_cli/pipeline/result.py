"""The result of `cluster` and `predict`, and the steps that they share to make it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa

from dbscan_cli.display.geography.places import describe_places, is_on_earth
from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.clustering import first_rows
from dbscan_cli.engine.methods.base import Capability, Method, Prediction
from dbscan_cli.errors import UsageError, printable
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind
from dbscan_cli.options.method import methods_with
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.points.categories import read_categories
from dbscan_cli.points.lookup import ColumnFinder, check_new_columns, find_column
from dbscan_cli.points.points import Points
from dbscan_cli.results.added import ROLE, AddedColumn, propagated
from dbscan_cli.results.aggregates import Aggregate, Aggregated, aggregate_clusters, parse_aggregates, read_aggregates
from dbscan_cli.results.durations import durations, start_names
from dbscan_cli.results.labelled import Labelled, Role, as_table, point_column
from dbscan_cli.results.report import ClusterReport, LargeCluster, rank_clusters
from dbscan_cli.results.traits import has_traits, traits
from dbscan_cli.threads import cached_property

if TYPE_CHECKING:
    from dbscan_cli.io.columnar.geometry import Geometries
    from dbscan_cli.model.ids import Tracked
    from dbscan_cli.model.model import Model

_MOST_COLUMNS_PER_CLUSTER = 1000


@dataclass(frozen=True, eq=False)
class Result:
    labelled: Labelled
    added: pa.Table  # the new columns, for every row
    keep: Flags | None  # the rows that --only asks for; None for all
    report: ClusterReport
    options: ResultOptions
    aggregated: Aggregated
    tracked: "Tracked | None" = None

    def model(self) -> "Model":
        """Returns the model that --save-model and --track write."""
        from dbscan_cli.model.model import model_of

        if self.labelled.points.cloud.metric.is_given:
            raise UsageError("A model needs coordinates, and precomputed distances have none.")
        model = model_of(self.labelled)
        if self.tracked is None:
            return model
        return replace(model, next_id=self.tracked.next_id, sleeping=self.tracked.sleeping)

    @cached_property
    def outlines(self) -> Any:
        """Returns a shapely geometry for each cluster, or None if the points lie in no plane."""
        from dbscan_cli.results.outlines import outlines_of

        return outlines_of(self.labelled, self.options.outline) if has_plane(self.labelled.points) else None

    def cluster_table(self, with_area: bool = False) -> pa.Table:
        """Returns a row for each cluster that has rows, without its outline."""
        from dbscan_cli.results.cluster_table import cluster_table

        more: list[tuple[str, Any]] = list(self.aggregated.columns)
        if is_on_earth(self.labelled.points):
            ranking, places = self.labelled.ranking, np.full(self.labelled.clustering.count, "", object)
            places[ranking] = describe_places(self.labelled.points, self.labelled.with_noise_assigned, ranking)
            more.append(("place_name", arrow.from_strings(places.tolist())))
        if with_area:
            from dbscan_cli.results.outlines import areas_of, densities

            areas = areas_of(self.labelled.points, self.outlines)
            more += [("area", areas), ("density", densities(self.labelled, areas))]
        return cluster_table(self.labelled, self.options.label_column, more, self.aggregated.described)

    def geometries(self, of_one_type: bool = False) -> "Geometries":
        """Returns the outlines for the rows of the cluster table."""
        from dbscan_cli.io.columnar.geometry import Geometries
        from dbscan_cli.results.outlines import as_one_type

        points, shapes = self.labelled.points, self.outlines[self.labelled.with_noise_assigned.sizes > 0]
        return Geometries(as_one_type(points, shapes) if of_one_type else shapes, points.crs)


def has_plane(points: Points) -> bool:
    return (
        points.selection.kind is not Kind.VECTOR
        and points.unscaled.shape[1] > 1
        and min(points.categories, default=2) >= 2
    )


def _requested_clusters(method: Method) -> int:
    return method.report().get("n_clusters") or 0


def check_result_options(options: ResultOptions, method: Method, is_grouped: bool) -> None:
    """Refuses options that the method does not support, before any table is read."""
    if Capability.ROLES not in method.supports and {Role.CORE, Role.BORDER} & set(options.roles()):
        raise UsageError(
            f"{method.title} has no core or border rows. With it, --only takes representative, noise and skipped."
        )
    if options.assign_noise and Capability.ROLES not in method.supports:
        raise UsageError(f"--assign-noise is for {methods_with(Capability.ROLES)}, not for {method.title}.")
    for column in options.added_columns():
        if column.needs and column.needs not in method.supports:
            raise UsageError(f"--add {column.name} is for {methods_with(column.needs)}, not for {method.title}.")
        if column.per_cluster and is_grouped and Capability.CENTRES in method.supports:
            raise UsageError(f"--add {column.name} does not work for K-Means with --by. Try --add distance.")
    _check_column_count(options.added_columns(), _requested_clusters(method))


def _check_column_count(columns: Sequence[AddedColumn], clusters: int) -> None:
    for column in columns:
        if column.per_cluster and clusters > _MOST_COLUMNS_PER_CLUSTER:
            limit = f"{_MOST_COLUMNS_PER_CLUSTER:,}"
            raise UsageError(f"--add {column.name} makes a column per cluster: {clusters:,}, and the limit is {limit}.")


class ResultPlan:
    """The result options, resolved against a table's columns before any work is done."""

    def __init__(self, options: ResultOptions, method: Method, names: list[str]) -> None:
        self._options = options
        self._truth = None if options.truth is None else find_column(names, options.truth, "--truth")
        self.named_columns = [] if self._truth is None else [self._truth]
        self._columns: list[AddedColumn] = options.added_columns()
        if Capability.ROLES in method.supports:
            self._columns.insert(0, ROLE)
        if options.propagate is not None:
            self.named_columns.append(find_column(names, options.propagate, "--propagate"))
            self._columns.append(propagated(self.named_columns[-1]))
        self._check_names(names, range(_requested_clusters(method)))
        finder = ColumnFinder(names)
        asked = (
            (column, function)
            for name, function in parse_aggregates(options.aggregate or ())
            for column in finder.expand(name, "--aggregate") or [finder.find(name, "--aggregate")]
        )
        self._asked = list(dict.fromkeys(asked))
        self._aggregates: list[Aggregate] = []

    def _check_names(self, taken: list[str], numbers: Iterable[int]) -> None:
        label = self._options.label_column
        prefixed = [column for column in self._columns if column.has_prefix]
        check_new_columns(taken, [label, *(name for column in prefixed for name in column.names(label, numbers))])

    def prepare(self, points: Points, check: Callable[[Points], None] | None) -> None:
        """Reads what the result needs from the table, so that what cannot work is refused before the clustering."""
        if check is not None:
            check(points)
        if self._options.outline is not None and not has_plane(points):
            raise UsageError("--outline needs latitude and longitude, or two or more columns of coordinates.")
        if self._asked:
            self._aggregates = read_aggregates(points, self._asked)

    def result(self, labelled: Labelled, report: ClusterReport, tracked: "Tracked | None" = None) -> Result:
        """Makes the added columns, and adds the scores and the largest clusters to the report."""
        label = self._options.label_column
        _check_column_count(self._columns, len(labelled.numbers))
        self._check_names(labelled.points.table.names, labelled.numbers)
        columns = {label: point_column(labelled.points, labelled.labels)}
        for column in self._columns:
            columns.update(zip(column.names(label, labelled.numbers), column.compute(labelled), strict=True))
        if labelled.assigns_noise:
            report["assigned"] = labelled.clustering.noise - labelled.with_noise_assigned.noise
            report["clusters"] = int(np.count_nonzero(labelled.with_noise_assigned.sizes))
        if self._truth is not None or any(column.name == "silhouette" for column in self._columns):
            self._add_scores(labelled, report)
        roles = self._options.roles()
        keep = labelled.rows_with(roles) if roles else None
        aggregated = aggregate_clusters(self._aggregates, labelled, hides_rows=keep is not None)
        report["largest"] = _describe_largest(labelled, aggregated)
        return Result(labelled, as_table(columns), keep, report, self._options, aggregated, tracked)

    def _add_scores(self, labelled: Labelled, report: ClusterReport) -> None:
        from dbscan_cli.results.scores import geometry_scores, is_sampled, truth_scores

        points, clustering = labelled.points, labelled.clustering
        if self._truth is not None:
            truth = points.by_point(read_categories(points.table, self._truth).codes)
            own = geometry_scores(points.cloud, clustering, labelled.seed)
            report["scores"] = truth_scores(truth, labelled.with_noise_assigned.labels) | own
        report["scores_sampled"] = is_sampled(points.cloud)


def _describe_largest(labelled: Labelled, aggregated: Aggregated) -> list[LargeCluster]:
    """Ranks the clusters by rows, or by weight if there is one, and says what each of the first is."""
    points = labelled.points
    written, own, weights = labelled.with_noise_assigned, labelled.clustering, points.cloud.weights
    if weights is None:
        entries = rank_clusters(written.sizes)
    else:
        entries = rank_clusters(written.sizes, written.weighed(weights), float(np.sum(weights)))
    chosen = np.array([entry["cluster"] for entry in entries], np.intp)
    facts: dict[str, list[Any]] = {"cluster": labelled.numbers[chosen].tolist()}
    if "threshold" in own.per_cluster:
        facts["threshold"] = own.per_cluster["threshold"][chosen].tolist()
    if any(names := aggregated.names(chosen)):
        facts["name"] = names
    if has_traits(points):
        facts["traits"] = traits(labelled, chosen, aggregated.described)
    if not isinstance(labelled.fit, Prediction):  # whose report is the same when it is added up from batches
        facts = _whereabouts(labelled, chosen) | facts
    return [
        cast(LargeCluster, entry | {key: values[place] for key, values in facts.items()})
        for place, entry in enumerate(entries)
    ]


def _whereabouts(labelled: Labelled, clusters: Ints) -> dict[str, list[Any]]:
    """Returns the group, start, duration in seconds and place of these clusters, as far as they have any."""
    points, clustering, facts = labelled.points, labelled.clustering, {}
    if points.groups is not None:
        rows = points.rows_of(first_rows(clustering.labels, clustering.count)[clusters])
        values = zip(*(names.to_pylist() for names in points.groups.names_at(rows)), strict=True)
        facts["group"] = [printable(b", ".join(own)) for own in values]
    if points.times is not None:
        facts["name"] = start_names(labelled, clusters)
        if hasattr(points.times.type, "unit"):
            facts["duration"] = durations(points, clustering)[clusters].tolist()
    if is_on_earth(points):
        facts["place_name"] = describe_places(points, labelled.with_noise_assigned, clusters)
    return facts
