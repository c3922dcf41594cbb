"""A spec with the files beside it, packed to be loaded on a machine that shares no disk with this one."""

import functools
import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from funsearch.core import FunsearchError
from funsearch.sandbox.kernel import Layers
from funsearch.sandbox.limits import is_withheld
from funsearch.spec import forks
from funsearch.spec.kinds import ForeignTask
from funsearch.spec.loader import bundled, load_recipe
from funsearch.spec.model import Recipe, Spec, is_fileless

MAX_BYTES, MAX_FILES = 100_000_000, 10_000
_SKIPPED_FOLDERS = ("__pycache__", "node_modules")


@dataclass(frozen=True)
class Parcel:
    recipe: Recipe  # with the coordinator's path
    is_bundled: bool
    digest: str
    files: Mapping[Path, tuple[int, bytes]]  # each one's mode and content, by its path on the coordinator
    cwd: Path
    release: str
    layers: Layers

    @classmethod
    def of(cls, spec: Spec) -> "Parcel":
        ours = spec.path in bundled().values()
        files = {} if ours else _read(_roots(spec))
        return cls(spec.recipe, ours, spec.digest, files, Path.cwd(), release(), Layers.detect())

    def unpack(self, root: Path) -> Spec:
        """Lay the files out below `root` as they lie on the coordinator, go there, and load the spec."""
        if release() != self.release:
            raise FunsearchError("its funsearch differs from the coordinator's: install the same one on both")
        here = Layers.detect().protections()
        if lacking := [name for name, layer in self.layers.protections().items() if layer and not here[name]]:
            raise FunsearchError(f"its sandbox is weaker than the coordinator's in: {', '.join(lacking)}")
        for path, (mode, content) in self.files.items():
            copy = moved(path, root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            copy.chmod(mode)
        moved(self.cwd, root).mkdir(parents=True, exist_ok=True)
        os.chdir(moved(self.cwd, root))  # a spec may name its data relative to either place
        path = self.recipe.path
        if not is_fileless(path):
            path = bundled()[path.stem] if self.is_bundled else moved(path, root)
        spec = load_recipe(replace(self.recipe, path=path))
        if spec.digest != self.digest:
            raise FunsearchError(f"{path.name} loads other modules there than on the coordinator")
        return spec


def moved(path: Path, root: Path) -> Path:
    return root / path.relative_to(path.anchor)


@functools.cache
def release() -> str:
    """A digest of this package's code: a version number would not tell two checkouts apart."""
    package = Path(__file__).parents[1]
    files = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".c"))
    code = (path.read_bytes() for path in files if not path.is_relative_to(package / "specs"))
    return hashlib.sha256(b"".join(code)).hexdigest()


def _roots(spec: Spec) -> list[Path]:
    if isinstance(task := spec.kind, ForeignTask):
        return [*task.places, *task.readable, *([task.config] if task.config else [])]
    if is_fileless(spec.path):
        return []
    prompt = [(spec.path.parent / spec.options["prompt"]).resolve()] if "prompt" in spec.options else []
    return [spec.path.parent, *map(Path, forks.import_paths(spec.path, spec.options)), *prompt]


def _read(roots: list[Path]) -> dict[Path, tuple[int, bytes]]:
    sizes: dict[Path, int] = {}
    total = 0
    for root in roots:
        for path in _below(root):
            total += 0 if path in sizes else sizes.setdefault(path, path.stat().st_size)
            if total > MAX_BYTES or len(sizes) > MAX_FILES:
                raise FunsearchError(
                    f"{root} is too much to send to the cluster: the limits are {MAX_FILES:,} files and"
                    f" {MAX_BYTES // 10**6} MB, and the largest file is {max(sizes, key=sizes.__getitem__)}."
                    " Give the spec and its data a folder of their own."
                )
    try:
        return {path: (path.stat().st_mode & 0o777 | 0o600, path.read_bytes()) for path in sizes}
    except OSError as error:
        raise FunsearchError(f"cannot send {error.filename} to the cluster: {error.strerror}") from None


def _below(root: Path) -> Iterator[Path]:
    """All but hidden files, which may hold keys, databases and virtual environments."""
    if root.is_file():
        yield root
    for folder, folders, names in os.walk(root, followlinks=True):
        real = Path(folder).resolve()
        folders[:] = [
            name
            for name in folders
            if not (
                name.startswith(".") or name in _SKIPPED_FOLDERS or Path(folder, name, "pyvenv.cfg").exists()
            )
            and not real.is_relative_to(Path(folder, name).resolve())  # a link back up
        ]
        yield from filter(Path.is_file, (Path(folder, name) for name in names if not is_withheld(name)))
