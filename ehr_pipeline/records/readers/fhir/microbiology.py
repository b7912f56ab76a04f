"""Microbiology, from the tree of observations in which a test has organisms, and an organism has susceptibilities.

A parent may name its children as members or hold them as components, and a child may name its parent as its source.
Each leaf of the tree is one row, which takes from its ancestors what it does not state.
"""

from ehr_pipeline.records.readers.fhir.observations import IS_ORGANISM, IS_SUSCEPTIBILITY

_CULTURE = r"(?i)\bculture\b|(bacteria|organisms?|fungus|yeast|virus|mycobacterium sp) identified|^(organism|isolate)\b"
_NO_ORGANISM = r"(?i)\b(no|not|none|negative|positive|pending|see|normal|abnormal|detected|cancelled)\b|^(\w+ )?growth$"
_GRADES = {
    "susceptible": "S",
    "sensitive": "S",
    "intermediate": "I",
    "resistant": "R",
    "susceptible-dose dependent": "SDD",
    "non-susceptible": "NS",
}

# MIMIC-IV on FHIR spells out the I of its source, which is intermediate, as "Indeterminate".
_GRADE = f"""coalesce(grade, (MAP {_GRADES})[lower(value_text)],
                      CASE WHEN code_system LIKE '%/mimic/%' AND value_text = 'Indeterminate' THEN 'I' END)"""

_IS_TEST = f"""(regexp_matches(description, '{_CULTURE}') OR code_system LIKE '%/mimic-microbiology-test'
                OR regexp_matches(category::VARCHAR, '(?i)microbiology|"MB"|"18725-2"'))
               AND NOT regexp_matches(coalesce(category::VARCHAR, ''), 'survey|social-history')"""

_NODES = rf"""
    SELECT row_number() OVER () AS node, id, is_component, patient_id, encounter_id, date, specimen, no_fact,
           source_file, source_row, hasMember, derivedFrom,
           CASE WHEN {IS_SUSCEPTIBILITY} THEN regexp_replace(description, '(?i) ?\[susceptibility\].*', '') END
               AS antibiotic,
           CASE WHEN antibiotic NOT NULL THEN {_GRADE} END AS susceptibility,
           CASE WHEN {IS_ORGANISM} THEN description
                WHEN antibiotic IS NULL AND (is_coded OR hasMember NOT NULL)
                 AND regexp_matches(description, '{_CULTURE}')
                 AND NOT regexp_matches(value_text, '{_NO_ORGANISM}') THEN value_text END AS organism,
           CASE WHEN antibiotic IS NULL AND ({IS_ORGANISM}) IS NOT TRUE THEN description END AS test,
           nullif(nullif(concat_ws(' ', CASE WHEN value_text IS DISTINCT FROM organism
                                              AND (susceptibility IS NULL OR unit NOT NULL)
                                             THEN concat_ws(' ', trim(value_text), unit) END,
                                   trim(note ->> '$[0].text')), ''), '___') AS comment
    FROM results
    WHERE {IS_ORGANISM} OR {IS_SUSCEPTIBILITY} OR ({_IS_TEST}) OR (only_groups AND description ILIKE '%susceptib%')"""

_ID_IN = "unnest([regexp_extract(name_in(each), '[^:/]+$') FOR each IN {}])".format
_PARENTS = f"""
    SELECT child, min(parent) AS parent FROM (
        SELECT c.node AS child, p.node AS parent
        FROM (SELECT node, patient_id, {_ID_IN("hasMember")} AS id FROM wholes) p JOIN wholes c USING (id, patient_id)
        UNION ALL SELECT c.node, p.node
        FROM (SELECT node, patient_id, {_ID_IN("derivedFrom")} AS id FROM wholes) c JOIN wholes p USING (id, patient_id)
        UNION ALL SELECT c.node, p.node FROM nodes c JOIN wholes p USING (id, patient_id) WHERE c.is_component)
    GROUP BY child"""
_IS_CANCELLED = "coalesce(above.organism, above.comment, '') SIMILAR TO '(?is)(test )?cancelled.*'"
_DEEPEST = 4  # a culture, an isolate, a panel and an antibiotic


def _highest(column: str) -> str:
    return f"arg_max(above.{column}, height) AS {column}"


def _nearest(column: str) -> str:
    return f"arg_min(above.{column}, height) AS {column}"


MICROBIOLOGY = f"""
    WITH RECURSIVE nodes AS MATERIALIZED ({_NODES}),
    wholes AS (FROM nodes WHERE NOT is_component),
    parents AS MATERIALIZED ({_PARENTS}),
    lines AS (
        SELECT node AS leaf, node, 1 AS height FROM nodes WHERE node NOT IN (
            SELECT parent FROM parents JOIN nodes ON node = child WHERE no_fact IS NULL)
        UNION ALL
        SELECT leaf, parent, height + 1 FROM lines JOIN parents ON child = node WHERE height < {_DEEPEST})
    SELECT {", ".join(map(_highest, ("date", "specimen", "encounter_id")))},
           coalesce(arg_max(test, height), 'Susceptibility') AS test,
           {", ".join(map(_nearest, ("patient_id", "organism", "antibiotic", "susceptibility", "comment")))},
           {", ".join(map(_nearest, ("source_file", "source_row")))},
           coalesce(arg_min(no_fact, height), CASE WHEN arg_min({_IS_CANCELLED}, height) THEN 'marked cancelled' END)
               AS left_out
    FROM lines JOIN nodes above USING (node) GROUP BY leaf"""
