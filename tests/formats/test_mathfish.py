import csv
import json

import pytest

from pytest_edueval import DataError
from pytest_edueval.benchmarks import mathfish_tagging, mathfish_verification
from pytest_edueval.cli.main import main
from pytest_edueval.formats.replayable import read_outputs
from tests.support.mathfish import (
    REPLIES,
    SUITE,
    TAGGING,
    TRAVERSAL,
    VERIFICATION,
    Oracle,
    items_of,
    settings,
    use,
    write_lines,
)
from tests.support.project import SAMPLE, read_lines


def task(id_="a_b_cluster_0", gold=(1,), **user):
    asked = {"prompt_template": '{problem_activity}\n{options}{{"x"}}', "options": ["u", "v"]}
    reply = {"response_template": "{option}", "response_format": "json"}
    messages = [
        {"role": "user", "problem_activity": "Sum {1, 2}.", **asked, **user},
        {"role": "assistant", **reply, "correct_option_index": gold},
    ]
    return {"id": id_, "dataset": "treetagger-cluster", "messages": messages}


def prediction(id_, reply, **more):
    return {
        "dataset": "treetagger-cluster",
        "id": id_,
        "model": "m",
        "model-response": reply,
        **more,
    }


def export(ran, format_):
    assert main(["export", str(ran.folder), "--format", format_]) == 0
    return ran.folder / "export" / format_


def test_task_files_run_and_predictions_replay_without_other_data(project):
    cases = {
        "a_b_cluster_0": ([1], prediction("a_b_cluster_0", "B")),
        "a_b_cluster_1": ([], prediction("a_b_cluster_1", "none")),
        "a_c_cluster_0": ([], prediction("a_c_cluster_0", None)),
        "a_d_cluster_0": ([0], prediction("a_d_cluster_0", None)),
        "a_e_cluster_0": (
            [0, 1],
            prediction("a_e_cluster_0", "Hmm.", num_calls=3, **{"prelim-response": ["A", "B"]}),
        ),
    }
    write_lines(project.path / "t.jsonl", [task(id_, gold) for id_, (gold, _) in cases.items()])
    write_lines(project.path / "p.jsonl", [each for _, each in cases.values()])
    common = (SUITE, f"--edueval-select={TAGGING}", "--edueval-model=replay:p.jsonl")
    ran = project.run(*common, *settings(TAGGING, tasks="t.jsonl"))
    assert list(ran.outcomes.values()) == ["right", "right", *["no_answer"] * 3]
    line, scores = ran.items["a_b_cluster_0"], ran.scores[f"{TAGGING}/cluster"]
    assert line["prompt"] == [{"role": "user", "content": 'Sum {1, 2}.\nA. u\nB. v\n{"x"}'}]
    assert (line["cluster"], ran.results["model"]["name"]) == ("a_b", "m")
    # A null reply is not a prediction of none.
    assert (scores["precision_none"]["value"], scores["recall_none"]["value"]) == (1, 0.5)

    retried = project.run(*common, *settings(TAGGING, tasks="t.jsonl", retries=3))
    assert list(retried.outcomes.values()) == ["right", "right", "no_answer", "no_answer", "right"]


def test_an_export_runs_again_with_the_same_prompts_and_scores(project, monkeypatch):
    def plan(asked):
        return "Hmm." if "_03_" in asked.item and not asked.sampled else None

    use(project, monkeypatch, Oracle(plan=plan))
    own = [*settings(VERIFICATION, shots=3), *settings(TAGGING, mode="multi_tree", prompt=5)]
    first = project.run(SUITE, SAMPLE, *own, *settings(retries=1))
    folder = export(first, "mathfish")
    (project.path / "conftest.py").unlink()
    files = [settings(b, tasks=folder / f"{b}.tasks.jsonl")[0] for b in (VERIFICATION, TAGGING)]
    again = project.run(
        SUITE, SAMPLE, f"--edueval-model=replay:{folder}", *files, *settings(retries=1)
    )

    def kept(line):
        return [line[key] for key in ("task", "prompt", "outcome", "scores", "facets", "digest")]

    assert len(again.items) == 70
    assert all(kept(line) == kept(first.items[id_]) for id_, line in again.items.items())
    retried = next(
        p for p in read_lines(folder / f"{VERIFICATION}.predictions.jsonl") if "_03_pos" in p["id"]
    )
    assert (retried["model-response"], retried["prelim-response"], retried["num_calls"]) == (
        "Hmm.",
        "yes",
        2,
    )


def test_exported_templates_suit_str_format(project):
    folder = export(project.run(SUITE, SAMPLE, REPLIES, *settings(shots=1, prompt=5)), "mathfish")
    for benchmark in (VERIFICATION, TAGGING, TRAVERSAL):
        tasks, predictions = (
            read_lines(folder / f"{benchmark}.{n}.jsonl") for n in ("tasks", "predictions")
        )
        for each, predicted in zip(tasks, predictions, strict=True):
            user = each["messages"][0]
            options = "".join(
                f"{chr(65 + n)}. {o}\n" for n, o in enumerate(user.get("options", ()))
            )
            content = user["prompt_template"].format(**user | {"options": options})
            assert (predicted["id"], predicted["message_content"][0]["content"]) == (
                each["id"],
                content,
            )


