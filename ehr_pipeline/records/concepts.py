"""The concepts of an export: each code that its records use, with one description and the others as aliases."""

from ehr_pipeline.records import engine
from ehr_pipeline.records.code_systems import STANDARD
from ehr_pipeline.records.schema import CODED_TABLES, TABLES_WITH_REASONS, no_rows

_PREFIXES = {table: {"": kind} for table, kind in CODED_TABLES.items()}
_PREFIXES |= {table: _PREFIXES.get(table, {}) | {"reason_": "condition"} for table in TABLES_WITH_REASONS}
"""For each table, the prefix of each set of columns that names a concept, with the concept's kind."""


def code_of_text(text: str) -> str:
    """The SQL for the code that a text has in the system `text`."""
    return rf"lower(regexp_replace({text}, '\s\s+', ' ', 'g'))"


def find_shared_codes(db: engine.Connection, rows: dict[str, str], describers: str) -> None:
    """Make the table `shared_codes`: each name that a local code cannot stand for, because it has another too.

    Nothing says whether two names of such a code are one thing, so only case, spacing and punctuation may differ.
    `rows` has a query for each table. As in `concepts_query`, later patients change nothing for earlier ones.
    """
    uses = [
        f"""SELECT patient_id, '{kind}' AS kind, {prefix}code_system AS code_system, {prefix}code AS code,
                   {prefix}description AS description FROM ({rows[table]})"""
        for table, prefixes in _PREFIXES.items()
        for prefix, kind in prefixes.items()
    ]
    db.execute(rf"""
        CREATE TABLE shared_codes AS
        WITH names AS (
            SELECT kind, code_system, code, description, min(turn) AS turn,
                   regexp_extract_all(lower(description), '\pL+|\d+(\.\d+)?|[%+<>#]') AS words
            FROM ({" UNION ALL ".join(uses)}) JOIN {describers} ON id = patient_id
            WHERE code_system NOT IN {[*STANDARD, "text"]} AND description <> code
            GROUP BY kind, code_system, code, description),
        first_names AS (FROM names QUALIFY turn = min(turn) OVER (PARTITION BY kind, code_system, code))
        SELECT DISTINCT kind, code_system, code, names.description
        FROM names JOIN first_names USING (kind, code_system, code) WHERE names.words <> first_names.words""")


def without_shared_codes(table: str, rows: str) -> str:
    """A query for `rows` in which each name of `shared_codes` is its own code, as text with no code is."""
    for prefix, kind in _PREFIXES[table].items():
        system, code, name = (f"{prefix}{column}" for column in ("code_system", "code", "description"))
        rows = f"""
            SELECT r.* REPLACE (if(s.code IS NULL, r.{system}, 'text') AS {system},
                                coalesce({code_of_text("s.description")}, r.{code}) AS {code})
            FROM ({rows}) r LEFT JOIN shared_codes s
            ON s.kind = '{kind}' AND s.code_system = r.{system} AND s.code = r.{code} AND s.description = r.{name}"""
    return rows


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
