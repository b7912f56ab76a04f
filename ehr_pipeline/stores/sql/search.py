"""Full-text search of a tier's records, driven by the words of a question."""

import re

from ehr_pipeline.records.schema import CODED_TABLES, FACTS
from ehr_pipeline.stores.replies import Row
from ehr_pipeline.stores.sql.load import NOTE_WORDS
from ehr_pipeline.stores.sql.store import Sql

_ANY_WORD = "replace(plainto_tsquery('english', %(words)s)::text, '&', '|')::tsquery"
_CONCEPTS = 20
"""How many of the best-matching concepts a search with no patient reads the records of."""
_NOTES = 3
"""How many of the best-matching notes a search gives passages of."""

_CODED = """
    SELECT r.id, '{kind}' AS kind, r.concept AS key, r.code, r.description, r.patient_id, r.encounter_id,
           {columns}, r.code_system, r.date_precision, {details}, c.rank
    FROM matched c, LATERAL (SELECT * FROM {table} WHERE concept = c.concept AND {scope} LIMIT %(each)s) r
    WHERE c.kind = '{kind}'"""
_SPAN = "r.start::timestamp AS start, r.stop::timestamp AS stop, NULL AS value"
_READING = "r.date AS start, NULL::timestamp AS stop, concat_ws(' ', r.value, r.value_text, r.unit) AS value"

_DETAILS = {"status": "text", "stop_precision": "text", "doubt": "text", "dose": "float"}
_DETAILS |= dict.fromkeys(("dose_unit", "route", "frequency"), "text")
"""The columns that only some kinds of record have, with their types."""

_VISITS = """
    SELECT e.id, 'visit', e.encounter_class, e.encounter_class, e.description, e.patient_id, e.id,
           e.start, e.stop, d.name, NULL, e.date_precision, {details}, ts_rank(document, asked.query, 1)
    FROM asked, encounters e LEFT JOIN providers d ON d.id = e.provider_id,
         to_tsvector('english', concat_ws(
             ' ', 'visit clinician', CASE WHEN encounter_class = 'inpatient' THEN 'hospital stay' END,
             encounter_class, description, reason_description)) AS document
    WHERE e.patient_id = %(patient)s AND document @@ asked.query"""

_CULTURES = """
    SELECT m.id, 'microbiology', name, name, name, m.patient_id, m.encounter_id, m.date, NULL,
           concat_ws('; ', organism, coalesce(antibiotic || ' ' || susceptibility, comment)),
           'text', m.date_precision, {details}, ts_rank(document, asked.query, 1)
    FROM asked, microbiology m, concat_ws(', ', specimen, test) AS name,
         to_tsvector('english', concat_ws(' ', 'microbiology culture', name, organism, antibiotic)) AS document
    WHERE m.patient_id = %(patient)s AND document @@ asked.query"""

# A record's score falls with each newer one of its concept, so that one frequent test does not fill the prompt.
_SEARCH = """
    WITH asked AS (SELECT {any_word} AS query),
    matched AS (
        SELECT kind, concept, ts_rank(document, query, 1) + (code = ANY (%(codes)s))::int * 0.05 AS rank
        FROM asked, concepts, to_tsvector('english', kind || ' ' || description) AS document
        WHERE document @@ query OR code = ANY (%(codes)s) ORDER BY rank DESC, kind, concept LIMIT %(concepts)s)
    SELECT found.*, p.name AS patient_name FROM ({parts}) found JOIN patients p ON p.id = patient_id
    ORDER BY rank / sqrt(row_number() OVER (PARTITION BY kind, key ORDER BY start DESC NULLS LAST, found.id)) DESC,
             found.id
    LIMIT %(limit)s"""

_PASSAGES = f"""
    WITH asked AS (SELECT {_ANY_WORD} AS query),
    best AS (SELECT notes.*, ts_rank({NOTE_WORDS}, query, 1) AS rank FROM asked, notes
             WHERE patient_id = %(patient)s AND {NOTE_WORDS} @@ query ORDER BY rank DESC, id LIMIT {_NOTES})
    SELECT id, patient_id, encounter_id, date, title,
           ts_headline('english', left(text, 100000), query, 'MaxFragments=3, StartSel="", StopSel=""') AS text
    FROM asked, best ORDER BY rank DESC, id"""


def search(sql: Sql, words: str, patient_id: str | None, limit: int) -> list[Row]:
    """The records that share any word with the text, the best first: one patient's, or else anyone's."""
    scope = "patient_id = %(patient)s" if patient_id else "true"
    parts = [
        _CODED.format(
            kind=kind,
            table=table,
            scope=scope,
            columns=_READING if kind == "observation" else _SPAN,
            details=_details(table),
        )
        for table, kind in CODED_TABLES.items()
    ]
    if patient_id:
        parts += [_VISITS.format(details=_details("encounters")), _CULTURES.format(details=_details("microbiology"))]
    query = _SEARCH.format(any_word=_ANY_WORD, parts=" UNION ALL ".join(parts))
    bounds = {"concepts": None, "each": None} if patient_id else {"concepts": _CONCEPTS, "each": limit}
    words = words.replace("\0", "")
    codes = re.findall(r"[\w.-]*\d(?:[\w.-]*\w)?", words)
    return sql.query(query, words=words, codes=codes, patient=patient_id, limit=limit, **bounds)


def _details(table: str) -> str:
    return ", ".join(
        f"r.{name}" if name in FACTS[table] else f"NULL::{kind} AS {name}" for name, kind in _DETAILS.items()
    )


def search_notes(sql: Sql, words: str, patient_id: str) -> list[Row]:
    """The patient's notes that best match the text, each cut to its matching passages."""
    return sql.query(_PASSAGES, words=words.replace("\0", ""), patient=patient_id)
