from command import table_of


def test_parallel_vectors_are_duplicates_under_cosine(shell):
    """(1, 1) and (3, 3) differ in the last bit once they are normalised."""
    table = table_of("x,y", *[(1, 1)] * 3, (3, 3), *[(1, -1)] * 3, (3, -3))
    result = shell("cluster --metric cosine --method hdbscan -m 2 --min-cluster-size 3 --add probability", table)
    assert result.labels == [0] * 4 + [1] * 4
    assert result.column("cluster_probability", float) == [1] * 8
