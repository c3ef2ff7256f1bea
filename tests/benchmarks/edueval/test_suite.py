import json
import math
import shutil
from statistics import fmean

import pytest

from pytest_edueval.benchmarks import edueval
from pytest_edueval.benchmarks._edueval.tasks import DIMENSIONS, TASK_FILES
from tests.support.edueval import EDUEVAL, JUDGE, SUITE
from tests.support.project import SAMPLE

RECALL = "fixtures/edueval/Memory/Junior_Knowledge_Recall.jsonl"


def test_all_tasks_run_with_their_own_metrics_and_the_published_average(project):
    ran = project.run(*EDUEVAL, JUDGE)
    assert ran.status == 0
    assert ran.results["notes"] == ["the data folder has only 92 of edueval's 11,131 items"]
    metric = {"choice": "accuracy", "dialogue": "accuracy", "open": "rouge_l", "creative": "judge"}
    parts = [
        ran.scores[f"edueval/{number}"][metric[task_file.kind]]["value"]
        for number, task_file in TASK_FILES.items()
        if number != "3-5"
    ]
    assert ran.scores["edueval"]["average"]["value"] == pytest.approx(fmean(parts))
    assert ran.scores["edueval"]["accuracy"]["value"] == 0.75
    assert ran.scores["edueval/3-5"]["rmse"]["value"] == pytest.approx(math.sqrt(65 / 4))
    assert 0 < ran.scores["edueval/2-4"]["bleu"]["value"] < 1
    assert ran.items["5-2-0"]["scores"] == {"judge": 96 / 120}
    assert ran.scores["edueval/subject/初中化学"]["n"] == 4
    assert ran.scores["edueval/difficulty/易"]["n"] == 12
    brief = ran.items["5-1-0"]["judgement"][0]["prompt"][0]["content"]
    for text in ("春游乘船", "难度适配 (0 to 20)", "26 名同学"):
        assert text in brief


def test_without_a_judge_creativity_is_skipped_and_the_average_is_partial(project):
    ran = project.run(*EDUEVAL, "-rs", "-k", "creativity or 1-1")
    assert (ran.status, ran.scores["edueval"]["skipped"]) == (0, 8)
    assert "--edueval-judge" in ran.text
    assert "edueval.average is partial" in ran.text


@pytest.mark.parametrize(
    ("option", "tasks"),
    [
        ("-k 1-1", ["1-1"]),
        ("-k memory", ["1-1", "1-2", "1-3"]),
        ("-k essay-scoring", ["3-5"]),
        ("--edueval-select=edueval/junior-ethics-scenario", ["6-2"]),
    ],
)
def test_a_task_is_selected_by_number_dimension_or_name(project, option, tasks):
    assert sorted({line["task"] for line in project.run(*EDUEVAL, option).lines}) == tasks


def test_no_name_would_select_another_task():
    for name in (*DIMENSIONS, *(task_file.alias for task_file in TASK_FILES.values())):
        for task_file in TASK_FILES.values():
            assert (name in task_file.alias) <= (name in (task_file.alias, task_file.dimension))


def test_an_essay_without_a_mark_is_as_far_off_as_can_be(project):
    ran = project.run(SUITE, SAMPLE, project.replies({"3-5-0": "很好", "3-5-1": "68"}), "-k 3-5")
    assert ran.outcomes == {"3-5-0": "no_answer", "3-5-1": "scored"}
    assert ran.scores["edueval/3-5"]["rmse"]["value"] == pytest.approx(88 / math.sqrt(2))


def test_items_that_serve_as_examples_are_left_out_of_the_score(project):
    ran = project.run(*EDUEVAL, "-k 1-1", "--edueval-set=edueval.shots=3")
    [line] = ran.lines
    answers = [message["content"] for message in line["prompt"] if message["role"] == "assistant"]
    assert (line["id"], answers) == ("1-1-3", ["答案：B", "答案：A", "答案：C"])
    assert ran.scores["edueval/1-1"]["total"] == 1
    assert len(ran.results["benchmarks"]["edueval"]["left_out"]) == 3


def test_examples_from_the_users_file_cost_no_item(project):
    example = {"ques_content": "1+1?", "options": ["2", "3"], "ques_answer": "A"}
    project.write("shots/1-1.jsonl", json.dumps(example))
    settings = ["--edueval-set=edueval.shots=1", "--edueval-set=edueval.examples=shots"]
    ran = project.run(*EDUEVAL, "-k", "1-1 or 1-2", *settings)
    assert [ran.scores[f"edueval/{task}"]["n"] for task in ("1-1", "1-2")] == [4, 3]
    assert ran.items["1-1-0"]["prompt"][0]["content"].endswith("1+1?\nA. 2\nB. 3")
    few = project.run(*EDUEVAL, "-k 1-1", *settings, "--edueval-set=edueval.shots=2")
    assert few.status == pytest.ExitCode.USAGE_ERROR
    assert "too few for edueval.shots=2" in few.text


def test_a_defective_record_is_named_and_left_out(project):
    broken = [("哪个？A.甲 B.乙", "AB"), ("哪个？", "C")]
    with (project.path / RECALL).open("a") as file:
        for text, key in broken:
            print(json.dumps({"ques_content": text, "ques_answer": key}), file=file)
    ran = project.run(*EDUEVAL, "-k 1-1")
    assert ran.scores["edueval"]["n"] == 4
    assert "1-1-4 (its key is not one letter); 1-1-5 (its key labels no option)" in ran.text


def test_a_malformed_file_is_refused_and_a_missing_one_errs(project):
    project.write(RECALL, '{"ques_content": "?"}')
    ran = project.run(*EDUEVAL, "-k 1-1")
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert "line 1: no 'ques_answer' field" in ran.text
    shutil.rmtree(project.path / "fixtures/edueval/Ethics")
    assert project.run(*EDUEVAL, "-k 6-1").outcomes == {"6-1-unavailable": "error"}


def test_a_renamed_benchmark_has_its_own_average():
    [average] = edueval(name="five").declare_averages()
    assert (average.scope, average.parts[0]) == ("five", ("five/1-1", "accuracy"))


def test_a_random_judge_errs_unless_it_is_read_by_logprobs(project, tiny_checkpoint):
    judge = [f"--edueval-judge={tiny_checkpoint}", "--edueval-set=edueval.judge_max_tokens=2"]
    arguments = [*EDUEVAL, *judge, "-k 5-3", "--edueval-limit=1"]
    assert list(project.run(*arguments).outcomes.values()) == ["error"]
    [line] = project.run(*arguments, "--edueval-set=edueval.judge_protocol=logprobs").lines
    assert (line["outcome"], len(line["details"]["grades"])) == ("scored", 6)
