"""The tools and the prompts on a ward's records: doses, routes, cultures, what is not known, and long lists."""

import asyncio
from types import SimpleNamespace

import pytest

from ehr_pipeline.approaches.context import SearchSource, SnapshotSource
from ehr_pipeline.approaches.controls import Control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.loop import Episode
from ehr_pipeline.questions.question import Call
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.snapshots import Snapshots, build_snapshots
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.suites.ehr import approaches
from ehr_pipeline.tools.brief import brief, expanded
from ehr_pipeline.workspace.errors import RefusalError
from ehr_pipeline.workspace.settings import Settings
from ehr_pipeline_tests.tools.conftest import caller, column

TABLES = {
    "patients": "id,death_date\nann,\nbob,\ncy,2024-01-01\n",
    "encounters": """id,patient_id,start,stop,encounter_class
stay,ann,2024-05-28,2024-06-01,inpatient
visit,ann,2024-01-01,2024-01-01,outpatient
""",
    "conditions": "patient_id,start,description,status\nann,2024-05-28,Allergy status to penicillin,unknown\n",
    "medications": """patient_id,encounter_id,start,description,dose,dose_unit,route,frequency,setting
ann,stay,2024-05-28,Vancomycin,1000,mg,IV DRIP,Q12H,inpatient
bob,,2024-05-01,Vancomycin,125,mg,oral,four times a day,
cy,,2023-05-01,Vancomycin,125,mg,PO/NG,,
""",
    "observations": "patient_id,encounter_id,date,description,value\n"
    + "".join(f"ann,stay,2024-05-29 10:{minute:02}:00,Lactate,{minute}\n" for minute in range(50)),
    "microbiology": """patient_id,encounter_id,date,specimen,organism,antibiotic,susceptibility
ann,stay,2024-05-28,Blood culture,Staph aureus,Oxacillin,R
ann,stay,2024-05-29,Urine,,,
""",
    "notes": f"patient_id,date,text\nbob,2024-05-01,{'word ' * 3000}The end.\n",
}


@pytest.fixture(scope="module")
def ward(tiny_workspace, tmp_path_factory):
    export = tmp_path_factory.mktemp("export")
    for table, text in TABLES.items():
        (export / f"{table}.csv").write_text(text)
    with Stores(tiny_workspace, cut_tier(tiny_workspace, ingest(tiny_workspace, export), 3)) as stores:
        stores.build_graph()
        stores.build_sql()
        yield stores


@pytest.fixture
def call(ward):
    return caller(ward)


def test_a_drug_has_its_dosage_and_is_found_by_its_route(call):
    [drug] = call("get_medications", patient_id="ann", name="IV vancomycin")["medications"]
    assert [drug[name] for name in ("dose", "dose_unit", "route", "frequency")] == [1000, "mg", "IV", "q12h"]
    by_mouth = call("get_medications", patient_id="ann", route="by mouth")
    assert (by_mouth["medications"], by_mouth["records_by_other_routes"]) == ([], {"IV": 1})


@pytest.mark.parametrize(
    ("criteria", "ids"),
    [
        ({"medications": ["IV vancomycin"]}, ["ann"]),
        ({"medications": ["vancomycin"], "route": "oral"}, ["bob", "cy"]),
        ({"route": "intravenous"}, ["ann"]),
        ({"medications": ["vancomycin"], "current": True}, ["bob"]),
    ],
)
def test_a_cohort_can_go_by_route_or_by_what_is_current(call, criteria, ids):
    assert column(call("find_cohort", **criteria)["patients"], "id") == ids


def test_a_route_is_refused_where_the_records_have_none(tiny_stores):
    with pytest.raises(RefusalError, match="give no routes"):
        caller(tiny_stores)("count_cohort", route="IV")


def test_what_is_not_known_is_not_given_as_none(call):
    summary = call("get_patient_summary", patient_id="ann")
    assert "no such records" in summary["caveats"]["allergies"]
    assert "home and current medications are not known" in summary["caveats"]["medications"]
    assert column(summary["allergies_among_diagnoses"], "description") == ["Allergy status to penicillin"]
    assert call("count_cohort", medications=["vancomycin"], current=True)["left_out_as_not_known_to_be_current"] == 1


