"""Clusters a Parquet file's embeddings with a peer. Usage: topics_peers.py evoc|umap METRIC INPUT OUTPUT."""

import sys

import pyarrow as pa
import pyarrow.parquet as pq


def labels(peer, metric, vectors):
    if peer == "evoc":
        import evoc

        return evoc.EVoC().fit_predict(vectors)
    import hdbscan
    import umap

    # BERTopic's defaults.
    layout = umap.UMAP(n_neighbors=15, n_components=5, min_dist=0, metric=metric).fit_transform(vectors)
    return hdbscan.HDBSCAN(min_cluster_size=10).fit_predict(layout)


if __name__ == "__main__":
    peer, metric, source, target = sys.argv[1:]
    rows = pq.read_table(source)
    vectors = rows["embedding"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1).astype("float32")
    pq.write_table(rows.append_column("cluster", pa.array(labels(peer, metric, vectors))), target)
