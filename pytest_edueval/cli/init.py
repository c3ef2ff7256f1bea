"""`edueval init`: copy the suites and the sample data into a project, and offer it a gate in CI."""

import shlex
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.files import write_atomically
from pytest_edueval.running.config_file import find_project

_PACKAGE = Path(__file__).parent.parent
_TEMPLATES = Path(__file__).with_name("templates")
_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
_REPLAY = "replay:fixtures/replies.jsonl"
_WORKFLOW = Path(".github/workflows/edueval.yml")
_TABLE = """\
[tool.edueval]
data = "fixtures"  # without this line, the real benchmarks are downloaded
gates = ["mmlu.accuracy >= 0.1"]
"""


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    """Declare the command and its options."""
    parser = add("init", help="copy the suites and sample data into a project")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: here")
    parser.add_argument(
        "--ci",
        action="store_true",
        help="also add a [tool.edueval] table to pyproject.toml, and a GitHub Actions workflow",
    )
    return parser


def run(options: Namespace) -> int:
    """Write what is missing, and say how to run it. Nothing of the user's is overwritten."""
    folder: Path = options.folder
    try:
        _copy_starter(folder)
        if options.ci:
            _add_table(folder / "pyproject.toml")
            if _copy_file(_TEMPLATES / "workflow.yml", folder / _WORKFLOW):
                print(
                    f"{folder / _WORKFLOW}: new. It installs requirements.txt, and names the model."
                )
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}.") from None
    _print_next_steps(folder, offer_ci=not options.ci)
    return 0


def _copy_starter(folder: Path) -> None:
    # A wheel carries them inside the package; an editable install has them beside it.
    starter = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent
    suites = folder / "suites"
    # A folder of that name may hold the project's own tests, which must go on being collected.
    if not suites.exists():
        _copy_file(_TEMPLATES / "conftest.py.txt", suites / "conftest.py")
        (suites / "__init__.py").touch()  # or that file would hide the project's own conftest
    for part in ("suites", "fixtures"):
        source = starter / part
        paths = (p for p in sorted(source.rglob("*")) if "__pycache__" not in p.parts)
        copied = sum(_copy_file(p, folder / p.relative_to(starter)) for p in paths if p.is_file())
        print(f"{folder / part}: {copied} new {'file' if copied == 1 else 'files'}")


def _copy_file(source: Path, target: Path) -> bool:
    """Whether it was copied. A file that is there is the user's, and stays."""
    if not target.exists():
        write_atomically(target, source.read_bytes())
        return True
    if target.read_bytes() != source.read_bytes():
        print(f"kept your {target}")
    return False


def _add_table(path: Path) -> None:
    if found := find_project(path.parent.absolute()):
        print(f"kept your [tool.edueval] in {found[0]}")
        return
    earlier = path.read_bytes() if path.exists() else b""
    line_end = "\r\n" if b"\r\n" in earlier else "\n"
    gap = "" if not earlier else "\n" if earlier.endswith(b"\n") else "\n\n"
    with path.open("a", encoding="utf-8", newline=line_end) as file:
        file.write(gap + _TABLE)
    print(f"{path}: added [tool.edueval]")


def _print_next_steps(folder: Path, *, offer_ci: bool) -> None:
    has_hf = all(map(find_spec, ("torch", "transformers", "accelerate")))
    command = [
        "pytest",
        "suites/test_mmlu.py",
        f"--edueval-model={_MODEL if has_hf else _REPLAY}",
        "--edueval-data=fixtures",
        "--edueval-gate=mmlu.accuracy >= 0.1",
    ]
    where = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    print(f"\nRun the sample questions:\n\n    {where}{shlex.join(command)}\n")
    if not has_hf:
        print("That replays sample replies. A real model needs the hf extra.")
    print("Leave out --edueval-data to download and run the real benchmark.")
    if offer_ci:
        print("Each option is also a key of a table in pyproject.toml:\n")
        print(textwrap.indent(_TABLE, "    "))
        print(f"`edueval init --ci` adds that table, and the workflow {_WORKFLOW.as_posix()},")
        print("which runs the gates with --edueval-require-complete.")
