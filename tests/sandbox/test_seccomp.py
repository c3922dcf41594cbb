"""Filters are run here as the kernel would run them, so that every call can be tried without being made."""

import errno
import os
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from funsearch.sandbox import kernel, seccomp, syscalls
from funsearch.sandbox.foreign import calls
from funsearch.sandbox.syscalls import ARCHITECTURES, Architecture
from funsearch.spec.kinds import Access

X86_64, I386, ARM_32, X32_BIT = 0xC000003E, 0x40000003, 0x40000028, 0x40000000
NUMBERED = Architecture(X86_64, {str(number): number for number in range(500)})
ALLOWED, REFUSED = 0x7FFF0000, 0x00050000 | errno.EPERM


def verdict(code, number, arguments=(0,) * 6, architecture=X86_64):
    data = struct.pack("IIQ6Q", number, architecture, 0, *arguments)
    program, place, held = list(struct.iter_unpack("HBBI", code)), 0, 0
    while True:
        operation, if_true, if_false, operand = program[place]
        place += 1
        if operation == 0x06:
            return operand
        if operation == 0x20:
            (held,) = struct.unpack_from("I", data, operand)
        elif operation == 0x54:
            held &= operand
        elif operation == 0x05:
            place += operand
        else:
            holds = {0x15: held == operand, 0x25: held > operand, 0x45: held & operand}[operation]
            place += if_true if holds else if_false


def test_each_call_meets_its_own_rule_however_many_there_are():
    dice = random.Random(0)
    for size in (0, 1, 6, 7, 45, 400):
        rules = {str(number): [seccomp.fail(number + 2)] for number in dice.sample(range(500), size)}
        code = seccomp.assemble(rules, NUMBERED)
        for number in range(510):
            assert verdict(code, number) == (0x00050002 + number if str(number) in rules else REFUSED)


def test_an_undecided_call_is_refused_and_its_argument_is_not_taken_for_another_call():
    code = seccomp.assemble(
        {"1": [seccomp.argument(0), (seccomp.EQUAL, 0, 1, 9), seccomp.ALLOW], "2": [seccomp.ALLOW]}, NUMBERED
    )
    assert [verdict(code, 1, (first, 0, 0, 0, 0, 0)) for first in (9, 2)] == [ALLOWED, REFUSED]


@pytest.fixture(params=ARCHITECTURES)
def machine(request, monkeypatch):
    """Filters are made as on a machine of this kind."""
    monkeypatch.setattr(syscalls.platform, "machine", lambda: request.param)
    return request.param


def macros(machine):
    """From the kernel's headers: Debian's linux-libc-dev, and linux-libc-dev-arm64-cross or -amd64-cross."""
    folders = [f"/usr/{machine}-linux-gnu/include", f"/usr/include/{machine}-linux-gnu"]
    folder = next((each for each in folders if Path(each, "asm/unistd.h").exists()), None)
    if folder is None:
        pytest.skip(f"needs the kernel's headers for {machine}")
    command = ["gcc", "-E", "-dM", "-nostdinc", f"-I{folder}", "-I/usr/include", "-x", "c", "-"]
    headers = "#include <asm/unistd.h>\n#include <linux/elf-em.h>\n"
    text = subprocess.run(command, input=headers, capture_output=True, text=True, check=True).stdout
    defined = dict(re.findall(r"#define (\w+) (\w+)", text))
    values = {name: defined.get(value, value) for name, value in defined.items()}
    return {name: int(value) for name, value in values.items() if value.isdigit()}


def test_the_table_is_that_of_the_kernels_headers(machine):
    known, table = macros(machine), syscalls.native()
    known.setdefault("__NR_fchmodat2", 452)  # new in Linux 6.6. From 424 on, all architectures agree.
    assert table.numbers == {name: known.get(f"__NR_{name}") for name in table.numbers}
    is_64_bit, is_little_endian = 0x80000000, 0x40000000
    assert table.audit == known[f"EM_{machine.upper()}"] | is_64_bit | is_little_endian
    common = ("mount_setattr", "landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self")
    assert [known[f"__NR_{name}"] for name in common] == [442, 444, 445, 446]


def test_a_candidate_has_only_the_harmless_calls_and_reading(machine):
    table = syscalls.native()
    fcntl, openat = table.numbers["fcntl"], table.numbers["openat"]
    harmless = {table.numbers[name] for name in seccomp.HARMLESS} - {None} | {fcntl}
    others = {I386, ARM_32, *(each.audit for each in ARCHITECTURES.values())} - {table.audit}
    for may_read, expected in (False, harmless), (True, {*harmless, openat}):
        code = kernel._filter(may_read)
        assert {n for n in range(1024) if verdict(code, n, architecture=table.audit) != REFUSED} == expected
        for number in expected:
            assert {verdict(code, number, architecture=other) for other in others} == {REFUSED}
            assert verdict(code, number | X32_BIT, architecture=table.audit) == REFUSED
        for flag in os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC:
            assert verdict(code, openat, (0, 0, flag, 0, 0, 0), table.audit) == REFUSED
        assert verdict(code, fcntl, (0, 8, 0, 0, 0, 0), table.audit) == REFUSED  # F_SETOWN


def test_arm_has_the_successor_of_each_allowed_call_that_it_lacks():
    successors = {
        "stat": "newfstatat", "lstat": "newfstatat", "poll": "ppoll", "access": "faccessat", "pipe": "pipe2",
        "select": "pselect6", "dup2": "dup3", "pause": "ppoll", "alarm": "setitimer", "fork": "clone",
        "vfork": "clone", "getdents": "getdents64", "creat": "openat", "getpgrp": "getpgid",
        "time": "clock_gettime", "epoll_create": "epoll_create1", "epoll_wait": "epoll_pwait",
        "eventfd": "eventfd2", "rmdir": "unlinkat", "chmod": "fchmodat", "utime": "utimensat",
        "utimes": "utimensat", "arch_prctl": "clone", "chown": "fchownat", "lchown": "fchownat",
    }  # fmt: skip
    for allowed in (seccomp.HARMLESS, calls.rules_for(True, 6, Access())):
        lacking = [name for name in allowed if ARCHITECTURES["aarch64"].numbers[name] is None]
        assert [name for name in lacking if successors.get(name, f"{name}at") not in allowed] == []


def test_a_tasks_sockets_and_devices_follow_its_options(machine):
    table = syscalls.native()

    def allows(access, name, *arguments):
        code = seccomp.assemble(calls.rules_for(True, 6, access))
        return verdict(code, table.numbers[name], (*arguments, *[0] * 6)[:6], table.audit) == ALLOWED

    accesses, unix, internet, packets = (Access(), Access(network=True), Access(gpu=True)), 1, 2, 17
    assert [allows(each, "socket", internet) for each in accesses] == [False, True, False]
    assert [allows(each, "socket", unix) for each in accesses] == [False, False, True]
    assert [allows(each, "socket", packets) for each in accesses] == [False] * 3
    assert [allows(each, "ioctl", 3, 0xC020462A) for each in accesses] == [False, False, True]
    assert [allows(each, "clone", 0x10000000) for each in accesses] == [False] * 3  # a user namespace
