"""The parts of the adaptive strategy, each on its own."""

import asyncio
from collections import Counter
from random import Random

import pytest
from helpers import GUESS
from hypothesis import given
from hypothesis import strategies as st

from funsearch.code.fingerprint import fingerprint
from funsearch.core import Candidate, Edit, Evaluation, Reply, Status, UsageError
from funsearch.search.config import read_config
from funsearch.search.schedule import Lagging
from funsearch.search.settings import Settings, resolve
from funsearch.search.stages import Stages
from funsearch.spec.loader import load_spec
from funsearch.strategies.adaptive import Adaptive
from funsearch.strategies.archive import Archive
from funsearch.strategies.bandit import Arm, Bandit
from funsearch.strategies.best_of_n import BestOfN
from funsearch.strategies.feedback import Repairing, Summarizing, summary_in
from funsearch.strategies.pictures import Pictures

ARMS = [Arm("m", kind) for kind in (Edit.REWRITE, Edit.PATCH, Edit.CROSSOVER)]
GUESSING = load_spec("guess.py", list(range(16)), text=GUESS)


def program(id, *signature, island=0, length=50, **fields):
    score = sum(signature) / len(signature) if signature else None
    status = Status.OK if signature else Status.ERROR
    fields = {"sampler": "m", "origin": "model", "source": f"p{id}"} | fields
    return Candidate(id, id, island, status=status, score=score, signature=signature, length=length, **fields)


def adaptive(**settings):
    strategy = Adaptive(Settings("adaptive", **{"islands": 1} | settings), ARMS)
    strategy.tell(program(0, 0, 0, island=None))
    return strategy


def ids(archive):
    return [each.id for each in archive.elites()]


def test_a_weaker_program_stays_if_it_is_good_elsewhere_and_a_twin_takes_no_second_place():
    archive = Archive(())
    ranks = [archive.add(each) for each in (program(1, 9, 0), program(2, 0, 2), program(3, 5, 0))]
    assert ranks == [0, 1, None] and ids(archive) == [1, 2]
    assert archive.add(program(4, 9, 0, length=500)) is None and ids(archive) == [1, 2]
    assert archive.add(program(5, 9, 0, length=20)) is None and ids(archive) == [5, 2]


def test_features_span_the_archive_whatever_their_scale():
    archive = Archive(("mass",))
    for id, (score, mass) in enumerate([(1, 1e-9), (2, 2e-9), (3, 1.01e-9)]):
        archive.add(program(id, score, metrics={"mass": mass}))
    assert ids(archive) == [2, 1]
    archive.add(program(3, 0, metrics={"mass": 1e308}))
    archive.add(program(4, -1))
    assert ids(archive) == [2, 3, 4]


@given(st.lists(st.tuples(st.lists(st.integers(-9, 9), min_size=4, max_size=4), st.integers(1, 9999))))
def test_an_archive_keeps_the_best_and_distinct_behaviours(programs):
    archive, offered = Archive(()), [program(0, 0, 0, 0, 0)]
    offered += [program(id, *scores, length=length) for id, (scores, length) in enumerate(programs, 1)]
    for each in offered:
        archive.add(each)
    assert archive.best is max(offered, key=lambda each: (each.score, -each.length, -each.id))
    assert len({each.signature for each in archive.elites()}) == len(archive.elites())


def test_an_archive_does_not_grow_with_the_run():
    archive, rng = Archive(()), Random(0)
    for id in range(2_000):
        archive.add(program(id, *(rng.random() for _ in range(4)), length=rng.randrange(1, 9999)))
    assert len(archive.elites()) == 48


def test_the_best_program_migrates_one_island_at_a_time():
    strategy, reach = adaptive(islands=3, migration_period=2), []
    for candidate in (program(1, 5, 5), program(2), program(3), program(4)):
        events = strategy.tell(candidate)
        reach.append((sum(each.id == 1 for each in strategy.bests()), len(events)))
    assert reach == [(1, 0), (2, 1), (2, 0), (3, 1)]


def test_asking_changes_nothing_and_crossover_needs_two_behaviours():
    strategy = adaptive()
    assert {strategy.ask(range(n, n + 1))[0].kind for n in range(1, 40)} == {Edit.REWRITE, Edit.PATCH}
    strategy.tell(program(1, 0, 3))
    asks = strategy.ask(range(1, 40))
    assert asks == strategy.ask(range(1, 40))
    assert {tuple(each.id for each in ask.parents) for ask in asks if ask.kind == Edit.CROSSOVER} == {(0, 1)}


