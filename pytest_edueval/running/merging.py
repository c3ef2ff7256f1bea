"""Joining a run's shards, through the same ledger that a whole run has."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.outline import scopes_of
from pytest_edueval.results.gates import parse_gate, resolve_gate
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.run import GATES_WAIVED, Manifest, Run
from pytest_edueval.results.shards import check_complete_set, models_of, read_shard
from pytest_edueval.running.item_results import Doubt, ItemResult
from pytest_edueval.running.ledger import Ledger
from pytest_edueval.running.options import Options
from pytest_edueval.running.preparation import PreparedRun
from pytest_edueval.running.verdict import Verdict

_SavedDoubts = list[tuple[str, str, Doubt, int]]


def merge_shards(parts: Sequence[SavedRun], options: Options) -> tuple[Run, Verdict]:
    """Save the shards as one run in `options.out`, and judge their gates and those of `options`."""
    shards = [read_shard(part) for part in parts]
    check_complete_set(parts, shards)
    if options.out and any(part.path.resolve() == options.out.resolve() for part in parts):
        raise UsageError(f"{options.out} is one of the shards. Choose another --out.")
    steps = {part.results.get("step") for part in parts}
    if len(steps) > 1:
        raise UsageError("the shards differ in their --edueval-step.")
    fullest = max(parts, key=lambda part: len(part.lines))
    judge = next(filter(None, (models_of(part)[1] for part in parts)), None)
    prepared = PreparedRun(_with_options(shards[0].whole, options), models_of(fullest)[0], judge)
    ledger = Ledger(replace(options, name=fullest.name, step=steps.pop()), prepared)
    starts = (datetime.fromisoformat(part.results["started"]) for part in parts)
    ledger.run.started = min(starts).timestamp()

    ledger.open()
    while ledger.next_round():
        pass
    for part, shard in zip(parts, shards, strict=True):
        for key in shard.manifest().keys:
            if key in part.lines or key in part.skipped:
                ledger.add(ItemResult(key, part.lines.get(key)))
        reasons = part.results.get("skip_reasons", {})
        ledger.run.skip_reasons.update(part.read("skip_reasons", dict[str, int], reasons))
        doubts = part.read("doubts", _SavedDoubts, part.results.get("doubts", []))
        for benchmark, task, doubt, count in doubts:
            ledger.doubts[(benchmark, task), doubt] += count
    failed_tests = sum(part.results.get("failed_tests", 0) for part in parts)
    extra = {"seconds": max(part.results["seconds"] for part in parts), "shards": len(parts)}
    return ledger.run, ledger.finish("finished", failed_tests, extra)


def _with_options(manifest: Manifest, options: Options) -> Manifest:
    scopes, gates = scopes_of(manifest.outlines), {gate.text: gate for gate in manifest.gates}
    for text in options.active_gates:
        gates |= {each.text: each for each in resolve_gate(parse_gate(text, required=True), scopes)}
    require_complete = options.require_complete or manifest.require_complete
    if require_complete and not gates:
        raise UsageError(
            "a run that must be complete needs a gate, and the shards were given none."
        )
    return replace(
        manifest,
        gates=tuple(gates.values()),
        baseline=options.active_baseline or manifest.baseline,
        require_complete=require_complete,
        notes=tuple(note for note in manifest.notes if not (gates and note == GATES_WAIVED)),
        allow=(*manifest.allow, *(key.value for key in options.baseline_allow)),
    )
