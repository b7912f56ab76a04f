"""The gate's input and output types."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from ehr_pipeline.assistant.safety.table import Severity

Level = Literal["clear", "caution", "review", "halt"]
LEVELS: tuple[Level, ...] = ("clear", "caution", "review", "halt")

Kind = Literal["interaction", "allergy", "condition", "unknown", "unchecked", "concern", "unsupported"]
Layer = Literal["edges", "allergy", "model", "gate"]
FlagStanding = Literal["proposed", "existing", "avoided", "unsure"]

_LEVEL: dict[Severity, Level] = {"severe": "halt", "unknown": "review", "moderate": "caution", "minor": "caution"}
_NOTES: dict[FlagStanding, str] = {
    "proposed": "",
    "existing": ", already present",
    "avoided": ", named to be avoided",
    "unsure": ", not certain",
}
_UNGRADED = {"unknown": "not known to the gate", "unchecked": "unchecked", "unsupported": "not supported"}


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
    """How the flag bears on what is proposed.

    With `existing`, no drug in question takes part. With `avoided`, the text names one of the drugs only to warn
    against it. With `unsure`, the flag rests on words that can be read in more than one way.
    """

    @property
    def level(self) -> Level:
        level = _LEVEL[self.severity]
        if self.standing == "avoided":
            return "caution"
        return "review" if self.standing != "proposed" and level == "halt" else level

    def __str__(self) -> str:
        what = f"{self.severity} {self.kind}"
        if self.severity == "unknown":
            what = _UNGRADED.get(self.kind, f"possible {self.kind}")
        return f"{' + '.join(dict.fromkeys(self.substances))} ({what}{_NOTES[self.standing]}): {self.rationale}"


@dataclass(frozen=True)
class Verdict:
    """The gate's flags, the most severe first. The level is derived from them, so adding a flag never lowers it."""

    flags: tuple[Flag, ...] = ()
    checked_against: tuple[str, ...] = ()
    checked: Situation = Situation()
    """What was understood, in the table's own names."""
    mentions: tuple[dict[str, str], ...] = ()
    """How each name in the texts was read."""

    def __post_init__(self) -> None:
        """Sort the flags, and of several on one subject keep only the most severe."""
        kept: dict[object, Flag] = {}
        for flag in sorted(self.flags, key=lambda flag: (-LEVELS.index(flag.level), flag.standing == "unsure")):
            is_on_a_pair = flag.kind in ("interaction", "allergy", "condition", "unknown")
            kept.setdefault((flag.kind, frozenset(flag.substances)) if is_on_a_pair else flag, flag)
        object.__setattr__(self, "flags", tuple(kept.values()))
        object.__setattr__(self, "checked_against", entries(self.checked_against))

    @property
    def verdict(self) -> Level:
        return self.flags[0].level if self.flags else "clear"

    def __or__(self, other: "Verdict") -> "Verdict":
        sources = self.checked_against + other.checked_against
        return Verdict(self.flags + other.flags, sources, self.checked | other.checked, self.mentions + other.mentions)

    def unchecked(self, what: str, why: str) -> Self:
        """This verdict, raised to `review` at least, because a store or a model could not be consulted."""
        return replace(self, flags=(*self.flags, Flag("unchecked", "unknown", (what,), why, "gate", what)))

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "flags": [asdict(flag) | {"substances": list(flag.substances)} for flag in self.flags],
            "checked": {name: list(values) for name, values in asdict(self.checked).items()},
            "checked_against": list(self.checked_against),
            "mentions": list(self.mentions),
        }

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        flags = tuple(Flag(**flag | {"substances": tuple(flag["substances"])}) for flag in value["flags"])
        mentions = tuple(value.get("mentions", ()))
        return cls(flags, tuple(value["checked_against"]), Situation(**value["checked"]), mentions)
