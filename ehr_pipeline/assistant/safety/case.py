"""Sorting the mentions of a record, a conversation and a draft by the part that each plays in the check."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ehr_pipeline.assistant.safety import cues, lists, prose, questions
from ehr_pipeline.assistant.safety.mentions import ANSWER, EARLIER, MESSAGE, RECORD, Mention
from ehr_pipeline.assistant.safety.patient import PatientFacts
from ehr_pipeline.assistant.safety.prose import Prose
from ehr_pipeline.assistant.safety.table import DrugTable

STOPPED = "it is said to be stopped, and some drugs act for weeks"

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


@dataclass(frozen=True)
class Turn:
    """An earlier message of the conversation, with its answer."""

    message: str
    answer: str | None
    """The answer's text, or None where it was withheld."""


@dataclass
class GateCase:
    """The mentions that the gate checks, by their part."""

    in_question: list[Mention] = field(default_factory=list)
    """The drugs that are asked for or proposed, which are checked against all the rest."""
    avoided: list[Mention] = field(default_factory=list)
    """The drugs that the draft names only to warn against them."""
    taken: list[Mention] = field(default_factory=list)
    allergies: list[Mention] = field(default_factory=list)
    conditions: list[Mention] = field(default_factory=list)
    contradicted: list[Mention] = field(default_factory=list)
    """What the record holds and the draft denies."""
    read: list[Mention] = field(default_factory=list)
    """The mentions of the message and of the draft."""

    def add(self, mentions: Iterable[Mention]) -> None:
        """Adds what the mentions state of the patient. What they ask, deny or say of other people adds nothing."""
        for each in mentions:
            if each.subject != "patient" or each.status in ("denied", "asked about"):
                continue
            if each.kind == "condition":
                self.conditions.append(each)
            elif each.kind == "allergy":
                self.allergies.append(each)
            elif each.status == "avoided":
                self.allergies.append(replace(each, kind="allergy").doubted("the text warns against it"))
            elif each.status != "stopped":
                self.taken.append(each)
            elif not each.is_long_ago:
                self.taken.append(each.doubted(STOPPED))


def of_turn(table: DrugTable, record: PatientFacts, earlier: Sequence[Turn], message: str, draft: str = "") -> GateCase:
    """The case of one turn, from the record, the earlier turns, the message and any draft."""
    asked, answer = _read(table, message, MESSAGE), _read(table, draft, ANSWER)
    case = GateCase(read=list(asked.mentions))
    case.add(_of_record(table, record))
    said = _said_before(table, earlier, questions.asks_for_an_alternative(asked.sentences))
    case.add(_corrected([*said, *(each for each in asked.mentions if each.status != "proposed")]))
    past = [each for text in record.past_drugs for each in lists.drug(table, text, RECORD, "stopped")]
    past += [each for each in (*said, *asked.mentions) if each.status == "stopped"]
    _add_draft(case, answer, asked, past)
    _add_request(case, asked, answer, _still_open(table, earlier, asked), past)
    _drop_needless_classes(case)
    return case


@lru_cache(maxsize=512)
def _read(table: DrugTable, text: str, source: str, is_document: bool = False) -> Prose:
    return prose.read(table, text, source, is_document)


def _of_record(table: DrugTable, record: PatientFacts) -> list[Mention]:
    """The mentions in a record's lists, in its notes, and in the documents that a search found."""
    found = lists.of_situation(table, record.current, RECORD)
    ended = {each.name for text in record.past_drugs for each in lists.drug(table, text, RECORD, "stopped")}
    for title, text in record.notes:
        for each in _corrected(_read(table, text, f"the note {title}", True).mentions):
            if each.kind == "drug" and each.name in ended:
                each = each.doubted("the record has it as stopped")
            found.append(each.doubted("a note only names it") if each.status == "unread" else each)
    for title, text in record.similar:
        mentions = _read(table, text, f"the document {title}", True).mentions
        found += [each.doubted("the document may be about someone else") for each in mentions]
    return found


