"""From `KIND:NAME` and its settings to an engine."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.settings import Given

Factory = Callable[[Given, Mapping[str, Given]], Engine]

_BUILT_IN = {
    "anthropic": "api.anthropic",
    "hf": "huggingface.engine",
    "openai": "api.openai",
    "replay": "replay",
    "vllm": "vllm.engine",
}


def split_spec(spec: str, base: Path) -> tuple[str, str]:
    """The kind of engine and the model's name. A bare name or path means `hf`."""
    kind, colon, name = spec.partition(":")
    if not colon or (kind not in _BUILT_IN and (base / spec).exists()):
        return "hf", spec
    return kind, name


def create_engine(spec: Given, settings: Mapping[str, Given]) -> Engine:
    kind, name = split_spec(spec.value, spec.base)
    if kind not in _BUILT_IN:
        raise unknown("engine", kind, _BUILT_IN)
    if not name.strip():
        raise UsageError(f"the model {spec.value!r} has no name. Write {kind}:NAME.")
    factory: Factory = import_module(f"{__package__}.{_BUILT_IN[kind]}").from_spec
    return factory(Given(name, spec.base), settings)
