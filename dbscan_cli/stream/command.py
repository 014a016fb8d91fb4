"""`dbscan predict` on a pipe: rows are labelled and written as they arrive."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np

from dbscan_cli.display.terminal.messages import say
from dbscan_cli.errors import printable
from dbscan_cli.io.files.outputs import Output
from dbscan_cli.io.files.sources import Opened, opened
from dbscan_cli.io.formats import CSV, JSON_LINES
from dbscan_cli.io.formats.csv.load import decoding
from dbscan_cli.io.formats.csv.table import CsvTable
from dbscan_cli.io.read import table_of
from dbscan_cli.io.table import Table
from dbscan_cli.io.targets import target_for
from dbscan_cli.io.text.text_output import write_text
from dbscan_cli.io.write import write_rows
from dbscan_cli.model.matching import has_model_columns
from dbscan_cli.model.model import Model
from dbscan_cli.options.points import PredictOptions
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.pipeline.result import Result
from dbscan_cli.progress import status
from dbscan_cli.results.report import ClusterReport
from dbscan_cli.runner.invocation import Invocation
from dbscan_cli.runner.labelled_output import LabelledFiles, show_summary
from dbscan_cli.stream.batches import Batches, CsvBatches, JsonLinesBatches
from dbscan_cli.stream.feed import Feed
from dbscan_cli.stream.labeller import BatchLabeller
from dbscan_cli.stream.tally import Batch, Tally, needs_all_rows

FIRST_BYTES = 8 * 2**20  # an input that ends within these, and without a pause, is read whole
_READ_BYTES = 2**20
_BATCH_ROWS, _BATCH_BYTES = 2**19, 2**24  # at most, for a small model
_MOST_BYTES = 2**29
_ROWS_PER_MODEL_POINT = 1.5  # each batch is indexed together with the model, so it should be larger than the model
_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f]|\r(?!\n)")


class Stream:
    """One run on a pipe. Call `start`, and then `run` unless `start` returned the whole table."""

    def __init__(self, invocation: Invocation, files: LabelledFiles, options: ResultOptions, model: Model) -> None:
        self._invocation, self._options, self._model = invocation, options, model
        self._source, self._read_options = invocation.sources[0], invocation.read_options(model.needed_columns)
        self._target = target_for(invocation.outputs["-o"], files.format)
        self._is_preview = files.output is None and files.format is None and self._target.output.is_terminal
        self._is_allowed = files.cluster_table is None and invocation.display.plot is None
        self._written_decimal: str | None = None

    @property
    def is_possible(self) -> bool:
        """Whether the outputs and options allow streaming."""
        if not self._is_allowed or needs_all_rows(self._options) or len(self._invocation.sources) > 1:
            return False
        return not self._is_preview or bool(self._options.roles())

    def start(self) -> Table | None:
        """Reads the first bytes. Returns the whole table if the input has ended, or its format cannot be streamed."""
        with status.timing("read"), ExitStack() as stack:
            file = stack.enter_context(opened(self._source))
            # In another format, the columns and their types would depend on all the rows.
            if file.format not in (CSV, JSON_LINES) or self._target.format not in (None, file.format):
                return table_of(self._source, file, self._read_options)
            self._file, self._feed = file, Feed(_blocks(file, stack.pop_all()))
            first = self._feed.take(FIRST_BYTES)
            if first.is_last:
                return table_of(self._source, Opened(file.format, b"", io.BytesIO(first.data)), self._read_options)
            self._first = [first]
            return None

    def run(self, label: Callable[..., Result], given: PredictOptions, model_path: str) -> ClusterReport:
        """Writes the rows, and then the report and the summary."""
        invocation, encoding = self._invocation, None
        lists_worst = not invocation.display.quiet or invocation.display.report is not None
        tally = Tally(self._model, self._options, lists_worst)
        reader = CsvBatches if self._file.format is CSV else JsonLinesBatches
        batches = reader(self._source, self._read_options, partial(has_model_columns, self._model))
        with status.timing("write"):
            if not self._target.output.is_file:
                invocation.hide_progress()
            parts = self._parts(batches, BatchLabeller(batches, label, given), tally)
            if self._is_preview:
                parts = (_CONTROLS.sub(lambda found: printable(found[0]).encode(), bytes(part)) for part in parts)
            elif self._file.format is CSV:
                encoding = self._read_options.encoding
            write_text(self._target, parts, encoding)
        report = tally.report(batches.lines_left_out)
        report["model"] = model_path
        with invocation.writing(report, self._selection):
            show_summary(invocation, report)
        return report

    def _parts(self, batches: Batches, labeller: BatchLabeller, tally: Tally) -> Iterator[Any]:
        """Yields the output. It waits for more input only after yielding every row that can be labelled."""
        encoding = self._read_options.encoding if self._file.format is CSV else None
        decoder = _decoder(encoding, self._file.head) if encoding else None
        has_warned, size = False, FIRST_BYTES
        while not batches.has_ended:
            with status.timing("read"), decoding(self._source.name, str(encoding)):
                data, is_last = self._first.pop() if self._first else self._feed.take(size)
                batches.add(decoder.decode(data, is_last).encode() if decoder else data, final=is_last)
            has_paused, size = len(data) < size, self._next_size(batches)
            del data
            if batch := labeller.next_batch():
                self._selection = batch.points.selection
                yield from self._formatted(batch)
                with status.timing("cluster"):
                    if note := tally.count(batch):
                        self._warn(note)
                del batch  # or two batches would be in memory
            if labeller.ambiguity and has_paused and not has_warned:
                self._warn(f"The latest rows wait for a later one to settle this. {labeller.ambiguity}")
                has_warned = True
            if labeller.ambiguity:  # waiting rows are parsed again for each arrival, so let the arrivals grow with them
                size = min(max(FIRST_BYTES, sum(len(piece.data) for piece in batches.waiting)), _MOST_BYTES)

    def _formatted(self, batch: Batch) -> list[Any]:
        """Returns the output for a batch's new rows, in UTF-8."""
        table, keep, buffer = batch.points.table, batch.result.keep, _Buffer()
        if batch.first_row:
            keep = (np.arange(table.rows) >= batch.first_row) & (True if keep is None else keep)
        if isinstance(table, CsvTable):
            table.dialect = table.dialect._replace(encoding=None)
            if batch.first_row:
                table.header, table.dialect = None, table.dialect._replace(bom=b"", decimal=self._written_decimal)
            self._written_decimal = table.dialect.decimal
        write_rows(self._target._replace(output=cast(Output, buffer), codec=None), table, batch.result.added, keep)
        return buffer.parts

    def _warn(self, text: str) -> None:
        """Shows a warning that is only of use while the stream runs, and so stays out of the report."""
        self._invocation.hide_progress()
        say("Warning", text)

    def _next_size(self, batches: Batches) -> int:
        """Returns the size of the next batch in bytes, estimated from the length of the waiting rows."""
        if not batches.waiting:
            return FIRST_BYTES
        row_bytes, points = len(batches.waiting[0].data) / len(batches.waiting[0]), self._model.points.coords
        for_model = min(_ROWS_PER_MODEL_POINT * len(points) * row_bytes, 4 * points.nbytes)
        return int(max(min(_BATCH_ROWS * row_bytes, _BATCH_BYTES), min(for_model, _MOST_BYTES)))


class _Buffer:
    """Stands in for an Output, and collects what a writer writes."""

    replaces_input = False

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.write = self.parts.append

    @contextmanager
    def writing(self) -> Iterator["_Buffer"]:
        yield self

    def flush(self) -> None:
        pass


def _blocks(file: Opened, holder: ExitStack) -> Iterator[bytes]:
    """Yields the bytes as they come, and then closes the file."""
    with holder:
        yield from chain([file.head], iter(partial(file.stream.read1, _READ_BYTES), b""))


def _decoder(encoding: str, head: bytes) -> codecs.IncrementalDecoder:
    # Unlike `bytes.decode`, these two incremental decoders require a byte order mark.
    if encoding in ("utf-16", "utf-32") and not head.startswith((codecs.BOM_LE, codecs.BOM_BE, codecs.BOM_UTF32_BE)):
        encoding += "-le"
    return codecs.getincrementaldecoder(encoding)()
