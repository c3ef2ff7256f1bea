"""`edueval merge`: join a run's shards, judge its gates, and exit as pytest would."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from rich.console import Console

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.outline import scopes_of
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.report.closing import closing_lines
from pytest_edueval.report.publishing import publish
from pytest_edueval.results.gates import parse_gate, resolve_gate
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.results.run import GATES_WAIVED, Manifest, Run
from pytest_edueval.results.saved import RunWriter
from pytest_edueval.results.shards import check_complete_set, models_of, read_shard


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("merge", help="join the shards of a run, and judge its gates")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--gate", action="append", default=[], help="one more gate; repeatable")
    parser.add_argument("--baseline", metavar="RUN", help="default: the one the shards were given")
    parser.add_argument(
        "--require-complete", action="store_true", help="fail without a gate, or on a partial one"
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="write the report page")
    return parser


def run(options: Namespace) -> int:
    parts = [load_run(path) for path in options.runs]
    shards = [read_shard(part) for part in parts]
    check_complete_set(parts, shards)
    if any(part.path.resolve() == options.out.resolve() for part in parts):
        raise UsageError(f"{options.out} is one of the shards. Choose another --out.")
    merged = _empty_run(parts, _with_options(shards[0].whole, options))
    merged.check()

    writer = RunWriter(options.out, merged.to_json(merged.results()))
    while merged.next_round():
        pass
    for part, shard in zip(parts, shards, strict=True):
        keys = shard.manifest().keys
        for line in (part.lines[key] for key in keys if key in part.lines):
            merged.add(line)
            writer.add(line)
        merged.skipped.update(Key(*key) for key in part.results["skipped"])
    merged.status = "finished"
    results = merged.results()
    seconds = max(part.results["seconds"] for part in parts)
    writer.finish(merged.to_json(results) | {"seconds": seconds, "shards": len(parts)})
    publish(options.out, options.html, merged.manifest.baseline)

    for text in closing_lines(merged, results, colour=Console().is_terminal):
        print(text)
    errors = sum(record.outcome is Outcome.ERROR for record in merged.records.values())
    lost = len(merged.manifest.keys) - len(merged.records) - len(merged.skipped)
    print(f"{len(merged.records):,} items of {len(parts)} shards are saved in {options.out}")
    if errors or lost:
        print(f"{errors:,} items ended in an error, and {lost:,} have no record")
    failing = [part for part in parts if part.results.get("failed_tests")]
    for part in failing:
        print(f"shard {part.results['shard']} had {part.results['failed_tests']:,} failing tests")
    passes = merged.manifest.inconclusive_passes
    failed = any(gate.fails_run(inconclusive_passes=passes) for gate in results.gates)
    return int(bool(failed or errors or lost or failing))


def _with_options(manifest: Manifest, options: Namespace) -> Manifest:
    scopes, gates = scopes_of(manifest.outlines), {gate.text: gate for gate in manifest.gates}
    for text in options.gate:
        gates |= {each.text: each for each in resolve_gate(parse_gate(text, required=True), scopes)}
    if options.require_complete and not gates:
        raise UsageError("--require-complete needs a gate, and the shards were given none.")
    return replace(
        manifest,
        gates=tuple(gates.values()),
        baseline=options.baseline or manifest.baseline,
        require_complete=options.require_complete or manifest.require_complete,
        notes=tuple(note for note in manifest.notes if not (gates and note == GATES_WAIVED)),
    )


def _empty_run(parts: Sequence[SavedRun], manifest: Manifest) -> Run:
    first = max(parts, key=lambda part: len(part.lines))
    judge = next(filter(None, (models_of(part)[1] for part in parts)), None)
    started = min(datetime.fromisoformat(part.results["started"]).timestamp() for part in parts)
    return Run(first.name, manifest, models_of(first)[0], judge, started=started)
