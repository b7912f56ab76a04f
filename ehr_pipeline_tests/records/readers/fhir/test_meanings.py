"""What the fields of FHIR mean for a record. Each case is a patient, and all are read as one export."""

import base64
import json
from pathlib import Path

import pytest

from ehr_pipeline_tests.records.reading import read

RXNORM, LOINC, SNOMED = "http://www.nlm.nih.gov/research/umls/rxnorm", "http://loinc.org", "http://snomed.info/sct"
NULL_FLAVOUR, MIMIC = "urn:oid:2.16.840.1.113883.5.1008", "http://mimic.mit.edu/fhir/mimic"
SYNTHEA = "https://github.com/synthetichealth/synthea"
TODAY = "2024-06-01"


def concept(text, *codings):
    return {"text": text, "coding": [dict(zip(("system", "code", "display"), each, strict=False)) for each in codings]}


def resource(kind, **defaults):
    """A maker of resources of one type, whose first argument is their concept or its text."""
    field = "medicationCodeableConcept" if kind in ("MedicationRequest", "MedicationStatement") else "code"

    def make(name=None, /, **fields):
        return {"resourceType": kind, field: {"text": name} if isinstance(name, str) else name} | defaults | fields

    return make


condition, allergy, procedure = resource("Condition"), resource("AllergyIntolerance"), resource("Procedure")
order = resource("MedicationRequest", status="active", authoredOn="2024-01-10")
statement = resource("MedicationStatement", status="active")
observation = resource("Observation", status="final", effectiveDateTime="2024-05-01")
drug, specimen, encounter = resource("Medication"), resource("Specimen"), resource("Encounter")


def note(*attachments, **fields):
    return {"resourceType": "DocumentReference", "content": [{"attachment": each} for each in attachments]} | fields


def attached(text, media_type="text/plain", encoding="utf-8"):
    return {"contentType": media_type, "data": base64.b64encode(text.encode(encoding)).decode()}


def to(reference):
    return {"reference": reference}


def coded(code):
    return {"coding": [{"code": code}]}


def amount(value, unit="mg", kind=None):
    return {"doseQuantity": {"value": value, "unit": unit}, "type": kind and coded(kind)}


def dosed(*dosages):
    return order("Drug", dosageInstruction=list(dosages))


def until(end):
    return [{"timing": {"repeat": {"boundsPeriod": {"start": "2024-01-10", "end": end}}}}]


def valid(end):
    return {"validityPeriod": {"start": "2024-01-10", "end": end}}


def deletion(url, **meta):
    return {"resourceType": "Bundle", "meta": meta, "entry": [{"request": {"method": "DELETE", "url": url}}]}


def graded(code):
    return concept(None, ("http://terminology.hl7.org/CodeSystem/v3-ObservationInterpretation", code))


def exposure(substance, risk):
    parts = {"substance": {"text": substance}, "exposureRisk": coded(risk)}
    url = "http://hl7.org/fhir/StructureDefinition/allergyintolerance-substanceExposureRisk"
    return [{"url": url, "extension": [{"url": name, "valueCodeableConcept": each} for name, each in parts.items()]}]


def in_mimic(name, id_):
    identifier = [{"system": f"{MIMIC}/CodeSystem/mimic-medication-name", "value": name}]
    return drug(concept(None, (f"{MIMIC}/CodeSystem/mimic-medication-ndc", "338")), id=id_, identifier=identifier)


NAMED, DOSE = "code, description", "dose, dose_unit, route, frequency"
GROWN = "specimen, test, organism, antibiotic, susceptibility, comment"
ORAL = {"route": {"text": "Oral"}}

