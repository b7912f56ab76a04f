"""Input at and far past each limit of docs/settings.md, each in a process that is killed at a cap on memory and time.

uv run python benchmarks/limits.py [WORDS]     # all cases, or those whose name has these words
"""

import asyncio
import gzip
import multiprocessing
import sys
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from measuring import memory

sys.path.insert(0, str(Path(__file__).parents[1]))
from ehr_pipeline.assistant import files, findings
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.models.reply import Tool
from ehr_pipeline.questions import own
from ehr_pipeline.questions.question import Question
from ehr_pipeline.records.export import sample_folder
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.scoring import rules as scoring
from ehr_pipeline.scoring.answers import final_answer
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.endpoint import Endpoint

SECONDS, GIB = 30, 3
QUERY_SECONDS = 5
Case = Callable[[Path], object]


def stores(work: Path) -> Stores:
    workspace = Workspace(work / "home")
    tier = cut_tier(workspace, ingest(workspace, sample_folder()), 200)
    return Stores(workspace, tier, limits=QueryLimits(seconds=QUERY_SECONDS))


def query(store: str, text: str, work: Path) -> object:
    with stores(work) as opened:
        reply = getattr(opened, store).untrusted(text)
    return reply.get("note") or f"{reply['row_count']} rows"


def reply(unit: str, count: int, work: Path) -> object:
    """Through the real client, the repair of tool calls, the answer parser and each scorer."""
    with Endpoint(lambda request: unit * count) as endpoint:
        said = asyncio.run(endpoint.model().reply([{"role": "user", "content": "?"}], [Tool("a", "", {})], SECONDS))
    answer = final_answer(f"ANSWER: {said.content}") or ""
    for form, gold in (("number", 7.0), ("date", "2020-01-15"), ("name", "a b"), ("label", "no"), ("list", ["b", "c"])):
        scoring.score(Question("q", "c", "t", "?", form, gold), answer)
    return f"{len(said.content):,} characters and {len(said.calls)} calls kept"


def plan(text: str, work: Path) -> object:
    return Gate().check_prose("On warfarin.", text).verdict


def document(name: str, write: Callable[[Path], object], work: Path) -> object:
    write(path := work / name)
    content = files.read(path)
    return f"{len(content.png):,} bytes" if content.png else f"{len(findings.sentences(content.text)):,} sentences"


def blank_pdf(pages: int, path: Path, packed: bytes = zlib.compress(b"")) -> None:
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    writer, stream = PdfWriter(), StreamObject()
    stream[NameObject("/Filter")], stream._data = NameObject("/FlateDecode"), packed
    contents, fonts = writer._add_object(stream), DictionaryObject({NameObject("/Font"): DictionaryObject()})
    for _ in range(pages):
        writer.add_blank_page(100, 100).update({NameObject("/Contents"): contents, NameObject("/Resources"): fonts})
    writer.write(path)


