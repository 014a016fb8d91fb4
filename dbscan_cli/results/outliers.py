"""How unusual each row is, and why."""

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Flags, Floats, Ints
from dbscan_cli.engine.clustering import NOISE
from dbscan_cli.engine.methods.base import DensityMethod
from dbscan_cli.engine.methods.hdbscan import HDBSCANFit
from dbscan_cli.errors import printable
from dbscan_cli.io import arrow
from dbscan_cli.io.table import Kind
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import OddRow

WORST_SHOWN = 5
_NO_REASON = -1


def outlier_scores(labelled: Labelled, wanted: Flags) -> Floats:
    """Returns the wanted points' scores: GLOSH for HDBSCAN, else the distance to the nearest core point over eps.

    That is infinite where a point's group and time allow no core point.
    """
    if labelled.model_scores is not None:
        return labelled.model_scores
    if isinstance(labelled.fit, HDBSCANFit):
        return labelled.fit.outlier_scores()
    method, clustering = labelled.fit.method, labelled.clustering
    assert isinstance(method, DensityMethod) and clustering.core is not None
    distances = labelled.surroundings.core_distances(wanted & ~clustering.core)
    distances[clustering.core] = 0
    with np.errstate(divide="ignore", over="ignore"):
        scores = np.divide(distances, method.eps or 0, out=distances, where=distances > 0)
    # A border point may lie past eps by the slack for ties.
    return np.minimum(scores, 1, out=scores, where=clustering.labels != NOISE)


def _reason_codes(labelled: Labelled, wanted: Flags) -> tuple[Ints, list[str]]:
    """Returns each wanted point's reason as a place in a list of them, and that list."""
    codes, core = np.full(len(wanted), _NO_REASON, np.int32), labelled.clustering.core
    assert core is not None
    if labelled.points.selection.kind is Kind.VECTOR:
        return codes, []
    points, offsets = labelled.surroundings.core_offsets(wanted & ~core)
    sizes = np.abs(offsets)
    largest = sizes.max(axis=1)
    # Of columns that differ equally, the first is named, whichever way their differences were rounded.
    axes = (sizes >= (largest - labelled.surroundings.cloud.slack(largest))[:, None]).argmax(axis=1)
    is_low = offsets[np.arange(len(points)), axes] < 0
    codes[points] = np.where(largest > 0, 2 * axes + is_low, _NO_REASON)
    return codes, [f"{printable(name)} {way}" for name in labelled.points.axis_names for way in ("high", "low")]


def reason_column(labelled: Labelled) -> pa.Array:
    codes, reasons = _reason_codes(labelled, np.ones(len(labelled.points.cloud), bool))
    codes = labelled.points.by_row(codes, _NO_REASON)
    return arrow.call("take", arrow.from_strings(reasons), arrow.from_numpy(codes, codes != _NO_REASON))


def describe_worst(labelled: Labelled, above: float = -np.inf) -> list[OddRow]:
    """Returns the noise rows with the highest scores, if those are `above` another. A tie goes to the earlier row."""
    is_noise = labelled.clustering.labels == NOISE
    noise = np.flatnonzero(is_noise)
    if not len(noise):
        return []
    scores = outlier_scores(labelled, is_noise)
    cutoff = np.sort(scores[noise])[-WORST_SHOWN:].min()
    contenders = noise[scores[noise] >= cutoff]
    worst = contenders[np.argsort(-scores[contenders], kind="stable")[:WORST_SHOWN]]
    worst = worst[scores[worst] > above]
    if not len(worst):
        return []
    is_worst = np.zeros(len(scores), bool)
    is_worst[worst] = True
    codes, reasons = _reason_codes(labelled, is_worst)
    odd_rows = []
    for point, row in zip(worst, labelled.points.rows_of(worst), strict=True):
        score = float(scores[point]) if np.isfinite(scores[point]) else None
        reason = None if codes[point] == _NO_REASON else reasons[codes[point]]
        odd_rows.append(OddRow(row=int(row) + 1, outlier=score, reason=reason))
    return odd_rows
