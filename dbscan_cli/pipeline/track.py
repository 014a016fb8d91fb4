"""--track: checks that a run is comparable with the one before, and takes over the settings that it does not give."""

from dataclasses import dataclass, replace

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.methods.base import Capability, Method
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, counted, listed
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.model.matching import (
    check_comparable,
    coordinate_names,
    has_model_columns,
    select_model_columns,
    with_saved_options,
)
from dbscan_cli.model.model import Model
from dbscan_cli.options.method import MethodOptions
from dbscan_cli.points.columns import Selection
from dbscan_cli.points.names import folded
from dbscan_cli.points.points import Points, Preprocessing
from dbscan_cli.points.scaling import NO_SCALING, STANDARDISING, Scale, ScaleRules, Scaling, is_fitted


@dataclass(frozen=True, eq=False)
class Track:
    """The model that an earlier run left in a file."""

    name: str
    model: Model

    def _mismatch(self, what: str, earlier: str, now: str) -> UsageError:
        return UsageError(
            f"{self.name} was made with {what} {earlier}, and this run has {now}. "
            "Give the same, or start another --track file."
        )

    def _check_columns(self, what: str, earlier: list[str], now: list[str], in_order: bool = False) -> None:
        arranged = list if in_order else sorted
        if arranged(map(folded, earlier)) != arranged(map(folded, now)):
            raise self._mismatch(what, listed(earlier) or "not given", listed(now) or "none")

    def check_method(self, given: str | None) -> None:
        if given is not None and self.holds_method and given != self.model.method.name:
            raise self._mismatch("--method", self.model.method.name, given)

    @property
    def holds_method(self) -> bool:
        """Whether the method is settled. A first run without rows could only guess how many features there are."""
        method = self.model.method
        return not self.model.is_blank or method.eps is not None or bool(method.given & {"method", "min_samples"})

    @property
    def holds_scaling(self) -> bool:
        """Whether the scaling is settled. A first run without rows had no spreads to choose one by."""
        model = self.model
        return not model.is_blank or model.scale != NO_SCALING or model.method.eps is not None

    def outgrows_scaling(self, table: Table) -> bool:
        """Returns whether an automatic scaling was chosen for a much shorter table, such as a first night's."""
        return self.model.scale_rows is not None and table.rows > 2 * self.model.scale_rows

    def holds_columns_of(self, table: Table) -> bool:
        """Returns whether the model was made from plain columns that this table has too."""
        model = self.model
        is_plain = model.kind is Kind.NUMBER and not (model.geographic or model.is_time or model.is_blank)
        return is_plain and has_model_columns(model, table.names)

    def check_units(self, eps_units: set[str]) -> None:
        """Refuses an eps whose unit says something else than the model's scaling."""
        if "sd" in eps_units and self.model.scale.method not in STANDARDISING:
            raise UsageError(
                f"{self.name} does not standardise, so --eps cannot be in sd. Pass --scale auto, or a number."
            )
        if "" in eps_units and self.model.is_scaled_automatically:
            raise UsageError(f"{self.name} standardises the columns. Give --eps in sd, or pass --scale none.")

    def selection(self, table: Table, chosen: Selection, has_eps: bool) -> Selection:
        """Returns the chosen columns in the model's order. Fails if they are not the model's columns."""
        model = self.model

        def names(*columns: int | None) -> list[str]:
            return [table.names[column] for column in columns if column is not None]

        self._check_columns("--by", model.by, names(*chosen.by))
        self._check_columns("--time", model.time.columns if model.time else [], names(*chosen.time_columns))
        if model.weight is not None:
            self._check_columns("--weight", model.weight, names(chosen.weight))
        in_degrees = chosen.in_degrees if has_eps else model.in_degrees
        if model.is_blank:
            return replace(chosen, in_degrees=in_degrees)
        if table.rows:  # without rows, the coordinates may have been guessed wrongly
            earlier = coordinate_names(table, model)
            self._check_columns("the columns", earlier, names(*chosen.coordinates), in_order=model.geographic)
            if chosen.metric != model.metric:
                raise self._mismatch("--metric", model.metric, chosen.metric)
            if (model.kind, model.geographic, model.is_time) != (chosen.kind, chosen.geographic, chosen.is_time):
                raise self._mismatch("the columns", listed(model.columns), "them as another kind of coordinates")
        return replace(
            select_model_columns(table, model),
            weight=chosen.weight,
            found_by=chosen.found_by,
            left_out=chosen.left_out,
            in_degrees=in_degrees,
            unit_metres=chosen.unit_metres,
        )

    def preprocessing(self, table: Table, given: Preprocessing, keeps_scaling: bool) -> Preprocessing:
        """Returns how to read the points. Once there have been clusters, vectors must keep their length."""
        model = self.model
        saved = with_saved_options(given, model, table.names)
        given = replace(saved, time_format=given.time_format)  # each run's times may be written differently
        if isinstance(model.scale, Scaling) or len(model.centres.coords) or model.sleeping:
            given = replace(given, axes=model.points.coords.shape[1])
        return replace(given, scale=model.scale, scale_rows=model.scale_rows) if keeps_scaling else given

    def checked(self, points: Points) -> Points:
        """Refuses points that cannot be compared with the model's. With its scaling they get its tolerance for ties."""
        model, cloud = self.model, points.cloud
        check_comparable(points, model)
        if 2 * len(cloud) < (model.rows or 0):
            warn(
                f"This run has {counted(len(cloud), 'row')}, under half of the {model.rows:,} of the last run in "
                f"{self.name}. The input may be incomplete."
            )
        if points.preprocessing.scale is model.scale and isinstance(model.scale, Scaling) and model.scale.is_fitted:
            if points.selection.unit_metres:
                raise UsageError(f"{self.name} keeps a scaling, which has no unit. Give a bare --eps, or --scale none.")
            return replace(points, cloud=replace(cloud, known_magnitude=max(model.magnitude, cloud.extent)))
        return points

    def method(self, method: Method, given: MethodOptions, points: Points) -> Method:
        """Returns the method, with the earlier eps and minimum sizes unless they are given.

        A size that was automatic may depend on the number of rows, so it is kept only along with its eps.
        """
        model, earlier = self.model, self.model.method
        kept = {"min_samples", "min_cluster_size"} & earlier.given
        by_user = method.given | kept
        is_newly_scaled = (
            self.outgrows_scaling(points.table) and points.eps_unit == "sd" and not model.is_scaled_automatically
        )
        if given.eps is None and given.noise is None and earlier.eps is not None and not is_newly_scaled:
            self._check_unit_of_eps(points)
            kept |= {"eps", "min_samples"} if Capability.FIXED_EPS in method.supports else {"eps"}
        method = replace(method, given=by_user, **{name: getattr(earlier, name) for name in kept - method.given})
        if model.rows is None and method.min_cluster_size is None and (model.centres.labels == NOISE).any():
            warn(f"{self.name} left out small clusters, but does not say below which --min-cluster-size.")
        return method

    def _check_unit_of_eps(self, points: Points) -> None:
        """Refuses to carry eps over to a run that measures distances in another unit."""
        earlier, now = (
            _unit(self.model.metric, self.model.scale),
            _unit(points.cloud.metric, points.scaling or NO_SCALING),
        )
        if earlier != now:
            raise UsageError(f"The eps in {self.name} is for {earlier}, and this run has {now}. Give a new --eps.")


def _unit(metric: Metric, scale: Scaling | ScaleRules) -> str:
    """Describes the unit of distances. Another rule for some of the columns keeps the unit of the others."""
    if is_fitted(scale.method):
        return f"{metric} distance after --scale {Scale.STANDARD if scale.method is Scale.AUTO else scale.method}"
    return f"unscaled {metric} distance"
