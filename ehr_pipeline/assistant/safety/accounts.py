"""The case of a draft that has orders. Its text is not understood: each drug and dose in it must be accounted for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ehr_pipeline.assistant.safety import english, lists, prose
from ehr_pipeline.assistant.safety.case import GateCase, with_its_order
from ehr_pipeline.assistant.safety.mentions import ANSWER, EARLIER, MESSAGE, RECORD, Mention
from ehr_pipeline.assistant.safety.orders import (
    Amount,
    Draft,
    Order,
    amounts_in,
    in_sentence,
    regimens,
    times_a_day,
    without_relative_amounts,
)
from ehr_pipeline.assistant.safety.patient import Fact, PatientFacts, with_dose
from ehr_pipeline.assistant.safety.prose import Prose
from ehr_pipeline.assistant.safety.sentences import RECORD_ID
from ehr_pipeline.assistant.safety.table import DrugTable
from ehr_pipeline.assistant.safety.verdict import Flag

_A_COURSE = re.compile(
    r"(?i)\b(\d+|a|one|two|three|five|seven|ten|fourteen)[ -](days?|weeks?)\b(?! (ago|earlier|later))"
)
_A_TABLET = re.compile(r"(?i)\b(tab(let)?s?|capsules?|pills?|puffs?|doses?)\b")
_A_TIME_OF_DAY = re.compile(r"(?i)\b(morning|evening|night|bedtime|meals?)\b")
_WARNED = ("avoided", "stopped", "denied")


@dataclass(frozen=True)
class Request:
    """The clinician's side of a turn."""

    message: str
    facts: Sequence[Fact] = ()
    """All that has been told or started in the conversation."""
    new_facts: Sequence[Fact] = ()
    """Those of the facts that this message brings."""
    asked_for: Sequence[str] = ()
    """The drugs that triage finds the message to ask for, by name or by reference."""
    refused: Sequence[str] = ()
    """The drugs that the last turn found unsafe, which a message that names no drug may still mean."""

    def stopped(self, table: DrugTable) -> list[Mention]:
        """The drugs that the facts stop and do not start again."""
        found: list[Mention] = []
        for fact in self.facts:
            if fact.kind == "stopped":
                found += fact.mentions(table, "")
            elif fact.kind == "drug" and not fact.doubt:
                found = [each for each in found if not each.overlaps(fact.mentions(table, ""))]
        return found

    def drugs(self, table: DrugTable) -> list[Mention]:
        """Each drug that the message names or asks for, with any dose that it gives."""
        named = [
            each
            for each in prose.read(table, self.message, MESSAGE, True).substances
            if each.substance or each.status == "proposed"
        ]
        named = [with_its_order(table, replace(each, doubt="")) for each in named]
        for each in (each for text in self.asked_for for each in lists.ordered(table, Order("start", text), MESSAGE)):
            own = next((other for other in named if other.name == each.name), each)
            named.append(replace(own, kind="drug", status="proposed", subject="patient"))
        return named


