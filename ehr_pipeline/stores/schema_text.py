"""The notes that follow each store's catalogue in a prompt. Both stores get the same help, and none names any data."""

FILE = "schema.txt"

_MEANING = """\
- A null stop means that a condition, medication or allergy is still active. A null death_date means alive.
- Timestamps are in UTC. The records end in the past, so do not use the clock for "now".
- Names keep their digits, and name is first_name, a space and last_name. gender is 'M' or 'F'.
- encounter_class is in lower case, such as 'wellness', 'ambulatory', 'emergency' or 'inpatient'.
- Codes are text: SNOMED CT for conditions and procedures, RxNorm for medications, LOINC for observations.
- Each code has one description, which may end in a tag such as '(disorder)' or '(finding)'; aliases are its others.
- An observation has a number in value, or else text in value_text. Its encounter_id may be null.
- reason_code is the code of the condition that an encounter, medication or procedure was for."""

GRAPH_NOTES = f"""\
Notes:
- The dialect is Kuzu's Cypher. Write dates as date('2020-01-31') and timestamp('2020-01-31 00:00:00'), and convert
  with CAST(x AS DATE). Match text with lower(x) CONTAINS 'word'. ORDER BY in a WITH needs a LIMIT.
- A concept node is shared by all patients. A patient's record is the edge to it, which holds the record's id, dates
  and values. The edge's encounter_id is the id of an Encounter.
- TREATS and INDICATED_BY link concepts that some record gives as a reason. COMPLICATION_OF points to the cause.
{_MEANING}"""

SQL_NOTES = f"""\
Notes:
- The dialect is PostgreSQL. Write dates as DATE '2020-01-31', and convert with x::date. Match text with
  x ILIKE '%word%'. Round with round(x::numeric, 1).
- patient_id, encounter_id, provider_id and organization_id hold the id of a row in the table of that name.
- concepts has a row for each code, and its kind is 'condition', 'medication', 'observation', 'procedure' or 'allergy'.
- treats and indicated_by link codes that some record gives as a reason. complication_of's condition_code is the cause.
{_MEANING}"""