# For each case: the resources, a table, its columns, and the rows that are expected.
CODINGS = {
    "a test is not its category": (
        [observation(concept("Pulse", (LOINC, "8716-3", "Vital signs"), (LOINC, "8867-4", "Heart rate")))],
        ("observations", NAMED, [("8867-4", "Heart rate")]),
    ),
    "a drug is not its class": (
        [order(concept("atorvastatin 40 MG", ("http://www.whocc.no/atc", "C10AA", "Statins"), (RXNORM, "617311")))],
        ("medications", NAMED, [("617311", "atorvastatin 40 MG")]),
    ),
    "a class names a drug that nothing else names": (
        [order(concept(None, ("http://www.whocc.no/atc", "C10AA", "Statins")))],
        ("medications", NAMED, [("statins", "Statins")]),
    ),
    "codes of RxNorm without names yield to the one code of the product": (
        [order(concept("losartan-HCTZ", (RXNORM, "5487"), (RXNORM, "52175"), (RXNORM, "979468"), ("urn:x", "77")))],
        ("medications", NAMED, [("77", "losartan-HCTZ")]),
    ),
    "of named codes the fullest counts": (
        [order(concept("Zestoretic", (RXNORM, "5487", "HCTZ"), (RXNORM, "197887", "HCTZ 25 MG / lisinopril 20 MG")))],
        ("medications", NAMED, [("197887", "HCTZ 25 MG / lisinopril 20 MG")]),
    ),
    "an ingredient is not the product": (
        [
            order(concept("sacubitril-valsartan", (RXNORM, "69749"))),
            order(concept("metoprolol succinate 50 MG", (RXNORM, "6918", "metoprolol"))),
        ],
        ("medications", "code", [("metoprolol succinate 50 mg",), ("sacubitril-valsartan",)]),
    ),
    "a diagnosis is not one of its halves": (
        [condition(concept("Diabetes with kidney disease", (SNOMED, "73211009", "Diabetes"), (SNOMED, "709044004")))],
        ("conditions", "description", [("Diabetes with kidney disease",)]),
    ),
    "a catch-all is no name": (
        [
            allergy(concept("Sulfa", (SNOMED, "416098002", "Allergy to drug"))),
            allergy(concept(None, (SNOMED, "416098002")), reaction=[{"substance": {"text": "Codeine"}}]),
            allergy(concept("Kiwi", ("urn:x", "1", "Other"))),
        ],
        ("allergies", "code", [("codeine",), ("kiwi",), ("sulfa",)]),
    ),
    "a null flavour is no name": (
        [condition(concept(text, (NULL_FLAVOUR, "UNK", "unknown"))) for text in ("Psoriasis", "Tinnitus", "Unknown")],
        ("conditions", NAMED, [("psoriasis", "Psoriasis"), ("tinnitus", "Tinnitus")]),
    ),
    "a mixture is named by its active ingredients": (
        [
            order(
                medicationReference=to("#mix"),
                contained=[
                    drug("Heparin", id="part"),
                    drug(
                        id="mix",
                        ingredient=[
                            {"itemReference": {"display": "Vancomycin"}},
                            {"itemReference": to("#part")},
                            {"itemCodeableConcept": {"text": "Water"}, "isActive": False},
                        ],
                    ),
                ],
            )
        ],
        ("medications", "description", [("Vancomycin + Heparin",)]),
    ),
    "in MIMIC a bag is no drug and its volume no dose": (
        [
            in_mimic("Fentanyl", "fentanyl"),
            in_mimic("Bag", "bag"),
            drug(
                id="drip",
                identifier=[{"system": f"{MIMIC}/identifier/medication-mix", "value": "1"}],
                ingredient=[{"itemReference": to(f"Medication/{part}")} for part in ("fentanyl", "bag")],
            ),
            order(medicationReference=to("Medication/drip"), dosageInstruction=[{"doseAndRate": [amount(50)]}]),
            order(medicationReference=to("Medication/fentanyl")),
            order(concept(None, (f"{MIMIC}/CodeSystem/mimic-medication-name", "Fentanyl"))),
        ],
        ("medications", f"{NAMED}, dose", [("fentanyl", "Fentanyl", None)] * 3),
    ),
    "a local test in urine is not the one in blood": (
        [
            specimen(id="urine", type={"text": "Urine"}),
            observation("Glucose", valueInteger=1, specimen=to("Specimen/urine")),
            observation("Glucose", valueInteger=2, specimen={"display": "Venous blood"}),
        ],
        ("observations", "description, value", [("Glucose", 2), ("Glucose (Urine)", 1)]),
    ),
    "the class of a stay is among the types in Epic": (
        [encounter(type=[{"text": "Emergency"}, {"text": "Inpatient"}], **{"class": {"code": "3", "display": "HOV"}})],
        ("encounters", "encounter_class", [("inpatient",)]),
    ),
}

