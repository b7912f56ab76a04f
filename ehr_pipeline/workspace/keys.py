"""The keys of cells, scores and stores: the one place that says what makes stored work out of date.

A key holds all that can change the result and nothing else. Text that a model reads, settings and data enter by their
content. Code enters by one of the versions below and never by its source, so moving a file or editing a comment changes
no key. `ehr_pipeline_tests/versions/` pins each version to a readable output: when the code gives another, a test shows
the difference.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ehr_pipeline.workspace.content import digest

# Raising one of these costs only time: stores are built, cells scored or the report drawn again.

RECORDS = 10
"""How an export becomes Parquet."""
STORES = 2
"""How a tier becomes a graph and SQL tables."""
SNAPSHOTS = 2
"""How a tier becomes a JSON document for each patient."""
QUESTIONS = 6
"""How templates and cases become questions with gold. A question whose text stays the same keeps its cells."""
CLINIC_QUESTIONS = 10
"""How the clinic suite's templates become questions with gold, and how that is confirmed."""
SOLUTIONS = 1
"""The reference solutions, which confirm the gold and which `control/reference` follows."""
INDEX = 2
"""How documents and charts become the assistant's index."""
DATABASES = 2
"""How a user's database is copied, described and made into a graph."""
KNOWLEDGE = 1
"""How publishers' files become graphs. Cells stay done if the graphs' rows stay the same."""
SCORER = 4
"""How a reply is scored."""
REPORT = 5
"""How results become a report."""

# Raising this makes stale only the paid cells that would now be shown something else.

SHOWN = 2
"""How terms are matched. Finished cells are replayed, and stay done if they read the same."""

# Raising one of these makes paid cells stale, so it needs an upgrade step in CHANGELOG.md.

TOOLBOXES = {"graph": 3, "cypher": 1, "sql": 1, "hybrid": 3, "biomed": 1, "biomed-cypher": 1}
TOOLBOXES |= {"database-sql": 1, "database-explore": 1, "database-cypher": 1}
"""What each toolbox replies to a call."""
CONTEXT = 3
"""How a patient's records are laid out in a prompt."""
VECTOR_RAG = 2
"""How `vector-rag` cuts a chart into chunks and ranks them."""
ASSISTANT = 4
"""What the assistant's workflow and its gate do, and the safety suite's cases."""
CLINIC_LAYER = 4
"""How the clinic suite's notes for the sample are made."""

_TOOL_PROMPT_PART = "tool prompt"

SHOWN_PART = "what the model is shown"
"""The part of a key that few cells depend on. `study/replays.py` finds out which do."""

Parts = dict[str, str]
"""A cell's key, as digests by name, so that `ehr status` can say which part changed."""


def cell(parts: Parts, approach: str, tier: int, repeat: int) -> str:
    """The key of one cell. Its parts are the model's, the approach's and the question's."""
    return digest(parts, approach, tier, repeat)


def model_parts(
    *, model: str, revision: str, sampling: object, endpoint: str | None, weights: str | None, version: str | None
) -> Parts:
    """A model's parts of a cell's key. `version` is the provider's, where that has changed since it was first seen."""
    values = {
        "model": model,
        "revision": revision,
        "sampling": sampling,
        "endpoint": endpoint,
        "weights": weights,
        "provider's version": version,
    }
    return {name: digest(value) for name, value in values.items()}


def tool_prompt_parts(prompts: Sequence[str]) -> Parts:
    """A model's part for the prompts that describe tools where it has no native tool calling."""
    return {_TOOL_PROMPT_PART: digest(prompts)}


def question_parts(text: str, has_solution: bool, gold_sql: str | None = None) -> Parts:
    """A question's parts of a cell's key. Only a control that follows the reference solution depends on that."""
    parts = {"question": digest(text)}
    if has_solution:
        parts["solution"] = digest(SOLUTIONS, gold_sql) if gold_sql else digest(SOLUTIONS)
    return parts


def approach_parts(
    *, prompt: Sequence[str], limits: object, tools: str | None = None, data: str | None = None
) -> Parts:
    """An approach's parts of a cell's key. `tools` and `data` are keys themselves."""
    parts = {"prompt": digest(*prompt), "tools": tools, "limits": digest(limits), "data": data}
    return {name: part for name, part in parts.items() if part is not None}


