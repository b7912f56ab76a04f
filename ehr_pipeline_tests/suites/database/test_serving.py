import json

import ehr_pipeline
from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.suites.database.conftest import table, write_questions


def test_a_new_question_reads_the_users_server_as_it_is_now(empty, databases):
    def script(request):
        last = request["messages"][-1]
        if last["role"] != "tool":
            return calls("run_sql", {"query": "SELECT n FROM numbers ORDER BY n"})
        return f"ANSWER: {json.loads(last['content'])['result']}"

    empty.endpoint.script = script
    write_questions(empty.folder / "questions.csv", [("n", "Which numbers?", "SELECT n FROM numbers", "", "")])
    url = databases.make("postgresql", "live", "CREATE TABLE numbers (n INTEGER); INSERT INTO numbers VALUES (1)")
    given = {"databases": {"live": table(url)}, "suites": ["live"], "max_rows": 1}
    given |= {"models": {MODEL: {"api_base": empty.endpoint.url}}}
    empty.build(**given)
    databases.change("postgresql", "live", "INSERT INTO numbers VALUES (2)")
    answer = ehr_pipeline.ask("Which are there?", model=MODEL, approach="sql-t2s", **given)
    assert answer.answer == "[[1], [2]]"
