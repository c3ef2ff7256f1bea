"""`edueval drift`: how far one model's next-token distributions are from another's."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pytest_edueval.benchmarks._text import Text, text
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.core.errors import EngineError, UsageError
from pytest_edueval.core.outline import scopes_of
from pytest_edueval.core.records import Outcome
from pytest_edueval.report.drift import drift_lines
from pytest_edueval.report.progress import LogLines, Tally
from pytest_edueval.results.gates import parse_gate, resolve_gate
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.running.configuration import command_options
from pytest_edueval.running.direct import run_directly
from pytest_edueval.running.item_results import ItemResult
from pytest_edueval.running.ledger import Ledger
from pytest_edueval.running.models import Models, check_engine
from pytest_edueval.running.options import Options
from pytest_edueval.running.references import different_tokenizers
from pytest_edueval.running.refusals import refusals_marked
from pytest_edueval.running.verdict import Verdict, exit_status


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("drift", help="measure how far a model has drifted from another, on a text")
    option = parser.add_argument
    option("base", metavar="BASE", help="the model to compare with, as for --edueval-model")
    option("candidate", metavar="CANDIDATE", help="the model that may have drifted")
    option("--text", metavar="FILE", help="the text (default: passages of WikiText-2)")
    option("--window", metavar="N", help="the most tokens that a model sees at once")
    option("--gate", action="append", metavar="EXPR", help="as in 'text.kl <= 0.01'; repeatable")
    option("--html", metavar="FILE", help="write the report page")
    for whose, flag in (("both models", "model"), ("BASE", "base"), ("CANDIDATE", "candidate")):
        described = f"an engine setting of {whose}, such as dtype=bfloat16; repeatable"
        option(f"--{flag}-arg", action="append", default=[], metavar="KEY=VALUE", help=described)
    option("--data", metavar="DIR", help="read WikiText-2 from DIR/hub, and download nothing")
    option("--cache", metavar="DIR", help="keep the response cache here")
    option("--no-cache", action="store_true", default=None, help="use no response cache")
    return parser


def run(arguments: Namespace) -> int:
    base = _options(arguments, arguments.base, arguments.base_arg)
    gated = {"gates": arguments.gate, "html": arguments.html}
    candidate = _options(arguments, arguments.candidate, arguments.candidate_arg, **gated)
    with refusals_marked(candidate):
        _check(base, candidate, _benchmark(arguments))
        before, _ = _score(base, _benchmark(arguments))
        after, verdict = _score(replace(candidate, baseline=before.path), _benchmark(arguments))
    print("\n".join(drift_lines(before, after, verdict.results)))
    print(f"the runs are saved in {before.path.parent}")
    return exit_status(verdict)


def _benchmark(arguments: Namespace) -> Text:
    return text(arguments.text, window=arguments.window)


def _options(arguments: Namespace, spec: str, own_settings: list[str], **more: object) -> Options:
    """The project's table is not read: its model's settings and its gates are for other runs."""
    shared = {key: getattr(arguments, key) for key in ("data", "cache", "no_cache")}
    given = {"model": [spec], "model_args": [*arguments.model_arg, *own_settings], **shared, **more}
    return command_options(given, Path.cwd())


def _check(base: Options, candidate: Options, benchmark: Text) -> None:
    """Refuse now what would otherwise be refused only after the base has been scored."""
    scopes = scopes_of([outline_of(benchmark)])
    for gate in candidate.active_gates:
        resolve_gate(parse_gate(gate, required=True), scopes)
    first, second = Models(base).engine, Models(candidate).engine
    assert first
    assert second
    for engine in (first, second):
        check_engine(engine, ["score_text", "token_distributions"])
    if first.vocabulary() != second.vocabulary():
        raise UsageError(different_tokenizers(first.spec, second.spec))


def _score(options: Options, benchmark: Text) -> tuple[SavedRun, Verdict]:
    """Raises `EngineError` unless every document was scored."""
    assert options.model
    print(f"scoring {options.model.value}", file=sys.stderr)
    tally = Tally(0)
    progress = LogLines(tally, lambda line: print(line, file=sys.stderr))
    errors = []

    def show(ledger: Ledger, result: ItemResult) -> None:
        tally.total = len(ledger.run.manifest.keys)
        tally.add(Outcome(result.line["outcome"]) if result.line else None, ledger.solved)
        progress.tick()
        if result.line and "error" in result.line:
            errors.append(f"{result.key.id}: {result.line['error']}")

    ledger, verdict = run_directly(options, benchmark, on_result=show)
    if verdict.problems or verdict.folder is None:
        cause = [*errors, *verdict.problems][0]
        raise EngineError(f"{ledger.run.name} could not be scored: {cause}")
    if ledger.cached:
        print(f"{ledger.cached:,} of {tally.total:,} came from the cache", file=sys.stderr)
    return load_run(verdict.folder), verdict
