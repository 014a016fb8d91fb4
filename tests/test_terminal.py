"""What a terminal receives."""

import re

import pytest


def test_markup_and_escape_codes_stay_text(shell):
    table = "[bold]a[/],\x1b[31mb,$\\c$\n1,2,3\n"
    summary = shell("cluster --eps 1 --exclude 2 --plot out.svg", table).err
    assert "[bold]a[/]" in summary and "\\x1b[31mb" in summary and "\x1b" not in summary
    assert "$\\c$" in (shell / "out.svg").read_text()
    shell.fails("cluster --eps 1 -c 1", table + "[/x]\x1b[2J,1,1\n", 1, "'[/x]\\x1b[2J'")


@pytest.mark.posix
def test_on_a_terminal(shell):
    code, screen = shell.on_terminal("cluster sample_data/moons.csv")
    assert code == 0 and "5 of 1,040 rows" in screen and "\x1b[" in screen and screen.count("\n") < 30
    assert shell.on_terminal("cluster sample_data/moons.csv -q -o -")[1].count("\n") == 1041
    assert not re.search(r"\x1b\[[\d;]*m", shell.on_terminal("cluster sample_data/moons.csv", NO_COLOR="1")[1])
    assert shell.on_terminal("cluster sample_data/moons.csv --format parquet")[0] == 2
    code, screen = shell.on_terminal("cluster")
    assert code == 2 and "Usage" in screen


@pytest.mark.parametrize(
    "line", ["cluster --help", "kdist sample_data/towns.csv --eps 20km", "compare sample_data/rings.csv --truth label"]
)
@pytest.mark.posix
def test_everything_fits_80_columns(shell, line):
    code, received = shell.on_terminal(line)
    assert code == 0, received
    screen = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", received)
    assert max(map(len, screen.splitlines())) <= 80 and "…" not in screen


@pytest.mark.parametrize("command", ["cluster", "kdist", "compare", "predict"])
def test_the_short_help_fits_a_screen(shell, command):
    lines = shell(f"{command} -h").out.decode().splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= 80
    assert any(line.startswith("  -o, --output FILE") for line in lines) and "--skip-rows" not in str(lines)
    assert "--skip-rows" in shell(f"{command} --help").out.decode()
