import json
import re
import shlex

import pytest
from command import table_of

COLUMNS = (
    "run best method eps min_samples clusters noise largest_share silhouette silhouette_with_noise dbcv "
    "inertia seconds options"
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
    assert (row["best"], row["silhouette"], row["dbcv"]) == ("false", "", "")


def test_one_cluster_per_group_beats_all_noise(shell):
    result = shell("compare --by g -m 2 --eps 0.1,1.5", table_of("x,g", "0,a", "1,a", "2,a", "0,b", "1,b"))
    assert result.column("best") == ["false", "true"] and "no two clusters" in result.err


def test_a_run_of_all_noise_or_nearly_one_cluster_is_not_the_best(shell):
    table = table_of("x", *range(92), *range(200, 208))
    result = shell("compare --eps 0.1,1 -m 3 --report r.json --plot runs.png", table)
    assert result.column("best") == ["false", "false"] and "No run is the best" in result.err
    assert "dbscan cluster" not in result.err


AWKWARD = "it's a;b\n1000;1\n" + "".join(f"{1000 * x};{y}\n" for x in (1, 2, 3, 21, 22, 23) for y in (1, 2, 3))


@pytest.mark.parametrize("command", ["kdist", "compare --method dbscan,hdbscan --min-cluster-size 4"])
@pytest.mark.parametrize("name", ["my $(file).csv", "tab\there.csv"])
@pytest.mark.posix
def test_the_next_command_works_when_pasted(shell, command, name):
    shell.write(name, AWKWARD)
    line = f"""{command} {shlex.quote(name)} -d ';' -c "it's a",b --scale standard -m 3 --report r.json"""
    (pasted,) = re.findall(r"^Next +(.*)", shell(line).err, re.MULTILINE)
    earlier, report = json.loads((shell / "r.json").read_text()), shell.bash(f"{pasted} -o /dev/null --report -").json
    (run,) = [
        run
        for run in earlier.get("runs", earlier.get("candidates"))
        if run.get("best", run["eps"] == earlier.get("eps"))
    ]
    assert (report["clusters"], report["noise"], report["scale"]) == (run["clusters"], run["noise"], "standard")


def test_each_runs_options_repeat_it(shell):
    shell.write("in.csv", table_of("a,b,kind", *((x * 1.5, x * x % 7, x // 10) for x in range(30))))
    line = "compare in.csv --truth kind --scale minmax --seed 3 "
    line += "--method dbscan,hdbscan -m 2 --n-clusters 4 --selection leaf"
    runs = shell(f"{line} --labels-output all.parquet").rows
    for run in runs[::2]:
        expected = shell.parquet("all.parquet")[f"cluster_{run['run']}"].to_pylist()
        assert shell(f"cluster in.csv {run['options']}").labels == expected
