"""The real Hub client, against a server on loopback."""

import io
import os
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet
import pytest

from pytest_edueval.benchmarks import mmlu
from pytest_edueval.benchmarks._mmlu.subjects import SUBJECTS


def parquet(count):
    rows = [
        {"question": f"{n}\r\n?", "subject": name, "choices": ["None", "b", "c", "d"], "answer": 2}
        for name, task in SUBJECTS.items()
        for n in range(count(task))
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body = self.server.files.get(self.path.rpartition("/")[2].partition("-")[0])
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", len(body or b""))
        self.send_header("ETag", sha1(body or b"").hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.server.fetched.append(self.path)
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {"dev": parquet(lambda task: 5), "test": parquet(lambda task: task.size)}
        server.fetched = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def fetch(hub, tmp_path):
    code = "import sys; from pytest_edueval.cli.main import main; sys.exit(main(['fetch', 'mmlu']))"
    where = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | where, **pipes)


def test_concurrent_runs_share_one_download(hub, tmp_path):
    for process in [fetch(hub, tmp_path) for _ in range(3)]:
        assert "mmlu: 14,042 items" in process.communicate()[0]
    assert len([path for path in hub.fetched if path.endswith(".parquet")]) == 2
    item = next(mmlu().load("virology", None))
    assert (item.question, item.options[0], item.target) == ("0\r\n?", "None", "C")
    assert mmlu().data_source(None) == f"cais/mmlu@{'0' * 40}"
    assert all(f"/{'0' * 40}/" in path for path in hub.fetched if path.endswith(".parquet"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda: parquet(lambda task: 99), "has 99 test rows"), (lambda: b"PAR1", "arrived damaged")],
)
def test_a_bad_download_leaves_nothing_behind(hub, tmp_path, own_home, damage, message):
    hub.files["test"] = damage()
    process = fetch(hub, tmp_path)
    assert message in process.communicate()[0]
    assert process.returncode == 1
    assert not [path for path in (own_home / "data").iterdir() if path.is_dir()]
