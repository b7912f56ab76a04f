"""The layer and the bank of the shipped sample, made once and without any store."""

import pytest

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.suites.clinic import steps
from ehr_pipeline.suites.clinic.suite import suite
from ehr_pipeline.workspace.settings import Settings


def build_of(home, **given):
    """The suite's build at its largest tier."""
    settings = Settings(home=home, **given)
    cohort = Cohort(settings)
    return Build(suite(settings), cohort, cohort.sizes[-1])


@pytest.fixture(scope="session")
def sample_build(tiny_workspace):
    return build_of(tiny_workspace.home)


@pytest.fixture(scope="session")
def bank(sample_build):
    return read_bank(sample_build.folder(steps.clinic_questions))


@pytest.fixture(scope="session")
def asked(bank):
    return [question for question in bank.questions if not question.on_request]


CHARTS = {
    "patients": """\
id,first_name,last_name,birth_date,gender,as_of
ann,Ann,Lee,1950-02-01,F,2024-06-30
eve,Eve,Lee,1990-07-09,F,2024-06-30
bob,Bob,Ray,1960-05-05,M,2024-06-30
""",
    "encounters": """\
id,patient_id,start,stop,encounter_class,part_of,reason_description
a1,ann,2024-03-01 10:00:00,2024-03-06 12:00:00,inpatient,,Sepsis
a1i,ann,2024-03-02 01:00:00,2024-03-04 03:00:00,icu,a1,
a2,ann,2024-03-20 09:00:00,2024-03-22 15:00:00,inpatient,,Heart failure
a3,ann,2024-06-01 09:00:00,2024-06-01 09:30:00,outpatient,,
b1,bob,2023-01-10 09:00:00,2023-01-12 09:00:00,inpatient,,Pneumonia
e1,eve,2024-05-01 09:00:00,2024-05-01 09:30:00,outpatient,,
""",
    "conditions": """\
patient_id,encounter_id,start,description,status
ann,a1,2024-03-01,Sepsis,ended
ann,a2,2024-03-20,Heart failure,active
ann,,2019-04-02,Atrial fibrillation,active
bob,,2020-01-01,Cardiomyopathy,active
eve,,2015-01-01,Asthma,active
""",
    "medications": """\
patient_id,encounter_id,start,stop,description,status,dose,dose_unit,route
ann,a1,2024-03-01 12:00:00,2024-03-05 12:00:00,Ceftriaxone,ended,1000,mg,IV
ann,a1,2024-03-05 12:00:00,2024-03-06 10:00:00,Amoxicillin,ended,500,mg,PO
ann,a2,2024-03-21 09:00:00,,Atorvastatin 40 MG Oral Tablet,active,,,PO
ann,,2019-04-02 09:00:00,,Warfarin 5 MG Oral Tablet,active,,,PO
""",
    "observations": """\
patient_id,encounter_id,date,description,value,unit
ann,a1,2024-03-01 11:00:00,Creatinine,1.6,mg/dL
ann,a1,2024-03-01 18:00:00,Creatinine,2.4,mg/dL
ann,a1,2024-03-02 06:00:00,Creatinine,2.4,mg/dL
ann,a1,2024-03-06 06:00:00,Creatinine,1.3,mg/dL
ann,a3,2024-06-01 09:10:00,Creatinine,1.0,mg/dL
ann,a3,2024-06-01 09:20:00,"Creatinine, Urine",88,mg/dL
bob,b1,2023-01-10 10:00:00,Potassium,4.1,mmol/L
bob,b1,2023-01-11 10:00:00,"Potassium, Whole Blood",5.9,mmol/L
ann,a3,2024-06-01 09:05:00,Body weight,70,kg
eve,e1,2024-05-01 09:05:00,Body weight,61,kg
""",
    "microbiology": """\
patient_id,encounter_id,date,specimen,test,organism,antibiotic,susceptibility
ann,a1,2024-03-01 11:00:00,URINE,URINE CULTURE,ESCHERICHIA COLI,CIPROFLOXACIN,R
""",
    "notes": """\
patient_id,encounter_id,date,title,text
eve,e1,2024-05-01 09:00:00,Visit,Had afib once at another hospital.
""",
}
"""Three charts that a reader can check by eye."""


@pytest.fixture(scope="session")
def three_charts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three-charts")
    for table, rows in CHARTS.items():
        (folder / f"{table}.csv").write_text(rows)
    return folder
