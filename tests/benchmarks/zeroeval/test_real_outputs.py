"""A few of ZeroEval's result files. The scripts in measurements/ go through all of them."""

import csv

import pytest

from tests.support.zeroeval import SUITE

METRICS = {
    "Acc": ("", "accuracy"),
    "No answer": ("", "no_answer"),
    "Reason Lens": ("", "reasoning_length"),
    "Puzzle Acc": ("", "accuracy"),
    "Cell Acc": ("", "cell_accuracy"),
    **{
        f"{split} Puzzle Acc": (f"/{split.lower()}", "accuracy")
        for split in ("Easy", "Hard", "Small", "Medium", "Large", "XL")
    },
}


def replay(project, data, task, model, protocol):
    file = data / "zeroeval" / "outputs" / task / f"{model}.json.gz"
    options = [f"--edueval-data={data}", f"--edueval-model=replay:{file}", "-k", task]
    return project.run(SUITE, *options, f"--edueval-set={task}.protocol={protocol}")


def rows(data, name, task, model):
    with (data / "zeroeval" / name).open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if (row["task"], row["model"]) == (task, model)]


@pytest.mark.parametrize(
    ("task", "model", "protocol"),
    [
        ("math-l5", "Meta-Llama-3.1-8B-Instruct", "published"),
        ("crux", "yi-large-preview", "published-2024-08"),
        ("zebra-grid", "Qwen2-72B-Instruct", "published"),
        ("mmlu-redux", "Meta-Llama-3.1-405B-Instruct@hyperbolic", "published"),
    ],
)
def test_published_figures_are_reproduced(project, real_data, task, model, protocol):
    scores = replay(project, real_data, task, model, protocol).scores
    wanted, found = {}, {}
    for row in rows(real_data, "published.csv", task, model):
        if (row["source"] == "readme") == (protocol == "published-2024-08"):
            split, metric = METRICS[row["metric"]]
            value = scores[task + split][metric]["value"]
            wanted[row["metric"]] = row["value"]
            found[row["metric"]] = f"{value * (1 if metric == 'reasoning_length' else 100):.2f}"
    assert found == wanted != {}


def test_robust_reverses_the_verdicts_that_upstream_got_wrong(project, real_data):
    outcomes = replay(project, real_data, "crux", "yi-large-preview", "robust").outcomes
    listed = rows(real_data, "misscored.csv", "crux", "yi-large-preview")
    assert {outcomes[row["id"]] for row in listed} == {"right"}
