from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.manifold.reduce import Reducer
from dbscan_cli.engine.methods.base import SavedRows, Trained
from dbscan_cli.engine.methods.manifold import Manifold
from dbscan_cli.io.columnar.parts import Part
from dbscan_cli.io.columnar.table import ArrowTable


def topics(rows, count, dims=100, seed=0, centre_seed=0):
    """Returns vectors around well-separated centres, and the centre of each."""
    truth = np.arange(rows) % count
    centres = np.random.default_rng([centre_seed, 1]).normal(0, 1.5, (count, dims))
    return centres[truth] + np.random.default_rng(seed).normal(size=(rows, dims)), truth


def write(shell, vectors, name="in.parquet", **more):
    return shell.write(
        name, {"embedding": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]), **more}
    )


def output(shell, line):
    (shell / "out.parquet").unlink(missing_ok=True)
    result = shell(f"{line} -o out.parquet")
    found = shell.parquet("out.parquet").drop_columns("embedding")
    return {name: found[name].to_numpy() for name in found.column_names} | {"err": " ".join(result.err.split())}


def cluster(shell, vectors, options="", **more):
    return output(shell, f"cluster {write(shell, vectors, **more)} -c embedding --method manifold {options}")


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan", "chebyshev"])
def test_finds_topics_that_share_no_edge(shell, metric):
    vectors, truth = topics(600, 12)
    found = cluster(shell, vectors, f"--metric {metric} --assign-noise")
    assert adjusted_rand_score(truth, found["cluster"]) == 1
    assert "natural" not in found["err"]


def test_twenty_rows(shell):
    vectors, truth = topics(20, 2)
    assert adjusted_rand_score(truth, cluster(shell, vectors, "--assign-noise")["cluster"]) == 1


@pytest.mark.parametrize("rows", [1, 2, 6])
def test_very_few_rows_are_one_cluster(shell, rows):
    found = cluster(shell, topics(rows, 1)[0], "--add probability,outlier --assign-noise")
    assert found["cluster"].tolist() == [0] * rows


def test_no_rows(shell):
    assert shell("cluster - -c a,b --method manifold --save-model m.parquet", "a,b\n").rows == []
    assert shell("predict m.parquet -", "a,b\n1,2\n").labels == [-1]


def test_threads_and_the_order_of_rows_change_nothing(shell):
    vectors = topics(9000, 20, dims=6)[0]
    labels = cluster(shell, vectors, "--threads 1")["cluster"]
    assert labels.max() > 0
    assert (cluster(shell, vectors, "--threads 3")["cluster"] == labels).all()
    assert adjusted_rand_score(labels, cluster(shell, vectors[::-1])["cluster"][::-1]) == 1


@pytest.mark.parametrize("kind", ["normal", "uniform", "exponential"])
@pytest.mark.parametrize("dims", [12, 200])
def test_random_vectors_are_one_cluster(shell, kind, dims):
    found = cluster(shell, getattr(np.random.default_rng(0), kind)(size=(500, dims)))
    assert found["cluster"].max() == 0 and (found["cluster"] == 0).mean() > 0.97
    assert "no natural groups" in found["err"].lower()


def test_heavy_duplicates_do_not_split_their_topic(shell):
    vectors, truth = topics(300, 3)
    rows = np.append(np.arange(300), np.repeat([0, 3, 6], 500))
    assert adjusted_rand_score(truth[rows], cluster(shell, vectors[rows], "--assign-noise")["cluster"]) == 1


def test_a_few_much_repeated_rows_are_the_clusters(shell):
    rows = np.append(np.arange(300) % 3, 3)
    assert cluster(shell, topics(4, 4)[0][rows])["cluster"].tolist() == [*rows[:-1], -1]


def test_weights_equal_repeated_rows(shell):
    vectors, truth = topics(200, 4)
    weights = np.where(truth < 3, 3, 1)
    weighted = cluster(shell, vectors, "--weight w --min-cluster-size 100", w=weights)["cluster"]
    repeated = cluster(shell, vectors.repeat(weights, axis=0), "--min-cluster-size 100")["cluster"]
    assert weighted.max() == 2 and (weighted.repeat(weights) == repeated).all()


def test_n_clusters_picks_the_level(shell):
    fine, truth = topics(600, 6, dims=20)
    vectors = fine + 3 * topics(600, 2, dims=20, centre_seed=1)[0].mean(axis=0) * (truth % 2)[:, None]
    for count in (1, 2, 4, 6):
        labels = cluster(shell, vectors, f"--n-clusters {count} --assign-noise")["cluster"]
        assert len(set(labels)) == count
        assert len(set(zip(truth, labels, strict=True))) == 6  # no topic is cut


