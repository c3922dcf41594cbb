import dataclasses

import numpy as np
import pytest
from helpers import cli, cli_json
from karel_searches import ENDLESS, assert_repeatable, rows

from funsearch.core import Split, UsageError
from funsearch.evaluation import measure
from funsearch.learners.contract import Job, unpack
from funsearch.spec.loader import load_spec
from funsearch.synthesis.karel import grammar, parse
from funsearch.synthesis.karel.autoencoder import Size, decode, initial_weights
from funsearch.synthesis.karel.corpus import Worlds, make_corpus
from funsearch.synthesis.karel.hill_climb import HILL_CLIMB
from funsearch.synthesis.karel.language import SYMBOLS
from funsearch.synthesis.karel.policy import load
from funsearch.synthesis.karel.sampler import neighbours, random_programs


def nesting(block):
    return max((1 + nesting(inner) for statement in block for inner in statement.blocks), default=0)


def assert_within_limits(program):
    assert parse(str(program)) == program
    assert program.size == len(str(program).split()) <= 45
    assert nesting(program.body) <= 4


def test_samples_use_the_whole_language_within_the_limits():
    programs = random_programs(4000, seed=1)
    assert len({symbol for program in programs for symbol in program.symbols}) == SYMBOLS
    assert programs[:50] == random_programs(50, seed=1) != random_programs(50, seed=2)
    for program in programs[:300]:
        assert_within_limits(program)


def test_a_neighbour_has_one_node_grown_anew():
    (start,) = rows("turnLeft WHILE c( frontIsClear c) w( move w) putMarker")
    found = {bytes(row) for row in neighbours(np.random.default_rng(0), start, 3000)}
    near = rows(
        "turnLeft WHILE c( leftIsClear c) w( move w) putMarker",
        "turnLeft WHILE c( frontIsClear c) w( pickMarker w) putMarker",
        "turnLeft move putMarker",
        "turnLeft move",
    )
    assert found >= set(map(bytes, near))
    assert bytes(rows("turnRight WHILE c( frontIsClear c) w( move w) pickMarker")[0]) not in found
    for row in sorted(found)[::5]:
        assert_within_limits(grammar.program_of(np.frombuffer(row, np.uint8)))


def test_any_decoder_writes_only_programs_and_can_fill_the_limit():
    rng = np.random.default_rng(0)
    weights = initial_weights(rng, Size(corpus=0, epochs=0, hidden=8, latent=4))
    decoded = decode(weights, 3 * rng.standard_normal((200, 4)), rng)
    programs = [grammar.program_of(row) for row in decoded]
    for program in programs:
        assert_within_limits(program)
    assert max(program.size for program in programs) == 45
    assert np.take_along_axis(grammar.allowed(decoded), decoded[..., None], axis=2).all()


@pytest.mark.slow
def test_behaviour_is_matched_by_the_common_beginning_of_traces():
    rng = np.random.default_rng(0)
    worlds = Worlds(rng)
    ours = rows("move move", "move move turnLeft move", "move", "REPEAT R=0 r( move r)")
    theirs = rows("REPEAT R=2 r( move r)", "move turnLeft turnLeft", "turnLeft move", "REPEAT R=0 r( move r)")
    assert worlds.match(ours, theirs, worlds.pick(rng, 4)).tolist() == [1, 0.25, 0, 1]
    assert worlds.cover(ours, worlds.pick(rng, 4)).tolist() == [True, True, True, False]
    assert len(set(map(bytes, make_corpus(rng, worlds, 500)))) == 500


def test_hill_climbing_stops_at_a_program_that_wins_everywhere():
    spec = load_spec("four_corner")
    *_, last = HILL_CLIMB.train(Job(spec.episodes("train"), [100], 200_000), HILL_CLIMB.settings)
    assert last.finished
    assert last.steps < 200_000
    assert measure.score_policy(spec, load(last.policies()[0]).policy, "train").score == last.returns[0] == 1


def test_hill_climbing_resumes_exactly_and_its_seeds_are_independent():
    assert_repeatable(HILL_CLIMB)


