"""Tools for a model without native tool calling: described in its prompt, and called by writing JSON."""

import json
from typing import Any

from ehr_pipeline.models.reply import Message, Tool

_TOOLS = """

You have these tools:
{tools}

To call one, reply with nothing but {{"name": "<tool>", "arguments": {{...}}}}. Its result will come back to you."""

_CONSTRAINED = '\n\nYour replies are JSON. In place of the ANSWER line, reply {"answer": "<answer>"}.'
SCHEMA = "\n\nReply with one JSON object and nothing else. Its schema: {schema}"
_RESULT = "Tool result: {result}"

PROMPTS = (_TOOLS, _CONSTRAINED, SCHEMA, _RESULT)
"""All that a model reads of this module. It is part of a cell's key."""


def instructions(tools: list[Tool], constrained: bool) -> str:
    """What is added to the system prompt."""
    listed = "\n".join(
        f"- {tool.name}({_signature(tool.schema)}): {' '.join(tool.description.split())}" for tool in tools
    )
    return (_TOOLS.format(tools=listed) if tools else "") + (_CONSTRAINED if constrained else "")


def as_plain_chat(messages: list[Message], addition: str) -> list[Message]:
    """The transcript with no tool roles in it, and with user and assistant strictly in turn."""
    chat: list[Message] = []
    for message in messages:
        role, content = message["role"], message["content"] or ""
        if role == "system":
            content += addition
        elif role == "tool":
            role, content = "user", _RESULT.format(result=content)
        elif calls := message.get("tool_calls"):
            content = "\n".join(
                f'{{"name": {json.dumps(call["function"]["name"])}, "arguments": {call["function"]["arguments"]}}}'
                for call in calls
            )
        if chat and chat[-1]["role"] == role:
            chat[-1]["content"] += f"\n{content}"
        else:
            chat.append({"role": role, "content": content})
    return chat


def reply_schema(tools: list[Tool]) -> dict[str, Any]:
    """Either one valid call or the answer."""
    calls = [object_of(name={"type": "string", "enum": [tool.name]}, arguments=tool.schema) for tool in tools]
    answer = object_of(answer={"type": "string", "minLength": 1})
    shared = {name: part for tool in tools for name, part in tool.schema.get("$defs", {}).items()}
    if not calls:
        return answer
    return {"anyOf": [*calls, answer]} | ({"$defs": shared} if shared else {})


def wrapped(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema with an object at its root, which OpenAI and others require."""
    if "anyOf" not in schema:
        return schema
    definitions = {name: part for name, part in schema.items() if name != "anyOf"}
    return object_of(reply={"anyOf": schema["anyOf"]}) | definitions


def unwrapped(reply: object) -> object:
    """A server that does not enforce the schema gives the reply bare, as the prompt asks for it."""
    return reply["reply"] if isinstance(reply, dict) and list(reply) == ["reply"] else reply


def object_of(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _signature(schema: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}{'' if name in schema.get('required', ()) else '?'}: {_type(part)}"
        for name, part in schema.get("properties", {}).items()
    )


def _type(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return "|".join(map(json.dumps, schema["enum"]))
    if "anyOf" in schema:
        return "|".join(_type(part) for part in schema["anyOf"] if part.get("type") != "null")
    return f"[{_type(schema.get('items', {}))}]" if schema.get("type") == "array" else str(schema.get("type", "object"))
