"""`ehr ui` in a real browser."""

import os
import subprocess
from contextlib import suppress

import httpx
import pytest

from ehr_pipeline_tests.assistant.test_workflow import CASE
from ehr_pipeline_tests.orchestration.conftest import free_port
from ehr_pipeline_tests.project import script as benchmark_script
from ehr_pipeline_tests.project import wait_for


@pytest.mark.slow
def test_every_page(project, script, browser):
    project.endpoint.script = benchmark_script
    project.run(sample=2)
    project.endpoint.script = script
    (report := project.folder / "A case.txt").write_text("A woman had cough and fever. The sputum showed pneumonia.")
    project.ehr("ingest", report)
    server = project.start("ui", "--port", port := free_port(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    page = browser.new_page(viewport={"width": 1400, "height": 850})
    page.set_default_timeout(90_000)

    def is_up():
        with suppress(httpx.HTTPError):
            return httpx.get(f"http://127.0.0.1:{port}/_stcore/health").is_success

    def ask(message):
        page.get_by_test_id("stChatInputTextArea").fill(message)
        page.keyboard.press("Enter")

    def see(text, name):
        page.get_by_text(text).first.wait_for()
        page.wait_for_timeout(2000)
        assert page.get_by_test_id("stException").count() == 0 and page.get_by_text("not a medical device").count()
        page.screenshot(path=f"{os.environ.get('TEST_SCREENSHOTS', project.folder)}/{name}.png")

    try:
        wait_for(is_up)
        page.goto(f"http://127.0.0.1:{port}")
        script.plan = "Get a chest X-ray and an INR [1]. Avoid NSAIDs.\n![x](x.png) <b>stays text</b>"
        ask(CASE)
        page.get_by_text("[1] passage").first.click()
        see("A case", "chat")
        assert (
            page.get_by_text("![x](x.png) <b>stays text</b>").count() and page.get_by_text("verdict: caution").count()
        )
        page.keyboard.press("Escape")
        ask("Can she have ibuprofen?")
        see("Safety verdict: halt", "halt")
        page.get_by_role("combobox").first.click()
        page.get_by_text("Ada101 Stone202").click()
        page.get_by_text("Safety verdict: halt").wait_for(state="detached")
        script.plan = "Recheck the HbA1c [1]."
        ask("Is her diabetes treated well enough?")
        page.get_by_text("Recheck the HbA1c").wait_for()
        for name, text in (
            ("Patient graph", "yellow nodes"),
            ("Timeline", "Plots"),
            ("Documents", "Medication reconciliation"),
            ("Benchmark cells", "Gold:"),
        ):
            page.get_by_test_id("stSidebar").get_by_text(name).click()
            see(text, name)
            assert not page.get_by_text(". 0 yellow").count()
    finally:
        page.screenshot(path=project.folder / "last.png")
        server.kill()
