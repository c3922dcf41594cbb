"""Servers that take fewer requests than we have to send."""

import threading
import time
from collections import deque

import pytest
from asking import ask
from endpoint import DONE, Stream, delta, error
from endpoint import Endpoint as Server

END = delta(finish_reason="stop")
USAGE = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


class Slots:
    """Answers slowly, and refuses whatever comes while it is full."""

    def __init__(self, slots, refusal):
        self.free, self.refusal = threading.Semaphore(slots), refusal

    def __call__(self, request):
        if not self.free.acquire(blocking=False):
            return self.refusal
        time.sleep(0.03)
        self.free.release()
        return "fine"


@pytest.mark.parametrize(
    ("slots", "refusal"),
    [(1, error(503, "busy")), (3, error(500, "Context size has been exceeded.")), (2, error(504))],
)
def test_fewer_are_sent_to_a_server_that_is_full(slots, refusal):
    with Server(Slots(slots, refusal)) as server:
        assert ask(server.url, 30, 16).contents == ["fine"] * 30
    assert len(server.requests) <= 30 + 16 + 12
    assert {request.body["max_tokens"] for request in server.requests} == {8192}


@pytest.mark.slow
def test_a_rate_limit_costs_few_requests():
    accepted, lock = deque(), threading.Lock()

    def five_a_second(request):
        with lock:
            if len(accepted) >= 5 and request.time - accepted[-5] < 1:
                return error(429, "Rate limit reached")
            accepted.append(request.time)
        return "fine"

    with Server(five_a_second) as server:
        assert len(ask(server.url, 100, 64).replies) == 100
    assert len(server.requests) < 250


def test_the_requests_in_flight_recover_after_a_busy_spell():
    together = threading.Barrier(6, timeout=20)

    def reply(request):
        if request.body["seed"] >= 18:
            together.wait()
        return error(503) if request.number < 6 else "fine"

    with Server(reply) as server:
        assert len(ask(server.url, 24, 6, patience=5).replies) == 24


def test_only_one_waits_at_a_server_that_writes_one_at_a_time():
    turn, present, crowds = threading.Lock(), set(), []

    def parts(number):
        present.add(number)
        crowds.append(len(present))
        with turn:
            yield from (delta("a"), 0.15, delta("b"))
            present.discard(number)
            yield from (END, USAGE, DONE)

    with Server(lambda request: Stream(parts(request.number))) as server:
        result = ask(server.url, 12, 5)
    assert max(crowds[:5]) > 2 >= max(crowds[-3:])
    assert "one reply at a time" in result.notices[0]


def test_a_parallel_server_is_not_held_back():
    with Server([Stream([*[delta("a"), 0.04] * 5, END, USAGE, DONE])]) as server:
        assert ask(server.url, 12, 3).notices == []


def test_a_stream_that_another_request_interrupts_is_asked_for_again():
    def parts(request, server):
        yield from (delta("a"), 0.1)
        yield from [DONE] if len(server.requests) > request.number + 1 else [delta("b"), 0.05, END, DONE]

    with Server(lambda request: Stream(parts(request, server))) as server:
        assert ask(server.url, 4, 3).contents == ["ab"] * 4
