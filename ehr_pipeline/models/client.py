"""A model's paid calls: paced, metered, tried again when the fault is transient, and stopped when it is not."""

import asyncio
import random
import time
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ehr_pipeline.models import gateway
from ehr_pipeline.models.faults import ContestantError, ProviderError, StoppedError, TransientError
from ehr_pipeline.models.gateway import Completion
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.window import count_tokens, prompt_tokens

MAX_BACKOFF = 60.0
MAX_RETRY_AFTER = 600.0
"""A provider that asks for a longer wait is left until the next run."""
GIVE_UP_AFTER = 8
"""Requests in a row that end in error, each after all its retries, before the model is stopped."""
MAX_REPLY_CHARACTERS = 200_000
_WIDEST_GAP = 0.05
"""Seconds between two requests: more than our own work on one."""


class Meter(Protocol):
    """Holds the rate limits and the budget across every process that shares a ledger."""

    async def admit(self, identity: Identity, tokens: int) -> None:
        """Wait until a request of about this size may go. Raises StoppedError when the budget is spent."""

    async def charge(self, identity: Identity, cost: float | None, extra_tokens: int) -> None:
        """Record what a request cost, and how far its tokens were from the estimate."""


@dataclass
class Client:
    identity: Identity
    meter: Meter
    retries: int
    retry_delay: float
    concurrency: int = 1
    stopped: StoppedError | None = None
    _errors_in_a_row: int = 0
    _quickest: float | None = None
    _next_start: float = 0.0

    async def complete(self, request: dict[str, Any], seconds: float) -> tuple[Completion, float]:
        """The reply, and the seconds that the provider took over it."""
        try:
            answer = await self._with_retries(request, seconds)
        except StoppedError as stop:
            self.stopped = self.stopped or stop
            raise
        except ProviderError as error:
            self._errors_in_a_row += type(error) in (ProviderError, TransientError)
            if self._errors_in_a_row >= GIVE_UP_AFTER and not self.stopped:
                self.stopped = StoppedError(
                    f"{self.identity.name} is stopped because {GIVE_UP_AFTER} requests in a row failed: "
                    f"check its endpoint and run again ({error})."
                )
            raise
        self._errors_in_a_row = 0
        return answer

    async def _with_retries(self, request: dict[str, Any], seconds: float) -> tuple[Completion, float]:
        retry = 0
        while True:
            try:
                return await self._once(request, seconds)
            except TransientError as fault:
                asked = fault.retry_after or 0.0
                if retry == self.retries or asked > MAX_RETRY_AFTER:
                    raise
                backoff = min(MAX_BACKOFF, self.retry_delay * 2**retry)
                await asyncio.sleep(max(asked, backoff / 2) + random.uniform(0, backoff / 2))
                retry += 1

    async def _once(self, request: dict[str, Any], seconds: float) -> tuple[Completion, float]:
        estimate = prompt_tokens(request["messages"]) + count_tokens(str(request.get("tools", "")))
        await self._stagger()
        if not self.stopped:
            await self.meter.admit(self.identity, estimate)
        if self.stopped:
            raise StoppedError(*self.stopped.args)
        started = time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                completion = await gateway.complete(self.identity, request, seconds + 5)
        except TimeoutError:
            raise ContestantError("out of time") from None
        took = time.monotonic() - started
        self._quickest = min(took, self._quickest or took)
        used = completion.input_tokens + completion.output_tokens
        await self.meter.charge(self.identity, completion.cost, used - estimate if used else 0)
        return _usable(completion), took

    async def _stagger(self) -> None:
        """Requests that leave together come back together, and then each waits for our work on all the others.

        So they are spread out, at a rate a little above the most that the provider's speed and `concurrency` allow.
        """
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + min(_WIDEST_GAP, 0.9 * (self._quickest or 0) / self.concurrency)
        await asyncio.sleep(start - now)


def _usable(completion: Completion) -> Completion:
    """An empty reply is the provider's fault, unless the model ran out of tokens or declined."""
    message = completion.message
    content = message.get("content") or message.get("refusal") or ""
    content = content or (message.get("provider_specific_fields") or {}).get("refusal") or ""
    if not isinstance(content, str):
        raise TransientError("the reply's content is not text")
    said = content.strip() or message.get("tool_calls") or message.get("function_call")
    if not said and completion.finish_reason not in ("length", "content_filter"):
        raise TransientError("the reply is empty")
    if len(content) > MAX_REPLY_CHARACTERS:
        content = f"{content[: MAX_REPLY_CHARACTERS // 2]}\n[… cut …]\n{content[-MAX_REPLY_CHARACTERS // 2 :]}"
    return replace(completion, message=message | {"content": content})
