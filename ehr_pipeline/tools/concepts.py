"""A concept in the records, and how well a term's own words fit its names."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from ehr_pipeline.terminology import labs
from ehr_pipeline.terminology.groups import Kind
from ehr_pipeline.terminology.hierarchy import CATEGORY, Ancestor
from ehr_pipeline.terminology.recorded import is_only_considered, pieces, without_denials
from ehr_pipeline.terminology.words import key
from ehr_pipeline.tools.codes import WrittenCode, concept_key
from ehr_pipeline.tools.replies import Row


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
    system: str
    code: str
    description: str
    aliases: tuple[str, ...] = ()
    ancestors: tuple[Ancestor, ...] = ()
    """What the export says that the concept is a kind of, as OMOP's CONCEPT_ANCESTOR does. ICD's are looked up."""

    @property
    def label(self) -> Row:
        """The fields by which a reply names the concept."""
        return {"code": self.code, "code_system": self.system, "description": self.description}

    @cached_property
    def key(self) -> str:
        return concept_key(self.label)

    @cached_property
    def is_finding(self) -> bool:
        """Whether SNOMED CT tags it as something other than a disease, such as employment or a past event."""
        return self.description.endswith(("(finding)", "(situation)", "(person)"))

    @cached_property
    def names(self) -> list[str]:
        """The description and the other names, which for a test include its everyday ones."""
        names = [self.description, *self.aliases]
        if self.kind != "observation":
            return names
        tests = [test for name in names for test in labs.recorded_as(self.system, self.code, name)]
        return names + [name for test in tests for name in test.names]

    def is_in_category(self, written: WrittenCode) -> bool:
        """Whether a term is an ICD code that this concept's code starts with, as I50.9 starts with I50."""
        if "ICD" not in self.system:
            return False
        code = self.code.replace(".", "")
        return any(replace(self, code=code[:length]).has_code(written) for length in range(CATEGORY, len(code)))

    def has_code(self, written: WrittenCode) -> bool:
        """Whether a term is this concept's code.

        A name that serves as a code needs its system, or "insulin" would not find "Insulin Glargine".
        """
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
        if may_be_one and term.casefold() == self.description.casefold():
            return Fit.DESCRIPTION
        wanted = set(said)
        best = Fit.NONE
        drops_denials = self.kind in ("condition", "procedure") and without_denials(term) == term
        for text in map(without_denials, self.names) if drops_denials else self.names:
            name, subject = key(text), key(pieces(text, self.kind)[0])
            if not wanted.issubset(name):
                continue
            if may_be_one and (said == name or (self.kind == "observation" and said == subject)):
                return Fit.NAME
            is_about_another = self.kind == "condition" and wanted.isdisjoint(subject)
            is_only_mentioned = is_about_another or is_only_considered(set(name), wanted, self.kind)
            best = min(best, Fit.MENTION if is_only_mentioned else Fit.WORDS)
        return best
