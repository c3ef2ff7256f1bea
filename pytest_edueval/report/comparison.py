"""A comparison of two runs, as tables and sentences."""

from collections.abc import Iterator, Sequence

from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key
from pytest_edueval.report.grid import Cell, Grid
from pytest_edueval.report.scopes import in_tree_order, is_merit, is_side_view
from pytest_edueval.report.table import MetricChoice, scopes_to_show
from pytest_edueval.report.text import answer_text, change_text, one_line, p_text, value_text
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.paired import Comparison, Difference

LEGEND = (
    "Changes of rates are in points; worse and better count the items that flipped.",
    "p is McNemar's exact two-sided p-value, not corrected for the number of rows.",
)
_STYLES = {"worse": "red", "better": "green", "unclear": ""}
_ANSWER_WIDTH, _QUESTION_WIDTH = 14, 60


def direction(found: Difference, metric: Metric | None) -> str:
    """`worse` or `better` if the interval leaves out 0, and otherwise `unclear`."""
    rose = found.low is not None and found.low > 0
    fell = found.high is not None and found.high < 0
    if not (rose or fell) or metric is None or not is_merit(metric):
        return "unclear"
    return "better" if rose == (metric.better == "higher") else "worse"


def change_interval_text(found: Difference, metric: Metric | None) -> str:
    if found.low is None or found.high is None:
        return ""
    return f"{change_text(found.low, metric)} to {change_text(found.high, metric)}"


def compared_scopes(comparison: Comparison, *, side_views: bool) -> list[Scope]:
    scopes = in_tree_order(comparison.differences, comparison.scopes)
    wanted = {
        scope.name
        for scope in scopes
        if not scope.alias and (scope.kind == "task" or (side_views and is_side_view(scope)))
    }
    return scopes_to_show(comparison.scopes, comparison.differences, wanted)


def difference_grid(comparison: Comparison, shown: Sequence[Scope], *, in_full: bool) -> Grid:
    choice, rows = MetricChoice(shown), []
    for scope in shown:
        own = comparison.differences[scope.name]
        label = Cell(scope.name, "" if scope.kind in ("task", "breakdown") else "bold")
        values = {name: found.b for name, found in own.items()}
        for name in own if in_full else choice.of(scope, values):
            found, metric = own[name], scope.metrics.get(name)
            if name == "macro_accuracy" and scope.kind == "task":
                continue
            flips = (found.newly_wrong, found.newly_right)
            rows.append(
                [
                    label,
                    Cell(f"{found.n:,}"),
                    Cell(name),
                    *(Cell(value_text(value, metric)) for value in (found.a, found.b)),
                    Cell(change_text(found.difference, metric), _STYLES[direction(found, metric)]),
                    Cell(change_interval_text(found, metric), "dim"),
                    *(Cell("" if count is None else f"{count:,}") for count in flips),
                    Cell(p_text(found.p_two_sided)),
                ]
            )
            label = Cell()
    header = ("scope", "n", "metric", "A", "B", "change", "95% interval", "worse", "better", "p")
    return Grid(header, rows, frozenset({0, 2})).without_empty_columns()


def difference_rows(comparison: Comparison) -> Iterator[Sequence[object]]:
    """Every scope and metric, unrounded and in the metric's own units, under a header."""
    columns = ("n", "a", "b", "difference", "low", "high")
    flips = ("newly_wrong", "newly_right", "p_worse", "p_two_sided")
    yield ("scope", "metric", *columns, *flips)
    for scope in in_tree_order(comparison.differences, comparison.scopes):
        for name, found in comparison.differences[scope.name].items():
            yield (scope.name, name, *(getattr(found, column) for column in columns + flips))


def findings(comparison: Comparison) -> Iterator[str]:
    """A sentence on the flips of each benchmark."""
    for scope in in_tree_order(comparison.differences, comparison.scopes):
        found = comparison.differences[scope.name].get("accuracy")
        if scope.kind == "benchmark" and found and found.newly_wrong is not None:
            yield (
                f"{scope.name}: {found.newly_wrong:,} newly wrong and {found.newly_right:,} newly "
                f"right of {found.n:,}. McNemar's exact p: {p_text(found.p_worse)} one-sided "
                f"(B is worse), {p_text(found.p_two_sided)} two-sided."
            )


def flip_grid(keys: Sequence[Key], a: SavedRun, b: SavedRun, width: int | None = None) -> Grid:
    """The question gets what is left of `width`."""
    pairs = [(a.lines[key], b.lines[key]) for key in keys]
    several = len({key.benchmark for key in b.records}) > 1
    rows = [
        [
            Cell(
                f"{key.benchmark}: " * several
                + key.id
                + f", sample {key.sample}" * bool(key.sample)
            ),
            Cell(one_line(answer_text(new.get("target")), _ANSWER_WIDTH)),
            _answer(old),
            _answer(new),
        ]
        for key, (old, new) in zip(keys, pairs, strict=True)
    ]
    header, left = ("item", "target", "A", "B"), frozenset(range(5))
    used = sum(column + 2 for column in Grid(header, rows).widths())
    room = max(_ANSWER_WIDTH, width - used) if width else _QUESTION_WIDTH
    for row, (old, new) in zip(rows, pairs, strict=True):
        row.append(Cell(one_line(answer_text(new.get("question", old.get("question"))), room)))
    return Grid((*header, "question"), rows, left).without_empty_columns()


def _answer(line: Line) -> Cell:
    answer = one_line(answer_text(line.get("answer")), _ANSWER_WIDTH)
    return Cell(answer or f"({line['outcome']})")
