"""Settings: `ehr.toml` in the working folder, then `EHR_*` variables, then flags. The later one wins."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
)

from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.settings.tables import (
    AgentSettings,
    Amount,
    ApproachName,
    Count,
    DatabaseSettings,
    ModelId,
    Models,
    ModelSettings,
    Names,
    Paths,
    ProviderSettings,
    Requirements,
    Seconds,
    Section,
    ServerSettings,
    SuiteName,
    TierSize,
    VariantSettings,
    listed,
    valid_host,
    valid_time_zone,
)

INPUTS = {"data", "date_order", "time_zone", "tiers", "seed", "question_files", "sources", "split", "scenario_files"}
"""The settings that name what a build reads. The workspace remembers them."""


class Settings(BaseModel):
    """Every setting, once the layers are merged. docs/settings.md describes each one."""

    model_config = Section.model_config

    home: Path = Path(".ehr")
    data: Path | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    time_zone: Annotated[str, AfterValidator(valid_time_zone)] | None = None
    """The chart's time zone, for an export that was written in UTC."""
    tiers: Annotated[list[TierSize], BeforeValidator(listed)] = []
    seed: int | None = None
    question_files: Paths = []
    term_files: Paths = []
    sources: Path | None = None
    split: Literal["valid", "test", "train"] | None = None
    """Which of EHRSQL's splits is asked. Left out, it is the last one used, or else valid."""
    databases: dict[SuiteName, DatabaseSettings] = {}
    scenario_files: Paths = []

    sensitive: bool | None = None
    """Whether the records are real. Left out, it is true unless they are Synthea's and were never marked as real."""
    allow_hosts: Annotated[list[Annotated[str, AfterValidator(valid_host)]], BeforeValidator(listed)] = ["localhost"]
    include_records: bool = False

    suites: Names = ["ehr"]
    models: Models = {}
    approaches: Names = []
    judges: Models = {}
    teachers: Models = {}
    """The tables of models that only write notes for `ehr tune`."""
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
    """How much accuracy the choice may give up for a cheaper contestant."""
    require: Requirements = Requirements()

    temperature: Amount | Literal["default"] = 0.0
    max_turns: Count = 20
    max_rows: Count = 100
    time_limit: Seconds = 300.0
    query_time_limit: Seconds = 30.0
    context_tokens: Count = 16_000
    prompts: dict[str, str] = {}
    variants: dict[ApproachName, VariantSettings] = {}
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

    _file: "Settings | None" = PrivateAttr(default=None)

    @property
    def of_file(self) -> "Settings":
        """The settings of ehr.toml alone."""
        return self._file or self

    @property
    def _in_file(self) -> dict[str, ModelSettings]:
        return self.of_file.teachers | self.of_file.judges | self.of_file.models

    def inputs_digest(self) -> str:
        """A hash of the settings that name a build's inputs."""
        return digest(self.model_dump(mode="json", include=INPUTS))

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.home, is_shared=bool(self.ledger_url or self.broker_url))

    @property
    def pg_dsn(self) -> str | None:
        return os.environ.get("PG_DSN") or None

    def model(self, name: str) -> ModelSettings:
        """A model's, a judge's or a teacher's table, also where a flag has chosen other models."""
        tables = (self.models, self.judges, self.teachers, self._in_file)
        return next((each[name] for each in tables if name in each), ModelSettings())

    def in_file(self, name: str) -> bool:
        """Whether ehr.toml names this model or judge."""
        return name in self._in_file

    def servers_of(self, suite: str) -> dict[str, ServerSettings]:
        return {name: server for name, server in self.servers.items() if server.suite == suite}

    def is_argument(self, name: str) -> bool:
        """Whether an agent or a database was given to a function of the API, so that ehr.toml does not know it."""
        return name not in (*self.of_file.agents, *self.of_file.databases)

    def provider(self, name: str) -> ProviderSettings:
        return self.providers.get(name) or ProviderSettings()


_SECTIONS: dict[str, type[BaseModel]] = {
    "models": ModelSettings,
    "judges": ModelSettings,
    "teachers": ModelSettings,
    "providers": ProviderSettings,
    "variants": VariantSettings,
    "require": Requirements,
    "servers": ServerSettings,
    "agents": AgentSettings,
    "databases": DatabaseSettings,
}


