"""What the Python functions return: results that can predict, be saved and plot themselves."""

import html
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from dbscan_cli.api.frames import Frame, GeoPandasFrame, PandasFrame, frame_for
from dbscan_cli.api.keywords import option_groups, python_messages
from dbscan_cli.diagnostics import Notice
from dbscan_cli.display.terminal.messages import Drawing, draw
from dbscan_cli.engine.arrays import Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.io.files.outputs import STANDARD_OUTPUT, Outputs
from dbscan_cli.options.points import PredictOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.options.run import RunOptions
from dbscan_cli.pipeline.limits import check_noise
from dbscan_cli.pipeline.result import Result
from dbscan_cli.results.report import ClusterReport, KdistReport, Report
from dbscan_cli.runner.options import DisplayOptions
from dbscan_cli.threads import cached_property

if TYPE_CHECKING:
    from dbscan_cli.model.model import Model
    from dbscan_cli.options.compare import CompareOptions
    from dbscan_cli.pipeline.compare import CompareResult
    from dbscan_cli.pipeline.kdist import KdistResult

PathLike = str | os.PathLike[str]


def output_file(option: str, path: PathLike) -> Outputs:
    """Returns the outputs of a run that writes one file. Within their `opened`, it appears whole or not at all."""
    name = os.fspath(path)
    return Outputs({option: "./-" if name == STANDARD_OUTPUT else name}, [], None, [])


class SavedModel:
    """A model that labels new rows. `load` returns one, and so does the `model` of a result."""

    def __init__(self, model: "Model", name: str = "in memory") -> None:
        self._model, self._name = model, name

    def predict(self, data: Any, **options: Any) -> "ClusterResult":
        """Labels new rows, as `dbscan predict` does. The keywords are its options, such as `add` and `only`."""
        from dbscan_cli.pipeline.predict import check_predict_options, predict_rows

        frame = frame_for(data)
        with python_messages() as warnings:
            given, results, run = option_groups(options, PredictOptions, ResultOptions, RunOptions)
            check_predict_options(self._model, given, results)
            with run.with_saved_fill(self._model.fills).applied():
                result = predict_rows(frame.table(), self._model, given, results, run)
            check_noise(results.max_noise, result.report)
        result.report["warnings"], result.report["model"] = warnings, self._name
        return ClusterResult(frame, result, self)

    def save(self, path: PathLike) -> None:
        """Writes the model to a file that `load`, `dbscan predict` and `--track` read."""
        from dbscan_cli.model.file import save_model

        with python_messages():
            outputs = output_file("path", path)
            with outputs.opened(), outputs["path"].writing() as file:
                save_model(file, self._model)

    def __repr__(self) -> str:
        model = self._model
        return f"SavedModel(method={model.method.name!r}, columns={model.columns}, clusters={len(model.ids)})"


@dataclass
class _Plotting:
    """A `runner.plots.PlotRequest` from Python, which has no command line."""

    display: DisplayOptions
    outputs: Outputs
    column_names: list[str]
    result_warnings: list[Notice]
    arguments: Sequence[str] = ()

    def cluster_command(self, options: str) -> str:
        return f"dbscan cluster {options}"


class _Shown:
    """A result that has a plot, and that shows the command's summary in a notebook."""

    report: Report
    _names: list[str]

    def plot(self, path: PathLike | None = None, *, show: str | list[str] | None = None) -> Any:
        """Writes a .png, .svg, .pdf or .html file, as `--plot` does. With no path, returns a matplotlib figure.

        `show` names more columns for an .html page.
        """
        with python_messages():
            if path is None:
                return self._figure()
            outputs = output_file("--plot", path)
            (display,) = option_groups({"plot": outputs["--plot"].name, "show": show}, DisplayOptions)
            with outputs.opened():
                warnings = [Notice(text) for text in self.report["warnings"]]  # these concern only the columns used
                self._write_plot(_Plotting(display, outputs, self._names, warnings))
        return None

    def _figure(self) -> Any:
        raise NotImplementedError

    def _write_plot(self, run: _Plotting) -> None:
        raise NotImplementedError

    def _summary(self) -> Drawing:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        buffer = io.BytesIO()
        stream = io.TextIOWrapper(buffer, "utf-8")
        draw(self._summary(), stream)
        return f'<pre style="line-height: 1.2">{html.escape(buffer.getvalue().decode())}</pre>'


