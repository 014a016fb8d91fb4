"""`dbscan cluster` through the command: results, columns and messages."""

import json

import numpy as np
import pyarrow as pa
import pytest
from command import table_of
from sklearn import preprocessing
from sklearn.cluster import DBSCAN

TWO_RUNS = [*range(20), *range(100, 120), 300, 500, 1000000]

# The table, the options, the labels, and each row's role by its first letter.
DEFINITION = {
    "duplicates": (table_of("x,y", "2,2", "2,2", "2,2", "9,9"), "--eps 0.5 -m 3", [0, 0, 0, -1], "cccn"),
    "a point counts itself": (table_of("x,y", "0,0", "1,0", "0,1"), "--eps 2 -m 3", [0, 0, 0], "ccc"),
    "min-samples 1": (table_of("x", 0, 10, 20), "--eps 1 -m 1", [0, 1, 2], "ccc"),
    "exactly eps": (table_of("x,y", "0,0", "3,4", "6,8"), "--eps 5 -m 3", [0, 0, 0], "bcb"),
    "eps as written": (table_of("x", 0.1, 0.2, 0.3, 0.4), "--eps 0.1 -m 2", [0, 0, 0, 0], "cccc"),
    "a large offset": (table_of("x", *(1700000000 + x for x in (0, 1, 5, 11))), "--eps 2 -m 2", [0, 0, -1, -1], "ccnn"),
    "a tiny eps": (
        table_of("x,y", "0,0", "5000000,0", "5000000.0005,0", "7000000,0", "9000000,0"),
        "--eps 0.001 -m 2",
        [-1, 0, 0, -1, -1],
        "nccnn",
    ),
    "a border is no bridge": (
        table_of("x", 0, 2, 4, 10, 19, 27, 33, 35, 37),
        "--eps 10 -m 4",
        [0] * 4 + [1] * 5,
        "ccccbcccc",
    ),
    "--border first": (
        table_of("x", 0, 2, 4, 10, 19, 27, 33, 35, 37),
        "--eps 10 -m 4 --border first",
        [0] * 5 + [1] * 4,
        "ccccbcccc",
    ),
    "--border noise": (table_of("x,y", "0,0", "3,4", "6,8"), "--eps 5 -m 3 --border noise", [-1, 0, -1], "ncn"),
    "pairs": (table_of("x", 0, 1, 10, 11, -50, 60), "--eps 1.5 -m 2", [0, 0, 1, 1, -1, -1], "ccccnn"),
    "--min-cluster-size": (
        table_of("x", 0, 1, 10, 11, 12),
        "--eps 1 -m 2 --min-cluster-size 3",
        [-1, -1, 0, 0, 0],
        "nnccc",
    ),
    "two runs": (table_of("x", *TWO_RUNS), "--eps 2 -m 3", [0] * 20 + [1] * 20 + [-1] * 3, "c" * 40 + "nnn"),
    "manhattan": (table_of("x,y", "0,0", "1,1", "1,2"), "--eps 1.5 -m 2 --metric manhattan", [-1, 0, 0], "ncc"),
    "chebyshev": (table_of("x,y", "0,0", "1,1", "1,3"), "--eps 1 -m 2 --metric chebyshev", [0, 0, -1], "ccn"),
    "degrees": (table_of("lat,lon", "48,11", "48.0005,11", "48.01,11"), "--eps 100m -m 2", [0, 0, -1], "ccn"),
    "antimeridian": (table_of("lat,lon", "-17,179.9997", "-17,-179.9997"), "--eps 100m -m 2", [0, 0], "cc"),
    "weights": (table_of("x,w", "50,1", "0,3", "1,2"), "--eps 1.5 -m 5 --weight w", [-1, 0, 0], "ncc"),
    "cosine near": (table_of("x,y", "1,0", "4,3"), "--eps 0.25 -m 2 --metric cosine", [0, 0], "cc"),
    "cosine far": (table_of("x,y", "1,0", "4,3"), "--eps 0.15 -m 2 --metric cosine", [-1, -1], "nn"),
    "cosine equal": (table_of("x,y,z", "1,1,1", "1,1,1", "3,3,3"), "--eps 1e-9 -m 3 --metric cosine", [0, 0, 0], "ccc"),
    "a tie after scaling": (
        table_of("x", 1000.1, 1000.2, 1000.3, 1001.1),
        "--eps 0.1 -m 2 --scale minmax",
        [0, 0, 0, -1],
        "cccn",
    ),
}


