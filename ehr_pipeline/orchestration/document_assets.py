"""The assistant's documents and their index."""

from collections import Counter
from pathlib import Path

import dagster as dg
from pydantic import Field

from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.orchestration.resource import RETRIES
from ehr_pipeline.orchestration.withholding import made, withholding
from ehr_pipeline.workspace.content import digest


class DocumentsConfig(dg.Config):
    paths: list[str] = Field(default=[], description="Files, or folders of them, to add.")
    patient: str | None = Field(default=None, description="The id of the patient whose documents they are.")
    case: str | None = Field(default=None, description="A name that joins them into one case.")


@dg.asset(group_name="assistant", kinds={"litellm"})
@withholding
def documents(config: DocumentsConfig, pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
    """Case reports, literature and images, with a model's findings. One bad file does not stop the rest."""
    with Assistant(pipeline.settings) as assistant:
        outcomes = dict(assistant.ingest_all(map(Path, config.paths), config.patient, config.case))
        every = assistant.library.documents()
    shown = {} if Privacy.of_own_files(pipeline.settings).withholds_records else outcomes
    told = [{"file": path.name, "outcome": outcome} for path, outcome in shown.items()]
    kinds = Counter(finding["kind"] for each in every for finding in each.findings)
    return made(pipeline, digest(list(map(vars, every))), documents=len(every), findings=dict(kinds), files=told)


@dg.asset(deps=[documents], group_name="assistant", kinds={"kuzu", "onnx"}, retry_policy=RETRIES)
@withholding
def document_index(pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult:
    """The cases' passages, findings and images, linked, with their vectors in Kuzu's index."""
    with Assistant(pipeline.settings) as assistant:
        folder = assistant.retriever.index()
    return made(pipeline, folder.name if folder else "empty")


ASSETS = [documents, document_index]
