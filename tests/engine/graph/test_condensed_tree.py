from command import table_of


def test_parallel_vectors_are_duplicates_under_cosine(shell):
    """(1, 1) and (3, 3) differ in the last bit once they are normalised."""
    table = table_of("x,y", *[(1, 1)] * 3, (3, 3), *[(1, -1)] * 3, (3, -3))
    result = shell("cluster --metric cosine --method hdbscan -m 2 --min-cluster-size 3 --add probability", table)
    assert result.labels == [0] * 4 + [1] * 4
    assert result.column("cluster_probability", float) == [1] * 8


def test_duplicates_reach_halfway_to_the_rows_that_they_join(shell):
    table = table_of("x", 0, 0, 0, 2, 12, 100, 101, 102.5)
    result = shell("cluster --method hdbscan -m 2 --min-cluster-size 3 --add probability,outlier", table)
    assert result.column("cluster_probability", float)[:5] == [1, 1, 1, 0.5, 0.1]
    assert result.column("cluster_outlier", float)[:5] == [0, 0, 0, 0.5, 0.9]
