"""Pairs, matrices and bits, through the command and Python."""

import io

import numpy as np
import pandas as pd
import pytest
from command import table_of
from scipy import sparse
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.metrics import pairwise_distances, silhouette_samples

import dbscan_cli
from dbscan_cli.points import ids

PAIRS = table_of(
    "a,b,d",
    ("007", "7", 0.3),
    ("x", "y", 0.9),
    ("lone", "lone", ""),
    (" y", "x", 0.1),
    ("7", "z", 0.2),
    ("z", "w", 0.4),
)
GIVEN = "--metric precomputed --eps 0.3 -m 2"
POINTS = make_blobs(150, 2, centers=4, random_state=1)[0]
MATRIX = pairwise_distances(POINTS)
MOLECULES = "sample_data/molecules.parquet"


def test_pairs_give_a_row_for_each_id(shell):
    result = shell(f"cluster {GIVEN} --cluster-table clusters.csv --add neighbors", PAIRS)
    assert result.column("item") == ["007", "7", "x", "y", "lone", "z", "w"]
    assert result.labels == [0, 0, 1, 1, -1, 0, -1]
    assert result.column("cluster_neighbors", int) == [2, 3, 2, 2, 1, 2, 1]
    clusters = pd.read_csv(shell / "clusters.csv", dtype=str)
    assert clusters["representative"].tolist() == ["7", "x"]
    assert clusters["share_within_eps"].astype(float).tolist() == pytest.approx([2 / 3, 1])
    assert shell(f"cluster {GIVEN} --only representative", PAIRS).column("item") == ["7", "x"]
    assert shell(f"cluster {GIVEN} --where a!=007", PAIRS).column("item") == ["x", "y", "lone", "7", "z", "w"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "feather"])
def test_scores_tie_with_eps_in_every_format(shell, suffix):
    pairs = pd.DataFrame({"score": np.float32([0.7, 0.69, 0.9]), "left": [10, 20, 40], "right": [20, 30, 50]})
    if suffix == "jsonl":
        pairs.to_json(shell / "in.jsonl", orient="records", lines=True, double_precision=3)
    else:
        getattr(pairs, f"to_{suffix}")(shell / f"in.{suffix}")
    shell(f"cluster in.{suffix} -c left,right,score --metric similarity --eps 0.3 -m 2 -o out.parquet")
    written = shell.parquet("out.parquet").to_pydict()
    assert list(map(int, written["item"])) == [10, 20, 30, 40, 50] and written["cluster"] == [0, 0, -1, 1, 1]


def test_a_tied_border_item_does_not_depend_on_the_order_of_the_pairs(shell):
    pairs = [(hub, f"{hub}{number}", 0.1) for hub in "ba" for number in range(3)] + [("t", "b", 0.2), ("t", "a", 0.2)]
    for order in (pairs, pairs[::-1], pairs[3:] + pairs[:3]):
        result = shell("cluster --metric precomputed --eps 0.2 -m 4", table_of("a,b,d", *order))
        labels = dict(zip(result.column("item"), result.labels, strict=True))
        assert labels["t"] == labels["a"] != labels["b"]


def test_ids_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(ids, "text_hashes", lambda texts: np.diff(texts.offsets) % 2)
    monkeypatch.setattr("dbscan_cli.io.table._BATCH_ROWS", 20)
    names = np.random.default_rng(0).integers(300, size=(400, 2)).astype(str)
    result = dbscan_cli.cluster({"a": names[:, 0], "b": names[:, 1], "d": np.ones(400)}, metric="precomputed", eps=1)
    assert result.table["item"].to_pylist() == list(dict.fromkeys(names.ravel()))


