"""The run that gates compare with, and whether it is fit for that."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import DataError, UsageError, some
from pytest_edueval.core.metrics import ACCURACY, OUTPUT_TOKENS, SECONDS
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.data.paths import missing_path
from pytest_edueval.results.baseline_file import output_tokens
from pytest_edueval.results.drift import KL, item_drift
from pytest_edueval.results.gates import Gate
from pytest_edueval.results.lines import output_digest
from pytest_edueval.results.loading import ExportedRun, SavedRun, load_run
from pytest_edueval.results.logprobs import Options, has_options, same_logprobs
from pytest_edueval.results.pairing import partners_by_digest
from pytest_edueval.results.setups import (
    Change,
    Setup,
    changed_data,
    changed_readers,
    changed_tests,
    data_mismatch,
    setup_changes,
)
from pytest_edueval.results.tallies import ItemScore, Tally, TaskName, tallies_in, tally_tasks
from pytest_edueval.results.terms import terms_of

ALLOW_KEYS = ("items", "test", "judge", "version")
"""What `--edueval-baseline-allow` takes besides the name of a setting."""
_RECORD = "To record a baseline, run the model to compare with under --edueval-no-gates."
_TIMED = ", which a run and its export keep when a gate names it, such as 'seconds <= 600'"
_Item = tuple[str, str, str]


@dataclass(frozen=True)
class Leeway:
    """How far a run may differ from its baseline."""

    allow: Collection[str] = ()
    """Settings, as `KEY` or `BENCHMARK.KEY`, and any of `ALLOW_KEYS`."""
    require_complete: bool = False
    digests: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Of each selected item's question, by benchmark and id. Only `allow` needs them."""

    def allows(self, benchmark: str, key: str) -> bool:
        """Whether this may differ for this benchmark."""
        return key in self.allow or f"{benchmark}.{key}" in self.allow


