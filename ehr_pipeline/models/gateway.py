"""One request through LiteLLM. This is the only module that imports it, and only when a model is first used."""

import logging
import os
import re
import warnings
from dataclasses import dataclass
from functools import cache
from statistics import median
from types import ModuleType
from typing import Any

from ehr_pipeline.models.faults import StoppedError, TransientError, classify
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.reply import Message

_LOCAL_TABLES = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")


@dataclass(frozen=True)
class Completion:
    message: Message
    finish_reason: str | None
    input_tokens: int
    output_tokens: int
    cost: float | None
    version: str | None


@cache
def load() -> ModuleType:
    """Import LiteLLM, which takes seconds, with its downloads, telemetry and printing off."""
    for table in _LOCAL_TABLES:
        os.environ.setdefault(f"LITELLM_LOCAL_{table}", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # or it reads a .env file from some folder above it
    import litellm

    litellm.telemetry = False
    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    return litellm


@cache
def listing(litellm_id: str) -> dict[str, Any]:
    """The model's row of LiteLLM's price table, or nothing."""
    table = load().model_cost
    provider, _, bare = litellm_id.partition("/")
    row = table.get(litellm_id) or table.get(bare) or {}
    return row if litellm_id in table or row.get("litellm_provider") == provider else {}


def price(identity: Identity, input_tokens: int, output_tokens: int) -> float | None:
    """From the user's prices, or else LiteLLM's. A model in one's own Ollama is free."""
    own = identity.settings
    if own.input_price is not None and own.output_price is not None:
        return (input_tokens * own.input_price + output_tokens * own.output_price) / 1e6
    if identity.provider == "ollama":
        return 0.0
    row = listing(identity.litellm_id)
    return _listed_price(row, input_tokens, output_tokens) if "input_cost_per_token" in row else None


def likely_price(identity: Identity, input_tokens: int, output_tokens: int) -> float | None:
    """For an estimate only: where the price is not listed, the median of other hosts' prices for the same model."""
    if (known := price(identity, input_tokens, output_tokens)) is not None or identity.api_base:
        return known

    def bare(litellm_id: str) -> str:
        return re.sub(r"[\W_]", "", litellm_id.rpartition("/")[2].lower())

    rows = [row for name, row in load().model_cost.items() if bare(name) == bare(identity.litellm_id)]
    prices = [_listed_price(row, input_tokens, output_tokens) for row in rows if "input_cost_per_token" in row]
    return median(prices) if prices else None


def _listed_price(row: dict[str, Any], input_tokens: int, output_tokens: int) -> float:
    return input_tokens * row["input_cost_per_token"] + output_tokens * row.get("output_cost_per_token", 0)


async def complete(identity: Identity, request: dict[str, Any], seconds: float) -> Completion:
    """Raises what `faults.classify` makes of a failure. Retries are the caller's."""
    arguments = identity.sampling() | request | _connection(identity)
    if identity.provider == "ollama":
        arguments["num_ctx"] = identity.window
    if "claude" in identity.litellm_id:  # other providers cache a repeated prefix unasked
        arguments["cache_control_injection_points"] = [
            {"location": "message", "role": "system"},
            {"location": "message", "index": -1},
        ]
    try:
        response = await load().acompletion(
            model=identity.litellm_id, timeout=seconds, max_retries=0, num_retries=0, **arguments
        )
    except Exception as error:
        headers = getattr(error, "litellm_response_headers", None) or getattr(
            getattr(error, "response", None), "headers", {}
        )
        text = (
            str(error).replace(arguments["api_key"], "[redacted]")
            if len(arguments.get("api_key", "")) > 7
            else str(error)
        )
        raise classify(identity.name, getattr(error, "status_code", 500), text, headers) from None
    if not response.choices:
        raise TransientError("the reply has no choices")
    choice, usage = response.choices[0], response.usage
    return Completion(
        choice.message.model_dump(exclude_none=True),
        choice.finish_reason,
        usage.prompt_tokens,
        usage.completion_tokens,
        _cost(identity, response),
        response.model,
    )


def _connection(identity: Identity) -> dict[str, Any]:
    connection = {"api_base": identity.api_base} if identity.api_base else {}
    if variable := identity.settings.api_key_env:
        if not os.environ.get(variable):
            raise StoppedError(f"{identity.name} is stopped because {variable} is not set: put its API key there.")
        connection["api_key"] = os.environ[variable]
    elif identity.api_base and identity.provider == "openai" and not os.environ.get("OPENAI_API_KEY"):
        connection["api_key"] = "none"  # a local server needs none, but the client insists on one
    return connection


def _cost(identity: Identity, response: Any) -> float | None:
    """The provider's own figure wins. LiteLLM's knows cache discounts, but can be 0 for a model it does not know."""
    usage = response.usage
    if isinstance(reported := getattr(usage, "cost", None), int | float) and reported >= 0:
        return float(reported)
    if identity.settings.input_price is None and (computed := response._hidden_params.get("response_cost")):
        return float(computed)
    return price(identity, usage.prompt_tokens, usage.completion_tokens) if usage.total_tokens else None
