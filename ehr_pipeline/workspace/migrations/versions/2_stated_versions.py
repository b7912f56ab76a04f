"""Keys hold stated versions of the code, where format 1 held hashes of source files.

Its cells stay done, apart from those that it stored wrongly. Reservations of the budget and forgotten models are new.
"""

import json

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, Text, bindparam, select, text, true

from ehr_pipeline.ledger import tables, transcripts
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.migrations.format_1_faults import reason_to_withdraw
from ehr_pipeline.workspace.settings import Settings

revision = "2"
down_revision = "1"

_DRUG_TABLE = "7cb837a0f19cedd4c11eed7d65d3cbf5"
_GATE_SOURCES = (
    "8f2f85acd4a91d0db906f1728eb57941",
    "3f63eb1cc94af890a96a66d1ab90fecf",
    "9b3799e69b1a3c101647b5916929f797",
    "560a99be83dcf2125aaa8df1ab27a4c3",
    "0bc093ae9824e9a1cb1f0a7c3341cf78",
    "48cd7671effbba8a83eefbec72fd77c7",
    "4e5f0557513e5ef350648e94befbda8e",
    "b4845c2ece79c926b71e8f50bb5ca0e9",
)
"""The gate's source files in the last release of format 1. Version 1 of the assistant is that code."""


def upgrade() -> None:
    settings = op.get_context().config.attributes["settings"]  # type: ignore[union-attr]
    op.add_column("ehr_plans", Column("selected", JSON))
    op.add_column("ehr_plans", Column("narrowed", Boolean, nullable=False, server_default=true()))
    op.add_column("ehr_attempts", Column("withdrawn", Text))
    op.create_table(
        "ehr_reservations",
        Column("name", Text, primary_key=True),
        Column("owner", Text, nullable=False),
        Column("usd", Double, nullable=False),
        Column("expires", Double, nullable=False),
    )
    op.create_table("ehr_forgotten", Column("model", Text, primary_key=True))
    _withdraw(settings)
    _rekey([None, *(folder.name for folder in settings.workspace.stores.glob("drugs-*"))])


def _withdraw(settings: Settings) -> None:
    """Mark the attempts that format 1 stored wrongly. One whose transcript is damaged is judged by the rest."""
    ledger = op.get_bind()
    finished = text("SELECT id, approach, status, detail, parts, tallies FROM ehr_attempts WHERE status <> 'error'")
    stored = select(transcripts.PACKED).where(tables.transcripts.c.attempt == bindparam("id"))
    for row in ledger.execute(finished).all():
        packed = ledger.execute(stored, {"id": row.id}).scalar()
        if reason := reason_to_withdraw(row, transcripts.unpack(packed) or transcripts.in_place_of_damaged(), settings):
            change = text("UPDATE ehr_attempts SET withdrawn = :reason WHERE id = :id")
            ledger.execute(change, {"reason": reason, "id": row.id})


def _rekey(drug_graphs: list[str | None]) -> None:
    """Give new keys to the cells that had source files in theirs: the reference control's and the assistant's."""
    gates = {digest(1, (_DRUG_TABLE, _GATE_SOURCES, graph)): digest(1, _DRUG_TABLE, graph) for graph in drug_graphs}
    ledger = op.get_bind()
    for row in ledger.execute(text("SELECT id, approach, tier, repeat, parts FROM ehr_attempts")).all():
        before = json.loads(row.parts)
        parts = dict(before)
        if "solution" in parts:
            parts["solution"] = digest(1)
        if parts.get("tools") in gates:
            parts["tools"] = gates[parts["tools"]]
        if parts != before:
            key = digest(parts, row.approach, row.tier, row.repeat)
            change = text("UPDATE ehr_attempts SET key = :key, parts = :parts WHERE id = :id")
            ledger.execute(change, {"key": key, "parts": json.dumps(parts), "id": row.id})