@pytest.mark.parametrize(("table", "options", "labels", "roles"), DEFINITION.values(), ids=DEFINITION)
def test_the_definition(shell, table, options, labels, roles):
    result = shell(f"cluster -q {options}", table)
    assert result.labels == labels
    assert "".join(role[0] for role in result.column("cluster_role")) == roles


def test_blobs_sample(shell):
    report = shell.report("cluster sample_data/blobs.csv --scale standard --eps 0.1 -m 4 --border first --truth label")
    expected = {
        "rows": 800,
        "columns": ["x", "y"],
        "clusters": 19,
        "core": 527,
        "border": 83,
        "noise": 190,
        "skipped": 0,
    }
    assert {key: report[key] for key in expected} == expected
    assert set(report["seconds"]) == {"read", "cluster", "write"}
    scores = {
        "homogeneity": 0.765,
        "completeness": 0.432,
        "v_measure": 0.552,
        "ari": 0.451,
        "ami": 0.544,
        "silhouette_with_noise": -0.22,
    }
    assert {key: round(report["scores"][key], 3) for key in scores} == scores


@pytest.mark.parametrize(
    ("scale", "scaler"),
    [("standard", preprocessing.scale), ("minmax", preprocessing.minmax_scale), ("robust", preprocessing.robust_scale)],
)
def test_scaling_with_a_constant_column(shell, scale, scaler):
    points = np.random.default_rng(0).normal(size=(400, 3)) * [1, 1000, 0] + [0, 5, 0.1]
    eps = 0.03 if scale == "minmax" else 0.15
    expected = DBSCAN(eps).fit_predict(scaler(points[:, :2]))
    result = shell(f"cluster --scale {scale} --eps {eps} --border first", table_of("x,y,z", *points.tolist()))
    assert result.labels == expected.tolist()


@pytest.mark.parametrize("scale", ["standard", "robust"])
def test_scaling_counts_rows_by_weight(shell, scale):
    rng = np.random.default_rng(0)
    rows = [
        (*point, int(weight))
        for point, weight in zip(rng.normal(size=(60, 2)).tolist(), rng.integers(1, 9, 60), strict=True)
    ]
    options = f"cluster --scale {scale} --eps 0.4 -m 12 --add kdist"
    weighted = shell(f"{options} --weight w", table_of("x,y,w", *rows)).column("cluster_kdist", float)
    repeated = shell(options, table_of("x,y,w", *(row for row in rows for _ in range(row[2]))))
    assert np.repeat(weighted, [row[2] for row in rows]) == pytest.approx(repeated.column("cluster_kdist", float))


def test_a_large_table_by_file_and_pipe_on_any_threads(shell):
    points = (np.random.default_rng(0).random((120_000, 2)) * 300).round(7)
    shell.write("big.csv", table_of("x,y", *points.tolist()))
    by_file = shell("cluster big.csv --eps 1.2 -m 7 --border first -j 1")
    assert by_file.labels == DBSCAN(1.2, min_samples=7).fit_predict(points).tolist()
    assert shell("cluster --eps 1.2 -m 7 --border first -j 5", (shell / "big.csv").read_bytes()).out == by_file.out


