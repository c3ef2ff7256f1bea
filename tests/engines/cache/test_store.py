import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from pytest_edueval import (
    GenerateRequest,
    Message,
    OptionScores,
    OptionsRequest,
    Reply,
    RoomRequest,
    Sampling,
)
from pytest_edueval.engines.cache.entries import decode, key_of
from pytest_edueval.engines.cache.store import Store

SAMPLE = Path(__file__).with_name("format-1.sql")
ANSWERS = {
    GenerateRequest(
        (Message("user", "你好"),), Sampling(temperature=0.5, seed=3, stop=(";",))
    ): Reply("hi", reasoning="greet", cut_off=True, capped_at=9, prompt_tokens=4, output_tokens=2),
    OptionsRequest("Pick:", (" A", " B")): OptionScores((-0.5, float("-inf")), prompt_tokens=3),
    RoomRequest("Pick:"): 2045,
}


def test_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "another-host.sqlite")) as connection:
        connection.executescript(SAMPLE.read_text())
    with closing(Store(tmp_path, "model")) as store:
        assert {
            request: decode(request, store.get(key_of(request))) for request in ANSWERS
        } == ANSWERS


def test_hosts_read_each_other_and_write_their_own(tmp_path, monkeypatch):
    for host in ("one", "two"):
        monkeypatch.setattr(socket, "gethostname", lambda host=host: host)
        with closing(Store(tmp_path, "model")) as store:
            store.put({host.encode(): host})
            assert store.get(b"one") == "one"
    assert sorted(path.name for path in tmp_path.glob("*.sqlite")) == ["one.sqlite", "two.sqlite"]


def test_many_processes_lose_nothing(tmp_path):
    code = (
        "import sys, pathlib; from pytest_edueval.engines.cache.store import Store\n"
        "store = Store(pathlib.Path(sys.argv[1]), 'model')\n"
        "for n in range(50): store.put({f'{sys.argv[2]}-{n}'.encode(): 'x'})\n"
        "assert not store.problems, store.problems"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, tmp_path, who]) for who in "abcd"]
    assert [writer.wait() for writer in writers] == [0] * 4
    with closing(Store(tmp_path, "model")) as store:
        assert all(store.get(f"{who}-{n}".encode()) for who in "abcd" for n in range(50))


def test_a_row_that_has_changed_is_a_miss(tmp_path):
    with closing(Store(tmp_path, "model")) as store:
        store.put({b"key": "the answer is 4"})
    [file] = tmp_path.glob("*.sqlite")
    file.write_bytes(file.read_bytes().replace(b"is 4", b"is 5"))
    with closing(Store(tmp_path, "model")) as store:
        assert store.get(b"key") is None


def test_a_newer_format_is_left_untouched(tmp_path):
    Store(tmp_path, "model").close()
    [file] = tmp_path.glob("*.sqlite")
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    with closing(Store(tmp_path, "model")) as store:
        store.put({b"key": "value"})
        assert "needs a newer pytest-edueval" in store.problems[0]
    assert file.read_bytes() == before
