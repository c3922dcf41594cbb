"""A boundary for code that needs files, threads and processes: namespaces, Landlock and seccomp.

Namespaces are used where the kernel offers them. The other two layers hold without.
"""

import errno
import math
import os
import re
import resource
import signal
import struct
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from funsearch.sandbox import kernel
from funsearch.sandbox.kernel import Layers, checked, libc
from funsearch.spec.kinds import ForeignTask

SCRATCH_MB = 512
SCRATCH_FILES = 50_000
GPU_DEVICES = ("nvidia*", "dri", "kfd", "dxg")  # in /dev: NVIDIA's, Intel's and AMD's, and those of WSL

_LINUX = sys.platform == "linux"
_NEW_USER, _NEW_MOUNTS, _NEW_PIDS, _NEW_IPC = 0x10000000, 0x20000, 0x20000000, 0x8000000
_BIND, _RECURSIVE, _PRIVATE, _READ_ONLY, _INERT, _REMOUNT = 0x1000, 0x4000, 0x40000, 0x1, 0xE, 0x20
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE = 442, -100, 0x8000  # the call's number is the same everywhere
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_EXECUTE, _WRITE_FILE, _TRUNCATE, _MAKE_DEVICES = 1, 1 << 1, 1 << 14, 1 << 6 | 1 << 11  # Landlock's rights


@dataclass(frozen=True)
class Reach:
    """What an evaluation may see outside its scratch folder."""

    readable: tuple[Path, ...] = ()  # and runnable, with all below
    listable: tuple[Path, ...] = ()  # only the names below these

    def __or__(self, other: "Reach") -> "Reach":
        return Reach((*self.readable, *other.readable), (*self.listable, *other.listable))


def adopt_orphans() -> None:
    if _LINUX:
        checked(libc.prctl, _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def why_no_namespaces(folder: Path) -> str:
    """Empty if they work. Tried in a child, since containers and security modules refuse various steps."""
    if not _LINUX:
        return "only Linux has them"
    if (child := os.fork()) == 0:
        code = errno.EINVAL
        try:
            enter_namespaces(folder)
            code = 0
        except OSError as error:
            code = error.errno or code
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code in (errno.EPERM, errno.EACCES) or code < 0:
        return "a container, AppArmor or a setting of the kernel forbids them"
    if code == errno.ENOSPC:
        return "the kernel's user.max_user_namespaces allows no more"
    return os.strerror(code) if code else ""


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
    try:
        checked(libc.syscall, _MOUNT_SETATTR, _AT_CWD, b"/", _AT_RECURSIVE, attributes, len(attributes))
    except OSError:  # Linux before 5.12 lacks that call
        _remount_each_read_only()
    size = f"size={SCRATCH_MB}m,nr_inodes={SCRATCH_FILES},mode=700".encode()
    checked(libc.mount, b"tmpfs", bytes(scratch), b"tmpfs", 0, size)
    (scratch / "shm").mkdir()
    if Path("/dev/shm").is_dir() and not scratch.is_relative_to("/dev/shm"):  # process pools lock there
        checked(libc.mount, bytes(scratch / "shm"), b"/dev/shm", None, _BIND, None)


def _remount_each_read_only() -> None:
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        place = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), line.split(b" ")[4])
        try:
            _remount_read_only(place)
        except OSError as error:
            # A mount that we cannot reach, or that lies under another, is out of an evaluation's reach too.
            if error.errno not in (errno.EACCES, errno.ENOENT, errno.EINVAL) or place == b"/":
                raise


def _remount_read_only(place: bytes) -> None:
    kept = os.statvfs(place).f_flag & _INERT  # a namespace may not drop these flags
    checked(libc.mount, None, place, None, _REMOUNT | _BIND | _READ_ONLY | kept, None)


def confine(task: ForeignTask, layers: Layers, namespaces: bool, scratch: Path, reach: Reach) -> None:
    """Confine this process, and all that it starts, for good. Only the seccomp filter is left to add."""
    writing = kernel.file_rights(layers.landlock) & ~_MAKE_DEVICES
    grants = [(path, kernel.READING | _EXECUTE) for path in reach.readable]
    grants += [(path, kernel.LISTING) for path in reach.listable]
    grants += [(path, writing) for path in (scratch, scratch / "shm", Path("/dev/null"))]
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: SCRATCH_MB * 2**20,
        resource.RLIMIT_CPU: math.ceil(task.seconds) * 4 * (os.cpu_count() or 1),  # should the server be lost
    }
    if _LINUX:
        held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        limits[resource.RLIMIT_DATA] = held + task.memory_mb * 2**20
        checked(libc.prctl, _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if namespaces and _mount_own_proc(writable=task.access.gpu):
        grants.append((Path("/proc"), kernel.READING))  # now it shows only this tree
    if task.access.gpu:
        grants += _for_gpus(writing)
    if _LINUX:
        checked(libc.capset, struct.pack("Ii", 0x20080522, 0), bytes(24))
    rules = kernel.ruleset(layers.landlock, grants, network=task.access.network) if layers.landlock else None
    kernel.Restriction(limits, rules, None).apply()


def _mount_own_proc(writable: bool) -> bool:
    """False if a container refuses it. Only the processes' own folders are ever `writable`."""
    try:
        checked(libc.mount, b"proc", b"/proc", b"proc", _INERT if writable else _INERT | _READ_ONLY, None)
    except OSError:
        return False
    for path in Path("/proc").iterdir() if writable else ():
        if not (path.name.isdigit() or path.is_symlink()):
            checked(libc.mount, bytes(path), bytes(path), None, _BIND, None)
            _remount_read_only(bytes(path))
    return True


def _for_gpus(writing: int) -> Iterable[tuple[Path, int]]:
    for pattern in GPU_DEVICES:
        yield from ((path, writing) for path in Path("/dev").glob(pattern))
    yield from ((Path(path), kernel.READING) for path in ("/sys", "/proc", "/etc/OpenCL", "/etc/vulkan"))
    # CUDA names its threads through /proc, and fails if it cannot. That must not expose kernel settings.
    if not os.access("/proc/sys/kernel/core_pattern", os.W_OK):
        yield Path("/proc"), writing & (_WRITE_FILE | _TRUNCATE)
