"""State machines: their meaning, their printed forms, and their export."""

import asyncio
import dataclasses
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from funsearch.core import FunsearchError, Status
from funsearch.envs.rollout import rollout
from funsearch.evaluation import measure
from funsearch.sandbox.jobs import Target
from funsearch.sandbox.pool import Sandbox
from funsearch.spec.loader import load_spec
from funsearch.synthesis.psm.machine import END, Edge, Machine, Mode, Threshold, dumps, loads
from funsearch.synthesis.psm.policy import load
from funsearch.synthesis.psm.printing import draw

PARKING = load_spec("parking")
FEW = Target(count=2, detailed=True, record=True)


def at_most(feature, value, target):
    return Edge(((Threshold(feature, False, value),),), target)


ROCKING = Machine(
    (
        Mode(5.0, 5.0, (at_most("x", -1.2, 2), at_most("front", 0.3, 1))),
        Mode(-5.0, -5.0, (at_most("rear", 0.3, 0),)),
        Mode(5.0, -5.0, (at_most("heading", 8.0, END),)),
    )
)

# Values that a car passes in its first steps, so that guards change their minds before it crashes.
RANGES = {"x": (0.7, 1.1), "y": (5.1, 6.5), "heading": (7.6, 8.4), "front": (0.5, 3), "rear": (0.15, 1.5)}
thresholds = st.one_of(
    st.builds(Threshold, st.just(name), st.booleans(), st.floats(*ends)) for name, ends in RANGES.items()
)
pairs = st.lists(thresholds, min_size=1, max_size=2).map(tuple)
guards = st.lists(pairs, min_size=1, max_size=2).map(tuple)


@st.composite
def machines(draw):
    count, modes = draw(st.integers(1, 5)), []
    for source in range(count):
        others = [target for target in [*range(count), END] if target != source]
        edges = tuple(Edge(draw(guards), t) for t in draw(st.lists(st.sampled_from(others), unique=True)))
        speed = draw(st.floats(0.5, 5)) * (draw(st.sampled_from([1, -1])) if source else 1)
        modes.append(Mode(speed, draw(st.floats(-5, 5)), edges))
    return Machine(tuple(modes))


def stored(machine):
    return load(dumps(machine).encode())


@pytest.fixture(scope="module")
def in_sandbox():
    with asyncio.Runner() as runner:
        sandbox = runner.run(Sandbox(PARKING, 1).__aenter__())
        yield lambda source: runner.run(sandbox.evaluate(source, FEW))
        runner.run(sandbox.__aexit__())


@settings(max_examples=40)
@given(machines())
@example(ROCKING)
@example(Machine((Mode(0.0, 0.0, (at_most("y", 5.21, END),)),)))  # a feature exactly on its threshold
@example(Machine((Mode(1e-07, -0.0, (at_most("x", -1e300, END),)),)))  # until the step limit
@pytest.mark.slow
def test_the_exported_python_drives_as_the_stored_machine_does(in_sandbox, machine):
    trained = stored(machine)
    ours = measure.score_policy(PARKING, trained.policy, FEW.instances(PARKING), record=True)
    theirs = in_sandbox(trained.program)
    assert theirs.ok, theirs.error
    assert [each["actions"] for each in theirs.details] == [each["actions"] for each in ours.details]
    assert all(len(each["actions"]) for each in ours.details)
    assert theirs.fitnesses == ours.fitnesses


@settings(max_examples=30)
@given(machines())
def test_a_machine_survives_storage_and_its_drawing_leads_each_edge_to_its_target(machine):
    assert loads(dumps(machine)) == machine
    rows = draw(machine).splitlines()
    found = []
    for row in rows:
        if "├" in row:  # an edge's wire ends at its lane, which has one arrow into a box
            (entry,) = [other for other in rows if "◄" in other and len(reach(other)) == len(reach(row))]
            found.append(entry[2:].split()[0].rstrip(":"))
    targets = [edge.target for mode in machine.modes for edge in mode.edges]
    assert found == ["end" if target == END else f"m{target + 1}" for target in targets]


def reach(row):
    """A row up to the end of its wire."""
    return row[: row.rindex("─")]


def test_a_machine_prints_as_text_and_as_a_drawing():
    assert stored(ROCKING).size == 10
    assert stored(ROCKING).text == TEXT


TEXT = """\
m1: speed 5.0, steering 5.0
    if x <= -1.2 goto m3
    if front <= 0.3 goto m2
m2: speed -5.0, steering -5.0
    if rear <= 0.3 goto m1
m3: speed 5.0, steering -5.0
    if heading <= 8.0 goto end

 start
   ▼
┌───────────────────────────────┐
│ m1: speed 5.0, steering 5.0   │◄────────────────────┐
│                               ├── x <= -1.2 ──────────────┐
│                               ├── front <= 0.3 ────────┐  │
└───────────────────────────────┘                     │  │  │
┌───────────────────────────────┐                     │  │  │
│ m2: speed -5.0, steering -5.0 │◄───────────────────────┘  │
│                               ├── rear <= 0.3 ──────┘     │
└───────────────────────────────┘                           │
┌───────────────────────────────┐                           │
│ m3: speed 5.0, steering -5.0  │◄──────────────────────────┘
│                               ├── heading <= 8.0 ────────────┐
└───────────────────────────────┘                              │
┌───────────────────────────────┐                              │
│ end                           │◄─────────────────────────────┘
└───────────────────────────────┘"""


def test_the_first_edge_that_holds_wins_and_each_visit_lasts_a_step():
    always = 100.0
    machine = Machine(
        (
            Mode(1.0, 0.0, (at_most("x", always, 2), at_most("x", always, 1))),
            Mode(2.0, 0.0, (at_most("x", always, END),)),
            Mode(3.0, 0.0, (at_most("x", always, 1),)),
        )
    )
    (episode,) = rollout(PARKING.episodes("train").but(episodes=1), stored(machine).policy, record=True)
    assert episode.actions == [[1.0, 0.0], [3.0, 0.0], [2.0, 0.0]]


@pytest.mark.parametrize(
    "split", [load_spec("maze").episodes("train"), PARKING.episodes("train").but(discrete=True)]
)
def test_another_task_is_an_error(split):
    evaluation = measure.score_policy(PARKING, stored(ROCKING).policy, split)
    assert evaluation.status is Status.ERROR
    assert "only in Parking" in evaluation.error


def changed(**fields):
    mode = dataclasses.asdict(Mode(1.0, 1.0, (at_most("x", 0.0, END),)))
    edge = mode["edges"][0]
    for part in (mode, edge, edge["guard"][0][0]):
        part.update({key: value for key, value in fields.items() if key in part})
    return json.dumps({"modes": [mode]}).encode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\xff", "decode"),
        (b"{}", "lacks 'modes'"),
        (b"[" * 50_000, "recursion"),
        (b" " * 200_000, "more than 100,000 bytes"),
        (b'{"modes": []}', "1 to 8 modes"),
        (changed(speed=float("nan")), "between -5 and 5"),
        (changed(target=1), "one edge to each other mode"),
        (changed(target=0), "one edge to each other mode"),
        (changed(guard=[[]]), "1 to 4 thresholds"),
        (changed(feature="x or print(1)"), "compares one of x, y"),
        (changed(value=float("inf")), "finite number"),
    ],
    ids=range(11),
)
def test_damage_is_named(data, cause):
    with pytest.raises(FunsearchError, match=f"damaged: .*{cause}"):
        load(data)
