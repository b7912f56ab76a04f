"""The workspace's own report."""

import ehr_pipeline


def test_the_draft_of_a_killed_process_is_not_left_in_the_folder_that_is_shared(project):
    draft = project.home / "report" / ".draft-killed"
    draft.mkdir(parents=True)
    (draft / "index.html").write_text("half a page")
    assert ehr_pipeline.results().report.exists()
    assert not draft.exists()
