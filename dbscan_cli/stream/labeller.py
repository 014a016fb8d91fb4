"""Labels a stream batch by batch, with the same results as for a whole file."""

from bisect import bisect_left

import numpy as np

from dbscan_cli.diagnostics import Notice, collecting_warnings, skips_invalid
from dbscan_cli.errors import AmbiguousData, DataError, Failure, InvalidRow
from dbscan_cli.io.formats.csv.piece import Piece
from dbscan_cli.points.points import Points
from dbscan_cli.points.totals import Sums, sums_of, totals_row
from dbscan_cli.stream.batches import Batches, CsvBatch, split_at
from dbscan_cli.stream.evidence import Evidence, values_of
from dbscan_cli.stream.tally import Batch, Predictor


class BatchLabeller:
    def __init__(self, batches: Batches, predictor: Predictor) -> None:
        self._batches, self._predictor, self._evidence = batches, predictor, Evidence()
        self._evidence_lines: set[int] = set()
        self._example_values: list[list[float] | None] = []
        self._sums: Sums | None = None  # of all labelled rows, to recognise a row of totals
        self.ambiguity: AmbiguousData | None = None  # why rows are held back

    def next_batch(self) -> Batch | None:
        """Labels the waiting rows that no later row can change. Returns None if there are none."""
        batches, self.ambiguity = self._batches, None
        try:
            records = batches.ready()
        except Failure as error:
            error.place = batches.in_stream(error.place)
            raise
        while records or (batches.has_ended and not batches.examples):
            try:
                batch, sums = self._label(records)
            except Failure as error:
                located = self._located(error, records)
                if not isinstance(located, AmbiguousData) or located.place is None or batches.has_ended:
                    raise located from None
                records, self.ambiguity = split_at(records, located.place.number)[0], located
                continue
            self._sums = sums
            self._keep_examples(batch.points, records)
            batches.drop(batch.points.table, records)
            return batch
        return None

    def _label(self, records: list[Piece]) -> tuple[Batch, Sums | None]:
        """Labels the examples and the records. Errors and warnings get their lines in the stream."""
        batches = self._batches
        try:
            with collecting_warnings() as warnings:
                table = batches.table(records)
                sums = self._check_totals(table) if isinstance(table, CsvBatch) else None
                batch = self._predictor.label(table, first_row=len(batches.examples))
        except Failure as error:
            error.place = batches.in_stream(error.place)
            raise
        for row, values in enumerate(self._example_values):
            if values is not None and values != values_of(batch.points, row):
                raise DataError(
                    "this row has a decimal mark or a time format unlike the earlier rows, which are already labelled. "
                    "Pass --decimal or --time-format."
                )
        batch.warnings.extend(Notice(warning.text, batches.in_stream(warning.place)) for warning in warnings)
        return batch, sums

    def _check_totals(self, table: CsvBatch) -> Sums | None:
        """Rejects a row of totals at the end of the stream. Returns the sums of all rows so far."""
        if not (columns := self._predictor.number_columns(table)):
            return None
        coords, rows = table.numbers(columns), range(len(self._batches.examples), table.rows)
        if (row := totals_row(table, rows, coords, self._sums)) is not None:
            if not self._batches.has_ended:
                raise AmbiguousData("this row may hold the columns' totals.", table.place(row))
            if not skips_invalid():
                raise InvalidRow("this row holds the columns' totals, not a point.", table.place(row))
            coords[row:] = np.nan  # so these rows are skipped
        return sums_of(coords[rows.start :], self._sums)

    def _located(self, error: Failure, records: list[Piece]) -> Failure:
        """Moves an error about the whole batch, or about an example, to the first new row that causes it."""

        def is_misplaced(error: Failure) -> bool:
            return error.place is None or error.place.number < records[0].lines[0]

        def fails_up_to(line: int) -> bool:
            try:
                self._label(split_at(records, line + 1)[0])
            except Failure as error:
                return is_misplaced(error)
            return False

        if not self._batches.examples or not is_misplaced(error):
            return error
        lines = range(records[0].lines[0], records[-1].lines[-1])
        line = lines.start + bisect_left(lines, True, key=fails_up_to)
        kind = AmbiguousData if isinstance(error, AmbiguousData) else DataError
        problem = error.problem if error.place is None else f"this row contradicts an earlier one: {error.problem}"
        return kind(problem, records[0].place(0)._replace(number=line))

    def _keep_examples(self, points: Points, records: list[Piece]) -> None:
        """Keeps the rows that are evidence, and the last row, which shows whether a footer follows a gap."""
        batches, table = self._batches, points.table
        if not table.rows:
            return
        pieces, evidence = batches.examples + records, self._evidence.new_rows(points)
        examples, self._example_values = [], []
        for row in sorted({*range(len(batches.examples)), *evidence, table.rows - 1}):
            place = batches.in_stream(table.place(row))
            assert place is not None
            if row in evidence:
                self._evidence_lines.add(place.number)
            if place.number in self._evidence_lines or row == table.rows - 1:
                examples.append(_record_at(pieces, place.number))
                self._example_values.append(values_of(points, row))
        batches.examples = examples


def _record_at(pieces: list[Piece], line: int) -> Piece:
    """Returns a copy of one record, which does not keep its whole batch in memory."""
    piece = next(piece for piece in pieces if piece.lines[-1] >= line)
    data = np.frombuffer(piece.record(bisect_left(piece.lines, line)), np.uint8)
    return Piece(data, np.array([0, len(data)], np.int32), piece.file, range(line, line + 1))
