"""Responses from one of our saved runs."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from pytest_edueval.adaptive.responses import Origin, Responses, from_cells
from pytest_edueval.core.errors import DataError, suggest
from pytest_edueval.core.records import Outcome
from pytest_edueval.results.loading import load_run


def read_run(folder: Path, benchmark: str | None) -> Responses:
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
    if run.adaptive:
        note = f"{folder} is left out: its items were chosen adaptively, so they are no fair sample"
        return from_cells({}, notes=(note,))
    data = run.results["benchmarks"][benchmark].get("data", {})
    origin = Origin(
        (f"saved run {run.name}",),
        benchmark,
        {key: (value,) for key, value in outlines[benchmark].settings.items()},
        {task: (fingerprint,) for task, fingerprint in data.items()},
    )
    cells = {(run.name, item): fmean(each) for item, each in samples.items()}
    return from_cells(cells, concepts=concepts, origin=origin)
