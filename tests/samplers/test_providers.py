"""What providers answer, and the settings that reach them.

tests/data/providers.jsonl and the variants here are model-written, after the providers' documented answers.
"""

import asyncio
import dataclasses
import json

import pytest
from asking import ask
from endpoint import DROP, HTML, STALL, Answer, Response, error
from endpoint import Endpoint as Server
from helpers import DATA

from funsearch.core import CandidateFailure, FunsearchError, UsageError
from funsearch.llm import client, network
from funsearch.llm.endpoint import Endpoint
from funsearch.llm.faults import Kind, error_fault
from funsearch.llm.remote import describe
from funsearch.util.secrets import environment_without_secrets

ANSWERS = {
    row["name"]: Response(row["body"], row["status"])
    for row in map(json.loads, (DATA / "providers.jsonl").read_text().splitlines())
}
QWEN = "Qwen/Qwen3-Coder-30B-A3B-Instruct"
SECRET = "gw-0123456789abcdef"


def unseeded(request):
    return request.body | {"seed": 0}


@pytest.mark.parametrize("name", ["alibaba_tpm", "llamacpp_shared_cache"])
def test_a_passing_fault_in_lasting_words(name):
    with Server([ANSWERS[name], "fine"]) as server:
        result = ask(server.url)
    assert result.contents == ["fine"] and "fewer requests at once" in result.notices[0]
    assert server.requests[0].body == server.requests[1].body


@pytest.mark.parametrize("refusal", [ANSWERS["alibaba_filter"], error(400, "We would rather not.")])
def test_a_refused_prompt_fails_alone_and_changes_nothing(refusal):
    with Server(["one", refusal, "three"], [QWEN]) as server:
        _, failure, last = ask(server.url, 3, tolerated=CandidateFailure).replies
    assert "refused this prompt" in str(failure) and last.content == "three"
    assert [unseeded(request) for request in server.requests] == [server.requests[0].body] * 3


def test_one_unexplained_refusal_at_the_start_changes_nothing():
    with Server([error(400, "We would rather not."), "fine"], [QWEN]) as server:
        assert ask(server.url, 2).contents == ["fine"] * 2
    assert unseeded(server.requests[-1]) == server.requests[0].body


def test_unexplained_refusals_do_not_use_up_a_whole_budget():
    with (
        Server(["one", error(400, "account frozen")]) as server,
        pytest.raises(FunsearchError, match="frozen"),
    ):
        ask(server.url, 100, tolerated=CandidateFailure)
    assert len(server.requests) == 13


@pytest.mark.parametrize("name", ["alibaba_overflow", "sglang_overflow"])
def test_an_overflow_in_other_words(name):
    with Server(lambda request: "fine" if request.body["seed"] else ANSWERS[name], [QWEN]) as server:
        failure, _ = ask(server.url, 2, tolerated=CandidateFailure).replies
    assert "does not fit" in str(failure)
    assert [request.body["max_tokens"] for request in server.requests[-3:]] == [512, 256, 8192]
    assert unseeded(server.requests[-1]) == server.requests[0].body


@pytest.mark.parametrize("name", ["openai_out_of_tokens", "all_reasoning"])
def test_thinking_that_outruns_the_limit_is_cut_off_and_paid_for(name):
    with Server([ANSWERS[name]]) as server:
        result = ask(server.url, 2, output_price=1)
    for reply in result.replies:
        assert (reply.content, reply.finish_reason, reply.cost) == ("", "length", 0.008192)
    assert [request.body["max_tokens"] for request in server.requests] == [8192, 8192]
    assert len(result.notices) == 1 and "--max-tokens" in result.notices[0]


def usage(**more):
    return Answer("x", usage={"prompt_tokens": 300, "completion_tokens": 100, **more})


