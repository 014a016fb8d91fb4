"""--where and --crs."""

import json

import pandas as pd
import pyarrow as pa
import pytest
from command import table_of

import dbscan_cli

TABLE = """x,y,class,name,seen,code
0,0,2,ash,13/01/2024,007
0,1,2.0,Oak,01/02/2024,7
0,2,7,oak,02/02/2024,9007199254740993
0,3,,,,9007199254740992
"""


@pytest.mark.parametrize(
    ("conditions", "kept"),
    [
        (["class=2"], [0, 1]),
        (["class != 2,7"], [3]),
        (["class>=7"], [2]),
        (["class="], [3]),
        (["name=oak,ash"], [0, 2]),
        (["name<b"], [0, 1]),
        (["seen>=2024-02-01"], [1, 2]),
        (["seen<2024-02-02T01:00+02:00", "y>0"], [1]),
        (["code=007"], [0]),
        (["code=9007199254740993"], [2]),
        (["y>9"], []),
        (["code>9007199254740992"], [2]),
        (["code<=9007199254740992"], [0, 1, 3]),
        (['name!="oak"'], [0, 1, 3]),
    ],
)
def test_conditions(shell, conditions, kept):
    result = shell("cluster --eps 9 -m 1 " + " ".join(f"--where '{each}'" for each in conditions), TABLE)
    assert result.labels == [0 if row in kept else None for row in range(4)]
    assert result.column("cluster_role") == ["core" if row in kept else "excluded" for row in range(4)]


@pytest.mark.parametrize(
    ("condition", "labels"),
    [
        ("street!=Main St, N", [None, 0]),
        ('street="Main St, N",Oak', [0, None]),
        ("opens>9:00", [None, 0]),
        ("opens<=08:30:00", [0, None]),
    ],
)
def test_commas_and_times_of_day(shell, condition, labels):
    table = 'x,y,street,opens\n0,0,"Main St, N",8:30\n0,0,Elm,10:15\n'
    assert shell(f"cluster --eps 9 -m 1 --where '{condition}'", table).labels == labels


@pytest.mark.parametrize("condition", ["y!==0", "y=>0", "y<>0", "y>1,2", "name>2min", "seen>9:00"])
def test_a_doubtful_condition_is_refused(shell, condition):
    shell.fails(f"cluster --eps 9 -m 1 --where '{condition}'", TABLE, 2, "--where")


def test_unreadable_numbers_are_counted(shell):
    result = shell("cluster --eps 9 -m 1 --where 'cost>5'", "x,y,cost\n0,0,7\n0,0,$9\n0,0,\n")
    assert result.labels == [0, None, None] and "excludes 1 row in which 'cost'" in result.err


@pytest.mark.parametrize(
    ("table", "options", "lon_lat"),
    [
        ("northing,easting\n180000,530000\n", "--crs EPSG:27700", [-0.13, 51.5]),
        ("z,y,x\n5,180000,530000\n", "--crs EPSG:27700 -c z,y,x", [-0.13, 51.5]),
        ("a,b\n530000,180000\n", "--crs EPSG:27700", [-0.13, 51.5]),
        ("easting,northing\n24.9,60.1\n", "--crs EPSG:4326", [24.9, 60.1]),
    ],
)
def test_names_order_the_axes_of_a_crs(shell, table, options, lon_lat):
    (feature,) = shell(f"cluster {options} --eps 6m -m 1 --format geojson", table).json["features"]
    assert feature["geometry"]["coordinates"][:2] == pytest.approx(lon_lat, abs=0.01)


def test_excluded_rows_count_for_nothing(shell):
    table = table_of("a,w,use", (0, 1, "y"), (2, 1, "y"), *[("oops", -1, "n")] * 5, (1e6, 1, "n"))
    options = "-c a --weight w --where use=y --scale minmax --eps 1 -m 2 --max-noise 0"
    assert shell(f"cluster {options} --add kdist", table).column("cluster_kdist", float) == [1, 1, *[None] * 6]
    report = shell.report(f"cluster {options}", table)
    assert (report["excluded"], report["skipped"], report["where"]) == (6, 0, ["use=y"])


