"""Checking the names in gates, selections and settings, once the benchmarks are known."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from pytest_edueval.benchmarks import built_in, questions
from pytest_edueval.core.benchmark import configure, outline_of
from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.metrics import ABILITY
from pytest_edueval.core.outline import Scope, find_scopes, scopes_of
from pytest_edueval.results.gates import Gate, parse_gate, resolve_gate
from pytest_edueval.running.options import Options
from pytest_edueval.running.project import project_benchmarks
from pytest_edueval.running.suites import Suite
from pytest_edueval.running.tasks import is_configured


class NameChecker:
    """`prepare` makes one from the collected suites. Each check raises `UsageError`.

    The configuration file may also name a benchmark of the project that this run did not collect.
    """

    def __init__(
        self, options: Options, suites: Sequence[Suite], undeclared: Collection[str]
    ) -> None:
        self._undeclared = undeclared
        self._options = options
        self._collected = scopes_of(suite.outline for suite in suites)
        # `*` is for the collected benchmarks only.
        named = [{name: own for name, own in each.items() if name != "*"} for each in options.set]
        collected = {suite.benchmark.name: suite.benchmark for suite in suites}
        others = {
            benchmark.name: configure(benchmark, named)
            for benchmark in (*built_in(), *map(questions, options.question_files))
            if benchmark.name not in collected
        }
        self._benchmarks = others | collected
        outlines = [*map(outline_of, others.values()), *(s.loaded_outline() for s in suites)]
        self._scopes = scopes_of(outlines)
        self._empty = {task for suite in suites for task in suite.empty_tasks}
        loaded = {suite.outline.name for suite in suites if suite.fully_loaded}
        self._open_facets = {
            f"{outline.name}/{facet}/": outline.name
            for outline in outlines
            for facet in outline.facets
            if outline.name not in loaded
        }

    def gates(self) -> tuple[Gate, ...]:
        """The gates to judge, with each glob expanded."""
        gates: dict[str, Gate] = {}
        for text, typed in self._options.active_gates.items():
            gate = parse_gate(text, required=typed)
            if gate.metric == ABILITY.name and not self._options.adaptive:
                raise UsageError(f"gate {text!r}: only --edueval-adaptive measures ability.")
            uncollected = self._is_uncollected(gate.scope, typed=typed)
            for each in [gate] if uncollected else resolve_gate(gate, self._scopes_for(gate)):
                # Asked for and found empty is not the same as left out of this run.
                scope = self._scopes.get(each.scope)
                if scope and not each.glob and scope.tasks.keys() <= self._empty:
                    each = replace(each, required=True)
                if each.text not in gates or not each.glob:
                    gates[each.text] = each
        return tuple(gates.values())

    def check_settings(self) -> None:
        """Refuse a setting for a benchmark that does not exist, or a key that none has."""
        keys = {key for benchmark in self._benchmarks.values() for key in benchmark.settings()}
        for name, values in (pair for layer in self._options.set for pair in layer.items()):
            if name == "*":
                if stray := sorted(set(values) - keys):
                    raise unknown("benchmark setting", stray[0], keys)
            elif name not in self._benchmarks:
                typed = any(value.typed for value in values.values())
                if not self._is_uncollected(name, typed=typed):
                    raise unknown("benchmark", name, self._benchmarks)
        # The file's keys may be settings of a benchmark that this run did not collect.
        allowable = keys | {"items", "test", "judge", "version"}
        for given in self._options.baseline_allow:
            if given.typed and (key := given.value.rpartition(".")[2]) not in allowable:
                raise unknown("key for --edueval-baseline-allow", key, allowable)

    def check_selection(self) -> None:
        """Refuse a pattern of `select` that can select nothing."""
        for given in self._options.select:
            pattern = given.value
            if not given.typed and self._is_uncollected(pattern, typed=False):
                continue
            if "," in pattern and pattern not in self._scopes:
                raise UsageError(f"{pattern!r} is no scope. Repeat --edueval-select for several.")
            found = find_scopes(pattern, self._scopes)
            if all(scope.facet for scope in found):
                raise UsageError(f"{pattern} is a breakdown: it can be gated, but not selected.")
            if given.typed and not any(scope.name in self._collected for scope in found):
                raise UsageError(f"no collected test evaluates {pattern!r}. Name its suite too.")

    def _scopes_for(self, gate: Gate) -> dict[str, Scope]:
        """A breakdown's values are in the data, so one may exist in a task that was not loaded."""
        for start, benchmark in self._open_facets.items():
            if gate.scope.startswith(start):
                return {gate.scope: self._scopes[benchmark], **self._scopes}
        return self._scopes

    def _is_uncollected(self, scope: str, *, typed: bool) -> bool:
        name = scope.partition("/")[0]
        if name in self._scopes:
            return False
        if name in self._undeclared:
            return True
        return not typed and (name in self._names_in_project or is_configured(name, self._options))

    @cached_property
    def _names_in_project(self) -> Collection[str]:
        return project_benchmarks(self._options.root)
