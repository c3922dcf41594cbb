"""`--command`, with shell scripts in place of an agent."""

import asyncio
import signal

import psutil
import pytest
from helpers import GUESS, cli, cli_json, query, start, wait_until, write

from funsearch.core import CandidateFailure, FunsearchError, UsageError
from funsearch.llm.command import CommandModel
from funsearch.llm.protocol import Query

KEY = "sk-test-0123456789abcdef"


def outcomes(command, *prompts, timeout=60):
    """For each prompt in turn, the reply's text or what was raised."""

    async def run():
        model, results = CommandModel(command, timeout, print, print), []
        for prompt in prompts:
            try:
                results.append((await model.complete(Query(prompt, 7))).content)
            except (CandidateFailure, FunsearchError) as error:
                results.append(error)
        return results

    return asyncio.run(run())


def has_ended(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_runs_in_an_empty_folder_and_finds_the_files_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "my agent.sh", 'ls; cat; echo " $FUNSEARCH_SEED $1"; touch litter; pwd')
    write(tmp_path / "notes.txt", "mine")
    prompt = "é $(echo no) " * 20_000
    first, second = outcomes("true > notes.txt; rm notes.txt; sh 'my agent.sh' word | cat", prompt, "")
    assert first.startswith(f"{prompt} 7 word\n")
    assert second.startswith(" 7 word\n") and second.split()[-1] != first.split()[-1]
    assert not (tmp_path / "litter").exists() and (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("ending", "kind"), [("echo done", str), ("wait", CandidateFailure)])
def test_nothing_that_it_started_outlives_it(tmp_path, ending, kind):
    (outcome,) = outcomes(f"sleep 100 & echo $! > {tmp_path}/pid; {ending}", "", timeout=2)
    assert isinstance(outcome, kind)
    wait_until(lambda: has_ended(tmp_path / "pid"), 30)


def test_a_command_that_cannot_start_ends_the_run():
    (outcome,) = outcomes("no-such-agent --print", "")
    assert isinstance(outcome, FunsearchError) and "not found" in str(outcome)


@pytest.mark.slow
def test_failures_are_retried_then_cost_a_sample_then_end_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    flaky = f"mkdir {tmp_path}/tried && exit 1; grep good || {{ echo bad $OPENAI_API_KEY >&2; exit 3; }}"
    good, first, second, third = outcomes(flaky, "good", "", "", "")
    assert good == "good\n" and "status 3" in str(first) and "bad [redacted]" in str(first)
    assert list(map(type, (first, second, third))) == [CandidateFailure, CandidateFailure, FunsearchError]
    assert isinstance(outcomes("exit 1", "")[0], FunsearchError)


def test_endless_output_fails_the_sample():
    assert "16 MiB" in str(outcomes("head -c 17000000 /dev/zero; sleep 100", "")[0])


@pytest.mark.parametrize("command", ["", "  ", "echo 'open", "A=1"])
def test_no_command(command):
    with pytest.raises(UsageError):
        outcomes(command)


@pytest.mark.slow
def test_a_run_is_stored_resumed_and_replayed_without_the_command(tmp_path):
    write(tmp_path / "spec.py", GUESS)
    write(
        tmp_path / "agent.sh",
        "grep -q guess_v1 && printf 'def guess(n):\\n    return 42  # %s\\n' $OPENAI_API_KEY",
    )
    search = "evolve", "spec.py", 1, "--command", "sh agent.sh", "--workers", 1, "--concurrency", 1
    cli(*search, "--samples", 1, cwd=tmp_path, env={"OPENAI_API_KEY": KEY})
    resumed = cli_json(*search, "--samples", 2, cwd=tmp_path)
    assert (resumed["run"], resumed["sampler"], resumed["best"]["score"]) == (1, "command:sh", 0)
    (tmp_path / "agent.sh").unlink()
    replayed = cli_json("evolve", "--replay", 1, cwd=tmp_path)
    assert (replayed["run"], replayed["samples"], replayed["best"]["score"]) == (2, 2, 0)
    assert "[redacted]" in query(tmp_path, "select content from replies")[0][0]


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_it_does_not_outlive_the_search(tmp_path, ending):
    write(tmp_path / "spec.py", GUESS)
    pid = tmp_path / "pid"
    flags = "--command", f"sleep 200 & echo $! > {pid}; wait", "--samples", 1, "--workers", 1
    with start("evolve", "spec.py", 1, *flags, cwd=tmp_path, env={"TMPDIR": str(tmp_path)}) as process:
        try:
            wait_until(lambda: pid.exists() and pid.read_text())
        finally:
            process.send_signal(ending)
    wait_until(lambda: has_ended(pid), 30)
