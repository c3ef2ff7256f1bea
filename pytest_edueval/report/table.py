"""The table of scores that ends a run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from math import isclose

from rich.text import Text

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import some
from pytest_edueval.core.metrics import ABILITY, MACRO_ACCURACY
from pytest_edueval.core.outline import Scope
from pytest_edueval.report.grid import Cell, Grid, screen_width, terminal_table
from pytest_edueval.report.scopes import (
    RATES,
    benchmark_of,
    headline,
    in_tree_order,
    is_side_view,
    is_uniform,
)
from pytest_edueval.report.text import counted, estimate_text, interval_text
from pytest_edueval.results.scores import ScopeScores, repeats_a_member
from pytest_edueval.results.tallies import TaskName

ESTIMATED = "~ marks an estimate for the whole scope, from the items that ran"
_ADAPTIVE = (
    "an adaptive test asks the items that tell most about this model, and estimates the accuracy "
    "on all items from its answers. The share of them that it got right is not a score",
    "ability is the model's place among those of the item bank, in standard deviations from their "
    "mean. It compares only within one bank",
)
_LOST = ("errors", "skipped", "unfinished")
_MOST_TASKS = 24
_DEPTH = {"family": -1, "benchmark": 0, "group": 1, "task": 2, "breakdown": 3}


def scopes_to_show(
    scopes: Mapping[str, Scope], scores: Collection[str], always: Collection[str] = ()
) -> list[Scope]:
    """Leave out what repeats a narrower scope's numbers, and tasks when there are many."""
    scored = in_tree_order(scores, scopes)
    plain = [scope for scope in scored if not (is_side_view(scope) or scope.alias)]
    ran = {task for scope in plain if len(scope.tasks) == 1 for task in scope.tasks}
    narrowest: dict[frozenset[tuple[str, str]], Scope] = {}
    for scope in sorted(plain, key=lambda scope: -_DEPTH[scope.kind]):
        tasks = frozenset(task for task in scope.tasks if task in ran)
        if tasks not in narrowest or (scope.kind == "benchmark" and len(tasks) > 1):
            narrowest[tasks] = scope
    tasks_run = Counter(benchmark for benchmark, _ in ran)
    kept = {
        scope.name
        for scope in narrowest.values()
        if scope.kind != "task" or tasks_run[benchmark_of(scope)] <= _MOST_TASKS
    }
    # Asking for everything does not ask for the same items again under another name.
    everything = len(always) >= len(scored)
    repeats = {s.name for s in scored if everything and (s.alias or repeats_a_member(s, scores))}
    return [s for s in scored if s.name in kept or (s.name in always and s.name not in repeats)]


class MetricChoice:
    """Which metrics a table shows for each scope. Make one for the table, and call `of` for a row.

    Every scope shows its headline. The other metrics stand once, in the widest scope whose tasks
    all have them.
    """

    def __init__(self, shown: Iterable[Scope]) -> None:
        self._uniform_around: dict[TaskName, list[Scope]] = defaultdict(list)
        for scope in shown:
            if scope.kind != "family" and is_uniform(scope):
                for task in scope.tasks:
                    self._uniform_around[task].append(scope)

    def of(self, scope: Scope, measured: Mapping[str, float]) -> list[str]:
        """The names to show, among the metrics that were `measured` in the scope."""
        first = headline(scope, measured)
        if first is None:
            return []
        if is_uniform(scope) and scope.kind != "family" and not self._is_covered(scope):
            details = {metric.name for metric in scope.metrics.values() if metric.detail}
            others = [name for name in measured if name not in (*RATES, *details)]
            macro = MACRO_ACCURACY.name
            repeats = isclose(measured.get(macro, 0), measured.get("accuracy", 0))
            if scope.kind != "benchmark" or repeats:
                others = [name for name in others if name != macro]
        else:
            others = ["accuracy"] if scope.kind == "benchmark" and "accuracy" in measured else []
        return list(dict.fromkeys([first, *others]))

    def _is_covered(self, scope: Scope) -> bool:
        return any(
            _DEPTH[wider.kind] < _DEPTH[scope.kind] and wider.tasks.keys() >= scope.tasks.keys()
            for wider in self._uniform_around[next(iter(scope.tasks))]
        )


def values_of(scores: ScopeScores) -> dict[str, float]:
    """The value of each metric."""
    return {name: each.value for name, each in scores.metrics.items()}


