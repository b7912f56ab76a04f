"""A file as people save it, packed or not and in any usual encoding, turned into plain UTF-8."""

import codecs
import gzip
import io
import os
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Self, cast

from ehr_pipeline.workspace.errors import EhrError

MB = 1_000_000
MOST_EXPANSION = 200
"""Past its first 100 MB, a table may be this many times the size of its archive. Synthea's are under 40 times."""
_CHUNK = 1 << 20
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)


@dataclass(frozen=True)
class SavedFile:
    """A file on disk or inside a zip. It may be gzipped."""

    path: Path
    member: str | None = None
    """The file's name inside the zip at `path`, if it is in one."""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> PurePosixPath:
        """The file's whole path, written the same way inside a zip as outside."""
        return PurePosixPath(str(self).replace("\\", "/"))  # some Windows programs write a zip's names so

    def name_in(self, export: Path) -> str:
        """The file's path inside a folder or a zip, or its name if it is the whole export."""
        return str(self.name).removeprefix(f"{SavedFile(export).name}/") if self != SavedFile(export) else export.name

    @classmethod
    def at(cls, path: Path) -> Self:
        """The file at this path or, for a zip, the one file in it."""
        if not path.is_file():
            raise EhrError(f"There is no file {path}. Check the path.")
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise EhrError(f"{path} is a workbook. Save its sheet as CSV UTF-8.")
        if path.suffix.lower() != ".zip":
            return cls(path)
        names = zip_members(path)
        if len(names) != 1:
            raise EhrError(f"{path} holds {len(names)} files, not one table. Unpack it and give the table's path.")
        return cls(path, names[0])

    def texts(self, most_bytes: int) -> Iterator[str]:
        """The file's text, about a megabyte at a time, with one kind of line end and `in_one_spelling`."""
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        decoder, lines = None, 1
        try:
            for chunk in self._chunks(most_bytes):
                if decoder is None and not chunk.isascii():
                    decoder = codecs.getincrementaldecoder(_encoding(chunk))()
                is_last = not chunk
                text = line_ends.decode(decoder.decode(chunk, is_last) if decoder else chunk.decode(), is_last)
                yield in_one_spelling(text)
                lines += text.count("\n")
        except UnicodeDecodeError as error:
            lines += error.object.count(b"\n", 0, error.start)
            raise EhrError(
                f"{self}, line {lines}: this is not text in one encoding ({error.reason}). Save it as CSV UTF-8."
            ) from None

    def copy_as_text(self, out: Path, most_bytes: int, *, only_start: bool = False) -> None:
        """Write the file's `texts` as UTF-8. With `only_start`, the first of them is written."""
        with out.open("w", encoding="utf-8", newline="\n") as copy:
            copy.writelines(islice(self.texts(most_bytes), 1 if only_start else None))

    def start(self) -> str:
        """The file's first 64 kB as text, which is enough to tell what it is."""
        with self.open() as stream:
            return stream.read(1 << 16).decode("utf-8-sig", errors="replace")

    def check_whole(self) -> None:
        """Refuse a gzipped file that is cut short, which DuckDB would read up to the cut without a word."""
        with self.open() as stream:
            while isinstance(stream, gzip.GzipFile) and stream.read(_CHUNK):
                pass

    def _chunks(self, most_bytes: int) -> Iterator[bytes]:
        """The file's bytes in whole lines, about a megabyte at a time, and then an empty chunk."""
        limit = min(most_bytes, max(100 * MB, MOST_EXPANSION * self.path.stat().st_size))
        size = 0
        with self.open() as stream:
            while chunk := stream.read(_CHUNK) + stream.readline(_CHUNK):
                size += len(chunk)
                if size > limit:
                    remedy = "Use a smaller file" if limit == most_bytes else "If that is right, unpack it first"
                    raise EhrError(f"{self} holds more than the limit of {limit // MB:,} MB. {remedy}.")
                yield chunk
        yield b""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file's unpacked bytes. A damaged archive is an EhrError."""
        try:
            with self._stored() as stream:
                # Gzip is told by content, since a browser may unpack a download and leave its name.
                is_packed = stream.read(2) == b"\x1f\x8b"
                stream.seek(0)
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if is_packed else stream
        except _DAMAGE as error:
            raise EhrError(f"{self} is cut short or damaged ({error}). Copy or export it again.") from None

    def _stored(self) -> IO[bytes]:
        if not self.member:
            return self.path.open("rb")
        with zipfile.ZipFile(self.path) as archive:  # whose file stays open until the member is closed
            try:
                return archive.open(self.member)
            except RuntimeError:
                raise EhrError(f"{self} has a password or an unusual compression. Unpack it first.") from None


def in_one_spelling(text: str) -> str:
    """Return the text with one spelling of each accent, one kind of space and no invisible marks."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\ufeff", "").replace("\0", "")


def zip_members(path: Path) -> list[str]:
    """The files in a zip, without the hidden ones that macOS adds."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile:
        raise EhrError(f"{path} is not a whole zip. Copy it again, or give the path of the unpacked files.") from None
    return sorted(name for name in names if not name.endswith("/") and not PurePosixPath(name).name.startswith("."))


def ends_with_line_break(text: Path) -> bool:
    """Whether a text file, which must not be empty, ends its last line. One that is cut short seldom does."""
    with text.open("rb") as stream:
        stream.seek(-1, os.SEEK_END)
        return stream.read() == b"\n"


def _encoding(chunk: bytes) -> str:
    """The encoding of the first line that is not ASCII, so that how much of the file follows it changes nothing."""
    from bs4 import UnicodeDammit

    line = next(line for line in io.BytesIO(chunk) if not line.isascii())
    whole = line + b"\0" * (len(line) % 2)  # a line of UTF-16 is cut in the middle of its line end
    found = UnicodeDammit(whole, user_encodings=["utf-8", "cp1252"]).original_encoding or ""
    return found if found.startswith(("utf-", "cp1252")) else "utf-8"  # any other is a guess, and so is refused
