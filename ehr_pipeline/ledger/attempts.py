"""Reading and adding the ledger's entries."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, bindparam, case, delete, func, insert, or_, select, update

from ehr_pipeline.ledger import tables, transcripts
from ehr_pipeline.ledger.database import Database
from ehr_pipeline.ledger.transcripts import Transcript

_BATCH = 500

# A withdrawn attempt is kept as it was, and is read as an error.
_STATUS = case((tables.attempts.c.withdrawn.is_(None), tables.attempts.c.status), else_="error")
_DETAIL = func.coalesce(tables.attempts.c.withdrawn, tables.attempts.c.detail)

# Built once, since every cell runs them.
_ADD_ATTEMPT = insert(tables.attempts).returning(tables.attempts.c.id)
_ADD_TRANSCRIPT = insert(tables.transcripts)
_END_CLAIM = delete(tables.claims).where(tables.claims.c.key == bindparam("key"))
_LAST_FINISHED = select(func.max(tables.attempts.c.id)).where(
    tables.attempts.c.key == bindparam("key"), _STATUS != "error"
)


class Attempt(NamedTuple):
    """One try at a cell."""

    id: int
    key: str
    contestant: str
    """The hash of the model's share of the key, whatever the approach: `Standing.model_hash`."""
    model: str
    approach: str
    tier: int
    question_id: str
    repeat: int
    status: str
    answer: str | None
    reply_digest: str | None
    detail: str | None
    revision: str
    version: str | None
    cost_usd: float | None
    finished: float
    parts: str
    """JSON, like `tallies`. Most readers need neither, so they are left unparsed."""
    tallies: str


