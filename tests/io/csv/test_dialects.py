"""CSV as people save it gives the same result as a clean file."""

import bz2
import gzip

import pyarrow as pa
import pytest
from csv_samples import CLEAN, OPTIONS, SEMICOLONS

SAME = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": "name,x,y\r\na,1.5,2\nb,1.75,2\rc,9.5,9\r\n",
    "no final line end": CLEAN.rstrip(),
    "all quoted": '"name","x","y"\n"a","1.5","2"\n"b","1.75","2"\n"c","9.5","9"\n',
    "line breaks in text": CLEAN.replace("a,1", '"one\r\ntwo,3,4\n",1'),
    "stray quotes": CLEAN.replace("a,1", '5" nail,1').replace("c,9", 'it"s "x,9'),
    "other separators in text": CLEAN.replace("\na", "\na;b|c").replace("\nb", "\nb;c|d").replace("\nc", "\nc;d|e"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces between columns": CLEAN.replace(",", " "),
    "upper case": CLEAN.upper(),
    "empty rows": '\nname,x,y\n\na,1.5,2\n   \n,,\nb,1.75,2\n"","",""\nc,9.5,9\n\n\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on the data": CLEAN.replace("2\n", "2,\n").replace("9\n", "9,\n"),
    "a trailing separator on the header": CLEAN.replace("y\n", "y,\n"),
    "a title": "Survey of 2024\n\n" + CLEAN,
    "titles with commas": "Survey, north\nMade by, with, and for, us\n" + CLEAN,
    "a title as wide as the table": "Station,Oslo,Norway\nDate,2024-01-01,noon\n" + CLEAN,
    "a title before a gap": "Survey, north\n\na,b\n1.5,2\n1.75,2\n9.5,9\n",
    "an open quote in a comment": '# a,"b\n' + CLEAN,
    "rows that start with #": "#colour,x,y\n#f00,1.5,2\n#0f0,1.75,2\n#00f,9.5,9\n",
    "rows that start with # and no header": "#1,1.5,2\n#2,1.75,2\n3,9.5,9\n",
    "an unnamed index": ",x\n0,1.5\n1,1.75\n2,9.5\n",
    "a list of numbers in the text": 'x,y,rooms\n1.500,2.000,"1,2"\n1.750,2.000,3\n9.500,9.000,3\n',
    "three decimals between semicolons": "x;y\n1.500;2.000\n1.750;2.000\n9.500;9.000\n",
    "no-break spaces in thousands": "a;b\n1\u202f001,5;2\n1\u202f001,75;2\n9,5;9\n",
    "a padded title": "Survey;;\n;;\n" + SEMICOLONS,
    "comments": "# made on 2024-01-01, at noon\n# x, y, z\n" + CLEAN,
    "sep=": "sep=;\r\n" + SEMICOLONS,
    "no header": CLEAN.partition("\n")[2],
    "a commented header": "# x,y\n1.5,2\n1.75,2\n9.5,9\n",
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas and no header": "1,5;2\n1,75;2\n9,5;9\n",
    "quoted decimal commas": 'x,y\n"1,5",2\n"1,75",2\n"9,5",9\n',
    "thousands": 'x,y\n"1,001.5",2\n"1,001.75",2\n9.5,9\n',
    "thousands and decimal commas": "x;y\n1.001,5;2\n1.001,75;2\n9,5;9\n",
    "Latin-1": CLEAN.replace("\na", "\né").replace("name", "größe").encode("latin-1"),
    "gzip": gzip.compress(CLEAN[:12].encode()) + gzip.compress(CLEAN[12:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_the_same_result_with_no_option(shell, content):
    shell(f"cluster {OPTIONS} -o out.parquet", content)
    assert shell.parquet("out.parquet")["cluster"].to_pylist() == [0, 0, -1]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--eps 1",
        "--method kmeans --n-clusters 2 --cluster-table t.geojson",
        "--add kdist,size,silhouette,distance --plot p.png --truth name --save-model m",
    ],
)
def test_a_header_alone(shell, options):
    result = shell(f"cluster {options}", "name,x,y\n")
    assert result.out.startswith(b"name,x,y,cluster") and result.out.count(b"\n") == 1


@pytest.mark.posix
def test_several_inputs_are_one_table(shell):
    shell.write("a.csv", "name,x,y\na,1.5,2")
    shell.write("b.csv.gz", gzip.compress(b"NAME,X,Y\nb,1.75,2\n"))
    assert shell.bash(
        f"echo name,x,y | dbscan cluster a.csv - b.csv.gz <(printf 'name,x,y\\nc,9,9') {OPTIONS}"
    ).labels == [0, 0, -1]
    shell.fails(f"cluster a.csv - {OPTIONS}", "name,y,x\nc,1,2\n", 1, "same columns")
    shell.write("c.csv", "x;y\n1,5;2\n")
    shell.fails(f"cluster c.csv - {OPTIONS}", "x;y\n1.125;2.5\n", 1, "decimal mark")
    shell.fails(f"cluster '' {OPTIONS}", "", 2, "name is empty")
    shell.fails(f"cluster a.csv - {OPTIONS}", SEMICOLONS, 1, "same dialect")
    shell.fails(f"cluster a.csv - {OPTIONS}", "name,x,y\nc,1,?\n", 1, "standard input, line 2")


def test_an_unnamed_index_beside_words_has_a_header(shell):
    table = ",a,b\n0,True,False\n1,False,True\n2,True,False\n"
    assert shell("cluster --metric jaccard -e 0.5 -m 2", table).labels == [0, -1, 0]


def test_a_matrix_from_pandas_has_a_header(shell):
    table = ",0,1,2\n0,0,1,9\n1,1,0,9\n2,9,9,0\n"
    result = shell("cluster --metric precomputed -e 2 -m 2 --add membership", table)
    assert result.labels == [0, 0, -1] and result.column("cluster_membership_0", float) == [1, 1, 0]
