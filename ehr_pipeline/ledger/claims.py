"""Claims, so that two runs never both pay for one thing. A claim lapses when its owner dies or stops renewing it."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, bindparam, delete, select, update

from ehr_pipeline.ledger.database import Database, LedgerError
from ehr_pipeline.ledger.tables import claims
from ehr_pipeline.workspace import processes


class Claims:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self._seconds = database, seconds
        self._owner = f"{processes.own_name()} {uuid.uuid4().hex}"
        self._insert = database.upsert(claims).on_conflict_do_nothing().returning(claims.c.key)
        self._delete = delete(claims).where(claims.c.key == bindparam("claimed"), claims.c.owner == bindparam("holder"))
        self._at_work: set[str] = set()
        self._closed = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()

    @contextmanager
    def working_on(self, key: str) -> Iterator[bool]:
        """Whether the claim was won. One that a failed try of ours has left behind is won again by the next try."""
        if key in self._at_work or not self.take(key):
            yield False
            return
        self._at_work.add(key)
        try:
            yield True
        finally:
            self._at_work.discard(key)

    def take(self, key: str) -> bool:
        def attempt(connection: Connection) -> bool:
            mine = {"key": key, "owner": self._owner, "expires": time.time() + self._seconds}
            if connection.execute(self._insert, mine).first():
                return True
            held = connection.execute(select(claims).where(claims.c.key == key)).first()
            if held and (held.expires < time.time() or processes.is_dead(held.owner.rpartition(" ")[0])):
                connection.execute(self._delete, {"claimed": key, "holder": held.owner})
                return bool(connection.execute(self._insert, mine).first())
            return held is not None and held.owner == self._owner

        return self._database.run(attempt)

    def release(self, key: str) -> None:
        self._database.execute(self._delete, {"claimed": key, "holder": self._owner})

    def close(self) -> None:
        self._closed.set()
        self._renewer.join()
        with suppress(LedgerError):
            self._database.execute(delete(claims).where(claims.c.owner == self._owner))

    def _renew(self) -> None:
        mine = update(claims).where(claims.c.owner == self._owner)
        while not self._closed.wait(self._seconds / 4):
            with suppress(LedgerError):
                self._database.execute(mine.values(expires=time.time() + self._seconds))
