"""Reading running text as mentions. A reading that may be wrong carries its doubt, and has a second beside it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from ehr_pipeline.assistant.safety import conditions, cues, gaps, questions, scope, sentences
from ehr_pipeline.assistant.safety.cues import any_of, pattern
from ehr_pipeline.assistant.safety.mentions import Kind, Mention, Status
from ehr_pipeline.assistant.safety.sentences import Sentence
from ehr_pipeline.assistant.safety.subjects import subject_of
from ehr_pipeline.assistant.safety.table import DrugTable

Reading = tuple[Kind, Status, str]
"""One way to understand a name, with any doubt of it."""

_MAY_REACT: Reading = ("allergy", "reacted to", "the text may mean a reaction to it")
_MAY_TAKE: Reading = ("drug", "taken", gaps.MAY_BE_TAKEN)
SECOND_READINGS = (_MAY_REACT[2], _MAY_TAKE[2])
"""The doubts of a reading that is given beside a likelier one."""

_TOLERATED = pattern(cues.TOLERATED)
_LONG_AGO = pattern(cues.LONG_AGO)
_AGAIN = pattern(cues.AGAIN)
_SCHEDULE = re.compile(cues.SCHEDULE)
_THEN_STOPPED = pattern(any_of("stopped, discontinued, no longer, came off, quit, until, finished, completed"))
_TOGETHER_WITH = pattern(
    rf"DRUG (?:{cues.DOSE}|{any_of('is, be, safe, ok, okay, fine, together, along, used, given, taken, interact')})*"
    r"(?:with|alongside|on top of) $"
)
_EACH_TIME = pattern(any_of("whenever, (?:every|each|last|any|first) time, when, if, after, following"))
_WITHDRAWN = pattern(
    any_of("""
        de ?label+ed, removed, disproved, disproven, ruled out, outgr[eo]wn?, grew out, negative, passed, error,
        mistak\\w+, wrong\\w*, incorrect\\w*, no longer, (?:has|since) (?:since )?taken it, not (?:a )?(?:true|real),
        tolerat(?:es|ed)(?! (?:\\w+ )?DRUG)
    """)
)
_REVERSED = pattern(
    any_of("but, however, until, though, although, actually, in fact, correction, yet, wait, sorry, except")
    + rf"(?:(?!DRUG)\S+ ){{0,12}}?(?:{cues.REACTION}|"
    + any_of("""
        now, it, one, otherwise, positive, wrong, is(?= $), does, confirm\\w+, show\\w+, today, yesterday, last
    """)
    + ")|(?<!\\S)until "
)
_TAKEN_BACK = pattern(
    any_of("""
        unless, except, if, only, more than, above, exceed\\w*, monotherapy, alone, empty, abrupt\\w*, long term
    """)
    + f"|{any_of('but, however, then')}(?:\\S+ ){{0,5}}?{any_of('give, use, take, start, try, fine, ok, acceptable')}"
    + f"{any_of('it, them, anyway, one, a')}?$"
)
_LIMITED = pattern(any_of("high\\w*, large, excess\\w*, prolonged, long term, missing, skipping, extra, more"))


@dataclass(frozen=True)
class Prose:
    """A text that has been read."""

    sentences: Sequence[Sentence]
    mentions: Sequence[Mention]

    @cached_property
    def only_asks_for_facts(self) -> bool:
        return questions.only_asks_for_facts(self.sentences)

    @property
    def substances(self) -> list[Mention]:
        """The mentions of drugs and allergens, each in its likeliest reading."""
        return [each for each in self.mentions if each.is_a_substance and each.doubt not in SECOND_READINGS]

    def has(self, wording: re.Pattern[str]) -> bool:
        return any(wording.search(each.after(0)) for each in self.sentences)


@lru_cache(maxsize=512)
def read(table: DrugTable, text: str, source: str, is_document: bool = False) -> Prose:
    """The mentions in a text, each with `source` as where it comes from."""
    parts = sentences.read(table, text, is_document)
    found: list[Mention] = []
    for number, sentence in enumerate(parts):
        place = _SentenceInText(parts, number, source)
        for at in sentence.drugs:
            found += place.drugs(at)
        found += place.conditions(table)
        found += place.gaps(table)
    if not is_document and gaps.is_foreign(text):
        found.append(Mention("drug", "text that is not English", "unread", source))
    return Prose(parts, list(dict.fromkeys(found)))


def corrected(mentions: Sequence[Mention]) -> list[Mention]:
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


@dataclass(frozen=True)
class _SentenceInText:
    """One sentence among its neighbours."""

    all: Sequence[Sentence]
    number: int
    source: str

    @property
    def sentence(self) -> Sentence:
        return self.all[self.number]

    @cached_property
    def sequel(self) -> str:
        """The next sentence, if it names no drug and so may go on about this one's."""
        following = self.all[self.number + 1 : self.number + 2]
        return following[0].after(0) if following and not following[0].drugs else ""

    @cached_property
    def _question_start(self) -> int | None:
        return questions.start_of_question(self.sentence)

    def _is_asked(self, at: int) -> bool:
        return self._question_start is not None and at >= self._question_start

    def _is_inquiry(self, at: int) -> bool:
        return self._is_asked(at) and questions.asks_for_a_fact(self.sentence)

    def drugs(self, at: int) -> Iterator[Mention]:
        sentence, named = self.sentence, self.sentence.drugs[at]
        subject, whose = subject_of(self.all, self.number, at)
        after = sentence.after(at + 1)
        is_dosed = sentences.is_dosed(sentence.said, at + 1) or bool(_SCHEDULE.match(after))
        is_long_ago = self._is_long_ago(at)
        for kind, status, doubt in self._readings(at, is_dosed, is_long_ago):
            mention = Mention(
                kind, named.unknown_name, status, self.source, None, subject, doubt or whose, sentence.quote, is_dosed
            )
            if named.unknown_name:
                yield mention
            for substance in named.substances:
                yield replace(mention, name=substance.name, substance=substance, is_long_ago=is_long_ago)

    def conditions(self, table: DrugTable) -> Iterator[Mention]:
        for at, name, is_denied, doubt in conditions.in_sentence(table, self.sentence):
            subject, whose = subject_of(self.all, self.number, at)
            status: Status = "denied" if is_denied else "present"
            if self._is_inquiry(at):
                status = self._answered("present")
            elif is_denied and _REVERSED.search(self.sentence.after(at) + self.sequel):
                status, doubt = "present", "the denial may be taken back"
            yield Mention("condition", name, status, self.source, None, subject, doubt or whose, self.sentence.quote)
        for at, name, value, _, doubt in conditions.measured(self.sentence):
            subject, whose = subject_of(self.all, self.number, at)
            quote = self.sentence.quote
            yield Mention("measure", name, "present", self.source, None, subject, doubt or whose, quote, value=value)

    def gaps(self, table: DrugTable) -> Iterator[Mention]:
        for at, mention in gaps.in_sentence(table, self.sentence, self.source, any(each.drugs for each in self.all)):
            if not self._is_asked(at):
                yield replace(mention, subject=subject_of(self.all, self.number, at)[0])

    def _answered(self, affirmed: Status) -> Status:
        """The status of what a question asks about, where the text answers it: "Allergic to penicillin? Yes"."""
        if re.match(r"(yes|y|yep|apparently|(s?he) (is|does|has)) (?!not)", self.sequel):
            return affirmed
        return "denied" if re.fullmatch(r"(no|none|nope|never) ", self.sequel) else "asked about"

    def _own_words(self, at: int) -> str:
        """The words of the sentence between the drugs before and after this one and its list."""
        before = re.sub(r"(?:DRUG (?:, |and |or )*)+$", "", self.sentence.before(at)).rpartition("DRUG ")[2]
        after = re.sub(r"^(?:(?:, |and |or )*DRUG )+", "", self.sentence.after(at + 1)).partition("DRUG ")[0]
        return f"{before}DRUG {after}"

    def _is_long_ago(self, at: int) -> bool:
        is_taken_again = any(_AGAIN.search(each.after(0)) for each in self.all[self.number : self.number + 3])
        own = self._own_words(at)
        is_recent_too = re.search(r"\b(days?|weeks?|yesterday|today|morning|night|last month|recently|just)\b", own)
        is_stopped = re.search(r"\b(stopped|discontinued) ", own)
        has_only_begun = re.search(r"\b(prescri\w+|stop|given|put|got) ", own) and not is_stopped
        return bool(_LONG_AGO.search(own)) and not has_only_begun and not is_taken_again and not is_recent_too

    def _tells_of_a_reaction(self, at: int) -> bool:
        """Whether a reaction is named after the drug, in its sentence or the next, that is not another drug's."""
        after = self.sentence.after(at + 1)
        text = f"{after}; {self.sequel}"
        for found in cues.A_REACTION.finditer(text):
            is_anothers = found[0].startswith(("allerg", "react", "anaphyla")) and (
                re.match(r"(to|:|with) (?!it |this |that |them |both )", text[found.end() :])
                or text[: found.start()].endswith(("DRUG ", "ALLERGEN "))
            )
            if not is_anothers and not scope.negation(text[: found.start()])[0]:
                return True
        return False

    def _readings(self, at: int, is_dosed: bool, is_long_ago: bool) -> list[Reading]:
        """The ways to understand the drug at this place, the likeliest first."""
        found = scope.of(self.sentence, at)
        is_of_an_allergy = found.cue in ("allergy", "reaction")
        if self._is_inquiry(at):
            if is_of_an_allergy:
                return [("allergy", self._answered("reacted to"), "")]
            return [("drug", self._answered("taken"), "")]
        if found.is_negated or found.cue in ("tolerated", "no"):
            readings = self._denied(found, at, is_dosed, is_long_ago)
            is_double = found.is_clouded and not found.is_negated
            if is_double or _REVERSED.search(found.rest + self.sequel):
                readings += [_MAY_REACT, _MAY_TAKE]
            elif cues.A_REACTION.search(self.sequel) and self._tells_of_a_reaction(at):
                readings.append(_MAY_REACT)
            return readings
        if is_of_an_allergy:
            return self._reacted(found, at, is_dosed, is_long_ago)
        if found.cue in ("avoid", "stop"):
            return self._warned(found, at, is_dosed)
        if found.cue == "order":
            return [("drug", "proposed", "")]
        return self._exposed(found, at, is_dosed, is_long_ago)

    def _denied(self, found: scope.CueScope, at: int, is_dosed: bool, is_long_ago: bool) -> list[Reading]:
        """The readings of a drug whose cue is negated, or which is said to be tolerated."""
        if found.cue == "tolerated" and found.is_negated:
            return [("allergy", "reacted to", "")]
        if found.cue in ("tolerated", "reaction"):
            return [("allergy", "denied", "")] if is_long_ago else [("allergy", "denied", ""), _MAY_TAKE]
        if found.cue == "allergy":
            return [("allergy", "denied", "")]
        if found.cue == "order" or (found.cue == "no" and not re.search(r"\bdenies\b", self.sentence.before(at))):
            return self._warned(found, at, is_dosed)
        if found.cue in ("stop", "avoid"):
            return [("drug", "proposed", "")]
        if found.cue == "stopped":
            return [("drug", "taken", "")]
        # "Has not taken his warfarin since Monday" denies only some doses.
        is_lapse = re.search(
            r"\b(since|today|morning|for|in|this|missed|regularly|properly|as|any ?more)\b", found.rest
        )
        readings: list[Reading] = [("drug", "stopped" if is_lapse else "denied", "")]
        has_a_reason = self._tells_of_a_reaction(at) or re.match(r"(because|due|since|after) ", found.rest)
        return [*readings, _MAY_REACT] if has_a_reason else readings

    def _reacted(self, found: scope.CueScope, at: int, is_dosed: bool, is_long_ago: bool) -> list[Reading]:
        """The readings of a drug that is named as the cause of an allergy or a reaction."""
        before = self.sentence.before(at)
        if found.cue == "allergy" and found.is_listed and is_dosed:
            return [("drug", "taken", ""), _MAY_REACT]
        doubt = ""
        if found.is_clouded or re.search(r"\bif (?:\w+ ){0,4}$", before.rpartition("allerg")[0]):
            doubt = "it may be denied"
        elif _WITHDRAWN.search(self._own_words(at) + self.sequel):
            doubt = "it may have been disproved"
        ends_an_open_list = found.is_listed and before.endswith((", ", "; ")) and ":" not in before
        may_go_on = (found.cue == "reaction" and not is_long_ago) or ends_an_open_list or is_dosed
        return [("allergy", "reacted to", doubt), _MAY_TAKE] if may_go_on else [("allergy", "reacted to", doubt)]

    def _warned(self, found: scope.CueScope, at: int, is_dosed: bool) -> list[Reading]:
        """The readings of a drug that is to be avoided or stopped.

        A warning counts only if it is whole: "Avoid ibuprofen on an empty stomach" is a way to give it.
        """
        rest = re.split(r"DRUG (?!$)|; ", found.rest)[0]
        just_before = " ".join(self.sentence.said[max(0, at - 3) : at]) + " "
        is_partial = _TAKEN_BACK.search(rest) or _LIMITED.search(just_before) or (found.is_listed and is_dosed)
        if is_partial or found.is_clouded or (found.cue == "stop" and self._is_asked(at)):
            return [("drug", "proposed", "")]
        readings: list[Reading] = [("drug", "stopped" if found.cue == "stop" else "avoided", "")]
        return [*readings, _MAY_TAKE] if just_before.endswith((" his ", " her ", " their ")) else readings

    def _exposed(self, found: scope.CueScope, at: int, is_dosed: bool, is_long_ago: bool) -> list[Reading]:
        """The readings of a drug that is or was taken, or of which nothing is said. A reaction may have come of it."""
        before, own = self.sentence.before(at), self._own_words(at)
        is_tolerated = _TOLERATED.search(own.partition("DRUG ")[2] + self.sequel) is not None
        doubt = "it may be denied" if found.is_clouded else ""
        may_react = self._tells_of_a_reaction(at) or cues.CAUSED.match(found.rest) is not None
        status: Status = "taken"
        if found.cue in ("had", "stopped"):
            status = "stopped" if found.cue == "stopped" or is_long_ago or re.search(r"\bwas on\b", own) else "taken"
            has_an_outcome = re.search(r"(?<!\S)(and|but|because|due|after|when|which|then|with|[,:;(]) ", found.rest)
            if has_an_outcome or _EACH_TIME.search(own) or cues.A_REACTION.search(own):
                may_react |= not is_tolerated
        elif found.cue == "taken":
            may_react |= _EACH_TIME.search(own.partition("DRUG")[0]) is not None and not self._is_asked(at)
        elif before.endswith(("her ", "his ", "their ")) or _TOGETHER_WITH.search(before):
            status = "taken"
        elif self._is_asked(at):
            status = "proposed"
        else:
            status = "unread"
            is_terse = is_dosed or len(re.split(r"[,;:(]", own.partition("DRUG")[0])[-1].split()) < 2
            is_turned_down = cues.A_NEGATION.search(own) or re.search(r"\b(declin|refus)", own)
            doubt = "" if is_terse and not is_turned_down else "the text does not say that it is taken"
            may_react |= not (is_dosed or is_tolerated or found.rest.startswith("for "))
        if status in ("taken", "unread") and _THEN_STOPPED.search(found.rest.partition("DRUG")[0] + self.sequel):
            doubt = doubt or "it may have been stopped"
        return [("drug", status, doubt), _MAY_REACT] if may_react else [("drug", status, doubt)]
