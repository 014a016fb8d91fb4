"""The values of `cluster_role`, which --only also takes."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.io import arrow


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
