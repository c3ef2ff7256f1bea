"""Fetching data once, into a cache that concurrent runs can share."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from pytest_edueval.core.errors import DataUnavailable, explain, require_extra

_RETRY_AFTER_SECONDS = 30
_failures: dict[Path, tuple[float, str]] = {}


def home() -> Path:
    """Where downloads and caches are kept."""
    return Path(os.environ.get("EDUEVAL_HOME") or user_cache_path("pytest-edueval")).expanduser()


def fetch_once(name: str, fill: Callable[[Path], None]) -> Path:
    """The cached folder `name`, which `fill` writes if it is missing.

    The folder appears by one rename, so it is whole or absent. Other processes wait for it.
    """
    folder = home() / "data" / name
    if folder.is_dir():
        return folder
    # Every task of a benchmark asks in turn, and should not wait on a dead network in turn.
    failed_at, failure = _failures.get(folder, (0.0, ""))
    if failure and time.monotonic() - failed_at < _RETRY_AFTER_SECONDS:
        raise DataUnavailable(failure)
    partial = folder.with_name(f".{name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{name}.lock")):
            if not folder.is_dir():
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                try:
                    fill(partial)
                    partial.rename(folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    except DataUnavailable as error:
        _failures[folder] = time.monotonic(), str(error)
        raise
    except OSError as error:
        raise DataUnavailable(
            f"cannot save {name} under {folder.parent} ({error}). "
            "Set EDUEVAL_HOME to a folder that can be written."
        ) from error
    return folder


def hub_file(
    repository: str,
    filename: str,
    *,
    kind: str,
    folder: Path | None = None,
    revision: str | None = None,
) -> Path:
    """Download a file from the Hugging Face Hub, into `folder` or else the Hub's own cache."""
    require_extra("hub", "huggingface_hub", error=DataUnavailable)
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import GatedRepoError

    try:
        return Path(
            hf_hub_download(
                repository, filename, repo_type=kind, local_dir=folder, revision=revision
            )
        )
    except GatedRepoError as error:
        raise DataUnavailable(gated_repository(repository, kind)) from error
    except Exception as error:  # the Hub's client raises those of whichever HTTP library it uses
        cause = explain(error.__cause__ or error).splitlines()[0]
        raise DataUnavailable(
            f"cannot download {filename} of {repository} from the Hugging Face Hub ({cause})."
        ) from error


def gated_repository(repository: str, kind: str) -> str:
    """What to tell a user whom the Hub refused. `kind` is "model" or "dataset"."""
    page = f"https://huggingface.co/{'datasets/' if kind == 'dataset' else ''}{repository}"
    return (
        f"{repository} is gated. Accept its licence at {page}, "
        "and set HF_TOKEN to a token of that account."
    )


def hub_rows(
    dataset: str, filename: str, folder: Path, revision: str | None = None
) -> list[dict[str, Any]]:
    """The rows of one Parquet file of a Hub dataset. `folder` is scratch space."""
    require_extra("hub", "pyarrow", error=DataUnavailable)
    import pyarrow.parquet

    scratch = folder / ".download"
    try:
        path = hub_file(dataset, filename, kind="dataset", folder=scratch, revision=revision)
        return list(pyarrow.parquet.read_table(path).to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise DataUnavailable(f"{filename} of {dataset} arrived damaged ({error}).") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
