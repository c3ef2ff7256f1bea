"""A gated model, on a Hub of our own that gives its files only to one token."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from pytest_edueval import UsageError
from tests.support.servers import make_engine

TOKEN, COMMIT = "hf_licensed", "c" * 40
FILES = {
    "config.json": b"{}",
    "tokenizer_config.json": b'{"response_template": {"fields": {"tool_calls": {}}}}',
}


class GatedHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        headers = {"X-Repo-Commit": COMMIT, "Content-Length": 0}
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.send_response(401)
            headers["X-Error-Code"] = "GatedRepo"
        elif name in FILES:
            self.send_response(200)
            digest = hashlib.sha256(FILES[name]).hexdigest()
            headers |= {"ETag": f'"{digest}"', "Content-Length": len(FILES[name])}
        else:
            self.send_response(404)
            headers["X-Error-Code"] = "EntryNotFound"
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(FILES.get(self.path.rpartition("/")[2], b""))

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), GatedHub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        yield
        server.shutdown()


@pytest.mark.parametrize("kind", ["hf", "vllm"])
def test_the_error_names_the_licence_and_the_token(kind):
    with pytest.raises(UsageError, match=r"is gated.*huggingface\.co/team/tutor.*HF_TOKEN"):
        make_engine(f"{kind}:team/tutor").fingerprint()


def test_a_token_given_to_vllm_also_opens_the_config_and_the_tokenizer():
    engine = make_engine("vllm:team/tutor", hf_token=TOKEN)
    assert engine.arguments()["revision"] == COMMIT
    assert engine.supports("tools")
