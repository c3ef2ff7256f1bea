"""A run: what it set out to do, what came of each item, and the results that follow."""

import platform
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import cached_property
from importlib import metadata
from typing import Any, Literal

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.metrics import CUT_OFF, NO_ANSWER
from pytest_edueval.core.outline import Outline, Scope, scopes_of
from pytest_edueval.core.records import Key, Record
from pytest_edueval.results.baseline import Baseline
from pytest_edueval.results.baseline_check import open_baseline
from pytest_edueval.results.custom import Aggregator, aggregate_custom
from pytest_edueval.results.gates import Gate, GateResult, idle_gates
from pytest_edueval.results.judging import Evidence, gates_to_judge, judge_gates
from pytest_edueval.results.lines import Line, output_digest, record_of, turns_of
from pytest_edueval.results.notes import (
    ItemNotes,
    model_notes,
    partial_averages,
    setup_notes,
    unused_baseline,
)
from pytest_edueval.results.plan import Conclusion, FullRun, Plan
from pytest_edueval.results.saved import FORMAT
from pytest_edueval.results.scores import ScopeScores, score_tallies, tally_tasks
from pytest_edueval.results.setups import Leeway, Setup

Status = Literal["running", "finished", "stopped", "interrupted"]
_PACKAGES = ("pytest-edueval", "pytest", "torch", "transformers", "vllm", "openai", "anthropic")
GATES_WAIVED = "no gate was judged, as the options asked"
_UNBIASED = (NO_ANSWER.name, CUT_OFF.name)


