"""Search of the notes, by meaning and by words together."""

from collections.abc import Sequence

from ehr_pipeline.stores.vectors.fusion import fused, passages, quoted, search_words
from ehr_pipeline.terminology.lexicon import names_in
from ehr_pipeline.terminology.words import key
from ehr_pipeline.tools.arguments import Limit, Offset, Text
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.replies import Row, page
from ehr_pipeline.tools.stores import Similarity, ToolStores
from ehr_pipeline.tools.toolbox import ToolResult
from ehr_pipeline.workspace.errors import EhrError

_CANDIDATES = 50
"""A search of everyone's notes reads this many of those that best match its words."""
_WORDS_TOLD = 25

_BEST_NOTES = """
    SELECT notes.id, patient_id, encounter_id, date, title, text, count(*) OVER () AS with_the_words
    FROM notes, websearch_to_tsquery('english', %(words)s) AS query
    WHERE {note_words} @@ query ORDER BY ts_rank({note_words}, query, 1) DESC, notes.id LIMIT %(most)s"""


def search_notes(
    stores: ToolStores, query: Text, patient_id: Text | None = None, limit: Limit = 10, offset: Offset | None = None
) -> ToolResult:
    """Find the passages of clinical notes that are nearest to the query in words or meaning, in one chart or in all.

    has_words is false for a passage that was found by meaning alone. Read each one: it may deny the fact, or be about
    a relative. get_encounter_detail gives a whole note, and run_sql can count notes.
    """
    other_words = stores.terminology.other_words(query)
    phrases = [*_own_phrases(query), *other_words]
    facts: Row = {"query": query, "also_searched": other_words[:_WORDS_TOLD]}
    if patient_id:
        notes = [note | {"patient_id": patient_id} for note in Chart.open(stores, patient_id).notes()]
    else:
        notes = best_notes(stores, phrases)
        facts["notes_with_the_words"] = notes[0]["with_the_words"] if notes else 0
    facts["notes_searched"] = len(notes)
    if not stores.tier.rows.get("notes"):
        facts["note"] = "These records have no notes."
    found = ranked_passages(stores, query, notes, phrases)
    return page(facts, {"passages": found}, min(limit, stores.limits.rows), offset)


def _own_phrases(query: str) -> list[str]:
    """The query's words. A known name stays together, or "blood thinner" would find every blood test."""
    names = names_in(query)
    taken = {word for name in names for word in key(name)}
    return names + [word for word in search_words(query) if not taken.issuperset(key(word))]


def best_notes(stores: ToolStores, phrases: Sequence[str]) -> list[Row]:
    """Everyone's notes that have any of the phrases, the best first."""
    from ehr_pipeline.stores.sql.load import NOTE_WORDS  # listing the tools must import no engine

    if not stores.tier.rows.get("notes"):
        return []
    wanted = " or ".join(map(quoted, phrases))
    return stores.sql.query(_BEST_NOTES.format(note_words=NOTE_WORDS), words=wanted, most=_CANDIDATES)


def ranked_passages(
    stores: ToolStores, query: str, notes: list[Row], phrases: Sequence[str] | None = None
) -> list[Row]:
    """Each passage of the notes, with its note's fields, the best first."""
    if not notes:
        return []
    fields = ("id", "patient_id", "encounter_id", "date", "title")
    found = [
        {name: note[name] for name in fields} | {"text": text} for note in notes for text in passages(note["text"])
    ]
    hits = fused(query, [each["text"] for each in found], similarity_of(stores), phrases=phrases)
    return [found[hit.place] | {"has_words": hit.has_words} for hit in hits]


def similarity_of(stores: ToolStores) -> Similarity:
    """The stores' measure of nearness in meaning. Stores without one are an EhrError."""
    if stores.similarity is None:
        raise EhrError("These stores were opened without an embedding model. Open them from the settings.")
    return stores.similarity
