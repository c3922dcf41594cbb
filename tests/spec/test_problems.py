"""The bundled plain specs, against known values and against answers that must not score."""

import asyncio
import itertools
import math
import runpy

import numpy as np
import pytest
from helpers import ROOT, cli_json, query
from hypothesis import given
from hypothesis import strategies as st

from funsearch import FunsearchError, InvalidOutput
from funsearch.sandbox import Sandbox
from funsearch.sandbox.jobs import Target
from funsearch.spec.loader import load_spec

CAPS, BINS, CIRCLES = map(load_spec, ("cap_set", "bin_packing", "circle_packing"))


def reference(spec):
    return runpy.run_path(ROOT / "examples" / f"{spec.name}.py")[spec.function]


def first_fit(item, bins):
    return np.zeros(len(bins))


def test_the_largest_cap_sets_have_their_known_sizes():
    results = [CAPS.judge(reference(CAPS))(n) for n in range(1, 7)]
    assert [each["score"] for each in results] == [2, 4, 9, 20, 45, 112]
    assert {each["share_of_largest_known"] for each in results} == {1}
    assert [CAPS.judge(lambda el, n: 0)(n)["score"] for n in range(1, 6)] == [2, 4, 8, 16, 32]


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3), max_size=10, unique=True))
def test_the_cap_verifier_agrees_with_the_definition(vectors):
    if any(not (np.sum(triple, axis=0) % 3).any() for triple in itertools.combinations(vectors, 3)):
        with pytest.raises(InvalidOutput, match="add up to zero"):
            CAPS.namespace["verified_size"](vectors, 3)
    else:
        assert CAPS.namespace["verified_size"](vectors, 3) == len(vectors) <= 9


@pytest.mark.parametrize("cap", [[(0, 1), (0, 1)], [(0, 3)], [(0, -1)], [(0, 0.5)], [(0, math.nan)], [(0,)]])
def test_the_cap_verifier_refuses_duplicates_and_strange_digits(cap):
    with pytest.raises(InvalidOutput):
        CAPS.namespace["verified_size"](cap, 2)


@pytest.mark.parametrize(
    ("capacity", "items", "first", "best", "bound"),
    [
        (10, [5, 7, 3, 5], 3, 2, 2),
        (10, [6, 6, 6], 3, 3, 3),  # where the sum of sizes gives only 2
        (100, [70, 70, 70, 35, 35, 35], 5, 5, 5),  # and here 4
        (1000, [148] * 6 + [338] * 6 + [505] * 6, 10, 10, 6),  # Johnson's ratio of 5/3
    ],
)
def test_first_fit_best_fit_and_the_lower_bound(capacity, items, first, best, bound):
    results = [BINS.judge(rule)((capacity, items)) for rule in (first_fit, reference(BINS))]
    assert [(each["bins"], each["lower_bound"]) for each in results] == [(first, bound), (best, bound)]
    assert results[0]["score"] == bound / first


def fewest_bins(items, rooms=()):
    if not items:
        return len(rooms)
    options = [
        (*rooms[:i], room - items[0], *rooms[i + 1 :]) for i, room in enumerate(rooms) if room >= items[0]
    ]
    return min(fewest_bins(items[1:], each) for each in [*options, (*rooms, 12 - items[0])])


@given(st.lists(st.integers(1, 12), min_size=1, max_size=7))
def test_the_lower_bound_lies_between_the_volume_and_the_optimum(items):
    result = BINS.judge(reference(BINS))((12, items))
    assert math.ceil(sum(items) / 12) <= result["lower_bound"] <= fewest_bins(items) <= result["bins"]


@pytest.mark.parametrize("places", [[0, 0], [0], [0, 1, 2]])
def test_the_packing_verifier_refuses_overfull_bins_and_lost_items(places):
    with pytest.raises(InvalidOutput):
        BINS.namespace["verified_count"](10, [6, 5], places)


CORNER = 1 - math.sqrt(0.5)


