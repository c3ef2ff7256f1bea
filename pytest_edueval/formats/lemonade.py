"""The CSV files of Lemonade's `accuracy-mmlu`: one for each subject, and a summary."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks._mmlu.subjects import SUBJECTS
from pytest_edueval.core.errors import DataError
from pytest_edueval.core.outline import Outline
from pytest_edueval.core.records import Outcome
from pytest_edueval.formats.exchange import answered, prompt_text, require_one_sample
from pytest_edueval.formats.outputs import Output, Outputs
from pytest_edueval.formats.writing import csv_text, unquote_cell, write_files
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import SavedRun

_DETAILS = ("Question", "Prompt", "Correct Answer", "Generated Answer", "Correct")
_SUMMARY = ("Subject", "Accuracy", "Total Questions", "Evaluated Questions", "Correct Answers")
_ENDING = "_detailed_results.csv"


def export(run: SavedRun, out: Path) -> list[Path]:
    """With several MMLU benchmarks in the run, each has a folder of its own."""
    outlines = [o for o in run.outlines if {task.name for task in o.tasks} == SUBJECTS.keys()]
    return write_files(
        out,
        {
            f"{outline.name}/{name}" if len(outlines) > 1 else name: text
            for outline in outlines
            for name, text in _files(run, outline).items()
        },
    )


def read(path: Path, records: list[dict[str, Any]]) -> Outputs | None:
    if records[0].keys() >= set(_SUMMARY):
        return Outputs()
    if "Generated Answer" not in records[0]:
        return None
    subject = path.name.removesuffix(".gz").removesuffix(_ENDING)
    if subject not in SUBJECTS:
        raise DataError(f"{path}: only its name tells the subject. Call it SUBJECT{_ENDING}.")
    outputs = Outputs()
    for row, record in enumerate(records):
        place = None, f"{subject}-{record.get('Row', row)}", 0
        if place in outputs.turns or "Generated Answer" not in record:
            raise DataError(f"{path}, record {row + 1}: it is cut short, or repeats a Row.")
        outputs.turns[place] = (Output(unquote_cell(str(record["Generated Answer"]))),)
    return outputs


def _files(run: SavedRun, outline: Outline) -> dict[str, str]:
    require_one_sample(outline, "lemonade")
    subjects = defaultdict(list)
    for line in answered(run, outline.name):
        subjects[line["task"]].append(line)
    sizes = {task.name: task.size for task in outline.tasks}
    files, summary = {}, []
    for subject, lines in subjects.items():
        files[f"{subject}{_ENDING}"] = _details(lines)
        right = sum(line["outcome"] == Outcome.RIGHT for line in lines)
        summary.append((subject, right / len(lines), sizes[subject], len(lines), right))
    return files | {"summary_results.csv": csv_text([_SUMMARY, *summary])} if files else {}


def _details(lines: list[Line]) -> str:
    table: list[tuple[object, ...]] = [_DETAILS]
    for line in lines:
        right = line["outcome"] == Outcome.RIGHT
        table.append(
            (line["question"], prompt_text(line), line["target"], line["answer"] or "-", right)
        )
    # Lemonade always runs a subject's first rows. Any other choice of them has to be spelt out.
    rows = [line["id"].rpartition("-")[2] for line in lines]
    if rows != [str(row) for row in range(len(rows))]:
        table = [(*cells, row) for cells, row in zip(table, ["Row", *rows], strict=True)]
    return csv_text(table)
