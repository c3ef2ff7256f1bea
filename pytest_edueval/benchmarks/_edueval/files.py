"""Finding EduEval's files in a folder of data, or of examples."""

from pathlib import Path

from pytest_edueval.benchmarks._edueval.download import downloaded
from pytest_edueval.benchmarks._edueval.tasks import DIMENSIONS, PAPERS, Paper
from pytest_edueval.core.errors import DataError, DataUnavailable
from pytest_edueval.data.tables import read_csv


def find_local(data: Path) -> Path | None:
    """EduEval's folder within `data`. In a clone of its repository, that is `Edata`."""
    places = (data / "edueval", data / "edueval" / "Edata", data / "Edata", data)
    return next((p for p in places if any((p / d.title()).is_dir() for d in DIMENSIONS)), None)


def task_file(paper: Paper, data: Path | None) -> Path:
    if (folder := find_local(data) if data else downloaded()) is None:
        raise DataUnavailable(
            f"{data} has no edueval/{paper.file}. Leave out --edueval-data to download EduEval."
        )
    if (path := _find(paper, folder)) is None:
        raise DataUnavailable(f"{folder / paper.file} is missing.")
    return path


def examples_file(paper: Paper, examples: Path) -> Path | None:
    """The user's file of examples, or in a folder of them the one for this task."""
    return _find(paper, examples) if examples.is_dir() else examples


def _find(paper: Paper, folder: Path) -> Path | None:
    # One name has a space, which people and tools replace.
    names = (paper.file, paper.file.replace(" ", "_"), f"{paper.stem}.jsonl")
    paths = (folder / name for name in (*names, f"{paper.number}.jsonl"))
    return next((path for path in paths if path.is_file()), None)


def listed_sizes(folder: Path) -> dict[str, int] | None:
    """The tasks and item counts in `tasks.csv`, by which a folder says that it is a subset."""
    path = folder / "tasks.csv"
    if not path.is_file():
        return None
    sizes = {}
    for line, cells in list(read_csv(path))[1:]:
        task, count = (cell.strip() for cell in [*cells, ""][:2])
        if task not in PAPERS or not count.isdecimal():
            raise DataError(f"{path}, line {line}: expected a task and a count, as in 1-1,400.")
        sizes[task] = int(count)
    if not sizes:
        raise DataError(f"{path} lists no tasks under its header, task,items.")
    return sizes
