"""Building blocks that several bundled specs share."""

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
)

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
    helpers=[Walker],
)
