"""Training LEAPS's autoencoder, once: it is kept in the user's cache, from where it also resumes."""

import contextlib
import os
import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from funsearch.core import FunsearchError
from funsearch.learners.contract import pack, require_memory, unpack
from funsearch.neural import trees
from funsearch.neural.layers import Array
from funsearch.synthesis.karel import grammar
from funsearch.synthesis.karel.autoencoder import Size, Weights, decode, encode, initial_weights
from funsearch.synthesis.karel.corpus import Worlds, make_corpus
from funsearch.synthesis.karel.losses import Batch, losses, make_batch

_VERSION = 1  # raise it with any change to the corpus, the networks or their training
_BATCH = 64
_HELD_OUT = 2000
_LEARNING_RATE = 4e-3
_QUANTILES = (0.4, 0.8, 1.0)  # of length: a batch holds programs of one band, and JAX compiles once for each


@dataclass(frozen=True)
class Autoencoder:
    weights: Weights
    accuracy: Mapping[str, float]  # on held-out programs: see `_Trainer.measured`


def cache_file(size: Size) -> Path | None:
    """None for a user without a home directory."""
    name = (
        f"leaps-v{_VERSION}-corpus{size.corpus}-epochs{size.epochs}-hidden{size.hidden}-latent{size.latent}"
    )
    name += "-halting.npz" if size.halting else ".npz"
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "funsearch" / name
    except RuntimeError:
        return None


def pretrained(size: Size) -> Generator[str, None, Autoencoder]:
    """The cached autoencoder, after whatever training it still lacks. Yields news of that."""
    path, weights = cache_file(size), initial_weights(np.random.default_rng(0), size)
    header, arrays = _read(path)
    if header.get("epoch") == size.epochs:
        return Autoencoder(trees.restore(weights, arrays), header["accuracy"])
    require_memory(40 * sum(each.nbytes for each in weights.values()), "the networks", "hidden")
    yield "sampling programs for the autoencoder"
    trainer, started = _Trainer(size), time.process_time() - header.get("cpu_seconds", 0)
    state = weights, trainer.optimiser.init(weights)
    state, news = trees.restore(state, arrays) if header else state, ""
    for epoch in range(header.get("epoch", 0) + 1, size.epochs + 1):
        rng = np.random.default_rng(epoch)
        for batch in trainer.batches(rng):
            state = trainer.updated(rng, state, *batch)
            yield f"training the autoencoder, once: epoch {epoch} of {size.epochs}{news}"
        trees.require_finite(state)
        model = trainer.measured(trees.on_host(state[0]))
        header = {"epoch": epoch, "accuracy": model.accuracy, "cpu_seconds": time.process_time() - started}
        kept = _write(path, pack(header, trees.flatten(state if epoch < size.epochs else state[0])))
        news = f", {model.accuracy['programs']:.1%} reconstructed" + " (no cache can be written)" * (not kept)
    return model


class _Trainer:
    def __init__(self, size: Size) -> None:
        rng = np.random.default_rng(0)
        self._worlds = Worlds(rng, size.halting)
        corpus = make_corpus(rng, self._worlds, _HELD_OUT + size.corpus)
        self._held_out, programs = corpus[:_HELD_OUT], corpus[_HELD_OUT:]
        self._firsts = self._worlds.pick(rng, _HELD_OUT)
        lengths = grammar.lengths(programs)
        brief = size.corpus * size.epochs < 100_000  # then compiling costs more than padding
        widths = np.unique(np.quantile(lengths, [1.0] if brief else _QUANTILES, method="higher"))
        self._bands = {int(w): programs[widths[np.searchsorted(widths, lengths)] == w] for w in widths}
        updates = size.epochs * sum(-(-len(band) // _BATCH) for band in self._bands.values())
        rate = _LEARNING_RATE * min(1, 128 / size.hidden)
        schedule = optax.warmup_cosine_decay_schedule(0, rate, updates // 30, updates)
        self.optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule, b2=0.99))
        self._descend: Callable[[Any, Batch], Any] = jax.jit(self._descended)

    def batches(self, rng: np.random.Generator) -> list[tuple[Array, int]]:
        """One epoch's, each with its band's width. A band's last batch is filled up from its first."""
        batches = [
            (band[rows], width)
            for width, band in self._bands.items()
            for rows in np.resize(rng.permutation(len(band)), (-(-len(band) // _BATCH), _BATCH))
        ]
        return [batches[index] for index in rng.permutation(len(batches))]

    def updated(self, rng: np.random.Generator, state: Any, programs: Array, width: int) -> Any:
        """`state` is the weights and the optimiser's."""
        return self._descend(state, make_batch(rng, trees.on_host(state[0]), self._worlds, programs, width))

    def _descended(self, state: Any, batch: Batch) -> Any:
        weights, moments = state
        gradients = jax.grad(lambda weights: sum(losses(weights, batch)))(weights)
        changes, moments = self.optimiser.update(gradients, moments)
        return optax.apply_updates(weights, changes), moments

    def measured(self, weights: Weights) -> Autoencoder:
        """Held-out programs are decoded from their mean latent vectors, unaided by the true symbols."""
        programs = self._held_out
        decoded = decode(weights, encode(weights, programs)[0])
        inside = np.arange(grammar.WIDTH) < np.maximum(*map(grammar.lengths, (programs, decoded)))[:, None]
        shares: dict[str, Array] = {
            "programs": (decoded == programs).all(axis=1),
            "symbols": (decoded == programs)[inside],
            "behaviour": self._worlds.match(programs, decoded, self._firsts),
        }
        return Autoencoder(weights, {name: float(each.mean()) for name, each in shares.items()})


def _read(path: Path | None) -> tuple[dict[str, Any], dict[str, Array]]:
    """A missing or damaged file holds nothing."""
    try:
        return unpack(path.read_bytes()) if path else ({}, {})
    except (OSError, FunsearchError):
        return {}, {}


def _write(path: Path | None, data: bytes) -> bool:
    if path is None:
        return False
    draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")  # several trainings may run at once
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    except OSError:
        return False
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    return True
