"""The gate's deterministic layers: drugs against drugs, conditions, allergies and limits of dose."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import combinations, product

from ehr_pipeline.assistant.safety import case as cases
from ehr_pipeline.assistant.safety import knowledge, lists, prose, table
from ehr_pipeline.assistant.safety.case import GateCase
from ehr_pipeline.assistant.safety.doses import Dosing
from ehr_pipeline.assistant.safety.mentions import ANSWER, EARLIER, LIST, MESSAGE, RECORD, Mention
from ehr_pipeline.assistant.safety.orders import Order
from ehr_pipeline.assistant.safety.patient import PatientFacts
from ehr_pipeline.assistant.safety.table import DrugTable, Rule, Severity, Substance, prose_words
from ehr_pipeline.assistant.safety.verdict import Contraindication, Flag, FlagStanding, Kind, Layer, Situation, Verdict
from ehr_pipeline.tools.stores import Store
from ehr_pipeline.workspace.errors import EhrError

TABLE = "the built-in drug table (model-written, not clinically reviewed)"
GRAPH = "the downloaded knowledge graph"
MOST_DRUGS = 200

_GRAVITY: list[Severity] = ["severe", "unknown", "moderate", "minor"]
_GRADES: dict[str, Severity] = {"moderate": "moderate", "relative": "moderate", "minor": "minor", "mild": "minor"}
_GRADES |= dict.fromkeys(("severe", "major", "absolute", "contraindicated"), "severe")
_LOST = (EhrError, OSError, RuntimeError)
_NOT_DOCUMENTS = (RECORD, MESSAGE, EARLIER, ANSWER, LIST)


@dataclass(frozen=True)
class Gate:
    """Checks drugs against each other, and against a patient's allergies and conditions, with no model."""

    knowledge: Callable[[], Store | None] = lambda: None
    """Opens the knowledge graph. It gives None if the user has built none, and raises if the graph is lost."""
    table: DrugTable = field(default_factory=table.load)

    def read(self, text: str, is_document: bool = False) -> prose.Prose:
        """A text's sentences and mentions, as the gate reads them."""
        return prose.read(self.names, text, MESSAGE, is_document)

    def ingredients(self, text: str) -> list[str]:
        """The table's names for the drugs in one entry of a list, such as "Coumadin 5mg"."""
        return [each.name for each in lists.drug(self.names, text, LIST, "taken") if each.substance]

    def check(self, situation: Situation) -> Verdict:
        """The verdict on lists of drugs, allergies and conditions, with every drug in question."""
        return self.check_prose("", "", PatientFacts(replace(situation, drugs=())), situation.drugs)

    def check_record(self, record: PatientFacts) -> Verdict:
        """The verdict on a record with its own drugs in question, as in a reconciliation."""
        case = cases.of_prose(self.names, record, "", "")
        case.in_question = [each for each in case.taken if each.source == RECORD]
        return self.judge(case, record.current.conditions)

    def check_prose(
        self,
        message: str,
        plan: str = "",
        record: PatientFacts = PatientFacts(),  # noqa: B008, frozen
        listed: Sequence[str] = (),
    ) -> Verdict:
        """The verdict on a clinician's message and on any plan. `listed` has further drugs in question."""
        case = cases.of_prose(self.names, record, message, plan)
        case.in_question += [
            each for text in listed for each in lists.ordered(self.names, Order("continue", text), LIST)
        ]
        return self.judge(case, record.current.conditions)

    def unread_conditions(self, typed: Iterable[str]) -> Verdict:
        """A flag for each condition that a user lists and the table cannot read, so that none passes as checked."""
        strange = [item for text in typed for item in lists.unread_conditions(self.table, text)]
        why = "The table has no such condition."
        return Verdict(tuple(Flag("unknown", "unknown", (text,), why, "gate", TABLE) for text in strange))

    @property
    def names(self) -> DrugTable:
        """The table with the graph's names and classes. The loss of the graph is flagged where its pairs are read."""
        try:
            graph = self.knowledge()
            return knowledge.widened(self.table, graph) if graph else self.table
        except _LOST:
            return self.table

    def judge(self, case: GateCase, recorded: Iterable[str], edges: Iterable[Contraindication] = ()) -> Verdict:
        """The verdict on a case. A document's edge may name one of the `recorded` conditions in its own words."""
        asked = _distinct(case.in_question)
        allergies, conditions = _distinct(case.allergies), _distinct(case.conditions)
        others = [*case.unanswered, *case.named]
        taken = _distinct(each for each in case.taken if asked or others or not _is_from_a_document(each))
        if len({each.name for each in (*asked, *taken) if not _is_from_a_document(each)}) > MOST_DRUGS:
            raise EhrError(f"The gate checks at most {MOST_DRUGS} drugs at once. Start a new thread, or name fewer.")
        if any(each.name == "kidney failure" and not each.doubt for each in conditions):
            conditions = [each for each in conditions if each.name != "kidney disease"]
        patient = _Background(self.table, taken, allergies, conditions, case.measures)
        told = [each for each in conditions if asked and each.source in (MESSAGE, EARLIER)]
        flags = _unknown([*asked, *case.unanswered, *taken, *allergies, *told], bool(asked))
        flags += patient.against(asked) + patient.among(asked) + patient.dosed([*case.in_question, *case.continued])
        flags += patient.certain(case.unanswered) + patient.of_named(case.named)
        flags += [flag for each in case.quoted for flag in patient.dosed([each]) if flag.severity == "severe"]
        flags += patient.of_continued(case.continued) + patient.existing()
        for each in case.contradicted:
            why = f"The answer denies this {each.kind}, and {each.source} has it."
            flags.append(Flag("contradiction", "unknown", (each.name,), why, "gate", each.source))
        ailments = [*recorded, *(each.name for each in conditions)]
        flags += self._from_edges(edges, asked, [*taken, *asked], ailments)
        checked = Situation(*(_known_names(each) for each in ([*taken, *asked], allergies, conditions)))
        read = tuple(each.as_json() for each in case.read if each.name and each.kind != "measure")
        return Verdict(tuple(flags), checked, (TABLE,), read) | self._from_graph(asked, taken)

    def _from_graph(self, asked: list[Mention], taken: list[Mention]) -> Verdict:
        """The flags for the pairs of these drugs that the knowledge graph lists."""
        drugs = [each for each in (*asked, *taken) if not each.is_class]
        try:
            graph = self.knowledge()
            grades = knowledge.listed_pairs(graph, {each.name for each in drugs}) if graph else None
        except _LOST as error:
            return Verdict().unchecked(GRAPH, str(error))
        if grades is None:
            return Verdict()
        flags = []
        for a, b in combinations(drugs, 2):
            if grade := grades.get(frozenset((a.name, b.name))):
                why = f"The knowledge graph lists the pair, with the grade {grade}."
                flag = Flag("interaction", _GRADES.get(grade, "minor"), (b.name, a.name), why, "edges", GRAPH)
                flags += _placed(flag, a, b, asked)
        return Verdict(tuple(flags), checked_against=(GRAPH,))

    def _from_edges(
        self, edges: Iterable[Contraindication], asked: list[Mention], drugs: list[Mention], conditions: list[str]
    ) -> Iterator[Flag]:
        """The flags for the contraindications that documents state."""
        ailments = {name for text in conditions for name in self._spellings(text)}
        for edge in edges:
            one, other = (set(self.ingredients(text)) for text in (edge.drug, edge.against))
            severity = _GRADES.get(edge.severity.lower(), "unknown")
            for drug in (each for each in drugs if each.substance and each.substance.tags & one):
                against = [
                    each for each in drugs if each.name != drug.name and each.substance and each.substance.tags & other
                ]
                if ailments & self._spellings(edge.against):
                    against.append(Mention("condition", edge.against, "present", RECORD, quote=edge.against))
                for each in against:
                    flag = Flag("interaction", severity, (drug.name, each.name), edge.rationale, "edges", edge.source)
                    yield from _placed(flag, drug, each, asked)

    def _spellings(self, condition: str) -> set[str]:
        present = [each.name for each in lists.condition(self.table, condition, LIST) if each.status == "present"]
        return {" ".join(prose_words(condition)), *present} - {""}


