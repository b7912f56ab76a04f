"""An agent that is an HTTP endpoint. Each question is one POST of JSON."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from ehr_pipeline.approaches import outside
from ehr_pipeline.approaches.agents.question import AgentQuestion, Asker, Harness, text_of
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models import network
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.workspace.errors import ApproachStoppedError, OutstandingError
from ehr_pipeline.workspace.settings import Settings

_MOST_BYTES = 5_000_000
_BUSY_STATUSES = (429, 502, 503)
_REFUSING_STATUSES = (401, 403, 404, 405)


class _UnavailableError(Exception):
    """The endpoint did not take the question, so asking again cannot pay twice."""


@asynccontextmanager
async def reach(name: str, settings: Settings, guard: Guard) -> AsyncIterator[Asker]:
    """Yield the asker. An endpoint that cannot be reached, or refuses, stops its approach."""
    agent = settings.agents[name]
    headers = outside.headers(agent.headers, f"agents.{name}")
    async with network.client(guard, f"the agent {name}", headers) as client:

        async def ask(ask: Ask, suite: str, tier: int, harness: Harness) -> str:
            question = AgentQuestion.of(ask, suite, tier, harness)
            retrying = AsyncRetrying(
                retry=retry_if_exception_type(_UnavailableError),
                stop=stop_after_attempt(settings.retries + 1),
                wait=wait_exponential(settings.retry_delay),
                reraise=True,
            )
            try:
                reply: Any = await retrying(_post, client, name, str(agent.url), question)
            except _UnavailableError as error:
                raise _stopped(name, str(error)) from None
            return await text_of(reply, question, name)

        yield ask


async def _post(client: httpx.AsyncClient, name: str, url: str, question: AgentQuestion) -> Any:
    sent = {
        field: getattr(question, field)
        for field in ("text", "form", "messages", "conventions", "answer_format", "suite", "tier")
    }
    try:
        async with client.stream("POST", url, json={"question": str(question)} | sent) as reply:
            if reply.status_code in _BUSY_STATUSES:
                raise _UnavailableError(f"it keeps answering with status {reply.status_code}")
            if reply.status_code in _REFUSING_STATUSES or reply.is_redirect:
                raise _stopped(name, f"it answers with status {reply.status_code}")
            if not reply.is_success:
                raise OutstandingError(f"The agent {name} answered with status {reply.status_code}.")
            body = b""
            async for chunk in reply.aiter_bytes():
                body += chunk
                if len(body) > _MOST_BYTES:
                    raise OutstandingError(f"The agent {name} sent over {_MOST_BYTES:,} bytes. Have it send less.")
    except network.UntrustedCertificateError as error:
        raise ApproachStoppedError(f"The agent {name} is stopped because {error}.") from None
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise _UnavailableError("it cannot be reached") from None
    except httpx.HTTPError as error:
        raise OutstandingError(f"The agent {name} broke off its reply ({type(error).__name__}).") from None
    return _read(name, body.decode(errors="replace"), reply.headers.get("content-type", ""))


def _read(name: str, text: str, content_type: str) -> Any:
    """The value in an endpoint's reply if that is JSON, and otherwise its text."""
    if text.lstrip().lower().startswith(("<!doctype", "<html")):
        raise _stopped(name, "it answers with a web page, which may ask for a login")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if "json" in content_type or not text:
            raise OutstandingError(f"The agent {name} sent an empty reply, or JSON that is not whole.") from None
        return text


def _stopped(name: str, cause: str) -> ApproachStoppedError:
    return ApproachStoppedError(f"The agent {name} is stopped because {cause}. Check its url and headers in ehr.toml.")
