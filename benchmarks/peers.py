"""The scripts that people would write instead. Usage: peers.py NAME INPUT OUTPUT ARGUMENTS..."""

import sys


def _read(path):
    import polars

    return polars.read_parquet(path) if path.endswith(".parquet") else polars.read_csv(path)


def _write(table, path, **columns):
    table = table.with_columns(**columns)
    table.write_parquet(path) if path.endswith(".parquet") else table.write_csv(path)


def polars_dbscan(source, target, eps, min_samples):
    sys.modules["sklearn"] = None  # dbscan would import it if it could, which costs it a second
    from dbscan import DBSCAN

    table = _read(source)
    labels, core = DBSCAN(table.select("x", "y").to_numpy(order="c"), float(eps), int(min_samples))
    _write(table, target, cluster=labels, core=core)


def polars_pykdtree(source, _target, min_samples):
    import numpy as np
    from pykdtree.kdtree import KDTree

    points = _read(source).select("x", "y").to_numpy(order="c")
    print(np.quantile(KDTree(points).query(points, int(min_samples))[0][:, -1], 0.9))


def polars_cosine(source, target, eps, min_samples):
    from sklearn.cluster import DBSCAN

    table = _read(source)
    model = DBSCAN(float(eps), min_samples=int(min_samples), metric="cosine")
    _write(table, target, cluster=model.fit_predict(table["embedding"].to_numpy()))


def polars_pairs(source, target, eps, min_samples):
    import polars
    from scipy.sparse import csr_matrix
    from sklearn.cluster import DBSCAN

    pairs = _read(source)
    items = polars.concat([pairs["left"], pairs["right"]]).unique().to_frame("item")
    near = pairs.filter(polars.col("distance") <= float(eps))
    near = near.with_columns(polars.col("left", "right").cast(polars.Enum(items["item"])).to_physical())
    both = polars.concat([near, near.select(left="right", right="left", distance="distance")])
    left, right, distances = (column.to_numpy() for column in both.group_by("left", "right").min())
    graph = csr_matrix((distances, (left, right)), (len(items), len(items)))
    labels = DBSCAN(float(eps), min_samples=int(min_samples), metric="precomputed").fit_predict(graph)
    _write(items, target, cluster=labels)


def pandas_haversine(source, target, metres, min_samples):
    import numpy as np
    import pandas as pd
    from sklearn.cluster import DBSCAN

    table = pd.read_csv(source, keep_default_na=False)
    model = DBSCAN(float(metres) / 6371008.8, min_samples=int(min_samples), metric="haversine", n_jobs=-1)
    table["cluster"] = model.fit_predict(np.radians(table[["latitude", "longitude"]].to_numpy()))
    table.to_csv(target, index=False)


def pandas_kmeans(source, target, clusters):
    import pandas as pd
    from sklearn.cluster import KMeans

    table = pd.read_csv(source)
    model = KMeans(int(clusters), n_init=10, random_state=0)
    table["cluster"] = model.fit_predict(table.drop(columns=["id", "tag"]).to_numpy())
    table.to_csv(target, index=False)
    print(model.inertia_)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
