import os
import random
import resource
import signal

import psutil
import pytest

from tests.support.project import Ran, read_lines, wait_until

GATE = "--edueval-gate=numbers.accuracy >= 0"


def finished(folder):
    items = folder / "items.jsonl"
    return items.read_text().count("\n") if items.exists() else 0


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("stop", "workers"), [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGTERM, 2)]
)
def test_a_signal_keeps_finished_items_and_passes_no_gate(project, stop, workers):
    project.script("await asyncio.sleep(n > 2 and 1000)\nreturn str(n)")
    process, folder = project.start(
        "test_numbers.py",
        GATE,
        f"-n{workers}",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: finished(folder) == 3)
    process.send_signal(stop)
    ran = Ran(process.wait(60), "", folder)
    assert (ran.status, ran.verdicts, len(ran.lines)) == (2, ["failed"], 3)
    assert ran.results["status"] == "interrupted"
    assert not any(map(alive, project.loads))


@pytest.mark.parametrize("victim", ["controller", "worker"])
def test_a_kill_loses_no_answer_and_repeats_no_request(project, victim):
    """measurements/kills.py does this twenty times."""
    project.script("await asyncio.sleep(0.05)\nreturn str(n % 50)", concurrency=2, service="s")
    arguments = ["test_numbers.py", "-n2", "--edueval-set=numbers.size=100"]
    process, folder = project.start(*arguments)
    moment = random.Random(victim).randrange(10, 60)
    wait_until(lambda: finished(folder) >= moment)
    done = {line["id"] for line in read_lines(folder / "items.jsonl", whole_only=True)}
    os.kill(process.pid if victim == "controller" else int(project.loads[0]), signal.SIGKILL)
    ran = Ran(process.wait(60), "", folder)
    wait_until(lambda: not any(map(alive, project.loads)))
    if victim == "controller":
        ran = project.run(*arguments, f"--edueval-out={folder}", process=True)
    assert ran.status == 0
    outcomes = {line["id"]: line["outcome"] for line in read_lines(folder / "items.jsonl")}
    assert outcomes == {str(n): "right" if n < 50 else "wrong" for n in range(100)}
    assert all(project.asked.count(id_) == 1 for id_ in done)


def test_a_full_disk_is_a_clear_error_and_spoils_no_earlier_run(project):
    project.script("return str(n) + ' ' * 4000", fingerprint="weights")
    earlier = project.run("test_numbers.py", "--edueval-no-cache")
    before = (earlier.folder / "items.jsonl").read_bytes()

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    process, folder = project.start("test_numbers.py", GATE, preexec_fn=fill_disk)
    assert process.wait(60) == 1
    log = folder.with_suffix(".log").read_text()
    assert "cannot save the run" in log
    assert "answers are not being cached" in log
    assert "gate failed" in log
    assert "INTERNALERROR" not in log
    assert (earlier.folder / "items.jsonl").read_bytes() == before
