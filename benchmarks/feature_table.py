"""The features that `features.py` times, in the order in which it takes them, and why it leaves out the others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import clients
from workbench import MODEL, Timing, Workbench

Work = Callable[[Workbench], Timing | None]
"""It is timed as a whole, unless it returns a timing of its own."""


@dataclass(frozen=True)
class Feature:
    name: str
    """The command or the function, and after a colon which use of it."""
    work: Work
    needs: str | None = "ehr run: two models"
    server: str = ""
    """The command that must be running. The first feature to need it is timed with its start."""
    is_new: bool = False
    """Whether the last release lacks it."""
    is_sized: bool = True
    """Whether it reads an input that has two sizes."""
    is_repeatable: bool = True
    """Whether a second time is as much work as the first."""
    times: int = 1
    """It is given the median of so many."""
    target: float | None = None
    """The most for its wall time ÷ the release's."""


def ehr(line: str, within: str = ".") -> Work:
    """A command, in a process of its own."""

    def work(bench: Workbench) -> None:
        bench.ehr(line, within)

    return work


def api(call: str) -> Work:
    """A function of the API, in a new process, so with its imports."""

    def work(bench: Workbench) -> None:
        bench.python("-c", f"import ehr_pipeline; ehr_pipeline.{call}")

    return work


def page(name: str, query: str, selector: str) -> Feature:
    work = partial(clients.visit_streamlit, query=query, selector=selector)
    return Feature(f"ehr ui: {name}", work, "ehr ui: start and sign in", "ui")


def dagster_page(name: str, address: str, selector: str) -> Feature:
    work = partial(clients.visit, address=address, selector=selector)
    return Feature(f"ehr dev: {name}", work, "ehr dev: start and sign in", "dev")


def tool(name: str, **arguments: object) -> Feature:
    work = partial(clients.call_tool, name=name, arguments=arguments)
    return Feature(f"ehr mcp: {name}, p95", work, "ehr mcp: start and first call", "mcp graph")


def served(how: str, model: str) -> list[Feature]:
    server, first = f"serve --model {model} --approach sql-t2s", f"ehr serve: {how}, start and first answer"
    return [
        Feature(first, clients.ask_once, server=server, is_new=True),
        Feature(f"ehr serve: {how}, p95", clients.ask_often, first, server, is_new=True),
    ]


once = partial(Feature, is_repeatable=False)
on_sample = partial(Feature, needs="ehr run: first, on the sample", is_sized=False, times=3, target=1)

_ADA = """--args '{"query": "Ada"}'"""
_CHART = '[data-testid="stVegaLiteChart"] svg'
_CHAT_BOX = '[data-testid="stChatInputTextArea"]'
_CELLS = "page=cells&model=$model&approach=graph&tier=$tier"
_EXAM = "exam --as sitter --approach sql-t2s"
_CONTESTANT = f"model='{MODEL}', approach='sql-t2s'"

