"""The files that lm-evaluation-harness writes with `--log_samples`."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pytest_edueval.core.errors import DataError
from pytest_edueval.core.outline import Outline
from pytest_edueval.core.requests import Reply, TextScore, Turn
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.tables import read_records, read_text
from pytest_edueval.results.lines import Line
from pytest_edueval.results.shapes import damage

_STAMP = r"(?P<stamp>\d{4}-\d\d-\d\dT[\d.-]+?)"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_{_STAMP}\.jsonl(\.gz)?")
_RESULTS = re.compile(rf".+_{_STAMP}\.json")
_BOOLEANS = {"True": True, "False": False}  # as lm-eval writes NumPy's
_REMEDY = "Run lm_eval with --log_samples and --output_path."


@dataclass(frozen=True)
class Sample:
    """One multiple-choice document, as it was asked and scored."""

    row: int
    doc: dict[str, Any]
    prompt: str
    options: tuple[str, ...]
    logprobs: tuple[float, ...]
    target: str
    right: bool


@dataclass(frozen=True)
class Document:
    """One document of any task, as it was asked and scored."""

    number: int
    row: Any
    target: str
    turns: tuple[Turn, ...]
    filtered: Any
    """What the first filter made of the first request's responses."""
    values: dict[str, dict[str, Any]]
    """By filter, and then by metric."""


@dataclass(frozen=True)
class Command:
    """Those of lm-eval's arguments that its tasks' settings do not repeat."""

    limit: float | None = None
    fewshot_seed: int | None = 1234


@dataclass(frozen=True)
class Summary:
    """What is read of the results file. Its model arguments, which may hold a key, are not."""

    model_name: str | None = None
    model_source: str | None = None
    lm_eval_version: str | None = None
    date: float | None = None
    total_evaluation_time_seconds: float | None = None
    results: dict[str, dict[str, Any]] = field(default_factory=dict)
    sizes: dict[str, dict[str, int]] = field(default_factory=dict)
    """By task: its `original` number of documents, and the `effective` number that ran."""
    configs: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each task's settings, as they took effect."""
    group_subtasks: dict[str, list[str]] = field(default_factory=dict)
    higher_is_better: dict[str, dict[str, bool | None]] = field(default_factory=dict)
    config: Command = Command()
    system_instruction: str | None = None
    chat_template: Any = None
    fewshot_as_multiturn: bool | None = None

    def scores(self, name: str) -> dict[tuple[str, str], float]:
        """The finite scores of a task or a group, by metric and filter."""
        scores = {}
        for label, value in self.results.get(name, {}).items():
            key, comma, filter_name = label.rpartition(",")
            is_score = comma and not key.endswith("_stderr") and isinstance(value, int | float)
            if is_score and math.isfinite(value):
                scores[key, filter_name] = value
        return scores

    def check_size(self, task: str, path: Path, size: int) -> None:
        """A file that has lost lines must not pass for the run that lm-eval reported."""
        ran = self.sizes.get(task, {}).get("effective", size)
        if ran != size:
            raise DataError(f"{path} has {size:,} samples, but lm-eval ran {ran:,}.")


@dataclass(frozen=True)
class Log:
    """The files of one run."""

    files: dict[str, Path]
    """Each task's samples."""
    summary: Summary
    whole: bool = True
    """It was asked for as a run, and not as one of a run's tasks."""


@dataclass(frozen=True)
class Part:
    """One benchmark of a log, in the terms of a saved run."""

    outline: Outline
    tasks: Sequence[str]
    """lm-eval's names for them."""
    data: Mapping[str, str]
    """A fingerprint of each task."""
    lines: Sequence[Line]
    notes: Sequence[str] = ()
    reported: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """lm-eval's score for each of its tasks, by our names for the scope and the metric."""


def find_log(path: Path) -> Log:
    """`path` is a run's results file, a folder that holds one run, or one file of samples."""
    if not path.exists():
        raise DataError(missing_path(path.absolute()))
    if path.is_dir():
        return _only_log(path)
    if match := _RESULTS.fullmatch(path.name):
        if files := _runs_in(path.parent, "samples_*").get((path.parent, match["stamp"])):
            return Log(files, _read_summary(path))
        raise DataError(f"{path} has no samples_*.jsonl beside it. {_REMEDY}")
    if match := _SAMPLES.fullmatch(path.name):
        return Log({match["task"]: path}, _summary_in(path.parent, match["stamp"]), whole=False)
    return Log({path.stem: path}, Summary())


def read_samples(path: Path) -> list[Sample]:
    """A task's samples in the dataset's order, or none if it is not scored by its options."""
    records = read_records(path)
    if not records:
        raise DataError(f"{path} is empty.")
    if "filtered_resps" in records[0][1] and "acc" not in records[0][1]:
        return []
    samples: dict[int, Sample] = {}
    for where, record in records:
        with _reading(path, where, "multiple-choice sample"):
            sample = _sample(record)
        # On several devices, lm-eval pads the last batch with documents that have already run.
        if samples.setdefault(sample.row, sample).prompt != sample.prompt:
            raise DataError(f"{path}, {where}: two questions have the doc_id {sample.row}.")
    return [samples[row] for row in sorted(samples)]


