import subprocess
import sys

import psutil
import pytest

from pytest_edueval.core.lifeline import Lifeline
from tests.support.project import ROOT, wait_until

OWNER = """
import subprocess, sys
from pytest_edueval.core.lifeline import Lifeline

family = subprocess.Popen(["sh", "-c", "sleep 600 & echo $!; wait"], stdout=subprocess.PIPE)
grandchild = int(family.stdout.readline())
lifeline = Lifeline()
lifeline.hold(family.pid)
print(family.pid, grandchild, flush=True)
input()
lifeline.cut()
input()
"""
SLOW_TO_END = """
import threading, time

memory = b"x" * 2**30
for _ in range(8):
    threading.Thread(target=time.sleep, args=[600]).start()
print(flush=True)
time.sleep(600)
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs sh, and zombies")


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("end", ["cut", "killed"])
def test_held_processes_and_their_children_end_with_their_owner(end):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=ROOT, **pipes) as owner:
        pids = list(map(int, owner.stdout.readline().split()))
        assert [has_ended(pid) for pid in pids] == [False, False]
        if end == "cut":
            owner.stdin.write(b"\n")
        else:
            owner.kill()
        wait_until(lambda: all(map(has_ended, pids)))
        owner.kill()


def test_cutting_waits_for_the_last_thread_of_a_process():
    with subprocess.Popen([sys.executable, "-c", SLOW_TO_END], stdout=subprocess.PIPE) as held:
        held.stdout.readline()
        lifeline = Lifeline()
        lifeline.hold(held.pid)
        lifeline.cut()
        assert held.poll() is not None
