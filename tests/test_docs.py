"""The manual's examples run, and its reference names everything that the code has.

On a page, a block that starts with a file's name is written to that file, and the commands of
`console` blocks run in order, in a project that `edueval init` could have made.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pytest_edueval
from pytest_edueval.benchmarks import built_in, questions
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.engines.huggingface.settings import HfSettings
from pytest_edueval.formats import formats_with
from pytest_edueval.plugin.options import OPTIONS
from tests.support.project import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# ([\w/.-]+\.(?:py|toml))\n")


def name_of(page):
    return str(page.relative_to(ROOT))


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
    for language, text in BLOCK.findall(page.read_text()):
        if named := FILE_NAME.match(text):
            project.write(named[1], text)
        elif language == "console":
            for line in re.findall(r"(?m)^\$ (.*)", text.replace("\\\n", "")):
                status, output = run_line(project, line)
                assert status == 0, f"{line}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere_and_options_exist(page):
    text = page.read_text()
    for link in re.findall(r"\]\((?!https?:)([^)#\s]+)", BLOCK.sub("", text)):
        assert (page.parent / link).exists(), link
    flags = {option.flag for option in OPTIONS} | {"config"}
    assert set(re.findall(r"--edueval-([a-z-]*[a-z])", text)) <= flags


def test_the_reference_has_every_option_and_public_name():
    options, api = ((ROOT / f"docs/{name}.md").read_text() for name in ("options", "python-api"))
    for option in OPTIONS:
        assert re.search(rf"`--edueval-{option.flag}\b.*`{option.key}`", options), option.flag
    assert [name for name in pytest_edueval.__all__ if f"`{name}" not in api] == []


def test_the_manual_has_every_setting_metric_format_and_page():
    manual = "".join(page.read_text() for page in PAGES)
    benchmarks = [*built_in(), questions(ROOT / "fixtures/quiz.csv")]
    names = {
        *(key for each in (*benchmarks, HfSettings()) for key in each.settings()),
        *(m.name for b in benchmarks for task in outline_of(b).tasks for m in task.metrics),
        *formats_with("export"),
    }
    assert sorted(name for name in names if not re.search(rf"[`. ]{name}[`= \n]", manual)) == []
    index = (ROOT / "README.md").read_text() + (ROOT / "docs/README.md").read_text()
    assert [page.name for page in PAGES if page.name not in index] == []
