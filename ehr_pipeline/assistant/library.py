"""The ingested documents: one JSON file each, named by content hash, and never removed by `ehr clean`."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ehr_pipeline.assistant.files import Content
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.folder import Workspace


@dataclass(frozen=True)
class Document:
    """An ingested text or image, with the findings that a model has extracted from it."""

    id: str
    title: str
    text: str
    scope: str
    """Whose document it is: `case:` and a case's name, or `patient:` and an id."""
    is_image: bool = False
    extracted_by: str | None = None
    findings: list[dict[str, Any]] = field(default_factory=list)
    rejected: int = 0


def patient_scope(patient_id: str) -> str:
    return f"patient:{patient_id}"


@dataclass(frozen=True)
class Library:
    workspace: Workspace

    def documents(self) -> list[Document]:
        names = sorted(path.stem for path in (self.workspace.home / "library").glob("*.json"))
        return [Document(**self.workspace.read(f"library/{name}")) for name in names]

    def add(self, content: Content, scope: str | None) -> tuple[Document, bool]:
        """Store the content. Return its document and whether it is new. With no scope it is a case of its own."""
        name = digest(hashlib.sha256(content.png).hexdigest() if content.png else content.text, scope)[:16]
        if known := self.workspace.read(f"library/{name}"):
            return Document(**known), False
        document = Document(name, content.title, content.text, scope or f"case:{name}", content.png is not None)
        self.workspace.folder("library")
        if content.png:
            self.image(name).write_bytes(content.png)
        self.save(document)
        return document, True

    def save(self, document: Document) -> None:
        self.workspace.write(f"library/{document.id}", asdict(document))

    def image(self, document_id: str) -> Path:
        return self.workspace.home / "library" / f"{document_id}.png"