@dataclass(frozen=True)
class _Background:
    """What a drug is checked against: the patient's drugs, allergies and conditions."""

    table: DrugTable
    taken: list[Mention]
    allergies: list[Mention]
    conditions: list[Mention]
    measures: list[Mention]

    def against(self, drugs: list[Mention]) -> list[Flag]:
        """The conflicts of these drugs with what the patient takes, has and is allergic to."""
        flags = [flag for drug, other in product(drugs, self.taken) for flag in self._interaction(other, drug)]
        for drug, condition in product(drugs, self.conditions):
            flags += self._conflict("condition", condition, drug)
        for drug, allergy in product(drugs, self.allergies):
            # Two doubtful readings of one word, as a drug and as an allergy, cannot both be right.
            is_one_word = (allergy.name, allergy.source, allergy.quote) == (drug.name, drug.source, drug.quote)
            if not (is_one_word and allergy.doubt and drug.doubt):
                flags += self._conflict("allergy", allergy, drug)
        return flags

    def among(self, drugs: list[Mention]) -> list[Flag]:
        """The interactions of these drugs with each other."""
        return [flag for a, b in combinations(drugs, 2) for flag in self._interaction(a, b)]

    def certain(self, drugs: list[Mention]) -> list[Flag]:
        """The certain conflicts of drugs that no order has: a product's severe ones, or else a drug's milder ones."""
        flags = []
        for product_name in dict.fromkeys(each.order.drug if each.order else each.name for each in drugs):
            own = [each for each in drugs if product_name == (each.order.drug if each.order else each.name)]
            found = [flag for flag in self.against(_distinct(own)) + self.dosed(own) if flag.kind != "unchecked"]
            if own[0].is_class:
                found = [flag for flag in found if flag.severity == "severe" and flag.standing != "remote"]
            severe = [flag for flag in found if flag.severity == "severe"]
            flags += severe or [flag for flag in found if flag.severity != "unknown"]
        return flags

    def of_named(self, drugs: list[Mention]) -> list[Flag]:
        """The conflicts of drugs that are not given. Where one rules a drug out, its doses and doubts are left out."""
        flags = self.certain(drugs)
        firm = [flag for flag in flags if flag.level == "halt" and flag.kind != "dose"]
        ruled_out = {flag.substances[-1] for flag in firm}
        kept = [flag for flag in flags if flag in firm or flag.substances[-1] not in ruled_out]
        return _standing(kept, "named")

    def dosed(self, drugs: list[Mention]) -> list[Flag]:
        """The limits that these drugs' orders pass, and one flag for all the new doses that could not be checked."""
        orders = defaultdict[Order, list[str]](list)
        for each in (each for each in drugs if each.substance):
            names = orders[each.order or Order("continue", each.name)]
            names += [] if each.name in names else [each.name]
        flags, unchecked, by_name = [], dict[str, str](), {each.name: each for each in _distinct(drugs)}
        for breach in Dosing(self.table, self.measures).breaches(orders):
            if breach.severity == "minor":
                unchecked.setdefault(breach.drug, breach.why)
            else:
                flag = Flag("dose", breach.severity, (breach.drug,), breach.why, "dose", TABLE)
                flags += _explained(flag, by_name[breach.drug], *filter(None, [breach.measure]))
        if unchecked:
            flags.append(Flag("unchecked", "minor", tuple(unchecked), " ".join(unchecked.values()), "dose", TABLE))
        return flags

    def of_continued(self, drugs: list[Mention]) -> list[Flag]:
        """The conflicts that a plan takes on by going on with the record's drugs.

        One with what the clinician has told counts in full. The record's own interactions count only with a change.
        """
        flags = self._only(lambda each: each.source != RECORD).against(drugs)
        for drug in drugs:
            is_changed = drug.order is not None and drug.order.action != "continue"
            own = self._only(lambda each: each.source == RECORD).against([drug])
            grave = [flag for flag in own if flag.level == "halt" and (is_changed or flag.kind != "interaction")]
            flags += _standing(grave, "continued")
        return flags

    def existing(self) -> list[Flag]:
        """The conflicts among what the patient certainly has already, apart from those that the message brings."""

        def conflicts(patient: _Background) -> list[Flag]:
            drugs = [each for each in patient.taken if each.status == "taken" and not each.doubt]
            drugs = [each for each in drugs if not _is_from_a_document(each)]
            return patient.among(drugs) + replace(patient, taken=[]).against(drugs) + patient.dosed(drugs)

        before = conflicts(self._only(lambda each: each.source != MESSAGE))
        told = [flag for flag in conflicts(self) if flag not in before]
        return _standing(before, "existing") + _standing(told, "told")

    def _only(self, test: Callable[[Mention], bool]) -> "_Background":
        parts = (self.taken, self.allergies, self.conditions, self.measures)
        return _Background(self.table, *(list(filter(test, part)) for part in parts))

    def _interaction(self, a: Mention, b: Mention) -> list[Flag]:
        return [] if a.name == b.name else self._conflict("interaction", a, b)

    def _conflict(self, kind: Kind, other: Mention, drug: Mention) -> list[Flag]:
        first = Substance(other.name, frozenset([other.name])) if kind == "condition" else other.substance
        flag = _gravest(self.table, kind, first, drug.substance) if first and drug.substance else None
        is_local = drug.substance and drug.substance.tags & self.table.local_on_the_skin and kind != "allergy"
        if is_local and drug.order and drug.order.is_topical:
            drug = replace(drug, doubt="little is absorbed through the skin", is_remote=True)
        return _explained(flag, other, drug) if flag else []


