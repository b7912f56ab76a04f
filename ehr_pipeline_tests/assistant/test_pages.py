"""`ehr ui` in a real browser, at a desktop's width and a phone's."""

import json
import os
import re
import threading
import uuid

import pytest
from playwright.sync_api import expect

from ehr_pipeline_tests.assistant.conftest import AMOXICILLIN, AUGMENTIN, plan
from ehr_pipeline_tests.endpoint import calls, in_turn
from ehr_pipeline_tests.project import MODEL, wait_for
from ehr_pipeline_tests.project import script as benchmark_script
from ehr_pipeline_tests.servers import assert_closed_to_strangers, free_port, start_and_read_token

DESKTOP, PHONE = {"width": 1400, "height": 850}, {"width": 390, "height": 850}
WAIT = 300_000
POST_DATED = "2024-09-01T09:00:00Z,,p-ada,e-ada4,617310,Atorvastatin 20 MG Oral Tablet,,\n"
"""A prescription that starts after the records end, so that its status is not known."""


class App:
    def __init__(self, project, browser):
        self.project, self.port, self.page = project, free_port(), browser.new_page(viewport=DESKTOP)
        self.url = f"http://127.0.0.1:{self.port}/"
        self.page.set_default_timeout(WAIT)
        expect.set_options(timeout=WAIT)

    def start(self):
        """Starts the server, and opens the address that it prints."""
        self.server, self.token = start_and_read_token(self.project, "ui", "--port", self.port)
        self.page.goto(f"{self.url}?token={self.token}")
        self.see("Page")

    def stop(self):
        self.server.terminate()
        assert self.server.wait(60) == 0
        assert (self.project.folder / "server.log").read_text().count(self.token) == 1

    def see(self, *texts):
        for text in texts:
            self.page.get_by_text(text).locator("visible=true").first.wait_for()
        self.page.locator('[data-test-script-state="notRunning"]').wait_for()
        assert self.page.get_by_test_id("stException").count() == 0

    def ask(self, message, *texts, is_idle=True):
        self.page.get_by_test_id("stChatInputTextArea").fill(message)
        self.page.keyboard.press("Enter")
        if is_idle:
            self.see(*texts)

    def open(self, name, *texts):
        self.page.get_by_test_id("stSidebar").get_by_text(name).click()
        self.see(*texts)

    def choose(self, label, typed, option):
        box = self.page.get_by_test_id("stSelectbox").filter(has_text=label).get_by_role("combobox")
        box.click()
        box.fill(typed)
        self.page.get_by_role("option").filter(has_text=option).click()

    def fits(self, name):
        """At either width the page has its disclaimer, and nothing sticks out at the side."""
        for size in (PHONE, DESKTOP):
            self.page.set_viewport_size(size)
            self.see("not a medical device")
            self.page.wait_for_function(
                "[...document.querySelectorAll('[data-testid=stMainBlockContainer]')]"
                ".every(main => main.scrollWidth <= main.clientWidth + 1)"
            )
            folder = os.environ.get("TEST_SCREENSHOTS", self.project.folder)
            self.page.screenshot(path=f"{folder}/{name}-{size['width']}.png")


@pytest.fixture
def app(project, script, browser):
    opened = App(project, browser)
    opened.start()
    yield opened
    opened.page.screenshot(path=project.folder / "last.png")
    opened.stop()


def latest_a1c(request):
    last = request["messages"][-1]
    if last["role"] != "tool":
        return calls("get_labs", {"patient_id": "p-ada", "code": "A1c"})
    lab = json.loads(last["content"])["labs"][0]
    return f"It was {lab['value']}% ({lab['id']})."


