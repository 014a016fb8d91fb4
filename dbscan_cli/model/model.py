"""A model as it is held in memory. Its file is described in docs/model-format.md."""

from typing import NamedTuple

from dbscan_cli.engine.arrays import Floats, Ints, Numbers
from dbscan_cli.engine.methods.base import Method
from dbscan_cli.engine.metrics import Metric
from dbscan_cli.io.table import Kind
from dbscan_cli.points.categories import Key
from dbscan_cli.points.scaling import Scale, Scaling

FORMAT_VERSION = 2
SETTINGS_KEY, CHECKSUM_KEY = b"dbscan-cli.model", b"dbscan-cli.crc32"


class Anchors(NamedTuple):
    """The training points that new ones are compared with, or the clusters' centres."""

    coords: Floats
    labels: Ints  # places in `Model.ids`, or NOISE
    groups: Ints | None  # the numbers of `Model.group_keys`
    values: dict[str, Numbers]  # the file's further columns


class TimeAxis(NamedTuple):
    columns: list[str]
    eps: str  # as --time-eps takes it
    format: str | None  # as --time-format takes it
    kind: str  # see `kind_of_times`
    unit: str | None  # of the ticks


class Model(NamedTuple):
    method: Method
    ids: Ints  # [cluster], rising
    next_id: int  # the lowest that has never been used
    is_blank: bool  # no row has been seen, so the columns were guessed from their names alone
    columns: list[str]
    kind: Kind
    geographic: bool
    crs: str | None
    metric: Metric
    in_degrees: bool
    scale: Scaling | Scale  # a Scale if there is none, or there were no rows to fit it to
    magnitude: float
    by: list[str]
    group_keys: dict[Key, int]
    min_sizes: Ints  # [group]: HDBSCAN's default min-cluster-size, or 0
    time: TimeAxis | None
    points: Anchors  # the core points; for HDBSCAN, all
    centres: Anchors  # in the searched space
