"""The tables of `ehr.toml`, such as a model's or a database's, and the kinds of value that settings take."""

import re
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    model_validator,
)

from ehr_pipeline.workspace.hosts import Host


def listed(value: object) -> object:
    """A setting as a list, where it was given as one value or as text with commas."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | Path) else value


def _by_id(value: object) -> object:
    """Models as a table of settings under each id, where they were given as a plain list of ids."""
    ids = listed(value)
    return {str(name): {} for name in ids} if isinstance(ids, list | tuple) else value


def _tier(value: object) -> object:
    text = str(value).strip().lower().replace(",", "").replace("_", "")
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise ValueError("a tier is a number of patients, or all")
    return text if text == "all" else int(text)


def valid_host(entry: str) -> str:
    Host.parse(entry)
    return entry


def valid_time_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError(f"{name!r} is no time zone. Give one such as America/New_York")
    return name


def _flattened(table: object, prefix: str = "") -> object:
    """A table with its dotted keys restored. TOML reads an unquoted visits.day as a table within a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, object] = {}
    for name, value in table.items():
        inner = _flattened(value, f"{prefix}{name}.")
        flat |= inner if isinstance(inner, dict) else {f"{prefix}{name}": value}
    return flat


def _http_url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("its url must begin with http:// or https://")
    return url


def _as_moment(value: object) -> object:
    """A day alone as its last second, so that all of that day's records are in the past."""
    if isinstance(value, date | str) and re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        return f"{value} 23:59:59"
    return value


def _as_lines(value: object) -> object:
    return "\n".join(f"- {line}" for line in value) if isinstance(value, list) else value


Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0)]
Rate = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
Names = Annotated[list[str], BeforeValidator(listed)]
TierSize = Annotated[int | str, BeforeValidator(_tier)]
ModelId = Annotated[str, StringConstraints(pattern=r"^[\w./:@+=~-]+$")]  # what a Dagster partition key can hold
ApproachName = Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]
SuiteName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]  # it begins its assets' names
Label = Annotated[str, Field(coerce_numbers_to_str=True)]
Paths = Annotated[list[Path], BeforeValidator(listed)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
ToolMode = Literal["native", "prompt", "constrained"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelSettings(Section):
    model: str | None = None
    """The LiteLLM id, where the table's name is only a label."""
    revision: Label = ""
    temperature: Amount | Literal["default"] | None = None
    max_tokens: Count | None = None
    context_window: Count | None = None
    tool_mode: ToolMode | Literal["auto"] = "auto"
    repair: bool = True
    options: dict[str, Any] = {}
    """Further sampling arguments for LiteLLM, such as top_p."""
    api_base: str | None = None
    api_key_env: str | None = None
    input_price: Amount | None = None
    """The price of a million tokens of input, in US dollars."""
    output_price: Amount | None = None


class Requirements(Section):
    """What a contestant must be shown to meet, to be chosen."""

    min_score: Annotated[float, Field(ge=0, le=1)] | None = None
    max_wrong: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of questions that get an answer which is wrong."""
    max_cost: Amount | None = None
    """US dollars for 1,000 questions."""
    max_seconds: Seconds | None = None
    """The 95th percentile of the model's own time for a question."""


class ProviderSettings(Section):
    requests_per_minute: Rate | None = None
    tokens_per_minute: Rate | None = None
    concurrency: Count | None = None
    """How many of this provider's cells one run answers at once."""
    runs: Count = 2
    """The size of the provider's pool in Dagster: partitions in progress at once."""


class _Outside(Section):
    """What a user's server and a user's agent have in common."""

    url: HttpUrl | None = None
    headers: dict[str, str] = {}
    """The headers that are sent to the url. ${NAME} in a value stands for that variable of the environment."""
    files: Names = []
    """Files, folders or patterns. A change to any of them makes its cells stale."""
    revision: Label = ""


class ServerSettings(_Outside):
    command: list[str] = []
    """The command that starts a server on stdio. A server that speaks streamable HTTP has a url instead."""
    env: dict[str, str] = {}
    pass_env: Names = []
    suite: str = "ehr"
    """The suite whose questions the server is for: ehr, ehrsql, or one of `databases`."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give a server either a command or a url")
        return self


class AgentSettings(_Outside):
    python: Annotated[str, StringConstraints(pattern=r"^[^:]+:[\w.]+$")] | Callable[..., Any] | None = None
    """A function, or its name as module:function."""

    @model_validator(mode="before")
    @classmethod
    def _from_function(cls, value: object) -> object:
        return {"python": value} if callable(value) else value

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.python is None) == (self.url is None):
            raise ValueError('give an agent either python = "module:function" or a url')
        return self


class Example(Section):
    question: str
    query: str = Field(validation_alias=AliasChoices("query", "sql"))
    """The query or the tool calls that answer it, or "unanswerable"."""


class VariantSettings(Section):
    approach: str
    suite: str | None = None
    """The suite of `approach`, where several have one of that name. Left out, it is the first of `suites`."""
    prompt: str | None = None
    notes: Annotated[str, BeforeValidator(_as_lines), AfterValidator(str.strip)] = ""
    examples: list[Example] | Path = []
    learnt_from: str = ""
    """The fingerprints of the questions that `ehr tune` learnt from, with spaces between them."""


class DatabaseSettings(Section):
    url: SecretStr
    questions: Annotated[Paths, Field(min_length=1)]
    db_id: str | None = None
    """Which database's questions are read from a file of BIRD's or Spider's that has several."""
    tables: Names = []
    """Names or patterns of the tables that contestants are told of. Left out, it is all that can be read."""
    about: str = ""
    notes: Annotated[dict[str, str], BeforeValidator(_flattened)] = {}
    """Notes for contestants, by the name of a table, or of a column as table.column."""
    keys: Annotated[dict[str, str | list[str]], BeforeValidator(_flattened)] = {}
    """Foreign keys that the database does not declare, as "visits.patient" = "patients.id"."""
    now: Annotated[datetime, BeforeValidator(_as_moment)] | None = None
    graph: bool = True
    sensitive: bool | None = None
    accept_write_role: bool = False
    skip_bad_gold: bool = False
    data_version: Label = ""
    """A label that stands for a server's data in the keys, so that the data need not be read through at each run."""


Models = Annotated[dict[ModelId, ModelSettings], BeforeValidator(_by_id)]
