"""A transcript as the ledger stores it: compressed JSON."""

import json
import zlib
from typing import Any

from sqlalchemy import LargeBinary, cast

from ehr_pipeline.ledger import tables

Transcript = dict[str, Any]
"""The `messages` of a cell, the ids of the `evidence` in its prompt, and its last `reply`."""

PACKED = cast(tables.transcripts.c.zlib_json, LargeBinary)
"""The column to read. SQLite keeps any type in any column, and would fail a whole query on text that is not UTF-8."""


def pack(transcript: Transcript) -> bytes:
    return zlib.compress(json.dumps(transcript).encode(), 1)


def unpack(packed: bytes | None) -> Transcript | None:
    """The transcript in these bytes, or None if it is missing or damaged."""
    try:
        transcript = json.loads(zlib.decompress(packed or b""))
        has_messages = all({"role", "content"} <= message.keys() for message in transcript["messages"])
    except (zlib.error, ValueError, TypeError, KeyError, AttributeError):
        return None
    return transcript if has_messages and {"evidence", "reply"} <= transcript.keys() else None


def in_place_of_damaged() -> Transcript:
    """What a reader is shown for a damaged transcript."""
    text = "This transcript is damaged in the ledger. `ehr run --recompute QUESTION_ID` answers the cell again."
    return {"messages": [{"role": "ledger", "content": text}], "evidence": [], "reply": None}