@pytest.mark.parametrize(
    ("answer", "written", "reasoning", "cost"),
    [
        (ANSWERS["hidden_reasoning"], 4100, 4000, 0.0041),
        (usage(completion_tokens_details={"reasoning_tokens": 900}), 1000, 900, 0.001),
        (usage(total_tokens=460, completion_tokens_details={"reasoning_tokens": 60}), 160, 60, 0.00016),
        (usage(total_tokens=400, completion_tokens_details={"reasoning_tokens": 60}), 100, 60, 0.0001),
        (ANSWERS["openrouter_byok"], 100, 0, 0.105),
        (usage(cost=0, is_byok=True, cost_details={"upstream_inference_cost": 0.1}), 100, 0, 0.1),
        (usage(cost=0.1, is_byok=False, cost_details={"upstream_inference_cost": 0.1}), 100, 0, 0.1),
    ],
)
def test_all_that_is_charged_for_is_counted_once(answer, written, reasoning, cost):
    with Server([answer]) as server:
        (reply,) = ask(server.url, output_price=1).replies
    assert (reply.prompt_tokens, reply.completion_tokens, reply.reasoning_tokens) == (300, written, reasoning)
    assert reply.cost == pytest.approx(cost)


@pytest.mark.parametrize(
    ("kind", "status", "message"),
    [
        (Kind.CREDIT, 429, "insufficient_quota: You exceeded your current quota, check your billing details"),
        (Kind.CREDIT, 429, "RateLimitError: insufficient balance"),
        (Kind.CREDIT, 400, "Arrearage: make sure your account is in good standing"),
        (Kind.PASSING, 429, "insufficient_quota: Allocated quota exceeded, please increase your quota limit"),
        (Kind.PASSING, 429, "insufficient_quota: over 100000 tokens per minute"),
        (Kind.PASSING, 429, "Too many tokens, please wait"),
        (Kind.PASSING, 400, "Context size has been exceeded."),
        (Kind.OVERFLOW, 400, "The input token count (9) exceeds the maximum number of tokens allowed (8)"),
        (
            Kind.OVERFLOW,
            400,
            "This model's maximum prompt length is 131072 but the request has 140000 tokens",
        ),
        (Kind.OVERFLOW, 400, "Your request exceeded model token limit: 8192"),
        (Kind.OVERFLOW, 422, "`inputs` tokens + `max_new_tokens` must be <= 4096"),
        (Kind.OVERFLOW, 400, "the request exceeds the available context size, try increasing it"),
        (Kind.FILTERED, 400, "Content Exists Risk"),
        (Kind.FILTERED, 400, "The request was rejected because it was considered high risk"),
        (Kind.REFUSED, 400, "Range of max_tokens should be [1, 8192]"),
    ],
)
def test_kinds_of_fault(kind, status, message):
    assert error_fault(status, message).kind is kind


@pytest.mark.parametrize("answer", [ANSWERS["openai_scope"], error(401), error(500), HTML, DROP, STALL])
def test_a_named_model_needs_no_list(answer, monkeypatch):
    monkeypatch.setattr(client, "_CHECK_SECONDS", 0.3)
    with Server(["fine"], lambda _: answer) as server:
        result = ask(server.url, model="mine")
    assert result.contents == ["fine"] and "did not list" in result.notices[0]


@pytest.mark.parametrize("answer", [ANSWERS["openai_scope"], STALL])
def test_without_a_list_or_a_name_the_flag_is_suggested(answer, monkeypatch):
    monkeypatch.setattr(client, "_CHECK_SECONDS", 0.3)
    with Server(["fine"], lambda _: answer) as server, pytest.raises(FunsearchError, match="--model"):
        ask(server.url)


def test_doctor_tells_a_restricted_key_from_a_bad_one():
    with Server([], lambda request: [ANSWERS["openai_scope"], error(401)][request.number]) as server:
        assert "did not list" in asyncio.run(describe(Endpoint(server.url, "mine")))
        with pytest.raises(FunsearchError, match="API key"):
            asyncio.run(describe(Endpoint(server.url, "mine")))


def test_qwen3_coder_next_has_its_own_values():
    with Server(["x"], ["Qwen/Qwen3-Coder-Next"]) as server:
        ask(server.url)
    body = server.requests[0].body
    assert (body["temperature"], body["top_p"], body["top_k"]) == (1.0, 0.95, 40)
    assert "repetition_penalty" not in body


def test_the_users_fields_win_over_ours():
    fields = ["top_k=5", "seed=null", "stream=false", "max_completion_tokens=99", 'extra={"a": [1, "=b"]}']
    with Server(["x"], [QWEN]) as server:
        ask(server.url, request=fields, reasoning_effort="low")
    body = server.requests[0].body
    assert not body.keys() & {"seed", "stream_options", "max_tokens"}
    assert (body["top_k"], body["stream"], body["max_completion_tokens"]) == (5, False, 99)
    assert (body["extra"], body["reasoning_effort"]) == ({"a": [1, "=b"]}, "low")


