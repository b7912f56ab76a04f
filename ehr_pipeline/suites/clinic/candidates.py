"""The questions that a template could ask, each with its answer under every reading of the charts."""

from dataclasses import dataclass, field

from ehr_pipeline.questions.question import Value
from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.records import engine
from ehr_pipeline.suites.clinic import truth
from ehr_pipeline.suites.clinic.template import Template
from ehr_pipeline.suites.clinic.truth import Reading

_MOST_IDS = 100
_LONGEST_LIST = 12
_FEWEST_IN_A_RATE = 5

_TOTALS = {
    "count": "count(*) FILTER (answer) AS answer, list(patient_id) FILTER (answer) AS ids",
    "names": "list(name) FILTER (answer) AS answer, list(patient_id) FILTER (answer) AS ids",
    "sum": "sum(answer) AS answer, list(patient_id) FILTER (answer > 0) AS ids",
    "mean": "avg(answer) AS answer, list(patient_id) FILTER (answer NOT NULL) AS ids",
    "percent": "100 * avg(answer::INT) AS answer, list(patient_id) FILTER (answer NOT NULL) AS ids",
}
_PANELS = """
    CREATE TABLE panels AS
    SELECT DISTINCT clinic, patient_id, coalesce(nullif(concat_ws(' ', first_name, last_name), ''), patient_id) AS name
    FROM filed_visits JOIN clinics USING (organization_id) JOIN layered p ON p.id = patient_id"""


@dataclass
class Candidate:
    """A question that a template could ask of one patient or clinic, with one choice of parameters."""

    template: Template
    whom: str
    """A patient's id, or a clinic's name."""
    parameters: Parameters
    answers: dict[Reading, Value] = field(default_factory=dict)
    """The answer under each reading. A reading that finds nothing is left out."""
    ids: tuple[str, ...] = ()
    is_well_put: bool = True
    """False where a list would have one name twice, or the question takes for granted what is not so."""

    def answer(self, reading: Reading = truth.TRUE) -> Value:
        return self.answers[reading] if reading in self.answers else self.template.typed(None)

    def differs(self, reading: Reading) -> bool:
        """Whether a reading gives an answer that would be marked wrong."""
        gold, other = self.answer(), self.answer(reading)
        if isinstance(gold, float) and isinstance(other, float):
            return abs(gold - other) > (self.template.allowed_error(self.parameters) or 0)
        return gold != other

    @property
    def traps(self) -> int:
        """How many hasty readings give a wrong answer."""
        return sum(map(self.differs, truth.HASTY))

    @property
    def is_fair(self) -> bool:
        """Whether the question has one defensible answer, which is worth asking for."""
        gold = self.answer()
        if not self.is_well_put or any(map(self.differs, truth.DEFENSIBLE)):
            return False
        if gold in (None, 0, []):
            # Such an answer is easily guessed, so it is asked for only where a hasty reading gives another.
            may_be_asked = gold is not None or bool(self.template.lacking)
            return may_be_asked and self.traps > 0
        if self.template.total in ("mean", "percent") and len(self.ids) < _FEWEST_IN_A_RATE:
            return False
        return not isinstance(gold, list) or len(gold) <= _LONGEST_LIST


def find(db: engine.Connection, templates: list[Template]) -> dict[str, list[Candidate]]:
    """Each template's candidates, by its name. `db` is `truth.connect`, and is left at the true reading."""
    db.execute(_PANELS)
    found: dict[str, dict[tuple[str, int], Candidate]] = {template.name: {} for template in templates}
    for reading in (*truth.DEFENSIBLE, *truth.HASTY, truth.TRUE):
        truth.read(db, reading)
        for template in templates:
            known = found[template.name]
            for whom, choice, answer, ids in db.execute(_query(template)).fetchall():
                if (whom, choice) not in known:
                    known[whom, choice] = Candidate(template, whom, template.over[choice])
                candidate = known[whom, choice]
                candidate.answers[reading] = template.typed(answer)
                if reading == truth.TRUE:
                    candidate.ids = tuple(sorted(set(ids or ()) - {None}))[:_MOST_IDS]
                    if template.total == "names" and answer:
                        candidate.is_well_put = len(answer) == len(set(answer))
    for template in (each for each in templates if each.only_of):
        allowed = {patient_id for (patient_id,) in db.execute(template.only_of).fetchall()}
        for candidate in found[template.name].values():
            candidate.is_well_put = candidate.whom in allowed
    return {name: list(known.values()) for name, known in found.items()}


def _query(template: Template) -> str:
    """The query for a template's answers. Each row has a patient or clinic, a choice of parameters, and its gold."""
    choices = [parameters | {"choice": number} for number, parameters in enumerate(template.over)]
    if template.total:
        selected = (
            f"clinic, choice, {_TOTALS[template.total]} FROM answered JOIN panels USING (patient_id) GROUP BY ALL"
        )
    else:
        selected = "patient_id, choice, answer, ids FROM answered"
    return f"""
        WITH asked AS MATERIALIZED (
            SELECT row_number() OVER () AS n, * FROM people, (SELECT unnest({choices}, recursive := true))
        ), answered AS (SELECT gold.*, patient_id, choice FROM ({template.gold}) gold JOIN asked USING (n))
        SELECT {selected}"""
