"""A clustering beside the table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Floats, Ints, Numbers
from dbscan_cli.engine.clustering import NOISE, Clustering
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods.base import Fit
from dbscan_cli.io import arrow
from dbscan_cli.points.points import Points
from dbscan_cli.results.roles import ROLES, Role, has_role, role_codes
from dbscan_cli.threads import cached_property

if TYPE_CHECKING:
    from dbscan_cli.engine.shapes import Shapes
    from dbscan_cli.engine.surroundings import Surroundings


class Outline(StrEnum):
    TIGHT = "tight"
    CONVEX = "convex"


@dataclass(frozen=True, eq=False)
class Labelled:
    """Holds all that added columns, the cluster table and plots are made from."""

    points: Points
    fit: Fit
    index: NeighborIndex
    seed: int  # for what is estimated from a sample
    assigns_noise: bool = False
    ids: Ints | None = None  # [cluster], rising, if they come from a model
    in_model: "Surroundings | None" = None  # if the points were labelled by a model's
    model_scores: Floats | None = None  # GLOSH, from a model

    @property
    def clustering(self) -> Clustering:
        return self.fit.clustering

    @cached_property
    def numbers(self) -> Ints:
        """Returns the number that each cluster has in every output."""
        return np.arange(self.clustering.count) if self.ids is None else self.ids

    @cached_property
    def surroundings(self) -> "Surroundings":
        from dbscan_cli.engine.surroundings import Surroundings

        assert self.clustering.core is not None
        return self.in_model or Surroundings(self.index, self.clustering.labels, self.clustering.core)

    @cached_property
    def memberships(self) -> Ints:
        """Returns each point's cluster, which under --assign-noise a noise point has too."""
        labels = self.clustering.labels
        if not self.assigns_noise:
            return labels
        return np.maximum(labels, self.surroundings.nearest_clusters(labels == NOISE))

    @cached_property
    def labels(self) -> Ints:
        """Returns each point's label as it is written."""
        if self.ids is None:
            return self.memberships
        fits = self.ids.max(initial=0) <= np.iinfo(np.int32).max
        ids: Ints = np.append(self.ids, NOISE)
        return (ids.astype(np.int32) if fits else ids).take(self.memberships)

    @cached_property
    def shapes(self) -> "Shapes":
        from dbscan_cli.engine.shapes import Shapes

        return Shapes(self.points.cloud, self.clustering)

    @cached_property
    def roles(self) -> Ints:
        """Returns each row's role, as a place in ROLES."""
        return self.points.by_row(role_codes(self.clustering.labels, self.clustering.core), ROLES.index(Role.SKIPPED))

    def rows_with(self, roles: Sequence[Role]) -> Flags:
        keep = has_role(self.roles, roles)
        if Role.REPRESENTATIVE in roles:
            keep[self.points.rows_of(self.shapes.representatives[self.clustering.sizes > 0])] = True
        return keep


def point_column(points: Points, values: Numbers) -> pa.Array:
    """Turns a value per point into a column. It is empty for skipped rows, and where a value is not finite."""
    if values.dtype.kind == "f":
        by_row = points.by_row(values, np.nan)
        return arrow.from_numpy(by_row, np.isfinite(by_row))
    return arrow.from_numpy(points.by_row(values, 0), points.valid)


def as_table(columns: dict[str, pa.Array]) -> pa.Table:
    return pa.Table.from_arrays(list(columns.values()), list(columns))
