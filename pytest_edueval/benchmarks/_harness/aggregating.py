"""Metrics that only the task's own function can aggregate."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks._harness.building import build_task, loading, without_code_eval
from pytest_edueval.benchmarks._harness.code_eval import stand_in_for_evaluate
from pytest_edueval.benchmarks._harness.definitions import Definition, Member, define, name_in
from pytest_edueval.benchmarks._harness.index import original_name
from pytest_edueval.benchmarks._harness.measures import declared_measures, function_name
from pytest_edueval.benchmarks._harness.sandboxing import declares_code
from pytest_edueval.benchmarks._harness.values import decode
from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.outline import Outline
from pytest_edueval.results.custom import Aggregator

Aggregation = Callable[[list[Any]], float]


def aggregator(files: Sequence[Path], data: Path | None = None) -> Aggregator:
    """What computes a task's own aggregations from its items' saved values.

    A saved run only names its task. The code comes from the installed lm-eval, or from `files`,
    which are the task files that the user named to this command.
    """

    @cache
    def definition(name: str) -> Definition:
        own = next((path for path in files if name_in(path) == name), None)
        if own is None and original_name(name) is None:
            raise UsageError(f"its function is in the task file of {name}. Name that with --task.")
        return define(own or name)

    @cache
    def aggregations(name: str, task: str) -> dict[str, Aggregation]:
        return _aggregations(definition(name).members[task], data)

    def aggregate(outline: Outline, task: str, metric: str, stats: Sequence[Any]) -> float:
        name = str(outline.settings["task"])
        member = definition(name).members[task]
        if declares_code(member):
            raise UsageError("its function may run the model's code outside the sandbox")
        measures, functions = declared_measures(member.config), aggregations(name, task)
        by_name = {
            measures.name(key, filter_name): function
            for key, function in functions.items()
            for filter_name in measures.filters
        }
        # A metric's function may give several keys, which then share its aggregation.
        function = by_name.get(metric) or _only_one_of_a_function(member, functions)
        with loading(member), without_code_eval():
            return float(function(decode(list(stats))))

    return aggregate


def _aggregations(member: Member, data: Path | None) -> dict[str, Aggregation]:
    """By lm-eval's name for each metric. Only a Python class has to load its data to tell."""
    from lm_eval.api.registry import get_aggregation, get_metric_aggregation
    from lm_eval.tasks._factory import TaskFactory

    with loading(member):
        if "class" in member.config:
            return {str(key): each for key, each in build_task(member, data).aggregation().items()}
        with stand_in_for_evaluate():
            config = TaskFactory()._load_full_config(member.entry, member.overrides)
        functions = {}
        for line in config["metric_list"]:
            metric = line["metric"]
            key = function_name(metric) if callable(metric) else str(metric)
            named = line.get("aggregation") or get_metric_aggregation(key)
            functions[key] = named if callable(named) else get_aggregation(named)
        return functions


def _only_one_of_a_function(member: Member, functions: dict[str, Aggregation]) -> Aggregation:
    measures = declared_measures(member.config).measures
    candidates = {functions[each.key] for each in measures if each.aggregate == "custom"}
    if len(candidates) != 1:
        raise UsageError("the task's file does not say which function aggregates it")
    return candidates.pop()
