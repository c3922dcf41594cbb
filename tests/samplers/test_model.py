import asyncio
import dataclasses
import json
import socket
import time
from email.utils import formatdate

import pytest
from endpoint import BROKEN_JSON, DROP, HTML, MODEL, STALL, TRICKLE, Answer, Response, error
from endpoint import Endpoint as Server

from funsearch.core import Ask, Candidate, CandidateFailure, FunsearchError, Status, UsageError
from funsearch.samplers.model import Endpoint, ModelSampler, describe, resolve_base_url
from funsearch.spec.loader import load_spec

KEY = "sk-test-0123456789abcdef"
QWEN = "Qwen/Qwen3-Coder-30B-A3B-Instruct"
SPEC = '''"""Find a big number."""
### SYSTEM PROMPT
"""Be brief."""
### END SYSTEM PROMPT
import funsearch

@funsearch.evolve
def guess(n):
    return 0

@funsearch.run
def evaluate(n):
    return guess(n)
'''


@pytest.fixture
def notices():
    return []


@pytest.fixture
def sample(tmp_path, notices):
    spec = load_spec(tmp_path / "spec.py", [1], text=SPEC)

    async def run(url, rounds=1, together=1, origin="seed", **settings):
        ask = Ask(0, (Candidate(1, 0, None, origin, Status.OK, 0, (0,), spec.seed),))
        async with ModelSampler(spec, Endpoint(url, **settings), notices.append) as sampler:
            for turn in range(rounds):
                seeds = range(2**40 + turn * together, 2**40 + (turn + 1) * together)
                replies = await asyncio.gather(*(sampler.sample(ask, sampler.prompt(ask), s) for s in seeds))
        return replies[0]

    def sample(*arguments, **settings):
        return asyncio.run(run(*arguments, **settings))

    sample.run, sample.spec = run, spec
    return sample


def test_the_portable_request(sample, notices):
    with Server(["hello"]) as server:
        reply = sample(server.url, rounds=2)
    first, second = server.requests
    assert first.body.keys() == {"model", "messages", "max_tokens", "seed", "stream", "stream_options"}
    assert first.body["model"] == MODEL
    assert first.body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert first.body["seed"] < second.body["seed"] < 2**31
    assert (reply.content, reply.prompt_tokens, reply.completion_tokens) == (
        "hello",
        len(first.prompt) // 3,
        2,
    )
    assert notices == []


def test_raw_completion(sample):
    with Server(["    return 1"]) as server:
        assert sample(server.url + "/completions/", mode="completion").content == "    return 1"
    (request,) = server.requests
    assert request.path == "/v1/completions"
    assert request.prompt.endswith('def guess_v1(n):\n    """Improved version of `guess_v0`."""\n')
    assert request.body["max_tokens"] == 2048


@pytest.mark.parametrize(
    "name", [QWEN, "qwen3-coder:30b", "/models/Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf"]
)
def test_qwen3_coder_is_preferred_with_its_settings(sample, name):
    with Server(["x"], models=["llama", "qwen3-coder-plus", name]) as server:
        sample(server.url)
        sample(server.url, temperature=0)
    wanted = {"model": name, "temperature": 0.7, "top_p": 0.8, "top_k": 20, "repetition_penalty": 1.05}
    assert server.requests[0].body.items() >= wanted.items()
    assert server.requests[1].body["temperature"] == 0


def test_no_model_is_guessed_from_a_catalogue(sample):
    with Server(["x"], models=list("abcdef")) as server, pytest.raises(FunsearchError, match="--model"):
        sample(server.url)
    assert server.requests == []


def test_a_server_without_a_list_needs_a_named_model(sample):
    with Server(["x"], models=lambda _: error(404)) as server:
        assert sample(server.url, model="mine").content == "x"
        with pytest.raises(FunsearchError, match="--model"):
            sample(server.url)


