"""Splitting a run among independent jobs, and joining them again."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import DataError, SaveError, UsageError
from pytest_edueval.core.files import write_atomically
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.records import Key
from pytest_edueval.data.text import read_utf8
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.run import Manifest
from pytest_edueval.results.saved import SUPERSEDED

FILE = "shard.json"
_FORMAT = 1


@dataclass(frozen=True)
class Shard:
    """One of several independent parts of a run."""

    index: int
    """From 1."""
    count: int
    whole: Manifest
    """The run that it is a part of."""

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def manifest(self) -> Manifest:
        """Items are dealt out in turn, so each shard has its share of every task."""
        whole = self.whole
        items = set(sorted({key.item for key in whole.keys})[self.index - 1 :: self.count])

        def own(keys: Sequence[Key]) -> tuple[Key, ...]:
            return tuple(key for key in keys if key.item in items)

        note = f"this is shard {self}, so it judges no gates: join the shards with `edueval merge`"
        return replace(
            whole,
            keys=own(whole.keys),
            unavailable=own(whole.unavailable),
            gates=(),
            baseline=None,
            notes=(*whole.notes, note),
        )


def write_shard(shard: Shard, folder: Path) -> None:
    """Save what `merge` needs beside the shard's results."""
    content = {"format": _FORMAT, **plain(shard)}
    # The job that merges has another checkout, and often another path to it.
    if shard.whole.baseline and Path(shard.whole.baseline).is_relative_to(Path.cwd()):
        content["whole"]["baseline"] = Path(shard.whole.baseline).relative_to(Path.cwd()).as_posix()
    try:
        write_atomically(folder / FILE, json.dumps(content))
    except OSError as error:
        raise SaveError(f"cannot save the run in {folder}: {error.strerror}.") from error


def parse_shard(text: str) -> tuple[int, int]:
    """The index and the count of `I/N`."""
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--edueval-shard takes I/N with I from 1 to N, as in 2/4, not {text!r}.")
    return int(match[1]), int(match[2])


def read_shard(run: SavedRun) -> Shard:
    """What `write_shard` saved."""
    path = run.path / FILE
    if not path.is_file():
        raise UsageError(f"{run.path} is not a shard: it was run without --edueval-shard.")
    try:
        content = json.loads(read_utf8(path))
        if content["format"] > _FORMAT:
            raise DataError(f"{path} has format {content['format']}. Upgrade pytest-edueval.")
        return TypeAdapter(Shard).validate_python(content)
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path} is damaged: {str(error).splitlines()[0]}") from None


def models_of(run: SavedRun) -> tuple[ModelInfo, ModelInfo | None]:
    """A run's model, and its judge."""
    judge = run.results.get("judge")
    return ModelInfo(**run.results["model"]), judge and ModelInfo(**judge)


def check_complete_set(runs: Sequence[SavedRun], shards: Sequence[Shard]) -> None:
    """Refuse a mismatched, repeated, unfinished or missing shard."""
    seen: dict[int, Path] = {}
    for run, shard in zip(runs, shards, strict=True):
        if shard.count != shards[0].count:
            raise UsageError(f"{run.path} is shard {shard}, but {runs[0].path} is {shards[0]}.")
        differing = differences(shards[0].whole, shard.whole)
        if shard.index in seen and not differing:
            raise UsageError(f"shard {shard} is repeated: {seen[shard.index]} and {run.path}.")
        if differing:
            raise UsageError(f"{runs[0].path} and {run.path} differ in {differing}.")
        if (run.path / SUPERSEDED).exists():
            raise UsageError(
                f"{run.path} holds an earlier shard: a later run that was to replace it was "
                f"refused. Run it again, or to merge it anyway, delete {run.path / SUPERSEDED}."
            )
        if run.results["status"] != "finished":
            raise UsageError(f"shard {shard} in {run.path} did not finish. Run it again.")
        seen[shard.index] = run.path
    if missing := [str(i) for i in range(1, shards[0].count + 1) if i not in seen]:
        raise UsageError(f"of {shards[0].count} shards, these are missing: {', '.join(missing)}.")
    # A shard without items never met its model.
    ran = [(run, models_of(run)) for run in runs if run.lines]
    for position, role in enumerate(("model", "judge")):
        known = [(run, model) for run, both in ran if (model := both[position])]
        for run, model in known:
            if not known[0][1].same_as(model):
                raise UsageError(f"{known[0][0].path} and {run.path} differ in their {role}.")


def differences(first: Manifest, second: Manifest) -> str:
    """What keeps two processes from being parts of one run, in words. Paths may differ."""

    def aspects(manifest: Manifest) -> dict[str, object]:
        outlines = sorted(manifest.outlines, key=lambda outline: outline.name)
        return {
            "benchmarks": [(outline.name, outline.version) for outline in outlines],
            "settings": [plain(outline.settings) for outline in outlines],
            "test code": [(outline.test, outline.helpers) for outline in outlines],
            "data": plain(manifest.data),
            "seed": manifest.seed,
            "selected items": set(manifest.keys),
            "gates": (
                sorted(gate.text for gate in manifest.gates),
                manifest.require_complete,
                manifest.inconclusive_passes,
                manifest.baseline is None,
                sorted(manifest.allow),
            ),
        }

    ours, theirs = aspects(first), aspects(second)
    return " and ".join(name for name in ours if ours[name] != theirs[name])
