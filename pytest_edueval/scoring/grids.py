"""Logic grids: for each house, the value of each attribute."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches

Grid = Mapping[str, Mapping[str, str | None]]

_FLAT_OBJECT = re.compile(r"\{([^{}]{5,4000})\}")
_HOUSE_KEY = re.compile(r"""(?i)["'](?:house[ _]?)?(\d{1,2})["'] ?:\s*$""")
_PAIR = re.compile(
    r"""["']([\w ]{1,40})["'] ?:[\s\[]{0,80}(?:"([^"\n]{0,200})"|'([^'\n]{0,200})'|(\d{1,9}))"""
)
_DOUBT = re.compile(r"(?i)\b(?:or|not|no|either|unknown)\b|/")


def cell_matches(answer: Grid | None, solution: Grid) -> list[bool]:
    """For each cell of the solution, whether the answer has it right."""
    return [
        answer is not None and answer.get(house, {}).get(attribute) == value
        for house, cells in solution.items()
        for attribute, value in cells.items()
    ]


def extract_grid(text: str, houses: int, values: Mapping[str, Collection[str]]) -> Grid | None:
    """The last grid that the text fills in, as JSON of any quality. None if there is none.

    `values` has the possible values of each attribute. A cell that plainly means one of them, as
    `British` means `brit`, becomes it. A grid that breaks off gives way to a whole one before it.
    """
    attributes = {_squeeze(attribute): attribute for attribute in values}
    grids: list[dict[int, dict[str, str]]] = [{}]
    for number, pairs in _houses(text):
        cells = {attributes[key]: cell for key, cell in pairs.items() if key in attributes}
        if 1 <= number <= houses and any(map(_squeeze, cells.values())):
            if number in grids[-1]:
                grids.append({})
            grids[-1][number] = cells
    grid = max(reversed(grids), key=len)
    if not grid:
        return None
    return {
        f"House {number}": {
            attribute: _listed(grid.get(number, {}).get(attribute, ""), tuple(listed))
            for attribute, listed in values.items()
        }
        for number in range(1, houses + 1)
    }


def _houses(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each object that has a house's number as its key, or under the key `House`."""
    for flat in _FLAT_OBJECT.finditer(text):
        pairs = {_squeeze(key): "".join(value) for key, *value in _PAIR.findall(flat[1])}
        key = _HOUSE_KEY.search(text[max(0, flat.start() - 40) : flat.start()])
        if number := key or re.fullmatch(r"(?i)(?:house ?)?(\d{1,2})", pairs.get("house", "")):
            yield int(number[1]), pairs


def _listed(cell: str, listed: tuple[str, ...]) -> str | None:
    """The one listed value that a cell means, else the cell itself."""
    squeezed, by_form = _squeeze(cell), {_squeeze(value): value for value in listed}
    if not squeezed or squeezed in by_form:
        return by_form.get(squeezed)
    words = f" {_words(cell)} "
    named = [value for value in listed if f" {_words(value)} " in words]
    rivals = [value for value in named if not any(value in other != value for other in named)]
    if len(rivals) < 2 and not _DOUBT.search(cell):
        readings = (
            # "September" for "sept", "Danish" for "dane", "bachelor's degree" for "bachelor"
            [
                form
                for form in by_form
                if squeezed.startswith(re.sub("(?<=...)(?:ies|e|s)$", "", form))
            ],
            # "Apr" for "april", "Camry" for "toyota camry"
            [
                form
                for form, value in by_form.items()
                if len(squeezed) > 2 and words.rstrip() in f" {_words(value)}"
            ],
            get_close_matches(squeezed, by_form, cutoff=0.85),
        )
        if len(forms := next(filter(None, readings), [])) == 1:
            return by_form[forms[0]]
    return cell.strip().lower()


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _squeeze(text: str) -> str:
    return _words(text).replace(" ", "")
