"""ZeroEval's result files: a JSON array with one record for each item."""

import json
from collections import defaultdict
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from pytest_edueval.core.errors import DataError
from pytest_edueval.core.outline import Outline
from pytest_edueval.core.replies import THINK_CLOSE, THINK_OPEN
from pytest_edueval.formats.exchange import answered, facet, model_name, prompt_text, sole_model
from pytest_edueval.formats.outputs import Output, Outputs
from pytest_edueval.formats.writing import write_files
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import SavedRun

# Their ids say which task they belong to, so they also answer a renamed copy of the benchmark.
_TELLING_IDS = ("gsm", "mmlu-redux", "zebra-grid", "crux")
_CONFIGS = ("repetition_penalty", "temperature", "top_p", "max_tokens")


def export(run: SavedRun, out: Path) -> list[Path]:
    """One file for each task. An item's samples are the entries of its `output`."""
    texts = {}
    for outline in filter(_is_zeroeval, run.outlines):
        samples = defaultdict(list)
        for line in answered(run, outline.name):
            samples[line["id"]].append(line)
        whole = (lines for lines in samples.values() if len(lines) == outline.settings["samples"])
        if records := [_record(run, outline, lines) for lines in whole]:
            texts[f"{outline.name}.json"] = json.dumps(records, indent=2) + "\n"
    return write_files(out, texts)


def read(path: Path, records: list[dict[str, Any]]) -> Outputs | None:
    if "session_id" not in records[0]:
        return None
    outputs = Outputs(model=sole_model(path, (record.get("generator") for record in records)))
    for number, record in enumerate(records, 1):
        id_, texts, dataset = record.get("session_id"), record.get("output"), record.get("dataset")
        texts = [texts] if isinstance(texts, str) else texts
        if not isinstance(id_, str | int) or not (
            isinstance(texts, list) and all(isinstance(text, str | None) for text in texts)
        ):
            raise DataError(
                f'{path}, record {number}: expected "session_id", and a list of texts as "output".'
            )
        benchmark = dataset if isinstance(dataset, str) and dataset else None
        if (benchmark, str(id_), 0) in outputs.turns:
            raise DataError(f"{path}, record {number}: the id {id_!r} appears twice. Keep one.")
        cut_off = record["cut_off"] if isinstance(record.get("cut_off"), list) else []
        for sample, text in enumerate(texts):
            turns = (Output(text or "", cut_off=cut_off[sample : sample + 1] == [True]),)
            outputs.turns[benchmark, str(id_), sample] = turns
            if benchmark in _TELLING_IDS:
                outputs.turns[None, str(id_), sample] = turns
    return outputs


def _is_zeroeval(outline: Outline) -> bool:
    """Told by its metrics, since a suite may give a benchmark any name."""
    return any(m.name == "reasoning_length" for task in outline.tasks for m in task.metrics)


def _record(run: SavedRun, outline: Outline, samples: list[Line]) -> dict[str, Any]:
    first, cut_off = samples[0], [bool(line.get("cut_off")) for line in samples]
    engine = str(run.results.get("model", {}).get("spec")).partition(":")[0]
    return {
        "session_id": first["id"],
        "chat_history": [prompt_text(first)],
        "model_input": "n/a",
        "output": [_whole_output(line) for line in samples],
        "generator": model_name(run),
        "configs": {"engine": engine} | {key: outline.settings.get(key) for key in _CONFIGS},
        "dataset": outline.name,
        "id": first["id"],
        **_item_fields(first),
        **({"cut_off": cut_off} if any(cut_off) else {}),
    }


def _whole_output(line: Line) -> str:
    reasoning = line.get("reasoning")
    return f"{THINK_OPEN}{reasoning}{THINK_CLOSE}" * bool(reasoning) + str(line["output"])


def _item_fields(line: Line) -> dict[str, Any]:
    """What upstream's scorers read of the item."""
    question, target = line["question"], line["target"]
    if options := line.get("options"):
        return {
            "question": question,
            "choices": options,
            "correct_answer": options[ascii_uppercase.index(target)],
            "config": facet(line, "subject"),
        }
    if isinstance(target, dict):
        header = ["House", *next(iter(target.values()))]
        rows = [[str(n), *cells.values()] for n, cells in enumerate(target.values(), 1)]
        size = f"{len(rows)}*{len(header) - 1}"
        return {"size": size, "puzzle": question, "solution": {"header": header, "rows": rows}}
    key = "problem" if line["benchmark"] == "math-l5" else "question"
    return {key: question, "answer": str(target)}
