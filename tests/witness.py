"""Puts perch's unwinder beside backtrace(), on what tests/programs/witness.c captured."""
import os
import re
import struct
from pathlib import Path

import forge
from support import PERCH, build, run

SAMPLE, MMAP = 9, 1
STACK_LIMIT = 64000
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


def code_maps():
    return [line for line in Path("maps").read_text().splitlines() if "x" in line.split()[1]]


class Copies(forge.Recording):
    """A recording like perf's with --call-graph dwarf."""

    def __init__(self, stops, arch, rename):
        fields = forge.IP | forge.TID | forge.CALLCHAIN | forge.REGS_USER | forge.STACK_USER
        super().__init__([forge.Event(sample_type=fields, flags=0)])
        self.features = {forge.ARCH: self.string(arch), forge.HOSTNAME: self.string(os.uname().nodename)}
        for line in code_maps():
            span, _, offset, _, _, *name = line.split()
            start, end = (int(number, 16) for number in span.split("-"))
            path = rename(name[0]) if name else "//anon"
            body = self.pack("IIQQQ", PID, PID, start, end - start, int(offset, 16)) + path.encode() + b"\0"
            self.add_with_trailer(MMAP, body, 0, PID, misc=2)
            if os.path.isfile(path):
                self.add_build_id(path)
        for registers, frames, stack in stops:
            head = self.pack("QII", frames[0], PID, PID) + self.words(0, 2, *registers)
            self.add(SAMPLE, head + self.words(len(stack)) + stack + self.words(len(stack)), misc=2)

    def add_build_id(self, path):
        """Nothing else vouches for a binary of another architecture."""
        build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1])
        entry = self.record(0, self.pack("i24s256s", -1, build_id, path.encode()), misc=2)
        self.features[forge.BUILD_ID] = self.features.get(forge.BUILD_ID, b"") + entry

    def attr(self, event):
        usual = super().attr(event)
        return usual[:80] + self.pack("QI", 2**REGISTERS - 1, STACK_LIMIT) + usual[92:]


def unwound(stops, arch, rename=str):
    """For each stop, perch's frames and whether it calls them whole."""
    Path("copies.data").write_bytes(Copies(stops, arch, rename).file())
    data = run(PERCH, "inject", "--unwind", "-i", "copies.data", "-o", "-", text=False).stdout
    at = 16
    while at < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == SAMPLE:
            count, = struct.unpack_from("<Q", data, at + 24)
            chain = struct.unpack_from(f"<{count}Q", data, at + 32)
            yield [word for word in chain if word < FIRST_MARK], chain[-1] < FIRST_MARK
        at += size


def shown(frames, truth):
    return f"{[hex(word) for word in frames]} for {[hex(word) for word in truth]} in\n" + "\n".join(code_maps())


def without_inner_call(frames, truth, stack):
    """LuaJIT's interpreter calls into itself, though its tables, and so backtrace(), make one frame of all of it."""
    on_top = struct.unpack_from("<2Q", stack)
    inner = len(frames) > 1 and frames[1] in on_top and frames[1] not in truth and abs(frames[1] - frames[0]) < 1 << 15
    return frames[:1] + frames[2:] if inner else frames


def credible(stops):
    """Where hand-written tables are wrong, as at LuaJIT's cpuid, backtrace() returns to data."""
    code = [range(*(int(number, 16) for number in line.split()[0].split("-"))) for line in code_maps()]
    kept = [stop for stop in stops if len(stop[1]) != 2 or any(stop[1][1] in span for span in code)]
    assert len(kept) >= 0.99 * len(stops)
    return kept


def compare(stops, arch, rename=str, inner_calls=False):
    """Fail at any frame that backtrace() denies. Of the stacks that fit the copy, return the percentage whole."""
    results = list(unwound(stops, arch, rename))
    assert len(results) == len(stops) >= 1000
    verdicts = []
    for (_, truth, stack), (frames, is_whole) in zip(stops, results):
        frames = without_inner_call(frames, truth, stack) if inner_calls else frames
        # Frames that follow no call are one higher. backtrace() stops at code without tables.
        assert all(ours - theirs in (0, 1) for ours, theirs in zip(frames, truth)), shown(frames, truth)
        # At a program's first instruction, it takes the link register for a caller in the loader.
        assert not is_whole or len(frames) >= len(truth) or len(truth) == 2, shown(frames, truth)
        if len(stack) < STACK_LIMIT:
            verdicts.append(is_whole)
    return 100 * sum(verdicts) / len(verdicts)
