"""Filters are run here as the kernel would run them, so that every call can be tried without being made."""

import errno
import os
import random
import struct

from funsearch.sandbox import kernel, seccomp

X86_64, I386, X32_BIT = 0xC000003E, 0x40000003, 0x40000000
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
        rules = {number: [seccomp.fail(number + 2)] for number in dice.sample(range(500), size)}
        code = seccomp.assemble(rules)
        for number in range(510):
            assert verdict(code, number) == (0x00050002 + number if number in rules else REFUSED)


def test_an_undecided_call_is_refused_and_its_argument_is_not_taken_for_another_call():
    code = seccomp.assemble(
        {1: [seccomp.argument(0), (seccomp.EQUAL, 0, 1, 9), seccomp.ALLOW], 2: [seccomp.ALLOW]}
    )
    assert [verdict(code, 1, (first, 0, 0, 0, 0, 0)) for first in (9, 2)] == [ALLOWED, REFUSED]


def test_a_candidate_has_only_the_harmless_calls_and_reading():
    harmless = {*seccomp.HARMLESS.values(), seccomp.FCNTL}
    for may_read, expected in (False, harmless), (True, {*harmless, seccomp.OPENAT}):
        code = kernel._filter(may_read)
        assert {number for number in range(1024) if verdict(code, number) != REFUSED} == expected
        for number in expected:
            assert verdict(code, number, architecture=I386) == verdict(code, number | X32_BIT) == REFUSED
        for flag in os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC:
            assert verdict(code, seccomp.OPENAT, (0, 0, flag, 0, 0, 0)) == REFUSED
        assert verdict(code, seccomp.FCNTL, (0, 8, 0, 0, 0, 0)) == REFUSED  # F_SETOWN
