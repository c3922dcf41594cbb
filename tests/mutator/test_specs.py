import asyncio

import pytest
from helpers import ROOT, cli_json

from funsearch.sandbox import Sandbox
from funsearch.search.config import configure
from funsearch.search.request import make_request
from funsearch.spec.loader import load_spec

KAREL = ["stair_climber", "maze", "top_off", "four_corner", "harvester"]
SPECS = ["sparse_maze", "deep_maze", "nested_tasks", "parking", *KAREL]


def evaluate(spec, *jobs):
    async def run():
        async with Sandbox(spec, workers=1) as sandbox:
            return [await sandbox.evaluate(source, split) for source, split in jobs]

    return asyncio.run(run())


def reference(name):
    return (ROOT / "examples" / f"{name}.py").read_text()


@pytest.mark.parametrize("name", SPECS)
def test_the_reference_solves_the_task_and_the_seed_does_not(name):
    spec = load_spec(name)
    seed, *solved = evaluate(
        spec, (spec.seed, "train"), *((reference(name), s) for s in ("train", "validation"))
    )
    assert seed.score < 0.2
    assert [each.score for each in solved] == [1.0, 1.0]
    assert solved[0].fitness > seed.fitness


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECS)
def test_the_reference_solves_every_other_split_with_fuel_to_spare(name):
    spec = load_spec(name)
    splits = [split for split in spec.splits if split not in ("train", "validation")]
    results = evaluate(spec, *((reference(name), split) for split in splits))
    for split, result in zip(splits, results, strict=True):
        # Harvester's limit of 10,000 steps allows for 5,000 of its 9,604 markers at most.
        expected = pytest.approx(0.51, abs=0.01) if (name, split) == ("harvester", "ood") else 1.0
        assert result.score == expected, split
        if spec.evolve.plan:  # other programs earn 1,000 units with each step
            assert 200 * result.fuel <= (spec.run.fuel or 20_000_000)


@pytest.mark.parametrize("name", SPECS)
def test_a_model_sees_neither_blocks_nor_splits(name):
    spec = load_spec(name)
    for secret in ("funsearch", "Walker", "NUMBER", "Split"):
        assert secret not in spec.preface + spec.seed
    assert not set(spec.splits["train"].seeds) & set(spec.splits["ood"].seeds)
    assert make_request(spec, None, configure({}), "unused.db").budget.samples == spec.run.search["samples"]


def test_a_program_for_the_papers_prompt_runs_as_it_is():
    source = (
        "def get_action(env: KarelGymEnv) -> Union[list[int], str]:\n"
        "    return [random.choice([0])] * int(np.sum(env._get_observation_dsl()) + env.env_width)\n"
    )
    assert evaluate(load_spec("sparse_maze"), (source, "train"))[0].ok


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target"), [("sparse_maze", 0.9), ("stair_climber", 1.0), ("four_corner", 1.0)]
)
def test_the_default_search_solves_the_task(tmp_path, name, target):
    run = cli_json("evolve", name, "--target", target, "--no-test", "--baseline", "none", cwd=tmp_path)
    assert run["splits"]["train"]["score"] >= target
