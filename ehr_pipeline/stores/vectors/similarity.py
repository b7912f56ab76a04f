"""How near in meaning a query is to each of some texts. Vectors are kept in memory only, so no record is copied."""

import threading
import time
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ehr_pipeline.stores.vectors.embedding import MINILM, Embedder, Stamp, stamp
from ehr_pipeline.workspace.content import file_digest
from ehr_pipeline.workspace.errors import EhrError

_KEPT_VECTORS = 100_000
"""The most vectors that are kept in memory, which take about 170 MB."""
_RETRY_SECONDS = 60
"""How long a failure to load the model is cached. Behind a firewall, each try waits for a timeout."""


class Similarity:
    """Compares texts by their embeddings, and is safe to share between threads."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._embedder = folder, Embedder(folder)
        self._vectors: dict[str, Any] = {}
        self._embedding = threading.Lock()
        self._problem, self._retry_at = "", 0.0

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
        if time.monotonic() < self._retry_at:
            raise EhrError(self._problem)
        try:
            return self._embedder.texts([text.encode(errors="replace").decode() for text in texts]) if texts else []
        except EhrError as error:
            self._problem, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
            raise


def shared(folder: Path | None) -> Similarity:
    """The process's one `Similarity` for a folder of models, so that tiers and suites embed each text once."""
    return _shared(folder, stamp(folder))


@cache
def _shared(folder: Path | None, _: Stamp) -> Similarity:
    return Similarity(folder)
