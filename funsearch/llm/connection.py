"""One address of an endpoint: a single exchange with it, and whether it is worth trying now."""

import asyncio
import json
import math
import time
from functools import partial
from typing import Any
from urllib.request import getproxies

import aiohttp
import httpx2
import openai

from funsearch.core import FunsearchError
from funsearch.llm.endpoint import Credentials
from funsearch.llm.faults import Fault, decode, read_fault

MAX_RESPONSE_BYTES = 16 * 2**20
CONNECT_SECONDS = 5.0
_FIRST_REST, _LONGEST_REST = 1.0, 30.0
# A load balancer may set another cookie, and the rest only describe the client.
_NOT_REPEATED = ("cookie", "x-stainless-")


class Connection:
    """Sends requests through the `openai` client, skipping its retries and its response models.

    Building a request costs that client more than sending it, so later ones repeat the URL and headers of
    the first that succeeded.
    """

    def __init__(self, url: str, credentials: Credentials) -> None:
        self.url = url
        self.in_flight = self.requests = 0
        self.down = False  # its latest answer was a fault
        self._rest, self._rested_at, self._retry_at = 0.0, -math.inf, -math.inf
        headers, query = credentials.of(url)
        self._patterns: dict[str, httpx2.Request] = {}  # by path
        socks = any(proxy.startswith("socks") for proxy in getproxies().values())  # aiohttp lacks SOCKS
        transport = openai.DefaultAsyncHttpxClient if socks else openai.DefaultAioHttpClient
        try:
            # A redirect would send the prompt somewhere that the user did not name.
            self._http = transport(follow_redirects=False)
            self._api = openai.AsyncOpenAI(
                base_url=str(url),
                api_key=credentials.key or "none",
                default_headers=headers,
                default_query=query,
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                http_client=self._http,
            )
        except (httpx2.InvalidURL, ValueError, ImportError) as error:  # the last two: proxy settings
            raise FunsearchError(f"cannot use {url}: {credentials.quote(str(error))}") from None

    async def close(self) -> None:
        await self._api.close()

    @property
    def usable(self) -> bool:
        """A replica that is down gets one request at a time, after a rest, to show that it is back."""
        return not self.down or (not self.in_flight and time.monotonic() >= self._retry_at)

    def failed(self, sent: float, retry_after: float) -> None:
        now = time.monotonic()
        if sent >= self._rested_at:  # requests that were in flight together count as one failure
            self._rest, self._rested_at = min(_LONGEST_REST, max(_FIRST_REST, 2 * self._rest)), now
        self.down, self._retry_at = True, now + max(self._rest, retry_after)

    def answered(self) -> None:
        self.down, self._rest = False, 0.0

    async def send(self, path: str, body: dict[str, Any] | None, seconds: float) -> Any:
        """The JSON of the response to a POST of `body`, or to a GET. Anything else is a `Fault`."""
        self.in_flight += 1
        self.requests += 1
        try:
            async with asyncio.timeout(seconds):  # for the whole exchange, so that a trickle is a stall too
                response = await self._request(path, body)
                content = await _read_body(response)
        except openai.APIStatusError as error:
            raise read_fault(error.status_code, error.response.headers, error.response.content) from None
        except TimeoutError:
            raise Fault(f"no answer within {seconds:g} s") from None
        except (
            openai.APIConnectionError,
            httpx2.HTTPError,
            aiohttp.ClientError,
            OSError,
            UnicodeError,
        ) as error:
            cause = error.__cause__ if isinstance(error, openai.OpenAIError) and error.__cause__ else error
            raise Fault(f"the connection failed: {str(cause) or type(cause).__name__}") from None
        finally:
            self.in_flight -= 1
        document = decode(content)
        if (
            not response.is_success
            or document is None
            or (isinstance(document, dict) and document.get("error"))
        ):
            raise read_fault(response.status_code, response.headers, content)
        return document

    async def _request(self, path: str, body: dict[str, Any] | None) -> httpx2.Response:
        if body is None or path not in self._patterns:
            send: Any = self._api.get if body is None else partial(self._api.post, body=body)
            response: httpx2.Response = await send(path, cast_to=httpx2.Response, stream=True)
            self._patterns[path] = first = response.request
            for name in [name for name in first.headers if name.startswith(_NOT_REPEATED)]:
                del first.headers[name]
            return response
        first, content = self._patterns[path], json.dumps(body).encode()
        request = httpx2.Request(
            "POST",
            first.url,
            headers=first.headers,
            stream=httpx2.ByteStream(content),
            extensions=first.extensions,
        )
        request.headers["Content-Length"] = str(len(request.read()))
        if self._http.cookies:
            self._http.cookies.set_cookie_header(request)
        return await self._http.send(request, stream=True)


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
