"""The code that scores a task, so that a baseline is not paired with a run scored otherwise."""

import inspect
import site
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_edueval.benchmarks._harness.index import tasks_folder


def scoring_sources(functions: Iterable[Any]) -> list[str]:
    """The source of each function or class, and of the user's modules that those reach.

    A module is taken whole, since a helper or a constant can change a score as well.
    """
    functions = list(functions)
    modules: list[ModuleType] = []
    waiting = list(functions)
    while waiting:
        module = inspect.getmodule(waiting.pop())
        if module and module not in modules and _is_users(module):
            modules.append(module)
            waiting += filter(_is_code, vars(module).values())
    texts = (Path(str(module.__file__)).read_text("utf-8", "replace") for module in modules)
    return [*map(_source, functions), *sorted(texts)]


def _is_code(value: object) -> bool:
    return inspect.ismodule(value) or callable(value)


def _is_users(module: ModuleType) -> bool:
    """Whether it is a Python file that is no part of an installed library."""
    path = Path(vars(module).get("__file__") or "").resolve()
    libraries: list[str | Path] = [
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        tasks_folder().parent,
        Path(__file__).parents[2],
    ]
    is_library = any(path.is_relative_to(Path(folder).resolve()) for folder in libraries)
    return path.suffix == ".py" and path.is_file() and not is_library


def _source(function: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(function)
    return ""
