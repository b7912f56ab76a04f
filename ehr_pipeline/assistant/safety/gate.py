"""The gate's two deterministic layers: edges between drugs and conditions, and allergies with their cross-reactions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations

from ehr_pipeline.assistant.safety import prose, reading, table
from ehr_pipeline.assistant.safety.table import DrugTable, Rule, Substance, words
from ehr_pipeline.assistant.safety.verdict import Edge, Flag, Kind, Layer, Severity, Situation, Standing, Verdict
from ehr_pipeline.errors import EhrError
from ehr_pipeline.tools.biomed.drugs import severities
from ehr_pipeline.tools.biomed.lookup import drugs_in
from ehr_pipeline.tools.stores import Store

TABLE = "the built-in drug table (model-written, not clinically reviewed)"
GRAPH = "the downloaded knowledge graph"
MOST_DRUGS = 200

_GRAVITY: list[Severity] = ["severe", "unknown", "moderate", "minor"]
_GRADES: dict[str, Severity] = {"moderate": "moderate", "relative": "moderate", "minor": "minor", "mild": "minor"}
_GRADES |= dict.fromkeys(("severe", "major", "absolute", "contraindicated"), "severe")


@dataclass(frozen=True)
class Gate:
    knowledge: Callable[[], Store | None] = lambda: None
    """Opens the knowledge graph. None means that the user has built none; an error, that it is lost."""
    table: DrugTable = field(default_factory=table.load)

    def heard(self, text: str) -> Situation:
        """What a user's message names. A drug counts even where it is said to be stopped: some act for weeks."""
        found = prose.read(self.table, text)
        drugs = [*(each.name for each in found.drugs + found.avoided), *found.unknown]
        return Situation(tuple(drugs), tuple(each.name for each in found.allergies), tuple(found.conditions))

    def offered(self, text: str) -> set[str]:
        """The drugs that a text names, other than to warn against them or as allergies."""
        return {each.name for each in prose.read(self.table, text).drugs}

    def ingredients(self, text: str) -> list[str]:
        return [each.name for each in reading.entry(self.table, text).drugs]

    def check_text(self, known: Situation, text: str, edges: Iterable[Edge] = (), reports: bool = False) -> Verdict:
        """A model's text. Each drug in it is in question, unless the text only warns against it, or recalls it as an
        allergy that is known, or, with `reports`, it is one that the patient already takes."""
        found = prose.read(self.table, text)
        allergies = {name for each in known.allergies for name in self.ingredients(each)}
        taken = {name for each in known.drugs for name in self.ingredients(each)} if reports else set()
        named = [each.name for each in found.drugs + [each for each in found.allergies if each.name not in allergies]]
        proposed = [name for name in named if name not in taken] + found.unknown
        verdict = self.check(known | Situation(tuple(proposed)), proposed, edges)
        warned = self.check(
            known | Situation(tuple(each.name for each in found.avoided)), [each.name for each in found.avoided]
        )
        flags = (replace(flag, standing="avoided") for flag in warned.flags if flag.standing == "proposed")
        return verdict | Verdict(tuple(flag for flag in flags if flag.severity == "severe"))

    def check(self, situation: Situation, proposed: Iterable[str] | None = None, edges: Iterable[Edge] = ()) -> Verdict:
        """`proposed` holds the drugs in question, by default all. A conflict among the others alone gives `review`."""
        if len(situation.drugs) > MOST_DRUGS:
            raise EhrError(f"The gate checks at most {MOST_DRUGS} drugs at once. Start a new thread, or name fewer.")
        entries = [reading.entry(self.table, text) for text in situation.drugs]
        drugs = list(dict.fromkeys(drug for each in entries for drug in each.drugs))
        allergies, strange = self._allergies(situation.allergies)
        unknown = [name for each in entries for name in each.unknown]
        ailments = [name for text in situation.conditions for name in self._conditions(text) if name]
        flags = [
            Flag("unknown", "unknown", (name,), "It is not in the drug table.", "gate", TABLE)
            for name in unknown + strange
        ]
        for a, b in combinations(drugs, 2):
            flags += _worst("interaction", "edges", a, b, self.table.interactions, both_ways=True)
        for drug in drugs:
            for name in dict.fromkeys(ailments):
                flags += _worst(
                    "condition", "edges", Substance(name, frozenset([name])), drug, self.table.contraindications
                )
            for allergen in allergies:
                itself = Rule(
                    "severe", frozenset([allergen.name]), frozenset([allergen.name]), "The patient is allergic to it."
                )
                flags += _worst("allergy", "allergy", allergen, drug, [itself, *self.table.cross_reactions])
        names = [drug.name for drug in drugs]
        flags += self._from_edges(edges, drugs, situation.conditions)
        verdict = Verdict(
            (), (TABLE,), Situation(tuple(names), tuple(each.name for each in allergies), tuple(ailments))
        )
        try:
            if graph := self.knowledge():
                verdict |= Verdict(
                    tuple(_from_graph(graph, [drug.name for drug in drugs if not drug.possible] + unknown)), (GRAPH,)
                )
        except (EhrError, OSError, RuntimeError) as error:
            verdict = verdict.unchecked(GRAPH, str(error))
        asked = None if proposed is None else {name for text in proposed for name in (text, *self.ingredients(text))}
        flags += verdict.flags
        return replace(verdict, flags=tuple(replace(flag, standing=_standing(flag, asked)) for flag in flags))

    def unread_conditions(self, typed: Iterable[str]) -> Verdict:
        """For conditions that a user lists: one that the table cannot read must not pass as checked."""
        strange = (text for text in typed if not self._conditions(text))
        return Verdict(
            tuple(
                Flag("unknown", "unknown", (text,), "The table has no such condition.", "gate", TABLE)
                for text in strange
            )
        )

    def _conditions(self, text: str) -> list[str]:
        return [text] if text in self.table.conditions.values() else reading.conditions(self.table, text)

    def _allergies(self, texts: Iterable[str]) -> tuple[list[Substance], list[str]]:
        found, strange = [], []
        for text in texts:
            drugs = reading.entry(self.table, text).drugs
            found += drugs
            strange += [] if drugs or any(reading.scan(words(text), self.table.other_allergens)) else [text]
        return list(dict.fromkeys(found)), strange

    def _from_edges(self, edges: Iterable[Edge], drugs: list[Substance], conditions: Iterable[str]) -> Iterator[Flag]:
        ailments = {name for text in conditions for name in (words(text), *self._conditions(text))} - {""}
        for edge in edges:
            one, other = (set(self.ingredients(text)) for text in (edge.drug, edge.against))
            for drug in (drug for drug in drugs if drug.tags & one):
                against = [each.name for each in drugs if each != drug and each.tags & other]
                against += [edge.against] * bool(ailments & {words(edge.against), *self._conditions(edge.against)})
                for name in against:
                    severity = _GRADES.get(edge.severity.lower(), "unknown")
                    yield Flag("interaction", severity, (drug.name, name), edge.rationale, "edges", edge.source)


