"""A model's paid calls: paced, metered, tried again when the fault is transient, and stopped when it is not."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import tenacity

from ehr_pipeline.models import exchange
from ehr_pipeline.models.completion import Completion, is_lost
from ehr_pipeline.models.faults import (
    NoTemperatureError,
    ProviderError,
    RefusedFieldError,
    StoppedError,
    TransientError,
)
from ehr_pipeline.models.guard import Guard, HostRefusedError
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.window import request_tokens

MAX_BACKOFF = 60.0
MAX_RETRY_AFTER = 600.0
"""A provider that asks for a longer wait is left until the next run."""
GIVE_UP_AFTER = 8
"""Requests in a row that end in error, each after all its retries, before the model is stopped."""
_WIDEST_GAP = 0.05
"""Seconds between two requests: more than our own work on one."""

Request = dict[str, Any]
Charge = Callable[[float | None, int], None]
"""Records what a request cost, and the tokens that it used."""


class Meter(Protocol):
    """Holds the rate limits and the budget across every process that shares a ledger."""

    def admit(self, identity: Identity, tokens: int) -> AbstractAsyncContextManager[Charge]:
        """Wait until a request of about this size may go, and hold its share of the budget until it ends.
        Raises StoppedError when the budget is spent.
        """


@dataclass
class Client:
    identity: Identity
    meter: Meter
    retries: int
    retry_delay: float
    concurrency: int = 1
    guard: Guard = field(default_factory=Guard)
    stopped: StoppedError | None = None
    _errors_in_a_row: int = 0
    _refused: set[str] = field(default_factory=set)
    """The fields of a request that this endpoint has refused."""
    _quickest: float | None = None
    _next_start: float = 0.0

    async def complete(self, request: Request, seconds: float) -> Completion:
        """The provider's reply, for which it has `seconds` at each try."""
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_is_worth_another_try),
            stop=tenacity.stop_after_attempt(1 + self.retries),
            wait=self._backoff,
            reraise=True,
        )
        try:
            completion: Completion = await retrying(self._as_accepted, request, seconds)
        except StoppedError as stop:
            self.stopped = self.stopped or stop
            raise
        except ProviderError as error:
            if type(error) in (ProviderError, TransientError):  # the other kinds are mended by a plainer request
                self._errors_in_a_row += 1
            if self._errors_in_a_row >= GIVE_UP_AFTER and not self.stopped:
                self.stopped = StoppedError(
                    f"{self.identity.name} is stopped because {GIVE_UP_AFTER} requests in a row failed: "
                    f"check its endpoint and run again ({error})."
                )
            raise
        self._errors_in_a_row = 0
        return completion

    def _backoff(self, state: tenacity.RetryCallState) -> float:
        """Doubles with each try, with jitter, and is never less than the provider asked for."""
        fault = state.outcome.exception() if state.outcome else None
        asked = fault.retry_after if isinstance(fault, TransientError) else None
        half = tenacity.wait_exponential(self.retry_delay, max=MAX_BACKOFF)(state) / 2
        return max(asked or 0.0, half) + random.uniform(0, half)

    async def _as_accepted(self, request: Request, seconds: float) -> Completion:
        """A field that the endpoint refuses, and that the user did not ask for, is left out from then on."""
        while True:
            left_out = set(self._refused)
            try:
                return await self._within_time(_without(request, left_out, self.identity), seconds)
            except NoTemperatureError:
                if self.identity.insists_on_temperature or "temperature" in left_out:
                    raise
                self._refused.add("temperature")
            except RefusedFieldError as refusal:
                if refusal.field in left_out:
                    raise ProviderError(*refusal.args) from None
                self._refused.add(refusal.field)

    async def _within_time(self, request: Request, seconds: float) -> Completion:
        """A hung endpoint and a slow model are equally silent until the reply is whole. A stream tells them apart."""
        for send in (exchange.complete, exchange.stream):
            try:
                return await self._once(send, request, seconds)
            except TimeoutError:
                continue
        raise ProviderError(f"the endpoint was silent at the time_limit of {seconds:g} s: check it, or raise the limit")

    async def _once(
        self, send: Callable[[Identity, Request, float], Awaitable[Completion]], request: Request, seconds: float
    ) -> Completion:
        await self._stagger()
        self._raise_if_stopped()
        async with self.meter.admit(self.identity, request_tokens(request)) as charge:
            self._raise_if_stopped()
            started = time.monotonic()
            try:
                with self.guard.watching(self.identity.name):
                    completion = await send(self.identity, request, seconds)
            except HostRefusedError as refusal:
                raise StoppedError(f"{self.identity.name} is stopped. {refusal}") from None
            took = time.monotonic() - started
            charge(completion.cost, completion.input_tokens + completion.output_tokens)
        self._quickest = min(took, self._quickest or took)
        if is_lost(completion, self.identity.litellm_id):
            raise TransientError("the reply is empty or was broken off")
        return replace(completion, seconds=took)

    def _raise_if_stopped(self) -> None:
        if self.stopped:
            raise StoppedError(*self.stopped.args)

    async def _stagger(self) -> None:
        """Requests that leave together come back together, and then each waits for our work on all the others.

        So they are spread out, at a rate a little above the most that the provider's speed and `concurrency` allow.
        """
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + min(_WIDEST_GAP, 0.9 * (self._quickest or 0) / self.concurrency)
        await asyncio.sleep(start - now)


def _without(request: Request, refused: set[str], identity: Identity) -> Request:
    """The request without the refused fields. A limit on the reply's tokens goes by its newer name instead."""

    def kept(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name not in refused}

    messages = [kept(message) for message in request["messages"]]
    for message in messages:
        if message.get("tool_calls"):
            message["tool_calls"] = [kept(call) for call in message["tool_calls"]]
    changes: Request = {"messages": messages}
    if "temperature" in refused:
        changes["temperature"] = None
    if "max_tokens" in refused:
        changes |= {"max_tokens": None, "max_completion_tokens": identity.sampling().get("max_tokens")}
    return request | changes


def _is_worth_another_try(fault: BaseException) -> bool:
    return isinstance(fault, TransientError) and (fault.retry_after or 0.0) <= MAX_RETRY_AFTER
