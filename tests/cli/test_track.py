import csv
import json
import os
import random
import signal
import subprocess

import pytest
from command import DBSCAN, FIXTURES, SAMPLES, table_of


def shuffled(name, drop=0.03):
    header, *lines = (SAMPLES / name).read_text().splitlines(keepends=True)
    order = random.Random(1).sample(range(len(lines)), round(len(lines) * (1 - drop)))
    return header + "".join(lines[row] for row in order), order


@pytest.mark.parametrize(
    ("name", "first", "always"),
    [
        ("blobs.csv", "--scale standard --min-cluster-size 20 -m 6", ""),
        ("densities.csv", "", "--method hdbscan"),
        ("towns.csv", "", "--method hdbscan --by countrycode"),
        ("densities.csv", "-m 10 --min-cluster-size 50", "--method multi-density"),
        ("densities.csv", "", "--method kmeans --n-clusters 3"),
        ("pings.csv", "--eps 40m", "--by van --time seen_at --time-eps 5min --min-duration 5min"),
    ],
)
def test_ids_and_parameters_last_through_shuffled_and_missing_rows(shell, name, first, always):
    before = shell(f"cluster sample_data/{name} {first} {always} --track m --report a.json").labels
    assert before == shell(f"cluster sample_data/{name} {first} {always}").labels
    table, order = shuffled(name)
    after = shell(f"cluster {always} --track m --report b.json --cluster-table t.csv", table)
    pairs = [
        (before[row], label) for row, label in zip(order, after.labels, strict=True) if min(before[row], label) >= 0
    ]
    assert sum(old == new for old, new in pairs) > 0.9 * len(pairs) > 100
    one, other = (json.loads((shell / name).read_text()) for name in ("a.json", "b.json"))
    kept = ["eps", "min_samples", "scale", *(["min_cluster_size"] if "hdbscan" not in always else [])]
    assert all(one.get(key) == other.get(key) for key in kept)
    sizes = {
        int(row["cluster"]): int(row["size"]) for row in csv.DictReader((shell / "t.csv").read_text().splitlines())
    }
    assert list(sizes) == sorted(set(after.labels) - {-1})
    assert all(
        after.labels.count(entry["cluster"]) == entry["size"] == sizes[entry["cluster"]] for entry in other["largest"]
    )
    assert "Track " in after.err and shell.files() == ["a.json", "b.json", "m", "t.csv"]
    predicted = shell("predict m", table).labels
    assert sum(a == b for a, b in zip(predicted, after.labels, strict=True)) >= (
        0.97 if "multi" in always else 1
    ) * len(order)


def test_ids_name_the_columns_of_k_means(shell):
    line = "cluster --method kmeans --n-clusters 2 --track m --add distances"
    shell(line, table_of("x", 0, 10))
    result = shell(line, table_of("x", 20, 9, 9))
    assert result.labels == [2, 1, 1]
    assert result.column("cluster_distance_1", float) == [11, 0, 0] and "cluster_distance_2" in result.rows[0]


def test_a_given_eps_or_scaling_replaces_the_earlier_one(shell):
    shell("cluster --eps 0.2 -m 1 --scale minmax --track m", table_of("x", 0, 1, 10))
    assert shell("cluster --track m", table_of("x", 1000, 10, 1, 0)).labels == [2, 1, 0, 0]
    assert shell("cluster --track m --scale none --eps 9", table_of("x", 1000, 10, 1, 0)).labels == [2, 0, 0, 0]
    assert shell("cluster --track m", table_of("x", 991, 1000)).labels == [2, 2]


def test_an_eps_is_not_carried_over_to_another_unit(shell):
    table = table_of("x,y", "0,0", "1,0", "10,9")
    shell("cluster --eps 2 -m 1 --track m", table)
    shell.fails("cluster --scale standard --track m", table, 2, "unscaled", "--scale standard", "new --eps")
    assert shell("cluster --scale y=3 --track m", table).labels == [0, 0, 1]
    assert shell("cluster --scale standard --eps 0.5 --track m", table).labels == [0, 0, 1]
    shell("cluster --eps 2 --track blank", "x,y\n")
    shell.fails("cluster --track blank", table_of("lat,lon", "5,5"), 2, "euclidean", "haversine")
    table = table_of("place", "SRID=32633;POINT(500000 0)", "SRID=32633;POINT(500900 0)")
    shell("cluster --eps 1 -m 1 --scale standard --track scaled", table)
    shell.fails("cluster --eps 50m --track scaled", table, 2, "bare --eps")


