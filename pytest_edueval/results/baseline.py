"""The run that `drop` gates compare with, and whether it is fit for that."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import DataError, UsageError, some
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.data.paths import missing_path
from pytest_edueval.results.gates import Gate
from pytest_edueval.results.lines import output_digest
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.results.setups import Setup, changed_tests, mismatches
from pytest_edueval.results.tallies import ItemScore, Tally, TaskName, tallies_in, tally_tasks
from pytest_edueval.results.terms import terms_of

_RECORD = "To record a baseline, run the model to compare with under --edueval-no-gates."


class Baseline:
    def __init__(self, saved: SavedRun, selected: Sequence[Key]) -> None:
        self._saved = saved
        self._setup = saved.setup("the baseline")
        self._selected = selected
        # Read at once, as this run may be about to take the folder over.
        self._records = saved.records

    @property
    def summary(self) -> dict[str, object]:
        """What a saved run says of its baseline."""
        return {"name": self._saved.name, "path": self._saved.path, "model": self._saved.model}

    @cached_property
    def tallies(self) -> dict[TaskName, Tally]:
        """Its scores on the selected items."""
        return tally_tasks(self._saved.scopes, self._selected, self._records)

    @cached_property
    def items(self) -> dict[TaskName, dict[str, ItemScore]]:
        return {task: {i.id: i for i in tally.items} for task, tally in self.tallies.items()}

    def check(
        self, setup: Setup, gates: Sequence[Gate], scopes: Mapping[str, Scope], keys: Sequence[Key]
    ) -> None:
        """Refuse it unless it put the same questions in the same way, wherever a drop is gated."""
        drops = [gate for gate in gates if gate.drop and gate.scope in scopes]
        gated = {task for gate in drops for task in scopes[gate.scope].tasks}
        needed = [key for key in keys if (key.benchmark, key.task) in gated]
        tasks = {(key.benchmark, key.task) for key in needed}
        problems = mismatches(self._setup, setup, tasks) or [*self._gaps(needed, drops)]
        if problems:
            raise UsageError(
                f"{self._saved.path} cannot be the baseline: {'; '.join(problems)}. {_RECORD}"
            )

    def lacking(
        self, scopes: Mapping[str, Scope], gate: Gate, tallies: Mapping[TaskName, Tally]
    ) -> int:
        """How many items count toward a gate's metric now, and have nothing here to pair with."""
        count = 0
        for term in terms_of(scopes, scopes[gate.scope], gate.metric, lambda _: True):
            name = term.metric.name
            for task, tally in tallies_in(term.scope, tallies).items():
                held = self.items.get(task, {})
                count += sum(
                    item.id not in held
                    or not (term.metric.optional or name in held[item.id].values)
                    for item in tally.items
                    if name in item.values
                )
        return count

    def notes(self, setup: Setup, model: ModelInfo, outputs: Mapping[Key, str]) -> list[str]:
        """`outputs` are the digests of this run's."""
        notes = changed_tests(self._setup, setup, {(k.benchmark, k.task) for k in self._selected})
        lines, weights = self._saved.lines, (self._saved.model.fingerprint, model.fingerprint)
        same = [output_digest(lines[key]) == own for key, own in outputs.items() if key in lines]
        if same and all(same) and all(weights) and weights[0] != weights[1]:
            notes.append(
                f"every output equals the baseline's ({len(same):,} of them), though the weights "
                "differ. Check that the new weights, or the adapter, were loaded"
            )
        if all(weights) and weights[0] == weights[1]:
            notes.append("the baseline is of this very model. Check that the new one was named")
        return notes

    def _gaps(self, needed: Sequence[Key], drops: Sequence[Gate]) -> Iterator[str]:
        saved, records = self._saved, self._records
        absent = [
            key
            for key in needed
            if key.task not in saved.data.get(key.benchmark, ())
            or not (key in records or key in saved.skipped)
        ]
        erred = [key for key in needed if key in records and records[key].outcome is Outcome.ERROR]
        for what, keys in (("lacks", absent), ("has an error for", erred)):
            if keys:
                named = some(dict.fromkeys(key.id for key in keys))
                yield f"it {what} {len(keys):,} of the {len(needed):,} selected items ({named})"
        if absent and saved.shortfall:
            yield f"it {saved.shortfall}"
        for gate in drops:
            scores = saved.scores.get(gate.scope)
            if not absent and scores and scores.n and gate.metric not in scores.metrics:
                yield f"it did not record {gate.scope}.{gate.metric}"


def open_baseline(
    path: str | None, gates: Sequence[Gate], scopes: Mapping[str, Scope], selected: Sequence[Key]
) -> Baseline | None:
    """A run without benchmark items has no use for one, and does not open it."""
    if path is None:
        _refuse_drops(gates, scopes, {(key.benchmark, key.task) for key in selected})
    if path is None or not selected:
        return None
    if not Path(path).exists():
        raise DataError(f"the baseline {missing_path(Path(path).absolute())} {_RECORD}")
    return Baseline(load_run(Path(path)), selected)


def _refuse_drops(
    gates: Sequence[Gate], scopes: Mapping[str, Scope], tasks: Collection[TaskName]
) -> None:
    for gate in gates:
        live = gate.scope in scopes and any(task in tasks for task in scopes[gate.scope].tasks)
        if gate.drop and (live or gate.required):
            text = gate.on(gate.glob).text if gate.glob else gate.text
            raise UsageError(
                f"gate {text!r} needs a baseline: name one with --edueval-baseline (for merge, "
                f"--baseline). {_RECORD}"
            )
