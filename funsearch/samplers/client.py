"""The connection to an endpoint. When one request meets a passing fault, all pause and then try again."""

import asyncio
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import httpx2
import openai

from funsearch.core import CandidateFailure, FunsearchError, Notify, Status
from funsearch.samplers.endpoint import Credentials, Endpoint
from funsearch.samplers.faults import Fault, Kind, decode, read_fault

T = TypeVar("T")

MAX_RESPONSE_BYTES = 16 * 2**20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 30.0
_CONNECT_SECONDS = 5.0
_CHECK_SECONDS = 8.0  # for one answer to the opening check
_CHECK_PATIENCE = 2.0  # at the start, an endpoint that does not even say "busy" is probably mistyped
_SECONDS_BETWEEN_NOTICES = 60.0


class Client:
    """Sends requests through the `openai` client, skipping its retries and its response models."""

    def __init__(self, endpoint: Endpoint, notify: Notify) -> None:
        self.credentials = Credentials(endpoint)
        self.replies = 0
        self._endpoint, self._notify = endpoint, notify
        try:
            self._api = openai.AsyncOpenAI(
                base_url=str(endpoint.base_url),
                api_key=self.credentials.key or "none",
                default_headers=self.credentials.headers,
                default_query=self.credentials.query,
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                # A redirect would send the prompt somewhere that the user did not name.
                http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
            )
        except (httpx2.InvalidURL, ValueError, ImportError) as error:  # the last two: proxy settings
            raise FunsearchError(
                f"cannot use {endpoint.base_url}: {self.credentials.quote(str(error))}"
            ) from None
        self._outage_since: float | None = None
        self._pause = 0.0
        self._paused_at = self._resume_at = self._noticed_at = -math.inf

    async def close(self) -> None:
        await self._api.close()

    async def list_models(self) -> list[dict[str, Any]]:
        """What the endpoint serves; empty if it answers but has no such list."""
        while True:
            sent = await self._turn()
            try:
                document = await self._send("/models", None, _CHECK_SECONDS)
            except Fault as fault:
                if fault.kind is not Kind.PASSING:
                    raise
                busy = fault.status in (429, 503)
                stalled = time.monotonic() - sent >= _CONNECT_SECONDS
                self._back_off(fault, sent, math.inf if busy else 0.0 if stalled else _CHECK_PATIENCE)
                continue
            self._outage_since, self._pause = None, 0.0
            listed = document.get("data") if isinstance(document, dict) else document
            entries = listed if isinstance(listed, list) else []
            return [
                entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("id"), str)
            ]

    async def post(self, path: str, body: dict[str, Any], read: Callable[[Any, float], T]) -> T:
        """Try until `read`, given the JSON and the seconds taken, accepts it. Other faults are raised."""
        failing_since = math.inf
        while True:
            sent = await self._turn()
            try:
                result = read(
                    await self._send(path, body, self._endpoint.request_timeout), time.monotonic() - sent
                )
            except Fault as fault:
                # A gateway's own 404 or 403 page, from an endpoint that has worked, is a restart behind it.
                gateway = self.replies and not fault.details and fault.status != 401
                if fault.kind is not Kind.PASSING and not (
                    gateway and fault.kind in (Kind.MISSING, Kind.KEY)
                ):
                    raise
                self._back_off(fault, sent)
                failing_since = min(failing_since, time.monotonic())
                if fault.status != 429 and time.monotonic() - failing_since > 2 * self._endpoint.patience + 1:
                    cause = f"the endpoint answers other prompts but not this one: {self.says(fault)}"
                    raise CandidateFailure(Status.UNPARSED, cause) from None
                continue
            self.replies += 1
            self._outage_since, self._pause = None, 0.0
            return result

    def says(self, fault: Fault) -> str:
        return self.credentials.quote(str(fault))

    def fatal(self, fault: Fault) -> FunsearchError:
        """A lasting fault, with what the user can do about it."""
        url, variable = self._endpoint.base_url, self.credentials.variable
        key_advice = f"Check the key in {variable}." if variable else "Set FUNSEARCH_API_KEY."
        problem, advice = {
            Kind.KEY: ("refused the API key" if variable else "wants an API key", key_advice),
            Kind.CREDIT: (
                "has no credit or quota left for this key",
                "Add credit and run the command again.",
            ),
            Kind.MISSING: ("has no such path or model", "Check --model, and the URL: most end in /v1."),
        }.get(fault.kind, ("refused the request", ""))
        return FunsearchError(f"the endpoint {url} {problem} ({self.says(fault)}). {advice}".rstrip())

    async def _turn(self) -> float:
        while (wait := self._resume_at - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        return time.monotonic()

    def _back_off(self, fault: Fault, sent: float, patience: float = math.inf) -> None:
        now, url, patience = time.monotonic(), self._endpoint.base_url, min(patience, self._endpoint.patience)
        if self._outage_since is None:
            self._outage_since = now
        left = self._outage_since + patience - now
        if left <= 0:
            lasted = f" for {patience:g} s" if patience == self._endpoint.patience else ""
            raise FunsearchError(
                f"the endpoint {url} gave no usable answer{lasted} ({self.says(fault)})"
            ) from None
        if fault.retry_after > max(left, self._endpoint.patience):
            wait = f"a wait of {fault.retry_after:,.0f} s, past the patience of {self._endpoint.patience:g} s"
            raise FunsearchError(f"the endpoint {url} asks for {wait} ({self.says(fault)})") from None
        if sent >= self._paused_at:  # requests that were in flight together count as one failure
            self._pause, self._paused_at = min(_LONGEST_PAUSE, max(_FIRST_PAUSE, 2 * self._pause)), now
        self._resume_at = max(self._resume_at, now + max(fault.retry_after, min(self._pause, left)))
        if patience == self._endpoint.patience and now - self._noticed_at >= _SECONDS_BETWEEN_NOTICES:
            self._noticed_at = now
            self._notify(f"The endpoint failed ({self.says(fault)}). Retrying for up to {left:.0f} s.")

    async def _send(self, path: str, body: dict[str, Any] | None, seconds: float) -> Any:
        try:
            async with asyncio.timeout(seconds):  # for the whole exchange, so that a trickle is a stall too
                send: Any = self._api.get if body is None else partial(self._api.post, body=body)
                response: httpx2.Response = await send(path, cast_to=httpx2.Response, stream=True)
                content = await _read_body(response)
        except openai.APIStatusError as error:
            raise read_fault(error.status_code, error.response.headers, error.response.content) from None
        except TimeoutError:
            raise Fault(f"no answer within {seconds:g} s") from None
        except (openai.APIConnectionError, httpx2.HTTPError, OSError) as error:
            cause = error.__cause__ if isinstance(error, openai.OpenAIError) and error.__cause__ else error
            raise Fault(f"the connection failed: {str(cause) or type(cause).__name__}") from None
        document = decode(content)
        if document is None or (isinstance(document, dict) and document.get("error")):
            raise read_fault(response.status_code, response.headers, content)
        return document


async def _read_body(response: httpx2.Response) -> bytes:
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > MAX_RESPONSE_BYTES:
                raise Fault(f"a response of more than {MAX_RESPONSE_BYTES >> 20} MiB")
    finally:
        await response.aclose()
    return bytes(content)
