"""Opening a baseline, and refusing one that did not put the same questions in the same way."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_edueval.core.errors import DataError, UsageError, some
from pytest_edueval.core.metrics import ACCURACY, SECONDS
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.data.paths import missing_path
from pytest_edueval.results.baseline import Baseline
from pytest_edueval.results.drift import KL
from pytest_edueval.results.gates import Gate
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.results.logprobs import has_options
from pytest_edueval.results.partners import Partners, find_partners, with_same_questions
from pytest_edueval.results.setups import (
    Leeway,
    Setup,
    changed_data,
    changed_tests,
    data_mismatch,
    setup_changes,
    vanished_tasks,
)
from pytest_edueval.results.tallies import TaskName
from pytest_edueval.results.terms import terms_of

_RECORD = "To record a baseline, run the model to compare with under --edueval-no-gates."
_TIMED = ", which a run keeps when a gate names it, even under --edueval-no-gates"


def open_baseline(
    path: str | None,
    setup: Setup,
    gates: Sequence[Gate],
    scopes: Mapping[str, Scope],
    selected: Sequence[Key],
    leeway: Leeway,
) -> Baseline | None:
    """Raise `UsageError` unless it can serve each gate that needs it, on the `selected` items.

    What no such gate covers may differ in any way.
    """
    gates = [gate for gate in gates if gate.needs_baseline]
    if path is None:
        _refuse_gates(gates, scopes, {key.task_name for key in selected})
        return None
    if not Path(path).exists():
        raise DataError(f"the baseline {missing_path(Path(path).absolute())} {_RECORD}")
    saved = load_run(Path(path))
    gates = [gate for gate in gates if gate.scope in scopes]
    gated = {task for gate in gates for task in scopes[gate.scope].tasks}
    needed = [key for key in selected if key.task_name in gated]
    partners = _pair(saved, setup, needed, leeway)
    _refuse(saved, [*_gaps(saved, partners, needed)])
    baseline = Baseline(saved, selected, partners, gates)
    tasks = {key.task_name for key in needed}
    _refuse(saved, [each for gate in gates for each in _unserved(baseline, gate, scopes, tasks)])
    return baseline


def _pair(saved: SavedRun, setup: Setup, keys: Sequence[Key], leeway: Leeway) -> Partners:
    """Refuse each difference between the two runs that is not allowed, and pair their items."""
    theirs, tasks = saved.setup("the baseline"), {key.task_name for key in keys}
    changes = list(setup_changes(theirs, setup, tasks))
    reworded = {change.benchmark for change in changes}
    for change in changed_tests(theirs, setup, tasks):
        if leeway.require_complete or leeway.allows(change.benchmark, change.key):
            changes.append(change)
    refused = [each for each in changes if not leeway.allows(each.benchmark, each.key)]
    _refuse(saved, [each.sentence for each in refused], [each.key for each in refused])

    gone = [
        f"{benchmark}/{task}"
        for benchmark, task in vanished_tasks(theirs, setup, tasks)
        if not (benchmark in reworded or leeway.allows(benchmark, "items"))
    ]
    if gone:
        _refuse(saved, [f"it has {some(gone)}, which this run's data lacks"], ["items"])
    changed = set(changed_data(theirs, setup, tasks, reworded))
    partners = find_partners(saved, keys, changes, changed, leeway)
    if any(partners.unshared.values()) and saved.bias:
        _refuse(saved, [f"it {saved.bias}, so they do not stand for the benchmark"])
    unlike = changed.difference(partners.other_data)
    # A setting that may differ can change a task's fingerprint, as its examples do.
    unlike -= with_same_questions(saved, keys, {t for t in unlike if t[0] in reworded}, leeway)
    _refuse(saved, data_mismatch(theirs, setup, sorted(unlike)), ["items"])
    return partners


def _gaps(saved: SavedRun, partners: Partners, keys: Sequence[Key]) -> Iterator[str]:
    records, needed = saved.records, [key for key in keys if partners.shares(key)]
    whole_items = partners.other_samples
    absent, erred = [], []
    for key in needed:
        partner = partners.of(key._replace(sample=0) if whole_items else key)
        loaded = key.task in saved.data.get(key.benchmark, ())
        if not loaded or not (partner in records or partner in saved.skipped):
            absent.append(key)
        elif partner in records and records[partner].outcome is Outcome.ERROR:
            erred.append(key)
    for what, own in (("lacks", absent), ("has an error for", erred)):
        if own:
            named = some(dict.fromkeys(key.id for key in own))
            yield f"it {what} {len(own):,} of the {len(needed):,} selected items ({named})"
    if absent and saved.shortfall:
        yield f"it {saved.shortfall}"


def _unserved(
    baseline: Baseline, gate: Gate, scopes: Mapping[str, Scope], selected: Collection[TaskName]
) -> Iterator[str]:
    """Why the baseline does not have the data for a gate, if that is so."""
    scope = scopes[gate.scope]
    tasks = [task for task in scope.tasks if task in selected]
    items = [item for task in tasks for item in baseline.items.get(task, {}).values()]
    if not items:
        if any(baseline.partners.unshared.get(task) for task in tasks):
            yield f"it shares no item of {gate.scope} with this run"
    elif gate.drift and gate.metric == KL.name:
        if not any(has_options(item.samples[0]) for item in items):
            yield (
                f"it has no log-probabilities of options for {gate.scope}.kl, which generated "
                "answers never have, and nor has a file that 0.1 exported"
            )
    elif gate.paired:
        name = ACCURACY.name if gate.drift else gate.metric
        terms = terms_of(scopes, scope, name, lambda _: 1)
        if not any(item.has(term.metric) for item in items for term in terms):
            hint = _TIMED if scope.metrics[name] == SECONDS else ""
            yield f"it did not record {gate.scope}.{name}{hint}"


def _refuse(saved: SavedRun, problems: Sequence[str], keys: Sequence[str] = ()) -> None:
    if not problems:
        return
    options = " ".join(f"--edueval-baseline-allow={key}" for key in dict.fromkeys(keys))
    remedy = f" To compare in spite of that, add {options}." if options else ""
    causes = "; ".join(dict.fromkeys(problems))
    raise UsageError(f"{saved.path} cannot be the baseline: {causes}. {_RECORD}{remedy}")


def _refuse_gates(
    gates: Sequence[Gate], scopes: Mapping[str, Scope], tasks: Collection[TaskName]
) -> None:
    for gate in gates:
        live = gate.scope in scopes and any(task in tasks for task in scopes[gate.scope].tasks)
        if live or gate.required:
            text = gate.on(gate.glob).text if gate.glob else gate.text
            raise UsageError(
                f"gate {text!r} needs a baseline: name one with --edueval-baseline (for merge, "
                f"--baseline). {_RECORD}"
            )
