"""What went wrong with a request, read from the many shapes in which servers say it."""

import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_CREDIT = _any_of(
    r"insufficient[_ ](?:account )?(?:quota|credit|balance|funds)",
    r"credit[_ ]balance|billing_hard_limit|arrearage",
)
_RATE = _any_of(
    r"#token-limit|rate[-_ ]?limit(?!_?error)|throttl|allocated quota exceeded, please increase",
    r"per[-_ ]?(?:minute|min\b|second)|\b[tr]pm\b|(?:try again|retry) (?:in|after)",
)
_KEY = _any_of(r"(?:invalid|incorrect)[_ ]api[_ ]key|api key not valid|authentication_error")
_SHARED_CONTEXT = _any_of(r"context size has been exceeded|(?:space|slot) in the kv cache|kv cache is full")
_OVERFLOW = _any_of(
    r"context[_ ](?:length|size|window|limit)|max_model_len|max_new_tokens` must be",
    r"max(?:imum)? (?:allowed )?(?:model|prompt|input|sequence) (?:length|tokens)|maximum allowed length",
    r"(?:prompt|input|message|request)s?[_ ](?:is |are )?too[_ ](?:long|large)",
    r"(?:prompt|input) (?:length|token count|tokens? exceeds?|exceeds)",
    r"too many (?:input |prompt )?tokens|model token limit|reduce the length|above_max_length",
)
_CUT_OFF = _any_of(r"could not finish the message|(?:output|max_tokens|token) limit (?:was|has been) reached")
_FILTERED = _any_of(
    r"content[_ ]?(?:filter|policy|management|exists risk)|(?:usage|responsibleai) ?policy",
    r"moderation|flagged|guardrail|data_?inspection|considered high risk|safety (?:system|filter|reason)",
    r"(?:inappropriate|sensitive|unsafe|prohibited|harmful)[_ ]content",
)
_UNSUPPORTED = _any_of(
    r"(?:unsupported|unrecognized|unknown)[_ ](?:param|field|value|request argument)",
    r"stream\w*\W+(?:\w+ ){0,3}(?:not supported|unsupported|not implemented)|not support stream",
)
_RETRY_DELAY = re.compile(r'"retrydelay": "(\d{1,6}(?:\.\d+)?)s"')  # Gemini's, in place of a header
_OTHER_NAMES = {"streaming": "stream", "include_usage": "stream_options"}
_BUSY = (408, 429, 503, 504, 524, 529)
_CONTEXT_SIZE = re.compile(r"(?:context (?:length|size|window)|model length|n_ctx)[ \"':(a-z]{1,14}(\d{3,8})")
_PROMPT_SIZE = re.compile(
    r"(\d{1,8}) (?:in the messages|in your prompt|input tokens|of text input)|n_prompt_tokens\W+(\d{1,8})"
)


class Kind(Enum):
    PASSING = auto()
    KEY = auto()
    CREDIT = auto()
    OVERFLOW = auto()
    CUT_OFF = auto()  # the output limit was reached before any answer
    FILTERED = auto()  # this prompt is refused, though others may not be
    MISSING = auto()  # no such path or model
    REFUSED = auto()


