"""Plans become requests, and stored cells get new keys, which hold nothing just to match an earlier release's."""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from alembic import op
from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    Integer,
    Text,
    bindparam,
    column,
    delete,
    insert,
    select,
    table,
    text,
)

from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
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

_PLANS = table(
    "ehr_plans",
    *map(column, ("model", "approach", "tier", "sample", "repeats")),
    *(column(name, kind) for name, kind in (("judges", JSON), ("selected", JSON), ("from_file", Boolean))),
)
_SIGHTINGS = table("ehr_sightings", column("name"), column("seen", JSON))
_SELECTING = {"--questions", "--category", "--question"}


def upgrade() -> None:
    settings = op.get_context().config.attributes["settings"]  # type: ignore[union-attr]
    _plans_to_requests(op.get_bind(), settings)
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


def _plans_to_requests(ledger: Connection, settings: Settings) -> None:
    """Format 2's planned partitions, races and models' tables become requests."""
    requests = op.create_table(
        "ehr_requests",
        Column("number", Integer, primary_key=True),
        Column("id", Text, nullable=False),
        Column("request", JSON, nullable=False),
    )
    op.create_table(
        "ehr_replays",
        Column("shown", Text, primary_key=True),
        Column("attempt", Integer, primary_key=True, autoincrement=False),
        Column("is_same", Boolean, nullable=False),
    )
    op.create_index("ehr_attempts_in_order", "ehr_attempts", ["contestant", "id"])
    rows = ledger.execute(select(_PLANS)).all()
    seen = {row.name: row.seen for row in ledger.execute(select(_SIGHTINGS))}
    races = [race for name, race in seen.items() if name.startswith("race ") and race]
    in_file = {row.model for row in rows if row.from_file}
    suites = (settings.workspace.read("builds") or {}).get("suites", {})
    for request in (*_of_partitions(rows, races, suites), *(_of_race(race, settings) for race in races)):
        names = (request["model"], *request["judges"])
        request["tables"] = {name: seen[f"table {name}"] for name in names if f"table {name}" in seen}
        request["in_file"] = request["model"] in in_file
        ledger.execute(insert(requests), {"id": _id(request), "request": request})
    op.drop_table("ehr_plans")
    for kind in ("race", "table", "replays"):
        ledger.execute(text("DELETE FROM ehr_sightings WHERE name LIKE :start"), {"start": f"{kind} %"})


def _of_partitions(rows: Any, races: list[dict[str, Any]], suites: dict[str, Any]) -> list[dict[str, Any]]:
    """A request for each set of one model's approaches in a suite that were asked alike, at the same tiers."""
    raced = {
        (each["model"], name, tier): each for each in races for name in each["approaches"] for tier in each["tiers"]
    }
    tiers_of = defaultdict(list)
    for row in rows:
        race = raced.get((row.model, row.approach, row.tier), {})
        selected = defaultdict(list)
        for name, repeats in sorted((row.selected or {}).items()):
            if name not in race.get("questions", ()):
                selected[repeats].append(name)
        asked = [{"selection": {"ids": ids}, "repeats": repeats} for repeats, ids in selected.items()]
        asked += [{"sample": row.sample, "repeats": row.repeats}] if row.sample != 0 else []
        for each in asked:
            tiers_of[json.dumps(each | {"model": row.model, "judges": row.judges}), row.approach].append(row.tier)
    approaches_of = defaultdict(list)
    for (asking, approach), tiers in tiers_of.items():
        suite = "safety" if approach.startswith("assistant") else None
        suite = max((name for name in suites if approach.startswith(name)), key=len, default=suite)
        approaches_of[asking, suite, tuple(sorted(tiers))].append(approach)
    return [
        json.loads(asking) | {"approaches": approaches, "tiers": tiers}
        for (asking, _, tiers), approaches in approaches_of.items()
    ]


def _of_race(race: dict[str, Any], settings: Settings) -> dict[str, Any]:
    request = {name: race[name] for name in ("model", "approaches", "tiers", "margin", "repeats", "judges")}
    if _SELECTING.intersection(race["flags"]):
        return request | {"selection": {"ids": race["questions"]}}
    sample = len(race["questions"]) if "--sample" in race["flags"] else None
    return request | {"sample": sample, "is_plain": settings.of_file.until_decided}


def _id(request: dict[str, Any]) -> str:
    """The id that format 3 gives a request."""
    selection = {"files": [], "categories": [], "ids": [], "twins": False} | request.get("selection", {})
    return digest(request["model"], sorted(request["approaches"]), request["tiers"], selection)[:8]
