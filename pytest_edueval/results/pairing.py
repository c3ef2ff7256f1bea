"""Finding the same question under another id, or in another benchmark."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.records import Key
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import ExportedRun, SavedRun


def partners_by_digest(
    old: Mapping[str, str | None], new: Mapping[str, str | None]
) -> dict[str, str]:
    """For each new id, the old id of the same question. It moves when a row is inserted."""
    partners = {id_: id_ for id_, digest in new.items() if digest and old.get(id_) == digest}
    free: dict[str, list[str]] = defaultdict(list)
    for id_, digest in old.items():
        if digest and id_ not in partners:
            free[digest].append(id_)
    left = {id_: digest for id_, digest in new.items() if digest and id_ not in partners}
    counts = Counter(left.values())
    # A digest leaves out an item's passage, so items that share one may yet differ.
    unique = {id_: each for id_, each in left.items() if counts[each] == len(free[each]) == 1}
    return partners | {id_: free[digest][0] for id_, digest in unique.items()}


def pair_benchmarks(a: SavedRun, first: str, b: SavedRun, second: str) -> tuple[SavedRun, SavedRun]:
    """Two benchmarks that ask the same questions, as two runs of the second, for `compare_runs`.

    `a` and `b` may be one run. Each of the results is named after the benchmark that it holds.
    """
    before, after = _lines_of(a, first), _lines_of(b, second)
    partners = partners_by_digest(_digests(before), _digests(after))
    if not partners:
        raise UsageError(
            f"{first} and {second} have no item with the same question, options and answer."
        )
    moved = {partners[key.id]: key for key in after if key.id in partners}
    lines: dict[Key, Line] = {}
    for key, line in before.items():
        partner = moved.get(key.id, Key(second, key.task, f"{first}:{key.id}"))
        own = partner._replace(sample=key.sample)
        lines[own] = {**line, "benchmark": second, "task": own.task, "id": own.id}
    outline = {**b.results["benchmarks"][second], "family": None, "test": ""}
    theirs = a.results["benchmarks"][first]
    settings = {key: theirs[key] for key in ("settings", "defaults") if key in theirs}
    return (
        _as_run(a, first, {**outline, **settings}, lines),
        _as_run(b, second, outline, after),
    )


def _lines_of(run: SavedRun, benchmark: str) -> dict[Key, Line]:
    names = [outline.name for outline in run.outlines]
    if benchmark not in names:
        raise UsageError(f"{run.path}: {unknown('benchmark', benchmark, names)}")
    return {key: line for key, line in run.lines.items() if key.benchmark == benchmark}


def _digests(lines: Mapping[Key, Line]) -> dict[str, str | None]:
    return {key.id: line.get("digest") for key, line in lines.items()}


def _as_run(
    run: SavedRun, benchmark: str, outline: dict[str, Any], lines: dict[Key, Line]
) -> SavedRun:
    """One benchmark of a run, under the name that `outline` has."""
    name = outline["name"]
    scores = {
        name + scope.removeprefix(benchmark): own
        for scope, own in run.results.get("scores", {}).items()
        if scope.partition("/")[0] == benchmark
    }
    plan = run.results.get("plan") or {}
    results = {
        **run.results,
        "name": benchmark,
        "benchmarks": {name: outline},
        "scores": scores,
        "gates": [],
        "plan": {**plan, "by_margins": [name] if benchmark in run.drawn_by_margins else []},
    }
    return ExportedRun(run.path, results, lines, {})
