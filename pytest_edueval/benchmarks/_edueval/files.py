"""Finding EduEval's files in a folder of data, or of examples."""

from pathlib import Path

from pytest_edueval.benchmarks._edueval.download import downloaded_folder
from pytest_edueval.benchmarks._edueval.tasks import DIMENSIONS, TaskFile
from pytest_edueval.core.errors import DataUnavailable


def find_local(data: Path) -> Path | None:
    """EduEval's folder within `data`. In a clone of its repository, that is `Edata`."""
    places = (data / "edueval", data / "edueval" / "Edata", data / "Edata", data)
    return next((p for p in places if any((p / d.title()).is_dir() for d in DIMENSIONS)), None)


def locate(task_file: TaskFile, data: Path | None) -> Path:
    """The file of a task. Without `data`, it is downloaded."""
    if (folder := find_local(data) if data else downloaded_folder()) is None:
        raise DataUnavailable(
            f"{data} has no edueval/{task_file.path}. Leave out --edueval-data to download EduEval."
        )
    if (path := _find(task_file, folder)) is None:
        raise DataUnavailable(f"{folder / task_file.path} is missing.")
    return path


def examples_file(task_file: TaskFile, examples: Path) -> Path | None:
    """The user's file of examples, or in a folder of them the one for this task."""
    return _find(task_file, examples) if examples.is_dir() else examples


def _find(task_file: TaskFile, folder: Path) -> Path | None:
    # One name has a space, which people and tools replace.
    names = (task_file.path, task_file.path.replace(" ", "_"), f"{task_file.stem}.jsonl")
    paths = (folder / name for name in (*names, f"{task_file.number}.jsonl"))
    return next((path for path in paths if path.is_file()), None)
