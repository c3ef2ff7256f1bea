"""What several formats take from a saved run, or check in a file that they read."""

import re
from collections.abc import Iterable
from pathlib import Path

from pytest_edueval.core.errors import DataError, UsageError
from pytest_edueval.core.outline import Outline
from pytest_edueval.core.records import Outcome
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import SavedRun


def in_order(run: SavedRun) -> list[Line]:
    """Lines are saved as they finish. These are by benchmark, task, id and sample: 9 before 10."""

    def natural(text: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)

    keys = sorted(run.lines, key=lambda k: (k.benchmark, natural(k.task), natural(k.id), k.sample))
    return [run.lines[key] for key in keys]


def answered(run: SavedRun, benchmark: str) -> list[Line]:
    """Errors are left out, since another tool would score them as wrong answers."""
    return [
        line
        for line in in_order(run)
        if line["benchmark"] == benchmark
        and line["outcome"] != Outcome.ERROR
        and line.get("output") is not None
    ]


def require_one_sample(outline: Outline, format_name: str) -> None:
    if (samples := outline.settings.get("samples", 1)) > 1:
        raise UsageError(
            f"{outline.name} has {samples} samples of each item, and the {format_name} format "
            "holds one. Use --format csv."
        )


def model_name(run: SavedRun) -> str:
    return str(run.results.get("model", {}).get("name") or run.name)


def prompt_text(line: Line) -> str:
    """A plain prompt, or the last message of a conversation."""
    prompt = line.get("prompt") or ""
    return prompt if isinstance(prompt, str) else str(prompt[-1]["content"])


def facet(line: Line, name: str) -> str | None:
    values = (each.partition("/") for each in line.get("facets", ()))
    return next((value for key, _, value in values if key == name), None)


def sole_model(path: Path, names: Iterable[object]) -> str | None:
    found = sorted({str(name) for name in names if name})
    if len(found) > 1:
        raise DataError(f"{path} mixes {found[0]} and {found[1]}. Keep one model in a file.")
    return found[0] if found else None