class Baseline:
    """An earlier run's items, under the keys of their partners in this run.

    `open_baseline` makes it. The run calls `check` before any model loads, which also settles which
    items are partners. Plans and gates then read it, and `notes` comes last.
    """

    def __init__(self, saved: SavedRun, selected: Sequence[Key]) -> None:
        self._saved = saved
        self._setup = saved.setup("the baseline")
        self._selected = selected
        # Read at once, as this run may be about to take the folder over.
        self._records = saved.records
        self._allowed: dict[str, list[str]] = defaultdict(list)
        self._changed_tasks: set[TaskName] = set()
        self._moved: dict[_Item, str] = {}
        self._other_samples = False
        self.unshared: dict[TaskName, set[str]] = {}
        """The ids of the selected items that have no partner, where that is allowed."""

    @property
    def summary(self) -> dict[str, object]:
        """What a saved run says of its baseline."""
        return {"name": self._saved.name, "path": self._saved.path, "model": self._saved.model}

    @cached_property
    def tallies(self) -> dict[TaskName, Tally]:
        """Its scores on the selected items."""
        keys = self._selected
        if self._other_samples:
            counts = Counter(key.item for key in (*self._records, *self._saved.skipped))
            firsts = dict.fromkeys(key._replace(sample=0) for key in keys)
            keys = [
                key._replace(sample=sample)
                for key in firsts
                for sample in range(counts[self._partner(key).item])
            ]
        shared = [key for key in keys if self._is_shared(key)]
        found = ((key, self._records.get(self._partner(key))) for key in shared)
        records = {
            key: record if record.key == key else replace(record, key=key)
            for key, record in found
            if record
        }
        return tally_tasks(self._saved.scopes, shared, records)

    @cached_property
    def items(self) -> dict[TaskName, dict[str, ItemScore]]:
        """The same, by id."""
        return {task: {i.id: i for i in tally.items} for task, tally in self.tallies.items()}

    def options(self, key: Key) -> Options:
        """What is known of the options of an item's partner."""
        return self._saved.options.get(self._partner(key), Options())

    def check(
        self,
        setup: Setup,
        gates: Sequence[Gate],
        scopes: Mapping[str, Scope],
        keys: Sequence[Key],
        leeway: Leeway | None = None,
    ) -> None:
        """Refuse it unless it put the same questions in the same way, wherever a gate needs it."""
        leeway = leeway or Leeway()
        gates = [gate for gate in gates if gate.needs_baseline and gate.scope in scopes]
        gated = {task for gate in gates for task in scopes[gate.scope].tasks}
        needed = [key for key in keys if key.task_name in gated]
        tasks = {key.task_name for key in needed}
        changes = list(setup_changes(self._setup, setup, tasks))
        reworded = {each.benchmark for each in changes}
        for change in changed_tests(self._setup, setup, tasks):
            if leeway.require_complete or leeway.allows(change.benchmark, change.key):
                changes.append(change)
        self._accept(changes, leeway)
        changed = changed_data(self._setup, setup, tasks, reworded)
        unlike = self._pair(needed, set(changed), reworded, leeway)
        self._refuse(data_mismatch(self._setup, setup, sorted(unlike)), ["items"])
        shared = [key for key in needed if self._is_shared(key)]
        self._refuse([*self._gaps(shared)])
        if any(gate.metric == OUTPUT_TOKENS.name for gate in gates):
            self._records = _with_output_tokens(self._saved)
        self._refuse([each for gate in gates for each in self._unserved(gate, scopes, tasks)])

    def allowed_differences(self, scope: Scope) -> list[str]:
        """What differs from this run within a scope, as the user allowed."""
        benchmarks = dict.fromkeys(benchmark for benchmark, _ in scope.tasks)
        names = [name for benchmark in benchmarks for name in self._allowed.get(benchmark, ())]
        alone = sum(len(self.unshared.get(task, ())) for task in scope.tasks)
        if alone:
            names.append(f"its items ({alone:,} new or changed, and left out)")
        elif not self._changed_tasks.isdisjoint(scope.tasks):
            names.append("its data (every selected item is in both)")
        return list(dict.fromkeys(names))

    def excused(self, scope: Scope, name: str, tallies: Mapping[TaskName, Tally]) -> int:
        """How many items lack a score against the baseline, being allowed to have no partner."""
        return sum(
            item.id in self.unshared.get(task, ()) and name not in item.values
            for task, tally in tallies_in(scope, tallies).items()
            for item in tally.items
        )

    def unpaired(
        self, scopes: Mapping[str, Scope], gate: Gate, tallies: Mapping[TaskName, Tally]
    ) -> str:
        """Why some items that should count toward a gate cannot, if that is so."""
        scope = scopes[gate.scope]
        if gate.drift and gate.metric == KL.name:
            count = sum(_lacks_kl(before, item) for before, item in self._beside(scope, tallies))
            lack = f"{count:,} items lack the log-probability of an option in one of the two runs"
            return lack if count else ""
        name = ACCURACY.name if gate.drift else gate.metric
        count = sum(
            before is None or not (term.metric.optional or before.has(term.metric))
            for term in terms_of(scopes, scope, name, lambda _: 1)
            for before, item in self._beside(term.scope, tallies)
            if item.has(term.metric)
        )
        return f"the baseline has no {name} for {count:,} items" if count else ""

    def notes(
        self,
        setup: Setup,
        model: ModelInfo,
        outputs: Mapping[Key, str],
        records: Mapping[Key, Record] | None = None,
    ) -> list[str]:
        """What a reader should know of the comparison. `outputs` are the digests of this run's."""
        tasks = {key.task_name for key in self._selected}
        notes = [change.sentence for change in changed_tests(self._setup, setup, tasks)]
        if changed := changed_readers(self._setup, setup, tasks):
            notes.append(self._rescoring(changed))
        theirs = self._saved.model
        if not (theirs.fingerprint and model.fingerprint):
            return notes
        if theirs.same_as(model):
            if not self._allowed:  # otherwise the same model is what is wanted
                notes.append("the baseline is of this very model. Check that the new one was named")
        elif count := self._equal_outputs(outputs, records or {}):
            notes.append(
                f"every output equals the baseline's ({count:,} of them), though the weights "
                "differ. Check that the new weights, or the adapter, were loaded"
            )
        return notes

    def _partner(self, key: Key) -> Key:
        return key._replace(id=self._moved[key.item]) if key.item in self._moved else key

    def _is_shared(self, key: Key) -> bool:
        return key.id not in self.unshared.get(key.task_name, ())

    def _beside(
        self, scope: Scope, tallies: Mapping[TaskName, Tally]
    ) -> Iterator[tuple[ItemScore | None, ItemScore]]:
        """Each item of this run that should have a partner, after that partner."""
        for task, tally in tallies_in(scope, tallies).items():
            held, unshared = self.items.get(task, {}), self.unshared.get(task, ())
            yield from ((held.get(i.id), i) for i in tally.items if i.id not in unshared)

    def _accept(self, changes: Sequence[Change], leeway: Leeway) -> None:
        refused = [each for each in changes if not leeway.allows(each.benchmark, each.key)]
        self._refuse([each.sentence for each in refused], [each.key for each in refused])
        for change in changes:
            self._allowed[change.benchmark].append(change.name)
        self._other_samples = any(change.key == "samples" for change in changes)

    def _pair(
        self, keys: Sequence[Key], changed: set[TaskName], reworded: set[str], leeway: Leeway
    ) -> set[TaskName]:
        """Find each item's partner, and return the tasks whose other data is not allowed.

        A setting that may differ can change a task's fingerprint, as its examples do. The task is
        then the same if each of its questions is.
        """
        saved, unlike = self._saved, set()
        ids: dict[TaskName, dict[str, None]] = defaultdict(dict)
        for key in keys:
            ids[key.task_name][key.id] = None
        held: dict[TaskName, dict[str, str | None]] = defaultdict(dict)
        if leeway.allow:
            for key in saved.skipped:
                held[key.task_name][key.id] = None
            for key, line in saved.lines.items():
                held[key.task_name][key.id] = line.get("digest")
        for task, own in ids.items():
            benchmark = task[0]
            digests = {id_: leeway.digests.get(benchmark, {}).get(id_) for id_ in own}
            if leeway.allows(benchmark, "items"):
                partners = {id_: id_ for id_ in own if id_ in held[task]}
                if task in changed:
                    partners = partners_by_digest(held[task], digests)
                    self._changed_tasks.add(task)
                self.unshared[task] = own.keys() - partners.keys()
                self._moved |= {(*task, new): old for new, old in partners.items() if new != old}
            elif task in changed:
                same = all(each and each == held[task].get(i) for i, each in digests.items())
                if not (same and benchmark in reworded):
                    unlike.add(task)
        if any(self.unshared.values()) and saved.bias:
            self._refuse([f"it {saved.bias}, so they do not stand for the benchmark"])
        return unlike

    def _gaps(self, needed: Sequence[Key]) -> Iterator[str]:
        saved, records = self._saved, self._records
        absent, erred = [], []
        for key in needed:
            partner = self._partner(key._replace(sample=0) if self._other_samples else key)
            loaded = key.task in saved.data.get(key.benchmark, ())
            if not loaded or not (partner in records or partner in saved.skipped):
                absent.append(key)
            elif partner in records and records[partner].outcome is Outcome.ERROR:
                erred.append(key)
        for what, keys in (("lacks", absent), ("has an error for", erred)):
            if keys:
                named = some(dict.fromkeys(key.id for key in keys))
                yield f"it {what} {len(keys):,} of the {len(needed):,} selected items ({named})"
        if absent and saved.shortfall:
            yield f"it {saved.shortfall}"

    def _unserved(
        self, gate: Gate, scopes: Mapping[str, Scope], selected: Collection[TaskName]
    ) -> Iterator[str]:
        """Why it does not have the data for a gate, if it does not."""
        scope = scopes[gate.scope]
        tasks = [task for task in scope.tasks if task in selected]
        items = [item for task in tasks for item in self.items.get(task, {}).values()]
        if not items:
            if any(self.unshared.get(task) for task in tasks):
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

    def _refuse(self, problems: Sequence[str], keys: Sequence[str] = ()) -> None:
        if not problems:
            return
        options = " ".join(f"--edueval-baseline-allow={key}" for key in dict.fromkeys(keys))
        remedy = f" To compare in spite of that, add {options}." if options else ""
        causes = "; ".join(dict.fromkeys(problems))
        raise UsageError(f"{self._saved.path} cannot be the baseline: {causes}. {_RECORD}{remedy}")

    def _equal_outputs(self, outputs: Mapping[Key, str], records: Mapping[Key, Record]) -> int:
        """How many outputs both runs have, or 0 if any differs or any likelihood has moved."""
        lines, count = self._saved.lines, 0
        for key, digest in outputs.items():
            partner = self._partner(key)
            if partner not in lines or not self._is_shared(key):
                continue
            ours = records[key].logprobs if key in records else None
            if output_digest(lines[partner]) != digest:
                return 0
            if not same_logprobs(self._records[partner].logprobs, ours):
                return 0
            count += 1
        return count

    def _rescoring(self, benchmarks: Sequence[str]) -> str:
        saved = self._saved
        source = "FOLDER_OF_ITS_RUN" if isinstance(saved, ExportedRun) else saved.path
        return (
            f"the baseline's replies to {some(benchmarks)} were read by other rules than this "
            "run's, which can hide a drop. Score them again, without the model, by running the "
            f"same suites with --edueval-model=replay:{source} --edueval-no-gates "
            "--edueval-out=NEW_BASELINE"
        )


