import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support.project import MMLU, NUMBERS, REPLAY, SAMPLE, Ran, read_lines, wait_until

GATE = "--edueval-gate=numbers.accuracy >= 0.5"
SERVER = """
import sys
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver
socketserver.execmodel = get_execmodel("thread")
socketserver.startserver(socketserver.bind_and_listen(sys.argv[1], socketserver.execmodel))
"""


@contextmanager
def socket_worker(folder):
    """The `--tx` options for a worker behind a loopback socket, which works in `folder`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    server = subprocess.Popen([sys.executable, "-c", SERVER, address], cwd=folder)
    try:
        wait_until(lambda: psutil.Process(server.pid).net_connections())
        yield ["--dist=load", f"--px=id=far//socket={address}", "--tx=popen//via=far"]
    finally:
        server.kill()
        server.wait()


def by_id(ran):
    return sorted(ran.lines, key=lambda line: line["id"])


def test_every_way_of_running_gives_the_same_records(project):
    project.script("return str(n) if n % 3 else '\\ud800'")
    arguments = ["test_numbers.py", GATE, "--edueval-set=numbers.size=40"]
    serial = project.run(*arguments)
    two = project.run(*arguments, "-n2")
    with socket_worker(project.path) as options:
        far = project.run(*arguments, *options, process=True)
    shards = [project.run(*arguments, f"--edueval-shard={n}/3").folder for n in (1, 2, 3)]
    merged = Ran(*project.edueval("merge", *shards, "--out=merged"), project.path / "merged")
    for ran in (two, far, merged):
        assert (ran.status, ran.verdicts) == (0, ["passed"]), ran.text
        assert by_id(ran) == by_id(serial)
        assert ran.scores == serial.scores
    assert len(project.loads) == 1 + 2 + 1 + 3
    assert sorted(project.asked) == sorted(map(str, list(range(40)) * 4))


def test_three_items_on_four_workers_beside_ordinary_tests(project):
    project.script()
    project.write("test_plain.py", "def test_a(): assert True\ndef test_b(): assert False")
    ran = project.run(
        "test_plain.py", "test_numbers.py", "--edueval-set=numbers.size=3", GATE, "-n4"
    )
    assert (ran.status, ran.verdicts, len(ran.lines)) == (1, ["passed"], 3)
    assert (ran.junit["test_a"], ran.junit["test_b"], len(ran.junit)) == ("passed", "failure", 6)


def test_a_plan_takes_the_same_rounds_with_and_without_workers(project):
    project.script("return str(n) if n % 10 else 'no'")
    arguments = ["test_numbers.py", GATE, "--edueval-set=numbers.size=1000", "--edueval-early-stop"]
    serial, two = (
        project.run(*arguments),
        project.run(*arguments, "-n2", "-p_hypothesis_pytestplugin"),
    )
    assert serial.outcomes == two.outcomes
    assert two.verdicts == ["passed"]
    for ran in (serial, two):
        assert f"{1000 - len(ran.lines)} deselected" in ran.text
    assert len(project.loads) <= 1 + 2


def test_a_poisonous_item_costs_one_error_and_leaves_no_subprocess(project):
    project.script("""
        if n == 13:
            import subprocess, psutil
            for pid in map(int, open("children").read().split()):
                assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"
            child = subprocess.Popen(["sleep", "1000"])
            print(child.pid, file=open("children", "a"), flush=True)
            os._exit(1)
        return str(n)
    """)
    project.write("children", "")
    ran = project.run("test_numbers.py", "--edueval-set=numbers.size=30", GATE, "-n1")
    assert (ran.status, ran.verdicts, len(ran.lines)) == (1, ["failed"], 30)
    assert [id_ for id_, outcome in ran.outcomes.items() if outcome != "right"] == ["13"]
    assert "crashed worker" in ran.items["13"]["error"]


def test_running_out_of_restarts_is_no_success(project):
    project.script("os._exit(1)")
    ran = project.run("test_numbers.py", "-n1", "--max-worker-restart=0")
    assert (ran.status, ran.results["status"]) == (1, "stopped")


def test_a_stalled_worker_is_named_and_no_gate_passes(project):
    project.script("time.sleep(n == 9 and 1000)\nreturn str(n)", concurrency=1)
    ran = project.run("test_numbers.py", GATE, "-n2", "--edueval-timeout=1")
    assert (ran.status, ran.verdicts) == (1, ["failed"])
    assert "on worker gw" in ran.text
    assert "right" in ran.outcomes.values()


def test_a_failing_engine_teardown_is_not_lost(project):
    project.script()
    conftest = project.path / "conftest.py"
    conftest.write_text(
        conftest.read_text().replace("return Scripted()", "yield Scripted(); 1 / 0")
    )
    ran = project.run("test_numbers.py", "-n1")
    assert ran.status == 1
    assert "ZeroDivisionError" in ran.text


def test_a_usage_error_on_workers_is_a_usage_error(project):
    ran = project.run(MMLU, SAMPLE, REPLAY, "--edueval-gate=mmlu.acuracy>=0", "-n1")
    assert ran.status == 4
    assert "Did you mean 'accuracy'?" in ran.text


def test_a_host_that_lacks_the_gates_is_refused(project, tmp_path):
    project.script()
    elsewhere = shutil.copytree(project.path, tmp_path / "elsewhere")
    project.configure('gates = ["numbers.accuracy >= 0.5"]')
    with socket_worker(elsewhere) as options:
        ran = project.run("test_numbers.py", *options, process=True)
    assert ran.status == 4
    assert "differs in the configured gates" in ran.text


@pytest.mark.parametrize(
    ("options", "devices"),
    [
        (["-nauto", "--edueval-gpus=0,2"], {"4", "6"}),
        (["-nauto", "--edueval-gpus-per-worker=2"], {"4,5", "6,7"}),
        (["--edueval-gpus=1,2"], {"5,6"}),
    ],
)
def test_each_worker_sees_only_its_own_gpus(project, monkeypatch, options, devices):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    project.script("return os.environ['CUDA_VISIBLE_DEVICES']")
    assert {line["output"] for line in project.run("test_numbers.py", *options).lines} == devices


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-n2"], "onto the same GPU"),
        (["-n3", "--edueval-gpus=all"], "3 workers need 3 GPUs"),
        (["-nauto", "--edueval-gpus=5"], "there is no GPU 5"),
        (["-nauto", "--edueval-gpus-per-worker=3"], "do not make groups of 3"),
    ],
)
def test_gpus_are_never_shared_by_accident(project, monkeypatch, tiny_checkpoint, options, message):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    project.write("test_numbers.py", NUMBERS)
    ran = project.run("test_numbers.py", f"--edueval-model={tiny_checkpoint}", *options)
    assert ran.status == 4
    assert message in ran.text


def test_a_frozen_worker_is_replaced_and_its_items_go_to_another(project):
    body = """
        if n == 3 and not os.path.exists("frozen"):
            open("frozen", "w").close()
            os.kill(os.getpid(), 19)  # SIGSTOP
        return str(n)
    """
    project.script(body, concurrency=1)
    process, folder = project.start("test_numbers.py", "-n2", "--edueval-timeout=5")
    try:
        assert process.wait(90) == 0
    finally:
        process.kill()
    assert len(read_lines(folder / "items.jsonl")) == 10