def test_a_warning_names_a_cluster_by_its_id(shell):
    shell("cluster --eps 1km -m 2 --track m", table_of("lat,lon", "5,5", "5,5"))
    result = shell("cluster --track m", table_of("lat,lon", "0,0", "0,0"))
    assert result.labels == [1, 1] and "Cluster 1 is only rows at" in result.err


def test_an_empty_first_night_settles_nothing_that_needs_rows(shell):
    shell("cluster --scale minmax --track m", "a,name\n")
    report = shell.report("cluster --track m --eps 0.2 -m 1", table_of("a,name", "0,p", "1,q", "10,r"))
    assert (report["scale"], report["changes"]["new"]) == ("minmax", [0, 1])
    assert shell.report("cluster --track m", "a,name\n")["changes"]["gone"] == [0, 1]
    assert shell("cluster --track m", table_of("a,name", "0,p", "1,q")).labels == [0, 0]


@pytest.mark.parametrize("options", ["", "--eps 0.5sd", "--noise 20%", "--method hdbscan", "-c age,income,spend"])
def test_the_automatic_choices_wait_for_rows_and_outlast_short_feeds(shell, options):
    rng = random.Random(0)
    rows = [
        (f"n{row}", f"c{row}", *(round(rng.gauss(row % 3 * 9, 1) * unit, 2) for unit in (1, 1000, 50, 0.1)))
        for row in range(150)
    ]
    header, line = "name,city,age,income,spend,rate", f"cluster {options} --report r.json"
    alone, expected = shell(line, table_of(header, *rows)).labels, json.loads((shell / "r.json").read_text())
    for count in (0, 150, 20, 0, 150):
        labels = shell(f"{line} --track m", table_of(header, *rows[:count])).labels
        report = json.loads((shell / "r.json").read_text())
        if count == len(rows):
            assert labels == alone and all(
                report[key] == expected[key] for key in ("method", "scale", "eps", "eps_unit")
            )


def test_an_empty_first_night_keeps_a_named_method_only(shell):
    shell("cluster --track guessed", "x,y,name,city,note\n")
    shell("cluster --method hdbscan --track named", "x,y,name,city,note\n")
    table = table_of("x,y,name,city,note", *((x % 7 * 1.5, x % 2, "a", "b", "c") for x in range(0, 90, 5)))
    assert [shell.report(f"cluster --track {name}", table)["method"] for name in ("guessed", "named")] == [
        "dbscan",
        "hdbscan",
    ]


def test_a_model_of_format_1_starts_a_track(shell):
    shell.write("m", (FIXTURES / "format_1.model").read_bytes())
    table = table_of("site,x", "c,5", "c,5", "b,10", "b,11", "a,0", "a,1")
    assert shell("cluster --by site --track m", table).labels == [2, 2, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("name", "options", "labels"),
    [
        ("dbscan", "--by site --time at --time-eps 1h", [3, 2, 1, 0]),
        ("hdbscan", "--by site --method hdbscan", [3, 2, 1, 0]),
        ("kmeans", "--method kmeans --n-clusters 2", [1, 0, 0, 0]),
    ],
)
def test_a_model_of_format_2_goes_on_tracking(shell, name, options, labels):
    shell.write("m", (FIXTURES / f"format_2_{name}.model").read_bytes())
    starts = [("b", 30), ("b", 5), ("a", 12), ("a", 0)]
    table = table_of("site,x,at", *((site, x + step, "2027-01-01T10:00") for site, x in starts for step in range(3)))
    shell(f"cluster {options} -c x --track m", "site,x,at\n")
    assert shell(f"cluster {options} --track m", table).labels[::3] == labels


@pytest.mark.parametrize(
    "options",
    ["--eps 0.1", "--eps 0.1 --scale standard", "--method hdbscan", "--method kmeans --n-clusters 3"],
)
def test_ids_survive_an_empty_feed_and_a_short_one(shell, options):
    header, *lines = (SAMPLES / "blobs.csv").read_text().splitlines(keepends=True)
    line, whole = f"cluster {options} --track m", header + "".join(lines)
    before = shell(line, whole).labels
    shell(line, header)
    one_cluster = [row for row, label in zip(lines, before, strict=True) if label == 1]
    shell(line.replace("--scale standard", ""), header + "".join(one_cluster[:150]))
    after = shell(f"{line} --report r.json", whole)
    changes = json.loads((shell / "r.json").read_text())["changes"]
    assert after.labels == before and {0, 2} <= set(changes["returned"]) and not changes["new"]
    assert f"{len(changes['returned'])} returned" in after.err