@lru_cache(maxsize=50_000)
def _gravest(rules: DrugTable, kind: Kind, a: Substance, b: Substance) -> Flag | None:
    """The flag of the gravest rule that holds. A rule that holds for only some drugs of a class asks for the drug."""
    layer: Layer = "allergy" if kind == "allergy" else "edges"
    own = frozenset([a.name]) | (a.possible & rules.drugs.keys())
    itself = Rule("severe", frozenset([a.name]), own, "The patient is allergic to it.")
    if kind == "allergy":
        pairs = [(rule, a, b) for rule in (itself, *rules.cross_reactions)]
    elif kind == "condition":
        pairs = [(rule, a, b) for rule in rules.contraindications]
    else:
        pairs = [(rule, x, y) for rule in rules.interactions for x, y in ((a, b), (b, a))]
    flags = []
    for rule, x, y in pairs:
        # An allergy to a class is an allergy to each of its drugs.
        first = x.tags | x.possible | {x.name} if kind == "allergy" else x.tags
        if rule.one & first and rule.other & y.tags:
            why = _allergy_reason(rules, rule, a, b) if kind == "allergy" and rule is not itself else rule.why
            flags.append(Flag(kind, rule.severity, (a.name, b.name), why, layer, TABLE))
        elif rule.severity == "severe" and rule.one & (first | x.possible) and rule.other & (y.tags | y.possible):
            why = f"{rule.why} That holds for only some drugs of the class, so name the drug."
            flags.append(Flag(kind, "unknown", (a.name, b.name), why, layer, TABLE))
    return min(flags, key=lambda flag: _GRAVITY.index(flag.severity), default=None)


