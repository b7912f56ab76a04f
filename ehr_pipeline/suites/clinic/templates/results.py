"""Questions about lab results and vital signs."""

from ehr_pipeline.questions.question import Value
from ehr_pipeline.questions.template import NamedRows, Parameters, Template
from ehr_pipeline.suites.clinic.fetches import RESULTS
from ehr_pipeline.suites.clinic.templates.rules import last_value

SINGLE = "test NOT LIKE '%pressure'"
"""The tests that are one number."""

_WORST = """(VALUES ('creatinine', 'highest'), ('potassium', 'highest'), ('lactate', 'highest'), ('INR', 'highest'),
            ('white count', 'highest'), ('total bilirubin', 'highest'), ('A1c', 'highest'), ('LDL', 'highest'),
            ('hemoglobin', 'lowest'), ('platelet count', 'lowest'), ('sodium', 'lowest')) worst(test, extreme)"""
_EXTREME = "if(extreme = 'highest', max(value), min(value))"
_WORST_FIRST = "if(extreme = 'highest', -value, value)"


def _extreme(rows: NamedRows, p: Parameters) -> Value:
    return (max if p["extreme"] == "highest" else min)(row["value"] for row in rows)


def _pressure(rows: NamedRows, p: Parameters) -> Value:
    low, high = sorted(row["value"] for row in rows[:2])
    return f"{high:g}/{low:g}"


TEMPLATES = (
    Template(
        name="last-result",
        form="number",
        wordings=("What was {patient}'s last {test}?", "What's the most recent {test} for {patient}?"),
        gold=f"SELECT patient_id, test, unit, value AS answer, [id] AS ids FROM recent WHERE back = 1 AND {SINGLE}",
        **RESULTS.then(last_value),
    ),
    Template(
        name="last-pressure",
        form="name",
        wordings=("What was {patient}'s last {test}?", "What was {patient}'s {test} when it was last taken?"),
        gold="""
            SELECT patient_id, 'blood pressure' AS test, s.value::INT || '/' || d.value::INT AS answer,
                   [s.id, d.id] AS ids
            FROM recent s JOIN recent d USING (patient_id, date, back)
            WHERE back = 1 AND s.test = 'systolic pressure' AND d.test = 'diastolic pressure' AND s.value > d.value
              AND s.value = s.value::INT AND d.value = d.value::INT""",
        **RESULTS.then(_pressure),
    ),
    Template(
        name="trend",
        form="label",
        choices=("up", "down"),
        wordings=(
            "Has {patient}'s {test} been going up or down over the last three checks?",
            "Which way is {patient}'s {test} trending, going by the last three results?",
        ),
        gold=f"""
            SELECT patient_id, test, if(v[1] > v[3], 'up', 'down') AS answer, ids
            FROM (SELECT patient_id, test, list(value ORDER BY back) AS v, list(id) AS ids FROM recent
                  WHERE {SINGLE} GROUP BY ALL HAVING count(*) = 3)
            WHERE (v[1] - v[2]) * (v[2] - v[3]) > 0 AND abs(v[1] - v[3]) > 0.05 * v[3]""",
        **RESULTS.then(lambda rows, p: "up" if rows[0]["value"] > rows[2]["value"] else "down"),
    ),
    Template(
        name="extreme-of-late",
        form="number",
        wordings=(
            "What's the {extreme} {test} that {patient} has had in {period}?",
            "What was {patient}'s {extreme} {test} in {period}?",
        ),
        gold=f"""
            SELECT patient_id, test, extreme, years, since, any_value(unit) AS unit, {_EXTREME} AS answer,
                   first([id] ORDER BY {_WORST_FIRST}, back) AS ids
            FROM (SELECT *, (as_of - to_years(years))::DATE AS since FROM results, unnest([1, 3]) t(years))
            JOIN {_WORST} USING (test)
            WHERE day >= since - 7 AND patient_id IN (SELECT id FROM subjects WHERE living)
            GROUP BY patient_id, test, extreme, years, since
            HAVING count(value) = count(*) AND count(*) >= 3 AND fits(count(*)) AND min(day) > since + 7""",
        **RESULTS.then(_extreme),
    ),
    Template(
        name="extreme-in-stay",
        form="number",
        wordings=(
            "What was {patient}'s {extreme} {test} during {stay}?",
            "What was the {extreme} {test} for {patient} during {stay}?",
        ),
        gold=f"""
            SELECT patient_id, stay, since, until, test, extreme, any_value(unit) AS unit, {_EXTREME} AS answer,
                   first([id] ORDER BY {_WORST_FIRST}, NOT inside, back) AS ids
            FROM stay_results JOIN {_WORST} USING (test)
            GROUP BY patient_id, stay, since, until, test, extreme
            HAVING count(value) = count(*) AND count(*) >= 3 AND fits(count(*))
               AND list_contains(list(value) FILTER (inside), answer)""",
        **RESULTS.then(_extreme),
    ),
    Template(
        name="result-at-discharge",
        form="number",
        wordings=("What was {patient}'s final {test} before discharge from {stay}?",),
        gold=f"""
            SELECT patient_id, stay, since, until, test, unit, value AS answer, [id] AS ids FROM stay_results
            WHERE {SINGLE} AND test NOT IN ('LDL', 'A1c')
              AND patient_id NOT IN (SELECT id FROM subjects WHERE death_date <= until + 1)
            QUALIFY back = min(back) OVER (PARTITION BY stay_id, test) AND inside AND day >= until - 2""",
        **RESULTS.then(last_value),
    ),
)
