"""Read a user's file as text or as pixels. An image's metadata is dropped: no tag, name or date is kept."""

import io
import logging
import tempfile
import warnings
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from ehr_pipeline.files.encodings import MB, SavedFile
from ehr_pipeline.workspace.errors import EhrError

TEXTS, IMAGES = (".txt", ".md", ".markdown", ".pdf"), (".png", ".jpg", ".jpeg", ".dcm", ".dicom")
LARGEST_FILE = 100 * MB
MOST_CHARACTERS = 500_000
MOST_PAGES = 500
MOST_PIXELS = 50_000_000
_LONGEST_SIDE = 1024


@dataclass(frozen=True)
class Content:
    title: str
    text: str
    png: bytes | None = None


def read(path: Path) -> Content:
    """The text or the image in a file. An error says "It" for the file, so the caller must name that."""
    if not path.is_file():
        raise EhrError("There is no such file. Check the path.")
    if path.stat().st_size > LARGEST_FILE:
        raise EhrError(f"It is larger than the limit of {LARGEST_FILE // MB} MB. Split it.")
    suffix = path.suffix.lower()
    if suffix not in TEXTS + IMAGES:
        raise EhrError(f"Its kind is not read. Save it as one of {' '.join(TEXTS + IMAGES)}.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return _image(path) if suffix in IMAGES else _text(path)
    except ImportError:
        raise EhrError("Images need the imaging extra. Install it with `uv sync --extra imaging`.") from None
    except EhrError:
        raise
    except Exception as error:  # each decoder has its own errors for a damaged file
        raise EhrError(f"It cannot be decoded ({' '.join(str(error).split())[:160]}). Export it again.") from None


def _text(path: Path) -> Content:
    if path.suffix.lower() == ".pdf":
        text = _pdf(path)
    else:
        with tempfile.TemporaryDirectory(prefix="ehr-document-") as scratch:
            copy = Path(scratch, "text")
            SavedFile(path).copy_as_text(copy, 4 * MOST_CHARACTERS)
            text = copy.read_text(encoding="utf-8")
    if not text.strip():
        raise EhrError("It holds no text. A scan needs text recognition first.")
    if len(text) > MOST_CHARACTERS:
        raise EhrError(f"It has more than the limit of {MOST_CHARACTERS:,} characters. Split it.")
    return Content(path.stem, text.strip().encode(errors="replace").decode())


def _pdf(path: Path) -> str:
    """The text of a PDF, up to the first page that passes the limit on characters."""
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages = PdfReader(path).pages
    if len(pages) > MOST_PAGES:
        raise EhrError(f"It has more than the limit of {MOST_PAGES} pages. Split it.")
    unpacked = accumulate(len(drawn.get_data()) for page in pages if (drawn := page.get_contents()) is not None)
    if any(size > LARGEST_FILE for size in unpacked):
        raise EhrError(f"Its pages unpack to more than the limit of {LARGEST_FILE // MB} MB. Split it.")
    texts = []
    for page in pages:
        texts.append(page.extract_text())
        if sum(map(len, texts)) > MOST_CHARACTERS:
            break
    return "\n\n".join(texts)


def _image(path: Path) -> Content:
    from PIL import Image, ImageOps

    if path.suffix.lower() in (".dcm", ".dicom"):
        image, title = _dicom(path)  # a DICOM file is often named after its patient
    else:
        opened = Image.open(path)
        _check_size(*opened.size)
        image, title = ImageOps.exif_transpose(opened), path.stem
    if image.mode.startswith(("I", "F")):  # more than 8 bits a pixel, which converting to RGB would clip
        low, high = image.convert("F").getextrema()
        image = image.convert("F").point(lambda value: (value - low) * (255 / (high - low or 1)))
    image = image.convert("RGB")
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    png = io.BytesIO()
    Image.frombytes("RGB", image.size, image.tobytes()).save(png, "PNG")  # a copy of the pixels has no metadata
    return Content(title, f"Image: {title}", png.getvalue())


def _dicom(path: Path) -> tuple[Any, str]:
    """The first frame of a DICOM file, and a title made of tags that do not name the patient."""
    import pydicom
    from PIL import Image
    from pydicom.pixels import pixel_array

    tags = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in tags:
        raise EhrError("It is DICOM with no image in it.")
    if tags.get("BurnedInAnnotation") == "YES":
        raise EhrError("Its pixels show text that may name the patient. Remove that first.")
    _check_size(tags.Rows, tags.Columns)
    pixels = pixel_array(path, index=0)
    if pixels.ndim == 2:
        pixels = pixels.astype("float32") * (-1 if tags.PhotometricInterpretation == "MONOCHROME1" else 1)
    title = " ".join(str(tags.get(name)) for name in ("Modality", "BodyPartExamined", "ViewPosition") if tags.get(name))
    return Image.fromarray(pixels), title or "DICOM"


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise EhrError(f"It has more than the limit of {MOST_PIXELS:,} pixels. Scale it down.")
