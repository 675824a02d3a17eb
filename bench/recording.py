"""What recording costs: start-up, the recorder's own CPU time, loss at 10 kHz, short threads, attaching, and size."""
import os
import re
import statistics
import subprocess
import time

from harness import (PERCH, PROGRAMS, Bench, build, children_cpu_seconds, cold_environment, run, running,
                     seconds, tool)

PERF_WITH_STACKS = ("record", "-q", "--no-bpf-event", "--call-graph", "dwarf")


def sample_count(path: str) -> int:
    found = re.search(r"SAMPLE events:\s+(\d+)", run(PERCH, "report", "--stats", "-i", path).stdout)
    return int(found[1]) if found else 0


def start_up(bench: Bench) -> None:
    ours, theirs = (seconds(program, "record", "-o", "true.data", "true") for program in (PERCH, tool("perf")))
    bench.figure("record true, start to finish", theirs / ours, "x perf",
                 f"{1000 * ours:.0f} ms against {1000 * theirs:.0f}", at_least=10)


def own_share(shapes: str, *recorder: object) -> float:
    """The recorder's CPU time, as a percentage of the program's. The first run fills the binary store."""
    environment = cold_environment()
    run(*recorder, "-o", "cost.data", "--", shapes, "spin", 0.2, env=environment)
    before = children_cpu_seconds()
    program = float(run(*recorder, "-o", "cost.data", "--", shapes, "own_cost", 8, env=environment).stdout)
    return 100 * (children_cpu_seconds() - before - program) / program


def recorder_cpu(bench: Bench, shapes: str) -> None:
    bench.figure("recorder's CPU time", own_share(shapes, PERCH, "record"), "%", at_most=0.5)
    bench.figure("the same for perf's DWARF mode", own_share(shapes, tool("perf"), *PERF_WITH_STACKS, "-F", 999), "%")


def high_rate(bench: Bench, shapes: str) -> None:
    everywhere = " ".join([f"{shapes} big 3 &"] * len(os.sched_getaffinity(0)) + ["wait"])
    said = run(PERCH, "record", "-F", 10000, "-o", "fast.data", "--", "sh", "-c", everywhere,
               env=cold_environment()).stderr
    losses = re.findall(r"lost (\d+) samples(.*)", said)
    skipped = sum(int(count) for count, cause in losses if "could not take" in cause)
    lost = sum(int(count) for count, _ in losses) - skipped
    whole = re.search(r"[\d.]+% of the stacks are whole", said)
    bench.figure("lost by the recorder at 10 kHz with every core busy", lost, "samples",
                 f"{sample_count('fast.data')} kept; {whole[0] if whole else 'no stacks'}", at_most=0)
    bench.figure("never taken by the kernel meanwhile", skipped, "samples")


def short_lives(bench: Bench) -> None:
    """The program's own CPU time is what the shell's `times` says, so the recorder's is no part of it."""
    def used(*recorder: object) -> float:
        said = run(*recorder, "bash", "-c", f"{program} 100 1; times", env=cold_environment()).stdout
        return sum(map(float, re.findall(r"0m([\d.]+)s", said)))

    threads, program = 5000, build("short_lives.c")
    alone, theirs = used(), used(tool("perf"), *PERF_WITH_STACKS, "-F", 999, "-o", "short.data", "--")
    ours = used(PERCH, "record", "-o", "short.data", "--")
    bench.figure("cost to the program of each thread of 100 µs", 1e6 * (ours - alone) / threads, "µs",
                 f"{1e6 * (theirs - alone) / threads:.0f} under perf, which leaves them out")
    bench.figure("of that program's CPU time, sampled", sample_count("short.data") / 999 / ours * 100, "%",
                 at_least=85)


def first_sample_ms(pid: int, *recorder: object) -> float:
    start = time.monotonic()
    run(*recorder, "-k", "mono", "-p", pid, "-o", "attach.data", "--", "sleep", 1, env=cold_environment())
    times = run(PERCH, "script", "-G", "-F", "time", "-i", "attach.data").stdout
    return 1000 * (float(times.split(":")[0]) - start)


def attach(bench: Bench, shapes: str) -> None:
    with running(shapes, "many_maps", 120, stderr=subprocess.DEVNULL) as target:
        assert target.stdout
        target.stdout.readline()
        ours = statistics.median(first_sample_ms(target.pid, PERCH, "record") for _ in range(3))
        bench.figure("first sample of a process with 60,000 maps", ours, "ms", at_most=80)
        bench.figure("the same for perf", first_sample_ms(target.pid, tool("perf"), *PERF_WITH_STACKS), "ms")


def bytes_per_sample(recorder: tuple[object, ...], *command: object) -> float:
    run(*recorder, "-o", "size.data", "--", *command, env=cold_environment())
    return os.path.getsize("size.data") / sample_count("size.data")


def sizes(bench: Bench, shapes: str) -> None:
    bench.figure("a sample with a shallow stack", bytes_per_sample((PERCH, "record"), shapes, "spin", 2), "bytes",
                 at_most=200)
    compiler = (tool("g++"), "-O1", "-std=c++17", "-DDEPTH=2", "-c", PROGRAMS / "templates.cpp")
    bench.figure("a g++ sample", bytes_per_sample((PERCH, "record"), *compiler), "bytes")
    bench.figure("a g++ sample with -z", bytes_per_sample((PERCH, "record", "-z"), *compiler), "bytes", at_most=25)
    bench.figure("the same for perf's DWARF mode",
                 bytes_per_sample((tool("perf"), *PERF_WITH_STACKS, "-F", 999, "-z"), *compiler), "bytes")


def measure(bench: Bench) -> None:
    shapes = build("shapes.c")
    with bench.part("start-up"):
        start_up(bench)
    with bench.part("short lives"):
        short_lives(bench)
    for part in (recorder_cpu, high_rate, attach, sizes):
        with bench.part(part.__name__.replace("_", " ")):
            part(bench, shapes)
