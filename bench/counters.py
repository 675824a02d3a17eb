"""What it costs to read the counters of many cgroups, beside one run of perf stat."""
import contextlib
import os
import re
import resource
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import PERCH, Bench, Unavailable, children_cpu_seconds, run, running, tool

EVENTS = "task-clock,page-faults,context-switches,cpu-migrations"
READINGS = 40


@contextlib.contextmanager
def cgroups(count: int) -> Iterator[list[str]]:
    mounts = re.findall(r"^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text(), re.M)
    if not mounts or os.geteuid() != 0:
        raise Unavailable("it takes root and a cgroup2 mount")
    if count * 4 * (os.cpu_count() or 1) + 100 > resource.getrlimit(resource.RLIMIT_NOFILE)[1]:
        raise Unavailable(f"the hard limit on descriptors is too low for {count} cgroups")
    top = Path(tempfile.mkdtemp(prefix="perch-bench-", dir=mounts[0]))
    try:
        for number in range(count):
            (top / f"{number}").mkdir()
        yield [f"{top.name}/{number}" for number in range(count)]
    finally:
        for child in filter(Path.is_dir, top.iterdir()):
            child.rmdir()
        top.rmdir()


def cpu_ms(*argv: object) -> float:
    def once() -> float:
        before = children_cpu_seconds()
        run(*argv)
        return 1000 * (children_cpu_seconds() - before)
    return statistics.median(once() for _ in range(5))


def reading_ms(names: list[str]) -> float:
    """The CPU time of a whole round of the monitor: finding the cgroups, reading them and printing the counts."""
    pattern = f"{Path(names[0]).parent}/*"
    with running(PERCH, "monitor", "--cgroups", pattern, "-e", EVENTS, "--interval", 0.1) as monitor:
        assert monitor.stdout
        times = []
        for number, _ in enumerate(monitor.stdout, 1):
            if number % len(names) == 0:
                times.append(int(Path(f"/proc/{monitor.pid}/schedstat").read_text().split()[0]))
            if len(times) > READINGS:
                return (times[-1] - times[0]) / READINGS / 1e6
    raise RuntimeError("the monitor ended early")


def measure(bench: Bench) -> None:
    with cgroups(200) as names:
        words = ("stat", "-a", "-x,", "-e", EVENTS, "--for-each-cgroup", ",".join(names), "true")
        theirs, ours, few = cpu_ms(tool("perf"), *words), cpu_ms(PERCH, *words), reading_ms(names)
    bench.figure("one run of stat, 200 cgroups, 4 events", theirs / ours, "x cheaper",
                 f"{ours:.1f} ms of CPU against {theirs:.1f}")
    bench.figure("one reading with the counters kept open", theirs / few, "x cheaper",
                 f"{few:.2f} ms of CPU against {theirs:.1f}", at_least=10)
    with bench.part("2,000 cgroups"), cgroups(2000) as names:
        many = reading_ms(names)
        bench.figure("one reading of 2,000 cgroups against 200", many / few, "x", f"{many:.2f} ms of CPU", at_most=12)
