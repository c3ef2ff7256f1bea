"""The table of scores that ends a run."""

from collections.abc import Collection, Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from pytest_edueval.core.outline import Scope
from pytest_edueval.report.text import interval_text, printable, value_text
from pytest_edueval.results.scores import ScopeScores

_RATES = ("no_answer", "cut_off")
_MOST_TASKS = 24
_DEPTH = {"family": -1, "benchmark": 0, "group": 1, "task": 2, "breakdown": 3}


def scopes_to_show(
    scopes: Mapping[str, Scope], scores: Mapping[str, ScopeScores], always: Collection[str]
) -> list[Scope]:
    """Leave out what repeats a narrower scope's numbers, and tasks when there are many."""
    plain = [scopes[name] for name in scores if not (scopes[name].facet or scopes[name].alias)]
    ran = {task for scope in plain if len(scope.tasks) == 1 for task in scope.tasks}
    narrowest: dict[frozenset[tuple[str, str]], Scope] = {}
    for scope in sorted(plain, key=lambda scope: -_DEPTH[scope.kind]):
        tasks = frozenset(scope.tasks.keys() & ran)
        if tasks not in narrowest or (scope.kind == "benchmark" and len(tasks) > 1):
            narrowest[tasks] = scope
    kept = {scope.name for scope in narrowest.values() if not _is_detail(scope, ran)}
    first = {benchmark: None for name in scores for benchmark, _ in scopes[name].tasks}
    return sorted(
        (scopes[name] for name in scores if name in kept or name in always),
        key=lambda s: (list(first).index(next(iter(s.tasks))[0]), _DEPTH[s.kind], s.name),
    )


def _is_detail(scope: Scope, ran: Collection[tuple[str, str]]) -> bool:
    if scope.kind == "group":
        return scope.name.count("/") > 1
    benchmark = next(iter(scope.tasks))[0]
    return scope.kind == "task" and sum(name == benchmark for name, _ in ran) > _MOST_TASKS


def score_table(shown: list[Scope], scores: Mapping[str, ScopeScores]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    lost = [
        count
        for count in ("errors", "skipped", "unfinished")
        if any(getattr(scores[scope.name], count) for scope in shown)
    ]
    for title in ("scope", "n", "metric", "value", "95% interval", *_RATES, *lost):
        table.add_column(title, justify="left" if title in ("scope", "metric") else "right")
    for scope in shown:
        own, metrics = scores[scope.name], scope.metrics
        names = [
            name
            for name in own.metrics
            if name not in _RATES and (name != "macro_accuracy" or _tasks_differ(scope, own))
        ]
        rows = [
            [
                Text(f"{own[name].n:,}"),
                Text(printable(name)),
                Text(value_text(own[name].value, metrics.get(name)), style="bold"),
                Text(interval_text(own[name], metrics.get(name)), style="dim"),
            ]
            for name in names
        ] or [[Text(f"{own.n:,}"), Text(), Text(), Text()]]
        rates = [f"{own[rate].value:.1%}" if rate in own.metrics else "" for rate in _RATES]
        counts = [Text(f"{getattr(own, count) or ''}", style="red") for count in lost]
        table.add_row(Text(printable(scope.name)), *rows[0], *rates, *counts)
        for row in rows[1:]:
            table.add_row("", *row)
    return table


def _tasks_differ(scope: Scope, own: ScopeScores) -> bool:
    return scope.kind == "benchmark" and own["macro_accuracy"].value != own["accuracy"].value
