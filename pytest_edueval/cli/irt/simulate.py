"""`edueval irt simulate`: compare strategies on models whose answers are all known."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_edueval.cli.irt.console import (
    add_bank,
    add_inputs,
    count,
    describe,
    open_bank,
    print_notes,
)
from pytest_edueval.core.errors import SaveError, require_extra
from pytest_edueval.report.document import show
from pytest_edueval.report.grid import Cell, Grid, screen_width, terminal_table

if TYPE_CHECKING:
    from pytest_edueval.adaptive.comparison import Summary, Trial

    Curves = Mapping[str, Sequence[Summary]]

# A summary's field: its column, its chart's title, and whether it is a percentage.
_STATISTICS = {
    "error": ("error", "Mean absolute error of the estimated accuracy", True),
    "coverage": ("covered", "Share of 95% intervals that hold the accuracy", True),
    "half_width": ("half-width", "Mean half-width of the interval", True),
    "kendall_tau": ("Kendall tau", "Agreement with the full ranking", False),
    "auc": ("AUC", "AUC of the predictions for unseen items", False),
    "concept_coverage": ("concepts", "Share of concepts touched", True),
    "jaccard": ("Jaccard", "Similarity of two models' items", False),
}
_PAGE = Path(".edueval/simulation.html")


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("simulate", help="compare strategies on models whose answers are known")
    add_bank(parser)
    add_inputs(parser, "MATRIX")
    parser.add_argument("--items", type=count, default=100, metavar="N", help="default: 100")
    parser.add_argument(
        "--strategy", action="append", metavar="NAME", help="repeatable (default: all that fit)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help=f"the curves (default: {_PAGE}, unless --json)"
    )
    parser.add_argument("--tensorboard", type=Path, metavar="DIR", help="write auc and cov there")
    parser.add_argument("--json", action="store_true", help="print JSON, with each model's result")
    return parser


def run(options: Namespace) -> None:
    from pytest_edueval.adaptive.comparison import comparable, run_trials, summarise
    from pytest_edueval.adaptive.inputs import read_responses
    from pytest_edueval.adaptive.strategies import find_strategy, strategies_for

    if options.tensorboard:
        require_extra("tensorboard", "tensorboardX")
    bank = open_bank(options.bank)
    named = [find_strategy(name, bank.model.kind) for name in options.strategy or ()]
    first, *others = dict.fromkeys(named or strategies_for(bank.model.kind))
    read = read_responses(options.inputs, benchmark=options.benchmark, metric=options.metric)
    responses = comparable(bank, read)
    longest = min(options.items, len(bank.ids))
    quarters = sorted({max(1, longest // part) for part in (4, 2, 1)})
    lengths = sorted({*quarters, *(max(1, longest * tenth // 10) for tenth in range(1, 10))})

    trials = run_trials(bank, responses, first, lengths, options.seed)
    curves = {first.name: summarise(trials)}
    for strategy in others:
        curves[strategy.name] = summarise(
            run_trials(bank, responses, strategy, lengths, options.seed)
        )

    about = f"{len(responses.models):,} models tested on a bank of {describe(bank)}"
    header = ["strategy", "items", *(column for column, _, _ in _STATISTICS.values())]
    points = [(name, point) for name, curve in curves.items() for point in curve]
    rows = [list(map(Cell, _row(name, point))) for name, point in points if point.items in quarters]
    table = Grid(header, rows)
    if options.json:
        report = {
            "strategy": first.name,
            "items": longest,
            "models": {trial.model: _result(trial) for trial in trials[longest]},
            "strategies": {name: list(map(asdict, curve)) for name, curve in curves.items()},
        }
        print(json.dumps(report, indent=1))
    else:
        print(f"{about}\n")
        show(terminal_table(table, screen_width()))
    print_notes(responses.notes)
    if page := options.html or (not options.json and _PAGE):
        _write_page(page, curves, about, table, responses.notes)
        if not options.json:
            print(f"\ncurves in {page}")
    if options.tensorboard:
        _write_tensorboard(options.tensorboard, curves)


def _result(trial: "Trial") -> dict[str, Any]:
    total = trial.total
    return {
        "estimate": total.estimate,
        "low": total.low,
        "high": total.high,
        "accuracy": trial.accuracy,
        "ability": trial.ability,
        "items": len(trial.items),
        "doubtful": trial.doubtful,
    }


def _row(strategy: str, summary: "Summary") -> list[str]:
    cells = [strategy, str(summary.items)]
    for name, (_, _, percent) in _STATISTICS.items():
        value = getattr(summary, name)
        cells.append("" if value is None else f"{value:.1%}" if percent else f"{value:.2f}")
    return cells


def _points(curve: "Sequence[Summary]", name: str) -> list[tuple[int, float]]:
    return [(each.items, value) for each in curve if (value := getattr(each, name)) is not None]


def _write_page(
    path: Path, curves: "Curves", about: str, table: Grid, notes: Sequence[str]
) -> None:
    from pytest_edueval.report.charts import LineChart, Point, Series, write_charts

    charts = []
    for name, (column, title, percent) in _STATISTICS.items():
        lines = [
            Series(s, [Point(*p) for p in _points(curve, name)]) for s, curve in curves.items()
        ]
        if any(_points(curve, name) for curve in curves.values()):
            charts.append(LineChart(title, lines, x_label="items", y_label=column, percent=percent))
    write_charts(path, "Strategies by test length", charts, about, warnings=notes, blocks=[table])


def _write_tensorboard(folder: Path, curves: "Curves") -> None:
    """A folder for each strategy gives two charts, with one curve for each."""
    from tensorboardX import SummaryWriter

    try:
        for strategy, curve in curves.items():
            (folder / strategy).mkdir(parents=True, exist_ok=True)
            with SummaryWriter(str(folder / strategy)) as writer:
                for tag, name in (("auc", "auc"), ("cov", "concept_coverage")):
                    for step, value in _points(curve, name):
                        writer.add_scalar(tag, value, step)
    except OSError as error:
        raise SaveError(f"cannot write in {folder}: {error.strerror}.") from None
