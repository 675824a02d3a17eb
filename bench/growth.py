"""How time and memory grow with ten times as much of each thing that a recording can have many of.

Most recordings are forged. Each figure is that of the command which grows the most.
"""
import importlib
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import PERCH, ROOT, Bench, build, run
from scale import cost

USUAL_COUNT = 4000
PAGE, KERNEL_CODE = 0x1000, 0xffffffffc0000000
EXIT, FORK, MMAP2, SWITCH, KSYMBOL = 4, 7, 10, 14, 17
SWITCH_OUT, HAS_BUILD_ID, CONTEXT_SWITCH = 1 << 13, 1 << 14, 1 << 26
COMMANDS = ("report --stdio", "report --stdio --hide main", "script", "summary", "flame -o out.html",
            "export --format firefox -o out.json", "inject -b -o out.data")

sys.path.append(str(ROOT / "tests"))
forge = importlib.import_module("forge")


def sample(recording: Any, time: int, *chain: int, **where: int) -> None:
    recording.sample(time, chain[0], chain=(forge.KERNEL if chain[0] >= KERNEL_CODE else forge.USER, *chain), **where)
    if time % 500 == 0:
        recording.round()


def task(recording: Any, kind: int, time: int, pid: int, parent: int) -> None:
    recording.add_with_trailer(kind, recording.pack("IIIIQ", pid, parent, pid, parent, time), time, pid)


def libraries(recording: Any, number: int) -> None:
    recording.mmap(f"/missing/{number}/lib.so", number * PAGE, PAGE, time=number)
    sample(recording, number, number * PAGE)


def builds_at_one_path(recording: Any, number: int) -> None:
    body = recording.pack("IIQQQB3x20sII", 7, 7, PAGE, PAGE, 0, 20, random.Random(number).randbytes(20), 5, 2)
    recording.add_with_trailer(MMAP2, body + b"/missing/conftest\0", number, 7, misc=HAS_BUILD_ID | 2)
    sample(recording, number, PAGE)


def generations(recording: Any, number: int) -> None:
    """Each process is the child of the one before, and adds a map."""
    task(recording, FORK, number, 7 + number, 6 + number)
    recording.mmap("/missing/program", number * PAGE, PAGE, time=number, tid=7 + number)
    sample(recording, number, number * PAGE, tid=7 + number)


def uses_of_one_pid(recording: Any, number: int) -> None:
    task(recording, FORK, 2 * number, 8, 7)
    recording.comm(f"job{number}", 2 * number, 8)
    sample(recording, 2 * number, PAGE, tid=8)
    task(recording, EXIT, 2 * number + 1, 8, 7)


def events(recording: Any, number: int) -> None:
    recording.events.append(forge.Event(f"event{number}", (number + 1,), recording.events[0].sample_type, number))
    sample(recording, number, PAGE + number, event=number)


def callers(recording: Any, number: int) -> None:
    sample(recording, number, PAGE, 2 * PAGE + number, PAGE + 8)


def sleeping_threads(recording: Any, number: int) -> None:
    recording.events[0].flags |= CONTEXT_SWITCH
    sample(recording, 2 * number, PAGE, tid=7 + number)
    recording.add_with_trailer(SWITCH, b"", 2 * number + 1, 7 + number, misc=SWITCH_OUT)


def bpf_programs(recording: Any, number: int) -> None:
    body = recording.pack("QIHH", KERNEL_CODE + 256 * number, 128, 1, 0) + b"bpf_prog_filter\0"
    recording.add_with_trailer(KSYMBOL, body, number, 0)
    sample(recording, number, KERNEL_CODE + 256 * number)


def forged(step: Callable[[Any, int], None]) -> Callable[[int, str], None]:
    def write(count: int, path: str) -> None:
        recording = forge.Recording([forge.Event(sample_type=forge.USUAL | forge.CALLCHAIN)])
        for number in range(1, count + 1):
            step(recording, number)
        Path(path).write_bytes(recording.file())
    return write


def recorded(mode: str, *options: str) -> Callable[[int, str], None]:
    def write(count: int, path: str) -> None:
        run(PERCH, "record", *options, "-o", path, build(ROOT / "bench" / "crowd.c"), mode, count)
    return write


def grow(bench: Bench, name: str, write: Callable[[int, str], None], commands: tuple[str, ...] = COMMANDS) -> None:
    write(USUAL_COUNT, "usual.data")
    write(10 * USUAL_COUNT, "large.data")
    costs = {command: [cost(PERCH, *command.split(), "-i", path) for path in ("usual.data", "large.data")]
             for command in commands}
    for position, (what, unit) in enumerate((("time", "s"), ("memory", "MB"))):
        factor, command = max((large[position] / usual[position], command) for command, (usual, large) in costs.items())
        bench.figure(f"ten times the {name}: {what}", factor, "x", at_most=20,
                     detail=f"{costs[command][1][position]:.3g} {unit} for {command}")


def measure(bench: Bench) -> None:
    for step in (libraries, builds_at_one_path, generations, uses_of_one_pid, events, callers, sleeping_threads,
                 bpf_programs):
        grow(bench, step.__name__.replace("_", " "), forged(step))
    grow(bench, "JIT functions at one address", recorded("functions", "-F", "9999"))
    grow(bench, "anonymous maps", recorded("regions", "--heap"), ("report --stdio --view peak",))