class Fault(Exception):
    """A request that brought no reply. Its text is the server's own and may hold a secret."""

    url = ""  # the replica that it came from

    def __init__(
        self,
        message: str,
        status: int = 0,
        details: str = "",
        retry_after: float = 0.0,
        parameter: str = "",
        crowding: bool = False,
    ) -> None:
        super().__init__(message)
        self.status, self.parameter = status, parameter
        self.details = details[:5000].lower()
        delay = _RETRY_DELAY.search(self.details)
        self.retry_after = retry_after or (float(delay[1]) if delay else 0.0)
        self.rate_limited = status == 429 or (status == 200 and bool(_RATE.search(self.details)))
        # Whether fewer requests at once might have avoided it.
        self.crowding = crowding or self.rate_limited or status in _BUSY or self._says(_SHARED_CONTEXT)

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.details))

    @property
    def kind(self) -> Kind:
        status = self.status
        # Alibaba words its limit of tokens a minute as OpenAI words an empty account.
        will_lift = self.rate_limited and (self.retry_after or self._says(_RATE))
        if status == 402 or (self._says(_CREDIT) and not will_lift):
            return Kind.CREDIT
        if self.rate_limited or self._says(_SHARED_CONTEXT):
            return Kind.PASSING
        if status in (200, 400) and self._says(_CUT_OFF):
            return Kind.CUT_OFF
        if status == 413 or self._says(_OVERFLOW):
            return Kind.OVERFLOW
        if status == 451 or (status in (200, 400, 403, 421, 422) and self._says(_FILTERED)):
            return Kind.FILTERED
        if status in (200, 500, 501) and self._says(_UNSUPPORTED):
            return Kind.REFUSED
        if status in (401, 403, 407) or self._says(_KEY):
            return Kind.KEY
        if status in (404, 405, 410, 501) or 300 <= status < 400:
            return Kind.MISSING
        if 400 <= status < 500 and status not in (408, 409, 423, 424, 425, 429, 499):
            return Kind.REFUSED
        return Kind.PASSING

    @property
    def lacks_permission(self) -> bool:
        return "scope" in self.details or "permission" in self.details

    @property
    def context_size(self) -> int | None:
        found = _CONTEXT_SIZE.search(self.details)
        return int(found[1]) if found else None

    @property
    def prompt_size(self) -> int | None:
        found = _PROMPT_SIZE.search(self.details)
        return int(found[1] or found[2]) if found else None

    def blamed(self, parameters: Iterable[str]) -> str | None:
        """Which of these parameters it names first."""
        names = {name.lower(): name for name in parameters}
        names |= {other: name for other, name in _OTHER_NAMES.items() if name in names}
        pattern = rf"\b(?:{'|'.join(map(re.escape, names))})\b"
        found = re.search(pattern, self.parameter) or re.search(pattern, self.details)
        return names.get(found[0]) if found else None


class Stall(Fault):
    """The server was silent for too long."""


class Unreachable(Fault):
    """No connection could be made, or it broke."""


def decode(body: bytes) -> Any:
    """The JSON in a body, or None."""
    try:
        return json.loads(body.decode("utf-8-sig", errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return None


def read_fault(status: int, headers: Mapping[str, str], body: bytes) -> Fault:
    """The fault in a response that holds no reply."""
    document = decode(body)
    wait = _retry_after(headers)
    if isinstance(document, list) and document:
        document = document[0]
    if isinstance(document, dict):
        return error_fault(status, document.get("error") or document, wait)
    text = body[:100_000].decode(errors="replace").strip()
    if text.startswith("<"):  # a proxy's page: its words say nothing about our request
        return Fault(f"HTTP {status}: a web page instead of JSON", status, retry_after=wait)
    if status == 200:
        return Fault("HTTP 200: broken JSON" if text else "HTTP 200: an empty body", status, retry_after=wait)
    return Fault(f"HTTP {status}: {text}".removesuffix(": "), status, text, wait)


def error_fault(status: int, error: Any, retry_after: float = 0.0) -> Fault:
    """The fault in an `error` member. Inside a 200, its `code` is the status that was meant."""
    fields = error if isinstance(error, dict) else {"message": error}
    details = json.dumps(fields, ensure_ascii=False)
    message = fields.get("message") or fields.get("detail")
    text = f"HTTP {status}: {message if isinstance(message, str) else details}"
    if status == 200 and re.fullmatch(r"[45][0-9][0-9]", code := str(fields.get("code"))):
        status = int(code)
    return Fault(text, status, details, retry_after, str(fields.get("param") or ""))


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        else:
            seconds = parsedate_to_datetime(value).timestamp() - time.time() if ":" in value else float(value)
    except (ValueError, OverflowError):
        return 0.0
    return max(0.0, seconds) if math.isfinite(seconds) else 0.0
