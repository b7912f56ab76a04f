"""Questions about what a patient takes now, and what was ordered in hospital."""

import re

from ehr_pipeline.questions.question import Value
from ehr_pipeline.questions.template import NamedRows, Parameters, Template
from ehr_pipeline.suites.clinic.fetches import ORDERS, STAY_INFUSIONS, STAY_ORDERS, TAKEN
from ehr_pipeline.suites.clinic.templates.rules import YES_OR_NO, first_start, is_recorded, names

LONG_TERM = "is_a(drug, 'class') AND drug NOT IN ('a vasopressor', 'an antibiotic', 'systemic steroids')"
"""The classes that people stay on."""

_STRENGTH = r"([\d.]+) MG (?:\w+ Release )?Oral (?:Tablet|Capsule)"


def _of_the_drug(rows: NamedRows, p: Parameters) -> list[str]:
    return [row["description"] for row in rows if row["concept"] in p["drug_codes"]]


def _strength(rows: NamedRows, p: Parameters) -> Value:
    found = re.search(_STRENGTH, " ".join(_of_the_drug(rows, p)))
    return found[1] if found else None


TEMPLATES = (
    Template(
        name="medication-list",
        form="list",
        wordings=("What is {patient} taking at the moment?", "What's on {patient}'s current med list?"),
        # An injection or an antibiotic that nobody has ended may be a stale entry, and nobody says a very long name.
        gold="""
            SELECT patient_id, list(description) AS answer, list(id) AS ids FROM taken GROUP BY patient_id
            HAVING count(DISTINCT description) > 1
               AND NOT bool_or(description ILIKE '%inject%' OR NOT is_drug(description) OR len(description) > 70
                               OR code IN (SELECT code FROM members WHERE term = 'an antibiotic'))""",
        **TAKEN.then(names),
    ),
    Template(
        name="taking-class",
        form="list",
        wordings=("Is {patient} on {drug}, and if so which?",),
        gold=f"""
            SELECT patient_id, drug, list(description) AS answer, list(id) AS ids FROM orders SEMI JOIN taken USING (id)
            WHERE {LONG_TERM} GROUP BY ALL HAVING bool_and(sure)
            UNION ALL
            SELECT DISTINCT patient_id, drug, [], [] FROM taken, (SELECT DISTINCT drug FROM orders WHERE sure)
            WHERE {LONG_TERM} AND (patient_id, drug) NOT IN (SELECT (patient_id, term) FROM traces)""",
        **TAKEN.then(_of_the_drug),
    ),
    Template(
        name="strength",
        form="number",
        wordings=("What strength of {drug} is {patient} on, in mg?", "What strength is {patient}'s {drug}, in mg?"),
        gold=f"""
            SELECT patient_id, drug, 'mg' AS unit, list(id) AS ids,
                   try_cast(regexp_extract(min(description), '{_STRENGTH}', 1) AS DOUBLE) AS answer
            FROM orders SEMI JOIN taken USING (id) WHERE is_a(drug, 'drug') GROUP BY patient_id, drug
            HAVING bool_and(sure AND description NOT LIKE '% / %') AND count(DISTINCT code) = 1""",
        **TAKEN.then(_strength),
    ),
    Template(
        name="first-prescribed",
        form="date",
        wordings=("When was {patient} first prescribed {drug}?", "When did we first start {patient} on {drug}?"),
        gold="""
            SELECT patient_id, drug, min(start) AS answer, [arg_min(id, (start, id))] AS ids FROM orders
            WHERE is_a(drug, 'drug') AND patient_id IN (SELECT id FROM subjects WHERE medication_history IS NULL)
            GROUP BY ALL HAVING bool_and(sure AND dated AND date_precision IS NULL)""",
        **ORDERS.then(first_start),
    ),
    Template(
        name="iv-antibiotics",
        form="list",
        wordings=(
            "Which IV antibiotics was {patient} on during {stay}?",
            "What antibiotics were ordered IV for {patient} during {stay}?",
        ),
        gold="""
            SELECT patient_id, stay, stay_id, since, until, drug, list(description) AS answer, list(id) AS ids
            FROM stay_orders WHERE drug = 'an antibiotic' AND coalesce(route, 'IV') = 'IV' GROUP BY ALL
            HAVING bool_and(inside AND route NOT NULL AND description NOT LIKE '*%')
               AND count(DISTINCT description) = count(DISTINCT lower(description)[:6])""",
        **STAY_INFUSIONS.then(names),
    ),
    Template(
        name="dose-in-stay",
        form="number",
        wordings=("What dose of {drug} was {patient} on during {stay}, in mg?",),
        gold="""
            SELECT patient_id, stay, stay_id, since, until, drug, 'mg' AS unit, min(dose) AS answer, list(id) AS ids
            FROM stay_orders WHERE is_a(drug, 'drug') GROUP BY ALL
            HAVING bool_and(inside AND coalesce(dose > 0 AND dose_unit = 'mg', false)) AND min(dose) = max(dose)""",
        **STAY_ORDERS.then(lambda rows, p: rows[0]["dose"]),
    ),
    Template(
        name="class-in-stay",
        form="label",
        choices=YES_OR_NO,
        wordings=("Was {patient} on {drug} at any point during {stay}?",),
        gold="""
            SELECT s.patient_id, s.stay, stay_id, s.since, s.until, drug, if(count(id) > 0, 'yes', 'no') AS answer,
                   list(id) AS ids
            FROM named_stays s CROSS JOIN (SELECT DISTINCT drug FROM stay_orders WHERE inside AND route NOT NULL)
            LEFT JOIN stay_orders USING (stay_id, drug)
            WHERE drug IN ('a vasopressor', 'systemic steroids', 'a diuretic', 'a beta blocker', 'a PPI')
              AND stay_id IN (SELECT stay_id FROM stay_orders WHERE inside)
            GROUP BY ALL HAVING count(id) = 0 OR bool_or(inside)""",
        **STAY_ORDERS.then(is_recorded),
    ),
)