@pytest.mark.parametrize("options", ["--eps 0.8", "--method hdbscan", "--noise 10%"])
def test_a_matrix_and_its_pairs_give_the_labels_of_the_points(shell, options):
    np.save(shell / "points.npy", POINTS)
    np.save(shell / "matrix.npy", MATRIX)
    names = [f"p{row}" for row in range(len(POINTS))]
    pd.DataFrame(1 - MATRIX, names, names).to_csv(shell / "similar.csv")
    pd.DataFrame(MATRIX).to_csv(shell / "numbered.csv")
    pd.DataFrame(MATRIX, names, names).stack().reset_index(name="d").to_csv(shell / "pairs.csv", index=False)
    options += " --add silhouette,outlier,kdist"
    expected = shell(f"cluster points.npy --metric euclidean --scale none {options}")
    assert max(expected.labels) > 0
    for given in ("matrix.npy", "numbered.csv --header", "pairs.csv", "similar.csv"):
        result = shell(f"cluster {given} --metric {'similarity' if 'similar' in given else 'precomputed'} {options}")
        assert result.labels == expected.labels
        for name in ("cluster_silhouette", "cluster_outlier", "cluster_kdist"):
            assert result.column(name, float) == pytest.approx(expected.column(name, float), abs=1e-9)


def test_a_matrix_takes_groups_weights_and_conditions_as_its_points_do(shell):
    more = {"g": np.arange(len(POINTS)) % 3, "w": np.arange(len(POINTS)) % 4}
    shell.write("points.parquet", {"x": POINTS[:, 0], "y": POINTS[:, 1], **more})
    pd.DataFrame(MATRIX).add_prefix("to").assign(**more).to_parquet(shell / "matrix.parquet")
    options = "--eps 1 --by g --weight w --where g!=1"
    expected = shell(f"cluster points.parquet {options}").labels
    assert shell(f"cluster matrix.parquet --metric precomputed {options}").labels == expected and 3 in expected


def test_kdist_and_silhouettes_of_pairs(shell):
    shell("kdist --metric precomputed -m 2 -o k.csv", PAIRS)
    assert pd.read_csv(shell / "k.csv")["kdist"].fillna(-1).tolist() == [0.3, 0.2, 0.1, 0.1, -1, 0.2, 0.4]
    # An absent pair counts as the largest distance, which is 0.4 once x and y have their smaller one.
    scores = shell(f"cluster {GIVEN} --add silhouette", PAIRS).column("cluster_silhouette", float)
    assert scores[:4] == pytest.approx([1 - 0.35 / 0.4, 1 - 0.25 / 0.4, 0.75, 0.75])


def test_python_takes_square_arrays_and_sparse_matrices():
    expected = DBSCAN(0.8).fit_predict(POINTS)
    for given in (MATRIX, sparse.csr_array(np.where(MATRIX < 0.9, MATRIX, 0))):
        result = dbscan_cli.cluster(given, metric="precomputed", eps=0.8, border="first")
        assert result.labels.tolist() == result.table["cluster"].tolist() == expected.tolist()
        assert len(dbscan_cli.kdist(given, metric="precomputed").table) == len(POINTS)
    with pytest.raises(ValueError, match="A model needs coordinates"):
        result.save("unused.model")
    with pytest.raises(ValueError, match=r"precomputed.*euclidean"):
        dbscan_cli.cluster(MATRIX)


SQUARE = "a,b,c\n0,1,2\n1,0,3\n2,3,0\n"


