"""A broken file gets a short message with the place."""

import gzip

import pytest
from csv_samples import CLEAN, OPTIONS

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


@pytest.mark.posix
def test_an_endless_record_is_refused(shell):
    assert "64 MiB" in shell.bash("(echo x,y; echo 1,2; echo '\"'; yes || true) | dbscan cluster --eps 1", code=1).err


def test_a_quote_that_swallows_rows_is_pointed_out(shell):
    assert "quotes join 3 lines" in shell(f"cluster {OPTIONS}", CLEAN.replace("a,1", '"a,1').replace("c,9", 'c",9')).err