FEATURES = [
    Feature("ehr --help", ehr("--help"), None, is_sized=False, times=3),
    once("ehr run: first, on the sample", ehr("run", "sample"), None, is_sized=False, target=0.6),
    on_sample("ehr run: unchanged, on the sample", ehr("run", "sample")),
    on_sample("ehr status: on the sample", ehr("status", "sample")),
    on_sample("ehr tool: on the sample", ehr(f"tool search_patients {_ADA}", "sample")),
    once("ehr run: a database's controls", ehr("run --suite ward", "ward"), None),
    once("ehr knowledge build", ehr("knowledge build --sources ../../biomedical", "biomed"), None, is_sized=False),
    # From records to a report
    once("ehr build: first", ehr("build"), None),
    Feature("ehr build: unchanged", ehr("build"), "ehr build: first"),
    Feature("ehr verify", ehr("verify"), "ehr build: first"),
    Feature("ehr doctor", ehr("doctor"), "ehr build: first"),
    Feature("ehr questions", ehr("questions"), "ehr build: first"),
    Feature("ehr tool: search_patients", ehr(f"tool search_patients {_ADA}"), "ehr build: first"),
    once("ehr run: --dry-run", ehr("run --dry-run"), "ehr build: first"),
    once("ehr run: two models", ehr("run --concurrency 32"), "ehr build: first"),
    # Reading the results
    Feature("ehr run: unchanged", ehr("run")),
    Feature("ehr status", ehr("status")),
    Feature("ehr export", ehr("export cells.parquet")),
    Feature("ehr export: --history", ehr("export history.parquet --history"), is_new=True),
    Feature("ehr show", ehr("show $question"), "ehr export"),
    Feature("ehr compare", ehr("compare $model $rival")),
    Feature("ehr report", ehr("report")),
    Feature("ehr report: its page, in a browser", clients.open_report, times=3),
    Feature("ehr_pipeline.build: unchanged", api("build()")),
    Feature("ehr_pipeline.run: unchanged", api("run()")),
    Feature("ehr_pipeline.results", api("results()")),
    Feature("ehr_pipeline.ask", api(f"ask('How many patients are there?', {_CONTESTANT})"), is_new=True),
    # Served requests
    Feature("ehr mcp: start and first call", clients.connect_to_tools, "ehr build: first", "mcp graph"),
    tool("get_patient_summary", patient_id="$patient"),
    tool("count_cohort", conditions=["hypertension"]),
    *served("direct", MODEL),
    *served("through LiteLLM", "hosted_vllm/scripted"),
    # The assistant
    Feature("ehr safety", ehr("safety --patient $patient --drug ibuprofen"), "ehr build: first"),
    Feature("ehr document", ehr("document soap --patient $patient"), "ehr build: first"),
    once("ehr ingest", ehr("ingest notes"), "ehr build: first"),
    Feature("ehr ask", ehr("ask 'Cough and fever for three days. Workup?' --patient $patient"), "ehr ingest"),
    # Pages
    Feature(
        "ehr ui: start and sign in",
        partial(clients.visit_streamlit, query="token=$token", selector=_CHAT_BOX),
        "ehr export",
        "ui",
    ),
    page("chat", "patient=$patient", _CHAT_BOX),
    Feature("ehr ui: a message in the chat", clients.chat, "ehr ui: chat", "ui"),
    page("conversations", "page=conversations", "h2:has-text('Conversations')"),
    page("patient graph", "page=graph&patient=$patient", _CHART),
    page("timeline", "page=timeline&patient=$patient", _CHART),
    page("documents", "page=documents&patient=$patient", "button:has-text('Download')"),
    page("scores", "page=cells", ".viewer .tiles"),
    page("a score's cells", _CELLS, ".viewer table"),
    page("a cell's transcripts", f"{_CELLS}&question=$question", "text=Beside it"),
    Feature(
        "ehr dev: start and sign in",
        partial(clients.visit, address="/?token=$token", selector="a:has-text('Runs')"),
        server="dev",
    ),
    dagster_page("the graph of assets", "/asset-groups", "text=Materialize all"),
    dagster_page("the partitions of cells", "/assets/cells?view=partitions", r"text=/Materialized \([1-9]/"),
    dagster_page("runs", "/runs", "text=Success"),
    # These add to the plan, so they come last.
    once("ehr judge-check", ehr("judge-check --judge $model")),
    once("ehr tune", ehr("tune --model $model --approach sql-t2s --as tuned"), is_new=True),
    once("ehr_pipeline.tune", api(f"tune({_CONTESTANT}, name='again')"), is_new=True),
    once("ehr exam tools", ehr(f"{_EXAM} tools")),
    once("ehr exam next", ehr(f"{_EXAM} next"), "ehr exam tools"),
    once("ehr exam call", ehr(f"""{_EXAM} call run_sql --args '{{"query": "SELECT 1"}}'"""), "ehr exam next"),
    once("ehr exam answer", ehr(f"{_EXAM} answer 1"), "ehr exam next"),
    once("ehr forget", ehr("forget --model sitter"), "ehr exam answer"),
    Feature("ehr clean", ehr("clean"), "ehr build: first"),
]

NOT_TIMED = {
    "ehr knowledge download": "it needs the internet, and its time is the publishers'",
    "ehr generate": "it needs Java and Synthea's jar, and its time is Synthea's",
}
