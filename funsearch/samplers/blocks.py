"""Building blocks and search settings that several bundled specs share."""

from dataclasses import replace

from funsearch.envs.walker import Walker
from funsearch.spec.blocks import Blocks


def _needless(left: str, right: str) -> list[list[str]]:
    """Turns that fewer turns can replace."""
    return [[left, right], [right, left], [left] * 3, [right] * 3]


_MOVE, _LEFT, _RIGHT, _PICK, _PUT = (
    f"obs = yield {action}" for action in ("MOVE", "TURN_LEFT", "TURN_RIGHT", "PICK", "PUT")
)

# Karel's five actions and four perceptions. The spec defines the actions' names.
KAREL = Blocks(
    frame="""
        ...
        while True:
            ...
    """,
    statements=[_MOVE, _LEFT, _RIGHT, _PICK, _PUT],
    conditions=["obs.front_clear", "obs.left_clear", "obs.right_clear", "obs.markers_present"],
    avoid=[*_needless(_LEFT, _RIGHT), [_PUT, _PICK], [_PICK, _PUT]],
    loops=0.4,
    size=12,
)

# The same with no `if`, and one move in each block: a program must then sense a distance, not count it out.
KAREL_LOOPS = replace(KAREL, loops=1.0, avoid=[*KAREL.avoid, [_MOVE, "...", _MOVE]])

# Settings under which the mutator does well on the bundled specs: greedy, with a taste for short programs.
SEARCH = {
    "islands": 4,
    "samples_per_prompt": 1,
    "cluster_temperature": 0.1,
    "length_temperature": 0.2,
    "reset_period": 2500,
}

# For `get_action(env)`: a walker that records a plan. It has no map to search and no variables.
WALKER = Blocks(
    frame="""
        walker = Walker(env)
        while walker.walking():
            ...
        return walker.actions
    """,
    statements=["walker.move()", "walker.turn_left()", "walker.turn_right()"],
    conditions=[
        *(f"walker.{side}_clear" for side in ("front", "left", "right")),
        *(f"walker.goal_{side}" for side in ("ahead", "left", "right")),
        "walker.coin(NUMBER(0.0, 1.0))",
    ],
    avoid=_needless("walker.turn_left()", "walker.turn_right()"),
    size=16,
    helpers=[Walker],
)
