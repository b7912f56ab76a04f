"""Whose doing a failed call is, and so what happens next."""

import os
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from ehr_pipeline.errors import OutstandingError


class StoppedError(OutstandingError):
    """No further call to this model can work, or may be paid for. Its remaining cells stay as they are."""


class ProviderError(Exception):
    """The provider's doing. The cell is in error and the next run tries it again."""


class TransientError(ProviderError):
    """Worth another try now."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnsupportedError(ProviderError):
    """The endpoint refuses native tools or a reply schema, so a plainer request may work."""


class ContestantError(Exception):
    """The contestant's doing. The cell has failed and scores 0."""


class TooLongError(ContestantError):
    """The prompt is over the model's window."""


_CREDIT = re.compile(
    r"insufficient[_ ](quota|credit|balance|funds)|exceeded your current quota|credit balance|billing[_ ]error"
    r"|billing hard limit|(specified|enforced) (api |workspace api )?(usage|spend) limit|spend_limit_reached",
    re.IGNORECASE,
)
_NO_KEY = re.compile(
    r"missing credentials|missing \w+ api key|api[_ ]key client option|api key not valid", re.IGNORECASE
)
_NO_MODEL = re.compile(
    r"model_not_found|not a valid model|invalid model|unknown model|provider not provided"
    r"|model\W.{0,120}?(not found|does not exist)",
    re.IGNORECASE,
)
_NO_FEATURE = re.compile(
    r"(not support|unsupported|no endpoints found that support).{0,60}(tool|function|response_format|json_schema)"
    r"|(tool|function|response_format|json_schema).{0,80}(not supported|unsupported|not enabled|requires --)",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"ContextWindowExceeded|context[_ ](length|window|size)|prompt is too long", re.IGNORECASE)
_NO_TEMPERATURE = re.compile(r"temperature.{0,80}(support|deprecated)|support.{0,80}temperature", re.IGNORECASE)
_TRANSIENT = {408, 409, 422, 425, 429}  # LiteLLM gives 422 to an error in the body of a 200 reply


def classify(model: str, status: int, text: str, headers: Mapping[str, str]) -> Exception:
    """Providers differ in their status codes, and LiteLLM rewrites some, so the words decide first."""
    said = " ".join(re.sub(r"^(litellm\.)?(\w+(Error|Exception):? (- )?)+", "", redact(text)).split())[:300]
    if status == 402 or _CREDIT.search(text):
        return StoppedError(f"{model} is stopped because its credit is spent: add credit and run again ({said}).")
    if status == 401 or _NO_KEY.search(text) or (status == 403 and not re.search("moderat|flagged|guardrail", text)):
        return StoppedError(f"{model} is stopped because its API key is missing or refused: set a valid one.")
    if status != 429 and _TOO_LONG.search(text):
        return TooLongError(f"the prompt does not fit the model's window ({said})")
    if status != 429 and _NO_FEATURE.search(text):
        return UnsupportedError(said)
    if status == 404 or _NO_MODEL.search(text):
        return StoppedError(f"{model} is stopped because no such model was found: check its id and endpoint ({said}).")
    if status == 400 and _NO_TEMPERATURE.search(text):
        return StoppedError(f'{model} is stopped because it takes no temperature: set temperature = "default" for it.')
    if status in _TRANSIENT or status >= 500:
        return TransientError(f"status {status}: {said}", _retry_after(headers.get("retry-after")))
    return ProviderError(f"status {status}: {said}")


def redact(text: str) -> str:
    """Providers echo keys, and URLs can hold them."""
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search("KEY|TOKEN|SECRET|PASSWORD|DSN|LEDGER_URL", name.upper()):
            text = text.replace(value, "[redacted]")
    return re.sub(r"(?<=://)[^/\s@]+(?=@)|(?<=key=)[^&\s]+", "[redacted]", text)


def _retry_after(header: str | None) -> float | None:
    if not header:
        return None
    if re.fullmatch(r"\d+(\.\d+)?", header.strip()):
        return float(header)
    try:
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return None
