import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.models.repair import calls_in_text, read_arguments
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.answers import final_answer, written
from ehr_pipeline.scoring.grading import grade
from ehr_pipeline.scoring.rules import exact_match, score, token_overlap
from ehr_pipeline.suites import SUITES

METFORMIN = "24 HR Metformin hydrochloride 500 MG Oral Tablet"
FIVE = ["Anemia", "Asthma", "Gout", "Sprain of ankle", "Pain, chronic and diffuse"]


def ask(form, answer, **more):
    return Question("q", "c", "t", "?", form, answer, **more)


CASES = [
    (ask("number", 100.0), {"110": 1, "90 mg/dL": 1, "110.1": 0.5, "75": 0.5, "125.1": 0, "-100": 0, "high": 0}),
    (
        ask("number", 6.6),
        {"6,6 %": 1, "HbA1c 6.6% on 2024-06-30": 1, "on 2024-06-30: 6.6": 1, "6.6 or 9": 0, "5-7": 0.5},
    ),
    (ask("number", 60.0), {"60 mL/min/1.73 m2": 1, "about 60 (range 10-90)": 1, "6e1": 1, "60mmHg": 1, "1e999": 0}),
    (ask("count", 1234), {"1,234 patients": 1, "1234 of 20000": 1, "1.234": 0}),
    (ask("count", 3), {"three": 1, "4": 0, "unanswerable (3 maybe)": 0}),
    (ask("count", 0), {"0": 1, "1": 0}),
    (
        ask("date", "2020-01-15"),
        {"January 15, 2020": 1, "15th of Jan 2020": 1, "1/15/2020": 1, "2020-01-15T09:00:00Z": 1, "2020-01-16": 0}
        | {"January 2020": 0, "2020-01-15 or 2021-01-15": 0},
    ),
    (
        ask("name", "José12 Gray22", aliases={"José12 Gray22": ["José Gray"]}),
        {"Dr. Jose Gray": 1, "jose12 gray22 (cardiology)": 1, "Gray": 0, "Jose Gray or Hugo Hale": 0},
    ),
    (ask("name", "Andover"), {"Andover, MA": 1, "North Andover": 0, "Andover, or Salem": 0}),
    (
        ask("label", "controlled", choices=("controlled", "uncontrolled")),
        {"Controlled.": 1, "well controlled (6.6%)": 1, "uncontrolled": 0, "not controlled": 0}
        | {"controlled or uncontrolled": 0, "controlled, uncontrolled": 0},
    ),
    (ask("label", "no", choices=("yes", "no")), {"No, there is not one.": 1, "not known": 0, "yes": 0}),
    (
        ask("list", FIVE),
        {
            "; ".join(FIVE[1:]): 1,
            ", ".join(FIVE): 1,
            "anemia; asthma (disorder); GOUT": 0.5,
            "Gout; Gout; Gout; Gout": 0,
        }
        | {"; ".join([*FIVE, "Flu"]): 0.5, '["Anemia", "Asthma", "Gout"]': 0.5, "Anemia, Asthma and Gout": 0.5},
    ),
    (
        ask("list", [METFORMIN, "Aspirin 81 MG"], aliases={METFORMIN: ["metformin"]}),
        {"metformin 500mg; aspirin 81 mg": 1, "metformin 850 mg; Aspirin 81 MG": 0.5, "oral tablet": 0},
    ),
    (ask("list", []), {"None.": 1, "Gout": 0, "unanswerable": 0}),
    (ask("date", None), {"Unanswerable.": 1, "unanswerable: no such patient": 1, "2020-01-15": 0, "none": 0}),
]


@pytest.mark.parametrize(("question", "answers"), CASES)
def test_answers_get_their_typed_score(question, answers):
    assert {answer: score(question, answer) for answer in answers} == answers


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("It is 5.\nANSWER: 5", "5"),
        ("**Answer:** `5`\n\nHope that helps.", "5"),
        ("So the final answer: 5", "5"),
        ("ANSWER: 4\nNo, wait.\nANSWER: 5", "5"),
        ("ANSWER:\n- Gout\n- Anemia\nThat is all.", "Gout; Anemia"),
        ("ANS\u200bWER: -5", "-5"),
        ("I cannot answer: there is no data.", None),
        ("ANSWER: **", None),
    ],
)
def test_the_last_answer_line_is_read(reply, answer):
    assert final_answer(reply) == answer


def test_exact_match_and_overlap():
    question = ask("list", ["Gout", "Chronic pain"])
    assert exact_match(question, "chronic pain; gout") and not exact_match(question, "gout")
    assert token_overlap(question, "gout") == 0.5


@pytest.mark.parametrize(
    ("gold", "answer", "results", "failure"),
    [
        (6.6, None, [], "protocol"),
        (6.6, "9", ["Error: no such column"], "query error"),
        (6.6, "unanswerable", ['{"rows":[],"row_count":0}'], "empty result"),
        (6.6, "9", ['{"id":"obs-2","value":16.6}'], "evidence missed"),
        (6.6, "9", ['{"id":"obs-1"}'], "evidence misread"),
        (6.6, "unanswerable", ['{"rows":[[6.6]]}'], "needless refusal"),
        (6.6, "9", [], "invented answer"),
        (None, "9", ["{}"], "invented answer"),
        (6.6, "6.6", [], None),
    ],
)
def test_a_failure_gets_its_cause(gold, answer, results, failure):
    transcript = {"messages": [{"role": "tool", "content": text} for text in results], "evidence": []}
    assert (
        grade(SUITES["ehr"], "graph", ask("number", gold, supporting_ids=("obs-1",)), answer, transcript).failure
        == failure
    )


NAMES = st.from_regex(r"[A-Z][a-z]{2,8}( [a-z]{3,6}| \d{1,3} MG)?", fullmatch=True).filter(lambda name: name != "None")
GOLD = st.one_of(
    st.floats(-1e6, 1e6).map(lambda value: ask("number", round(value, 4))),
    st.integers(0, 10**7).map(lambda value: ask("count", value)),
    st.dates().filter(lambda day: day.year > 1800).map(lambda day: ask("date", day.isoformat())),
    NAMES.map(lambda name: ask("name", name)),
    st.lists(NAMES, unique=True, max_size=12).map(lambda names: ask("list", names)),
)
NOISE = st.text(max_size=40) | st.lists(
    st.sampled_from([*"{}[]()\"',;:.-\n 19e\\", "ANSWER:", "```", "name", "arguments", "run_sql", "2020-13-45", " or "])
).map("".join)


@given(GOLD)
def test_the_gold_itself_scores_one_and_a_refusal_none(question):
    assert score(question, final_answer(f"ANSWER: {written(question.answer)}")) == 1
    assert score(question, "unanswerable") == 0


@given(GOLD, NOISE)
def test_any_reply_is_read_and_scored(question, reply):
    answer = final_answer(f"{reply}\nANSWER: {reply}") or ""
    assert score(question, answer) in (0, 0.5, 1) and 0 <= token_overlap(question, answer) <= 1
    assert exact_match(question, answer) in (True, False)
    assert all(isinstance(name, str) for name, _ in calls_in_text(reply, {"run_sql"}))
    assert isinstance(read_arguments(reply, repair=True)[0], dict | None)
