"""The automatic choices: columns, gaps, scaling, method and eps."""

import shlex

import numpy as np
import pandas as pd
import pytest
from command import FIXTURES, table_of
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import dbscan_cli

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def customers(seed=0, width=5, rows=150):
    """Returns three groups in columns whose units differ a hundredfold from one to the next."""
    random = np.random.default_rng(seed)
    values = random.normal(0, 6, (3, width))[np.arange(rows) % 3] + random.normal(size=(rows, width))
    return pd.DataFrame((values * 100.0 ** np.arange(width)).round(3), columns=list("abcdefgh")[:width])


def decided(report):
    return {decision["choice"]: decision["value"] for decision in report["decisions"]}


def next_command(result):
    return result.err.partition("\nNext      dbscan ")[2].strip()


def test_large_columns_do_not_hide_the_groups(shell):
    result = shell(f"cluster {FIXTURES / 'two-large-columns.csv'}")
    assert adjusted_rand_score(result.column("kind"), result.labels) == 1


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("serials-and-labels", {"ids or codes": ["Invoice No", "Zip"], "labels": ["kmeans_cluster", "dbscan_label"]}),
        ("sparse-column", {"over half empty": ["discount"]}),
    ],
)
def test_only_measurements_are_used(shell, name, left_out):
    report = shell.report(f"cluster {FIXTURES / name}.csv")
    assert (report["columns"], report["left_out_as"]) == (["length", "weight"], left_out)
    assert [cluster["size"] for cluster in report["largest"]] == [30, 30]


def test_a_name_does_not_exclude_a_column_with_fractions(shell):
    assert shell.report(f"cluster {FIXTURES / 'genes.csv'}")["columns"] == ["CD3E", "ID2", "ID3", "LYZ"]
    table = table_of("a,Order No,anomaly", *[(n * n, f'"{n + 1},001"', n / 2 if n == 7 else 0) for n in range(9)])
    assert shell.report("cluster --eps 1", table)["columns"] == ["a", "anomaly"]


def test_row_numbers_are_found_in_any_order():
    table = customers(width=2).assign(n=np.random.default_rng(0).permutation(160)[:150])
    assert dbscan_cli.cluster(table).report["left_out_as"] == {"row numbers": ["n"]}


def test_gaps_are_filled_unless_an_option_says_more(shell):
    table = customers(width=3)
    table.loc[[4, 9], "b"] = np.nan
    name = shell.write("in.csv", table.to_csv(index=False))
    result = shell(f"cluster {name} -q --save-model m")
    assert result.labels == shell(f"cluster {name} --on-invalid fill").labels == shell(f"predict m {name}").labels
    assert all(words in result.err for words in ("Filled 2 missing cells", "standardised", "numeric columns a, b, c"))
    for options in ("-c a,b", "--eps 1", "--on-invalid error"):
        shell.fails(f"cluster {name} {options}", b"", 1, "line 6, column 'b'", "--on-invalid fill or skip")
    assert shell(next_command(shell(f"kdist {name}"))).labels == result.labels
    for command in ("cluster", "predict m"):
        shell.fails(command, table.to_csv(index=False) + "1,oops,3\n", 1, "'oops' is not a number")


def test_skipping_most_rows_is_a_warning(shell):
    table = table_of("x,y", "1,1", "2,", "3,")
    assert "Over half of the rows were skipped: 2 of 3" in shell("cluster -q -e 1 -m 1 --on-invalid skip", table).err