def config_path() -> Path:
    """Where ehr.toml is, or would be: in the working folder, unless EHR_CONFIG names a file."""
    return Path(os.environ.get("EHR_CONFIG") or "ehr.toml").absolute()


def variant_path(name: str) -> Path:
    """The file that stands for the table `[variants.NAME]`, as `ehr tune` writes it."""
    return config_path().parent / "variants" / f"{name}.toml"


def with_variables(text: str, setting: str) -> str:
    """The text with each ${NAME} replaced by that variable of the environment."""

    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise EhrError(f"{setting} names the variable {found[1]}, which is not set. Set it, or put it in .env.")
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def load_settings(**flags: object) -> Settings:
    """The settings with a command's flags on top. A flag that is None or empty was not given."""
    return _layered(flags, _flag_of)


def _flag_of(setting: str) -> str:
    """The flag by which the command line gives this setting."""
    name = setting.split(".")[0]
    return "--model" if name == "assistant_model" else f"--{_FLAG_NAMES.get(name, name).replace('_', '-')}"


def settings_from_arguments(arguments: Mapping[str, object]) -> Settings:
    """The settings with the keyword arguments of a function of the API on top."""
    return _layered(arguments, lambda name: name)


def _layered(top: Mapping[str, object], place_on_top: Callable[[str], str]) -> Settings:
    """The settings of the file, the environment and `top`, merged in that order.

    `place_on_top` says how an error names a setting of `top`. A model that is named in a later layer keeps its table
    from the file.
    """
    values = _read_file(config_path())
    in_file = _validate(values, lambda name: f"{config_path()}: {name}")
    if tuned := _read_variants(in_file):
        values["variants"] = in_file.variants | tuned
        in_file = in_file.model_copy(update={"variants": values["variants"]})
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
        for section in layer.keys() & {"agents", "databases", "variants"}:
            layer[section] = values.get(section, {}) | dict(getattr(parsed, section))
        values |= layer
    settings = Settings.model_validate(values)
    settings._file = in_file
    return settings


_LISTS_OF_PATHS = {"questions", "question_files", "scenario_files", "term_files"}
_PATHS = {"home", "data", "sources", "embedding_models", "document_templates", *_LISTS_OF_PATHS}
_TYPE_NAMES = ("constrained-", "literal[", "list[", "[key]")
"""How the parts of a pydantic error's location begin that name a type and not a setting."""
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
    """Whether a layer sets this value. An empty one was left out, except that an empty `allow_hosts` allows no host."""
    return value is not None if name == "allow_hosts" else value not in (None, [], {}, "")


def _model_table(model: str, *sections: Any) -> dict[str, Any]:
    """The model's table in the first section that has one. A judge with none is reached as the model of its id is."""
    tables = (section[model] for section in sections if isinstance(section, dict) and model in section)
    return next((dict(table) for table in tables), {})


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise EhrError(f"{path} is not valid TOML: {error}. Mend that line, and save the file as UTF-8.") from None
    except RecursionError:
        raise EhrError(f"{path} nests its brackets too deeply to be read. Flatten it.") from None


def _read_variants(in_file: Settings) -> dict[str, VariantSettings]:
    """The variants that have files of their own."""
    found: dict[str, VariantSettings] = {}
    for path in sorted(variant_path("").parent.glob("[!.]*.toml")):
        if path.stem in in_file.variants:
            raise EhrError(f"{path} and ehr.toml both have a variant {path.stem}. Rename one.")
        found |= _validate({"variants": {path.stem: _read_toml(path)}}, partial("{}: {}".format, path)).variants
    return found


def _read_file(path: Path) -> dict[str, Any]:
    if not path.exists() and not os.environ.get("EHR_CONFIG"):
        return {}
    values = {name.lower().replace("-", "_"): value for name, value in _read_toml(path).items()}
    for name in values.keys() & _PATHS:
        value = values[name]
        places = [
            path.parent / Path(str(item)).expanduser() for item in (value if isinstance(value, list) else [value])
        ]
        values[name] = places if name in _LISTS_OF_PATHS else next(iter(places), None)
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
    """One layer as settings. An error names the first wrong value by its `place`: a file, a variable or a flag."""
    try:
        return Settings.model_validate(values)
    except ValidationError as errors:
        error = errors.errors()[0]
        path = [str(part) for part in error["loc"] if not str(part).startswith(_TYPE_NAMES)]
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
