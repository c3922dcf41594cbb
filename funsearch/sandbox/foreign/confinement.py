"""A boundary for code that needs files, threads and processes: namespaces, Landlock and seccomp.

Namespaces are used where the kernel offers them. The other two layers hold without.
"""

import contextlib
import errno
import math
import os
import resource
import signal
import socket
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

from funsearch.sandbox import kernel, seccomp
from funsearch.sandbox.kernel import Layers, checked, libc
from funsearch.sandbox.seccomp import ALLOW, ANY_BIT, EQUAL, MASK, argument, fail

SCRATCH_MB = 512
SCRATCH_FILES = 50_000

_LINUX = sys.platform == "linux"
_NEW_USER, _NEW_MOUNTS, _NEW_PIDS, _NEW_IPC = 0x10000000, 0x20000, 0x20000000, 0x8000000
_ANY_NAMESPACE = 0x7E020000
_BIND, _RECURSIVE, _PRIVATE, _READ_ONLY, _INERT = 0x1000, 0x4000, 0x40000, 0x1, 0xE
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE = 442, -100, 0x8000
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_EXECUTE, _MAKE_DEVICES, _REACH_SOCKET = 1, 1 << 6 | 1 << 11, 1 << 16  # Landlock's rights

# x86-64 numbers, beyond those that any candidate has. Landlock decides which paths they may touch.
_ALLOWED = {
    "poll": 7, "pwrite64": 18, "access": 21, "pipe": 22, "select": 23, "msync": 26, "mincore": 27, "dup": 32,
    "dup2": 33, "pause": 34, "nanosleep": 35, "getitimer": 36, "alarm": 37, "setitimer": 38, "sendfile": 40,
    "sendto": 44, "recvfrom": 45, "sendmsg": 46, "recvmsg": 47, "shutdown": 48, "getsockname": 51,
    "getpeername": 52, "setsockopt": 54, "getsockopt": 55, "fork": 57, "vfork": 58, "execve": 59, "wait4": 61,
    "flock": 73, "fsync": 74, "fdatasync": 75, "ftruncate": 77, "getdents": 78, "chdir": 80, "fchdir": 81,
    "rename": 82, "mkdir": 83, "rmdir": 84, "creat": 85, "link": 86, "unlink": 87, "symlink": 88, "umask": 95,
    "getrlimit": 97, "getrusage": 98, "times": 100, "getppid": 110, "getpgrp": 111, "getgroups": 115,
    "getresuid": 118, "getresgid": 120, "getpgid": 121, "getsid": 124, "rt_sigpending": 127,
    "rt_sigtimedwait": 128, "rt_sigsuspend": 130, "statfs": 137, "fstatfs": 138, "getpriority": 140,
    "sched_getparam": 143, "sched_getscheduler": 145, "sched_get_priority_max": 146,
    "sched_get_priority_min": 147, "prctl": 157, "arch_prctl": 158, "setrlimit": 160, "getxattr": 191,
    "lgetxattr": 192, "fgetxattr": 193, "listxattr": 194, "llistxattr": 195, "flistxattr": 196, "time": 201,
    "epoll_create": 213, "set_tid_address": 218, "restart_syscall": 219, "fadvise64": 221,
    "timer_create": 222, "timer_settime": 223, "timer_gettime": 224, "timer_delete": 226,
    "clock_nanosleep": 230, "epoll_wait": 232, "epoll_ctl": 233, "mbind": 237, "get_mempolicy": 239,
    "waitid": 247, "mkdirat": 258, "unlinkat": 263, "renameat": 264, "linkat": 265, "symlinkat": 266,
    "readlinkat": 267, "faccessat": 269, "pselect6": 270, "ppoll": 271, "set_robust_list": 273,
    "epoll_pwait": 281, "timerfd_create": 283, "timerfd_settime": 286, "eventfd2": 290, "epoll_create1": 291,
    "dup3": 292, "pipe2": 293, "preadv": 295, "pwritev": 296, "getcpu": 309, "renameat2": 316,
    "execveat": 322, "membarrier": 324, "copy_file_range": 326, "rseq": 334, "close_range": 436,
    "faccessat2": 439,
}  # fmt: skip
_SIGNALLING = {"kill": 62, "tkill": 200, "tgkill": 234}
_SERVING = {"connect": 42, "accept": 43, "bind": 49, "listen": 50, "accept4": 288}
# Harmless within namespaces, where the rest of the disk is read-only and no process can get away.
# Without them these only seem to succeed, so that copying a file or starting a session still works.
_PRETENDED = {
    "chmod": 90, "fchmod": 91, "utime": 132, "utimes": 235, "fchmodat": 268, "utimensat": 280,
    "setpgid": 109, "setsid": 112,
}  # fmt: skip
_OPEN, _IOCTL, _SOCKET, _SOCKETPAIR, _CLONE, _SET_AFFINITY, _PRLIMIT = 2, 16, 41, 53, 56, 203, 302
_UNKNOWN = {"clone3": 435, "openat2": 437, "pidfd_open": 434, "fchmodat2": 452}  # libraries then fall back
_FCNTL_COMMANDS = (0, 1, 2, 3, 4, 5, 6, 7, 1030, 1031, 1032)  # copies, flags, locks and pipe sizes


