"""Plots are made to be shared, so they hold only the columns and rows that were asked for."""

import json
import re

import pytest
from browser import contents_of
from command import table_of

CLUSTER = [(0, 0), (0, 1), (1, 0), (1, 1), (2, 1)]
PEOPLE = table_of(
    "x,y,passport,town,age,kind",
    *((x, y, f"secret{row}", "Inside", 31 + row, "usual") for row, (x, y) in enumerate(CLUSTER)),
    (50, 50, "secret5", "Outside", 77, "odd"),
)
DBSCAN = "--eps 1.1 -m 3"


def page_of(shell, line, stdin=PEOPLE):
    """Returns the page's contents, and the same with its HTML as text to search."""
    shell(f"{line} -q -o out.csv --plot page.html", stdin)
    page = contents_of(shell / "page.html")
    markup = (shell / "page.html").read_text().partition("<body>")[2].partition("<script")[0]
    return page, json.dumps(page, ensure_ascii=False) + markup


@pytest.mark.parametrize("exclude", ["", "--exclude passport,town", "--exclude=passport --exclude town"])
@pytest.mark.parametrize("command", [f"cluster {DBSCAN}", f"compare {DBSCAN}", "kdist -m 3"])
def test_other_columns_leave_no_cell_and_no_name(shell, command, exclude):
    _, text = page_of(shell, f"{command} {exclude}")
    assert not [word for word in ("secret", "passport", "town", "Inside", "usual") if word in text]


@pytest.mark.parametrize("command", ["cluster", "compare", "kdist"])
def test_automatic_choices_are_shown_without_the_columns_that_they_leave_out(shell, command):
    rows = ((1000 + row, row % 7 / 3, 1000.5 * (row % 11), row % 5 / 2, row % 3 / 2, row % 2) for row in range(60))
    page, text = page_of(shell, command, table_of("patient_id,age,income,rooms,cars,kmeans_cluster", *rows))
    assert "income varies" in str(page["lines"]) and "--scale none" in str(page["lines"])
    assert "patient_id" not in text and "kmeans_cluster" not in text


def test_pictures_leave_them_out_too(shell):
    shell(f"cluster {DBSCAN} --exclude passport --plot p.svg", PEOPLE)
    assert "secret" not in (shell / "p.svg").read_text() and "passport" not in (shell / "p.svg").read_text()


def test_the_command_on_the_page_repeats_the_run(shell):
    shell.write("in.csv", table_of("salary,1,b", (900, 0, 0), (5, 0, 1), (70, 9, 9)))
    page, text = page_of(shell, "cluster in.csv --eps 1 -m 2 --exclude salary")
    first = (shell / "out.csv").read_text()
    shell.bash(page["command"])
    assert "salary" not in text and (shell / "out.csv").read_text() == first


@pytest.mark.parametrize(
    ("line", "columns"),
    [
        ("cluster --by town --weight age", "x y town age"),
        ("cluster --time age --time-eps 9 --truth kind", "x y age kind"),
        ("cluster --propagate kind --aggregate town:top", "x y town kind cluster_label"),
        ("cluster --show kind,3 --add size", "x y passport kind cluster_size"),
        ("cluster --show all", "x y passport town age kind"),
        ("compare --truth kind --labels town --show age", "x y town age kind"),
    ],
)
def test_the_page_holds_the_columns_that_options_name(shell, line, columns):
    assert page_of(shell, f"{line} {DBSCAN}")[0]["view"]["columns"] == columns.split()


def test_a_column_named_all_is_only_that_column(shell):
    page, _ = page_of(shell, f"cluster {DBSCAN} --show all", table_of("x,y,all,passport", (0, 0, "a", "b")))
    assert page["view"]["columns"] == ["x", "y", "all"]


@pytest.mark.parametrize("command", [f"cluster {DBSCAN} --by town", "predict m"])
def test_rows_that_only_leaves_out_give_their_position_and_label_alone(shell, command):
    shell(f"cluster {DBSCAN} --by town --save-model m", PEOPLE)
    page, text = page_of(shell, f"{command} --only noise --show passport --add size --aggregate kind:top,age:max")
    view, layer = page["view"], page["view"]["layers"][0]
    assert view["rows"] == [6] and [cells[0] for cells in view["cells"][2:5]] == ["secret5", "Outside", "77"]
    assert {len(cells) for cells in view["cells"]} == {1} and len(layer["roles"]) == 1
    assert sorted(zip(*view["axes"], layer["numbers"], strict=True)) == [*((*at, 0) for at in CLUSTER), (50, 50, -1)]
    assert set(re.findall(r"secret\d", text)) == {"secret5"} and not [
        word for word in ("Inside", "usual", '"35"') if word in text
    ]


def test_the_oddest_rows_and_the_names_of_clusters_heed_only(shell):
    page, text = page_of(shell, f"cluster {DBSCAN} --add outlier --only core --show passport --aggregate kind:top")
    assert "oddest" not in page and "secret5" not in text and "usual" not in json.dumps(page["view"]["layers"])
    shell(f"cluster {DBSCAN} --only noise --aggregate kind:top --plot p.svg", PEOPLE)
    assert "usual" not in (shell / "p.svg").read_text()


def test_the_typical_rows_are_chosen_among_those_that_only_keeps(shell):
    page, text = page_of(shell, f"cluster {DBSCAN} --only border --show passport")
    assert [page["view"]["rows"][dot] for dot in page["view"]["typical"]] == [5]
    assert set(re.findall(r"secret\d", text)) == {"secret4"}


def test_a_page_with_no_row_kept_still_draws_them(shell):
    page, text = page_of(shell, f"cluster {DBSCAN} --only skipped --show all")
    assert len(page["view"]["axes"][0]) == 6 and "secret" not in text


def test_warnings_that_can_quote_hidden_cells_or_names_are_only_counted(shell):
    shell.write("latin.csv", b"x,y,passport\n0,0,caf\xe9\n0,1,b\n")
    assert "passport" in shell("compare latin.csv --eps 1 -m 2 --labels-output l.parquet --plot page.html").err
    assert "passport" not in json.dumps(contents_of(shell / "page.html"))

    rows = table_of("x,y,age", (0, 0, 1), (0, 1, "secret"), (1, 1, 2), (1, 0, 3), (50, 50, 4))
    page, text = page_of(shell, f"cluster {DBSCAN} --only noise --aggregate age:sum --on-invalid skip", rows)
    assert "secret" not in text and "1 warning" in page["warnings"][0]


def test_warnings_about_the_result_are_shown(shell):
    assert "100% of the rows are noise" in page_of(shell, "cluster --eps 0.1 -m 3")[0]["warnings"][0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster --show town", "needs --plot FILE.html"),
        ("cluster --show town --plot p.png", "needs --plot FILE.html"),
        ("cluster --show nope --plot p.html", "no column 'nope'"),
        ("compare --show nope --plot p.html", "no column 'nope'"),
        ("kdist --show town --plot p.html", "No such option"),
    ],
)
def test_a_wrong_show_writes_nothing(shell, line, message):
    assert message in shell(f"{line} -o out.csv", PEOPLE, code=2).err
    assert not shell.files()
