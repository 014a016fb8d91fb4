import warnings

import pandas as pd
import pyarrow as pa
import pytest
from command import FIXTURES, table_of

import dbscan_cli
from dbscan_cli.results.added import ADDED_COLUMNS


@pytest.mark.parametrize(
    ("name", "eps", "columns"),
    [
        ("unit-in-name.csv", "50", ["x [nm]", "y [nm]"]),
        ("prefixed-latlon.csv", "50m", ["pickup_latitude", "pickup_longitude"]),
        ("camel-id.csv", "3", ["Age", "Spend"]),
    ],
)
def test_tables_as_people_name_them(shell, name, eps, columns):
    report = shell.report(f"cluster {FIXTURES / name} --eps {eps}")
    assert (report["columns"], report["clusters"], report["noise"]) == (columns, 2, 0)


def chosen(header, **options):
    """Returns the names of the coordinates, in a table of numbers with this header."""
    table = pa.table({name: [3.0, 1.0] for name in header.split(",")})
    with warnings.catch_warnings(action="ignore"):
        return ",".join(dbscan_cli.cluster(table, method="kmeans", n_clusters=1, **options).report["columns"])


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("n,Y (nm),X (nm)", "X (nm),Y (nm)"),
        ("//X,Y,Z,R", "//X,Y,Z"),
        ("X,Y,Z (m),n", "X,Y,Z (m)"),
        ("x_um,y_um,n", "x_um,y_um"),
        ("Centroid X \u00b5m,Centroid Y \u00b5m,Area", "Centroid X \u00b5m,Centroid Y \u00b5m"),
        ("decimalLongitude,decimalLatitude,year", "decimalLatitude,decimalLongitude"),
        ("center_lat,center_lon,min_lat,min_lon,max_lat,max_lon", "center_lat,center_lon"),
        ("Latitude (\u00b0N),Longitude (\u00b0E),n", "Latitude (\u00b0N),Longitude (\u00b0E)"),
        ("ra,ra_error,dec,dec_error,pm_ra,pm_dec", "dec,ra"),
        ("RAJ2000,DEJ2000,Vmag", "DEJ2000,RAJ2000"),
        ("lat,lon,home_lat,home_lon", "lat,lon"),
        ("x,y,center_x,center_y", "x,y"),
        ("customerId,Order ID,ID_shop,OBJECTID,humid,acid", "humid,acid"),
    ],
)
def test_names(header, expected):
    assert chosen(header) == expected


@pytest.mark.parametrize(
    "header",
    [
        "ra,oct,nov,dec",
        "long_name,lat_name,n",
        "is_long,is_lat,n",
        "max_x,max_y,n",
        "price_x,price_y,n",
        "accel_x,accel_y,gyro_x,gyro_y",
        "x1,y1,x2,y2",
        "lat_accel,long_accel,speed",
        "lat (rad),lon (rad),n",
        "home_lat,work_lon,n",
    ],
)
def test_false_friends_stay_features(header):
    assert chosen(header) == header


def test_two_pairs_are_listed(shell):
    table = table_of("pickup_lat,pickup_lon,dropoff_lat,dropoff_lon", "1,2,3,4")
    shell.fails("cluster --eps 1m", table, 2, "pickup_lat, pickup_lon; dropoff_lat, dropoff_lon", "-c")
    shell.fails("cluster --eps 1", table_of("x [px],y [px],x [nm],y [nm]", "1,2,3,4"), 2, "x [px]", "x [nm]")


def test_a_pair_does_not_hide_features_that_are_scaled(shell):
    table = table_of("pos_x,pos_y,age,income", "1,2,3,4")
    shell.fails("cluster --eps 1 --scale standard", table, 2, "age, income", "-c")


def test_names_decide_the_order_under_haversine(shell):
    table = table_of("pickup_longitude,pickup_latitude", "-73.98,40.75", "-73.98,40.7509")  # 100 m apart
    result = shell("cluster -c pickup_longitude,pickup_latitude --metric haversine --eps 50m -m 2", table)
    assert result.labels == [-1, -1] and "pickup_latitude (latitude)" in result.err
    assert chosen("GPSLongitudeRaw,other", metric="haversine") == "other,GPSLongitudeRaw"
    shell.fails("cluster -c a_lat,b_lat --metric haversine --eps 1m", "a_lat,b_lat\n1,2\n", 2, "--lat")


