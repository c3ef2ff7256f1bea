"""MathFish's task files and prediction files."""

import json
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks._mathfish.task_files import file_stem, with_problem
from pytest_edueval.core.errors import DataError, DataWarning, UsageError
from pytest_edueval.formats.outputs import Output, Outputs
from pytest_edueval.formats.writing import write_files
from pytest_edueval.results.lines import Line, turns_of
from pytest_edueval.results.loading import SavedRun

_REPLY, _PARSED = "model-response", "prelim-response"
_FIRST_OPTION = re.compile(r"(?<!\S)A\. ")
_LATER_OPTION = re.compile(r"\n[A-Z]{1,2}\. .*")


def export(run: SavedRun, out: Path) -> list[Path]:
    """For each benchmark and wording, a task file and the prediction file that goes with it."""
    model = run.results.get("model", {}).get("name") or run.name
    files: dict[str, list[dict[str, Any]]] = defaultdict(list)
    lines = mathfish_lines(run, "first_ok_format")
    for line in lines:
        stem = file_stem(line["benchmark"], line["task"])
        for asked in line.get("details", {}).get("questions", ()):
            if not line["sample"]:
                files[f"{stem}.tasks.jsonl"].append(with_problem(asked["task"], line["question"]))
            files[f"{stem}.predictions.jsonl"].append(_prediction(line, asked, model))
    if lost := sum("details" not in line for line in lines):
        message = f"{lost:,} items ended in an error, and are in neither file"
        warnings.warn(DataWarning(message), stacklevel=1)
    return write_files(out, {name: json_lines(records) for name, records in files.items()})


def read(path: Path, records: list[dict[str, Any]]) -> Outputs | None:
    if _REPLY not in records[0]:
        # A task file holds no reply, and may lie beside its predictions.
        return Outputs() if {"dataset", "id", "messages"} == records[0].keys() else None
    outputs = Outputs(model=str(records[0].get("model") or "") or None)
    for number, record in enumerate(records, 1):
        id_, sample = record.get("id"), record.get("sample", 0)
        said = record.get(_REPLY, False)
        if not (isinstance(id_, str) and isinstance(sample, int) and isinstance(said, str | None)):
            raise DataError(
                f'{path}, record {number}: expected an "id", and a "{_REPLY}" of text or null.'
            )
        if (None, id_, sample) in outputs.turns:
            raise DataError(f"{path}, record {number}: the id {id_!r} appears twice.")
        outputs.turns[None, id_, sample] = _turns(record)
    return outputs


def mathfish_lines(run: SavedRun, metric: str) -> list[Line]:
    """The items of the benchmarks that have this metric, whatever they were named."""
    names = {o.name for o in run.outlines if any(m.name == metric for m in o.tasks[-1].metrics)}
    if not (lines := [line for key, line in sorted(run.lines.items()) if key.benchmark in names]):
        raise UsageError(f"{run.path} has no item of a MathFish benchmark that this format holds.")
    return lines


def shuffled_options(line: Mapping[str, Any], turn: Mapping[str, Any]) -> str:
    """The options that a saved turn listed, if it is of a tagging question. A seed orders them."""
    match line.get("details"):
        case {"questions": [{"task": {"messages": [*_, {"correct_option_index": _}]}}, *_]}:
            return _listed_options(turn.get("prompt"))
    return ""


def json_lines(records: list[dict[str, Any]]) -> str:
    return "".join(f"{json.dumps(record)}\n" for record in records)


def _prediction(line: Line, asked: dict[str, Any], model: str) -> dict[str, Any]:
    first = turns_of(line)[asked["turn"]]
    return {
        "dataset": asked["task"]["dataset"],
        "id": asked["task"]["id"],
        "model": model,
        "message_content": first["prompt"],
        "prompt-length": first.get("prompt_tokens", 0),
        "completion-length": first.get("output_tokens", 0),
        _REPLY: first["output"],
        _PARSED: asked["answer"],
        "num_calls": asked["calls"],
        **({"sample": line["sample"]} if line["sample"] else {}),
        **({"cut_off": True} if first.get("cut_off") else {}),
    }


def _turns(record: dict[str, Any]) -> tuple[Output, ...]:
    """The first reply. Of a retry, the file keeps only what was read from it."""
    cut_off = record.get("cut_off") is True
    prompt = record.get("message_content") if "tagger" in str(record.get("dataset")) else None
    first = Output(record[_REPLY] or "", cut_off=cut_off, options=_listed_options(prompt))
    parsed, calls = record.get(_PARSED), record.get("num_calls")
    if not (isinstance(calls, int) and calls > 1 and isinstance(parsed, str | list)):
        return (first,)
    return first, Output(
        parsed if isinstance(parsed, str) else ", ".join(map(str, parsed)) or "none"
    )


def _listed_options(prompt: object) -> str:
    """The last lettered list in a prompt. Letters mean nothing under another shuffle of it."""
    if isinstance(prompt, list):
        users = [
            m.get("content") for m in prompt if isinstance(m, dict) and m.get("role") == "user"
        ]
        prompt = users[-1] if users else None
    if not isinstance(prompt, str):
        return ""
    starts = [match.start() for match in _FIRST_OPTION.finditer(prompt)]
    ends = [match.end() for match in _LATER_OPTION.finditer(prompt)]
    return prompt[max((at for at in starts if at < ends[-1]), default=0) : ends[-1]] if ends else ""
