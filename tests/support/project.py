"""Running pytest in a user's project, and reading what the run left behind."""

import json
import subprocess
import sys
import textwrap
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parent.parent.parent
MMLU = "suites/test_mmlu.py"
SAMPLE = "--edueval-data=fixtures"
REPLAY = "--edueval-model=replay:fixtures/replies.jsonl"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"

# A benchmark whose item N has the target "N", and an engine that logs what it is asked.
NUMBERS = """
import pytest
from pytest_edueval import Attempt, Benchmark, Item

class Numbers(Benchmark):
    name = "numbers"
    size: int = 10

    def load(self, task, data):
        return [Item(id=str(n), question=str(n), target=str(n)) for n in range(self.size)]

    async def solve(self, item, model):
        return Attempt((await model.generate(item.question)).text or None)

@pytest.mark.evaluate(Numbers())
def test_numbers(item, attempt):
    assert attempt.answer == item.target
"""
FORTY_PERCENT = "return str(n) if n < 4 else 'no'"
GATE = "--edueval-gate=numbers.accuracy >= 0.8"
_ENGINE = """
import asyncio, os, time
import pytest
from pytest_edueval import *

class Scripted(Engine):
    concurrency = {concurrency}

    def fingerprint(self):
        return {fingerprint!r}

    def service(self):
        return {service!r}

    async def start(self):
        with open({log!r} + ".loads", "a") as log:
            print(os.getpid(), file=log)

    async def generate(self, request):
        with open({log!r}, "a") as log:
            print(request.origin.item_id if request.origin else "direct", file=log)
        n = int(request.prompt)
{body}

@pytest.fixture(scope="session")
def edueval_engine():
    return Scripted()
"""


def suite_with(body, *fixtures):
    """`NUMBERS`, with this body for its test, which also takes these fixtures."""
    head = NUMBERS.partition("def test_numbers")[0]
    body = textwrap.indent(textwrap.dedent(body), " " * 4)
    return f"{head}def test_numbers({', '.join(['item', 'attempt', *fixtures])}):\n{body}\n"


def read_lines(path, *, whole_only=False):
    lines = path.read_text().split("\n")
    return [json.loads(line) for line in (lines[:-1] if whole_only else lines) if line]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


@dataclass
class Ran:
    status: int
    text: str
    folder: Path

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())

    @property
    def scores(self):
        return self.results["scores"]

    @property
    def verdicts(self):
        return [gate["verdict"] for gate in self.results["gates"]]

    @property
    def lines(self):
        return read_lines(self.folder / "items.jsonl")

    @property
    def items(self):
        return {line["id"]: line for line in self.lines}

    @property
    def outcomes(self):
        return {line["id"]: line["outcome"] for line in self.lines}

    @property
    def junit(self):
        """Each test case's name, with "passed", "failure", "error" or "skipped"."""
        cases = ElementTree.parse(self.folder.with_suffix(".xml")).iter("testcase")
        marks = ("failure", "error", "skipped")
        return {
            case.get("name"): next((tag.tag for tag in case if tag.tag in marks), "passed")
            for case in cases
        }


class Project:
    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        self._runs = count()

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def configure(self, table):
        return self.write("pyproject.toml", f"[tool.edueval]\n{textwrap.dedent(table)}")

    def replies(self, outputs, name="replies.jsonl"):
        """The option that replays these outputs, by item id."""
        lines = (json.dumps({"id": id_, "output": output}) for id_, output in outputs.items())
        return f"--edueval-model=replay:{self.write(name, chr(10).join(lines))}"

    def script(
        self, body="return str(n)", *, suite=NUMBERS, concurrency=8, fingerprint=None, service=None
    ):
        """Write `test_numbers.py`, and an engine whose `generate` ends with `body`."""
        self.write("test_numbers.py", suite)
        body = textwrap.indent(textwrap.dedent(body), " " * 8)
        log = str(self.path / "asked.log")
        engine = _ENGINE.format(
            body=body, log=log, concurrency=concurrency, fingerprint=fingerprint, service=service
        )
        self.write("conftest.py", engine)

    @property
    def asked(self):
        """The items that the scripted engine has been asked about."""
        log = self.path / "asked.log"
        return log.read_text().split() if log.exists() else []

    @property
    def loads(self):
        """The process of each start of the scripted engine."""
        log = self.path / "asked.log.loads"
        return log.read_text().split() if log.exists() else []

    def edueval(self, *arguments):
        """Run the `edueval` command in this process. Returns its status and its output."""
        from pytest_edueval.cli.main import main

        output = TextIOWrapper(BytesIO(), encoding="utf-8", write_through=True)
        with redirect_stdout(output), redirect_stderr(output):
            return main(list(map(str, arguments))), output.buffer.getvalue().decode()

    def run(self, *arguments, process=False):
        """Run pytest, in this process unless `process`, and save the run in a new folder."""
        folder, arguments = self._with_output(arguments)
        runner = self.pytester.runpytest_subprocess if process else self.pytester.runpytest
        result = runner(*arguments)
        return Ran(int(result.ret), "\n".join(result.outlines + result.errlines), folder)

    def start(self, *arguments, **options):
        """Start pytest in the background. Returns the process and the run's folder."""
        folder, arguments = self._with_output(arguments)
        with folder.with_suffix(".log").open("w") as log:
            command = [sys.executable, "-m", "pytest", *arguments]
            return subprocess.Popen(command, stdout=log, stderr=log, **options), folder

    def _with_output(self, arguments):
        folder = self.path / f"run-{next(self._runs)}"
        own = [f"--edueval-out={folder}", f"--junitxml={folder}.xml"]
        return folder, [*own, *map(str, arguments)]
