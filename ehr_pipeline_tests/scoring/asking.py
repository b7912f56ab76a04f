"""Questions to score, shaped like the bank's."""

from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.answers import final_answer
from ehr_pipeline.scoring.rules import scores


def ask(form, answer, text="?", template="t", **more):
    return Question("q", "c", template, text, form, answer, **more)


def lab(code, answer, name="value"):
    return ask(
        "number", answer, f"What was the latest {name} (LOINC {code}) in 2023?", parameters={"lab": f"LOINC|{code}"}
    )


def scored(question, reply):
    return scores(question, final_answer(reply, is_list=question.form == "list"))


def misjudged(question, right, wrong):
    """The answers that do not get the strict score that they should. Each text holds answers parted by " ¦ "."""
    expected = dict.fromkeys(_answers(right), 1) | dict.fromkeys(_answers(wrong), 0)
    return [answer for answer, score in expected.items() if scored(question, f"ANSWER: {answer}").score != score]


def _answers(text):
    return [answer.strip() for answer in text.split("¦") if answer.strip()]
