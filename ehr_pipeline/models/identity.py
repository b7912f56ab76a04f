"""All that makes a model the same model from one run to the next. Nothing here calls it or imports LiteLLM."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from ehr_pipeline.models import prompted
from ehr_pipeline.models.price_table import shipped_row
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import ModelSettings

OLLAMA_WINDOW = 32_768
"""The most that Ollama is asked for unless `context_window` says more: it sets aside memory for all of it."""
_GEMINI_3_OR_LATER = re.compile(r"gemini-([3-9]|(pro|flash|flash-lite)-latest)")


@dataclass(frozen=True)
class Observed:
    """What was last seen of a model. The ledger keeps it, so that `ehr status` needs no network and no variables."""

    endpoint: str | None = None
    digest: str | None = None
    window: int | None = None
    native_tools: bool = True
    remote_host: str | None = None
    """Where Ollama passes this model's requests on to, if it does not run the model itself."""
    version: str | None = None
    """What the provider reported when it was last probed."""
    first_version: str | None = None
    """What it reported before any change. Only a departure from this is part of a cell's key."""
    probed: float = 0.0


@dataclass(frozen=True)
class Identity:
    name: str
    settings: ModelSettings
    temperature: float | str
    observed: Observed
    is_temperature_chosen: bool = False
    """Whether the user set `temperature` for all models. If not, it is only our default."""

    def __post_init__(self) -> None:
        if secret := next((key for key in self.settings.options if key.endswith(("_key", "_token", "headers"))), None):
            raise EhrError(f"{self.name}: {secret} cannot be an option. Name the key's variable in api_key_env.")

    @cached_property
    def litellm_id(self) -> str:
        """LiteLLM's `ollama/` route flattens the chat into one prompt and has no tools, so the chat route is used."""
        model = self.settings.model or self.name
        return model.replace("ollama/", "ollama_chat/", 1) if model.startswith("ollama/") else model

    @cached_property
    def provider(self) -> str:
        prefix, slash, _ = self.litellm_id.partition("/")
        if not slash:
            return "anthropic" if prefix.startswith("claude") else "openai"
        return prefix.removesuffix("_chat")

    @property
    def api_base(self) -> str | None:
        return self.settings.api_base or next(iter(self.bases_in_environment), None)

    @property
    def bases_in_environment(self) -> list[str]:
        variables = (f"{self.provider.upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
        return list(filter(None, map(os.environ.get, variables)))

    @property
    def endpoint(self) -> str | None:
        """`api_base` without the parts of a URL that can hold a secret."""
        if not self.api_base:
            return None
        url = urlsplit(self.api_base)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"

    @property
    def window(self) -> int | None:
        seen = self.observed.window
        return self.settings.context_window or (min(seen, OLLAMA_WINDOW) if seen else None)

    @property
    def revision(self) -> str:
        """What the report and `ehr compare` call this version of the model."""
        return self.settings.revision or (self.observed.digest or "")[:12] or self.observed.version or ""

    @property
    def insists_on_temperature(self) -> bool:
        """A temperature that the user set is never left out to please a provider."""
        own = self.settings
        return self.is_temperature_chosen or own.temperature is not None or "temperature" in own.options

    def sampling(self) -> dict[str, Any]:
        """The arguments that are asked for, which are in a cell's key. A default temperature may yet be left out."""
        temperature = self.temperature if self.settings.temperature is None else self.settings.temperature
        chosen = {"temperature": temperature, "max_tokens": self.settings.max_tokens} | self.settings.options
        if self._loops_when_cold and not self.insists_on_temperature:
            del chosen["temperature"]
        if self.window and chosen["max_tokens"]:  # a reply cannot take the whole window
            chosen["max_tokens"] = min(chosen["max_tokens"], self.window - 1)
        return {name: value for name, value in chosen.items() if value not in (None, "default")}

    @property
    def _loops_when_cold(self) -> bool:
        """Gemini 3 can loop below its own temperature. The later models that ignore one are never sent ours anyway."""
        is_gemini_3 = bool(_GEMINI_3_OR_LATER.search(self.litellm_id))
        return is_gemini_3 and shipped_row(self.litellm_id).get("supports_sampling_params", True)

    def parts(self) -> dict[str, str]:
        """The model's share of a cell's key, by name so that `ehr status` can say which changed."""
        has_changed = self.observed.version != self.observed.first_version
        parts = keys.model_parts(
            model=self.litellm_id,
            revision=self.settings.revision,
            sampling=(self.sampling(), self.window, self.settings.tool_mode, self.settings.repair),
            endpoint=self.endpoint or self.observed.endpoint,
            weights=self.observed.digest,
            version=self.observed.version if has_changed else None,
        )
        return parts | keys.tool_prompt_parts(prompted.PROMPTS)