NO_FACTS = {
    "a deleted resource is gone": (
        [condition("Gout", id="gout"), condition("Asthma"), deletion("Condition/gout")],
        ("conditions", "description", [("Asthma",)]),
    ),
    "a deletion may be absolute or conditional": (
        [
            observation("K", id="K1", valueInteger=1),
            observation("K", valueInteger=2, identifier=[{"system": "urn:lab", "value": "7"}]),
            deletion("https://example.org/R4/Observation/K1"),
            deletion("Observation?identifier=urn:lab|7"),
        ],
        ("observations", "value", []),
    ),
    "a resource that was made again after its deletion stays": (
        [
            condition("Gout", id="again", meta={"lastUpdated": "2024-02-01T09:00:00-05:00"}),
            deletion("Condition/again", lastUpdated="2024-02-01T10:00:00Z"),
        ],
        ("conditions", "description", [("Gout",)]),
    ),
    "a differential is no diagnosis and a provisional one is in doubt": (
        [condition(name, verificationStatus=coded(name)) for name in ("confirmed", "differential", "provisional")],
        ("conditions", "description, doubt", [("confirmed", None), ("provisional", "unconfirmed")]),
    ),
    "an unknown modifier may undo a record": (
        [
            order(f"Drug {value}", modifierExtension=[{"url": "urn:x", "valueBoolean": value}])
            for value in (True, False)
        ],
        ("medications", "description", [("Drug False",)]),
    ),
    "a fetus or a missing result gives no value": (
        [
            observation("Pulse", valueInteger=150, focus=[{"display": "fetus"}]),
            observation("Pulse", status="registered"),
            observation("Pulse", dataAbsentReason=coded("not-performed")),
            observation("Pulse", valueCodeableConcept=concept(None, (NULL_FLAVOUR, "MSK", "masked"))),
        ],
        ("observations", "value", []),
    ),
    "an allergen may be in a reaction or an extension": (
        [
            allergy(reaction=[{"substance": {"text": "Penicillin"}}, {"substance": {"text": "Latex"}}]),
            allergy(extension=exposure("Aspirin", "known-reaction-risk")),
            allergy(extension=exposure("Peanut", "no-known-reaction-risk")),
        ],
        ("allergies", "description", [("Aspirin",), ("Latex",), ("Penicillin",)]),
    ),
}

ABSENCE = {
    "NKDA is no allergy": ([allergy("NKDA")], ("patients", "allergy_history", [("none known to drugs",)])),
    "not on file is not asked": (
        [allergy(concept("Not on File", (SNOMED, "1631000175102", "Patient not asked")))],
        ("patients", "allergy_history", [("not asked",)]),
    ),
    "a placeholder may have only words": (
        [
            allergy("Not on File"),
            allergy("No Allergy Information Available"),
            allergy(coded("no-known-food-allergies")),
        ],
        ("allergies", "description", []),
    ),
    "an unknown allergen is not none": (
        [allergy(concept(None, (NULL_FLAVOUR, "UNK")))],
        ("patients", "allergy_history", [("not asked",)]),
    ),
    "the codes of the patient summary state absence": (
        [
            allergy(coded("no-allergy-info")),
            condition(coded("no-known-problems")),
            order(coded("no-known-medications")),
        ],
        ("patients", "allergy_history, condition_history, medication_history", [("not asked", *["none known"] * 2)]),
    ),
}