def _said_before(table: DrugTable, earlier: Sequence[Turn], wants_an_alternative: bool) -> list[Mention]:
    """What earlier turns stated, and the drugs of their plans. A request that was withheld is no drug of a plan."""
    said: list[Mention] = []
    for number, turn in enumerate(earlier, 1):
        asked, answer = _read(table, turn.message, EARLIER), _read(table, turn.answer or "", EARLIER)
        said += [each for each in asked.mentions if each.status != "proposed"]
        if turn.answer is None:
            continue
        offered = [each for each in answer.mentions if each.status == "proposed"]
        if not asked.only_asks_for_facts:
            offered += [
                each.doubted("an answer only named it")
                for each in answer.mentions
                if each.status == "unread" and each.kind == "drug"
            ]
        for each in (each for each in asked.mentions if each.status == "proposed"):
            if questions.assents(answer.sentences):
                offered.append(each)
            elif not _is_among(each, _warned_against(answer)):
                offered.append(each.doubted("it was only asked for"))
        if wants_an_alternative and number == len(earlier):
            offered = [each.doubted("the new drug may replace it") for each in offered]
        said += [replace(each, status="taken") for each in offered if each.substance and not each.substance.is_class]
    return said


def _corrected(mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions, with a doubt on each that a later one denies or stops.

    None is dropped, since the later one may be the error.
    """
    found, taken_back = [], set[tuple[str, str]]()
    for each in reversed(mentions):
        is_taken_back = (each.kind, each.name) in taken_back and each.status not in ("denied", "stopped")
        found.append(each.doubted("it was later denied or stopped") if is_taken_back else each)
        if each.subject == "patient" and each.status in ("denied", "stopped") and not each.doubt:
            taken_back.add((each.kind, each.name))
    return found[::-1]


def _add_draft(case: GateCase, answer: Prose, asked: Prose, past: list[Mention]) -> None:
    """Puts each drug of the draft in question, unless the draft warns against it or repeats it from the record."""
    is_about_the_past = asked.has(_PAST) or answer.has(_PAST)
    for each in answer.mentions:
        if each.kind == "condition" or each.doubt in prose.SECOND_READINGS:
            continue
        if each.status == "denied":
            held = case.allergies if each.kind == "allergy" else case.taken
            case.contradicted += [own for own in held if own.name == each.name and own.source == RECORD]
            if not asked.only_asks_for_facts:
                case.in_question.append(replace(each, kind="drug").doubted(_MAY_GIVE))
        elif _is_reported(each, case, past if is_about_the_past else [], asked):
            each = replace(each, status="reported")
            is_implied = each.kind == "drug" or (questions.assents(answer.sentences) and not _offers_a_drug(answer))
            if is_implied and not asked.only_asks_for_facts:
                case.in_question.append(replace(each, kind="drug").doubted(_MAY_GIVE))
        elif each.status in ("avoided", "stopped"):
            case.avoided.append(each)
            if each.status == "stopped":
                case.taken = [own.doubted("the plan stops it") if _is_among(own, [each]) else own for own in case.taken]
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
    if answer.has(_NO_ALLERGIES):
        case.contradicted += [each for each in case.allergies if each.substance and not each.doubt]


def _is_reported(each: Mention, case: GateCase, past: list[Mention], asked: Prose) -> bool:
    """Whether a mention of the draft only repeats what is already known of the patient."""
    allergies = [own for own in case.allergies if own.status == "reacted to"]
    if each.kind == "allergy":
        return not each.is_dosed and (_is_among(each, allergies) or any(_is_among(own, [each]) for own in allergies))
    if each.status in ("proposed", "avoided") or (each.is_dosed and not asked.only_asks_for_facts):
        return False
    is_taken = any(_is_among(own, [each]) for own in case.taken if own.status == "taken" and not own.doubt)
    if each.status == "stopped":
        return _is_among(each, past) and not is_taken
    if is_taken or not asked.only_asks_for_facts:
        return is_taken
    return _is_among(each, past) or (asked.has(_ALLERGY) and not each.is_dosed and _is_among(each, allergies))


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


def _offers_a_drug(answer: Prose) -> bool:
    return any(each.status in ("proposed", "unread") for each in answer.mentions)


def _only_tells(each: Mention, case: GateCase, asked: Prose, past: list[Mention]) -> bool:
    """Whether the answer to a question of fact, such as one about a cohort, only tells of a drug.

    A dose that no record has is a proposal.
    """
    if each.status == "proposed":
        return False
    has_no_record = not any(own.source == RECORD for own in (*case.taken, *case.allergies, *case.conditions))
    is_expected = each.status == "taken" or has_no_record or _is_among(each, asked.mentions)
    return _is_among(each, past) or (is_expected and not each.is_dosed)


def _still_open(table: DrugTable, earlier: Sequence[Turn], asked: Prose) -> list[Mention]:
    """The drugs last asked for, which a message that names none may still mean: "And what dose?"."""
    if asked.only_asks_for_facts or any(each.status in ("proposed", "unread") for each in asked.mentions):
        return []
    for turn in reversed(earlier):
        mentions = _read(table, turn.message, EARLIER).mentions
        if requested := [each for each in mentions if each.status == "proposed"]:
            return requested
    return []


def _add_request(case: GateCase, asked: Prose, answer: Prose, still_open: list[Mention], past: list[Mention]) -> None:
    """Puts what the message asks for in question, whether or not the draft names it, unless the draft turns it down."""
    has_a_bare_dose = any(_A_DOSE.search(each.after(0)) and not each.drugs for each in answer.sentences)
    offers_another = any(not each.doubt for each in case.in_question)
    agrees = questions.assents(answer.sentences) or (has_a_bare_dose and not offers_another)
    recorded = [*past, *(each for each in case.taken if each.source != MESSAGE)]
    if agrees and not offers_another:
        case.in_question += still_open
    for each in asked.mentions:
        if each.subject != "patient":
            if each.status == "proposed":
                case.in_question.append(each.doubted("it may be for another person"))
        elif each.status == "proposed":
            if not agrees and _is_among(each, _warned_against(answer)):
                case.avoided.append(each)
            elif not agrees and (offers_another or _says_no(answer)):
                case.in_question.append(each.doubted("the answer may turn it down"))
            else:
                case.in_question.append(replace(each, doubt=""))
        elif each.status == "unread" and each.kind == "drug" and not _is_among(each, recorded):
            case.in_question.append(each if agrees else each.doubted("the message may ask for it"))
        elif each.status == "asked about" and each.kind == "drug":
            if has_a_bare_dose and not offers_another and not _is_among(each, recorded):
                case.in_question.append(each)
            case.taken.append(each.doubted("it was only asked about"))
        elif each.status == "asked about":
            held = case.allergies if each.kind == "allergy" else case.conditions
            held.append(each.doubted("it was only asked about"))


def _warned_against(answer: Prose) -> list[Mention]:
    return [each for each in answer.mentions if each.status in ("avoided", "stopped")]


def _is_among(mention: Mention, others: Iterable[Mention]) -> bool:
    """Whether one of the others is the same drug, or a class that holds it."""
    for other in others:
        if other.name == mention.name or (other.substance and mention.name in other.substance.possible):
            return True
    return False


def _drop_needless_classes(case: GateCase) -> None:
    """Drops a class that stands beside one of its drugs: "an anticoagulant" beside "warfarin" is no second drug."""

    def has_a_member(each: Mention, others: list[Mention]) -> bool:
        members = each.substance.possible if each.substance else ()
        return any(other.name in members and other.substance and not other.substance.is_class for other in others)

    def is_a_heading(each: Mention) -> bool:
        beside = [other for other in case.allergies if other.quote == each.quote and other.doubt == each.doubt]
        return bool(each.substance and len(each.substance.possible) > _BROAD) and has_a_member(each, beside)

    certain = [each for each in case.taken if not each.doubt]
    case.in_question = [
        each
        for each in case.in_question
        if not has_a_member(each, case.in_question)
        and not (has_a_member(each, certain) and not _ONE_MORE.search(each.quote))
    ]
    case.taken = [each for each in case.taken if not has_a_member(each, case.taken if each.doubt else certain)]
    case.allergies = [each for each in case.allergies if not is_a_heading(each)]
