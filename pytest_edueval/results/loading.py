"""Opening a saved run."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import DataError
from pytest_edueval.core.outline import Outline, Scope, scopes_of
from pytest_edueval.core.records import Key, Record
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.tables import read_json_lines
from pytest_edueval.results.baseline_file import BASELINE, read_baseline
from pytest_edueval.results.lines import Line, record_of
from pytest_edueval.results.saved import ITEMS, RESULTS, read_results
from pytest_edueval.results.scores import ScopeScores
from pytest_edueval.results.setups import Setup

T = TypeVar("T")


@dataclass(frozen=True)
class SavedRun:
    path: Path
    results: dict[str, Any]
    """The content of `results.json`."""

    @property
    def name(self) -> str:
        return str(self.results.get("name") or self.path.name)

    @cached_property
    def model(self) -> ModelInfo:
        return self._read(ModelInfo, self.results.get("model") or {"spec": self.name})

    @cached_property
    def outlines(self) -> tuple[Outline, ...]:
        return self._read(tuple[Outline, ...], list(self.results.get("benchmarks", {}).values()))

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        return scopes_of(self.outlines)

    @cached_property
    def data(self) -> dict[str, dict[str, str]]:
        """A fingerprint of each task that was loaded, by benchmark."""
        benchmarks = self.results.get("benchmarks", {})
        found = {o.name: benchmarks.get(o.name, {}).get("data", {}) for o in self.outlines}
        return self._read(dict[str, dict[str, str]], found)

    @cached_property
    def skipped(self) -> frozenset[Key]:
        return self._read(frozenset[Key], self.results.get("skipped", []))

    @property
    def adaptive(self) -> bool:
        return bool((self.results.get("plan") or {}).get("kind") == "adaptive")

    @property
    def stopped_early(self) -> bool:
        return bool((self.results.get("plan") or {}).get("stopped_early"))

    def setup(self, label: str) -> Setup:
        judge = self.results.get("judge")
        outlines = {outline.name: outline for outline in self.outlines}
        return Setup(label, outlines, self.data, self._read(ModelInfo, judge) if judge else None)

    @cached_property
    def scores(self) -> dict[str, ScopeScores]:
        """As the run reported them."""
        nested = {
            scope: {**own, "metrics": {k: v for k, v in own.items() if isinstance(v, dict)}}
            for scope, own in self.results.get("scores", {}).items()
        }
        return self._read(dict[str, ScopeScores], nested)

    @cached_property
    def lines(self) -> dict[Key, Line]:
        file, lines = self.path / ITEMS, {}
        for number, line in read_json_lines(file, torn_end=True):
            try:
                lines[_checked(record_of(line)).key] = line
            except (KeyError, TypeError, ValueError) as error:
                raise DataError(f"{file}, line {number}: not an item's record ({error}).") from None
        return lines

    @cached_property
    def records(self) -> dict[Key, Record]:
        return {key: record_of(line) for key, line in self.lines.items()}

    def _read(self, kind: type[T], value: Any) -> T:
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise DataError(f"{self.path} is damaged at {where}: {problem['msg']}.") from None


@dataclass(frozen=True)
class ExportedRun(SavedRun):
    """A baseline file. Its lines have outcomes and scores, and no text."""

    held: dict[Key, Line] = field(repr=False)

    @cached_property
    def lines(self) -> dict[Key, Line]:
        return self.held


def _checked(record: Record) -> Record:
    if [*map(type, record.key)] != [str, str, str, int]:
        raise TypeError("its benchmark, task and id must be text, and its sample a whole number")
    if not (isinstance(record.scores, dict) and all(map(math.isfinite, record.scores.values()))):
        raise TypeError("its scores must be a table of numbers")
    return record


def load_run(path: Path) -> SavedRun:
    """`path` is a run's folder, one of the two files in it, or an exported baseline."""
    if not path.exists():
        raise DataError(f"the run {missing_path(path.absolute())}")
    folder = path.parent if path.name in (RESULTS, ITEMS) else path
    if not (folder / RESULTS).is_file():
        if (file := path / BASELINE if path.is_dir() else path).is_file():
            return ExportedRun(file, *read_baseline(file))
        raise DataError(f"{path} is not a saved run: it has no {RESULTS}.")
    return SavedRun(folder, read_results(folder))
