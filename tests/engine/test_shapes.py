import pytest
from command import table_of


@pytest.mark.parametrize("options", ["--eps 2", "--eps 1 --scale robust"])
def test_a_far_noise_row_does_not_choose_the_representative(shell, options):
    table = table_of("x", 0, 1, 2, 3, 4, 9.96921e36)
    assert shell(f"cluster {options} -m 2 --only representative", table).column("x") == ["2"]


@pytest.mark.parametrize("options", ["--eps 0.5", "--eps 2 --scale standard"])
def test_rows_that_only_rounding_sets_apart_tie_for_representative(shell, options):
    values = [f"{offset}.{digit}" for offset in range(1_000_000, 1_000_060, 3) for digit in (1, 3, 5, 7)]
    table = table_of("x,site", *((value, value.split(".")[0]) for value in values))
    assert shell(f"cluster {options} -m 2 --by site --only representative", table).column("x") == values[1::4]