def test_predictions_for_another_shuffle_are_errors_and_not_scores(project):
    select = f"--edueval-select={TAGGING}/domain"
    folder = export(project.run(SUITE, SAMPLE, REPLIES, select), "mathfish")
    replay = (SUITE, SAMPLE, select, f"--edueval-model=replay:{folder}")
    assert project.run(*replay).status == 0
    ran = project.run(*replay, *settings(TAGGING, seed=1))
    assert (ran.status, set(ran.outcomes.values())) == (1, {"error"})
    assert "tasks=FILE" in ran.text


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([task(gold=[2])], 'line 1: "correct_option_index" is beyond'),
        ([task(gold=None)], "line 1: the last message needs"),
        ([task(), task()], "line 2: the id .* appears twice"),
        ([task(prompt_template="{problem}")], "nothing to put in {problem}"),
        ([task() | {"messages": []}], "messages must alternate"),
        ([task() | {"dataset": "x"}], "does not end in -domain"),
        ([], "has no tasks"),
    ],
)
def test_a_bad_task_file_is_refused(tmp_path, tasks, message):
    with pytest.raises(DataError, match=message):
        items_of(mathfish_tagging(tasks=write_lines(tmp_path / "t.jsonl", tasks)))


def test_a_task_file_of_the_other_benchmark_is_refused(tmp_path):
    with pytest.raises(DataError, match="is a task for mathfish-tagging"):
        items_of(mathfish_verification(tasks=write_lines(tmp_path / "t.jsonl", [task()])))


def test_a_template_cannot_reach_into_objects(tmp_path):
    file = write_lines(tmp_path / "t.jsonl", [task(prompt_template="{options.__class__}")])
    benchmark = mathfish_tagging(tasks=file)
    [item] = items_of(benchmark).values()
    assert benchmark.first_question(item).prompt("")[0].content == "{options.__class__}"


@pytest.mark.parametrize(
    ("second", "message"),
    [(prediction("a", "A"), "appears twice"), (prediction("b", 3), "text or null")],
)
def test_a_bad_prediction_file_is_refused(tmp_path, second, message):
    with pytest.raises(DataError, match=f"record 2: .*{message}"):
        read_outputs(write_lines(tmp_path / "p.jsonl", [prediction("a", "A"), second]))


def test_tags_and_their_counts_export_as_csv_and_json_lines(project, monkeypatch):
    def plan(asked):
        if asked.item == "e":
            raise RuntimeError("down")
        if asked.item == "d" or (asked.item == "b" and asked.offers("8.F.B")):
            return "Hmm."
        more = {"a": ["7.G.B.5", "8.G.B", "8.G.B.7"], "b": ["Functions"]}.get(asked.item)
        return asked.pick("Geometry", "7.G.B", "7.G.B.4", *more) if more else "none"

    write_lines(project.path / "own.jsonl", [{"id": id_, "text": "=1+1"} for id_ in "abcde"])
    use(project, monkeypatch, Oracle(plan=plan))
    ran = project.run(
        SUITE, SAMPLE, f"--edueval-select={TRAVERSAL}", *settings(problems="own.jsonl")
    )
    folder = export(ran, "mathfish-tags")

    def rows(name):
        return list(csv.DictReader((folder / f"{TRAVERSAL}.{name}.csv").read_text().splitlines()))

    tags = read_lines(folder / f"{TRAVERSAL}.tags.jsonl")
    assert tags[0] == json.loads(
        '{"format": 1, "id": "a", "sample": 0, "status": "tagged", '
        '"standards": ["7.G.B.4", "7.G.B.5", "8.G.B.7"], "domains": ["G"], '
        '"groups": ["Geometry"], "grades": ["7", "8"], "gold": [], "text": "=1+1"}'
    )
    assert [tag["status"] for tag in tags] == ["tagged", "partial", "none", "no_answer", "error"]
    assert (rows("tags")[0]["grades"], rows("tags")[0]["text"]) == ("7; 8", "'=1+1")
    counts = {"7.G.B.4": 2, "7.G.B.5": 1, "8.G.B.7": 1, "G": 2, "Geometry": 2, "7": 2, "8": 1}
    for table in rows("counts"), read_lines(folder / f"{TRAVERSAL}.counts.jsonl"):
        assert {row["name"]: int(row["problems"]) for row in table} == counts


def test_a_run_without_a_traversal_has_no_tags(project, capsys):
    ran = project.run(SUITE, SAMPLE, REPLIES, f"--edueval-select={TAGGING}/domain")
    assert main(["export", str(ran.folder), "--format=mathfish-tags"]) == 4
    assert "has no item of a MathFish benchmark" in capsys.readouterr().err


def test_a_traversal_replayed_under_another_seed_is_an_error(project):
    options = (SUITE, SAMPLE, "--edueval-select=mathfish-traversal", "--edueval-limit=2")
    first = project.run(*options, REPLIES)
    for saved in (first.folder, export(first, "csv")):
        model = f"--edueval-model=replay:{saved}"
        assert project.run(*options, model).scores == first.scores
        other = project.run(*options, model, "--edueval-set=mathfish-traversal.seed=1")
        assert (other.status, set(other.outcomes.values())) == (1, {"error"})
