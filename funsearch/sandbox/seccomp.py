"""Assembling seccomp filters, in classic BPF for x86-64."""

import errno
import struct
from collections.abc import Mapping, Sequence

Instruction = tuple[int, int, int, int]  # the operation, steps to skip if true and if false, the operand
Rule = Sequence[Instruction]  # decides one system call; if it ends without a verdict, the call is refused

EQUAL, GREATER, ANY_BIT, MASK = 0x15, 0x25, 0x45, 0x54
_LOAD, _JUMP, _GIVE = 0x20, 0x05, 0x06
_X86_64 = 0xC000003E

# Any candidate's calls. None starts, signals or connects to anything, or changes a file.
HARMLESS = {
    "read": 0, "write": 1, "close": 3, "stat": 4, "fstat": 5, "lstat": 6, "lseek": 8, "mmap": 9,
    "mprotect": 10, "munmap": 11, "brk": 12, "rt_sigaction": 13, "rt_sigprocmask": 14, "rt_sigreturn": 15,
    "pread64": 17, "readv": 19, "writev": 20, "sched_yield": 24, "mremap": 25, "madvise": 28, "getpid": 39,
    "exit": 60, "uname": 63, "getcwd": 79, "readlink": 89, "gettimeofday": 96, "sysinfo": 99, "getuid": 102,
    "getgid": 104, "geteuid": 107, "getegid": 108, "sigaltstack": 131, "gettid": 186, "futex": 202,
    "sched_getaffinity": 204, "getdents64": 217, "clock_gettime": 228, "clock_getres": 229,
    "exit_group": 231, "newfstatat": 262, "getrandom": 318, "statx": 332,
}  # fmt: skip
FCNTL, OPENAT = 72, 257


def fail(number: int) -> Instruction:
    """The call is not made, and sets this `errno`. With 0 it seems to succeed."""
    return _GIVE, 0, 0, 0x00050000 | number


def argument(position: int) -> Instruction:
    """Loads its lower half."""
    return _LOAD, 0, 0, 16 + 8 * position


ALLOW, REFUSE = (_GIVE, 0, 0, 0x7FFF0000), fail(errno.EPERM)


def assemble(rules: Mapping[int, Rule]) -> bytes:
    """A filter that refuses other architectures, and every call without a rule."""
    code = [
        (_LOAD, 0, 0, 4),
        (EQUAL, 1, 0, _X86_64),
        REFUSE,
        (_LOAD, 0, 0, 0),
        *_lookup(sorted(rules.items())),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in code)


def _lookup(rules: Sequence[tuple[int, Rule]]) -> list[Instruction]:
    """A binary search: to install a filter, the kernel runs it once for every call that exists."""
    if len(rules) > 6:
        half = len(rules) // 2
        lower = _lookup(rules[:half])
        return [
            (GREATER, 0, 1, rules[half - 1][0]),
            (_JUMP, 0, 0, len(lower)),
            *lower,
            *_lookup(rules[half:]),
        ]
    code: list[Instruction] = []
    for number, rule in rules:
        closed = rule if rule[0][0] == _GIVE else [*rule, REFUSE]
        code += [(EQUAL, 0, len(closed), number), *closed]
    return [*code, REFUSE]
