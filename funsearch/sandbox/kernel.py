"""The boundary: resource limits, Landlock and a seccomp allow-list, built once, applied after each fork."""

import ctypes
import errno
import os
import resource
import signal
import stat
import struct
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from funsearch.sandbox import seccomp, syscalls
from funsearch.sandbox.seccomp import ALLOW, ANY_BIT, GREATER, argument

_LINUX = sys.platform == "linux"
libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_GET_SECCOMP, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 21, 22, 38
_LANDLOCK_CREATE, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT = 444, 445, 446  # on every architecture
LISTING = 1 << 3  # Landlock's right to list a folder, and all below it
READING = 1 << 2 | LISTING
_RIGHTS_OF_FILES = 0b111 | 1 << 14 | 1 << 15  # the others are for folders only
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


@dataclass(frozen=True)
class Layers:
    """Which kernel layers a machine offers."""

    landlock: int  # its ABI version, or 0
    seccomp: bool

    @classmethod
    def detect(cls) -> "Layers":
        if not _LINUX:
            return cls(0, False)
        version = _call(libc.syscall, _LANDLOCK_CREATE, 0, 0, 1)
        known = syscalls.native() is not None
        return cls(max(version, 0), known and _call(libc.prctl, _PR_GET_SECCOMP, 0, 0, 0, 0) >= 0)

    def protections(self) -> dict[str, str | None]:
        """What enforces each protection; None where only the checks inside Python stand in the way."""
        calls = "seccomp" if self.seccomp else None
        landlock = f"Landlock ABI {self.landlock}" if self.landlock else None
        return {
            "reading files": landlock or calls,
            "changing files": calls or (landlock if self.landlock >= 3 else None),
            "network": calls,
            "subprocesses and signals": calls,
            "memory": "RLIMIT_AS" if _LINUX else None,
            "work": "fuel, CPU and wall limits",
        }

    def warning(self) -> str | None:
        protections = self.protections()
        missing = [name for name, layer in protections.items() if not layer]
        held = [name for name, layer in protections.items() if layer]
        if not missing:
            return None
        return (
            f"The sandbox is weaker on this machine. It enforces limits on: {', '.join(held)}. Only checks"
            f" inside Python, which a hostile program can evade, cover: {', '.join(missing)}."
        )


def _for_c(arguments: Iterable[Any]) -> list[Any]:
    return [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]


def _call(function: Any, *arguments: Any) -> int:
    return int(function(*_for_c(arguments)))


def _last_error() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def checked(function: Any, *arguments: Any) -> int:
    result = _call(function, *arguments)
    if result < 0:
        raise _last_error()
    return result


_KILL_WITH_PARENT = _for_c([_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0])


def die_with_parent(parent: int) -> None:
    """Have the kernel kill this process when `parent` ends, however it ends."""
    if _LINUX and libc.prctl(*_KILL_WITH_PARENT) < 0:
        raise _last_error()
    if os.getppid() != parent:
        os._exit(1)


class Restriction:
    """Resource limits, a Landlock ruleset and a seccomp filter, made ready so that applying them is cheap."""

    def __init__(self, limits: Mapping[int, int], rules: int | None, code: bytes | None) -> None:
        self._limits = [(kind, (limit, limit)) for kind, limit in limits.items()]
        calls: list[tuple[Any, ...]] = [(libc.prctl, _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)] if _LINUX else []
        if rules is not None:
            calls += [(libc.syscall, _LANDLOCK_RESTRICT, rules, 0), (libc.close, rules)]
        if code is not None:
            self._code = ctypes.create_string_buffer(code)
            program = struct.pack("HP", len(code) // 8, ctypes.addressof(self._code))
            calls.append((libc.prctl, _PR_SET_SECCOMP, 2, program, 0, 0))
        self._calls = [(function, tuple(_for_c(arguments))) for function, *arguments in calls]

    def apply(self) -> None:
        """To this process, for good."""
        for kind, limit in self._limits:
            try:  # noqa: SIM105  # `suppress` would cost a fresh fork several pages
                resource.setrlimit(kind, limit)
            except ValueError:  # the limit in force is tighter already
                pass
        for function, arguments in self._calls:
            if function(*arguments) < 0:
                raise _last_error()


class Jail:
    def __init__(self, layers: Layers, readable: Iterable[str], memory_mb: int) -> None:
        self._audited = not layers.seccomp
        self._readable = tuple(os.path.realpath(path) for path in readable)
        grants = [(path, READING) for path in self._readable]
        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: 0, resource.RLIMIT_NPROC: 0}
        if _LINUX:
            held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            limits[resource.RLIMIT_AS] = held + memory_mb * 2**20
        self._restriction = Restriction(
            limits,
            ruleset(layers.landlock, grants) if layers.landlock else None,
            _filter(may_read=bool(layers.landlock)) if layers.seccomp else None,
        )

    def enter(self) -> None:
        """Confine this process for good. A layer that was detected and then fails raises."""
        self._restriction.apply()
        if self._audited:
            sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Stops accidents where seccomp is missing. It cannot stop an attack."""
        if event == "open" and not isinstance(arguments[0], int):
            path = Path(os.path.realpath(os.fsdecode(arguments[0])))
            refused = arguments[2] & _WRITING or not any(map(path.is_relative_to, self._readable))
        else:
            family = event.partition(".")[0]
            refused = family in ("os", "socket", "subprocess", "shutil") and event not in (
                "os.listdir",
                "os.scandir",
                "os.putenv",
            )
        if refused:
            raise PermissionError(errno.EPERM, f"{event} is not allowed in the sandbox")


def file_rights(version: int) -> int:
    """Every right over files that this version of Landlock knows."""
    return (1 << (13 + (version >= 2) + (version >= 3) + (version >= 5) + (version >= 9))) - 1


def ruleset(version: int, grants: Iterable[tuple[str | Path, int]], *, network: bool = False) -> int:
    """Handle every right that this kernel knows, and grant only the given ones below each path."""
    tcp = 3 if version >= 4 and not network else 0
    scopes = 3 if version >= 6 else 0  # signals and abstract sockets
    attributes = struct.pack("QQQ", file_rights(version), tcp, scopes)
    rules = checked(libc.syscall, _LANDLOCK_CREATE, attributes, len(attributes), 0)
    for path, rights in grants:
        try:
            fd = os.open(path, os.O_PATH)
        except OSError:
            continue
        kept = rights if stat.S_ISDIR(os.fstat(fd).st_mode) else rights & _RIGHTS_OF_FILES
        checked(libc.syscall, _LANDLOCK_ADD_RULE, rules, 1, struct.pack("=Qi", kept, fd), 0)
        os.close(fd)
    return rules


def _filter(may_read: bool) -> bytes:
    """Without Landlock to say which files may be read, none may be opened."""
    rules = {name: [ALLOW] for name in seccomp.HARMLESS}
    # fcntl may query flags, but not, say, direct signals at another process.
    rules["fcntl"] = [argument(1), (GREATER, 1, 0, 3), ALLOW]
    if may_read:
        rules["openat"] = [argument(2), (ANY_BIT, 1, 0, _WRITING), ALLOW]
    return seccomp.assemble(rules)
