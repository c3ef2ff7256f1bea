"""SIGKILL `edueval sweep` in the fourth of five checkpoints, start it again, and count the answers.

A Trainer saves the checkpoints, a step apart. They are asked the sample questions of MMLU, and
each answer is logged as it leaves the model, before the cache has seen it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import transformers
from commands import ROOT

CHECKPOINTS, ITEMS, ANSWERS_BEFORE_KILL = 5, 32, 100
TEXT = "The Moon has no light of its own. We see it because it reflects the light of the Sun."
CONFTEST = """
from pytest_edueval.engines.huggingface.engine import HfEngine

compute = HfEngine.score_options

async def logged(self, request):
    answer = await compute(self, request)
    with open("computed.log", "a") as log:
        print(self.spec, request.origin.item_id, file=log)
    return answer

HfEngine.score_options = logged
"""
SWEEP = [
    *(Path(sys.executable).with_name("edueval"), "sweep", "out/checkpoint-*", "--html=page.html"),
    *("--", "test_mmlu.py", f"--edueval-data={ROOT / 'fixtures'}", "--edueval-cache=cache"),
    *("--edueval-set=mmlu.shots=0", "--edueval-model-arg=batch_size=4"),
]


def train(name: str, folder: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = tokenizer(TEXT, return_tensors="pt").input_ids[0]
    transformers.Trainer(
        transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32"),
        transformers.TrainingArguments(
            folder, max_steps=CHECKPOINTS, save_steps=1, save_only_model=True, report_to=[]
        ),
        train_dataset=[{"input_ids": ids, "labels": ids}],
        processing_class=tokenizer,
        data_collator=transformers.default_data_collator,
    ).train()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="where to start")
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the files")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        train(args.model, folder / "out")
        os.chdir(folder)
        Path("conftest.py").write_text(CONFTEST)
        Path("test_mmlu.py").write_text((ROOT / "suites/test_mmlu.py").read_text())
        log = Path("computed.log")
        log.touch()
        with subprocess.Popen(SWEEP) as sweep:
            while log.read_text().count("\n") < ANSWERS_BEFORE_KILL:
                if sweep.poll() is not None:
                    sys.exit("the sweep ended before it could be killed")
                time.sleep(0.2)
            sweep.kill()
        before = log.read_text().count("\n")
        subprocess.run(SWEEP, check=True)
        counts = Counter(log.read_text().splitlines())
    print(f"\ncomputed before the kill: {before}; in all: {counts.total()}")
    print(f"distinct answers: {len(counts)} of {ITEMS * CHECKPOINTS}")
    print(f"computed twice: {counts.total() - len(counts)}")


if __name__ == "__main__":
    main()
