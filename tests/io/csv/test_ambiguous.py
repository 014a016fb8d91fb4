"""A file that can be read in two ways gets a message that names the cause and the option."""

import pytest
from csv_samples import CLEAN, OPTIONS

# The content, words of the message, and the option that fixes it.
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


@pytest.mark.parametrize(("content", "words", "fix"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_a_message_and_the_option_that_fixes_it(shell, content, words, fix):
    shell.fails(f"cluster {OPTIONS}", content, 1, *words)
    shell(f"cluster {OPTIONS} {fix} -o out.parquet", content)
    assert shell.parquet("out.parquet")["cluster"].to_pylist() == [0, 0, -1]
