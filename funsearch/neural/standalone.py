"""A network as one readable file that needs only NumPy."""

import inspect
import textwrap
from collections.abc import Callable, Iterator

from funsearch.neural import layers
from funsearch.neural.interface import Interface
from funsearch.neural.layers import Array
from funsearch.neural.network import Layer, Network, blank_memory, input_width
from funsearch.neural.standard import acting

_NEEDS: dict[str, tuple[Callable[..., Array], ...]] = {
    "conv": (layers.relu, layers.convolve),
    "flat": (layers.convolve_flat,),
    "lstm": (layers.lstm,),
    "actor": (layers.dense,),
    "q": (layers.relu, layers.dense),
    "control": (layers.relu, layers.dense, layers.control),
}
_AGENT = '''\
class Agent:
    """Call `reset()` before each episode, then `act(obs)` for each action."""

    def __init__(self):
        self.reset()

    def reset(self, env=None):
{reset}

    def act(self, obs):
{act}
'''


def source_of(network: Network, interface: Interface) -> str:
    """The layers' functions, an `Agent` class, and the weights, exact to the last bit."""
    functions = dict.fromkeys(function for part in _NEEDS if part in network for function in _NEEDS[part])
    functions |= dict.fromkeys([acting.encode, acting.shrink] if interface.fields else [])
    reset = ["self.last = 0  # the last choice plus one"]
    if "lstm" in network:
        reset.append(f"self.memory = np.zeros({blank_memory(network, 1).shape}, np.float32)")
    act = [
        *_input_lines(interface),
        f"if x.shape[-1] != {input_width(network)}:",
        '    raise ValueError(f"this observation does not fit: make the environment with {ENV_OPTIONS=}")',
        *_action_lines(network, interface),
    ]
    blocks = [
        "from typing import Any\n\nimport numpy as np\n\nArray = Any\n"
        f"ENV_OPTIONS = {interface.env_options!r}  # pass these to gymnasium.make\n"
        f"ACTIONS = {interface.action_table.tolist()!r}\n",
        *map(inspect.getsource, functions),
        _AGENT.format(reset=_body(reset), act=_body(act)),
        "# Each layer is (weights, bias).\n" + "".join(_weight_lines(network)),
    ]
    return "\n\n".join(blocks)


def _body(lines: list[str]) -> str:
    return textwrap.indent("\n".join(lines), " " * 8)


def _input_lines(interface: Interface) -> Iterator[str]:
    if interface.fields:
        yield f"obs = encode({interface.fields!r}, obs, 1)"
    yield "x = np.asarray(obs, np.float32)" + (f" * {interface.scale!r}" if interface.scale != 1 else "")
    if interface.plane_axis is not None:
        yield f"x = np.moveaxis(x, {interface.plane_axis!r}, -1)[None]"
        return
    if interface.categories:
        yield f"categories = zip(x.ravel(), {interface.categories!r})  # each one's first value and count"
        yield "x = np.concatenate([v == np.arange(a, a + n) for v, (a, n) in categories], dtype=np.float32)"
    if interface.last_action:
        yield "x = np.append(x, np.eye(len(ACTIONS) + 1, dtype=np.float32)[self.last])"
    yield "x = x.reshape(1, -1)"


def _action_lines(network: Network, interface: Interface) -> Iterator[str]:
    if "control" in network:
        yield "return control(CONTROL, x, *np.float32(ACTIONS))[0]"
        return
    if "flat" in network:
        yield "x = convolve_flat(CONV, FLAT, x)"
    elif "conv" in network:
        yield "x = convolve(CONV, x)"
    if "lstm" in network:
        yield "x, self.memory = lstm(LSTM[0], x, self.memory)"
    yield f"choice = int(dense({'Q, x, relu' if 'q' in network else 'ACTOR, x, np.tanh'}).argmax())"
    yield "self.last = choice + 1"
    continuous = interface.action_table.dtype.kind == "f"
    yield "return np.float32(ACTIONS[choice])" if continuous else "return ACTIONS[choice]"


def _weight_lines(network: Network) -> Iterator[str]:
    for part in _NEEDS:
        if part in network:
            yield f"{part.upper()} = [\n{''.join(layer_lines(network[part]))}]\n"


def layer_lines(part: list[Layer]) -> Iterator[str]:
    """The items of a list of layers as Python, exact to the last bit."""
    for weights, bias in part:
        yield f"    (\n{_literal(weights)}{_literal(bias)}    ),\n"


def _literal(matrix: Array) -> str:
    wrap = textwrap.TextWrapper(110, " " * 12, " " * 13, break_on_hyphens=False)
    rows = (wrap.fill(f"[{', '.join(map(str, row))}],") for row in matrix)
    return "        np.float32([\n" + "\n".join(rows) + "\n        ]),\n"