def test_excluded_rows_stay_off_the_page(shell):
    table = table_of("x,y,name", (0, 0, "public"), (0, 1, "public"), (987654, 0, "secret"))
    shell("cluster --where 'x<9' --eps 1 -m 2 --show 'n*' --aggregate name:max --plot p.html", table)
    page = (shell / "p.html").read_text()
    assert "secret" not in page.replace("secrets", "") and "987654" not in page


def test_where_is_saved(shell):
    shell("cluster --where class=2 --eps 9 -m 1 --track m", TABLE)
    assert shell("predict m", TABLE).labels == shell("cluster --track m", TABLE).labels == [0, 0, None, None]
    assert shell("predict m --where class=7", TABLE).labels == [None, None, 0, None]
    shell.fails("predict m", "x,y\n0,0\n", 2, "'class'", "--where ''")
    assert shell("predict m --where ''", "x,y\n0,0\n").labels == [0]


@pytest.mark.posix
def test_a_pipe_gives_what_a_file_does(shell):
    def rows(count):
        for n in range(count):
            yield (
                n % 7 or "",
                "abc"[n % 3] if n < 50_000 else f"new{n % 5}",
                "13/01/2024" if n < 9 else f"0{n % 9 + 1}/02/2024",
            )

    options = "-c spend,plan --where 'seen<2024-02-07' --on-invalid fill --eps 0.5"
    shell(f"cluster {options} --save-model m", table_of("spend,plan,seen", *rows(300)))
    table = table_of("spend,plan,seen", *rows(60_000))
    shell.write("in.csv", table)
    shell.bash("cat in.csv | dbscan predict m --add reason --report piped.json > piped.csv")
    assert shell("predict m in.csv --add reason --report whole.json").out == (shell / "piped.csv").read_bytes()
    piped, whole = (json.loads((shell / f"{name}.json").read_text()) for name in ("piped", "whole"))
    assert piped | {"inputs": 0, "seconds": 0} == whole | {"inputs": 0, "seconds": 0}


@pytest.mark.filterwarnings("ignore:One cluster")
def test_where_in_python_and_on_float32():
    table = pa.table({"x": [0, 0], "y": [0, 0], "size": pa.array([5.1, 5.2], pa.float32())})
    assert dbscan_cli.cluster(table, where="size=5.1", eps=1, min_samples=1).labels.tolist() == [0, -1]
    frame = pd.DataFrame({"x": [5e5, 5e5], "y": [4e6, 4e6 + 1]})
    assert dbscan_cli.cluster(frame, crs="EPSG:26910", eps="4ft", min_samples=2).labels.tolist() == [0, 0]


def test_crs(shell):
    table = table_of("x,y", (500_000, 4_000_000), (500_000, 4_000_030), (500_000, 4_000_061))
    assert shell("cluster --crs EPSG:26910 --eps 100ft -m 2 --save-model m", table).labels == [0, 0, -1]
    shell("predict m -o out.geojson", table)
    point = json.loads((shell / "out.geojson").read_text())["features"][0]["geometry"]["coordinates"]
    assert point == pytest.approx([-123, 36.1447], abs=1e-3)
    degrees = table_of("x,y,z", (100, 60, 0), (101, 60, 5), (100, 61, 0))
    assert shell("cluster --crs EPSG:4326 --eps 60km -m 2", degrees).labels == [0, 0, -1]


@pytest.mark.parametrize(
    ("options", "table", "words"),
    [
        ("--where class", TABLE, "takes a condition"),
        ("--where 'y>5k'", TABLE, "cannot be ordered"),
        ("--where 'seen>01/02/2024'", TABLE, "2024-01-31"),
        ("--where kind=1", TABLE, "no column 'kind'"),
        ("--crs nonsense", TABLE, "is not known"),
        ("--crs EPSG:26910 -c x", TABLE, "--crs needs"),
        ("--crs EPSG:26910", "lat,lon\n1,2\n", "does not reproject"),
        ("--crs EPSG:26910", "at\nSRID=3067;POINT (1 2)\n", "does not reproject"),
    ],
)
def test_refusals(shell, options, table, words):
    shell.fails(f"cluster {options} --method hdbscan", table, 2, words)
