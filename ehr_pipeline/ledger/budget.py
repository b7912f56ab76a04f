"""The budget. A call reserves its likely cost before it starts, so that calls in flight cannot together overshoot it.

A call may start while what is spent and reserved is under the budget, so only the last one can pass it. The others
wait for a reservation to end, and are stopped only once the budget is really spent.
"""

import asyncio
import itertools
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, delete, func, insert, select, update

from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.ledger.database import LedgerError
from ehr_pipeline.ledger.tables import reservations, spending
from ehr_pipeline.models import gateway
from ehr_pipeline.models.faults import StoppedError
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.workspace import processes

_POLL_SECONDS = 0.1
"""How often the first waiting call of a model looks whether another process has made room."""
_FIRST_CALL_SECONDS = 10
"""How long a model's first call goes alone, where its price is known."""
_LONG_REPLY_TOKENS = 4096
_UNPRICED_CALL_USD = 1.0
"""The assumed cost of the first call of a model whose price is not listed."""


class Forecast:
    """What a model's next call is likely to cost, from its price and the bills of its calls so far.

    It errs on the high side, which only slows the last calls of a budget. Too low a guess would overshoot it.
    """

    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        price = gateway.price(identity, 1, 1)
        self.has_price, self.is_free = price is not None, price == 0
        self.is_unknowable = False
        """Whether a call has ended with no way to tell its cost."""
        self.bills = 0
        self._dearest_call = 0.0
        self._dearest_token = 0.0

    def learn(self, cost: float | None, tokens: int) -> None:
        """Take account of the bill of a call that used this many tokens."""
        if cost is None:
            self.is_unknowable = True
            return
        self.bills += 1
        self._dearest_call = max(self._dearest_call, cost)
        if tokens > 0:
            self._dearest_token = max(self._dearest_token, cost / tokens)

    def likely_cost(self, prompt_tokens: int) -> float:
        """What to reserve of the budget for a call with a prompt of this size, in US dollars."""
        if not self.has_price and not self.bills:
            return _UNPRICED_CALL_USD
        if max_tokens := self._identity.settings.max_tokens:
            return max(self._price(prompt_tokens, max_tokens), self._dearest_call)
        # One call in n + 1 is dearer than all the n before it, so the allowance for a long reply shrinks with n.
        surprise = self._price(0, _LONG_REPLY_TOKENS) / (self.bills + 1)
        return max(self._price(prompt_tokens, 0), self._dearest_call) + self._dearest_call + surprise

    def _price(self, input_tokens: int, output_tokens: int) -> float:
        listed = gateway.price(self._identity, input_tokens, output_tokens)
        return self._dearest_token * (input_tokens + output_tokens) if listed is None else listed


class Budget:
    """A reservation lapses when its process dies, or has not renewed it for `lapse_seconds`."""

    def __init__(self, ledger: Ledger, usd: float, lapse_seconds: float) -> None:
        self._ledger, self._usd, self._lapse_seconds = ledger, usd, lapse_seconds
        self._owner = processes.own_name()
        self._forecasts: dict[str, Forecast] = {}
        self._in_flight: dict[str, dict[str, float]] = defaultdict(dict)
        """For each model, when each of this process's reservations began."""
        self._waiting: dict[str, dict[int, asyncio.Event]] = defaultdict(dict)
        """For each model, the calls that wait, by their rank."""
        self._ranks: WeakKeyDictionary[asyncio.Task[object], int] = WeakKeyDictionary()
        self._next_rank = itertools.count()

    def forecast(self, identity: Identity) -> Forecast:
        if identity.name not in self._forecasts:
            self._forecasts[identity.name] = Forecast(identity)
        return self._forecasts[identity.name]

    @asynccontextmanager
    async def reserve(self, identity: Identity, tokens: int) -> AsyncIterator[None]:
        """Wait for room for a call with a prompt of this size, and hold it. Raises StoppedError if there is none."""
        if self.forecast(identity).is_free:
            yield
            return
        name = uuid.uuid4().hex
        await self._wait_to_take(name, identity, tokens)
        self._in_flight[identity.name][name] = time.monotonic()
        renewing = asyncio.create_task(self._renew(name))
        try:
            yield
        finally:
            renewing.cancel()
            del self._in_flight[identity.name][name]
            with suppress(LedgerError):
                self._ledger.execute(delete(reservations).where(reservations.c.name == name))
            self._wake()

    async def _wait_to_take(self, name: str, identity: Identity, tokens: int) -> None:
        waiting, rank, woken = self._waiting[identity.name], self._rank(), asyncio.Event()
        waiting[rank] = woken
        try:
            while True:
                is_next = rank == min(waiting)
                if is_next and self._take(name, identity, tokens):
                    return
                woken.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS if is_next else 1):
                        await woken.wait()
        finally:
            del waiting[rank]
            self._wake()

    def _rank(self) -> int:
        """A cell that began earlier goes first, so that the last of the money finishes cells and begins few."""
        task = asyncio.current_task()
        assert task
        return self._ranks.setdefault(task, next(self._next_rank))

    def _wake(self) -> None:
        for waiting in self._waiting.values():
            if waiting:
                waiting[min(waiting)].set()

    def _take(self, name: str, identity: Identity, tokens: int) -> bool:
        forecast = self.forecast(identity)
        if forecast.is_unknowable:
            raise StoppedError(
                f"{identity.name} is stopped because its price is unknown, so the budget cannot be kept: "
                "set its input_price and output_price."
            )
        if self._awaits_first_bill(identity):
            return False
        row = {"name": name, "owner": self._owner, "usd": forecast.likely_cost(tokens)}

        def take(connection: Connection) -> bool:
            self._ledger.take_turns(connection)
            # In this order, a call that ends meanwhile is counted twice and not missed.
            reserved = _reserved(connection)
            spent = connection.execute(select(func.sum(spending.c.usd))).scalar() or 0.0
            if spent >= self._usd:
                raise StoppedError(
                    f"{identity.name} is stopped because this workspace has spent ${spent:.4f} of its budget of "
                    f"${self._usd:g}: raise --budget to go on."
                )
            if spent + reserved >= self._usd:
                return False
            connection.execute(insert(reservations), row | {"expires": time.time() + self._lapse_seconds})
            return True

        return self._ledger.run(take)

    def _awaits_first_bill(self, identity: Identity) -> bool:
        """A model's first call goes alone, since only a bill shows what its calls really cost."""
        forecast, began = self.forecast(identity), self._in_flight[identity.name].values()
        if forecast.bills or not began:
            return False
        return not forecast.has_price or time.monotonic() - min(began) < _FIRST_CALL_SECONDS

    async def _renew(self, name: str) -> None:
        mine = update(reservations).where(reservations.c.name == name)
        while True:
            await asyncio.sleep(self._lapse_seconds / 4)
            with suppress(LedgerError):
                self._ledger.execute(mine.values(expires=time.time() + self._lapse_seconds))


def _reserved(connection: Connection) -> float:
    """What the calls in flight of all processes have reserved. Reservations that have lapsed are removed."""
    held = connection.execute(select(reservations)).all()
    dead = set(filter(processes.is_dead, {row.owner for row in held}))
    lapsed = {row.name for row in held if row.owner in dead or row.expires < time.time()}
    if lapsed:
        connection.execute(delete(reservations).where(reservations.c.name.in_(lapsed)))
    return sum(row.usd for row in held if row.name not in lapsed)
