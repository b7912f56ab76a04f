"""Questions whose chief obstacle is a clinical word: a class, a brand, an abbreviation or a lay term."""

from ehr_pipeline.suites.clinic.template import Template, each
from ehr_pipeline.suites.clinic.templates import parts
from ehr_pipeline.suites.clinic.value_sets import SETS

_LISTED = ("heart_failure", "afib", "stroke", "heart_attack", "diabetes", "copd", "vte", "cancer")
_PLAIN_NAMES = {name: SETS[name].terms[0] for name in _LISTED}

TEMPLATES = (
    Template(
        name="drugs-of-class",
        category="words",
        form="list",
        wordings=("Is {patient} on {a_drug_class}? Name every one, or say none.",),
        rule=f"{parts.NOW} {parts.GENERIC}",
        over=each(drug_class=(*parts.LONG_TERM, "anticoagulant", "nsaid", "antiplatelet")),
        reads="drug_class",
        gold="""
            SELECT n, list(drug) AS answer, joined(ids) AS ids
            FROM asked JOIN fills USING (patient_id, drug_class) WHERE is_running GROUP BY n""",
        solve=lambda chart, p: chart.taking(p["drug_class"]),
    ),
    Template(
        name="pressure-drugs",
        category="words",
        form="list",
        wordings=(
            "Of what {patient} takes now, which drugs are {a_ras_blocker}, {a_beta_blocker}, {a_diuretic} or "
            "{a_calcium_blocker}?",
        ),
        rule=f"{parts.NOW} {parts.GENERIC}",
        reads=" ".join(parts.FOR_PRESSURE),
        gold=f"""
            SELECT n, list(drug) AS answer, joined(ids) AS ids FROM asked JOIN fills USING (patient_id)
            WHERE is_running AND drug_class IN {parts.FOR_PRESSURE} GROUP BY n""",
        solve=lambda chart, p: chart.taking(*parts.FOR_PRESSURE),
    ),
    Template(
        name="bleeding-drugs",
        category="words",
        form="list",
        wordings=(
            "Before a biopsy: which current drugs of {patient} are {a_anticoagulant}, {a_antiplatelet}, {a_nsaid} or "
            "{a_ssri}?",
        ),
        rule=f"{parts.NOW} {parts.GENERIC}",
        reads="anticoagulant antiplatelet nsaid ssri",
        gold="""
            SELECT n, list(drug) AS answer, joined(ids) AS ids FROM asked JOIN fills USING (patient_id)
            WHERE is_running AND drug_class IN ('anticoagulant', 'antiplatelet', 'nsaid', 'ssri') GROUP BY n""",
        solve=lambda chart, p: chart.taking("anticoagulant", "antiplatelet", "nsaid", "ssri"),
    ),
    Template(
        name="past-history",
        category="words",
        form="list",
        wordings=("Which of these has {patient} had: " + "; ".join(f"{{{name}}}" for name in _LISTED) + "?",),
        rule=parts.EVER,
        reads=" ".join(_LISTED),
        gold=f"""
            SELECT n, list(MAP {_PLAIN_NAMES}[condition]) AS answer, joined(diagnosis_ids) AS ids
            FROM asked JOIN diagnoses USING (patient_id) WHERE condition IN {_LISTED} GROUP BY n""",
        solve=lambda chart, p: [plain for name, plain in _PLAIN_NAMES.items() if chart.has(name)],
    ),
    Template(
        name="brand-first-taken",
        category="words",
        form="date",
        wordings=("When did {patient} first go on {drug}, under any name?",),
        over=each(
            drug=("warfarin", "apixaban", "atorvastatin", "lisinopril", "furosemide", "sertraline", "omeprazole")
        ),
        reads="drug",
        gold="""
            SELECT n, min(start) AS answer, arg_min(ids, (start, ids)) AS ids
            FROM asked JOIN fills USING (patient_id, drug) GROUP BY n""",
        solve=lambda chart, p: chart.started(p["drug"]),
        lacking="untidy",
    ),
)
