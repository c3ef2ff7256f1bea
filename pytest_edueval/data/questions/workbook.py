"""Excel workbooks, read as their cells are shown. No formula is ever computed."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

from pytest_edueval.core.errors import DataError, suggest
from pytest_edueval.data.questions.headers import find_table, no_table
from pytest_edueval.data.questions.rows import Broken, Cell, Grid, Row
from pytest_edueval.data.questions.source import (
    MOST_COLUMNS,
    MOST_ROWS,
    MOST_UNPACKED_BYTES,
    Source,
)

_LAST_ROW = 1_048_576  # of a sheet in Excel
_RAISED = dict(zip("0123456789+-−()ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾ⁿⁱ", strict=True))
_LOWERED = dict(zip("0123456789", "₀₁₂₃₄₅₆₇₈₉", strict=True))
_UNCOMPUTED = Broken("is a formula without a saved value. Open the workbook and save it again.")
_MADE_A_DATE = Broken(
    "is a date without a year, which is what Excel makes of 1/2 or 3-4. "
    "Format the cell as text, and type it again."
)


def workbook_rows(source: Source, grids: dict[str, Grid]) -> Iterator[Row]:
    """The rows of the one sheet that has questions, or with `sheet=*` of all that have."""
    tables = {name: table for name, grid in grids.items() if (table := find_table(source, grid))}
    if not tables:
        raise no_table(source, max(grids.values(), key=len, default=[]))
    for name, grid in grids.items():
        if grid and name not in tables:
            source.note(
                f"passed over the sheet {name!r}, which has no header of question and answer"
            )
    if source.layout.sheet == "*":
        return (
            replace(row, fields={"subject": name, **row.fields})
            for name, table in tables.items()
            for row in table.rows()
        )
    if len(tables) > 1:
        raise source.refusal(
            "",
            f"several sheets hold questions: {', '.join(tables)}. Name one in the setting sheet, "
            "or * for all.",
            *({"sheet": name} for name in ("*", *tables)),
        )
    return tables.popitem()[1].rows()


def parse_workbook(source: Source) -> dict[str, Grid]:
    """The sheet that `sheet` names, or else every visible one, by name."""
    from openpyxl import load_workbook

    raw = source.read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise source.too_big("", MOST_UNPACKED_BYTES // 10**6, "MB unpacked")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions, which are not needed
            # Streaming finds a sheet that is beyond the limits before any of it is kept.
            values = load_workbook(
                io.BytesIO(raw), read_only=True, data_only=True, keep_links=False
            )
            names = _chosen(source, values.worksheets)
            rows = {name: dict(_filled_rows(source, values[name])) for name in names}
            # Only a workbook that is loaded whole tells of its merged cells.
            whole = load_workbook(io.BytesIO(raw), rich_text=True, keep_links=False)
            return {name: _grid(rows[name], whole[name]) for name in names}
    except DataError:
        raise
    except Exception as error:  # a damaged file raises whatever the zip or XML parser does
        raise source.error(
            "",
            f"this is not a readable workbook ({error}). Save it as .xlsx, without a password.",
        ) from None


def _chosen(source: Source, sheets: list[Any]) -> list[str]:
    wanted = source.layout.sheet
    if wanted in (None, "*"):
        return [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
    names = [sheet.title for sheet in sheets]
    if found := [
        name for name in names if name.strip().casefold() == str(wanted).strip().casefold()
    ]:
        return found
    raise source.error("", f"there is no sheet {wanted!r}. {suggest(str(wanted), names)}")


def _grid(streamed: dict[int, Any], sheet: Any) -> Grid:
    """`streamed` has each row's saved values, and `sheet` has formulas, fonts and merged cells."""
    rows = {number: [_value(cell, sheet) for cell in cells] for number, cells in streamed.items()}
    rows = {number: cells for number, cells in rows.items() if any(cells)}
    _spread_merged(rows, sheet)
    return [(f"sheet {sheet.title}, row {number}", cells) for number, cells in rows.items()]


