"""A concept in the records, and how well a term's own words fit its names."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from ehr_pipeline.terminology import labs
from ehr_pipeline.terminology.groups import Kind
from ehr_pipeline.terminology.recorded import pieces
from ehr_pipeline.terminology.words import TAG, Key, key
from ehr_pipeline.tools.codes import WrittenCode, concept_key
from ehr_pipeline.tools.replies import Row

_NOT_THE_ILLNESS = frozenset({"history", "suspected", "risk", "awaiting"})


class Fit(IntEnum):
    """How well a concept fits a term, the best first."""

    CODE = 0
    DESCRIPTION = 1
    NAME = 2
    WORDS = 3
    MENTION = 4
    NONE = 5


@dataclass(frozen=True)
class Concept:
    """A code that the records use, with its description and its other names."""

    kind: Kind
    code: str
    description: str
    aliases: tuple[str, ...] = ()
    system: str | None = None
    """The code's system. It is None in Synthea's tables, where the code alone tells concepts apart."""

    @property
    def label(self) -> Row:
        """The fields by which a reply names the concept."""
        system = {"code_system": self.system} if self.system else {}
        return {"code": self.code, **system, "description": self.description}

    @cached_property
    def key(self) -> str:
        return concept_key(self.label)

    @cached_property
    def is_finding(self) -> bool:
        """Whether SNOMED CT tags it as something other than a disease, such as employment or a past event."""
        return self.description.endswith(("(finding)", "(situation)", "(person)"))

    @cached_property
    def names(self) -> dict[Key, Key]:
        """The words of each name, and of its subject: "Neuropathy due to diabetes" is a neuropathy."""
        texts = [self.description, *self.aliases]
        if self.kind == "observation":
            tests = [test for text in texts for test in labs.recorded_as(self.system, self.code, text)]
            texts += [name for test in tests for name in test.names]
        return {key(text): key(pieces(text, self.kind, bool(self.system))[0]) for text in texts}

    def has_code(self, written: WrittenCode) -> bool:
        """Whether a term is this concept's code.

        A name that serves as a code needs its system, or "insulin" would not find "Insulin Glargine".
        """
        if self.system is None:
            return written.whole == self.code.casefold()
        if written.is_qualified(self.system, self.code):
            return True
        is_a_word = self.code.isalpha() and self.code.casefold() == self.description.casefold()
        return self.system != "text" and not is_a_word and written.is_bare(self.system, self.code)

    def fit(self, term: str) -> Fit:
        """How well a term's own words fit the concept's names, without the terminology."""
        said = key(term)
        if not said:
            return Fit.NONE
        # A drug's name without a strength means all of its products, even where one is called just that.
        may_be_one = self.kind != "medication" or any(word[0].isdigit() for word in said)
        # Likewise "prediabetes" means both "Prediabetes" and "Prediabetes (finding)", which have different codes.
        is_untagged_condition = self.kind == "condition" and not TAG.search(term)
        if may_be_one and not is_untagged_condition and term.casefold() == self.description.casefold():
            return Fit.DESCRIPTION
        wanted = set(said)
        best = Fit.NONE
        for name, subject in self.names.items():
            if not wanted.issubset(name):
                continue
            if may_be_one and (said == name or (self.kind == "observation" and said == subject)):
                return Fit.NAME
            is_only_mentioned = wanted.isdisjoint(subject) or (_NOT_THE_ILLNESS.intersection(name) - wanted)
            best = min(best, Fit.MENTION if self.kind == "condition" and is_only_mentioned else Fit.WORDS)
        return best
