"""Whose doing a failed call is, and so what happens next."""

import os
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from ehr_pipeline.models.reply import CALL_IDS, SENT_BACK, SENT_BACK_WITH_A_CALL, Reply
from ehr_pipeline.workspace.errors import OutstandingError


class StoppedError(OutstandingError):
    """No further call to this model can work, or may be paid for. Its remaining cells stay as they are."""

    may_quote_records = False


class StoppedByProviderError(StoppedError):
    """The message quotes the provider, which may have quoted the prompt."""

    may_quote_records = True


class NoTemperatureError(StoppedByProviderError):
    """The model refuses the temperature that it was sent."""


class ProviderError(Exception):
    """The provider's doing. The cell is in error and the next run tries it again."""

    cost: float | None = 0.0
    """What the requests that led to it cost."""


class TooLargeError(ProviderError):
    """The reply was not read to its end, so what it cost is not known."""


class TooLongError(ProviderError):
    """The prompt is over the model's window."""


class TransientError(ProviderError):
    """Worth another try now."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BrokenOffError(TransientError):
    """The provider took the request, but its reply cannot be read, so what that cost is not known."""


class UnsupportedError(ProviderError):
    """The endpoint refuses native tools or a reply schema, so a plainer request may work."""


class RefusedFieldError(ProviderError):
    """The endpoint does not know one field of the request, which can be left out or given by another name."""

    def __init__(self, message: str, field: str) -> None:
        super().__init__(message)
        self.field = field


class ContestantError(Exception):
    """The contestant's doing. The cell has failed and scores 0."""

    def __init__(self, message: str, reply: Reply | None = None) -> None:
        super().__init__(message)
        self.reply = reply
        """The turn that failed, where one was paid for."""


class OutOfTimeError(ContestantError):
    """The model was answering when its time ran out. An endpoint that is silent is a ProviderError."""

    def __init__(self, seconds: float, reply: Reply | None = None) -> None:
        super().__init__(f"still answering after its time_limit of {seconds:g} s", reply)


DETAILS = "\n\nDetails: "
"""Parts an error's message, which is shown, from the rest of its body, which is only searched."""

