import json

import pytest

from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.faults import ContestantError
from ehr_pipeline.models.reply import Reply, ToolCall
from ehr_pipeline.suites.database.named_results import spelled_out

ASK, REPLY = Ask("How many orders are there?", "count"), "ANSWER: result_1a2b3c"


def exchange(tool, arguments, content):
    call = ToolCall(tool, tool, arguments)
    return [Reply("", (call,)).message(), {"role": "tool", "tool_call_id": call.id, "content": content}]


def test_a_refusal_that_quotes_a_results_name_is_not_that_result():
    refused = exchange("describe_table", {"table": "result_1a2b3c"}, "Error: There is no table 'result_1a2b3c'.")
    with pytest.raises(ContestantError, match="none of its queries gave"):
        spelled_out(None, ASK, REPLY, refused)
    result = json.dumps({"result": "result_1a2b3c", "rows": [[3]], "truncated": False})
    answered = exchange("run_sql", {"query": "SELECT 3"}, result)
    assert spelled_out(None, ASK, REPLY, refused + answered).endswith("\nANSWER: 3")
