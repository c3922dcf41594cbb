"""A stored network of PPO or SAC as a policy, and as one file that needs only NumPy."""

import inspect
import pprint
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from funsearch.core import CandidateFailure, Status
from funsearch.learners.contract import Trained, pack
from funsearch.neural import layers
from funsearch.neural.layers import Array
from funsearch.neural.network import Network, named_arrays
from funsearch.neural.standalone import layer_lines
from funsearch.neural.standard import acting
from funsearch.neural.standard.spaces import Design, actions_of, width_of

_QUOTED: tuple[Callable[..., Array], ...] = (
    layers.relu,
    layers.dense,
    acting.encode,
    acting.shrink,
    acting.standardise,
    acting.see,
    acting.to_actions,
    acting.best_actions,
)
_AGENT = '''\
class Agent:
    """Call `reset()` before each episode, then `act(obs)` for each action."""

    def reset(self, env=None):
        pass  # it has no memory

    def act(self, obs):
        x = encode(DESIGN["fields"], obs, 1)
        if x.shape[1] != NETWORK["standard"][0][0].size:
            raise ValueError(f"this observation does not fit: make the environment with {ENV_OPTIONS=}")
        action = best_actions(DESIGN, NETWORK, x)[0]
        return action.item() if DESIGN["actions"]["choices"] and not action.shape else np.asarray(action)
'''


def pack_policy(design: Design, network: Network) -> bytes:
    return pack({"design": design}, named_arrays(network))


def trained(design: Design, network: Network) -> Trained:
    learnt = (layer for part, each in network.items() if part != "standard" for layer in each)
    size = sum(weights.size + bias.size for weights, bias in learnt)
    return Trained(_Policy(design, network), "", size, partial(_source, design, network))


class _Policy:
    def __init__(self, design: Design, network: Network) -> None:
        self._design, self._network = design, network

    @property
    def env_options(self) -> Mapping[str, Any]:
        return self._design["env_options"]

    def reset(self, env: Any, seeds: Sequence[int]) -> None:
        space, ours = env.single_action_space, self._design["actions"]
        theirs = actions_of(space)  # a Box's bounds may differ, as when a motor is made weaker
        moved = ours["choices"] and ours["low"] != theirs["low"]
        if moved or (ours["shape"], ours["choices"]) != (theirs["shape"], theirs["choices"]):
            raise CandidateFailure(Status.ERROR, f"the network was not trained to act in {space}")
        self._fitted = self._design | {"actions": ours | {"low": theirs["low"], "high": theirs["high"]}}

    def act(self, observations: Any, active: Array) -> tuple[Array, None]:
        takes = f"the network takes {width_of(self._design)} inputs"
        try:
            x = acting.encode(self._design["fields"], observations, len(active))
        except (LookupError, TypeError, ValueError) as error:
            message = f"{takes}, and this environment's observations have another form: {error}"
            raise CandidateFailure(Status.ERROR, message) from None
        if x.shape[1] != width_of(self._design):
            raise CandidateFailure(Status.ERROR, f"{takes}, and this environment gives {x.shape[1]}")
        return acting.best_actions(self._fitted, self._network, x), None


def _source(design: Design, network: Network) -> str:
    parts = (f"{part!r}: [\n{''.join(layer_lines(each))}],\n" for part, each in network.items())
    blocks = [
        "from typing import Any\n\nimport numpy as np\n\nArray = Any\n"
        f"ENV_OPTIONS = {design['env_options']!r}  # pass these to gymnasium.make\n"
        f"DESIGN = {pprint.pformat(design, width=100, compact=True, sort_dicts=False)}\n",
        *map(inspect.getsource, _QUOTED),
        _AGENT,
        '# Each layer is (weights, bias). "standard" holds the scale and the mean of each input.\n'
        f"NETWORK = {{\n{''.join(parts)}}}\n",
    ]
    return "\n\n".join(blocks)
