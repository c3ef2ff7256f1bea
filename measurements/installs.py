"""Install from a wheel and from a git URL, without extras, and start from an empty folder."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import ROOT


def run(folder: Path, *command: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def try_out(source: object, scratch: Path) -> None:
    programs, folder = scratch / "venv/bin", scratch / "empty"
    folder.mkdir(parents=True)
    run(folder, sys.executable, "-m", "venv", programs.parent)
    run(folder, programs / "pip", "install", source)
    [printed] = re.findall(r"(?m)^ +(pytest .*)", run(folder, programs / "edueval", "init"))
    print(source, run(folder, "sh", "-c", f"{programs}/{printed}").splitlines()[-1], sep="\n")
    for replies in sorted(folder.glob("fixtures/replies/*.jsonl")):
        suite = folder / f"suites/test_{replies.stem}.py"
        target = suite if suite.exists() else f"fixtures/{replies.stem}.csv"
        options = ["--edueval-data=fixtures", f"--edueval-model=replay:{replies}"]
        print(replies.stem, run(folder, programs / "pytest", target, *options).splitlines()[-1])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run(ROOT, sys.executable, "-m", "build", "--outdir", scratch)
        try_out(next(scratch.glob("*.whl")), scratch / "wheel")
        try_out(f"git+{ROOT.as_uri()}", scratch / "git")


if __name__ == "__main__":
    main()