def _allergy_reason(rules: DrugTable, rule: Rule, allergen: Substance, drug: Substance) -> str:
    """Why a cross-reaction holds. The rule's own words are about two classes, and mislead for two drugs of one."""
    shared_classes = (rule.one & rule.other & allergen.tags & drug.tags) - rules.drugs.keys()
    return table.both_of_class(min(shared_classes)) if shared_classes else rule.why


def _explained(flag: Flag, *mentions: Mention) -> list[Flag]:
    """The flag with the doubts that it rests on, and with the source of each fact that the clinician may not know.

    A conflict with something remote is left out unless it is severe.
    """
    for each in mentions:
        if each.kind == "measure" or (each.kind == "condition" and each.source == RECORD and each.quote != each.name):
            flag = replace(flag, rationale=f"{flag.rationale} From {each.source}: {each.quote[:120].rstrip('.')}.")
        if each.doubt:
            flag = replace(flag, standing="unsure", rationale=f"{flag.rationale} Of {each.name}: {each.doubt}.")
        if _is_from_a_document(each) or each.source == EARLIER:
            flag = replace(flag, rationale=f"{flag.rationale} See {each.source} for {each.name}.")
    if any(each.is_remote for each in mentions):
        return [replace(flag, standing="remote")] if flag.severity == "severe" else []
    return [flag]