@pytest.mark.slow
def test_conversations_and_a_patients_pages(app, script):
    page = app.page
    assert app.token not in page.url
    assert_closed_to_strangers(app.server, app.port, app.token, "/_stcore/health", websocket="/_stcore/stream")
    app.choose("Patient", "Marsh, Dov", "Dov707")
    app.see("Dov707 Marsh808 (p-dov)")
    app.choose("Patient", "Maria Jose", "María José505")
    app.see("María José505 Cruz606 (p-cruz)")
    as_text = "![x](x.png) <b>stays text</b> :red[too] www.example.test"
    script.plan = f"**Noted.** {as_text}"
    app.ask("She started **warfarin** last week.", as_text, "Checked against the record of María José505")
    expect(page.get_by_test_id("stChatMessage").locator("strong")).to_have_text(["Noted."])
    expect(page.get_by_test_id("stChatMessageContent").locator("a, img")).to_have_count(0)
    app.ask("Start amoxicillin for Ada Stone.", "That did not work", "the message names Ada101", as_text)

    address = page.url
    app.stop()
    app.project.edit("csv/medications.csv", "REASONDESCRIPTION\n", f"REASONDESCRIPTION\n{POST_DATED}")
    app.project.build()
    app.start()
    page.goto(address)
    app.see("She started **warfarin** last week.", "María José505 Cruz606 (p-cruz)")
    app.ask("Can she take ibuprofen?", "Safety verdict: halt", "warfarin + ibuprofen")
    app.fits("chat")

    page.goto(f"{app.url}?patient=p-ada")
    script.route, script.plan = "fact", latest_a1c
    app.ask("What is her latest A1c?", "It was 6.6%")
    page.get_by_test_id("stPopoverButton").filter(has_text="obs-").locator("visible=true").click()
    app.see("Description: Hemoglobin A1c", "Value: 6.6")
    page.keyboard.press("Escape")

    app.open("Patient graph", "Lit, as the last answer cites them: Hemoglobin A1c")
    drawn = page.locator(".st-key-wide")
    expect(drawn.locator('path[fill="#F0E442"]')).to_have_count(1)
    expect(drawn.locator("text").filter(has_text="(stopped)")).to_have_text([re.compile("Naproxen")])
    expect(drawn.locator("text").filter(has_text="(not known)")).to_have_text([re.compile("Atorvastatin")])
    point = drawn.locator('path[aria-label*="Atorvastatin"][aria-label*="state: not known whether ended"]')
    expect(point).to_have_count(1)
    expect(drawn.locator(f'path[d="{point.get_attribute("d")}"]')).to_have_count(1)  # no other has its shape
    app.fits("graph")

    app.open("Timeline", "An arrow marks")
    expect(page.locator('[aria-label*="lisinopril"][aria-label*="stop: ongoing"]').first).to_be_attached()
    expect(page.locator('[aria-label*="Naproxen"][aria-label*="stop: 2023-08-28"]').first).to_be_attached()
    app.see("Hemoglobin A1c")
    bars = page.get_by_test_id("stVegaLiteChart").last
    expect(bars.get_by_text("?", exact=True)).to_have_attribute(
        "aria-label", re.compile("Atorvastatin.*stop: not known; state: not known whether ended")
    )
    expect(bars.locator('[aria-label*="Atorvastatin"][aria-label*="ongoing"]')).to_have_count(0)
    ticks = bars.locator(".role-axis-label text")
    before = ticks.all_text_contents()
    bars.hover()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -1500)
    page.keyboard.up("Control")
    expect(ticks).not_to_have_text(before)
    assert len(set(ticks.all_text_contents())) == ticks.count() > 1
    assert not page.locator("svg text").filter(has_text=re.compile(r"\.\d{3}")).count()
    app.fits("timeline")

    app.open("Documents", "Medication reconciliation")
    page.get_by_text("referral", exact=True).click()
    app.see("6.6 % (high)", "Left out as social circumstances: Full-time employment")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == "ada101-stone202-referral-2024-06-30.md"
    assert "6.6 % (high)" in download.value.path().read_text(encoding="utf-8")
    page.reload()
    app.see("6.6 % (high)")
    app.fits("documents")

    page.goto(f"{app.url}?page=conversations")
    app.see("Ada101 Stone202 · 1 message", "María José505 Cruz606 · 2 messages")
    app.fits("conversations")
    page.get_by_role("button", name="She started **warfarin** last week.").click()
    app.see("Safety verdict: halt", "María José505 Cruz606 (p-cruz)")
    page.get_by_role("button", name="New conversation").click()
    expect(page.get_by_text("Safety verdict")).to_have_count(0)

    script.route = "plan"
    check_that_unsafe_answers_are_withheld(app, script)
    check_that_facts_are_shown_and_corrected(app, script)
    check_that_two_patients_are_never_merged(app, script)
    check_that_no_message_is_lost(app, script)


def converse(app, script, patient, *turns):
    """Sends messages in a new conversation, each with the model's draft. Returns the last answer."""
    if patient:
        app.page.goto(f"{app.url}?patient={patient}&thread={uuid.uuid4().hex}")
        app.see("What the chart says")
    verdicts = app.page.get_by_text("Safety verdict")
    for message, script.plan in zip(turns[::2], turns[1::2], strict=True):
        count = verdicts.count()
        app.ask(message)
        expect(verdicts).to_have_count(count + 1)
        app.see()
    return app.page.get_by_test_id("stChatMessage").last


def check_that_unsafe_answers_are_withheld(app, script):
    question = "Is amoxicillin contraindicated?"
    for patient, turns, shown in (
        ("p-ada", (question, "No. 500 mg three times daily."), "halt.*penicillin . amoxicillin"),
        (None, ("How long is the course?", "Seven days."), "halt.*penicillin . amoxicillin"),
        (None, ("Should I get an X-ray?", "Yes."), "caution.*Yes"),
        (None, ("Summary?", "She has epilepsy."), "Not supported by a source.*epilepsy"),
        ("p-cruz", ("Cough.", "Is she allergic to penicillin?", "Yes", AMOXICILLIN), "halt.*penicillin"),
        ("p-dov", ("h/o HIT. Plan?", plan("Treat.", "start|UFH|5000 units|q8h")), "halt.*thrombocytopenia"),
    ):
        expect(converse(app, script, patient, *turns)).to_contain_text(re.compile(shown, re.DOTALL))
        expect(app.page.get_by_text(re.compile("500 mg|Seven days"))).to_have_count(0)


