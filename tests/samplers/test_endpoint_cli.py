"""Endpoint faults through the real command line. test_model.py has their many variants."""

import json
import os
import signal
import socket

import pytest
from endpoint import (
    BROKEN_JSON,
    DROP,
    HTML,
    MODEL,
    STALL,
    Answer,
    Endpoint,
    Response,
    Stream,
    delta,
    error,
    fenced,
)
from helpers import DATA, GUESS, cli, query, start, wait_until, write

KEY = "sk-test-0123456789abcdef"


def guess(value):
    return fenced(f"def guess(n):\n    return {value}")


def statuses(folder):
    return [status for (status,) in query(folder, "select status from candidates where origin != 'seed'")]


def arguments(url, *more):
    return "evolve", "spec.py", 1, "--base-url", url, "--concurrency", 1, "--workers", 1, "--json", *more


@pytest.fixture
def evolve(tmp_path):
    write(tmp_path / "spec.py", GUESS)
    return lambda url, *more, **options: cli(*arguments(url, *more), cwd=tmp_path, **options)


@pytest.mark.slow
def test_passing_faults_use_up_no_samples(evolve, tmp_path):
    faults = [DROP, error(503), error(200, code=502), HTML, BROKEN_JSON, STALL, error(429, retry_after=1)]
    script = [item for n, fault in enumerate(faults) for item in (fault, guess(36 + n))]
    with Endpoint(script) as server:
        result = json.loads(evolve(server.url, "--samples", 7, "--request-timeout", 2).stdout)
    assert (result["sampler"], result["samples"], result["best"]["score"]) == (MODEL, 7, 0)
    assert statuses(tmp_path) == ["ok"] * 7
    assert len(server.requests) == 14
    assert server.requests[13].time - server.requests[12].time >= 1


@pytest.mark.slow
def test_lasting_faults_end_the_run_and_it_resumes(evolve, tmp_path):
    faults = {"API key": error(401), "credit": error(429, type="insufficient_quota"), "for 0.5 s": error(503)}
    for done, (cause, fault) in enumerate(faults.items(), 1):
        with Endpoint([guess(done), fault]) as server:
            assert cause in evolve(server.url, "--samples", 4, "--patience", 0.5, status=1).stderr
        assert len(statuses(tmp_path)) == done
    with Endpoint([guess(42)]) as server:
        result = json.loads(evolve(server.url, "--samples", 4).stdout)
    assert (result["run"], result["samples"], len(server.requests)) == (1, 4, 1)


