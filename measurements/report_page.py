"""How long the report page takes to write, open and filter, with runs of all of five-shot MMLU.

One run is replayed through pytest. The steps of a training run are copies of it, with seeded
log-probabilities and the answers that follow from them. It needs Playwright, and Chromium on PATH.
"""

import argparse
import gzip
import json
import math
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from commands import PYTEST, ROOT, measure
from playwright.sync_api import Page, sync_playwright

from pytest_edueval.benchmarks import mmlu
from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.results.run import Manifest, Run
from pytest_edueval.results.saved import RunWriter

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
FILTERS = [
    ("#search", "photosynthesis"),
    ("#search", "e"),
    ("#search", ""),
    ("#outcome", "wrong"),
    ("#task", "mmlu/stem"),
    ("#flipped", "newly wrong"),
    ("#run", "checkpoint-1000"),
]


def replay(data: Path, folder: Path) -> SavedRun:
    """A run with the prompts that a real model's would have."""
    benchmark = mmlu()
    with (folder / "replies.jsonl").open("w") as file:
        for task in benchmark.declare_tasks(data):
            for item in benchmark.load(task.name, data):
                print(json.dumps({"id": item.id, "logprobs": [-1, -2, -3, -4]}), file=file)
    options = {"model": "replay:replies.jsonl", "data": data, "out": "replayed"}
    arguments = [f"--edueval-{key}={value}" for key, value in options.items()]
    measure([*PYTEST, ROOT / "suites/test_mmlu.py", *arguments], folder)
    return load_run(folder / "replayed")


def save_step(replayed: SavedRun, step: int, folder: Path) -> None:
    """Its accuracy rises from about 40% towards 65%, and most items keep their answers."""
    manifest = Manifest(
        replayed.outlines, tuple(replayed.lines), replayed.data, (), False, 0, None, ()
    )
    run = Run(folder.name, manifest, ModelInfo(f"hf:{folder.name}"), status="finished")
    lasting, passing = random.Random(0), random.Random(step)
    writer = RunWriter(folder, run.to_json(run.results()))
    for line in replayed.lines.values():
        logits = {letter: lasting.gauss(0, 1) + passing.gauss(0, 0.2) for letter in "ABCD"}
        logits[line["target"]] += 1.3 - 0.9 * math.exp(-step / 2000)
        answer = max(logits, key=logits.get)
        outcome = "right" if answer == line["target"] else "wrong"
        logprobs = [logit - 5 for logit in logits.values()]
        own = {**line, "answer": answer, "outcome": outcome, "logprobs": logprobs}
        run.add(own)
        writer.add(own)
    writer.finish(run.to_json(run.results()) | {"step": step})


def write_page(data: Path, count: int, file: Path) -> None:
    folder = file.parent
    runs = {step: folder / f"checkpoint-{step}" for step in range(500, 500 * count + 1, 500)}
    if not all(run.exists() for run in runs.values()):
        replayed = replay(data, folder)
        for step, run in runs.items():
            save_step(replayed, step, run)
    edueval = Path(sys.executable).with_name("edueval")
    cost = measure([edueval, "report", *runs.values(), "--out", file], folder)
    saved = sum((run / "items.jsonl").stat().st_size for run in runs.values())
    print(f"written in {cost}, from {saved / 1e6:,.0f} MB of saved runs")


def time_action(page: Page, label: str, action: Callable[..., object], *arguments: str) -> None:
    """Until the next frame is painted. CPU time is that of the page's own thread."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    start = time.perf_counter()
    action(*arguments)
    page.evaluate(PAINTED)
    seconds = time.perf_counter() - start
    metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    cpu = metrics["TaskDuration"]
    print(f"{label}: {seconds:.2f} s, {cpu:.2f} s of CPU; shows {page.inner_text('#count')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as for --edueval-data")
    parser.add_argument("--runs", type=int, default=20, help="at least 2")
    parser.add_argument("--keep", type=Path, help="a folder whose runs and page are used again")
    args = parser.parse_args()
    browser_path = shutil.which("chromium") or sys.exit("chromium is not on PATH")

    with tempfile.TemporaryDirectory() as scratch:
        file = (args.keep or Path(scratch)).resolve() / f"report-{args.runs}.html"
        if not file.exists():
            write_page(args.data.resolve(), args.runs, file)
        size, packed = file.stat().st_size, len(gzip.compress(file.read_bytes(), 6))
        print(f"{args.runs} runs: {size / 1e6:.1f} MB, or {packed / 1e6:.1f} MB with gzip")
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=browser_path, args=FLAGS).new_page()
            requests = []
            page.on("request", lambda request: requests.append(request.url))
            time_action(page, "open", page.goto, file.as_uri())
            for control, value in FILTERS:
                action = page.fill if control == "#search" else page.select_option
                time_action(page, f"{control} {value!r}", action, control, value)
        print(f"requests for anything but the page: {len(set(requests) - {file.as_uri()})}")


if __name__ == "__main__":
    main()
