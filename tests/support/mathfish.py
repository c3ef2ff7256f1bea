"""A scripted MathFish model. It reads the data and its prompts itself, and shares no code."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from pytest_edueval import Engine
from pytest_edueval.core import background
from pytest_edueval.core.benchmark import load_items, outline_of
from pytest_edueval.core.records import Key
from pytest_edueval.core.solving import Case, solve
from tests.support.project import ROOT, read_lines

SUITE = "suites/test_mathfish.py"
FIXTURES = ROOT / "fixtures"
REPLIES = "--edueval-model=replay:fixtures/replies/mathfish.jsonl"
VERIFICATION, TAGGING, TRAVERSAL = (
    f"mathfish-{n}" for n in ("verification", "tagging", "traversal")
)
LETTERS = [*ascii_uppercase, *(f"A{letter}" for letter in ascii_uppercase)]


@dataclass
class Asked:
    """What a prompt asks. `meanings` has, for each option, the ids or the group it stands for."""

    item: str
    level: str
    meanings: list[set[str]]
    right: list[str]
    sampled: bool

    @property
    def gold(self):
        if self.level == "verify":
            return "Yes" if self.right else "No"
        return ", ".join(self.right) or "none"

    def pick(self, *names):
        picked = (LETTERS[n] for n, meant in enumerate(self.meanings) if meant & set(names))
        return ", ".join(picked) or "none"

    def offers(self, name):
        return any(name in meant for meant in self.meanings)


class Oracle(Engine):
    """Answers `plan(asked)`, or rightly if that is None. A character is a token of its window."""

    def __init__(self, data=FIXTURES, problems="dev.jsonl", plan=None, window=None, version=None):
        folder = Path(data) / "mathfish"
        self.nodes = {node["id"]: node for node in read_lines(folder / "standards.jsonl")}
        self.groups = json.loads((folder / "domain_groups.json").read_text())
        self.positives = {p["id"]: self._positives(p) for p in raw_problems(folder / problems)}
        self.plan, self.window, self.version, self.requests = plan, window, version, []

    def fingerprint(self):
        return self.version

    async def room(self, request):
        return self.window and self.window - sum(len(m.content) for m in request.prompt)

    async def generate(self, request):
        self.requests.append(request)
        asked = self._read(request)
        planned = self.plan and self.plan(asked)
        return asked.gold if planned is None else planned

    def _positives(self, problem):
        labels = problem.get("standards") or [
            ["Alignment", s] for s in problem.get("standard_ids", ())
        ]
        ids = [s.removeprefix("HS") for kind, s in labels if kind in ("Addressing", "Alignment")]
        return {standard for id_ in ids for standard in self._under(id_)}

    def _under(self, id_):
        node = self.nodes[id_]
        if node["level"] in ("Standard", "Sub-standard"):
            return [id_ if node["level"] == "Standard" else node["parent"]]
        return [standard for child in node["children"] for standard in self._under(child)]

    def group(self, id_):
        category = id_.split("-")[0] if "-" in id_ else id_.split(".")[1]
        return next(name for name, each in self.groups.items() if category in each["domain_cats"])

    def _read(self, request):
        item, text = request.origin.item_id, request.prompt[-1].content
        problem = max((id_ for id_ in self.positives if item.startswith(id_)), key=len, default="")
        positives = self.positives.get(problem, set())
        right = positives | {self.nodes[s]["parent"] for s in positives}
        right |= set(map(self.group, positives))
        right |= {"Modeling" for s in positives if self.nodes[s]["modeling"]}
        heading, body = re.split(r"\n(Standard|Options):\n", text)[-2:]
        body = body.rpartition("\n\n")[0]
        options = re.split(r"(?m)\n?^[A-Z]{1,2}\. ", body)[1:] if heading == "Options" else [body]
        meanings = [self._meanings(option) for option in options]
        first = self.nodes.get(min(meanings[0]), {"level": "domain"})["level"].lower()
        letters = [LETTERS[n] for n, meant in enumerate(meanings) if meant & right]
        level = first if heading == "Options" else "verify"
        return Asked(item, level, meanings, letters, request.sampling.temperature > 0)

    def _meanings(self, option):
        if (name := option.partition(": ")[0]) in self.groups:
            return {name}
        return {
            id_
            for id_, node in self.nodes.items()
            if node["description"] == option and node["level"] in ("Cluster", "Standard")
        }


def raw_problems(path):
    return read_lines(path) if path.suffix == ".jsonl" else json.loads(path.read_text()).values()


def use(project, monkeypatch, engine):
    """Make this the engine of the project's runs, in this process."""
    monkeypatch.setattr(f"{__name__}.ENGINE", engine, raising=False)
    project.write(
        "conftest.py",
        f"""
        import pytest, {__name__} as support

        @pytest.fixture(scope="session")
        def edueval_engine():
            return support.ENGINE
        """,
    )
    return engine


def items_of(benchmark, data=FIXTURES):
    tasks = outline_of(benchmark, data).tasks
    return {item.id: item for task in tasks for item in load_items(benchmark, task.name, data)}


def attempt(benchmark, item, engine):
    case = Case(Key(benchmark.name, item.task, item.id), benchmark, item)
    return background.wait_for(solve(case, engine, 0))


def write_lines(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def settings(benchmark="*", **values):
    return [f"--edueval-set={benchmark}.{key}={value}" for key, value in values.items()]
