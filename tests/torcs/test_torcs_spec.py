import asyncio
from pathlib import Path

import psutil
import pytest
from racing import PAPER_TRACKS, all_end, needs_torcs

from funsearch.core import FunsearchError
from funsearch.sandbox import Sandbox
from funsearch.spec.loader import load_spec

REFERENCE = (Path(__file__).parents[2] / "examples/torcs.py").read_text()


def evaluate(spec, *sources):
    async def run():
        async with Sandbox(spec, workers=1) as sandbox:
            return [await sandbox.evaluate(source, "train") for source in sources]

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("track", "unseen"), [("g-track-1", ("g-track-2", "eroad")), ("aalborg", ("alpine-2", "ruudskogen"))]
)
def test_the_splits_are_the_papers(track, unseen):
    spec = load_spec("torcs", options={} if track == "g-track-1" else {"track": track})
    tracks = {name: split.options["track"] for name, split in spec.splits.items()}
    (validation,) = tracks.pop("validation")
    assert tracks == {"train": (track,), "ood": unseen, **{name: (name,) for name in unseen}}
    assert spec.splits["ood"].episodes == 2
    assert validation not in PAPER_TRACKS
    assert not any(name in spec.preface + spec.prelude for name in (*unseen, validation))


@pytest.mark.parametrize("track", ["g-track-1", "aalborg", "e-track-6"])
def test_hardening_races_no_track_of_any_split(track):
    spec = load_spec("torcs", options={"track": track})
    raced = set(spec.run.harden["track"])
    assert len(raced) >= 7
    assert not raced & {name for split in spec.splits.values() for name in split.options["track"]}
    assert not any(name in spec.preface + spec.prelude for name in raced)


def test_a_signed_throttle_reaches_every_split_the_mutator_and_the_prompt():
    plain, signed = (load_spec("torcs", options=each) for each in ({}, {"throttle": "signed"}))
    assert all(split.options["signed_throttle"] for split in signed.splits.values())
    assert "max(-1.0, min(1.0, accel))" in signed.evolve.blocks.frame
    assert "brakes below 0" in signed.run.meaning.removeprefix(plain.run.meaning)
    with pytest.raises(FunsearchError, match="unsigned or signed, not 'yes'"):
        load_spec("torcs", options={"throttle": "yes"})


@needs_torcs
def test_fitness_is_distance_and_then_time():
    spec = load_spec("torcs")
    crawler = "def policy(obs, memory):\n    return [2 * obs.angle, 0.3 if obs.speedX < 15 else 0.0]\n"
    slower = REFERENCE.replace("- 55.0", "- 65.0")
    crawling, seed, slow, fast = evaluate(spec, crawler, spec.seed, slower, REFERENCE)
    assert crawling.steps < 55 and "too slow" in crawling.feedback
    assert 0 < seed.fitness <= seed.score < 1 / 3 and seed.metrics["crash_distance"] > 0
    assert slow.score == fast.score == 1 < slow.fitness < fast.fitness
    assert slow.metrics["lap_time"] > fast.metrics["lap_time"]


@needs_torcs
def test_a_killed_simulator_is_not_blamed_on_the_candidate():
    def simulators():
        return [each for each in psutil.Process().children(recursive=True) if each.name() == "torcs-bin"]

    async def run():
        async with Sandbox(load_spec("torcs"), workers=1) as sandbox:
            expected = await sandbox.evaluate(REFERENCE, "train")
            started.extend(each for each in simulators() if each not in before)
            (template,) = (each for each in started if each.parent() not in started)
            second = asyncio.ensure_future(sandbox.evaluate(REFERENCE + "\nAGAIN = 1\n", "train"))
            await asyncio.sleep(0.1)
            template.kill()
            disturbed = await second
            started.extend(each for each in simulators() if each not in before)
            return expected, disturbed

    before, started = simulators(), []
    expected, disturbed = asyncio.run(run())
    assert disturbed.ok and (disturbed.fitness, disturbed.steps) == (expected.fitness, expected.steps)
    assert all_end(started)
