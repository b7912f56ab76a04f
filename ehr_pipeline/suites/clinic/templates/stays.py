"""Questions about hospital stays, emergency visits and cultures."""

from ehr_pipeline.questions.question import Value
from ehr_pipeline.questions.template import NamedRows, Parameters, Template
from ehr_pipeline.suites.clinic import fetches
from ehr_pipeline.suites.clinic.templates.rules import YES_OR_NO, how_many, is_recorded, last_start, yes_or_no
from ehr_pipeline.suites.ehr.lookups import days

HAS_A_REASON = "reason NOT ILIKE '%history of%' AND clinical(reason)"


def length(rows: NamedRows, p: Parameters) -> Value:
    return days(rows[0]["start"], rows[0]["stop"])


def _readmitted(rows: NamedRows, p: Parameters) -> Value:
    return yes_or_no(any(1 <= days(p["discharged"], row["start"]) <= 30 for row in rows))


STAYS = (
    Template(
        name="last-admission",
        form="date",
        wordings=("When was {patient} last admitted?", "What date did {patient}'s most recent hospital stay begin?"),
        gold="SELECT patient_id, admitted AS answer, [id] AS ids FROM admissions WHERE back = 1",
        **fetches.STAYS.then(last_start),
    ),
    Template(
        name="admitted-for",
        form="name",
        wordings=("What was the main diagnosis for {patient} on {stay}?", "What was {patient} in for on {stay}?"),
        gold=f"""
            SELECT s.patient_id, stay, since, until, reason AS answer, [id] AS ids
            FROM named_stays s JOIN admissions ON id = stay_id WHERE {HAS_A_REASON}""",
        **fetches.STAYS.then(lambda rows, p: rows[0]["reason"]),
    ),
    Template(
        name="admissions",
        form="count",
        wordings=("How many times has {patient} been admitted?", "How many hospital admissions has {patient} had?"),
        gold="SELECT patient_id, count(*) AS answer, list(id) AS ids FROM admissions GROUP BY ALL",
        **fetches.STAYS.then(how_many),
    ),
    Template(
        name="readmitted",
        form="label",
        choices=YES_OR_NO,
        wordings=("Was {patient} readmitted within 30 days of discharge from {stay}?",),
        gold="""
            SELECT s.patient_id, stay, until AS discharged, if(admitted - until <= 30, 'yes', 'no') AS answer,
                   [stay_id, id] AS ids
            FROM named_stays s ASOF JOIN admissions a ON a.patient_id = s.patient_id AND until < admitted
            WHERE admitted - until NOT IN (30, 31)""",
        **fetches.STAYS.then(_readmitted),
    ),
    Template(
        name="diagnosis-in-stay",
        form="label",
        choices=YES_OR_NO,
        wordings=("Was {patient} diagnosed with {condition} during {stay}?",),
        gold="""
            SELECT s.patient_id, stay, stay_id, since, until, a.condition, if(count(id) > 0, 'yes', 'no') AS answer,
                   list(id) AS ids
            FROM named_stays s CROSS JOIN (SELECT DISTINCT condition FROM diagnoses WHERE sure) a
            LEFT JOIN diagnoses d ON d.patient_id = s.patient_id AND d.condition = a.condition
                 AND (encounter_id = stay_id OR NOT dated OR start BETWEEN since - 14 AND until)
            WHERE is_a(a.condition, 'acute') AND stay_id IN (SELECT encounter_id FROM conditions)
              AND (s.patient_id, a.condition) NOT IN (SELECT (patient_id, term) FROM mentions)
            GROUP BY ALL HAVING count(id) = 0 OR bool_or(sure AND encounter_id = stay_id)""",
        **fetches.STAY_DIAGNOSES.then(is_recorded),
    ),
    Template(
        name="icu-stay",
        form="count",
        wordings=("How many days was {patient} in the ICU during {stay}?",),
        # Only where the hours, rounded to days, say the same as the dates.
        gold="""
            SELECT s.patient_id, stay, since, until, stop::DATE - start::DATE AS answer, [stay_id, id] AS ids
            FROM named_stays s JOIN encounters e ON e.patient_id = s.patient_id AND encounter_class = 'icu'
                 AND (part_of = stay_id OR start::DATE BETWEEN since - 1 AND until)
            QUALIFY count(*) OVER (PARTITION BY stay_id) = 1 AND dated AND start::DATE BETWEEN since AND until
                AND answer = round(epoch(stop - start) / 86400) AND answer > 0""",
        **fetches.ICU_STAYS.then(length),
    ),
    Template(
        name="emergency-visits",
        form="count",
        wordings=("How many times has {patient} been to the ED in {period}?",),
        gold="""
            SELECT patient_id, years, since, count_if(start >= since) AS answer, list(id) FILTER (start >= since) AS ids
            FROM (SELECT e.*, as_of, years, (as_of - to_years(years))::DATE AS since
                  FROM encounters e JOIN subjects s ON s.id = patient_id, unnest([1, 3]) t(years)
                  WHERE encounter_class = 'emergency' AND living)
            GROUP BY ALL HAVING bool_and(dated AND abs(start::DATE - since) > 7 AND start::DATE <= as_of)
               AND count(DISTINCT start::DATE) = count(*) AND fits(count(*))""",
        **fetches.EMERGENCIES.then(how_many),
    ),
)

_VAGUE = "cancel|mixed|flora|gram |positive|presumptive|non-|#|/"

CULTURE_DAYS = f"""
    (SELECT patient_id, site, day, list(DISTINCT organism) FILTER (organism NOT NULL) AS grew, list(id) AS ids
     FROM cultures GROUP BY ALL
     HAVING fits(count(*)) AND bool_and(coalesce(NOT regexp_matches(lower(organism), '{_VAGUE}'), true))
        AND (grew NOT NULL OR bool_and(coalesce(comment ILIKE 'no growth%', false))))"""
"""The days on which a site's cultures grew named organisms, or plainly nothing."""

TESTED = f"""
    (SELECT patient_id, site, day, organism, antibiotic, len(grew) AS organisms, list(id) AS ids,
            CASE list(DISTINCT susceptibility) WHEN ['S'] THEN 'sensitive' WHEN ['R'] THEN 'resistant' END AS answer
     FROM cultures JOIN {CULTURE_DAYS} USING (patient_id, site, day) WHERE antibiotic NOT NULL
     GROUP BY patient_id, site, day, organism, antibiotic, organisms)"""
SUSCEPTIBILITIES = ("sensitive", "resistant")


def susceptibility(rows: NamedRows, p: Parameters) -> Value:
    tested = {(row.get("organism"), row.get("antibiotic")): row.get("susceptibility") for row in rows}
    return {"S": "sensitive", "R": "resistant"}[str(tested[p["organism"], p["antibiotic"]])]


CULTURES = (
    Template(
        name="what-grew",
        form="list",
        wordings=("Did anything grow in {patient}'s {site} culture from {day}, and if so what?",),
        gold=f"""
            SELECT patient_id, site, day, day AS since, day AS until, coalesce(grew, []) AS answer, ids
            FROM {CULTURE_DAYS}""",
        **fetches.CULTURES.then(lambda rows, p: [row["organism"] for row in rows if row.get("organism")]),
    ),
    Template(
        name="susceptibility",
        form="label",
        choices=SUSCEPTIBILITIES,
        wordings=("Was the {organism} in {patient}'s {site} on {day} sensitive or resistant to {antibiotic}?",),
        gold=f"SELECT * EXCLUDE (organisms), day AS since, day AS until FROM {TESTED}",
        **fetches.CULTURES.then(susceptibility),
    ),
)
