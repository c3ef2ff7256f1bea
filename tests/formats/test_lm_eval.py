import json
import shutil
from pathlib import Path

import pytest

from pytest_edueval.benchmarks import mmlu
from pytest_edueval.benchmarks._mmlu.files import Row
from pytest_edueval.benchmarks._mmlu.prompts import plain_prompt
from pytest_edueval.benchmarks._mmlu.subjects import SUBJECTS
from pytest_edueval.core.benchmark import data_fingerprint
from pytest_edueval.core.errors import DataError
from pytest_edueval.formats.lm_eval import read_run
from pytest_edueval.results.loading import load_run
from tests.report.runs import edueval_command
from tests.support.project import MMLU, REPLAY, SAMPLE, read_lines

LOGS = Path(__file__).with_name("lm_eval_logs")
GATE = "--edueval-gate=mmlu/astronomy.accuracy drop <= 0.02"
ASTRONOMY = (MMLU, SAMPLE, REPLAY, "--edueval-select=mmlu/astronomy", GATE)


@pytest.fixture
def log(tmp_path):
    return shutil.copytree(LOGS / "plain", tmp_path / "log" / "tiny")


def edit(log, change):
    """Rewrite astronomy's samples."""
    [file] = log.glob("samples_mmlu_astronomy_*")
    samples = read_lines(file)
    change(samples)
    file.write_text("".join(f"{json.dumps(sample)}\n" for sample in samples))
    return file


def accuracy(path, scope="mmlu/astronomy"):
    return read_run(path).run.results().scores[scope]["accuracy"].value


def test_a_real_log_imports_with_the_scores_that_lm_eval_printed(tmp_path, capsys):
    status, out, _ = edueval_command(capsys, "import", LOGS / "plain", "--out", tmp_path / "run")
    run = load_run(tmp_path / "run")
    assert (status, run.name, run.results["notes"]) == (0, "lm-eval:tiny", [])
    assert run.scores["mmlu/astronomy"]["accuracy"].value == 0.375
    assert run.scores["mmlu/philosophy"]["accuracy"].value == 0.125
    assert "37.5%" in out
    line = next(iter(run.lines.values()))
    assert (line["id"], line["answer"], line["target"]) == ("astronomy-0", "C", "C")
    assert line["logprobs"][2] == -4.253200054168701


def test_it_is_a_baseline_for_the_same_prompts_only(project, capsys):
    edueval_command(capsys, "import", LOGS / "plain", "--out=old")
    ran = project.run(*ASTRONOMY, "--edueval-baseline=old", "--edueval-set=mmlu.shots=1")
    assert (ran.status, ran.verdicts) == (0, ["passed"])
    assert ran.results["notes"] == ["the data folder has only 32 of mmlu's 14,042 items"]
    assert ran.results["gates"][0]["baseline"] == 0.375
    ran = project.run(*ASTRONOMY, "--edueval-baseline=old")
    assert ran.status == 4
    assert "mmlu.shots is 1" in ran.text


def test_a_log_with_a_chat_template_imports_but_is_no_baseline(project, capsys):
    _, out, _ = edueval_command(capsys, "import", LOGS / "chat", "--out=old")
    assert "cannot be a baseline" in out
    ran = project.run(*ASTRONOMY, "--edueval-baseline=old", "--edueval-set=mmlu.shots=1")
    assert ran.status == 4
    assert 'mmlu.protocol is "lm-eval"' in ran.text


def test_one_prompt_with_other_examples_is_enough_to_differ(log):
    def change(samples):
        request = samples[5]["arguments"]["gen_args_0"]
        request["arg_0"] = request["arg_0"].replace("the Moon", "Phobos")

    edit(log, change)
    manifest = read_run(log).run.manifest
    assert manifest.outlines[0].settings["protocol"] == "lm-eval"
    assert "the prompt of astronomy-5" in manifest.notes[0]


def test_every_real_subject_gets_our_own_fingerprint(real_data, tmp_path):
    template = read_lines(next((LOGS / "plain").glob("samples_*")))[0]
    ours = {}
    for subject in SUBJECTS:
        items = list(mmlu().load(subject, real_data))[:10]
        ours[subject] = data_fingerprint(items)
        with (tmp_path / f"samples_mmlu_{subject}_2025-01-01T00-00-00.jsonl").open("w") as file:
            for number, item in enumerate(items):
                row = Row(item.question, item.options, item.target)
                prompt = plain_prompt("harness", subject, item.meta["examples"], row)
                sample = template | {
                    "doc_id": number,
                    "doc": {"question": item.question, "choices": item.options},
                    "target": "ABCD".index(item.target),
                    "arguments": [[prompt, f" {letter}"] for letter in "ABCD"],
                }
                print(json.dumps(sample), file=file)
    manifest = read_run(tmp_path).run.manifest
    assert (manifest.data["mmlu"], manifest.notes) == (ours, ())


