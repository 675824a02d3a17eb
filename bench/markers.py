"""What a marker costs, beside a bare ring write and LTTng-UST, and what a recording keeps up with."""
import os
import re
import statistics
import time
from pathlib import Path

from harness import BUILD, PERCH, ROOT, Bench, Unavailable, build, run, tool

SOURCE = ROOT / "bench" / "marker_cost.c"
LIBRARY = BUILD / "src" / "trace"
INCLUDE = f"-I{ROOT / 'include'}"
EVENTS = 5_000_000
RUNS = 5

# LTTng's daemons get namespaces of their own, so they meet no other and leave nothing behind.
LTTNG_SESSION = """
mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /dev/shm && lttng-sessiond --no-kernel -g root --daemonize &&
{ lttng create --snapshot --output "$PWD/lttng" && lttng enable-event -u bench:pair && lttng start; } >&2 &&
for run in $(seq "$0"); do "$@"; done && lttng snapshot record >&2
"""


def medians(text: str) -> tuple[float, float]:
    """Of the nanoseconds for an event, and of their ratio to a bare write."""
    rows = [[float(word) for word in line.split()] for line in text.splitlines()]
    return statistics.median(event for event, _ in rows), statistics.median(event / bare for event, bare in rows)


def cost(program: str, threads: int, globs: str) -> tuple[float, float]:
    environment = {**os.environ, "PERCH_MARKERS": globs}
    return medians("".join(run(program, threads, EVENTS, env=environment).stdout for _ in range(RUNS)))


def lttng_cost(threads: int) -> float:
    tool("lttng-sessiond")
    if not Path("/usr/include/lttng").exists() and not list(Path("/usr/include").glob("*/lttng")):
        raise Unavailable("liblttng-ust-dev is not installed")
    alone = (tool("unshare"), "--map-root-user", "--mount", "--net", "--pid", "--fork", "--mount-proc")
    try:
        run(*alone, "true")
    except RuntimeError as refused:
        raise Unavailable(str(refused)) from None
    program = build(SOURCE, "-DWITH_LTTNG", f"-I{SOURCE.parent}", "-llttng-ust", name="with-lttng")
    text = run(*alone, "sh", "-c", LTTNG_SESSION, RUNS, program, threads, EVENTS,
               env={**os.environ, "LTTNG_HOME": os.getcwd()}).stdout
    if "bench:pair" not in run(tool("babeltrace2"), "lttng").stdout:
        raise RuntimeError("LTTng wrote no event")
    return medians(text)[0]


def start_up_milliseconds(with_library: str, without: str) -> float:
    def once(program: str) -> float:
        start = time.perf_counter()
        run(program)
        return time.perf_counter() - start
    return 1000 * statistics.median(once(with_library) - once(without) for _ in range(300))


def lost_in_recording(program: str, *options: str) -> float:
    total = 3 * EVENTS
    run(PERCH, "record", *options, "--markers", "bench", "-o", "paced.data", "--", program, 1, total, EVENTS)
    counts = run(PERCH, "report", "--stats", "-i", "paced.data").stdout
    found = re.search(r"bench:pair stats:\s+SAMPLE events:\s+(\d+)", counts)
    os.remove("paced.data")
    return 100 - 100 * int(found[1] if found else 0) / total


def measure(bench: Bench) -> None:
    program = build(SOURCE, INCLUDE, f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lperch-trace")
    bench.figure("disabled marker", cost(program, 1, "")[0], "ns")
    for threads in (1, 2):
        ours, ratio = cost(program, threads, "bench")
        bench.figure(f"marker / bare write, {threads} thread(s)", ratio, "x", f"{ours:.1f} ns", at_most=1.7)
        with bench.part(f"LTTng-UST, {threads} thread(s)"):
            theirs = lttng_cost(threads)
            bench.figure(f"LTTng-UST / marker, {threads} thread(s)", theirs / ours, "x", f"{theirs:.1f} ns")

    without = build(SOURCE, INCLUDE, "-DPERCH_TRACE_DISABLE", name="without")
    bench.figure("start-up added by the shared library", start_up_milliseconds(program, without), "ms", at_most=0.5)

    bench.figure("markers lost by record -z at 5 million a second", lost_in_recording(program, "-z"), "%", at_most=0)
    bench.figure("the same without -z, at 400 MB a second", lost_in_recording(program), "%", at_most=0)
