"""The timings of the local engines and of the plugin, on a CPU, one after the other.

It takes about two hours on two cores. Other models, items, devices and batch sizes are options of
against_lm_eval.py.
"""

import argparse
import subprocess
import sys
from pathlib import Path

_PEER = "against_lm_eval.py"
COMPARISONS = {
    "float32": ("10 times", f"{_PEER} mmlu --peer-batch-sizes 1 8"),
    "bfloat16": ("7 times", f"{_PEER} mmlu --dtype bfloat16 --peer-batch-sizes 1 8"),
    "vllm": (
        "5 times",
        f"{_PEER} mmlu --engine vllm --dtype bfloat16 --peer-batch-sizes auto"
        " --model-arg enforce_eager=true --model-arg max_model_len=2048",
    ),
    "gsm": ("2.5 times", f"{_PEER} gsm --items 64 --peer-batch-sizes 32 64"),
    "families": ("4 times fewer tokens, and 4 times as fast", "hf_families.py"),
    "continuous": ("above 1", "hf_continuous.py"),
    "replayed": ("at most 2 and 1.5 times", "overhead.py --only replayed"),
    "scaling": ("at most 15 times, under 1.2 GB", "overhead.py --only scaling"),
    "first-request": ("within 2 s", "overhead.py --only first_request idle"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="as for --edueval-data")
    parser.add_argument("--lm-eval", default="lm_eval", help="the lm_eval program")
    parser.add_argument("--vllm-venv", type=Path, help="has vLLM, lm-eval and this package")
    parser.add_argument("--items", help="a sample of this many, for the comparisons with lm-eval")
    parser.add_argument("--only", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    args = parser.parse_args()
    for name in args.only:
        target, line = COMPARISONS[name]
        print(f"\n{name} (target: {target})", flush=True)
        script, *options = line.split()
        if script == _PEER and args.items:
            options.append(f"--items={args.items}")
        if name == "vllm":
            if not args.vllm_venv:
                print("not run: it needs --vllm-venv")
                continue
            programs = args.vllm_venv / "bin"
            options += [f"--python={programs / 'python'}", f"--lm-eval={programs / 'lm_eval'}"]
        elif script == _PEER:
            options.append(f"--lm-eval={args.lm_eval}")
        command = [sys.executable, Path(__file__).with_name(script), f"--data={args.data}"]
        if status := subprocess.run([*command, *options]).returncode:
            sys.exit(status)


if __name__ == "__main__":
    main()
