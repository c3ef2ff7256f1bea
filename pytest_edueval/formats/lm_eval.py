"""Turning lm-evaluation-harness's MMLU log into a saved run.

The items and examples are rebuilt from the log, and our own prompts are made from them. Only if
those equal the logged prompts does the run get our settings, so that it can be a baseline.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_edueval.benchmarks._mmlu import mmlu
from pytest_edueval.benchmarks._mmlu.files import LETTERS, Row
from pytest_edueval.benchmarks._mmlu.prompts import plain_prompt
from pytest_edueval.benchmarks._mmlu.subjects import EXAMPLES_PER_SUBJECT, SUBJECTS
from pytest_edueval.core.benchmark import data_fingerprint, outline_of
from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import DataError, some
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.outline import Outline
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.core.requests import OptionScores, Turn
from pytest_edueval.formats.lm_eval_logs import Log, Sample, Summary, find_log, read_samples
from pytest_edueval.results.lines import Line, item_line
from pytest_edueval.results.run import Manifest, Run
from pytest_edueval.results.saved import RunWriter

_OPTIONS = tuple(f" {letter}" for letter in LETTERS)
_HEADER = re.compile(r"multiple choice questions \(with answers\) about ([a-z ]+)\.\n\n")
_QUESTION = re.compile(
    r"(.*?)\nA\. (.*?)\nB\. (.*?)\nC\. (.*?)\nD\. (.*?)\nAnswer:(?: ([A-D])\n\n|\Z)", re.DOTALL
)


@dataclass(frozen=True)
class Subject:
    name: str
    task: str
    """Its name in lm-eval."""
    samples: Sequence[Sample]
    examples: tuple[Row, ...]
    items: Sequence[Item]


@dataclass(frozen=True)
class Imported:
    run: Run
    lines: Sequence[Line]
    summary: Summary


def read_run(path: Path, name: str | None = None, benchmark: str = "mmlu") -> Imported:
    log = find_log(path)
    subjects = _subjects(log)
    if not subjects:
        raise DataError(
            f"{path} has no multiple-choice MMLU task, such as mmlu_astronomy. "
            f"It has {some(list(log.files))}."
        )
    summary, notes = log.summary, []
    if others := sorted(log.files.keys() - {subject.task for subject in subjects}):
        notes.append(f"not imported, since they are not MMLU's own tasks: {some(others)}")
    difference = _difference(subjects)
    if difference:
        notes.append(f"this run cannot be a baseline for the mmlu suite: {difference}")
    lines = [line for subject in subjects for line in _lines(benchmark, subject)]
    manifest = Manifest(
        outlines=(_outline(benchmark, subjects, summary, is_ours=not difference),),
        keys=tuple(Key(benchmark, line["task"], line["id"]) for line in lines),
        data={benchmark: {subject.name: data_fingerprint(subject.items) for subject in subjects}},
        gates=(),
        require_complete=False,
        seed=0,
        limit=None,
        notes=tuple(notes),
    )
    model = summary.model_name or path.resolve().stem
    info = ModelInfo(f"lm-eval:{model}", {"engine": summary.model_source}, name=model)
    run = Run(name or info.spec, manifest, info, status="finished")
    run.started = summary.date or run.started
    for line in lines:
        run.add(line)
    return Imported(run, lines, summary)


def save(imported: Imported, folder: Path) -> None:
    run, summary = imported.run, imported.summary
    results = run.to_json(run.results())
    results["versions"] = {"lm-eval": summary.lm_eval_version}
    results["seconds"] = summary.total_evaluation_time_seconds
    writer = RunWriter(folder, results | {"status": "running"})
    for line in imported.lines:
        writer.add(line)
    writer.finish(results)


def _subjects(log: Log) -> list[Subject]:
    summary = log.summary
    own = {f"mmlu_{subject}": subject for subject in SUBJECTS}
    if log.whole and (lost := sorted((own.keys() & summary.results.keys()) - log.files.keys())):
        raise DataError(f"the log lists {some(lost)}, but has no samples_{lost[0]}_*.jsonl.")
    # A task of the user's own, such as one on local files, is known by its prompt's first line.
    tasks = sorted(own.keys() & log.files.keys() or log.files)
    subjects: dict[str, Subject] = {}
    for task in tasks:
        path = log.files[task]
        samples = read_samples(path)
        header = _HEADER.search(samples[0].prompt) if samples else None
        name = own.get(task) or (header[1].replace(" ", "_") if header else "")
        lettered = all(tuple(map(str.strip, each.options)) == LETTERS for each in samples)
        if not (name in SUBJECTS and samples and lettered):
            continue
        if name in subjects:
            raise DataError(f"{subjects[name].task} and {task} are both {name}. Import one's file.")
        _check_against(summary, task, samples, path)
        examples = tuple(_rows_in(samples[0].prompt)[:-1])
        items = [_item(name, sample, examples, path) for sample in samples]
        subjects[name] = Subject(name, task, samples, examples, items)
    return [subjects[name] for name in sorted(subjects)]


def _check_against(summary: Summary, task: str, samples: Sequence[Sample], path: Path) -> None:
    """A file that has lost lines must not pass for the run that lm-eval reported."""
    ran = summary.sizes.get(task, {}).get("effective", len(samples))
    if ran != len(samples):
        raise DataError(f"{path} has {len(samples):,} samples, but lm-eval ran {ran:,}.")
    accuracy = sum(sample.right for sample in samples) / len(samples)
    reported = summary.results.get(task, {}).get("acc,none")
    if isinstance(reported, int | float) and not math.isclose(accuracy, reported, abs_tol=1e-9):
        raise DataError(f"{path} scores {accuracy:.4f}, but lm-eval reported {reported:.4f}.")


def _rows_in(prompt: str) -> list[Row]:
    """The examples of a prompt in the usual form, and then its question."""
    header, rows = _HEADER.search(prompt), []
    start = header.end() if header else 0
    while match := _QUESTION.match(prompt, start):
        rows.append(Row(match[1], match.group(2, 3, 4, 5), match[6] or ""))
        start = match.end()
    return rows


def _item(subject: str, sample: Sample, examples: tuple[Row, ...], path: Path) -> Item:
    question, options = sample.doc.get("question"), sample.doc.get("choices")
    if not (isinstance(question, str) and isinstance(options, list) and len(options) == 4):
        rows = _rows_in(sample.prompt)
        question, options = (rows[-1].question, rows[-1].options) if rows else (sample.prompt, ())
    target = {str(n): letter for n, letter in enumerate(LETTERS)}.get(sample.target, sample.target)
    if target not in LETTERS:
        raise DataError(f"{path}: doc_id {sample.row} has the target {target!r}, not 0 to 3.")
    return Item(
        id=f"{subject}-{sample.row}",
        task=subject,
        question=question,
        options=tuple(map(str, options)),
        target=target,
        meta={"examples": examples},
    )


def _difference(subjects: Sequence[Subject]) -> str | None:
    """Why our own benchmark would not have asked what the log did."""
    shots = {len(subject.examples) for subject in subjects}
    if len(shots) > 1 or max(shots) > EXAMPLES_PER_SUBJECT:
        return f"its prompts have {' or '.join(map(str, sorted(shots)))} examples"
    for subject in subjects:
        for item, sample in zip(subject.items, subject.samples, strict=True):
            row = Row(item.question, item.options, item.target)
            ours = item.options and plain_prompt("harness", subject.name, subject.examples, row)
            if (sample.prompt, sample.options) != (ours, _OPTIONS):
                return (
                    f"the prompt of {item.id} is not that of the harness protocol. "
                    "A chat template, a system instruction or sampled examples would do that"
                )
    return None


def _outline(name: str, subjects: Sequence[Subject], summary: Summary, *, is_ours: bool) -> Outline:
    outline = outline_of(mmlu(name=name, shots=len(subjects[0].examples) if is_ours else 0))
    sizes = {
        subject.name: summary.sizes.get(subject.task, {}).get("original")
        or max(len(subject.items), SUBJECTS[subject.name].size or 0)
        for subject in subjects
    }
    tasks = tuple(replace(task, size=sizes.get(task.name, task.size)) for task in outline.tasks)
    if is_ours:
        return replace(outline, tasks=tasks)
    prompts = fingerprint([(s.prompt, s.options) for each in subjects for s in each.samples])
    return replace(outline, tasks=tasks, settings={"protocol": "lm-eval", "prompt": prompts})


def _lines(benchmark: str, subject: Subject) -> list[Line]:
    lines = []
    for item, sample in zip(subject.items, subject.samples, strict=True):
        turn = Turn(sample.prompt, OptionScores(sample.logprobs), sample.options)
        outcome = Outcome.RIGHT if sample.right else Outcome.WRONG
        key = Key(benchmark, subject.name, item.id)
        lines.append(item_line(key, outcome, item, Attempt(turn.output, turns=(turn,))))
    return lines
