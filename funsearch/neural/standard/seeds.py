"""The loop that PPO and SAC share: each seed has an agent of its own, and they advance in turn."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any, Protocol

import numpy as np

from funsearch.learners.contract import Job, Progress, pack, unpack
from funsearch.neural import trees
from funsearch.neural.layers import Array
from funsearch.neural.network import Network
from funsearch.neural.standard.policy import pack_policy
from funsearch.neural.standard.streams import Streams, StreamSettings

_REPORTS = 100


class Agent(Protocol):
    state: Any  # a tree of arrays: with the streams' journal, all that a checkpoint needs

    def advance(self, done: int, total: int, rng: np.random.Generator) -> None:
        """Play a round and learn from it, after `done` of `total` rounds."""

    def replay(self, done: int, journal: Array) -> None:
        """Bring the streams to where they were after `done` rounds."""

    def network(self) -> Network:
        """The part that acts."""


def train_seeds(
    job: Job, settings: StreamSettings, round_steps: int, make_agent: Callable[[int, Streams], Agent]
) -> Iterator[Progress]:
    """Train for `job.steps`, rounded up to whole rounds of `round_steps`."""
    with ExitStack() as stack:
        streams = [stack.enter_context(closing(Streams(job.split, seed, settings))) for seed in job.seeds]
        agents = [make_agent(*pair) for pair in zip(job.seeds, streams, strict=True)]
        done, total = 0, -(-job.steps // round_steps)
        if job.checkpoint:
            header, arrays = unpack(job.checkpoint)
            done, states = header["rounds"], trees.restore([agent.state for agent in agents], arrays)
            for agent, own, state, journal in zip(agents, streams, states, arrays["journals"], strict=True):
                agent.state = state
                agent.replay(done, journal)
                own.mean_return()

        def checkpoint() -> bytes:
            learnt = trees.flatten([agent.state for agent in agents])
            return pack({"rounds": done}, {"journals": np.array([own.journal for own in streams]), **learnt})

        def policies() -> list[bytes]:
            return [pack_policy(streams[0].design, agent.network()) for agent in agents]

        while done < total:
            for seed, agent in zip(job.seeds, agents, strict=True):
                # Draws depend only on the seed and the round, so a checkpoint holds no generator.
                agent.advance(done, total, np.random.default_rng([seed, 1, done]))
            done += 1
            if done % max(1, total // _REPORTS) == 0 or done == total:
                trees.require_finite([agent.network() for agent in agents])
                returns = [own.mean_return() for own in streams]
                yield Progress(done * round_steps, returns, checkpoint, policies)
