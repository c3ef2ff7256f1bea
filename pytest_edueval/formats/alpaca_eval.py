"""The `model_outputs.json` that AlpacaEval's judge takes."""

import json
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks._zeroeval.alpaca import REPLY_LENGTH, instruction_id
from pytest_edueval.core.errors import DataError
from pytest_edueval.formats.exchange import (
    answered,
    facet,
    model_name,
    require_one_sample,
    sole_model,
)
from pytest_edueval.formats.outputs import Output, Outputs
from pytest_edueval.formats.writing import write_files
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import SavedRun


def export(run: SavedRun, out: Path) -> list[Path]:
    texts = {}
    for outline in run.outlines:
        lines = answered(run, outline.name) if REPLY_LENGTH in outline.tasks[0].metrics else []
        if lines:
            require_one_sample(outline, "alpaca-eval")
            records = [_record(line, model_name(run)) for line in lines]
            texts[f"{outline.name}.json"] = json.dumps(records, indent=2) + "\n"
    return write_files(out, texts)


def read(path: Path, records: list[dict[str, Any]]) -> Outputs | None:
    if not records[0].keys() >= {"instruction", "output"} or "benchmark" in records[0]:
        return None
    outputs = Outputs(model=sole_model(path, (record.get("generator") for record in records)))
    for number, record in enumerate(records, 1):
        instruction, text = record.get("instruction"), record.get("output")
        if not isinstance(instruction, str) or not isinstance(text, str):
            raise DataError(
                f'{path}, record {number}: expected text as "instruction" and "output".'
            )
        place = None, str(record.get("id", instruction_id(instruction))), 0
        if place in outputs.turns:
            raise DataError(f"{path}, record {number}: its instruction appears twice. Keep one.")
        outputs.turns[place] = (Output(text, cut_off=record.get("cut_off") is True),)
    return outputs


def _record(line: Line, model: str) -> dict[str, Any]:
    record = {
        "instruction": line["question"],
        "output": line["output"],
        "generator": model,
        "dataset": facet(line, "dataset") or "alpaca_eval",
    }
    # Further keys only where reading the file back needs them.
    if line["id"] != instruction_id(line["question"]):
        record["id"] = line["id"]
    if line["outcome"] == "cut_off":
        record["cut_off"] = True
    return record