@pytest.mark.parametrize(
    ("gains", "costs", "winner"),
    [
        ((0.1, 0.5), ({}, {}), "b"),
        ((0.3, 0.5), ({"cost": 0.01}, {"cost": 0.1}), "a"),
        ((0.3, 0.5), ({"tokens": 100}, {"tokens": 1000}), "a"),
        ((0.3, 0.5), ({}, {"evaluations": 30}), "a"),
    ],
)
def test_the_bandit_follows_gain_for_its_cost(gains, costs, winner):
    bandit, rng, pulls = Bandit([Arm(name, Edit.REWRITE) for name in "ab"]), Random(0), Counter()
    for sample in range(1, 301):
        name = bandit.ranked(rng, sample)[0].sampler
        pulls[name] += 1
        index = "ab".index(name)
        bandit.tell(program(sample, 0, sampler=name, **costs[index]), float(rng.random() < gains[index]))
    assert pulls[winner] > 250 and len(pulls) == 2


def test_the_control_never_builds_on_a_sample():
    control = BestOfN()
    for each in (program(0, 0, island=None), program(1, 1, island=None), program(2, 9)):
        control.tell(each)
    assert [ask.parents[0].id for ask in control.ask(range(1, 5))] == [0, 1, 0, 1]
    assert resolve(load_spec("parking"), {"strategy": "best-of-n"}, mutator=True)[0].tune_every == 0


def test_a_broken_program_gets_one_repair_even_with_several_asks_open():
    strategy = Repairing(adaptive(), {"m"})
    strategy.tell(program(1, error="line 2: boom"))
    repair, other = strategy.ask(range(2, 4))
    assert (repair.kind, repair.parents[0].id) == (Edit.REPAIR, 1) and "line 2: boom" in repair.notes
    assert Edit.REPAIR not in (other.kind, strategy.ask(range(4, 5), [repair])[0].kind)
    strategy.tell(program(2, kind=Edit.REPAIR, parents=(1,), error="boom again"))
    assert strategy.ask(range(4, 5))[0].kind != Edit.REPAIR


def test_a_model_that_writes_no_summary_is_not_asked_for_ever():
    strategy, requests = Summarizing(adaptive(), {"m"}, 10), []
    for sample in range(1, 26):
        requests += [sample] * ("<summary>" in strategy.ask(range(sample, sample + 1))[0].notes)
        strategy.tell(program(sample, 0, sample, parents=(sample - 1,)))
    assert requests == [10, 11, 12, 20, 21, 22]
    (ask,) = strategy.ask(range(30, 31))
    assert "from 12 to 12.5:\n-p24\n+p25" in ask.notes
    for text in ("code\n<summary>\nLoops help.\n</summary>", "**Summary:** Loops help.\n```python\ncode"):
        assert summary_in(ask, Reply(text))[0] == "Loops help."
    assert summary_in(ask, Reply("<think><summary>No.</summary></think>code"))[0] == ""
    assert len(summary_in(ask, Reply("<summary>" + "long " * 999))[0]) == 600


def test_a_partial_score_is_no_lesson():
    strategy = Summarizing(adaptive(), {"m"}, 10)
    strategy.tell(program(1, 5, 5))
    strategy.tell(program(2, 1, parents=(1,), error="dropped after 1 of 2 instances"))
    notes = strategy.ask(range(10, 11))[0].notes
    assert "<summary>" in notes and "An earlier edit" not in notes


def test_the_worst_instance_is_shown_unless_all_are_solved():
    worst = Pictures(load_spec("maze")).worst
    assert not worst(program(1, 0.9, 0.8, measure=1.0))
    assert "lowest score is 12, on 1 of 2" in worst(program(1, 12, 500, measure=256.0))


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (
            "a = n\n    return [a + i for i in n]",
            "'Doc.'\n    b = n  # b\n    return [b + j for j in n]",
            True,
        ),
        ("a, b = n\n    return a - b", "a, b = n\n    return b - a", False),
        ("global a\n    a = n", "global a\n    b = n", False),
        ("n = 1\n    return n", "a = 1\n    return n", False),
        ("return [0 for max in n], max(n)", "return [0 for min in n], min(n)", False),
        ("a = 1\n    return lambda a: a", "b = 1\n    return lambda a: b", False),
        ("class C:\n        a = 1\n    return C.a", "class C:\n        b = 1\n    return C.a", False),
    ],
)
def test_programs_are_the_same_if_only_their_own_variables_are_named_otherwise(first, second, same):
    sources = [f"def f(n):\n    {body}\n" for body in (first, second)]
    (one, length), (other, _) = (fingerprint(source, any_names=True) for source in sources)
    assert (one == other) is same and length == fingerprint(sources[0])[1]