@pytest.mark.parametrize(
    ("options", "text", "code", "words"),
    [
        ("", SQUARE, 2, ["precomputed", "euclidean"]),
        (GIVEN, SQUARE.replace("0", "1"), 1, ["line 2", "diagonal", "similarity"]),
        (GIVEN, SQUARE.replace("2,3,0", "2,4,0"), 1, ["line 3, column 'c'", "symmetric"]),
        (GIVEN, SQUARE.replace("3", "-3"), 1, ["line 3, column 'c'", "negative"]),
        (GIVEN, SQUARE.replace("2,3,0", "2,,0"), 1, ["line 4, column 'b'", "missing"]),
        (GIVEN, "a,b,c,d,e\n0,2,2,2,2\n2,0,2,2,2\n2,2,0,2,2\n2,2,2,0,2\n", 1, ["4 rows", "5 columns"]),
        (GIVEN, PAIRS + "p,q,-1\n", 1, ["line 8, column 'd'", "negative"]),
        (GIVEN, PAIRS + "p,q,\n", 1, ["line 8, column 'd'", "missing"]),
        (GIVEN, PAIRS + "p,,1\n", 1, ["line 8, column 'b'", "missing"]),
        ("--metric similarity", PAIRS + "p,q,85\n", 1, ["line 8", "above 1"]),
        (GIVEN, "d,a,b\n0.5,1,2\n", 2, ["'0.5'", "-c"]),
        ("--metric jaccard", "a,b\n0,1\n1,2\n1,1\n", 1, ["line 3, column 'b'", "0 or 1"]),
        ("--metric hamming", "a,b\n0,1\n1,\n1,1\n", 1, ["line 3, column 'b'", "missing"]),
        ("--metric jaccard", '{"v": [0, 1]}\n{"v": [1, 3]}\n', 1, ["line 2", "value 2"]),
        *(
            (f"{GIVEN} {option}", PAIRS, 2, [option.split()[0]])
            for option in ("--save-model m", "--add distance", "--scale standard", "--by a", "--truth a")
        ),
        ("--metric jaccard --method manifold", SQUARE, 2, ["manifold", "jaccard"]),
    ],
)
def test_what_cannot_work_is_refused_with_its_place(shell, options, text, code, words):
    shell.fails(f"cluster {options}", text, code, *words)


def test_skipped_pairs_are_counted_and_the_pairs_are_never_replaced(shell):
    result = shell(f"cluster {GIVEN} --on-invalid skip", PAIRS + "w,lone,-1\nw,x,?\n")
    assert result.labels == [0, 0, 1, 1, -1, 0, -1] and "Skipped 2" in result.err
    shell.write("in.csv", PAIRS)
    shell.fails(f"cluster in.csv {GIVEN} -o in.csv", "", 2, "cannot replace")


def test_the_sample_of_scores_shows_its_chain(shell):
    line = "sample_data/matches.csv --metric similarity -m 2"
    shell(f"cluster {line} --eps 0.2 --cluster-table clusters.csv --plot graph.html")
    clusters = pd.read_csv(shell / "clusters.csv")
    assert clusters[clusters["share_within_eps"] < 1][["size", "share_within_eps"]].to_numpy().tolist() == [[5, 0.4]]
    runs = shell.report(f"compare {line} --eps 0.03,0.2,0.6")["runs"]
    assert [run["eps"] for run in runs if run["best"]] == [0.2]


@pytest.mark.parametrize(("metric", "eps"), [("jaccard", 0.25), ("hamming", 0.03125)])
def test_bits_as_a_vector_or_as_columns_and_in_a_model(shell, metric, eps):
    bits = np.stack(shell.parquet(MOLECULES)["fingerprint"].to_pylist())
    matrix = pairwise_distances(bits, metric=metric)
    expected = DBSCAN(eps, metric="precomputed").fit_predict(matrix)
    columns = pd.DataFrame(bits).add_prefix("bit")
    columns.to_csv(shell / "words.csv", index=False)
    columns.astype(int).to_parquet(shell / "numbers.parquet")
    for given in (MOLECULES, "words.csv", "numbers.parquet"):
        result = shell(f"cluster {given} --metric {metric} --eps {eps} --save-model m --add silhouette")
        assert result.labels == shell(f"predict m {given}").labels == expected.tolist()
    clustered = expected >= 0
    scores = silhouette_samples(matrix[clustered][:, clustered], expected[clustered], metric="precomputed")
    assert pd.read_csv(io.BytesIO(result.out))["cluster_silhouette"].dropna().tolist() == pytest.approx(scores)
    assert shell.report(f"cluster numbers.parquet --metric {metric}")["method"] == "dbscan"