STANDING = {
    "the status decides before any date": (
        [order(each, status=each, dispenseRequest=valid("2025-01-10")) for each in ("completed", "on-hold", "stopped")],
        ("medications", "status, stop", [("ended", None), ("ended", None), ("unknown", None)]),
    ),
    "a stopped course has ended though its bounds have not": (
        [order("Amlodipine", status="stopped", dosageInstruction=until("2025-01-10"))],
        ("medications", "status", [("ended",)]),
    ),
    "an active course goes on to the end of its last period": (
        [order("Drug", dosageInstruction=until(end)) for end in ("2025-01-10", "2024", "2024-06")],
        ("medications", "status", [("active",)] * 3),
    ),
    "a lapsed prescription is not known to go on": (
        [order("Drug", dispenseRequest=valid("2024-02-10"))],
        ("medications", "status, stop", [("unknown", None)]),
    ),
    "an inpatient order ends with its stay and a discharge prescription does not": (
        [
            encounter(id="ward", period={"start": "2024-01-09", "end": "2024-01-12"}, **{"class": {"code": "IMP"}}),
            *(
                order(each, category=[coded(each)], encounter=to("Encounter/ward"))
                for each in ("discharge", "inpatient")
            ),
        ],
        ("medications", "description, status", [("discharge", "active"), ("inpatient", "ended")]),
    ),
    "a time is the one on the wall": (
        [encounter(period={"start": "2024-03-05T19:30:00-08:00"})],
        ("encounters", "start", [("2024-03-05 19:30:00",)]),
    ),
    "an age or words give no exact onset": (
        [
            condition("Age", onsetAge={"value": 8, "unit": "a"}, recordedDate="2024-01-10"),
            condition("Period", onsetPeriod={"start": "2001-01-01", "end": "2001-12-31"}),
            condition("Words", onsetString="as a child", recordedDate="2024-01-10"),
            condition("Year", onsetString="1998", recordedDate="2024-01-10"),
        ],
        (
            "conditions",
            "start, date_precision",
            [
                ("1958-01-01", "approximate"),
                ("1998-01-01", "year"),
                ("2001-01-01", "approximate"),
                (None, "approximate"),
            ],
        ),
    ),
    "a procedure may be dated in words": (
        [procedure("Appendectomy", performedString="1975")],
        ("procedures", "start, date_precision", [("1975-01-01", "year")]),
    ),
}

DOSAGES = {
    "the dose is the one that was ordered": (
        [dosed(ORAL | {"doseAndRate": [amount(2, "tablet", "admin-amount"), amount(650, "mg", "ordered")]})],
        ("medications", DOSE, [(650, "mg", "PO", None)]),
    ),
    "a taper has a route and no dose": (
        [dosed(*(ORAL | {"doseAndRate": [amount(dose)]} for dose in (10, 5)))],
        ("medications", DOSE, [(None, None, "PO", None)]),
    ),
    "a route may be a bare code and a frequency a repeat": (
        [
            dosed(
                {
                    "route": concept(None, (SNOMED, "47625008")),
                    "timing": {"repeat": {"frequency": 1, "period": 6.0, "periodUnit": "h"}},
                    "asNeededBoolean": True,
                }
            )
        ],
        ("medications", DOSE, [(None, None, "IV", "q6h PRN")]),
    ),
    "a statement is reported, and an order is not": (
        [statement("Home"), order("Ordered"), statement("Ward", category=coded("inpatient"))],
        ("medications", "description, setting", [("Home", "reported"), ("Ordered", None), ("Ward", "inpatient")]),
    ),
    "a statement has a dosage too": (
        [statement("Drug", dosage=[{"timing": {"code": {"text": "BID"}}, "doseAndRate": [amount(5)]}])],
        ("medications", DOSE, [(5, "mg", None, "BID")]),
    ),
}

