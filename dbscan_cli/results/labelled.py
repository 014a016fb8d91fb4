"""Joins a clustering to the rows of its table."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Floats, Ints, Numbers
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.methods.base import Fit
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind
from dbscan_cli.points.points import Points
from dbscan_cli.threads import cached_property

if TYPE_CHECKING:
    from dbscan_cli.engine.shapes import Shapes


class Role(StrEnum):
    CORE = "core"
    BORDER = "border"
    NOISE = "noise"
    SKIPPED = "skipped"  # invalid, under --on-invalid skip
    EXCLUDED = "excluded"  # left out on purpose
    REPRESENTATIVE = "representative"  # only for choosing rows: it is also core or border


ROLES = [Role.NOISE, Role.BORDER, Role.CORE, Role.SKIPPED, Role.EXCLUDED]  # by code


def role_codes(labels: Ints, core: Flags | None) -> Ints:
    codes = (labels != NOISE).view(np.int8)
    return codes if core is None else codes + core.view(np.int8)


def role_column(codes: Ints) -> pa.Array:
    return pa.DictionaryArray.from_arrays(arrow.from_numpy(codes), arrow.from_strings(ROLES), safe=False)


def has_role(codes: Ints, roles: Sequence[Role]) -> Flags:
    return np.array([role in roles for role in ROLES]).take(codes)


class Outline(StrEnum):
    TIGHT = "tight"
    CONVEX = "convex"


@dataclass(frozen=True, eq=False)
class Labelled:
    """A table's points with their clusters. The added columns, the cluster table and plots are all made from this."""

    points: Points
    fit: Fit
    seed: int  # for scores that are estimated from a sample
    assigns_noise: bool = False
    ids: Ints | None = None  # of the clusters, in ascending order, if they come from a model
    model_medians: Floats | None = None  # if a model labelled the points

    @property
    def clustering(self) -> Clustering:
        return self.fit.clustering

    @cached_property
    def numbers(self) -> Ints:
        """Returns the number that each cluster has in every output."""
        return np.arange(self.clustering.count) if self.ids is None else self.ids

    @cached_property
    def with_noise_assigned(self) -> Clustering:
        """The clusters as the label column has them: with the noise points that --assign-noise adds."""
        own = self.clustering
        if not self.assigns_noise:
            return own
        return Clustering(np.maximum(own.labels, self.fit.nearest_clusters(own.labels == NOISE)), own.count)

    @cached_property
    def ranking(self) -> Ints:
        """The clusters that have rows, largest first. Weighted rows count by their weight."""
        written, weights = self.with_noise_assigned, self.points.cloud.weights
        return largest_first(written.sizes, None if weights is None else written.weighed(weights))

    @cached_property
    def medians(self) -> Floats | None:
        """The median of each scaled coordinate in the table that was clustered. None for vectors, or with no rows."""
        if self.model_medians is not None or self.points.selection.kind is Kind.VECTOR or not len(self.points.cloud):
            return self.model_medians
        return np.array([np.median(column) for column in self.points.cloud.coords.T])

    @cached_property
    def labels(self) -> Ints:
        """Returns each point's label as it is written."""
        if self.ids is None:
            return self.with_noise_assigned.labels
        fits = self.ids.max(initial=0) <= np.iinfo(np.int32).max
        ids: Ints = np.append(self.ids, NOISE)
        return (ids.astype(np.int32) if fits else ids).take(self.with_noise_assigned.labels)

    @cached_property
    def shapes(self) -> "Shapes":
        from dbscan_cli.engine.shapes import Shapes

        if self.points.cloud.metric.is_given:
            from dbscan_cli.engine.pairwise.measures import ShapesByDensity

            return ShapesByDensity(self.fit)
        return Shapes(self.points.cloud, self.clustering)

    @cached_property
    def roles(self) -> Ints:
        """Returns each row's role, as an index into ROLES."""
        codes = self.points.by_row(role_codes(self.clustering.labels, self.clustering.core), ROLES.index(Role.SKIPPED))
        if self.points.excluded is not None:
            codes[self.points.excluded] = ROLES.index(Role.EXCLUDED)
        return codes

    def rows_with(self, roles: Sequence[Role]) -> Flags:
        keep = has_role(self.roles, roles)
        if Role.REPRESENTATIVE in roles:
            keep[self.points.rows_of(self.shapes.representatives[self.clustering.sizes > 0])] = True
        return keep


def largest_first(sizes: Ints, weights: Numbers | None) -> Ints:
    """Ranks the clusters that have rows: by their weights if they have any. A tie goes to the lower number."""
    order = np.argsort(-(sizes if weights is None else weights), kind="stable")
    return order[sizes[order] > 0]


def is_on_globe(points: Points) -> bool:
    # Only haversine has checked that the numbers are degrees.
    return points.selection.geographic and bool(np.abs(points.unscaled[:, 0]).max(initial=0) <= 90)


def point_column(points: Points, values: Numbers) -> pa.Array:
    """Turns a value per point into a column. It is empty for skipped rows, and where a value is not finite."""
    if values.dtype.kind == "f":
        by_row = points.by_row(values, np.nan)
        return arrow.from_numpy(by_row, np.isfinite(by_row))
    return arrow.from_numpy(points.by_row(values, 0), points.valid)


def as_table(columns: dict[str, pa.Array]) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), list(columns))
