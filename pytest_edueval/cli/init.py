"""`edueval init`: copy the suites and the sample data into a project."""

import shlex
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from pytest_edueval.core.errors import UsageError

_PACKAGE = Path(__file__).parent.parent
_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
_REPLAY = "replay:fixtures/replies.jsonl"


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("init", help="copy the suites and sample data into a project")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: here")
    return parser


def run(options: Namespace) -> int:
    # A wheel carries them inside the package; an editable install has them beside it.
    starter = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent
    for part in ("suites", "fixtures"):
        copied = _copy(starter / part, options.folder / part)
        print(f"{options.folder / part}: {copied} new {'file' if copied == 1 else 'files'}")
    has_hf = all(map(find_spec, ("torch", "transformers", "accelerate")))
    command = [
        "pytest",
        "suites/test_mmlu.py",
        f"--edueval-model={_MODEL if has_hf else _REPLAY}",
        "--edueval-data=fixtures",
        "--edueval-gate=mmlu.accuracy >= 0.1",
    ]
    where = "" if options.folder == Path() else f"cd {shlex.quote(str(options.folder))} && "
    print(f"\nRun the sample questions:\n\n    {where}{shlex.join(command)}\n")
    if not has_hf:
        print("That replays sample replies. A real model needs the hf extra.")
    print("Leave out --edueval-data to download and run the real benchmark.")
    print("Each option is also a key of [tool.edueval] in pyproject.toml.")
    return 0


def _copy(source: Path, target: Path) -> int:
    """Copy the files that are missing. A file that is there is the user's, and stays."""
    copied = 0
    for path in sorted(source.rglob("*")):
        if not path.is_file() or "__pycache__" in path.parts:
            continue
        copy = target / path.relative_to(source)
        try:
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
                copied += 1
            elif copy.read_bytes() != path.read_bytes():
                print(f"kept your {copy}")
        except OSError as error:
            raise UsageError(f"cannot write {copy}: {error.strerror}.") from None
    return copied