def drawn_pdf(pages: int, size: int, path: Path) -> None:
    packer, block = zlib.compressobj(1), b"BT (some words) Tj ET " * 1000
    blank_pdf(pages, path, b"".join(packer.compress(block) for _ in range(size // len(block))) + packer.flush())


def blank_image(side: int, path: Path) -> None:
    from PIL import Image

    Image.new("1", (side, side)).save(path)


def sparse(size: int, path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(size)


def archive(name: str, work: Path) -> object:
    """An export whose observations unpack to 1 GB."""
    with zipfile.ZipFile(path := work / "export.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for table in sample_folder().glob("*.gz"):
            if not table.name.startswith("observations"):
                packed.write(table, table.name)
        block = gzip.compress(b"\n" * 10**7) if name.endswith(".gz") else b"\n" * 10**7
        with packed.open(name, "w") as member:
            for _ in range(100):
                member.write(block)
    return ingest(Workspace(work / "other"), path).rows


def questions(name: str, unit: str, count: int, work: Path) -> object:
    (path := work / name).write_text(unit * count, encoding="utf-8")
    return own.read_entries([path])


CASES: dict[str, Case] = {
    **{
        f"{language}: {name}": partial(query, store, f"{start} {text}")
        for language, store, start in (("Cypher", "graph", "RETURN"), ("SQL", "sql", "SELECT"))
        for name, text in {
            "10 MB": "1 + " * 2_500_000,
            "brackets 5,000 deep": "(" * 5000 + "1" + ")" * 5000,
            "CASE 800 deep": "CASE WHEN true THEN " * 800 + "1" + " END" * 800,
            "9,000 terms": "1+" * 9000 + "1",
            "a value of 900 MB": "repeat('x', 900000000)",
        }.items()
    },
    "Cypher: a billion numbers": partial(query, "graph", "UNWIND range(1, 1000000000) AS n RETURN sum(n)"),
    "Cypher: a cross join": partial(query, "graph", "MATCH (a:Encounter), (b:Encounter), (c:Encounter) RETURN a, b, c"),
    "Cypher: every row": partial(query, "graph", "MATCH ()-[r:MEASURED]->() RETURN r.id"),
    "SQL: a cross join": partial(query, "sql", "SELECT array_agg(a.id) FROM observations a, observations b"),
    "SQL: no end": partial(query, "sql", "WITH RECURSIVE r AS (SELECT 1 UNION ALL TABLE r) SELECT count(*) FROM r"),
    "SQL: every row": partial(query, "sql", "SELECT * FROM observations"),
    **{
        f"reply: 20 MB of {unit!r}": partial(reply, unit, 20_000_000 // len(unit))
        for unit in ("a, ", "{", '[{"a":', "<function=a>", "1,", "(", "1 Jan ", "<think>", "answer ")
    },
    "plan: 200,000 characters of drugs": partial(plan, "allergic to x, ibuprofen 5 mg and " * 5_800),
    "plan: 200,000 characters of new words": partial(
        plan, " ".join("a" + "".join(chr(98 + int(digit)) for digit in str(n)) for n in range(10**6, 10**6 + 22_000))
    ),
    "plan: 200,000 line ends and spaces": partial(plan, "Allergies \n" * 9000 + " " * 100_000),
    "plan: every drug": partial(plan, ", ".join(Gate().table.drugs)),
    "document: 5 GB": partial(document, "a.txt", partial(sparse, 5 * 10**9)),
    "document: 90 MB": partial(document, "a.txt", lambda path: path.write_text("word " * 18_000_000)),
    "document: 500,000 characters, one sentence": partial(document, "a.txt", lambda p: p.write_text("a " * 250_000)),
    "document: 500,000 characters of space": partial(document, "a.txt", lambda p: p.write_text(f"a.{' ' * 499_990}b")),
    "document: 20,000 pages": partial(document, "a.pdf", partial(blank_pdf, 20_000)),
    "document: a page that unpacks to 1 GB": partial(document, "a.pdf", partial(drawn_pdf, 1, 10**9)),
    "document: 500 pages that unpack to 5 MB each": partial(document, "a.pdf", partial(drawn_pdf, 500, 5 * 10**6)),
    "document: 500 pages of 80,000 characters": partial(document, "a.pdf", partial(drawn_pdf, 500, 180_000)),
    "image: 49 million pixels": partial(document, "a.png", partial(blank_image, 7_000)),
    "image: 900 million pixels": partial(document, "a.png", partial(blank_image, 30_000)),
    "archive: a zip that unpacks to 1 GB": partial(archive, "observations.csv"),
    "archive: the same as gzip inside a zip": partial(archive, "observations.csv.gz"),
    "questions: 200 MB": partial(questions, "a.csv", "question,answer\n", 12_500_000),
    "questions: JSON a million deep": partial(questions, "a.jsonl", '{"a":', 10**6),
}


def attempt(name: str, work: Path, parent: Connection) -> None:
    try:
        parent.send(str(CASES[name](work)))
    except EhrError as refusal:
        parent.send(f"refused: {str(refusal).replace(str(work), '')}")


def main() -> None:
    missed = 0
    with tempfile.TemporaryDirectory(prefix="ehr-limits-") as work:
        with stores(Path(work)) as built:
            built.build_graph()
            built.build_sql()
        for name in (name for name in CASES if " ".join(sys.argv[1:]) in name):
            ours, theirs = multiprocessing.Pipe(duplex=False)
            child = multiprocessing.get_context("spawn").Process(target=attempt, args=(name, Path(work), theirs))
            started, peak = time.monotonic(), 0.0
            child.start()
            while child.is_alive() and time.monotonic() - started < SECONDS and peak < GIB:
                peak = max(peak, memory())
                child.join(0.05)
            child.kill()
            outcome = ours.recv() if ours.poll() and peak < GIB else "MISSED: it crashed or passed a cap"
            missed += outcome.startswith("MISSED")
            print(f"{name}: {time.monotonic() - started:.1f} s, {peak:.2f} GiB; {outcome[:110]}", flush=True)
    sys.exit(f"{missed} cases crashed, or passed {SECONDS} s or {GIB} GiB" if missed else 0)


if __name__ == "__main__":
    main()
