"""SQL that gives a CodeableConcept one code and one name: those that say most.

A server lists every coding that is true of a record, in any order: the product and each of its ingredients, the test
and its category. Where no coding can be told to name the whole, the concept's text is its code, since a record with
no code is still found by its name, and a record with the code of a part is another record.
"""

from ehr_pipeline.records.code_systems import STANDARD
from ehr_pipeline.records.readers.fhir.fields import CONCEPT

_NULL_FLAVOURS = r"NullFlavor$|data-absent-reason$|2\.16\.840\.1\.113883\.5\.1008$"
_SNOMED_UNKNOWN = "261665006"
_CLASS_SYSTEMS = r"whocc\.no/atc|ndfrt|med-?rt|mimic-medication-etc|2\.16\.840\.1\.113883\.(6\.(73|345)|3\.26\.1\.5)$"
"""The systems whose codes are classes of drugs: ATC, NDF-RT, MED-RT and ETC."""
_VITAL_SIGNS = ["8716-3", "85353-1", "74728-7"]
"""LOINC's codes for vital signs as a whole, which Epic adds to each of them."""
CATCH_ALLS = [
    *("419199007", "416098002", "414285001", "59037007", "418038007", "420134006", "419511003", "105590001"),
    *("410942007", "373873005", "55607006", "64572001", "404684003", "282291009", "71388002", "74964007"),
]
"""SNOMED's codes that fit any record of their kind, such as "Allergy to drug", "Problem" and "Other"."""
_CATCH_ALL_WORDS = r"other|misc(ellaneous)?( .*)?|.*non-? ?formulary.*|free ?text.*"
_RESULTS = {"10828004": "Positive", "260385009": "Negative", "260373001": "Detected", "260415000": "Not detected"}
"""SNOMED's commonest results, for a coding that has no display."""

MACROS = rf"""
    CREATE MACRO concept_in(json) AS from_json(json, '"{CONCEPT}"');
    CREATE MACRO is_null_flavour(coding) AS
        regexp_matches(coalesce(coding.system, ''), '{_NULL_FLAVOURS}', 'i')
        OR coding.code IS NOT DISTINCT FROM '{_SNOMED_UNKNOWN}';
    CREATE MACRO is_category(coding) AS
        regexp_matches(coalesce(coding.system, ''), '{_CLASS_SYSTEMS}', 'i')
        OR coalesce(coding.code, '') IN {_VITAL_SIGNS};
    -- A code of zeros is none. MIMIC-IV on FHIR writes a drug's name where its code would be.
    CREATE MACRO is_name(coding) AS coalesce(coding.system LIKE '%/mimic-medication-name', false);
    CREATE MACRO is_code(coding) AS
        ltrim(coding.code, '0') <> '' AND NOT (is_null_flavour(coding) OR is_category(coding) OR is_name(coding));

    -- A concept's text, unless it only repeats a null flavour.
    CREATE MACRO text_of(concept) AS CASE WHEN NOT coalesce(list_contains(
        [lower(each.display) FOR each IN concept.coding IF is_null_flavour(each)], lower(concept.text)), false)
        THEN nullif(trim(concept.text), '') END;
    -- The words of a concept whose code is not kept, such as a route or a result.
    CREATE MACRO words_of(concept) AS coalesce(
        [each.display FOR each IN concept.coding IF each.display NOT NULL AND NOT is_null_flavour(each)][1],
        text_of(concept),
        [coalesce((MAP {_RESULTS})[each.code], each.code) FOR each IN concept.coding IF NOT is_null_flavour(each)][1]);

    -- Whether a coding may name only a part of what the text names. Several codes of one system are parts, except in
    -- LOINC, where they are synonyms. One code of RxNorm may be an ingredient, whose name has no strength.
    CREATE MACRO is_part(coding, systems, words) AS coalesce(
        ((coding.code IN {CATCH_ALLS} OR lower(coding.display) SIMILAR TO '{_CATCH_ALL_WORDS}')
         AND lower(words) <> lower(coalesce(coding.display, '')))
        OR length(coalesce(coding.display, '')) < length(words) AND CASE
            WHEN coding.system = 'LOINC' THEN false
            WHEN len([name FOR name IN systems IF name = coding.system]) > 1 THEN true
            WHEN coding.system = 'RxNorm' AND NOT regexp_matches(coalesce(coding.display, ''), '\d')
            THEN regexp_matches(words, '\pL{{4}} ?([-/+]| and ) ?\pL{{4}}')
                 OR (coding.display NOT NULL AND regexp_matches(words, '\d')) END,
        false);
"""

# A standard system comes first, and within a system the fullest name.
_BEST = f"""codes[list_min([
    {{rank: list_position({STANDARD}, each.system), first: list_position(systems, each.system),
      brevity: if(each.system = 'LOINC', 0, -length(each.display)), place: place}}
    FOR each, place IN codes IF NOT is_part(each, systems, words)]).place]"""

_CANDIDATES = """
    SELECT written, concept, text_of(concept) AS words,
           [{system: coalesce(system_name(each.system), 'local'), code: trim(each.code), display: each.display}
            FOR each IN concept.coding IF is_code(each)] AS codes
    FROM (SELECT written, concept_in(written) AS concept FROM (SELECT DISTINCT written FROM uncoded))"""

# A category names a record only if nothing else does.
_CHOICES = f"""
    SELECT written, chosen, coalesce(chosen.display, words, list_min([
               {{is_class: is_category(each), brevity: -length(each.display),
                 name: if(is_name(each), each.code, each.display)}}
               FOR each IN concept.coding IF is_name(each) OR (each.display NOT NULL AND NOT is_null_flavour(each))
           ]).name) AS chosen_name
    FROM (SELECT *, {_BEST} AS chosen
          FROM (SELECT *, [each.system FOR each IN codes] AS systems FROM ({_CANDIDATES})))"""


def with_concept(rows: str, concept: str, prefix: str = "") -> str:
    """The rows, with `code`, `code_system` and `description` from their column `concept`, a CodeableConcept.

    Choosing is slow and records repeat their concepts, so it is done once for each distinct one.
    """
    return f"""
        WITH uncoded AS MATERIALIZED (SELECT * EXCLUDE ({concept}), {concept}::JSON AS written FROM ({rows}))
        SELECT uncoded.* EXCLUDE (written), chosen.code AS {prefix}code, chosen.system AS {prefix}code_system,
               chosen_name AS {prefix}description
        FROM uncoded LEFT JOIN ({_CHOICES}) USING (written)"""