def score_grid(
    shown: Sequence[Scope],
    scores: Mapping[str, ScopeScores],
    in_full: Collection[str] = (),
    gated: Mapping[str, Sequence[str]] | None = None,
) -> Grid:
    """The scopes `in_full` show every metric, and any scope those of its own that are `gated`.

    A rate or a count that is always 0 is left out.
    """
    rates = [
        rate
        for rate in RATES
        if any(rate in scores[s.name].metrics and scores[s.name][rate].value for s in shown)
    ]
    choice, rows = MetricChoice(shown), []
    for scope in shown:
        own = scores[scope.name]
        names = choice.of(scope, values_of(own))
        if scope.name in in_full:
            names += [name for name in own.metrics if name != MACRO_ACCURACY.name]
        names += [name for name in (gated or {}).get(scope.name, ()) if name in own.metrics]
        names = [name for name in dict.fromkeys(names) if name not in RATES]
        label = Cell(scope.name, "" if scope.kind in ("task", "breakdown") else "bold")
        tail = [Cell(f"{own[rate].value:.1%}" if rate in own.metrics else "") for rate in rates]
        tail += [Cell(f"{getattr(own, count) or ''}", "red") for count in _LOST]
        for cells in list(_metric_cells(scope, own, names)) or [[Cell(f"{own.n:,}"), *_blank(3)]]:
            rows.append([label, *cells, *tail])
            label, tail = Cell(), _blank(len(tail))
    header = ("scope", "n", "metric", "value", "95% interval", *rates, *_LOST)
    return Grid(header, rows, frozenset({0, 2})).without_empty_columns()


def score_table(
    shown: Sequence[Scope],
    scores: Mapping[str, ScopeScores],
    in_full: Collection[str] = (),
    gated: Mapping[str, Sequence[str]] | None = None,
) -> Text:
    """The `score_grid`, laid out for this terminal."""
    if not shown:
        return Text()
    grid = score_grid(shown, scores, in_full, gated)
    table = terminal_table(grid, screen_width())
    if any(cell.text.startswith("~") for row in grid.rows for cell in row):
        table.append(f"\n{ESTIMATED}", "dim")
    return table


def score_remarks(
    scopes: Mapping[str, Scope],
    scores: Mapping[str, ScopeScores],
    judge: ModelInfo | None,
    skip_reasons: Mapping[str, int] | None = None,
) -> Iterator[str]:
    """What a reader needs beside any table of these scores: its marks, and its skipped items."""
    if any(each.estimated for own in scores.values() for each in own.metrics.values()):
        yield ESTIMATED
    abilities = (own.metrics.get(ABILITY.name) for own in scores.values())
    if any(ability and ability.estimated for ability in abilities):
        yield from _ADAPTIVE
    for reason, count in (skip_reasons or {}).items():
        yield f"{counted(count, 'item')} skipped: {reason}"
    if not skip_reasons:
        yield from _likely_skip_reasons(scopes, scores, judge)


def _likely_skip_reasons(
    scopes: Mapping[str, Scope], scores: Mapping[str, ScopeScores], judge: ModelInfo | None
) -> Iterator[str]:
    """For a run that saved no reasons."""
    skipped: dict[str, dict[str, int]] = defaultdict(dict)
    for name, own in scores.items():
        scope = scopes.get(name)
        if not (scope and own.skipped) or scope.alias or len(scope.tasks) > 1:
            continue
        [((benchmark, _), task)] = scope.tasks.items()
        if scope.kind == "task" or name == task.name == benchmark:
            unjudged = task.needs_judge and judge is None
            reason = "they need a judge, and --edueval-judge named none"
            skipped[reason if unjudged else "their test skipped them"][name] = own.skipped
    for reason, counts in skipped.items():
        yield f"{counted(sum(counts.values()), 'item')} of {some(counts)} skipped: {reason}"


def _metric_cells(scope: Scope, own: ScopeScores, names: Sequence[str]) -> Iterator[list[Cell]]:
    for name in names:
        estimate, metric = own[name], scope.metrics.get(name)
        yield [
            Cell(f"{estimate.n:,}"),
            Cell(name),
            Cell(estimate_text(estimate, metric), "bold"),
            Cell(interval_text(estimate, metric), "dim"),
        ]


def _blank(cells: int) -> list[Cell]:
    return [Cell()] * cells
