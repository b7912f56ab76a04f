"""SQL for FHIR's data types: references, codeable concepts, names and attachments."""

from ehr_pipeline.records.code_systems import STANDARD

_PROBLEM_STATUSES = """active recurrence relapse inactive remission resolved
    unconfirmed provisional differential confirmed refuted entered.in.error"""

MACROS = rf"""
    -- All ways to refer to a resource come down to a name: Type/id, a URN, or system|value for an identifier.
    CREATE MACRO url_name(url) AS CASE
        WHEN contains(url, '?') THEN
            regexp_replace(try(url_decode(regexp_extract(url, '[?&]identifier=([^&]*)', 1))), '^([^|]*)$', '|\1')
        WHEN contains(url, '://') OR contains(url, '/_history/') THEN
            regexp_extract(regexp_replace(url, '/_history/.*', ''), '[^/]*/[^/]*$')
        ELSE url END;
    CREATE MACRO name_in(reference) AS CASE
        WHEN reference.reference NOT NULL THEN url_name(reference.reference)
        ELSE coalesce(reference.identifier.system, '') || '|' || reference.identifier.value END;

    -- A coding that only says "unknown" is none, nor is a code of zeros.
    CREATE MACRO is_code(coding) AS
        ltrim(coding.code, '0') <> '' AND coalesce(coding.system, '') NOT IN (
            'http://terminology.hl7.org/CodeSystem/v3-NullFlavor',
            'http://terminology.hl7.org/CodeSystem/data-absent-reason');
    CREATE MACRO best_coding(codings) AS CASE
        WHEN len(codings) = 1 THEN CASE WHEN is_code(codings[1]) THEN codings[1] END
        WHEN len(codings) > 1 THEN codings[list_min([
            {{rank: list_position({STANDARD}, system_name(each.system)), place: place}}
            FOR each, place IN codings IF is_code(each)]).place] END;
    CREATE MACRO words_of(concept) AS coalesce(concept.coding[1].display, concept.text, concept.coding[1].code);
    CREATE MACRO status_in(concept) AS lower(coalesce(concept.coding[1].code, concept.text));
    -- FHIR's word for a problem's status may stand in any coding, beside a hospital's own, or in the text.
    CREATE MACRO problem_status(json) AS replace(nullif(regexp_extract(
        lower(json), '(?:^|")({"|".join(_PROBLEM_STATUSES.split())})(?:$|")', 1), ''), ' ', '-');

    CREATE MACRO usual_name(names) AS list_min([
        {{rank: list_position(['official', 'usual', 'current'], coalesce(each.use, 'current')), place: place,
          first: each.given[1], last: coalesce(each.family, CASE WHEN each.given IS NULL THEN each.text END)}}
        FOR each, place IN from_json(names, '[{{"use": "VARCHAR", "given": ["VARCHAR"], "family": "VARCHAR",
                                                "text": "VARCHAR"}}]')]);
    CREATE MACRO usual_address(addresses) AS [each FOR each IN addresses IF each.use IS DISTINCT FROM 'old'][1];

    -- An attachment's text. What is not UTF-8 is taken for Latin-1.
    CREATE MACRO is_text(media_type) AS regexp_matches(coalesce(media_type, ''), '^(text/plain|.*html|$)', 'i');
    CREATE MACRO base64_bytes(data) AS coalesce(
        try(from_base64(data)), try(from_base64(regexp_replace(data, '\s', '', 'g'))));
    CREATE MACRO decoded(bytes) AS coalesce(
        try(decode(bytes)),
        array_to_string([chr(('0x' || pair)::INTEGER) FOR pair IN regexp_extract_all(hex(bytes), '..')], ''));
    CREATE MACRO without_tags(html) AS replace(replace(replace(replace(replace(
        regexp_replace(regexp_replace(html, '(?is)<(style|script)\b.*?</(style|script)>|<br\b[^>]*>|</(p|div|li|tr)>',
                                      chr(10), 'g'), '</?[A-Za-z!][^>]*>', ' ', 'g'),
        '&nbsp;', ' '), '&lt;', '<'), '&gt;', '>'), '&quot;', '"'), '&amp;', '&');
"""


def with_concept(rows: str, concept: str, prefix: str = "") -> str:
    """The rows, with `code`, `code_system` and `description` from their column `concept`, a CodeableConcept."""
    return f"""
        SELECT * EXCLUDE (coding, {concept}), trim(coding.code) AS {prefix}code,
               system_name(coding.system) AS {prefix}code_system,
               coalesce(coding.display, {concept}.text,
                        [each.display FOR each IN {concept}.coding IF each.display NOT NULL
                         AND (each.code IS NULL OR is_code(each))][1]) AS {prefix}description
        FROM (SELECT *, best_coding({concept}.coding) AS coding FROM ({rows}))"""


def resolved(rows: str, **kinds: str) -> str:
    """The rows, with the name in each given column replaced by the id of the resource of that type which has it.

    A name that leads nowhere stays, to be counted as such. These are joins because DuckDB may run a subquery that
    takes a reference apart as a cross product.
    """
    for column, kind in kinds.items():
        rows = f"""SELECT * EXCLUDE (known_as, target) REPLACE (coalesce(target, {column}) AS {column})
                   FROM ({rows}) LEFT JOIN names_of_{kind} ON known_as = {column}"""
    return rows


REASON = """coalesce(reasonCode[1],
                     [each.code FOR each IN contained IF '#' || each.id = reasonReference[1].reference][1])
                AS stated_reason,
            name_in(reasonReference[1]) AS reason_id"""
"""The columns of a resource that `with_reason` needs."""


def with_reason(rows: str) -> str:
    """The rows, with the code, system and description of the reason that they state, or of the Condition they name."""
    conditions = """
        SELECT id AS reason_id, patient_id, code AS named_reason FROM Condition
        WHERE coalesce(problem_status(verificationStatus), '') NOT IN ('entered-in-error', 'refuted')"""
    reasons = f"""
        SELECT *, coalesce(stated_reason, named_reason) AS reason
        FROM ({resolved(rows, reason_id="Condition")}) LEFT JOIN ({conditions}) USING (reason_id, patient_id)"""
    return with_concept(reasons, "reason", "reason_")
