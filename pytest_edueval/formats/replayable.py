"""Reading outputs from a saved run, other tools' result files, or `{"id", "output"}` lines."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.tables import read_records, read_table
from pytest_edueval.formats import formats_with
from pytest_edueval.formats.mathfish import shuffled_options
from pytest_edueval.formats.outputs import Output, Outputs, as_text, read_turn
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.saved import ITEMS, RESULTS

_ENDINGS = (".json", ".jsonl", ".csv", ".json.gz", ".jsonl.gz", ".csv.gz")


def output_files(path: Path) -> list[Path]:
    """A folder that is not a saved run stands for the result files in it."""
    if _is_run(path):
        return [(path if path.is_dir() else path.parent) / ITEMS]
    if not path.is_dir():
        return [path]
    if found := sorted(file for file in path.iterdir() if file.name.lower().endswith(_ENDINGS)):
        return found
    raise DataError(f"{path} is not a saved run, and holds no JSON, JSON Lines or CSV file.")


def read_outputs(path: Path) -> Outputs:
    """The outputs in a saved run, a file, or a folder of files."""
    if _is_run(path):
        run = load_run(path)
        outputs = _read_lines(path, ((str(k.id), dict(line)) for k, line in run.lines.items()))
        outputs.model = run.results.get("model", {}).get("name")
        return outputs
    merged = Outputs()
    for file in output_files(path):
        outputs = _read_file(file)
        if twice := merged.turns.keys() & outputs.turns.keys():
            raise DataError(
                f"{path} has two files with the id {min(twice, key=str)[1]!r}. Name one file."
            )
        if merged.model and outputs.model and merged.model != outputs.model:
            raise DataError(f"{path} mixes {merged.model} and {outputs.model}. Name one file.")
        merged.turns |= outputs.turns
        merged.questions |= outputs.questions
        merged.judgements |= outputs.judgements
        merged.model = merged.model or outputs.model
    return merged


def _is_run(path: Path) -> bool:
    folder = path.parent if path.name in (RESULTS, ITEMS) else path
    return (folder / RESULTS).is_file() and (folder / ITEMS).is_file()


def _read_file(file: Path) -> Outputs:
    placed = _csv_records(file) if ".csv" in file.name.lower()[-7:] else read_records(file)
    records = [record for _, record in placed]
    if records and records[0].keys() - {"id", "output"}:
        for module in formats_with("read").values():
            outputs: Outputs | None = module.read(file, records)
            if outputs is not None:
                return outputs
    return _read_lines(file, placed)


def _csv_records(file: Path) -> list[tuple[str, dict[str, Any]]]:
    rows = read_table(file, trim=False).rows
    header = [cell.strip() for cell in rows[0][1]] if rows else []
    if {"id", "output"} <= set(map(str.lower, header)):
        header = list(map(str.lower, header))
    return [(f"line {line}", dict(zip(header, cells, strict=False))) for line, cells in rows[1:]]


def _read_lines(file: Path, lines: Iterable[tuple[str, dict[str, Any]]]) -> Outputs:
    outputs = Outputs()
    for where, line in lines:
        try:
            key = line.get("benchmark"), as_text(line["id"], "id"), int(line.get("sample", 0))
            if key in outputs.turns:
                raise ValueError(f"the id {key[1]!r} appears twice")
            outputs.turns[key] = _turns(line)
            if "judgement" in line:
                outputs.judgements[key] = tuple(map(read_turn, line["judgement"]))
        except KeyError as error:
            raise DataError(
                f'{file}, {where}: no {error} key. Each record needs "id" and "output", '
                'or in place of "output", "logprobs" or "tool_calls".'
            ) from None
        except (TypeError, ValueError, AttributeError) as error:
            raise DataError(f"{file}, {where}: {error}.") from None
    return outputs


def _turns(line: dict[str, Any]) -> tuple[Output, ...]:
    if line.get("outcome") == "error" and line.get("output") is None:
        return (Output(error=str(line.get("error") or "no cause was saved")),)
    if line.get("transcript"):
        turns = line["transcript"]
    elif isinstance(line.get("output"), list):
        turns = [{"output": as_text(text, "output")} for text in line["output"]]
        if turns:
            turns[0] |= {key: line.get(key) for key in ("logprobs", "is_greedy")}
    elif "outcome" in line:  # a saved item, whose `details` are those of the whole attempt
        turns = [line]
    else:
        turns = [{"reply_details": line.get("details"), **line}]
    return tuple(read_turn(turn, shuffled_options(line, turn)) for turn in turns)