def read_documents(log: Log, task: str) -> list[Document]:
    """A task's documents in the dataset's order. The log has a line for each under each filter."""
    path, reported = log.files[task], log.summary.scores(task)
    documents: dict[int, Document] = {}
    for where, record in read_records(path):
        with _reading(path, where, "sample"):
            document = _document(record, reported)
        known = documents.setdefault(document.number, document)
        if known.turns != document.turns and known.row != document.row:
            raise DataError(f"{path}, {where}: two questions have the doc_id {document.number}.")
        known.values.update(document.values | known.values)
    if not documents:
        raise DataError(f"{path} is empty.")
    log.summary.check_size(task, path, len(documents))
    filters = {name for document in documents.values() for name in document.values}
    for document in documents.values():
        if lost := filters - document.values.keys():
            raise DataError(f"{path} has no line for doc_id {document.number} under {min(lost)}.")
    return [documents[number] for number in sorted(documents)]


@contextmanager
def _reading(path: Path, where: str, what: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise DataError(
            f"{path}, {where}: no {error} key, so this is not lm-eval's sample. {_REMEDY}"
        ) from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise DataError(f"{path}, {where}: not a {what} ({error}).") from None


def _document(record: dict[str, Any], reported: Collection[tuple[str, str]]) -> Document:
    requests = zip(_arguments(record), record["resps"], strict=True)
    turns = tuple(turn for request, responses in requests for turn in _turns(request, responses))
    filters = {filter_name for _, filter_name in reported}
    # Older releases do not name the filter or the metrics on each line.
    filter_name = min(filters) if "filter" not in record and len(filters) == 1 else record["filter"]
    keys = record.get("metrics") or [key for key, _ in reported if key in record]
    return Document(
        int(record["doc_id"]),
        record["doc"],
        str(record["target"]),
        turns,
        record["filtered_resps"][0],
        {str(filter_name): {key: _BOOLEANS.get(str(record[key]), record[key]) for key in keys}},
    )


def _arguments(record: dict[str, Any]) -> list[list[Any]]:
    requests = record["arguments"]
    if not isinstance(requests, dict):
        return list(requests)
    in_order = (requests[f"gen_args_{n}"] for n in range(len(requests)))
    return [[each[f"arg_{n}"] for n in range(len(each))] for each in in_order]


def _turns(request: list[Any], responses: list[Any]) -> list[Turn]:
    if len(request) == 1:
        return [Turn("", TextScore(float(responses[0])), (str(request[0]),))]
    if isinstance(request[1], dict):
        return [Turn(str(request[0]), Reply(str(text))) for text in responses]
    logprob, is_greedy = responses[0]
    score = TextScore(float(logprob), str(is_greedy) == "True")
    return [Turn(str(request[0]), score, (str(request[1]),))]


def _sample(record: dict[str, Any]) -> Sample:
    requests = _arguments(record)
    logprobs = tuple(float(response[0]) for response in record["filtered_resps"])
    if len(logprobs) != len(requests) or any(map(math.isnan, logprobs)):
        raise ValueError("it needs a log-probability for each option")
    if (right := float(record["acc"])) not in (0, 1):
        raise ValueError(f"acc is {right}, not 0 or 1")
    return Sample(
        int(record["doc_id"]),
        dict(record["doc"]),
        str(requests[0][0]),
        tuple(str(option) for _, option in requests),
        logprobs,
        str(record["target"]),
        bool(right),
    )


def _only_log(folder: Path) -> Log:
    runs = _runs_in(folder, "**/samples_*")
    if not runs:
        raise DataError(f"{folder} holds no samples_*.jsonl. {_REMEDY}")
    if len(runs) > 1:
        newest, stamp = max(runs, key=lambda run: run[1])
        raise DataError(
            f"{folder} holds {len(runs)} runs. Name the results file of one; "
            f"the newest is {newest / f'results_{stamp}.json'}."
        )
    [(run, files)] = runs.items()
    return Log(files, _summary_in(*run))


def _runs_in(folder: Path, pattern: str) -> dict[tuple[Path, str], dict[str, Path]]:
    """The files of one run share a folder and a time stamp."""
    runs: dict[tuple[Path, str], dict[str, Path]] = defaultdict(dict)
    for path in sorted(folder.glob(pattern)):
        if match := _SAMPLES.fullmatch(path.name):
            runs[path.parent, match["stamp"]][match["task"]] = path
    return runs


def _summary_in(folder: Path, stamp: str) -> Summary:
    path = min(folder.glob(f"*_{stamp}.json"), default=None)
    return _read_summary(path) if path else Summary()


def _read_summary(path: Path) -> Summary:
    try:
        content = json.loads(read_text(path))
        sizes = content.get("n-samples", {})
        return TypeAdapter(Summary).validate_python({**content, "sizes": sizes})
    except ValidationError as error:
        raise DataError(f"{path} {damage(error)}") from None
    except (AttributeError, RecursionError, ValueError) as error:
        raise DataError(f"{path} is not lm-eval's results file ({error}).") from None