@pytest.mark.parametrize("far", [50, 1e30])
def test_a_wild_row_is_noise_and_harms_no_other(shell, far):
    vectors, truth = topics(300, 3)
    vectors[7] = far
    found = cluster(shell, vectors, "--add outlier,probability")
    assert (found["cluster"][7], found["cluster_probability"][7]) == (-1, 0)
    assert found["cluster_outlier"].argmax() == 7 and (found["cluster_outlier"][found["cluster"] >= 0] <= 1).all()
    assert adjusted_rand_score(truth, found["cluster"]) > 0.97


def test_groups_are_clustered_and_predicted_apart(shell):
    vectors, truth = topics(300, 3)
    groups = np.arange(300) // 150
    labels = cluster(shell, vectors, "--by g --save-model m.parquet", g=groups)["cluster"]
    assert adjusted_rand_score(truth + 3 * groups, labels) > 0.97
    found = output(shell, f"predict m.parquet {write(shell, vectors[[0, 0, 0]], g=[1, 0, 2])}")
    assert found["cluster"].tolist() == [labels[150], labels[0], -1]


def test_predict_labels_like_rows_and_refuses_unlike_ones(shell):
    vectors = topics(600, 6)[0]
    labels = cluster(shell, vectors, "--metric cosine --save-model m.parquet")["cluster"]
    new = np.concatenate([vectors, topics(600, 6, seed=1)[0], topics(60, 6, centre_seed=1)[0]])
    found = output(shell, f"predict m.parquet {write(shell, new)} --add outlier")
    assert (found["cluster"][:600] == labels).all()
    assert (found["cluster"][600:1200] == labels).mean() > 0.97
    assert (found["cluster"][1200:] == -1).all() and (found["cluster_outlier"][1200:] > 1).all()
    assert output(shell, "predict m.parquet in.parquet --assign-noise")["cluster"].min() == 0


def test_tracking_keeps_the_ids(shell):
    first = cluster(shell, topics(300, 5)[0], "--track t.parquet --assign-noise")["cluster"]
    second = cluster(shell, topics(300, 5, seed=1)[0][::-1], "--track t.parquet --assign-noise")["cluster"]
    assert (second[::-1] == first).all()


@pytest.mark.parametrize(("options", "message"), [("--eps 1", "--eps applies only"), ("", "not for places")])
def test_refuses_what_does_not_apply(shell, options, message):
    assert message in shell(f"cluster - --method manifold {options}", "lat,lon\n1,2\n", code=2).err


def test_the_layout_keeps_topics_and_groups_apart():
    vectors, truth = topics(400, 4)
    groups = np.arange(400) // 200
    layout = Manifold().fit(NeighborIndex(Cloud(vectors, groups=groups))).layout()
    nearest = np.linalg.norm(layout[:, None] - layout, axis=2).argsort(axis=1)[:, 1]
    assert layout.shape == (400, 2) and (truth[nearest] == truth).all()
    assert layout[:200, 0].max() < layout[200:, 0].min()


def test_a_model_is_projected_once_for_many_batches():
    vectors, _ = topics(200, 4)
    fit = Manifold().fit(NeighborIndex(Cloud(vectors)))
    data, labels = fit.model_data(), fit.clustering.labels
    points = SavedRows(vectors[data.points], labels[data.points], None, data.per_point)
    centres = SavedRows(vectors[:4], np.arange(4), None, {})
    with patch.object(Reducer, "fit", wraps=Reducer.fit) as projecting:
        for batch in (slice(0, 100), slice(100, 200)):
            found = fit.method.predict(Trained(Cloud(points.coords), points, centres), Cloud(vectors[batch]))
            assert (found.clustering.labels == labels[batch]).all()
    assert projecting.call_count == 1


def test_vectors_in_several_chunks_are_held_once_and_written_back(shell):
    vectors, truth = topics(200, 4)
    rows = shell.parquet(write(shell, vectors.astype(np.float32)))
    table = ArrowTable([Part("a", rows[:70]), Part("b", rows[70:])])
    shared = table.shared_vectors(0)
    assert (shared == vectors.astype(np.float32)).all()
    assert np.shares_memory(shared, table.data[0].chunk(0).flatten().to_numpy())
    shell(f"cluster {shell.write('a.parquet', rows[:70])} {shell.write('b.parquet', rows[70:])} -o out.parquet")
    assert shell.parquet("out.parquet")["embedding"].equals(rows["embedding"])
    assert adjusted_rand_score(truth, shell.parquet("out.parquet")["cluster"]) == 1
