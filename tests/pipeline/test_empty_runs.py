"""A feed that has stopped, or is all bad, never passes."""

import pytest

ALL_BAD = "x,y\n?,1\n2,oops\n"


@pytest.mark.parametrize(
    "command", ["cluster --eps 1", "compare --eps 1", "kdist", "predict m", "cluster --max-noise 9"]
)
def test_a_run_that_skips_every_row_fails(shell, command):
    if command.startswith("predict"):
        shell("cluster --eps 1 -m 1 --save-model m", "x,y\n1,2\n")
    shell.fails(f"{command} --on-invalid skip -o out.csv", ALL_BAD, 1, "Every row was skipped", "line 2")


def test_past_max_noise_the_skipped_rows_are_still_written(shell):
    result = shell("cluster --eps 1 --on-invalid skip --max-noise 2%", ALL_BAD, code=3)
    assert result.column("cluster_role") == ["skipped", "skipped"]


def test_max_noise_fails_on_no_rows(shell):
    shell("cluster --eps 1 -m 1 --save-model m", "x,y\n1,2\n")
    for command in ("cluster --eps 1", "predict m"):
        result = shell(f"{command} -q --max-noise 100%", "x,y\n", code=3)
        assert result.out == b"x,y,cluster,cluster_role\n" and "no rows" in result.err
