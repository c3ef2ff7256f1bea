"""Everything that is measured on a GPU, within ten minutes on an H100, and on random weights.

It times all of MMLU beside lm-eval and beside the floor, ten-shot HellaSwag, generation and
`edueval drift`, and profiles MMLU. `--small` tries the script out on a CPU, in about two minutes.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from commands import PYTEST, measure
from lm_eval_tasks import read_lines

STEPS = ("mmlu", "likelihood", "generation", "drift", "profile")
_PROFILED = ["astronomy", "college_medicine", "high_school_us_history", "marketing", "philosophy"]


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=lambda path: Path(path).resolve(), required=True, help="as --edueval-data")
    add("--lm-eval", default="lm_eval", help="the lm_eval program")
    add("--model", type=Path, help="a checkpoint; default: Llama 3.1 8B's shape, random weights")
    add("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="for random weights")
    add("--peer-every", default="6", metavar="N", help="lm-eval's share of MMLU; 1 is all of it")
    add("--only", nargs="+", choices=STEPS, default=STEPS)
    add("--small", action="store_true", help="a tiny model and a few items, on the CPU")
    return parser.parse_args()


def script(name: str, *options: object) -> None:
    command = [sys.executable, Path(__file__).with_name(name), *options]
    if status := subprocess.run(list(map(str, command))).returncode:
        sys.exit(status)


class Steps:
    """A method for each of `STEPS`. Each runs whole commands, so it loads the model anew."""

    def __init__(self, args: argparse.Namespace, model: Path, folder: Path) -> None:
        self._args, self._model, self._folder = args, model, folder
        self._device = "cpu" if args.small else "cuda"
        self._common = [f"--data={args.data}", f"--model={model}", "--dtype=bfloat16"]
        self._common += [f"--device={self._device}"]

    def mmlu(self) -> None:
        args = self._args
        subjects = ["--subjects", *(["astronomy"] if args.small else [])]
        peer = [f"--lm-eval={args.lm_eval}", f"--peer-every={args.peer_every}"]
        self._against_lm_eval("mmlu", *subjects, *peer, "--peer-batch-sizes", "32")

    def likelihood(self) -> None:
        command = [
            *PYTEST,
            "--edueval-task=hellaswag",
            "--edueval-set=hellaswag.shots=10",
            f"--edueval-set=hellaswag.first={4 if self._args.small else 300}",
            f"--edueval-model=hf:{self._model}",
            "--edueval-model-arg=dtype=bfloat16",
            f"--edueval-model-arg=device={self._device}",
            f"--edueval-data={self._args.data}",
            "--edueval-no-cache",
            "--edueval-out=likelihood",
        ]
        cost = measure(command, self._folder, {"EDUEVAL_HOME": str(self._folder / "home")})
        items = len(read_lines(self._folder / "likelihood/items.jsonl"))
        print(f"{items} items of ten-shot HellaSwag: {cost}")

    def generation(self) -> None:
        size = ["--items=4", "--max-tokens=8"] if self._args.small else []
        self._against_lm_eval("gsm", *size, "--peer-batch-sizes")

    def drift(self) -> None:
        command = ["edueval", "drift", *[f"hf:{self._model}"] * 2]
        command += ["--base-arg=dtype=float16", "--candidate-arg=dtype=bfloat16"]
        command += [f"--model-arg=device={self._device}", f"--data={self._args.data}", "--no-cache"]
        if self._args.small:
            (self._folder / "text.txt").write_text(__doc__)
            command.append("--text=text.txt")
        cost = measure(command, self._folder, {"EDUEVAL_HOME": str(self._folder / "home")})
        print((self._folder / "command.log").read_text()[-2000:])
        print(f"bfloat16 against float16: {cost}")

    def profile(self) -> None:
        subjects = _PROFILED[:1] if self._args.small else _PROFILED
        script("hf_profile.py", "mmlu", *self._common, "--subjects", *subjects)

    def _against_lm_eval(self, work: str, *options: str) -> None:
        script("against_lm_eval.py", work, *self._common, *options)


def main() -> None:
    args, start = read_arguments(), time.perf_counter()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        model = args.model.resolve() if args.model else Path(scratch, "model")
        if not args.model:
            shape = "tiny" if args.small else "8b"
            script("random_checkpoint.py", shape, model, f"--tokenizer={args.tokenizer}")
        steps = Steps(args, model, Path(scratch))
        failed = []
        for name in args.only:
            print(f"\n{name}, after {time.perf_counter() - start:.0f} s")
            try:
                getattr(steps, name)()
            except SystemExit as failure:  # a GPU's time is dear, so the other steps still run
                print(f"{name} failed: {failure}")
                failed.append(name)
    print(f"\nall of it took {time.perf_counter() - start:.0f} s")
    sys.exit(f"these steps failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
