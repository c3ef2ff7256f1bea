"""The manual's examples run, and its reference names everything that the code has.

On a page, a block that starts with a file's name is written to that file, and the commands of
`console` blocks run in order, in a project that `edueval init` could have made. The lines after a
command must be among what it prints, in that order. The commands of `sh` blocks need a large model,
so they are run without it, as far as collecting their items.
"""

import argparse
import inspect
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pytest_edueval
from pytest_edueval import benchmarks
from pytest_edueval.cli.main import build_parser
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.engines.api.settings import AnthropicSettings, OpenAiSettings
from pytest_edueval.engines.huggingface.settings import HfSettings
from pytest_edueval.engines.vllm.settings import VllmSettings
from pytest_edueval.formats import formats_with
from pytest_edueval.running.options import OPTIONS
from tests.support.printed import first_missing_line
from tests.support.project import MMLU, REPLAY, ROOT, SAMPLE, SMOLLM

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)
OTHER_PAGES = [ROOT / "CONTRIBUTING.md", ROOT / "measurements/README.md"]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# ([\w/.-]+\.(?:py|toml|jsonl|yaml))\n")


def name_of(page):
    return str(page.relative_to(ROOT))


def is_named(word):
    return re.search(rf"[`. ]{word}[`= \n]", MANUAL)


def skip_unless_downloadable(model):
    try:
        pytest_edueval.hf(model).check()
    except pytest_edueval.UsageError as error:
        pytest.skip(str(error))


def run_line(project, line):
    words = shlex.split(line, comments=True)
    if words[0] in ("pytest", "edueval") and not set("*>|&") & set(
        re.sub(r"'.*?'|\".*?\"", "", line)
    ):
        if words[0] == "edueval":
            return project.edueval(*words[1:])
        result = project.pytester.runpytest(*words[1:])
        return result.ret, "\n".join(result.outlines + result.errlines)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(line, shell=True, env=os.environ | path, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("page", [p for p in PAGES if "```console" in p.read_text()], ids=name_of)
def test_the_examples_run(project, page):
    if re.search(f"(?m)^\\$ .*{SMOLLM}", page.read_text()):
        skip_unless_downloadable(SMOLLM)
    for language, text in BLOCK.findall(page.read_text()):
        if named := FILE_NAME.match(text):
            project.write(named[1], text)
        elif language == "console":
            for example in re.split(r"(?m)^\$ ", text.replace("\\\n", ""))[1:]:
                line, _, shown = example.partition("\n")
                status, output = run_line(project, line)
                assert status == int(line.endswith("# fails")), f"{line}\n{output}"
                missing = first_missing_line(shown, output)
                assert missing is None, f"{line}\ndid not print\n{missing}\nin\n{output}"


def test_shown_output_is_compared_by_words_and_order():
    printed = "==== title ====\nkl  0.0312\ngate failed\n1 failed in 2.51s"
    assert first_missing_line("= title =\nkl 0.0313\n...\n1 failed in 0.20s", printed) is None
    assert first_missing_line("kl 0.0315", printed) == "kl 0.0315"
    assert first_missing_line("gate failed\nkl 0.0312", printed) == "kl 0.0312"
    assert first_missing_line("2 failed in 2.51s", printed) == "2 failed in 2.51s"


def commands_for_real_models():
    for page in PAGES:
        for language, text in BLOCK.findall(page.read_text()):
            lines = re.findall(r"(?m)^pytest (.*)", text.replace("\\\n", ""))
            for number, line in enumerate(lines if language == "sh" else ()):
                yield pytest.param(line, id=f"{name_of(page)}-{number}")


@pytest.mark.parametrize("line", list(commands_for_real_models()))
def test_a_command_for_a_real_model_selects_items(project, line):
    needs = r"(--edueval-(model|judge|gpus|rerun|data)[\w-]*|--tx|--dist|-n)[= ]+(\"[^\"]*\"|\S+)"
    words = shlex.split(re.sub(needs, "", line.replace("quiz.xlsx", "fixtures/quiz.csv")), True)
    result = project.pytester.runpytest(*words, SAMPLE, "--collect-only")
    assert result.ret == 0, result.errlines


@pytest.mark.parametrize("page", ["python-api", "hf"])
def test_the_training_loop_examples_run(project, page):
    from tests.support.models import byte_tokenizer, tiny_model

    project.configure('data = "fixtures"\nselect = ["mmlu/astronomy"]')
    blocks = BLOCK.findall((ROOT / f"docs/{page}.md").read_text())
    [example] = [text for language, text in blocks if language == "python"]
    names = {"model": tiny_model(), "tokenizer": byte_tokenizer()}
    exec(example, names)
    assert names["result"].passed


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *OTHER_PAGES], ids=name_of)
def test_links_lead_somewhere_and_options_exist(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)]*)\)", BLOCK.sub("", text)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
    flags = {option.flag for option in OPTIONS.values()} | {"config"}
    assert set(re.findall(r"--edueval-([a-z-]*[a-z])", text)) <= flags


def test_the_reference_has_every_option_and_public_name():
    options, api = ((ROOT / f"docs/{name}.md").read_text() for name in ("options", "python-api"))
    for key, option in OPTIONS.items():
        assert re.search(rf"`--edueval-{option.flag}\b.*`{key}`", options), option.flag
    public = [*pytest_edueval.__all__, *benchmarks.__all__]
    assert [name for name in public if not re.search(rf"`{name}[`(]", api)] == []


def test_the_reference_gives_each_functions_signature():
    api = (ROOT / "docs/python-api.md").read_text()
    for name in pytest_edueval.__all__:
        if inspect.isfunction(function := getattr(pytest_edueval, name)):
            parameters = inspect.signature(function).parameters.values()
            bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
            assert f"`{name}{bare}`".replace("'", '"') in api


def test_the_manual_has_every_command_and_its_options():
    def words(parser):
        for action in parser._actions:
            yield from (flag for flag in action.option_strings if flag.startswith("--"))
            if isinstance(action, argparse._SubParsersAction):
                for name, command in action.choices.items():
                    yield name
                    yield from words(command)

    assert sorted({word for word in words(build_parser()) if not is_named(word)}) == []


def test_the_reference_has_every_key_of_a_saved_run(project):
    ran, page = project.run(MMLU, SAMPLE, REPLAY), (ROOT / "docs/saved-runs.md").read_text()
    keys = {*ran.results, *ran.lines[0], *ran.results["benchmarks"]["mmlu"]}
    assert sorted(key for key in keys if not re.search(f'[`"]{key}[`"]', page)) == []


def test_the_suites_import_only_public_names():
    for suite in ROOT.glob("suites/*.py"):
        modules = set(re.findall(r"(?m)^(?:from|import) (pytest_edueval\S*)", suite.read_text()))
        assert modules <= {"pytest_edueval", "pytest_edueval.benchmarks"}, suite.name


def test_the_manual_has_every_setting_metric_format_and_page():
    every = [*benchmarks.built_in(), benchmarks.questions(ROOT / "fixtures/quiz.csv")]
    engines = [HfSettings(), VllmSettings(), OpenAiSettings(), AnthropicSettings()]
    names = {
        *(key for each in (*every, *engines) for key in each.settings()),
        *(m.name for b in every for task in outline_of(b).tasks for m in task.metrics),
        *formats_with("export"),
    }
    assert sorted(name for name in names if not is_named(name)) == []
    index = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if page.name not in index] == []
