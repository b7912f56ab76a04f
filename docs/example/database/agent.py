"""A stand-in for your agent. It knows one question, and looks its answer up with the harness's SQL tool."""


def answer(question):
    question.report_cost(0.0)
    if question.text != "How many stays are there?":
        return "ANSWER: unanswerable"
    reply = question.call("run_sql", query="SELECT count(*) FROM stays")
    return f"ANSWER: {reply['rows'][0][0]}"
