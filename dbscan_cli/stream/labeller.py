"""Labels a stream batch by batch, with the results of a whole read."""

from bisect import bisect_left
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

from dbscan_cli.errors import DataError, Failure
from dbscan_cli.geo.crs import crs_name, same_crs
from dbscan_cli.io.table import Table
from dbscan_cli.options.results import ResultOptions
from dbscan_cli.pipeline.result import Result
from dbscan_cli.results.roles import Role
from dbscan_cli.stream.batches import Batches


def needs_all_rows(options: ResultOptions) -> bool:
    """Tells whether some row's result, or some figure of the report, cannot be had batch by batch."""
    if options.truth or options.propagate or options.aggregate or options.outline:
        return True
    if Role.REPRESENTATIVE in options.roles():
        return True
    return any(column.needs_all_rows for column in options.added_columns())


class BatchLabeller:
    def __init__(self, batches: Batches, label: Callable[[Table], Result]) -> None:
        self._batches, self._label = batches, label
        self._settled = Settled()
        self.doubt: Undecided | None = None  # why rows are held back

    def next_result(self) -> Result | None:
        """Labels the waiting rows that no later row can change. Returns None if there are none."""
        batches, self.doubt = self._batches, None
        rows = batches.ready()
        is_empty = batches.has_ended and not rows and not batches.rows_done
        while rows or is_empty:
            try:
                result = self._attempt(rows)
            except Undecided as doubt:
                if batches.has_ended:
                    raise
                rows, self.doubt = doubt.row, doubt
                continue
            except Failure as error:
                if not batches.rows_done or self._has_place(error):
                    raise
                raise DataError(f"{self._first_misfit(rows)}: {error}") from error
            points = result.labelled.points
            assert points.table.settled is not None
            self._settled = replace(points.table.settled, crs=self._settled.crs or points.crs)
            return result
        return None

    def _attempt(self, rows: int) -> Result:
        table = self._batches.table(rows)
        table.settled = replace(deepcopy(self._settled), rows=self._batches.rows_done, is_last=self._batches.has_ended)
        result = self._label(table)
        earlier, own = self._settled.crs, result.labelled.points.crs
        if earlier is not None and own is not None and not same_crs(earlier, own):
            raise DataError(f"This row is in {crs_name(own)}, but earlier ones are in {crs_name(earlier)}.")
        return result

    def _has_place(self, error: Failure) -> bool:
        return str(error).startswith(f"{self._batches.name}, line ")

    def _first_misfit(self, rows: int) -> str:
        """Returns the place of the row at which a batch starts to be refused as a whole."""

        def is_refused(row: int) -> bool:
            try:
                self._attempt(row + 1)
            except Failure as error:
                return not self._has_place(error)
            return False

        return self._batches.table(rows).place(bisect_left(range(rows - 1), True, key=is_refused))