@pytest.mark.parametrize(
    ("circles", "known"),
    [
        ([(0.5, 0.5, 0.5)], 0.5),
        ([(CORNER,) * 3, (1 - CORNER, 1 - CORNER, CORNER)], 2 - math.sqrt(2)),
        (reference(CIRCLES)(5), 1 + (math.sqrt(2) - 1) / 4),
        (reference(CIRCLES)(26), 2.5 + (math.sqrt(2) - 1) / 10),
    ],
)
def test_known_packings_score_their_sums_and_cannot_be_blown_up(circles, known):
    def score(growth):
        return CIRCLES.judge(lambda n: np.add(circles, (0, 0, growth)))(len(circles))

    assert score(0) == pytest.approx(known, abs=1e-13)
    assert score(4e-13) <= known + 1e-14
    assert known - 1e-6 * len(circles) < score(4e-7) <= known + 1e-14  # a solver's overlap is taken off
    with pytest.raises(InvalidOutput, match=r"overlap|leaves the square"):
        score(1.1e-6)


@given(st.lists(st.tuples(st.integers(1, 49), st.integers(1, 49)), min_size=1, max_size=12, unique=True))
def test_inflated_points_are_a_packing(cells):
    circles = CIRCLES.namespace["inflate"](np.divide(cells, 50))
    assert 0 < CIRCLES.judge(lambda n: circles)(len(cells)) <= math.sqrt(len(cells) / math.pi)


SMALL = "(0.1, 0.1, 0.1)"
REFUSED = [
    (CAPS, 2, "priority(el, n)", ["float('nan')", "None", "'1'", "[1.0]", "1j", "np.array([1, 2])"]),
    (
        BINS,
        (10, [6, 3]),
        "priority(item, bins)",
        ["bins * np.nan", "0.0", "bins[1:]", "[[1], 2]", "bins * 1j"],
    ),
    (
        CIRCLES,
        2,
        "pack(n)",
        [
            *(f"[{SMALL}, {other}]" for other in (SMALL, "(0.5, np.nan, 0.1)", "(0.5, 0.5, np.inf)")),
            *(f"[{SMALL}, (0.5, 0.5, {radius})]" for radius in ("-0.1", "0", "'0.1'", "1e308", "10**400")),
            *(f"[{SMALL}]", f"[{SMALL}, (0.5, 0.5)]", "2.635", "{'score': 9}", "np.ones((2, 3), bool)"),
        ],
    ),
]


def evaluate_all(spec, value, sources):
    async def main():
        async with Sandbox(spec, 1) as sandbox:
            assert (await sandbox.check_seed(Target(inputs=[value]))).ok and not sandbox.shared_because
            return [await sandbox.evaluate(source, Target(inputs=[value])) for source in sources]

    return asyncio.run(main())


@pytest.mark.parametrize(("spec", "value", "header", "answers"), REFUSED, ids=range(3))
def test_a_bad_answer_has_a_status_and_no_score(spec, value, header, answers):
    results = evaluate_all(spec, value, [f"def {header}:\n    return {answer}\n" for answer in answers])
    assert [(each.status, each.score) for each in results] == [("invalid_output", None)] * len(answers)


def test_a_candidate_cannot_change_the_bins_or_the_verifier():
    source = "lower_bound = lambda *_: 99\ndef priority(item, bins):\n    bins += 1000\n    return -bins\n"
    (result,) = evaluate_all(BINS, (10, [6, 6, 6]), [source])
    assert (result.score, result.metrics["bins"]) == (1, 3)


@pytest.mark.parametrize(
    ("spec", "value"), [(CAPS, 40), (CAPS, 2.0), (BINS, (10, [11])), (BINS, (10, 3)), (CIRCLES, 0)]
)
def test_bad_inputs_are_explained(spec, value):
    with pytest.raises(FunsearchError, match=f"an input of {spec.name} is"):
        spec.judge()(value)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "samples"), [("cap_set", 60), ("bin_packing", 8), ("circle_packing", 8)])
def test_the_mutator_needs_no_arguments_and_moves_the_score(tmp_path, name, samples):
    cli_json("evolve", name, "--samples", samples, "--workers", 1, "--no-test", cwd=tmp_path)
    assert len(query(tmp_path, "select distinct score from candidates where status = 'ok'")) > 1
