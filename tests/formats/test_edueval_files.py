import json
from pathlib import Path

import pytest

from pytest_edueval import DataError
from pytest_edueval.formats.edueval import export
from pytest_edueval.formats.replayable import read_outputs
from pytest_edueval.results.loading import load_run
from tests.support.edueval import EDUEVAL, JUDGE, SUITE
from tests.support.project import MMLU, REPLAY, SAMPLE, read_lines

FORMAT_1 = Path(__file__).parent / "samples" / "edueval-1.jsonl"


def theirs(project, name, records):
    lines = (json.dumps({"task_type": "multiple_choice", **record}) for record in records)
    return f"--edueval-model=replay:{project.write(name, chr(10).join(lines))}"


def test_an_export_replays_with_the_same_scores_and_verdicts(project):
    ran = project.run(*EDUEVAL, JUDGE)
    files = export(load_run(ran.folder), project.path / "out")
    again = project.run(SUITE, SAMPLE, "--edueval-model=replay:out", "--edueval-judge=replay:out")
    assert (len(files), again.scores) == (24, ran.scores)
    record = read_lines(files[0])[1]
    assert {key: record[key] for key in ("id", "task_type", "subject", "reference_answer")} == {
        "id": 1,
        "task_type": "multiple_choice",
        "subject": "小学语文",
        "reference_answer": "A",
    }


def test_any_benchmark_can_be_exported_to_one_file(project):
    ran = project.run(MMLU, SAMPLE, REPLAY)
    export(load_run(ran.folder), project.path / "all.jsonl")
    assert project.run(MMLU, SAMPLE, "--edueval-model=replay:all.jsonl").scores == ran.scores


def test_format_1_keeps_cut_offs_errors_and_judgements(project):
    replay = f"replay:{FORMAT_1}"
    ran = project.run(SUITE, SAMPLE, f"--edueval-model={replay}", f"--edueval-judge={replay}")
    assert ran.outcomes == {"1-1-0": "cut_off", "1-1-1": "error", "5-3-0": "scored"}
    assert ran.items["5-3-0"]["scores"] == {"judge": 0.8}


def test_eduevals_own_file_is_tied_to_its_task_by_its_name(project):
    records = [{"id": 0, "model_output": "B", "model_name": "Qwen"}, {"id": 1, "model_output": "B"}]
    ran = project.run(
        SUITE, SAMPLE, theirs(project, "Qwen2-5_Primary_Formula_Recall.jsonl", records)
    )
    assert ran.outcomes == {"1-2-0": "right", "1-2-1": "wrong"}
    assert ran.results["model"]["name"] == "Qwen"


def test_or_else_by_its_questions(project):
    asked = read_lines(project.path / "fixtures/edueval/Reasoning/Primary_Reasoning.jsonl")[2]
    records = [{"id": 2, "question": asked["ques_content"], "model_output": "C"}]
    ran = project.run(SUITE, SAMPLE, theirs(project, "results.jsonl", records))
    assert ran.outcomes == {"4-2-2": "right"}


def test_results_on_a_users_own_task_file_replay_on_that_file(project):
    task = {"ques_content": "2+3?", "options": ["4", "5"], "ques_answer": "B"}
    project.write("own.jsonl", json.dumps(task))
    model = theirs(project, "results.jsonl", [{"id": 0, "question": "2+3?", "model_output": "B"}])
    assert project.run("own.jsonl", model).outcomes == {"0": "right"}


@pytest.mark.parametrize(
    ("second", "message"),
    [({"id": 0, "model_output": "A"}, "appears twice"), ({"id": 1}, "no 'model_output' key")],
)
def test_a_damaged_result_file_is_refused(tmp_path, second, message):
    (path := tmp_path / "1-1.json").write_text(json.dumps([{"id": 0, "model_output": "A"}, second]))
    with pytest.raises(DataError, match=f"record 2: .*{message}"):
        read_outputs(path)
