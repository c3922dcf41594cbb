"""Seeds that advance apart share one checkpoint, from which any process can go on."""

import pytest

from funsearch.spec.loader import load_spec
from funsearch.training import session, shards
from funsearch.training.plan import make_plan
from funsearch.training.session import Update
from funsearch.training.shards import Shards

SPEC = load_spec("four_corner")
PLAN = make_plan(SPEC, "hill-climb", seeds=3, steps=300, seed=4)


def test_a_merged_checkpoint_keeps_each_seeds_place_and_loses_no_curve():
    merged = Shards(PLAN, None)
    a, b, c = merged.unfinished()
    first = merged.merge(a, Update(30, 0.5, 1.0, [(4, 30, 0.5)], b"a30"))
    assert merged.merge(b, Update(60, 1.0, 2.0, [(5, 60, 1.0)], b"b60")) == Update(30, 0.75)
    third = merged.merge(c, Update(90, None, 4.0, [], None, [b"c"]))
    assert (first.cpu_seconds, third.cpu_seconds, third.points) == (1.0, 6.0, [(5, 60, 1.0)])
    resumed = Shards(PLAN, third.checkpoint)
    a, b = resumed.unfinished()
    assert [(each.first_seed, each.checkpoint) for each in (a, b)] == [(4, b"a30"), (5, b"b60")]
    assert not resumed.merge(b, Update(300, None, policies=[b"b"])).policies
    last = resumed.merge(a, Update(120, None, policies=[b"a"]))
    assert (last.steps, last.policies, last.checkpoint) == (300, [b"a", b"b", b"c"], None)


def test_seeds_that_began_together_stay_together():
    (shard,) = Shards(PLAN, b"a learner's own").unfinished()
    assert (shard.part_of(PLAN), shard.checkpoint) == (PLAN, b"a learner's own")


@pytest.mark.slow
def test_one_machine_finishes_what_a_cluster_began():
    begun = Shards(PLAN, None)
    shard = begun.unfinished()[1]
    checkpoint = begun.merge(shard, next(session.updates(SPEC, shard.part_of(PLAN), None))).checkpoint
    *_, apart = shards.updates(SPEC, PLAN, checkpoint)
    *_, together = shards.updates(SPEC, PLAN, None)
    assert len(apart.policies) == 3 and apart.policies == together.policies
