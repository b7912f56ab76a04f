"""Convert an MCP tool result to text for a model. Binary content is replaced by a placeholder."""

import base64
import json
from typing import Any

from mcp.types import (
    BlobResourceContents,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from ehr_pipeline.tools.replies import MAX_RESULT_CHARACTERS


def text_of(result: CallToolResult) -> str:
    """Join the result's parts, then its structured content unless that duplicates them."""
    parts = [_part_text(part) for part in result.content]
    structured = result.structured_content
    if not any(parts):
        parts = [json.dumps(structured)]
    elif structured is not None and not _is_repeated(structured, parts):
        parts.append(json.dumps(structured, ensure_ascii=False))
    text = "\n".join(parts)
    if len(text) > MAX_RESULT_CHARACTERS:
        return f"{text[:MAX_RESULT_CHARACTERS]}\n[… cut at {MAX_RESULT_CHARACTERS:,} characters]"
    return text


def _part_text(part: ContentBlock) -> str:
    if isinstance(part, TextContent):
        return part.text
    if isinstance(part, ResourceLink):
        about = f": {part.description}" if part.description else ""
        return f"[A link to the resource {part.name} at {part.uri}{about}]"
    if isinstance(part, EmbeddedResource):
        return part.resource.text if isinstance(part.resource, TextResourceContents) else _blob_text(part.resource)
    return f"[An {part.type} part ({part.mime_type}), which cannot be shown as text]"


def _blob_text(resource: BlobResourceContents) -> str:
    kind = resource.mime_type or "of unknown type"
    if kind.startswith("text/") or kind.partition(";")[0].endswith(("json", "xml")):
        try:
            return base64.b64decode(resource.blob).decode()
        except ValueError:
            pass
    return f"[The resource {resource.uri} ({kind}), which cannot be shown as text]"


def _is_repeated(structured: Any, parts: list[str]) -> bool:
    """Whether the structured content duplicates the text parts.

    Servers repeat it as JSON text. They wrap a bare value in one field, and give a list as one part for each item.
    """
    values = [_from_json(part) for part in parts]
    if structured in values:
        return True
    if isinstance(structured, dict) and len(structured) == 1:
        [structured] = structured.values()
    return structured in (*parts, *values, parts, values)


def _from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
