"""Parts from outside the package. The examples are read from the manual, so that it cannot go stale."""

import asyncio
import functools
import re
import sys

import corridor
import pytest
from endpoint import fenced
from helpers import GUESS, ROOT, cli, cli_json, query, write

from funsearch import api, extend
from funsearch.core import FunsearchError, UsageError
from funsearch.strategies.best_of_n import BestOfN

PAGE = (ROOT / "docs" / "extending.md").read_text()
EXAMPLES = dict(re.findall(r"(?s)```python\n# (\w+)\.py\n(.*?)```", PAGE))
ROWS = "select sample, sampler, status, score, source from candidates where run = ? order by id"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, source in EXAMPLES.items():
        write(tmp_path / f"{name}.py", source)
        monkeypatch.delitem(sys.modules, name, raising=False)
    write(tmp_path / "guess.py", GUESS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def evolve(*spec, **settings):
    return api.evolve(*(spec or ("guess.py", [1])), **{"workers": 1, "notify": lambda _: None} | settings)


def saying(number, prompt):
    return fenced(f"def guess(n):\n    return {number}")


def test_each_example_is_short():
    assert set(EXAMPLES) == {"tournament", "nudge", "logged", "constant"}
    assert all(len(list(filter(None, source.splitlines()))) < 30 for source in EXAMPLES.values())


@pytest.mark.slow
def test_a_run_of_outside_parts_resumes_as_if_unbroken_and_replays_without_them(folder):
    parts = {"strategy": "tournament:Tournament", "sampler": "nudge.py:Nudge", "sandbox": "logged:Logged"}
    evolve(**parts, size=5, samples=8)
    resumed, unbroken = (evolve(**parts, size=5, samples=20, new=new) for new in (False, True))
    assert (resumed["run"], resumed["strategy"], resumed["sampler"]) == (1, "Tournament", "nudge")
    assert resumed["best"]["score"] > -41 and unbroken["run"] == 2
    assert (folder / "jobs.log").read_text().count("train ok") > 40
    for name in EXAMPLES:
        (folder / f"{name}.py").unlink()
        sys.modules.pop(name, None)
    assert evolve(None, replay=1)["run"] == 3
    assert query(folder, ROWS, 1) == query(folder, ROWS, 2) == query(folder, ROWS, 3)


@pytest.mark.slow
def test_all_four_through_the_command(folder):
    spec = corridor.write(folder)
    write(spec, spec.read_text().replace("    return 0\n", "    return int(0.4 > 0.5)\n"))
    flags = "--strategy tournament:Tournament --set size=1e1 --sampler nudge:Nudge --sandbox logged:Logged"
    result = cli_json(
        "evolve", spec, *flags.split(), "--baseline", "constant:BEST", "--target", 1, cwd=folder
    )
    assert result["splits"]["ood"]["score"] == result["baseline"]["splits"]["ood"]["score"] == 1
    assert "ood ok" in (folder / "jobs.log").read_text()
    assert "nudge" in cli("compare", spec, cwd=folder).stdout


def test_a_function_and_a_signature_need_no_file(folder):
    def guess(n: int) -> int:
        """Guess the number."""

    prompts = []

    async def counting(prompt):
        prompts.append(prompt)
        return "No idea." if len(prompts) == 1 else saying(38 + len(prompts), prompt)

    arguments = {"evaluator": lambda f: -abs(f(1) - 42), "sampler": counting, "concurrency": 1}
    arguments |= {"samples_per_prompt": 1}
    with pytest.raises(FunsearchError, match="no program of run 1 works"):
        evolve(guess, **arguments, samples=1)
    result = evolve(guess, **arguments, samples=4)
    assert (result["run"], result["best"]["score"], len(prompts)) == (1, 0, 4)
    assert "Guess the number." in prompts[0] and re.search("return 4[01]", prompts[3])
    assert api.show()["source"] == result["best"]["source"]
    exec(api.export(), exported := {"__name__": __name__})
    assert exported["guess"](1) == 42
    with pytest.raises(UsageError, match="has no body for the built-in mutator"):
        evolve(guess, evaluator=arguments["evaluator"])


def test_objects_that_differ_make_runs_of_their_own(folder):
    control = BestOfN()
    results = [evolve(strategy=control, sampler=functools.partial(saying, n), samples=1) for n in (1, 2, 1)]
    assert [(each["run"], each["best"]["score"]) for each in results] == [(1, -41), (2, -40), (1, -41)]
    assert results[0]["strategy"] == "best-of-n"


def test_a_failing_sampler_ends_a_run_that_then_resumes(folder):
    answers = iter([saying(1, ""), None])

    def flaky(prompt):
        return next(answers)

    for cause in ("must return text or a Reply, not NoneType", "flaky failed: StopIteration"):
        with pytest.raises(FunsearchError, match=cause):
            evolve(sampler=flaky, samples=2)
    answers = iter([extend.Reply(saying(42, ""), cost=0.5)])
    result = evolve(sampler=flaky, samples=2)
    assert (result["run"], result["statuses"], result["cost"]) == (1, {"ok": 2}, 0.5)


def test_a_runner_need_not_extend_ours(folder):
    class ByLength:
        async def __aenter__(self): ...

        async def __aexit__(self, *exception): ...

        async def run(self, job):
            await asyncio.sleep(0)
            size = float(len(job.source))
            return extend.Evaluation(extend.Status.OK, size, size, (size,), (size,))

    best = evolve(sandbox=ByLength(), samples=5)["best"]
    assert best["score"] == len(best["source"])


class Lazy:
    def ask(self, samples, pending):
        return []

    def tell(self, candidate): ...


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"strategy": 3}, "needs the methods ask and tell"),
        ({"strategy": "tournament:Turnament"}, "Did you mean 'Tournament'"),
        ({"strategy": "nowhere:Thing"}, "neither installed nor in"),
        ({"strategy": "tournament:Tournament", "size": "5"}, "size must be a whole number"),
        ({"strategy": "tournament:Tournament", "islands": 2}, "has no use for islands"),
        ({"strategy": Lazy}, "an Ask for each of the 4 samples"),
        ({"sampler": lambda: ""}, "must take one argument"),
        ({"sampler": "nudge:Nudge", "hint": "Try 42."}, "reads none"),
        ({"sampler": str.upper, "temperature": 0.5}, "uses none"),
        ({"sandbox": object()}, "a sandbox needs `run`"),
    ],
)
def test_a_wrong_part_is_named(folder, parts, cause):
    with pytest.raises(FunsearchError, match=cause):
        evolve(**parts, samples=1)
