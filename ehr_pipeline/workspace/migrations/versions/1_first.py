"""The first format."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "ehr_attempts",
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
        Index("ehr_attempts_by_key", "key"),
        Index("ehr_attempts_by_model", "model", "approach", "tier"),
        Index("ehr_attempts_by_contestant", "contestant", "approach", "tier"),
    )
    op.create_table(
        "ehr_transcripts",
        Column("attempt", Integer, primary_key=True, autoincrement=False),
        Column("zlib_json", LargeBinary, nullable=False),
    )
    op.create_table(
        "ehr_scores",
        Column("attempt", Integer, primary_key=True, autoincrement=False),
        Column("basis", Text, primary_key=True),
        Column("grade", JSON, nullable=False),
    )
    op.create_table(
        "ehr_verdicts",
        Column("key", Text, primary_key=True),
        Column("judge", Text, nullable=False),
        Column("verdict", JSON, nullable=False),
    )
    op.create_table(
        "ehr_plans",
        Column("model", Text, primary_key=True),
        Column("approach", Text, primary_key=True),
        Column("tier", Integer, primary_key=True, autoincrement=False),
        Column("sample", Integer),
        Column("repeats", Integer, nullable=False),
        Column("judges", JSON, nullable=False),
        Column("from_file", Boolean, nullable=False),
    )
    op.create_table("ehr_sightings", Column("name", Text, primary_key=True), Column("seen", JSON, nullable=False))
    op.create_table(
        "ehr_claims",
        Column("key", Text, primary_key=True),
        Column("owner", Text, nullable=False),
        Column("expires", Double, nullable=False),
    )
    op.create_table("ehr_spending", Column("model", Text, primary_key=True), Column("usd", Double, nullable=False))
    op.create_table("ehr_pace", Column("name", Text, primary_key=True), Column("free_at", Double, nullable=False))
