"""Labels a stream batch by batch, in the formats that the first rows show."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dbscan_cli.diagnostics import Notice, collecting_warnings
from dbscan_cli.errors import AmbiguousData, DataError, Failure, InvalidRow, Place
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.options.points import PredictOptions
from dbscan_cli.pipeline.result import Result
from dbscan_cli.points.points import Points
from dbscan_cli.stream.batches import Batches, records_at
from dbscan_cli.stream.formats import Formats, date_order, decimal_mark
from dbscan_cli.stream.tally import Batch


class BatchLabeller:
    def __init__(self, batches: Batches, label: Callable[..., Result], given: PredictOptions) -> None:
        self._batches, self._predict, self._given, self._formats = batches, label, given, Formats()
        self.ambiguity: AmbiguousData | None = None  # why rows are held back

    def next_batch(self) -> Batch | None:
        """Labels the waiting rows. Returns None if there are none, or if they must wait for later ones."""
        batches, self.ambiguity = self._batches, None
        if not (records := batches.ready()) and (batches.examples or not batches.has_ended):
            return None
        try:
            batch = self._label(batches.examples, records, self._formats)
        except AmbiguousData as error:
            if batches.has_ended:
                raise
            self.ambiguity = error
            return None
        except Failure as error:
            if batches.examples and (error.place is None or error.place.number < records[0].lines[0]):
                problem = f"this row or a later one is unlike the earlier rows: {error.problem}"
                raise DataError(problem, records[0].place(0)) from None
            if isinstance(error, InvalidRow) and error.place and any(self._formats):
                self._refuse_other_formats(records_at(records, np.array([error.place.number])))
            raise
        if records:
            self._finish(batch.points, records)
        return batch

    def _label(self, examples: list[Piece], records: list[Piece], formats: Formats) -> Batch:
        """Labels records as one table. Errors and warnings get their lines in the stream."""
        batches, given = self._batches, replace(self._given, time_format=self._given.time_format or formats.date_order)

        def located(place: Place | None) -> Place | None:
            return place and place._replace(number=int(batches.in_stream(place.number)))

        try:
            with collecting_warnings() as warnings:
                result = self._predict(batches.table(examples + records, formats.decimal), given=given, is_batch=True)
        except Failure as error:
            error.place = located(error.place)
            raise
        return Batch(result, sum(map(len, examples)), [Notice(each.text, located(each.place)) for each in warnings])

    def _finish(self, points: Points, records: list[Piece]) -> None:
        """Checks the rows that a batch left out, and keeps what later batches need."""
        lines, (decimal, order) = self._batches.lines_of(points.table), self._formats
        if points.valid is not None and (order or (decimal and points.skipped)):
            self._refuse_other_formats(records_at(records, lines[~points.valid]))
        self._batches.drop(records, points.by_point(lines) if len(points.cloud) else lines)
        with collecting_warnings():  # reading the columns again would repeat them
            if len(points.cloud) and not (decimal or self._batches.options.decimal):
                decimal = decimal_mark(points)
            if len(points.cloud) and points.preprocessing.time_format is None:
                order = date_order(points)
        self._formats = Formats(decimal, order)

    def _refuse_other_formats(self, invalid: list[Piece]) -> None:
        """Raises an error if any of these records would be valid in other formats than those of the earlier rows."""
        if not invalid:
            return
        try:
            points = self._label([], invalid, Formats()).points
        except Failure as error:
            if type(error) is DataError and error.place:  # they have two formats among themselves
                raise
            return
        if len(points.cloud):
            line = int(points.by_point(self._batches.lines_of(points.table))[0])
            problem = "this row has another decimal mark, or order of day and month, than the earlier rows."
            raise DataError(problem, invalid[0].place(0)._replace(number=line))
