"""A task's per-document values as JSON, and back with their types.

An aggregation may count tuples or subtract arrays, so a list will not do for them. This module is
also sent into the sandbox, so it imports nothing of ours.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any


def _array(values: Any) -> Any:
    import numpy as np

    return np.array(values)


_READERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "array": _array,
    "float": float,
}


def unwrapped(value: Any) -> Any:
    """One of NumPy's numbers as Python's own. Anything else is left as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


def encode(value: Any) -> Any:
    """`value` in JSON's types. Every object in the result is `{type: content}`."""
    value = unwrapped(value)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode(each) for each in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value))}
    if isinstance(value, set | frozenset):
        return {"set": encode(sorted(value, key=repr))}
    if isinstance(value, Mapping):
        return {"dict": [encode(list(pair)) for pair in value.items()]}
    if hasattr(value, "tolist"):
        return {"array": encode(value.tolist())}
    return str(value)


def decode(value: Any) -> Any:
    """What `encode` was given."""
    if isinstance(value, list):
        return [decode(each) for each in value]
    if isinstance(value, dict):
        [(kind, content)] = value.items()
        return _READERS[kind](decode(content))
    return value
