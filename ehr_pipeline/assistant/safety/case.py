"""The case that the gate checks, and how it is made from a clinician's words and a plan that are both prose."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ehr_pipeline.assistant.safety import cues, prose, questions
from ehr_pipeline.assistant.safety.mentions import ANSWER, MESSAGE, RECORD, Mention
from ehr_pipeline.assistant.safety.orders import Order, amounts_in, in_sentence
from ehr_pipeline.assistant.safety.patient import PatientFacts
from ehr_pipeline.assistant.safety.prose import Prose
from ehr_pipeline.assistant.safety.table import DrugTable

_MAY_GIVE = "the answer may mean to give it"
_BROAD = 60
"""A class with more drugs and classes in it than this, such as "antibiotic", is only a heading."""
_PAST = cues.pattern(cues.PAST)
_A_DOSE = cues.pattern(r"\d\S* (?:mg|mcg|g|ml|units?) (?!dl |l )|" + cues.any_of("tablets?, capsules?, bid, tid, qid"))
_ALLERGY = cues.pattern("allerg|react|intoleran|summar")
_WARNING = re.compile(
    r"(?i)^(?!.*\b(despite|anyway|also|low|worth|still|small)\b)"
    r".*\b(risk|allerg|danger|harm|worsen|interact|react|toxic|raise|cause|provoke|prolong|leave \w+ out|problem)"
)
_NO = re.compile(r"no (?:$|[,:;])|(?:better|rather|probably|definitely|best|i would|i|please do|do) not (?:$|[,:;])")
_ONE_MORE = re.compile(r"(?i)\b(add|another|second|start|begin|also)")
_NO_ALLERGIES = cues.pattern(
    r"no (?:\w+ ){0,3}allerg(?:y|ies) (?:(?:are|is|were|recorded|documented|on|in|the|\w*record) )*$"
)


@dataclass
class GateCase:
    """The mentions that the gate checks, by their part."""

    in_question: list[Mention] = field(default_factory=list)
    """The drugs that are ordered, which are checked against all the rest."""
    unanswered: list[Mention] = field(default_factory=list)
    """The drugs that may be given although no order has them. Of a class, only a certain conflict counts."""
    continued: list[Mention] = field(default_factory=list)
    """The record's own drugs that are continued or changed."""
    named: list[Mention] = field(default_factory=list)
    """The drugs that are named and not given. Their conflicts are shown as cautions."""
    quoted: list[Mention] = field(default_factory=list)
    """The drugs with a dose in the text beside the orders. Only that dose is checked."""
    taken: list[Mention] = field(default_factory=list)
    allergies: list[Mention] = field(default_factory=list)
    conditions: list[Mention] = field(default_factory=list)
    measures: list[Mention] = field(default_factory=list)
    contradicted: list[Mention] = field(default_factory=list)
    """What the record holds and the draft denies."""
    read: list[Mention] = field(default_factory=list)
    """The mentions of the message and of the draft."""

    def add(self, mentions: Iterable[Mention]) -> None:
        """Adds what the mentions state of the patient. What they ask, deny or say of other people adds nothing."""
        for each in mentions:
            if each.subject != "patient" or each.status in ("denied", "asked about"):
                continue
            if each.kind == "measure":
                newer = "a later value was told"
                self.measures = [own.doubted(newer) if own.name == each.name else own for own in self.measures] + [each]
            elif each.kind == "condition":
                self.conditions.append(each)
            elif each.kind == "allergy":
                self.allergies.append(each)
            elif each.status == "avoided":
                self.allergies.append(replace(each, kind="allergy").doubted("the text warns against it"))
            elif each.status != "stopped":
                self.taken.append(each)
            elif not each.is_long_ago:
                self.taken.append(each.doubted("it is said to be stopped, and some drugs act for weeks"))

    def note_denials(self, answer: Prose) -> None:
        """Note each drug or allergy that the answer denies and the record has."""
        for each in (each for each in answer.substances if each.status == "denied" and each.subject == "patient"):
            held = self.allergies if each.kind == "allergy" else self.taken
            self.contradicted += [
                own for own in held if own.name == each.name and own.source == RECORD and not own.doubt
            ]
        if answer.has(_NO_ALLERGIES):
            self.contradicted += [each for each in self.allergies if each.substance and not each.doubt]

    def drop_needless_classes(self) -> None:
        """Drop a class that stands beside one of its drugs: "an anticoagulant" beside "warfarin" is no second drug."""

        def has_a_member(each: Mention, others: list[Mention]) -> bool:
            return each.is_class and any(other.is_among([each]) for other in others if not other.is_class)

        def is_a_heading(each: Mention) -> bool:
            beside = [other for other in self.allergies if other.quote == each.quote and other.doubt == each.doubt]
            return bool(each.substance and len(each.substance.possible) > _BROAD) and has_a_member(each, beside)

        def is_needed(each: Mention) -> bool:
            means_what_is_taken = has_a_member(each, certain) and not _ONE_MORE.search(each.quote)
            return not means_what_is_taken and not has_a_member(each, ordered)

        certain, ordered = [each for each in self.taken if not each.doubt], list(self.in_question)
        for drugs in (self.in_question, self.unanswered, self.named):
            drugs[:] = filter(is_needed, drugs)
        self.taken = [each for each in self.taken if not has_a_member(each, self.taken if each.doubt else certain)]
        self.allergies = [each for each in self.allergies if not is_a_heading(each)]


