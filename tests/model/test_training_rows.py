"""A model gives its training rows their labels again, and no output tells of the rows that a run left out."""

import json
import re

import numpy as np
import pyarrow as pa
import pytest
from browser import contents_of
from command import FIXTURES, table_of

import dbscan_cli

MARKERS = ["zzmarker", "987654"]
METHODS = [
    {"eps": 0.6, "min_samples": 3},
    {"eps": 0.6, "min_samples": 4, "border": "first", "min_cluster_size": 8},
    {"noise": "30%"},
    {"method": "hdbscan"},
    {"method": "manifold"},
    {"method": "kmeans", "n_clusters": 3, "n_init": 1},
]


def a_case(seed):
    """Returns a table of text, and options for it. Each row that they exclude or skip is full of markers."""
    rng, count = np.random.default_rng(seed), 120
    numbers = rng.normal(rng.integers(0, 3, (count, 1)) * [4, 2], 0.7).round(2)
    columns = {"a": numbers[:, 0], "b": numbers[:, 1], "w": rng.uniform(0.1, 1.9, count).round(1)}
    columns |= {"plan": rng.choice(["pro", "free"], count), "site": rng.choice(["north", "south"], count)}
    columns |= {"consent": np.full(count, "yes"), "note": rng.choice(["red", "blue"], count)}
    columns = {name: values.astype(str).astype(object) for name, values in columns.items()}
    options = {"columns": rng.choice(["a,b", "a,b,plan"]), "on_invalid": rng.choice(["skip", "fill"])}
    options |= METHODS[seed % len(METHODS)] | {
        "scale": rng.choice(["none", "standard", "robust", "a=2,b=minmax", "auto"])
    }
    optional = {"weight": "w", "by": "site", "where": "consent=yes", "assign_noise": "n_clusters" not in options}
    options |= {name: value for name, value in optional.items() if value and rng.random() < 0.6}
    if options["on_invalid"] == "fill":
        for name in ("a", "b", "plan"):
            columns[name][rng.random(count) < 0.1] = ""
    left_out = rng.choice(count, 12, replace=False)
    for name, values in columns.items():
        values[left_out] = MARKERS[name in "abw"]
    columns["a"][left_out[:6] if "where" in options else left_out] = "unreadable"
    columns["consent"][left_out[:6]] = "yes"
    return columns, options


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(42))
def test_predict_reproduces_the_fit(tmp_path, seed):
    columns, options = a_case(seed)
    table = pa.table(columns)
    fitted = dbscan_cli.cluster(table, **options)
    fitted.save(tmp_path / "m")
    predicted = dbscan_cli.load(tmp_path / "m").predict(table, on_invalid=options["on_invalid"])
    assert predicted.labels.tolist() == fitted.labels.tolist() and fitted.labels.max() >= 0
    assert predicted.report["skipped"] + predicted.report["excluded"] == 12


@pytest.mark.parametrize("seed", range(6))
def test_rows_that_are_left_out_reach_no_output_but_their_own_lines(shell, seed):
    columns, options = a_case(seed)
    table = table_of(",".join(columns), *zip(*columns.values(), strict=True))
    flags = " ".join(f"--{name.replace('_', '-')} {'' if value is True else value}" for name, value in options.items())
    outputs = "--report r.json --cluster-table t.csv --plot p.html --show note --aggregate note:top,w:max"
    for line in (
        f"cluster {flags} --save-model saved --track m {outputs}",
        f"predict m --on-invalid {options['on_invalid']} {outputs}",
    ):
        result = shell(line, table)
        assert [label is None for label in result.labels] == [note == MARKERS[0] for note in columns["note"]]
        texts = [json.dumps(contents_of(shell / "p.html")), result.err]
        texts += [(shell / name).read_text() for name in ("r.json", "t.csv")]
        for model in map(shell.parquet, ("m", "saved")):
            texts.append(str([model.to_pydict(), model.schema.metadata]))
        found = [text for text in texts if any(marker in re.sub(r"\.\d+", "", text) for marker in MARKERS)]
        assert not found


@pytest.mark.parametrize(("header", "bad"), [("lat,lon", "98.7654"), ("a,b", "98765498765498765499")])
def test_a_warning_of_skipped_rows_does_not_quote_them(shell, header, bad):
    table = table_of(header, "1,1", "1,2", "2,2", f"{bad},1")
    (warning,) = shell.report("cluster --noise 50% -m 2 --on-invalid skip", table)["warnings"]
    assert "line 5" in warning and "7654" not in warning


def test_a_model_holds_no_group_of_excluded_rows(shell):
    shell(f"cluster {FIXTURES / 'where-model.csv'} --by customer --where consent=yes -e 1 -m 2 --save-model m")
    assert b"ann" in (shell / "m").read_bytes() and b"bob_opted_out" not in (shell / "m").read_bytes()


def test_predict_fills_in_what_the_fit_did(shell):
    source = FIXTURES / "fill-weight.csv"
    fitted = shell(f"cluster {source} -c a,b --weight w -e 3 -m 1 --on-invalid fill --save-model m")
    assert shell(f"predict m {source}").labels == fitted.labels


@pytest.mark.parametrize(
    "options", ["-e 2 -m 2", "--method hdbscan --on-invalid fill", "--method kmeans --n-clusters 2"]
)
@pytest.mark.parametrize("first_feed", ["age,plan\n", None])
def test_a_model_of_no_rows_takes_any_later_table(shell, options, first_feed):
    table = (FIXTURES / "excluded-all.csv").read_text()
    shell(f"cluster -c age,plan --where 'age>99' {options} --track m", first_feed or table)
    result = shell("predict m --where '' --add distance --report r.json", table)
    assert result.labels == [-1] * 6 and json.loads((shell / "r.json").read_text())["categories"] == ["plan"]
    assert shell.report(f"cluster -c age,plan --where '' {options} --track m", table)["categories"] == ["plan"]
    shell(f"cluster -c age,plan --where 'age>99' {options} --track m", table)
    assert shell("predict m --where ''", table + ",pro\n" * ("fill" in options)).labels[:6] == [-1] * 6
