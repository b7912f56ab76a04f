"""Tools that turn a name into a patient's id or an observation's code."""

from collections import Counter, defaultdict
from string import digits

from ehr_pipeline.records.patient_ids import ids_in
from ehr_pipeline.terminology.words import words
from ehr_pipeline.tools.arguments import Limit, Offset, Text
from ehr_pipeline.tools.chart import demographics
from ehr_pipeline.tools.replies import Row, page, pick
from ehr_pipeline.tools.stores import Store, ToolStores, once_per_graph
from ehr_pipeline.tools.terms import look_up, vocabularies
from ehr_pipeline.tools.toolbox import ToolResult

_NEAR = 3


class _Names:
    """Patients by each word of their name, with and without the digits that Synthea appends.

    Kuzu's full-text index ranks by any word. Here all must match, or a stranger's name would find a namesake.
    """

    def __init__(self, graph: Store) -> None:
        rows = graph.query("MATCH (p:Patient) RETURN p.id AS id, p.name AS name")
        self.names = {row["id"]: row["name"] or "" for row in rows}
        self.by_word: dict[str, set[str]] = defaultdict(set)
        for patient_id, name in self.names.items():
            for word in words(name):
                self.by_word[word].add(patient_id)
                self.by_word[word.rstrip(digits)].add(patient_id)

    def with_all(self, query: str) -> list[str]:
        """The ids of the patients whose name has every word of the query. The shortest name fits best, and is first."""
        if query in self.names:
            return [query]
        holders = [self.by_word.get(word, set()) for word in words(query)]
        found = set.intersection(*holders) if holders else set()
        return sorted(found, key=lambda key: (len(self.names[key]), self.names[key], key))

    def near(self, query: str) -> list[str]:
        """The few names that share the most words with the query."""
        parts = {part for word in words(query) for part in (word, word.rstrip(digits)) if part}
        shared = Counter(self.names[key] for part in parts for key in self.by_word.get(part, ()))
        return sorted(shared, key=lambda name: (-shared[name], name))[:_NEAR]


_names = once_per_graph(_Names)


def search_patients(stores: ToolStores, query: Text, limit: Limit = 10, offset: Offset | None = None) -> ToolResult:
    """Find a patient's id by name."""
    names = _names(stores.graph)
    found = names.with_all(query) or sorted(ids_in(query, names.names))
    rows = min(limit, stores.limits.rows)
    fields = ("id", "name", "gender", "birth_date", "death_date", "age")
    patients = [
        pick(patient, *fields) for key in found[: (offset or 0) + rows] if (patient := demographics(stores, key))
    ]
    facts: Row = {"query": query}
    if not found:
        facts |= {"note": "No patient has this name or id.", "near": names.near(query)}
    return page(facts, {"patients": patients}, rows, offset, {"patients": len(found)})


def find_observation_concepts(
    stores: ToolStores, query: Text, limit: Limit = 10, offset: Offset | None = None
) -> ToolResult:
    """Find a lab's code by name."""
    vocabulary = vocabularies(stores.graph)["observation"]
    found = look_up(stores, "observation", query)
    with_the_words = [concept for _, concept in vocabulary.ranked(query)]
    concepts = [concept.label for concept in dict.fromkeys([*found.concepts, *with_the_words])]
    facts = {"matched": [found.told()]}
    return page(facts, {"concepts": concepts}, min(limit, stores.limits.rows), offset)