_CREDIT = re.compile(
    r"insufficient[_ ](quota|credit|balance|funds)|credit balance|billing[_ ]error"
    r"|billing hard limit|(specified|enforced) (api |workspace api )?(usage|spend) limit|spend_limit_reached",
    re.IGNORECASE,
)
_QUOTA = re.compile(r"exceeded your current quota", re.IGNORECASE)
"""OpenAI's words for spent credit, and Google's for any rate limit."""
_FROM_GOOGLE = re.compile(r"RESOURCE_EXHAUSTED|GeminiException|Vertex_?AI|ai\.google\.dev", re.IGNORECASE)
_NO_QUOTA_TODAY = re.compile(r"PerDay|limit: 0\b")
_NO_KEY = re.compile(
    r"missing credentials|missing \w+ api key|api[_ ]key client option|api key not valid"
    r"|unable to locate credentials|default credentials were not found",
    re.IGNORECASE,
)
_NO_GOOGLE_SDK = re.compile(r"No module named '(google|vertexai)|Google Cloud SDK not found|vertexai import failed")
_NO_PACKAGE = re.compile(r"No module named '[\w.]+'")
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
_NO_SCHEMA = re.compile(r"response_?format|json_schema|response_?schema|output_config\.format", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"ContextWindowExceeded|context[_ ](length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens"
    r"|input token count.{0,40}exceeds|max_(completion_|new_)?tokens.{0,40}(too large|must be <=)|max_model_len",
    re.IGNORECASE,
)
_BLAMES_THE_PROMPT = re.compile(r"(request|prompt|input).{0,40}(exceeds|too long)", re.IGNORECASE)
_REFUSES = r"(support|deprecated|only|cannot|not (be )?(allowed|permitted|enabled)|invalid|unknown|unrecognized)"
_NO_TEMPERATURE = re.compile(  # an error may quote the prompt, and records are full of body temperatures
    rf"(?<!body )temperature.{{0,60}}{_REFUSES}|{_REFUSES}.{{0,60}}(?<!body )temperature", re.IGNORECASE
)
_OLD_TOKEN_LIMIT = re.compile(r"max_tokens.{0,80}use .?max_completion_tokens", re.IGNORECASE)
_ECHO = rf"\b({'|'.join((*SENT_BACK, *SENT_BACK_WITH_A_CALL))})\b"
_UNKNOWN = r"(?:unsupported|unknown|unrecognized|unexpected|not (?:supported|allowed|permitted))"
_NO_ECHO = re.compile(rf"{_ECHO}.{{0,60}}{_UNKNOWN}|{_UNKNOWN}.{{0,60}}{_ECHO}", re.IGNORECASE)
_NO_CALL_ID = re.compile(r"tool[ _]call[ _]ids?\b.{0,80}(alphanumeric|length)", re.IGNORECASE)
_TRANSIENT = {408, 409, 422, 425, 429}  # 422 is also given to an error in the body of a 200 reply
_WAIT = re.compile(
    r"""(?:retry in|try again in|retry after|retryDelay\W+) ?((?:[\d.]+ ?(?:ms|[hms]))+)""", re.IGNORECASE
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def classify(model: str, status: int, text: str, headers: Mapping[str, str]) -> Exception:
    """Providers differ in their status codes, so the words decide most cases."""
    words = redact(text).partition("Traceback (most recent call last)")[0].partition(DETAILS)[0]
    said = " ".join(re.sub(r"^((litellm\.)?\w+(Error|Exception):? (- )?)+", "", words).split())[:300]
    transient = TransientError(f"status {status}: {said}", _retry_after(headers.get("retry-after")) or _wait_in(text))

    def stopped(reason: str) -> StoppedError:
        return StoppedError(f"{model} is stopped because {reason}.")

    def quoting(reason: str) -> StoppedError:
        return StoppedByProviderError(f"{model} is stopped because {reason} ({said}).")

    if _QUOTA.search(text) and _FROM_GOOGLE.search(text):
        if _NO_QUOTA_TODAY.search(text):
            return quoting("it has no quota left today: run again tomorrow, or raise the quota")
        return transient
    if status == 402 or _CREDIT.search(text) or _QUOTA.search(text):
        return quoting("its credit is spent: add credit and run again")
    if status in (408, 429) or status > 501:  # a busy server's words are no verdict on the request
        return transient
    if _NO_GOOGLE_SDK.search(text):
        return stopped("Vertex AI needs LiteLLM's google extra: install it with `uv pip install 'litellm[google]'`")
    if _NO_PACKAGE.search(text):
        return quoting("its provider needs a package that is not installed: install it")
    if status == 401 or _NO_KEY.search(text):
        return stopped(
            "its API key is missing or refused: set a valid one, and with an api_base name it in api_key_env"
        )
    if status == 403 and "guardrail" not in text.lower():
        return quoting("the provider denies access to it: check the account's permissions")
    if _TOO_LONG.search(text) and (status < 500 or _BLAMES_THE_PROMPT.search(text)):
        return TooLongError(f"the prompt does not fit the model's window ({said}): check its context_window")
    if _NO_CALL_ID.search(text):
        return RefusedFieldError(f"status {status}: {said}", CALL_IDS)
    if status in (400, 422) and _NO_TEMPERATURE.search(text):
        return NoTemperatureError(
            f'{model} is stopped because it refuses its temperature: set temperature = "default" for it ({said}).'
        )
    if status in (400, 422) and _OLD_TOKEN_LIMIT.search(text):
        return RefusedFieldError(f"status {status}: {said}", "max_tokens")
    if status in (400, 422) and (echo := _NO_ECHO.search(text)):
        return RefusedFieldError(f"status {status}: {said}", echo[1] or echo[2])
    if _NO_FEATURE.search(text) or (status in (400, 422) and _NO_SCHEMA.search(text)):
        return UnsupportedError(said)
    if status == 404 or _NO_MODEL.search(text):
        return quoting("no such model was found: check its id and endpoint")
    if status in _TRANSIENT or status >= 500:
        return transient
    return ProviderError(f"status {status}: {said}")


def redact(text: str) -> str:
    """Providers echo keys, and URLs can hold them."""
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search("KEY|TOKEN|SECRET|PASSWORD|DSN|LEDGER_URL", name.upper()):
            text = text.replace(value, "[redacted]")
    return re.sub(r"(?<=://)[^/\s@]+(?=@)|(?<=key=)[^&\s]+", "[redacted]", text)


def _wait_in(text: str) -> float | None:
    """The wait that an error's words ask for, as in "Please try again in 1m2.5s"."""
    asked = _WAIT.search(text)
    if not asked:
        return None
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[hms])", asked[1].lower())
    return sum(float(amount) * _SECONDS[unit] for amount, unit in parts)


def _retry_after(header: str | None) -> float | None:
    if not header:
        return None
    if re.fullmatch(r"\d+(\.\d+)?", header.strip()):
        return float(header)
    try:
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return None
