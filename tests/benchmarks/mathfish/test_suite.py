"""The suite as users run it."""

import asyncio
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pytest_edueval.benchmarks._mathfish import metrics
from tests.support.mathfish import (
    FIXTURES,
    REPLIES,
    SUITE,
    TAGGING,
    TRAVERSAL,
    VERIFICATION,
    Oracle,
    settings,
    use,
    write_lines,
)
from tests.support.project import SAMPLE

ALL = (VERIFICATION, TAGGING, TRAVERSAL)


def accuracies(ran, scopes=ALL):
    return [ran.scores[scope]["accuracy"]["value"] for scope in scopes]


def test_a_model_that_knows_the_gold_scores_full_marks(project, monkeypatch):
    use(project, monkeypatch, Oracle())
    ran = project.run(SUITE, SAMPLE, "--edueval-gate=mathfish.accuracy >= 1")
    assert (ran.status, accuracies(ran)) == (0, [1, 1, 1])
    assert ran.outcomes["sample_practice_08"] == "scored"


@pytest.mark.parametrize(
    ("file", "more"),
    [
        ("problems_dev100.jsonl", []),
        (
            "train_problems_40.json",
            [
                *settings(problems="train_problems_40.json", table_style="markdown"),
                *settings(TAGGING, mode="multi_tree"),
                *settings(TRAVERSAL, shots=3, prompt=12),
            ],
        ),
    ],
)
def test_it_does_so_on_real_problems(project, monkeypatch, real_data, file, more):
    shutil.copy(real_data / "mathfish" / file, project.path)
    use(project, monkeypatch, Oracle(real_data, file))
    ran = project.run(SUITE, f"--edueval-data={real_data}", *more)
    assert (ran.status, accuracies(ran)) == (0, [1, 1, 1])
    assert all(ran.scores[scope]["n"] >= 40 for scope in ALL)


def test_a_limit_runs_that_many_items_and_its_seed_chooses_them(project):
    first, second = (
        project.run(SUITE, SAMPLE, REPLIES, "--edueval-limit=7", f"--edueval-seed={seed}")
        for seed in (0, 1)
    )
    assert [first.scores[scope]["n"] for scope in ALL] == [7, 7, 7]
    assert first.items.keys() != second.items.keys()


def test_every_metric_and_breakdown_is_gated_against_a_baseline(project, monkeypatch):
    baseline = project.run(SUITE, SAMPLE, REPLIES)
    declared = zip(ALL, (metrics.VERIFICATION, metrics.TAGGING, metrics.TRAVERSAL), strict=True)
    names = [f"{b}.{m.name}" for b, own in declared for m in own if "none" not in m.name]
    names += [f"{TAGGING}/grade/4.accuracy", f"{TRAVERSAL}/group/functions.accuracy"]
    gates = [f"--edueval-gate={name} drop <= 0" for name in names]
    same = project.run(SUITE, SAMPLE, REPLIES, f"--edueval-baseline={baseline.folder}", *gates)
    assert same.verdicts == ["passed"] * len(names)

    use(project, monkeypatch, Oracle(plan=lambda asked: "Perhaps."))
    worse = project.run(SUITE, SAMPLE, f"--edueval-baseline={baseline.folder}", *gates)
    passed = {gate["gate"] for gate in worse.results["gates"] if gate["verdict"] == "passed"}
    assert worse.status == 1
    assert all("truncated" in gate or "_size" in gate for gate in passed)


def test_prompt_all_compares_the_wordings(project, monkeypatch):
    use(project, monkeypatch, Oracle(plan=lambda a: "No" if a.item.endswith("-p04") else None))
    more = settings(VERIFICATION, prompt="all", negatives="neighbors")
    ran = project.run(SUITE, SAMPLE, f"--edueval-select={VERIFICATION}", *more)
    scopes = [f"{VERIFICATION}/prompt-{number:02}" for number in range(1, 16)]
    assert accuracies(ran, scopes) == [1, 1, 1, 8 / 18, *[1] * 11]
    assert accuracies(ran, [f"{VERIFICATION}/pos"]) == [pytest.approx(14 / 15)]
    assert all(scope in ran.text for scope in scopes)