@pytest.mark.parametrize(
    ("header", "options", "columns"),
    [
        ("a,Y,X,z", "", ["X", "Y", "z"]),
        ("a,y,x,z", "--exclude z", ["x", "y"]),
        ("a,y,x,z", "--weight z", ["x", "y"]),
        ("a,LNG,Latitude,b", "--metric euclidean", ["Latitude", "LNG"]),
        (",user_id,a,Label", "", ["a"]),
        ("cluster_size,a,b,c", "--truth c", ["a", "b"]),
        ("a,b,c,d", "-c 4,B -c 1", ["d", "b", "a"]),
        ("a,b,1,A", "-c 1,A", ["1", "A"]),
        ('"a,b",c,d,e', "-c a,b", ["a,b"]),
    ],
)
def test_choice_of_columns(shell, header, options, columns):
    assert shell.report(f"cluster --eps 1 {options}", f"{header}\n1.5,2,3,4\n")["columns"] == columns


def test_a_guess_at_the_columns_is_stated_even_when_quiet(shell):
    result = shell("cluster -q --eps 1 -m 1", "id,width,name\n1,2,a\n2,9,b\n")
    assert "columns width" in result.err and "Left out: id, name" in result.err
    assert shell("cluster -q --eps 1 -m 1", "x,y\n1,2\n5,5\n").err == ""


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("missing.csv", 1, ["missing.csv", "No such file"]),
        ("-c x,q", 2, ["'q'", "x, y, name"]),
        ("--weight name", 1, ["line 2", "'name'", "'a' is not a number", "--on-invalid"]),
        ("--eps nan", 2, ["--eps", "'nan'"]),
        ("--eps 0", 2, ["above 0"]),
        ("--eps -1", 2, ["above 0"]),
        ("--eps 5km", 2, ["unit", "--lat"]),
        ("-m 0", 2, ["--min-samples"]),
        ("-m many", 2, ["many"]),
        ("--metric taxi", 2, ["manhattan"]),
        ("--esp 1", 2, ["--eps"]),
        ("--label-column name", 2, ["'name'", "--label-column"]),
        ("--only outliers", 2, ["noise"]),
        ("--max-noise 0.02", 2, ["2%"]),
        ("--plot out.jpg", 2, [".png"]),
        ("--time x", 2, ["--time-eps"]),
        ("--n-clusters 3", 2, ["--method hdbscan, kmeans or manifold"]),
        ("--method kmeans --n-clusters 2 --eps 1", 2, ["--eps"]),
        ("--method multi-density -m 3", 2, ["at least 4"]),
        ("--method multi-density --border first", 2, ["--border"]),
        ("--add distances", 2, ["kmeans"]),
        ("--report out.csv", 2, ["--report", "out.csv"]),
    ],
)
def test_mistakes_get_a_message_and_leave_no_output(shell, options, code, words):
    shell.fails(f"cluster -o out.csv {options}", "x,y,name\n1,2,a\n3,4,b\n", code, *words)


def test_labels_are_never_doubled(shell):
    once = shell("cluster --eps 1 -m 1", "a,b\n1,2\n").out
    shell.fails("cluster --eps 1", once, 2, "--label-column")
    assert (
        shell("cluster --eps 1 -m 1 --label-column again", once).out
        == b"a,b,cluster,cluster_role,again,again_role\n1,2,0,core,0,core\n"
    )


@pytest.mark.parametrize(("eps", "advice"), [("0.001", "are noise. Leave --eps out"), ("9", "One cluster holds")])
def test_an_unlikely_eps_gets_advice(shell, eps, advice):
    (warning,) = shell.report(f"cluster sample_data/moons.csv --eps {eps}")["warnings"]
    assert advice in warning


