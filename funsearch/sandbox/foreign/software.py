"""The installed software that an evaluation may read and run: the system's, and all on PATH or sys.path.

A folder that also holds the user's own work, such as their home, is never opened as a whole.
"""

# Unlike those of `Path`, the tests of `os.path` do not raise where a folder is closed to us.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113, PTH117

import contextlib
import os
import site
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from funsearch.sandbox.foreign.confinement import Reach
from funsearch.sandbox.limits import is_withheld
from funsearch.spec.kinds import ForeignTask

_SYSTEM = """/usr /bin /sbin /lib /lib32 /lib64 /dev/zero /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo
    /sys/devices/system/cpu /nix/store"""
_IN_ETC = """ld.so.* alternatives fonts localtime timezone locale.alias mime.types ssl/certs ssl/openssl.cnf
    pki/tls/certs pki/ca-trust crypto-policies gnutls java* python* R ghc* perl"""
_FOR_NETWORK = "resolv.conf hosts host.conf nsswitch.conf gai.conf services protocols"
_LIBRARIES = ("lib", "lib64", "libexec", "include")
_SIGNS_OF_INSTALLATION = (*_LIBRARIES, "share", "pkg", "conda-meta", "versions", "installs")
_HOMES = ("JAVA_HOME", "GOROOT", "CONDA_PREFIX", "CUDA_HOME")  # variables that name an installation
_FOR_GPUS = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Software:
    reach: Reach
    import_path: tuple[Path, ...]  # what `sys.path` has beyond Python's own folders
    editable: tuple[Path, ...]  # the folders of packages that an editable install finds by a hook instead


def user_home() -> Path:
    """`Path.home` raises for a user without one, as in some containers."""
    return Path(os.path.expanduser("~")).resolve()


def variables_for(task: ForeignTask) -> dict[str, str]:
    """An evaluation's environment. Toolchains are told their folders, since HOME is another one there."""
    names = [*_HOMES, "RUSTUP_TOOLCHAIN", *(_FOR_GPUS if task.access.gpu else ())]
    variables = {name: os.environ[name] for name in names if name in os.environ}
    variables |= {name: str(path) for name, path in _stores().items()}
    variables |= {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "LANG": "C.UTF-8",
        "MPLBACKEND": "Agg",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    if not task.access.network:
        variables |= {"CARGO_NET_OFFLINE": "true", "GOPROXY": "off"}
    return variables | dict(task.access.values)


def _stores() -> dict[str, Path]:
    """Where rustup, Cargo and Go keep what they have downloaded, by the variable that moves each."""
    go = Path(os.environ.get("GOPATH", "").partition(os.pathsep)[0] or user_home() / "go")
    usual = {
        "RUSTUP_HOME": user_home() / ".rustup",
        "CARGO_HOME": user_home() / ".cargo",
        "GOMODCACHE": go / "pkg" / "mod",
    }
    stores = {name: Path(os.environ.get(name) or path) for name, path in usual.items()}
    return {name: path for name, path in stores.items() if os.path.isdir(path)}


def find_software(task: ForeignTask) -> Software:
    """Call it in a process that has the user's environment and working directory."""
    search = _Search([*task.places, *task.files, Path.cwd(), user_home()])
    own = [Path(each).resolve() for each in (sys.prefix, sys.base_prefix, *site.getsitepackages())]
    patterns = _IN_ETC.split() + (_FOR_NETWORK.split() if task.access.network else [])
    search.readable += [*own, *map(Path, _SYSTEM.split())]
    search.readable += [path for pattern in patterns for path in Path("/etc").glob(pattern)]
    entries = dict.fromkeys(Path(each).resolve() for each in sys.path)
    import_path = [each for each in entries if each.exists() and not any(map(each.is_relative_to, own))]
    for folder in import_path:
        search.add_modules(folder)
    editable = [Path(path).resolve() for path in _editable_packages()]
    for package in editable:
        search.add(package if package.is_dir() else package.with_suffix(".py"))
    for folder in _folders("PATH"):
        search.add_programs(folder)
    for folder in (each for name in ("LD_LIBRARY_PATH", *_HOMES) for each in _folders(name)):
        search.add(folder)
    search.readable += _downloads()
    reach = Reach(tuple(dict.fromkeys(search.readable)), tuple(search.listable))
    return Software(reach, tuple(import_path), tuple(dict.fromkeys(each.parent for each in editable)))


def _folders(variable: str) -> list[Path]:
    entries = os.environ.get(variable, "").split(os.pathsep)
    return [Path(each).resolve() for each in entries if os.path.isabs(each) and os.path.isdir(each)]


def _editable_packages() -> Iterator[str]:
    """setuptools installs a finder, through a `.pth` file, that maps each name to its place."""
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            yield from getattr(module, "MAPPING", {}).values()


def _downloads() -> Iterator[Path]:
    for name, store in _stores().items():
        if name != "CARGO_HOME":
            yield store
            continue
        yield from (store / each for each in ("bin", "registry", "git"))  # not its credentials
        for config in store.glob("config*"):
            with contextlib.suppress(OSError):
                if b"token" not in config.read_bytes():
                    yield config


class _Search:
    def __init__(self, private: list[Path]) -> None:
        self._private = {folder for path in private for folder in (path, *path.parents)}
        self._private.add(user_home() / ".local")
        self.readable: list[Path] = []
        self.listable: list[Path] = []

    def add(self, path: Path) -> None:
        """Without the hidden files, databases and credentials at its top."""
        if path in self._private or self._is_readable(path):
            return
        entries = _entries(path)
        kept = [each for each in entries if not (is_withheld(each.name) or "credentials" in each.name)]
        self.readable += [path] if kept == entries else kept
        self.listable += [] if kept == entries else [path]

    def add_modules(self, folder: Path) -> None:
        if folder not in self._private:
            self.add(folder)
            return
        self.listable.append(folder)
        for path in _entries(folder):
            is_module = path.suffix in (".py", ".so", ".dist-info", ".egg-info")
            is_package = path.name.isidentifier() and any(each.suffix == ".py" for each in _entries(path))
            if (is_module or is_package) and not is_withheld(path.name):
                self.add(path)

    def add_programs(self, folder: Path) -> None:
        """Also the installation that each program belongs to, wherever a link leads."""
        if self._is_readable(folder) and folder != Path("/usr/local/bin"):
            return
        programs = [each.resolve() for each in _entries(folder) if _is_program(each)]
        self.readable += [each for each in programs if folder in self._private or each.parent != folder]
        for each in dict.fromkeys([folder, *(program.parent for program in programs)]):
            if each.name in ("bin", "sbin", "shims", "condabin"):
                self._add_installation(each.parent)
            self.add(each)

    def _add_installation(self, prefix: Path) -> None:
        if prefix in self._private:
            self.readable += [prefix / name for name in _LIBRARIES if prefix / name not in self._private]
        elif any(os.path.exists(prefix / name) for name in _SIGNS_OF_INSTALLATION):
            self.add(prefix)

    def _is_readable(self, path: Path) -> bool:
        return not {path, *path.parents}.isdisjoint(self.readable)


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK) and not is_withheld(path.name)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:  # a file, or not ours to read
        return []
