"""A comparison of two runs, as tables and sentences."""

from collections.abc import Iterator, Sequence

from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key
from pytest_edueval.report.changes import (
    NOISE,
    Changes,
    ScoreChange,
    change_interval_text,
    change_sentence,
    direction,
)
from pytest_edueval.report.document import Block, Heading, Remarks
from pytest_edueval.report.grid import Cell, Grid
from pytest_edueval.report.scopes import headline, in_item_order, in_tree_order, is_side_view
from pytest_edueval.report.series import judged_the_gates
from pytest_edueval.report.table import MetricChoice, scopes_to_show
from pytest_edueval.report.text import (
    answer_text,
    change_text,
    estimate_text,
    interval_text,
    one_line,
    p_text,
    value_text,
)
from pytest_edueval.results.drift import DRIFT, FLIPS, KL
from pytest_edueval.results.lines import Line
from pytest_edueval.results.paired import Comparison
from pytest_edueval.results.terms import metric_of

_LEGEND = "Changes of rates are in points; worse and better count the items that flipped."
_RATIO = "ratio"
_DRIFT_LEGEND = {
    _RATIO: "A ratio is the later run's value over the baseline's, on the same items.",
    FLIPS.name: "flips is the share of the items that went from right to not right, or back.",
    KL.name: "kl is the mean KL divergence from the baseline, in nats.",
    "top1_agreement": "top1_agreement is how often both runs have the same likeliest next token.",
}
_STYLES = {"worse": "red", "better": "green", "unclear": ""}
_ANSWER_WIDTH, _QUESTION_WIDTH = 14, 60


def change_blocks(
    changes: Changes, shown: Sequence[Scope], *, in_full: bool = False
) -> Iterator[Block]:
    """The table of differences, with what it comes to for each benchmark."""
    if shown:
        yield _difference_grid(changes.comparison, shown, in_full=in_full)
        yield Remarks((_LEGEND, NOISE, *findings(changes.comparison)))
        yield from drift_blocks(changes, shown if in_full else None)


def drift_blocks(changes: Changes, shown: Sequence[Scope] | None = None) -> Iterator[Block]:
    """The ratio, flips and KL of the scopes `shown`, or else of each benchmark."""
    comparison, rows = changes.comparison, []
    if shown is None:
        every = in_tree_order(comparison.differences, comparison.scopes)
        shown = [scope for scope in every if scope.kind == "benchmark"]
    for scope in shown:
        label = Cell(scope.name, "bold")
        for title, value, interval in _drift_of(changes, scope):
            rows.append([label, Cell(title), Cell(value, "bold"), Cell(interval, "dim")])
            label = Cell()
    if rows:
        yield Grid(("scope", "drift", "value", "95% interval"), rows, frozenset({0, 1}))
        measures = {row[1].text.split()[-1] for row in rows}
        yield Remarks(tuple(text for name, text in _DRIFT_LEGEND.items() if name in measures))


def _drift_of(changes: Changes, scope: Scope) -> Iterator[tuple[str, str, str]]:
    """The ratio of its first metric, its flips and KL, and what it measured against run `a`.

    Each comes as a title, a value and an interval.
    """
    comparison = changes.comparison
    name = headline(scope, comparison.differences[scope.name])
    ratio = comparison.ratio(scope.name, name) if name else None
    if ratio:
        ends = (f"{end:.4f}" for end in (ratio.low, ratio.high) if end is not None)
        yield f"{name} {_RATIO}", f"{ratio.value:.4f}", " to ".join(ends)
    drift = [(DRIFT[name], found) for name, found in comparison.drift(scope.name).items()]
    own = changes.b.scores.get(scope.name)
    if own and judged_the_gates(changes.a, changes.b):
        measured = ((metric_of(scope, name), found) for name, found in own.metrics.items())
        drift += [(metric, found) for metric, found in measured if metric.against_baseline]
    for metric, found in drift:
        yield metric.name, estimate_text(found, metric), interval_text(found, metric)


def item_blocks(changes: Changes, *, most: int) -> Iterator[Block]:
    """The first items that got worse, without their questions or targets."""
    flipped = in_item_order(changes.comparison.newly_wrong)
    for title, count, grid in (
        ("newly wrong", len(flipped), _flip_grid(flipped[:most], changes)),
        ("scored worse", len(changes.worse), _score_grid(changes.worse[:most], changes)),
    ):
        if count:
            part = f", of which the first {most}" if count > most else ""
            yield Heading(f"{count:,} {title}{part}")
            yield grid.only([n for n, name in enumerate(grid.header) if name != "target"])


