"""`edueval irt inspect`: list the items of a bank that deserve a look."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_edueval.cli.irt.console import (
    add_bank,
    count,
    describe,
    open_bank,
    print_notes,
)
from pytest_edueval.core.errors import UsageError
from pytest_edueval.data.text import read_text
from pytest_edueval.report.document import show_table
from pytest_edueval.report.text import printable

if TYPE_CHECKING:
    from pytest_edueval.adaptive.inspection import Suspect


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("inspect", help="list items that may be contaminated or have a wrong key")
    add_bank(parser)
    parser.add_argument(
        "--guessing", type=float, default=0.4, metavar="C", help="what is high (default: 0.4)"
    )
    parser.add_argument(
        "--contaminated", type=Path, metavar="FILE", help="ids known to be so, one a line"
    )
    parser.add_argument("--top", type=count, default=20, metavar="N", help="rows (default: 20)")
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")
    return parser


def run(options: Namespace) -> None:
    from pytest_edueval.adaptive.inspection import backwards, easily_guessed, separation

    if not 0 < options.guessing <= 1:
        raise UsageError(f"--guessing is above 0 and at most 1, not {options.guessing:g}.")
    bank = open_bank(options.bank)
    guessed, negative, apart = easily_guessed(bank, options.guessing), backwards(bank), None
    if options.contaminated:
        ids = {line.strip() for line in read_text(options.contaminated).splitlines()} - {""}
        apart = separation(bank, ids)
        if strays := sorted(ids - bank.places.keys()):
            print_notes([f"{len(strays):,} of the ids, such as {strays[0]!r}, are not in the bank"])
    if options.json:
        report = {
            "high_guessing": list(map(asdict, guessed)),
            "negative_discrimination": list(map(asdict, negative)),
            "contamination": apart and asdict(apart),
        }
        print(json.dumps(report, indent=1))
        return
    print(printable(f"{options.bank}: {describe(bank)}"))
    for source in bank.origin.sources[: options.top]:
        print(printable(f"  from {source}"))
    if bank.model.kind == "3pl":
        title = f"A guessing factor of {options.guessing:g} or more (possible contamination)"
        _print_items(title, "guessing", guessed, options.top)
    else:
        print("\nOnly a bank fitted with --model 3pl has guessing factors.")
    if bank.model.kind in ("1pl", "ncd"):
        print(f"\nUnder {bank.model.kind}, no item can have a negative discrimination of its own.")
    else:
        title = "Negative discrimination (a likely wrong key)"
        _print_items(title, "discrimination", negative, options.top)
    if apart:
        print(
            f"\nThe mean guessing factor is {apart.mean_contaminated:.3f} for "
            f"{apart.contaminated:,} contaminated items, and {apart.mean_clean:.3f} for "
            f"{apart.clean:,} others. It separates them with an AUC of {apart.auc:.2f}."
        )


def _print_items(title: str, column: str, items: "Sequence[Suspect]", most: int) -> None:
    shown = f", of which the first {most}" if len(items) > most else ""
    print(f"\n{title}: {len(items):,} {'item' if len(items) == 1 else 'items'}{shown}")
    if items:
        rows = ([each.id, f"{each.value:.2f}", f"{each.pass_rate:.0%}"] for each in items[:most])
        print()
        show_table(["item", column, "pass rate"], rows)
