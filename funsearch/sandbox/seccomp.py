"""Assembling seccomp filters, in classic BPF."""

import errno
import struct
from collections.abc import Mapping, Sequence

from funsearch.sandbox.syscalls import Architecture, native

Instruction = tuple[int, int, int, int]  # the operation, steps to skip if true and if false, the operand
Rule = Sequence[Instruction]  # decides one system call; if it ends without a verdict, the call is refused

EQUAL, GREATER, ANY_BIT, MASK = 0x15, 0x25, 0x45, 0x54
_LOAD, _JUMP, _GIVE = 0x20, 0x05, 0x06

# Any candidate's calls. None starts, signals or connects to anything, or changes a file.
HARMLESS = """
    read write close stat fstat lstat lseek mmap mprotect munmap brk rt_sigaction rt_sigprocmask
    rt_sigreturn pread64 readv writev sched_yield mremap madvise getpid exit uname getcwd readlink
    readlinkat gettimeofday sysinfo getuid getgid geteuid getegid sigaltstack gettid futex
    sched_getaffinity getdents64 clock_gettime clock_getres exit_group newfstatat getrandom statx
""".split()  # noqa: SIM905


def fail(number: int) -> Instruction:
    """The call is not made, and sets this `errno`. With 0 it seems to succeed."""
    return _GIVE, 0, 0, 0x00050000 | number


def argument(position: int) -> Instruction:
    """Loads its lower half."""
    return _LOAD, 0, 0, 16 + 8 * position


ALLOW, REFUSE = (_GIVE, 0, 0, 0x7FFF0000), fail(errno.EPERM)
NOTIFY = (_GIVE, 0, 0, 0x7FC00000)  # the call waits for the process that listens to the filter


def assemble(
    rules: Mapping[str, Rule], architecture: Architecture | None = None, otherwise: Instruction = REFUSE
) -> bytes:
    """A filter that refuses all but one architecture, by default ours. Other calls get `otherwise`."""
    architecture = architecture or native()
    assert architecture is not None
    numbered = {architecture.numbers[name]: rule for name, rule in rules.items()}
    known = sorted((number, rule) for number, rule in numbered.items() if number is not None)
    code = [
        (_LOAD, 0, 0, 4),
        (EQUAL, 1, 0, architecture.audit),
        REFUSE,
        (_LOAD, 0, 0, 0),
        *_lookup(known, otherwise),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in code)


def _lookup(rules: Sequence[tuple[int, Rule]], otherwise: Instruction) -> list[Instruction]:
    """A binary search: to install a filter, the kernel runs it once for every call that exists."""
    if len(rules) > 6:
        half = len(rules) // 2
        lower = _lookup(rules[:half], otherwise)
        return [
            (GREATER, 0, 1, rules[half - 1][0]),
            (_JUMP, 0, 0, len(lower)),
            *lower,
            *_lookup(rules[half:], otherwise),
        ]
    code: list[Instruction] = []
    for number, rule in rules:
        closed = rule if rule[0][0] == _GIVE else [*rule, REFUSE]
        code += [(EQUAL, 0, len(closed), number), *closed]
    return [*code, otherwise]
