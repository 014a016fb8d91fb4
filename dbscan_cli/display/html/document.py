"""Writes a page as one self-contained HTML file. Its text and lists are plain HTML, so they need no JavaScript."""

import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from dbscan_cli import __version__
from dbscan_cli.io.files.outputs import Output

Json = dict[str, Any]

_SCRIPTS = (
    *("common.js", "charts.js", "ticks.js", "overlay.js", "figures.js", "framing.js", "gestures.js", "tooltip.js"),
    *("viewer.js", "columns.js", "table.js", "members.js", "page.js"),
)


def save(page: Json, output: Output) -> None:
    assets = files(__package__) / "assets"
    list_template = Template((assets / "list.html").read_text("utf-8"))
    document = Template((assets / "page.html").read_text("utf-8")).substitute(
        **{part: escape(page[part]) for part in ("title", "subtitle")},
        command=" ".join(f"<span>{escape(word)}</span>" for word in page["command"].split(" ")),
        facts="".join(f"<li><strong>{escape(str(value))}</strong>{escape(name)}</li>" for value, name in page["facts"]),
        warnings="".join(f'<p class="warning">{escape(warning)}</p>' for warning in page["warnings"]),
        lists="".join(_list(key, page[key], list_template) for key in ("oddest", "list", "members") if key in page),
        lines=_definitions(page["lines"]),
        terms=_definitions(page["terms"]),
        version=__version__,
        style=(assets / "page.css").read_text("utf-8"),
        contents=as_script_text(page),
        plotly=get_plotlyjs(),
        script="\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS),
    )
    with output.writing() as file:
        file.write(document.encode())


def _definitions(pairs: list[tuple[str, str]]) -> str:
    return "".join(f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in pairs)


def _list(key: str, listing: Json, template: Template) -> str:
    columns, rows = listing["columns"], []
    kinds = ["text" if column["keys"] is None else "number" for column in columns]
    for entry, texts in enumerate(zip(*(column["cells"] for column in columns), strict=True)):
        cells = list(map(escape, texts))
        if "colours" in listing:
            cells[0] = f'<span class="swatch" style="background:{listing["colours"][entry]}"></span>{cells[0]}'
        mark = ' aria-current="true"' if entry == listing.get("chosen") else ""
        rows.append(f"<tr{mark}>{''.join(map('<td class={}>{}</td>'.format, kinds, cells))}</tr>")
    headings = "".join(map("<th class={}>{}</th>".format, kinds, (escape(column["name"]) for column in columns)))
    texts_by_part = {part: escape(listing.get(part, "")) for part in ("title", "note", "hint")}
    hidden = "" if columns else "hidden"  # until a script fills it
    return template.substitute(texts_by_part, id=key, hidden=hidden, headings=headings, rows="\n".join(rows))


def as_script_text(value: Any) -> str:
    """Returns JSON that is safe inside a script element: `<` is escaped, so a cell cannot close the element."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_from_numpy)
    return text.replace("<", "\\u003c")


def _from_numpy(values: np.ndarray | np.generic) -> Any:
    """Converts numpy values to Python values, with None for NaN and infinity."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()
    return values.tolist()
