"""Nothing is lost or doubled when the recorder gives every task a new clock in mid-run."""
import collections
import glob
import os
import re
import subprocess

import pytest

from recording import target, wait_for
from support import PERCH, PROGRAMS, build, folded, perch, record, run, running, sample_count

FAMILY = ("/usr/bin/python3", PROGRAMS / "family.py")
CLOCK = ("-e", "cpu-clock", "--no-stop-threads")


@pytest.fixture(autouse=True)
def shapes():
    build("shapes.c")


def check_family(*paths, births=4):
    """One task sleeps through the change, one causes it, one lives on, and two are born of the new clocks."""
    stacks = [stack for path in paths if sample_count(path) for stack in folded(path)]
    counts = collections.Counter()
    for frames, weight in stacks:
        counts[frames[0]] += weight
    for name in ("sleeper", "busy", "parent", "heir"):
        assert 300 < counts[name] < 560, counts
    assert not counts["paused"]
    assert any(frames[0] == "shapes" and frames[-2:] == ["spin", "hot"] for frames, _ in stacks)

    tasks = "".join(perch("script", "--show-task-events", "-G", "-F", "time", "-i", path) for path in paths)
    changes = re.findall(r"(?<! 0\.000000): +PERF_RECORD_(FORK|EXIT)\((\d+):", tasks)
    assert len(changes) == len(set(changes))
    assert collections.Counter(kind for kind, _ in changes) == {"FORK": births, "EXIT": births + 1}


@pytest.mark.parametrize("options", [(), ("--off-cpu",), ("--markers", "none")], ids=" ".join)
def test_launched(options):
    check_family(record(*FAMILY, options=(*CLOCK, *options)))


def test_attached():
    with target(*FAMILY, "wait", stdin=subprocess.PIPE) as (process, pid):
        with running(PERCH, "record", *CLOCK, "-p", pid) as recorder:
            wait_for(lambda: "python3" in run(PERCH, "report", "--tasks", check=False).stdout)
            process.communicate("\n")
            assert recorder.wait() == 0
    check_family("perf.data")


def test_a_series_of_files():
    record(*FAMILY, options=(*CLOCK, "--switch-output=300ms"))
    check_family(*glob.glob("perf.data.*"))


def test_a_pause():
    for name in ("ctl", "ack"):
        os.mkfifo(name)
    check_family(record(*FAMILY, "pause", options=(*CLOCK, "--control", "fifo:ctl,ack")), births=5)