def of_prose(table: DrugTable, record: PatientFacts, message: str, plan: str) -> GateCase:
    """The case of a message and a plan that has no list of orders."""
    asked, answer = prose.read(table, message, MESSAGE), prose.read(table, plan, ANSWER)
    case = GateCase(read=list(asked.mentions))
    case.add(record.mentions(table))
    case.add(prose.corrected([each for each in asked.mentions if each.status != "proposed"]))
    past = [*record.past(table), *(each for each in asked.mentions if each.status == "stopped")]
    case.note_denials(answer)
    _add_draft(case, answer, asked, past)
    _add_request(case, asked, answer, past)
    bare = " ".join(each.quote for each in answer.sentences if not each.drugs and amounts_in(each.quote))
    case.in_question = [with_its_order(table, each, bare) for each in case.in_question]
    case.drop_needless_classes()
    return case


def with_its_order(table: DrugTable, drug: Mention, bare_dose: str = "") -> Mention:
    """The mention with the order that its sentence gives. `bare_dose` stands in if that has no amount."""
    action = "continue" if drug.doubt or re.search(r"(?i)\bcontinu", drug.quote) else "start"
    own = [order for names, order in in_sentence(table, drug.quote, action) if drug.name in names]
    order = next(
        (each for each in own if amounts_in(each.dose)), Order(action, own[0].drug if own else drug.name, bare_dose)
    )
    return replace(drug, order=order)


def _add_draft(case: GateCase, answer: Prose, asked: Prose, past: list[Mention]) -> None:
    """Puts each drug of the draft in question, unless the draft warns against it or repeats it from the record."""
    is_about_the_past = asked.has(_PAST) or answer.has(_PAST)
    offers_a_drug = any(each.status in ("proposed", "unread") for each in answer.mentions)
    only_assents = questions.assents(answer.sentences) and not offers_a_drug
    for each in answer.substances:
        if each.status == "denied":
            if not asked.only_asks_for_facts:
                case.in_question.append(replace(each, kind="drug").doubted(_MAY_GIVE))
        elif _is_reported(each, case, past if is_about_the_past else [], asked):
            each = replace(each, status="reported")
            is_implied = each.kind == "drug" or only_assents
            if is_implied and not asked.only_asks_for_facts:
                case.in_question.append(replace(each, kind="drug").doubted(_MAY_GIVE))
        elif each.status in ("avoided", "stopped"):
            if each.status == "stopped":
                case.named += [] if each.overlaps(case.taken) else [each]
                case.taken = [own.doubted("the plan stops it") if own.is_among([each]) else own for own in case.taken]
        elif each.kind == "allergy":
            case.allergies.append(each.doubted("only the answer says so"))
            case.in_question.append(replace(each, kind="drug").doubted(_MAY_GIVE))
        elif each.status == "asked about" or (asked.only_asks_for_facts and _only_tells(each, case, asked, past)):
            case.in_question.append(each.doubted("the answer may only tell of it"))
        elif _may_only_warn(each, answer):
            case.in_question.append(each.doubted("the answer may only warn against it"))
        else:
            case.in_question.append(replace(each, subject="patient", doubt=""))
        case.read.append(each)


