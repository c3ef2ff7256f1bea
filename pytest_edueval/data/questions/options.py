"""A question's options: from a column each, a JSON list or object, or one cell that lists them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

from pytest_edueval.data.questions.lists import (
    SEPARATORS,
    find_list_separator,
    parse_list,
    split_list,
)
from pytest_edueval.data.questions.rows import Cell, Row, shown, text_of
from pytest_edueval.data.questions.source import Source

_LABEL = r"[(（]?{}(?:[)）．、:：]|\.)\s*"


@dataclass(frozen=True)
class Options:
    texts: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """The file's own names for them, if it has any. The model always sees letters."""


def read_options(source: Source, rows: Sequence[Row]) -> list[Options]:
    """Each row's options. Cells that list them must all use the same separator."""
    cells = [_structured(source, row) for row in rows]
    lists = [
        (row.place, cell) for row, cell in zip(rows, cells, strict=True) if isinstance(cell, str)
    ]
    separator = _separator(source, lists) if lists else ""
    return [
        _checked(source, row, split_list(cell, separator) if isinstance(cell, str) else cell)
        for row, cell in zip(rows, cells, strict=True)
    ]


def _structured(source: Source, row: Row) -> Cell:
    """A list or an object, or else text that has yet to be split."""
    cell = row.fields.get("options")
    if isinstance(cell, list | dict):
        return cell
    text = text_of(source, row.place, "options", cell)
    if not text:
        return []
    parsed = parse_list(text)
    if parsed is not None:
        return parsed
    labelled = _by_labels(text)
    return labelled if labelled else text


def _by_labels(text: str) -> list[str]:
    """The options of `A. one B. two`."""
    if not (first := re.match(_LABEL.format("([Aa])"), text)):
        return []
    options, start = [], first.end()
    for letter in LETTERS[1:] if first[1] == "A" else LETTERS[1:].lower():
        label = re.compile(r"(?<![A-Za-z(（])" + _LABEL.format(letter)).search(text, start)
        if label is None:
            break
        options.append(text[start : label.start()].rstrip(" \n|;；,，"))
        start = label.end()
    return [*options, text[start:]] if options else []


def _separator(source: Source, lists: Sequence[tuple[str, str]]) -> str:
    separator = source.layout.option_separator or find_list_separator(source, lists)
    if separator:
        return separator
    usual = max(SEPARATORS, key=lambda each: sum(each in text for _, text in lists))
    width = len(split_list(lists[0][1], usual))
    without = [each for each in lists if usual not in each[1]]
    uneven = [each for each in lists if len(split_list(each[1], usual)) != width]
    place, text = [*without, *uneven, *lists][0]
    raise source.refusal(
        place,
        f"cannot tell the options apart in {shown(text)}. Separate them with | in every row, "
        "or give each a column: A, B, C.",
        {"option_separator": usual},
    )


def _checked(source: Source, row: Row, cell: Cell) -> Options:
    labelled = _labelled(cell)
    labels = [text_of(source, row.place, "option label", label) for label, _ in labelled]
    texts = [text_of(source, row.place, "option", text) for _, text in labelled]
    while texts and not texts[-1]:
        texts.pop()
    if len(texts) > len(LETTERS):
        raise source.error(row.place, f"{len(texts)} options are beyond the limit of 26.")
    if "" in texts:
        raise source.error(
            row.place,
            f"option {LETTERS[texts.index('')]} is empty, but a later one is not. Fill it in.",
        )
    if len(texts) == 1:
        raise source.error(row.place, "there is only one option. Add others, or remove it.")
    own = [re.match(_LABEL.format(a), text) for a, text in zip(LETTERS, texts, strict=False)]
    bare = [text[label.end() :] for label, text in zip(own, texts, strict=True) if label]
    if len(bare) == len(texts) and all(bare):
        texts = bare
    return Options(tuple(texts), tuple(labels[: len(texts)]) if all(labels) else ())


def _label_and_text(option: Cell) -> tuple[Cell, Cell]:
    if isinstance(option, dict):
        for name in ("text", "value", "content"):
            if name in option:
                return option.get("label", option.get("key")), option[name]
    return None, option


def _labelled(cell: Cell) -> list[tuple[Cell, Cell]]:
    if isinstance(cell, list):
        return list(map(_label_and_text, cell))
    if not isinstance(cell, dict):
        return [(None, cell)]
    labels, texts = cell.get("label"), cell.get("text")
    if isinstance(labels, list) and isinstance(texts, list) and len(labels) == len(texts):
        return list(zip(labels, texts, strict=True))  # as in ARC
    return sorted(cell.items(), key=lambda pair: (len(pair[0]), pair[0].upper()))
