"""A leaderboard's tables and remarks, and the same as rows for a CSV file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from pytest_edueval.core.errors import some
from pytest_edueval.report.changes import NOISE
from pytest_edueval.report.document import Block, Heading, Remarks
from pytest_edueval.report.grid import Cell, Grid, split_to_fit
from pytest_edueval.report.leaderboard.boards import Board, Column, boards_of
from pytest_edueval.report.leaderboard.entrants import Entrant, entrants_of
from pytest_edueval.report.leaderboard.published import Published, read_published
from pytest_edueval.report.leaderboard.ranking import Row, rows_of
from pytest_edueval.report.table import ESTIMATED
from pytest_edueval.report.text import counted, estimate_text, interval_text
from pytest_edueval.results.loading import SavedRun

_TIED = "= marks a rank that is not distinguishable, at 95%, from those under 'tied with'"
_UNLIKE = "† marks a run with other settings, data or judge, so part of any gap is not the model's"


@dataclass(frozen=True)
class Standings:
    """One table of a leaderboard."""

    board: Board
    rows: Sequence[Row]

    @property
    def columns(self) -> list[Column]:
        """Those in which some row has a score."""
        return [each for each in self.board.columns if any(each in row.scores for row in self.rows)]


@dataclass(frozen=True)
class Leaderboard:
    """Several runs, ranked. `leaderboard_of` makes it."""

    entrants: Sequence[Entrant]
    """In the order in which their runs were given."""
    tables: Sequence[Standings]
    notes: tuple[str, ...]

    def blocks(self, width: int | None = None, *, named: bool = False) -> Iterator[Block]:
        """Every table, and the notes. The arguments are those of `blocks_of`."""
        for standings in self.tables:
            yield from blocks_of(standings, width, named=named)
        yield Remarks(self.notes)


def leaderboard_of(runs: Sequence[SavedRun], published_file: Path | None = None) -> Leaderboard:
    """Rank the runs, and the published scores in a CSV file beside them."""
    entrants = entrants_of([run for run in runs if not run.rerun])
    boards = list(boards_of(entrants))
    published = Published({})
    if published_file and boards:
        published = read_published(published_file, boards)
    tables = [
        Standings(board, rows_of(board, entrants, published.scores.get(board.scope.name, {})))
        for board in boards
    ]
    listed = {row.name for standings in tables for row in standings.rows if row.entrant}
    notes = (
        *(f"{run.path} is left out: it {run.bias}" for run in runs if run.rerun),
        *(f"{each.name} has no score to list" for each in entrants if each.name not in listed),
        *published.notes,
    )
    return Leaderboard(entrants, tables, notes)


def blocks_of(standings: Standings, width: int | None, *, named: bool = False) -> Iterator[Block]:
    """With a `width`, columns that do not fit continue in further tables.

    `named` adds its name to the heading of a task that is known by a number.
    """
    board, columns = standings.board, standings.columns
    header = ["model", "rank", "tied with", board.main.label, "95% interval"]
    for column in columns:
        words = [column.label, *(column.aliases[:1] if named else ())]
        header.append(" ".join(words if column.metric.is_rate else [*words, column.metric.name]))
    rows = [_cells(row, board, columns) for row in standings.rows]
    grid = Grid(header, rows).without_empty_columns()
    yield Heading(board.scope.name + (" (rates in %)" if board.main.metric.is_rate else ""))
    yield from split_to_fit(grid, width) if width else [grid]
    legend = [_TIED] if any(row.tied_with for row in standings.rows) else []
    if any(row.paired and row.tied_with for row in standings.rows):
        legend += ["Runs of the same items are tied if the change between them is noise.", NOISE]
    yield Remarks((*legend, *remarks_on(standings)))


def remarks_on(standings: Standings) -> Iterator[str]:
    """What keeps the rows of a table from being strictly comparable."""
    board, rows = standings.board, standings.rows
    if any(score.estimated for row in rows for score in row.scores.values()):
        yield ESTIMATED
    if apart := [c.label for c in standings.columns if board.parts and c not in board.parts]:
        yield f"not in the {board.main.label}: {', '.join(apart)}"
    shortfalls: dict[str, list[str]] = {}
    for row in rows:
        if shortfall := "; ".join(_shortfalls(board, row)):
            shortfalls.setdefault(shortfall, []).append(_label(row))
    for shortfall, names in shortfalls.items():
        yield f"{'every row' if len(names) == len(rows) > 1 else some(names)}: {shortfall}"
    if any(row.unlike for row in rows):
        yield _UNLIKE
    for row in rows:
        yield from row.unlike


def csv_rows(tables: Sequence[Standings]) -> Iterator[Sequence[object]]:
    """One header for all tables. Rates are percentages, as `--published` reads them."""
    labels = {c.label: None for each in tables for c in (each.board.main, *each.columns)}
    yield ("benchmark", "model", "source", "rank", "tied with", *labels, "low", "high")
    for standings in tables:
        main = standings.board.main
        for row in standings.rows:
            values = {c.label: _number(score.value, c) for c, score in row.scores.items()}
            score = row.scores.get(main)
            yield (
                standings.board.scope.name,
                row.name,
                "run" if row.entrant else "published",
                row.rank,
                " ".join(map(str, row.tied_with)),
                *map(values.get, labels),
                *(
                    _number(end, main)
                    for end in ((score.low, score.high) if score else (None, None))
                ),
            )


def _number(value: float | None, column: Column) -> float | None:
    if value is None:
        return None
    return round(value * (100 if column.metric.is_rate else 1), 4)


def _label(row: Row) -> str:
    return row.name if row.entrant else f"{row.name} (published)"


def _cells(row: Row, board: Board, columns: Sequence[Column]) -> list[Cell]:
    main = board.main

    def value(column: Column) -> str:
        score = row.scores.get(column)
        return estimate_text(score, column.metric).removesuffix("%") if score else "-"

    marks = ("*" if _is_partial(board, row) else "") + ("†" if row.unlike else "")
    return [
        Cell(_label(row), "" if row.entrant else "italic"),
        Cell(f"{row.rank or '-'}{'=' * bool(row.tied_with)}"),
        Cell(_spans(row.tied_with), "dim"),
        Cell(value(main) + marks, "bold"),
        Cell(interval_text(row.scores[main], main.metric) if main in row.scores else "", "dim"),
        *(Cell(value(column)) for column in columns),
    ]


def _spans(ranks: Sequence[int]) -> str:
    """1, 2, 3 and 5 read `1-3,5`."""
    runs = (list(run) for _, run in groupby(enumerate(ranks), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0][1]}" + f"-{run[-1][1]}" * (len(run) > 1) for run in runs)


def _is_partial(board: Board, row: Row) -> bool:
    return 0 < len(row.basis) < len(board.parts)


def _shortfalls(board: Board, row: Row) -> Iterator[str]:
    if row.lacks:
        yield f"not ranked, as it lacks {row.lacks:,} of the items that another run has"
    elif row.rank is None:
        yield "not ranked, as it is not over the same tasks"
    if _is_partial(board, row):
        yield f"its {board.main.label} (*) is over {len(row.basis)} of {len(board.parts)} parts"
    if row.entrant is None:
        return
    benchmarks = dict.fromkeys(benchmark for benchmark, _ in board.scope.tasks)
    for name in (name for name in benchmarks if name in row.entrant.scores):
        own = row.entrant.scores[name]
        if own.errors:
            yield f"{counted(own.errors, 'error')} in {name}"
        if own.total and own.n < own.total:
            yield f"{own.n:,} of {name}'s {own.total:,} items"
    if any(run.status != "finished" for run in row.entrant.runs):
        yield "its run did not finish"
