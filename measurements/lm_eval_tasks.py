"""Tasks that give lm-evaluation-harness the items of one of our runs, and its answers to them.

They read local files, so that lm-eval spends no time on the Hub either.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from pytest_edueval.benchmarks import mmlu


def read_lines(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_mmlu(lines: list[dict], data: Path, folder: Path) -> list[str]:
    """lm-eval builds the five-shot prompts itself. Returns its arguments."""
    ran, subjects = {line["id"] for line in lines}, sorted({line["task"] for line in lines})
    for subject in subjects:
        items = list(mmlu().load(subject, data))
        splits = {
            "dev": [_question("", *example) for example in items[0].meta["examples"]],
            "test": [
                _question(i.id, i.question, i.options, i.target) for i in items if i.id in ran
            ],
        }
        about = subject.replace("_", " ")
        _write_task(
            folder,
            subject,
            splits,
            description=f"The following are multiple choice questions (with answers) about {about}."
            "\n\n",
            fewshot_split="dev",
            fewshot_config={"sampler": "first_n"},
            output_type="multiple_choice",
            doc_to_choice=list("ABCD"),
            metric_list=[{"metric": "acc"}],
        )
    return [f"--tasks={','.join(f'local_{subject}' for subject in subjects)}", "--num_fewshot=5"]


def write_generation(lines: list[dict], max_tokens: int, folder: Path) -> list[str]:
    """Each item's one user message, to be answered greedily. Returns lm-eval's arguments."""
    rows = [
        {"id": line["id"], "text": line["prompt"][0]["content"], "answer": str(line["target"])}
        for line in lines
    ]
    _write_task(
        folder,
        "generation",
        {"test": rows},
        output_type="generate_until",
        generation_kwargs={"until": [], "do_sample": False, "max_gen_toks": max_tokens},
        metric_list=[{"metric": "exact_match"}],
    )
    return ["--tasks=local_generation", "--apply_chat_template"]


def answers(folder: Path) -> Iterator[tuple[str, list]]:
    """Each item's id, with its reply or with each option's score."""
    for log in folder.rglob("samples_local_*.jsonl"):
        for sample in read_lines(log):
            yield sample["doc"]["id"], sample["filtered_resps"]


def _question(id_: str, question: str, options: tuple[str, ...], answer: str) -> dict:
    lines = [f"{letter}. {text}" for letter, text in zip("ABCD", options, strict=True)]
    text = "\n".join([question.strip(), *lines, "Answer:"])
    return {"id": id_, "text": text, "answer": "ABCD".index(answer)}


def _write_task(folder: Path, name: str, splits: dict[str, list[dict]], **settings) -> None:
    files = {split: folder / f"{name}.{split}.jsonl" for split in splits}
    for split, rows in splits.items():
        files[split].write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    task = {
        "task": f"local_{name}",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {split: str(path) for split, path in files.items()}},
        "test_split": "test",
        "doc_to_text": "text",
        "doc_to_target": "answer",
    }
    (folder / f"{name}.yaml").write_text(json.dumps(task | settings))  # JSON is YAML