def item_blocks_with_questions(
    changes: Changes, *, most: int | None, width: int | None
) -> Iterator[Block]:
    """The items that flipped or whose score changed, the largest changes first."""

    def section(title: str, keys: Sequence[Key], grid: Grid) -> Iterator[Block]:
        listed = keys[:most]
        rest = f" (the first {most}; --all lists the rest)" if len(listed) < len(keys) else ""
        if keys:
            yield Heading(f"{title}: {len(keys):,}{rest}")
            yield _with_questions(grid, listed, changes, width)

    comparison = changes.comparison
    for word, keys in (("wrong", comparison.newly_wrong), ("right", comparison.newly_right)):
        flipped = in_item_order(keys)
        yield from section(f"Newly {word}", flipped, _flip_grid(flipped[:most], changes))
    for word, moved in (("worse", changes.worse), ("better", changes.better)):
        grid = _score_grid(moved[:most], changes)
        yield from section(f"Scored {word}", [each.key for each in moved], grid)


def compared_scopes(comparison: Comparison, *, side_views: bool) -> list[Scope]:
    """The rows of `edueval compare`: every task, and breakdowns if `side_views`."""
    scopes = in_tree_order(comparison.differences, comparison.scopes)
    wanted = {
        scope.name
        for scope in scopes
        if not scope.alias and (scope.kind == "task" or (side_views and is_side_view(scope)))
    }
    return scopes_to_show(comparison.scopes, comparison.differences, wanted)


def _difference_grid(comparison: Comparison, shown: Sequence[Scope], *, in_full: bool) -> Grid:
    choice, rows = MetricChoice(shown), []
    for scope in shown:
        own = comparison.differences[scope.name]
        label = Cell(scope.name, "" if scope.kind in ("task", "breakdown") else "bold")
        values = {name: found.b for name, found in own.items()}
        for name in own if in_full else choice.of(scope, values):
            found, metric = own[name], scope.metrics.get(name)
            if name == "macro_accuracy" and scope.kind == "task":
                continue
            if metric and metric.against_baseline:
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
    measures = (_RATIO, *DRIFT)
    drift_columns = (name + end for name in measures for end in ("", "_low", "_high"))
    yield ("scope", "metric", *columns, *flips, *drift_columns)
    for scope in in_tree_order(comparison.differences, comparison.scopes):
        drift = comparison.drift(scope.name)
        for name, found in comparison.differences[scope.name].items():
            cells = [getattr(found, column) for column in columns + flips]
            for own in (comparison.ratio(scope.name, name), *map(drift.get, DRIFT)):
                cells += (own.value, own.low, own.high) if own else (None, None, None)
            yield (scope.name, name, *cells)


def findings(comparison: Comparison, *, flips: bool = True) -> Iterator[str]:
    """Sentences on each benchmark: whether its change is noise, and its `flips`."""
    for scope in in_tree_order(comparison.differences, comparison.scopes):
        own = comparison.differences[scope.name]
        name = headline(scope, own)
        if scope.kind != "benchmark" or name is None:
            continue
        yield change_sentence(scope.name, metric_of(scope, name), own[name])
        found = own.get("accuracy")
        if flips and found and found.newly_wrong is not None:
            yield (
                f"{scope.name}: {found.newly_wrong:,} newly wrong and {found.newly_right:,} newly "
                f"right of {found.n:,}. McNemar's exact p: {p_text(found.p_worse)} one-sided "
                f"(B is worse), {p_text(found.p_two_sided)} two-sided."
            )


def _flip_grid(keys: Sequence[Key], changes: Changes) -> Grid:
    rows = [
        [
            _item(key, changes),
            Cell(one_line(answer_text(changes.b.lines[key].get("target")), _ANSWER_WIDTH)),
            _answer(changes.a.lines[key]),
            _answer(changes.b.lines[key]),
        ]
        for key in keys
    ]
    return Grid(("item", "target", "A", "B"), rows, frozenset(range(4)))


def _score_grid(moved: Sequence[ScoreChange], changes: Changes) -> Grid:
    rows = [
        [
            _item(each.key, changes),
            Cell(each.watched.metric.name),
            Cell(f"{each.a:.4g}"),
            Cell(f"{each.b:.4g}"),
        ]
        for each in moved
    ]
    return Grid(("item", "metric", "A", "B"), rows, frozenset({0, 1}))


def _with_questions(grid: Grid, keys: Sequence[Key], changes: Changes, width: int | None) -> Grid:
    """The question gets what is left of `width`."""
    used = sum(column + 2 for column in grid.widths())
    room = max(_ANSWER_WIDTH, width - used) if width else _QUESTION_WIDTH
    rows = []
    for row, key in zip(grid.rows, keys, strict=True):
        question = changes.b.lines[key].get("question", changes.a.lines[key].get("question"))
        rows.append([*row, Cell(one_line(answer_text(question), room))])
    left = grid.left | {len(grid.header)}
    return Grid((*grid.header, "question"), rows, left).without_empty_columns()


def _item(key: Key, changes: Changes) -> Cell:
    benchmark = f"{key.benchmark}: " if len(changes.b.outlines) > 1 else ""
    return Cell(benchmark + key.id + (f", sample {key.sample}" if key.sample else ""))


def _answer(line: Line) -> Cell:
    answer = one_line(answer_text(line.get("answer")), _ANSWER_WIDTH)
    return Cell(answer or f"({line['outcome']})")
