"""An endpoint's settings, and the secrets that must not travel with them."""

import base64
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from funsearch.core import KEY_VARIABLES, FunsearchError, UsageError
from funsearch.util.text import printable

Mode = Literal["chat", "completion"]

_SHORTEST_SECRET = 8  # a shorter key is a placeholder such as "x", and removing it would damage programs


class _Url(str):
    """Prints and serialises without user, password or query, any of which may be a credential."""

    parts: SplitResult


def _checked_url(text: str) -> _Url:
    if isinstance(text, _Url):
        return text
    try:
        parts = urlsplit(text.strip())
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\0- \x7f\ud800-\udfff]", text.strip()):
        # The text is not repeated: it may hold a password.
        raise UsageError("the base URL must look like http://localhost:8000/v1")
    path = re.sub(r"(/chat)?/completions$", "", parts.path.rstrip("/"))
    url = _Url(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}")
    url.parts = parts
    return url


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server and how to sample from it. Safe to print and to store."""

    base_url: str
    model: str | None = None  # by default, the one that the server lists
    mode: Mode = "chat"
    temperature: float | None = None  # by default the model's recommended one, or the server's
    max_tokens: int | None = None  # of one reply; by default 8,192 for chat and 2,048 for completion
    patience: float = 600.0  # seconds of outage after which a run ends
    request_timeout: float = 600.0  # seconds after which a request counts as stalled
    input_price: float = 0.0  # for a million tokens; used when replies do not state their cost
    output_price: float = 0.0
    replicas: Sequence[str] = ()  # further addresses that serve the same model and share the load

    def __post_init__(self) -> None:
        first, *others = dict.fromkeys(map(_checked_url, (self.base_url, *self.replicas)))
        vars(self).update(base_url=first, replicas=tuple(others))
        if self.mode not in ("chat", "completion"):
            raise UsageError(f"the mode must be chat or completion, not {self.mode!r}")
        for name in (
            "temperature",
            "max_tokens",
            "patience",
            "request_timeout",
            "input_price",
            "output_price",
        ):
            value, positive = getattr(self, name), name in ("max_tokens", "request_timeout")
            if value is not None and (not math.isfinite(value) or value < 0 or (positive and value == 0)):
                least = "above 0" if positive else "of 0 or more"
                raise UsageError(f"{name.replace('_', ' ')} must be a finite number {least}, not {value}")

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.base_url, *self.replicas)


def resolve_base_url(flag: str | None) -> str | None:
    """The endpoint that the user named: by flag, FUNSEARCH_BASE_URL or OPENAI_BASE_URL, in that order."""
    named = (flag, os.environ.get("FUNSEARCH_BASE_URL"), os.environ.get("OPENAI_BASE_URL"))
    return next((url.strip() for url in named if url and url.strip()), None)


class Credentials:
    """What a request is authorised with, and how to take it out of whatever comes back."""

    def __init__(self, endpoint: Endpoint) -> None:
        keys = {name: key for name in KEY_VARIABLES if (key := os.environ.get(name, "").strip())}
        self.variable, self.key = next(iter(keys.items()), ("", ""))
        if not (self.key.isascii() and self.key.isprintable()):
            raise FunsearchError(f"{self.variable} holds a character that cannot be part of a key")
        secrets = set(keys.values())
        self._extras: dict[str, tuple[dict[str, str], dict[str, str]]] = {}
        for url in endpoint.addresses:
            parts = _checked_url(url).parts
            headers, query = self._extras[url] = {}, dict(parse_qsl(parts.query))
            secrets |= {value for name, value in query.items() if "version" not in name}
            if parts.username or parts.password:
                user, password = unquote(parts.username or ""), unquote(parts.password or "")
                token = base64.b64encode(f"{user}:{password}".encode()).decode()
                headers["Authorization"] = f"Basic {token}"
                secrets |= {password or user, token}
        secrets |= {form for s in secrets for form in (quote(s, safe=""), s.replace("/", "\\/"))}
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    def of(self, url: str) -> tuple[dict[str, str], dict[str, str]]:
        """The headers and the query that were written into this address, and go to it alone."""
        return self._extras[url]

    def scrub(self, text: str) -> str:
        """A reply without secrets, and without the lone surrogates that SQLite cannot store."""
        for secret in self._secrets:
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[redacted]")
        return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)

    def quote(self, text: str) -> str:
        """A server's words as one short line, free of control codes and of even the shortest secret."""
        text = self.scrub(text)[:2000]
        for secret in self._secrets:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", "[redacted]", text)
        line = " ".join(printable(text).split())
        return line if len(line) <= 300 else line[:300] + "..."
