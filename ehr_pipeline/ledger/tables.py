"""The ledger's tables. A change here needs a migration, and a test compares the two."""

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

METADATA = MetaData()

attempts = Table(
    "ehr_attempts",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False),
    Column("contestant", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("approach", Text, nullable=False),
    Column("tier", Integer, nullable=False),
    Column("question_id", Text, nullable=False),
    Column("repeat", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("answer", Text),
    Column("reply_digest", Text),
    Column("detail", Text),
    Column("revision", Text, nullable=False),
    Column("version", Text),
    Column("cost_usd", Double),
    Column("finished", Double, nullable=False),
    Column("parts", Text, nullable=False),
    Column("tallies", Text, nullable=False),
    Column("withdrawn", Text),  # why a finished attempt no longer counts, and its cell is asked again
    Index("ehr_attempts_by_key", "key"),
    Index("ehr_attempts_by_model", "model", "approach", "tier"),
    Index("ehr_attempts_by_contestant", "contestant", "approach", "tier"),
    Index("ehr_attempts_in_order", "contestant", "id"),
)

transcripts = Table(
    "ehr_transcripts",
    METADATA,
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("zlib_json", LargeBinary, nullable=False),
)

scores = Table(
    "ehr_scores",
    METADATA,
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("basis", Text, primary_key=True),
    Column("grade", JSON, nullable=False),
)

verdicts = Table(
    "ehr_verdicts",
    METADATA,
    Column("key", Text, primary_key=True),
    Column("judge", Text, nullable=False),
    Column("verdict", JSON, nullable=False),
)

replays = Table(
    "ehr_replays",
    METADATA,
    Column("shown", Text, primary_key=True),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("is_same", Boolean, nullable=False),
)

requests = Table(
    "ehr_requests",
    METADATA,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("request", JSON, nullable=False),
)

sightings = Table(
    "ehr_sightings", METADATA, Column("name", Text, primary_key=True), Column("seen", JSON, nullable=False)
)

claims = Table(
    "ehr_claims",
    METADATA,
    Column("key", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("expires", Double, nullable=False),
)

spending = Table(
    "ehr_spending", METADATA, Column("model", Text, primary_key=True), Column("usd", Double, nullable=False)
)

reservations = Table(
    "ehr_reservations",
    METADATA,
    Column("name", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("usd", Double, nullable=False),
    Column("expires", Double, nullable=False),
)

forgotten = Table("ehr_forgotten", METADATA, Column("model", Text, primary_key=True))

pace = Table("ehr_pace", METADATA, Column("name", Text, primary_key=True), Column("free_at", Double, nullable=False))