@pytest.mark.parametrize("env", ["funsearch/Parking-v0", "funsearch/Torcs-v0", "CartPole-v1", print])
def test_another_task_is_refused(env):
    with pytest.raises(UsageError, match="writes Karel programs"):
        next(HILL_CLIMB.train(Job(Split(env), [0], 10), HILL_CLIMB.settings))


def test_another_observation_is_refused():
    with pytest.raises(UsageError, match="four perceptions"):
        next(HILL_CLIMB.train(Job(ENDLESS.but(observation="grid"), [0], 10), HILL_CLIMB.settings))


@pytest.mark.slow
def test_a_found_program_is_shown_exported_and_scored_the_same(tmp_path):
    options = "--method", "hill-climb", "--seeds", 1, "--steps", 500, "--no-test"
    trained = cli_json("train", "harvester", *options, cwd=tmp_path)
    assert "DEF run m(" in cli("show", "t1", cwd=tmp_path).stdout
    cli("export", "t1", "-o", "found.py", cwd=tmp_path)
    tested = cli_json("test", "harvester", "found.py", "--split", "train", cwd=tmp_path)
    assert tested["splits"]["train"]["score"] == trained["splits"]["train"]["score"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["harvester", "sparse_maze"])
def test_a_found_program_starts_a_search(spec, tmp_path):
    options = "--method", "hill-climb", "--seeds", 1, "--steps", 300, "--no-test"
    trained = cli_json("train", spec, *options, cwd=tmp_path)
    options = "--from", "t1", "--samples", 1, "--baseline", "none", "--no-test", "--workers", 1
    cli_json("evolve", spec, *options, cwd=tmp_path)
    given = cli_json("test", spec, 2, "--split", "train", cwd=tmp_path)  # after the spec's own seed
    assert given["splits"]["train"]["score"] == trained["splits"]["train"]["score"] > 0


@pytest.mark.slow
def test_leaps_trains_once_resumes_and_searches(tmp_path, monkeypatch):
    from funsearch.synthesis.karel.leaps import LEAPS
    from funsearch.synthesis.karel.pretraining import cache_file

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    size = Size(corpus=5000, epochs=4, hidden=96, latent=48)
    settings, job = dataclasses.replace(LEAPS.settings, **vars(size)), Job(ENDLESS, [0], 64)
    path = cache_file(size)
    path.parent.mkdir()
    path.write_bytes(b"damaged")
    for progress in LEAPS.train(job, settings):
        if "epoch 4 of 4" in progress.note:
            unfinished = path.read_bytes()
    finished, policy = path.read_bytes(), progress.policies()[0]
    assert float(load(policy).remark.split()[2].rstrip("%")) > 1  # untrained, it reconstructs none

    path.write_bytes(unfinished)
    resumed = [each.note for each in LEAPS.train(job, settings) if "epoch" in each.note]
    assert resumed and all("epoch 4 of 4" in note for note in resumed)
    before, after = (unpack(data)[1] for data in (finished, path.read_bytes()))
    assert all(np.array_equal(before[name], after[name]) for name in before)

    (cached,) = LEAPS.train(job, settings)
    assert cached.policies() == [policy]
    assert list(path.parent.iterdir()) == [path]
    assert_repeatable(LEAPS, **vars(size))


@pytest.mark.slow
def test_each_of_the_three_losses_moves_the_latent_vector():
    import jax

    from funsearch.synthesis.karel.losses import losses, make_batch

    rng = np.random.default_rng(0)
    weights, worlds = initial_weights(rng, Size(corpus=0, epochs=0, hidden=8, latent=4)), Worlds(rng)
    batch = make_batch(rng, weights, worlds, make_corpus(rng, worlds, 512), 30)
    bias = weights["encoder.bias"]
    slopes = jax.jit(
        lambda: jax.jvp(lambda bias: losses(weights | {"encoder.bias": bias}, batch), [bias], [bias + 1])[1]
    )()
    assert len(slopes) == 3
    assert all(np.isfinite(slope) and slope != 0 for slope in slopes)
