"""The rows of one table: their scores, their ranks, and which ranks the data cannot settle."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from statistics import fmean

from pytest_edueval.report.changes import is_beyond_noise
from pytest_edueval.report.leaderboard.boards import Board, Column
from pytest_edueval.report.leaderboard.entrants import Entrant, paired_difference
from pytest_edueval.results.differences import Difference
from pytest_edueval.results.scores import Estimate
from pytest_edueval.results.setups import Setup, mismatches


@dataclass(frozen=True)
class Row:
    """One model in one table."""

    name: str
    scores: Mapping[Column, Estimate]
    basis: frozenset[object]
    """The parts, or the tasks, that its main score is taken over."""
    entrant: Entrant | None
    """None for a published row."""
    rank: int | None = None
    tied_with: tuple[int, ...] = ()
    """The ranks of the rows that it cannot be told from."""
    paired: Mapping[str, Difference] = field(default_factory=dict)
    """The change to it from each ranked row, by name, that answered the same items."""
    unlike: tuple[str, ...] = ()
    """How its settings, data or judge differ from those of most rows."""
    lacks: int = 0
    """How many items it has fewer than the fullest run, if it is no random sample."""


def rows_of(
    board: Board, entrants: Sequence[Entrant], published: Mapping[str, Mapping[Column, float]]
) -> list[Row]:
    """Best first. Scores over different tasks do not compare, so only the fullest have a rank."""
    rows = [_measured(board, entrant) for entrant in entrants]
    rows += [_published(board, name, scores) for name, scores in published.items()]
    rows = [row for row in rows if row.scores]
    sign = -1 if board.main.metric.better == "higher" else 1

    def standing(row: Row) -> float:
        return round(sign * row.scores[board.main].value, 9) if row.basis else math.inf

    rows = _with_setups_compared(board, sorted(rows, key=standing))
    bases = Counter(row.basis for row in rows if row.basis)
    fullest = max(bases, key=lambda basis: (len(basis), bases[basis]), default=None)
    rows = _with_missing_items(board, rows, fullest)
    ranked = [row for row in rows if row.basis == fullest and not row.lacks]
    ranks = [1 + sum(standing(other) < standing(row) for other in ranked) for row in ranked]
    margins = [_margins(row.scores[board.main]) for row in rows if row.entrant and row.basis]
    # A published score has no interval. It is lent that of the most precise run beside it.
    lent = min(map(max, margins), default=0.0)
    ties: list[set[int]] = [set() for _ in ranked]
    paired: list[dict[str, Difference]] = [{} for _ in ranked]
    for first, second in combinations(range(len(ranked)), 2):
        found = _paired(board, ranked[first], ranked[second])
        if found:
            paired[second][ranked[first].name] = found
            paired[first][ranked[second].name] = _reversed(found)
        apart = (
            is_beyond_noise(found) if found else _apart(board, ranked[first], ranked[second], lent)
        )
        if not apart:
            ties[first].add(ranks[second])
            ties[second].add(ranks[first])
    return [
        replace(row, rank=ranks[place], tied_with=tuple(sorted(ties[place])), paired=paired[place])
        for place, row in enumerate(ranked)
    ] + [row for row in rows if row.basis != fullest or row.lacks]


def _with_missing_items(board: Board, rows: Sequence[Row], basis: object) -> list[Row]:
    """Items that ended in an error, or that a replayed file lacks, may be the hard ones."""
    counts = {
        row.name: row.entrant.scores[board.main.scope].n
        for row in rows
        if row.entrant and row.basis == basis and not (row.unlike or row.entrant.is_sample)
    }
    most = max(counts.values(), default=0)
    return [replace(row, lacks=most - counts.get(row.name, most)) for row in rows]


def _with_setups_compared(board: Board, rows: Sequence[Row]) -> list[Row]:
    """Say how each run's setup differs from the commonest setup of the same benchmark."""
    setups = [
        (place, run.setup(row.name))
        for place, row in enumerate(rows)
        for run in (row.entrant.runs if row.entrant else ())
    ]
    unlike: list[list[str]] = [[] for _ in rows]
    for benchmark in dict.fromkeys(benchmark for benchmark, _ in board.scope.tasks):
        having = [(place, setup) for place, setup in setups if benchmark in setup.outlines]
        alike: list[list[Setup]] = []
        for _, setup in having:
            group = next(
                (each for each in alike if not _mismatches(each[0], setup, benchmark)), None
            )
            if group is None:
                alike.append([setup])
            else:
                group.append(setup)
        for place, setup in having:
            unlike[place] += _mismatches(max(alike, key=len)[0], setup, benchmark)
    return [replace(row, unlike=tuple(own)) for row, own in zip(rows, unlike, strict=True)]


def _mismatches(usual: Setup, other: Setup, benchmark: str) -> list[str]:
    return mismatches(usual, other, {(benchmark, task) for task in other.data[benchmark]})


def _measured(board: Board, entrant: Entrant) -> Row:
    scores = {
        column: own[column.metric.name]
        for column in (board.main, *board.columns)
        if (own := entrant.scores.get(column.scope)) and column.metric.name in own.metrics
    }
    if board.main not in scores:
        return Row(entrant.name, scores, frozenset(), entrant)
    basis = scores.keys() & board.parts or entrant.tasks_of(board.scope.name)
    return Row(entrant.name, scores, frozenset(basis), entrant)


def _published(board: Board, name: str, values: Mapping[Column, float]) -> Row:
    """A published average stands as it is. A missing one is the mean of the parts given."""
    scores = {column: Estimate(value, None, None, 0) for column, value in values.items()}
    if board.main in scores:
        return Row(name, scores, frozenset(board.parts) or _every_task(board), None)
    if parts := [part for part in board.parts if part in values]:
        scores[board.main] = Estimate(fmean(values[part] for part in parts), None, None, 0)
    return Row(name, scores, frozenset(parts), None)


def _every_task(board: Board) -> frozenset[object]:
    return frozenset(name for name, task in board.scope.tasks.items() if task.size != 0)


def _margins(score: Estimate) -> tuple[float, float]:
    below = math.inf if score.low is None else score.value - score.low
    return below, math.inf if score.high is None else score.high - score.value


def _paired(board: Board, first: Row, second: Row) -> Difference | None:
    """None unless the two rows can be paired, and their difference has an interval."""
    if not (first.entrant and second.entrant):
        return None
    main = board.main
    found = paired_difference(first.entrant, second.entrant, main.scope, main.metric.name)
    return found if found and found.low is not None and found.high is not None else None


def _reversed(found: Difference) -> Difference:
    assert found.low is not None
    assert found.high is not None
    return Difference(
        found.b, found.a, -found.high, -found.low, found.n, p_two_sided=found.p_two_sided
    )


def _apart(board: Board, first: Row, second: Row, lent: float) -> bool:
    """Whether the 95% interval of the difference of two independent scores leaves out 0."""
    main = board.main
    lower, upper = sorted((first, second), key=lambda row: row.scores[main].value)
    # For independent scores, the distances to the facing bounds add in quadrature (Newcombe).
    reach = math.hypot(
        _margins(lower.scores[main])[1] if lower.entrant else lent,
        _margins(upper.scores[main])[0] if upper.entrant else lent,
    )
    return upper.scores[main].value - lower.scores[main].value > reach
