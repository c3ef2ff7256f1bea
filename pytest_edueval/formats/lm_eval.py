"""Turning a log of lm-evaluation-harness into a saved run, without lm-eval or its data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import DataError, some
from pytest_edueval.formats.lm_eval_logs import Log, Part, Summary, find_log
from pytest_edueval.formats.lm_eval_mmlu import read_mmlu
from pytest_edueval.formats.lm_eval_tasks import read_tasks
from pytest_edueval.results.lines import Line, record_of
from pytest_edueval.results.run import Manifest, Run
from pytest_edueval.results.saved import RunWriter


@dataclass(frozen=True)
class Imported:
    """A run that was made from a log, and is not saved yet."""

    run: Run
    lines: Sequence[Line]
    summary: Summary


def read_run(
    path: Path, name: str | None = None, benchmark: str | None = None, *, as_tasks: bool = False
) -> Imported:
    """Read a log. Raises `DataError` if it is damaged.

    Args:
        path: A run's results file, a folder that holds one run, or one file of samples.
        name: The run's display name.
        benchmark: The name for what the log holds, in place of lm-eval's.
        as_tasks: MMLU's tasks stay lm-eval's, and do not become the built-in `mmlu`.
    """
    log = find_log(path)
    parts, notes = _parts(path, log, benchmark, as_tasks)
    lines = [line for part in parts for line in part.lines]
    manifest = Manifest(
        outlines=tuple(part.outline for part in parts),
        keys=tuple(record_of(line).key for line in lines),
        data={part.outline.name: part.data for part in parts},
        gates=(),
        require_complete=False,
        seed=0,
        limit=None,
        notes=(*notes, *(note for part in parts for note in part.notes)),
    )
    summary = log.summary
    model = summary.model_name or path.resolve().stem
    info = ModelInfo(f"lm-eval:{model}", {"engine": summary.model_source}, name=model)
    run = Run(name or info.spec, manifest, info, status="finished")
    run.started = summary.date or run.started
    reported = {place: value for part in parts for place, value in part.reported.items()}
    run.aggregator = lambda outline, task, metric, _: reported[outline.task_scope(task), metric]
    for line in lines:
        run.add(line)
    _check_scores(path, run, reported)
    return Imported(run, lines, summary)


def save(imported: Imported, folder: Path) -> None:
    """Write it as any run is saved."""
    run, summary = imported.run, imported.summary
    results = run.to_json(run.results())
    results["versions"] = {"lm-eval": summary.lm_eval_version}
    results["seconds"] = summary.total_evaluation_time_seconds
    writer = RunWriter(folder, results | {"status": "running"})
    for line in imported.lines:
        writer.add(line)
    writer.finish(results)


def _parts(
    path: Path, log: Log, benchmark: str | None, as_tasks: bool
) -> tuple[list[Part], list[str]]:
    """The log's benchmarks, and a note on any task that is left out."""
    ran = log.summary.sizes.keys() | log.summary.configs.keys()
    if log.whole and (lost := sorted(ran - log.files.keys())):
        raise DataError(f"the log lists {some(lost)}, but has no samples_{lost[0]}_*.jsonl.")
    mmlu = None if as_tasks else read_mmlu(log, benchmark or "mmlu")
    others = [task for task in log.files if not (mmlu and task in mmlu.tasks)]
    described = [task for task in others if task in log.summary.configs]
    parts = read_tasks(log, described, None if mmlu else benchmark)
    if not (mmlu or parts):
        raise DataError(
            f"{path} needs lm-eval's results_*.json beside it, which says how {some(others)} ran."
        )
    if mmlu and any(part.outline.name == mmlu.outline.name for part in parts):
        raise DataError(f"{path} has other tasks in its group {mmlu.outline.name}. Add --tasks.")
    left = [task for task in others if task not in described]
    notes = [f"not imported, since the results file does not describe them: {some(left)}"]
    return [mmlu, *parts] if mmlu else parts, notes if left else []


def _check_scores(path: Path, run: Run, reported: dict[tuple[str, str], float]) -> None:
    """Samples that were edited must not pass for the run that lm-eval reported."""
    scores = run.results().scores
    for (scope, name), theirs in reported.items():
        ours = scores[scope].metrics.get(name)
        if ours and not math.isclose(ours.value, theirs, rel_tol=1e-6, abs_tol=1e-9):
            raise DataError(
                f"the samples in {path} give {scope}.{name} = {ours.value:.4f}, but lm-eval "
                f"reported {theirs:.4f}."
            )
