"""Where a model's requests go and with which key, worked out from the settings and the environment."""

import os
import re
from contextlib import suppress

from ehr_pipeline.models.faults import StoppedError
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.workspace.hosts import Host

NO_KEY = "none"
"""What is sent in place of a key. With nothing at all, LiteLLM would look one up in the environment."""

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
_AZURE = r"[\w.-]+\.(openai|cognitiveservices|services\.ai|models\.ai)\.azure\.(com|us)"
_OTHER_HOSTS = {
    "azure": _AZURE,
    "azure_ai": _AZURE,
    "bedrock": r"([\w-]+\.)?bedrock-runtime(-fips)?\.[a-z]{2}(-[a-z]+)+-\d\.(vpce\.)?amazonaws\.com",
    "ollama": r"ollama\.com",
    "openai": r"\w+\.api\.openai\.com",
    "together_ai": r"api\.together\.xyz",
    "vertex_ai": r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com",
}
"""A provider's own hosts besides its usual one."""
_OTHER_ROUTES = {"fallbacks", "context_window_fallback_dict", "model_list", "custom_llm_provider"}
"""Options with which LiteLLM may choose another provider than the model's id names."""
_HOSTED_BESIDE_BEDROCK = re.compile(r"bedrock/(claude_platform|mantle)/")
_KNOWN_WITHOUT_PROVIDER = re.compile(r"claude|gpt-|chatgpt-|o\d")


def destinations(identity: Identity) -> list[str]:
    """The URL that is sent a model's prompts, and then any to which that passes them on. Empty if it is not known."""
    options = identity.settings.options
    url = base_url(identity) or _usual_url(identity)
    if not url or options.keys() & _OTHER_ROUTES:
        return []
    if identity.observed.remote_host:
        return [str(url), identity.observed.remote_host]
    is_in_ollamas_cloud = identity.litellm_id.lower().endswith((":cloud", "-cloud"))
    return [str(url), _OLLAMA_CLOUD] if is_in_ollamas_cloud else [str(url)]


def base_url(identity: Identity) -> str | None:
    """Return the address that the user gave the model, if any."""
    options = identity.settings.options
    return options.get("base_url") or identity.api_base or options.get("api_base")


def api_key(identity: Identity) -> str | None:
    """Return the key to send, or None where it is the provider's usual one from the environment.

    That goes only to the provider's own hosts, or to the base that the environment gives beside it.
    """
    if variable := identity.settings.api_key_env:
        if not (key := os.environ.get(variable, "").strip()):
            raise StoppedError(f"{identity.name} is stopped because {variable} is not set: put its API key there.")
        return key
    base = base_url(identity)
    if base and not _may_have_the_usual_key(identity, base):
        return NO_KEY
    return (os.environ.get("OPENAI_API_KEY") or NO_KEY) if base and identity.provider == "openai" else None


def _may_have_the_usual_key(identity: Identity, base: str) -> bool:
    provider = identity.provider
    with suppress(ValueError):
        host = Host.parse(base)
        if host in map(Host.parse, filter(None, [*identity.bases_in_environment, _USUAL_URLS.get(provider)])):
            return True
        is_own = provider in _OTHER_HOSTS and re.fullmatch(_OTHER_HOSTS[provider], host.name)
        return bool(is_own) and base.startswith("https://")
    return False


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
