"""What a program in the sandbox can and cannot do. Every target here is the test's own."""

import asyncio
import shutil
import socket
import time

import psutil
import pytest

from pytest_edueval.core.errors import EngineError, UsageError
from pytest_edueval.core.sandbox import Program
from pytest_edueval.engines.sandbox import open_sandbox, running

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
both_kinds = pytest.mark.parametrize("kind", ["bubblewrap", "none"])


def run(source, kind="bubblewrap", **settings):
    return asyncio.run(open_sandbox(kind).run(Program({"main.py": source}, **settings)))


def is_running(word):
    return any(word in (p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))


@both_kinds
def test_a_program_has_its_files_a_scratch_folder_and_our_packages(kind):
    source = "import sys, numpy, lib.x; open('out', 'w').write('é'); print(lib.x.N); sys.exit('é')"
    program = Program({"main.py": source, "lib/x.py": "N = 7"})
    execution = asyncio.run(open_sandbox(kind).run(program))
    assert (execution.exit_code, execution.stdout, execution.stderr) == (1, "7\n", "é\n")
    assert not execution.passed


@both_kinds
def test_a_loop_is_ended_with_the_processes_that_it_started(kind):
    source = """if True:
        import subprocess
        subprocess.Popen(["sleep", "61.25"], start_new_session=True)
        print("started", flush=True)
        while True: pass
    """
    execution = run(source, kind, timeout=1.5)
    assert (execution.timed_out, execution.passed, execution.stdout) == (True, False, "started\n")
    assert not is_running("61.25")


def test_memory_is_limited():
    assert "MemoryError" in run("bytearray(3 * 2**30)").stderr


def test_memory_is_limited_across_processes(monkeypatch):
    monkeypatch.setattr(running, "_MEMORY_BYTES", 100 * 2**20)
    source = "import os, time; os.fork(); os.fork(); held = b'x' * 40_000_000; time.sleep(9)"
    execution = run(source)
    assert "memory" in execution.stderr
    assert not (execution.passed)
    assert not (execution.timed_out)


def test_processes_are_limited():
    source = "import os; os.system('for n in $(seq 100); do sleep 62.25 & done; wait')"
    assert "more than 64 processes" in run(source).stderr
    assert not is_running("62.25")


def test_only_the_end_of_long_output_is_kept():
    execution = run("print('x' * 5_000_000, 'end')")
    assert execution.stdout.endswith("x end\n")
    assert len(execution.stdout) < 100_000


def test_it_cannot_write_outside_its_folder_or_read_our_files(tmp_path, monkeypatch):
    secret = tmp_path / "secret.txt"
    secret.write_text("hidden")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert not run(f"open({str(tmp_path / 'new.txt')!r}, 'w')").passed
    assert not run(f"open({str(secret)!r})").passed
    assert list(tmp_path.iterdir()) == [secret]
    places = "'/', '/usr', '/dev', sys.prefix + '/lib'"
    writable = run(f"import os, sys; print([p for p in ({places}) if os.access(p, os.W_OK)])")
    assert writable.stdout == "[]\n"


@both_kinds
def test_it_gets_none_of_our_environment(kind, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    execution = run("import os; print(os.environ)", kind)
    assert "PATH" in execution.stdout
    assert "not-a-real-key" not in execution.stdout


def test_it_cannot_reach_a_server_on_this_machine():
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"import socket; socket.create_connection({server.getsockname()}, 2)"
        assert not run(source).passed
        assert run(source, "none").passed


def test_a_cancelled_program_is_killed():
    async def cancel():
        program = Program({}, ("sleep", "63.25"), timeout=60)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(open_sandbox("bubblewrap").run(program), 0.5)

    asyncio.run(cancel())
    deadline = time.monotonic() + 10
    while is_running("63.25"):
        assert time.monotonic() < deadline


def test_a_missing_bubblewrap_is_a_usage_error(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="apt install bubblewrap"):
        open_sandbox("bubblewrap")


def test_a_broken_bubblewrap_is_an_error_and_no_wrong_answer(monkeypatch, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no permission' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EngineError, match="could not start the program: bwrap: no permission"):
        run("pass")


def test_a_command_that_does_not_exist_is_an_error():
    with pytest.raises(EngineError, match="no-such-compiler cannot be started"):
        run("", command=("no-such-compiler",))


def test_a_file_must_lie_in_the_scratch_folder():
    with pytest.raises(ValueError, match="within its folder"):
        asyncio.run(open_sandbox("none").run(Program({"../x": ""})))