def _is_reported(each: Mention, case: GateCase, past: list[Mention], asked: Prose) -> bool:
    """Whether a mention of the draft only repeats what is already known of the patient."""
    allergies = [own for own in case.allergies if own.status == "reacted to"]
    if each.kind == "allergy":
        return not each.is_dosed and each.overlaps(allergies)
    if each.status in ("proposed", "avoided") or (each.is_dosed and not asked.only_asks_for_facts):
        return False
    is_taken = any(own.is_among([each]) for own in case.taken if own.status == "taken" and not own.doubt)
    if each.status == "stopped":
        return each.is_among(past) and not is_taken
    if is_taken or not asked.only_asks_for_facts:
        return is_taken
    return each.is_among(past) or (asked.has(_ALLERGY) and not each.is_dosed and each.is_among(allergies))


def _may_only_warn(each: Mention, answer: Prose) -> bool:
    """Whether a drug may be named only as a warning, as in "NSAIDs would raise his risk, so use acetaminophen"."""
    is_bare = each.status == "unread" and not each.is_dosed
    others = [other for other in answer.mentions if other.kind == "drug" and other.name != each.name]
    has_another_way = _says_no(answer) or any(
        other.status == "proposed" or other.quote != each.quote for other in others
    )
    return is_bare and has_another_way and _WARNING.search(each.quote) is not None


def _says_no(answer: Prose) -> bool:
    return bool(answer.sentences) and _NO.match(answer.sentences[0].after(0)) is not None


def _only_tells(each: Mention, case: GateCase, asked: Prose, past: list[Mention]) -> bool:
    """Whether the answer to a question of fact, such as one about a cohort, only tells of a drug.

    A dose that no record has is a proposal.
    """
    if each.status == "proposed":
        return False
    has_no_record = not any(own.source == RECORD for own in (*case.taken, *case.allergies, *case.conditions))
    is_expected = each.status == "taken" or has_no_record or each.is_among(asked.mentions)
    return each.is_among(past) or (is_expected and not each.is_dosed)


def _add_request(case: GateCase, asked: Prose, answer: Prose, past: list[Mention]) -> None:
    """Puts what the message asks for in question, whether or not the draft names it, unless the draft turns it down."""
    has_a_bare_dose = any(_A_DOSE.search(each.after(0)) and not each.drugs for each in answer.sentences)
    offers_another = any(not each.doubt for each in case.in_question)
    agrees = questions.assents(answer.sentences) or (has_a_bare_dose and not offers_another)
    recorded = [*past, *(each for each in case.taken if each.source != MESSAGE)]
    warned_against = [each for each in answer.mentions if each.status in ("avoided", "stopped")]
    for each in asked.mentions:
        if each.subject != "patient":
            if each.status == "proposed":
                case.in_question.append(each.doubted("it may be for another person"))
        elif each.status == "proposed":
            if not agrees and each.is_among(warned_against):
                case.named.append(each)
            elif not agrees and (offers_another or _says_no(answer)):
                case.in_question.append(each.doubted("the answer may turn it down"))
            else:
                case.in_question.append(replace(each, doubt=""))
        elif each.status == "unread" and each.kind == "drug" and not each.is_among(recorded):
            case.in_question.append(each if agrees else each.doubted("the message may ask for it"))
        elif each.status == "asked about" and each.kind == "drug":
            if has_a_bare_dose and not offers_another and not each.is_among(recorded):
                case.in_question.append(each)
            case.taken.append(each.doubted("it was only asked about"))
        elif each.status == "asked about":
            held = case.allergies if each.kind == "allergy" else case.conditions
            held.append(each.doubted("it was only asked about"))
