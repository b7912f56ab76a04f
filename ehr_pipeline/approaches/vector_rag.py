"""Records for a single prompt, chosen by embeddings and full text together. It knows no terminology."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ehr_pipeline.approaches.approach import Context
from ehr_pipeline.approaches.context import hit_lines, no_patient_line, patient_of, searched_data, within
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.approaches.record_lines import Line, LineWriter, Row, newest_first, newest_notes, person_line
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.vectors.fusion import fused, passages, search_words
from ehr_pipeline.terminology.words import words
from ehr_pipeline.tools.notes import best_notes, ranked_passages, similarity_of
from ehr_pipeline.workspace import keys

_TAG = re.compile(r"\s*\((disorder|finding|situation|person|procedure|regime/therapy|substance|organism)\)\s*$", re.I)
"""What is cut from a name before it is embedded. It is not the terminology's, so that no edit there moves a prompt."""
_RECORDS_IN_A_CHUNK = 10
_ROWS_PER_CHUNK = 5
"""The row limit, divided by this, is the number of chunks in a prompt: 20 by default."""
_TOKENS_PER_CHUNK = 200
_CONCEPTS, _PASSAGES = 3, 5
"""How many concepts' records, and how many passages of notes, a question about no one patient gets."""


@dataclass(frozen=True)
class _Chunk:
    """Some records of one concept, or one passage of a note."""

    kind: str
    rows: list[Row]

    @property
    def gist(self) -> str:
        """The text that is embedded for the chunk. Dates and values are left to the full-text search."""
        row = self.rows[0]
        return row["text"] if self.kind == "note" else _gist(self.kind, row["description"])

    def lines(self, writer: LineWriter) -> list[Line]:
        return [writer.line(self.kind, row) for row in self.rows]


@dataclass(frozen=True)
class FusedSource:
    """The source of `vector-rag`: the chunks that embeddings and a full-text search together rank highest."""

    snapshots: Snapshots
    stores: Stores
    embedding_model: str

    def parts(self, ask: Ask) -> dict[str, str]:
        way = keys.context("vector-rag", keys.VECTOR_RAG, self.stores.limits.rows, self.embedding_model)
        return {"tools": way, "data": searched_data(self.snapshots, self.stores, ask)}

    def context(self, ask: Ask, tokens: int) -> Context:
        patient = patient_of(self.snapshots, ask)
        lines = self._of_patient(ask.whole, self.snapshots.read(patient)) if patient else self._of_everyone(ask.whole)
        return within(tokens, self.stores, lines)

    def usual_tokens(self, ask: Ask) -> int:
        return _TOKENS_PER_CHUNK * self._most_chunks

    @property
    def _most_chunks(self) -> int:
        return max(1, self.stores.limits.rows // _ROWS_PER_CHUNK)

    def _of_patient(self, question: str, snapshot: Row) -> Iterator[Line]:
        chunks = _chunks_of(snapshot)
        texts = [" ".join(text for text, _ in chunk.lines(LineWriter())) for chunk in chunks]
        query = _without_patient(question, snapshot["patient"])
        hits = fused(query, texts, similarity_of(self.stores), [chunk.gist for chunk in chunks])
        yield person_line(snapshot["patient"])
        yield "The part of the chart that best matches the question, the best first:", ()
        writer = LineWriter()
        for hit in hits[: self._most_chunks]:
            yield from chunks[hit.place].lines(writer)

    def _of_everyone(self, question: str) -> Iterator[Line]:
        from ehr_pipeline.stores.sql.search import search

        stores, writer = self.stores, LineWriter()
        concepts = stores.sql.query("SELECT kind, code, description FROM concepts ORDER BY kind, code, description")
        texts = [f"{each['description']} {each['code']}" for each in concepts]
        gists = [_gist(each["kind"], each["description"]) for each in concepts]
        best = [concepts[hit.place] for hit in fused(question, texts, similarity_of(stores), gists)[:_CONCEPTS]]
        codes = " ".join(each["code"] for each in best)
        names = " ".join(_TAG.sub("", each["description"]) for each in best)
        yield no_patient_line(stores.tier)
        yield "The notes and records that best match the question, the best first:", ()
        for passage in ranked_passages(stores, question, best_notes(stores, search_words(question)))[:_PASSAGES]:
            text, ids = writer.line("note", passage)
            yield f"Patient {passage['patient_id']}: {text}", (*ids, passage["patient_id"])
        records = search(stores.sql, f"{names} {codes}", None, stores.limits.rows)
        yield from hit_lines(records, writer, with_names=True)


def _chunks_of(snapshot: Row) -> list[_Chunk]:
    """A chart in chunks. Records and notes each come newest first, which orders the chunks that match equally well."""
    by_concept = defaultdict(list)
    for kind, row in newest_first(snapshot):
        by_concept[kind, row["code_system"], row["code"], row["description"]].append(row)
    chunks = [
        _Chunk(kind, rows[start : start + _RECORDS_IN_A_CHUNK])
        for (kind, *_), rows in by_concept.items()
        for start in range(0, len(rows), _RECORDS_IN_A_CHUNK)
    ]
    notes = newest_notes(snapshot)
    return chunks + [_Chunk("note", [note | {"text": text}]) for note in notes for text in passages(note["text"])]


def _gist(kind: str, description: str | None) -> str:
    return f"{kind}: {_TAG.sub('', description or '')}"


def _without_patient(question: str, patient: Row) -> str:
    """The question less the patient's id and name, which say nothing of what to look for in their chart."""
    name = " ".join(filter(None, (patient.get("first_name"), patient.get("last_name"))))
    name_words = {*words(name), *words(re.sub(r"\d", "", name))}
    question = question.replace(f"(id {patient['id']})", "")
    kept = [word for word in question.split() if not words(word) or not name_words.issuperset(words(word))]
    return " ".join(word for word in kept if word.strip(".,;:?()") != patient["id"])
