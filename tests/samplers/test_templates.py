"""Hints and templates."""

import re

import pytest
from endpoint import Endpoint, fenced
from helpers import GUESS, ROOT, cli, cli_json, query, write

from funsearch.core import Ask, Candidate, Status, UsageError
from funsearch.samplers.model.prompt import check_prompts, prompt_for
from funsearch.samplers.model.templates import VARIABLES, PromptSettings, read_template
from funsearch.spec.loader import load_spec

SPEC = load_spec("guess.py", [1], text=GUESS)
ASK = Ask(0, (Candidate(1, 0, None, "seed", Status.OK, -42.0, (-42.0,), SPEC.seed),), notes="{{ 6 * 9 }}")


@pytest.mark.parametrize("mode", ["chat", "completion"])
def test_every_variable_works_and_is_in_the_manual(mode):
    everything = "".join(f"{{{{ {name} }}}}" for name in VARIABLES)
    text = prompt_for(SPEC, ASK, mode, PromptSettings("Think of {{ towels }}.", everything))
    assert "Think of {{ towels }}." in text and "{{ 6 * 9 }}" in text and "54" not in text
    assert prompt_for(SPEC, ASK, mode, PromptSettings(template="{{ prompt }}")) == prompt_for(SPEC, ASK, mode)
    fields = prompt_for(SPEC, ASK, mode, PromptSettings(template="{{ versions[0] | join(' ') }}")).split()
    manual = (ROOT / "docs" / "prompts.md").read_text()
    assert [name for name in (*VARIABLES, *fields) if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"a\n{% if %}", "line 2"),
        (b"{{ fact }}", "Did you mean 'facts'"),
        (b"{{ task | loud }}", "No filter named 'loud'"),
        (b"a\n\n{{ versions[0].scor }}", "line 3.*scor"),
        (b"{{ versions[1].score }}", "no element 1"),
        (b"{{ task.__class__ }}", "unsafe"),
        (b"{{ versions.clear() }}", "unsafe"),
        (b"{% include 'other.txt' %}", "cannot include"),
        (b"{% for _ in range(9999) %}{{ prompt }}{% endfor %}", "over the limit"),
        (b"{{ " + b"(" * 999 + b"1" + b")" * 999 + b" }}", "nested too deeply"),
        (b"{{ notes }}", "empty prompt"),
        (b" \n", "is empty"),
        ("{{ task }}".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_template_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "prompt.jinja").write_bytes(text)
    with pytest.raises(UsageError, match=cause):
        check_prompts(SPEC, "chat", PromptSettings(template=read_template(path)))


def test_a_hint_is_never_dropped_in_silence():
    with pytest.raises(UsageError, match="leave out the hint"):
        PromptSettings("Try primes.", read_template("bare"))


@pytest.mark.slow
def test_hints_and_templates_reach_the_model_and_make_runs_of_their_own(tmp_path):
    write(tmp_path / "guess.py", GUESS)
    template = "\ufeffé {{ hint }}\r\n{% for each in versions %}\r\n{{ each.score }}\r\n{% endfor %}\r\n"
    (tmp_path / "mine.jinja").write_bytes(template.encode())
    write(tmp_path / "bad.jinja", "{{ versions[0].scor }}")
    with Endpoint(lambda request: fenced("def guess(n): return 40")) as server:
        command = ["evolve", "guess.py", 1, "--base-url", server.url, "--samples", 1, "--workers", 1]
        refused = cli(*command, "--template", "bad.jinja", cwd=tmp_path, status=2)
        assert "scor" in refused.stderr and not server.requests
        cli_json(*command, "--hint", "Aim high.", cwd=tmp_path)
        cli_json(*command, "--hint", "Aim high.", "--template", "mine.jinja", cwd=tmp_path)
    hinted, templated = (request.prompt for request in server.requests)
    assert re.search(r"(?s)one core.*guess_v0 scores -42.*Aim high\.\n$", hinted)
    assert templated == "é Aim high.\n-42.0\n" and len(query(tmp_path, "select * from runs")) == 2
