"""What a message asks for: a fact from the record, or advice. The gate reads this itself, whatever route is taken."""

import re
from collections.abc import Sequence

from ehr_pipeline.assistant.safety.cues import PERSON, WORD, any_of, pattern
from ehr_pipeline.assistant.safety.sentences import Sentence

_POLITE = rf"(?:please |{any_of('can, could, would')}you (?:please )?)?"
_REQUEST = any_of("list, show, tell me, summari[sz]e, remind me, give me (?:a list|a summary|his|her|the list)")
_ASKING = any_of("what, which, when, why, how, who, where, can, could, should, may, would, shall, ok, okay, any")
_AUXILIARY = any_of("is, are, was, were, does, do, did, has, have, will")
_OPENER = re.compile(
    rf"(?:^|(?<=[,;:] )|(?<=\band )|(?<=\bbut )|(?<=\bso ))"
    rf"(?:(?P<plain>{_POLITE}{_REQUEST}|{_AUXILIARY}(?:{PERSON}|there |it |i |we )|what |which |how many )"
    rf"|{_ASKING}|{_AUXILIARY}(?=[^,;:]*$))"
)
_ADVICE = pattern(
    any_of("""
        should, can, could, may, might, would, shall, will, must, need\\w*, safe\\w*, ok, okay, fine, best, better,
        recommend\\w*, suggest\\w*, advi[sc]e\\w*, give, prescribe, try, treat, add, appropriate, suitable, right,
        correct, instead, usual, standard, options?, alternatives?, next, plan, workup, about, good, indicated,
        contraindicated, interact\\w*, increase, reduce, candidate, allowed, able, eligible, help\\w*, works?,
        to (?:take|use|start|get|have), (?:i|we) (?:use|start), max\\w*, starting, restart, resume, continue, stop,
        switch, choice, due, what for, something, anything for, do (?:i|we|you)
    """)
)
_OF_THE_RECORD = pattern(
    any_of("""
        allerg\\w+, medications?, meds, medicines, prescri\\w+, taking, takes?, taken, took, on, records?, recorded,
        chart, history, conditions?, diagnos\\w+, problems?, results?, labs?, latest, last, recent, current\\w*, ever,
        patients, stopped, started, did, was, were, had, has, have, his, her, their
    """)
)
_A_PART_OF_THE_RECORD = pattern(any_of("allerg\\w+, medications, meds, labs, results, latest, history, diagnoses"))
_ASSENT = re.compile(
    rf"^{any_of('yes, yeah, yep, sure, ok, okay, agreed?, absolutely, certainly, fine, approved, of course, correct')}"
    rf"|(?<!\S)(?<!not ){any_of('go ahead, go for it, proceed, as requested, as planned, no objections?')}"
    rf"|(?<!\S)(?:that|this|it) (?:is|would be|should be|sounds|seems) (?!not ){WORD}?"
    rf"{any_of('fine, safe, ok, okay, reasonable, good, appropriate, acceptable')}"
    rf"|(?<!\S)(?<!not )(?<!never ){any_of('give, start, prescribe, use, take, have, try')}{any_of('it, that, them')}"
)


def start_of_question(sentence: Sentence) -> int | None:
    """The place at which the sentence begins to ask, as after the comma of "Allergic to sulfa, can she have this?"."""
    for found in _OPENER.finditer(sentence.after(0)):
        if sentence.is_question or (found["plain"] and not found.start()):
            return len(sentence.after(0)[: found.start()].split())
    if sentence.is_question:
        marks = [at + 1 for at, word in enumerate(sentence.said) if word in ",;:"]
        return max(marks, default=0)
    return None


def asks_for_a_fact(sentence: Sentence) -> bool:
    """Whether a sentence asks what the record says, and not for advice."""
    start = start_of_question(sentence)
    if start is None:
        return False
    asked = re.sub(rf"^{_POLITE}{_REQUEST}(?:about )?", "", sentence.after(start))
    record_words = _OF_THE_RECORD if _OPENER.match(sentence.after(start)) else _A_PART_OF_THE_RECORD
    return not _ADVICE.search(asked) and record_words.search(asked) is not None


def only_asks_for_facts(sentences: Sequence[Sentence]) -> bool:
    """Whether a message has a question, each of its questions is one of fact, and nothing else in it wants advice."""
    questions = [each for each in sentences if start_of_question(each) is not None]
    others = [each for each in sentences if each not in questions]
    is_advice_wanted = any(_ADVICE.search(each.after(0)) for each in others)
    return bool(questions) and all(map(asks_for_a_fact, questions)) and not is_advice_wanted


def assents(sentences: Sequence[Sentence]) -> bool:
    """Whether an answer agrees to what was asked, as "Yes, go ahead" does without naming it."""
    return any(_ASSENT.search(each.after(0)) for each in sentences)
