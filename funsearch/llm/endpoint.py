"""An endpoint's settings, and the secrets that must not travel with them."""

import base64
import ipaddress
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, Literal
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from annotated_types import MinLen

from funsearch.core import KEY_VARIABLES, FunsearchError, UsageError
from funsearch.util.secrets import withhold
from funsearch.util.settings import NonNegative, Positive, PositiveInt, checked_values
from funsearch.util.text import printable

Mode = Literal["chat", "completion"]

REDACTED = "[redacted]"
_SHORTEST_SECRET = 8  # a shorter key is a placeholder such as "x", and removing it would damage programs
_MAX_REQUEST_BYTES, _MAX_REQUEST_DEPTH = 100_000, 50
_HEADER_NAME = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"
_CREDENTIAL_HEADER = re.compile(r"auth|key|token|secret|cookie|passw", re.IGNORECASE)
_DESCRIPTIVE_HEADER = re.compile(r"title$|referer$|^user-agent$|^accept|^content-|version$", re.IGNORECASE)
# Fields of a request that change how a reply travels or how long it may be, and so not which run it is.
_NOT_IDENTIFYING = ("stream", "stream_options", "max_tokens", "max_completion_tokens")


class _Url(str):
    """Prints and serialises without user, password or query, any of which may be a credential."""

    parts: SplitResult


class _HeaderValue(str):
    """Prints and serialises as `REDACTED`."""

    sent: str


def _checked_url(text: Any) -> _Url:
    if isinstance(text, _Url):
        return text
    try:
        parts = urlsplit(str(text).strip())
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\0- \x7f\ud800-\udfff]", str(text).strip()):
        # The text is not repeated: it may hold a password.
        raise UsageError("the base URL must look like http://localhost:8000/v1")
    path = re.sub(r"(/chat)?/completions$", "", parts.path.rstrip("/"))
    url = _Url(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}")
    url.parts = parts
    return url


def _texts(given: Any) -> list[str]:
    return [str(each) for each in given] if isinstance(given, list | tuple) else [str(given)]


