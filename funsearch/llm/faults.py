"""What went wrong with a request, read from the many shapes in which servers say it."""

import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

_CREDIT = re.compile(r"insufficient[_ ](?:quota|credit|balance|funds)|credit[_ ]balance|billing_hard_limit")
_KEY = re.compile(r"(?:invalid|incorrect)[_ ]api[_ ]key|api key not valid|authentication_error")
_OVERFLOW = re.compile(
    r"context[_ ](?:length|size|window)|maximum model length|max_model_len|(?:prompt|input) is too long"
)
_FILTERED = re.compile(r"content[_ ](?:filter|policy|management)|moderation|flagged")
_UNSUPPORTED = re.compile(r"(?:unsupported|unrecognized|unknown)[_ ](?:param|field|value|request argument)")
_CONTEXT_SIZE = re.compile(r"(?:context (?:length|size|window)|model length|n_ctx)[ \"':(a-z]{1,14}(\d{3,8})")
_PROMPT_SIZE = re.compile(
    r"(\d{1,8}) (?:in the messages|in your prompt|input tokens|of text input)|n_prompt_tokens\W+(\d{1,8})"
)


class Kind(Enum):
    PASSING = auto()
    KEY = auto()
    CREDIT = auto()
    OVERFLOW = auto()
    FILTERED = auto()  # this prompt is refused, though others may not be
    MISSING = auto()  # no such path or model
    REFUSED = auto()


class Fault(Exception):
    """A request that brought no reply. Its text is the server's own and may hold a secret."""

    url = ""  # the replica that it came from

    def __init__(
        self, message: str, status: int = 0, details: str = "", retry_after: float = 0.0, parameter: str = ""
    ) -> None:
        super().__init__(message)
        self.status, self.retry_after, self.parameter = status, retry_after, parameter
        self.details = details[:5000].lower()

    @property
    def kind(self) -> Kind:
        status = self.status
        if status == 402 or _CREDIT.search(self.details):
            return Kind.CREDIT
        if status == 413 or (status != 429 and _OVERFLOW.search(self.details)):
            return Kind.OVERFLOW
        if status in (200, 400, 403) and _FILTERED.search(self.details):
            return Kind.FILTERED
        if status in (401, 403, 407) or _KEY.search(self.details):
            return Kind.KEY
        if status in (404, 405, 410, 501) or 300 <= status < 400:
            return Kind.MISSING
        if 400 <= status < 500 and status not in (408, 409, 423, 424, 425, 429, 499):
            return Kind.REFUSED
        return Kind.REFUSED if status in (200, 500) and _UNSUPPORTED.search(self.details) else Kind.PASSING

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
        pattern = rf"\b(?:{'|'.join(parameters)})\b"
        found = re.search(pattern, self.parameter) or re.search(pattern, self.details)
        return found[0] if found and found[0] else None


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