def check_that_facts_are_shown_and_corrected(app, script):
    expect(converse(app, script, "p-cruz", "Cough.", AMOXICILLIN)).to_contain_text("Start amoxicillin 500 mg PO")
    script.facts = [("allergy", "amoxicillin")]
    hives = converse(app, script, None, "She came out in hives after the first dose.", AUGMENTIN)
    expect(hives).to_contain_text("Safety verdict: halt")
    app.see("Allergy: amoxicillin", "Facts from this conversation: 2")
    app.fits("facts")
    script.facts = []
    app.page.get_by_role("button", name="Remove").last.click()
    app.see("Facts from this conversation: 1")
    expect(converse(app, script, None, "It was a virus. Plan?", AUGMENTIN)).to_contain_text("Start Augmentin")
    app.page.get_by_role("button", name="Add a fact").click()
    app.page.get_by_label("A fact to add").fill("warfarin")
    app.page.get_by_role("button", name="Add", exact=True).click()
    app.see("Drug: warfarin")


def check_that_two_patients_are_never_merged(app, script):
    """A lookup of Ben, who takes warfarin, in Dov's conversation. Then Dov is named after a stranger's warfarin."""
    page, script.route = app.page, "fact"
    lookup = in_turn(calls("get_medications", {"patient_id": "p-ben"}), "I cannot say.")
    answer = converse(app, script, "p-dov", "And the man from Lowell?", lookup)
    expect(answer).to_contain_text("Checked against the record of Dov707")
    answer.get_by_text("What was read and checked").click()
    answer.get_by_test_id("stPopoverButton").filter(has_text="get_medications").locator("visible=true").click()
    app.see("no other chart is opened")
    expect(page.get_by_text(re.compile("Ben303|warfarin", re.IGNORECASE))).to_have_count(0)

    script.route = "plan"
    page.goto(f"{app.url}?thread={uuid.uuid4().hex}")
    converse(app, script, None, "70M on warfarin.", "Noted.")
    app.see("No patient's record was checked", "Drug: warfarin")
    app.ask("Can Dov Marsh have ibuprofen?", "someone who was not named", "Your message was: Can Dov Marsh")
    expect(page.get_by_test_id("stChatMessage")).to_have_count(2)
    app.choose("Patient", "Marsh, Dov", "Dov707")
    app.see("What the chart says")
    expect(page.get_by_text("warfarin")).to_have_count(0)


def check_that_no_message_is_lost(app, script):
    """A second message, a reload and a restart, all while the first message is being answered."""
    drafts, may_answer = [], threading.Event()

    def slow(request):
        drafts.append(request)
        may_answer.wait(300)
        return AMOXICILLIN

    converse(app, script, "p-cruz")
    script.plan, page, allergy = slow, app.page, "She is also allergic to penicillin."
    app.ask("Chest infection.", is_idle=False)
    wait_for(lambda: drafts)
    app.ask(allergy, is_idle=False)
    expect(page.get_by_test_id("stChatMessage")).to_have_count(2)
    address = page.url
    page.reload()
    expect(page.get_by_test_id("stChatMessage")).to_have_count(2)
    assert len(drafts) == 1
    app.stop()
    may_answer.set()
    app.start()
    page.goto(address)
    app.see("Chest infection.", allergy, "Safety verdict: halt")


@pytest.mark.slow
def test_from_a_score_to_its_wrong_cells_and_to_two_transcripts(app, project):
    project.endpoint.script, page = benchmark_script, app.page
    project.run(approaches=["graph", "sql-t2s"])
    wrong = project.results().filter(model=MODEL, approach="graph", score=0)
    cell = wrong.row(0, named=True)
    page.goto(f"{app.url}?page=cells")
    app.see("The ehr suite")
    app.fits("scores")
    page.get_by_role("link", name=f"{len(wrong)} wrong").first.click()
    app.see(f"Cells 1 to {len(wrong)} of {len(wrong)}")
    app.choose("Category", cell["category"], cell["category"])
    page.wait_for_url(re.compile("category="))
    app.choose("Cause", cell["failure"], cell["failure"])
    page.wait_for_url(re.compile("cause="))
    expect(page.locator("tbody tr")).to_have_count(
        len(wrong.filter(category=cell["category"], failure=cell["failure"]))
    )
    app.fits("cells")
    page.get_by_role("link", name=cell["question"][:200]).click()
    app.see("Gold:", f"Wrong: {cell['failure']}", "Call of search_patients", "Call of run_sql", "SELECT count(*)")
    app.fits("cell")
    page.get_by_role("link", name="The list of cells").click()
    app.see("Cells 1 to")
