"""The concepts of an export: each code that its records use, with one description and the others as aliases."""

from ehr_pipeline.records.schema import CODED_TABLES, TABLES_WITH_REASONS, no_rows


def concepts_query(describers: str, ancestry: str | None = None) -> str:
    """A query for the concepts. A code's description is its commonest one, or the first in the alphabet on a tie.

    `describers` names a table of patients (`id`) in groups (`turn`). Only the first group that uses a code then
    describes it, so that reading more patients changes no concept of a smaller tier.
    `ancestry` is a query for `kind`, `code_system`, `code` and `ancestors`, if the export has a hierarchy.
    """
    uses = [
        f"SELECT patient_id, '{kind}' AS kind, code_system, code, description, 1 AS weight FROM {name}"
        for name, kind in CODED_TABLES.items()
    ]
    uses += [
        f"""SELECT patient_id, 'condition', reason_code_system, reason_code,
                   coalesce(reason_description, reason_code), 0
            FROM {name} WHERE reason_code NOT NULL"""
        for name in TABLES_WITH_REASONS
    ]
    ancestry = ancestry or no_rows("concepts")
    return f"""
        WITH counted AS (
            SELECT kind, code_system, code, description, turn, sum(weight) AS uses
            FROM ({" UNION ALL ".join(uses)}) JOIN {describers} ON id = patient_id GROUP BY ALL),
        first_turn AS (FROM counted QUALIFY turn = min(turn) OVER (PARTITION BY kind, code_system, code))
        SELECT kind, code, names[1] AS description, list_sort(names[2:]) AS aliases, code_system, ancestors
        FROM (SELECT kind, code_system, code, list(description ORDER BY uses DESC, description) AS names
              FROM first_turn GROUP BY ALL)
        LEFT JOIN ({ancestry}) USING (kind, code_system, code)
        ORDER BY kind, code, code_system"""
