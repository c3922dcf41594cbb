"""Requests to an endpoint and its replicas.

After a passing fault a request moves to another replica. If none is up, all pause and then try again.
"""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from funsearch.core import CandidateFailure, FunsearchError, Notify, Status
from funsearch.llm.connection import CONNECT_SECONDS, Connection
from funsearch.llm.endpoint import Credentials, Endpoint
from funsearch.llm.faults import Fault, Kind

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 30.0
_CHECK_SECONDS = 8.0  # for one answer to the opening check
_CHECK_PATIENCE = 2.0  # at the start, an endpoint that does not even say "busy" is probably mistyped
_SECONDS_BETWEEN_NOTICES = 60.0


class Client:
    def __init__(self, endpoint: Endpoint, notify: Notify) -> None:
        self.credentials = Credentials(endpoint)
        self.replies = 0
        self._endpoint, self._notify = endpoint, notify
        self._connections = [Connection(url, self.credentials) for url in endpoint.addresses]
        self._outage_since: float | None = None
        self._pause = 0.0
        self._paused_at = self._resume_at = -math.inf
        self._noticed_at: dict[str, float] = {}

    async def close(self) -> None:
        for connection in self._connections:
            await connection.close()

    async def list_models(self) -> list[dict[str, Any]]:
        """What every replica that answers serves; empty if there is no such list."""
        while True:
            sent = await self._turn()
            answers = await asyncio.gather(*map(_models, self._connections))
            faults = [each for each in answers if isinstance(each, Fault)]
            if lasting := [fault for fault in faults if fault.kind is not Kind.PASSING]:
                raise lasting[0]
            if len(faults) < len(answers):
                break
            busy = any(fault.status in (429, 503) for fault in faults)
            stalled = time.monotonic() - sent >= CONNECT_SECONDS
            self._back_off(faults[0], sent, math.inf if busy else 0.0 if stalled else _CHECK_PATIENCE)
        self._outage_since, self._pause = None, 0.0
        lists = {}
        for connection, answer in zip(self._connections, answers, strict=True):
            if isinstance(answer, Fault):
                self._set_aside(connection, answer, sent)
            else:
                lists[connection.url] = answer
        return self._common(lists)

    def _common(self, lists: dict[str, list[dict[str, Any]]]) -> list[dict[str, Any]]:
        """Replies of different models must not be stored under one name."""
        names = {url: {entry["id"] for entry in entries} for url, entries in lists.items() if entries}
        if not names:
            return []
        shared, model = set.intersection(*names.values()), self._endpoint.model
        if not shared or (model not in shared and any(model in each for each in names.values())):
            served = "; ".join(f"{url} serves {', '.join(sorted(each))}" for url, each in names.items())
            raise FunsearchError(f"replicas must serve the same model, but {self.credentials.quote(served)}")
        return [entry for entry in lists[next(iter(names))] if entry["id"] in shared]

    async def post(self, path: str, body: dict[str, Any], read: Callable[[Any, float], T]) -> T:
        """Try until `read`, given the JSON and the seconds taken, accepts it. Other faults are raised."""
        failing_since = math.inf
        while True:
            sent = await self._turn()
            connection = min(
                [each for each in self._connections if each.usable] or self._connections,
                key=lambda each: (each.in_flight, each.requests),
            )
            try:
                document = await connection.send(path, body, self._endpoint.request_timeout)
                result = read(document, time.monotonic() - sent)
            except Fault as fault:
                fault.url = connection.url
                # A gateway's own 404 or 403 page, from an endpoint that has worked, is a restart behind it.
                gateway = self.replies and not fault.details and fault.status != 401
                if fault.kind is not Kind.PASSING and not (
                    gateway and fault.kind in (Kind.MISSING, Kind.KEY)
                ):
                    raise
                if any(not each.down for each in self._connections if each is not connection):
                    self._set_aside(connection, fault, sent)
                else:
                    connection.failed(sent, fault.retry_after)
                    self._back_off(fault, sent)
                failing_since = min(failing_since, time.monotonic())
                if fault.status != 429 and time.monotonic() - failing_since > 2 * self._endpoint.patience + 1:
                    cause = f"the endpoint answers other prompts but not this one: {self.says(fault)}"
                    raise CandidateFailure(Status.UNPARSED, cause) from None
                continue
            connection.answered()
            self.replies += 1
            self._outage_since, self._pause = None, 0.0
            return result

    def says(self, fault: Fault) -> str:
        return self.credentials.quote(str(fault))

    def fatal(self, fault: Fault) -> FunsearchError:
        """A lasting fault, with what the user can do about it."""
        url, variable = fault.url or self._endpoint.base_url, self.credentials.variable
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

    def _set_aside(self, connection: Connection, fault: Fault, sent: float) -> None:
        connection.failed(sent, fault.retry_after)
        line = f"The replica {connection.url} failed ({self.says(fault)}). The others take its share for now."
        self._notice(connection.url, line)

    def _notice(self, topic: str, line: str) -> None:
        if time.monotonic() - self._noticed_at.get(topic, -math.inf) >= _SECONDS_BETWEEN_NOTICES:
            self._noticed_at[topic] = time.monotonic()
            self._notify(line)

    def _back_off(self, fault: Fault, sent: float, patience: float = math.inf) -> None:
        now, url = time.monotonic(), ", ".join(self._endpoint.addresses)
        patience = min(patience, self._endpoint.patience)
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
        if patience == self._endpoint.patience:
            self._notice("", f"The endpoint failed ({self.says(fault)}). Retrying for up to {left:.0f} s.")


async def _models(connection: Connection) -> list[dict[str, Any]] | Fault:
    try:
        document = await connection.send("/models", None, _CHECK_SECONDS)
    except Fault as fault:
        fault.url = connection.url
        return fault
    listed = document.get("data") if isinstance(document, dict) else document
    entries = listed if isinstance(listed, list) else []
    return [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("id"), str)]