def _value(cell: Any, sheet: Any) -> Cell:
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.cell.rich_text import CellRichText

    if cell.data_type == "s" and isinstance(runs := sheet[cell.coordinate].value, CellRichText):
        return _plain(_with_scripts(runs))
    if cell.value is not None:
        return _shown(cell)
    # The type "str" marks a formula that was computed, and gave empty text.
    if cell is EMPTY_CELL or cell.data_type == "str":
        return ""
    return _UNCOMPUTED if sheet.cell(cell.row, cell.column).data_type == "f" else ""


def _filled_rows(source: Source, sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some programs declare a wrong size
    count = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        count += any(cell.value is not None for cell in cells)
        place = f"sheet {sheet.title}, row {number}"
        if count > MOST_ROWS or number > _LAST_ROW:
            raise source.too_big(place, MOST_ROWS, "rows")
        if any(cell.value is not None for cell in cells[MOST_COLUMNS:]):
            raise source.too_big(place, MOST_COLUMNS, "columns")
        if cells:
            yield number, cells[:MOST_COLUMNS]


def _spread_merged(rows: dict[int, list[Cell]], sheet: Any) -> None:
    """A cell that is merged downward, as a subject often is, belongs to each of its rows."""
    for merged in sheet.merged_cells.ranges:
        column, first = merged.min_col - 1, rows.get(merged.min_row, [])
        if not _is_blank(first, column):
            for number in range(merged.min_row + 1, merged.max_row + 1):
                if number in rows:
                    _put(rows[number], column, first[column])


def _is_blank(row: list[Cell], column: int) -> bool:
    return column >= len(row) or row[column] == ""


def _put(row: list[Cell], column: int, cell: Cell) -> None:
    row += [""] * (column + 1 - len(row))
    row[column] = cell


def _shown(cell: Any) -> Cell:
    value = cell.value
    if cell.data_type == "e":
        return Broken(f"is the error {value}. Correct the formula.")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime.datetime):
        if "y" not in cell.number_format.lower():
            return _MADE_A_DATE
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.time) and not value.second:
        return value.isoformat("minutes")
    return _plain(str(value))


def _plain(text: str) -> str:
    return text.replace("_x000D_", "").replace("\r\n", "\n").strip()


def _with_scripts(runs: Iterable[Any]) -> str:
    """A text whose fonts raise or lower some characters. 1st and H2O read the same without."""
    text = ""
    for run in runs:
        piece, position = str(run), None if isinstance(run, str) else run.font.vertAlign
        if position == "superscript" and piece.strip() not in ("", "st", "nd", "rd", "th"):
            piece = _in_script(piece, _RAISED, "^")
        elif position == "subscript" and piece.strip() and text[-1:].isdecimal():
            piece = _in_script(piece, _LOWERED, "_")
        text += piece
    return text


def _in_script(piece: str, forms: dict[str, str], sign: str) -> str:
    bare = piece.strip()
    if set(bare) <= forms.keys():
        return piece.replace(bare, "".join(forms[char] for char in bare))
    return piece.replace(bare, f"{sign}({bare})")


def _number(value: float, form: str) -> str:
    """Excel shows 15 digits, so 0.1 + 0.2 is 0.3."""
    bare = re.sub(r'"[^"]*"|\\.', "", form)
    if "%" in bare:
        return f"{_digits(value * 100, bare)}%"
    if places := re.search(r"\?/(\?+)", form):
        return str(Fraction(value).limit_denominator(10 ** len(places[1]) - 1))
    text = str(value) if isinstance(value, int) else _digits(value, bare)
    return text.zfill(len(form)) if set(form) == {"0"} else text


def _digits(value: float, form: str) -> str:
    """A typed number keeps its digits. One that a formula left endless has those that are shown."""
    endless = f"{value:.15g}" != f"{value:.12g}" and abs(value) < 1e9
    if endless and "E+" not in form and (shown := re.search(r"0(?:\.([0#]+))?(?![0#,])", form)):
        return f"{value:.{len(shown[1] or '')}f}"
    return f"{value:.15g}"
