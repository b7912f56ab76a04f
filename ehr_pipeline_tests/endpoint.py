"""A scripted stand-in for a paid model: an HTTP server on loopback that the real client calls. It is not a model."""

import json
import threading
from collections.abc import Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ehr_pipeline.models.client import Client
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.models.model import Model
from ehr_pipeline.workspace.settings import ModelSettings


@dataclass
class Raw:
    """A whole HTTP reply. A body of None drops the connection, and an iterator is sent piece by piece."""

    status: int
    body: dict | bytes | Iterator[bytes] | None
    headers: dict = field(default_factory=dict)


def calls(name, arguments):
    """A message with one native tool call. Arguments that are text go as they are."""
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": written}}
    return {"content": None, "tool_calls": [call]}


def completion(message, model="scripted", **usage):
    """The body of an OpenAI chat completion, from a message or just its text."""
    message = {"content": message} if isinstance(message, str) else message
    finish = "tool_calls" if message.get("tool_calls") else "stop"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [{"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110} | usage,
    }


def streamed(pieces):
    """An OpenAI chat completion as server-sent events, one for each piece of text or of a message, as they come."""

    def event(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
        return f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n".encode()

    def events():
        for piece in pieces:
            yield event({"role": "assistant"} | ({"content": piece} if isinstance(piece, str) else piece))
        yield event({}, "stop") + b"data: [DONE]\n\n"

    return Raw(200, events(), {"Content-Type": "text/event-stream"})


def in_turn(*replies):
    """A script that gives these replies in order, and then the last one for ever."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


class Endpoint(ThreadingHTTPServer):
    """`script` takes a request's JSON body, with its `path` and `headers` added, and gives text, a message or a Raw."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, script, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script
        self.requests = []
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients that the tests kill hang up in mid-reply."""

    def model(self, name="openai/scripted", retries=2, **settings):
        """The product's own client for this endpoint, with no budget or rate limit."""
        identity = Identity(name, ModelSettings(**{"api_base": self.url} | settings), 0.0, Observed())
        return Model(Client(identity, _Unmetered(), retries, retry_delay=0.01))


class _Unmetered:
    @asynccontextmanager
    async def admit(self, identity, tokens):
        yield lambda cost, used: None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        request = body | {"path": self.path, "headers": {name.lower(): value for name, value in self.headers.items()}}
        self.server.requests.append(request)
        reply = self.server.script(request)
        if not isinstance(reply, Raw):
            reply = Raw(200, completion(reply, request.get("model", "scripted")))
        if reply.body is None:
            self.close_connection = True
            return
        if isinstance(reply.body, Iterator):
            self._send_pieces(reply)
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def _send_pieces(self, reply):
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in reply.body:
            self.wfile.write(piece)
            self.wfile.flush()

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
