"""Which files of a folder are read."""

import pytest


def test_a_partitioned_folder(shell):
    shell.write("data/year=2024/zip=10115/b.parquet", {"x": [3.0], "y": [0.0]})
    shell.write("data/year=2023/zip=007/a.parquet", {"x": [1.0], "y": [0.0]})
    shell.write("data/_SUCCESS", "")
    shell("cluster data --eps 5 -m 1 --by year -o out.parquet")
    written = shell.parquet("out.parquet").to_pydict()
    assert [written[name] for name in ("x", "year", "zip", "cluster")] == [
        [1, 3],
        [2023, 2024],
        ["007", "10115"],
        [0, 1],
    ]


@pytest.mark.parametrize(
    ("marker", "inputs", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "lake/table", "Delta"),
        (
            "_delta_log/00000000000000000000.json",
            "lake/table/data/day=1/a.parquet lake/table/data/day=1/b.parquet",
            "Delta",
        ),
        ("metadata/v1.metadata.json", "lake/table/data", "Iceberg"),
        (".hoodie/hoodie.properties", "lake", "Hudi"),
    ],
)
def test_table_formats_are_refused(shell, marker, inputs, kind):
    shell.write(f"lake/table/{marker}", "{}")
    for name in "ab":
        shell.write(f"lake/table/data/day=1/{name}.parquet", {"x": [1.0]})
    shell.fails(f"cluster {inputs} --eps 1", "", 1, kind, "Export")


@pytest.mark.posix
def test_links_are_followed_once(shell):
    shell.write("data/day=2/a.parquet", {"x": [1.0]})
    shell.write("archive/b.parquet", {"x": [2.0]})
    shell.write("beside.parquet", {"x": [3.0]})
    links = {
        "data/current": "day=2",
        "data/day=3": "../archive",
        "data/day=2/0.parquet": "a.parquet",
        "data/day=2/up": "..",
        "data/out": "..",
        "data/itself": "itself",
        "archive/back": "../data",
    }
    for link, target in links.items():
        (shell / link).symlink_to(target)
    result = shell("cluster data -c x --eps 1")
    assert (result.column("x", float), result.column("day", int)) == ([1, 2], [2, 3])
