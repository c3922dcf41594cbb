"""Noticing what the confinement refuses the seed's evaluation, in any language and even if it is caught.

The seccomp filter holds each call that names a path until the listener here has looked at it. The call then
goes on, to be judged by the kernel as ever: nothing is allowed or refused on the strength of that look.
The calls that the filter does not allow come here too, and fail as they otherwise do.
"""

# Unlike those of `Path`, the tests of `os.path` do not raise where a folder is closed to us.
# ruff: noqa: PTH110, PTH112, PTH117, PTH118, PTH119, PTH120

import contextlib
import ctypes
import errno
import fcntl
import fnmatch
import json
import os
import platform
import re
import select
import socket
import struct
from pathlib import Path

from funsearch.sandbox import seccomp, syscalls
from funsearch.sandbox.foreign import calls
from funsearch.sandbox.foreign.confinement import GPU_DEVICES, Reach
from funsearch.sandbox.foreign.scratch import Scratch
from funsearch.sandbox.kernel import checked, libc

# Which argument of each call is its path. Where that is the second, the first is the folder to start from.
_OPENING = {"open": 0, "openat": 1, "execve": 0}
_CREATING = {"creat": 0, "mkdir": 0, "mkdirat": 1}
_LOOKING = {"stat": 0, "lstat": 0, "access": 0, "newfstatat": 1, "statx": 1, "faccessat": 1, "faccessat2": 1}
_PATH_ARGUMENT = _OPENING | _CREATING | _LOOKING
_SET_FILTER, _NEW_LISTENER, _CONTINUE, _AT_CWD = 1, 8, 1, -100
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_REQUEST, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# What runtimes and build tools try as a matter of course, and do without.
_ROUTINE = re.compile(
    r"^/(proc|sys|dev|run|var/run|var/cache)(/|$)"
    r"|/(__pycache__|\.git\w*|gitconfig|hsperfdata_\w+|\.(package|global)-cache[\w-]*)(/|$)"
)
_MOST_NOTED = 1000


def can_listen() -> bool:
    """Letting a held call go on came with Linux 5.5."""
    return tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (5, 5)


def install_listened(rules: calls.Rules, channel: socket.socket) -> bool:
    """Install the filter and send its listener through `channel`. False if the kernel refuses."""
    architecture = syscalls.native()
    assert architecture is not None
    code = seccomp.assemble(calls.watching(rules, list(_PATH_ARGUMENT)), otherwise=seccomp.NOTIFY)
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    try:
        fd = checked(libc.syscall, architecture.numbers["seccomp"], _SET_FILTER, _NEW_LISTENER, program)
    except OSError:  # as under another listener, which WSL and some containers have
        return False
    socket.send_fds(channel, [b"l"], [fd])
    os.close(fd)
    return True


