"""Tools over the trial graph, and from drugs into it."""

from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.suites.biomed.tools.lookup import answer, drug, names
from ehr_pipeline.tools.arguments import Text
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.toolbox import ToolResult
from ehr_pipeline.workspace.errors import RefusalError

_TRIAL = "(t:ClinicalTrial {nct_id: $id})"


def _trial(knowledge: Knowledge, nct_id: str) -> Row:
    query = f"MATCH {_TRIAL} RETURN t.nct_id AS nct_id, t.title AS title, t.phase AS phase, t.status AS status"
    if found := knowledge.graph.query(query, id=nct_id.upper()):
        return found[0]
    raise RefusalError(f"No trial has the id {nct_id!r}.")


def drug_trials(knowledge: Knowledge, drug_name: Text) -> ToolResult:
    """The ids of the trials that test a drug, under any of its names. A trial is no evidence that the drug works."""
    found = drug(knowledge, drug_name)
    trials = names(knowledge, "(:Drug {id: $id})-[:TESTED_IN]->(x:ClinicalTrial)", "x.nct_id", id=found["id"])
    return answer(knowledge, {"drug": found}, trials=trials)


def trial_details(knowledge: Knowledge, nct_id: Text) -> ToolResult:
    """A trial's title, phase and status, with its conditions, its interventions and the drugs in those."""
    trial = _trial(knowledge, nct_id)
    steps = {"conditions": "-[:STUDIES]->", "interventions": "-[:TESTS]->", "drugs": "<-[:TESTED_IN]-"}
    lists = {name: names(knowledge, f"{_TRIAL}{step}(x)", id=trial["nct_id"]) for name, step in steps.items()}
    return answer(knowledge, {"trial": trial}, **lists)


def trial_adverse_events(knowledge: Knowledge, nct_id: Text) -> ToolResult:
    """The adverse events that affected at least one participant of a trial, and which of them were serious."""
    trial, pattern = _trial(knowledge, nct_id), f"{_TRIAL}-[r:REPORTED]->(x:AdverseEvent)"
    events = names(knowledge, pattern, "x.term", id=trial["nct_id"])
    serious = names(knowledge, f"{pattern} WHERE r.serious", "x.term", id=trial["nct_id"])
    return answer(knowledge, {"trial": trial}, serious_events=serious, events=events)


def adverse_event_trials(knowledge: Knowledge, term: Text) -> ToolResult:
    """The trials that reported an adverse event, given by its whole term, and those in which it was serious."""
    term, pattern = term.capitalize(), "(:AdverseEvent {term: $term})<-[r:REPORTED]-(x:ClinicalTrial)"
    trials = names(knowledge, pattern, "x.nct_id", term=term)
    serious = names(knowledge, f"{pattern} WHERE r.serious", "x.nct_id", term=term)
    return answer(knowledge, {"term": term}, trials=trials, serious_in=serious)


TOOLS = (drug_trials, trial_details, trial_adverse_events, adverse_event_trials)
