"""Breeds a program of several files, one file at a time."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random

from funsearch.code.files import join_files, plain, saved_like, split_files
from funsearch.core import FunsearchError
from funsearch.samplers.mutator._regions import RegionBreeder
from funsearch.spec.model import Spec
from funsearch.spec.project import one_file

_PROSE = (".md", ".rst", ".txt")  # their numbers rarely count for a score


class ProjectBreeder:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._breeder = cache(lambda path: RegionBreeder(one_file(spec, {path: ""}, path)))

    def breed(self, parents: Sequence[str], seed: int, cross: bool = False) -> str:
        """A child of the last parent. A crossover takes over one file of another parent, if they differ."""
        rng, versions = Random(seed), [split_files(each) for each in parents if each]
        files = versions[-1] if versions else split_files(self._spec.seed)
        differing = [path for path in files if cross and versions and versions[0][path] != files[path]]
        if len(differing) > 1:
            path = rng.choice(differing)
            return join_files(files | {path: versions[0][path]})
        shuffled = rng.sample(list(files), len(files))
        for path in sorted(shuffled, key=lambda each: Path(each).suffix in _PROSE):
            with suppress(FunsearchError):  # it has nothing to change
                texts = [plain(each[path]) for each in versions]
                child = self._breeder(path).breed(texts, rng.getrandbits(63), cross)
                return join_files(files | {path: saved_like(files[path], child)})
        raise FunsearchError(
            f"the mutator finds no number and no Python function to change in the files of {self._spec.name}:"
            " name a model with --base-url"
        )