def test_a_dead_endpoint_fails_without_the_long_patience(sample):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(FunsearchError, match="connection failed"):
            sample(f"http://127.0.0.1:{reserved.getsockname()[1]}/v1")


def test_a_busy_endpoint_is_awaited_at_the_start(sample):
    script = [error(503, "Loading model"), error(429), Response({"data": [{"id": "m"}]})]
    with Server(["x"], models=lambda request: script[request.number]) as server:
        assert sample(server.url).content == "x"


PASSING = {
    "500": error(500),
    "502 page": Response("<html>Bad gateway</html>", 502),
    "429": error(429, retry_after="soon"),
    "error inside 200": error(200, "Provider returned error", code=502),
    "bare error inside 200": Response({"error": "overloaded"}),
    "error inside a choice": Response({"choices": [{"message": {"content": ""}, "error": {"code": 502}}]}),
    "no choices": Response({"choices": []}),
    "not an object": Response([1]),
    "empty": Response(""),
    "html": HTML,
    "broken json": BROKEN_JSON,
    "deep json": Response("[" * 100_000),
    "bad gzip": Response("plain", headers={"Content-Encoding": "gzip"}),
    "endless body": Response(b" " * 17 * 2**20),
    "drop": DROP,
}


@pytest.mark.parametrize("fault", PASSING)
def test_passing_faults_are_retried(sample, notices, fault):
    with Server([PASSING[fault], "fine"]) as server:
        assert sample(server.url).content == "fine"
    assert server.requests[0].body == server.requests[1].body
    assert len(notices) == 1


@pytest.mark.parametrize("fault", [STALL, TRICKLE])
def test_stalls_are_retried(sample, notices, fault):
    with Server([fault, "fine"]) as server:
        assert sample(server.url, request_timeout=1).content == "fine"
    assert "no answer within 1 s" in notices[0]


def test_a_gateway_page_is_passing_once_the_endpoint_has_worked(sample):
    with Server(["one", Response("<html>offline</html>", 404), "two"]) as server:
        assert sample(server.url, rounds=2).content == "two"


@pytest.mark.parametrize("header", [lambda: 1, lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_honoured(sample, header):
    with Server(lambda request: "fine" if request.number else error(429, retry_after=header())) as server:
        sample(server.url)
    assert server.requests[1].time - server.requests[0].time >= 0.99


def test_one_pause_holds_every_request(sample):
    def script(request):
        if request.number == 1:
            time.sleep(0.3)
        return [error(429, retry_after=1), error(500), "fine"][min(request.number, 2)]

    with Server(script) as server:
        sample(server.url, together=2)
    assert min(request.time for request in server.requests[2:]) - server.requests[0].time >= 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(401), "API key"),
        (error(200, code=401), "API key"),
        (error(402), "credit"),
        (error(429, type="insufficient_quota"), "credit"),
        (error(404, "model 'x' not found"), "model 'x' not found"),
        (error(429, retry_after=86400), "86,400 s"),
        (Response("", 307, {"Location": "/v1/completions"}), "307"),
    ],
)
def test_lasting_faults_end_at_once(sample, fault, cause):
    with Server([fault]) as server, pytest.raises(FunsearchError, match=cause):
        sample(server.url)
    assert len(server.requests) == 1


def test_a_refusal_of_every_form_of_the_first_request_ends_the_run(sample):
    with Server([error(400, "malformed")]) as server, pytest.raises(FunsearchError, match="malformed"):
        sample(server.url)
    assert [len(request.body) for request in server.requests] == [6, 5, 4]


def test_patience_ends_an_outage(sample):
    with Server([error(503, "down")]) as server, pytest.raises(FunsearchError, match=r"0\.5 s.*down"):
        sample(server.url, patience=0.5, together=4)
    assert 4 < len(server.requests) <= 20