def parse_request(given: Any) -> dict[str, Any]:
    """Fields for a request's body, from a mapping or from `KEY=JSON` texts. Raises `UsageError`."""
    fields = dict(given) if isinstance(given, Mapping) else dict(map(_body_field, _texts(given)))
    try:
        text = json.dumps(fields, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"--request takes only what JSON can hold: {error}") from None
    if len(text) > _MAX_REQUEST_BYTES:
        raise UsageError(f"--request takes at most {_MAX_REQUEST_BYTES:,} bytes of JSON")
    level = [json.loads(text)]
    for _ in range(_MAX_REQUEST_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
    if level:
        raise UsageError(f"--request takes JSON nested at most {_MAX_REQUEST_DEPTH} deep")
    for name, flag in (("model", "--model"), ("messages", "--template"), ("prompt", "--template")):
        if name in fields:
            raise UsageError(f"--request cannot set {name}: use {flag}")
    return dict(json.loads(text))


def _body_field(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise UsageError("--request takes KEY=JSON, such as top_k=40 or enable_thinking=false")
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError):
        advice = (
            f"""Text needs double quotes, as in --request '{name}="text"'; true and false are lower case"""
        )
        raise UsageError(f"the value of --request {name} is not JSON. {advice}") from None


def parse_headers(given: Any) -> dict[str, str]:
    """Headers whose values print as `REDACTED`, from a mapping or from `NAME=VALUE` texts.

    Raises `UsageError`, whose message repeats no value.
    """
    pairs = given.items() if isinstance(given, Mapping) else map(_header, _texts(given))
    headers: dict[str, str] = {}
    for name, value in pairs:
        if not re.fullmatch(_HEADER_NAME, str(name)):
            raise UsageError("a header's name must look like X-Api-Key")
        if name.lower() in ("content-length", "transfer-encoding"):
            raise UsageError(f"--header cannot set {name}")
        headers[name] = hidden = _HeaderValue(REDACTED)
        hidden.sent = value.sent if isinstance(value, _HeaderValue) else str(value).strip()
        if not (hidden.sent.isascii() and hidden.sent.isprintable()):
            raise UsageError(f"the header {name} holds a character that cannot be sent")
    return headers


def _header(text: str) -> tuple[str, str]:
    found = re.fullmatch(rf"\s*({_HEADER_NAME})\s*[=:](.*)", text, re.DOTALL)  # the colon is curl's form
    if not found:
        raise UsageError("--header takes NAME=VALUE")
    return found[1], found[2]


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server and how to sample from it. Safe to print and to store.

    A wrong setting raises `UsageError`.
    """

    base_url: str
    model: str | None = None  # by default, the one that the server lists
    mode: Mode = "chat"
    temperature: NonNegative | None = None  # by default the model's recommended one, or the server's
    max_tokens: PositiveInt | None = None  # of one reply; by default 8,192 for chat and 2,048 for completion
    patience: NonNegative = 600.0  # seconds of outage after which a run ends
    request_timeout: Positive = 600.0  # seconds of silence after which a request counts as stalled
    input_price: NonNegative = 0.0  # for a million tokens; used when replies do not state their cost
    output_price: NonNegative = 0.0
    replicas: Sequence[str] = ()  # further addresses that serve the same model and share the load
    request: Mapping[str, Any] = field(default_factory=dict, hash=False)  # body fields; None leaves one out
    header: Mapping[str, str] = field(default_factory=dict, hash=False)  # values by name, all kept secret
    reasoning_effort: Annotated[str, MinLen(1)] | None = None  # providers differ in their levels

    def __post_init__(self) -> None:
        first, *others = dict.fromkeys(map(_checked_url, (self.base_url, *self.replicas)))
        parsed: dict[str, Any] = {"base_url": first, "replicas": tuple(others)}
        parsed |= {"request": parse_request(self.request), "header": parse_headers(self.header)}
        plain = checked_values(Endpoint, {k: v for k, v in vars(self).items() if k not in parsed})
        if type(self.temperature) is int:
            del plain["temperature"]  # a run's identity is JSON text, in which 1 and 1.0 differ
        vars(self).update(parsed, **plain)
        withhold(_header_secrets(self))

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.base_url, *self.replicas)

    def stored(self) -> dict[str, Any]:
        """The keywords that make it again, without its secrets. Optional parts appear only if set."""
        optional = ("request", "header", "reasoning_effort")
        values = {name: value for name, value in asdict(self).items() if value or name not in optional}
        values = dict(json.loads(json.dumps(values)))
        return values | ({"request": self._request_without_secrets()} if self.request else {})

    def identity(self) -> dict[str, Any]:
        """What must stay the same, beside the model's name, for a run to go on."""
        request = {k: v for k, v in self._request_without_secrets().items() if k not in _NOT_IDENTIFYING}
        optional = {"request": request, "reasoning_effort": self.reasoning_effort}
        facts = {"mode": self.mode, "temperature": self.temperature}
        return facts | {name: value for name, value in optional.items() if value}

    def _request_without_secrets(self) -> dict[str, Any]:
        """A gateway may want the key in the body too."""
        scrub = Credentials(self).scrub if self.request else str

        def clean(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: clean(each) for name, each in value.items()}
            if isinstance(value, list):
                return list(map(clean, value))
            return scrub(value) if isinstance(value, str) else value

        return dict(clean(self.request))


def is_loopback(url: str) -> bool:
    """Whether an address is this machine's own."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _sent_headers(endpoint: Endpoint) -> dict[str, str]:
    return {name: value.sent for name, value in endpoint.header.items() if isinstance(value, _HeaderValue)}


def _header_secrets(endpoint: Endpoint) -> set[str]:
    """Any value may be one, but removing `X-Title=maze` or `X-Retries=1` from replies would damage them."""
    secrets = set()
    for name, value in _sent_headers(endpoint).items():
        if _CREDENTIAL_HEADER.search(name) and value:
            parts = re.findall(r"[^\s;,=]+", value)  # the token in `Bearer TOKEN` or in `id=TOKEN; more`
            secrets |= {value, *(part for part in parts if len(part) >= _SHORTEST_SECRET)}
        elif len(value) >= _SHORTEST_SECRET and not _DESCRIPTIVE_HEADER.search(name):
            secrets |= {value, value.removeprefix("Bearer ")} - {endpoint.model}
    return secrets


def resolve_base_url(flag: str | None) -> str | None:
    """The endpoint that the user named: by flag, FUNSEARCH_BASE_URL or OPENAI_BASE_URL, in that order."""
    named = (flag, os.environ.get("FUNSEARCH_BASE_URL"), os.environ.get("OPENAI_BASE_URL"))
    return next((url.strip() for url in named if url and url.strip()), None)


class Credentials:
    """What a request is authorised with, and how to take it out of whatever comes back."""

    def __init__(self, endpoint: Endpoint | None = None) -> None:
        keys = {name: key for name in KEY_VARIABLES if (key := os.environ.get(name, "").strip())}
        self.variable, self.key = next(iter(keys.items()), ("", ""))
        if not (self.key.isascii() and self.key.isprintable()):
            raise FunsearchError(f"{self.variable} holds a character that cannot be part of a key")
        secrets = set(keys.values()) | (_header_secrets(endpoint) if endpoint else set())
        given = _sent_headers(endpoint) if endpoint else {}
        self._extras: dict[str, tuple[dict[str, str], dict[str, str]]] = {}
        for url in endpoint.addresses if endpoint else ():
            parts = _checked_url(url).parts
            headers, query = self._extras[url] = dict(given), dict(parse_qsl(parts.query))
            secrets |= {value for name, value in query.items() if "version" not in name}
            if parts.username or parts.password:
                user, password = unquote(parts.username or ""), unquote(parts.password or "")
                token = base64.b64encode(f"{user}:{password}".encode()).decode()
                headers["Authorization"] = f"Basic {token}"
                secrets |= {password or user, token}
        secrets |= {form for s in secrets for form in (quote(s, safe=""), s.replace("/", "\\/"))}
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    def of(self, url: str) -> tuple[dict[str, str], dict[str, str]]:
        """The headers and the query for this address. What was written into it goes to it alone."""
        return self._extras[url]

    def scrub(self, text: str) -> str:
        """A reply without secrets, and without the lone surrogates that SQLite cannot store."""
        for secret in self._secrets:
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, REDACTED)
        return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)

    def quote(self, text: str) -> str:
        """A server's words as one short line, free of control codes and of even the shortest secret."""
        text = self.scrub(text)[:2000]
        for secret in self._secrets:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", REDACTED, text)
        line = " ".join(printable(text).split())
        return line if len(line) <= 300 else line[:300] + "..."
