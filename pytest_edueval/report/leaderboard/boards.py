"""Which tables a leaderboard has, and their columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_edueval.core.metrics import ACCURACY, Metric
from pytest_edueval.core.outline import Scope, scopes_of
from pytest_edueval.report.leaderboard.entrants import Entrant
from pytest_edueval.report.scopes import headline, is_merit, main_groups, short_name

_MOST_COLUMNS = 24


@dataclass(frozen=True)
class Column:
    label: str
    scope: str
    metric: Metric
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Board:
    scope: Scope
    main: Column
    """What the rows are ranked by."""
    columns: tuple[Column, ...]
    parts: tuple[Column, ...] = ()
    """Those of the columns whose mean is `main`, if it is an average."""


def boards_of(entrants: Sequence[Entrant]) -> Iterator[Board]:
    """A family with an average is one table, if several of its members ran."""
    outlines = {o.name: o for each in entrants for run in each.runs for o in run.outlines}
    scopes = scopes_of(outlines.values())
    measured: dict[str, dict[str, None]] = {}
    for scored, own in (pair for each in entrants for pair in each.scores.items()):
        measured.setdefault(scored, {}).update(dict.fromkeys(own.metrics))
    covered: set[str] = set()
    for scope in (scope for name, scope in scopes.items() if name in measured):
        name = headline(scope, measured[scope.name])
        members = {benchmark for benchmark, _ in scope.tasks}
        if name is None:
            continue
        if scope.kind == "family" and name in scope.averages and len(members) > 1:
            covered |= members
            family = outlines[min(members)].family
            yield _averaged(scope, name, family.members if family else (), scopes)
        elif scope.kind != "benchmark" or scope.name in covered:
            continue
        elif name in scope.averages:
            tasks = [outlines[benchmark].task_scope(task) for benchmark, task in scope.tasks]
            yield _averaged(scope, name, tasks, scopes)
        elif name not in scope.metrics or is_merit(scope.metrics[name]):
            yield _plain(scope, name, scopes, measured)


def _averaged(top: Scope, name: str, members: Sequence[str], scopes: Mapping[str, Scope]) -> Board:
    """A column for each part of the average, and for each member that stays out of it."""
    parts = [_column(top, scope, metric, scopes) for scope, metric in top.averages[name].parts]
    columns: list[Column] = []
    for member in members:
        own = [part for part in parts if f"{part.scope}/".startswith(f"{member}/")]
        columns += own or [_column(top, member, None, scopes)]
    main = Column(name, top.name, Metric(name))
    return Board(top, main, tuple(dict.fromkeys([*columns, *parts])), tuple(parts))


def _plain(
    top: Scope, name: str, scopes: Mapping[str, Scope], measured: Mapping[str, object]
) -> Board:
    tasks = [s for s in scopes.values() if s.kind == "task" and s.tasks.keys() <= top.tasks.keys()]
    below = main_groups(top.name, scopes) or [task for task in tasks if not task.alias]
    columns = [_column(top, scope.name, name, scopes) for scope in below if scope.name in measured]
    main = Column(name, top.name, _column(top, top.name, name, scopes).metric)
    return Board(top, main, tuple(columns) if len(columns) <= _MOST_COLUMNS else ())


def _column(top: Scope, name: str, metric: str | None, scopes: Mapping[str, Scope]) -> Column:
    """Without `metric`, the scope's headline. No run need have the scope."""
    if (scope := scopes.get(name)) is None:
        return Column(name, name, Metric(metric or ACCURACY.name))
    metric = metric or headline(scope, scope.metrics) or ACCURACY.name
    aliases = next(iter(scope.tasks.values())).aliases if scope.kind == "task" else ()
    return Column(
        name if top.kind == "family" else short_name(scope),
        name,
        scope.metrics.get(metric) or Metric(metric, low=None, high=None),
        aliases,
    )
