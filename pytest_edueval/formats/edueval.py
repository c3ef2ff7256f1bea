"""EduEval's result files: one for each task, whose records have the row's number as their id."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks._edueval.tasks import TASK_FILES, TaskFile
from pytest_edueval.core.errors import DataError
from pytest_edueval.formats.outputs import Output, Outputs, Place
from pytest_edueval.formats.writing import write_files
from pytest_edueval.results.lines import Line, turns_of
from pytest_edueval.results.loading import SavedRun

# What EduEval's fields have no place for, and a replay needs, stands under this key.
_OURS = "pytest_edueval"
_FORMAT = 1
_TURN_KEYS = ("output", "reasoning", "cut_off", "logprobs")
_TASK_TYPES = {
    "choice": "multiple_choice",
    "dialogue": "classification",
    "open": "short_answer",
    "essay": "essay_scoring",
    "creative": "generation",
}


def export(run: SavedRun, out: Path) -> list[Path]:
    """A file for each task, or all in one if `out` names a file."""
    numbered = {o.name for o in run.outlines if [task.name for task in o.tasks] == list(TASK_FILES)}
    files = defaultdict(list)
    for key, line in sorted(run.lines.items(), key=lambda pair: _order(pair[1])):
        task_file = TASK_FILES[key.task] if key.benchmark in numbered else None
        task = f"{key.task}_{task_file.stem}" if task_file else key.task
        name = re.sub(r"[^\w+#-]", "_", f"{key.benchmark}_{task}")
        record = json.dumps(_record(run, line, task_file), ensure_ascii=False)
        files[f"{name}.jsonl"].append(f"{record}\n")
    texts = {name: "".join(lines) for name, lines in files.items()}
    if texts and out.suffix.lower() == ".jsonl" and not out.is_dir():
        texts = {out.name: "".join(texts.values())}
    return write_files(out, texts)


def _order(line: Line) -> tuple[str, str, int, str, int]:
    return line["benchmark"], line["task"], len(line["id"]), line["id"], line["sample"]


def _record(run: SavedRun, line: Line, task_file: TaskFile | None) -> dict[str, Any]:
    row = line["id"].removeprefix(f"{line['task']}-")
    facets = dict(facet.split("/", 1) for facet in line.get("facets", ()))
    ours: dict[str, Any] = {
        "format": _FORMAT,
        **{key: line[key] for key in ("benchmark", "id", "sample", "outcome", "scores")},
        "error": line.get("error") if line.get("output") is None else None,
        "turns": _brief(turns_of(line)),
        "judgement": _brief(line.get("judgement", [])),
    }
    if ours["turns"]:
        del ours["turns"][-1]["output"]  # it is model_output, which the user may edit
    return {
        "id": int(row) if task_file and row.isdecimal() else line["id"],
        "task": line["task"],
        "task_type": _TASK_TYPES[
            task_file.kind if task_file else "choice" if "options" in line else "open"
        ],
        "category": task_file.dimension.title() if task_file else line["benchmark"],
        **{name: value for name, value in facets.items() if name == "subject"},
        "question": line.get("question"),
        "reference_answer": line.get("target"),
        "model_output": line.get("output"),
        "processed_output": line.get("answer"),
        "model_name": run.results.get("model", {}).get("name"),
        "timestamp": str(run.results.get("started", ""))[:19].replace("T", " "),
        _OURS: {key: value for key, value in ours.items() if value not in (None, [], {})},
    }


def _brief(turns: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{key: turn[key] for key in _TURN_KEYS if key in turn} for turn in turns]


def read(path: Path, records: list[dict[str, Any]]) -> Outputs | None:
    if "model_output" not in records[0] or "id" not in records[0]:
        return None
    name = records[0].get("model_name")
    outputs = Outputs(model=str(name) if name else None)
    for number, record in enumerate(records, 1):
        try:
            (_add_ours if _OURS in record else _add_theirs)(outputs, path, record)
        except KeyError as error:
            raise DataError(f"{path}, record {number}: no {error} key.") from None
        except (TypeError, ValueError, AttributeError) as error:
            raise DataError(f"{path}, record {number}: {error}.") from None
    return outputs


def _add_ours(outputs: Outputs, path: Path, record: dict[str, Any]) -> None:
    ours = record[_OURS]
    if ours["format"] > _FORMAT:
        raise ValueError("a later pytest-edueval wrote this. Upgrade to read it")
    place = ours["benchmark"], ours["id"], ours["sample"]
    *earlier, last = ours.get("turns") or [{}]
    turns = tuple(map(_output, [*earlier, {**last, "output": record["model_output"]}]))
    _add(outputs, place, (Output(error=ours["error"]),) if "error" in ours else turns)
    if "judgement" in ours:
        outputs.judgements[place] = tuple(map(_output, ours["judgement"]))


def _add_theirs(outputs: Outputs, path: Path, record: dict[str, Any]) -> None:
    row, turns = str(record["id"]), (_output({"output": record["model_output"]}),)
    if row.isdecimal() and (task_file := _task_file(path, record)):
        _add(outputs, (None, f"{task_file.number}-{row}", 0), turns)
        return
    # It is from a user's own file, or from whichever task has this question in this row.
    _add(outputs, (None, row, 0), turns)
    if row.isdecimal() and (question := record.get("question")):
        for number in TASK_FILES:
            place = "edueval", f"{number}-{row}", 0
            _add(outputs, place, turns)
            outputs.questions[place] = str(question)


def _add(outputs: Outputs, place: Place, turns: tuple[Output, ...]) -> None:
    if place in outputs.turns:
        raise ValueError(
            f"the id {place[1]!r} appears twice. Keep each task in a file named after it"
        )
    outputs.turns[place] = turns


def _output(turn: dict[str, Any]) -> Output:
    if isinstance(text := turn["output"], list | dict):
        raise TypeError(f"an output must be text, not {text!r:.60}")
    return Output(
        "" if text is None else str(text),
        turn.get("reasoning", ""),
        turn.get("cut_off") is True,
        tuple(map(float, turn["logprobs"])) if turn.get("logprobs") else None,
    )


def _task_file(path: Path, record: dict[str, Any]) -> TaskFile | None:
    """The task that a record's fields or its file's name give, by file, name or number."""
    for hint in (*(record.get(key) for key in ("task", "task_type", "category")), path.name):
        words = f"-{re.sub('[^a-z0-9]+', '-', str(hint).lower())}-"
        for task_file in TASK_FILES.values():
            stem = re.sub("[_ ]", "-", task_file.stem.lower())
            # A number counts only at the start, since models have names such as Qwen2-5.
            if (
                f"-{stem}-" in words
                or f"-{task_file.alias}-" in words
                or words[1:5] == f"{task_file.number}-"
            ):
                return task_file
    return None
