"""A scripted OpenAI-compatible server on loopback. It is no model: it says what a test tells it to.

    with Endpoint(["first reply", error(503), "every later reply"]) as server:
        ...  # server.url, server.requests

`replies` is a list, whose last item repeats, or a function from a `Request` to one item. An item is
a reply's text, an `Answer` (text with more control), a `Response` (any bytes), a `Stream` (any events),
`STALL`, `TRICKLE` or `DROP`. Text is streamed on request, unless the server has `streams=False`.
"""

import contextlib
import json
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "scripted-test-server"
STALL = object()  # accept the request and never answer
TRICKLE = object()  # answer with one space after another, for ever
DROP = object()  # close the connection without a word


@dataclass(frozen=True)
class Request:
    number: int  # from 0, in order of arrival
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def prompt(self):
        return self.body["prompt"] if "prompt" in self.body else self.body["messages"][-1]["content"]


@dataclass(frozen=True)
class Answer:
    content: str | None
    finish_reason: str = "stop"
    reasoning: str | None = None
    usage: dict | None = None  # by default, a token for every three characters


@dataclass(frozen=True)
class Response:
    body: object  # text or bytes as they are, anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Stream:
    """Each part is an event's JSON, bytes to send as they are, seconds to wait, `STALL` or `DROP`."""

    parts: object  # any iterable


DONE = b"data: [DONE]\n\n"
KEEP_ALIVE = b": still working\n\n"


def delta(content=None, finish_reason=None, **fields):
    return {
        "choices": [{"index": 0, "delta": {"content": content, **fields}, "finish_reason": finish_reason}]
    }


def error(status, message="scripted fault", *, retry_after=None, **fields):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Response({"error": {"message": message, **fields}}, status, headers)


def fenced(source):
    return f"```python\n{source.rstrip()}\n```"


HTML = Response("<html><body>Please sign in</body></html>", headers={"Content-Type": "text/html"})
BROKEN_JSON = Response('{"choices": [{"message": {"cont')


def _usage(request, answer):
    counted = {
        "prompt_tokens": len(request.prompt) // 3,
        "completion_tokens": len(answer.content or "") // 3 + 1,
    }
    return counted if answer.usage is None else answer.usage


def _completion(request, answer):
    choice = {"index": 0, "finish_reason": answer.finish_reason}
    if "prompt" in request.body:
        choice["text"] = answer.content
    else:
        choice["message"] = {"role": "assistant", "content": answer.content, "reasoning": answer.reasoning}
    return Response({"choices": [choice], "usage": _usage(request, answer)})


def _streamed(request, answer):
    text = answer.content or ""
    halves = text[: len(text) // 2], text[len(text) // 2 :]
    if "prompt" in request.body:
        parts = [{"choices": [{"text": half, "finish_reason": None}]} for half in halves]
        parts.append({"choices": [{"text": "", "finish_reason": answer.finish_reason}]})
    else:
        parts = [delta(role="assistant", reasoning=answer.reasoning), *map(delta, halves)]
        parts.append(delta(finish_reason=answer.finish_reason))
    if request.body.get("stream_options", {}).get("include_usage"):
        parts.append({"choices": [], "usage": _usage(request, answer)})
    return Stream([b"".join(map(_event, parts)) + DONE])


def _event(part):
    return part if isinstance(part, bytes) else f"data: {json.dumps(part)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):  # clients get killed in mid-request
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self):
        self._respond(self.server.checks, {}, self.server.models, "/v1/models")

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        content = self.rfile.read(length)
        if len(content) == length:
            paths = "/v1/chat/completions", "/v1/completions"
            self._respond(self.server.requests, json.loads(content), self.server.replies, *paths)

    def _respond(self, log, body, script, *paths):
        headers = {name.lower(): value for name, value in self.headers.items()}
        with self.server.lock:
            request = Request(len(log), self.path, headers, body, time.monotonic())
            log.append(request)
        item = script(request) if self.path.partition("?")[0] in paths else error(404, "no such path")
        if isinstance(item, str | Answer):
            form = _streamed if body.get("stream") and self.server.streams else _completion
            item = form(request, Answer(item) if isinstance(item, str) else item)
        if isinstance(item, Stream):
            item = self._stream(item)
            if item is None:
                return
        if isinstance(item, Response):
            self._send(item)
            return
        self.close_connection = True
        if item is TRICKLE:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            while not self.server.closing.wait(0.02):
                self.wfile.write(b" ")
        elif item is STALL:
            self.server.closing.wait()

    def _stream(self, stream):
        """Returns the `STALL` or `DROP` that cut it short, if any."""
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for part in stream.parts:
            if part is STALL or part is DROP:
                return part
            if not isinstance(part, int | float):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(_event(part)), _event(part)))
            elif self.server.closing.wait(part):
                return DROP
        self.wfile.write(b"0\r\n\r\n")

    def _send(self, response):
        body = response.body if isinstance(response.body, str | bytes) else json.dumps(response.body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(response.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body), **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Endpoint(ThreadingHTTPServer):
    """`requests` holds the completion requests, and `checks` those for the list of models.

    `models` is a list of names, or a function from a `Request` to a `Response` or fault.
    """

    request_queue_size = 256

    def __init__(self, replies, models=(MODEL,), port=0, streams=True):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.streams = streams
        self.requests, self.checks, self.connections = [], [], set()
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.replies = replies if callable(replies) else lambda r: replies[min(r.number, len(replies) - 1)]
        self.models = (
            models if callable(models) else lambda _: Response({"data": [{"id": m} for m in models]})
        )

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
