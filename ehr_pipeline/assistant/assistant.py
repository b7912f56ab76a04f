"""The assistant on a workspace: its stores, its model under the budget, and its threads on disk."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, closing, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ehr_pipeline.approaches.approach import Tools
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.assistant import documents, files, findings
from ehr_pipeline.assistant.library import Library, patient_scope
from ehr_pipeline.assistant.patients import OtherPatientError, Patients
from ehr_pipeline.assistant.safety import table
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.patient import PatientFacts, record_of
from ehr_pipeline.assistant.threads import Answer, Thread, Threads
from ehr_pipeline.builds.manifest import Built, pick_tier
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.builds.published import open_knowledge_graph, open_tier, patient_tiers
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.models.faults import ContestantError, ProviderError
from ehr_pipeline.models.guard import HostRefusedError
from ehr_pipeline.models.loop import Session
from ehr_pipeline.models.reply import Responder
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.vectors.embedding import Embedder
from ehr_pipeline.study.model_pool import ModelPool
from ehr_pipeline.terminology import lexicon
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.stores import Store
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings

if TYPE_CHECKING:
    from ehr_pipeline.assistant.retrieval import Retriever
    from ehr_pipeline.assistant.workflow import Workflow

LONGEST_MESSAGE = 20_000
NO_MODEL = "The assistant needs a model: add --model PROVIDER/NAME, or set assistant_model in ehr.toml."


class Assistant:
    """The assistant's entry point, for the patients of `tier`, by default the largest tier that is built."""

    def __init__(self, settings: Settings, tier: int | None = None) -> None:
        self.settings, self._tier = settings, tier
        self.library = Library(settings.workspace)
        self.threads = Threads(settings.workspace)
        self._models: dict[bool, Responder] = {}
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    @cached_property
    def gate(self) -> Gate:
        return Gate(lambda: self._knowledge, table.load(lexicon.load(self.settings.term_files)))

    @cached_property
    def patients(self) -> Patients:
        return Patients.of(self.stores.graph) if self._tiers else Patients({})

    @cached_property
    def stores(self) -> Stores:
        return self._open.enter_context(open_tier(self.settings, self._built))

    @cached_property
    def retriever(self) -> "Retriever":
        from ehr_pipeline.assistant.retrieval import Retriever

        return Retriever(self.library, Embedder(self.settings.embedding_models))

    @property
    def privacy(self) -> Privacy:
        """Read at each use, since a document may be ingested in the middle of a conversation."""
        return Privacy.of_assistant(self.settings)

    def model(self, privacy: Privacy) -> Responder | None:
        """The assistant's model, if it has one. Raises HostRefusedError if text of this privacy may not go there."""
        if not (name := self.settings.assistant_model):
            return None
        if is_control(name):
            raise EhrError("A control is not a model, and cannot be the assistant's. Give a LiteLLM model id.")
        if privacy.is_sensitive not in self._models:
            models = ModelPool(privacy.declaring_settings, self._open.enter_context(closing(Ledger(self.settings))))
            models.observe(name)
            if name in models.stopped:
                raise models.stopped[name]
            self._models[privacy.is_sensitive] = models.model(name)
        return self._models[privacy.is_sensitive]

    def chart(self, patient: str) -> Chart:
        """The chart of the patient with this id or full name."""
        return Chart.open(self.stores, self.find_patient(patient) or patient)

    def find_patient(self, text: str) -> str | None:
        """The id of the patient whom the text names, or None unless it names exactly one."""
        found = self.patients.named_in(text)
        return found[0] if len(found) == 1 else None

    def record(self, patient: str) -> PatientFacts:
        """All that the gate is told of a patient: the chart with its notes, and the documents ingested for them."""
        chart = self.chart(patient)
        own = (each for each in self.library.documents() if each.scope == patient_scope(chart.patient["id"]))
        record = record_of(chart, self.gate.names)
        return replace(record, notes=(*record.notes, *((each.title, each.text) for each in own if not each.is_image)))

    def document(self, kind: str, chart: Chart) -> str:
        """A document as Markdown. Its safety check reads all that the chat's does."""
        safety = self.gate.check_record(self.record(chart.patient["id"]))
        return documents.write(kind, chart, safety, self.settings.document_templates)

    def workflow(self, model: Responder) -> "Workflow":
        from ehr_pipeline.assistant.workflow import Workflow

        seconds = self.settings.time_limit
        return Workflow(model, self.gate, self.retriever, self.patients, self.chart, self.record, self._tools, seconds)

    def untraced(self) -> AbstractContextManager[object]:
        """A context in which LangGraph sends no sensitive record to LangSmith, whatever the environment asks."""
        from langsmith import tracing_context

        return tracing_context(enabled=False) if self.privacy.is_sensitive else nullcontext()

    def ask(self, message: str, thread: str, patient: str | None = None) -> Answer:
        """Save a message in the named thread, and return its answer."""
        self.required_model()  # first, so that a refusal saves nothing
        self.send(message, thread, patient)
        return self.answer(thread)

    def send(self, message: str, thread: str, patient: str | None = None) -> None:
        """Save a message at once, even while an earlier one is being answered."""
        if len(message) > LONGEST_MESSAGE:
            raise EhrError(f"A message may have {LONGEST_MESSAGE:,} characters. Use `ehr ingest` for a document.")
        patient = self.chart(patient).patient["id"] if patient else None
        is_saved = False
        while not is_saved:
            before = self.threads.read(thread)
            entry = {"role": "clinician", "text": message.encode(errors="replace").decode()}
            is_saved = self.threads.append(before, entry | {"patient": self.subject_of(message, before, patient)})

    def subject_of(self, message: str, thread: Thread, chosen: str | None) -> str | None:
        """The patient whom a thread is about with this message. Raises OtherPatientError if that would change."""
        if thread.patient and chosen and chosen != thread.patient:
            raise EhrError(
                f"The thread {thread.name} is about the patient {thread.patient}. Start another for {chosen}."
            )
        patient = self.patients.subject_of(message, chosen or thread.patient)
        named = [patient] if patient else self.patients.named_in(message)
        if named and not thread.patient and thread.may_hold_facts:
            raise OtherPatientError(
                f"This conversation tells of someone who was not named, who may not be "
                f"{self.patients.label(named[0])}. Nothing was checked. Start another conversation for that patient."
            )
        return patient

    def answer(self, thread: str) -> Answer:
        """Answer a thread's waiting messages, one turn at a time across processes, and return its last answer."""
        model = self.required_model()
        with self.settings.workspace.lock(f"thread-{digest(thread)}"):
            return self._loop.run(self.turn(thread, model))

    async def turn(self, name: str, model: Responder) -> Answer:
        """As `answer`, with no lock. If a message or a correction arrives meanwhile, the turn starts again."""
        while (thread := self.threads.read(name)).waiting:
            with self.untraced():
                state = await self.workflow(model).run(thread)
            if self.threads.append(thread, state["answer"]):
                return Answer.of(state["answer"])
        return Answer.of(next(each for each in reversed(thread.history) if each["role"] == "assistant"))

    def ingest_all(
        self, paths: Iterable[Path], patient: str | None, case: str | None
    ) -> Iterator[tuple[Path, str | Exception]]:
        """Ingest files and folders, and yield what became of each file. One bad file does not stop the rest."""
        patient = self.chart(patient).patient["id"] if patient else None
        for given in paths:
            inside = (path for path in given.rglob("*") if path.is_file() and not path.name.startswith("."))
            for path in sorted(inside) if given.is_dir() else [given]:
                try:
                    yield path, self.ingest(path, patient, case)
                except HostRefusedError:
                    raise
                except (EhrError, OSError) as error:
                    yield path, error

    def ingest(self, path: Path, patient: str | None = None, case: str | None = None) -> str:
        """Add one file to the library, and return its status for the user.

        If the model fails, the text is kept, and its findings are extracted the next time.
        """
        scope = case and f"case:{case}"
        if patient:
            scope = patient_scope(self.chart(patient).patient["id"])
        content = files.read(path)
        if content.png:  # an image that cannot be embedded would stop every later search
            self.retriever.embedder.image_query("")
        model = self.model(Privacy.of_own_files(self.settings))  # first, so that a refusal leaves the library as it was
        document, is_new = self.library.add(content, scope)
        if document.is_image or document.extracted_by or model is None:
            return "added" if is_new else "unchanged"
        try:
            found = self._loop.run(findings.extract(document.text, model, self.settings.time_limit))
        except (ProviderError, ContestantError) as error:
            raise EhrError(f"Its text is kept, but the model extracted nothing ({error}). Ingest it again.") from None
        self.library.save(
            replace(
                document, extracted_by=self.settings.assistant_model, findings=found.findings, rejected=found.rejected
            )
        )
        return f"{len(found.findings)} findings, {found.rejected} rejected"

    def required_model(self) -> Responder:
        if (model := self.model(self.privacy)) is None:
            raise EhrError(NO_MODEL)
        return model

    @asynccontextmanager
    async def _tools(self) -> AsyncIterator[Session]:
        async with Tools.in_memory(TOOLBOXES["graph"], self.stores).connect() as session:
            yield session

    @cached_property
    def _loop(self) -> asyncio.Runner:
        """The one event loop for all calls, since LiteLLM keeps its connections between them."""
        return self._open.enter_context(asyncio.Runner())

    @cached_property
    def _tiers(self) -> dict[int, Built]:
        return patient_tiers(self.settings)

    @property
    def _built(self) -> Built:
        return pick_tier(self._tiers, self._tier or "all")

    @cached_property
    def _knowledge(self) -> Store | None:
        graph = open_knowledge_graph(self.settings)
        return graph and self._open.enter_context(closing(graph))
