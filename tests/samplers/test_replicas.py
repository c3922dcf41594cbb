"""Several addresses of one model, through real servers."""

import asyncio
import contextlib
import socket

import pytest
from endpoint import DROP, STALL, Response, error, fenced
from endpoint import Endpoint as Server
from helpers import GUESS, cli, query, write

from funsearch.core import Ask, FunsearchError
from funsearch.samplers.model.sampler import Endpoint, ModelSampler
from funsearch.spec.loader import load_spec


@pytest.fixture
def closed_url():
    with socket.socket() as holder:  # bound, so that nobody else listens there
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}/v1"


def sample(urls, rounds, together=4, between=None, **settings):
    spec, notices = load_spec("spec.py", [1], text=GUESS), []

    async def run():
        replies = []
        async with ModelSampler(
            spec, Endpoint(urls[0], replicas=urls[1:], **settings), notices.append
        ) as sampler:
            for turn in range(rounds):
                replies += await asyncio.gather(
                    *(sampler.sample(Ask(0, ()), "p", 0) for _ in range(together))
                )
                if between:
                    await between(turn)
        return [reply.content for reply in replies]

    return asyncio.run(run()), [line for line in notices if "count tokens" not in line]


@pytest.mark.parametrize("together", [1, 4])
def test_replicas_share_the_load(together):
    with Server(["a"]) as a, Server(["b"]) as b:
        replies, notices = sample([a.url, b.url, a.url + "/"], 6, together)
    assert replies.count("a") == replies.count("b") == 3 * together
    assert notices == []


@pytest.mark.parametrize("fault", [DROP, STALL, error(503), error(429, retry_after=3000)])
def test_a_failing_replica_costs_no_reply(fault):
    with Server(["a", "a", fault]) as a, Server(["b"]) as b:
        replies, notices = sample([a.url, b.url], 5, request_timeout=2)
    assert sorted(replies) == ["a"] * 2 + ["b"] * 18
    assert len(notices) == 1 and a.url in notices[0]


def test_a_replica_that_comes_back_is_used_again():
    with Server([DROP, "a"]) as a, Server(["b"]) as b:
        replies, _ = sample([a.url, b.url], 2, 2, between=lambda turn: asyncio.sleep(0 if turn else 1.1))
    assert replies[:2] == ["b", "b"] and "a" in replies[2:]


def test_a_replica_may_be_down_at_the_start_but_not_all(closed_url):
    with Server(["b"]) as b:
        replies, notices = sample([closed_url, b.url], 1)
    assert replies == ["b"] * 4 and closed_url in notices[0]
    with Server([DROP]) as b, pytest.raises(FunsearchError, match="no usable answer") as failure:
        sample([closed_url, b.url], 1, patience=0.3)
    assert closed_url in str(failure.value) and b.url in str(failure.value)


@pytest.mark.parametrize(("theirs", "model"), [(["small"], None), (["small", "other"], "large")])
def test_replicas_of_different_models_are_refused(theirs, model):
    with Server(["a"], ["large", "other"]) as a, Server(["b"], theirs) as b:
        with pytest.raises(FunsearchError, match="replicas must serve the same model"):
            sample([a.url, b.url], 1, model=model)
        assert not a.requests and not b.requests


def test_a_password_goes_only_to_its_own_address():
    with Server(["a"]) as a, Server(["hunter2hunter2"]) as b:
        replies, _ = sample([a.url, b.url.replace("//", "//me:hunter2hunter2@")], 2)
    assert set(replies) == {"a", "[redacted]"}
    assert {request.headers["authorization"] for request in a.requests} == {"Bearer none"}
    assert {request.headers["authorization"][:6] for request in b.requests} == {"Basic "}


@pytest.mark.slow
def test_a_search_outlives_a_replica_and_resumes_on_another(tmp_path):
    write(tmp_path / "spec.py", GUESS)

    def reply(request):
        return fenced(f"def guess(n):\n    return {request.body['seed']}")

    with contextlib.ExitStack() as stack:
        a = stack.enter_context(Server(lambda request: reply(request) if request.number < 3 else DROP))
        b = stack.enter_context(Server(reply))
        search = "evolve", "spec.py", 1, "--patience", 20, "--strategy", "funsearch", "--base-url", b.url
        cli(*search, "--base-url", a.url, "--samples", 20, cwd=tmp_path)
        cli(*search, "--samples", 24, cwd=tmp_path)
    assert len(a.requests) > 3
    sql = "select run, status, count(*) from candidates where origin = 'model' group by 1, 2"
    assert query(tmp_path, sql) == [(1, "ok", 24)]


def test_later_requests_carry_the_latest_cookie():
    def reply(request):
        return Response({"choices": [{"text": "a"}]}, headers={"Set-Cookie": f"turn={request.number}"})

    with Server(reply) as server:
        sample([server.url], 3, 1)
    assert [request.headers.get("cookie") for request in server.requests] == [None, "turn=0", "turn=1"]