@dataclass
class Accounts:
    """Builds the gate's case of one draft, and lists what its text says that no order or record accounts for."""

    table: DrugTable
    record: PatientFacts
    request: Request
    draft: Draft
    sources: Sequence[str] = ()
    """The texts of the tool replies and of the other sources that the draft cites."""
    case: GateCase = field(default_factory=GateCase)
    drugs: list[str] = field(default_factory=list)
    """The drugs that nothing accounts for."""
    doses: list[str] = field(default_factory=list)
    """The sentences with a dose that nothing accounts for."""

    def __post_init__(self) -> None:
        table, case = self.table, self.case
        case.add(self.record.mentions(table))
        for fact in self.request.facts:
            case.add(fact.mentions(table, MESSAGE if fact in self.request.new_facts else EARLIER))
        self._ordered = [each for order in self.draft.orders for each in lists.ordered(table, order, ANSWER)]
        self._given = [each for each in self._ordered if each.status == "proposed"]
        message = prose.read(table, self.request.message, MESSAGE, True)
        self._asks_for_facts = message.only_asks_for_facts
        self._asked = self.request.drugs(table)
        self._taken = [each for each in case.taken if each.status != "stopped" and not each.doubt]
        directions = [f"{order.drug} {order.directions}" for order in self.draft.orders if order.gives]
        answer = prose.read(table, self.draft.text, ANSWER, True)
        case.note_denials(answer)
        self._add_orders()
        self._add_request(answer)
        self._add_names(answer, prose.read(table, ".\n\n".join(directions), ANSWER, True))
        self._add_doses(answer)
        case.drop_needless_classes()
        case.read = [*message.mentions, *self._ordered]

    def flags(self) -> Iterator[Flag]:
        """A flag for the drugs that nothing accounts for, and one for the doses, which it does not repeat."""
        for what, names in (("drug", self.drugs), ("dose", ["a dose"] if self.doses else [])):
            if names:
                why = f"The text gives a {what} that no order and no record accounts for."
                yield Flag("unaccounted", "severe", tuple(dict.fromkeys(names)), why, "gate", "the orders")

    def _add_orders(self) -> None:
        case, stops = self.case, [each for each in self._ordered if each.status == "stopped"]
        for each in self._given:
            is_the_records = any(own.name == each.name and own.source == RECORD for own in self._taken)
            is_new = each.order is not None and each.order.action == "start"
            (case.continued if is_the_records and not is_new else case.in_question).append(each)
        stops += self.request.stopped(self.table)
        for at, each in enumerate(case.taken):
            if each.is_among(stops) and not (
                each.status == "taken" and each.source == MESSAGE and not each.is_among(self._ordered)
            ):
                lingers = each.substance is not None and bool(each.substance.tags & self.table.lingering)
                why = "it is stopped, and acts for days or weeks after" if lingers else "it is stopped"
                case.taken[at] = replace(each, doubt=why, is_remote=each.is_remote or not lingers)

    def _add_request(self, answer: Prose) -> None:
        """Show each conflict of a drug that the clinician names. One that is asked for must have an order."""
        case = self.case
        told = [
            each for fact in self.request.new_facts if not fact.doubt for each in fact.mentions(self.table, MESSAGE)
        ]
        for each in self._asked:
            drug = replace(each, kind="drug", status="proposed", subject="patient")
            is_known = each.is_among([*told, *self._taken, *(own for own in case.allergies if not own.doubt)])
            is_wanted = each.subject == "patient" and (
                each.status == "proposed" or (each.status in ("unread", "avoided") and not is_known)
            )
            if each.overlaps(self._given):
                continue
            if is_wanted and not each.overlaps(self._ordered):
                is_taken = any(own.name == each.name and own.source == RECORD for own in self._taken)
                (case.continued if is_taken else case.unanswered).append(drug)
            elif is_wanted or not each.is_among([*told, *self._taken]):
                case.named.append(drug)
        if not self._asked and not self._given:
            refused = [
                each for name in self.request.refused for each in lists.drug(self.table, name, EARLIER, "proposed")
            ]
            gives_a_course = _A_COURSE.search(self.draft.text) or times_a_day(self.draft.text)
            for each in (each for each in refused if each.substance and (gives_a_course or not self.sources)):
                is_open = gives_a_course and not each.overlaps(self._ordered) and not answer.substances
                (case.unanswered if is_open else case.named).append(replace(each, source=MESSAGE))

    def _add_names(self, answer: Prose, directions: Prose) -> None:
        """Account for each drug that the text, or an order's directions, names."""
        case, recorded = self.case, {*self._amounts_of_records, *(each.name for each in self.record.past(self.table))}
        for each in (each for each in (*answer.substances, *directions.substances) if each.substance):
            drug = replace(each, kind="drug", subject="patient", doubt="")
            if each.is_among(self._ordered) and not each.overlaps(self._given):
                if each.status == "proposed":
                    case.unanswered.append(drug.doubted("the text may give it, although the order does not"))
            elif each.overlaps([*self._taken, *self._ordered]) or self._is_no_drug(each):
                continue
            elif each.status == "proposed" and not each.is_class:
                self.drugs.append(each.name)
                case.unanswered.append(drug)
            elif each.name in recorded or each.is_among(self._asked) or _only_asks_or_warns(each):
                case.named.append(drug)
            else:
                self.drugs += [] if each.is_class else [each.name]
                case.unanswered += [] if each.status in _WARNED else [drug]
        written = " ".join([*(each.drug for each in self.draft.orders), *self._record_lines]).lower()
        for sentence in answer.sentences:
            names = [each.unknown_name for each in sentence.drugs.values() if each.unknown_name not in written]
            case.unanswered += [
                Mention("drug", name, "proposed", ANSWER, is_remote=english.is_word(name)) for name in names
            ]

    def _is_no_drug(self, each: Mention) -> bool:
        """Whether a name in the text is a habit, such as caffeine, or an allergen that is reported or asked about."""
        if each.status == "proposed" or each.is_dosed:
            return False
        if each.kind == "allergy" and each.status == "asked about":
            return True
        is_reported = each.kind == "allergy" or (self._asks_for_facts and "allerg" in self.request.message.lower())
        return (is_reported and each.overlaps(self.case.allergies)) or (each.name,) in self.table.ambiguous

    def _add_doses(self, answer: Prose) -> None:
        """Account for each dose in the text, by an order or a record of a drug that it stands with."""
        allowed = self._amounts_of_records
        for name, order in ((each.name, each.order) for each in self._given if each.order):
            allowed[name] |= amounts_in(str(order))
            allowed[name] |= {(step.daily(size), step.unit) for step in regimens(order) for size in step.amounts}
        # A sentence with no drug goes on about the last one, or about what was ordered or asked of the record.
        given = {each.name for each in self._given}
        timed = {each.name for each in self._given if each.order and times_a_day(each.order.directions) is not None}
        timed |= {name for line in self._record_lines if times_a_day(line) for name in self._names_in(line)}
        dosed = timed | {each.name for each in self._given if each.order and regimens(each.order)}
        last = {each.name for each in self._asked if each.is_among(self._taken)}
        for sentence in answer.sentences:
            own = list(in_sentence(self.table, sentence.quote, "continue"))
            named = {name for names, _ in own for name in names}
            named |= {
                each.name
                for each in self._given
                for drug in sentence.drugs.values()
                if drug.unknown_name and drug.unknown_name in each.name.lower()
            }
            about = named or given | last
            text = without_relative_amounts(sentence.quote) if about & dosed else sentence.quote
            # How often a drug is taken is a dose too, unless an order or a record says how often.
            untimed = [order.dose for names, order in own if not names & timed]
            untimed += [text] if not named and not timed & given and _A_TABLET.search(text) else []
            is_timed = any((times_a_day(_A_TIME_OF_DAY.sub("", each)) or 0) >= 1 for each in untimed)
            if is_timed or amounts_in(text) - {amount for name in about for amount in allowed[name]}:
                self.doses.append(sentence.quote)
            last = named or last
            # The amount may be an order's, and the frequency not.
            for order in (order for _, order in own):
                drugs = [
                    each
                    for each in lists.ordered(self.table, order, ANSWER)
                    if each.is_among([*self._given, *self._taken])
                ]
                self.case.quoted += [each.doubted("the text may give this dose") for each in drugs]

    def _names_in(self, line: str) -> set[str]:
        return {name for names, _ in in_sentence(self.table, line) for name in names}

    @cached_property
    def _record_lines(self) -> set[str]:
        """The records that may account for a dose. Of ended drugs, only those that are cited or asked for."""
        record, cited = self.record, set(RECORD_ID.findall(" ".join([self.draft.text, *self.sources])))
        rows = [row for row in record.rows.values() if "dose" in row]
        return {
            *(with_dose(row) for row in rows if row["status"] == "active" or row["id"] in cited),
            *(*record.current.drugs, *record.current.allergies, *(record.past_drugs if self._asks_for_facts else ())),
            *(fact.text for fact in self.request.facts if not fact.doubt),
            *(line for text in self.sources for line in re.split(r'["\n]', text)),
        }

    @cached_property
    def _amounts_of_records(self) -> defaultdict[str, set[Amount]]:
        """Each drug that a record names, with the amounts that stand with it there."""
        found = defaultdict[str, set[Amount]](set)
        for line in self._record_lines:
            for name in self._names_in(line):
                found[name] |= amounts_in(line)
        return found


def _only_asks_or_warns(mention: Mention) -> bool:
    """Whether an answer asks if a drug is taken, or warns against a whole class. Any conflict is still shown."""
    return mention.status == "asked about" or (mention.is_class and mention.status in _WARNED)