def test_a_field_of_the_users_is_never_dropped():
    refusal = error(400, "Unsupported parameter: 'reasoning_effort'")
    with Server([refusal, "x"]) as server, pytest.raises(FunsearchError, match="remove the reasoning_effort"):
        ask(server.url, reasoning_effort="low")


@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"request": [text]}
            for text in ("top_k", "=1", "a=False", "a=NaN", "messages=[]", "a=" + "[" * 99 + "]" * 99)
        ),
        *({"header": [text]} for text in (SECRET, f"a b={SECRET}", f"a={SECRET}\nb: c", f"a=é{SECRET}")),
    ],
)
def test_bad_fields_and_headers(settings):
    with pytest.raises(UsageError) as raised:
        Endpoint("http://localhost/v1", **settings)
    assert SECRET not in str(raised.value)


def test_headers_are_sent_and_kept_secret(monkeypatch):
    monkeypatch.setenv("GATEWAY", SECRET)
    headers = [f"authorization=Bearer {SECRET}", "X-Title: funsearch", "X-Tries=1"]
    with Server([error(500, f"1 bad {SECRET}"), f"import funsearch # 1 {SECRET}"]) as server:
        endpoint = dataclasses.replace(Endpoint(server.url, header=headers), request={"keys": [SECRET]})
        result = ask(server.url, header=endpoint.header)
    for request in server.checks + server.requests:
        assert (request.headers["authorization"], request.headers["x-tries"]) == (f"Bearer {SECRET}", "1")
    assert result.contents == ["import funsearch # 1 [redacted]"]
    assert SECRET not in f"{result} {endpoint.header} {endpoint.stored()} {environment_without_secrets()}"


def test_only_what_changes_replies_is_in_a_runs_identity():
    plain = Endpoint("http://localhost/v1", temperature=1, header={"a": "b"}, request={"stream": False})
    assert json.dumps(plain.identity()) == '{"mode": "chat", "temperature": 1}'
    assert dataclasses.replace(plain, request={"top_k": 1}).identity()["request"] == {"top_k": 1}
    assert Endpoint(**plain.stored()) == plain


@pytest.fixture
def proxies(monkeypatch):
    def name(**variables):
        for scheme in ("http", "https", "all", "no"):
            monkeypatch.delenv(f"{scheme}_proxy", raising=False)
            monkeypatch.delenv(f"{scheme.upper()}_PROXY", raising=False)
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value)

    return name


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_this_machine_is_never_reached_through_a_proxy(proxies, scheme):
    with Server(["direct"]) as server, Server(["proxied"]) as proxy:
        proxies(all_proxy=f"{scheme}://127.0.0.1:{proxy.server_port}")
        assert ask(server.url).contents == ["direct"]
    assert not proxy.checks and not proxy.requests


def test_another_machine_goes_through_the_proxy_unless_exempt(proxies, monkeypatch):
    monkeypatch.setattr(network, "is_loopback", lambda url: False)
    with Server(["direct"]) as server, Server([]) as proxy:
        socks = f"socks5://me:{SECRET}@127.0.0.1:{proxy.server_port}"
        proxies(all_proxy=socks, no_proxy="localhost, 127.0.0.1")
        assert ask(server.url).contents == ["direct"]
        proxies(all_proxy=socks)
        with pytest.raises(FunsearchError) as raised:
            ask(server.url, patience=0)
        assert SECRET not in str(raised.value) and not proxy.checks
        proxies(http_proxy=f"127.0.0.1:{proxy.server_port}")
        with pytest.raises(FunsearchError):  # this server is no real proxy
            ask(server.url)
    assert proxy.checks[0].path == f"{server.url}/models"


def test_a_missing_certificate_file_matters_only_for_https(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    with Server(["fine"]) as server:
        assert ask(server.url).contents == ["fine"]
        with pytest.raises(FunsearchError, match=r"gone\.pem, which SSL_CERT_FILE names"):
            ask(server.url.replace("http:", "https:"))
