"""The report's list of the largest clusters, with what the summary shows of each."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbscan_cli.io import arrow
from dbscan_cli.io.text.formatting import as_text
from dbscan_cli.results.labelled import Labelled
from dbscan_cli.results.report import LargeCluster, rank_clusters
from dbscan_cli.results.traits import has_traits, traits


def describe_largest(labelled: Labelled, tops: Sequence[pa.Array]) -> list[LargeCluster]:
    """Ranks the clusters by rows, or by weight if there is one. `tops` are the values that make up their names."""
    clustering, weights = labelled.clustering, labelled.points.cloud.weights
    if weights is None:
        entries = rank_clusters(clustering.sizes)
    else:
        entries = rank_clusters(clustering.sizes, clustering.weighed(weights), float(np.sum(weights)))
    chosen = np.array([entry["cluster"] for entry in entries], np.intp)
    names = [as_text(arrow.take(values, chosen)).to_pylist() for values in tops]
    marks = traits(labelled, chosen) if has_traits(labelled.points) else None
    for place, (cluster, entry) in enumerate(zip(chosen, entries, strict=True)):
        entry["cluster"] = int(labelled.numbers[cluster])
        if "threshold" in clustering.per_cluster:
            entry["threshold"] = float(clustering.per_cluster["threshold"][cluster])
        if names:
            name = b", ".join(part[place] for part in names if part[place])
            entry["name"] = name.decode("utf-8", "backslashreplace")
        if marks is not None:
            entry["traits"] = marks[place]
    return entries
