"""A named set of tools. Each is a typed function with a docstring, whose first parameter is the stores."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from ehr_pipeline.stores.replies import ToolResult
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import RefusalError, suggestion

INTERNAL = "internal error: "
"""Starts the text of a tool error that is our fault and not the caller's."""

_RULES = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False)


class _PlainSchema(GenerateJsonSchema):
    """One type for each argument and no titles: every provider accepts that, and it costs fewer tokens."""

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return {key: value for key, value in super().default_schema(schema).items() if value is not None}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@dataclass(frozen=True)
class ToolFunction:
    function: Callable[..., ToolResult]

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""
        schema = self._model.model_json_schema(schema_generator=_PlainSchema)
        del schema["title"]
        return schema

    @cached_property
    def _model(self) -> type[BaseModel]:
        _stores, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
        }
        return create_model(self.name, __config__=_RULES, __module__=self.function.__module__, **fields)

    def read(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Validate the arguments and convert them to the function's types. A RefusalError names each invalid one."""
        known = self.schema["properties"]
        for name in arguments:
            if name not in known:
                remedy = suggestion(name, known) if known else "It takes none."
                raise RefusalError(f"{self.name} has no argument {name[:80]!r}. {remedy}")
        given = {name: _as_meant(value, known[name]) for name, value in arguments.items() if not _blank(value)}
        try:
            return dict(self._model.model_validate(given))
        except ValidationError as error:
            problems = [f"{e['loc'][0]}: {e['msg'].removeprefix('Value error, ')}" for e in error.errors()[:5]]
            raise RefusalError(f"Bad arguments for {self.name}. {'; '.join(problems)}.") from None


def _blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in ("", "null"))


def _as_meant(value: Any, schema: dict[str, Any]) -> Any:
    """Coerce an argument. Models send a list as JSON text or as its only item, and a choice in any case."""
    if schema.get("type") == "array":
        if isinstance(value, str) and value.lstrip().startswith("["):
            with suppress(ValueError, RecursionError):
                return json.loads(value)
        return value if isinstance(value, list | tuple) else [value]
    if isinstance(value, str):
        for choice in schema.get("enum", ()):
            if str(choice).lower() == value.strip().lower():
                return choice
    return value


@dataclass(frozen=True)
class Toolbox:
    name: str
    functions: Sequence[Callable[..., ToolResult]]
    instructions: Callable[[Any], str] | None = None
    """Given the stores, what the server tells a client that connects."""

    @cached_property
    def tools(self) -> dict[str, ToolFunction]:
        return {function.__name__: ToolFunction(function) for function in self.functions}

    def call(self, stores: Any, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        """Run one tool and return its reply as JSON values. Raise RefusalError if the call cannot be carried out."""
        if name not in self.tools:
            raise RefusalError(f"There is no tool {name[:80]!r}. {suggestion(name, self.tools)}")
        if not isinstance(arguments, Mapping):
            raise RefusalError(f"The arguments of {name} must be a JSON object.")
        tool = self.tools[name]
        return tool.function(stores, **tool.read(arguments))

    def fingerprint(self) -> str:
        """Hash all that a model sees of the tools, with the version of their behaviour."""
        return keys.toolbox(self.name, {name: (tool.description, tool.schema) for name, tool in self.tools.items()})
