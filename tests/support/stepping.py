"""Runs a program one instruction at a time under ptrace: the control flow that Intel PT would have seen."""

import ctypes
import os
import re
import signal
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

TRACEME, PEEKTEXT, PEEKUSER, POKETEXT, POKEUSER, CONT, SINGLESTEP = 0, 1, 3, 4, 6, 7, 9
RIP, RSP = 16 * 8, 19 * 8
MOST_STEPS = 2_000_000
PREFIXES = bytes([0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65, 0x66, 0x67, 0xF0, 0xF2, 0xF3, *range(0x40, 0x50)])

ptrace = ctypes.CDLL(None).ptrace
ptrace.restype = ctypes.c_ulong
ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_ulong, ctypes.c_ulong]


@dataclass
class Mapping:
    start: int
    end: int
    offset: int
    path: str
    build_id: bytes


@dataclass
class Run:
    program: Path
    bias: int
    steps: list  # (address, stack pointer) before each instruction
    kinds: dict  # address: (kind, the next address if it is a call or a condition)
    mappings: list


def classify(code):
    """The kind of branch that `code` starts with, and its length where that matters."""
    body = code.lstrip(PREFIXES)
    prefixes = len(code) - len(body)
    first, second = body[:2]
    if 0x70 <= first <= 0x7F or 0xE0 <= first <= 0xE3:
        return "condition", prefixes + 2
    if first == 0x0F and 0x80 <= second <= 0x8F:
        return "condition", prefixes + 6
    if first == 0xFF and second >> 3 & 7 == 2:
        mode, register = second >> 6, second & 7
        has_index = mode != 3 and register == 4
        is_absolute = mode == 0 and (register == 5 or (has_index and body[2] & 7 == 5))
        return "indirect call", prefixes + 2 + has_index + (4 if is_absolute else (0, 1, 4, 0)[mode])
    if first == 0xFF and second >> 3 & 7 == 4:
        return "indirect jump", 0
    if (first, second) == (0x0F, 0x05):
        return "syscall", 0
    plain = {0xE8: "call", 0xE9: "jump", 0xEB: "jump", 0xC2: "return", 0xC3: "return"}
    return plain.get(first, "other"), prefixes + 5


def build_id(path):
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True).stdout
    found = re.search(r"Build ID: (\w+)", notes)
    return bytes.fromhex(found[1]) if found else b""


@cache
def functions(program):
    """{name: (address, size)}, from nm."""
    listing = subprocess.check_output(["nm", "-CS", program], text=True)
    found = re.findall(r"^(\w+) (\w+) [TtWw] (.*)$", listing, re.MULTILINE)
    return {name: (int(address, 16), int(size, 16)) for address, size, name in found}


def read_maps(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, rights, offset, _, _, *path = line.split(maxsplit=5)
        start, end = (int(part, 16) for part in span.split("-"))
        yield start, end, rights, int(offset, 16), "".join(path)


def run_to(pid, address):
    word = ptrace(PEEKTEXT, pid, address, 0)
    ptrace(POKETEXT, pid, address, word & ~0xFF | 0xCC)
    ptrace(CONT, pid, 0, 0)
    assert os.WSTOPSIG(os.waitpid(pid, 0)[1]) == signal.SIGTRAP
    ptrace(POKETEXT, pid, address, word)
    ptrace(POKEUSER, pid, RIP, address)


def step_to_return(pid, memory):
    steps, kinds = [], {}
    entry_stack = ptrace(PEEKUSER, pid, RSP, 0)
    while len(steps) < MOST_STEPS:
        address, stack = ptrace(PEEKUSER, pid, RIP, 0), ptrace(PEEKUSER, pid, RSP, 0)
        if address not in kinds:
            kind, length = classify(os.pread(memory, 16, address))
            kinds[address] = kind, address + length
        if not steps or steps[-1][0] != address:  # `rep` stops after each round
            steps.append((address, stack))
        if stack > entry_stack:
            return steps, kinds
        ptrace(SINGLESTEP, pid, 0, 0)
        assert os.WSTOPSIG(os.waitpid(pid, 0)[1]) == signal.SIGTRAP
    raise AssertionError("the program runs too long")


def step(program, *arguments, function="main"):
    """From the start of `function` to the instruction after its return."""
    program = Path(program).resolve()
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})  # waking another core for each step takes far longer
    child = subprocess.Popen([program, *map(str, arguments)], stdout=subprocess.DEVNULL,
                             preexec_fn=lambda: ptrace(TRACEME, 0, 0, 0))
    try:
        os.waitpid(child.pid, 0)
        is_relocatable = program.read_bytes()[16] == 3
        bias = min(start for start, *_, path in read_maps(child.pid) if path == str(program)) * is_relocatable
        run_to(child.pid, bias + functions(program)[function][0])
        with open(f"/proc/{child.pid}/mem", "rb", buffering=0) as memory:
            steps, kinds = step_to_return(child.pid, memory.fileno())
            mappings = [Mapping(start, end, offset, path, b"")
                        for start, end, rights, offset, path in read_maps(child.pid)
                        if "x" in rights and path != "[vsyscall]"]
            vdso = b"".join(os.pread(memory.fileno(), m.end - m.start, m.start) for m in mappings if m.path == "[vdso]")
    finally:
        child.kill()
        child.wait()
        os.sched_setaffinity(0, allowed)
    vdso_copy = program.with_name("vdso.so")
    vdso_copy.write_bytes(vdso)
    for mapping in mappings:
        mapping.build_id = build_id(vdso_copy if mapping.path == "[vdso]" else mapping.path)
    return Run(program, bias, steps, kinds, mappings)