VALUES = {
    "a bound is no number": (
        [
            observation("A", valueQuantity={"value": 5, "comparator": "<"}),
            observation("B", valueRatio={"numerator": {"value": 1, "comparator": "<"}, "denominator": {"value": 40}}),
            observation("C", valueRange={"low": {"value": 60}}),
        ],
        ("observations", "value, value_text", [(None, "<1:40"), (None, "<5"), (None, ">=60")]),
    ),
    "a number may be a string and a result a bare code": (
        [
            observation("A", valueString="6.1"),
            observation("B", valueString="2+"),
            observation("C", valueCodeableConcept=concept(None, (SNOMED, "260385009"))),
        ],
        ("observations", "value, value_text", [(6.1, None), (None, "2+"), (None, "Negative")]),
    ),
    "a vital sign of the ICU is an observation": (
        [
            observation(
                concept(None, (f"{MIMIC}/CodeSystem/mimic-chartevents-d-items", "220045", "Heart Rate")),
                valueQuantity={"value": 88, "unit": "bpm"},
            )
        ],
        ("observations", "description, value, unit", [("Heart Rate", 88, "bpm")]),
    ),
}


def micro(kind, name, **fields):
    return observation(concept(None, (f"{MIMIC}/CodeSystem/mimic-microbiology-{kind}", "9", name)), **fields)


MICROBIOLOGY = {
    "in MIMIC an organism is a code": (
        [
            specimen(id="swab", type={"text": "SWAB"}),
            micro("test", "WOUND", id="wound", specimen=to("Specimen/swab")),
            micro("organism", "MRSA", id="mrsa", derivedFrom=[to("Observation/wound")]),
            micro("antibiotic", "OXACILLIN", derivedFrom=[to("Observation/mrsa")], valueCodeableConcept=graded("R")),
        ],
        ("microbiology", GROWN, [("SWAB", "WOUND", "MRSA", "OXACILLIN", "R", None)]),
    ),
    "in MIMIC indeterminate is intermediate": (
        [
            micro("organism", "MRSA", hasMember=[to("Observation/rif")]),
            micro("antibiotic", "RIFAMPIN", id="rif", valueCodeableConcept={"text": "Indeterminate"}),
        ],
        ("microbiology", "antibiotic, susceptibility", [("RIFAMPIN", "I")]),
    ),
    "a culture has a panel of susceptibilities": (
        [
            observation("Urine culture", valueCodeableConcept={"text": "E. coli"}, hasMember=[to("Observation/panel")]),
            observation("Susceptibility panel", id="panel", hasMember=[to("Observation/amp"), to("Observation/bad")]),
            observation("Ampicillin [Susceptibility] by MIC", id="amp", valueString="Resistant"),
            observation("Cefepime [Susceptibility]", id="bad", valueString="Resistant", status="entered-in-error"),
        ],
        ("microbiology", GROWN, [(None, "Urine culture", "E. coli", "Ampicillin", "R", None)]),
    ),
    "a susceptibility may be a component with a concentration": (
        [
            observation(
                "Organism",
                valueCodeableConcept={"text": "S. aureus"},
                component=[
                    {
                        "code": {"text": "Vancomycin"},
                        "valueQuantity": {"value": 1, "comparator": "<=", "unit": "ug/mL"},
                        "interpretation": [graded("S")],
                    }
                ],
            )
        ],
        ("microbiology", GROWN, [(None, "Organism", "S. aureus", "Vancomycin", "S", "<=1 ug/mL")]),
    ),
    "a susceptibility with no culture is kept": (
        [observation("Penicillin", valueCodeableConcept=graded("S"))],
        ("microbiology", GROWN, [(None, "Susceptibility", None, "Penicillin", "S", None)]),
    ),
    "a cancelled culture is no result": (
        [micro("organism", "CANCELLED"), micro("test", "URINE CULTURE", valueString="Test cancelled by laboratory")],
        ("microbiology", GROWN, []),
    ),
    "no growth is no organism": (
        [observation("Blood culture", valueCodeableConcept={"text": "No growth"})],
        ("microbiology", GROWN, [(None, "Blood culture", None, None, None, "No growth")]),
    ),
}