def adopt_orphans() -> None:
    if _LINUX:
        checked(libc.prctl, _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def has_namespaces(folder: Path) -> bool:
    """Tried in a child, since containers and security modules refuse them at various steps."""
    if not _LINUX:
        return False
    if (child := os.fork()) == 0:
        try:
            enter_namespaces(folder)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def enter_namespaces(scratch: Path) -> None:
    """Make the disk read-only and `scratch` a small one in memory. The next child starts a process tree."""
    user, group = os.geteuid(), os.getegid()
    checked(libc.unshare, _NEW_USER | _NEW_MOUNTS | _NEW_PIDS | _NEW_IPC)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        Path("/proc/self", name).write_text(text)
    checked(libc.mount, None, b"/", None, _RECURSIVE | _PRIVATE, None)
    attributes = struct.pack("QQQQ", _READ_ONLY, 0, 0, 0)
    checked(libc.syscall, _MOUNT_SETATTR, _AT_CWD, b"/", _AT_RECURSIVE, attributes, len(attributes))
    size = f"size={SCRATCH_MB}m,nr_inodes={SCRATCH_FILES},mode=700".encode()
    checked(libc.mount, b"tmpfs", bytes(scratch), b"tmpfs", 0, size)
    (scratch / "shm").mkdir()
    if Path("/dev/shm").is_dir() and not scratch.is_relative_to("/dev/shm"):  # process pools lock there
        checked(libc.mount, bytes(scratch / "shm"), b"/dev/shm", None, _BIND, None)


def confine(
    layers: Layers, namespaces: bool, scratch: Path, readable: Iterable[Path], memory_mb: int, seconds: float
) -> None:
    """Confine this process, and all that it starts, for good."""
    grants = [(path, kernel.READING | _EXECUTE) for path in readable]
    writing = kernel.file_rights(layers.landlock) & ~_MAKE_DEVICES
    grants += [(scratch, writing), (Path("/dev/null"), writing), *[(scratch / "shm", writing)] * namespaces]
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: SCRATCH_MB * 2**20,
        resource.RLIMIT_CPU: math.ceil(seconds) * 4 * (os.cpu_count() or 1),  # should the server be lost
    }
    if _LINUX:
        held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        limits[resource.RLIMIT_DATA] = held + memory_mb * 2**20
        checked(libc.prctl, _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if namespaces:
        with contextlib.suppress(OSError):  # a container may refuse it
            checked(libc.mount, b"proc", b"/proc", b"proc", _READ_ONLY | _INERT, None)
            grants.append((Path("/proc"), kernel.READING))  # now it shows only this tree
    if _LINUX:
        checked(libc.capset, struct.pack("Ii", 0x20080522, 0), bytes(24))
    ruleset = kernel.ruleset(layers.landlock, grants) if layers.landlock else None
    code = _filter(namespaces, layers.landlock) if layers.seccomp else None
    kernel.Restriction(limits, ruleset, code).apply()


def _filter(namespaces: bool, landlock: int) -> bytes:
    """Signals and Unix sockets are allowed only where another layer keeps them among these processes."""
    may_signal, may_serve = namespaces or landlock >= 6, bool(kernel.file_rights(landlock) & _REACH_SOCKET)
    allowed = seccomp.HARMLESS | _ALLOWED | (_SIGNALLING if may_signal else {})
    rules = {number: [ALLOW] for number in (allowed | (_SERVING if may_serve else {})).values()}
    rules |= {number: [ALLOW if namespaces else fail(0)] for number in _PRETENDED.values()}
    rules |= {number: [fail(errno.ENOSYS)] for number in _UNKNOWN.values()}
    for number, flags in ((_OPEN, 1), (seccomp.OPENAT, 2)):  # early Landlock lets a reader truncate
        mode = (MASK, 0, 0, os.O_ACCMODE | os.O_TRUNC)
        rules[number] = [argument(flags), mode, (EQUAL, 1, 0, os.O_TRUNC), ALLOW]
    for number in (_SET_AFFINITY, _PRLIMIT):  # of itself only
        rules[number] = [argument(0), (EQUAL, 0, 1, 0), ALLOW]
    rules[_CLONE] = [argument(0), (ANY_BIT, 1, 0, _ANY_NAMESPACE), ALLOW]
    if may_serve:  # as multiprocessing.Manager does
        rules[_SOCKET] = [argument(0), (EQUAL, 0, 1, socket.AF_UNIX), ALLOW]
    # A pair of stream sockets is a pipe. A datagram socket could still be aimed at an address.
    rules[_SOCKETPAIR] = [argument(1), (MASK, 0, 0, 0xF), (EQUAL, 0, 1, 1), ALLOW]
    rules[_IOCTL] = [argument(1), (MASK, 0, 0, 0xFFFFFF00), (EQUAL, 0, 1, 0x5400), ALLOW, fail(errno.ENOTTY)]
    rules[seccomp.FCNTL] = [argument(1)]
    for command in _FCNTL_COMMANDS:
        rules[seccomp.FCNTL] += [(EQUAL, 0, 1, command), ALLOW]
    return seccomp.assemble(rules)
