"""The budget and the rate limits, kept in the ledger so that they hold across cells, runs and machines."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import case

from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.ledger.tables import pace, spending
from ehr_pipeline.models import gateway
from ehr_pipeline.models.client import Charge
from ehr_pipeline.models.faults import StoppedError
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.settings import Settings


class LedgerMeter:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings
        self._unpriced: set[str] = set()
        insert = ledger.upsert(spending)
        self._spend = insert.on_conflict_do_update(
            index_elements=["model"], set_={"usd": spending.c.usd + insert.excluded.usd}
        )

    @asynccontextmanager
    async def admit(self, identity: Identity, tokens: int, seconds: float) -> AsyncIterator[Charge]:
        self._check_budget(identity)
        limits = self._settings.provider(identity.provider)
        wait = max(
            self._reserve(f"{identity.provider} requests", 1, limits.requests_per_minute),
            self._reserve(f"{identity.provider} tokens", tokens, limits.tokens_per_minute),
        )
        if wait > 0:
            await asyncio.sleep(wait)
            self._check_budget(identity)
        yield lambda cost, used: self._charge(identity, cost, used - tokens)

    def _charge(self, identity: Identity, cost: float | None, extra_tokens: int) -> None:
        if cost is None:
            self._unpriced.add(identity.name)
        elif cost:
            self._ledger.run(lambda connection: connection.execute(self._spend, {"model": identity.name, "usd": cost}))
        limit = self._settings.provider(identity.provider).tokens_per_minute
        self._reserve(f"{identity.provider} tokens", extra_tokens, limit)

    def _check_budget(self, identity: Identity) -> None:
        budget = self._settings.budget
        if budget is None or gateway.price(identity, 1, 1) == 0:
            return
        if identity.name in self._unpriced:
            raise StoppedError(
                f"{identity.name} is stopped because its price is unknown, so the budget cannot be kept: "
                "set its input_price and output_price."
            )
        if (spent := self._ledger.spent()) >= budget:
            raise StoppedError(
                f"{identity.name} is stopped because this workspace has spent ${spent:.4f} of its budget of "
                f"${budget:g}: raise --budget to go on."
            )

    def _reserve(self, name: str, amount: int, per_minute: float | None) -> float:
        """Book the next free stretch of time that this amount takes at the rate. Gives the seconds until it starts."""
        if not per_minute or not amount:
            return 0.0
        now, seconds = time.time(), 60 * amount / per_minute
        later = case((pace.c.free_at > now, pace.c.free_at), else_=now) + seconds
        statement = self._ledger.upsert(pace).values(name=name, free_at=now + seconds)
        statement = statement.on_conflict_do_update(index_elements=["name"], set_={"free_at": later}).returning(
            pace.c.free_at
        )
        return self._ledger.run(lambda connection: connection.execute(statement).scalar_one()) - seconds - now
