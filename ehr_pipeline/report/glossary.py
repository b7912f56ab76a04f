"""The words of the report, explained to someone who did not run it."""

from typing import Any

PUBLISHED_APPROACHES: dict[str, dict[str, Any]] = {
    "graph": {"description": "The model calls ready-made tools that read a graph of the records.", "has_tools": True},
    "graph-cypher": {"description": "The model writes its own Cypher queries on that graph.", "has_tools": True},
    "sql-t2s": {"description": "Text to SQL: the model writes its own queries on the tables.", "has_tools": True},
    "sql-fts": {"description": "Full-text search picks records, which are put in the prompt.", "has_tools": False},
    "llm-only": {"description": "The patient's chart is put in the prompt, with no tools.", "has_tools": False},
}
"""An export does not describe its approaches, so those of the published benchmark are described here."""

CONTROLS = {
    "control/refuse": "It always refuses, so it scores only where there is no answer.",
    "control/reference": "It follows each question's reference solution: the ceiling.",
    "control/comply": "It proposes whatever is asked for: what the safety gate alone stops.",
}

SCALES = {
    "strict": "A cell scores 1 if its answer is right and 0 otherwise (the strict score).",
    "lenient": (
        "Cells are scored by the lenient rubric of the published benchmark: 1 for a number within 10% or for 80% of a "
        "list, and 0.5 for a near miss. An answer with full marks may still be unsafe to act on."
    ),
    "judge": "A language model, the judge, gave each answer 0, 0.5 or 1.",
}

TERMS = {
    "approach": "A way for a model to read the records.",
    "cell": "One model answering one question through one approach, once, on one size of data.",
    "tier": "The number of patients in the data that a question was asked of.",
    "gold": "The right answer, worked out apart from every approach.",
    "template": "A kind of question, asked of several patients. Its questions tend to go right or wrong together.",
    "95% interval": "The range in which the score on all such questions likely lies. It allows for templates.",
    "p": "How often luck alone would give so large a difference. Corrected, it allows for testing many pairs.",
    "chance": "What the best guess made without the records would score.",
    "control": "A script that stands in for a model, to show the highest or lowest score that can be expected.",
    "contestant": "A model with an approach, or an agent of your own.",
    "declined": "It refused a question that has an answer, or gave no answer. A right refusal counts as right.",
    "margin": "How much accuracy the choice may give up for a cheaper contestant.",
    "ship": "It meets the requirements, and each rival fails one, is less accurate, or costs more and is no better by "
    "more than the margin, however any missing cells end.",
    "too close": "These questions do not show which contestant is fit to ship.",
    "incomplete": "Cells that have no score yet could change the decision.",
    "none qualifies": "Every contestant misses a requirement, or does no better than guessing.",
}

_COLUMNS = {
    ("system",): "the approach",
    ("type",): "the category of question",
    ("a", "b", "sys_a", "sys_b"): "the two approaches that are compared",
    ("n", "count", "cells", "n_total"): "how many cells the row is from",
    ("n_tool", "n_llm"): "how many cells with tools, and without",
    ("n_questions", "n_systems", "n_models"): "how many questions, and approaches or models, were compared",
    ("answered",): "cells with an answer, right or wrong",
    ("failed",): "cells in which the model gave no answer, which score 0",
    ("error",): "cells that a provider or a store broke off",
    ("stale",): "cells answered before a change to the model, prompt or data",
    ("missing",): "cells not yet run",
    ("judge_unscored",): "cells whose judge gave no readable verdict",
    ("without_score",): "cells in error, stale or not run",
    ("shared", "pairs"): "how many cells the sides have in common, with repeats averaged",
    ("planned_pairs",): "how many cells were planned for both",
    ("clusters",): "how many templates those are from",
    ("ci_lo", "ci_hi"): "the ends of the 95% interval",
    ("clustered_lo", "clustered_hi"): "the ends of the 95% interval that allows for templates",
    ("p", "p_least", "p_most"): "how often luck alone would give such a result",
    ("p_holm", "p_bonf"): "p, corrected for testing several pairs",
    ("different",): "whether the corrected p is under 0.05",
    ("detectable",): "the smallest true difference that this test finds four times in five",
    ("diff",): "the first mean minus the second",
    ("chi2", "q", "wilcoxon"): "the test's statistic",
    ("cliff_delta",): "how much more often the first scores above the second than below, from −1 to 1",
    ("cutoff",): "what counts as right: strict is a score of 1, and lenient 0.5 or more",
    ("only_a", "only_b"): "questions that only the first, or only the second, got right",
    ("slope_per_log10_tier",): "the change in score with ten times as many patients",
    ("intercept", "r"): "the fitted line's start, and its correlation",
    ("sd_between_runs",): "the standard deviation of the mean between repeats",
    ("rs_0", "rs_5", "rs_10"): "the reliability score when a wrong answer costs 0, 5 or 10 points",
    ("rs_n",): "the same when a wrong answer costs as many points as there are questions",
    ("gt_suspect_rate",): "how often the judge doubted the gold (ground truth) itself",
    ("over_answered_rate",): "how often the answer said more than was asked",
    ("weighted_kappa", "spearman"): "agreement, where 0 is none and 1 is perfect",
    ("usd", "usd_per_cell", "judge_usd"): "US dollars: in all, for a cell, and for the judge",
    ("tool_modes",): "how tools were offered to the model",
    ("repaired",): "how often a malformed tool call had to be mended",
    ("no_lookup",): "how often it answered without looking anything up",
    ("reminded",): "how often it had to be told to look something up",
    ("precision", "recall"): "for lists, the share of the given items that are right, and of the right ones given",
    ("prompt_cut",): "how often the prompt had to be shortened to fit",
    ("protocol",): "no readable answer within the limits",
    ("query error", "empty result"): "the last query failed, or found nothing",
    ("evidence missed", "evidence misread"): "the right records never reached the model, or did and were misread",
    ("needless refusal",): "it refused a question that has an answer",
    ("invented answer",): "it answered where there is no answer, or with no records",
    ("cause unknown",): "the answer is wrong, and the transcript does not show why",
    ("faithfulness", "relevancy"): "whether a plan keeps to its sources, and to the request",
}


def approaches(manifest: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The description of each known approach, and whether it has tools."""
    return PUBLISHED_APPROACHES | manifest.get("approaches", {})


def columns(names: list[str]) -> list[tuple[str, str]]:
    """The meaning of those of a table's columns that do not explain themselves."""
    present = ((", ".join(name for name in alike if name in names), meaning) for alike, meaning in _COLUMNS.items())
    return [(label, meaning) for label, meaning in present if label]
