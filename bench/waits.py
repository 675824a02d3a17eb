"""What it costs a program to have its waits recorded, beside perf, and its calls traced, beside strace."""
import os
import re
import statistics

from harness import PERCH, Bench, Unavailable, build, cold_environment, run, seconds, tool

TRIPS = 100_000
CALLS = 200_000
MOUNT = "mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing"


def with_tracefs(*argv: object) -> tuple[object, ...]:
    if os.geteuid() != 0:
        raise Unavailable("it needs root")
    return (tool("unshare"), "-m", "sh", "-ec", f'{MOUNT}; exec "$@"', "sh", *argv)


def storm_seconds(*argv: object) -> float:
    """By the program's own clock, which leaves out the tool's start and end."""
    outputs = (run(*with_tracefs(*argv, "storm", TRIPS, 0), env=cold_environment()).stdout for _ in range(5))
    return statistics.median(int(re.findall(r"main (\d+)", output)[0]) / 1e9 for output in outputs)


def off_cpu(bench: Bench) -> None:
    program = build("timed_waits.c")
    alone = storm_seconds(program)
    ours = storm_seconds(PERCH, "record", "--off-cpu", "-o", "ours.data", "--", program)
    bench.figure("switches a second under record --off-cpu", 2 * TRIPS / ours, "", at_least=100_000)
    bench.figure("time that record --off-cpu adds to a switch", (ours - alone) / (2 * TRIPS) * 1e6, "us",
                 f"{os.path.getsize('ours.data') / 1e6:.0f} MB")
    bench.figure("the program's slowdown under record --off-cpu", ours / alone, "times", at_most=1.3)
    theirs = storm_seconds(tool("perf"), "record", "-q", "--no-bpf-event", "-e", "context-switches", "-c", 1,
                           "--call-graph", "dwarf", "-o", "theirs.data", "--", program)
    bench.figure("time that perf adds to a switch", (theirs - alone) / (2 * TRIPS) * 1e6, "us",
                 f"{theirs / alone:.2f} times as slow; {os.path.getsize('theirs.data') / 1e6:.0f} MB")


def trace(bench: Bench) -> None:
    command = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={CALLS // 2}", "status=none")
    alone = seconds(*with_tracefs(*command))
    ours = seconds(*with_tracefs(PERCH, "trace", "-o", "ours.txt", "--", *command)) - alone
    theirs = seconds(*with_tracefs(tool("strace"), "-f", "-o", "theirs.txt", *command), runs=3) - alone
    with open("ours.txt") as lines:
        shown = sum(" read(" in line or " write(" in line for line in lines)
    bench.figure("calls that trace showed", 100 * min(shown, CALLS) / CALLS, "%", at_least=100)
    bench.figure("time that trace adds, against strace -f", ours / theirs, "times",
                 f"{ours / CALLS * 1e6:.1f} and {theirs / CALLS * 1e6:.1f} us a call", at_most=0.2)


def measure(bench: Bench) -> None:
    with bench.part("off-CPU recording"):
        off_cpu(bench)
    with bench.part("system calls"):
        trace(bench)
