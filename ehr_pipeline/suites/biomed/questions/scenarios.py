"""BiomedQA's scenario files as questions with real answers: the gold is what a scenario's Cypher gives on our store."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ehr_pipeline.errors import EhrError, RefusalError
from ehr_pipeline.files.rows import read_json_rows
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.template import as_form

LONGEST_LIST = 30
"""A longer answer is asked for as a count."""

_TEXTS = ("id", "category", "question", "cypher", "difficulty")
_LISTS = ("expected_tools", "expected_output_contains", "kgs_required")
_GRAPHS = {"druginteractions": "drugs", "clinicaltrials": "trials"}
_CATEGORIES = {
    "cross-kg-federation": "cross-graph",
    "polypharmacy-risk": "polypharmacy",
    "drug-classification": "drug-classes",
}


@dataclass(frozen=True)
class Scenario:
    place: str
    fields: dict[str, Any]


def read_scenarios(paths: list[Path]) -> list[Scenario]:
    """A path is a file, or a folder of JSON files."""
    found: dict[str, Scenario] = {}
    for path in (file for given in paths for file in (sorted(given.glob("*.json")) if given.is_dir() else [given])):
        for line, row in read_json_rows(path):
            place = f"{path}, line {line}"
            if absent := [name for name in _TEXTS[:-1] if not isinstance(row.get(name), str) or not row[name].strip()]:
                raise EhrError(f"{place}: the scenario has no {absent[0]}. Give it one, as text.")
            lists = {name: [value] if isinstance(value := row.get(name) or [], str) else value for name in _LISTS}
            if wrong := [name for name, value in lists.items() if not isinstance(value, list)]:
                raise EhrError(f"{place}: {wrong[0]} is not a list. Write it between square brackets.")
            fields = {name: row.get(name) for name in _TEXTS} | {
                name: list(map(str, value)) for name, value in lists.items()
            }
            if (other := found.setdefault(row["id"], Scenario(place, fields))).fields is not fields:
                raise EhrError(f"{place}: the id {row['id']} is also used at {other.place}. Change one.")
    return [found[name] for name in sorted(found)]


def questions(scenarios: list[Scenario], run_cypher: Callable[[str], dict[str, Any]]) -> Bank:
    """One that does not hold on this store is left out, with a note that says why."""
    asked, notes = [], []
    for scenario in scenarios:
        try:
            asked.append(_question(scenario.fields, run_cypher))
        except RefusalError as cause:
            notes.append(f"The scenario {scenario.fields['id']} is left out. {cause}")
    return Bank(
        asked, [*notes, f"{len(asked)} of {len(scenarios)} scenarios are valid on this store."] if scenarios else []
    )


def _question(fields: dict[str, Any], run_cypher: Callable[[str], dict[str, Any]]) -> Question:
    # A LIMIT that is not part of a ranking picks arbitrary rows, and no answer could be checked against those.
    top = re.search(r"\bDESC\s+LIMIT\s+(\d+)\s*;?\s*$", fields["cypher"], re.IGNORECASE)
    reply = run_cypher(fields["cypher"] if top else re.sub(r"(?i)\s+LIMIT\s+\d+\s*;?\s*$", "", fields["cypher"]))
    if reply["truncated"] or not reply["rows"]:
        raise RefusalError(f"Its Cypher finds {'too much' if reply['truncated'] else 'nothing'} in this store.")
    if absent := [
        text for text in fields["expected_output_contains"] if text.lower() not in str(reply["rows"]).lower()
    ]:
        raise RefusalError(f"Its Cypher's result lacks {absent[0]!r}, which it expects.")
    values = [row[column] for column in [_column(fields, reply)] for row in reply["rows"] if row[column] is not None]
    answer: Any = as_form(list(map(str, values)), "list")
    text, form = fields["question"] + (f" Give the top {top[1]}." if top and len(values) > 1 else ""), "list"
    if not answer:
        raise RefusalError("Its Cypher finds only empty values in this store.")
    if len(values) == 1 and isinstance(values[0], int | float):
        answer, form = values[0], "count" if isinstance(values[0], int) else "number"
    elif len(answer) > LONGEST_LIST:
        answer, form, text = len(answer), "count", f"{text} Give only the number of different ones."
    category = fields["category"].lower().replace("_", "-")
    return Question(
        id=fields["id"],
        category=_CATEGORIES.get(category, category),
        template=f"scenario {fields['id']}",
        question=text,
        form=form,  # type: ignore[arg-type]
        answer=answer,
        difficulty=fields["difficulty"] and str(fields["difficulty"]).lower(),
        expected_tools=tuple(fields["expected_tools"]),
        graphs=tuple(_GRAPHS.get(name, name) for name in fields["kgs_required"]),
    )


def _column(fields: dict[str, Any], reply: dict[str, Any]) -> int:
    """The one that is asked for: a lone count for "how many", or else that of the first label named after "what"."""
    question = fields["question"].lower()
    counts = [at for at, value in enumerate(reply["rows"][0]) if isinstance(value, int | float)]
    if "how many" in question and counts and len(reply["rows"]) == 1:
        return counts[0]
    asked = re.split(r"\b(?:what|which|list)\b", question, maxsplit=1)[-1]
    labels = dict(re.findall(r"\((\w+):(\w+)", fields["cypher"]))

    def named_at(at: int) -> int:
        label = labels.get(reply["columns"][at].partition(".")[0], "")
        word = "".join(re.findall(r"[A-Z][a-z]+", label)[-1:]).lower()
        return asked.index(word) if word and word in asked else len(asked)

    return min(range(len(reply["columns"])), key=named_at)
