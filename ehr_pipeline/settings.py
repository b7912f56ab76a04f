"""Settings: `ehr.toml` in the working folder, then `EHR_*` variables, then flags. The later one wins."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from datetime import date, datetime
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    SecretStr,
    StringConstraints,
    ValidationError,
    model_validator,
)

from ehr_pipeline.errors import EhrError, suggestion
from ehr_pipeline.hosts import Host
from ehr_pipeline.workspace import Workspace


def _listed(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | Path) else value


def _by_id(value: object) -> object:
    """Models may be a plain list of ids, or a table of settings under each id."""
    ids = _listed(value)
    return {str(name): {} for name in ids} if isinstance(ids, list | tuple) else value


def _tier(value: object) -> object:
    text = str(value).strip().lower().replace(",", "").replace("_", "")
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise ValueError("a tier is a number of patients, or all")
    return text if text == "all" else int(text)


def _host(entry: str) -> str:
    Host.parse(entry)
    return entry


def _flattened(table: object, prefix: str = "") -> object:
    """TOML reads a key with a dot and no quotes, such as visits.day, as a table within a table."""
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
    """A day alone stands for its last second, so that all of its records are in the past."""
    if isinstance(value, date | str) and re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        return f"{value} 23:59:59"
    return value


Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
Names = Annotated[list[str], BeforeValidator(_listed)]
TierSize = Annotated[int | str, BeforeValidator(_tier)]
ModelId = Annotated[str, StringConstraints(pattern=r"^[\w./:@+=~-]+$")]  # what a Dagster partition key can hold
ApproachName = Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]
SuiteName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]  # it begins its assets' names
Label = Annotated[str, Field(coerce_numbers_to_str=True)]
Paths = Annotated[list[Path], BeforeValidator(_listed)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
ToolMode = Literal["native", "prompt", "constrained"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelSettings(_Section):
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
    """US dollars for a million tokens."""
    output_price: Amount | None = None


class ProviderSettings(_Section):
    requests_per_minute: Seconds | None = None
    tokens_per_minute: Seconds | None = None
    concurrency: Count | None = None
    """Cells in flight in one run."""
    runs: Count = 2
    """The size of the provider's pool in Dagster: partitions in progress at once."""


class _Outside(_Section):
    """What a user's server and a user's agent have in common."""

    url: HttpUrl | None = None
    headers: dict[str, str] = {}
    """Sent to the url. ${NAME} in a value stands for that variable of the environment."""
    files: Names = []
    """Files, folders or patterns. A change to any of them makes its cells stale."""
    revision: Label = ""


class ServerSettings(_Outside):
    command: list[str] = []
    """Starts a server on stdio. One that speaks streamable HTTP has a url instead."""
    env: dict[str, str] = {}
    pass_env: Names = []
    suite: str = "ehr"
    """Whose questions it is for: ehr, ehrsql, or one of `databases`."""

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


class DatabaseSettings(_Section):
    url: SecretStr
    questions: Annotated[Paths, Field(min_length=1)]
    db_id: str | None = None
    """Which database's questions are read from a file of BIRD's or Spider's that has several."""
    tables: Names = []
    """Names or patterns of the tables that contestants are told of. Left out, it is all that can be read."""
    about: str = ""
    notes: Annotated[dict[str, str], BeforeValidator(_flattened)] = {}
    """By the name of a table, or of a column as table.column."""
    keys: Annotated[dict[str, str | list[str]], BeforeValidator(_flattened)] = {}
    """Foreign keys that the database does not declare, as "visits.patient" = "patients.id"."""
    now: Annotated[datetime, BeforeValidator(_as_moment)] | None = None
    graph: bool = True
    sensitive: bool | None = None
    accept_write_role: bool = False
    skip_bad_gold: bool = False
    data_version: Label = ""
    """Where it is given, it stands for a server's data, which is then not read through at each run."""


Models = Annotated[dict[ModelId, ModelSettings], BeforeValidator(_by_id)]


