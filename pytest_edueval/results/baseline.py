"""The run that gates compare with, item by item."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from pytest_edueval.core.metrics import ACCURACY, OUTPUT_TOKENS
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Record
from pytest_edueval.results.baseline_file import output_tokens
from pytest_edueval.results.drift import KL, item_drift
from pytest_edueval.results.gates import Gate
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.logprobs import Options, has_options
from pytest_edueval.results.partners import Partners
from pytest_edueval.results.tallies import ItemScore, Tally, TaskName, tallies_in, tally_tasks
from pytest_edueval.results.terms import terms_of


class Baseline:
    """An earlier run's items, under the keys of their partners in this run.

    `open_baseline` makes it, before any model loads. Plans and gates then read it.
    """

    def __init__(
        self, saved: SavedRun, selected: Sequence[Key], partners: Partners, gates: Sequence[Gate]
    ) -> None:
        self.saved = saved
        self.partners = partners
        self._selected = selected
        # Read at once, as this run may be about to take the folder over.
        self._records = saved.records
        if any(gate.metric == OUTPUT_TOKENS.name for gate in gates):
            self._records = _with_output_tokens(saved)

    @property
    def summary(self) -> dict[str, object]:
        """What a saved run says of its baseline."""
        return {"name": self.saved.name, "path": self.saved.path, "model": self.saved.model}

    @cached_property
    def tallies(self) -> dict[TaskName, Tally]:
        """Its scores on the selected items."""
        keys = self._selected
        if self.partners.other_samples:
            counts = Counter(key.item for key in (*self._records, *self.saved.skipped))
            firsts = dict.fromkeys(key._replace(sample=0) for key in keys)
            keys = [
                key._replace(sample=sample)
                for key in firsts
                for sample in range(counts[self.partners.of(key).item])
            ]
        shared = [key for key in keys if self.partners.shares(key)]
        found = ((key, self._records.get(self.partners.of(key))) for key in shared)
        records = {
            key: record if record.key == key else replace(record, key=key)
            for key, record in found
            if record
        }
        return tally_tasks(self.saved.scopes, shared, records)

    @cached_property
    def items(self) -> dict[TaskName, dict[str, ItemScore]]:
        """The same, by id."""
        return {task: {i.id: i for i in tally.items} for task, tally in self.tallies.items()}

    def options(self, key: Key) -> Options:
        """What is known of the options of an item's partner."""
        return self.saved.options.get(self.partners.of(key), Options())

    def allowed_differences(self, scope: Scope) -> list[str]:
        """What differs from this run within a scope, as the user allowed."""
        benchmarks = {benchmark for benchmark, _ in scope.tasks}
        names = [each.name for each in self.partners.changes if each.benchmark in benchmarks]
        alone = sum(len(self.partners.unshared.get(task, ())) for task in scope.tasks)
        if alone:
            names.append(f"its items ({alone:,} new or changed, and left out)")
        elif any(task in self.partners.other_data for task in scope.tasks):
            names.append("its data (every selected item is in both)")
        return list(dict.fromkeys(names))

    def excused(self, scope: Scope, name: str, tallies: Mapping[TaskName, Tally]) -> int:
        """How many items lack a score against the baseline, being allowed to have no partner."""
        return sum(
            item.id in self.partners.unshared.get(task, ()) and name not in item.values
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

    def _beside(
        self, scope: Scope, tallies: Mapping[TaskName, Tally]
    ) -> Iterator[tuple[ItemScore | None, ItemScore]]:
        """Each item of this run that should have a partner, after that partner."""
        for task, tally in tallies_in(scope, tallies).items():
            held, unshared = self.items.get(task, {}), self.partners.unshared.get(task, ())
            yield from ((held.get(i.id), i) for i in tally.items if i.id not in unshared)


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
