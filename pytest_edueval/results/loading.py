"""Opening a saved run."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import DataError
from pytest_edueval.core.outline import Outline, Scope, scopes_of
from pytest_edueval.core.records import Key, Record
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.tables import read_json_lines
from pytest_edueval.results.baseline_file import BASELINE, read_baseline
from pytest_edueval.results.lines import Line, record_of
from pytest_edueval.results.logprobs import Options, options_of
from pytest_edueval.results.recording import fits
from pytest_edueval.results.saved import ITEMS, RESULTS, read_results
from pytest_edueval.results.scores import ScopeScores
from pytest_edueval.results.setups import Setup
from pytest_edueval.results.shapes import LineShape, damage

T = TypeVar("T")


@dataclass(frozen=True)
class SavedRun:
    """A run on disk. `load_run` makes it; each part is read and checked when it is first used."""

    path: Path
    results: dict[str, Any]
    """The content of `results.json`."""

    @property
    def name(self) -> str:
        """What reports call it."""
        return str(self.results.get("name") or self.path.name)

    @property
    def status(self) -> str:
        """`finished`, or how far it came."""
        return str(self.results.get("status", "finished"))

    @cached_property
    def model(self) -> ModelInfo:
        return self.read("model", ModelInfo, self.results.get("model") or {"spec": self.name})

    @property
    def weights(self) -> str | None:
        """Their fingerprint. That of a replayed file says nothing of them."""
        return None if self.model.spec.startswith("replay:") else self.model.fingerprint

    @cached_property
    def outlines(self) -> tuple[Outline, ...]:
        found = self.read("benchmarks", dict[str, Outline], self.results.get("benchmarks", {}))
        return tuple(found.values())

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        return scopes_of(self.outlines)

    @cached_property
    def data(self) -> dict[str, dict[str, str]]:
        """A fingerprint of each task that was loaded, by benchmark."""
        benchmarks = self.results.get("benchmarks", {})
        found = {o.name: benchmarks.get(o.name, {}).get("data", {}) for o in self.outlines}
        return self.read("benchmarks", dict[str, dict[str, str]], found)

    @cached_property
    def skipped(self) -> frozenset[Key]:
        return self.read("skipped", frozenset[Key], self.results.get("skipped", []))

    @property
    def adaptive(self) -> bool:
        return bool((self.results.get("plan") or {}).get("kind") == "adaptive")

    @property
    def rerun(self) -> bool:
        return bool((self.results.get("plan") or {}).get("kind") == "rerun")

    @property
    def bias(self) -> str:
        """Why its items do not stand for the benchmark, if they do not. It follows a run's name."""
        if self.rerun:
            return "ran only the items that an earlier run missed"
        if self.adaptive:
            return "chose its items adaptively"
        return "drew its items by a baseline's margins" if self.drawn_by_margins else ""

    @property
    def drawn_by_margins(self) -> frozenset[str]:
        """The benchmarks of which early stop ran mostly the items that were likely to flip."""
        plan = self.results.get("plan") or {}
        # A run that did not finish has not said how it drew.
        unknown = plan.get("kind") == "early_stop" and "stopped_early" not in plan
        if unknown and self.results.get("baseline"):
            return frozenset(outline.name for outline in self.outlines)
        return self.read("plan.by_margins", frozenset[str], plan.get("by_margins", []))

    @property
    def stopped_early(self) -> bool:
        """Whether its gates were settled before all its items had run."""
        return bool((self.results.get("plan") or {}).get("stopped_early"))

    @property
    def shortfall(self) -> str:
        """Why it holds only some of the items that it could have, if it does."""
        if self.status != "finished":
            return "did not finish"
        if self.bias or self.stopped_early:
            return self.bias or "stopped early"
        limit, seed = self.results.get("limit"), self.results.get("seed")
        return f"ran with --edueval-limit={limit} and --edueval-seed={seed}" if limit else ""

    def setup(self, label: str) -> Setup:
        """How it put its questions. `label` is what sentences call it."""
        recorded = self.results.get("judge")
        judge = self.read("judge", ModelInfo, recorded) if recorded else None
        outlines = {outline.name: outline for outline in self.outlines}
        return Setup(label, outlines, self.data, judge)

    @cached_property
    def scores(self) -> dict[str, ScopeScores]:
        """As the run reported them."""
        nested = {
            scope: {**own, "metrics": {k: v for k, v in own.items() if isinstance(v, dict)}}
            for scope, own in self.results.get("scores", {}).items()
        }
        return self.read("scores", dict[str, ScopeScores], nested)

    @cached_property
    def lines(self) -> dict[Key, Line]:
        """Those of `items.jsonl`, checked. The last line for an item counts."""
        file, lines, shape = self.path / ITEMS, {}, TypeAdapter(LineShape)
        for number, line in read_json_lines(file, torn_end=True):
            try:
                shape.validate_python(line)
            except ValidationError as error:
                raise DataError(f"{file}, line {number} {damage(error)}") from None
            checked = cast(Line, line)
            lines[record_of(checked).key] = checked
        return lines

    @cached_property
    def records(self) -> dict[Key, Record]:
        """What scoring needs of each line."""
        records = {key: record_of(line) for key, line in self.lines.items()}
        metrics = {(o.name, t.name): t.metrics for o in self.outlines for t in o.tasks}
        for key, record in records.items():
            for metric in metrics.get(key.task_name, ()) if record.stats else ():
                if metric.name in record.stats and not fits(metric, record.stats[metric.name]):
                    raise DataError(f"{self.path} is damaged at the {metric.name} of {key.id!r}.")
        return records

    @cached_property
    def options(self) -> dict[Key, Options]:
        """What is known of each item's options, to read its log-probabilities by."""
        return {key: options_of(line) for key, line in self.lines.items()}

    def read(self, place: str, kind: type[T], value: Any) -> T:
        """Check a `value` that was found at `place` in the results."""
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            raise DataError(f"{self.path} {damage(error, place)}") from None


@dataclass(frozen=True)
class ExportedRun(SavedRun):
    """A baseline file. Its lines have outcomes and scores, and no text."""

    held: dict[Key, Line] = field(repr=False)
    held_options: dict[Key, Options] = field(repr=False)

    @cached_property
    def options(self) -> dict[Key, Options]:
        return self.held_options

    @cached_property
    def lines(self) -> dict[Key, Line]:
        return self.held


def load_run(path: Path) -> SavedRun:
    """`path` is a run's folder, one of the two files in it, or an exported baseline."""
    if not path.exists():
        raise DataError(f"the run {missing_path(path.absolute())}")
    folder = path.parent if path.name in (RESULTS, ITEMS) else path
    if not (folder / RESULTS).is_file():
        if (file := path / BASELINE if path.is_dir() else path).is_file():
            return ExportedRun(file, *read_baseline(file))
        inner = max(path.glob(f"*/{RESULTS}"), default=None)
        hint = f" Name one of the runs in it, such as {inner.parent}." if inner else ""
        raise DataError(f"{path} is not a saved run: it has no {RESULTS}.{hint}")
    return SavedRun(folder, read_results(folder))
