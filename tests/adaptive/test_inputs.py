import gzip
import json
import shutil

import numpy as np
import pytest

from pytest_edueval.adaptive.inputs import read_responses
from pytest_edueval.core.errors import DataError
from pytest_edueval.formats.baseline import export
from tests.results.runs import finish, first, quiz, saved, start

CLEAN = "model,q1,q2,q3\na/x,1,0,\nb/y,0,0.5,1\n"


def cells(responses):
    return {
        (model, item): value
        for model, row in zip(responses.models, responses.values, strict=True)
        for item, value in zip(responses.items, row, strict=True)
        if not np.isnan(value)
    }


@pytest.fixture
def read(tmp_path):
    def read(content, name="matrix.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_responses([tmp_path / name])

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\nmodel;q1;q2;q3\na/x;1,0;0,0;\nb/y;0,0;0,5;1,0\n",
        '"Model", "q1", "q2", "q3"\n"a/x", TRUE, FALSE, #N/A\n"b/y", 0, 0.5, 1\n',
        "Results,,,,\n,,,,\nmodel,q1,q2,q3,\na/x,1,0,,\n,,,,\nb/y,0,.5,1,\n,,,,\n",
        ",model,q1,q2,q3\n0,a/x,1.0,0.0,NaN\n1,b/y,0.0,0.5,1.0\n",
        ",q1,q2,q3\na/x,1,0,\nb/y,0,0.5,1",
    ],
)
def test_a_matrix_saved_by_a_spreadsheet_reads_like_the_clean_one(read, content):
    assert cells(read(content)) == {
        ("a/x", "q1"): 1,
        ("a/x", "q2"): 0,
        ("b/y", "q1"): 0,
        ("b/y", "q2"): 0.5,
        ("b/y", "q3"): 1,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no table"),
        ("model,q1,q2\n", "has no table"),
        ("model,q1,q2\na,1,2\n", "line 2, column 'q2': '2' is not a response"),
        ("model,q1,q2\na,1\n", "line 2: 2 cells, where the header has 3"),
        ("model,q1,q2\na,1,0,1\n", "line 2: 4 cells"),
        ("model,q1,q1\na,1,0\n", "the item 'q1' twice"),
        ("model,q1,,q3\na,1,0,1\n", "column 3 has no item id"),
        ("model,q1,q2\na,1,0\na,0,0\n", "the model 'a' twice"),
        ("model,q1,q2\na,1,0\nAverage,1,0\n", "line 3: this row names no model"),
        ("model,q1,mean\na,1,1\n", "'mean' is not an item"),
        ("a,1,0,1\nb,0,0,1\n", "Add a header"),
        ("model_id,question_id,correct\n0,0,1\n0,0,0\n", "line 3: model 0 has two results"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_triples_bring_their_concept_map_and_keep_train_and_test_models_apart(tmp_path):
    (tmp_path / "train_triples.csv").write_text("model_id,question_id,correct\n0,0,1\n0,1,0\n")
    (tmp_path / "test_triples.csv").write_text("model_id,question_id,correct\n0,0,0\n")
    (tmp_path / "concept_map.json").write_text('{"0": [3], "1": [3, 4]}')
    responses = read_responses([tmp_path])
    assert cells(responses) == {("train-0", "0"): 1, ("train-0", "1"): 0, ("test-0", "0"): 0}
    assert responses.concepts == {"0": ("3",), "1": ("3", "4")}


def test_inputs_are_joined_on_names_and_repeats_are_averaged(tmp_path):
    (tmp_path / "a.csv").write_text("model,q1,q2\nx,1,1\n")
    (tmp_path / "b.csv").write_text("model,q3,q1\ny,1,0\nx,,0\n")
    responses = read_responses([tmp_path / "a.csv", tmp_path / "b.csv"])
    assert cells(responses) == {("x", "q1"): 0.5, ("x", "q2"): 1, ("y", "q1"): 0, ("y", "q3"): 1}
    assert "averaged" in responses.notes[0]


def verdicts(responses):
    assert responses.models == ("openai/gpt2",)
    return {item.rpartition("/")[2]: value for (_, item), value in cells(responses).items()}


def test_both_helm_samples_import_with_their_verdicts(real_data):
    helm = real_data / "irt" / "helm"
    mmlu = verdicts(read_responses([helm / "mmlu_philosophy_gpt2"]))
    assert (len(mmlu), [id_ for id_, right in mmlu.items() if right]) == (10, ["id222"])
    assert "id11" in mmlu
    assert list(verdicts(read_responses([helm / "narrative_qa_gpt2"])).values()) == [0] * 5
    f1 = verdicts(read_responses([helm / "narrative_qa_gpt2"], metric="f1_score"))
    assert {k: round(v, 3) for k, v in f1.items() if v} == {"id1332": 0.333, "id1340": 0.364}
    assert len(read_responses([helm]).items) == 15


@pytest.mark.parametrize("run", ["mmlu_philosophy_gpt2", "narrative_qa_gpt2"])
def test_a_scenario_state_alone_gives_the_same_verdicts(real_data, tmp_path, run):
    folder = real_data / "irt" / "helm" / run
    shutil.copy(folder / "scenario_state.json", tmp_path)
    assert verdicts(read_responses([tmp_path])) == verdicts(read_responses([folder]))


def test_helm_items_are_keyed_by_scenario_id_perturbation_and_trial(tmp_path):
    stats = {"exact_match": 0, "final_number_exact_match": 1}
    variants = [{}, {"train_trial_index": 1}, {"perturbation": {"name": "typos"}}]
    for model, order in (("a_x", variants), ("b_y", variants[::-1])):
        (folder := tmp_path / f"gsm:model={model}").mkdir()
        rows = [{"instance_id": "id7", "stats": stats, **variant} for variant in order]
        (folder / "display_predictions.json").write_text(json.dumps(rows))
    responses = read_responses([tmp_path])
    assert responses.models == ("a/x", "b/y")
    assert responses.items == ("gsm/id7", "gsm/id7#1", "gsm/id7~name=typos")
    assert responses.values.all()
    with pytest.raises(DataError, match="Did you mean 'exact_match'"):
        read_responses([tmp_path], metric="exact-match")


def test_checkpoints_of_one_name_are_told_apart_by_their_weights(tmp_path):
    for weights, right in (("early", 0), ("late", 1)):
        run = start(quiz(1), weights=weights)
        run.name = "hf:latest"
        finish(run, first(right), tmp_path / weights)
    assert cells(read_responses([tmp_path])) == {
        ("hf:latest (early)", "quiz-0"): 0,
        ("hf:latest (late)", "quiz-0"): 1,
    }


@pytest.mark.parametrize("named", ["baselines", "baselines/release.json"])
def test_an_exported_baseline_reads_like_its_run(tmp_path, named):
    run = saved(tmp_path / "run", quiz(3), first(2))
    export(run, tmp_path / "baselines/release.json")
    assert cells(read_responses([tmp_path / named])) == cells(read_responses([run.path]))
