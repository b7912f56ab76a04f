"""Where LiteLLM will send a model's requests, worked out from the settings and the environment with no request."""

import os
import re

from ehr_pipeline.models.identity import Identity

_USUAL_URLS = {
    "anthropic": "https://api.anthropic.com",
    "cerebras": "https://api.cerebras.ai",
    "deepseek": "https://api.deepseek.com",
    "fireworks_ai": "https://api.fireworks.ai",
    "gemini": "https://generativelanguage.googleapis.com",
    "groq": "https://api.groq.com",
    "mistral": "https://api.mistral.ai",
    "ollama": "http://localhost:11434",
    "openai": "https://api.openai.com",
    "openrouter": "https://openrouter.ai",
    "together_ai": "https://api.together.ai",
    "xai": "https://api.x.ai",
}
_OLLAMA_CLOUD = "https://ollama.com"
_OTHER_ROUTES = {"fallbacks", "context_window_fallback_dict", "model_list", "custom_llm_provider"}
"""Options with which LiteLLM may choose another provider than the model's id names."""
_HOSTED_BESIDE_BEDROCK = re.compile(r"bedrock/(claude_platform|mantle)/")
_KNOWN_WITHOUT_PROVIDER = re.compile(r"claude|gpt-|chatgpt-|o\d")


def destinations(identity: Identity) -> list[str]:
    """The URL that is sent a model's prompts, and then any to which that passes them on. Empty if it is not known."""
    options = identity.settings.options
    url = options.get("base_url") or identity.api_base or options.get("api_base") or _usual_url(identity)
    if not url or options.keys() & _OTHER_ROUTES:
        return []
    if identity.observed.remote_host:
        return [str(url), identity.observed.remote_host]
    is_in_ollamas_cloud = identity.litellm_id.lower().endswith((":cloud", "-cloud"))
    return [str(url), _OLLAMA_CLOUD] if is_in_ollamas_cloud else [str(url)]


def _usual_url(identity: Identity) -> str | None:
    if "/" not in identity.litellm_id and not _KNOWN_WITHOUT_PROVIDER.match(identity.litellm_id):
        return None
    if identity.provider == "bedrock":
        return None if _HOSTED_BESIDE_BEDROCK.match(identity.litellm_id) else _bedrock_url(identity)
    if identity.provider == "vertex_ai":
        return _vertex_url(identity)
    return _USUAL_URLS.get(identity.provider)


def _bedrock_url(identity: Identity) -> str | None:
    """A region that only AWS's own files name is not known here."""
    if endpoint := _given(identity, "aws_bedrock_runtime_endpoint", "AWS_BEDROCK_RUNTIME_ENDPOINT"):
        return endpoint
    in_id = re.search(r"[:/]([a-z]{2}(?:-[a-z]+)+-\d)[:/]", identity.litellm_id)
    region = _given(identity, "aws_region_name") or (in_id and in_id[1])
    region = region or _given(identity, "", "AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION")
    return f"https://bedrock-runtime.{region}.amazonaws.com" if region else None


def _vertex_url(identity: Identity) -> str | None:
    location = _given(identity, "vertex_location", "VERTEXAI_LOCATION", "VERTEX_LOCATION")
    if not location:
        return None
    if location == "global":
        return "https://aiplatform.googleapis.com"
    if "-" in location:
        return f"https://{location}-aiplatform.googleapis.com"
    return f"https://aiplatform.{location}.rep.googleapis.com"


def _given(identity: Identity, option: str, *variables: str) -> str | None:
    """The model's option, or else the first of these variables that is set."""
    return identity.settings.options.get(option) or next(filter(None, map(os.environ.get, variables)), None)
