import numpy as np
import pytest
from command import table_of
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from dbscan_cli.engine.cloud import Cloud
from dbscan_cli.engine.index import NeighborIndex
from dbscan_cli.engine.methods import kmeans_kernels, kmeans_solver
from dbscan_cli.engine.methods.kmeans import KMeans as OurKMeans
from dbscan_cli.native.runtime import interpreted


@pytest.mark.parametrize(
    ("rows", "dims", "centres", "clusters"), [(500, 2, 3, 3), (3000, 5, 30, 12), (60_000, 2, 8, 8), (400, 140, 40, 40)]
)
def test_inertia_is_as_low_as_scikit_learns(rows, dims, centres, clusters):
    points = make_blobs(rows, dims, centers=centres, random_state=1)[0]
    points[:3] += 500  # far and few, which a sample could miss
    fit = OurKMeans(n_clusters=clusters).fit(NeighborIndex(Cloud(points + 1e9)))
    clustering, inertia = fit.clustering, fit.inertia
    squares = np.square(points[:, None] - (clustering.per_cluster["centre"] - 1e9)).sum(axis=2)
    assert (squares.argmin(axis=1) == clustering.labels).mean() > 0.9999
    assert inertia == pytest.approx(squares.min(axis=1).sum(), rel=1e-5)
    assert inertia <= 1.01 * KMeans(clusters, n_init=10, random_state=0).fit(points).inertia_


def test_an_empty_cluster_starts_again():
    groups, _ = kmeans_solver._groups(np.array([[0.0], [1], [10], [11]]), np.ones(4), np.array([4]))
    centres = kmeans_solver._centres(np.array([[5.0], [100]]), np.array([[2]]))
    kmeans_kernels.lloyd(1, groups, centres, kmeans_solver._work(groups, centres), 50, np.zeros(1))
    assert sorted(centres.coords[:, 0]) == [0.5, 10.5]


@pytest.mark.parametrize(("dims", "clusters"), [(2, 34), (35, 2), (130, 3)])
def test_the_kernels_stay_within_their_arrays(dims, clusters):
    rng, method = np.random.default_rng(0), OurKMeans(n_clusters=clusters, n_init=2)
    cloud = Cloud(rng.normal(size=(40, dims)), groups=(np.arange(40) > 36).astype(np.int32))
    with interpreted():
        labels = method.fit(NeighborIndex(cloud)).clustering.labels
    assert np.array_equal(labels, method.fit(NeighborIndex(cloud)).clustering.labels)


def test_starts_give_the_same_result_together_and_in_turn(monkeypatch):
    index, method = NeighborIndex(Cloud(np.random.default_rng(0).random((300, 2)))), OurKMeans(n_clusters=9)
    together = method.fit(index)
    monkeypatch.setattr(kmeans_solver, "_ROWS_AT_ONCE", 900)
    assert np.array_equal(method.fit(index).clustering.labels, together.clustering.labels)


def test_through_the_command(shell):
    table = table_of("x,w", "10,1", "0,1", "2,3", "12,1")
    result = shell(
        "cluster --method kmeans --n-clusters 2 --weight w --add distance,distances --report r.json -o -", table
    )
    assert list(result.rows[0]) == ["x", "w", "cluster", "cluster_distance", "cluster_distance_0", "cluster_distance_1"]
    assert result.labels == [0, 1, 1, 0]
    assert result.column("cluster_distance", float) == pytest.approx([1, 1.5, 0.5, 1])
    assert result.column("cluster_distance_0", float) == pytest.approx([1, 11, 9, 1])
    assert "inertia 5" in result.err


def test_few_rows_duplicates_and_groups(shell):
    shell.fails("cluster --method kmeans --n-clusters 3", "x\n1\n2\n", 1, "2 rows")
    assert "only 2 clusters" in shell("cluster --method kmeans --n-clusters 3", "x\n1\n1\n1\n2\n").err
    grouped = shell("cluster --method kmeans --n-clusters 2 --by g", table_of("x,g", "0,a", "0,b", "9,a", "1,a"))
    assert grouped.labels == [0, 1, 2, 0]


