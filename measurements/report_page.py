"""How long the report page takes to write, open and filter, with all of five-shot MMLU on it.

Two runs are replayed from seeded random replies, and the page shows one beside the other. It
needs Playwright, and Chromium on PATH.
"""

import argparse
import json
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

MARKUP = '</script><img src=x onerror="document.title=1"> 学生喜欢数学'
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
FILTERS = [
    ("#search", "photosynthesis"),
    ("#search", "e"),
    ("#search", ""),
    ("#outcome", "wrong"),
    ("#task", "mmlu/stem"),
    ("#flipped", "newly wrong"),
]


def replay(data: Path, folder: Path) -> list[Path]:
    """Runs that get about 65% and 63% right."""
    benchmark, dice = mmlu(), random.Random(0)
    items = [i for task in benchmark.declare_tasks(data) for i in benchmark.load(task.name, data)]
    ease = [dice.random() for _ in items]
    for name, skill in (("release", 0.65), ("candidate", 0.63)):
        with (folder / f"{name}.jsonl").open("w") as file:
            for item, own in zip(items, ease, strict=True):
                right = own + dice.gauss(0, 0.03) < skill
                letter = item.target if right else "ABCD".replace(item.target, "")[0]
                output = MARKUP if item is items[0] else letter
                print(json.dumps({"id": item.id, "output": output}), file=file)
        options = {"model": f"replay:{name}.jsonl", "data": data, "out": name, "name": name}
        arguments = [f"--edueval-{key}={value}" for key, value in options.items()]
        measure([*PYTEST, ROOT / "suites/test_mmlu.py", *arguments], folder)
    return [folder / "release", folder / "candidate"]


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
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the files")
    args = parser.parse_args()
    browser_path = shutil.which("chromium") or sys.exit("chromium is not on PATH")

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = (args.keep or Path(scratch)).resolve()
        runs, file = replay(args.data.resolve(), folder), folder / "report.html"
        edueval = Path(sys.executable).with_name("edueval")
        cost = measure([edueval, "report", *runs, "--out", file], folder)
        size, saved = file.stat().st_size, sum((run / "items.jsonl").stat().st_size for run in runs)
        print(f"written in {cost}: {size / 1e6:.1f} MB, {size / saved:.0%} of the runs' size")

        page = playwright.chromium.launch(executable_path=browser_path, args=FLAGS).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        time_action(page, "open", page.goto, file.as_uri())
        page.fill("#search", "学生喜欢")
        assert MARKUP in page.inner_text("#list")
        assert page.locator("img").count() == 0
        page.reload()
        for control, value in FILTERS:
            action = page.fill if control == "#search" else page.select_option
            time_action(page, f"{control} {value!r}", action, control, value)
        print(f"requests for anything but the page: {len(set(requests) - {file.as_uri()})}")


if __name__ == "__main__":
    main()
