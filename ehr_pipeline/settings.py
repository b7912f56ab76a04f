"""Settings: `ehr.toml` in the working folder, then `EHR_*` variables, then flags. The later one wins."""

import os
import tomllib
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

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


Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
Names = Annotated[list[str], BeforeValidator(_listed)]
TierSize = Annotated[int | str, BeforeValidator(_tier)]
ModelId = Annotated[str, StringConstraints(pattern=r"^[\w./:@+=~-]+$")]  # what a Dagster partition key can hold
ApproachName = Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]
ToolMode = Literal["native", "prompt", "constrained"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelSettings(_Section):
    model: str | None = None
    """The LiteLLM id, where the table's name is only a label."""
    revision: Annotated[str, Field(coerce_numbers_to_str=True)] = ""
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


class ServerSettings(_Section):
    command: list[str] = []
    url: str | None = None
    """Of a server that speaks streamable HTTP, in place of a command."""
    env: dict[str, str] = {}
    pass_env: Names = []
    revision: Annotated[str, Field(coerce_numbers_to_str=True)] = ""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give a server either a command or a url")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("its url must begin with http:// or https://")
        return self


Models = Annotated[dict[ModelId, ModelSettings], BeforeValidator(_by_id)]


class Settings(_Section):
    home: Path = Path(".ehr")
    data: Path | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    tiers: Annotated[list[TierSize], BeforeValidator(_listed)] = []
    seed: int | None = None
    question_files: Annotated[list[Path], BeforeValidator(_listed)] = []
    term_files: Annotated[list[Path], BeforeValidator(_listed)] = []
    sources: Path | None = None
    scenario_files: Annotated[list[Path], BeforeValidator(_listed)] = []

    sensitive: bool | None = None
    """Left out, it is true for any data that is not Synthea's, and for data that was built with it true."""
    allow_hosts: Annotated[list[Annotated[str, AfterValidator(_host)]], BeforeValidator(_listed)] = ["localhost"]
    include_records: bool = False

    suites: Names = ["ehr"]
    models: Models = {}
    approaches: Names = []
    judges: Models = {}
    questions: Annotated[list[Path], BeforeValidator(_listed)] = []
    """Only the questions of these files are asked. Those of `question_files` are asked beside the generated ones."""
    categories: Names = []
    question_ids: Names = []
    twins: bool = False
    """Whether the plain twins of the chosen questions are asked too."""
    sample: Count | None = None
    repeats: Count = 1

    temperature: Amount | Literal["default"] = 0.0
    max_turns: Count = 20
    max_rows: Count = 100
    time_limit: Seconds = 300.0
    query_time_limit: Seconds = 30.0
    context_tokens: Count = 16_000
    prompts: dict[str, str] = {}
    servers: dict[ApproachName, ServerSettings] = {}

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

    def provider(self, name: str) -> ProviderSettings:
        return self.providers.get(name) or ProviderSettings()


_SECTIONS: dict[str, type[BaseModel]] = {
    "models": ModelSettings,
    "judges": ModelSettings,
    "providers": ProviderSettings,
    "servers": ServerSettings,
}


def config_path() -> Path:
    return Path(os.environ.get("EHR_CONFIG") or "ehr.toml").absolute()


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
        values |= layer
    settings = Settings.model_validate(values)
    settings._in_file = in_file.judges | in_file.models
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
        if error["type"] == "string_pattern_mismatch":
            pattern = get_args(ModelId if path[0] != "servers" else ApproachName)[1].pattern
            raise EhrError(
                f"{where}: {error['input']!r} cannot name a partition. Use a label like {pattern}."
            ) from None
        if error["type"] == "value_error" and isinstance(error["input"], dict):  # a whole table, which may hold a key
            raise EhrError(f"{where}: {error['msg'].removeprefix('Value error, ')}.") from None
        raise EhrError(f"{where} cannot be {error['input']!r}: {error['msg'].removeprefix('Value error, ')}.") from None
