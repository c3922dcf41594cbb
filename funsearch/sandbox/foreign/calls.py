"""The system calls that another tool's evaluator may make. Landlock decides which paths they may touch."""

import errno
import os
import socket

from funsearch.sandbox import kernel, seccomp
from funsearch.sandbox.seccomp import ALLOW, ANY_BIT, EQUAL, MASK, NOTIFY, Instruction, argument, fail
from funsearch.spec.kinds import Access

_ALLOWED = """
    poll pwrite64 access pipe select msync mincore dup dup2 pause nanosleep getitimer alarm setitimer sendfile
    sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg shutdown getsockname getpeername setsockopt getsockopt
    fork vfork execve wait4 flock fsync fdatasync ftruncate fallocate getdents chdir fchdir rename mkdir rmdir
    creat link unlink symlink umask getrlimit getrusage times getppid getpgrp getgroups getresuid getresgid
    getpgid getsid rt_sigpending rt_sigtimedwait rt_sigsuspend statfs fstatfs getpriority sched_getparam
    sched_getscheduler sched_get_priority_max sched_get_priority_min prctl arch_prctl setrlimit getxattr
    lgetxattr fgetxattr listxattr llistxattr flistxattr time epoll_create set_tid_address restart_syscall
    fadvise64 timer_create timer_settime timer_gettime timer_delete clock_nanosleep epoll_wait epoll_ctl mbind
    get_mempolicy waitid mkdirat unlinkat renameat linkat symlinkat faccessat pselect6 ppoll
    set_robust_list splice epoll_pwait epoll_pwait2 timerfd_create timerfd_settime timerfd_gettime eventfd
    eventfd2 epoll_create1 dup3 pipe2 preadv pwritev getcpu renameat2 execveat membarrier copy_file_range rseq
    close_range faccessat2 capget signalfd4 mknod mknodat preadv2 pwritev2
""".split()  # noqa: SIM905
# `make` resets its ids for each command. Without capabilities, a process can only keep those that it has.
_IDS = ("setuid", "setgid", "setreuid", "setregid", "setresuid", "setresgid")
_SIGNALLING = ("kill", "tkill", "tgkill")
_CONNECTING = ("connect", "accept", "bind", "listen", "accept4")
_FOR_GPUS = ("ioctl", "memfd_create", "mlock", "munlock", "set_mempolicy")
# Harmless within namespaces, where the rest of the disk is read-only and no process can get away.
# Without them these only seem to succeed, so that copying a file or starting a session still works.
_PRETENDED = (
    "chmod", "fchmod", "fchmodat", "chown", "fchown", "lchown", "fchownat", "utime", "utimes", "utimensat",
    "setpgid", "setsid",
)  # fmt: skip
_UNKNOWN = ("clone3", "openat2", "pidfd_open", "fchmodat2")  # libraries then fall back
_FCNTL_COMMANDS = (0, 1, 2, 3, 4, 5, 6, 7, 1030, 1031, 1032)  # copies, flags, locks and pipe sizes
_ANY_NAMESPACE = 0x7E020000
_REACH_SOCKET = 1 << 16  # a right of Landlock's

Rules = dict[str, list[Instruction]]


def may_signal(namespaces: bool, landlock: int) -> bool:
    """Only where another layer keeps signals among the evaluation's own processes."""
    return namespaces or landlock >= 6


def may_serve(landlock: int) -> bool:
    """Unix sockets, which `multiprocessing.Manager` needs: only where Landlock keeps them from the host's."""
    return bool(kernel.file_rights(landlock) & _REACH_SOCKET)


def rules_for(namespaces: bool, landlock: int, access: Access) -> Rules:
    rules: Rules = {name: [ALLOW] for name in (*seccomp.HARMLESS, *_ALLOWED, *_IDS)}
    rules |= {name: [ALLOW] for name in _SIGNALLING if may_signal(namespaces, landlock)}
    rules |= {name: [ALLOW if namespaces else fail(0)] for name in _PRETENDED}
    rules |= {name: [fail(errno.ENOSYS)] for name in _UNKNOWN}
    for name, flags in (("open", 1), ("openat", 2)):  # early Landlock lets a reader truncate
        mode = (MASK, 0, 0, os.O_ACCMODE | os.O_TRUNC)
        rules[name] = [argument(flags), mode, (EQUAL, 1, 0, os.O_TRUNC), ALLOW]
    for name in ("sched_setaffinity", "prlimit64"):  # of itself only
        rules[name] = _one_of(0, [0])
    rules["clone"] = [argument(0), (ANY_BIT, 1, 0, _ANY_NAMESPACE), ALLOW]
    rules["fcntl"] = _one_of(1, list(_FCNTL_COMMANDS))
    rules["ioctl"] = [argument(1), (MASK, 0, 0, 0xFFFFFF00), (EQUAL, 0, 1, 0x5400), ALLOW, fail(errno.ENOTTY)]
    rules |= {name: [ALLOW] for name in _FOR_GPUS if access.gpu}
    return rules | _sockets(landlock, access)


def _sockets(landlock: int, access: Access) -> Rules:
    families: list[int] = [socket.AF_INET, socket.AF_INET6] if access.network else []
    if may_serve(landlock) or access.gpu:  # NVIDIA's driver does not start without one
        families.append(socket.AF_UNIX)
    rules: Rules = {name: [ALLOW] for name in _CONNECTING if families}
    rules["socket"] = _one_of(0, families)
    # A pair of stream sockets is a pipe. A datagram socket could still be aimed at an address.
    kinds = [(EQUAL, 1, 0, socket.SOCK_STREAM), (EQUAL, 0, 1, socket.SOCK_SEQPACKET)]
    rules["socketpair"] = [argument(1), (MASK, 0, 0, 0xF), *kinds, ALLOW]
    return rules


def _one_of(position: int, values: list[int]) -> list[Instruction]:
    return [argument(position), *(each for value in values for each in ((EQUAL, 0, 1, value), ALLOW))]


def watching(rules: Rules, names: list[str]) -> Rules:
    """The same rules, but a listener hears of these calls where they are allowed, and of refused sockets.

    The listener must let the former go on, and fail the latter.
    """
    heard = {name: [NOTIFY if each == ALLOW else each for each in rules[name]] for name in names}
    return rules | heard | {"socket": [*rules["socket"], NOTIFY]}
