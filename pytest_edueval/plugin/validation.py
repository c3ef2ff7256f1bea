"""Checking the names in gates, selections and settings, once the benchmarks are known."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pytest_edueval.benchmarks import built_in, questions
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.metrics import ABILITY
from pytest_edueval.core.outline import Scope, find_scopes, scopes_of
from pytest_edueval.data.project import find_project
from pytest_edueval.plugin.collection import Collector
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.results.gates import Gate, parse_gate, resolve_gate

_NAMING = re.compile(rb"""\bname(?:\s*:\s*str)?\s*=\s*["']([\w-]+)["']""")
_NOT_SOURCE = {"node_modules", "site-packages", "__pycache__"}


class Validator:
    def __init__(self, configuration: Configuration, collector: Collector) -> None:
        self._configuration = configuration
        self._collected = scopes_of(suite.outline for suite in collector.suites.values())
        others = [
            collector.configure(benchmark, collected=False)
            for benchmark in (*built_in(), *map(questions, configuration.question_files))
            if benchmark.name not in collector.suites
        ]
        suites = collector.suites.values()
        self._benchmarks = {b.name: b for b in (*others, *(suite.benchmark for suite in suites))}
        outlines = [*map(outline_of, others), *(suite.loaded_outline() for suite in suites)]
        self._scopes = scopes_of(outlines)
        loaded = {suite.outline.name for suite in suites if suite.fully_loaded}
        self._empty = {task for suite in suites for task in suite.empty_tasks}
        self._open_facets = {
            f"{outline.name}/{facet}/": outline.name
            for outline in outlines
            for facet in outline.facets
            if outline.name not in loaded
        }

    def gates(self) -> tuple[Gate, ...]:
        gates: dict[str, Gate] = {}
        for text, required in self._configuration.gates().items():
            gate = parse_gate(text, required=required)
            if gate.metric == ABILITY.name and not self._configuration.get("adaptive"):
                raise UsageError(f"gate {text!r}: only --edueval-adaptive measures ability.")
            elsewhere = not required and self._is_elsewhere(gate.scope)
            for each in [gate] if elsewhere else resolve_gate(gate, self._scopes_for(gate)):
                # Asked for and found empty is not the same as left out of this run.
                scope = self._scopes.get(each.scope)
                if scope and not each.glob and scope.tasks.keys() <= self._empty:
                    each = replace(each, required=True)
                if each.text not in gates or not each.glob:
                    gates[each.text] = each
        return tuple(gates.values())

    def _scopes_for(self, gate: Gate) -> dict[str, Scope]:
        """A breakdown's values are in the data, so one may exist in a task that was not loaded."""
        for start, benchmark in self._open_facets.items():
            if gate.scope.startswith(start):
                return {gate.scope: self._scopes[benchmark], **self._scopes}
        return self._scopes

    def check_settings(self) -> None:
        keys = {key for benchmark in self._benchmarks.values() for key in benchmark.settings()}
        for layer in (self._configuration.file, self._configuration.command):
            for name, values in layer.values.get("set", {}).items():
                if name == "*":
                    if stray := sorted(set(values) - keys):
                        raise unknown("benchmark setting", stray[0], keys)
                elif name not in self._benchmarks and (layer.typed or not self._is_elsewhere(name)):
                    raise unknown("benchmark", name, self._benchmarks)

    def check_selection(self) -> None:
        typed = self._configuration.source("select").typed
        for pattern in self._configuration.get("select", ()):
            if not typed and self._is_elsewhere(pattern):
                continue
            if "," in pattern and pattern not in self._scopes:
                raise UsageError(f"{pattern!r} is no scope. Repeat --edueval-select for several.")
            found = find_scopes(pattern, self._scopes)
            if all(scope.facet for scope in found):
                raise UsageError(f"{pattern} is a breakdown: it can be gated, but not selected.")
            if typed and not any(scope.name in self._collected for scope in found):
                raise UsageError(f"no collected test evaluates {pattern!r}. Name its suite too.")

    def check_project(self, suite_files: set[Path]) -> None:
        """Refuse to run a project's suites from outside it, where its gates would not be found."""
        configuration = self._configuration
        if configuration.named or configuration.get("no_gates"):
            return
        applied = configuration.path and configuration.path.resolve()
        for folder in sorted({path.parent for path in suite_files}):
            found = find_project(folder)
            if found and found[1].get("gates") and found[0].resolve() != applied:
                raise UsageError(
                    f"{found[0]} has gates, but is not the nearest to the working directory. "
                    f"Pass --edueval-config={found[0]} to apply them, or --edueval-no-gates."
                )

    def _is_elsewhere(self, scope: str) -> bool:
        """Whether this is a benchmark of the project's own, in a file that was not collected."""
        name = scope.partition("/")[0]
        return name not in self._scopes and name in self._names_in_project

    @cached_property
    def _names_in_project(self) -> set[str]:
        # Reading is harmless, where importing files that were not asked for would not be.
        sources = (path.read_bytes() for path in _python_files(self._configuration.file.base))
        return {
            name.decode()
            for source in sources
            if b"edueval" in source or b"evaluate" in source
            for name in _NAMING.findall(source)
        }


def _python_files(root: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(root):
        inner[:] = [name for name in inner if name[0] != "." and name not in _NOT_SOURCE]
        paths = (Path(folder, name) for name in files if name.endswith(".py"))
        yield from (path for path in paths if os.access(path, os.R_OK))