def test_a_column_that_counts_the_rows_is_not_guessed(shell):
    rows = [(1001 + row, row % 4, 5) for row in range(8)]
    for name, content in [("in.csv", table_of("no,step,v", *rows)), ("in.parquet", {"no": range(8), "v": [5] * 8})]:
        assert shell.report(f"cluster {shell.write(name, content)} --eps 1")["left_out"] == ["no"]
    assert shell.report("cluster in.csv in.csv --eps 1")["columns"] == ["step", "v"]
    assert shell.report("cluster in.csv --eps 1 -c no")["columns"] == ["no"]
    assert shell("cluster --eps 1 -m 2", table_of("v", *range(8))).labels == [0] * 8


def test_lists_in_text_that_are_no_vectors_leave_the_numbers(shell):
    tags = ["[1]", "[1, 2]", "[1, 2, 3]", "[4]", "[1, 2, 3, 4]"]
    table = pd.DataFrame({"age": [3, 1, 4, 1, 5], "tags": tags, "band": "[20-30]", "review": "[5 stars]"})
    assert shell.report("cluster --eps 1", table.to_csv())["columns"] == ["age"]


def test_no_column_that_an_earlier_run_added_is_a_coordinate():
    added = [name for column in ADDED_COLUMNS.values() if column.has_prefix for name in column.names("cluster", [0])]
    assert chosen(",".join(["age", "spend", "cluster_role", *added]), label_column="again") == "age,spend"


@pytest.mark.parametrize(
    ("line", "columns", "size"),
    [
        ("spanish-axes.csv -e 200m", ["latitud", "longitud"], 10),
        ("spanish-axes.csv -e 200m -c longitud,latitud --metric haversine", ["latitud", "longitud"], 10),
        ("sky-icrs.tsv -e 3arcmin", ["DE_ICRS", "RA_ICRS"], 10),
        ("sky-icrs.tsv", ["DE_ICRS", "RA_ICRS"], 10),
        ("flow-time.csv --scale standard", ["CD4", "CD8"], 20),
        ("xy-beside-latlon.csv -e 100m", ["LATITUDE", "LONGITUDE"], 6),
        ("paren-point.csv -c location -e 100m --metric haversine", ["location"], 10),
        ("paren-point.csv -e 100m", ["location"], 10),
    ],
)
def test_two_equal_clusters_in_the_right_columns(shell, line, columns, size):
    report = shell.report(f"cluster {FIXTURES}/{line} --cluster-table t.csv")
    assert (report["columns"], report["noise"]) == (columns, 0)
    assert pd.read_csv(shell / "t.csv")["size"].tolist() == [size, size]


@pytest.mark.parametrize(
    "pair",
    [
        "Latitúd,Longitúd",
        "latitudine,longitudine",
        "Breitengrad,La\u0308ngengrad",
        "Широта,Долгота",
        "위도,경도",
        "DEdeg,RAdeg",
    ],
)
def test_latitude_and_longitude_in_other_languages(pair):
    assert chosen(",".join(["n", *reversed(pair.split(","))])) == pair


def test_words_for_width_and_length_need_more_evidence(shell):
    places = "n;Länge;Breite\n7;6,0914;50,7678\n3;6,0915;50,7679\n"
    sizes = "n;Länge;Breite\n7;5,1;3,5\n3;4,9;3,0\n"
    assert shell.report("cluster -m 2", places)["latitude"] == "Breite"
    assert shell.report("cluster -e 1", sizes)["columns"] == ["n", "Länge", "Breite"]
    shell.fails("cluster -e 1m", sizes, 2, "--lat")
    assert shell.report("cluster -e 1km -c Länge,Breite --metric haversine", sizes)["latitude"] == "Breite"


def test_a_unit_prefers_latitude_to_x_and_y(shell):
    table = table_of("x,y,latitud,longitud", "1,2,3,4")
    assert shell.report("cluster -e 1m", table)["columns"] == ["latitud", "longitud"]
    assert shell.report("cluster -e 1", table)["columns"] == ["x", "y"]


def test_a_time_that_does_not_rise_is_a_feature(shell):
    table = table_of("time,km", *zip([30, 12, 45, 7, 19, 3], [9, 4, 15, 2, 6, 1], strict=True))
    assert shell.report("cluster -e 1", table)["columns"] == ["time", "km"]


def test_degrees_are_not_added_to_other_units(shell):
    line = f"cluster {FIXTURES / 'lat-lon-depth.csv'} -c latitude,longitude,depth -e 10"
    shell.fails(line, "", 2, "--scale", "--metric euclidean")
    for option in ("--scale standard", "--scale depth=111", "--metric euclidean"):
        assert shell.report(f"{line} {option}")["dimensions"] == 3
