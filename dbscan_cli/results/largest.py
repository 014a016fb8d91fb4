"""The report's list of the largest clusters, with what the summary shows of each."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import LargeCluster, largest_first
from dbscan_cli.results.traits import has_traits, traits
from dbscan_cli.tables import arrow
from dbscan_cli.tables.text import as_text


def describe_largest(labelled: Labelled, tops: Sequence[pa.Array]) -> list[LargeCluster]:
    """Ranks the clusters by rows, or by weight if there is one. `tops` are the values that make up their names."""
    clustering, weights = labelled.clustering, labelled.points.cloud.weights
    sizes = clustering.sizes
    totals = sizes if weights is None else clustering.weighed(weights)
    chosen = largest_first(totals, sizes > 0)
    entries = [LargeCluster(cluster=int(labelled.numbers[cluster]), size=int(sizes[cluster])) for cluster in chosen]
    names = [as_text(arrow.take(values, chosen)).to_pylist() for values in tops]
    marks = traits(labelled, chosen) if has_traits(labelled.points) else None
    whole_weight = 0.0 if weights is None else float(np.sum(weights))
    for place, (cluster, entry) in enumerate(zip(chosen, entries, strict=True)):
        if weights is not None:
            entry["weight"] = float(totals[cluster])
            entry["weight_share"] = float(totals[cluster] / (whole_weight or 1))
        if "threshold" in clustering.per_cluster:
            entry["threshold"] = float(clustering.per_cluster["threshold"][cluster])
        if names:
            name = b", ".join(part[place] for part in names if part[place])
            entry["name"] = name.decode("utf-8", "backslashreplace")
        if marks is not None:
            entry["traits"] = marks[place]
    return entries
