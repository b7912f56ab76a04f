"""A model's paid calls: paced, metered, tried again when the fault is transient, and stopped when it is not."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import tenacity

from ehr_pipeline.models import gateway, truncation
from ehr_pipeline.models.completion import Completion, read
from ehr_pipeline.models.faults import (
    BrokenOffError,
    NoTemperatureError,
    ProviderError,
    RefusedFieldError,
    StoppedError,
    TooLargeError,
    TooLongError,
    TransientError,
    UnsupportedError,
)
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.models.request import Body, token_limit, without
from ehr_pipeline.models.window import REPLY_TOKENS, request_tokens

if TYPE_CHECKING:
    from ehr_pipeline.models.transport import Transport

MAX_BACKOFF = 60.0
MAX_RETRY_AFTER = 600.0
"""A provider that asks for a longer wait is left until the next run."""
GIVE_UP_AFTER = 8
"""Requests in a row that end in error, each after all its retries, before the model is stopped."""
_WIDEST_GAP = 0.05
"""Seconds between two requests: more than our own work on one."""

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
    _usd_per_token: float | None = None
    """By the last bill, for a model whose price is known only from its bills."""

    @cached_property
    def _transport(self) -> "Transport":
        """Imported here, so that a command that calls no model does not wait for httpx."""
        from ehr_pipeline.models.litellm_transport import ThroughLiteLLM
        from ehr_pipeline.models.transport import Direct

        return (Direct if gateway.is_direct(self.identity) else ThroughLiteLLM)(self.identity, self.guard)

    async def complete(self, request: Body, seconds: float) -> Completion:
        """The provider's reply, for which it has `seconds` at each try. Its cost is that of all the tries."""
        costs: list[float | None] = []
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_is_worth_another_try),
            stop=tenacity.stop_after_attempt(1 + self.retries),
            wait=self._backoff,
            reraise=True,
        )
        try:
            completion: Completion = await retrying(self._as_accepted, request, seconds, costs)
        except StoppedError as stop:
            self.stopped = self.stopped or stop
            raise
        except ProviderError as error:
            error.cost = total_cost(costs)
            if not isinstance(error, TooLongError | UnsupportedError):  # which another request may mend
                self._errors_in_a_row += 1
            if self._errors_in_a_row >= GIVE_UP_AFTER and not self.stopped:
                self.stopped = StoppedError(
                    f"{self.identity.name} is stopped because {GIVE_UP_AFTER} requests in a row failed: "
                    "check its endpoint and run again."
                )
            raise
        self._errors_in_a_row = 0
        return replace(completion, cost=total_cost(costs))

    def _backoff(self, state: tenacity.RetryCallState) -> float:
        """Doubles with each try, with jitter, and is never less than the provider asked for."""
        fault = state.outcome.exception() if state.outcome else None
        asked = fault.retry_after if isinstance(fault, TransientError) else None
        half = tenacity.wait_exponential(self.retry_delay, max=MAX_BACKOFF)(state) / 2
        return max(asked or 0.0, half) + random.uniform(0, half)

    async def _as_accepted(self, request: Body, seconds: float, costs: list[float | None]) -> Completion:
        """A field that the endpoint refuses, and that the user did not ask for, is left out from then on."""
        while True:
            left_out = set(self._refused)
            try:
                return await self._within_time(without(request, left_out), seconds, costs)
            except NoTemperatureError:
                if self.identity.insists_on_temperature or "temperature" in left_out:
                    raise
                self._refused.add("temperature")
            except RefusedFieldError as refusal:
                if refusal.field in left_out:
                    raise ProviderError(*refusal.args) from None
                self._refused.add(refusal.field)

    async def _within_time(self, request: Body, seconds: float, costs: list[float | None]) -> Completion:
        """A hung endpoint and a slow model are equally silent until the reply is whole. A stream tells them apart."""
        for as_stream in (False, True):
            try:
                return await self._once(request, seconds, as_stream, costs)
            except TimeoutError:
                continue
        raise ProviderError(f"the endpoint was silent at the time_limit of {seconds:g} s: check it, or raise the limit")

    async def _once(self, request: Body, seconds: float, as_stream: bool, costs: list[float | None]) -> Completion:
        await self._stagger()
        self._raise_if_stopped()
        await self._transport.prepare(request)
        async with self.meter.admit(self.identity, request_tokens(request)) as charge:
            self._raise_if_stopped()
            started = time.monotonic()
            try:
                response = await self._transport.send(request, seconds, as_stream)
                took = time.monotonic() - started
                completion = read(self.identity, request, response)
            except (TimeoutError, asyncio.CancelledError, TooLargeError, BrokenOffError):
                cost, tokens = self._likely_bill(request)
                costs.append(cost)
                charge(cost, tokens)
                raise
            tokens = completion.input_tokens + completion.output_tokens
            costs.append(completion.cost)
            charge(completion.cost, tokens)
        self._quickest = min(took, self._quickest or took)
        if completion.cost is not None:
            self._usd_per_token = completion.cost / tokens
        await truncation.check(self.identity, self.guard, request, completion)
        if completion.fault:
            raise completion.fault
        return replace(completion, seconds=response.seconds or took)

    def _likely_bill(self, request: Body) -> tuple[float | None, int]:
        """Return the cost and the tokens of a request that was given up. The provider may have answered it in full."""
        tokens = request_tokens(request), token_limit(request) or REPLY_TOKENS
        cost = gateway.price(self.identity, *tokens)
        if cost is None and self._usd_per_token is not None:
            cost = self._usd_per_token * sum(tokens)
        return cost, sum(tokens)

    def _raise_if_stopped(self) -> None:
        if self.stopped:
            raise type(self.stopped)(*self.stopped.args)

    async def _stagger(self) -> None:
        """Requests that leave together come back together, and then each waits for our work on all the others.

        So they are spread out, at a rate a little above the most that the provider's speed and `concurrency` allow.
        """
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + min(_WIDEST_GAP, 0.9 * (self._quickest or 0) / self.concurrency)
        await asyncio.sleep(start - now)


def _is_worth_another_try(fault: BaseException) -> bool:
    return isinstance(fault, TransientError) and (fault.retry_after or 0.0) <= MAX_RETRY_AFTER
