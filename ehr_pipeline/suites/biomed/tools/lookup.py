"""The lookups that the biomedical tools share: resolve a name to a node, list its neighbours, build the reply."""

from collections import defaultdict
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from typing import Any

from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.tools.drug_graph import drug_names, drugs_in
from ehr_pipeline.tools.replies import Row, reply
from ehr_pipeline.tools.stores import Store, once_per_graph
from ehr_pipeline.tools.toolbox import ToolResult
from ehr_pipeline.workspace.errors import RefusalError

_NEAR = 5


def drug(knowledge: Knowledge, name: str) -> Row:
    """Resolve a name, with or without a salt or a dose, to one drug. Raise RefusalError for none or several."""
    found = drugs_in(knowledge.graph, name)
    if len(found) > 1:
        raise RefusalError(
            f"{name!r} names several drugs: {', '.join(each['name'] for each in found)}. Ask about each."
        )
    if not found:
        near = get_close_matches(name.capitalize(), drug_names(knowledge.graph), _NEAR, 0.8)
        raise RefusalError(f"No drug is called {name!r}.{_hint(near)}")
    return found[0]


@cache
def _index(label: str, key: str, name: str) -> Callable[[Store], dict[str, list[str]]]:
    """Return a cached loader of one label's index: from a node's lower-case key or name to the matching keys."""

    def load(graph: Store) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for row in graph.query(f"MATCH (n:{label}) RETURN n.{key} AS key, n.{name} AS name ORDER BY key"):
            name_or_key = row["name"] or row["key"]  # de-identified patients have no name
            for spelling in {row["key"].casefold(), name_or_key.casefold()}:
                keys[spelling].append(row["key"])
        return dict(keys)

    return once_per_graph(load)


def node(knowledge: Knowledge, label: str, text: str, key: str = "name", name: str = "name") -> str:
    """Return the key of the one node with this key or name, ignoring case."""
    index = _index(label, key, name)(knowledge.graph)
    found = index.get(text.casefold(), [])
    if len(found) > 1:
        raise RefusalError(f"Several of {label} are called {text!r}. Give one id: {', '.join(found[:10])}.")
    if not found:
        near = sorted((known for known in index if text.casefold() in known), key=len)[:_NEAR]
        raise RefusalError(f"There is no {label} called {text!r}.{_hint(near)}")
    return found[0]


def names(knowledge: Knowledge, pattern: str, value: str = "x.name", **parameters: Any) -> list[str]:
    """Return the distinct values of `value` over a Cypher pattern, sorted."""
    rows = knowledge.graph.query(f"MATCH {pattern} RETURN DISTINCT {value} AS value", **parameters)
    return sorted(row["value"] for row in rows)


def answer(knowledge: Knowledge, facts: Row, **lists: Any) -> ToolResult:
    """A reply with these facts and lists, within the store's limit on rows."""
    return reply(facts, lists, knowledge.limits.rows)


def _hint(near: list[str]) -> str:
    return f" The nearest are: {'; '.join(near)}." if near else ""
