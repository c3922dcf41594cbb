from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from funsearch.core import Candidate, Status
from funsearch.strategies.islands import Islands, IslandSettings
from funsearch.strategies.tuning import Tuning

outcomes = st.lists(
    st.tuples(st.none() | st.integers(-5, 5), st.integers(1, 3), st.integers(10, 99)), max_size=60
)


def program(id, score, island=0, *, signature=None, length=10, **fields):
    status = Status.ERROR if score is None else Status.OK
    fields = {"origin": "mutator"} | fields
    return Candidate(
        id,
        id,
        island,
        status=status,
        fitness=score,
        signature=signature or (score,),
        source=f"p{id}",
        length=length,
        **fields,
    )


def grown(programs, **settings):
    islands = Islands(IslandSettings(**{"islands": 1} | settings))
    for each in [program(0, 0, None), *programs]:
        islands.tell(each)
    return islands


def draws(islands, count=600):
    return Counter(parent.id for i in range(count) for parent in islands.ask(range(i, i + 1))[0].parents)


def play(results, settings, scale=1, shift=0):
    """Each ask and event of a search whose samples have these results."""
    islands, trace = Islands(settings), []
    islands.tell(program(0, shift, None, signature=(0, 0)))
    for id, (score, variant, length) in enumerate(results, 1):
        (ask,) = islands.ask(range(id, id + 1))
        assert islands.ask(range(id, id + 1)) == [ask], "asking changes nothing"
        best = max(each.fitness for each in islands.bests())
        scaled = None if score is None else score * scale + shift
        events = islands.tell(program(id, scaled, ask.island, signature=(score, variant), length=length))
        assert max(each.fitness for each in islands.bests()) >= best, "a reset never loses the best"
        trace.append((ask, events))
    return trace


@given(outcomes, st.integers(1, 5), st.integers(1, 3), st.integers(0, 99))
def test_invariants(results, count, shown, seed):
    settings = IslandSettings(islands=count, functions_per_prompt=shown, reset_period=7, seed=seed)
    members = [{0} for _ in range(count)]
    for id, (ask, events) in enumerate(play(results, settings), 1):
        ids, scores = [each.id for each in ask.parents], [each.fitness for each in ask.parents]
        assert len(set(ids)) == len(ids) == min(shown, len(members[ask.island]))
        assert set(ids) <= members[ask.island] and scores == sorted(scores)
        if results[id - 1][0] is not None:
            members[ask.island].add(id)
        assert len(events) == (count // 2 if id % 7 == 0 else 0)
        for event in events:
            assert event.data["founder"] in members[event.data["from"]]
            members[event.data["island"]] = {event.data["founder"]}


@given(outcomes, st.sampled_from([2.0**-30, 2.0**40]), st.sampled_from([0, -1024]))
def test_selection_does_not_depend_on_the_scale(results, scale, shift):
    def choices(*change):
        trace = play(results, IslandSettings(islands=3, reset_period=9), *change)
        return [([parent.id for parent in ask.parents], events) for ask, events in trace]

    assert choices(scale, shift) == choices()


def test_better_clusters_are_preferred_even_beside_a_disaster():
    counts = draws(
        grown([program(i, i) for i in range(1, 20)] + [program(20, -1e308)], functions_per_prompt=1)
    )
    assert counts[19] > counts[18] > counts[16] > counts[20] == 0


def test_the_temperature_falls_over_its_period_and_starts_again():
    def share_of_best(duplicates):
        programs = [program(i, i) for i in range(1, 10)] + [program(99, 9, duplicate_of=9)] * duplicates
        settings = {"cluster_temperature": 1, "temperature_period": 100, "functions_per_prompt": 1}
        return draws(grown(programs, **settings))[9] / 600

    assert share_of_best(0) < 0.3 and share_of_best(89) > 0.99 and share_of_best(90) < 0.3


@pytest.mark.parametrize(("temperature", "share"), [(1, 0.71), (0.05, 1)])
def test_short_programs_are_preferred_within_a_cluster(temperature, share):
    programs = [program(1, 1, length=10), program(2, 1, length=100)]
    counts = draws(grown(programs, functions_per_prompt=1, length_temperature=temperature))
    assert counts[1] / 600 == pytest.approx(share, abs=0.05)


def test_the_worse_half_is_reset():
    islands = grown([program(i, i, island=i - 1) for i in range(1, 5)], islands=4, reset_period=4)
    assert [each.id for each in islands.bests()][2:] == [3, 4]
    assert {each.id for each in islands.bests()} == {3, 4}


def test_tuning_takes_each_champion_once():
    tuning = Tuning(grown([program(1, 1), program(2, 2, island=1)], islands=2), 4, lambda source: True)
    for expected in (2, 1):
        asks = tuning.ask(range(1, 5))
        assert [ask.kind for ask in asks] == ["rewrite"] * 3 + ["tune"] and asks[3].parents[0].id == expected
        tuning.tell(program(9, None, origin="tune", parents=(expected,)))
    assert tuning.ask(range(4, 5))[0].kind == "rewrite"
