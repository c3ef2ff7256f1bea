"""`items.csv`: every item of a run as a row, for a spreadsheet."""

import json
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import DataError
from pytest_edueval.formats.exchange import in_order, model_name, sole_model
from pytest_edueval.formats.mathfish import shuffled_options
from pytest_edueval.formats.outputs import TURN_KEYS, Output, Outputs, read_turn
from pytest_edueval.formats.writing import csv_text, unquote_cell, write_files
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import SavedRun

_KEY = ("benchmark", "task", "id", "sample")
_FIRST = (*_KEY, "outcome", "question", "answer", "target", "output")
# These are written only if some item has them. What is not text or a number is JSON.
_OPTIONAL = (
    *("options", "reasoning", "cut_off", "error", "logprobs", "transcript", "judgement"),
    *("is_greedy", "tool_calls", "reply_details", "refusal"),
)


def export(run: SavedRun, out: Path) -> list[Path]:
    lines = in_order(run)
    columns = [*_FIRST, *(name for name in _OPTIONAL if any(name in line for line in lines))]
    scores = sorted({name for line in lines for name in line["scores"]})
    header = [*columns, *(f"score:{name}" for name in scores), "model"]
    rows = (
        [
            *(_cell(line, name) for name in columns),
            *map(line["scores"].get, scores),
            model_name(run),
        ]
        for line in lines
    )
    return write_files(out, {"items.csv": csv_text([header, *rows])} if lines else {})


def read(path: Path, records: list[dict[str, Any]]) -> Outputs | None:
    """Any CSV file with the columns `id` and `output`."""
    if ".csv" not in map(str.lower, path.suffixes) or not records[0].keys() >= {"id", "output"}:
        return None
    rows = [{name: unquote_cell(cell) for name, cell in record.items()} for record in records]
    outputs = Outputs(model=sole_model(path, (row.get("model") for row in rows)))
    for number, row in enumerate(rows, 1):
        try:
            place = row.get("benchmark") or None, row["id"], int(row.get("sample") or 0)
            if place in outputs.turns:
                raise ValueError(f"the id {row['id']!r} appears twice")
            outputs.turns[place] = _turns(row)
            if row.get("judgement"):
                outputs.judgements[place] = _conversation(row["judgement"])
        except KeyError as error:
            raise DataError(f"{path}, record {number}: it has no {error}.") from None
        except (TypeError, ValueError, AttributeError, RecursionError) as error:
            raise DataError(f"{path}, record {number}: {error}. Export the run again.") from None
    return outputs


def _cell(line: Line, column: str) -> object:
    value: Any = line.get(column)
    if value and column in ("transcript", "judgement"):
        value = [
            {key: turn[key] for key in TURN_KEYS if key in turn}
            | ({"options": options} if (options := shuffled_options(line, turn)) else {})
            for turn in value
        ]
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _turns(row: dict[str, str]) -> tuple[Output, ...]:
    if row.get("transcript"):
        return _conversation(row["transcript"])
    if row.get("outcome") == "error" and not row["output"]:
        return (Output(error=row.get("error") or "no cause was saved"),)
    turn: dict[str, Any] = {
        "output": row["output"],
        "reasoning": row.get("reasoning"),
        "refusal": row.get("refusal"),
        "cut_off": row.get("cut_off", "").lower() == "true",
        "is_greedy": json.loads(row.get("is_greedy", "").lower() or "null"),
    }
    for column in ("logprobs", "tool_calls", "reply_details"):
        turn[column] = json.loads(row.get(column) or "null")
    return (read_turn(turn),)


def _conversation(cell: str) -> tuple[Output, ...]:
    return tuple(read_turn(turn, turn.get("options", "")) for turn in json.loads(cell))
