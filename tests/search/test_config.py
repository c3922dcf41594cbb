"""Flags, a TOML file and keywords make one checked configuration."""

import pytest
from helpers import GUESS, cli, cli_json, write

from funsearch.core import UsageError
from funsearch.search.config import configure
from funsearch.util.settings import as_text


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"temperature": -5}, "temperature must be 0 or more"),
        ({"temperature": "0.5"}, "temperature must be a number"),
        ({"mode": "nonsense"}, "mode must be"),
        ({"samples": 2.5}, "samples must be a whole number"),
        ({"samples": True}, "samples must be a whole number"),
        ({"feedback": 1}, "feedback must be true or false"),
        ({"seeds": 0}, "seeds must be 1 or more"),
        ({"options": ["a=b"]}, "options"),
        ({"hint": 3}, "hint must be text"),
        ({"sampels": 3}, "Did you mean 'samples'"),
    ],
)
def test_a_wrong_value_is_named_even_where_nothing_would_use_it(keywords, cause):
    with pytest.raises(UsageError, match=cause):
        configure(keywords)


def test_the_three_sources_agree_and_keywords_win(tmp_path):
    file = tmp_path / "run.toml"
    file.write_bytes(
        b"\xef\xbb\xbfreset-period = 1000\r\nrepair = true\r\nsamples = 5\r\n[options]\r\na = 1\r\n"
    )
    keywords = {"reset_period": 1000, "repair": True, "samples": 5, "options": {"a": "1"}}
    text = as_text({"reset_period": "1e3", "repair": "yes", "samples": "5"}) | {"options": {"a": "1"}}
    assert configure({}, file) == configure(keywords) == configure(text)
    mixed = configure({"samples": 9, "options": {"b": "2"}}, file)
    assert (mixed.budget.samples, mixed.options) == (9, {"a": "1", "b": "2"})


def test_a_files_faults_name_the_file(tmp_path):
    with pytest.raises(UsageError, match=r"run\.toml: unknown key 'ilands'"):
        configure({}, write(tmp_path / "run.toml", "ilands = 2"))


@pytest.mark.slow
def test_set_reads_values_by_their_type(tmp_path):
    command = "evolve", write(tmp_path / "guess.py", GUESS), 1, "--samples", 1
    cli(*command, "--set", "reset_period=1e3", "--set", "repair=yes", cwd=tmp_path)
    settings = cli_json("runs", cwd=tmp_path)[0]["settings"]["search"]
    assert (settings["reset_period"], settings["repair"]) == (1000, True)
    assert "true or false" in cli(*command, "--set", "repair=maybe", cwd=tmp_path, status=2).stderr
