"""SQL for FHIR's data types: references, statuses, names and times."""

from ehr_pipeline.records.readers.fhir.codings import with_concept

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
    CREATE TABLE known_names (resourceType VARCHAR, known_as VARCHAR, target VARCHAR);
    CREATE MACRO names_of(kind) AS TABLE SELECT known_as, target FROM known_names WHERE resourceType = kind;

    CREATE MACRO has_code(concepts, wanted) AS coalesce(list_contains(
        [lower(coding.code) FOR coding IN flatten([each.coding FOR each IN concepts])]
        || [lower(each.text) FOR each IN concepts], wanted), false);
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

    -- Versions are ordered by the instant, whatever clock each was written with.
    CREATE MACRO updated(meta) AS try_cast(meta.lastUpdated AS TIMESTAMPTZ);
    CREATE MACRO numeral(number) AS regexp_replace(number, '[.]0$', '');
    CREATE MACRO date_in(words) AS nullif(regexp_extract(trim(words), '^[12]\d{{3}}(-\d\d){{0,2}}$'), '');
"""

OWNER = "source_file, source_row, patient_id, name_in(encounter) AS encounter_id"
"""The columns that say whose a record is and where it was found."""


def disowned(status: str, *words: str) -> str:
    """SQL for the reason to leave a resource out: its status is one of these words, or says that it is an error.

    FHIR also forbids taking a resource at face value if it has a modifier extension that the reader does not know.
    """
    return f"""CASE WHEN {status} IN {["entered-in-error", *words]} THEN 'marked ' || {status}
                    WHEN len([each FOR each IN modifierExtension IF each.valueBoolean IS DISTINCT FROM 'false']) > 0
                    THEN 'with an extension that changes their meaning' END"""


def coded(rows: str) -> str:
    """A query's records, with the id of their encounter and the code of their `concept`."""
    return with_concept(resolved(rows, encounter_id="Encounter"), "concept")


def resolved(rows: str, **kinds: str) -> str:
    """The rows, with the name in each given column replaced by the id of the resource of that type which has it.

    A name that leads nowhere stays, to be counted as such. These are joins because DuckDB may run a subquery that
    takes a reference apart as a cross product.
    """
    for column, kind in kinds.items():
        rows = f"""SELECT * EXCLUDE (known_as, target) REPLACE (coalesce(target, {column}) AS {column})
                   FROM ({rows}) LEFT JOIN names_of('{kind}') ON known_as = {column}"""
    return rows


NO_PROBLEM = disowned("problem_status(verificationStatus)", "refuted", "differential")
"""SQL for the reason why a Condition or an AllergyIntolerance is no fact."""

REASON = """coalesce(reasonCode[1],
                     [each.code FOR each IN contained IF '#' || each.id = reasonReference[1].reference][1]
            )::JSON AS stated_reason,
            name_in(reasonReference[1]) AS reason_id"""
"""The columns of a resource that `with_reason` needs."""


def with_reason(rows: str) -> str:
    """The rows, with the code, system and description of the reason that they state, or of the Condition they name."""
    conditions = f"SELECT id AS reason_id, patient_id, code AS named_reason FROM Condition WHERE {NO_PROBLEM} IS NULL"
    reasons = f"""
        SELECT *, coalesce(stated_reason, named_reason) AS reason
        FROM ({resolved(rows, reason_id="Condition")}) LEFT JOIN ({conditions}) USING (reason_id, patient_id)"""
    return with_concept(reasons, "reason", "reason_")
