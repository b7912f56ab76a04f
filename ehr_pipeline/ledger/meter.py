"""The budget and the rate limits, kept in the ledger so that they hold across cells, runs and machines."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial

from sqlalchemy import case

from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.ledger.budget import Budget
from ehr_pipeline.ledger.tables import pace, spending
from ehr_pipeline.models.client import Charge
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.workspace.settings import Settings


class LedgerMeter:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings
        self._budget = None if settings.budget is None else Budget(ledger, settings.budget, settings.claim_seconds)
        insert = ledger.upsert(spending)
        self._spend = insert.on_conflict_do_update(
            index_elements=["model"], set_={"usd": spending.c.usd + insert.excluded.usd}
        )

    @asynccontextmanager
    async def admit(self, identity: Identity, tokens: int) -> AsyncIterator[Charge]:
        async with self._budget.reserve(identity, tokens) if self._budget else nullcontext():
            limits = self._settings.provider(identity.provider)
            wait = max(
                self._book(f"{identity.provider} requests", 1, limits.requests_per_minute),
                self._book(f"{identity.provider} tokens", tokens, limits.tokens_per_minute),
            )
            if wait > 0:
                await asyncio.sleep(wait)
            yield partial(self._charge, identity, tokens)

    def _charge(self, identity: Identity, booked_tokens: int, cost: float | None, tokens: int) -> None:
        if cost:
            self._ledger.execute(self._spend, {"model": identity.name, "usd": cost})
        if self._budget:
            self._budget.forecast(identity).learn(cost, tokens)
        limit = self._settings.provider(identity.provider).tokens_per_minute
        self._book(f"{identity.provider} tokens", tokens - booked_tokens, limit)

    def _book(self, name: str, amount: int, per_minute: float | None) -> float:
        """Book the next free stretch of time that this amount takes at the rate. Gives the seconds until it starts."""
        if not per_minute or not amount:
            return 0.0
        now, seconds = time.time(), 60 * amount / per_minute
        later = case((pace.c.free_at > now, pace.c.free_at), else_=now) + seconds
        statement = self._ledger.upsert(pace).values(name=name, free_at=now + seconds)
        statement = statement.on_conflict_do_update(index_elements=["name"], set_={"free_at": later})
        return self._ledger.rows(statement.returning(pace.c.free_at))[0].free_at - seconds - now