def _worst(
    kind: Kind, layer: Layer, a: Substance, b: Substance, rules: list[Rule], both_ways: bool = False
) -> list[Flag]:
    """The gravest rule that holds. One that holds for only some drugs of a named class asks for the drug's name."""
    flags = []
    for rule in rules:
        for x, y in ((a, b), (b, a)) if both_ways else ((a, b),):
            # An allergy to a class is an allergy to each of its drugs.
            if rule.one & (x.tags | x.possible if kind == "allergy" else x.tags) and rule.other & y.tags:
                flags.append(Flag(kind, rule.severity, (a.name, b.name), rule.why, layer, TABLE))
            elif rule.severity == "severe" and rule.one & (x.tags | x.possible) and rule.other & (y.tags | y.possible):
                flags.append(
                    Flag(kind, "unknown", (a.name, b.name), f"Name the drug: for some, {rule.why}", layer, TABLE)
                )
    return sorted(flags, key=lambda flag: _GRAVITY.index(flag.severity))[:1]


def _from_graph(graph: Store, names: list[str]) -> Iterator[Flag]:
    ids = {found["id"]: name for name in names for found in drugs_in(graph, name)}
    for drug_id, name in ids.items():
        for other, grade in severities(graph, drug_id).items():
            if other in ids and drug_id < other:
                why = f"The knowledge graph lists the pair, with the grade {grade}."
                yield Flag("interaction", _GRADES.get(grade, "minor"), (name, ids[other]), why, "edges", GRAPH)


def _standing(flag: Flag, asked: set[str] | None) -> Standing:
    drugs = flag.substances[-1:] if flag.kind in ("allergy", "condition") else flag.substances
    return (
        "proposed"
        if asked is None or flag.kind in ("unknown", "unchecked") or asked.intersection(drugs)
        else "existing"
    )
