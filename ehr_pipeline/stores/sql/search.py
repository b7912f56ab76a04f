"""Full-text search of a tier's records, driven by the words of a question."""

import re

from ehr_pipeline.records.schema import CODED_TABLES
from ehr_pipeline.stores.replies import Row
from ehr_pipeline.stores.sql.store import Sql

_ANY_WORD = "replace(plainto_tsquery('english', %(words)s)::text, '&', '|')::tsquery"
_CONCEPTS = 20
"""A search with no patient reads the records of so many best-matching concepts."""

_CODED = """
    SELECT r.id, '{kind}' AS kind, r.code, r.description, r.patient_id, r.encounter_id, {columns}, c.rank
    FROM matched c, LATERAL (SELECT * FROM {table} WHERE code = c.code AND {scope} LIMIT %(each)s) r
    WHERE c.kind = '{kind}'"""
_SPAN = "r.start::date AS start, r.stop::date AS stop, NULL AS value"
_READING = "r.date::date AS start, NULL::date AS stop, concat_ws(' ', r.value, r.value_text, r.unit) AS value"

_VISITS = """
    SELECT e.id, 'visit', e.encounter_class, e.description, e.patient_id, e.id, e.start::date, NULL, d.name,
           ts_rank(document, asked.query, 1)
    FROM asked, encounters e LEFT JOIN providers d ON d.id = e.provider_id,
         to_tsvector('english', concat_ws(' ', 'visit clinician', encounter_class, description, reason_description))
             AS document
    WHERE e.patient_id = %(patient)s AND document @@ asked.query"""

# A record's score falls with each newer one of its concept, so that one frequent test does not fill the prompt.
_SEARCH = """
    WITH asked AS (SELECT {any_word} AS query),
    matched AS (
        SELECT kind, code, ts_rank(document, query, 1) + (code = ANY (%(codes)s))::int * 0.05 AS rank
        FROM asked, concepts, to_tsvector('english', kind || ' ' || description) AS document
        WHERE document @@ query OR code = ANY (%(codes)s) ORDER BY rank DESC, kind, code LIMIT %(concepts)s)
    SELECT found.*, p.name AS patient_name FROM ({parts}) found JOIN patients p ON p.id = patient_id
    ORDER BY rank / sqrt(row_number() OVER (PARTITION BY kind, code ORDER BY start DESC, found.id)) DESC, found.id
    LIMIT %(limit)s"""


def search(sql: Sql, words: str, patient_id: str | None, limit: int) -> list[Row]:
    """The records that share any word with the text, the best first: one patient's, or else anyone's."""
    scope = "patient_id = %(patient)s" if patient_id else "true"
    parts = [
        _CODED.format(kind=kind, table=table, scope=scope, columns=_READING if kind == "observation" else _SPAN)
        for table, kind in CODED_TABLES.items()
    ]
    query = _SEARCH.format(any_word=_ANY_WORD, parts=" UNION ALL ".join(parts + [_VISITS] * bool(patient_id)))
    bounds = {"concepts": None, "each": None} if patient_id else {"concepts": _CONCEPTS, "each": limit}
    codes = re.findall(r"\d[\d-]*\d", words)
    return sql.query(query, words=words.replace("\0", ""), codes=codes, patient=patient_id, limit=limit, **bounds)