class ClusterResult(_Shown):
    """The result of `cluster` or `predict`.

    Attributes
    ----------
    labels : each input row's cluster, as an array. Noise and skipped rows are -1.
    table : the input plus the added columns, of the input's type and with its index. An array becomes a pandas frame.
    clusters : one row per cluster, as `--cluster-table` writes it, of the same type. With `outline` it has a column
        `geometry`: shapely objects in pandas, WKB otherwise.
    report : what `--report` writes, as a dictionary.
    """

    report: ClusterReport

    def __init__(self, frame: Frame, result: Result, labelled_by: SavedModel | None = None) -> None:
        self._frame, self._result, self._labelled_by = frame, result, labelled_by
        self.report, self._names = result.report, result.labelled.points.table.names
        self.labels: Ints = result.labelled.points.by_row(result.labelled.labels.copy(), NOISE)
        self.table: Any = frame.labelled(result.labelled.points.table, result.added, result.keep)

    @cached_property
    def clusters(self) -> Any:
        with python_messages():
            if self._result.options.outline is None:
                return self._frame.from_arrow(self._result.cluster_table())
            return self._with_outlines()

    def _with_outlines(self) -> Any:
        from dbscan_cli.io.columnar.geometry import with_shapes

        geometries = self._result.geometries()
        clusters = self._frame.from_arrow(with_shapes(self._result.cluster_table(with_area=True), geometries))
        if isinstance(self._frame, PandasFrame):
            clusters["geometry"] = geometries.shapes
        if isinstance(self._frame, GeoPandasFrame):
            return type(self._frame.data)(clusters, geometry="geometry", crs=geometries.crs)
        return clusters

    @cached_property
    def model(self) -> SavedModel:
        """The model that this run learned, or that labelled these rows."""
        with python_messages():
            return self._labelled_by or SavedModel(self._result.model())

    def predict(self, data: Any, **options: Any) -> "ClusterResult":
        """Labels new rows with `model`. The keywords are the options of `dbscan predict`."""
        return self.model.predict(data, **options)

    def save(self, path: PathLike) -> None:
        """Writes `model` to a file, as `--save-model` does."""
        self.model.save(path)

    def _figure(self) -> Any:
        from dbscan_cli.runner.plots import cluster_picture

        return cluster_picture(self._result)

    def _write_plot(self, run: _Plotting) -> None:
        from dbscan_cli.runner.plots import plot_clusters

        plot_clusters(run, self._result)

    def _summary(self) -> Drawing:
        from dbscan_cli.display.summary import cluster_summary

        return partial(cluster_summary, self.report)

    def __repr__(self) -> str:
        counts = self.report["rows"], self.report["clusters"], self.report["noise"]
        return "ClusterResult(rows={}, clusters={}, noise={})".format(*counts)


class EpsSuggestion(_Shown):
    """The result of `kdist`.

    Attributes
    ----------
    eps : the suggested eps, ready for `cluster`: a number, or text such as "50m" if it needs a unit.
    table : the input plus each row's k-distance.
    report : what `--report` writes, as a dictionary.
    """

    report: KdistReport

    def __init__(self, frame: Frame, result: "KdistResult") -> None:
        from dbscan_cli.results.report import eps_text

        assert result.added is not None and result.charts is not None
        self._charts, self.report, self._names = result.charts, result.report, result.points.table.names
        eps = self.report["eps"] or 0
        self.eps: float | str = eps_text(eps, self.report) if self.report["eps_unit"] else eps
        self.table: Any = frame.labelled(result.points.table, result.added, None)

    def _figure(self) -> Any:
        from dbscan_cli.runner.plots import kdist_picture

        return kdist_picture(self.report, self._charts)

    def _write_plot(self, run: _Plotting) -> None:
        from dbscan_cli.runner.plots import plot_k_distances

        plot_k_distances(run, self.report, self._charts)

    def _summary(self) -> Drawing:
        from dbscan_cli.display.kdist_summary import kdist_summary

        return partial(kdist_summary, self.report, self._charts)

    def __repr__(self) -> str:
        return f"EpsSuggestion(eps={self.eps!r}, min_samples={self.report['min_samples']})"


class ComparedRuns(_Shown):
    """The result of `compare`.

    Attributes
    ----------
    runs : one row per run, with its parameters and scores, of the input's type.
    labels : each run's labels, as an array by its number in `runs`.
    report : what `--report` writes, as a dictionary.
    """

    def __init__(self, frame: Frame, result: "CompareResult", options: "CompareOptions", seed: int) -> None:
        from dbscan_cli.results.scores import runs_table

        self._result, self._options, self._seed = result, options, seed
        self.report, self._names = result.report, result.points.table.names
        self.runs: Any = frame.from_arrow(runs_table(result.report["runs"]))
        clusterings = enumerate(result.clusterings.values(), 1)
        self.labels: dict[int, Ints] = {
            run: result.points.by_row(each.labels.copy(), NOISE) for run, each in clusterings
        }

    def _figure(self) -> Any:
        from dbscan_cli.runner.plots import comparison_picture

        return comparison_picture(self._result)

    def _write_plot(self, run: _Plotting) -> None:
        from dbscan_cli.runner.plots import plot_comparison

        plot_comparison(run, self._result, self._options, self._seed)

    def _summary(self) -> Drawing:
        from dbscan_cli.display.compare_summary import comparison_summary

        return partial(comparison_summary, self._result.report)

    def __repr__(self) -> str:
        return f"ComparedRuns(runs={len(self.labels)})"
