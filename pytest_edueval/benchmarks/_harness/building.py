"""Making lm-eval's task object, which loads the task's data and code."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pytest_edueval.benchmarks._harness.code_eval import stand_in_for_evaluate
from pytest_edueval.benchmarks._harness.definitions import Config, Member
from pytest_edueval.benchmarks._harness.generation import generates
from pytest_edueval.benchmarks._harness.index import quietly
from pytest_edueval.core.errors import (
    DataError,
    DataUnavailable,
    EduevalError,
    UsageError,
    explain,
    unknown,
)
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.data.downloads import gated_repository

SEED = 1234
"""lm-eval's seed for NumPy and for the choice of examples. That of `random` is 0."""
_METADATA = (
    "\nIt makes its own data, and may need the setting that lm-eval's --metadata would give it, as "
    """in --edueval-set '*.metadata={"tokenizer": "NAME"}'."""
)


def build_task(member: Member, data: Path | None, metadata: Config | None = None) -> Any:
    """The task as lm-eval makes it. Call this within `loading`."""
    import datasets
    from lm_eval.tasks._factory import TaskFactory

    _compile_templates_once()
    load_dataset = datasets.load_dataset

    def load_or_stand_in(path: str, *arguments: Any, **keywords: Any) -> Any:
        if data and path and (data / "hub" / path).is_dir():
            folder = data / "hub" / path
            cache = Path(datasets.config.HF_DATASETS_CACHE, "edueval", _state_of(folder))
            path, keywords = str(folder), {"cache_dir": str(cache), **keywords}
        return load_dataset(path, *arguments, **keywords)

    with (
        patch.object(datasets, "load_dataset", load_or_stand_in),
        _refusing_unknown_metrics(member),
        stand_in_for_evaluate(),
    ):
        factory = TaskFactory(meta=dict(metadata or {}))
        return factory.build(member.entry, overrides=member.overrides, registry={})


@contextmanager
def loading(member: Member) -> Iterator[None]:
    """Run a task's own code with lm-eval's seeds, and say in our words why it failed."""
    import numpy as np

    numpy_state = np.random.get_state()
    np.random.seed(SEED)
    try:
        with seeded(0), quietly():
            yield
    except EduevalError:
        raise
    except Exception as error:
        raise _explained(member, error) from None
    finally:
        np.random.set_state(numpy_state)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Some tasks shuffle options with `random` as they load, and some draw from it to score."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


@contextmanager
def without_code_eval() -> Iterator[None]:
    """Outside the sandbox, take away the variable that lets the Hub's metric run code."""
    allowed = os.environ.pop("HF_ALLOW_CODE_EVAL", None)
    try:
        yield
    finally:
        if allowed is not None:
            os.environ["HF_ALLOW_CODE_EVAL"] = allowed


@contextmanager
def _refusing_unknown_metrics(member: Member) -> Iterator[None]:
    """lm-eval only logs a metric that it cannot find, and fails once the model has answered."""
    from lm_eval.api import registry, task

    config = member.config
    lines = config.get("metric_list") or ()
    aggregated = [line["metric"] for line in lines if "aggregation" in line]
    calls_metrics = generates(config) and "class" not in config

    def get_metric(name: str, *arguments: Any) -> Any:
        function = registry.get_metric(name, *arguments)
        if function is None and (calls_metrics or name not in aggregated):
            problem = unknown("metric", name, list(registry.metric_registry))
            raise UsageError(
                f"{member.name}: {problem} A metric that is not lm-eval's own comes from the Hub, "
                "through the `evaluate` package, and this one could not be loaded from there."
            )
        return function

    with patch.object(task, "get_metric", get_metric):
        yield


def _state_of(folder: Path) -> str:
    """`datasets` knows a folder by its name and its card, so it would miss a change of its rows."""
    files = {path: path.stat() for path in sorted(folder.resolve().rglob("*")) if path.is_file()}
    return fingerprint([(str(path), s.st_size, s.st_mtime_ns) for path, s in files.items()])


def _compile_templates_once() -> None:
    """lm-eval compiles a template at each use, which is most of the time that prompts take."""
    from lm_eval.utils import env

    if hasattr(env.from_string, "cache_info"):
        return
    from_string = env.from_string

    @lru_cache(maxsize=1024)
    def compile_once(source: str) -> Any:
        template = from_string(source)
        template.globals = dict(template.globals)  # Jinja's chain of maps is slow to copy
        return template

    env.from_string = compile_once


def _explained(member: Member, error: Exception) -> EduevalError:
    name, dataset = member.name, member.config.get("dataset_path")
    if isinstance(error, ImportError):
        return UsageError(
            f"{name} needs a package that is not installed. Install it with pip, or as one of "
            f"lm-eval's extras. {explain(error)}"
        )
    if "gated" in str(error).lower().split() or type(error).__name__ == "GatedRepoError":
        return UsageError(f"{name}: {gated_repository(str(dataset), 'dataset')}")
    if isinstance(error, OSError):
        return DataUnavailable(
            f"the data of {name} cannot be loaded. {explain(error)}\nWith a network, "
            f"`edueval fetch {name}` keeps it for later. A copy in DIR/hub/{dataset} serves too, "
            "with --edueval-data=DIR."
        )
    remedy = _METADATA if member.config.get("custom_dataset") else ""
    return DataError(f"lm-eval cannot load {name}: {explain(error)}{remedy}")
