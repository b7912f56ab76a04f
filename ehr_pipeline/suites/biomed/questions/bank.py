"""Writing the biomedical bank. DuckDB computes the gold from the graphs' Parquet, never from the Kuzu store."""

from dataclasses import replace
from pathlib import Path

from ehr_pipeline.questions import gold
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import share_out
from ehr_pipeline.questions.solutions import Solutions
from ehr_pipeline.questions.template import Template
from ehr_pipeline.records import engine
from ehr_pipeline.suites.biomed import store
from ehr_pipeline.suites.biomed.questions import crossing, drugs, pathways
from ehr_pipeline.suites.biomed.questions.parts import WORKING_TABLES

_PER_CATEGORY = 32
CATEGORIES = {
    "drug-interactions": drugs.INTERACTIONS,
    "side-effects": drugs.SIDE_EFFECTS,
    "pathway-membership": pathways.MEMBERSHIP,
    "cross-graph": crossing.CROSS_GRAPH,
    "polypharmacy": drugs.POLYPHARMACY,
    "drug-classes": drugs.CLASSES,
    "adverse-events": crossing.ADVERSE_EVENTS,
}
SOLUTIONS = Solutions(
    {template.name: template for templates in CATEGORIES.values() for template in templates},
    {"biomed-tools": "tools", "biomed-cypher": "cypher"},
)

_MOST_CANDIDATES = 200
_LONGEST_LIST = 12
_EMPTY_EVERY = 4


def write_questions(folders: list[Path], seed: int, missing: list[str]) -> Bank:
    """The generated questions on the graphs in `folders`. `missing` names the sources that the graphs lack."""
    questions, unused = [], []
    with store.connect(folders) as db:
        db.execute(WORKING_TABLES)
        synonyms = dict(db.execute("SELECT name, synonyms FROM drugs").fetchall())
        for category, templates in CATEGORIES.items():
            queues = [_queue(db, template, seed) for template in templates]
            unused += [template.name for template, own in zip(templates, queues, strict=True) if not own]
            questions += [_question(category, candidate, synonyms) for candidate in share_out(queues, _PER_CATEGORY)]
    notes = []
    if missing:
        notes.append(f"The sources lack {', '.join(missing)}, so no question draws on that.")
    if unused:
        notes.append(f"These kinds of question are left out for want of data: {', '.join(unused)}.")
    return Bank(questions, notes)


def _queue(db: engine.Connection, template: Template, seed: int) -> list[gold.Candidate]:
    """A template's candidates in the order they are asked. Where "none" can be right, it is every fourth answer."""

    def drawn(test: str) -> list[gold.Candidate]:
        order = f"md5(concat_ws('|', {seed}, *COLUMNS(* EXCLUDE (answer))))"
        query = f"FROM ({template.gold}) WHERE {test} ORDER BY {order} LIMIT {_MOST_CANDIDATES}"
        return gold.queue(gold.candidates(db, replace(template, gold=query)), seed)

    if template.form != "list":
        return drawn("answer NOT NULL")
    least = 1 if template.may_be_empty else 2
    found = drawn(f"len(list_distinct(answer)) BETWEEN {least} AND {_LONGEST_LIST} AND NOT contains(answer::TEXT, ';')")
    if template.may_be_empty:
        places = range(1, len(found) + 1, _EMPTY_EVERY)
        for place, empty in zip(places, drawn("answer = []"), strict=False):
            found.insert(place, empty)
    return found


def _question(category: str, candidate: gold.Candidate, synonyms: dict[str, list[str]]) -> Question:
    text = candidate.template.worded(candidate.question_id, candidate.parameters)
    question = candidate.question(category, text, candidate.parameters, synonyms)
    return replace(question, supporting_ids=tuple(candidate.names))
