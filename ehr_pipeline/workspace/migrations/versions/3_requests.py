"""Plans become requests, and stored cells get new keys, which hold nothing just to match an earlier release's."""

import json
from collections.abc import Callable

from alembic import op
from sqlalchemy import JSON, bindparam, column, delete, select, table, text

from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.migrations import plans
from ehr_pipeline.workspace.settings import Settings

revision = "3"
down_revision = "2"

_MODEL_PARTS = ("model", "revision", "sampling", "endpoint", "weights", "provider's version", "tool prompt")
_TOOL_PROMPTS = "90cd44c9943bec799e210d962750ff3a"
"""The digest of the prompts for models without native tool calling, which formats 1 and 2 left out of their keys."""
_READERS = (
    "c9a512da525661c35b4be3ad9a75241b",
    "e2491f6b7650e7883ca9b675d4347c7c",
    "bba072febb590cf25580c4a950d56bb8",
)
"""What formats 1 and 2 had in place of `keys.KNOWLEDGE`."""


def upgrade() -> None:
    settings = op.get_context().config.attributes["settings"]  # type: ignore[union-attr]
    plans.to_requests(op.get_bind(), settings)
    _rekey(settings)
    _drop_timeouts_among_verdicts()


def _rekey(settings: Settings) -> None:
    ledger = op.get_bind()
    rows = ledger.execute(text("SELECT * FROM ehr_attempts")).all()
    if not rows:
        return
    renamed_graphs, changes = _renaming_of_graphs(settings), []
    for row in rows:
        parts, contestant = json.loads(row.parts), row.contestant
        parts |= renamed_graphs(row.question_id, parts)
        if "sampling" in parts:  # which only a model has
            parts.setdefault("tool prompt", _TOOL_PROMPTS)
            contestant = digest({name: parts[name] for name in _MODEL_PARTS})
        key = digest(parts, row.approach, row.tier, row.repeat)
        changes.append({"id": row.id, "key": key, "contestant": contestant, "parts": json.dumps(parts)})
    change = text("UPDATE ehr_attempts SET key = :key, contestant = :contestant, parts = :parts WHERE id = :id")
    ledger.execute(change, changes)


def _renaming_of_graphs(settings: Settings) -> Callable[[str, keys.Parts], keys.Parts]:
    """Return a function that gives the new `data` part of a cell whose key named the biomedical stores.

    The old names are worked out with today's layout of the graphs. If that has changed, no name matches, and the cell
    is rightly stale.
    """
    from ehr_pipeline.questions.bank import read_bank
    from ehr_pipeline.suites.biomed import data_keys
    from ehr_pipeline.suites.biomed.readers.graphs import facts_of
    from ehr_pipeline.suites.biomed.sources import GRAPHS
    from ehr_pipeline.suites.biomed.store import NOTES, TABLES

    workspace = settings.workspace
    built = next(iter(Manifest.read(workspace).suites.get("biomed", [])), None)
    needed = (*GRAPHS.values(), "biomed_questions")
    if not built or not all((workspace.stores / built.stores[step]).exists() for step in needed):
        return lambda question_id, parts: {}
    files: list[str] = []
    old_names, stores = [], []
    for graph, step in GRAPHS.items():  # the suite may have been built again already, so its stores have new names
        files += [file["digest"] for file in facts_of(built.folder(workspace, step))["files"]]
        old_names.append(f"{graph}-{digest(sorted(files), _READERS)}")
        old = workspace.stores / old_names[-1]
        stores.append(old if old.exists() else built.folder(workspace, step))

    def old_key(*medications: str) -> str:
        return f"knowledge-{digest([*old_names, *medications], TABLES, NOTES)}"

    of_graphs = {old_key(): data_keys.of_stores(workspace, stores)}
    if first := (workspace.read("suites") or {}).get("biomed"):  # format 1 had the patients in every cell's key
        of_graphs[old_key(first["stores"]["patients"])] = of_graphs[old_key()]
    of_patients = {
        old_key(folder.name): data_keys.of_stores(workspace, [*stores, folder])
        for folder in workspace.stores.glob("medications-*")
        if folder.suffix != ".draft"
    }
    questions = read_bank(built.folder(workspace, "biomed_questions")).questions
    about_patients = {each.id for each in questions if data_keys.is_about_patients(each)}

    def renamed(question_id: str, parts: keys.Parts) -> keys.Parts:
        new = of_patients if question_id in about_patients else of_graphs
        return {"data": new[parts["data"]]} if parts.get("data") in new else {}

    return renamed


def _drop_timeouts_among_verdicts() -> None:
    """Format 1 stored a judge's timeout as its verdict, so that the judge was never asked again."""
    ledger, verdicts = op.get_bind(), table("ehr_verdicts", column("key"), column("verdict", JSON))
    timeouts = [
        {"timeout": key}
        for key, verdict in ledger.execute(select(verdicts))
        if (verdict.get("status"), verdict.get("reason")) == ("unscored", "out of time")
    ]
    if timeouts:
        ledger.execute(delete(verdicts).where(verdicts.c.key == bindparam("timeout")), timeouts)