class Settings(_Section):
    home: Path = Path(".ehr")
    data: Path | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    tiers: Annotated[list[TierSize], BeforeValidator(_listed)] = []
    seed: int | None = None
    question_files: Paths = []
    term_files: Paths = []
    sources: Path | None = None
    split: Literal["valid", "test", "train"] | None = None
    """Of EHRSQL. Left out, it is the last one, or else valid."""
    databases: dict[SuiteName, DatabaseSettings] = {}
    scenario_files: Paths = []

    sensitive: bool | None = None
    """Left out, it is true for any data that is not Synthea's, and for data that was built with it true."""
    allow_hosts: Annotated[list[Annotated[str, AfterValidator(_host)]], BeforeValidator(_listed)] = ["localhost"]
    include_records: bool = False

    suites: Names = ["ehr"]
    models: Models = {}
    approaches: Names = []
    judges: Models = {}
    questions: Paths = []
    """Only the questions of these files are asked. Those of `question_files` are asked beside the generated ones."""
    categories: Names = []
    question_ids: Names = []
    twins: bool = False
    """Whether the plain twins of the chosen questions are asked too."""
    sample: Count | None = None
    repeats: Count = 1
    until_decided: bool = False
    margin: Annotated[float, Field(ge=0, lt=1)] = 0.03
    """With `until_decided`, an approach is stopped once it cannot be better than the leader by more than this."""

    temperature: Amount | Literal["default"] = 0.0
    max_turns: Count = 20
    max_rows: Count = 100
    time_limit: Seconds = 300.0
    query_time_limit: Seconds = 30.0
    context_tokens: Count = 16_000
    prompts: dict[str, str] = {}
    servers: dict[ApproachName, ServerSettings] = {}
    agents: dict[ApproachName, AgentSettings] = {}

    assistant_model: ModelId | None = None
    embedding_models: Path | None = None
    document_templates: Path | None = None

    concurrency: Count = 8
    budget: Amount | None = None
    retries: Annotated[int, Field(ge=0)] = 5
    retry_delay: Amount = 1.0
    providers: dict[str, ProviderSettings] = {}
    backfill_cron: str = "0 2 * * *"
    probe_hours: Amount = 24.0
    claim_seconds: Seconds = 60.0
    ledger_url: SecretStr | None = None
    broker_url: SecretStr | None = None

    _in_file: dict[str, ModelSettings] = PrivateAttr(default_factory=dict)
    _own_in_file: set[str] = PrivateAttr(default_factory=set)

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.home, is_shared=bool(self.ledger_url or self.broker_url))

    @property
    def pg_dsn(self) -> str | None:
        return os.environ.get("PG_DSN") or None

    def model(self, name: str) -> ModelSettings:
        """A model's or a judge's table, also where a flag has chosen other models."""
        return self.models.get(name) or self.judges.get(name) or self._in_file.get(name) or ModelSettings()

    def names_model(self, name: str) -> bool:
        return name in (*self.models, *self.judges, *self._in_file, self.assistant_model)

    def in_file(self, name: str) -> bool:
        return name in self._in_file

    def servers_of(self, suite: str) -> dict[str, ServerSettings]:
        return {name: server for name, server in self.servers.items() if server.suite == suite}

    def is_argument(self, name: str) -> bool:
        """Whether an agent or a database was given to a function of the API, so that ehr.toml does not know it."""
        return name not in self._own_in_file

    def provider(self, name: str) -> ProviderSettings:
        return self.providers.get(name) or ProviderSettings()


_SECTIONS: dict[str, type[BaseModel]] = {
    "models": ModelSettings,
    "judges": ModelSettings,
    "providers": ProviderSettings,
    "servers": ServerSettings,
    "agents": AgentSettings,
    "databases": DatabaseSettings,
}


def config_path() -> Path:
    return Path(os.environ.get("EHR_CONFIG") or "ehr.toml").absolute()


def with_variables(text: str, setting: str) -> str:
    """The text with each ${NAME} replaced by that variable of the environment."""

    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise EhrError(f"{setting} names the variable {found[1]}, which is not set. Set it, or put it in .env.")
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def load_settings(**flags: object) -> Settings:
    """The settings with a command's flags on top. A flag that is None or empty was not given."""
    return _layered(flags, lambda name: f"--{_FLAG_NAMES.get(name.split('.')[0], name)}")


def settings_from_arguments(arguments: Mapping[str, object]) -> Settings:
    """The settings with the keyword arguments of a function of the API on top."""
    return _layered(arguments, lambda name: name)


