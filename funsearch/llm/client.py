"""Requests to an endpoint and its replicas.

After a passing fault a request moves to another replica. If none is up, all pause and then try again,
with fewer at once if the fault may have come from too many.
"""

import asyncio
import math
import time
from typing import Any

from funsearch.core import CandidateFailure, FunsearchError, Notify, Status
from funsearch.llm.connection import CONNECT_SECONDS, Connection
from funsearch.llm.endpoint import Credentials, Endpoint
from funsearch.llm.faults import Fault, Kind, Stall, Unreachable
from funsearch.llm.protocol import OnTokens
from funsearch.llm.responses import Reader
from funsearch.llm.throttle import Throttle

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 30.0
_CHECK_SECONDS = 8.0  # for one answer to the opening check
_CHECK_PATIENCE = 2.0  # at the start, an endpoint that does not even say "busy" is probably mistyped
_SECONDS_BETWEEN_NOTICES = 60.0


class Client:
    def __init__(self, endpoint: Endpoint, notify: Notify, on_tokens: OnTokens) -> None:
        self.credentials = Credentials(endpoint)
        self.list_fault: Fault | None = None  # why there was no list of models
        self._replies = 0
        self._endpoint, self._notify = endpoint, notify
        self._connections = [Connection(url, self.credentials, on_tokens) for url in endpoint.addresses]
        self._throttle = Throttle()
        self._outage_since: float | None = None
        self._pause = 0.0
        self._paused_at = -math.inf
        self._noticed_at: dict[str, float] = {}

    async def close(self) -> None:
        for connection in self._connections:
            await connection.close()

    @property
    def has_answered(self) -> bool:
        """Whether any prompt has had a reply, or the start of one."""
        return bool(self._replies) or any(each.has_written for each in self._connections)

    async def list_models(self) -> list[dict[str, Any]]:
        """What every replica that answers serves. If none does, the `Fault` of one that could be reached."""
        while True:
            await self._throttle.enter()
            self._throttle.leave()
            sent = time.monotonic()
            answers = await asyncio.gather(*map(_models, self._connections))
            faults = [each for each in answers if isinstance(each, Fault)]
            if len(faults) < len(answers):
                break
            for fault in faults:
                can_do_without = self._endpoint.model and not isinstance(fault, Unreachable)
                if can_do_without or isinstance(fault, Stall) or fault.kind is not Kind.PASSING:
                    self._outage_since, self._pause, self.list_fault = None, 0.0, fault
                    raise fault
            busy = any(fault.status in (429, 503) for fault in faults)
            silent = time.monotonic() - sent >= CONNECT_SECONDS
            self._back_off(faults[0], sent, math.inf if busy else 0.0 if silent else _CHECK_PATIENCE)
        self._outage_since, self._pause = None, 0.0
        lists = {}
        for connection, answer in zip(self._connections, answers, strict=True):
            if not isinstance(answer, Fault):
                lists[connection.url] = answer
            elif answer.kind is Kind.PASSING:
                self._set_aside(connection, answer, sent)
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

    async def post(self, path: str, body: dict[str, Any]) -> tuple[Reader, float]:
        """A reply and the seconds that it took. Passing faults are retried, and any other is raised."""
        failures: list[float] = []
        while True:
            await self._throttle.enter()
            sent = time.monotonic()
            connection = min(
                [each for each in self._connections if each.usable] or self._connections,
                key=lambda each: (each.in_flight, each.requests),
            )
            try:
                try:
                    reply = await connection.post(path, body, self._endpoint.request_timeout)
                finally:
                    self._throttle.leave()
            except Fault as fault:
                self._recover(connection, fault, sent)
                if not fault.rate_limited:
                    failures.append(time.monotonic())
                if len(failures) > 3 and failures[-1] - failures[0] > 2 * self._endpoint.patience + 1:
                    cause = f"the endpoint answers other prompts but not this one: {self.says(fault)}"
                    raise CandidateFailure(Status.UNPARSED, cause) from None
            else:
                self._answered(connection)
                return reply, time.monotonic() - sent

    def _answered(self, connection: Connection) -> None:
        connection.answered()
        self._throttle.answered()
        self._replies += 1
        self._outage_since, self._pause = None, 0.0
        if not all(each.takes_one_at_a_time for each in self._connections):
            self._throttle.ceiling = math.inf
        elif self._throttle.ceiling == math.inf:
            # The second keeps the server busy, and would show if it began to take more.
            self._throttle.ceiling = 2 * len(self._connections)
            self._notify("The endpoint writes one reply at a time. Keeping only one more in its queue.")

    def _recover(self, connection: Connection, fault: Fault, sent: float) -> None:
        """Prepare for another try after a passing fault. Any other is raised."""
        fault.url = connection.url
        # A gateway's own 404 or 403 page, from an endpoint that has worked, is a restart behind it.
        gateway = self._replies and not fault.details and fault.status != 401
        if fault.kind is not Kind.PASSING and not (gateway and fault.kind in (Kind.MISSING, Kind.KEY)):
            raise fault
        if any(not each.down for each in self._connections if each is not connection):
            self._set_aside(connection, fault, sent)
            return
        connection.failed(sent, fault.retry_after)
        if fault.crowding:
            self._throttle.crowded(fault.rate_limited)
        # A web page both for the list and for a prompt is some other site, and not an outage.
        pages = [
            each for each in (self.list_fault, fault) if each and each.status == 200 and not each.details
        ]
        self._back_off(fault, sent, _CHECK_PATIENCE if len(pages) == 2 and not self._replies else math.inf)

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
            Kind.PASSING: ("gave no usable answer", ""),
        }.get(fault.kind, ("refused the request", ""))
        return FunsearchError(f"the endpoint {url} {problem} ({self.says(fault)}). {advice}".rstrip())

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
        self._throttle.pause(max(fault.retry_after, min(self._pause, left)))
        if patience == self._endpoint.patience:
            retrying = f"Retrying for up to {left:.0f} s" + ", with fewer requests at once" * fault.crowding
            self._notice("", f"The endpoint failed ({self.says(fault)}). {retrying}.")


async def _models(connection: Connection) -> list[dict[str, Any]] | Fault:
    try:
        document = await connection.get("/models", _CHECK_SECONDS)
    except Fault as fault:
        fault.url = connection.url
        return fault
    listed = document.get("data") if isinstance(document, dict) else document
    entries = listed if isinstance(listed, list) else []
    return [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("id"), str)]
