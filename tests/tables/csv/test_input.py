"""CSV as people save it gives the same result as a clean file, or a message that names the cause."""

import bz2
import gzip

import pyarrow as pa
import pytest

CLEAN = "name,x,y\na,1.5,2\nb,1.75,2\nc,9.5,9\n"
OPTIONS = "--eps 0.3 -m 2"
SEMICOLONS = CLEAN.replace(",", ";")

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


# The content, words of the message, and the option that mends it.
AMBIGUOUS = {
    "thousands or decimals": ("x;y\n1,500;2\n1,750;2\n9,500;9\n", ["line 2", "'1,500'", "--decimal"], "--decimal ,"),
    "0,1 as a header": ("0,1\n1.5,2\n1.75,2\n9.5,9\n", ["line 1", "--header"], "--header"),
    "years as a header": ("name,2019,2020\na,1,2\nb,1,2\nc,9,9\n", ["line 1", "--header"], "--header"),
    "UTF-16": (CLEAN.encode("utf-16"), ["--encoding utf-16"], "--encoding utf-16"),
    "one column of decimal commas": ("x\n1,5\n1,75\n9,5\n", ["line 1", "--skip-rows", "-d ';'"], "-d ';'"),
    "a second header": ("a,b\nc,d\n1.5,2\n1.75,2\n9.5,9\n", ["--skip-rows"], "--skip-rows 1"),
    "points in thousands": ("x;y\n1.000;2\n1.000;2\n999;2\n", ["'1.000'", "--decimal"], "--decimal ,"),
    "numbers as names": ("name,400,410\na,1.5,2.5\nb,1.75,2.5\nc,9.5,9.5\n", ["--header"], "--header"),
    "spaces that could group thousands": ("x y\n100 200\n100 200\n300 400\n", ["-d ' '"], "-d ' '"),
    "spaces and decimal commas": ("x y\n1,5 2,5\n1,75 2,5\n9,5 4,5\n", ["-d ' '"], "-d ' '"),
    "a missing first value": (
        "value\nNA\n1.5\n1.75\n9.5\n",
        ["line 2", "'value'"],
        "--on-invalid skip --only core,noise",
    ),
    "a missing first row and no header": (
        "d,NA,NA\na,1.5,2\nb,1.75,2\nc,9.5,9\n",
        ["line 1"],
        "--on-invalid skip --only core,noise",
    ),
    "notes below the totals": (
        CLEAN + "Total,12.75,13\nMean,4.25,4.3\n",
        ["line 5", "totals"],
        "--on-invalid skip --only core,noise",
    ),
    "units": (CLEAN.replace("y\n", "y\n,m,m\n"), ["line 2", "units"], "--on-invalid skip --only core,noise"),
    "totals": (CLEAN + "Total,12.75,13\n", ["line 5", "totals"], "--on-invalid skip --only core,noise"),
    "a repeated header": (
        CLEAN + "name,x,y\n",
        ["line 5", "header is repeated"],
        "--on-invalid skip --only core,noise",
    ),
}


@pytest.mark.parametrize(("content", "words", "mend"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_a_message_and_the_option_that_mends_it(shell, content, words, mend):
    shell.fails(f"cluster {OPTIONS}", content, 1, *words)
    shell(f"cluster {OPTIONS} {mend} -o out.parquet", content)
    assert shell.parquet("out.parquet")["cluster"].to_pylist() == [0, 0, -1]


BROKEN = {
    "empty": ("", ["empty"]),
    "only blank lines": ("\n \n", ["no header"]),
    "a workbook": (b"PK\x03\x04\x14\x00\x06\x00", ["workbook"]),
    "a short row": (CLEAN + "d,1\n", ["line 5", "2 fields where 3"]),
    "a long first row": ("x,y\n1,2,3\n4,5\n6,7\n", ["line 2", "3 fields where 2"]),
    "a short header": ("x,y\n1.5,2,3\n4,5,6\n", ["line 1", "2 fields", "from line 2 have 3"]),
    "an open quote": (CLEAN + '"d,1,2\n', ["line 5", "never closed"]),
    "an open quote in the header": ('"' + CLEAN, ["line 1", "never closed"]),
    "a bad first value": ('"","x"\n"a",ERR\n"b",1.5\n"c",1.6\n', ["line 2", "'ERR'"]),
    "unnamed columns over a bad row": ("n,a,b,,\nq,n/a,n/a,u,v\nb,1,2.5,u,v\nc,1,2.5,u,v\n", ["line 2", "'a'"]),
    "a cut-off gzip": (gzip.compress(CLEAN.encode())[:-9], ["cut off"]),
    "a missing value": ('name,x,y\n"a\nb",1,2\n\nc,,3\n', ["line 5", "'x'", "missing"]),
    "NaN": (CLEAN + "d,1,NaN\n", ["line 5", "'y'", "'NaN'"]),
    "infinity": (CLEAN + "d,-inf,1\n", ["line 5", "infinite"]),
    "past the limit": (CLEAN + "d,1e200,1\n", ["line 5", "limit"]),
    "a bad cell in a guessed column": ("a,b\n1,2\n3,oops\n5,6\n", ["line 3", "'oops'"]),
    "two decimal marks": ("x;y\n1,5;2\n1.75;2\n2,5;1\n", ["line 3", "--decimal"]),
    "too many columns": ("a," * 50_001 + "\n", ["50,000"]),
}


@pytest.mark.parametrize(("content", "words"), BROKEN.values(), ids=BROKEN)
def test_broken_files(shell, content, words):
    shell.fails(f"cluster {shell.write('in.csv', content)} {OPTIONS} -o out.csv", "", 1, "in.csv", *words)


def test_an_endless_record_is_refused(shell):
    assert "64 MiB" in shell.bash("(echo x,y; echo 1,2; echo '\"'; yes || true) | dbscan cluster --eps 1", code=1).err


def test_a_quote_that_swallows_rows_is_pointed_out(shell):
    assert "quotes join 3 lines" in shell(f"cluster {OPTIONS}", CLEAN.replace("a,1", '"a,1').replace("c,9", 'c",9')).err


def test_a_row_called_total_is_a_point_unless_it_holds_the_sums(shell):
    assert shell(f"cluster {OPTIONS}", CLEAN + "Total,1.6,2\n").labels == [0, 0, -1, 0]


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