@pytest.mark.slow
def test_a_dead_endpoint_is_no_reason_to_fall_back(evolve, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        assert url in evolve(url, status=1).stderr
    assert statuses(tmp_path) == []


@pytest.mark.slow
def test_a_broken_seed_costs_nothing(evolve, tmp_path):
    write(tmp_path / "spec.py", GUESS.replace("return 0.0", "return 1 / 0"))
    with Endpoint([guess(1)]) as server:
        assert "seed" in evolve(server.url, status=1).stderr
    assert server.requests == []


def test_refusals_overflow_and_truncation(evolve, tmp_path):
    overflow = error(400, "This model's maximum context length is 300 tokens")
    cut_short = Answer(guess(2), usage={"prompt_tokens": 9, "completion_tokens": 9})
    script = [error(400, "Unknown field: seed"), guess(1), overflow, overflow, cut_short]
    with Endpoint(script) as server:
        said = " ".join(evolve(server.url, "--samples", 3).stderr.split())
    assert sorted(statuses(tmp_path)) == ["ok", "ok", "unparsed"]
    assert ["seed" in request.body for request in server.requests] == [True] + [False] * 4
    assert server.requests[3].body["max_tokens"] == 256
    assert all(notice in said for notice in ("without seed", "do not fit", "truncated"))


@pytest.mark.slow
def test_a_streak_of_unusable_replies_is_reported(evolve, tmp_path):
    with Endpoint(["I would rather not."]) as server:
        assert "all unusable" in " ".join(evolve(server.url, "--samples", 30).stderr.split())
    assert statuses(tmp_path) == ["unparsed"] * 30


@pytest.mark.parametrize("budget", [("--tokens", 2500), ("--cost", 0.0045, "--input-price", 2)])
@pytest.mark.slow
def test_spending_budgets(evolve, budget):
    with Endpoint([Answer(guess(1), usage={"prompt_tokens": 900, "completion_tokens": 100})]) as server:
        result = json.loads(evolve(server.url, "--samples", 50, *budget).stdout)
    assert (result["samples"], result["tokens"], len(server.requests)) == (3, 3000, 3)


@pytest.mark.slow
def test_the_key_reaches_nothing_but_the_endpoint(evolve, tmp_path):
    def echo(request):
        heard = f"{request.headers['authorization']} {request.path}"
        script = [error(500, heard), Answer(guess(f"len({heard!r})"), reasoning=heard), error(401, heard)]
        return script[request.number]

    env = {"FUNSEARCH_API_KEY": KEY}
    with Endpoint(echo, lambda _: Response({"data": [{"id": KEY}]})) as server:
        results = [evolve(server.url + "?token=sk-test-in-the-url", env=env, status=1)]
        results.append(cli("doctor", cwd=tmp_path, env=env | {"FUNSEARCH_BASE_URL": server.url}))
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert statuses(tmp_path) == ["ok"]
    assert not any("sk-test" in result.stdout + result.stderr for result in results)
    assert not any(b"sk-test" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.slow
@pytest.mark.parametrize("streams", [True, False])
def test_one_run_through_every_providers_answer(evolve, tmp_path, streams):
    rows = map(json.loads, (DATA / "providers.jsonl").read_text().splitlines())
    answers = {row["name"]: Response(row["body"], row["status"]) for row in rows}
    usage = {"prompt_tokens": 300, "completion_tokens": 100}
    script = [
        *(answers["alibaba_tpm"], answers["llamacpp_shared_cache"], Stream([delta("half"), DROP])),
        Answer(guess(42), usage=usage),
        answers["alibaba_filter"],
        *[answers["alibaba_overflow"], answers["sglang_overflow"]] * 3,
        *(answers[name] for name in ("all_reasoning", "hidden_reasoning", "openrouter_byok")),
        answers["openai_out_of_tokens"],
    ]
    with Endpoint(script, lambda _: answers["openai_scope"], streams=streams) as server:
        finished = evolve(server.url, "--samples", 7, "--model", "mine")
    result = json.loads(finished.stdout)
    assert (result["samples"], result["best"]["score"], len(server.requests)) == (7, 0, len(script))
    assert result["cost"] == pytest.approx(0.105)
    assert result["tokens"] == 400 + 8492 + 4400 + 400 + 8192 + len(server.requests[-1].prompt) // 4
    assert server.requests[-1].body.keys() == server.requests[0].body.keys()
    assert "--max-tokens" in finished.stderr


@pytest.mark.slow
def test_fields_and_headers_are_sent_and_a_header_is_kept_as_the_key_is(evolve, tmp_path):
    write(
        tmp_path / "spec.py",
        f"import os\nassert 'GATEWAY' not in os.environ or os.getppid() == {os.getpid()}\n{GUESS}",
    )
    flags = "--header", f"X-Gateway={KEY}", "--request", "enable_thinking=false", "--reasoning-effort", "low"
    with Endpoint(
        [error(500, KEY), Answer(guess(f"len({KEY!r})"), reasoning=KEY), error(401, KEY)]
    ) as server:
        results = [evolve(server.url, *flags, env={"GATEWAY": KEY}, status=1)]
    results.append(cli("evolve", "--replay", 1, cwd=tmp_path))
    first = server.requests[0]
    assert (first.headers["x-gateway"], first.body["enable_thinking"]) == (KEY, False)
    assert first.body["reasoning_effort"] == "low"
    assert statuses(tmp_path) == ["ok", "ok"]
    assert not any(KEY in result.stdout + result.stderr for result in results)
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.slow
def test_a_raw_completion_continues_the_header(evolve):
    with Endpoint(["  return 42\n\n\ndef guess_v2(n):\n  return 0\n"]) as server:
        result = json.loads(evolve(server.url, "--samples", 1, "--mode", "completion").stdout)
    assert result["best"]["source"] == "def guess(n: int) -> float:\n  return 42\n"


@pytest.mark.slow
def test_ctrl_c_ends_a_stalled_request(tmp_path):
    write(tmp_path / "spec.py", GUESS)
    with Endpoint([STALL]) as server, start(*arguments(server.url), cwd=tmp_path) as process:
        try:
            wait_until(lambda: server.requests)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
