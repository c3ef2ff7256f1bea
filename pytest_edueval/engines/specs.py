"""From `KIND:NAME` and its settings to an engine."""

from collections.abc import Callable, Mapping
from importlib import import_module, metadata
from pathlib import Path

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import UsageError, explain, unknown
from pytest_edueval.core.settings import Given

Factory = Callable[[Given, Mapping[str, Given]], Engine]

_GROUP = "pytest_edueval.engines"
_BUILT_IN = {
    "anthropic": "api.anthropic",
    "hf": "huggingface.engine",
    "openai": "api.openai",
    "python": "function",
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
    """The engine that a spec names. Nothing is loaded yet."""
    kind, name = split_spec(spec.value, spec.base)
    if not name.strip():
        raise UsageError(f"the model {spec.value!r} has no name. Write {kind}:NAME.")
    if kind not in _BUILT_IN:
        return _third_party(kind, name, settings)
    factory: Factory = import_module(f"{__package__}.{_BUILT_IN[kind]}").from_spec
    return factory(Given(name, spec.base), settings)


def _third_party(kind: str, name: str, settings: Mapping[str, Given]) -> Engine:
    points = metadata.entry_points(group=_GROUP)
    if kind not in points.names:
        raise unknown("engine", kind, [*_BUILT_IN, *points.names])
    values = {key: given.parsed() for key, given in settings.items()}
    try:
        engine = points[kind].load()(name, **values)
    except UsageError:
        raise
    except Exception as error:  # another package's code may raise anything
        raise UsageError(f"the {kind} engine cannot be made: {explain(error)}") from None
    if not isinstance(engine, Engine):
        raise UsageError(f"the {kind} entry point gave a {type(engine).__name__}, not an Engine.")
    return engine
