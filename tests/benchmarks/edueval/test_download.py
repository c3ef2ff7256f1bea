import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from pytest_edueval import DataUnavailable
from pytest_edueval.benchmarks import edueval
from pytest_edueval.benchmarks._edueval import download
from pytest_edueval.benchmarks._edueval.tasks import TASK_FILES
from pytest_edueval.data import github
from tests.support.project import ROOT

FOLDER = f"/{download.REPOSITORY}/{download.COMMIT}/Edata/"


def digests(folder):
    return {
        n: hashlib.sha256((folder / p.path).read_bytes()).hexdigest() for n, p in TASK_FILES.items()
    }


@pytest.fixture
def mirror(monkeypatch):
    """A server on loopback with the sample data. It first answers with each of `statuses`."""
    state = SimpleNamespace(asked=[], statuses=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            path = ROOT / "fixtures/edueval" / unquote(self.path).removeprefix(FOLDER)
            self.send_response(state.statuses.pop(0) if state.statuses else 200)
            self.end_headers()
            self.wfile.write(path.read_bytes())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("EDUEVAL_GITHUB_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(github, "_PAUSES", (0, 0))
        yield state
        server.shutdown()


def test_the_pinned_commit_is_fetched_once_through_a_passing_fault(mirror, monkeypatch):
    monkeypatch.setattr(download, "SHA256", digests(ROOT / "fixtures/edueval"))
    mirror.statuses += [503, 429]
    assert [len(list(edueval().load(task, None))) for task in ("1-1", "6-2")] == [4, 4]
    assert len(mirror.asked) == 24 + 2


@pytest.mark.parametrize(("statuses", "message"), [([], "SHA-256"), ([404], "HTTP 404")])
def test_a_wrong_or_missing_file_is_not_kept(mirror, own_home, statuses, message):
    mirror.statuses += statuses
    with pytest.raises(DataUnavailable, match=f"{message}.*--edueval-data"):
        list(edueval().load("1-1", None))
    assert (len(mirror.asked), list(own_home.rglob("*.jsonl"))) == (1, [])


def test_the_pinned_hashes_are_those_of_the_real_files(real_data):
    assert digests(real_data / "edueval") == download.SHA256
