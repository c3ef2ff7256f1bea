"""Several saved runs: opening them, their order, and which of them is the baseline."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pytest_edueval.core.errors import DataError
from pytest_edueval.report.overview import about_of
from pytest_edueval.results.loading import SavedRun, load_run

T = TypeVar("T")


def open_runs(paths: Iterable[Path]) -> list[SavedRun]:
    """Each run once, however often it is named, in the order of training."""
    runs = list({run.path.resolve(): run for run in map(load_run, paths)}.values())
    share_prompts(runs)
    return in_training_order(runs)


def share_prompts(runs: Iterable[SavedRun]) -> None:
    """Read the runs' items, and keep one copy of each prompt, as they are most of a run's size."""
    prompts: dict[str, str] = {}
    for run in runs:
        for line in run.lines.values():
            prompt = line.get("prompt")
            if isinstance(prompt, str):
                line["prompt"] = prompts.setdefault(prompt, prompt)


def in_training_order(runs: Iterable[SavedRun]) -> list[SavedRun]:
    """By step, else by the time at which they started."""
    # The start is saved to the second, so the time of the last write settles ties.
    by_time = sorted(runs, key=lambda run: (about_of(run).started or "", run.path.stat().st_mtime))
    return in_step_order(by_time, lambda run: about_of(run).step)


def in_step_order(values: Sequence[T], step_of: Callable[[T], int | None]) -> list[T]:
    """Sort those that have a step. The others keep their places."""
    places = [place for place, value in enumerate(values) if step_of(value) is not None]
    stepped = sorted((values[place] for place in places), key=lambda value: step_of(value) or 0)
    moved = dict(zip(places, stepped, strict=True))
    return [moved.get(place, value) for place, value in enumerate(values)]


def latest_run(runs: Sequence[SavedRun]) -> SavedRun:
    """The last that is not a rerun of another's missed items, if there is one."""
    return next((run for run in reversed(runs) if not run.rerun), runs[-1])


def usual_baseline(run: SavedRun, runs: Sequence[SavedRun]) -> SavedRun | None:
    """The one that judged the run's gates, if it can be found; or else the first other run."""
    others = [each for each in runs if each is not run]
    recorded = about_of(run).baseline
    if recorded:
        for other in sorted(others, key=lambda each: each.path.resolve() != recorded.path):
            if judged_the_gates(other, run):
                return other
        with suppress(DataError):
            in_place = load_run(recorded.path)
            if judged_the_gates(in_place, run):
                return in_place
    return min(others, key=lambda each: bool(each.bias), default=None)


def judged_the_gates(baseline: SavedRun, run: SavedRun) -> bool:
    """Whether `baseline` is the run, or an export of the run, that `run` recorded as its own."""
    about = about_of(run)
    if about.baseline is None or about.baseline.model != baseline.model:
        return False
    if about.baseline.name not in ("", baseline.name):
        return False
    # A served model has no fingerprint, so a later run under its name may be of other weights.
    is_later = (about_of(baseline).started or "") > (about.started or "")
    return baseline.model.fingerprint is not None or not is_later
