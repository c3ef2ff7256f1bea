"""Whole pytest runs, on a tiny checkpoint and on real ones."""

import pytest

from pytest_edueval import UsageError, hf
from tests.support.project import MMLU, SAMPLE, SMOLLM, read_lines

# pytester forgets the modules that a run imported, and torch cannot be imported twice.
pytestmark = pytest.mark.usefixtures("tiny_checkpoint")


def published(name):
    """The option for a model from the Hub."""
    try:
        hf(name).check()
    except UsageError as error:
        pytest.skip(str(error))
    return f"--edueval-model=hf:{name}"


@pytest.mark.parametrize("protocol", ["harness", "lemonade", "chat"])
def test_a_subject_runs_under_each_protocol(project, tiny_checkpoint, protocol):
    settings = [f"--edueval-set=mmlu.protocol={protocol}", "--edueval-set=mmlu.shots=1"]
    if protocol == "chat":
        settings.append("--edueval-set=mmlu.max_tokens=4")
    ran = project.run(
        MMLU, SAMPLE, "-k", "astronomy", f"--edueval-model={tiny_checkpoint}", *settings
    )
    assert ran.status == 0, ran.text
    assert ran.scores["mmlu/astronomy"]["n"] == 8


def test_a_mistyped_folder_is_a_usage_error(project, tiny_checkpoint):
    ran = project.run(MMLU, SAMPLE, f"--edueval-model=hf:{tiny_checkpoint}y")
    assert ran.status == 4
    assert f"Did you mean {tiny_checkpoint}?" in ran.text


@pytest.mark.parametrize("name", ["openai-community/gpt2", "google/flan-t5-small"])
def test_a_published_model_runs_a_subject(project, name):
    ran = project.run(
        MMLU, SAMPLE, "-k", "astronomy", published(name), "--edueval-set=mmlu.shots=0"
    )
    assert ran.status == 0, ran.text
    assert len({tuple(line["logprobs"]) for line in ran.lines}) == 8


def test_log_probabilities_are_those_of_lm_evaluation_harness(project, real_data):
    reference = read_lines(real_data / "mmlu/smollm2_135m_reference.jsonl")
    ran = project.run(
        MMLU,
        published(SMOLLM),
        f"--edueval-data={real_data}",
        "--edueval-model-arg=dtype=float32",
        "--edueval-select=mmlu/astronomy",
        "--edueval-limit=3",
    )
    expected = {row["id"]: row["logprobs"] for row in reference}
    assert len(ran.items) == 3, ran.text
    for id_, line in ran.items.items():
        assert line["logprobs"] == pytest.approx(expected[id_], abs=1e-3)
