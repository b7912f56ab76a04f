"""What can be read of a model with no paid call: its endpoint and, from Ollama, its digest, window and abilities."""

from dataclasses import replace

from ehr_pipeline.models.faults import StoppedError
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.workspace.hosts import proxy_for


def observe(identity: Identity) -> Observed:
    observed = replace(identity.observed, endpoint=identity.endpoint)
    if identity.provider != "ollama":
        return observed
    import httpx

    from ehr_pipeline.models import network

    name = identity.litellm_id.partition("/")[2]
    url = identity.api_base or "http://localhost:11434"
    try:
        transport = httpx.HTTPTransport(verify=network.tls_context(), proxy=proxy_for(url))
        with httpx.Client(base_url=url, timeout=30, transport=transport) as ollama:
            listed = ollama.get("/api/tags").raise_for_status().json()["models"]
            weights = next((each["digest"] for each in listed if is_named(each["name"], identity)), None)
            if weights is None:
                raise StoppedError(
                    f"{identity.name} is stopped because Ollama has no such model: `ollama pull {name}`."
                )
            shown = ollama.post("/api/show", json={"model": name}).raise_for_status().json()
    except (httpx.HTTPError, ValueError, KeyError) as error:
        if refusal := network.untrusted_certificate(error):
            raise StoppedError(f"{identity.name} is stopped because {refusal}.") from None
        raise StoppedError(
            f"{identity.name} is stopped because Ollama does not answer: start `ollama serve`, or set OLLAMA_API_BASE."
        ) from None
    windows = (size for key, size in shown.get("model_info", {}).items() if key.endswith(".context_length"))
    return replace(
        observed,
        digest=weights,
        remote_host=shown.get("remote_host") or None,
        window=next(windows, 8192),
        native_tools="tools" in shown.get("capabilities", ["tools"]),
    )


def is_named(in_ollama: str, identity: Identity) -> bool:
    """Whether this is Ollama's name for the model."""
    name = identity.litellm_id.partition("/")[2].lower()
    return in_ollama.lower() in (name, f"{name}:latest")
