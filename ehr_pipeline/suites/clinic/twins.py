"""The sentences that take one obstacle away from a question, and so make a plain twin of it."""

from collections import defaultdict
from datetime import timedelta

from ehr_pipeline.records import engine
from ehr_pipeline.suites.clinic.candidates import Candidate
from ehr_pipeline.suites.clinic.layer.draft import Row
from ehr_pipeline.suites.clinic.layer.facts import UNTIDY
from ehr_pipeline.suites.clinic.mentions import Register
from ehr_pipeline.suites.clinic.reading.chart import days_in
from ehr_pipeline.suites.clinic.value_sets import CLASS_OF, CLASSES, SCALES, SETS
from ehr_pipeline.terminology.words import untagged

_MOST_CONCEPTS = 30
_PLAINLY = {
    "result": "{subject} was {amount} on {day}",
    "started": "started {subject} on {day}",
    "resumed": "resumed {subject} on {day}",
    "stopped": "stopped {subject} on {day}",
    "uncollected": "never had the fill of {subject} of {day}",
    "diagnosed": "diagnosed with {subject} on {day}",
    "refuted": "never had {subject}",
    "relative": "{detail} had {subject} at {age}",
    "done": "had {subject} on {day}",
    "admitted": "inpatient from {day} to {until}",
    "attended": "emergency visit on {day}",
    "allergic": "found allergic to {subject}",
    "delabelled": "in the end not allergic to {subject}",
    "duplicate": "{subject} of {day} is filed twice",
    "corrected": "{subject} of {day} is rightly {amount}",
    "void": "{subject} of {day} is void",
    "also_filed": "results under the id {detail} are theirs too",
    "transfer": "the inpatient encounter of {day} continues the one before",
}
_UNKNOWABLE = "If the chart has no record that fits, the question is unanswerable."
_FALSE_PREMISE = "Check first whether what the question takes for granted is so. If not, it is unanswerable."


class Hints:
    """Writes the twins' added sentences. It reads a connection on which `candidates.find` has been called."""

    def __init__(self, db: engine.Connection, register: Register) -> None:
        self._register = register
        self._members = engine.rows(db, "FROM members WHERE is_sure ORDER BY length(description), description, code")
        self._facts: dict[str, list[Row]] = defaultdict(list)
        for fact in engine.rows(db, "FROM facts WHERE holds ORDER BY day NULLS LAST, kind, subject, detail"):
            self._facts[fact["patient_id"]].append(fact)
        self._panels = dict(db.execute("SELECT clinic, list(patient_id) FROM panels GROUP BY ALL").fetchall())

    def without(self, obstacle: str, candidate: Candidate) -> str:
        """The sentences that a twin adds to its question to take one obstacle away."""
        template = candidate.template
        sentences = [template.plainly.get(obstacle, "")]
        if obstacle.endswith("words"):
            sentences += map(self._meaning, _things(candidate))
        elif obstacle == "time":
            sentences.append(self._period(candidate))
        elif obstacle == "notes":
            told = self._told(candidate, untidy=False)
            sentences.append(f"Beside corrections of results, all that the notes truly add is this: {told}.")
        elif obstacle == "untidy":
            sentences.append(f"All that is untidy is this: {self._told(candidate, untidy=True)}.")
            sentences += [_conversion(test) for test in _things(candidate) if test in SCALES]
        if obstacle == template.lacking:
            sentences.append(_UNKNOWABLE if obstacle == "absence" else _FALSE_PREMISE)
        return " ".join(filter(None, sentences))

    def descriptions(self, drug: str) -> list[str]:
        """The products that have an ingredient, and no other."""
        return [row["description"] for row in self._members if row["drug"] == drug and " / " not in row["description"]]

    def _meaning(self, thing: str) -> str:
        """A sentence that gives the codes and the notes' words for a value set or an ingredient."""
        if thing not in SETS and thing not in CLASS_OF:
            return ""
        rows = [row for row in self._members if thing in (row["subject"], row["drug"])]
        listed = [f"{untagged(row['description'])} [{row['code_system']} {row['code']}]" for row in rows]
        filed = "; ".join(listed[:_MOST_CONCEPTS]) + ("; and their like" if len(listed) > _MOST_CONCEPTS else "")
        if thing in CLASS_OF:
            words = [thing, *CLASSES[CLASS_OF[thing]].drugs[thing]]
        else:
            words = list(SETS[thing].in_notes)
            for drug, brands in SETS[thing].drugs.items():
                words.append(f"{drug} = {'/'.join(brands)}" if brands else drug)
        said = ", ".join(words)
        return f"For {_name(thing)}, the tables have {filed or 'nothing'}, and notes may say or misspell {said}."

    def _period(self, candidate: Candidate) -> str:
        months = candidate.parameters.get("months")
        if not months:
            return ""
        todays = {self._register.patients[each]["as_of"] for each in self._patients(candidate)}
        if len(todays) > 1:
            return f"The period is the {days_in(months)} days up to each patient's as_of."
        [today] = todays
        return f"The period runs from {today - timedelta(days_in(months))} to {today}."

    def _patients(self, candidate: Candidate) -> list[str]:
        return sorted(self._panels[candidate.whom]) if candidate.template.total else [candidate.whom]

    def _told(self, candidate: Candidate, untidy: bool) -> str:
        """The facts that bear on a question, in plain words: the untidy ones, or else those that notes add."""
        things, told = _things(candidate), []
        of_relatives = "relatives" in candidate.template.gold
        for patient_id in self._patients(candidate):
            said = [
                _plainly(fact)
                for fact in self._facts[patient_id]
                if fact["kind"] in _PLAINLY and (fact["kind"] in UNTIDY) == untidy and _bears_on(fact, things)
                if fact["kind"] != "relative" or of_relatives
            ]
            if said:
                whose = f"patient {patient_id}: " if candidate.template.total else ""
                told.append(whose + ", ".join(said))
        return "; ".join(told) or "nothing"


def _things(candidate: Candidate) -> list[str]:
    """The value sets and ingredients that a question rests on."""
    return list(dict.fromkeys(candidate.parameters.get(word, word) for word in candidate.template.reads.split()))


def _bears_on(fact: Row, things: list[str]) -> bool:
    if fact["kind"] == "also_filed":
        return any(thing in SCALES for thing in things)
    return fact["subject"] in things or CLASS_OF.get(fact["subject"]) in things


def _name(subject: str) -> str:
    return SETS[subject].terms[0] if subject in SETS and SETS[subject].terms else subject.replace("_", " ")


def _plainly(fact: Row) -> str:
    value, scale = fact["value"], SCALES.get(fact["subject"])
    amount = f"{value:.4g} {scale.unit}" if scale and value is not None else ""
    age = "an unknown age" if value is None else f"{value:.0f}"
    return _PLAINLY[fact["kind"]].format(**fact | {"subject": _name(fact["subject"]), "amount": amount, "age": age})


def _conversion(test: str) -> str:
    scale = SCALES[test]
    if not scale.other_unit:
        return ""
    added = f" and add {scale.offset}" if scale.offset else ""
    how = f"for {scale.unit}, multiply by {scale.factor:.5g}{added}"
    return f"Some {_name(test)} results have the unit {scale.other_unit}: {how}."
