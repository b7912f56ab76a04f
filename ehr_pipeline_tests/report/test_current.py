"""The workspace's own report."""

import ehr_pipeline


def test_the_draft_of_a_killed_process_is_not_left_in_the_folder_that_is_shared(project):
    draft = project.home / "report" / ".draft-killed"
    draft.mkdir(parents=True)
    (draft / "index.html").write_text("half a page")
    assert ehr_pipeline.results().report.exists()
    assert not draft.exists()


def test_the_report_of_the_command_is_drawn_again_only_if_it_is_not_the_usual_one(project):
    page = project.home / "report" / "index.html"
    for flags, is_usual in (((), True), (("--metric", "lenient"), False)):
        project.here("report", *flags)
        drawn = page.stat().st_mtime_ns
        assert (ehr_pipeline.results().report.stat().st_mtime_ns == drawn) is is_usual
