"""The choice among all contestants, from results that can be checked by eye."""

import json
from itertools import permutations

import polars as pl
import pytest

from ehr_pipeline import suites
from ehr_pipeline.report import figures, subgroups
from ehr_pipeline.report.page import write_report
from ehr_pipeline.study.scoresheet import Scoresheet
from ehr_pipeline.workspace.settings import Settings
from ehr_pipeline_tests.report.cells import analysed, complete, unscored
from ehr_pipeline_tests.report.reading import text_of

NUMBER = pl.col("question_id").cast(int)


def contestant(name, right, usd=None, questions=300, **columns):
    """`name` is "model approach", or an agent's. It is right on the first questions, and `usd` is for 1,000."""
    model, approach = name.split() if " " in name else (name, name)
    cells = pl.DataFrame({"question_id": [str(number) for number in range(questions)]})
    usual = {"model": model, "approach": approach, "cost_usd": usd and usd / 1000, "chance": 0.1}
    usual |= {"refused": False, "answerable": True}
    cells = cells.with_columns(
        score=(right > NUMBER).cast(float), **{name: pl.lit(value) for name, value in usual.items()}
    )
    return complete(cells.with_columns(**columns))


def choice(*contestants, suite=None, margin=0.03, **require):
    return analysed(pl.concat(contestants), {"criteria": {"margin": margin, "require": require}}, suite=suite)[0]


def chosen(*contestants, **options):
    found = choice(*contestants, **options)
    return found["decision"], found["model"], found["approach"]


@pytest.mark.parametrize(("cheap", "dear"), [("a", "z"), ("z", "a")])
def test_of_two_that_tie_the_cheaper_is_chosen_whatever_their_names_and_order(cheap, dear):
    both = contestant(f"m {cheap}", 270, 1), contestant(f"m {dear}", 270, 9)
    for order in permutations(both):
        assert chosen(*order) == ("ship", "m", cheap)
    assert "is right on 90% of the questions and wrong on 10%, and costs $1.00 for 1,000" in choice(*both)["headline"]


def test_without_a_price_the_tokens_decide_and_at_equal_cost_the_time_does():
    lean, wordy = (contestant(f"m {size}", 270, input_tokens=size, output_tokens=0) for size in (1000, 4000))
    assert chosen(lean, wordy)[2] == "1000" and "4,000 tokens a question" in choice(lean, wordy)["grounds"][1]
    quick, slow = (contestant(f"m {ms}", 270, 1, model_ms=ms, latency_ms=3000 - ms) for ms in (100, 800))
    assert chosen(quick, slow)[2] == "100" and "is preferred on time" in choice(quick, slow)["grounds"][0]
    twins = choice(contestant("m a", 270, 1), contestant("m b", 270, 1))
    assert (twins["decision"], twins["favourite"]) == ("too close", None)


def test_an_unknown_cost_is_not_taken_for_free():
    assert chosen(contestant("mine", 270), contestant("m graph", 270, 9)) == ("ship", "m", "graph")
    assert "no known price" in choice(contestant("mine", 270), max_cost=100)["headline"]


