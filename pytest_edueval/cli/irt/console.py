"""The arguments and the output that the `irt` actions share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_edueval.report.text import printable

if TYPE_CHECKING:
    from pytest_edueval.adaptive.bank import Bank


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def add_bank(parser: ArgumentParser) -> None:
    parser.add_argument("bank", metavar="BANK", help="a file, or a benchmark with a shipped bank")


def add_inputs(parser: ArgumentParser, name: str) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar=name,
        help="a model-by-item CSV, CAT4AI's triples, a saved run, a HELM run, or a folder of runs",
    )
    parser.add_argument("--benchmark", metavar="NAME", help="the benchmark that the items are of")
    parser.add_argument("--metric", metavar="NAME", help="the HELM metric that says what is right")


def open_bank(name: str) -> "Bank":
    from pytest_edueval.adaptive.bank_file import read_bank
    from pytest_edueval.adaptive.matching import shipped_banks

    path = Path(name)
    return read_bank(path if path.is_file() else shipped_banks().get(name, path))


def describe(bank: "Bank") -> str:
    model, models = bank.model, len(bank.references)
    dimensions = f" in {model.dimensions} dimensions" if model.dimensions > 1 else ""
    source = f" from {models:,} {'model' if models == 1 else 'models'}" if models else ""
    return f"{len(bank.ids):,} items{source}, {model.kind}{dimensions}"


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(printable(f"note: {note}"), file=sys.stderr)
