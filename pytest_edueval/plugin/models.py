"""Which engine a run uses: the configured one, or a project's own fixture."""

from collections.abc import Iterable
from typing import Any

import pytest

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.settings import Given
from pytest_edueval.engines.specs import create_engine, split_spec
from pytest_edueval.plugin.configuration import Configuration

NO_MODEL = (
    "no model is configured. Pass --edueval-model, as in --edueval-model=hf:checkpoints/latest, "
    "or set model in [tool.edueval]. -m 'not evaluate' runs only the other tests."
)
_FIXTURE = "edueval_engine"


def configured_engine(configuration: Configuration, role: str = "model") -> Engine | None:
    """`role` is "model" or "judge"."""
    if not (spec := configuration.get(role)):
        return None
    base = configuration.source(role).base
    kind = split_spec(spec, base)[0]
    settings = {
        key: Given(value, layer.base, layer.typed)
        for layer in (configuration.file, configuration.command)
        # The file's settings are for the file's kind of engine.
        if split_spec(layer.values.get(role, spec), layer.base)[0] == kind
        for key, value in layer.values.get(f"{role}_args", {}).items()
    }
    return create_engine(Given(spec, base), settings)


def overrides_engine(nodes: Iterable[pytest.Item]) -> bool:
    """Whether the project defines the engine fixture for these benchmark tests."""
    infos = {id(info): info for node in nodes if (info := getattr(node, "_fixtureinfo", None))}
    fixtures: set[Any] = {
        definitions[-1]
        for info in infos.values()
        if (definitions := info.name2fixturedefs.get(_FIXTURE))
    }
    if len(fixtures) > 1:
        raise UsageError(f"one run scores one model, but these tests have different {_FIXTURE}s.")
    if any(fixture.scope != "session" for fixture in fixtures):
        raise UsageError(f"{_FIXTURE} must have scope='session', so that items can share batches.")
    return any(not fixture.func.__module__.startswith("pytest_edueval.") for fixture in fixtures)
