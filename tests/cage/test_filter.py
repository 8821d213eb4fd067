"""The compiled system call filters, run by an interpreter of classic BPF."""

import operator
import random
import re
import struct
import subprocess

import pytest

from support.product import BUILD

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
I386, X32_BIT, ALLOW = 0x40000003, 0x40000000, 0x7FFF0000
LOAD, AND, JUMP, RETURN = 0x20, 0x54, 0x05, 0x06
TESTS = {0x15: operator.eq, 0x25: operator.gt, 0x35: operator.ge, 0x45: operator.and_}
# Families, types, protocols, limits, a namespace flag and TIOCSTI, with and without high bits.
ARGUMENTS = [0, 0, 1, 2, 6, 10, 16, 17, 40, 0x10000000, 0x5412, 1 << 32 | 0x5412, 2**64 - 1]


def compiled(architecture, part):
    command = [BUILD / "src/cage/generate-filters", architecture, part]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [
        [[int(field, 0) for field in row.split(",")] for row in re.findall(r"{ (0x.*) }", level)]
        for level in text.split("static struct")[1:]
    ]


def answer(program, data):
    at = held = 0
    while True:
        code, if_true, if_false, value = program[at]
        at += 1
        if code == RETURN:
            return value
        if code == LOAD:
            (held,) = struct.unpack_from("<I", data, value)
        elif code == AND:
            held &= value
        elif code == JUMP:
            at += value
        else:
            at += if_true if TESTS[code](held, value) else if_false


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_ranges_give_every_call_the_answer_that_libseccomp_would(architecture):
    chance = random.Random(1)
    native = ARCHITECTURES[architecture]
    calls = [(number, native) for number in range(480) for _ in range(12)]
    calls += [(number, native) for number in [*range(480, 1100), 2**31, 2**32 - 1]]
    foreign = [(number, I386) for number in range(480)]
    foreign += [(number | X32_BIT, native) for number in range(560)]
    filters, references = compiled(architecture, "filters"), compiled(architecture, "reference")
    assert len(filters) == 4
    for ours, reference in zip(filters, references, strict=True):
        allowed = set()
        for call in calls + foreign:
            data = struct.pack("<IIQ6Q", *call, 0, *chance.choices(ARGUMENTS, k=6))
            given = answer(ours, data)
            assert given == answer(reference, data), call
            allowed |= {call} if given == ALLOW else set()
        assert len(ours) < len(reference)
        assert len(allowed) > 150 and not allowed.intersection(foreign)
