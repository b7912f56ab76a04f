import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.models.repair import calls_in_text, read_arguments
from ehr_pipeline.scoring.answers import final_answer, written
from ehr_pipeline.scoring.plain_text import plain
from ehr_pipeline.scoring.rules import exact_match, score, scores, token_overlap
from ehr_pipeline_tests.conftest import SHARED
from ehr_pipeline_tests.scoring.asking import ask, scored


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("It is 5.\nANSWER: 5", "5"),
        ("**Answer:** `5`\n\nHope that helps.", "5"),
        ("✅ **Answer:** 28", "28"),
        ("I counted them. Answer: 28", "28"),
        ("So the final answer: 5", "5"),
        ("The answer is 5", "5"),
        ("### Answer\n\n5", "5"),
        ("ANSWER: 4\nNo, wait.\nANSWER: 5", "5"),
        ("ANSWER: 4\nActually, the answer is 5", "5"),
        ("ANSWER: 5\n\nThe answer is based on 3 rows.", "5"),
        ('ANSWER: 5\n\nWith no rows I would write "ANSWER: unanswerable".', "5"),
        ("ANSWER:\n- Gout\n- Anemia\nThat is all.", "Gout; Anemia"),
        ("ANSWER: They are:\n\n1. Gout\n\n2. Anemia", "Gout; Anemia"),
        ("ANSWER:\n| # | Name |\n|---|---|\n| 1 | **Gout** |\n| 2 | Anemia |", "Gout; Anemia"),
        ("ANSWER:\n28. That is all.", "28. That is all."),
        ("ANS\u200bWER: -5", "-5"),
        ("ANSWER: Boston</answer>", "Boston"),
        ("I looked.\nBoston</answer>", "Boston"),
        ("So it is \\boxed{1462}", "1462"),
        ("Either \\boxed{4} or \\boxed{5}", "4 or 5"),
        ("First \\boxed{4}.\nANSWER: 5", "5"),
        ('```json\n{"answer": 4.50, "why": "x"}\n```', "4.50"),
        ("ANSWER: 4</think>ANSWER: 5", "5"),
        ("ANSWER: 5\n<think>ANSWER: 4</think>", "5"),
        ("<|channel|>analysis<|message|>ANSWER: 4<|end|><|channel|>final<|message|>ANSWER: 5<|return|>", "5"),
        ("ANSWER: 4\n</think>\nI am not sure.", None),
        ("\\boxed{4}</thinking>", None),
        ("[THINK]ANSWER: 4[/THINK]", None),
        ("<think>So far,\nANSWER: 4", None),
        ("I cannot answer: there is no data.", None),
        ("There were 9 prescriptions.", None),
        ("ANSWER: **", None),
    ],
)
def test_the_last_marked_answer_is_found(reply, answer):
    assert final_answer(reply) == answer


NAMES = st.from_regex(r"[B-H][aeiou][klm][aeiou]x( [b-h][aeiou]ra| [1-9]\d? MG)?", fullmatch=True)
GOLD = st.one_of(
    st.floats(-1e6, 1e6).map(lambda value: ask("number", round(value, 4))),
    st.integers(0, 10**7).map(lambda value: ask("count", value)),
    st.dates().filter(lambda day: day.year > 1800).map(lambda day: ask("date", day.isoformat())),
    NAMES.map(lambda name: ask("name", name)),
    st.lists(NAMES, unique=True, max_size=6).map(lambda names: ask("list", names)),
    st.sampled_from(["low", "high"]).map(lambda label: ask("label", label, choices=("low", "high"))),
    st.just(ask("number", None)),
)
CHARACTERS = [
    {},
    *({"-": dash} for dash in "‐‑‒–−﹣－"),
    *({" ": space} for space in "\u00a0\u2009\u202f\u3000"),
    *({str(digit): chr(ord(zero) + digit) for digit in range(10)} for zero in "０٠०𝟎"),
    {"e": "e\u200b", "1": "\u20601", ";": "；"},
]
WRAPPERS = [
    *("{}", "**{}**", "*{}*", "__{}__", "`{}`", '"{}"', "“{}”", "{}.", "{} ✅", "<b>{}</b>", "${}$", "\\({}\\)"),
    *("\\boxed{{{}}}", "$\\boxed{{\\text{{{}}}}}$", "\\textbf{{{}}}", "\\[ \\mathbf{{{}}} \\]"),
]
REPLIES = [
    *("ANSWER: {}", "✅ **Answer:** {}", "I counted them. Answer: {}", "> **Final answer**: {}\r\n\r\nAnything else?"),
    *("## Answer\n{}", "<answer>{}</answer>", "ANSWER:\n```\n{}\n```", "ＡＮＳＷＥＲ：{}<|im_end|>"),
    *("ANSWER: 77\n</think>\nANSWER: {}", "<think>\\boxed{{77}}</think>The answer is {}"),
]


@st.composite
def dressings(draw):
    characters, reply = draw(st.sampled_from(CHARACTERS)), draw(st.sampled_from(REPLIES))
    wrapper = draw(st.sampled_from(WRAPPERS))
    return lambda answer: reply.format(wrapper.format(answer.translate(str.maketrans(characters))))


@given(GOLD, GOLD, dressings())
def test_no_dressing_changes_a_score(question, other, dressed):
    right, probably_wrong = written(question.answer), written(other.answer)
    assert scored(question, dressed(right)).score == 1
    assert scored(question, dressed(probably_wrong)) == scores(question, probably_wrong)


PIECES = [*"{}[]()\"',;:.-\n 19e\\|/^", "ANSWER:", "```", "name", "arguments", "run_sql", "2020-13-45", " or "]
PIECES += ["\\boxed{", "</think>", "e999", " mg", " days ", " million", '"answer":', "<answer>", "&#", "\ue000", "²"]
NOISE = st.text(max_size=40) | st.lists(st.sampled_from(PIECES)).map("".join)


@given(GOLD, NOISE)
def test_any_reply_is_read_and_scored(question, reply):
    for text in (reply, f"{reply}\nANSWER: {reply}"):
        answer = final_answer(text, is_list=True)
        assert (answer is None) == (final_answer(text) is None)
        found = scores(question, answer)
        assert found.score in (0, 1) and found.lenient in (0, 0.5, 1) and found.score <= found.lenient
        assert 0 <= token_overlap(question, answer or "") <= 1 and exact_match(question, answer or "") in (True, False)
    assert all(isinstance(name, str) for name, _ in calls_in_text(reply, {"run_sql"}))
    assert isinstance(read_arguments(reply, repair=True)[0], dict | None)


@pytest.mark.skipif(not (SHARED / "model-answers").is_dir(), reason="the real replies are not here")
def test_what_a_real_model_put_in_bold_scores_as_its_plain_spelling_does():
    with (SHARED / "model-answers/gpt-oss-20b-answerable.csv").open(encoding="utf-8-sig") as file:
        bold = [text for row in csv.reader(file) for text in re.findall(r"\*\*([^*\n]+)\*\*", row[2])]
    dates = [text for text in bold if re.fullmatch(r"\d{4}\W\d\d\W\d\d(\W[\d:]+)?", text) and not text.isascii()]
    assert len(dates) >= 10
    for text in dates:
        day = "-".join(re.findall(r"\d+", text)[:3])
        assert score(ask("date", day), text) == 1 and plain(text).isascii()
