"""Previews the first rows of a result in the terminal."""

from rich.console import Console, Group, RenderableType
from rich.text import Text

from dbscan_cli.display.summary import number_table
from dbscan_cli.errors import counted, shortened


def preview(names: list[str], rows: list[list[str]], added: int, total: int, console: Console) -> RenderableType:
    """Draws the first rows. If they are too wide, the last input columns are dropped, never the added ones."""
    cells = [[shortened(cell, 20) for cell in row] for row in [names, *rows]]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    own = len(names) - added
    if sum(widths) > console.width:
        shown = own - 1
        while shown > 0 and sum(widths[:shown]) + len("...  ") + sum(widths[own:]) > console.width:
            shown -= 1
        cells = [[*row[:shown], "...", *row[own:]] for row in cells]
    header, *body = cells
    table = number_table(*header)
    for row in body:
        table.add_row(*row)
    note = f"{len(rows)} of {counted(total, 'row')}. Pass -o FILE to save them, or -o - to print them all."
    return Group("", table, Text(note, "dim"))
