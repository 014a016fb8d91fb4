"""Makes every automatic choice of a run, in this order: columns, gaps, metric, scaling, method and eps.

For each choice an option wins, then what an earlier run's model holds, then the rule. The rules cannot see the output
options, so those never change a label. `points/defaults.py` has the names by which columns are recognised.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.arrays import Flags, Floats
from dbscan_cli.engine.borders import Border
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods import METHODS
from dbscan_cli.engine.methods.base import Capability, Method
from dbscan_cli.engine.methods.dbscan import DBSCAN
from dbscan_cli.engine.methods.manifold import Manifold
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.errors import UsageError, shortened
from dbscan_cli.io.table import Kind, Table
from dbscan_cli.options.flags import as_arguments
from dbscan_cli.options.method import MANY_DIMENSIONS, MANY_FEATURES, MethodOptions, TuningOptions
from dbscan_cli.options.points import PointOptions
from dbscan_cli.options.run import OnInvalid, RunOptions
from dbscan_cli.pipeline.limits import read_valid_points
from dbscan_cli.points.advice import warn_of_bad_rows, warn_of_dominant_column, warn_of_pairs
from dbscan_cli.points.columns import Selection, select_columns
from dbscan_cli.points.features import fillable_axes, is_table_of_features
from dbscan_cli.points.names import is_anonymous, is_component
from dbscan_cli.points.points import Points, Preprocessing, automatic_scaling, with_scaling
from dbscan_cli.points.profile import ColumnProfile
from dbscan_cli.points.scaling import NO_SCALING, STANDARDISING, Scale, ScaleRules
from dbscan_cli.points.units import Quantity, format_eps, parse_share
from dbscan_cli.results.report import Decision, Report, describe_input

if TYPE_CHECKING:
    from dbscan_cli.pipeline.track import Track

_DOMINANT, _DOMINANT_AXIS = 2, 4  # times the median column's spread
_NEGLIGIBLE = 10  # the largest spread, over that of a column that would hardly count
_SAME_RANGE = 0.02  # the share of a range by which its ends may differ from another's
_AUTOMATIC = ScaleRules(Scale.AUTO)
_SMALLEST_MATRIX = 3
_OVERRIDES = {
    "columns": "-c",
    "gaps": "--on-invalid skip",
    "metric": "--metric",
    "scaling": "--scale",
    "method": "--method",
    "eps": "--eps",
}


class Request(NamedTuple):
    """All that the rules may know of the options."""

    points: PointOptions
    run: RunOptions
    eps: Sequence[Quantity | None]  # as given, with None for auto
    reserved: Sequence[int] = ()  # columns of known labels, which are no coordinates
    label_column: str = "cluster"
    follows_tracks: bool = False  # the method does, so the file's own tracks are the default groups

    @property
    def eps_units(self) -> set[str]:
        return {eps.unit for eps in self.eps if eps is not None}


class Plan(NamedTuple):
    request: Request
    points: Points
    decisions: list[Decision]  # the automatic ones. `choose_method` and `choose_eps` add theirs

    def report(self) -> Report:
        return describe_input(self.points, self.request.points.time_eps) | {"decisions": self.decisions}

    def arguments(self, with_eps: bool) -> list[str]:
        """Returns the options with which `cluster` reads the same columns. An eps turns off the filling of gaps."""
        request, points = self.request, self.points
        arguments = [*as_arguments(request.points), *as_arguments(request.run)]
        if points.selection.takes_all_features:
            arguments += [word for column in request.reserved for word in ("--exclude", points.table.names[column])]
        if with_eps and points.preprocessing.fills_by_default and points.filled_cells:
            arguments += ["--on-invalid", "fill"]
        return arguments


def _by_rule(choice: str, value: Any, reason: str, option: str | None = None) -> Decision:
    return Decision(choice=choice, value=value, source="rule", reason=reason, option=option or _OVERRIDES[choice])


def _by_model(choice: str, value: Any, track: "Track") -> Decision:
    return _by_rule(choice, value, f"As in {shortened(track.name)}.") | {"source": "model"}


def plan_points(table: Table, request: Request, track: "Track | None" = None, may_skip_all: bool = False) -> Plan:
    """Chooses the columns, what becomes of gaps, the metric and the scaling, and reads the points."""
    decisions: list[Decision] = []
    _check_metric(request)
    run, scale = request.run, _demanded_scale(request)
    keeps_scaling = track is not None and track.holds_scaling and not request.points.scale
    if track is not None and keeps_scaling:
        track.check_units(request.eps_units)
        if track.outgrows_scaling(table) and "" not in request.eps_units:
            keeps_scaling, scale = False, _AUTOMATIC if track.model.is_scaled_automatically else None
    scale_rows = table.rows if scale in (None, _AUTOMATIC) else None
    preprocessing = replace(request.points.preprocessing(), scale=scale or NO_SCALING, scale_rows=scale_rows)
    if track is not None:
        preprocessing = track.preprocessing(table, preprocessing, keeps_scaling)
        run = run.with_saved_fill(track.model.fills)
    if "" in request.eps_units:  # it settles the unit for later runs too
        preprocessing = replace(preprocessing, scale_rows=None)
    preprocessing.annotate(table)
    if (points := _given_distances(table, request, preprocessing)) is not None:
        warn_of_pairs(list(points.table.pair_columns), request.points.metric)
        return Plan(request, points, decisions)
    profile = ColumnProfile(table)
    selection = _choose_columns(profile, request, scale or NO_SCALING, track, decisions)
    if selection.takes_all_features and selection.coordinates == [2]:
        warn_of_pairs(table.names, request.points.metric)
    for eps in filter(None, request.eps):
        selection.eps(eps)  # refuses a wrong unit before the rows are read

    has_features = is_table_of_features(table, selection)
    is_open = not (request.points.columns or request.eps_units or run.on_invalid)
    preprocessing = replace(preprocessing, fills_by_default=has_features and is_open)
    with run.applied():
        points = read_valid_points(table, selection, preprocessing, may_skip_all, profile)
    filled = points.filled_cells if preprocessing.fills_by_default else 0
    if table.rows and not len(points.cloud) and not points.skipped and preprocessing.where:
        warn("No row passes --where.")
    warn_of_bad_rows(filled, points.skipped, len(points.cloud))
    if filled:
        decisions.append(_by_rule("gaps", "fill", "Each has its column's median."))
    if request.points.metric is None and selection.metric is Metric.HAVERSINE:
        decisions.append(_by_rule("metric", "haversine", "Great-circle, for latitude and longitude."))
    elif request.points.metric is None and selection.kind is Kind.VECTOR:
        decisions.append(_by_rule("metric", "euclidean", "Embeddings usually need cosine.", "--metric cosine"))

    if has_features and track is not None and keeps_scaling:
        decisions.append(_by_model("scaling", points.scale_name, track))
    elif has_features and scale is None:
        points = _choose_scaling(points, decisions)
    elif has_features and not request.points.scale:
        warn_of_dominant_column(points)
    return Plan(request, points if track is None else track.checked(points), decisions)


def _check_metric(request: Request) -> None:
    given = request.points
    needs_numbers = {
        "--scale": given.scale and given.scale_rules().changes_columns,
        "An --eps with a unit": request.eps_units - {""},
        "--on-invalid fill": request.run.on_invalid is OnInvalid.FILL,
        "--lat": given.lat,
        "--crs": given.crs,
    }
    given.refuse_for_metric({"--time": given.time}, needs_numbers)


def _given_distances(table: Table, request: Request, preprocessing: Preprocessing) -> Points | None:
    """Reads the table as distances if the metric says so. With no metric, it refuses a table that looks like them."""
    metric = request.points.metric
    if not (metric.is_given if metric else _SMALLEST_MATRIX <= table.rows <= len(table.names)):
        return None
    from dbscan_cli.points.distances import read_distances, refuse_matrix

    options = request.points.column_options(request.reserved, request.label_column, request.eps, NO_SCALING)
    if metric is None:
        refuse_matrix(table, options)
        return None
    with request.run.applied():
        return read_distances(table, options, preprocessing)


def _choose_columns(
    profile: ColumnProfile, request: Request, scale: ScaleRules, track: "Track | None", decisions: list[Decision]
) -> Selection:
    table, given = profile.table, request.points
    options = given.column_options(request.reserved, request.label_column, request.eps, scale)
    if request.follows_tracks and not options.by:
        options = replace(options, by=table.track_columns)
    if track is not None and not (given.columns or given.lat or given.exclude) and track.holds_columns_of(table):
        options = replace(options, columns=track.model.columns)
        decisions.append(_by_model("columns", track.model.columns, track))
    selection = select_columns(profile, options)
    if selection.found_by is not None:
        names = [table.names[column] for column in selection.coordinates]
        decisions.append(_by_rule("columns", names, selection.found_by.value))
    return selection if track is None else track.selection(table, selection, bool(request.eps_units))


def _demanded_scale(request: Request) -> ScaleRules | None:
    """Returns the scaling that --scale or the unit of --eps demands, or None if they leave it to the rule."""
    units = request.eps_units
    if not request.points.scale:
        if "sd" in units and len(units) > 1:
            raise UsageError("Give every --eps in sd, or none: the runs share one scaling.")
        if not units:
            return None
        return _AUTOMATIC if "sd" in units else NO_SCALING
    rules = request.points.scale_rules()
    if "sd" in units and rules.method not in STANDARDISING:
        raise UsageError("An --eps in sd needs standardised columns. Leave out --scale, or the unit.")
    return None if rules == _AUTOMATIC and "sd" not in units else rules


def _choose_scaling(points: Points, decisions: list[Decision]) -> Points:
    """Standardises a table of features if its columns have different units."""
    names = points.axis_names
    if not len(points.cloud) or len(names) == 1 or not fillable_axes(points.table, points.selection):
        return points
    if all(map(is_component, names)):
        decisions.append(_by_rule("scaling", "none", "Named like the axes of one space.", "--scale standard"))
        return points
    scaling, magnitude = automatic_scaling(points)
    names, spreads = _spreads(points, scaling.spread)
    if not _have_different_units(names, spreads):
        decisions.append(_by_rule("scaling", "none", "The columns' spreads are alike.", "--scale standard"))
        return points
    widest, narrowest = (shortened(names[place], 24) for place in (spreads.argmax(), spreads.argmin()))
    ratio = float(f"{spreads.max() / spreads.min():.2g}")
    reason = f"{widest} varies {ratio:,.10g} times as much as {narrowest}."
    scaled = with_scaling(points, scaling, magnitude)
    decisions.append(_by_rule("scaling", scaled.scale_name, reason, "--scale none"))
    return scaled


def _spreads(points: Points, divisors: Floats) -> tuple[list[str], Floats]:
    """Returns the names and the spreads of the columns that say something about their unit."""
    values, names = points.unscaled, points.axis_names
    low, high = values.min(axis=0).astype(float), values.max(axis=0).astype(float)
    is_number, is_telling = ~np.isin(np.arange(len(names)), list(points.categories)), high > low
    # A category has no unit. Large numbers can drown it, but small ones are no reason to scale.
    spreads = np.where(is_number, divisors, min(1, divisors[is_number].max()))
    is_usual = _have_usual_range(low, high)
    if len(names) >= MANY_DIMENSIONS and is_usual.sum() > is_telling.sum() / 2:
        # Pixels and ratings are in one unit, however little some of them vary. A corner pixel is seldom lit.
        spreads = np.where(is_number, high - low, spreads)
        for axis in np.flatnonzero(is_telling & is_number & ~is_usual & (spreads < np.median(spreads[is_usual]))):
            is_telling[axis] = 2 * np.count_nonzero(values[:, axis] == low[axis]) <= len(values)
    return list(compress(names, is_telling)), spreads[is_telling]


def _have_usual_range(low: Floats, high: Floats) -> Flags:
    """Flags the columns whose minimum and maximum are both those of the median column."""
    usual_low, usual_high = np.median(low), np.median(high)
    allowed = _SAME_RANGE * (usual_high - usual_low)
    return (np.abs(low - usual_low) <= allowed) & (np.abs(high - usual_high) <= allowed) & (high > low)


def _have_different_units(names: list[str], spreads: Floats) -> bool:
    """Returns whether a few columns would make up the distance, or some would count for nothing."""
    if len(spreads) < 2:
        return False
    if spreads.max() > _NEGLIGIBLE * spreads.min():
        return True
    over_median = spreads.max() / np.quantile(spreads, 0.5, method="lower")
    if len(spreads) >= MANY_FEATURES:
        return over_median > _DOMINANT
    # Two or three columns may be the axes of a long, thin shape, above all if their names say nothing.
    return over_median > _DOMINANT_AXIS and not all(map(is_anonymous, names))


def possible_methods(options: MethodOptions, tuning: TuningOptions, points: PointOptions) -> list[type[Method]]:
    """Returns the method that is named, or those of the two defaults that heed all of the options."""
    if options.method is not None:
        return [METHODS[options.method]]
    if options.noise is not None or points.time is not None or tuning.border is Border.FIRST:
        return [DBSCAN]
    if points.metric is not None and not points.metric.takes_numbers:
        return [DBSCAN]
    given = options.parameters(tuning).keys()
    return [kind for kind in (DBSCAN, Manifold) if given <= set(kind.parameter_names())] or [DBSCAN]


def prefers_manifold(points: Points) -> bool:
    """Returns whether there are so many dimensions that no one eps is likely to separate the clusters."""
    least = MANY_FEATURES if is_table_of_features(points.table, points.selection) else MANY_DIMENSIONS
    return points.unscaled.shape[1] >= least


def choose_method(plan: Plan, possible: list[type[Method]], track: "Track | None") -> type[Method]:
    """Chooses among the `possible_methods` of a run that names none."""
    if track is not None:
        plan.decisions.append(_by_model("method", possible[0].name, track))
        return possible[0]
    has_features = is_table_of_features(plan.points.table, plan.points.selection)
    threshold = f"{MANY_FEATURES} features" if has_features else f"{MANY_DIMENSIONS} dimensions"
    kind: type[Method] = DBSCAN
    reason, option = f"The default below {threshold}.", None
    if not (metric := plan.points.cloud.metric).takes_numbers:
        reason = f"The default for {metric}."
    elif prefers_manifold(plan.points) and Manifold in possible:
        kind, reason, option = Manifold, f"The default from {threshold}; approximate.", "--method dbscan"
    elif Manifold not in possible:
        reason = "The default with these options."
    elif not has_features and plan.points.selection.kind is not Kind.VECTOR:
        reason = "The default for times." if plan.points.selection.is_time else "The default for coordinates."
    plan.decisions.append(_by_rule("method", kind.name, reason, option))
    return kind


def choose_eps(plan: Plan, index: NeighborIndex, method: Method, noise: str | None) -> tuple[Method, dict[str, Any]]:
    """Chooses eps for a method that needs one and has none. Also returns the report's keys about the choice."""
    if Capability.FIXED_EPS not in method.supports or method.eps is not None:
        return method, {}
    if not len(index.cloud):
        return method, {"eps_auto": True}
    from dbscan_cli.pipeline.suggestion import choose_for_noise, describe_alternatives, suggest

    if noise is None:
        suggestion = suggest(index, method.min_samples or 1)
        text = format_eps(suggestion.eps, plan.points.eps_unit)
        plan.decisions.append(_by_rule("eps", text, "This eps gives the most stable clusters."))
        keys = {"eps_auto": True, "alternatives": describe_alternatives(suggestion)}
        return replace(method, eps=suggestion.eps), keys
    given = method.min_samples if "min_samples" in method.given else None
    eps, min_samples = choose_for_noise(index, noise, given, getattr(method, "border", None) is Border.NOISE)
    keys = {"eps_auto": True, "noise_share": float(parse_share(noise))}
    return replace(method, eps=eps, min_samples=min_samples), keys
