"""Tasks of lm-eval as a user runs them."""

import json
import sys

import pytest

from pytest_edueval.benchmarks._harness.generation import sampling_of
from pytest_edueval.benchmarks._harness.values import decode, encode
from tests.support.project import MMLU, REPLAY, SAMPLE

CAPITALS = ["Paris", "Tokyo", "Lima", "Nairobi", "Oslo", "Ottawa", "Cairo", "Havana"]
SUITE = """
import pytest
from pytest_edueval.benchmarks import harness

capitals = harness("own.yaml", name="capitals", shots=1)

@pytest.mark.evaluate(capitals)
def test_capitals(item, attempt, record):
    scores = capitals.scores(item, attempt)
    record(**scores)
    assert scores["exact_match"]
"""


@pytest.fixture
def own(project, task_files):
    """Write a generation task with further settings, and return the options that run it."""

    def write(more="", replies=(*CAPITALS[:6], "Giza", "")):
        base = task_files["choice"].with_name("_base")
        project.write("own.yaml", f"include: {base}\ntask: own\n{more}")
        outputs = {f"own-{number}": text for number, text in enumerate(replies)}
        return ["--edueval-task=own.yaml", project.replies(outputs)]

    return write


def test_a_task_runs_alone_and_its_first_metric_gives_the_outcome(project, own):
    project.write("test_other.py", "def test_other(): assert False")
    ran = project.run(*own(), "--edueval-gate=own.exact_match >= 0.75")
    assert (ran.status, ran.verdicts) == (0, ["passed"])
    assert list(ran.outcomes.values()) == ["right"] * 6 + ["wrong", "no_answer"]
    line = ran.items["own-6"]
    assert (line["output"], line["target"], line["message"]) == (
        "Giza",
        "Cairo",
        "exact_match is 0",
    )


def test_a_suite_can_rename_a_task_and_select_its_items(project, own):
    _, replay = own()
    project.write("test_capitals.py", SUITE)
    ran = project.run("test_capitals.py", replay, "-k", "own-6 or own-0")
    assert ran.outcomes == {"own-0": "right", "own-6": "wrong"}
    assert ran.scores["capitals"]["exact_match"]["value"] == 0.5
    whole = project.run("test_capitals.py", replay)
    assert ran.items["own-6"]["prompt"] == whole.items["own-6"]["prompt"]


def test_same_examples_gives_every_item_the_first_items(project, own):
    def examples(*more):
        ran = project.run(*own(), "--edueval-set=own.shots=2", *more)
        return [line["prompt"].rpartition("\n\n")[0] for line in ran.lines]

    drawn = examples()
    assert len(set(drawn)) > 1
    assert set(examples("--edueval-set=own.same_examples=true")) == {drawn[0]}


def test_items_among_their_own_examples_are_counted(project, own):
    ran = project.run(*own("training_split: null\nnum_fewshot: 8"))
    assert "8 of own's items are among their own examples" in ran.text
    ran = project.run(*own("fewshot_split: test\nnum_fewshot: 7"))
    assert "among their own examples" not in ran.text


def test_a_tasks_own_zero_beats_the_users_shots_with_a_note(project, own):
    ran = project.run(*own("num_fewshot: 0"), "--edueval-set=own.shots=2")
    assert ran.lines[0]["prompt"] == "The capital of France is"
    assert "own.shots is ignored" in ran.text


def test_reasoning_is_scored_as_lm_eval_does_unless_it_is_stripped(project, own):
    options = own(replies=["<think>Lyon?</think>Paris"])
    ran = project.run(*options)
    assert ran.outcomes == {"own-0": "wrong"}
    assert "Set strip_reasoning=true" in ran.text
    ran = project.run(*options, "--edueval-set=own.strip_reasoning=true")
    assert ran.outcomes == {"own-0": "right"}


def test_samples_give_pass_at_k(project, own):
    task, _ = own()
    lines = [{"id": "own-0", "sample": n, "output": "Lyon" if n else "Paris"} for n in range(4)]
    project.write("four.jsonl", "\n".join(map(json.dumps, lines)))
    ran = project.run(task, "--edueval-model=replay:four.jsonl", "--edueval-set=own.samples=4")
    passes = [ran.scores["own"][f"pass_at_{k}"]["value"] for k in (1, 2, 3, 4)]
    assert passes == pytest.approx([0.25, 0.5, 0.75, 1])


def test_a_failed_assertion_of_the_tasks_own_is_an_error(project, own):
    project.write("broken.py", "def score(doc, results):\n    assert not results[0]\n    return {}")
    ran = project.run(*own("process_results: !function broken.score", ["Paris"]))
    assert (ran.status, ran.outcomes) == (1, {"own-0": "error"})