@pytest.mark.parametrize(
    ("names", "spreads", "keywords", "scale"),
    [
        ("a b c d", [1, 1, 1, 3], {}, "standard"),
        ("a b c d", [50, 50, 50, 1], {}, "standard"),
        ("a b c d", [1, 1, 1, 1.5], {}, "none"),
        ("a b", [1, 7], {}, "none"),
        ("age spend", [1, 7], {}, "standard"),
        ("a b", [1, 30], {}, "standard"),
        ("x y", [1, 30], {}, "none"),
        ("PC1 PC2 PC3 PC4", [9, 3, 2, 1], {}, "none"),
        ("a b", [1, 30], {"eps": 1}, "none"),
        ("a b", [1, 30], {"eps": 1, "scale": "auto"}, "standard"),
        ("a b", [1, 30], {"scale": "none"}, "none"),
        ("a b", [1, 30], {"metric": "cosine"}, "none"),
        ("a b", [1, 30], {"method": "kmeans", "n_clusters": 2}, "standard"),
        ("x y", [1, 1], {"eps": "0.5sd"}, "standard"),
    ],
)
def test_when_columns_are_standardised(names, spreads, keywords, scale):
    values = np.random.default_rng(0).normal(size=(200, len(spreads))) * spreads
    report = dbscan_cli.cluster(pd.DataFrame(values, columns=names.split()), **keywords).report
    assert (report["scale"], report["eps_unit"]) == (scale, None if scale == "none" else "sd")


def test_pixels_are_in_one_unit():
    random = np.random.default_rng(0)
    is_lit = random.random((300, 30)) < np.where(np.arange(30) < 10, 0.5, 0.04)
    pixels = is_lit * random.integers(245, 256, is_lit.shape)
    assert decided(dbscan_cli.cluster(pixels, min_samples=5).report)["scaling"] == "none"


def test_a_rare_flag_is_two_apart():
    table = {"a": [0.0, 0.0, 50.0, 100.0] * 25, "flag": [7] + [0] * 99}
    sizes = [dbscan_cli.cluster(table, eps=eps, min_samples=2).report["noise"] for eps in ("1.99sd", "2sd")]
    assert sizes == [1, 0]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cluster sample_data/towns.csv --eps 1sd", "The unit sd is for columns of measurements"),
        ("cluster sample_data/moons.csv --eps 1sd --scale minmax", "needs standardised columns"),
        ("compare sample_data/moons.csv --eps 1sd,1", "every --eps in sd"),
    ],
)
def test_sd_is_refused_where_it_means_nothing(shell, line, words):
    shell.fails(line, b"", 2, words)


@pytest.mark.parametrize("width", [3, 5])
def test_units_and_row_order_change_nothing(width):
    table = customers(width=width)
    labels = dbscan_cli.cluster(table).labels
    assert adjusted_rand_score(labels, dbscan_cli.cluster(table.assign(b=table.b * 1000)).labels) == 1
    assert adjusted_rand_score(labels[::-1], dbscan_cli.cluster(table[::-1]).labels) == 1


OUTPUTS = [
    *("--save-model m", "--track t", "--max-noise 100%", "--only core,border,noise", "--report r.json", "-q"),
    *("--add size", "--add outlier,reason", "--cluster-table c.csv", "--aggregate a:mean", "--label-column cluster"),
]


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from([2, 3, 4, 7]), st.lists(st.sampled_from(OUTPUTS), min_size=1, unique=True))
def test_outputs_change_no_label_and_the_printed_eps_gives_the_same_clusters(shell, seed, width, outputs):
    (shell / "t").unlink(missing_ok=True)
    name = shell.write("in.csv", customers(seed, width).to_csv(index=False))
    assert shell(f"cluster {name} {' '.join(outputs)}").labels == shell(f"cluster {name}").labels
    eps = shell(f"kdist -q {name}").out.decode().strip()
    assert eps.endswith("sd")
    assert shell(f"cluster {name} --eps {eps}").labels == shell(f"cluster {name} --method dbscan").labels


@pytest.mark.parametrize("options", ["--eps 0.3sd --n-clusters 3", "--eps 900 --n-clusters 3", "--noise 20%"])
def test_the_commands_of_compare_repeat_its_runs(shell, options):
    name = shell.write("in.csv", customers(width=3).to_csv(index=False))
    for run in shell(f"compare {name} {options} --labels-output l.parquet").rows:
        expected = shell.parquet("l.parquet")[f"cluster_{run['run']}"].to_pylist()
        assert shell(f"cluster {name} {run['options']}").labels == expected


