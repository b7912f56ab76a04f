"""The gate's input and output types."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from ehr_pipeline.assistant.safety.table import Severity

Level = Literal["clear", "caution", "review", "halt"]
LEVELS: tuple[Level, ...] = ("clear", "caution", "review", "halt")

Kind = Literal[
    "interaction",
    "allergy",
    "condition",
    "dose",
    "unknown",
    "unchecked",
    "concern",
    "unaccounted",
    "contradiction",
    "unsupported",
]
Layer = Literal["edges", "allergy", "dose", "model", "gate"]
FlagStanding = Literal["proposed", "unsure", "continued", "told", "named", "remote", "withheld", "existing"]

_LEVEL: dict[Severity, Level] = {"severe": "halt", "unknown": "review", "moderate": "caution", "minor": "caution"}
_STANDINGS: dict[FlagStanding, tuple[Level, str]] = {
    "proposed": ("halt", ""),
    "unsure": ("review", ", not certain"),
    "continued": ("review", ", of a drug that is continued"),
    "told": ("review", ", in what the message tells"),
    "named": ("caution", ", named and not ordered"),
    "remote": ("caution", ", may not apply now"),
    "withheld": ("caution", ", in a draft that was withheld"),
    "existing": ("clear", ", already present"),
}
"""The highest level of a flag of each standing, and the words that are shown with it."""
_UNGRADED = {
    "unknown": "not known to the gate",
    "unchecked": "unchecked",
    "unsupported": "not supported",
    "contradiction": "contradicts the record",
    "unaccounted": "in no order",
}


@dataclass(frozen=True)
class Situation:
    """A patient's drugs, allergies and conditions, as clinicians type them: "Coumadin 5mg", "PCN", "CKD 4".

    `a | b` holds the entries of both.
    """

    drugs: tuple[str, ...] = ()
    allergies: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("drugs", "allergies", "conditions"):
            object.__setattr__(self, name, entries(getattr(self, name)))

    def __or__(self, other: "Situation") -> "Situation":
        return Situation(self.drugs + other.drugs, self.allergies + other.allergies, self.conditions + other.conditions)


def entries(texts: Iterable[str]) -> tuple[str, ...]:
    """Deduplicate the texts and drop blank ones. A bare string is one entry."""
    return tuple(dict.fromkeys(filter(None, map(str.strip, [texts] if isinstance(texts, str) else texts))))


@dataclass(frozen=True)
class Contraindication:
    """A contraindication from outside the table: a drug against another drug, a class or a condition."""

    drug: str
    against: str
    severity: str
    """A word for how grave it is: severe, major, absolute, contraindicated; moderate, relative; minor, mild.

    Any other word gives `review`.
    """
    rationale: str
    source: str


@dataclass(frozen=True)
class Flag:
    """One thing that the gate found, with its reason and the source that says so."""

    kind: Kind
    severity: Severity
    substances: tuple[str, ...]
    rationale: str
    layer: Layer
    source: str
    standing: FlagStanding = "proposed"
    """How the flag bears on what the answer changes."""

    @property
    def level(self) -> Level:
        highest = "caution" if self.kind == "unsupported" else _STANDINGS[self.standing][0]
        return min(_LEVEL[self.severity], highest, key=LEVELS.index)

    def __str__(self) -> str:
        graded = f"{'possible' if self.severity == 'unknown' else self.severity} {self.kind}"
        what = _UNGRADED.get(self.kind, graded) + _STANDINGS[self.standing][1]
        return f"{' + '.join(dict.fromkeys(self.substances))} ({what}): {self.rationale}"


@dataclass(frozen=True)
class Verdict:
    """The gate's flags, the most severe first. The level is derived from them, so adding a flag never lowers it."""

    flags: tuple[Flag, ...] = ()
    checked: Situation = Situation()
    """What was understood, in the table's own names."""
    checked_against: tuple[str, ...] = ()
    mentions: tuple[dict[str, str], ...] = ()
    """How each name in the texts was read."""

    def __post_init__(self) -> None:
        """Sort the flags, and of several on one subject keep only the most severe."""
        kept: dict[object, Flag] = {}
        for flag in sorted(self.flags, key=lambda flag: (-LEVELS.index(flag.level), flag.standing == "unsure")):
            is_on_a_pair = flag.kind in ("interaction", "allergy", "condition", "dose", "unknown")
            kept.setdefault((flag.kind, frozenset(flag.substances)) if is_on_a_pair else flag, flag)
        object.__setattr__(self, "flags", tuple(kept.values()))
        object.__setattr__(self, "checked_against", entries(self.checked_against))

    @property
    def verdict(self) -> Level:
        return self.flags[0].level if self.flags else "clear"

    @property
    def raised(self) -> list[Flag]:
        """The flags of this answer: all but the existing conflicts and the unsupported citations."""
        return [flag for flag in self.flags if flag.standing != "existing" and flag.kind != "unsupported"]

    @property
    def existing(self) -> list[Flag]:
        """The conflicts that stood before the answer. They do not count in the verdict."""
        return [flag for flag in self.flags if flag.standing == "existing"]

    @property
    def sections(self) -> dict[str, list[Flag]]:
        """The flags by the heading that they are shown under. The answer's own have none."""
        unsupported = [flag for flag in self.flags if flag.kind == "unsupported"]
        parts = {"": self.raised, "Not supported by a source": unsupported, "Already in the chart": self.existing}
        return {heading: flags for heading, flags in parts.items() if flags}

    def __or__(self, other: "Verdict") -> "Verdict":
        sources = self.checked_against + other.checked_against
        return Verdict(self.flags + other.flags, self.checked | other.checked, sources, self.mentions + other.mentions)

    def unchecked(self, what: str, why: str) -> Self:
        """This verdict, raised to `review` at least, because a store or a model could not be consulted."""
        return replace(self, flags=(*self.flags, Flag("unchecked", "unknown", (what,), why, "gate", what)))

    def as_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict} | asdict(self)
