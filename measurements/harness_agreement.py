"""Run many tasks in lm-evaluation-harness and here, and compare everything.

These are the tasks whose data DATA/hub has, under several settings, and the task files of our
tests. lm-eval runs first. Its log is then imported, and must serve as the baseline of our run.

Without `--model`, likelihoods are hashes and replies are made from the targets, so that filters
and metrics have work to do. With it, both run that checkpoint, which may be tiny and random.
"""

import argparse
import contextlib
import io
import logging
import os
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent.parent))
from pytest_edueval.cli.main import main as edueval
from tests.support.harness import TASK_FILES, run_lm_eval, scripted_model, write_task_files

TASKS = """
arc_challenge_chat arc_challenge_llama ai2_arc hellaswag winogrande boolq cola lambada_openai
boolq-seq2seq super_glue-boolq-t5-prompt wikitext truthfulqa_mc1 truthfulqa_mc2 wmt16-de-en
wmt16-en-de gsm8k gsm8k_cot gsm8k_cot_zeroshot gsm8k_cot_llama gsm8k_llama
gsm8k_cot_self_consistency hendrycks_math500 minerva_math500 ifeval leaderboard_mmlu_pro
mmlu_pro_law mmlu_pro_llama_law mmlu_astronomy_continuation mmlu_astronomy_generative
mmlu_flan_cot_fewshot_astronomy mmlu_flan_n_shot_generative_astronomy
mmlu_flan_n_shot_loglikelihood_astronomy mmlu_stem
"""
VARIANTS = {
    "plain": {},
    "shots": {"num_fewshot": 2, "system_instruction": "Be brief."},
    "chat": {"num_fewshot": 2, "apply_chat_template": True, "system_instruction": "Be brief."},
    "one turn": {"num_fewshot": 1, "apply_chat_template": True, "fewshot_as_multiturn": False},
}
REPLIES = (
    "{}",
    " The best answer is {}.",
    "So the answer is ({}).\n#### {}",
    "I do not know",
    "Final Answer: The final answer is $\\boxed{{{}}}$. I hope it is correct.",
    "",
    "The final answer is {}",
)


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=lambda path: Path(path).resolve(), metavar="DATA")
    add("--tasks", nargs="+", default=[*TASKS.split(), *TASK_FILES])
    add("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    add("--model", type=lambda path: Path(path).resolve(), help="a checkpoint's folder")
    add("--limit", type=int, default=8)
    return parser.parse_args()


def their_model(args: argparse.Namespace, manager, task: str):
    if args.model:
        from lm_eval.models.huggingface import HFLM

        return HFLM(pretrained=str(args.model), dtype="float32", device="cpu")
    tasks = manager.load([task])["tasks"]

    def reply(request, number: int) -> str:
        target = tasks[request.task_name].doc_to_target(request.doc)
        answer = str(target[0] if isinstance(target, list) else target).rpartition("#### ")[2]
        return REPLIES[number % len(REPLIES)].format(answer.strip(), answer.strip())

    return scripted_model(reply)


def compare(
    args: argparse.Namespace, manager, task: str, variant: dict, files: dict, folder: Path
) -> list[str]:
    settings = {"tasks": [task], "limit": args.limit, **variant}
    if args.model:
        settings["gen_kwargs"] = {"max_gen_toks": 12}
    try:
        model = their_model(args, manager, task)
        reference = run_lm_eval(model, manager, logs=folder / "logs", **settings)
    except Exception as error:
        raise TheyFailed(f"{type(error).__name__}: {error}") from None
    tag = ["--benchmark", task] if task in manager.all_tags else []
    if edueval(["import", str(folder / "logs"), "--tasks", f"--out={folder / 'old'}", *tag]):
        return ["its log cannot be imported"]
    found = [f"imported: {each}" for each in reference.differences(folder / "old")]
    ours = (
        f"--edueval-model=hf:{args.model}" if args.model else reference.replay(folder / "r.jsonl")
    )
    options = [*reference.options(files), ours, f"--edueval-out={folder / 'new'}"]
    options += ["--edueval-no-cache", f"--edueval-baseline={folder / 'old'}"]
    if status := pytest.main([*options, "-q", "-p", "no:cacheprovider", f"--rootdir={folder}"]):
        found.append(f"pytest exited with {status}")
    return found + (reference.differences(folder / "new") if status < 2 else [])


class TheyFailed(Exception):
    """lm-eval itself cannot run a task with these settings."""


def main() -> int:
    args = read_arguments()
    os.environ["HF_DATASETS_OFFLINE"] = "1"
    os.chdir(args.data / "hub")  # lm-eval finds a data set's folder there
    logging.disable(logging.WARNING)
    from lm_eval.tasks import TaskManager

    same = different = 0
    with tempfile.TemporaryDirectory() as scratch:
        files = write_task_files(Path(scratch, "tasks"))
        manager = TaskManager(include_path=str(Path(scratch, "tasks")))
        for task in args.tasks:
            for name in args.variants:
                folder, output = Path(tempfile.mkdtemp(dir=scratch)), io.StringIO()
                try:
                    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
                        found = compare(args, manager, task, VARIANTS[name], files, folder)
                except TheyFailed as error:
                    print(f"{task}, {name}: lm-eval itself fails, with {error!s:.150}", flush=True)
                    continue
                same, different = same + (not found), different + bool(found)
                print(f"{task}, {name}: {len(found)} differences", flush=True)
                if found:
                    sentences = (f"{sentence:.300}" for sentence in found[:4])
                    print("", *sentences, output.getvalue()[-600:], sep="\n  ")
    print(f"{same} runs agree, and {different} differ")
    return bool(different)


if __name__ == "__main__":
    sys.exit(main())