def test_a_rounded_eps_gives_the_same_clusters(shell):
    line = "cluster sample_data/incidents.csv --on-invalid skip"
    result = shell(f"{line} --noise 90%")
    eps = result.err.partition(", eps ")[2].split()[0]
    assert len(eps) <= 8
    assert shell(f"{line} --eps {eps} -m 41").out == result.out
    assert eps in shlex.split(next_command(shell("kdist sample_data/incidents.csv --on-invalid skip --noise 90%")))


def test_the_next_command_mends_an_unhelpful_result(shell):
    name = shell.write("in.csv", customers().to_csv(index=False))
    assert len(set(shell(next_command(shell(f"cluster {name} --eps 0.5"))).labels) - {-1}) == 3
    blob = shell.write("blob.csv", table_of("age,spend", *np.random.default_rng(0).normal(size=(500, 2)).tolist()))
    assert shell.report(next_command(shell(f"cluster {blob}")))["clusters"] == 4
    command = next_command(shell("cluster sample_data/incidents.csv --eps 50km --on-invalid skip"))
    assert "--noise 90%" in command and shell.report(command)["clusters"] == 2


def test_a_tracked_run_keeps_its_columns_and_scaling(shell):
    table = customers(width=3)
    name = shell.write("in.csv", table.to_csv(index=False))
    wider = shell.write("wider.csv", table.assign(new=table.a**2).to_csv(index=False))
    for first, scale in [("--scale none", "none"), ("", "standard")]:
        (shell / "m").unlink(missing_ok=True)
        labels = shell(f"cluster {name} {first} --track m").labels
        assert shell(f"cluster {wider} --track m").labels == labels
        report = shell.report(f"cluster {name} --track m")
        assert report["scale"] == scale and {each["source"] for each in report["decisions"]} == {"model"}
    shell.fails(f"cluster {name} --track m --eps 5", b"", 2, "Give --eps in sd")


def test_the_summary_states_each_choice_and_its_option(shell):
    result = shell("cluster", customers().to_csv(index=False) + "1,,1,1,1\n")
    assert all(f"Override: {option}" in result.err for option in ("-c", "--on-invalid skip", "--scale none"))
    assert "Override: --method dbscan" in result.err


def test_a_row_with_only_a_name_is_skipped_by_default(shell):
    table = customers(width=3).to_csv(index_label="name") + "Source: our survey,,,\n"
    result = shell("cluster -q", table)
    assert result.column("cluster_role")[-1] == "skipped" and "line 152, column 'c': the row has no" in result.err


def test_a_wide_table_is_scaled_for_a_few_small_columns():
    values = np.random.default_rng(0).normal(size=(200, 14)) * ([10_000] * 10 + [0.25] * 4)
    assert dbscan_cli.cluster(values, min_samples=5).report["scale"] == "standard"


@pytest.mark.parametrize("options", ["", "--eps 0.5sd", "--method dbscan -m 2"])
def test_a_short_first_run_does_not_settle_the_scaling(shell, options):
    table = customers()
    short = table[:3] if "sd" in options else table[:3] / table[:3].std()
    shell(f"cluster {options} --track m", short.to_csv(index=False))
    full = table.to_csv(index=False)
    tracked, alone = (shell(f"cluster {options} {more}", full).labels for more in ("--track m", ""))
    assert adjusted_rand_score(tracked, alone) == 1


def test_values_decide_where_names_mislead(shell):
    rows = [(n * n, f"{1 + n / 7:.3f}", f"{n / 7:.4e}", n % 2, f"PC {n}" if n % 3 == 0 else n * n) for n in range(40)]
    report = shell.report("cluster -m 5", table_of("a,id2,ID3,has_phone,ticket", *rows))
    assert report["columns"] == ["a", "id2", "ID3", "has_phone"]


@pytest.mark.parametrize(
    ("options", "is_warned"), [("", True), ("--metric similarity", True), ("--metric precomputed", False)]
)
def test_pairs_under_another_metric_are_pointed_out(shell, options, is_warned):
    result = shell(f"cluster {options} -e 0.2 -m 2", "left,right,distance\na,b,0.1\nb,c,0.9\n")
    assert ("pairs for --metric precomputed" in result.err) == is_warned