def open_baseline(
    path: str | None, gates: Sequence[Gate], scopes: Mapping[str, Scope], selected: Sequence[Key]
) -> Baseline | None:
    """A run without benchmark items has no use for one, and does not open it."""
    if path is None:
        _refuse_gates(gates, scopes, {key.task_name for key in selected})
    if path is None or not selected:
        return None
    if not Path(path).exists():
        raise DataError(f"the baseline {missing_path(Path(path).absolute())} {_RECORD}")
    return Baseline(load_run(Path(path)), selected)


def _with_output_tokens(saved: SavedRun) -> dict[Key, Record]:
    """A run without a gate on this score has not saved it, but its lines have the counts."""
    counts = {key: output_tokens(line) for key, line in saved.lines.items()}
    if not any(counts.values()):
        return saved.records
    return {
        key: replace(record, scores={OUTPUT_TOKENS.name: counts[key], **record.scores})
        for key, record in saved.records.items()
    }


def _lacks_kl(before: ItemScore | None, item: ItemScore) -> bool:
    if not any(has_options(each.samples[0]) for each in (before, item) if each):
        return False
    return before is None or item_drift(KL.name, before, item) is None


def _refuse_gates(
    gates: Sequence[Gate], scopes: Mapping[str, Scope], tasks: Collection[TaskName]
) -> None:
    for gate in gates:
        live = gate.scope in scopes and any(task in tasks for task in scopes[gate.scope].tasks)
        if gate.needs_baseline and (live or gate.required):
            text = gate.on(gate.glob).text if gate.glob else gate.text
            raise UsageError(
                f"gate {text!r} needs a baseline: name one with --edueval-baseline (for merge, "
                f"--baseline). {_RECORD}"
            )
