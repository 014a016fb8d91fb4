"""`dbscan predict` on a pipe: rows are labelled and written as they arrive."""

import codecs
import io
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from typing import Any

from dbscan_cli.errors import printable
from dbscan_cli.io.files.sources import Opened, opened
from dbscan_cli.io.formats import CSV, JSON_LINES
from dbscan_cli.io.formats.csv.load import decoding
from dbscan_cli.io.read import table_of
from dbscan_cli.io.table import Table
from dbscan_cli.io.targets import target_for
from dbscan_cli.io.text.text_output import write_text
from dbscan_cli.io.write import storable
from dbscan_cli.model.matching import has_model_columns
from dbscan_cli.model.model import Model
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.pipeline.noise_limit import exceeds
from dbscan_cli.pipeline.result import Result
from dbscan_cli.results.report import ClusterReport
from dbscan_cli.runner.invocation import Invocation
from dbscan_cli.runner.labelled_output import LabelledFiles, show_summary
from dbscan_cli.stream.batches import Batches
from dbscan_cli.stream.feed import Arrival, Feed
from dbscan_cli.stream.labeller import BatchLabeller, needs_all_rows
from dbscan_cli.stream.tally import Tally

FIRST_BYTES = 8 * 2**20  # an input that ends within these, and without a pause, is read whole
_READ_BYTES = 2**20
_BATCH_ROWS, _BATCH_BYTES = 2**19, 2**24  # at most, for a small model
_ROWS_PER_MODEL_POINT = 1.5  # each batch is indexed together with the model, so it should be the greater part
_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f]|\r(?!\n)")


class Stream:
    """One run on a pipe. `start` returns the whole table if it is not to be streamed after all; else call `run`."""

    def __init__(self, invocation: Invocation, files: LabelledFiles, options: ResultOptions, model: Model) -> None:
        self._invocation, self._options, self._model = invocation, options, model
        self._source, self._read_options = invocation.sources[0], invocation.read_options(model.columns)
        self._target = target_for(invocation.outputs["-o"], files.format)
        self._is_preview = files.output is None and files.format is None and self._target.output.is_terminal
        self._is_allowed = files.cluster_table is None and invocation.display.plot is None
        self._tally = Tally(model, lists_worst=not invocation.display.quiet or invocation.display.report is not None)

    @property
    def is_possible(self) -> bool:
        """Whether the outputs and options allow for batches."""
        if not self._is_allowed or needs_all_rows(self._options) or len(self._invocation.sources) > 1:
            return False
        return not self._is_preview or bool(self._options.roles())

    def start(self) -> Table | None:
        with self._invocation.stopwatch.timing("read"), ExitStack() as stack:
            file = stack.enter_context(opened(self._source))
            # In another format, the columns and their types would depend on all the rows.
            if file.format not in (CSV, JSON_LINES) or self._target.format not in (None, file.format):
                return table_of(self._source, file, self._read_options)
            self._file, self._feed = file, Feed(_blocks(file, stack.pop_all()), FIRST_BYTES)
            self._first = self._feed.take()
            if not self._first.is_last:
                return None
            whole = Opened(file.format, b"", io.BytesIO(b"".join(self._first.blocks)))
            return table_of(self._source, whole, self._read_options)

    def run(self, label: Callable[[Table], Result], model_path: str) -> ClusterReport:
        """Writes the rows, and then the report and the summary."""
        invocation, encoding = self._invocation, None
        with closing(self._feed), invocation.stopwatch.timing("write"):
            batches = self._batches()
            if not self._target.output.is_file:
                invocation.hide_progress()
            parts = self._parts(batches, label)
            if self._is_preview:
                parts = (_CONTROLS.sub(lambda found: printable(found[0]).encode(), bytes(part)) for part in parts)
            elif self._file.format is CSV:
                encoding = self._read_options.encoding
            write_text(self._target, parts, encoding)
        report = self._tally.report(batches.lines_left_out)
        if self._tally.no_point and not exceeds(self._options.max_noise, report["rows"], report["rows"]):
            raise self._tally.no_point
        report["model"] = model_path
        with invocation.writing(report, self._selection):
            show_summary(invocation, report)
        return report

    def _batches(self) -> Batches:
        from dbscan_cli.stream.csv import CsvBatches

        arguments = self._source.name, self._read_options, partial(has_model_columns, self._model)
        if self._file.format is CSV:
            return CsvBatches(*arguments)
        from dbscan_cli.stream.jsonl import JsonLinesBatches

        return JsonLinesBatches(*arguments)

    def _parts(self, batches: Batches, label: Callable[[Table], Result]) -> Iterator[Any]:
        """Yields the output, and waits for input only when all that can be written is."""
        invocation, labeller, has_doubted = self._invocation, BatchLabeller(batches, label), False
        add, arrival = self._adder(batches), self._first
        while True:
            with invocation.stopwatch.timing("read"):
                add(arrival)
            self._feed.resize(self._next_size(batches))
            if result := labeller.next_result():
                table, self._selection = result.labelled.points.table, result.labelled.points.selection
                yield from batches.spelled(self._target, table, storable(result.added, table.format), result.keep)
                with invocation.stopwatch.timing("cluster"):
                    for warning in self._tally.add(result):
                        invocation.warn_now(warning)
                batches.drop(table)
                del result, table  # or two batches would be in memory
            if arrival.is_last:
                return
            if labeller.doubt and not arrival.is_full and not has_doubted:
                invocation.warn_now(f"The rows from here on wait for a later one to settle this. {labeller.doubt}")
                has_doubted = True
            if labeller.doubt and batches.size > FIRST_BYTES:  # they are read again with each arrival
                self._feed.resize(batches.size)
            with invocation.stopwatch.timing("read"):
                arrival = self._feed.take()

    def _adder(self, batches: Batches) -> Callable[[Arrival], None]:
        """Returns a function that gives an arrival's bytes to the batches, in UTF-8."""
        encoding = self._read_options.encoding if self._file.format is CSV else None
        decoder = None if encoding is None else _decoder(encoding, self._file.head)

        def add(arrival: Arrival) -> None:
            for data in arrival.drained():
                if decoder is not None:
                    with decoding(batches.name, str(encoding)):
                        data = decoder.decode(data).encode()
                batches.add(data)
            if arrival.is_last:
                if decoder is not None:
                    with decoding(batches.name, str(encoding)):
                        batches.add(decoder.decode(b"", final=True).encode())
                batches.end()

        return add

    def _next_size(self, batches: Batches) -> int:
        """Returns the bytes that the next batch should have, going by the length of the waiting rows."""
        if not batches.rows:
            return FIRST_BYTES
        row_bytes, points = batches.size / batches.rows, self._model.points.coords
        for_model = min(_ROWS_PER_MODEL_POINT * len(points) * row_bytes, 4 * points.nbytes)
        return int(max(min(_BATCH_ROWS * row_bytes, _BATCH_BYTES), for_model))


def _blocks(file: Opened, holder: ExitStack) -> Generator[bytes, None, None]:
    """Yields the bytes as they come, and then closes the file."""
    with holder:
        yield from chain([file.head], iter(partial(file.stream.read1, _READ_BYTES), b""))


def _decoder(encoding: str, head: bytes) -> codecs.IncrementalDecoder:
    # Unlike a whole read, these two incremental decoders insist on a byte order mark.
    if encoding in ("utf-16", "utf-32") and not head.startswith((codecs.BOM_LE, codecs.BOM_BE, codecs.BOM_UTF32_BE)):
        encoding += "-le"
    return codecs.getincrementaldecoder(encoding)()
