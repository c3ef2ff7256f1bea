"""Filling the HTML templates. Every value is escaped unless a template says otherwise."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_edueval.core.errors import SaveError, UsageError
from pytest_edueval.core.files import write_atomically
from pytest_edueval.report.text import printable
from pytest_edueval.results.baseline_file import is_baseline
from pytest_edueval.results.saved import ITEMS, RESULTS

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).with_name("templates")
# Every page opens with these two, from templates/base.html.
_POLICY = b"content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_ICON = b'<link rel="icon" href="data:,">'
_OPENING_BYTES = 1000


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def is_page(path: Path) -> bool:
    """Whether a file is a page that this or an earlier version wrote."""
    try:
        with path.open("rb") as file:
            opening = file.read(_OPENING_BYTES)
    except OSError:
        return False
    return opening.startswith(b"<!doctype html>") and _POLICY in opening and _ICON in opening


def write_report(path: Path, text: str) -> None:
    """Replace `path` in one step, so that a failure leaves an earlier report whole."""
    if path.is_dir():
        raise SaveError(f"cannot write {path}: it is a folder. Name a file.")
    if path.name in (RESULTS, ITEMS) and path.with_name(RESULTS).exists():
        raise UsageError(f"{path} belongs to a saved run. Name another file.")
    if is_baseline(path):
        raise UsageError(f"{path} is a baseline. Name another file.")
    try:
        write_atomically(path, text)
    except OSError as error:
        raise SaveError(f"cannot write {path}: {error.strerror}.") from None


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["commas"] = "{:,}".format
    environment.filters["kind"] = lambda value: type(value).__name__
    return environment
