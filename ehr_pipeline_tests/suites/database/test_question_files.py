import openpyxl

from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.suites.database.conftest import table
from ehr_pipeline_tests.suites.database.test_suite import NUMBERS


def test_a_clinicians_workbook_is_asked_and_a_refusal_gets_no_reminder(empty, databases):
    replies = {"What share is odd?": "50%", "When will IT call?": "unanswerable", "And their mean?": "74.52"}
    book = openpyxl.Workbook()
    book.active.append(["Question", "Answer", "Earlier"])
    for row in zip(replies, (0.5, "N/A", 74.5), (None, None, "What share is odd?"), strict=True):
        book.active.append(row)
    book.active["B2"].number_format = "0%"
    book.save(empty.folder / "questions.xlsx")

    def script(request):
        asked = [each["content"].split("\n")[0] for each in request["messages"] if each["role"] == "user"]
        return f"ANSWER: {[replies[each] for each in asked if each in replies][-1]}"

    empty.endpoint.script = script
    ward = table(databases.make("sqlite", "ward", NUMBERS)) | {"questions": "questions.xlsx"}
    model = {MODEL: {"api_base": empty.endpoint.url}}
    empty.run(databases={"ward": ward}, suites=["ward"], approaches=["sql-t2s"], models=model)
    found = empty.last.cells.sort("gold").select("gold", "score", "reminded").rows()
    assert found == [("50%", 1, True), ("74.5", 1, True), ("unanswerable", 1, False)]