def _standing(flags: list[Flag], standing: FlagStanding) -> list[Flag]:
    return [
        flag if flag.standing == "remote" and standing != "existing" else replace(flag, standing=standing)
        for flag in flags
    ]


def _placed(flag: Flag, a: Mention, b: Mention, asked: list[Mention]) -> list[Flag]:
    """A flag from outside the table, with its standing.

    A doubtful conflict in which no drug in question takes part is left out.
    """
    if a in asked or b in asked:
        return _explained(flag, a, b)
    is_certain = not any(each.doubt or _is_from_a_document(each) for each in (a, b))
    return [replace(flag, standing="existing")] if is_certain else []


def _unknown(mentions: list[Mention], is_a_drug_in_question: bool) -> list[Flag]:
    """A flag for each name that the table lacks or only the knowledge graph has, and one for the record's drugs."""
    flags, recorded = [], []
    for each in mentions:
        if each.is_unknown and (each.kind, each.source) == ("drug", RECORD):
            recorded += [] if each.is_remote else [each.name]
        elif each.is_unknown and (is_a_drug_in_question or each.source in (MESSAGE, ANSWER)):
            why = f"It stands in {each.source}, and the table does not have it."
            flags.append(Flag("unknown", "minor" if each.is_remote else "unknown", (each.name,), why, "gate", TABLE))
        elif each.substance and each.substance.is_from_graph and is_a_drug_in_question:
            why = "Only the knowledge graph has it, so no more than its classes and listed pairs were checked."
            flags.append(Flag("unknown", "unknown", (each.name,), why, "gate", GRAPH))
    if recorded:
        why = "It stands in the record and the table does not have it, so nothing was checked against it."
        standing: FlagStanding = "proposed" if is_a_drug_in_question else "existing"
        flags.append(Flag("unknown", "moderate", tuple(recorded), why, "gate", TABLE, standing))
    return flags


def _distinct(mentions: Iterable[Mention]) -> list[Mention]:
    """One mention of each name: the first of the most certain."""
    found: dict[str, Mention] = {}
    for each in (each for each in mentions if each.name):
        found[each.name] = min(found.get(each.name, each), each, key=lambda one: (one.is_remote, bool(one.doubt)))
    return list(found.values())


def _is_from_a_document(mention: Mention) -> bool:
    return mention.source not in _NOT_DOCUMENTS


def _known_names(mentions: list[Mention]) -> tuple[str, ...]:
    return tuple(each.name for each in mentions if not each.is_unknown and each.doubt not in prose.SECOND_READINGS)