def shown_parts(*made_from: object) -> Parts:
    """The part for what changes only some replies or prompts, such as the terminology."""
    return {SHOWN_PART: digest(SHOWN, *made_from)}


def toolbox(name: str, tools: Mapping[str, object]) -> str:
    """The key of a toolbox, from each tool's description and schema."""
    return digest(TOOLBOXES.get(name), tools)


def server(
    program: str, arguments: Sequence[str], env: Mapping[str, str], revision: str, tools: str | None, *files: str
) -> str:
    """The key of a user's MCP server. A file, also among the arguments, is given by the digest of its content."""
    return digest(program, arguments, env, revision, tools, *files)


def agent(program: str, revision: str, files: Sequence[str]) -> str:
    """The key of a user's agent, from its code or its address, and the digests of the files that it names."""
    return digest(program, revision, files)


def context(source: str, *limits: object) -> str:
    """The key of a way to put records into a prompt."""
    return digest(source, CONTEXT, *limits)


def assistant(drug_table: str, drug_graph: str | None) -> str:
    """The key of the assistant's workflow, with the drug facts that its gate reads."""
    return digest(ASSISTANT, drug_table, drug_graph)


def score(*gold: object) -> str:
    """The key of an attempt's score, from all that the scorer reads of its question."""
    return digest(SCORER, *gold)


def verdict(judge: Parts, prompt: str, schema: object, question: str, gold: object, reply: str | None) -> str:
    """The key of a judge's verdict. The same reply to the same question is judged once, whoever gave it."""
    without_tools = {name: part for name, part in judge.items() if name != _TOOL_PROMPT_PART}  # a judge calls none
    return digest(without_tools, prompt, schema, question, gold, reply)


def records(
    files: str,
    date_order: str | None,
    label: str | None,
    most_patients: int | None = None,
    time_zone: str | None = None,
) -> str:
    """The key of an export's Parquet, from the digest of its files and how many of its patients are read."""
    return digest(RECORDS, files, date_order, label, most_patients, time_zone)


def tier(records_store: str, size: int) -> str:
    """The key of a tier's Parquet."""
    return digest(RECORDS, records_store, size)


def stores(tier_digest: str, *schema_notes: str) -> str:
    """The key of a tier's graph and of its SQL tables."""
    return digest(digest(STORES, *schema_notes), tier_digest)


def snapshots(tier_digest: str) -> str:
    """The key of a tier's snapshots."""
    return digest(SNAPSHOTS, tier_digest)


def questions(*made_from: object) -> str:
    """The key of a question bank, from its data, its seed and the user's own questions."""
    return digest(QUESTIONS, *made_from)


def step(made_from: object, input_stores: Sequence[str]) -> str:
    """The key of any other step's store, from what it declares and from the stores of its inputs."""
    return digest(made_from, input_stores)


def build(tier: int, steps: Mapping[str, object]) -> str:
    """The key of a suite's whole build at a tier, from what each step declares."""
    return digest(tier, steps)


def of_builders() -> str:
    """The hash of every version above. It differs between any two releases that build a store differently."""
    return digest({name: value for name, value in globals().items() if name.isupper()})


def check(name: str, build_key: str) -> str:
    """The key of a check's outcome. Gold is confirmed by the reference solutions, through the toolboxes."""
    return digest(name, build_key, SOLUTIONS, TOOLBOXES)


def database(*made_from: object) -> str:
    """The key of a store that is made from a user's database."""
    return digest(DATABASES, *made_from)


def knowledge_graph(file_digests: Sequence[str]) -> str:
    """The key of one biomedical graph's Parquet, from the files that it and earlier graphs are read from."""
    return digest(sorted(file_digests), KNOWLEDGE)


def knowledge_store(parquet_stores: Sequence[str], layout: object, notes: str) -> str:
    """The key of the Kuzu store that joins the biomedical graphs, from the names or the hashes of their stores."""
    return digest(parquet_stores, layout, notes)


def index(embedder: str, *items: object) -> str:
    """The key of the assistant's index of these documents and charts."""
    return digest(embedder, INDEX, *items)


def report(results_hash: str, manifest: Mapping[str, Any]) -> str:
    """The key of the workspace's report."""
    return digest(REPORT, results_hash, manifest)
