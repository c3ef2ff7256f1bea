"""`edueval export`: write a saved run in another format."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from pytest_edueval.core.errors import SaveError
from pytest_edueval.formats import formats_with
from pytest_edueval.results.loading import load_run


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("export", help="write a saved run in another format")
    parser.add_argument("folder", type=Path, metavar="RUN")
    parser.add_argument("--format", required=True, choices=formats_with("export"))
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="a folder, or a file if the format makes just one (default: RUN/export/FORMAT)",
    )
    return parser


def run(options: Namespace) -> int:
    saved = load_run(options.folder)
    folder = saved.path if saved.path.is_dir() else saved.path.parent
    out = options.out or folder / "export" / options.format
    try:
        for path in formats_with("export")[options.format].export(saved, out):
            print(path)
    except OSError as error:
        raise SaveError(f"cannot write {error.filename or out}: {error.strerror}.") from None
    return 0
