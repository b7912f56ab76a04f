"""Keys hold stated versions of the code, where format 1 held hashes of source files. Its cells stay done."""

import json

from alembic import op
from sqlalchemy import text

from ehr_pipeline.content import digest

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
    workspace = op.get_context().config.attributes["settings"].workspace  # type: ignore[union-attr]
    _rekey([None, *(folder.name for folder in workspace.stores.glob("drugs-*"))])


def _rekey(drug_graphs: list[str | None]) -> None:
    """The reference control's cells, and the assistant's, were the ones with source files in their keys."""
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