@pytest.mark.parametrize(
    ("refused", "fault"),
    [
        ("top_k", error(400, "Unrecognized request argument supplied: top_k")),
        ("top_k", error(400, "Bad request")),
        ("top_k", error(500, "Unsupported param: top_k")),
        ("seed", Response({"detail": [{"loc": ["body", "seed"], "input": {"top_p": 1}}]}, 422)),
        ("temperature", error(400, "Only the default is supported, as with top_p", param="temperature")),
        ("max_tokens", error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")),
    ],
)
def test_a_refused_parameter_is_adapted_once(sample, notices, refused, fault):
    with Server(lambda request: fault if refused in request.body else "fine", [QWEN]) as server:
        assert sample(server.url, rounds=2, together=3).content == "fine"
    assert len(server.requests) <= 9
    last = server.requests[-1].body
    assert (last.get("max_tokens") or last["max_completion_tokens"], last["top_p"]) == (8192, 0.8)
    assert len(notices) == 1
    assert refused in notices[0]


def test_a_refused_system_message_joins_the_prompt(sample):
    fault = error(400, "System role not supported")
    with Server(lambda request: fault if len(request.body["messages"]) > 1 else "fine") as server:
        sample(server.url)
    assert server.requests[-1].prompt.startswith("Be brief.")


@pytest.mark.parametrize(
    ("fault", "limit", "requests"),
    [
        (error(400, "This model's maximum context length is 2048 tokens (200 in the messages)"), 1848, 3),
        (error(400, "max_tokens is too large: 8192. This model supports at most 1500 tokens"), 1500, 3),
        (error(400, "too long", code="context_length_exceeded"), 1024, 8),
    ],
)
def test_the_output_limit_is_lowered_to_fit(sample, notices, fault, limit, requests):
    with Server(lambda request: fault if request.body["max_tokens"] > 1900 else "fine") as server:
        sample(server.url, rounds=2)
    assert next(r.body["max_tokens"] for r in server.requests if r.body["max_tokens"] <= 1900) == limit
    assert (len(server.requests), len(notices)) == (requests, 1)


@pytest.mark.parametrize("status", [400, 500])
def test_a_prompt_that_cannot_fit_fails_its_sample_unless_it_is_the_shortest(sample, status):
    with Server([error(status, "too big", type="exceed_context_size_error")]) as server:
        with pytest.raises(CandidateFailure, match="does not fit"):
            sample(server.url, origin="model")
        with pytest.raises(FunsearchError, match="shorten the spec"):
            sample(server.url)


@pytest.mark.slow
def test_a_prompt_that_always_breaks_the_server_fails_only_its_sample(sample):
    async def run(url):
        async with ModelSampler(sample.spec, Endpoint(url, patience=1), print) as sampler:
            doomed = asyncio.create_task(sampler.sample(Ask(0, ()), "prompt", 1))
            while not doomed.done():
                await sampler.sample(Ask(0, ()), "prompt", 2)
                await asyncio.sleep(0.05)
            await doomed

    with (
        Server(lambda request: error(500) if request.body["seed"] == 1 else "fine") as server,
        pytest.raises(CandidateFailure, match="other prompts"),
    ):
        asyncio.run(run(server.url))


def test_a_filtered_prompt_fails_only_its_sample(sample):
    with Server([error(400, code="content_filter")]) as server, pytest.raises(CandidateFailure):
        sample(server.url)


def test_silent_truncation_is_reported_once(sample, notices):
    with Server([Answer("x", usage={"prompt_tokens": 20, "completion_tokens": 1})]) as server:
        sample(server.url, rounds=2)
    assert len(notices) == 1
    assert "truncated" in notices[0]


@pytest.mark.parametrize(
    "usage", [{}, {"prompt_tokens": "9", "completion_tokens": 2**70, "cost": float("nan")}]
)
def test_missing_usage_is_estimated(sample, notices, usage):
    with Server([Answer("x" * 40, usage=usage)]) as server:
        reply = sample(server.url)
    assert (reply.prompt_tokens, reply.completion_tokens) == (len(server.requests[0].prompt) // 4, 10)
    assert reply.cost == 0
    assert "Estimating" in notices[0]


def test_cost_is_the_stated_one_or_else_priced(sample):
    usage = {"prompt_tokens": 1000, "completion_tokens": 500}
    with Server([Answer("x", usage=usage), Answer("x", usage=usage | {"cost": 0.25})]) as server:
        assert sample(server.url, input_price=2, output_price=10).cost == pytest.approx(0.007)
        assert sample(server.url, input_price=2, output_price=10).cost == 0.25


def test_odd_shapes_of_content(sample):
    parts = Response({"choices": [{"message": {"content": [{"text": "a"}, {"text": "\ud800"}]}}]})
    with Server([parts, Answer(None, "length", "hmm")]) as server:
        assert sample(server.url).content == "a\ufffd"
        reply = sample(server.url)
    assert (reply.content, reply.finish_reason, reply.reasoning) == ("", "length", "hmm")


def test_an_echoed_key_goes_no_further(sample, notices, monkeypatch):
    monkeypatch.setenv("FUNSEARCH_API_KEY", KEY + "\n")
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    script = [error(500, "x" * 280 + KEY), Answer(KEY, KEY, KEY), error(401, f"\x1b[2J bad key {KEY}")]
    with Server(script) as server:
        reply = sample(server.url)
        with pytest.raises(FunsearchError, match="FUNSEARCH_API_KEY") as raised:
            sample(server.url)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "sk-" not in f"{reply} {notices} {raised.value}"
    assert "\x1b" not in str(raised.value)
    assert raised.value.__suppress_context__


def test_a_placeholder_key_does_not_damage_programs(sample, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    with Server(["return x"]) as server:
        assert sample(server.url).content == "return x"


def test_credentials_in_the_url_are_sent_but_never_shown(sample):
    with Server(lambda request: error(401, f"{request.path} {request.headers} hunter2")) as server:
        url = server.url.replace("//", "//me:hunter2@") + "?api-key=opensesame"
        with pytest.raises(FunsearchError) as raised:
            sample(dataclasses.replace(Endpoint(url), model="m").base_url)
    assert server.requests[0].headers["authorization"] == "Basic bWU6aHVudGVyMg=="
    assert server.requests[0].path == "/v1/chat/completions?api-key=opensesame"
    shown = f"{raised.value} {Endpoint(url)} {json.dumps(dataclasses.asdict(Endpoint(url)))}"
    assert not any(secret in shown for secret in ("hunter2", "opensesame", "bWU6"))


@pytest.mark.parametrize("fault", [STALL, error(429, retry_after=500)])
def test_cancellation_ends_a_request_or_a_pause(sample, fault):
    async def cancel(server):
        task = asyncio.create_task(sample.run(server.url))
        while not server.requests:
            await asyncio.sleep(0.05)
        task.cancel()
        await asyncio.wait([task], timeout=30)
        return task.cancelled()

    with Server([fault]) as server:
        assert asyncio.run(cancel(server))


@pytest.mark.parametrize(
    "settings",
    [
        *({"base_url": url} for url in ("localhost:1", "ftp://localhost", "http://", "http://localhost:x")),
        *({"mode": "edit"}, {"max_tokens": 0}, {"patience": -1}, {"temperature": float("nan")}),
    ],
)
def test_bad_settings(settings):
    with pytest.raises(UsageError):
        Endpoint(**{"base_url": "http://localhost/v1"} | settings)


def test_the_flag_wins_then_our_variable(monkeypatch):
    assert resolve_base_url(None) is None
    monkeypatch.setenv("OPENAI_BASE_URL", "c")
    assert resolve_base_url(None) == "c"
    monkeypatch.setenv("FUNSEARCH_BASE_URL", "b")
    assert (resolve_base_url(None), resolve_base_url("a")) == ("b", "a")


def test_describe_spends_nothing():
    with Server(["x"]) as server:
        assert MODEL in asyncio.run(describe(Endpoint(server.url)))
    assert server.requests == []