def _layered(top: Mapping[str, object], place_on_top: Callable[[str], str]) -> Settings:
    """Naming a model in a later layer keeps that model's table from the file."""
    values = _read_file(config_path())
    in_file = _validate(values, lambda name: f"{config_path()}: {name}")
    given = {name: list(value) if isinstance(value, tuple) else value for name, value in top.items()}
    for layer, place in (
        (_read_environment(), lambda name: f"EHR_{name.split('.')[0].upper()}"),
        (given, place_on_top),
    ):
        layer = {name: value for name, value in layer.items() if _is_given(name, value)}
        parsed = _validate(layer, place)
        for section in ("models", "judges"):
            if section in layer:
                layer[section] = {
                    model: _model_table(model, values.get(section), layer.get("models"), values.get("models"))
                    | table.model_dump(exclude_unset=True)
                    for model, table in getattr(parsed, section).items()
                }
        for section in layer.keys() & {"agents", "databases"}:
            layer[section] = values.get(section, {}) | dict(getattr(parsed, section))
        values |= layer
    settings = Settings.model_validate(values)
    settings._in_file = in_file.judges | in_file.models
    settings._own_in_file = {*in_file.agents, *in_file.databases}
    return settings


_LISTS_OF_PATHS = {"questions", "question_files", "scenario_files", "term_files"}
_PATHS = {"home", "data", "sources", "embedding_models", "document_templates", *_LISTS_OF_PATHS}
_FLAG_NAMES = {
    "tiers": "tier",
    "models": "model",
    "approaches": "approach",
    "judges": "judge",
    "suites": "suite",
    "categories": "category",
    "question_ids": "question",
}


def _is_given(name: str, value: object) -> bool:
    """An empty value is one that was left out, except that an empty `allow_hosts` allows no host."""
    return value is not None if name == "allow_hosts" else value not in (None, [], {}, "")


def _model_table(model: str, *sections: Any) -> dict[str, Any]:
    """The model's table in the first section that has one. A judge with none is reached as the model of its id is."""
    tables = (section[model] for section in sections if isinstance(section, dict) and model in section)
    return next((dict(table) for table in tables), {})


def _read_file(path: Path) -> dict[str, Any]:
    if not path.exists() and not os.environ.get("EHR_CONFIG"):
        return {}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise EhrError(f"{path} is not valid TOML: {error}. Mend that line, and save the file as UTF-8.") from None
    except RecursionError:
        raise EhrError(f"{path} nests its brackets too deeply to be read. Flatten it.") from None
    values = {name.lower().replace("-", "_"): value for name, value in values.items()}
    for name in values.keys() & _PATHS:
        value = values[name]
        places = [
            path.parent / Path(str(item)).expanduser() for item in (value if isinstance(value, list) else [value])
        ]
        values[name] = places if name in _LISTS_OF_PATHS else places[0] if places else None
    return values


def _read_environment() -> dict[str, Any]:
    plural = {flag: name for name, flag in _FLAG_NAMES.items()}
    values = {}
    for variable, value in os.environ.items():
        name = variable.removeprefix("EHR_").lower()
        if not variable.startswith("EHR_") or name == "config":
            continue
        if (name := plural.get(name, name)) in Settings.model_fields:
            values[name] = value
        elif nearest := get_close_matches(name, Settings.model_fields, n=1, cutoff=0.85):
            raise EhrError(f"{variable} is not a setting. Did you mean EHR_{nearest[0].upper()}?")
    return values


def _validate(values: dict[str, Any], place: Callable[[str], str]) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as errors:
        error = errors.errors()[0]
        path = [str(part) for part in error["loc"] if not str(part).startswith(("constrained-", "literal[", "[key]"))]
        where = place(".".join(path))
        if error["type"] == "extra_forbidden":
            section = _SECTIONS.get(path[0], Settings) if len(path) > 1 else Settings
            raise EhrError(f"{where} is not a setting. {suggestion(path[-1], section.model_fields)}") from None
        if error["type"] == "missing":
            raise EhrError(f"{where} is missing. Add it.") from None
        if error["type"] == "string_pattern_mismatch" and path[-1] == "python":
            raise EhrError(f'{where} cannot be {error["input"]!r}. Write it like "module:function".') from None
        if error["type"] == "string_pattern_mismatch":
            pattern = error["ctx"]["pattern"]
            raise EhrError(
                f"{where}: {error['input']!r} cannot name a partition. Use a label like {pattern}."
            ) from None
        cause = error["msg"].removeprefix("Value error, ")
        is_private = path[0] in ("databases", "servers", "agents") and (len(path) < 3 or path[2] in ("url", "headers"))
        if is_private or (error["type"] == "value_error" and isinstance(error["input"], dict)):  # it may hold a key
            raise EhrError(f"{where}: {cause}.") from None
        raise EhrError(f"{where} cannot be {error['input']!r}: {cause}.") from None