class Ledger(Database):
    def add(self, attempt: Attempt, transcript: Transcript) -> None:
        """The attempt, its transcript and the end of its claim, all at once."""
        values = {name: storable(value) for name, value in attempt._asdict().items() if name != "id"}
        packed = transcripts.pack(transcript)

        def write(connection: Connection) -> None:
            added = connection.execute(_ADD_ATTEMPT, values).scalar_one()
            connection.execute(_ADD_TRANSCRIPT, {"attempt": added, "zlib_json": packed})
            connection.execute(_END_CLAIM, {"key": attempt.key})

        self.run(write)

    def attempts(self, model_hash: str | None = None, /, **equal: object) -> list[Attempt]:
        """The oldest first. Those of the same `model_hash` under another name count as the `model`'s."""
        columns = tables.attempts.c
        tests = {name: columns[name] == value for name, value in equal.items()}
        if model_hash:
            tests["model"] = or_(tests["model"], columns.contestant == model_hash)
        fields = {name: columns[name] for name in Attempt._fields} | {"status": _STATUS, "detail": _DETAIL}
        query = select(*fields.values()).where(*tests.values())
        return sorted(map(Attempt._make, self.rows(query)))

    def counts(self) -> tuple[int, ...]:
        """How many attempts, withdrawn attempts and verdicts there are. Each only grows, so any change shows here."""
        verdicts = select(func.count()).select_from(tables.verdicts).scalar_subquery()
        return tuple(self.rows(select(func.count(), func.count(tables.attempts.c.withdrawn), verdicts))[0])

    def last_finished(self, key: str) -> int:
        return self.rows(_LAST_FINISHED, {"key": key})[0][0] or 0

    def last_version(self, model_hash: str) -> str | None:
        """The version that the provider reported in the latest finished attempt of this model."""
        columns = tables.attempts.c
        is_its = (columns.contestant == model_hash) & columns.version.is_not(None) & (_STATUS != "error")
        latest = self.rows(select(columns.version).where(is_its).order_by(columns.id.desc()).limit(1))
        return latest[0].version if latest else None

    def transcripts(self, attempts: Iterable[int]) -> Iterator[tuple[int, Transcript]]:
        """Transcripts to show. In place of a damaged one is a message that says so."""
        for attempt, transcript in self.transcripts_or_none(attempts):
            yield attempt, transcript or transcripts.in_place_of_damaged()

    def transcripts_or_none(self, attempts: Iterable[int]) -> Iterator[tuple[int, Transcript | None]]:
        """Each attempt's transcript, or None where it is damaged."""
        column, wanted = tables.transcripts.c.attempt, list(attempts)
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            packed = dict(self.rows(select(column, transcripts.PACKED).where(column.in_(batch))))
            for attempt in batch:
                yield attempt, transcripts.unpack(packed.get(attempt))

    def withdraw(self, attempt: int, reason: str) -> None:
        """Keep a finished attempt, but have it read as an error from now on, so that its cell is asked again."""
        self.execute(update(tables.attempts).filter_by(id=attempt).values(withdrawn=reason))

    def grades(self, attempts: Iterable[int]) -> dict[tuple[int, str], dict[str, Any]]:
        return {
            (attempt, basis): grade for attempt, basis, grade in self._among(tables.scores, "attempt", list(attempts))
        }

    def add_grades(self, grades: dict[tuple[int, str], dict[str, Any]]) -> None:
        rows = [{"attempt": attempt, "basis": basis, "grade": grade} for (attempt, basis), grade in grades.items()]
        self._add_new(tables.scores, rows)

    def verdicts(self, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
        return {key: verdict for key, _, verdict in self._among(tables.verdicts, "key", list(keys))}

    def add_verdict(self, key: str, judge: str, verdict: dict[str, Any]) -> None:
        """The first verdict stands."""
        self._add_new(tables.verdicts, [{"key": key, "judge": judge, "verdict": verdict}])

    def replays(self, shown: str) -> dict[int, bool]:
        """By attempt, whether its model would be shown the same under this key."""
        query = select(tables.replays.c.attempt, tables.replays.c.is_same).filter_by(shown=shown)
        return dict(self.rows(query))

    def add_replays(self, replays: dict[tuple[int, str], bool]) -> None:
        rows = [{"attempt": attempt, "shown": shown, "is_same": same} for (attempt, shown), same in replays.items()]
        self._add_new(tables.replays, rows)

    def requests(self) -> list[dict[str, Any]]:
        """The requests that runs have stored, the oldest first."""
        return [row.request for row in self.rows(select(tables.requests).order_by(tables.requests.c.number))]

    def change_requests(self, added: dict[str, dict[str, Any]], dropped: Iterable[str] = ()) -> None:
        """Drop some requests and add others, by their ids, all at once. An added one takes the place of its id."""

        def write(connection: Connection) -> None:
            self.take_turns(connection)
            connection.execute(delete(tables.requests).where(tables.requests.c.id.in_([*dropped, *added])))
            for name, request in added.items():
                connection.execute(insert(tables.requests), {"id": name, "request": request})

        self.run(write)

    def forgotten(self) -> set[str]:
        """The models whose cells are hidden."""
        return {row.model for row in self.rows(select(tables.forgotten))}

    def forget(self, model: str) -> None:
        self._add_new(tables.forgotten, [{"model": model}])

    def bring_back(self, model: str) -> None:
        self.execute(delete(tables.forgotten).filter_by(model=model))

    def seen(self, name: str) -> dict[str, Any]:
        """What was last seen of a model or a server."""
        return next((seen for _, seen in self._among(tables.sightings, "name", [name])), {})

    def set_seen(self, name: str, seen: dict[str, Any]) -> None:
        statement = self.upsert(tables.sightings).values(name=name, seen=seen)
        self.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"seen": seen}))

    def spent(self) -> float:
        """US dollars, over every call ever made from this ledger."""
        return self.rows(select(func.sum(tables.spending.c.usd)))[0][0] or 0.0

    def _add_new(self, table: Table, rows: list[dict[str, Any]]) -> None:
        """Insert the rows whose keys the table lacks."""
        if rows:
            self.execute(self.upsert(table).on_conflict_do_nothing(), rows)

    def _among(self, table: Table, column: str, values: list[Any]) -> Iterator[Any]:
        for start in range(0, len(values), _BATCH):
            yield from self.rows(select(table).where(table.c[column].in_(values[start : start + _BATCH])))


def storable(value: object) -> object:
    """A model can write NUL and half a surrogate pair, which databases and Polars refuse. A transcript keeps them."""
    return value.encode(errors="replace").decode().replace("\0", "?") if isinstance(value, str) else value