def test_an_id_of_a_short_night_does_not_replace_a_sleeping_one(shell):
    full, short = (
        f"cluster {FIXTURES / name} -q --noise 90% --track m" for name in ("night-full.csv", "night-short.csv")
    )
    before = shell(full)
    assert "120 rows, under half of the 1,000" in shell(short).err
    after = shell(full)
    assert after.labels == before.labels and "under half" not in after.err


@pytest.mark.parametrize(
    ("options", "given", "size"),
    [("--noise 90%", "-m 7", "min_samples"), ("--method hdbscan", "--min-cluster-size 7", "min_cluster_size")],
)
def test_an_automatic_size_is_chosen_again_and_a_given_one_is_kept(shell, options, given, size):
    first, later = (
        f"cluster {path} {options} --on-invalid skip"
        for path in (FIXTURES / "first-night.csv", SAMPLES / "incidents.csv")
    )
    shell(f"{first} --track m")
    tracked, alone = shell.report(f"{later} --track m"), shell.report(later)
    assert all(tracked[key] == alone[key] for key in (size, "eps", "clusters"))
    shell(f"{first} {given} --track given")
    assert [shell.report(f"{later} --track given")[size] for _ in range(2)] == [7, 7]


def test_an_automatic_min_samples_is_kept_with_its_eps(shell):
    line = "cluster sample_data/incidents.csv --on-invalid skip --track m"
    assert shell(f"{line} --noise 90%").labels == shell(line).labels


def test_predict_does_not_use_sleeping_clusters(shell):
    shell("cluster --eps 1 -m 1 --track m", table_of("x", 0, 10))
    shell("cluster --track m", table_of("x", 0))
    assert shell("predict m", table_of("x", 0, 10)).labels == [0, -1]


@pytest.mark.parametrize("option", ["--track", "--save-model"])
@pytest.mark.parametrize("feed", ["x\n", "x\n50\n"])
def test_a_run_past_max_noise_leaves_the_model_as_it_was(shell, option, feed):
    line = f"cluster --eps 1 -m 2 --max-noise 10% {option} m -o out.csv"
    shell(line, feed, code=3)
    assert shell.files() == ["out.csv"]
    shell(line, table_of("x", 0, 1))
    saved = (shell / "m").read_bytes()
    shell(line, feed, code=3)
    assert (shell / "m").read_bytes() == saved and (shell / "out.csv").read_text().count("\n") == feed.count("\n")


def test_what_does_not_fit_the_file_is_refused_and_leaves_it(shell):
    table = table_of("a,b,c", "1,2,3", "2,2,4")
    shell("cluster -c a,b --eps 1 -m 1 --track m", table)
    saved = (shell / "m").read_bytes()
    refusals = {
        "-c a,c": "a, c",
        "-c a,b --metric manhattan": "--metric euclidean",
        "-c a,b --method hdbscan": "--method dbscan",
        "-c a,b --by c": "--by",
        "-c a,b --time c --time-eps 1": "--time",
        "-c a,b --weight c": "--weight",
        "-c a,b --save-model m": "both",
    }
    for options, word in refusals.items():
        shell.fails(f"cluster {options} --track m", table, 2, word)
    shell.fails("cluster -c a,b --track m -o /dev/full", table, 1, "Cannot write")
    shell.fails("cluster -c a,b --track m", table + "x,1,1\n", 1, "line 4")
    shell.fails("cluster --track /dev/null", table, 2, "--track needs a file")
    shell.fails(f"cluster --track {shell.write('notes.csv', table)}", table, 1, "not a model")
    assert (shell / "m").read_bytes() == saved
    assert shell("cluster -c B,A --track m", table_of("b,a", "7,7", "2,1")).labels == [1, 0]


@pytest.mark.posix
def test_of_two_runs_one_fails_and_a_killed_run_changes_nothing(shell):
    line = "cluster --eps 1 -m 1 --track m"
    os.mkfifo(shell / "slow.csv")
    first = subprocess.Popen([DBSCAN, *line.split(), "slow.csv"], cwd=shell.folder)
    with (shell / "slow.csv").open("w"):  # returns once the run has begun to read
        shell.fails(line, table_of("x", 5), 1, "Another run is using m")
        first.send_signal(signal.SIGKILL)
        first.wait()
    assert shell(line, table_of("x", 5, 9)).labels == [0, 1]
    assert not (shell / ".m.lock").exists()
