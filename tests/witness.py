"""Puts perch's unwinder beside backtrace(), on what tests/programs/witness.c captured."""
import os
import struct
from pathlib import Path

from support import PERCH, build, run

SAMPLE, MMAP, ATTR, FEATURE = 9, 1, 64, 80
IP, TID, CALLCHAIN, REGS_USER, STACK_USER = 1, 2, 1 << 5, 1 << 12, 1 << 13
REGISTERS = 33
PID = 1000
FIRST_MARK = 2**64 - 8192


def observe(*command, compiler="gcc", emulator=(), **variables):
    """Run the command under the witness, and return each stop's registers, frames and stack."""
    library = os.path.abspath(build("witness.c", "-shared", "-fPIC", "-Wl,-z,now", compiler=compiler))
    preload = ("-E", f"LD_PRELOAD={library}") if emulator else ("env", f"LD_PRELOAD={library}")
    run(*emulator, *preload, *command, env={**os.environ, **variables})

    data, at, stops = Path("stops").read_bytes(), 0, []
    while at < len(data):
        *registers, count, size = struct.unpack_from(f"<{REGISTERS + 2}Q", data, at)
        at += 8 * (REGISTERS + 2)
        frames = struct.unpack_from(f"<{count}Q", data, at)
        at += 8 * count + size
        stops.append((registers, frames, data[at - size:at]))
    return stops


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, 2 if kind < ATTR else 0, 8 + len(body)) + body


def recording(stops, arch, rename):
    """A stream like perf's with --call-graph dwarf."""
    attr = struct.pack("<IIQQQ48xQI36x", 1, 128, 0, 1, IP | TID | CALLCHAIN | REGS_USER | STACK_USER,
                       2**REGISTERS - 1, 64000)
    yield b"PERFILE2" + struct.pack("<Q", 16) + record(ATTR, attr)
    yield record(FEATURE, struct.pack("<QI64s", 6, 64, arch.encode()))
    for line in Path("maps").read_text().splitlines():
        span, rights, offset, _, _, *name = line.split()
        start, end = (int(number, 16) for number in span.split("-"))
        if "x" in rights:
            path = rename(name[0]) if name else "//anon"
            yield record(MMAP, struct.pack("<IIQQQ", PID, PID, start, end - start, int(offset, 16))
                         + path.encode() + b"\0")
    for registers, frames, stack in stops:
        size = struct.pack("<Q", len(stack))
        yield record(SAMPLE, struct.pack(f"<QIIQQ{REGISTERS}Q", frames[0], PID, PID, 0, 2, *registers)
                     + size + (stack + size if stack else b""))


def unwound(stops, arch, rename=str):
    """For each stop, perch's frames and whether it calls them whole."""
    Path("copies.data").write_bytes(b"".join(recording(stops, arch, rename)))
    data = run(PERCH, "inject", "--unwind", "-i", "copies.data", "-o", "-", text=False).stdout
    at = 16
    while at < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == SAMPLE:
            count, = struct.unpack_from("<Q", data, at + 24)
            chain = struct.unpack_from(f"<{count}Q", data, at + 32)
            yield [word for word in chain if word < FIRST_MARK], chain[-1] < FIRST_MARK
        at += size


def compare(stops, arch, rename=str):
    """Fail at any frame that backtrace() denies. Return the percentage of stacks that are whole."""
    results = list(unwound(stops, arch, rename))
    assert len(results) == len(stops) >= 1000
    whole = 0
    for (_, truth, _), (frames, is_whole) in zip(stops, results):
        shown = f"{[hex(word) for word in frames]} for {[hex(word) for word in truth]}"
        # Frames that follow no call are one higher. backtrace() stops at code without tables.
        assert all(ours - theirs in (0, 1) for ours, theirs in zip(frames, truth)), shown
        assert not is_whole or len(frames) >= len(truth), shown
        whole += is_whole
    return 100 * whole / len(stops)
