"""BiomedQA's scenario files as questions with real answers: the gold is what a scenario's Cypher gives on our store."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ehr_pipeline.files.rows import read_json_rows
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.own import Entry
from ehr_pipeline.questions.question import Form, Question
from ehr_pipeline.questions.template import as_form
from ehr_pipeline.workspace.errors import EhrError, RefusalError

LONGEST_LIST = 30
"""The most items in an answer that is asked for as a list. A longer one is asked for as a count."""

_REQUIRED = ("id", "category", "question", "cypher")
_LISTS = ("expected_tools", "expected_output_contains", "kgs_required")
_GRAPHS = {"druginteractions": "drugs", "clinicaltrials": "trials"}
_CATEGORIES = {
    "cross-kg-federation": "cross-graph",
    "polypharmacy-risk": "polypharmacy",
    "drug-classification": "drug-classes",
}


def read_scenarios(paths: list[Path]) -> list[Entry]:
    """The scenarios of these files, or folders of JSON files, in the order of their ids."""
    files = []
    for path in paths:
        files += sorted(path.glob("*.json")) if path.is_dir() else [path]
    found: dict[str, Entry] = {}
    for file in files:
        for line, row in read_json_rows(file):
            scenario = _scenario(f"{file}, line {line}", row)
            if other := found.get(row["id"]):
                raise EhrError(f"{scenario.place}: the id {row['id']} is also used at {other.place}. Change one.")
            found[row["id"]] = scenario
    return [found[name] for name in sorted(found)]


def _scenario(place: str, row: dict[str, Any]) -> Entry:
    for name in _REQUIRED:
        if not isinstance(row.get(name), str) or not row[name].strip():
            raise EhrError(f"{place}: the scenario has no {name}. Give it one, as text.")
    fields = {name: row.get(name) for name in (*_REQUIRED, "difficulty")}
    for name in _LISTS:
        items = row.get(name) or []
        if isinstance(items, str):
            items = [items]
        if not isinstance(items, list):
            raise EhrError(f"{place}: {name} is not a list. Write it between square brackets.")
        fields[name] = [str(item) for item in items]
    return Entry(place, fields)


def questions(scenarios: list[Entry], run_cypher: Callable[[str], dict[str, Any]]) -> Bank:
    """The scenarios as questions. One that does not hold on this store is left out, with a note that says why."""
    asked, notes = [], []
    for scenario in scenarios:
        try:
            asked.append(_question(scenario.fields, run_cypher))
        except RefusalError as cause:
            notes.append(f"The scenario {scenario.fields['id']} is left out. {cause}")
    if scenarios:
        notes.append(f"{len(asked)} of {len(scenarios)} scenarios are valid on this store.")
    return Bank(asked, notes)


def _question(fields: dict[str, Any], run_cypher: Callable[[str], dict[str, Any]]) -> Question:
    # A LIMIT that is not part of a ranking picks arbitrary rows, and no answer could be checked against those.
    top = re.search(r"\bDESC\s+LIMIT\s+(\d+)\s*;?\s*$", fields["cypher"], re.IGNORECASE)
    reply = run_cypher(fields["cypher"] if top else re.sub(r"(?i)\s+LIMIT\s+\d+\s*;?\s*$", "", fields["cypher"]))
    if reply["truncated"] or not reply["rows"]:
        raise RefusalError(f"Its Cypher finds {'too much' if reply['truncated'] else 'nothing'} in this store.")
    for expected in fields["expected_output_contains"]:
        if expected.lower() not in str(reply["rows"]).lower():
            raise RefusalError(f"Its Cypher's result lacks {expected!r}, which it expects.")
    column = _column(fields, reply)
    values = [row[column] for row in reply["rows"] if row[column] is not None]
    if not values:
        raise RefusalError("Its Cypher finds only empty values in this store.")
    text = fields["question"]
    if top and len(values) > 1:
        text += f" Give the top {top[1]}."
    answer: Any = as_form([str(value) for value in values], "list")
    form: Form = "list"
    if len(values) == 1 and isinstance(values[0], int | float):
        answer = values[0]
        form = "count" if isinstance(answer, int) else "number"
    elif len(answer) > LONGEST_LIST:
        answer, form = len(answer), "count"
        text += " Give only the number of different ones."
    category = fields["category"].lower().replace("_", "-")
    return Question(
        id=fields["id"],
        category=_CATEGORIES.get(category, category),
        template=f"scenario {fields['id']}",
        question=text,
        form=form,
        answer=answer,
        difficulty=fields["difficulty"] and str(fields["difficulty"]).lower(),
        expected_tools=tuple(fields["expected_tools"]),
        graphs=tuple(_GRAPHS.get(name, name) for name in fields["kgs_required"]),
    )


def _column(fields: dict[str, Any], reply: dict[str, Any]) -> int:
    """The column of a reply that a scenario asks for.

    For "how many" it is the number in a lone row. Otherwise it is the column whose node label the question names
    first after its "what", "which" or "list".
    """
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
