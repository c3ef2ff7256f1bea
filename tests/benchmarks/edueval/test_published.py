import pytest

from pytest_edueval.benchmarks import edueval
from pytest_edueval.benchmarks._edueval.prompts import model_answer
from pytest_edueval.benchmarks._edueval.tasks import TASK_FILES
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.core.outline import scopes_of
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.results.scores import score_scopes
from tests.support.edueval import SUITE

DEFECTIVE = {
    "1-2": [45, 123, 479],
    "1-3": [10, 164],
    "2-2": [94, 189, 301, 476, 781, 830],
    "3-3": [2, 38, 151, 169, 195, 456],
    "4-4": [132, 323],
}
# Zero-shot, from EduEval's README, 1-1 to 6-4.
GPT_4O = (
    "72.0 74.9 81.2 82.2 81.3 80.7 48.5 51.3 28.2 58.9 76.6 58.3 9.013 "
    "65.4 54.7 71.8 71.6 89.4 84.6 84.9 76.4 81.4 78.6 80.0"
)


def test_gpt_4os_published_row_averages_71():
    outline, records = outline_of(edueval()), {}
    for task, published in zip(outline.tasks, map(float, GPT_4O.split()), strict=True):
        metric = task.metrics[0]
        for row in range(1 if task.graded else 1000):
            key = Key("edueval", task.name, str(row))
            if task.graded:
                score = published / 100 if metric.is_rate else published
                records[key] = Record(key, Outcome.SCORED, {metric.name: score})
            else:
                right = row < round(published * 10)
                records[key] = Record(key, Outcome.RIGHT if right else Outcome.WRONG)
    average = score_scopes(scopes_of([outline]), records, records)["edueval"]["average"]
    assert round(100 * average.value, 1) == 71.0


def test_every_record_is_run_or_named_as_defective(real_data):
    benchmark, total = edueval(), 0
    for task in benchmark.declare_tasks(real_data):
        items = list(benchmark.load(task.name, real_data))
        left_out = [row for row, item in enumerate(items) if item.left_out]
        assert left_out == DEFECTIVE.get(task.name, [])
        assert len(items) - len(left_out) == task.size
        total += len(items)
    assert total == 11_150


def test_the_keys_score_full_marks_and_the_mean_mark_an_rmse_of_8_10(project, real_data):
    """A sample of the tasks; measurements/edueval_keys.py replays them all."""
    tasks = ("1-2", "2-4", "3-5")
    replies = {
        item.id: "83.4" if task == "3-5" else model_answer(TASK_FILES[task], item.target)
        for task in tasks
        for item in edueval().load(task, real_data)
    }
    data = f"--edueval-data={real_data}"
    scores = project.run(SUITE, data, project.replies(replies), "-k", " or ".join(tasks)).scores
    assert (scores["edueval/1-2"]["n"], scores["edueval/1-2"]["accuracy"]["value"]) == (497, 1)
    assert scores["edueval/2-4"]["rouge_l"]["value"] == pytest.approx(1)
    assert round(scores["edueval/3-5"]["rmse"]["value"], 2) == 8.10