def test_the_seed_alone_decides(shell):
    line = "cluster sample_data/rings.csv --method kmeans --n-clusters 9 --n-init 1 --max-iter 3"
    assert shell(f"{line} -j 1").out == shell(f"{line} -j 4").out != shell(f"{line} --seed 1").out


def far_pairs(rng):
    truth = rng.integers(4, size=2000)
    return np.array([[0, 0], [12, 0], [1e10, 0], [1e10 + 12, 0]])[truth] + rng.normal(size=(2000, 2)), truth, 1


def six_blobs(rng, rows):
    truth = rng.integers(6, size=rows)
    return np.stack([truth * 20, truth % 2 * 20], axis=1) + rng.normal(size=(rows, 2)), truth


def one_heavy_row(rng):
    points, truth = six_blobs(rng, 60_000)
    return points, truth, np.append(1e9, np.ones(len(truth) - 1))


def fill_values(rng, rows=60_000):
    points, truth = six_blobs(rng, rows)
    filled = rng.random(rows) < 0.6
    points[filled], truth[filled] = 9.96921e36, 6
    return points, truth, 1


@pytest.mark.parametrize("make", [far_pairs, one_heavy_row, fill_values, lambda rng: fill_values(rng, 900)])
def test_values_of_very_different_sizes_lose_no_cluster(shell, make):
    points, truth, weights = make(np.random.default_rng(0))
    shell.write("in.parquet", {"x": points[:, 0], "y": points[:, 1], "w": weights * np.ones(len(truth))})
    shell(f"cluster in.parquet --method kmeans --n-clusters {truth.max() + 1} --weight w --save-model m -o out.parquet")
    assert adjusted_rand_score(truth, shell.parquet("out.parquet")["cluster"]) == 1
    shell("predict m in.parquet -o again.parquet")
    assert shell.parquet("again.parquet").equals(shell.parquet("out.parquet"))


def test_an_inertia_past_float64_is_null_in_the_report(shell):
    table = table_of("x,w", *((x, 1e150) for x in (-1e150, -1e149, 1e149, 1e150)))
    report = shell.report("cluster --method kmeans --n-clusters 2 --weight w", table)
    assert report["inertia"] is None and report["clusters"] == 2
    assert shell.report("compare --method kmeans --n-clusters 1,2,3 --weight w", table)["runs"][0]["inertia"] is None


@pytest.mark.parametrize("weighted", [False, True])
def test_many_groups_get_the_clusters_that_each_gets_alone(weighted):
    rng = np.random.default_rng(0)
    sizes = np.append(rng.integers(1, 60, 70), [2500, 41_000])
    groups = rng.permutation(np.repeat(np.arange(len(sizes), dtype=np.int32) * 2, sizes))
    points = 1e6 + rng.integers(4, size=(len(groups), 1)) * 5 + rng.normal(size=(len(groups), 2))
    points[groups == 4] = 7
    weights = rng.choice([0, 0.5, 1, 3], len(groups)) * (groups != 6) if weighted else None
    cloud, method = Cloud(points, weights=weights, groups=groups), OurKMeans(n_clusters=4)
    together, inertia = method.fit(NeighborIndex(cloud)), 0
    for rows in (groups == group for group in np.unique(groups)):
        alone = method.fit(NeighborIndex(Cloud(points[rows], weights=None if weights is None else weights[rows])))
        own = together.clustering.per_cluster["centre"][together.clustering.labels[rows]]
        assert np.allclose(own, alone.clustering.per_cluster["centre"][alone.clustering.labels], rtol=0, atol=1e-6)
        inertia += alone.inertia
    assert together.inertia == pytest.approx(inertia)