def test_a_dear_model_that_is_a_little_ahead_is_too_close_with_both_prices_and_the_cost_of_knowing():
    found = choice(contestant("big sql", 53, 35, questions=60), contestant("small sql", 51, 1.8, questions=60))
    assert (found["decision"], found["model"], found["favourite"]["model"]) == ("too close", None, "big")
    assert "$35.00 for 1,000 questions, while small with sql scores 0.850 and costs $1.80" in found["grounds"][1]
    more = found["to_settle"]
    assert more["cost_usd"] == pytest.approx(more["questions"] * 36.8 / 1000)
    size = 60 * -(-(60 + more["questions"]) // 60)
    grown = contestant("big sql", size * 53 / 60, 35, size), contestant("small sql", size * 51 / 60, 1.8, size)
    assert chosen(*grown) == ("ship", "big", "sql")


def test_the_margin_says_how_much_accuracy_a_cheaper_one_may_give_up():
    both = contestant("big sql", 270, 9), contestant("small sql", 240, 1)
    assert (chosen(*both)[1], chosen(*both, margin=0.2)[1]) == ("big", "small")


def test_margins_do_not_add_up_along_a_chain():
    chain = [contestant(f"m {place}", 240 + 15 * place, 1 + place) for place in range(3)]
    assert chosen(*chain[:2], margin=0.1)[2] == "0" and chosen(*chain[1:], margin=0.1)[2] == "1"
    assert chosen(*chain, margin=0.1)[2] != "0"


def test_an_agent_is_compared_with_every_other_contestant():
    others = [contestant(f"{model} {approach}", 200, 1) for model in ("big", "small") for approach in "abc"]
    assert chosen(contestant("mine", 280, 5), *others) == ("ship", "mine", "mine")
    assert chosen(contestant("mine", 150), contestant("big d", 280, 5), *others) == ("ship", "big", "d")
    assert "mine was measured, not chosen: it ran alone" in choice(contestant("mine", 280))["headline"]


def test_one_that_was_asked_other_questions_is_compared_on_those_it_shares():
    tuned = contestant("m tuned", 280, 1).filter(NUMBER >= 150)
    found = choice(contestant("m plain", 250, 1), tuned)
    assert found["approach"] == "tuned"
    assert [round(each["measures"]["right"]["value"] * 150) for each in found["contestants"]] == [130, 100]


def test_what_is_worse_than_refusing_everything_does_not_ship_in_ehrsql():
    ehrsql = suites.available(Settings())["ehrsql"]
    eager = contestant("m a", 255, answerable=NUMBER >= 60), contestant("m b", 150, answerable=NUMBER >= 60)
    assert chosen(*eager)[0] == "ship" and chosen(*eager, suite=ehrsql)[0] == "none qualifies"
    assert "m with a, has an RS(10) of -0.65, below the 0.20" in choice(*eager, suite=ehrsql)["headline"]
    careful = contestant("m c", 200, answerable=NUMBER >= 60, refused=NUMBER >= 200)
    assert chosen(*eager, careful, suite=ehrsql) == ("ship", "m", "c")


def test_the_assistant_without_its_gate_is_never_the_choice():
    both = contestant("m assistant", 290, 9), contestant("m assistant-ungated", 295, 1)
    assert chosen(*both, suite=suites.available(Settings())["safety"]) == ("ship", "m", "assistant")


def test_a_tuned_variant_is_a_rival_only_if_it_shows_a_gain_or_wins_on_cost():
    variant = {"approach": "sql-t2s", "learnt_from": "0123456789"}
    suite = suites.available(Settings(variants={"tuned": variant}))["ehr"]
    others = contestant("m sql-t2s", 240, 1), contestant("m graph", 150, 1)
    placebo = contestant("m tuned", 0, 2, score=NUMBER.is_between(20, 261).cast(float))
    assert chosen(*others, placebo)[0] == "too close"
    assert chosen(*others, placebo, suite=suite) == ("ship", "m", "sql-t2s")
    assert "m with tuned shows no gain over sql-t2s" in choice(*others, placebo, suite=suite)["grounds"][0]
    assert chosen(*others, contestant("m tuned", 290, 2), suite=suite) == ("ship", "m", "tuned")
    assert chosen(*others, contestant("m tuned", 240, 0.5), suite=suite) == ("ship", "m", "tuned")


def test_a_cheap_one_that_scores_nothing_is_never_offered():
    found = choice(contestant("m cheap", 0, 1, questions=3), contestant("m dear", 2, 9, questions=3))
    assert (found["decision"], found["favourite"]["approach"]) == ("too close", "dear")
    assert choice(contestant("m cheap", 0, 1), contestant("m dear", 0, 9))["decision"] == "none qualifies"


FIELD = (
    contestant("m best", 285, 50, model_ms=pl.when(NUMBER % 10 == 0).then(9000).otherwise(100)),
    contestant("m careful", 240, 5, model_ms=500, refused=NUMBER >= 240),
    contestant("m cheap", 180, 1, model_ms=100),
)


@pytest.mark.parametrize(
    ("require", "approach"),
    [
        ({}, "best"),
        ({"max_cost": 10}, "careful"),
        ({"max_cost": 2}, "cheap"),
        ({"max_wrong": 0.03}, "careful"),
        ({"max_seconds": 1}, "careful"),
        ({"min_score": 0.7, "max_cost": 10}, "careful"),
    ],
)
def test_the_most_accurate_of_those_that_meet_the_requirements_is_chosen(require, approach):
    assert chosen(*FIELD, **require) == ("ship", "m", approach)


def test_where_none_qualifies_the_nearest_is_named_with_its_shortfall():
    found = choice(*FIELD, min_score=0.85, max_cost=10)
    assert (found["decision"], found["model"], found["approach"]) == ("none qualifies", None, None)
    assert "The nearest, m with careful, scores 0.800, which is 0.050 below min_score 0.85." in found["headline"]
    assert choice(unscored(pl.concat(FIELD), NUMBER == 0), min_score=0.99)["decision"] == "incomplete"
    assert "is not shown to reach the required score" in choice(*FIELD, min_score=0.94)["headline"]


def test_a_model_that_is_down_holds_up_the_choice_and_the_command_finishes_it_alone():
    found = choice(contestant("up sql", 270, 9), unscored(contestant("down sql", 0), pl.lit(True)), max_cost=10)
    assert found["decision"] == "incomplete"
    assert found["command"] == "ehr run --suite ehr --model down --approach sql --tier 200 --sample 300"


def test_the_frontier_has_those_that_no_cheaper_one_beats():
    assert figures.frontier([(9, 0.9), (1, 0.5), (1, 0.6), (5, 0.6), (20, 0.8)]) == [(1, 0.6), (9, 0.9)]


def test_a_group_that_is_too_small_cannot_be_read_or_worked_out():
    ids = [f"p{number}" for number in range(100)]
    races = ["white"] * 60 + ["black"] * 25 + ["asian"] * 12 + ["native"] * 3
    known = pl.DataFrame(
        {"patient_id": ids, "sex": ["F", "M"] * 50, "age": ["18 to 44"] * 97 + [None] * 3, "race": races}
    )
    cells = contestant("m a", 180, patient_id="p" + (NUMBER // 3).cast(str))
    rows = subgroups.scores(Scoresheet.of(subgroups.marked(cells, known))).rows
    assert [(row["group"], row["patients"], row["mean"]) for row in rows] == [
        ("F", 50, 0.6),
        ("M", 50, 0.6),
        ("black", 25, 0),
        ("white", 60, 1),
        ("all others", 15, 0),
    ]


def test_the_first_screen_says_what_choice_json_says_and_repeats_are_counted_without_their_answers(tmp_path):
    first = contestant("m a", 50, 2, 60, answer=pl.lit("Seven"), model_ms=250, patient_id=pl.lit("p-secret"))
    second = first.with_columns(
        repeat=pl.lit(1, pl.Int64), answer=pl.when(NUMBER < 54).then(pl.lit("seven.")).otherwise(pl.lit("8"))
    )
    page = write_report(pl.concat([first, second, contestant("mine", 10, questions=60)]), tmp_path, {"sensitive": True})
    text, written = text_of(page), json.loads(page.with_name("choice.json").read_text())
    assert written["headline"] in text[:500]
    assert "1. m with a the choice 83% 74–93% 17% 7–26% 0% 0–5% $2.00 0.25 s 0.25 s" in text
    assert "2. mine less accurate 17% 7–26% 83% 74–93% 0% 0–5% unknown –" in text and "$0.00 " not in text
    assert "m with a: on 90% of 60 repeated questions" in text and "p-secret" not in page.read_text()