def test_gsm_questions_are_tagged_without_being_scored(project, monkeypatch):
    use(project, monkeypatch, Oracle(plan=lambda asked: "A"))
    more = settings(TRAVERSAL, problems="gsm")
    ran = project.run(SUITE, SAMPLE, f"--edueval-select={TRAVERSAL}", *more)
    assert (ran.status, set(ran.outcomes.values())) == (0, {"scored"})
    assert "accuracy" not in ran.scores[TRAVERSAL]


def test_unknown_standards_are_named_once(project, monkeypatch):
    labels = [["Alignment", "7.G.B.4"], ["Alignment", "7.G.Q.9"]]
    write_lines(project.path / "own.jsonl", [{"id": "p", "text": "Area?", "standards": labels}])
    use(project, monkeypatch, Oracle())
    ran = project.run(SUITE, SAMPLE, *settings(problems="own.jsonl"))
    assert ran.text.count("own.jsonl: dropped unknown standards: 7.G.Q.9") == 1


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (settings(problems="onw.jsonl"), "onw.jsonl does not exist. Did you mean"),
        (settings(problems="own.jsonl"), "use --edueval-select mathfish-traversal"),
        (settings(TAGGING, num_options=9), "num_options would have no effect"),
        (settings(TAGGING, few_shot_file="own.jsonl"), "few_shot_file would have no effect"),
    ],
)
def test_bad_settings_stop_the_run_before_it_starts(project, more, message):
    write_lines(project.path / "own.jsonl", [{"id": "p", "text": "Area?"}])
    ran = project.run(SUITE, SAMPLE, REPLIES, *more)
    assert (ran.status, message in ran.text) == (4, True)


def test_a_missing_split_is_an_error_and_never_an_empty_pass(project):
    ran = project.run(SUITE, SAMPLE, REPLIES, *settings(split="test"))
    assert (ran.status, "test.jsonl is missing" in ran.text) == (1, True)


def test_the_questions_of_many_traversals_are_in_flight_together(project, monkeypatch):
    class Gathering(Oracle):
        async def generate(self, request):
            waiting.add(request.origin.item_id)
            await asyncio.sleep(0.01)
            together.append(len(waiting))
            return await super().generate(request)

    waiting, together = set(), []
    use(project, monkeypatch, Gathering())
    project.run(SUITE, SAMPLE, f"--edueval-select={TRAVERSAL}")
    assert together[0] == 10


def test_a_real_model_gives_the_same_records_on_workers_and_then_from_the_cache(
    project, tiny_checkpoint
):
    common = [
        *(SUITE, SAMPLE, f"--edueval-model=hf:{tiny_checkpoint}", "--edueval-limit=3"),
        "--edueval-model-arg=context_length=1100",
        *settings(max_tokens=4, retries=1),
    ]

    def records(ran):
        assert ran.status == 0, ran.text
        kept = ("outcome", "answer", "scores", "details")
        return {
            id_: (
                [line[key] for key in kept],
                [t["output"] for t in line.get("transcript", [line])],
            )
            for id_, line in ran.items.items()
        }

    serial, parallel = project.run(*common), project.run(*common, "-n2", "--edueval-no-cache")
    assert records(serial) == records(parallel)
    assert len(serial.items) == 9
    assert any("transcript" in line for line in serial.lines)
    assert any(line["scores"]["truncated"] for line in serial.lines)
    again = project.run(*common)
    assert records(again) == records(serial)
    replies = sum(len(line.get("transcript", [line])) for line in again.lines)
    assert (serial.results["cached"], again.results["cached"]) == (0, replies)


@pytest.fixture
def hub(monkeypatch):
    """A stand-in for the Hub, which serves the sample files and lists those it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = (FIXTURES / "mathfish" / self.path.rpartition("/")[2]).read_bytes()
            self.send_response(200)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{len(body)}"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            asked.append(self.path)
            if "/resolve/" not in self.path:
                return self.send_error(404)
            return self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield asked
        server.shutdown()


def test_data_is_downloaded_once(project, hub):
    runs = [project.run(SUITE, REPLIES, process=True), project.run(SUITE, REPLIES)]
    assert [(ran.status, len(ran.lines)) for ran in runs] == [(0, 80), (0, 80)]
    commit = "0" * 40
    assert sorted(path for path in hub if "/resolve/" in path) == [
        f"/datasets/allenai/achieve-the-core/resolve/{commit}/domain_groups.json",
        f"/datasets/allenai/achieve-the-core/resolve/{commit}/standards.jsonl",
        f"/datasets/allenai/mathfish/resolve/{commit}/dev.jsonl",
    ]