def test_added_columns(shell):
    table = table_of("x,kind", "0,a", "1,", "3,b", "20,", "21,", "50,c")
    result = shell("cluster --eps 2 -m 2 --add size,neighbors,kdist,distance,silhouette --propagate kind", table)
    assert result.column("cluster_size", int) == [3, 3, 3, 2, 2, None]
    assert result.column("cluster_neighbors", int) == [2, 3, 2, 2, 2, 1]
    assert result.column("cluster_kdist", float) == [1, 1, 2, 1, 1, 29]
    assert result.column("cluster_distance", float) == pytest.approx([4 / 3, 1 / 3, 5 / 3, 0.5, 0.5, None])
    assert result.column("cluster_silhouette", float)[::5] == pytest.approx([1 - 2 / 20.5, None])
    assert result.column("cluster_label") == ["a", "a", "a", None, None, None]


def test_only_some_rows_and_the_limit_on_noise(shell):
    table = table_of("x", 0.1, 0.4, 7, 7.2, 7.3, "?", 50)
    options = "cluster --eps 0.5 -m 2 --on-invalid skip"
    assert shell(f"{options} --only representative", table).column("x") == ["0.1", "7.2"]
    assert (
        shell(f"{options} --only noise,skipped --max-noise 2", table).out
        == b"x,cluster,cluster_role\n?,,skipped\n50,-1,noise\n"
    )
    assert "2 of 7" in shell(f"{options} --max-noise 25% -o out.csv", table, code=3).err
    assert len((shell / "out.csv").read_text().splitlines()) == 8


def test_multi_density_finds_what_one_threshold_cannot(shell):
    options = "cluster sample_data/densities.csv --eps 0.35 -m 60 --min-cluster-size 20 --truth label"
    adaptive = shell.report(f"{options} --method multi-density")
    assert adaptive["scores"]["ari"] > 0.9 > shell.report(options)["scores"]["ari"]
    assert max(adaptive["thresholds"]) == 60 and len(adaptive["thresholds"]) == adaptive["clusters"] == 4


def test_multi_density_warns_of_a_pile(shell):
    table = table_of("x", *[0] * 200, *range(10, 20), *range(30, 40))
    report = shell.report("cluster --method multi-density --eps 2 -m 10", table)
    assert report["densest"] == {"neighbors": 200, "row": 1, "at": [0]}
    assert "floor of 4" in report["warnings"][0]


@pytest.mark.parametrize("option", ["--weight", "--truth", "--propagate", "--lat"])
def test_a_repeated_option_never_drops_a_column(shell, option):
    shell.fails(f"cluster --eps 1 {option} a {option} b", "x,y,a,b\n1,2,3,4\n", 2, option, "a, b")


@pytest.mark.posix
def test_a_pdf_plot_on_a_full_disk(shell):
    (shell / "full.pdf").symlink_to("/dev/full")
    shell.fails("cluster --eps 1 -m 1 --plot full.pdf -o /dev/null", "x,y\n1,2\n", 1, "No space left")


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
def test_geojson_keeps_a_groups_name(shell, kind):
    names = ["東京\u3000駅", "tab\there"]
    shell.write("in.parquet", {"lat": [1.0, 2.0], "lon": [1.0, 2.0], "place": pa.array(names, kind)})
    shell("cluster in.parquet --eps 1m -m 1 --by place --cluster-table t.geojson")
    assert [
        feature["properties"]["place"] for feature in json.loads((shell / "t.geojson").read_text())["features"]
    ] == names


def test_an_output_named_like_an_input_suggests_the_option(shell):
    shell.fails("cluster sample_data/moons.csv out.csv", b"", 1, "-o out.csv")
    shell("cluster sample_data/moons.csv -o out.csv")
    shell.fails("cluster sample_data/moons.csv out.csv", b"", 1, "-o out.csv")


def test_a_length_is_shown_as_given_when_the_crs_is_in_feet(shell):
    table = table_of("at", *(f"SRID=2263;POINT({1000000 + x} 200000)" for x in (0, 6, 100, 106)))
    result = shell("cluster --eps 2m -m 2", table)
    assert result.labels == [0, 0, 1, 1] and "eps 2m," in result.err
