"""How time and memory grow: with ten times the samples, and with many threads or maps."""
import struct
from pathlib import Path

from analysis import FOLD, recording
from harness import PERCH, ROOT, Bench, build, cold_environment, limit_heap, run, seconds, tool

SAMPLE, FINISHED_ROUND = 9, 68
TIME_IN_SAMPLE = 24
REPEAT_NS = 10**7
FORMS = {"file": (), "pipe": ("--form", "pipe"), "directory": ("--form", "threads"), "zstd file": ("-z",)}


def repeat_samples(stream: str, times: int, path: str) -> None:
    """Write the stream, and then its samples and rounds again and again, each time in the next 10 ms.

    In a much longer recording, the program would seem to have been mapped before it was built, and get no names.
    """
    data, at = Path(stream).read_bytes(), 16
    again, stamps = bytearray(), []
    while at < len(data):
        kind, _, size = struct.unpack_from("IHH", data, at)
        if kind == SAMPLE:
            stamps.append((len(again) + TIME_IN_SAMPLE) // 8)
        if kind in (SAMPLE, FINISHED_ROUND):
            again += data[at:at + size]
        at += size
    words = memoryview(again).cast("Q")
    first, last = min(words[stamp] for stamp in stamps), max(words[stamp] for stamp in stamps)
    for stamp in stamps:
        words[stamp] = last - REPEAT_NS + 1 + (words[stamp] - first) * (REPEAT_NS - 1) // (last - first)
    with open(path, "wb") as file:
        file.write(data)
        for _ in range(times - 1):
            for stamp in stamps:
                words[stamp] += REPEAT_NS
            file.write(again)


def cost(*argv: object) -> tuple[float, float]:
    """Seconds, and the most megabytes that were resident.

    The run for memory has the limit on the heap. The timed ones start as perf's do, since a limit makes Python fork
    itself, which takes 4 ms.
    """
    run(tool("time"), "-f", "%M", "-o", "peak", "sh", "-c", 'exec "$@" > /dev/null', "sh", *argv,
        env=cold_environment(), preexec_fn=limit_heap)
    return seconds(*argv, runs=3), int(Path("peak").read_text()) / 1024


def more_samples(bench: Bench) -> None:
    run(PERCH, "inject", "--form", "pipe", "-i", recording("tree"), "-o", "1")
    repeat_samples("1", 10, "10")
    for form, options in FORMS.items():
        costs = []
        for times in ("1", "10"):
            run(PERCH, "inject", *options, "-i", times, "-o", "input")
            piped = ("sh", "-c", 'cat input | "$@" -', "sh", PERCH, *FOLD, "-i")
            costs.append(cost(*piped) if form == "pipe" else cost(PERCH, *FOLD, "-i", "input"))
            run("rm", "-r", "input")
        (time, memory), (more_time, more_memory) = costs
        bench.figure(f"ten times the samples, {form}: time", more_time / time, "x", at_most=11,
                     detail=f"{1000 * time:.0f} ms to {1000 * more_time:.0f}")
        bench.figure(f"ten times the samples, {form}: memory", more_memory / memory, "x", at_most=2,
                     detail=f"{memory:.0f} MB to {more_memory:.0f}")


def record(*command: object) -> str:
    run(tool("perf"), "record", "-q", "--no-bpf-event", "-N", "-e", "cpu-clock:u", "-F", 4999, "-g", "-o", "crowd.data",
        *command)
    return "crowd.data"


def race(bench: Bench, name: str, path: str, at_least: float | None = None) -> None:
    time, memory = cost(PERCH, *FOLD, "--no-inline", "-i", path)
    other = seconds("perf", "script", "--no-inline", "-i", path, runs=3)
    bench.figure(name, other / time, "x perf", f"{1000 * time:.0f} ms against {other:.2f} s; {memory:.0f} MB resident",
                 at_least=at_least)


def measure(bench: Bench) -> None:
    more_samples(bench)
    crowd = build(ROOT / "bench" / "crowd.c")
    race(bench, "10,000 threads", record(crowd, "threads", 10_000))
    race(bench, "100,000 maps", record(crowd, "maps", 100_000), at_least=5)