@pytest.mark.parametrize("pattern", ["..", "results_*", "samples_mmlu_astronomy_*"])
def test_a_folder_a_results_file_or_a_samples_file_will_do(log, pattern):
    assert accuracy(next(log.glob(pattern))) == 0.375


def test_samples_from_several_devices_are_sorted_and_counted_once(log):
    edit(log, lambda samples: samples.insert(0, samples[-1]))
    assert accuracy(log) == 0.375
    assert read_run(log).run.manifest.data == read_run(LOGS / "plain").run.manifest.data


def test_a_task_of_the_users_own_is_known_by_its_prompt(log, tmp_path):
    file = edit(log, lambda samples: [sample.update(doc={"text": "?"}) for sample in samples])
    manifest = read_run(file.rename(tmp_path / "local.jsonl")).run.manifest
    ours = read_run(LOGS / "plain").run.manifest.data["mmlu"]["astronomy"]
    assert (manifest.data["mmlu"], manifest.notes) == ({"astronomy": ours}, ())


def test_other_tasks_are_named_and_left(log):
    [file] = log.glob("samples_mmlu_astronomy_*")
    file.with_name(file.name.replace("mmlu_astronomy", "gsm8k")).write_text("{}")
    assert read_run(log).run.manifest.notes[0].endswith(": gsm8k")


def test_a_key_in_the_model_arguments_is_not_saved(log, tmp_path, capsys):
    [file] = log.glob("results_*")
    file.write_text(file.read_text().replace('"dtype": "float32"', '"api_key": "hunter2"'))
    edueval_command(capsys, "import", log, "--out", tmp_path / "run")
    assert "hunter2" not in (tmp_path / "run/results.json").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (list.pop, "has 7 samples, but lm-eval ran 8"),
        (list.clear, "is empty"),
        (lambda s: s[0].update(acc=0), "scores 0.2500, but lm-eval reported 0.3750"),
        (lambda s: s[2].pop("arguments"), "line 3: no 'arguments' key"),
        (lambda s: s[2].update(filtered_resps=[["nan"]] * 4), "line 3: .* a log-probability"),
        (lambda s: s[2].update(doc_id=1), "two questions have the doc_id 1"),
        (lambda s: s[2].update(target="7"), "doc_id 2 has the target '7'"),
    ],
)
def test_a_damaged_log_is_refused(log, change, message):
    edit(log, change)
    with pytest.raises(DataError, match=message):
        read_run(log)


def test_a_log_that_lost_a_file_is_refused(log):
    next(log.glob("samples_mmlu_astronomy_*")).unlink()
    with pytest.raises(DataError, match="has no samples_mmlu_astronomy_"):
        read_run(log)


def test_a_folder_of_several_runs_or_of_none_says_what_to_do(tmp_path):
    with pytest.raises(DataError, match=r"holds 2 runs\. Name the results file of one"):
        read_run(LOGS)
    with pytest.raises(DataError, match="--log_samples"):
        read_run(tmp_path)


def test_an_import_never_replaces_a_run(tmp_path, capsys):
    edueval_command(capsys, "import", LOGS / "plain", "--out", tmp_path, "--benchmark=mmlu-1shot")
    status, _, err = edueval_command(capsys, "import", LOGS / "chat", "--out", tmp_path)
    assert (status, load_run(tmp_path).scores["mmlu-1shot"].n) == (4, 16)
    assert "already holds a run" in err


def test_a_feature_file_becomes_an_item_bank_instead(tmp_path, capsys):
    file = tmp_path / "features.json"
    file.write_text(json.dumps({"q1": {"alpha": 1.2, "beta": 0.3}, "q2": {"alpha": 1, "beta": 0}}))
    assert "with --out" in edueval_command(capsys, "import", file)[2]
    status, out, _ = edueval_command(capsys, "import", file, "--out", tmp_path / "bank.json")
    assert (status, (tmp_path / "bank.json").exists()) == (0, True)
    assert "bank of 2 items" in out
