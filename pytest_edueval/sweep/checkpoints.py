"""The checkpoints of a sweep: their names, their steps and their order."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.engines.specs import split_spec
from pytest_edueval.report.series import in_step_order

_NUMBER = r"(\d{1,15})(k?)(?![^\W_]|\.\d)"
# In order of trust: `global_step500`, `checkpoint-500` or `iter_0000500`, and `500` or `run-500`.
_STEP_PATTERNS = (
    re.compile(rf"steps?[-_=]?{_NUMBER}"),
    re.compile(rf"(?:checkpoint|ckpt|iteration|iter)[-_=]?{_NUMBER}"),
    re.compile(rf"(?:^|[-_/]){_NUMBER}(?:/|$)"),
)


@dataclass(frozen=True)
class Checkpoint:
    """One model of a sweep."""

    spec: str
    name: str
    """The part of its path that tells it from the others."""
    step: int | None


def find_checkpoints(specs: Sequence[str], here: Path) -> list[Checkpoint]:
    """Each one once, by step. One that cannot be loaded is found out only when its turn comes.

    Args:
        specs: Folders or model specs. A pattern is expanded, as a shell does not do after `vllm:`.
        here: The working directory.
    """
    models: dict[tuple[str, Path], str] = {}
    for spec in specs:
        kind, name = split_spec(spec, here)
        for each in _expanded(name, here):
            models.setdefault((kind, Path(os.path.normpath(here / each))), f"{kind}:{each}")
    parent = os.path.commonpath([path.parent for _, path in models])
    several_kinds = len({kind for kind, _ in models}) > 1
    found = []
    for (kind, path), spec in models.items():
        name = path.relative_to(parent).as_posix()
        step = step_in(name.removesuffix(path.suffix) if path.is_file() else name)
        found.append(Checkpoint(spec, f"{kind}:{name}" if several_kinds else name, step))
    return in_step_order(found, lambda checkpoint: checkpoint.step)


def step_in(name: str) -> int | None:
    """The training step that a checkpoint's name gives, if it gives one."""
    for pattern in _STEP_PATTERNS:
        matches = pattern.findall(name.lower())
        if matches:
            digits, thousands = matches[-1]
            return int(digits) * (1000 if thousands else 1)
    return None


def _expanded(name: str, here: Path) -> list[str]:
    name = str(Path(name).expanduser()) if name.startswith("~/") else name
    if (here / name).exists() or not set("*?[") & set(name):
        return [name]
    matches = sorted(glob(name, root_dir=here))  # noqa: PTH207 (Path.glob takes no absolute path)
    if not matches:
        raise UsageError(f"no checkpoint matches {name!r} in {here}.")
    return matches
