"""stat and monitor count CPUs, threads and cgroups that appear after they have begun."""
import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from cgroups import cgroup, inside
from fake_kernel import put, replacing
from recording import open_events, wait_for
from support import PERCH, build, needs_root, run, running, tool

PAGES = 20000
SUMMED = ("-j", "-I", 20, "--summary", "-e", "faults")


@pytest.fixture(scope="module")
def programs(module_folder):
    return {name: os.path.abspath(build(f"{name}.c")) for name in ("shapes", "late_threads")}


def touched(count, times=1):
    return times * PAGES <= float(count) < times * PAGES + 2000


def tell(process):
    process.stdin.write("\n")
    process.stdin.flush()


class Counting:
    """A running perch that prints JSON lines."""

    def __init__(self, process, stream):
        self.process, self.stream, self.rows = process, stream, []

    def wait_for_row(self, holds=lambda row: True):
        for line in self.stream:
            self.rows.append(json.loads(line))
            if holds(self.rows[-1]):
                return
        pytest.fail(f"no such row in {self.rows[-5:]}")

    def finish(self):
        self.process.send_signal(signal.SIGTERM)
        self.rows += map(json.loads, self.stream)
        assert self.process.wait(30) == 0

    def totals(self, key):
        self.finish()
        return {row[key]: row["counter-value"] for row in self.rows if "interval" not in row}


@contextlib.contextmanager
def counting(*argv):
    with running(*argv, stderr=subprocess.STDOUT) as process:
        counter = Counting(process, process.stdout)
        counter.wait_for_row()
        yield counter


def replays(counter):
    """Our own report gives the same rows, and perf's does not stumble over what came late."""
    run(tool("perf"), "stat", "report", "-i", "perf.data")
    return list(map(json.loads, run(PERCH, "stat", "report", "-j", "--summary").stderr.splitlines())) == counter.rows


def test_a_new_thread_gets_a_row_and_nothing_is_lost(programs):
    with running(programs["late_threads"], stdin=subprocess.PIPE) as target:
        with counting(PERCH, "stat", "record", *SUMMED, "--per-thread", "-p", target.pid) as counter:
            tell(target)
            counter.wait_for_row(lambda row: row["thread"].startswith("late-"))
            tell(target)
            target.wait()
            totals = {name.rsplit("-", 1)[0]: value for name, value in counter.totals("thread").items()}
    assert touched(totals.pop("late")) and touched(totals.pop("[others]"))
    assert [touched(value, times=0) for value in totals.values()] == [True]
    assert replays(counter)


def test_threads_born_while_attaching_are_counted_once(programs):
    with running(programs["late_threads"], "many", stdin=subprocess.PIPE) as target:
        target.stdout.readline()
        with counting(PERCH, "stat", *SUMMED, "-e", "cs,cs,cs,cs", "--all-user", "-p", target.pid) as counter:
            born = int(target.stdout.readline())
            tell(target)
            target.wait()
            assert 1000 * born <= float(counter.totals("event")["faults"]) < 1000 * born + 900


@needs_root
def test_a_new_cgroup_gets_rows(programs):
    with cgroup("old") as top:
        with counting(PERCH, "stat", "record", *SUMMED, "--for-each-cgroup", f"{top.name}/*") as counter:
            (top / "new").mkdir()
            counter.wait_for_row(lambda row: row["cgroup"].endswith("/new"))
            run(*inside(top / "new", programs["shapes"], "touch_pages"))
            totals = counter.totals("cgroup")
    assert touched(totals[f"{top.name}/new"]) and totals[f"{top.name}/old"] == "<not counted>"
    assert replays(counter)


@needs_root
@pytest.mark.parametrize("option", ["-G", "--for-each-cgroup"])
def test_a_cgroup_that_is_made_anew_goes_on_counting(programs, option):
    with cgroup("service") as top, counting(PERCH, "stat", *SUMMED, option, f"{top.name}/service") as counter:
        work = inside(top / "service", programs["shapes"], "touch_pages")
        run(*work)
        (top / "service").rmdir()
        wait_for(lambda: not open_events(counter.process))
        (top / "service").mkdir()
        wait_for(lambda: open_events(counter.process) == os.cpu_count())
        run(*work)
        assert touched(counter.totals("cgroup")[f"{top.name}/service"], times=2)


def faults_by(rows, key):
    sums = {}
    for row in rows:
        for value in row["values"]:
            place = {**row, **value}[key]
            sums[place] = sums.get(place, 0) + value["scaled"]
    return sums


@needs_root
def test_the_monitor_counts_a_cgroup_that_lives_within_one_interval(programs):
    with cgroup("old") as top:
        with running(PERCH, "monitor", "--cgroups", f"{top.name}/*", "-e", "faults", "--interval", 600) as monitor:
            wait_for(lambda: open_events(monitor) == os.cpu_count())
            (top / "brief").mkdir()
            wait_for(lambda: open_events(monitor) == 2 * os.cpu_count())
            run(*inside(top / "brief", programs["shapes"], "touch_pages"))
            (top / "brief").rmdir()
            counter = Counting(monitor, monitor.stdout)
            counter.finish()
    assert touched(faults_by(counter.rows, "cgroup")[f"{top.name}/brief"])


def with_cpu_1_offline():
    """Only sysfs says so. The CPU itself runs on."""
    put(Path("cpus/online"), "0")
    Path("cpus/cpu0/topology").mkdir(parents=True)
    return replacing({"/sys/devices/system/cpu": "cpus"})


def bring_cpu_1_online():
    Path("cpus/fresh").mkdir()
    Path("cpus/cpu1").mkdir(exist_ok=True)
    Path("cpus/fresh").rename("cpus/cpu1/topology")
    put(Path("cpus/next"), "0-1")
    Path("cpus/next").rename("cpus/online")


def test_a_new_cpu_is_counted(programs):
    with cgroup() as top:
        work = ("taskset", "-c", 1, *inside(top, programs["shapes"], "touch_pages"))
        with counting(*with_cpu_1_offline(), PERCH, "stat", "record", *SUMMED, "-A", "-G", top.name) as counter:
            run(*work)
            bring_cpu_1_online()
            counter.wait_for_row(lambda row: row["cpu"] == "1")
            run(*work)
            totals = counter.totals("cpu")
    assert totals["0"] == "<not counted>" and touched(totals["1"]) and replays(counter)


def test_the_monitor_counts_a_new_cpu(programs):
    with cgroup() as top:
        with counting(*with_cpu_1_offline(), PERCH, "monitor", "--cgroups", top.name, "-e", "faults,cs", "-A",
                      "--interval", 0.02, "--json", "--textfile", "perch.prom") as counter:
            bring_cpu_1_online()
            counter.wait_for_row(lambda row: len(row["values"]) == 4)
            run("taskset", "-c", 1, *inside(top, programs["shapes"], "touch_pages"))
            counter.finish()
    total, = (line.split()[1] for line in open("perch.prom")
              if line.startswith("perch_events_total") and 'event="faults",cpu="1"' in line)
    assert touched(total) and faults_by(counter.rows, "cpu")[0] == 0
