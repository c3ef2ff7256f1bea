import subprocess
import sys

import psutil
import pytest

from pytest_edueval.core.processes import holds_memory, kill_and_wait
from tests.support.project import wait_until

# Its main thread ends, and another goes on, as in a worker that is being killed.
HALF_DEAD = """
import ctypes, threading, time
threading.Thread(target=time.sleep, args=[60]).start()
ctypes.CDLL(None).pthread_exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux calls such a process a zombie")
def test_a_zombie_with_a_living_thread_is_killed_and_waited_for():
    with subprocess.Popen([sys.executable, "-c", HALF_DEAD]) as child:
        process = psutil.Process(child.pid)
        wait_until(lambda: process.status() == psutil.STATUS_ZOMBIE)
        assert holds_memory(process)
        kill_and_wait([process])
        assert process.num_threads() == 1
        assert not holds_memory(process)
