"""What templates need of the data, and the sentences that real records make them add."""

from ehr_pipeline.questions.labs import LABS
from ehr_pipeline.questions.template import Caveat, Need

CONDITIONS = Need("the data has no conditions", "FROM conditions")
MEDICATIONS = Need("the data has no medications", "FROM medications")
PROCEDURES = Need("the data has no procedures", "FROM procedures")
ALLERGIES = Need("the data has no allergies", "FROM allergies")
ENCOUNTERS = Need("the data has no encounters", "FROM encounters")
MEASUREMENTS = Need("the data has no numeric observations", "FROM observations JOIN labs ON lab = code")
BIRTH_DATES = Need("the data has no dates of birth", "FROM people WHERE birth_date NOT NULL")
CITIES = Need("the data does not say where patients live", "FROM people WHERE city NOT NULL")
PROVIDERS = Need("no encounter has a provider", "FROM encounters WHERE provider_id NOT NULL")
ORGANIZATIONS = Need(
    "encounters are not at two or more organizations",
    "SELECT true FROM encounters HAVING count(DISTINCT organization_id) > 1",
)
EMERGENCIES = Need("the data has no emergency visits", "FROM encounters WHERE encounter_class = 'emergency'")
STAYS = Need("the data has no hospital stays", "FROM encounters WHERE encounter_class = 'inpatient'")
ICU_STAYS = Need(
    "the data has no ICU stays within hospital stays",
    "FROM encounters WHERE encounter_class = 'icu' AND part_of NOT NULL",
)
REASONS = Need("no medication says what it was for", "FROM medications WHERE reason_code NOT NULL")
CALENDAR = Need("each patient's dates are shifted on their own", "SELECT true WHERE NOT has_shifted_dates()")

_GOING_ON = "FROM {table} WHERE status = 'active'"
CURRENT_CONDITIONS = Need("no condition is known to be active", _GOING_ON.format(table="conditions"))
CURRENT_MEDICATIONS = Need("no medication is known to be active", _GOING_ON.format(table="medications"))


def lab(*loincs: str) -> Need:
    """The need for at least one of these labs, under its LOINC code or under its name."""
    names = " or ".join(f"{LABS[code].name} in {LABS[code].unit}" for code in loincs)
    return Need(
        f"the data has no {names}", f"FROM observations JOIN labs ON lab = code WHERE stands_for IN {list(loincs)}"
    )


EXACT_CODE = Caveat(
    "Go by the code as given, and by no other for the same condition.",
    "SELECT true FROM conditions HAVING count(DISTINCT code_system) > 1",
)
EXACT_DRUG = Caveat(
    "Go by the code or name as given, and by no other for the same drug.",
    "FROM medications WHERE code_system <> 'RxNorm'",
)
ORDERS = Caveat(
    "An order counts, whether or not the drug was administered.", "FROM medications WHERE setting = 'inpatient'"
)
EACH_CODE = Caveat(
    "Count each code of each system, and each name that has no code, on its own.",
    "FROM concepts WHERE kind IN ('condition', 'medication') AND code_system NOT IN ('SNOMED', 'RxNorm')",
)
BORROWED_DATES = Caveat(
    "A record with no date of its own has the date on which its encounter started.",
    """SELECT id FROM conditions WHERE date_precision = 'encounter'
       UNION ALL SELECT id FROM medications WHERE date_precision = 'encounter'""",
)
ENDED = Caveat(
    "Leave out what is known to have ended, even if it has no stop date.",
    """FROM (SELECT patient_id, status, stop FROM conditions UNION ALL SELECT patient_id, status, stop FROM medications)
       JOIN people ON id = patient_id WHERE living AND status = 'ended' AND stop IS NULL""",
)
FLUIDS = Caveat(
    "Count every medication record, even one of a fluid or a flush.", "FROM medications WHERE NOT is_drug(description)"
)
REPORTED = Caveat(
    "A drug that was only reported as taken, such as a home medication, counts as prescribed at the encounter and on "
    "the date of its record.",
    "FROM medications WHERE setting = 'reported'",
)
NO_FINDINGS = "Leave out conditions tagged (finding), (situation) or (person)."
NO_TAGS = Caveat(
    "Count every condition in the records, even a symptom or a social circumstance.",
    "SELECT true FROM conditions HAVING bool_and(clinical(description))",
    instead_of=NO_FINDINGS,
)
ONE_UNIT = Caveat("Leave out a patient whose latest value has {another_unit}.")
