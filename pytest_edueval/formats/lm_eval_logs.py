"""The files that lm-evaluation-harness writes with `--log_samples`."""

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.tables import read_records, read_text
from pytest_edueval.results.shapes import damage

_STAMP = r"(?P<stamp>\d{4}-\d\d-\d\dT[\d.-]+?)"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_{_STAMP}\.jsonl(\.gz)?")
_RESULTS = re.compile(rf".+_{_STAMP}\.json")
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


@dataclass(frozen=True)
class Log:
    files: dict[str, Path]
    """Each task's samples."""
    summary: Summary
    whole: bool = True
    """It was asked for as a run, and not as one of a run's tasks."""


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
        try:
            sample = _sample(record)
        except KeyError as error:
            raise DataError(
                f"{path}, {where}: no {error} key, so this is not lm-eval's sample. {_REMEDY}"
            ) from None
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise DataError(f"{path}, {where}: not a multiple-choice sample ({error}).") from None
        # On several devices, lm-eval pads the last batch with documents that have already run.
        if samples.setdefault(sample.row, sample).prompt != sample.prompt:
            raise DataError(f"{path}, {where}: two questions have the doc_id {sample.row}.")
    return [samples[row] for row in sorted(samples)]


def _sample(record: dict[str, Any]) -> Sample:
    requests = record["arguments"]
    if isinstance(requests, dict):
        in_order = (requests[f"gen_args_{n}"] for n in range(len(requests)))
        requests = [(each["arg_0"], each["arg_1"]) for each in in_order]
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
