import json

import pytest

from pytest_edueval.benchmarks import built_in
from pytest_edueval.cli.main import main
from tests.support.mathfish import REPLIES, SUITE, TAGGING, settings
from tests.support.project import MMLU, REPLAY, SAMPLE, read_lines


@pytest.fixture
def prompts(project, capsys):
    def prompts(*arguments):
        capsys.readouterr()
        assert main(["prompts", "--data=fixtures", *arguments]) == 0
        return {line["id"]: line for line in map(json.loads, capsys.readouterr().out.splitlines())}

    return prompts


def test_they_are_the_prompts_of_a_run_with_the_same_settings(project, prompts):
    project.configure("set.mmlu = { shots = 2 }")
    written = prompts("mmlu/stem", "--limit=5", "--seed=3")
    ran = project.run(
        MMLU, SAMPLE, REPLAY, "--edueval-select=mmlu/stem", "--edueval-limit=5", "--edueval-seed=3"
    )
    assert {id_: line["prompt"] for id_, line in written.items()} == {
        id_: line["prompt"] for id_, line in ran.items.items()
    }
    assert all(line["options"] == [" A", " B", " C", " D"] for line in written.values())


@pytest.mark.parametrize("name", [benchmark.name for benchmark in built_in()])
def test_every_built_in_benchmark_has_them(prompts, name):
    lines = prompts(name, "--limit=2").values()
    assert [bool(line.get("prompt") or line["messages"]) for line in lines] == [True, True]


def test_mathfish_s_are_task_files_that_run(project):
    more = [f"--set={TAGGING}.prompt=[1,5]", "--data=fixtures"]
    assert main(["prompts", TAGGING, "--out=out", *more]) == 0
    assert [len(read_lines(path)) for path in (project.path / "out").iterdir()] == [26, 26]
    assert main(["prompts", TAGGING, "--data=fixtures", "--out=t.jsonl"]) == 0
    common = (SUITE, SAMPLE, REPLIES, f"--edueval-select={TAGGING}")
    from_file = project.run(*common, *settings(TAGGING, tasks="t.jsonl"))
    assert from_file.lines == project.run(*common).lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mmlu/astronomi"], "Did you mean 'mmlu/astronomy'"),
        (["astronomy"], "mmlu/astronomy"),
        (["mmlu", "--set=shots=0"], "--set takes BENCHMARK.KEY=VALUE"),
        (["mmlu", "--set=gsm.samples=2"], "unknown benchmark"),
        (["mmlu", "--set=*.shot=2"], "Did you mean 'shots'"),
        (["mmlu", "--data=fixture"], "does not exist"),
        (["mmlu", "--limit=0"], "above 0"),
        (["mmlu/anatomy"], "has no items"),
        (["mathfish", "--out=one.jsonl"], "must name a folder"),
    ],
)
def test_mistakes_are_usage_errors(project, capsys, arguments, message):
    assert main(["prompts", "--data=fixtures", *arguments]) == 4
    assert message in capsys.readouterr().err


def test_a_misspelt_key_is_refused_as_pytest_refuses_it(project):
    project.configure("sedd = 3")
    status, text = project.edueval("prompts", "mmlu", "--data=fixtures")
    assert (status, "Did you mean 'seed'?" in text) == (4, True)
