"""What a reader of a run's scores should know about its items, and about its baseline."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import some
from pytest_edueval.core.metrics import ACCURACY
from pytest_edueval.core.outline import Scope
from pytest_edueval.core.records import Key, Record
from pytest_edueval.results.baseline import Baseline
from pytest_edueval.results.lines import Line, output_digest, turns_of
from pytest_edueval.results.loading import ExportedRun, SavedRun
from pytest_edueval.results.logprobs import same_logprobs
from pytest_edueval.results.scores import ScopeScores, repeats_a_member
from pytest_edueval.results.setups import Setup, changed_readers, changed_tests

_MOST_CUT_OFF = 0.05
_FITTED = {
    "dropped_examples": "had examples dropped",
    "capped_at": "had their token limit lowered",
    "truncated": "lost the start of their prompt",
}


class ItemNotes:
    """Counts the mishaps of items. The run calls `add` for each, and `notes` at any time."""

    def __init__(self) -> None:
        self._replies = self._cut_off = 0
        self._fitted: Counter[str] = Counter()
        self._own: Counter[str] = Counter()

    def add(self, line: Line) -> None:
        """Take in a finished item."""
        turns = turns_of(line)
        self._fitted.update(flag for flag in _FITTED if any(flag in turn for turn in turns))
        notes = {note for turn in turns for note in turn.get("notes", ())}
        self._own.update(notes.union(line.get("attempt_notes", ())))
        # A limit of one token is a way to score, and no mishap.
        self._cut_off += bool(line.get("cut_off")) and line.get("output_tokens") != 1
        self._replies += bool(turns) and "logprobs" not in line

    def notes(self, benchmarks: Sequence[str]) -> Iterator[str]:
        """A sentence for each kind of mishap, in a run of these benchmarks."""
        cut, replies = self._cut_off, self._replies
        if cut > _MOST_CUT_OFF * replies:
            name = benchmarks[0] if len(benchmarks) == 1 else "BENCHMARK"
            yield (
                f"{cut:,} of {replies:,} replies ({cut / replies:.0%}) were cut off at the token "
                f"limit. Raise it with --edueval-set {name}.max_tokens=N"
            )
        for flag, what in _FITTED.items():
            if self._fitted[flag]:
                yield f"{self._fitted[flag]:,} items {what} to fit the model's window"
        for note, count in sorted(self._own.items()):
            yield f"{note.rstrip('.')} ({count:,} {'item' if count == 1 else 'items'})"


def partial_averages(
    scopes: Mapping[str, Scope], scores: Mapping[str, ScopeScores]
) -> Iterator[str]:
    """A sentence for each average of which some parts did not run."""
    for scope, own in scores.items():
        for name, each in own.metrics.items():
            _, ran, wanted = each.parts or (0, 0, 0)
            if ran < wanted and not repeats_a_member(scopes[scope], scores):
                yield f"{scope}.{name} is partial: it averages {ran} of its {wanted} parts"


def setup_notes(saved: SavedRun, setup: Setup, selected: Sequence[Key]) -> Iterator[str]:
    """How the baseline may have scored the same replies otherwise."""
    theirs, tasks = saved.setup("the baseline"), {key.task_name for key in selected}
    for change in changed_tests(theirs, setup, tasks):
        yield change.sentence
    if benchmarks := changed_readers(theirs, setup, tasks):
        source = "FOLDER_OF_ITS_RUN" if isinstance(saved, ExportedRun) else saved.path
        yield (
            f"the baseline's replies to {some(benchmarks)} were read by other rules than this "
            "run's, which can hide a drop. Score them again, without the model, by running the "
            f"same suites with --edueval-model=replay:{source} --edueval-no-gates "
            "--edueval-out=NEW_BASELINE"
        )


def model_notes(
    baseline: Baseline, model: ModelInfo, outputs: Mapping[Key, str], records: Mapping[Key, Record]
) -> Iterator[str]:
    """Signs that the wrong weights were tested. `outputs` are the digests of this run's."""
    theirs = baseline.saved.model
    if not (theirs.fingerprint and model.fingerprint):
        return
    if theirs.same_as(model):
        if not baseline.partners.changes:  # otherwise the same model is what is wanted
            yield "the baseline is of this very model. Check that the new one was named"
    elif count := _equal_outputs(baseline, outputs, records):
        yield (
            f"every output equals the baseline's ({count:,} of them), though the weights "
            "differ. Check that the new weights, or the adapter, were loaded"
        )


def unused_baseline(scope: Scope) -> str:
    """The note for a baseline that no gate needs. It suggests a gate on this scope."""
    declared = [metric for task in scope.tasks.values() for metric in task.metrics]
    metric = ACCURACY if ACCURACY in declared or not declared else declared[0]
    test = "ratio >= 0.98" if metric.better == "higher" else "ratio <= 1.02"
    gate = f"{scope.name}.{metric.name} {'drop <= 0.02' if metric.is_rate else test}"
    return f"no gate compares with the baseline. For that, add one such as '{gate}'"


def _equal_outputs(
    baseline: Baseline, outputs: Mapping[Key, str], records: Mapping[Key, Record]
) -> int:
    """How many outputs both runs have, or 0 if any differs or any likelihood has moved."""
    saved, count = baseline.saved, 0
    for key, digest in outputs.items():
        partner = baseline.partners.of(key)
        if partner not in saved.lines or not baseline.partners.shares(key):
            continue
        if output_digest(saved.lines[partner]) != digest:
            return 0
        if not same_logprobs(saved.records[partner].logprobs, records[key].logprobs):
            return 0
        count += 1
    return count
