"""OpenAI's chat completions, over one contestant."""

import json
import time
import uuid
from itertools import groupby
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ehr_pipeline.api.asking import Service
from ehr_pipeline.api.outcome import Answer
from ehr_pipeline.models.faults import redact
from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.workspace.errors import EhrError, OutstandingError

_MOST_BYTES = 1_000_000


class _Text(BaseModel):
    text: str


class _Message(BaseModel):
    role: str
    content: str | list[_Text] | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""


class _Chat(BaseModel):
    """All that is read of a request. Its system prompt, tools and sampling are not what was measured."""

    messages: list[_Message]
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    user: str | None = None

    def turns(self) -> list[str]:
        """What the user and the assistant have said in turn, from the user's first message to their last."""
        said = (each for each in self.messages if each.role in ("user", "assistant"))
        turns = [(role, "\n\n".join(m.text for m in run)) for role, run in groupby(said, lambda each: each.role)]
        if not turns or turns[-1][0] != "user":
            raise EhrError("The last message must be the user's question.")
        return [text for _, text in turns[turns[0][0] != "user" :]]


def app(service: Service) -> Starlette:
    name, started = f"{service.model}:{service.approach}", int(time.time())

    async def models(request: Request) -> Response:
        listed = {"id": name, "object": "model", "created": started, "owned_by": "ehr-pipeline"}
        return _json({"object": "list", "data": [listed]})

    async def complete(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MOST_BYTES:
                return _error(413, f"A request may have {_MOST_BYTES:,} bytes at most. Begin a new conversation.")
        try:
            chat = _Chat.model_validate_json(body)
            *earlier, question = chat.turns()
            user = request.headers.get("x-openwebui-user-email") or chat.user
            asker = {"user": user, "address": request.client.host if request.client else None}
            pairs = list(zip(earlier[::2], earlier[1::2], strict=True))
            return _completion(chat, name, await run_in_threadpool(service.ask, question, pairs, asker))
        except ValidationError as errors:
            first = errors.errors()[0]
            place = ".".join(map(str, first["loc"][:3])) or "The request"
            return _error(400, f"{place}: {first['msg']}. Send JSON with messages that hold only text.")
        except EhrError as error:
            return _error(503 if isinstance(error, OutstandingError | StoreDownError) else 400, redact(str(error)))

    return Starlette(routes=[Route("/v1/models", models), Route("/v1/chat/completions", complete, methods=["POST"])])


def _completion(chat: _Chat, model: str, answer: Answer) -> Response:
    """An answer exists only once the last query has run, so a stream has it in one piece."""
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
    message = {"role": "assistant", "content": answer.text}
    usage = {"prompt_tokens": answer.input_tokens, "completion_tokens": answer.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    if not chat.stream:
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return _json(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
    ]
    if (chat.stream_options or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    return Response("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]), media_type="text/event-stream")


def _error(status: int, message: str) -> Response:
    """We have retried already, and OpenAI's clients would pay for the question twice more unless they are told."""
    kind = "invalid_request_error" if status < 500 else "server_error"
    response = _json({"error": {"message": message, "type": kind, "param": None, "code": None}}, status)
    response.headers["x-should-retry"] = "false"
    return response


def _json(value: object, status: int = 200) -> Response:
    """Starlette's own JSON response cannot encode half a surrogate pair, which a model can write."""
    return Response(json.dumps(value), status, media_type="application/json")
