"""The notes that follow each store's catalogue in a prompt. Both stores get the same help, and none names a record.

The dialect and "now" are not here: the query tool's description and the toolbox's instructions say them.
"""

from typing import TYPE_CHECKING

from ehr_pipeline.records import absence

if TYPE_CHECKING:  # listing the tools imports this module, and must import no engine
    from ehr_pipeline.records.tiers import Tier

FILE = "schema.txt"

_GRAPH = """\
Notes:
- A property with no type is a STRING, even a numeric id or code.
- Write dates as date('2020-01-31') and timestamp('2020-01-31 00:00:00'), and convert \
with CAST(x AS DATE). Match text with lower(x) CONTAINS 'word'. ORDER BY in a WITH needs a LIMIT.
- All patients share a concept node. A record is the edge to it, whose encounter_id is an Encounter's id.
- TREATS and INDICATED_BY link concepts that some record gives as a reason. COMPLICATION_OF points to the cause.
- Kuzu can lose rows where a property that may be null is compared with a value from WITH. Test it first: \
m.encounter_id IS NOT NULL AND m.encounter_id = visit."""

_SQL = """\
Notes:
- A column with no type is text, even a numeric id or code.
- Write dates as DATE '2020-01-31', and convert with x::date. Match text with \
x ILIKE '%word%'. Round with round(x::numeric, 1).
- A concept's kind is 'condition', 'medication', 'observation', 'procedure' or 'allergy'.
- treats and indicated_by link concepts that some record gives as a reason. \
complication_of's condition_concept is the cause."""

_MEANINGS = {
    "patients": """\
- Names, dates and encounter_id may be null.
- vital_status is 'living' or 'deceased'. gender is 'M', 'F' or another word in upper case.""",
    "last_name": "- name is 'first_name last_name'.",
    "status": "- status is 'active', 'ended' or 'unknown'. Go by it, not by stop.",
    "stop_precision": "- stop_precision says the same of stop as date_precision does of start.",
    "doubt": "- doubt, where it is not null, says why a record may not be true.",
    "birth_precision": "- Where birth_precision is 'or earlier', the age is over 89 and hidden.",
    "setting": "- A medication whose setting is 'inpatient' is an order that ended with its stay.",
    **{
        column: f"- {column}, if not null, says why the patient's {table} are absent or partial."
        for table, column in absence.HISTORIES.items()
    },
    "date_precision": """\
- date_precision is null where a start or date is exact, 'encounter' where it is the encounter's, \
or says how vague it is.""",
    "encounters": "- encounter_class is one of: {classes}. A hospital stay is an 'inpatient' encounter.",
    "part_of": "- part_of is the id of the encounter that another lies within.",
    "concepts": """\
- concept is code_system|code. The systems: {systems}.{text_codes}
- Concepts may share a description, which may end in a tag such as '(disorder)' or '(finding)'. aliases are \
other names.""",
    "ancestors": "- ancestors are the broader concepts that a concept is a kind of, each as system|code|name.",
    "observations": """\
- An observation has a number in value, text such as '<5' in value_text, or neither. Units may differ within a concept.\
""",
    "reason_concept": "- reason_concept is the condition that a record was for.",
    "dose": "- dose is in dose_unit, and is null where the source gives no single number.",
    "microbiology": """\
- Microbiology has a row for each test of a specimen, organism found and antibiotic tried on it. susceptibility is as \
the laboratory wrote it, such as 'S', 'I' or 'R'.""",
}
"""What a table or a column means. It is said only of a tier that has values there."""

_TEXT_CODES = " In the system 'text', the code is the description in lower case."

NOTES = (_GRAPH, _SQL, _MEANINGS, _TEXT_CODES)
"""All that a tier's notes are made from."""


def graph_notes(tier: "Tier") -> str:
    return f"{_GRAPH}\n{_meaning(tier)}"


def sql_notes(tier: "Tier") -> str:
    return f"{_SQL}\n{_meaning(tier)}"


def _meaning(tier: "Tier") -> str:
    notes = "\n".join(note for name, note in _MEANINGS.items() if tier.has(name))
    systems = sorted({system for of_kind in tier.code_systems.values() for system in of_kind})
    return notes.format(
        classes=", ".join(tier.encounter_classes),
        systems=", ".join(systems),
        text_codes=_TEXT_CODES if "text" in systems else "",
    )
