"""The files of questions on a user's database: in our layout, or in BIRD's or Spider's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ehr_pipeline.questions import own
from ehr_pipeline.questions.own import Entry
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, suggestion

_OTHER_NAMES = {"question_id": "id", "gold_sql": "sql", "query": "sql", "evidence": "hint"}


def read(paths: list[Path], db_id: str | None, likely_ids: list[str], setting: str) -> list[Entry]:
    """The checked entries of these files.

    Of a file on several databases, only the entries on `db_id` are read, or else those on one of `likely_ids`.
    """
    entries = [entry for path in paths for entry in own.rows_of(path)]
    named = sorted({str(entry.fields["db_id"]) for entry in entries if "db_id" in entry.fields})
    if db_id is None and len(named) > 1:
        db_id = next((name for name in likely_ids if name in named), None)
        if db_id is None:
            raise EhrError(
                f"{paths[0]} has questions on {len(named)} databases. Name yours in {setting}.db_id. "
                + suggestion(likely_ids[0], named)
            )
    if db_id is not None and named and db_id not in named:
        raise EhrError(f"{setting}.db_id: {paths[0]} has no question on {db_id!r}. {suggestion(db_id, named)}")
    ours = [entry for entry in entries if db_id is None or str(entry.fields.get("db_id", db_id)) == db_id]
    if not ours:
        raise EhrError(f"{paths[0]} holds no question. Write one under its header.")
    return own.checked(_in_our_layout(ours))


def _in_our_layout(entries: list[Entry]) -> Iterator[Entry]:
    """The entries, with BIRD's and Spider's fields under our names.

    Spider asks a few questions twice, which are kept once, and most in two wordings, which count as one template.
    """
    seen = set()
    for entry in entries:
        fields: dict[str, Any] = dict(entry.fields)
        if "db_id" in fields and "query" in fields:
            fields.pop("sql", None)  # Spider's parse of the query
            if (asked := (fields.get("question"), fields["query"])) in seen:
                continue
            seen.add(asked)
            fields = {"ordered": "as the query", "template": f"sql-{digest(fields['query'])[:8]}"} | fields
        elif "db_id" in fields:  # BIRD compares rows as a set
            fields.setdefault("repeats", "no")
        for theirs, name in _OTHER_NAMES.items():
            if theirs in fields and name not in fields:
                fields[name] = fields.pop(theirs)
        if "hint" in fields and "question" in fields:
            fields["question"] = f"{fields['question']}\n\nHint: {fields['hint']}"
        if "difficulty" in fields:
            fields.setdefault("category", fields["difficulty"])
        yield Entry(entry.place, fields)
