"""What the clinician has told us, as a list. Triage extracts it, and the prose reader can only add to that."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ehr_pipeline.assistant.safety import cues, english, lists, prose, scope
from ehr_pipeline.assistant.safety.case import GateCase
from ehr_pipeline.assistant.safety.mentions import MESSAGE, Mention
from ehr_pipeline.assistant.safety.orders import Order
from ehr_pipeline.assistant.safety.patient import Fact
from ehr_pipeline.assistant.safety.table import DrugTable, prose_words


def in_message(table: DrugTable, message: str, answer_before: str, last_drugs: Sequence[Fact]) -> list[Fact]:
    """The facts that the prose reader finds in a message, which may answer a question or follow new drugs."""
    asked = prose.read(table, answer_before, MESSAGE, True).sentences
    question = next((each.quote for each in reversed(asked) if each.is_question), "")
    said = prose.read(table, message, MESSAGE, True)
    replies = [
        each for each in prose.read(table, f"{question} {message}", MESSAGE, True).mentions if each.quote == question
    ]
    unnamed = [each for each in said.mentions if each.is_unknown and each.kind == "drug" and " " in each.name]
    mentions = [*(each for each in replies if each.status != "proposed"), *said.mentions]
    asked_about = [each for each in said.mentions if each.status == "taken" and each.quote.endswith("?")]
    mentions = [each.doubted("it may only be asked about") if each in asked_about else each for each in mentions]
    bare_classes = [each for each in mentions if each.is_class and each.status == "unread"]
    mentions = [each.doubted("the class may only be asked for") if each in bare_classes else each for each in mentions]
    case = GateCase()
    case.add(prose.corrected([each for each in mentions if each.status != "proposed" and each not in unnamed]))
    facts = [_fact(each) for each in (*case.taken, *case.allergies, *case.conditions, *case.measures) if each.name]
    for sentence in (each.after(0) for each in said.sentences if not each.drugs):
        if any(not scope.negation(sentence[: found.start()])[0] for found in cues.A_REACTION.finditer(sentence)):
            facts += [Fact("allergy", each.text, "a reaction was told after it was started") for each in last_drugs]
    return facts


def merged(
    table: DrugTable, extracted: Sequence[Fact], read: Sequence[Fact], asked_for: Sequence[str], message: str
) -> list[Fact]:
    """Triage's facts, and those of the prose reader that they lack.

    A doubtful reading of a drug that triage found to be asked for is left out, since that drug is checked as such. So
    is one of a name that triage has placed, unless the message tells of a reaction.
    """

    def said_by(fact: Fact) -> set[tuple[str, str, float]]:
        return {(each.kind, each.name, each.value) for each in fact.mentions(table, MESSAGE)}

    known = {each for fact in extracted for each in said_by(fact)}
    wanted = {each.name for text in asked_for for each in lists.drug(table, text, MESSAGE, "proposed")}
    placed = set() if cues.A_REACTION.search(f"{' '.join(prose_words(message))} ") else {name for _, name, _ in known}
    added = [fact for fact in read if not said_by(fact) <= known and not (fact.doubt and fact.text in wanted | placed)]
    return list(dict.fromkeys([*extracted, *added]))


def after_denials(table: DrugTable, facts: Sequence[Fact], message: str) -> Iterator[Fact]:
    """The facts, with a doubt on each that the message denies or stops. Only the clinician's edit removes one."""
    said = prose.read(table, message, MESSAGE, True).mentions
    for fact in facts:
        own = fact.mentions(table, MESSAGE)
        after = prose.corrected([*own, *said])[: len(own)]
        yield replace(fact, doubt=next((each.doubt for each in after if each.doubt), fact.doubt))


def after_orders(table: DrugTable, facts: Sequence[Fact], orders: Sequence[Order]) -> list[Fact]:
    """The facts once an answer's orders have been shown: what it gives is taken, and what it stops is not."""
    ended = [each for order in orders if order.action == "stop" for each in lists.ordered(table, order, MESSAGE)]
    kept = [
        fact
        for fact in facts
        if fact.kind != "drug" or not any(each.is_among(ended) for each in fact.mentions(table, ""))
    ]
    new = [Fact("drug" if each.gives else "stopped", each.drug) for each in orders if each.action != "avoid"]
    return list(dict.fromkeys([*kept, *new]))


def _fact(mention: Mention) -> Fact:
    if mention.kind == "measure":
        text = f"{mention.name} {mention.value:g}{' kg' * (mention.name == 'weight')}"
        return Fact("condition", text, mention.doubt)
    if mention.kind == "drug" and mention.status == "stopped":
        return Fact("stopped", mention.name)
    if mention.is_unknown and mention.kind == "drug" and (len(mention.name) < 4 or english.is_word(mention.name)):
        return Fact("drug", mention.name, "it may be no drug", is_remote=True)
    return Fact(mention.kind, mention.name, mention.doubt)
