"""The axes around a sketch."""

from rich.console import Console, Group
from rich.text import Text

MARGIN = 9


def plot_width(console: Console) -> int:
    return max(20, min(console.width, 120) - MARGIN - 2)


def framed(title: str, rows: list[Text], side: dict[int, str], foot: tuple[str, str, str], console: Console) -> Group:
    """Draws axes around rows. `side` labels some of them; `foot` is the x axis's left end, name and right end."""
    upright, tick, corner, level = "|++-" if console.options.ascii_only else "│┤└─"
    width = max(map(len, rows))
    lines = [
        Text.assemble(
            (f"{side.get(number, ''):>{MARGIN}} {tick if number in side else upright}", "dim"), row, no_wrap=True
        )
        for number, row in enumerate(rows)
    ]
    left, name, right = foot
    labels = left + f" {name} ".center(width - len(left) - len(right)) + right
    axis = f"{'':{MARGIN}} {corner}{level * width}\n{'':{MARGIN + 2}}{labels}"
    return Group(Text(title, "bold"), *lines, Text(axis, "dim", no_wrap=True))
