"""Writing the biomedical bank. DuckDB computes the gold from the graphs' Parquet, never from the Kuzu store."""

from dataclasses import replace
from pathlib import Path

from ehr_pipeline.content import digest
from ehr_pipeline.questions import gold
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.question import Question, Solution
from ehr_pipeline.questions.selection import queue, share_out
from ehr_pipeline.questions.template import Template
from ehr_pipeline.questions.terms import distinctive
from ehr_pipeline.records import engine
from ehr_pipeline.stores import knowledge
from ehr_pipeline.suites.biomed.questions import crossing, drugs, pathways
from ehr_pipeline.suites.biomed.questions.shapes import WORKING_TABLES

EACH = 32
CATEGORIES = {
    "drug-interactions": drugs.INTERACTIONS,
    "side-effects": drugs.SIDE_EFFECTS,
    "pathway-membership": pathways.MEMBERSHIP,
    "cross-graph": crossing.CROSS_GRAPH,
    "polypharmacy": drugs.POLYPHARMACY,
    "drug-classes": drugs.CLASSES,
    "adverse-events": crossing.ADVERSE_EVENTS,
}
TEMPLATES = {template.name: template for templates in CATEGORIES.values() for template in templates}

_SOLVED_AS = {"biomed-tools": "graph", "biomed-cypher": "graph-cypher"}
APPROACHES = tuple(_SOLVED_AS)
_CANDIDATES, _LONGEST_LIST, _EMPTY_EVERY = 200, 12, 4


def solve(question: Question, approach: str) -> Solution | None:
    template = TEMPLATES.get(question.template)
    return template.solve(question.parameters, _SOLVED_AS[approach]) if template and approach in APPROACHES else None


def has_solution(question: Question) -> bool:
    return question.template in TEMPLATES


def write_bank(folders: list[Path], seed: int, missing: list[str]) -> Bank:
    questions, unused = [], []
    with knowledge.connect(folders) as db:
        db.execute(WORKING_TABLES)
        synonyms = dict(db.execute("SELECT name, synonyms FROM drugs").fetchall())
        for category, templates in CATEGORIES.items():
            queues = [_queue(db, template, seed) for template in templates]
            unused += [template.name for template, own in zip(templates, queues, strict=True) if not own]
            questions += [_question(category, candidate, synonyms) for candidate in share_out(queues, EACH)]
    notes = [f"The sources lack {', '.join(missing)}, so no question draws on that."] if missing else []
    notes += [f"These kinds of question are left out for want of data: {', '.join(unused)}."] if unused else []
    return Bank(questions, notes)


def _queue(db: engine.Connection, template: Template, seed: int) -> list[gold.Candidate]:
    """One in four of a template's answers is "none", where that can be right and others are not."""

    def drawn(test: str) -> list[gold.Candidate]:
        order = f"md5(concat_ws('|', {seed}, *COLUMNS(* EXCLUDE (answer))))"
        query = f"FROM ({template.gold}) WHERE {test} ORDER BY {order} LIMIT {_CANDIDATES}"
        return queue(gold.candidates(db, replace(template, gold=query)), seed)

    if template.form != "list":
        return drawn("answer NOT NULL")
    least = 1 if template.may_be_empty else 2
    found = drawn(f"len(list_distinct(answer)) BETWEEN {least} AND {_LONGEST_LIST} AND NOT contains(answer::TEXT, ';')")
    for place, empty in zip(
        range(1, len(found) + 1, _EMPTY_EVERY), drawn("answer = []") if template.may_be_empty else (), strict=False
    ):
        found.insert(place, empty)
    return found


def _question(category: str, candidate: gold.Candidate, synonyms: dict[str, list[str]]) -> Question:
    template, answer = candidate.template, candidate.answer
    question_id = f"{template.name}-{digest(candidate.parameters)[:8]}"
    items = answer if isinstance(answer, list) else []
    return Question(
        id=question_id,
        category=category,
        template=template.name,
        question=template.worded(question_id, candidate.parameters),
        form=template.form,
        answer=answer,
        supporting_ids=tuple(items),
        choices=template.choices,
        aliases=distinctive({item: synonyms.get(item) or [] for item in items}),
        parameters=candidate.parameters,
        difficulty=template.difficulty,
        expected_tools=template.expected_tools,
        graphs=template.graphs,
    )
