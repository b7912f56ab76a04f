"""Our facts as Dagster's metadata."""

from typing import Any

import dagster as dg

_LONGEST_VALUE = 200


def made(version: str, **facts: Any) -> dg.MaterializeResult:
    return dg.MaterializeResult(data_version=dg.DataVersion(version), metadata=shown(facts))


def shown(facts: dict[str, Any]) -> dict[str, Any]:
    """A list of rows becomes a table, whose values the UI shows as text and never interprets as Markdown."""
    return {name: _table(value) if _is_rows(value) else value for name, value in facts.items()}


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _table(rows: list[dict[str, Any]]) -> dg.MetadataValue:
    records = [dg.TableRecord({name: str(value)[:_LONGEST_VALUE] for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records)
