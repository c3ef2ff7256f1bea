"""Servers on loopback: a scripted one for faults, and real programs."""

import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil

from pytest_edueval.core.settings import Given
from pytest_edueval.engines.specs import create_engine


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict
    at: float = field(default_factory=time.monotonic)

    @property
    def prompt(self):
        return self.body.get("prompt") or self.body["messages"][-1]["content"]


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = object()


def error(status, message="", *, retry_after=None, **labels):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Response({"type": "error", "error": {"message": message, **labels}}, status, headers)


def completion(asked, text, *, finish="stop", logprobs=None, tokens=(7, 3), **message):
    """The reply of whichever OpenAI endpoint was asked."""
    chat = "messages" in asked.body
    said = (
        {"message": {"role": "assistant", "content": text, **message}} if chat else {"text": text}
    )
    return {
        "id": "cmpl-1",
        "object": "chat.completion" if chat else "text_completion",
        "model": asked.body["model"],
        "choices": [{"index": 0, "finish_reason": finish, "logprobs": logprobs, **said}],
        "usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]},
    }


def message(*blocks, stop_reason="end_turn", **usage):
    """A reply of Anthropic's. A string is a text block."""
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks],
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 7, "output_tokens": 3, **usage},
    }


def echo(asked):
    """Repeats the prompt, in either vendor's protocol."""
    return message(asked.prompt) if "/messages" in asked.path else completion(asked, asked.prompt)


class ScriptedServer(ThreadingHTTPServer):
    """Answers each request with `respond(asked)`: a JSON body, a `Response` or `HANG_UP`."""

    request_queue_size = 256

    def __init__(self, respond=echo):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.asked = []
        self.active = self.peak = 0
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def base_url(self, kind):
        return f"{self.url}/v1" if kind == "openai" else self.url

    def options(self, kind="openai", name="served", **settings):
        """The command-line options for a model on this server."""
        return model_options(f"{kind}:{name}", **{"base_url": self.base_url(kind), **settings})

    def times_asked(self, prompt):
        return sum(asked.prompt == prompt for asked in self.asked)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # the client gave up
            super().handle()

    def do_POST(self):
        server, size = self.server, int(self.headers["Content-Length"])
        if len(content := self.rfile.read(size)) < size:
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        asked = Asked(self.path, headers, json.loads(content))
        with server.lock:
            server.asked.append(asked)
            server.active += 1
            server.peak = max(server.peak, server.active)
        try:
            answer = server.respond(asked)
        finally:
            with server.lock:
                server.active -= 1
        if answer is HANG_UP:
            self.close_connection = True
        else:
            self._send(answer if isinstance(answer, Response) else Response(answer))

    def log_message(self, *_):
        pass

    def _send(self, response):
        body = response.body
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(response.status)
        own = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (own | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def model_options(spec, **settings):
    texts = {k: v if isinstance(v, str | Path) else json.dumps(v) for k, v in settings.items()}
    return [f"--edueval-model={spec}", *(f"--edueval-model-arg={k}={v}" for k, v in texts.items())]


def make_engine(spec, **settings):
    given = {key: Given(value, Path.cwd()) for key, value in settings.items()}
    return create_engine(Given(spec, Path.cwd()), given)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def real_server(command, log, *, seconds=600, **options):
    """Run a program that takes `--host` and `--port`. Yields its base URL once it is healthy."""
    port = free_port()
    with log.open("w") as output:
        arguments = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        process = psutil.Popen(arguments, stdout=output, stderr=output, **options)
    try:
        deadline = time.monotonic() + seconds
        while not _is_healthy(port):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        if process.poll() is None:
            family = [process, *process.children(recursive=True)]
            process.terminate()
            psutil.wait_procs([process], timeout=20)
            for member in family:
                with suppress(psutil.Error):
                    member.kill()


def _is_healthy(port):
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health", timeout=5):
            return True
    except OSError:
        return False
