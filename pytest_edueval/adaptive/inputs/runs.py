"""Responses from one of our saved runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from pytest_edueval.adaptive.responses import Origin, Responses, from_cells
from pytest_edueval.core.errors import DataError, suggest
from pytest_edueval.core.records import Outcome
from pytest_edueval.results.loading import load_run


def model_names(folders: Iterable[Path]) -> dict[Path, str]:
    """Checkpoints that were saved to one path share a name, and their weights tell them apart."""
    runs = {folder: load_run(folder) for folder in folders}
    names = Counter(name for name, _ in {(r.name, r.weights) for r in runs.values() if r.weights})
    return {
        folder: f"{run.name} ({run.weights[:8]})"
        if run.weights and names[run.name] > 1
        else run.name
        for folder, run in runs.items()
    }


def read_run(folder: Path, model: str, benchmark: str | None) -> Responses:
    run = load_run(folder)
    outlines = {outline.name: outline for outline in run.outlines}
    if benchmark is None and len(outlines) == 1:
        (benchmark,) = outlines
    if benchmark is None or benchmark not in outlines:
        problem = f"does not hold {benchmark}" if benchmark else "needs --benchmark"
        raise DataError(f"the run {folder} {problem}. {suggest(benchmark or '', outlines)}")
    samples: dict[str, list[bool]] = defaultdict(list)
    concepts = {}
    for key, record in run.records.items():
        if key.benchmark == benchmark and record.outcome not in (Outcome.ERROR, Outcome.SCORED):
            samples[key.id].append(record.outcome is Outcome.RIGHT)
            concepts[key.id] = (key.task,)
    if not samples:
        raise DataError(f"the run {folder} has no item of {benchmark} that is right or wrong.")
    if run.bias:
        note = f"{folder} is left out: it {run.bias}, so they are no fair sample"
        return from_cells({}, notes=(note,))
    origin = Origin(
        (f"saved run {model}",),
        benchmark,
        {key: (value,) for key, value in outlines[benchmark].settings.items()},
        {task: (fingerprint,) for task, fingerprint in run.data[benchmark].items()},
    )
    cells = {(model, item): fmean(each) for item, each in samples.items()}
    return from_cells(cells, concepts=concepts, origin=origin)