class Listener:
    """Writes a line of JSON, `[kind, path]`, to `log` for each finding. See `notices` for the kinds.

    Make it before the namespaces are entered, which hide /proc and make `log` read-only.
    """

    def __init__(self, scratch: Scratch, reach: Reach | None, user_home: Path, log: Path) -> None:
        """`reach` is None where nothing limits reading."""
        self._scratch, self._user_home = scratch, user_home
        self._readable = {os.path.realpath(each) for each in reach.readable} if reach else None
        self._listable = {os.path.realpath(each) for each in reach.listable} if reach else set()
        self._program = {str(scratch.of_candidate(path)): path for path in scratch.task.files}
        self._proc, self._log = os.open("/proc", os.O_RDONLY), os.open(log, os.O_WRONLY | os.O_APPEND)
        architecture = syscalls.native()
        self._names = {number: name for name, number in architecture.numbers.items()} if architecture else {}
        self._noted: set[tuple[str, str]] = set()
        self._looking_up: set[int] = set()  # processes whose C library is looking up a user or a host

    def listen(self, channel: socket.socket, leader: int) -> None:
        """Answer the filter's calls until `leader` has ended, and reap it."""
        fds = socket.recv_fds(channel, 1, 1)[1]
        poll = select.poll()
        for fd in fds:
            poll.register(fd, select.POLLIN)
        while not os.waitpid(leader, os.WNOHANG)[0]:
            for fd, events in poll.poll(20):
                with contextlib.suppress(OSError):  # the caller was interrupted, or has died
                    if events & select.POLLIN:
                        self._answer(fd)

    def _answer(self, fd: int) -> None:
        request = bytearray(_REQUEST.size)
        fcntl.ioctl(fd, _RECEIVE, request)
        id, pid, _, number, _, _, *arguments = _REQUEST.unpack(request)
        name, answer = self._names.get(number, f"number {number}"), _ANSWER.pack(id, 0, -errno.EPERM, 0)
        if name in _PATH_ARGUMENT:
            with contextlib.suppress(OSError, OverflowError):
                self._examine(pid, name, arguments)
            answer = _ANSWER.pack(id, 0, 0, _CONTINUE)
        elif name != "socket":
            self._note("call", name)
        elif self._wants_network(pid, *arguments[:2]):
            self._note("network", "")
        fcntl.ioctl(fd, _SEND, bytearray(answer))

    def _wants_network(self, pid: int, family: int, kind: int) -> bool:
        """Libraries make a socket for IPv6 only to see whether it exists, and Java one for IPv4 as well."""
        with contextlib.suppress(OSError):
            program = os.path.basename(os.readlink(f"{pid}/exe", dir_fd=self._proc))
            if program.startswith("java") and kind == socket.SOCK_STREAM:
                return False
        return family == socket.AF_INET

    def _examine(self, pid: int, name: str, arguments: list[int]) -> None:
        position = _PATH_ARGUMENT[name]
        path = self._path(pid, arguments[position], arguments[0] if position else _AT_CWD)
        self._note("heard", "")
        flags = arguments[position + 1] if name in ("open", "openat") else 0
        if path == "/etc/nsswitch.conf":
            self._looking_up.add(pid)
        if name in _LOOKING or flags & os.O_PATH:
            self._examine_missing(path)
        elif any(fnmatch.fnmatch(path, f"/dev/{each}*") for each in GPU_DEVICES):
            if os.path.exists(path) and not self._scratch.task.access.gpu:
                self._note("gpu", path)
        elif not (_ROUTINE.search(path) or (pid in self._looking_up and path.startswith("/etc/"))):
            self._examine_use(os.path.realpath(path), name in _CREATING or bool(flags & _WRITING))

    def _path(self, pid: int, address: int, start: int) -> str:
        memory = os.open(f"{pid}/mem", os.O_RDONLY, dir_fd=self._proc)
        try:
            path = os.fsdecode(os.pread(memory, 4096, address).partition(b"\0")[0])
        finally:
            os.close(memory)
        if not os.path.isabs(path):
            start = ctypes.c_int(start).value
            link = f"{pid}/cwd" if start == _AT_CWD else f"{pid}/fd/{start}"
            path = os.path.join(os.readlink(link, dir_fd=self._proc), path)
        return os.path.normpath(path)

    def _examine_use(self, path: str, writes: bool) -> None:
        if path.startswith(f"{self._scratch.root}/") or path == str(self._scratch.root):
            if path in self._program:
                self._note("used", str(self._program[path]))
            if not writes:
                self._examine_missing(path)
        elif writes:
            if not os.path.isdir(path) and os.path.isdir(os.path.dirname(path)) and not _ROUTINE.search(path):
                self._note("write", path)
        elif self._readable is not None and os.path.exists(path) and not _ROUTINE.search(path):
            above = {path, *map(str, Path(path).parents)}
            is_listed = os.path.isdir(path) and not above.isdisjoint(self._listable)
            is_on_the_way = self._scratch.root.is_relative_to(path)
            if above.isdisjoint(self._readable) and not (is_listed or is_on_the_way):
                self._note("original" if Path(path) in self._scratch.task.files else "read", path)

    def _examine_missing(self, path: str) -> None:
        """What the scratch folder lacks, though the place that it stands for has it."""
        scratch, original = self._scratch, None
        for tree in (scratch.likeness(Path("/")), scratch.of_candidate(Path("/"))):
            if path.startswith(f"{tree}/"):
                original = path.removeprefix(str(tree))
        if path.startswith(f"{scratch.home}/") and not path.startswith(f"{scratch.home}/."):
            original = f"{self._user_home}{path.removeprefix(str(scratch.home))}"
        if original and not os.path.lexists(path) and os.path.exists(original):
            is_build = os.path.exists(f"{original}/CACHEDIR.TAG") or os.path.exists(
                f"{original}/CMakeCache.txt"
            )
            if not (is_build or _ROUTINE.search(original)):
                self._note("read", original)

    def _note(self, kind: str, path: str) -> None:
        if (kind, path) not in self._noted and len(self._noted) < _MOST_NOTED:
            self._noted.add((kind, path))
            os.write(self._log, json.dumps([kind, path]).encode() + b"\n")