def test_cultures_are_reached_by_patient_and_by_visit(call):
    [found] = call("get_patient_summary", patient_id="ann", scope="microbiology", name="blood")["microbiology"]
    assert (found["organism"], found["susceptibility"]) == ("Staph aureus", "R")
    assert column(call("get_encounter_detail", encounter_id="stay")["microbiology"], "specimen") == [
        "Urine",
        "Blood culture",
    ]


@pytest.mark.parametrize("source", [SnapshotSource, SearchSource])
def test_a_prompt_has_doses_cultures_and_what_is_not_known(ward, source):
    snapshots = Snapshots(build_snapshots(ward.workspace, ward.tier))
    ask = Ask("What vancomycin did patient ann get, and what grew in the culture?", "name")
    text = source(snapshots, ward).context(ask, 4000).text
    for said in ("1000 mg IV q12h", "Staph aureus; Oxacillin R", "Allergies: not known", "only inpatient orders"):
        assert said in text


@pytest.mark.parametrize(
    ("tool", "arguments", "name"),
    [
        ("get_labs", {"patient_id": "ann"}, "labs"),
        ("get_encounter_detail", {"encounter_id": "stay", "scope": "labs"}, "labs"),
        ("get_patient_summary", {"patient_id": "ann", "scope": "encounters"}, "encounters"),
        ("find_cohort", {}, "patients"),
    ],
)
def test_a_cut_list_can_be_continued_to_its_end(ward, call, tool, arguments, name):
    same = {name: getattr(ward, name) for name in ("graph", "tier", "terminology", "similarity")}
    one_by_one = caller(SimpleNamespace(**same, limits=SimpleNamespace(rows=1)))
    pages = [one_by_one(tool, **arguments)]
    while pages[-1]["truncated"]:
        pages.append(one_by_one(tool, **arguments, offset=pages[-1]["next_offset"][name]))
    assert len(pages) > 1
    assert [row for page in pages for row in page[name]] == call(tool, **arguments)[name]


def test_a_visit_with_no_scope_gives_only_the_start_of_a_long_list(call):
    visit = call("get_encounter_detail", encounter_id="stay")
    assert (len(visit["labs"]), visit["totals"]["labs"], visit["next_offset"]) == (10, 50, {"labs": 10})
    assert call("get_encounter_detail", encounter_id="stay", scope="visit")["totals"] == {}


def test_a_long_note_is_given_whole_in_parts(call):
    parts = call("get_patient_summary", patient_id="bob", scope="notes")["notes"]
    assert column(parts, "text_is_cut") == [True, False]
    assert parts[1]["text"].endswith("The end.")


def test_a_brief_reply_has_the_same_facts_and_sets_the_record_ids_aside(call):
    reply = call("get_labs", patient_id="ann")
    text, ids = brief(reply)
    assert set(ids) == set(column(reply["labs"], "id"))
    assert "obs-" not in text
    assert text.count("encounter_id") == 2  # in the table and in the earliest value
    for name in ("value", "code", "description", "unit", "encounter_id"):
        assert column(expanded(text)["labs"], name) == column(reply["labs"], name)


def test_a_brief_reply_leaves_out_what_is_empty_or_implied_and_reads_the_same():
    once = {"status": "ended", "active": False, "first_start": "2020-01-01", "last_start": "2020-01-01", "records": 1}
    twice = once | {"last_start": "2021-05-05", "records": 2}
    text, _ = brief({"matched": [], "truncated": False, "cohort_size": 0, "conditions": [once, twice]})
    assert text == (
        '{"cohort_size":0,"conditions":{"in_every_row":{"status":"ended","first_start":"2020-01-01"},'
        '"columns":["records","last_start"],"rows":[[1,null],[2,"2021-05-05"]]}}'
    )
    assert [{name: row[name] for name in once} for row in expanded(text)["conditions"]] == [once, twice]


def test_a_graph_cell_sees_no_record_id_and_keeps_them_as_evidence(ward, call):
    def latest_lactate():
        return (yield Call("get_labs", {"patient_id": "ann", "limit": 2}))["labs"][0]["value"]

    async def answered():
        async with approaches.over(Settings(), ward, None)["graph"].open() as answer:
            return await answer(Control(latest_lactate()), Ask("Her latest lactate?", "number"), episode)

    episode = Episode()
    assert asyncio.run(answered()) == "ANSWER: 49"
    assert "obs-" not in str(episode.messages)
    assert call("get_labs", patient_id="ann")["labs"][0]["id"] in episode.evidence
