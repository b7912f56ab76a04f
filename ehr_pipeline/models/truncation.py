"""Noticing that a server dropped messages to fit its window, as Ollama's `/v1` does without a word."""

from contextlib import suppress

from ehr_pipeline.models import destination
from ehr_pipeline.models.completion import Completion
from ehr_pipeline.models.faults import ProviderError
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.observe import is_named
from ehr_pipeline.models.request import Body
from ehr_pipeline.models.window import fewest_tokens, prompt_tokens, request_tokens

_SMALLEST_WINDOW = 2048


async def check(identity: Identity, guard: Guard, request: Body, completion: Completion) -> None:
    """Raise ProviderError if the server's count of the prompt's tokens shows that it may not have read them all."""
    read, messages = completion.tokens_read, request["messages"]
    if not read or identity.provider == "ollama" or request_tokens(request) <= _SMALLEST_WINDOW:
        return  # Ollama's own API is told the window, to which we cut the prompt ourselves
    texts = [message["content"] or "" for message in messages]
    if completion.is_from_ollama:
        fewest = fewest_tokens(
            "\n".join(texts + [each["function"]["description"] for each in request.get("tools", ())])
        )
        # A short message is lost unseen by that measure. But one is dropped only if it did not fit beside the rest.
        longest = max((prompt_tokens([each]) for each in messages if each["role"] != "system"), default=0)
        window = await _ollamas_window(identity, guard)
        is_short = read < fewest or bool(window and min(request_tokens(request), read + longest) > window)
    else:  # other servers may leave the tools out of their count, or give a made-up one
        is_short = _SMALLEST_WINDOW // 2 <= read < fewest_tokens("\n".join(texts))
    if is_short:
        raise ProviderError(
            f"the server read only {read} tokens, and seems to drop messages to fit its window: raise that "
            "(OLLAMA_CONTEXT_LENGTH in Ollama), and set the model's context_window to it"
        )


async def _ollamas_window(identity: Identity, guard: Guard) -> int | None:
    """Return the window with which the model is loaded, or None where a gateway or an old Ollama does not tell."""
    import httpx

    from ehr_pipeline.models import network

    url = httpx.URL(f"{(destination.base_url(identity) or '').rstrip('/')}/").join("../api/ps")
    with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
        loaded = (await network.client(guard, identity.name).get(url, timeout=10)).json()["models"]
        return [int(each["context_length"]) for each in loaded if is_named(each["name"], identity)].pop()
    return None
