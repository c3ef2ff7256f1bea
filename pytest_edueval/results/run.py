"""A run: what it set out to do, what came of each item, and the results that follow."""

import platform
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property
from importlib import metadata
from typing import Any, Literal

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.outline import Outline, Scope, scopes_of
from pytest_edueval.core.records import Key, Record
from pytest_edueval.results.gates import Gate, GateResult, judge
from pytest_edueval.results.lines import Line, record_of, turns_of
from pytest_edueval.results.saved import FORMAT
from pytest_edueval.results.scores import ScopeScores, score_scopes

Status = Literal["running", "finished", "stopped", "interrupted"]
_PACKAGES = ("pytest-edueval", "pytest", "torch", "transformers")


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


@dataclass(frozen=True)
class Results:
    scores: Mapping[str, ScopeScores]
    gates: tuple[GateResult, ...]
    notes: tuple[str, ...]


@dataclass
class Run:
    name: str
    manifest: Manifest
    model: ModelInfo
    status: Status = "running"
    records: dict[Key, Record] = field(default_factory=dict)
    skipped: set[Key] = field(default_factory=set)
    totals: Counter[str] = field(default_factory=Counter)
    started: float = field(default_factory=time.time)

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        return scopes_of(self.manifest.outlines)

    def add(self, line: Line) -> Record:
        record = record_of(line)
        self.records[record.key] = record
        turns = turns_of(line)
        for total in ("prompt_tokens", "output_tokens"):
            self.totals[total] += sum(turn.get(total, 0) for turn in turns)
        for flag in ("dropped_examples", "capped_at"):
            self.totals[flag] += any(flag in turn for turn in turns)
        return record

    def results(self) -> Results:
        manifest = self.manifest
        scores = score_scopes(self.scopes, manifest.keys, self.records, self.skipped)
        gates = tuple(
            judge(
                gate,
                scores.get(gate.scope),
                require_complete=manifest.require_complete,
                stopped=self.status in ("running", "interrupted"),
            )
            for gate in manifest.gates
        )
        return Results(scores, gates, (*manifest.notes, *self._notes()))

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
            "seed": manifest.seed,
            "limit": manifest.limit,
            "tokens": {kind: self.totals[f"{kind}_tokens"] for kind in ("prompt", "output")},
            "started": datetime.fromtimestamp(self.started, timezone.utc).isoformat("T", "seconds"),
            "seconds": round(time.time() - self.started, 3),
            "versions": _versions(),
            "identity": self._identity,
            "benchmarks": {
                outline.name: {
                    "version": outline.version,
                    "settings": dict(outline.settings),
                    "fingerprint": fingerprint(manifest.data[outline.name]),
                    "data": dict(manifest.data[outline.name]),
                    "tasks": plain(outline.tasks),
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
            "settings": fingerprint([(o.name, o.version, o.settings) for o in manifest.outlines]),
            "data": fingerprint(manifest.data),
            "items": fingerprint(repr(sorted(manifest.keys))),
            "seed": str(manifest.seed),
        }

    def _notes(self) -> list[str]:
        notes = []
        if dropped := self.totals["dropped_examples"]:
            notes.append(f"{dropped:,} items had examples dropped to fit the model's window")
        if capped := self.totals["capped_at"]:
            notes.append(
                f"{capped:,} items had their token limit lowered to fit the model's window"
            )
        return notes


def _scores_json(scores: ScopeScores) -> dict[str, Any]:
    counts = ("n", "total", "errors", "skipped", "unfinished")
    metrics = {
        name: {"value": each.value, "low": each.low, "high": each.high, "n": each.n}
        for name, each in scores.metrics.items()
    }
    return {**{count: getattr(scores, count) for count in counts}, **metrics}


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        for found in metadata.distributions(name=package):
            versions.setdefault(package, found.version)
    return versions
