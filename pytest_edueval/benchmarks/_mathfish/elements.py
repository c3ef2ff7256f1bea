"""Putting a problem's tables and images into its text."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal

TableStyle = Literal["special_token", "html", "json", "markdown", "rst"]

_PLACEHOLDER = re.compile(r"###(TABLE|IMAGE)\d*###")
_UNPARSABLE = re.compile("[\\x00-\\x1f\\ud800-\\udfff\\ufffe\\uffff]")
_WIDEST_SPAN = 100


def is_table(placeholder: str, content: str) -> bool:
    return "TABLE" in placeholder.upper() or "<table" in content.lower()


def fill_elements(text: str, elements: Mapping[str, str], style: TableStyle) -> str:
    """An image is always `[IMG]`, and a table whose HTML is not given is always `[TAB]`."""
    # Tables go first, since one may hold the placeholder of an image.
    for placeholder, content in sorted(elements.items(), key=lambda each: not is_table(*each)):
        if placeholder and placeholder in text:
            shown = _table(content, style) if is_table(placeholder, content) else "[IMG]"
            text = text.replace(placeholder, shown)
    return _PLACEHOLDER.sub(lambda match: "[TAB]" if match[1] == "TABLE" else "[IMG]", text)


def _table(html: str, style: TableStyle) -> str:
    if style == "special_token" or not html.strip():
        return "[TAB]"
    if style == "html":
        return html
    from lxml.html import document_fromstring
    from tabulate import tabulate

    root = document_fromstring(f"<body>{_UNPARSABLE.sub(' ', html)}").body
    for image in root.iter("img"):
        image.text = "[IMG]"
    for block in root.iter("br", "p", "li", "div", "td", "th"):
        block.tail = f" {block.tail or ''}"
    if style == "json":
        return json.dumps(_nested(root), ensure_ascii=False)
    if not (rows := _rows(root)):
        return _squeezed(root.text_content())
    if style == "markdown":
        rows = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    layout = "github" if style == "markdown" else "grid"
    table = tabulate(rows[1:], rows[0], tablefmt=layout, disable_numparse=True)
    return "\n".join([*(_squeezed(each.text_content()) for each in root.iter("caption")), table])


def _nested(element: Any) -> dict[str, Any]:
    """Each tag maps to a list of children, and text is under `_value`."""
    nested: dict[str, Any] = {}
    if text := _squeezed(" ".join(element.xpath("text()"))):
        nested["_value"] = text
    for child in element.iterchildren("*"):
        nested.setdefault(child.tag, []).append(_nested(child))
    return nested


def _rows(root: Any) -> list[list[str]]:
    """A full rectangle of cells. A merged cell's text stands in its first place."""
    grid: dict[tuple[int, int], str] = {}
    rows = root.xpath(".//tr[not(ancestor::tr)]")
    for y, row in enumerate(rows):
        x = 0
        for cell in row.iterchildren("td", "th"):
            while (y, x) in grid:
                x += 1
            for down in range(_span(cell, "rowspan")):
                grid |= {(y + down, x + across): "" for across in range(_span(cell, "colspan"))}
            grid[y, x] = _squeezed(cell.text_content())
    width = max((x + 1 for _, x in grid), default=0)
    return [[grid.get((y, x), "") for x in range(width)] for y in range(len(rows)) if width]


def _span(cell: Any, attribute: str) -> int:
    value = cell.get(attribute, "").strip()
    return min(max(int(value), 1), _WIDEST_SPAN) if value.isdecimal() else 1


def _squeezed(text: str) -> str:
    return " ".join(text.split())
