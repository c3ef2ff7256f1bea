"""The MMLU tasks of a log of lm-evaluation-harness, as the built-in `mmlu` benchmark.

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
from pytest_edueval.core.errors import DataError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.outline import Outline
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.core.requests import OptionScores, Turn
from pytest_edueval.formats.lm_eval_logs import Log, Part, Sample, Summary, read_samples
from pytest_edueval.results.lines import Line, item_line

_OPTIONS = tuple(f" {letter}" for letter in LETTERS)
_HEADER = re.compile(r"multiple choice questions \(with answers\) about ([a-z ]+)\.\n\n")
_QUESTION = re.compile(
    r"(.*?)\nA\. (.*?)\nB\. (.*?)\nC\. (.*?)\nD\. (.*?)\nAnswer:(?: ([A-D])\n\n|\Z)", re.DOTALL
)


@dataclass(frozen=True)
class Subject:
    """One task of the log, with the items that were rebuilt from it."""

    name: str
    task: str
    """Its name in lm-eval."""
    samples: Sequence[Sample]
    examples: tuple[Row, ...]
    items: Sequence[Item]


def read_mmlu(log: Log, benchmark: str) -> Part | None:
    """The log's multiple-choice MMLU tasks, if it has any."""
    subjects = _subjects(log)
    if not subjects:
        return None
    difference = _difference(subjects)
    return Part(
        _outline(benchmark, subjects, log.summary, is_ours=not difference),
        [subject.task for subject in subjects],
        {subject.name: data_fingerprint(subject.items) for subject in subjects},
        [line for subject in subjects for line in _lines(benchmark, subject)],
        [f"this run cannot be a baseline for the mmlu suite: {difference}"] if difference else [],
    )


def _subjects(log: Log) -> list[Subject]:
    summary = log.summary
    own = {f"mmlu_{subject}": subject for subject in SUBJECTS}
    # A task of the user's own, such as one on local files, is known by its prompt's first line.
    tasks = sorted(own.keys() & log.files.keys() or _possible_subjects(log))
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


def _possible_subjects(log: Log) -> list[str]:
    """The tasks whose settings have MMLU's wording, or are not in the log."""
    configs = log.summary.configs
    wording = "multiple choice questions (with answers) about"
    return [task for task in log.files if task not in configs or wording in str(configs[task])]


def _check_against(summary: Summary, task: str, samples: Sequence[Sample], path: Path) -> None:
    """A file that has lost lines must not pass for the run that lm-eval reported."""
    summary.check_size(task, path, len(samples))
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
