"""The same prompts and scores as lm-eval. measurements/harness_*.py compare much more."""

import json

import pytest

from tests.support.harness import TASK_FILES, run_lm_eval, saved_references, scripted_model

CHAT = {"num_fewshot": 2, "apply_chat_template": True, "system_instruction": "Be brief."}
REPLIES = ["{}", " It is {}.", "I do not know", "", "{} is the capital of a country today"]
EVERY = [name for name in TASK_FILES if name not in ("choice", "contexts", "binary", "filters")]


def reply(request, number):
    return REPLIES[number % len(REPLIES)].format(request.doc["capital"])


@pytest.fixture(scope="module")
def manager(task_files):
    from lm_eval.tasks import TaskManager

    return TaskManager(include_path=str(task_files["choice"].parent), include_defaults=False)


@pytest.mark.parametrize(
    "settings",
    [
        {"tasks": EVERY},
        {"tasks": ["nested", "cloze"], "limit": 0.5, **CHAT},
        {"tasks": ["binary", "votes"], "limit": 3, **CHAT, "fewshot_as_multiturn": False},
    ],
    ids=["plain", "chat", "one-turn"],
)
def test_task_files_run_as_in_lm_eval_whose_log_is_a_baseline(
    project, manager, task_files, settings
):
    reference = run_lm_eval(scripted_model(reply), manager, logs="logs", **settings)
    status, text = project.edueval("import", "logs", "--out=old")
    assert status == 0, text
    assert reference.differences(project.path / "old") == []
    gate = f"--edueval-gate={'binary' if 'binary' in settings['tasks'] else 'nested'}.flips <= 0"
    ran = project.run(
        *reference.options(task_files),
        reference.replay(project.path / "replies.jsonl"),
        "--edueval-baseline=old",
        gate,
    )
    assert (ran.status, ran.verdicts) == (0, ["passed"]), ran.text
    assert reference.differences(ran.folder) == []


def test_a_real_model_gives_lm_evals_answers(project, manager, task_files, tiny_checkpoint):
    from lm_eval.models.huggingface import HFLM

    model = HFLM(pretrained=str(tiny_checkpoint), device="cpu", max_length=64)
    tasks = ["choice", "contexts", "cloze", "rolling", "filters"]
    reference = run_lm_eval(model, manager, tasks=tasks, limit=3, num_fewshot=2)
    ran = project.run(
        *reference.options(task_files),
        f"--edueval-model=hf:{tiny_checkpoint}",
        "--edueval-model-arg=context_length=64",
    )
    assert reference.differences(ran.folder) == []
    assert "items lost the start of their prompt" in ran.text


def test_workers_and_merged_shards_keep_every_kind_of_metric(project, manager, task_files):
    tasks = ["binary", "corpus", "rolling", "functions"]
    reference = run_lm_eval(scripted_model(reply), manager, tasks=tasks)
    options = [*reference.options(task_files), reference.replay(project.path / "replies.jsonl")]
    first = project.run(*options, "--edueval-shard=1/2", "-n1")
    second = project.run(*options, "--edueval-shard=2/2")
    merge = ["merge", first.folder, second.folder, "--gate=functions.pairs >= 1"]
    status, text = project.edueval(*merge, "--out=blind")
    assert status == 1
    assert "Name that with --task" in text
    status, text = project.edueval(*merge, "--out=all", f"--task={task_files['functions']}")
    assert status == 0, text
    assert reference.differences(project.path / "all") == []


@pytest.mark.parametrize("name", ["likelihood", "fewshot", "replay", "replay_group"])
def test_real_rows_get_lm_evals_prompts_and_scores(project, real_data, data, name):
    reference = saved_references(real_data / "lm-eval-reference")[name]
    ran = project.run(*reference.options(), reference.replay(project.path / "replies.jsonl"), data)
    assert reference.differences(ran.folder) == []

    reference.documents[0]["requests"][0]["context"] += " "
    assert len(reference.differences(ran.folder)) == 1


def test_a_log_is_no_baseline_for_other_examples_or_an_edited_task(project, manager, task_files):
    reference = run_lm_eval(
        scripted_model(reply), manager, logs="logs", tasks=["choice"], num_fewshot=1
    )
    project.edueval("import", "logs", "--out=old")
    replay = reference.replay(project.path / "replies.jsonl")
    common = [replay, "--edueval-baseline=old", "--edueval-gate=choice.acc drop <= 0.5"]
    ran = project.run(f"--edueval-task={task_files['choice']}", *common)
    assert ran.status == 4
    assert "choice.shots is 1" in ran.text
    edited = project.write("edited.yaml", f"include: {task_files['choice']}\ndescription: Hello.")
    ran = project.run(*reference.options({"choice": edited}), *common)
    assert ran.status == 4
    assert "the data of choice differs" in ran.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines.pop(), "has no line for doc_id 7 under own"),
        (lambda lines: lines.clear(), "is empty"),
        (lambda lines: lines[0].update(exact_match=0.0), "but lm-eval reported"),
        (lambda lines: lines[1].pop("resps"), "line 2: no 'resps' key"),
        (lambda lines: lines[1].update(doc_id=0), "two questions have the doc_id 0"),
    ],
)
def test_a_damaged_log_of_any_task_is_refused(project, manager, change, message):
    run_lm_eval(scripted_model(reply), manager, logs="logs", tasks=["filters"])
    [file] = project.path.glob("logs/**/samples_*")
    lines = list(map(json.loads, file.read_text().splitlines()))
    change(lines)
    file.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    status, text = project.edueval("import", "logs")
    assert status == 4
    assert message in text
