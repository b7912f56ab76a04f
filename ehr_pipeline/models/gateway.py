"""LiteLLM and what its table says of a model. Only this module imports it, and only for a model that needs it."""

import json
import logging
import os
import re
import warnings
from functools import cache
from statistics import median
from types import ModuleType
from typing import Any

from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.price_table import shipped_row

_LOCAL_TABLES = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")


def is_direct(identity: Identity) -> bool:
    """The rule for the transport: `openai/NAME` with an `api_base` goes directly, unless LiteLLM knows the name."""
    name = identity.litellm_id
    is_known = name.startswith("openai/responses/") or _may_be_listed(name)
    return name.startswith("openai/") and bool(identity.api_base) and not is_known


def prepare(identity: Identity) -> None:
    """Import what this model's requests need, which takes too long for an event loop."""
    if not is_direct(identity):
        load()


def load() -> ModuleType:
    """LiteLLM, with its downloads, telemetry and printing off. It reads some of these variables at every request."""
    for table in _LOCAL_TABLES:
        os.environ.setdefault(f"LITELLM_LOCAL_{table}", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # or it reads a .env file from some folder above it
    return _imported()


@cache
def _imported() -> ModuleType:
    import litellm

    litellm.telemetry = False
    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    warnings.filterwarnings("ignore", message="Items? .* on TypedDict class .* `ReadOnly` qualifier")
    return litellm


def _may_be_listed(litellm_id: str) -> bool:
    """False where LiteLLM's table is known not to have this OpenAI-compatible model, without importing LiteLLM."""
    is_downloaded = os.environ.get("LITELLM_LOCAL_MODEL_COST_MAP", "True").lower() != "true"
    if is_downloaded or not litellm_id.startswith("openai/"):
        return True
    return bool(shipped_row(litellm_id))


@cache
def listing(litellm_id: str) -> dict[str, Any]:
    """The model's row of LiteLLM's price table, or nothing."""
    if not _may_be_listed(litellm_id):
        return {}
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
    return listed_price(identity.litellm_id, input_tokens, output_tokens)


def listed_price(litellm_id: str, input_tokens: int, output_tokens: int) -> float | None:
    """The price by LiteLLM's table alone, with no discount for a cached prompt."""
    row = listing(litellm_id)
    return _price_in(row, input_tokens, output_tokens) if "input_cost_per_token" in row else None


def likely_price(identity: Identity, input_tokens: int, output_tokens: int) -> float | None:
    """For an estimate only: where the price is not listed, the median of other hosts' prices for the same model."""
    if (known := price(identity, input_tokens, output_tokens)) is not None or identity.api_base:
        return known

    def bare(litellm_id: str) -> str:
        return re.sub(r"[\W_]", "", litellm_id.rpartition("/")[2].lower())

    rows = [row for name, row in load().model_cost.items() if bare(name) == bare(identity.litellm_id)]
    prices = [_price_in(row, input_tokens, output_tokens) for row in rows if "input_cost_per_token" in row]
    return median(prices) if prices else None


def _price_in(row: dict[str, Any], input_tokens: int, output_tokens: int) -> float:
    return input_tokens * row["input_cost_per_token"] + output_tokens * row.get("output_cost_per_token", 0)


def may_use_responses_api(litellm_id: str) -> bool:
    """Whether LiteLLM, or a router behind it, may send this model's requests to OpenAI's Responses API."""
    return listing(litellm_id).get("mode") == "responses" or bool(re.search(r"gpt-(?!oss)|responses/", litellm_id))


def takes_temperature(identity: Identity) -> bool:
    """False where LiteLLM's table has it refuse or drop the temperature, given the model's other options."""
    if identity.provider == "ollama":  # it always takes one, and LiteLLM would ask the server about the model
        return True
    return is_direct(identity) or _passes_temperature(identity.litellm_id, json.dumps(identity.sampling(), default=str))


@cache
def _passes_temperature(litellm_id: str, sampling_json: str) -> bool:
    litellm = load()
    sampling = json.loads(sampling_json)
    without = {name: value for name, value in sampling.items() if name != "temperature"}
    try:
        model, provider, _, _ = litellm.get_llm_provider(litellm_id)
        plain = litellm.get_optional_params(model, custom_llm_provider=provider, **without)
    except Exception:  # the request itself will say what is wrong
        return True
    try:
        return bool(litellm.get_optional_params(model, custom_llm_provider=provider, **sampling) != plain)
    except litellm.UnsupportedParamsError:
        return False