NOTES = {
    "an attachment that was not exported yields to one that was": (
        [
            note({"contentType": "text/html", "url": "Binary/absent"}, attached("Sutures out")),
            note({"url": "Binary/absent"}, {"url": "Binary/there"}),
            {"resourceType": "Binary", "id": "there"} | attached("<p>Healed</p>", "text/html"),
        ],
        ("notes", "text", [("Healed",), ("Sutures out",)]),
    ),
    "a note that is superseded or replaced is gone": (
        [
            note(attached("Left hip"), status="superseded"),
            note(attached("Left knee"), id="left"),
            note(attached("Right knee"), relatesTo=[{"code": "replaces", "target": to("DocumentReference/left")}]),
        ],
        ("notes", "text", [("Right knee",)]),
    ),
    "a note of Synthea is superseded only in name": (
        [note(attached("Well"), status="superseded", custodian=to(f"Organization?identifier={SYNTHEA}|1"))],
        ("notes", "text", [("Well",)]),
    ),
    "an addendum replaces nothing": (
        [
            note(attached("First"), id="first"),
            note(attached("More"), relatesTo=[{"code": "appends", "target": to("DocumentReference/first")}]),
        ],
        ("notes", "text", [("First",), ("More",)]),
    ),
    "a large note is read whole": ([note(attached("word " * 600_000))], ("notes", "length(text)", [(3_000_000,)])),
}

CASES = CODINGS | NO_FACTS | ABSENCE | STANDING | DOSAGES | VALUES | MICROBIOLOGY | NOTES


def patient(id_, **links):
    link = [{"type": kind.replace("_", "-"), "other": to(f"Patient/{other}")} for kind, other in links.items()]
    return {"resourceType": "Patient", "id": id_, "birthDate": "1950-02-03", "link": link}


def of(id_, *resources):
    return [{"id": f"{id_}-{place}", "subject": to(f"Patient/{id_}")} | each for place, each in enumerate(resources)]


OTHERS = [
    *(patient("oldest", replaced_by="old"), patient("old"), patient("new", replaces="old")),
    *(patient("heir", replaces="unexported"), patient("erased"), deletion("Patient/erased")),
    patient("aged") | {"birthDate": "1930-05-01"},
    *of("aged", encounter(period={"start": "2021-05-01"}, identifier=[{"system": f"{MIMIC}/identifier/encounter-ed"}])),
    *of("oldest", allergy("Penicillin")),
    *of("unexported", allergy("Latex")),
    *of("new", encounter(period={"start": TODAY, "end": TODAY})),
    *of("heir", order("Denosumab", dispenseRequest={"validityPeriod": {"start": "2025-05-01"}})),
]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    resources = list(OTHERS)
    for number, (own, _) in enumerate(CASES.values()):
        resources += [patient(f"p{number}"), *of(f"p{number}", *own)]
    folder: Path = tmp_path_factory.mktemp("meanings")
    (folder / "all.ndjson").write_text("\n".join(map(json.dumps, resources)), encoding="utf-8")
    return read(folder / "all.ndjson", folder)


@pytest.mark.parametrize("case", CASES)
def test_a_record_means_what_its_source_says(export, case):
    table, columns, expected = CASES[case][1]
    owner = "id" if table == "patients" else "patient_id"
    assert export.rows(columns, f"{table} WHERE {owner} = 'p{list(CASES).index(case)}'") == expected


def test_a_merged_patient_lives_on_as_the_survivor_and_a_deleted_one_is_gone(export):
    assert export.rows("id", "patients WHERE id NOT LIKE 'p%'") == [("aged",), ("heir",), ("new",)]
    assert export.rows("patient_id, description", "allergies WHERE patient_id NOT LIKE 'p%'") == [
        ("heir", "Latex"),
        ("new", "Penicillin"),
    ]
    assert export.left_out("patients") == {"that were deleted": 1, "that were merged into another": 2}


def test_the_age_of_91_in_mimic_is_only_a_bound(export):
    births = export.rows("id, birth_date, birth_year, birth_precision", "patients WHERE id IN ('aged', 'new')")
    assert births == [("aged", None, 1931, "or earlier"), ("new", "1950-02-03", 1950, None)]


def test_a_prescription_for_next_year_does_not_move_now(export):
    assert str(export.records.as_of) == TODAY


def test_a_susceptibility_is_no_observation_of_the_patient(export):
    assert export.rows("description", "observations WHERE description IN ('OXACILLIN', 'MRSA', 'Vancomycin')") == []
