"""A clustering as columns beside the table's rows."""

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.points.categories import read_categories
from dbscan_cli.points.points import Points
from dbscan_cli.tables import arrow

if TYPE_CHECKING:
    from dbscan_cli.engine.shapes import Shapes


class Role(StrEnum):
    NOISE = "noise"
    BORDER = "border"
    CORE = "core"
    SKIPPED = "skipped"
    REPRESENTATIVE = "representative"


ROLES = [Role.NOISE, Role.BORDER, Role.CORE, Role.SKIPPED]  # by code


def role_codes(labels: Ints, core: Flags | None) -> Ints:
    return (labels != NOISE).view(np.int8) + (0 if core is None else core.view(np.int8))


def role_column(codes: Ints) -> pa.Array:
    return pa.DictionaryArray.from_arrays(arrow.from_numpy(codes), arrow.from_strings(ROLES), safe=False)


def has_role(codes: Ints, roles: Sequence[Role]) -> Flags:
    return np.array([role in roles for role in ROLES]).take(codes)


def point_column(points: Points, values: Floats) -> pa.Array:
    """Empty for skipped rows, and where a value is not finite."""
    by_row = points.by_row(values, np.nan if values.dtype.kind == "f" else 0)
    return arrow.from_numpy(by_row, np.isfinite(by_row) if values.dtype.kind == "f" else points.valid)


def as_table(columns: dict[str, Any]) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), list(columns))


class Labelled:
    def __init__(self, points: Points, clustering: Clustering) -> None:
        self.points, self.clustering = points, clustering

    @cached_property
    def shapes(self) -> "Shapes":
        from dbscan_cli.engine.shapes import Shapes

        return Shapes(self.points.cloud, self.clustering)

    @cached_property
    def roles(self) -> Ints:
        """[row]"""
        return self.points.by_row(role_codes(self.clustering.labels, self.clustering.core), ROLES.index(Role.SKIPPED))

    def rows_with(self, roles: Sequence[Role]) -> Flags:
        keep = has_role(self.roles, roles)
        if Role.REPRESENTATIVE in roles:
            keep[self.points.rows_of(self.shapes.representatives[self.clustering.sizes > 0])] = True
        return keep

    def sizes(self) -> pa.Array:
        """Empty for noise."""
        sizes = self.points.by_row(np.append(self.clustering.sizes, 0)[self.clustering.labels], 0)
        return arrow.from_numpy(sizes, sizes > 0)

    def propagated(self, column: int) -> pa.Array:
        """The commonest value of each row's cluster, in the column's own type."""
        from dbscan_cli.engine.shapes import commonest

        points = self.points
        categories = read_categories(points.table, column)
        winners = np.append(commonest(self.clustering, points.by_point(categories.codes)), -1)
        source = points.by_row(
            np.where(winners < 0, -1, points.rows_of(winners.clip(0)) if len(points.cloud) else -1)[
                self.clustering.labels
            ],
            -1,
        )
        return arrow.call("take", points.table.values(column), arrow.from_numpy(source, source >= 0))
