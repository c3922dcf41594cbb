"""Streamed replies, and what counts as a stall."""

import json
import threading
import time

import pytest
from asking import ask
from endpoint import DONE, DROP, KEEP_ALIVE, STALL, Answer, Response, Stream, delta, error
from endpoint import Endpoint as Server
from hypothesis import given, settings
from hypothesis import strategies as st

from funsearch.core import CandidateFailure
from funsearch.llm.responses import Reader

END = delta(finish_reason="stop")
USAGE = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


@pytest.mark.parametrize("mode", ["chat", "completion"])
@pytest.mark.parametrize("streams", [True, False])
def test_a_reply_is_the_same_streamed_or_not(mode, streams):
    with Server([Answer("héllo", "length", usage=USAGE["usage"])], streams=streams) as server:
        (reply,) = ask(server.url, mode=mode).replies
    assert server.requests[0].body["stream"] is True
    assert (reply.content, reply.finish_reason) == ("héllo", "length")
    assert (reply.prompt_tokens, reply.completion_tokens) == (7, 3)


@settings(max_examples=40)
@given(
    st.lists(st.text('a :{}"\n\ré\u2028😀', min_size=1), min_size=1),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 40),
)
def test_no_text_depends_on_where_the_bytes_are_split(texts, newline, size):
    events = [f"data: {json.dumps(each, ensure_ascii=False)}" for each in [*map(delta, texts), END, USAGE]]
    body = (newline * 2).join(["\ufeff: hello", *events, "data: [DONE]", ""]).encode()
    reader = Reader()
    for start in range(0, len(body), size):
        reader.feed(body[start : start + size])
    reader.finish(200, {})
    assert (reader.content, reader.usage) == ("".join(texts), USAGE["usage"])


SHAPES = {
    "no [DONE]": [delta("ab"), END],
    "no finish reason": [delta("ab"), DONE],
    "cut after the end": [delta("ab"), END, DROP],
    "silent after the end": [delta("ab"), END, STALL],
    "open after [DONE]": [delta("ab"), END, DONE, STALL],
    "a filter's report first": [{"choices": [], "prompt_filter_results": []}, delta("ab"), END, DONE],
    "a second choice": [delta("ab"), {"choices": [{"index": 1, "delta": {"content": "c"}}]}, END, DONE],
    "the whole message again": [
        delta("ab"),
        {"choices": [END["choices"][0] | {"message": {"content": "ab"}}]},
    ],
    "named events and pings": [b"event: ping\ndata: ping\n\n", b"event: message\n", delta("ab"), END, DONE],
    "an event on two lines": [b'data:{"choices":\ndata: [{"delta": {"content": "ab"}}]}\n\n', END, DONE],
    "thinking first": [delta(reasoning_content="hm"), delta("a"), delta("b", "stop"), DONE],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_of_a_whole_stream(shape):
    with Server([Stream(SHAPES[shape])]) as server:
        (reply,) = ask(server.url, request_timeout=1, patience=0).replies
    assert (reply.content, reply.finish_reason, len(server.requests)) == ("ab", "stop", 1)


CUTS = {
    "dropped": [DROP],
    "closed in good order": [],
    "silent": [STALL],
    "an error": [{"error": {"message": "Provider disconnected", "code": 502}}, DONE],
    "a bare error": [{"object": "error", "message": "engine died", "code": 500}, DONE],
    "llama.cpp's older error": [b'error: {"code": 500, "message": "oops"}\n\n', DONE],
    "an aborted choice": [delta(finish_reason="abort"), DONE],
    "a broken event": [b'data: {"choices": [{"del\n\n', delta("more"), END, DONE],
}


@pytest.mark.parametrize("cut", CUTS)
def test_half_a_reply_is_never_kept(cut):
    with Server([Stream([delta("half"), *CUTS[cut]]), "whole"]) as server:
        assert ask(server.url, request_timeout=0.5).contents == ["whole"]
    assert server.requests[0].body == server.requests[-1].body


def test_a_filter_in_mid_stream_fails_its_sample():
    refusal = {"error": {"code": "data_inspection_failed", "message": "Output data was refused."}}
    with Server([Stream([delta("half"), refusal])]) as server, pytest.raises(CandidateFailure):
        ask(server.url)


@pytest.mark.parametrize("sign", [delta("."), delta(reasoning="."), KEEP_ALIVE])
def test_a_long_reply_is_no_stall(sign):
    with Server([Stream([*[sign, 0.1] * 13, delta("done"), END, DONE])]) as server:
        result = ask(server.url, request_timeout=1, patience=0)
    assert result.contents[0].endswith("done") and result.replies[0].seconds > 1.2
    assert len(result.arrivals) > 1 or sign == KEEP_ALIVE


def test_comments_alone_do_not_keep_a_request_for_ever():
    with Server([Stream([KEEP_ALIVE, 0.01] * 10_000), "fine"]) as server:
        assert ask(server.url, request_timeout=0.15).contents == ["fine"]


@pytest.mark.parametrize("streams", [True, False])
def test_a_wait_in_the_queue_is_no_stall(streams):
    turn = threading.Lock()

    def one_at_a_time(request):
        with turn:
            time.sleep(0.25)
        return "fine"

    with Server(one_at_a_time, streams=streams) as server:
        assert ask(server.url, 6, 6, request_timeout=1, patience=0).contents == ["fine"] * 6


def test_a_lost_request_is_a_stall_though_others_are_answered():
    with Server(lambda request: Stream([0.01, delta("x"), END]) if request.number else STALL) as server:
        ask(server.url, 100, 2, request_timeout=0.5)
    lost = server.requests[0].body["seed"]
    assert [request.body["seed"] for request in server.requests[:-1]].count(lost) == 2


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("stream_options", error(400, "Unknown parameter: 'stream_options'.")),
        ("stream_options", error(422, "include_usage: extra inputs are not permitted")),
        ("stream_options", error(400, "Bad request")),
        ("stream", error(400, "Your organization must be verified to stream this model.", param="stream")),
        ("stream", Response("Streaming is not supported", 501)),
        ("stream", error(400, "Bad request")),
    ],
)
def test_a_refusal_to_stream_is_learnt(field, refusal):
    with Server(lambda request: refusal if field in request.body else "fine") as server:
        assert ask(server.url, 4).contents == ["fine"] * 4
    for request in server.requests[-3:]:
        assert "stream_options" not in request.body and ("stream" in request.body) == (field != "stream")