def staged(spec, fitness, rival=None, leads=False, **settings):
    """The result of a program with this fitness for each seed or input, and the instances that it met."""
    met = []

    async def run(target):
        instances = target.instances(spec)
        met.append(list(getattr(instances, "seeds", instances)))
        values = tuple(map(fitness, met[-1]))
        mean = sum(values) / len(values)
        return Evaluation(Status.OK, mean, mean, values, values, {"mean": mean}, steps=len(values))

    return asyncio.run(Stages(spec, Settings(**settings)).evaluate(run, rival, lambda _: leads)), met


def test_staging_drops_the_clearly_worse_and_charges_for_what_was_run():
    parent = program(1, *[1.0] * 16)
    poor, met = staged(GUESSING, lambda n: 0.0, parent, first_stage=0.25)
    assert (met, poor.evaluations) == ([[0, 1, 2, 3]], 0.25) and "dropped after 4 of 16" in poor.error
    fair, _ = staged(GUESSING, float, parent, first_stage=0.25)
    assert fair == staged(GUESSING, float)[0] and (fair.evaluations, fair.fitness) == (1, 7.5)
    champion, met = staged(GUESSING, float, parent, leads=True, first_stage=0.25)
    assert (champion.evaluations, met[-1]) == (2, list(range(16)))


def test_a_partial_score_never_passes_its_parents():
    easy_first = program(1, *[9.0] * 4, *[0.0] * 12)
    result, _ = staged(GUESSING, lambda n: 8.0 * (n < 4), easy_first, first_stage=0.25)
    assert (result.fitness, result.error) == (2, "")


@pytest.mark.parametrize("seed", range(3))
def test_fresh_instances_expose_luck_and_belong_to_no_split(seed):
    text = load_spec("nested_tasks").text.replace(
        '"heldout": tasks(1, 8)', '"heldout": tasks(1, 8).but(first_seed=100, episodes=900_000)'
    )
    spec = load_spec("tasks.py", text=text)
    lucky, (train, fresh) = staged(spec, lambda seed: float(seed < 100), leads=True, fresh=50, seed=seed)
    assert (lucky.score, lucky.fitness, lucky.evaluations, len(fresh)) == (1, 0, 1.5, 50)
    assert not any(each in split.seeds for each in fresh for split in spec.splits.values())
    assert staged(spec, lambda seed: 1.0, fresh=50)[1] == [train]


def test_samples_stored_out_of_turn_are_skipped():
    schedule = Lagging(Settings(), [3, 7])
    assert [schedule.next_sample(stored) for stored in range(2, 8)] == [1, 2, 4, 5, 6, 8]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"smaples = 3", "unknown key 'smaples'. Did you mean 'samples'"),
        (b"[search]\nseed = 1", "in no table"),
        (b"samples = '3'", "samples must be a whole number"),
        (b"temperature = 'hot'", "temperature must be a number"),
        (b"model = [1]", "model must be text"),
        (b"strategy = 'adaptiv'", "Did you mean 'adaptive'"),
        (b"repair = 1", "true or false"),
        (b"max-tokens = 1\nmax_tokens = 2", "set twice"),
        (b"seed = ", "not valid TOML"),
        (b"seed = " + b"[" * 9999, "nested too deeply|not valid TOML"),
        ("seed = 1".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_settings_file_is_named_with_its_fault(tmp_path, text, cause):
    (path := tmp_path / "run.toml").write_bytes(text)
    with pytest.raises(UsageError, match=rf"run\.toml.*({cause})"):
        read_config(path)


def test_a_settings_file_finds_files_beside_it(tmp_path):
    (path := tmp_path / "run.toml").write_bytes(b"\xef\xbb\xbffrom = ['a.py', 7, 't1']\r\nno-test = true\r\n")
    assert read_config(path) == {"start_from": [tmp_path / "a.py", 7, "t1"], "test": False}


def test_a_setting_that_a_strategy_would_ignore_is_refused():
    with pytest.raises(UsageError, match="adaptive has no use for reset_period"):
        resolve(GUESSING, {"strategy": "adaptive", "reset_period": 5}, mutator=True)
    with pytest.raises(UsageError, match="fresh needs a policy spec"):
        Stages(GUESSING, Settings(fresh=5))
