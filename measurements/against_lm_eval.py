"""Five-shot MMLU here and in lm-evaluation-harness: whole commands, one after the other.

Both get the same items, model, dtype and device, and neither has a cache of answers. Install
lm-eval in an environment of its own, with the same torch, and pass its `lm_eval` program.
"""

import argparse
import json
import tempfile
from pathlib import Path

from commands import PYTEST, ROOT, measure

from pytest_edueval.benchmarks import mmlu


def write_peer_task(subject: str, data: Path, folder: Path) -> None:
    """MMLU as lm-eval runs it, from local files, so that it too reads no dataset from the Hub."""
    items = list(mmlu().load(subject, data))
    splits = {
        "dev": items[0].meta["examples"],
        "test": [(item.question, item.options, item.target) for item in items],
    }
    for split, rows in splits.items():
        with (folder / f"{subject}.{split}.jsonl").open("w") as file:
            for question, options, answer in rows:
                lines = [f"{a}. {text}" for a, text in zip("ABCD", options, strict=True)]
                text = "\n".join([question.strip(), *lines, "Answer:"])
                print(json.dumps({"text": text, "answer": "ABCD".index(answer)}), file=file)
    about = subject.replace("_", " ")
    task = {
        "task": f"local_{subject}",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {s: str(folder / f"{subject}.{s}.jsonl") for s in splits}},
        "description": f"The following are multiple choice questions (with answers) about {about}."
        "\n\n",
        "test_split": "test",
        "fewshot_split": "dev",
        "fewshot_config": {"sampler": "first_n"},
        "output_type": "multiple_choice",
        "doc_to_text": "text",
        "doc_to_choice": list("ABCD"),
        "doc_to_target": "answer",
        "metric_list": [{"metric": "acc"}],
    }
    (folder / f"{subject}.yaml").write_text(json.dumps(task))  # JSON is YAML


def peer_logprobs(folder: Path, subject: str) -> dict[str, list[float]]:
    [log] = folder.rglob(f"samples_local_{subject}_*.jsonl")
    samples = map(json.loads, log.read_text().splitlines())
    return {
        f"{subject}-{sample['doc_id']}": [float(each[0]) for each in sample["filtered_resps"]]
        for sample in samples
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lm-eval", default="lm_eval", help="the lm_eval program")
    parser.add_argument("--data", type=Path, required=True, help="as for --edueval-data")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--subjects", nargs="+", default=["astronomy", "college_mathematics"])
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer-batch-sizes", nargs="+", default=["1"])
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours = measure(
            [
                *PYTEST,
                ROOT / "suites/test_mmlu.py",
                *(f"--edueval-select=mmlu/{subject}" for subject in args.subjects),
                f"--edueval-model=hf:{args.model}",
                f"--edueval-model-arg=dtype={args.dtype}",
                f"--edueval-model-arg=device={args.device}",
                f"--edueval-data={args.data.resolve()}",
                "--edueval-out=ours",
            ],
            folder,
        )
        lines = map(json.loads, (folder / "ours/items.jsonl").read_text().splitlines())
        logprobs = {line["id"]: line["logprobs"] for line in lines}
        print(f"pytest-edueval, {len(logprobs)} items, {args.dtype}: {ours}", flush=True)

        for subject in args.subjects:
            write_peer_task(subject, args.data, folder)
        for size in args.peer_batch_sizes:
            peer = measure(
                [
                    args.lm_eval,
                    "--model=hf",
                    f"--model_args=pretrained={args.model},dtype={args.dtype}",
                    f"--tasks={','.join(f'local_{subject}' for subject in args.subjects)}",
                    f"--include_path={folder}",
                    "--num_fewshot=5",
                    f"--device={args.device}",
                    f"--batch_size={size}",
                    "--log_samples",
                    f"--output_path=peer-{size}",
                ],
                folder,
            )
            gap = max(
                abs(mine - theirs)
                for subject in args.subjects
                for id_, row in peer_logprobs(folder / f"peer-{size}", subject).items()
                for mine, theirs in zip(logprobs[id_], row, strict=True)
            )
            print(f"lm-eval, batch size {size}: {peer}")
            print(
                f"  {peer.seconds / ours.seconds:.1f} times as fast, in "
                f"{ours.peak_mb / peer.peak_mb:.2f} times the memory; "
                f"log-probabilities differ by at most {gap:.1e}",
                flush=True,
            )


if __name__ == "__main__":
    main()