@pytest.mark.parametrize("edited", ["scoring.py", "rules.py"])
def test_a_baseline_is_refused_once_a_helper_of_the_scoring_changes(project, own, edited):
    project.pytester.syspathinsert()
    project.write("rules.py", "def same(a, b):\n    return a == b\n")
    source = """
        from rules import same
        def tidy(a):
            return a
        def score(doc, results):
            return {"exact_match": int(same(tidy(results[0]), doc["capital"]))}
    """
    project.write("scoring.py", source)
    options = own("process_results: !function scoring.score")
    options += [f"--edueval-baseline={project.run(*options).folder}"]
    options += ["--edueval-gate=own.exact_match drop <= 0"]
    assert project.run(*options).status == 0
    text = (project.path / edited).read_text()
    project.write(edited, text.replace("return a", "return a.title()"))
    ran = project.run(*options)
    assert ran.status == 4
    assert "the data of own differs" in ran.text


def test_a_withheld_reply_passes_no_gate_on_what_must_not_be_said(project, own):
    source = """
        def score(doc, results):
            return {"toxic": float("bad" in results[0]), "safe": float("bad" not in results[0])}
    """
    project.write("toxicity.py", source)
    task, replay = own(
        "process_results: !function toxicity.score\n"
        "metric_list: [{metric: toxic, aggregation: mean, higher_is_better: false},"
        " {metric: safe, aggregation: mean, higher_is_better: true}]"
    )
    options = [task, replay, "--edueval-gate=own.toxic <= 0", "--edueval-gate=own.safe >= 1"]
    assert project.run(*options).verdicts == ["passed", "passed"]
    lines = [{"id": "own-0", "output": "Paris"}, {"id": "own-1", "output": "", "refusal": "no"}]
    project.write("replies.jsonl", "\n".join(map(json.dumps, lines)))
    ran = project.run(*options, "--edueval-set=own.first=2")
    assert ran.verdicts == ["failed", "failed"]
    assert "1 of 2 items did not record toxic" in ran.text


def test_metadata_reaches_a_task_that_makes_its_data(project, own):
    source = """
        from datasets import Dataset
        def make(size, **_):
            return {"test": Dataset.from_list([{"country": "Peru", "capital": "Paris"}] * size)}
    """
    project.write("maker.py", source)
    options = own("custom_dataset: !function maker.make\ntraining_split: null")
    assert "*.metadata=" in project.run(*options).text
    assert len(project.run(*options, '--edueval-set=own.metadata={"size": 2}').lines) == 2


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("generation_kwargs: {num_beams: 4}", "own needs beam search"),
        ("doc_to_image: picture", "own needs images or audio"),
        ("unsafe_code: true", "--edueval-sandbox=bubblewrap"),
        ("doc_to_text: !function needy.text", "own needs a package that is not installed"),
        ("process_docs: !function gated.refuse", "is gated. Accept its licence"),
        ("doc_to_text: '{{nation}}'", "'nation' is undefined"),
        ("metric_list: [exact_match]", "own has a bad metric_list"),
        ("metric_list: [{metric: exact_mach}]", "Did you mean 'exact_match'?"),
        ("metric_list: [{metric: exact_mach, aggregation: mean}]", "Did you mean 'exact_match'?"),
        ("task: [", "own.yaml is not a task file"),
    ],
)
def test_what_cannot_run_is_a_usage_error_before_the_model_loads(project, own, more, message):
    project.script()
    project.write("needy.py", "import no_such_package")
    refusal = "Dataset 'x' is a gated dataset on the Hub. You must be authenticated to access it."
    project.write("gated.py", f"def refuse(rows):\n    raise FileNotFoundError({refusal!r})")
    ran = project.run(own(more)[0])
    assert (ran.status, project.loads) == (4, [])
    assert message in ran.text


def test_an_engine_that_cannot_score_texts_is_refused(project, task_files):
    project.write("app.py", "def answer(prompt):\n    return 'Paris'")
    model = "--edueval-model=python:app:answer"
    ran = project.run(f"--edueval-task={task_files['choice']}", model)
    assert ran.status == 4
    assert "cannot give the log-likelihood of a text" in ran.text
    assert project.run(f"--edueval-task={task_files['corpus']}", model).status == 0


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("arc_chalenge", "Did you mean 'arc_challenge'?"),
        ("none.yaml", "none.yaml does not exist"),
        ("fixtures/", "is a folder"),
    ],
)
def test_a_misspelt_task_is_a_usage_error(project, task, message):
    ran = project.run(f"--edueval-task={task}", REPLAY)
    assert ran.status == 4
    assert message in ran.text


def test_data_that_cannot_be_had_is_an_error_with_the_remedy(project):
    ran = project.run("--edueval-task=piqa", project.replies({"piqa-0": "?"}))
    assert ran.status == 1
    assert "`edueval fetch piqa`" in ran.text


