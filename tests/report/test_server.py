import contextlib
import http.client
import json
import re
import shutil
import signal
from urllib.parse import quote, urlsplit

import pytest
from helpers import start
from stories import guess, story

from funsearch import api
from funsearch.core import Evaluation, FunsearchError, Status, UsageError


def get(url, path, host=None, method="GET"):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(method, path, headers={} if host is None else {"Host": host})
        response = connection.getresponse()
        return response.status, response.read().decode()


def listed(viewer, query=""):
    status, page = get(viewer.url, f"/runs/1/programs?{query}")
    assert status == 200
    return [int(id) for id in re.findall(r'<tr>\s*<td><a href="/candidates/(\d+)"', page)]


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    db = tmp_path_factory.mktemp("viewer") / "funsearch.db"
    with story(db) as run:
        for i in range(1, 61):
            run.add(guess(i), -abs(i - 42.0), island=i % 2, reply=f"reply 100% of {i};")
        run.add("oops", Evaluation(Status.ERROR, error="NameError: it's <oops>"))
    with story(db) as run:
        run.add(guess(42), 0.0)
    with api.ui(db=db) as viewer:
        yield viewer


def test_pages_cover_every_candidate_once_with_failures_last(viewer):
    for sort in ("-score", "score"):
        ids = listed(viewer, f"sort={sort}") + listed(viewer, f"sort={sort}&page=2")
        assert sorted(ids) == list(range(1, 63))
        assert (ids[0], ids[-1]) == (43 if sort == "-score" else 1, 62)
    assert listed(viewer, "page=999") == listed(viewer, "page=2")


def test_search_reads_code_errors_and_replies_as_plain_text(viewer):
    assert listed(viewer, "q=return+42") == [43]
    assert listed(viewer, "q=return+42&runs=all") == [43, 64]
    assert listed(viewer, "q=" + quote("it's <oops>")) == listed(viewer, "status=error") == [62]
    assert listed(viewer, "q=" + quote("100% of 7;")) == [8]
    assert listed(viewer, "q=" + quote("' or 1 --")) == listed(viewer, "q=return_42") == []
    assert listed(viewer, "q=r*n") == listed(viewer, "q=retur%3F") == listed(viewer, "q=[r]") == []
    assert listed(viewer, "island=1&origin=model&sort=id") == list(range(2, 62, 2))


@pytest.mark.parametrize(
    "query", ["sort=id;drop", "page=-1", "page=%C2%B2", "island=x", "status=good", "q=" + "x" * 501]
)
def test_a_bad_parameter_is_refused(viewer, query):
    assert get(viewer.url, f"/runs/1/programs?{query}")[0] == 400


@pytest.mark.parametrize(
    "path",
    ["/runs/9", "/runs/1/x", "/candidates/1/family", "/trainings/1", "/../funsearch.db", "/runs/" + "9" * 30],
)
def test_there_is_nothing_else(viewer, path):
    assert get(viewer.url, path)[0] == 404


def test_it_only_reads_and_only_answers_to_loopback_names(viewer):
    port = urlsplit(viewer.url).port
    assert urlsplit(viewer.url).hostname == "127.0.0.1"
    for host in (f"example.test:{port}", "localhost.example.test", f"127.0.0.1:{port}@example.test", ""):
        status, text = get(viewer.url, "/", host)
        assert status == 403 and "guess" not in text
    assert get(viewer.url, "/runs", "localhost:9000")[0] == 200
    assert get(viewer.url, "/runs", method="HEAD") == (200, "")
    assert get(viewer.url, "/runs", method="POST")[0] == 501


def test_it_follows_a_search_and_then_a_new_database(tmp_path):
    db = tmp_path / "funsearch.db"
    with contextlib.ExitStack() as stack:
        with story(db) as run:
            url = stack.enter_context(api.ui(db=db)).url
            version = get(url, "/version")
            assert get(url, "/version") == version
            run.add(guess(40), -2.0)
            assert get(url, "/version") != version
            assert "<b>-2</b> on train" in get(url, "/")[1] and "still running" in get(url, "/")[1]
        assert "still running" not in get(url, "/")[1]
        assert len(api.list_candidates(db=shutil.move(db, tmp_path / "alone.db"))) == 2
        assert get(url, "/")[0] == 503
        with story(db, "stair_climber", seed=0.5):
            assert "<dt>tokens" not in get(url, "/")[1]


def test_the_command_prints_its_address_and_ends_on_ctrl_c(tmp_path):
    with story(db := tmp_path / "funsearch.db"):
        pass
    with start("ui", "--port", 0, "--json", cwd=tmp_path) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert "The best program" in get(url, "/")[1]
            with pytest.raises(FunsearchError, match="cannot listen on port"):
                api.ui(db=db, port=urlsplit(url).port)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
    with pytest.raises(UsageError, match="between 0 and 65535"):
        api.ui(db=db, port=70_000)
