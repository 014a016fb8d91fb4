"""Labels a table with a saved model."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from dbscan_cli.diagnostics import warn
from dbscan_cli.engine.methods.base import Capability
from dbscan_cli.errors import UsageError, counted, listed
from dbscan_cli.io.table import Table
from dbscan_cli.model.matching import check_comparable, predict, select_model_columns, unseen_groups, with_saved_options
from dbscan_cli.model.model import Model, groups_of
from dbscan_cli.options.points import PredictOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.limits import exceeds, read_valid_points
from dbscan_cli.pipeline.result import Result, ResultPlan, check_result_options
from dbscan_cli.points.advice import warn_of_bad_rows
from dbscan_cli.points.points import Points
from dbscan_cli.progress import status
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.outliers import describe_worst
from dbscan_cli.results.report import ClusterReport, describe_clustering, describe_input

_GROUPS_REPORTED = 100


def check_predict_options(model: Model, given: PredictOptions, options: ResultOptions) -> None:
    """Refuses options that the model cannot support, before any table is read."""
    if given.time_format is not None and not (model.time or model.is_time or model.where or given.where):
        raise UsageError("--time-format needs a model that was made with --time.")
    for column in options.added_columns():
        if column.needs_training_rows:
            raise UsageError(f"--add {column.name} needs all the training rows, and a model keeps only some.")
    check_result_options(options, model.method, is_grouped=bool(model.by))


def predict_rows(
    table: Table,
    model: Model,
    given: PredictOptions,
    options: ResultOptions,
    run: RunOptions,
    check: Callable[[Points], None] | None = None,
    lists_worst: bool = True,
    is_batch: bool = False,
) -> Result:
    """Labels a table. `check` may refuse the points before the work begins. `given` overrides the model's options.

    A batch of a stream may have no valid rows, and the stream reports on bad rows, unseen groups and the worst rows.
    """
    with status.timing("read"):
        selection = select_model_columns(table, model)
        plan = ResultPlan(options, model.method, table.names)
        preprocessing = replace(
            with_saved_options(given.preprocessing(), model, table.names),
            scale=model.scale,
            fills_by_default=model.fills_by_default and run.on_invalid is None,
            axes=None if model.is_blank else model.points.coords.shape[1],
            learned=None if model.rows == 0 else model.learned,
        )
        preprocessing.annotate(table)
        fails_later = is_batch or exceeds(options.max_noise, table.rows, table.rows)
        points = read_valid_points(table, selection, preprocessing, may_skip_all=fails_later)
        check_comparable(points, model)
        if not is_batch:
            filled = points.filled_cells if preprocessing.fills_by_default else 0
            warn_of_bad_rows(filled, points.skipped, len(points.cloud))
        plan.prepare(points, check)
    with status.timing("cluster"):
        fit = predict(model, points, points.cloud)
        assigns_noise = options.assign_noise or model.assigns_noise
        labelled = Labelled(points, fit, run.seed, assigns_noise, model.ids, model.medians)
        report = cast(
            ClusterReport,
            {
                **describe_input(points, model.time.eps if model.time else None),
                **model.method.report(),
                **describe_clustering(fit.clustering),
            },
        )
        if points.groups is not None and not is_batch:
            report_unseen(report, unseen_groups(model, list(groups_of(points).values())))
        if lists_worst and not is_batch and Capability.ROLES in model.method.supports:
            report["worst"] = describe_worst(labelled)
        return plan.result(labelled, report)


def report_unseen(report: ClusterReport, unseen: list[str]) -> None:
    report["unseen_groups"] = unseen[:_GROUPS_REPORTED]
    if unseen:
        warn(unseen_warning(unseen))


def unseen_warning(unseen: list[str]) -> str:
    names = listed((name or "(empty)" for name in unseen), 8)
    return f"The model has not seen {counted(len(unseen), 'group')}, whose rows are noise: {names}."
