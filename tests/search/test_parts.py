"""The parts of the adaptive strategy, each on its own."""

from collections import Counter
from random import Random

import pytest
from helpers import GUESS
from hypothesis import given
from hypothesis import strategies as st

from funsearch.code.fingerprint import fingerprint
from funsearch.core import Candidate, Edit, Reply, Status
from funsearch.spec.loader import load_spec
from funsearch.strategies.adaptive import Adaptive, AdaptiveSettings
from funsearch.strategies.archive import Archive
from funsearch.strategies.bandit import Arm, Bandit
from funsearch.strategies.best_of_n import BestOfN
from funsearch.strategies.feedback import Feedback, Repairing, Summarizing, summary_in
from funsearch.strategies.pictures import Pictures
from funsearch.strategies.protocol import Context

GUESSING = load_spec("guess.py", list(range(16)), text=GUESS)


def program(id, *signature, island=0, length=50, **fields):
    mean = sum(signature) / len(signature) if signature else None
    status = Status.OK if signature else Status.ERROR
    fields = {"sampler": "m", "origin": "model", "source": f"p{id}"} | fields
    return Candidate(
        id, id, island, status=status, fitness=mean, signature=signature, length=length, **fields
    )


def adaptive(**settings):
    settings = AdaptiveSettings(**{"islands": 1, "models_only": True, "plateau": 0} | settings)
    strategy = Adaptive(settings, Context(GUESSING, ["m"], tunable=lambda source: "." in source))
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
    assert archive.best is max(offered, key=lambda each: (each.fitness, -each.length, -each.id))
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
    strategy.tell(program(2, 1, parents=(1,), dropped=True))
    notes = strategy.ask(range(10, 11))[0].notes
    assert "<summary>" in notes and "An earlier edit" not in notes


def test_the_worst_instance_is_shown_unless_all_are_solved():
    worst = Pictures(load_spec("maze")).worst
    assert not worst(program(1, 0.9, 0.8, scores=(1.0, 1.0)))
    assert "# wall" in worst(program(1, 1.0, 0.0)) and worst(program(1, 1.0, 0.0)) != worst(
        program(1, 0.0, 1.0)
    )
    assert Pictures(GUESSING).worst(program(1, 5, 5, 2)).endswith("n=2")


def test_a_program_that_is_best_on_one_instance_stays_a_parent_whatever_its_mean():
    strategy = adaptive()
    strategy.tell(program(1, 9, 1))
    strategy.tell(program(2, 3, 2))  # in the same cell, and worse on average
    asks = strategy.ask(range(4, 200))
    assert 20 < sum(ask.parents[0].id == 2 for ask in asks) < 100
    assert (2, 1) in {tuple(each.id for each in ask.parents) for ask in asks}
    strategy.tell(program(3, 9, 2))
    assert all(each.id != 2 for ask in strategy.ask(range(4, 200)) for each in ask.parents)


def test_a_plateau_brings_one_request_for_a_different_approach():
    strategy, restarts = adaptive(plateau=3), []
    for sample in range(1, 13):
        ask, *others = strategy.ask(range(sample, sample + 3))
        assert Edit.RESTART not in [each.kind for each in (*others, *strategy.ask(range(99, 100), [ask]))]
        if ask.kind == Edit.RESTART:
            restarts.append(sample)
            assert "different approach" in ask.notes and ask.sampler == "m"
        strategy.tell(program(sample, 0, 5 if sample == 6 else -1, kind=ask.kind))
    assert restarts == [4, 10]


@pytest.mark.parametrize(("seconds", "samplers"), [(0.1, ["tune", "mutator"]), (25.0, ["mutator"])])
def test_a_models_new_best_is_polished_once_and_tuned_only_if_it_is_quick(seconds, samplers):
    strategy = adaptive(models_only=False)
    strategy.tell(program(1, 5, 5, source="x = 1.5", cpu_seconds=seconds))
    asks = strategy.ask(range(1, 1 + len(samplers)))
    assert [(ask.sampler, ask.parents[0].id) for ask in asks] == [(each, 1) for each in samplers]
    assert strategy.ask(range(1, 2), asks)[0].sampler == "m"
    for id, ask in enumerate(asks, 2):
        strategy.tell(program(id, 1, 1, origin=ask.sampler, sampler=ask.sampler, kind=ask.kind, parents=(1,)))
    assert strategy.ask(range(1, 2))[0].sampler == "m"


@pytest.mark.parametrize("lists_attempts", [True, False])
def test_recent_attempts_that_did_not_help_are_listed(lists_attempts):
    strategy = Feedback(BestOfN(), {""}, GUESSING, lists_attempts=lists_attempts)
    long = 'def guess(n):\n    """Count primes."""\n' + "    n += 1\n" * 20
    for each in (
        program(0, 5, island=None, source="def guess(n):\n    return 1\n"),
        program(1, 4, source="def guess(n):\n    return 2\n"),
        program(2, source=long, error="line 3: boom"),
        program(3, 6, source="def guess(n):\n    return 777\n"),
        program(4, 0, source="def guess(n):\n    return 888\n", origin="mutator"),
    ):
        strategy.tell(each)
    notes = strategy.ask(range(5, 6))[0].notes
    assert ("fitness 4\n    -    return 1\n    +    return 2" in notes) is lists_attempts
    assert ("('Count primes.') failed (error): line 3: boom" in notes) is lists_attempts
    assert "777" not in notes and "888" not in notes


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
