"""Scoring a task that runs the model's code, so that the code runs in the sandbox alone.

HumanEval and MBPP hand their programs to `code_eval`, so only those programs go there. Any other
such task may run the code in any way, so its filters and metrics go there whole.
"""

import asyncio
import base64
import inspect
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_edueval.benchmarks._harness import inside
from pytest_edueval.benchmarks._harness.code_eval import (
    CODE_EVAL,
    end_mark,
    files_to_check,
    wall_seconds,
)
from pytest_edueval.benchmarks._harness.definitions import Config, Member
from pytest_edueval.benchmarks._harness.evaluating import Answered, Values, evaluate
from pytest_edueval.benchmarks._harness.index import tasks_folder
from pytest_edueval.benchmarks._harness.values import decode
from pytest_edueval.core.errors import EngineError
from pytest_edueval.core.sandbox import Execution, Program, Sandbox

_CODE_EVAL_MODULES = {
    f"lm_eval.tasks.{folder}.utils" for folder in ("humaneval", "humaneval_infilling", "mbpp")
}
_MAIN = """\
import base64, pickle
with open("job.txt") as file:
    function, *arguments = pickle.loads(base64.b64decode(file.read()))
function(*arguments)
"""
# For importing lm-eval and scoring one document, and then for each further reply.
_SCORING_SECONDS = 30.0
_SECONDS_PER_REPEAT = 10.0
_OUT_OF_PROCESSOR_TIME = (-27, 128 + 27)  # SIGPROF, as Python and as bubblewrap report it


class Watched:
    """The sandbox of one item, which notes whether any of its programs ran out of time."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.timed_out = False

    async def run(self, program: Program) -> Execution:
        execution = await self._sandbox.run(program)
        self.timed_out |= execution.timed_out
        return execution


def failure_of(execution: Execution) -> str:
    """Why a program failed, in one line."""
    if execution.exit_code in _OUT_OF_PROCESSOR_TIME:
        return "the program ran out of processor time"
    last_line = execution.stderr.strip().rpartition("\n")[2]
    return last_line or f"the program ended with the status {execution.exit_code}"


def declares_code(member: Member) -> bool:
    """Whether the task's file says that it runs the model's code, or should."""
    path = member.entry.yaml_path if member.entry else None
    # These hand the reply to SymPy's parse_expr, which evaluates it as Python.
    evaluates = path is not None and path.is_relative_to(tasks_folder() / "score" / "math")
    return evaluates or member.config.get("unsafe_code", False) is not False


def scoring_functions(task: Any) -> list[Any]:
    """The functions and classes that a task's file names for its filters and metrics."""
    config = task.config
    return list(_callables([config.metric_list, config.filter_list, config.process_results]))


def holds_code_eval(function: Any) -> bool:
    """Whether the function's module has loaded our `code_eval`."""
    return any(value is CODE_EVAL for value in getattr(function, "__globals__", {}).values())


def uses_only_code_eval(task: Any, config: Config) -> bool:
    """Whether all of its scoring is lm-eval's own for HumanEval or MBPP."""
    functions = scoring_functions(task)
    known = all(holds_code_eval(f) and f.__module__ in _CODE_EVAL_MODULES for f in functions)
    return bool(functions) and known and "class" not in config


async def evaluate_programs(
    task: Any, row: Any, answered: Sequence[Answered], sandbox: Sandbox
) -> Values:
    """Score once to learn the programs, run them, and score again with what came of them."""
    programs: dict[str, float] = {}

    def collect(source: str, seconds: float) -> bool:
        programs[source] = seconds
        return False

    with CODE_EVAL.judged_by(collect):
        evaluate(task, row, answered)
    checks = (_passes(source, seconds, sandbox) for source, seconds in programs.items())
    passed = dict(zip(programs, await asyncio.gather(*checks), strict=True))
    with CODE_EVAL.judged_by(lambda source, _: passed[source]):
        return evaluate(task, row, answered)


async def evaluate_inside(
    task: Any, row: Any, answered: Sequence[Answered], sandbox: Sandbox
) -> Values | None:
    """The task's values from within the sandbox, or None if the model's code ended the scoring."""
    job = base64.b64encode(_pickled(task, row, answered)).decode()
    repeats = sum(len(each.responses) for each in answered)
    timeout = _SCORING_SECONDS + _SECONDS_PER_REPEAT * (repeats - 1)
    execution = await sandbox.run(Program({"main.py": _MAIN, "job.txt": job}, timeout=timeout))
    reports = execution.stdout.splitlines()
    if reports[:1] != [inside.STARTED]:
        cause = execution.stderr.strip().rpartition("\n")[2]
        raise EngineError(f"the task's scoring could not start in the sandbox: {cause}")
    if len(reports) == 1:
        return None
    report = json.loads(reports[1])
    if "error" in report:
        raise EngineError(f"the task's scoring failed in the sandbox: {report['error']}")
    values: Values = decode(report["values"])
    return values


async def _passes(source: str, seconds: float, sandbox: Sandbox) -> bool:
    program = Program(files_to_check(source, seconds), timeout=wall_seconds(seconds))
    execution = await sandbox.run(program)
    return execution.passed and end_mark(source) in execution.stdout


def _pickled(task: Any, row: Any, answered: Sequence[Answered]) -> bytes:
    """The job, with the code that the sandbox cannot import, and without the task's data."""
    import cloudpickle

    bare = copy(task)
    bare.dataset = bare.task_docs = bare.sampler = bare._training_docs = bare._fewshot_docs = None
    with ExitStack() as stack:
        for module in _modules_to_send():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps((inside.report, bare, row, answered)))


def _modules_to_send() -> list[ModuleType]:
    """This package, the modules that task files name, and the user's modules beside those."""
    modules = [each for each in list(sys.modules.values()) if inspect.ismodule(each)]
    # lm-eval puts this attribute on each module that it loads from a file.
    named = [module for module in modules if "__mtime__" in vars(module)]
    folders = {Path(str(module.__file__)).parent for module in named}
    beside = [
        module
        for module in modules
        if Path(vars(module).get("__file__") or "").parent in folders
        and sys.modules.get(module.__name__) is module
    ]
    return list(dict.fromkeys([sys.modules[__package__], *beside]))


def _callables(value: Any) -> Iterator[Any]:
    if callable(value):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _callables(each)
