"""The suite as users run it."""

import json

import pytest

from tests.support.project import SAMPLE, read_lines
from tests.support.zeroeval import REPLIES, SUITE, as_json

SELECT_GSM = (SUITE, SAMPLE, "--edueval-select=gsm")


def test_the_sample_runs_whole_and_is_not_called_damaged(project):
    gates = ["--edueval-gate=zeroeval.average >= 0.8", "--edueval-require-complete"]
    ran = project.run(SUITE, SAMPLE, REPLIES, *gates)
    assert (ran.status, ran.verdicts) == (0, ["passed"])
    assert all(note.startswith("the data folder has only") for note in ran.results["notes"])
    assert ran.scores["zeroeval"]["average"]["value"] == (6 / 8 + 3 / 4 + 3 / 3 + 3 / 4) / 4
    assert ran.scores["zebra-grid"]["cell_accuracy"]["value"] == pytest.approx(20 / 22)
    assert ran.scores["zebra-grid/hard"]["n"] == ran.scores["zebra-grid/4x2"]["n"] == 1
    assert ran.scores["mmlu-redux/subject/anatomy"]["accuracy"]["value"] == 1
    assert {x["outcome"] for x in ran.lines if x["benchmark"] == "alpaca-eval"} == {"scored"}


def test_one_setting_changes_the_protocol_of_all_tasks(project):
    ran = project.run(SUITE, SAMPLE, REPLIES, "--edueval-set=*.protocol=published")
    accuracy = {name: ran.scores[name]["accuracy"]["value"] for name in ("gsm", "crux", "math-l5")}
    assert accuracy == {"gsm": 4 / 8, "crux": 2 / 4, "math-l5": 3 / 4}
    assert ran.outcomes["9001"] == "no_answer"


@pytest.mark.parametrize(
    "name", ["gsm", "mmlu-redux", "zebra-grid", "crux", "math-l5", "alpaca-eval"]
)
def test_a_keyword_selects_one_benchmark_and_loads_no_other(project, name):
    for file in project.path.glob("fixtures/zeroeval/*.jsonl"):
        if file.stem != name:
            file.write_text("damaged")
    ran = project.run(SUITE, SAMPLE, REPLIES, "-k", name)
    assert (ran.status, {line["benchmark"] for line in ran.lines}) == (0, {name})


def test_an_average_of_some_tasks_says_that_it_is_partial(project):
    ran = project.run(*SELECT_GSM, "--edueval-select=crux", REPLIES)
    assert "averages 2 of its 4 parts" in ran.text


def test_unanswered_replies_are_told_apart_and_have_no_reasoning_length(project):
    lines = [
        {"output": as_json(168)},
        {"output": "<think>Perhaps 1450, let me recheck", "finish_reason": "length"},
        {"output": "I cannot say."},
    ]
    text = "\n".join(json.dumps({"id": f"gsm-sample-#{n}", **x}) for n, x in enumerate(lines))
    ran = project.run(*SELECT_GSM, f"--edueval-model=replay:{project.write('r.jsonl', text)}")
    assert list(ran.outcomes.values()) == ["right", "cut_off", "no_answer"]
    length = ran.scores["gsm"]["reasoning_length"]
    assert (length["value"], length["n"]) == (8, 1)


def test_a_prompt_file_replaces_the_prompt(project):
    project.write("mine.txt", '{question}\nReply with {"answer": N}.\n')
    ran = project.run(*SELECT_GSM, REPLIES, "--edueval-set=gsm.prompt=mine.txt")
    line = ran.lines[0]
    assert line["prompt"] == [
        {"role": "user", "content": line["question"] + '\nReply with {"answer": N}.'}
    ]


def test_a_bad_prompt_file_stops_the_run_before_it_starts(project):
    project.write("mine.txt", "{question}")
    ran = project.run(SUITE, SAMPLE, REPLIES, "--edueval-set=mmlu-redux.prompt=mine.txt")
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert "mine.txt has no {options}" in ran.text


def test_prompts_show_the_options_and_a_blank_grid(project):
    items = project.run(SUITE, SAMPLE, REPLIES).items
    assert "- (A) Femur\n- (B) Humerus" in items["mmlu-redux-sample-#0"]["prompt"][0]["content"]
    skeleton = items["lgp-sample-0"]["prompt"][0]["content"].rpartition("```json")[2].strip("`")
    blank = {"Name": "___", "Pet": "___"}
    assert json.loads(skeleton)["solution"] == {"House 1": blank, "House 2": blank}


def test_a_real_engine_runs_every_task(project, tiny_checkpoint):
    model = [f"--edueval-model=hf:{tiny_checkpoint}", "--edueval-set=*.max_tokens=2"]
    ran = project.run(SUITE, SAMPLE, *model, "--edueval-limit=1")
    assert ran.status == 0, ran.text
    assert len({line["benchmark"] for line in read_lines(ran.folder / "items.jsonl")}) == 6
