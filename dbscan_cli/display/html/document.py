"""Writes a page's contents, our assets and Plotly as one self-contained HTML file."""

import html
import json
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from dbscan_cli import __version__
from dbscan_cli.io.files.outputs import Output

Json = dict[str, Any]

_SCRIPTS = ("common.js", "charts.js", "figures.js", "viewer.js", "table.js", "page.js")


def save(page: Json, output: Output) -> None:
    assets = files(__package__) / "assets"
    document = Template((assets / "page.html").read_text("utf-8")).substitute(
        title=html.escape(page["title"]),
        version=__version__,
        style=(assets / "page.css").read_text("utf-8"),
        contents=as_script_text(page),
        plotly=get_plotlyjs(),
        script="\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS),
    )
    with output.writing() as file:
        file.write(document.encode())


def as_script_text(value: Any) -> str:
    """Returns JSON that is safe inside a script element: `<` is escaped, so a cell cannot close the element."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_from_numpy)
    return text.replace("<", "\\u003c")


def _from_numpy(values: np.ndarray | np.generic) -> Any:
    """Converts numpy values to Python values, with None for NaN and infinity."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()
    return values.tolist()
