"""The page in a real browser: its filters, a phone's screen, and print."""

import csv
import re

import numpy as np
import polars as pl
import pytest

from ehr_pipeline.report.page import write_report
from ehr_pipeline_tests.report.cells import simulate, unscored

pytestmark = pytest.mark.slow

ATTACK = "</script><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"


A4_LANDSCAPE_PIXELS = 1030
"""The width inside the page's margins, at 96 pixels to the inch."""


@pytest.fixture(scope="module")
def cells():
    rng, means = np.random.default_rng(0), dict.fromkeys(("graph", "graph-cypher", "sql-t2s"), 0.5)
    models = ("openrouter/qwen/qwen-2.5-72b-instruct", "other")
    found = pl.concat(simulate(rng, means, (200, 2000), model=name, sizes=[3] * 10) for name in models)
    number = pl.col("question_id").cast(int)
    return unscored(found, number == 29).with_columns(
        category=pl.when(number < 6).then(pl.lit("unanswerable")).otherwise(pl.lit("cohort")),
        failure=pl.when(score=0).then(
            pl.when(number % 2 == 0).then(pl.lit("query error")).otherwise(pl.lit("protocol"))
        ),
        refused=False,
        answerable=True,
        attempt=1,
    )


@pytest.fixture(scope="module")
def report(cells, tmp_path_factory):
    transcript = {"messages": [{"role": "system", "content": "Read the graph, or say unanswerable."}]}
    return write_report(cells, tmp_path_factory.mktemp("report"), {}, lambda _: [(1, transcript)])


@pytest.fixture
def page(browser, report):
    opened = browser.new_page()
    opened.goto(report.as_uri())
    return opened


def test_failed_cells_are_filtered_by_whole_names_and_reached_from_the_scores(page, cells):
    short = cells.filter(pl.col("score").fill_null(0) == 0)

    def is_showing(**chosen):
        count = len(short.filter(**chosen))
        return 0 < count < len(short) and page.inner_text("#count") == f"{count} of {len(short)}"

    for words, column in (("graph", "approach"), ("unanswerable", "category"), ("query error", "failure")):
        page.fill("#search", words)
        assert is_showing(**{column: words})
    page.click(".card a[data-model=other][data-approach=graph]")
    assert is_showing(model="other", approach="graph") and page.evaluate("scrollY") > 1000
    page.select_option("#category", "cohort")
    page.select_option("#cause", "error")
    assert is_showing(model="other", approach="graph", category="cohort", status="error")
    page.click("text=Why cells fail")
    page.click("td a[data-model=other][data-approach=sql-t2s][data-cause=protocol]")
    assert is_showing(model="other", approach="sql-t2s", failure="protocol")
    assert all("other · sql-t2s" in line for line in page.locator("#cells summary").all_inner_texts())


def test_on_a_phone_nothing_sticks_out_and_figures_keep_their_size(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    pixels_to_the_inch = page.eval_on_selector_all(
        "figure img", "(all) => all.map((image) => image.width / image.style.getPropertyValue('--inches'))"
    )
    smallest_text = min(pixels_to_the_inch) * 8 / 72
    assert smallest_text >= 10


def test_every_table_is_printed_whole(page, report):
    page.set_viewport_size({"width": A4_LANDSCAPE_PIXELS, "height": 700})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    tables = page.locator("table").all()
    assert len(tables) - page.locator(".board table").count() == len(list(report.parent.glob("tables/*.csv"))) > 15
    for table in tables:
        box, frame = table.bounding_box(), table.locator("..").bounding_box()
        assert table.is_visible() and box["x"] + box["width"] <= A4_LANDSCAPE_PIXELS
        assert box["height"] <= frame["height"] + 1
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) > 10


def test_a_models_text_stays_text_in_a_browser_and_failed_cells_can_be_searched(tmp_path, browser):
    cells = simulate(np.random.default_rng(0), {"graph": 0.2}, model=f"=cmd $x_$ {ATTACK}", sizes=[2] * 5)
    cells = cells.with_columns(answer=pl.lit(ATTACK), attempt=1)
    transcript = {"messages": [{"role": "assistant", "content": f"needle {ATTACK}"}]}
    path = write_report(cells, tmp_path, {"notes": [ATTACK]}, lambda _: [(1, transcript)])
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    failed = (cells["score"] < 1).sum()
    for words, found in (("absent", 0), ("NEEDLE graph", failed)):
        page.fill("#search", words)
        assert page.inner_text("#count") == f"{found} of {failed}"
    page.click("#cells summary")
    assert f"answer: {ATTACK}" in page.inner_text("#cells") and page.title() == "ehr-pipeline report"
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert list(csv.reader((tmp_path / "tables/1_descriptive_means.csv").open()))[1][0].startswith("'=cmd")
    assert r"\$x\_\$ \textless{}" in (tmp_path / "tables/1_descriptive_means.tex").read_text()
