"""The one door to fastembed: MiniLM for text, and CLIP for images with text. All run through ONNX."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ehr_pipeline.workspace.errors import EhrError

MINILM = "Xenova/all-MiniLM-L6-v2"
CLIP_TEXT, CLIP_VISION = "Qdrant/clip-ViT-B-32-text", "Qdrant/clip-ViT-B-32-vision"
_MINILM_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "onnx/model.onnx")

Vectors = list[list[float]]
Stamp = tuple[tuple[Path, int, int], ...]
_loading = threading.Lock()


class Embedder:
    """Turns texts and images into vectors.

    `folder` may hold the models `text`, `clip-text` and `clip-vision`. A model that is not there comes from Hugging
    Face.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._stamp = folder, stamp(folder)
        self.name = str(folder or MINILM)

    def texts(self, texts: Sequence[str]) -> Vectors:
        return self._embed(MINILM, "text", texts)

    def image_query(self, text: str) -> list[float]:
        """A text's vector in the space of the images, to search them with."""
        return self._embed(CLIP_TEXT, "clip-text", [text])[0]

    def images(self, paths: Sequence[Path]) -> Vectors:
        return self._embed(CLIP_VISION, "clip-vision", paths)

    def _embed(self, name: str, part: str, items: Sequence[Any]) -> Vectors:
        own = self._folder / part if self._folder else None
        with _loading:
            model = _load(name, str(own) if own and own.is_dir() else None, self._stamp)
        return [vector.tolist() for vector in model.embed(list(items), batch_size=16)]


def stamp(folder: Path | None) -> Stamp:
    """Return a value that changes when a file in a folder of models does, so that a cached model is loaded again."""
    files = sorted(path for path in folder.rglob("*") if path.is_file()) if folder else []
    return tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)


@cache
def _classes() -> dict[str, Callable[..., Any]]:
    import onnxruntime
    from fastembed import ImageEmbedding, TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from loguru import logger

    onnxruntime.disable_telemetry_events()
    logger.disable("fastembed")
    TextEmbedding.add_custom_model(MINILM, PoolingType.MEAN, True, ModelSource(hf=MINILM), 384)
    return {MINILM: TextEmbedding, CLIP_TEXT: TextEmbedding, CLIP_VISION: ImageEmbedding}


@cache
def _load(name: str, folder: str | None, _: Stamp) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub.constants import HF_HUB_CACHE

    try:
        if name == MINILM and folder is None:
            folder = _minilm_folder()
        return _classes()[name](name, cache_dir=HF_HUB_CACHE, specific_model_path=folder)
    except Exception as error:
        cause = " ".join(str(error).split())[:160]
        raise EhrError(
            f"The model {name} cannot be loaded ({cause}). Go online once, or set embedding_models."
        ) from None


def _minilm_folder() -> str:
    """The folder of MiniLM's files, which are downloaded if they are not cached.

    This is not left to fastembed, whose retries would hold up a tool for 39 seconds on an offline machine.
    """
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    cached = [try_to_load_from_cache(MINILM, file) for file in _MINILM_FILES]
    paths = [path for path in cached if isinstance(path, str)]
    if len(paths) < len(_MINILM_FILES):
        return str(snapshot_download(MINILM, allow_patterns=list(_MINILM_FILES)))
    return str(Path(paths[0]).parent)
