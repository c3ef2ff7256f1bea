"""Reading responses from each kind of input."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_edueval.adaptive.inputs import helm, runs, tables
from pytest_edueval.adaptive.responses import Responses, merge
from pytest_edueval.core.errors import DataError
from pytest_edueval.data.paths import missing_path
from pytest_edueval.results.baseline_file import is_baseline
from pytest_edueval.results.saved import ITEMS, RESULTS


def read_responses(
    paths: Sequence[Path], *, benchmark: str | None = None, metric: str | None = None
) -> Responses:
    """`benchmark` chooses among those of a saved run, and `metric` among HELM's."""
    parts = []
    inputs = dict.fromkeys(found for each in paths for found in _inputs_at(each))
    ours = runs.model_names(filter(_is_ours, inputs))
    for path in inputs:
        if path in ours:
            parts.append(runs.read_run(path, ours[path], benchmark))
        elif path.is_file():
            parts.append(tables.read_csv_responses(path))
        else:
            parts.append(helm.read_run(path, metric))
    return merge(parts)


def _is_ours(path: Path) -> bool:
    return not helm.is_run(path) if path.is_dir() else is_baseline(path)


def _inputs_at(path: Path) -> list[Path]:
    if not path.exists():
        raise DataError(missing_path(path.absolute()))
    if path.is_file():
        return [path.parent if path.name in (RESULTS, ITEMS, *helm.FILES) else path]
    if found := list(_inputs_in(path)):
        return found
    raise DataError(f"{path} holds no saved run, HELM run or triples.csv.")


def _inputs_in(folder: Path) -> Iterator[Path]:
    if (folder / RESULTS).is_file() or helm.is_run(folder):
        yield folder
    elif (folder / "triples.csv").is_file():
        yield folder / "triples.csv"
    elif halves := sorted(folder.glob("*_triples.csv")):
        yield from halves
    else:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not child.is_symlink():
                yield from _inputs_in(child)
            elif is_baseline(child):
                yield child
