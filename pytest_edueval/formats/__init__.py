"""Other tools' files, one module a format.

A module has `export(run: SavedRun, out: Path) -> list[Path]`, which returns the files written, or
`read(path: Path, records: list[dict]) -> Outputs | None`, which declines another format's file
with None, or both.
"""

from importlib import import_module
from types import ModuleType

_MODULES = {
    "alpaca-eval": "alpaca_eval",
    "baseline": "baseline",
    "csv": "spreadsheet",
    "edueval": "edueval",
    "lemonade": "lemonade",
    "mathfish": "mathfish",
    "mathfish-tags": "mathfish_tags",
    "zeroeval": "zeroeval",
}


def formats_with(function: str) -> dict[str, ModuleType]:
    modules = {name: import_module(f"{__name__}.{module}") for name, module in _MODULES.items()}
    return {name: module for name, module in modules.items() if hasattr(module, function)}