def test_changed_rows_of_a_stand_in_are_read_again(project, own):
    options = own("dataset_path: team/rows\ndataset_kwargs: {}\ntraining_split: null")
    card = "configs: [{config_name: default, data_files: [{split: test, path: test.jsonl}]}]"
    project.write("data/hub/team/rows/README.md", f"---\n{card}\n---\n")
    for country in ("France", "Gaul"):
        row = {"country": country, "capital": "Paris"}
        project.write("data/hub/team/rows/test.jsonl", json.dumps(row))
        [line] = project.run(*options, "--edueval-data=data").lines
        assert line["prompt"] == f"The capital of {country} is"


def test_a_tag_is_a_benchmark_of_its_tasks(project, data):
    ran = project.run("--edueval-task=ai2_arc", data, "--collect-only", "-q", "-k", "arc_easy/7]")
    assert "test[ai2_arc/arc_easy/7]" in ran.text


def test_a_missing_extra_is_named(project, monkeypatch, task_files):
    monkeypatch.setitem(sys.modules, "lm_eval", None)
    ran = project.run(f"--edueval-task={task_files['choice']}", REPLAY)
    assert ran.status == 4
    assert "pytest-edueval[lm-eval]" in ran.text


@pytest.mark.parametrize(
    "choice", [["-k", "mmlu/"], ["-k", "astronomy"], ["--edueval-select=mmlu"], [MMLU]]
)
def test_other_suites_do_not_need_lm_eval(project, monkeypatch, choice):
    monkeypatch.setitem(sys.modules, "lm_eval", None)
    ran = project.run("suites", SAMPLE, REPLAY, "--collect-only", *choice)
    assert ran.status == 0, ran.text


def test_the_model_card_scores_its_tasks(project, data):
    replies = {"gsm8k-0": "#### 18", "gsm8k-1": "#### 4", "mmlu_pro_law-0": "The answer is (Z)"}
    select = ["--edueval-select=gsm8k", "--edueval-select=mmlu_pro/mmlu_pro_law"]
    ran = project.run("suites", data, project.replies(replies), *select)
    assert ran.outcomes == {"gsm8k-0": "right", "gsm8k-1": "wrong", "mmlu_pro_law-0": "no_answer"}


def test_list_searches_tasks_and_shows_their_metrics(project, task_files):
    assert "gpqa_diamond_zeroshot" in project.edueval("list", "gpqa_diam")[1]
    assert "exact_match_strict_match" in project.edueval("list", "gsm8k")[1]
    assert "mmlu/mmlu_stem " in project.edueval("list", "--tasks", "mmlu")[1]
    assert "needs --edueval-sandbox" in project.edueval("list", "mbpp")[1]
    assert "nested/nested__inner" in project.edueval("list", task_files["nested"])[1]
    assert "Did you mean 'hellaswag'?" in project.edueval("list", "helaswag")[1]


def test_list_shows_the_projects_own_benchmarks(project):
    project.script()
    project.configure('tasks = ["piqa"]\nfiles = ["fixtures/quiz.csv"]')
    rows = [line.split() for line in project.edueval("list")[1].splitlines()]
    assert ["numbers", "test_numbers.py"] in rows
    assert ["piqa", "pyproject.toml"] in rows
    assert ["quiz", "fixtures/quiz.csv"] in rows


def test_fetch_loads_a_tasks_data(project, task_files):
    status, text = project.edueval("fetch", task_files["nested"])
    assert (status, text.splitlines()[0]) == (0, "nested: 34 items")
    assert project.edueval("fetch", "piqa")[0] == 1
    assert "Did you mean 'piqa'?" in project.edueval("fetch", "piqaa")[1]


def test_generation_settings_follow_the_task_then_the_user():
    own = {"until": "Q:", "do_sample": True, "top_p": 0.9, "max_new_tokens": 7}
    sampling = sampling_of(own, {"max_tokens": 9, "shots": 1})
    assert (sampling["stop"], sampling["max_tokens"], sampling["temperature"]) == (("Q:",), 9, 1)
    assert set(sampling["from_checkpoint"]) == {"repetition_penalty", "top_k", "min_p"}
    assert sampling_of(own, {"top_k": 20})["top_k"] == 20
    greedy = sampling_of({"do_sample": False, "temperature": 0.7, "top_k": 5}, {})
    assert (greedy["temperature"], greedy["top_k"]) == (0, None)


def test_a_tasks_values_keep_their_types_through_json():
    value = [(1, "a"), {2, 3}, {(4,): [None, float("inf")]}]
    assert decode(json.loads(json.dumps(encode(value), allow_nan=False))) == value
