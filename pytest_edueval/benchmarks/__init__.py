"""The built-in benchmarks. Call one with its settings: `mmlu(shots=0)`."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pytest_edueval.core.benchmark import Benchmark

_HOMES = {
    "_mmlu": ("mmlu",),
    "_edueval": ("edueval",),
    "_zeroeval": ("gsm", "mmlu_redux", "zebra_grid", "crux", "math_l5", "alpaca_eval"),
    "_mathfish": ("mathfish_verification", "mathfish_tagging", "mathfish_traversal"),
    "_questions": ("questions",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def built_in() -> list[Benchmark]:
    """Every built-in benchmark, with its default settings."""
    homes = [home for home in _HOMES if home != "_questions" and find_spec(f"{__name__}.{home}")]
    return [__getattr__(name)() for home in homes for name in _HOMES[home]]
