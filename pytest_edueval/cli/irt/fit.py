"""`edueval irt fit`: make a bank from models' responses."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pytest_edueval.cli.irt.console import add_inputs, count, describe, print_notes
from pytest_edueval.core.errors import UsageError
from pytest_edueval.report.document import show_table


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("fit", help="make a bank from models' responses")
    add_inputs(parser, "INPUT")
    parser.add_argument("--out", required=True, type=Path, metavar="BANK", help="may end in .gz")
    parser.add_argument(
        "--model",
        default="mirt",
        type=str.lower,
        choices=("1pl", "2pl", "3pl", "mirt", "ncd"),
        help="the psychometric model (default: mirt)",
    )
    parser.add_argument(
        "--dimensions", type=count, metavar="K", help="the most of mirt (default: 12)"
    )
    parser.add_argument(
        "--concepts", type=Path, metavar="FILE", help='JSON of {"ITEM": ["CONCEPT", ...]}'
    )
    return parser


def run(options: Namespace) -> None:
    from pytest_edueval.adaptive.bank_file import check_destination, write_bank
    from pytest_edueval.adaptive.fit_logistic import DIMENSIONS
    from pytest_edueval.adaptive.fitting import fit_bank
    from pytest_edueval.adaptive.inputs import read_responses
    from pytest_edueval.adaptive.inputs.tables import read_concept_map

    if options.dimensions and options.model != "mirt":
        raise UsageError("--dimensions has no effect without --model mirt.")
    check_destination(options.out)
    responses = read_responses(options.inputs, benchmark=options.benchmark, metric=options.metric)
    if options.concepts:
        concepts = read_concept_map(options.concepts)
        if concepts.keys().isdisjoint(responses.items):
            raise UsageError(f"{options.concepts} names none of the inputs' items.")
        responses = replace(responses, concepts=concepts)
    if options.benchmark:
        responses = replace(
            responses, origin=replace(responses.origin, benchmark=options.benchmark)
        )
    bank, notes = fit_bank(responses, options.model, options.dimensions or DIMENSIONS)
    write_bank(bank, options.out)
    print(f"{options.out}: {describe(bank)}")
    errors = {name: {c.items: c.error for c in own} for name, own in bank.calibration.items()}
    if lengths := sorted({length for own in errors.values() for length in own}):
        print("\nCross-validated error of the estimated accuracy, in points:\n")
        show_table(
            ["strategy", *(f"{length} items" for length in lengths)],
            (
                [name, *(f"{100 * own[n]:.1f}" if n in own else "" for n in lengths)]
                for name, own in errors.items()
            ),
        )
    print_notes(notes)
