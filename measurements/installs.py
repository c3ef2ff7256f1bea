"""Install from a wheel and from a git URL, and use the package from an empty folder.

Each is installed without extras, with the oldest or the newest versions that it admits. The wheel's
environment then gets the extras too, and runs a real model. It needs uv on the PATH.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import ROOT

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXTRAS = ("hf", "lm-eval", "openai", "anthropic")
SHOWN = ("pytest", "pytest-xdist", "transformers", "torch", "lm-eval", "openai", "anthropic")
TASK = """\
task: sums
dataset_path: json
dataset_kwargs: {data_files: {test: sums.jsonl}}
test_split: test
output_type: multiple_choice
doc_to_text: question
doc_to_choice: choices
doc_to_target: answer
metric_list: [{metric: acc}]
"""


def run(folder: Path, *command: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def replay_every_suite(programs: Path, folder: Path) -> None:
    [printed] = re.findall(r"(?m)^ +(pytest .*)", run(folder, programs / "edueval", "init"))
    print("  init:", run(folder, "sh", "-c", f"{programs}/{printed}").splitlines()[-1])
    for name in ("edueval", "mathfish", "zeroeval", "quiz"):
        replies = folder / f"fixtures/replies/{name}.jsonl"
        suite = folder / f"suites/test_{name}.py"
        target = suite if suite.exists() else f"fixtures/{name}.csv"
        options = ["--edueval-data=fixtures", f"--edueval-model=replay:{replies}", "-q"]
        last = run(folder, programs / "pytest", target, *options).splitlines()[-1]
        print(f"  {name}: {last}")


def run_a_model(programs: Path, folder: Path) -> None:
    (folder / "sums.yaml").write_text(TASK)
    (folder / "sums.jsonl").write_text(
        '{"question": "1 + 1 =", "choices": ["2", "5"], "answer": 0}'
    )
    pytest = [programs / "pytest", "-q", f"--edueval-model=hf:{MODEL}", "--edueval-no-cache"]
    pytest += ["--edueval-data=fixtures", "--edueval-model-arg=dtype=float32"]
    for work in (
        ["suites/test_mmlu.py", "-k", "astronomy", "--edueval-set=mmlu.shots=1", "-n1"],
        ["suites/test_zeroeval.py", "--edueval-select=gsm", "--edueval-set=gsm.max_tokens=8"],
        ["--edueval-task=sums.yaml"],
        ["--edueval-text=fixtures/text.txt"],
    ):
        print(f"  {work[0]}: {run(folder, *pytest, *work).splitlines()[-1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", choices=("oldest", "newest"))
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="make the environments here")
    options = parser.parse_args()
    resolution = "lowest-direct" if options.versions == "oldest" else "highest"
    with tempfile.TemporaryDirectory() as name:
        scratch = options.keep or Path(name)
        run(ROOT, sys.executable, "-m", "build", "--outdir", scratch)
        sources = {"wheel": next(scratch.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}
        for kind, source in sources.items():
            programs, folder = scratch / kind / "bin", Path(tempfile.mkdtemp(dir=scratch))
            run(scratch, "uv", "venv", "--clear", "--python", options.python, kind)
            install = ["uv", "pip", "install", "--python", programs / "python"]
            wanted = [*install, "--resolution", resolution, "-r", ROOT / "pyproject.toml"]
            run(scratch, *wanted)
            run(scratch, *install, "--no-deps", source)
            print(f"{kind}, on {run(folder, programs / 'python', '--version').strip()}", flush=True)
            replay_every_suite(programs, folder)
            if kind == "git":
                continue
            run(scratch, *wanted, *(f"--extra={extra}" for extra in EXTRAS))
            frozen = run(scratch, "uv", "pip", "freeze", "--python", programs / "python").split()
            print(" ", *(each for each in frozen if each.partition("==")[0] in SHOWN))
            run_a_model(programs, folder)


if __name__ == "__main__":
    main()
