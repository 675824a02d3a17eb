"""What the timer costs a program, and how far its profile is from that of perf events.

Shares are compared by function, with callees, and without the kernel's frames, which the timer cannot see. Each side
has about 10,000 samples. A second run with perf events shows how much of a difference is chance.
"""
import os
import shutil
import statistics
import time
from collections import Counter
from pathlib import Path

from harness import PERCH, PROGRAMS, Bench, Unavailable, build, run, tool

HERE = Path(__file__).resolve().parent
KERNEL_HALF = 1 << 63
RUNS = 7


def query(rows: int) -> tuple[str, ...]:
    return (tool("sqlite3"), ":memory:",
            f"create table t as select value as n, hex(randomblob(12)) as s from generate_series(1, {rows});"
            "create index i on t(s); select count(distinct substr(s, 1, 5)), sum(n % 7) from t where s like '%A%'")


def under_timer(rate: int, *command: object) -> tuple[object, ...]:
    return (PERCH, "record", "-q", "--sampler", "timer", "-F", rate, "-o", "timer.data", "--", *command)


def slowdown(bench: Bench) -> None:
    spinner = (build(HERE / "lost_time.c"), 1)
    for rate, limit in ((999, 4), (199, 1)):
        lost = statistics.median(float(run(*under_timer(rate, *spinner)).stdout) - float(run(*spinner).stdout)
                                 for _ in range(RUNS))
        bench.figure(f"time taken from a busy thread at {rate} Hz", lost, "%", f"{1e4 * lost / rate:.0f} us a sample",
                     at_most=limit)


def took(*command: object) -> float:
    start = time.perf_counter()
    run(*command)
    return time.perf_counter() - start


def whole_run(bench: Bench) -> None:
    work = query(500_000)
    rounds = [(took(*work), took(*under_timer(999, *work)) - took(*under_timer(999, "true"))) for _ in range(RUNS)]
    alone, sampled = (min(times) for times in zip(*rounds))
    bench.figure("sqlite3 at 999 Hz, the quickest of its runs", 100 * (sampled / alone - 1), "% slower",
                 f"{alone:.2f} s alone", at_most=4)


def shares(path: str) -> dict[str, float]:
    """Of each thread's name, and of each function with its callees."""
    weights: Counter[str] = Counter()
    total = 0
    script = run(PERCH, "script", "-F", "comm,period,ip,sym", "--no-inline", "-i", path).stdout
    for sample in script.strip().split("\n\n"):
        head, *lines = sample.strip().splitlines()
        thread, period = head.rsplit(maxsplit=1)
        frames = (line.split(maxsplit=1) for line in lines)
        names = {frame[-1] for frame in frames if 0 < int(frame[0], 16) < KERNEL_HALF}
        weights.update(dict.fromkeys(names | {f"thread {thread}"}, int(period)))
        total += int(period)
    return {name: 100 * weight / total for name, weight in weights.items()}


def largest_difference(ours: dict[str, float], theirs: dict[str, float]) -> tuple[float, str]:
    return max((abs(ours.get(name, 0) - theirs.get(name, 0)), name) for name in ours | theirs)


def confined_record(*command: object) -> tuple[object, ...]:
    """With no flag, as an ordinary user whom a seccomp filter refuses perf events."""
    user = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups") if os.geteuid() == 0 else ()
    os.chmod(".", 0o777)
    Path("timer.data").unlink(missing_ok=True)
    return (*user, "env", f"HOME={os.getcwd()}", "TMPDIR=.", build("confined.c"), "perf_event_open", "--",
            shutil.copy(PERCH, "./perch"), "record", "-q", "-o", "timer.data", "--", *command)


def agreement(bench: Bench, name: str, *command: object, limit: float | None = 2) -> None:
    with_events = (PERCH, "record", "--sampler", "perf", "-e", "cpu-clock", "-o", "perf.data", "--", *command)
    if "kernel is invisible" in run(*with_events).stderr:
        raise Unavailable("perf events leave out the time in the kernel for this user")
    theirs = shares("perf.data")
    run(*confined_record(*command))
    run(*with_events)
    difference, function = largest_difference(shares("timer.data"), theirs)
    noise, _ = largest_difference(shares("perf.data"), theirs)
    bench.figure(f"furthest from perf events: {name}", difference, "points",
                 f"{noise:.1f} between two runs of those; in {function[:40]}", at_most=limit)


def everyday_programs(bench: Bench) -> None:
    """These have no target: the stops for forks and signals take CPU time, which is rightly in the profile."""
    shutil.copy(PROGRAMS / "timed_waits.c", "unit.c")
    Path("Makefile").write_text(f"all: {' '.join(map(str, range(32)))}\n.DEFAULT:\n\tgcc -O2 -S unit.c -o -\n")
    agreement(bench, "make -j4", tool("make"), "-s", "-j4", limit=None)
    agreement(bench, "a shell script", "sh", "-c", "for i in $(seq 4000); do ls / >/dev/null; done", limit=None)
    signalled = build(HERE / "signalled.c", "-fno-optimize-sibling-calls")
    agreement(bench, "5,000 signals a second", signalled, 6, limit=None)
    run(tool("go"), "build", PROGRAMS / "server.go", env={**os.environ, "GOCACHE": os.path.abspath("go-cache")})
    agreement(bench, "a Go server", "./server", 8000, limit=None)


def measure(bench: Bench) -> None:
    slowdown(bench)
    with bench.part("sqlite3"):
        whole_run(bench)
        agreement(bench, "sqlite3", *query(5_000_000))
    with bench.part("g++"):
        source = shutil.copy(PROGRAMS / "templates.cpp", ".")
        agreement(bench, "g++", tool("g++"), "-O1", "-std=c++17", "-DDEPTH=3", "-c", source, "-o", "/dev/null")
    with bench.part("a threaded server"):
        agreement(bench, "a threaded server", build(HERE / "threaded_server.c"), 14_000)
        agreement(bench, "0.1 ms requests", build(HERE / "threaded_server.c", "-DNUMBERS=400"), 80_000, limit=None)
    with bench.part("everyday programs"):
        everyday_programs(bench)
