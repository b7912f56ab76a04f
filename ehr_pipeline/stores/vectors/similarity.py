"""How near in meaning a query is to each of some texts. Vectors are kept in memory only, so no record is copied."""

import threading
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ehr_pipeline.stores.vectors.embedding import MINILM, Embedder
from ehr_pipeline.workspace.content import file_digest
from ehr_pipeline.workspace.errors import EhrError

_KEPT_VECTORS = 100_000
"""The most vectors that are kept in memory, which take about 170 MB."""


class Similarity:
    """Compares texts by their embeddings, and is safe to share between threads.

    A model that could not be loaded is not tried again, since that is slow.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._embedder = folder, Embedder(folder)
        self._vectors: dict[str, Any] = {}
        self._embedding = threading.Lock()
        self._problem: str | None = None

    @cached_property
    def model(self) -> str:
        """Names the model for a key: by its content, where it is in the user's folder."""
        files = sorted((self._folder / "text").rglob("*.onnx")) if self._folder else []
        return " ".join(map(file_digest, files)) or MINILM

    def __call__(self, query: str, texts: Sequence[str]) -> list[float]:
        """The cosine of the query with each text."""
        import numpy as np

        with self._embedding:
            if len(self._vectors) > _KEPT_VECTORS:
                self._vectors.clear()
            new = sorted({query, *texts} - self._vectors.keys(), key=lambda text: (len(text), text))
            self._vectors.update(zip(new, np.array(self._embed(new), dtype=np.float32), strict=True))
            return [float(self._vectors[text] @ self._vectors[query]) for text in texts]

    def _embed(self, texts: list[str]) -> list[list[float]]:
        if self._problem:
            raise EhrError(self._problem)
        try:
            return self._embedder.texts([text.encode(errors="replace").decode() for text in texts]) if texts else []
        except EhrError as error:
            self._problem = str(error)
            raise


@cache
def shared(folder: Path | None) -> Similarity:
    """The process's one `Similarity` for a folder of models, so that tiers and suites embed each text once."""
    return Similarity(folder)
