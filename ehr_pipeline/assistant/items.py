"""Documents and a patient's chart as linked items, which is what retrieval ranks. No link leaves its scope."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations, pairwise

from ehr_pipeline.assistant.findings import sentences
from ehr_pipeline.assistant.library import Document, patient_scope
from ehr_pipeline.records.partial_dates import as_known
from ehr_pipeline.stores.vectors.vectors import Item, Link
from ehr_pipeline.terminology.words import words
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import first_dated, when
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.terms import KINDS, Kind

Linked = tuple[list[Item], list[Link]]

_RARE = 3
"""A long word that stands in at most so many sentences of a document links those sentences."""
_EPISODES = 12
_REPEATED: tuple[Kind, ...] = ("condition", "medication")
_HIDDEN = ("kind", "name", "evidence", "confidence", "start", "end")
STATES = {True: "active", False: "ended", None: "not known whether ended"}


def of_document(document: Document) -> Linked:
    """An item for each sentence and each finding of a document, or one item for an image."""
    if document.is_image:
        return [Item(document.id, document.scope, "image", document.text, document.id)], []
    spans = sentences(document.text)
    items = [
        Item(f"{document.id}-s{number}", document.scope, "passage", document.text[start:end], document.id)
        for number, (start, end) in enumerate(spans)
    ]
    links = {(a.id, b.id, "next") for a, b in pairwise(items)}
    sentences_with, findings_named = defaultdict(list), defaultdict(list)
    for item in items:
        for word in {word for word in words(item.text) if len(word) > 6}:
            sentences_with[word].append(item.id)
    for ids in sentences_with.values():
        if len(ids) <= _RARE:
            links |= {(a, b, "same term") for a, b in combinations(ids, 2)}
    for number, finding in enumerate(document.findings):
        details = "".join(f", {name}: {value}" for name, value in finding.items() if name not in _HIDDEN)
        item = Item(f"{document.id}-f{number}", document.scope, finding["kind"], finding["name"] + details, document.id)
        links |= {
            (item.id, items[at].id, "evidence")
            for at, (start, end) in enumerate(spans)
            if start <= finding["start"] < end
        }
        findings_named[tuple(words(finding["name"]))].append(item.id)
        items.append(item)
    links |= {(a, b, "same finding") for ids in findings_named.values() for a, b in pairwise(ids)}
    return items, sorted(links)


def of_chart(chart: Chart) -> Linked:
    """An item for each concept in the chart, with its latest state. Links follow reasons and shared visits."""
    scope, items, links = patient_scope(chart.patient["id"]), [], set()
    conditions, by_visit = dict[str, str](), defaultdict(list)
    for kind in KINDS:
        for key, records in by_concept(chart, kind).items():
            first, last = first_dated(records), records[-1]
            if kind not in ("observation", "procedure") and first["encounter_id"]:
                by_visit[first["encounter_id"]].append(key)
            items.append(Item(key, scope, kind, f"{last['description']}: {state(chart, kind, records)}", last["id"]))
            if kind == "condition":
                conditions[last["description"]] = key
            links |= {(key, conditions[r["reason"]], "given for") for r in records if r.get("reason") in conditions}
    links |= {(a, b, "same visit") for keys in by_visit.values() for a, b in pairwise(keys)}
    return items, sorted(links)


def with_episodes(chart: Chart, found: list[Item]) -> list[Item]:
    """The items, with the dates of the latest records of each condition and drug."""
    groups = {key: own for kind in _REPEATED for key, own in by_concept(chart, kind).items()}

    def dated(item: Item) -> Item:
        records = groups.get(item.id, [])
        spans = [
            _day(each) + (f" to {as_known(each['stop'])}" if each["stop"] else "") for each in records[-_EPISODES:]
        ]
        return replace(item, text=f"{item.text}. Its latest records: {'; '.join(spans)}") if records else item

    return list(map(dated, found))


def by_concept(chart: Chart, kind: Kind) -> dict[str, list[Row]]:
    """Group the chart's records of one kind by the id of their concept's item."""
    found = defaultdict(list)
    for record in chart.records(kind):
        found[f"{kind}-{concept_key(record)}"].append(record)
    return found


def state(chart: Chart, kind: str, records: list[Row]) -> str:
    """Describe the current status of one concept's records."""
    first, last = first_dated(records), records[-1]
    if kind == "observation":
        reading = "no value" if last["value"] is None else f"{last['value']} {last['unit'] or ''}"
        return f"{reading} on {_day(last)}"
    if kind == "procedure":
        return f"last on {_day(last)}"
    return f"{STATES[chart.any_active(records)]}, first on {_day(first)}"


def _day(record: Row) -> str:
    return as_known(when(record), record.get("date_precision"))
