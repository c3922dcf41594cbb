"""LEAPS's networks, written once for NumPy (decoding) and JAX (gradients): `xp` is either.

There are three GRUs. The encoder reads a program into a latent vector, from which the decoder writes the
program and the executor acts as the program would. Sequences have their time axis first.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from funsearch.neural.layers import Array
from funsearch.synthesis.karel import grammar
from funsearch.synthesis.karel.language import END, SYMBOLS

Weights = Mapping[str, Array]

CHOICES = END + 1  # the executor's: an action, or stopping
_FIRST_LOG_SPREAD = -2.0  # with more noise at first, the decoder learns to ignore the latent vector


@dataclass(frozen=True)
class Size:
    """Everything that decides a trained autoencoder."""

    corpus: int
    epochs: int
    hidden: int
    latent: int
    halting: bool = False  # whether the corpus has passed LEAPS's own filter


def initial_weights(rng: np.random.Generator, size: Size) -> Weights:
    hidden, latent = size.hidden, size.latent
    weights: dict[str, Array] = {}
    networks = {
        "encoder": (SYMBOLS, hidden, 2 * latent),
        "decoder": (SYMBOLS, hidden, SYMBOLS),
        "executor": (CHOICES + 4, latent, CHOICES),
    }
    for name, (inputs, width, outputs) in networks.items():
        weights[f"{name}.input"] = rng.normal(0, 0.5, (inputs, 3 * width))
        weights[f"{name}.memory"] = rng.normal(0, width**-0.5, (width, 3 * width))
        weights[f"{name}.output"] = rng.normal(0, width**-0.5, (width, outputs))
        weights[f"{name}.bias"] = np.zeros(outputs)
        if name != "encoder":
            weights[f"{name}.latent"] = rng.normal(0, latent**-0.5, (latent, 4 * width))
    return {name: array.astype(np.float32) for name, array in weights.items()}


def gru(matrix: Array, memory: Array, drive: Array, xp: Any = np) -> Array:
    """The next memory. `drive` is what the input adds to the two gates and to the proposal."""
    n, recalled = memory.shape[-1], memory @ matrix
    gates = 0.5 + 0.5 * xp.tanh(0.5 * (drive[:, : 2 * n] + recalled[:, : 2 * n]))
    proposal = xp.tanh(drive[:, 2 * n :] + gates[:, :n] * recalled[:, 2 * n :])
    return proposal + gates[:, n:] * (memory - proposal)


def conditioned(weights: Weights, name: str, latents: Array, xp: Any = np) -> tuple[Array, Array]:
    """A network's first memory, and what the latent vectors add to its drive at every step."""
    mixed, n = latents @ weights[f"{name}.latent"], len(weights[f"{name}.memory"])
    return xp.tanh(mixed[:, :n]), mixed[:, n:]


def output(weights: Weights, name: str, memory: Array) -> Array:
    return memory @ weights[f"{name}.output"] + weights[f"{name}.bias"]


def posterior(weights: Weights, memory: Array) -> tuple[Array, Array]:
    """From the encoder's last memory, the latent vector's mean and the log of its standard deviation."""
    both = output(weights, "encoder", memory)
    n = both.shape[-1] // 2
    return both[:, :n], both[:, n:] + _FIRST_LOG_SPREAD


def encode(weights: Weights, programs: Array) -> tuple[Array, Array]:
    """Programs are read backwards, so that what the decoder needs first is freshest."""
    lengths, matrix = grammar.lengths(programs), weights["encoder.memory"]
    memory = np.zeros((len(programs), len(matrix)), np.float32)
    for place in reversed(range(lengths.max())):
        rows = np.flatnonzero(lengths > place)
        memory[rows] = gru(matrix, memory[rows], weights["encoder.input"][programs[rows, place]])
    return posterior(weights, memory)


def decode(weights: Weights, latents: Array, rng: np.random.Generator | None = None) -> Array:
    """Each latent vector's program: the likeliest symbols that the grammar allows, or with `rng` a draw."""
    programs = np.full((len(latents), grammar.WIDTH), END, np.uint8)
    rows, prefixes = np.arange(len(latents)), np.tile(grammar.START, (len(latents), 1))
    memory, drive = conditioned(weights, "decoder", latents.astype(np.float32))
    for place in range(grammar.WIDTH):
        previous = programs[rows, place - 1]  # at first, the padding's END
        memory = gru(weights["decoder.memory"], memory, drive + weights["decoder.input"][previous])
        logits = output(weights, "decoder", memory)
        if rng is not None:
            logits += rng.gumbel(size=logits.shape)
        programs[rows, place] = grammar.choose(prefixes, logits)
        going = np.flatnonzero(prefixes[:, grammar.OPEN])
        if not len(going):
            break
        if len(going) < len(rows):
            rows, prefixes, memory, drive = rows[going], prefixes[going], memory[going], drive[going]
    return programs
