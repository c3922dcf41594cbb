"""The compiled interpreter. A stored policy and a search both step through `advance`.

A `while` whose turn takes no action would spin for ever, since nothing else changes what Karel perceives, so
it ends the program. A `repeat` skips the turns after such a turn. The time between two actions is therefore
bounded, and the environment's step limit is the only budget that a program needs.
"""

import numpy as np

from funsearch.envs._compiled import compiled
from funsearch.envs.karel import rules
from funsearch.envs.karel.rules import Array
from funsearch.synthesis.karel.language import (
    CONDITIONS,
    END,
    IF,
    IFELSE,
    MAX_NESTING,
    REPEAT,
    WHILE,
    flag_of,
)

# An episode's control: its place in the program, whether it ended in a `while` that would spin, its number
# of open loops, and each one's turns to go.
_PLACE, SPUN, _LOOPS, _TURNS = range(4)
CONTROL = _TURNS + MAX_NESTING
_FLAG, _VALUE = np.array([flag_of(condition) for condition in range(CONDITIONS)]).T.copy()


@compiled
def link(program: Array) -> Array:
    """Where to go: from a head, past its first block; from a loop's END, to its head; from others, onward."""
    jumps = np.full(len(program), len(program))
    unclosed, depth = np.empty(MAX_NESTING, np.int64), 0
    for place in range(len(program)):
        if program[place] > END:
            unclosed[depth] = place
            depth += 1
        elif program[place] == END and depth:
            opener = unclosed[depth - 1]
            jumps[opener] = place + 1
            jumps[place] = opener if END < program[opener] < IF else place + 1
            if program[opener] >= IFELSE:
                unclosed[depth - 1] = place  # this END opens the second block
            else:
                depth -= 1
    return jumps


@compiled
def advance(program: Array, jumps: Array, control: Array, flags: Array, active: Array, actions: Array) -> int:
    """Run each active episode to its next action, or else deactivate it. Returns how many stay active."""
    going = 0
    for i in range(len(active)):
        if not active[i]:
            continue
        place, loops = control[i, _PLACE], control[i, _LOOPS]
        acted = loops  # so many of the open loops, from the outermost, have acted in their current turn
        while place < len(program) and program[place] >= END:
            symbol, jump = program[place], jumps[place]
            if symbol >= WHILE:
                condition = (symbol - WHILE) % CONDITIONS
                enters = flags[i, _FLAG[condition]] == _VALUE[condition]
                loops += enters and symbol < IF
                place = place + 1 if enters else jump
            elif symbol > REPEAT:
                control[i, _TURNS + loops] = symbol - REPEAT
                loops += 1
                place += 1
            elif jump > place:  # `R=0`, or an END that is not a loop's
                place = jump
            else:
                idle, loops = acted < loops, loops - 1
                acted = min(acted, loops)
                if program[jump] >= WHILE:
                    place, control[i, SPUN] = len(program) if idle else jump, idle
                else:
                    control[i, _TURNS + loops] -= 1
                    again = control[i, _TURNS + loops] > 0 and not idle
                    loops += again
                    place = jump + 1 if again else place + 1
        active[i] = place < len(program)
        if active[i]:
            actions[i] = program[place]
            going += 1
        control[i, _PLACE], control[i, _LOOPS] = min(place + 1, len(program)), loops
    return going


@compiled
def play(
    program: Array, rule: int, cells: Array, state: Array, guide: Array, places: Array, seen: Array
) -> tuple[float, bool]:
    """The mean return on these instances, and whether all were won.

    As far as they have room, `places[step, episode]` gets the place of each action in the program, or that of
    its last END when it stops, and `seen` the flags that came before.
    """
    n, jumps = len(cells), link(program)
    cells, state = cells.copy(), state.copy()
    control, flags = np.zeros((n, CONTROL), np.int64), np.zeros((n, 4), np.int8)
    actions, rewards = np.zeros(n, np.int64), np.zeros(n)
    active, over, truncated = np.ones(n, np.bool_), np.zeros(n, np.bool_), np.zeros(n, np.bool_)
    total, step, going = 0.0, 0, n
    while going:
        rules.perceptions(cells, state, flags)
        going = advance(program, jumps, control, flags, active, actions)
        for i in range(n):
            if step < len(places) and not (over[i] or truncated[i]):
                places[step, i] = control[i, _PLACE] - 1
                for flag in range(4):
                    seen[step, i, flag] = flags[i, flag]
            over[i], rewards[i] = not active[i], 0.0
        rules.step(rule, cells, state, guide, actions, rewards, over, truncated)
        for i in range(n):
            total += rewards[i]
            active[i] = not (over[i] or truncated[i])
        step += 1
    won = 0
    for i in range(n):
        won += state[i, rules.SUCCESS]
    return total / n, won == n
