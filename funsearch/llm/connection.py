"""One address of an endpoint: a single exchange with it, and whether it is worth trying now."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

import aiohttp
import httpx2
import openai

from funsearch.core import FunsearchError
from funsearch.llm.endpoint import Credentials
from funsearch.llm.faults import Fault, Stall, Unreachable, read_fault
from funsearch.llm.network import open_transport
from funsearch.llm.protocol import OnTokens, estimated_tokens
from funsearch.llm.responses import Reader

CONNECT_SECONDS = 5.0
_FIRST_REST, _LONGEST_REST = 1.0, 30.0
_TIMEOUTS_OF_KEEP_ALIVE = 10  # a stream that only says it is alive is a stall after this many timeouts
_SECONDS_FOR_USAGE = 5.0  # between a stream's last word and its token counts


@dataclass
class _Exchange:
    """One request's times, by the monotonic clock."""

    sent: float
    last_in_queue: int  # once the connection has had this many requests, this one was lost and not queued
    heard: float  # anything at all, keep-alive comments too
    progressed: float  # part of the reply
    began: float | None = None  # the reply's first part
    interleaved: int = 0  # how often another reply was written between two parts of this one


class Connection:
    """Sends requests through the `openai` client, without its retries and its response models."""

    def __init__(self, url: str, credentials: Credentials, on_tokens: OnTokens) -> None:
        self.url = url
        self.in_flight = self.requests = 0
        self.down = False  # its latest answer was a fault
        self._on_tokens = on_tokens
        self._rest, self._rested_at, self._retry_at = 0.0, -math.inf, -math.inf
        self._writer: _Exchange | None = None  # the last to receive part of a reply
        self._finished_at = -math.inf
        self._queued_replies, self._is_parallel = 0, False
        self._states_endings: bool | None = None  # whether its streams give a finish reason
        headers, query = credentials.of(url)
        try:
            self._api = openai.AsyncOpenAI(
                base_url=str(url),
                api_key=credentials.key or "none",
                default_headers=headers,
                default_query=query,
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                http_client=open_transport(url),
            )
        except (httpx2.InvalidURL, ValueError) as error:
            raise FunsearchError(f"cannot use {url}: {credentials.quote(str(error))}") from None

    async def close(self) -> None:
        await self._api.close()

    @property
    def usable(self) -> bool:
        """A replica that is down gets one request at a time, after a rest, to show that it is back."""
        return not self.down or (not self.in_flight and time.monotonic() >= self._retry_at)

    @property
    def has_written(self) -> bool:
        return self._writer is not None and self._writer.began is not None

    @property
    def takes_one_at_a_time(self) -> bool:
        """Its replies have begun just as others ended, and no two were ever written together."""
        return self._queued_replies >= 2 and not self._is_parallel

    def failed(self, sent: float, retry_after: float) -> None:
        now = time.monotonic()
        if sent >= self._rested_at:  # requests that were in flight together count as one failure
            self._rest, self._rested_at = min(_LONGEST_REST, max(_FIRST_REST, 2 * self._rest)), now
        self.down, self._retry_at = True, now + max(self._rest, retry_after)

    def answered(self) -> None:
        self.down, self._rest = False, 0.0

    async def get(self, path: str, seconds: float) -> Any:
        """The JSON at a path. Anything else is a `Fault`."""
        reader, deadline = Reader(), time.monotonic() + seconds
        async with self._faults(lambda: deadline, seconds):
            response = await self._api.get(path, cast_to=httpx2.Response, stream=True)
            async with contextlib.aclosing(response):
                async for chunk in response.aiter_bytes():
                    reader.feed(chunk)
        return reader.document(response.status_code, response.headers)

    async def post(self, path: str, body: dict[str, Any], timeout: float) -> Reader:
        """A whole reply, streamed or not. Anything else, or `timeout` seconds of silence, is a `Fault`."""
        now, reader = time.monotonic(), Reader()
        exchange = _Exchange(now, self.requests + 4 * self.in_flight + 64, now, now)
        self.in_flight += 1
        self.requests += 1
        try:
            async with self._faults(lambda: self._deadline(exchange, reader, timeout), timeout):
                response = await self._api.post(path, body=body, cast_to=httpx2.Response, stream=True)
                await self._receive(response, reader, exchange)
        except Fault as fault:
            # A gateway ends a request that is silent for too long, as one in a queue is.
            fault.crowding |= not fault.status and exchange.began is None
            if fault.status or not reader.finish_reason:  # or else only the token counts were lost
                raise
        finally:
            self.in_flight -= 1
        reader.finish(response.status_code, response.headers)
        self._check_ending(reader)
        self._note_queueing(exchange)
        return reader

    async def _receive(self, response: httpx2.Response, reader: Reader, exchange: _Exchange) -> None:
        async with contextlib.aclosing(response):
            async for chunk in response.aiter_bytes():
                before = reader.characters
                reader.feed(chunk)
                if written := reader.characters - before:
                    self._on_tokens(estimated_tokens(written))
                if written or (not reader.is_stream and chunk.strip()):
                    self._note_progress(exchange)
                if reader.is_stream or chunk.strip():
                    exchange.heard = time.monotonic()
                if reader.done:
                    break

    def _deadline(self, exchange: _Exchange, reader: Reader, timeout: float) -> float:
        if reader.finish_reason:
            return exchange.progressed + min(timeout, _SECONDS_FOR_USAGE)
        deadline = min(exchange.heard + timeout, exchange.progressed + _TIMEOUTS_OF_KEEP_ALIVE * timeout)
        if self._writer and exchange.began is None and self.requests < exchange.last_in_queue:
            return max(deadline, self._writer.progressed + timeout)  # the server is busy with our others
        return deadline

    def _check_ending(self, reader: Reader) -> None:
        """llama-cpp-python ends a stream in good form, but with no reason, when another request arrives."""
        if not reader.is_stream:
            return
        may_be_cut = self.in_flight > 0 if self._states_endings is None else self._states_endings
        if may_be_cut and not reader.finish_reason:
            raise Fault("the stream ended before the reply did", crowding=True)
        self._states_endings = bool(reader.finish_reason)

    def _note_progress(self, exchange: _Exchange) -> None:
        exchange.progressed = time.monotonic()
        if exchange.began is None:
            exchange.began = exchange.progressed
        elif self._writer is not exchange:
            exchange.interleaved += 1
            self._is_parallel |= exchange.interleaved > 1  # once may be the order in which we read them
        self._writer = exchange

    def _note_queueing(self, exchange: _Exchange) -> None:
        now = time.monotonic()
        if exchange.began is not None and exchange.sent < self._finished_at:
            idle, writing = exchange.began - self._finished_at, now - exchange.began
            self._queued_replies += writing > max(abs(idle), 0.1)
        self._finished_at = now

    @contextlib.asynccontextmanager
    async def _faults(self, deadline: Callable[[], float], timeout: float) -> AsyncIterator[None]:
        """Turns whatever goes wrong into a `Fault`, and so the passing of a deadline that may move."""
        try:
            async with _until(deadline):
                yield
        except openai.APIStatusError as error:
            raise read_fault(error.status_code, error.response.headers, error.response.content) from None
        except TimeoutError:
            raise Stall(f"no answer within {timeout:g} s") from None
        except (
            openai.APIConnectionError,
            httpx2.HTTPError,
            aiohttp.ClientError,
            OSError,
            UnicodeError,
        ) as error:
            cause = error.__cause__ if isinstance(error, openai.OpenAIError) and error.__cause__ else error
            kind = Fault if isinstance(cause.__cause__, aiohttp.ServerDisconnectedError) else Unreachable
            raise kind(f"the connection failed: {str(cause) or type(cause).__name__}") from None


@contextlib.asynccontextmanager
async def _until(deadline: Callable[[], float]) -> AsyncIterator[None]:
    """Raises `TimeoutError` at a deadline that may move. Polling costs less than a timer for each chunk."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        if (left := deadline() - time.monotonic()) > 0:
            timer = loop.call_later(min(left, _SECONDS_FOR_USAGE), check)
        else:
            timeout.reschedule(loop.time())

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(min(deadline() - time.monotonic(), _SECONDS_FOR_USAGE), check)
        try:
            yield
        finally:
            timer.cancel()