@dataclass(frozen=True)
class Manifest:
    """What collection decided. It is plain data, so it can cross from a worker."""

    outlines: tuple[Outline, ...]
    keys: tuple[Key, ...]
    """The selected items, in the order of their tests."""
    data: Mapping[str, Mapping[str, str]]
    """A fingerprint of each loaded task, by benchmark."""
    gates: tuple[Gate, ...]
    require_complete: bool
    seed: int
    limit: int | None
    notes: tuple[str, ...]
    unavailable: tuple[Key, ...] = ()
    """Those of `keys` that stand for a task without data. They run, and err, under any plan."""
    baseline: str | None = None
    inconclusive_passes: bool = False
    risk: float = 0.05
    allow: tuple[str, ...] = ()
    """What may differ from the baseline: settings by name, `items` or `test`."""
    digests: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The `item_digest` of each selected item, by benchmark and id. Only `allow` needs them."""


@dataclass(frozen=True)
class Results:
    """What follows from a run's records: scores by scope, verdicts, notes and the plan's report."""

    scores: Mapping[str, ScopeScores]
    gates: tuple[GateResult, ...]
    notes: tuple[str, ...]
    plan: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Run:
    """One model on one manifest.

    Its owner calls `check` and may set `plan`. It then calls `next_round` and `add` in turn until a
    round is empty, and sets `status`. `results` and `to_json` may be called at any time.
    """

    name: str
    manifest: Manifest
    model: ModelInfo
    judge: ModelInfo | None = None
    status: Status = "running"
    records: dict[Key, Record] = field(default_factory=dict)
    skipped: set[Key] = field(default_factory=set)
    skip_reasons: Counter[str] = field(default_factory=Counter)
    totals: Counter[str] = field(default_factory=Counter)
    started: float = field(default_factory=time.time)
    plan: Plan = field(init=False)
    given: set[Key] = field(default_factory=set)
    ended: bool = False
    """The plan has no more to give. Items that it never gave are not missed."""
    aggregator: Aggregator | None = None
    """It computes the metrics whose aggregate is the task's own function."""
    _item_notes: ItemNotes = field(default_factory=ItemNotes, init=False)
    _outputs: dict[Key, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.plan = FullRun(self.candidates)

    @cached_property
    def candidates(self) -> tuple[Key, ...]:
        """The items that a plan chooses from."""
        unavailable = set(self.manifest.unavailable)
        return tuple(key for key in self.manifest.keys if key not in unavailable)

    def check(self) -> None:
        """Raise `UsageError`, before any model loads, if the gates could not be judged."""
        _ = self.baseline  # opening it checks it

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        """Those that get a verdict. A glob's scopes that have no selected item share one."""
        return gates_to_judge(self.manifest.gates, self.scopes, self.manifest.keys)

    @cached_property
    def baseline(self) -> Baseline | None:
        """The run that gates compare with. A run without items does not open it."""
        manifest = self.manifest
        if manifest.baseline and not manifest.keys:
            return None
        leeway = Leeway(manifest.allow, manifest.require_complete, manifest.digests)
        return open_baseline(
            manifest.baseline, self._setup, self.gates, self.scopes, self.candidates, leeway
        )

    @property
    def _setup(self) -> Setup:
        outlines = {outline.name: outline for outline in self.manifest.outlines}
        return Setup("this run", outlines, self.manifest.data, self.judge)

    def next_round(self) -> Sequence[Key]:
        """The items to run next, or none once the plan has ended."""
        keys = list(self.plan.next_round(self.records))
        if not self.given:
            keys += self.manifest.unavailable
        self.given.update(keys)
        self.ended = not keys
        return keys

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        """Those of its benchmarks, by name."""
        return scopes_of(self.manifest.outlines)

    def add(self, line: Line) -> Record:
        """Take in a finished item."""
        record = record_of(line)
        self.records[record.key] = record
        if self.manifest.baseline and (digest := output_digest(line)):
            self._outputs[record.key] = digest
        for side, own in (("", turns_of(line)), ("judge_", line.get("judgement", []))):
            self.totals[f"{side}prompt_tokens"] += sum(t.get("prompt_tokens", 0) for t in own)
            self.totals[f"{side}output_tokens"] += sum(t.get("output_tokens", 0) for t in own)
        self._item_notes.add(line)
        return record

    def results(self) -> Results:
        """Score the records so far, and judge the gates."""
        manifest = self.manifest
        keys = [key for key in manifest.keys if key in self.given or not self.ended]
        tallies = tally_tasks(self.scopes, keys, self.records, self.skipped)
        undefined = []
        if self.aggregator:
            undefined = aggregate_custom(manifest.outlines, tallies, self.aggregator)
        scores = score_tallies(self.scopes, tallies)
        concluded = self.ended and self.status == "finished"
        conclusion = self.plan.conclude(self.records) if concluded else Conclusion()
        gates = judge_gates(
            self.gates,
            Evidence(self.scopes, tallies, scores, self.baseline),
            conclusion.gates,
            require_complete=manifest.require_complete,
            stopped=self.status in ("running", "interrupted"),
        )
        biased = scores.keys() & self.plan.biased
        # A gate that failed for want of items was read on those that ran.
        lost = {s for s in biased if not concluded or scores[s].errors or scores[s].unfinished}
        gates = tuple(replace(g, value=None) if g.scope in lost else g for g in gates)
        for scope in biased:
            kept = {n: each for n, each in scores[scope].metrics.items() if n in _UNBIASED}
            scores[scope] = replace(scores[scope], metrics=kept)
        for scope, estimates in conclusion.estimates.items():
            if scope in scores:
                scores[scope] = replace(
                    scores[scope], metrics={**scores[scope].metrics, **estimates}
                )
        notes = (*manifest.notes, *undefined, *self._notes(scores), *conclusion.notes)
        plan = {"kind": self.plan.kind, **conclusion.report} if self.plan.kind else {}
        return Results(scores, gates, notes, plan)

    def to_json(self, results: Results) -> dict[str, Any]:
        """The content of `results.json`."""
        manifest = self.manifest
        return {
            "format": FORMAT,
            "name": self.name,
            "status": self.status,
            "gates": plain(results.gates),
            "notes": list(results.notes),
            "scores": {scope: _scores_json(each) for scope, each in results.scores.items()},
            "model": plain(self.model),
            "judge": plain(self.judge),
            "plan": plain(results.plan),
            "baseline": plain(self.baseline.summary) if self.baseline else None,
            "skipped": [list(key) for key in sorted(self.skipped)],
            "skip_reasons": dict(sorted(self.skip_reasons.items())),
            "seed": manifest.seed,
            "limit": manifest.limit,
            "tokens": {
                kind: self.totals[f"{kind}_tokens"]
                for kind in ("prompt", "output", "judge_prompt", "judge_output")
            },
            "started": datetime.fromtimestamp(self.started, timezone.utc).isoformat("T", "seconds"),
            "seconds": round(time.time() - self.started, 3),
            "versions": _versions(),
            "identity": self._identity,
            "benchmarks": {
                outline.name: {
                    **plain(outline),
                    "fingerprint": fingerprint(manifest.data[outline.name]),
                    "data": dict(manifest.data[outline.name]),
                }
                for outline in manifest.outlines
            },
        }

    @cached_property
    def _identity(self) -> dict[str, str]:
        """What two runs must share to be the same run, as it stood at the start."""
        manifest, model = self.manifest, self.model
        return {
            "model": model.fingerprint or fingerprint(model.spec, model.settings),
            "judge": fingerprint(self.judge and (self.judge.fingerprint or self.judge.spec)),
            "settings": fingerprint([(o.name, o.version, o.settings) for o in manifest.outlines]),
            "data": fingerprint(manifest.data),
            "items": fingerprint(repr(sorted(manifest.keys))),
            "seed": str(manifest.seed),
        }

    def _notes(self, scores: Mapping[str, ScopeScores]) -> Iterator[str]:
        manifest, baseline = self.manifest, self.baseline
        yield from partial_averages(self.scopes, scores)
        yield from idle_gates(self.gates, self.scopes)
        yield from self._item_notes.notes([outline.name for outline in manifest.outlines])
        if baseline is None:
            return
        yield from setup_notes(baseline.saved, self._setup, manifest.keys)
        yield from model_notes(baseline, self.model, self._outputs, self.records)
        if not any(gate.needs_baseline for gate in self.gates):
            yield unused_baseline(self.scopes[manifest.keys[0].benchmark])


def _scores_json(scores: ScopeScores) -> dict[str, Any]:
    counts = ("n", "total", "errors", "skipped", "unfinished")
    rare = ("lacking", "parts", "estimated", "lower_bound")
    metrics = {
        name: {"value": each.value, "low": each.low, "high": each.high, "n": each.n}
        | {key: value for key in rare if (value := getattr(each, key))}
        for name, each in scores.metrics.items()
    }
    return {**{count: getattr(scores, count) for count in counts}, **metrics}


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            versions.setdefault(package, found.version)
    return versions
