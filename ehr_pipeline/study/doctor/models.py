"""Whether a model answers, uses a tool, and has a known price and window. The calls are real, and hold no records."""

import asyncio
import secrets
from collections.abc import Awaitable

from ehr_pipeline.models import gateway
from ehr_pipeline.models.faults import ContestantError, ProviderError, StoppedError, redact
from ehr_pipeline.models.model import Model
from ehr_pipeline.models.reply import Message, Reply, Tool, total_cost
from ehr_pipeline.study.doctor.finding import Finding
from ehr_pipeline.study.model_pool import ModelPool
from ehr_pipeline.workspace.settings import Settings

REPLY_SECONDS = 20.0
OLLAMA_REPLY_SECONDS = 120.0
"""Ollama gets longer to reply, since it is known to be up by then and may have to load the model first."""

_TOOL = Tool(
    "locker_code",
    "Get the code that opens a locker.",
    {"type": "object", "properties": {"locker": {"type": "string"}}, "required": ["locker"]},
)
_SYSTEM = "Look facts up with your tool, and do not guess."
_QUESTION = "Which code opens locker B?"
_JUDGE_QUESTION = "Is 7 more than 5?"
_JUDGE_SCHEMA = {
    "type": "object",
    "properties": {"yes": {"type": "boolean"}},
    "required": ["yes"],
    "additionalProperties": False,
}


class ModelChecks:
    """The checks of one model, as a contestant, as a judge or as both."""

    def __init__(self, name: str, settings: Settings, pool: ModelPool) -> None:
        self._name, self._settings, self._pool = name, settings, pool
        usual = OLLAMA_REPLY_SECONDS if pool.identity(name).provider == "ollama" else REPLY_SECONDS
        self._seconds = min(usual, settings.time_limit)
        self._replies: list[Reply] = []

    async def findings(self) -> list[Finding]:
        name = self._name
        await asyncio.to_thread(self._pool.observe, name)
        if name in self._pool.stopped:
            return [Finding(name, "problem", str(self._pool.stopped[name]))]
        model = await asyncio.to_thread(self._pool.model, name)
        found = []
        try:
            if name in self._settings.models:
                found.append(await self._tool_round_trip(model))
            if name in self._settings.judges:
                found.append(await self._verdict(model))
        except StoppedError as stop:
            found.append(Finding(name, "problem", str(stop)))
        except TimeoutError:
            remedy = "Check its api_base and the network. A model that is only slow may still work in a run."
            found.append(Finding(name, "problem", f"It gave no reply in {self._seconds:g} s. {remedy}"))
        except (ProviderError, ContestantError) as error:
            remedy = "Check its api_base and its options, or try again when its provider is up."
            found.append(Finding(name, "problem", f"A call failed ({redact(str(error))}). {remedy}"))
        return [*found, self._price(model), self._window(model)]

    async def _tool_round_trip(self, model: Model) -> Finding:
        """Have the model call a tool and read its result. Some providers refuse only the second request."""
        subject, code = f"{self._name} tools", str(100_000 + secrets.randbelow(900_000))
        remedy = "A run will go on, but its scores may be low. Try another tool_mode for it."
        messages: list[Message] = [{"role": "system", "content": _SYSTEM}, {"role": "user", "content": _QUESTION}]
        first = await self._in_time(model.reply(messages, [_TOOL], self._seconds))
        if not first.calls:
            return Finding(subject, "warning", f"Its key works, but it answered without calling the tool. {remedy}")
        messages.append(first.message())
        messages += [{"role": "tool", "tool_call_id": call.id, "content": code} for call in first.calls]
        second = await self._in_time(model.reply(messages, [_TOOL], self._seconds))
        if code not in second.content:
            return Finding(subject, "warning", f"It called the tool, but did not answer with the result. {remedy}")
        return Finding(subject, "ok", f"Its key works, and it called a tool and read the result ({first.tool_mode}).")

    async def _verdict(self, model: Model) -> Finding:
        """Ask as a judge is asked: for JSON of a schema, with no tools."""
        subject = f"{self._name} judging"
        messages: list[Message] = [{"role": "user", "content": _JUDGE_QUESTION}]
        reply = await self._in_time(model.structured(messages, _JUDGE_SCHEMA, self._seconds))
        if "{" not in reply.content:
            return Finding(subject, "warning", "Its key works, but it did not reply in JSON. Try another judge.")
        return Finding(subject, "ok", "Its key works, and it replied in JSON.")

    async def _in_time(self, call: Awaitable[Reply]) -> Reply:
        """Await a call within the time limit, and keep its reply.

        This limit also covers retries and waits for a rate limit, which a call's own limit does not.
        """
        async with asyncio.timeout(self._seconds):
            self._replies.append(await call)
        return self._replies[-1]

    def _price(self, model: Model) -> Finding:
        subject, identity = f"{self._name} price", model.client.identity
        spent = total_cost(reply.cost for reply in self._replies)
        cost = f" These checks cost ${spent:.6f}." if spent else ""
        read, wrote = gateway.price(identity, 1_000_000, 0), gateway.price(identity, 0, 1_000_000)
        if read is not None and wrote is not None:
            return Finding(subject, "ok", f"${read:g} for a million tokens in, and ${wrote:g} out.{cost}")
        if self._replies and spent is not None:
            return Finding(subject, "ok", f"Its provider reports what each call costs.{cost}")
        remedy = "Set its input_price and output_price in ehr.toml."
        if self._settings.budget is not None and self._replies:
            return Finding(subject, "problem", f"It is unknown, so the budget cannot be kept. {remedy}")
        return Finding(subject, "warning", f"It is unknown, so no cost can be reported or limited. {remedy}")

    def _window(self, model: Model) -> Finding:
        subject = f"{self._name} window"
        if not model.room:
            remedy = "Set its context_window in ehr.toml."
            return Finding(subject, "warning", f"It is unknown, so its server may cut a long prompt unseen. {remedy}")
        seen = f"A prompt may take {model.room:,} tokens."
        if model.room < self._settings.context_tokens:
            remedy = "If the model takes more, raise its context_window."
            return Finding(subject, "warning", f"{seen} Longer records and results will be cut. {remedy}")
        return Finding(subject, "ok", seen)
