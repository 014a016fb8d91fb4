import pytest
from command import table_of

COLUMNS = (
    "run best method eps min_samples clusters noise largest_share silhouette silhouette_with_noise dbcv inertia seconds"
)


@pytest.mark.parametrize("name", ["moons", "rings"])
def test_with_no_options_a_density_method_wins(shell, name):
    rows = shell(f"compare sample_data/{name}.csv").rows
    (best,) = [row for row in rows if row["best"] == "true"]
    assert list(best) == COLUMNS.split()
    assert best["method"] != "kmeans" and best["clusters"] == "2"
    assert {row["method"] for row in rows} == {"dbscan", "hdbscan", "multi-density", "kmeans"}


def test_every_combination_is_run_and_equals_cluster(shell):
    result = shell(
        "compare sample_data/blobs.csv --eps 0.1,0.3 -m 5,10 --n-clusters 2,3 --truth label --labels-output all.parquet"
    )
    settings = [(row["method"], row["eps"], row["min_samples"]) for row in result.rows]
    assert settings == [*(("dbscan", eps, m) for eps in ("0.1", "0.3") for m in ("5", "10")), *[("kmeans", "", "")] * 2]
    assert result.column("best") == ["false"] * 5 + ["true"] and "by ARI" in result.err
    assert (
        shell.parquet("all.parquet")["cluster_4"].to_pylist()
        == shell("cluster sample_data/blobs.csv --eps 0.3 -m 10").labels
    )


def test_existing_labels(shell):
    table = table_of("x,a,b,t", "0,0,u,p", "1,0,u,p", "10,1,v,q", "11,1,v,q", "-50,-1,noise,", "60,-1,w,")
    report = shell("compare --labels a,b --truth t -o runs.csv --report -", table).json
    first, second = report["runs"]
    assert report["columns"] == ["x"] and (first["clusters"], first["noise"], second["clusters"]) == (2, 2, 3)
    assert first["silhouette"] == pytest.approx((9.5 / 10.5 + 8.5 / 9.5) / 2)
    assert first["ari"] == second["ari"] == 1
    assert first["ari_with_b"] == report["agreement"][0]["ari"] == pytest.approx(16 / 21)


def test_undefined_scores_are_empty(shell):
    (row,) = shell("compare --eps 100 -m 1", "x\n1\n2\n").rows
    assert (row["best"], row["silhouette"], row["dbcv"]) == ("true", "", "")


def test_one_cluster_per_group_beats_all_noise(shell):
    result = shell("compare --by g -m 2 --eps 0.1,1.5", table_of("x,g", "0,a", "1,a", "2,a", "0,b", "1,b"))
    assert result.column("best") == ["false", "true"] and "no two clusters" in result.err
