"""Threads and processes that live for less than a period have their share, at the rate that was asked for."""
import os
import re
import subprocess

import pytest

from fake_kernel import PLAIN, machine
from recording import open_events, target, wait_for
from support import (PERCH, build, calls, folded, parse_folded, perch, perf, record, run, running, sample_count,
                     samples_in, share, unprivileged)


@pytest.fixture(scope="module")
def program(module_folder):
    os.chmod(module_folder, 0o755)
    return os.path.abspath(build("short_lives.c"))


def weight_in(stacks, function):
    return sum(weight for frames, weight in stacks if function in frames)


def short_share(stacks):
    """The percentage of the work that the short threads did. It is 50."""
    short, spawner = weight_in(stacks, "in_short_thread"), weight_in(stacks, "in_spawner")
    assert short + spawner >= 200
    return 100 * short / (short + spawner)


@pytest.mark.parametrize("microseconds", [100, 700, 1500])
def test_threads(program, microseconds):
    stacks = folded(record(program, microseconds, 1.2, options=("-e", "cpu-clock")))
    assert short_share(stacks) == pytest.approx(50, abs=5)
    assert weight_in(stacks, "in_short_thread") == pytest.approx(weight_in(stacks, "alone"), rel=0.3)
    assert share([stack for stack in stacks if "in_short_thread" in stack[0]], calls("in_short_thread")) >= 99


def test_without_privileges(program):
    user = unprivileged()
    run(*user, "record", program, 100, 1.2)
    stacks = parse_folded(run(*user, "export", "--format", "folded", "-o", "-").stdout)
    assert short_share(stacks) == pytest.approx(50, abs=5)


def test_attached(program):
    with target(program, 200, 1, stdin=subprocess.PIPE) as (process, pid):
        with running(PERCH, "record", "-p", pid) as recorder:
            wait_for(lambda: "short_lives" in run(PERCH, "report", "--tasks", check=False).stdout)
            process.communicate("\n")
            assert recorder.wait() == 0
    assert short_share(folded("perf.data")) == pytest.approx(50, abs=5)


def test_cycles(program):
    run(*machine(PLAIN), "record", program, 200, 1)
    assert perch("evlist").startswith("cycles")
    samples = [block.split() for block in perch("script", "-F", "period,ip,sym").split("\n\n") if block.strip()]
    weights = [weight_in([(words, int(words[0])) for words in samples], name)
               for name in ("in_short_thread", "in_spawner")]
    assert weights[0] == pytest.approx(weights[1], rel=0.3)


@pytest.mark.parametrize("options", [("-c", 2000000), ("-F", 500, "--off-cpu"), ("-F", 500, "--call-graph", "none"),
                                     ("-F", 500, "--no-unwind", "--sample-cpu", "-d")], ids=lambda words: words[-1])
def test_the_file_has_only_what_was_asked_for(program, options):
    record(program, 200, 0.6, options=("-e", "cpu-clock", *options))
    rows = [line.split() for line in perf("script", "-G", "-F", "pid,tid,period,event").splitlines()]
    tasks = [row[0].split("/") for row in rows if row[2] == "cpu-clock:"]
    assert {row[1] for row in rows if row[2] == "cpu-clock:"} == {"2000000"}
    assert 120 <= sum(pid != tid for pid, tid in tasks) <= 300
    assert samples_in(perf("report", "--stats")) == sample_count("perf.data")


@pytest.mark.parametrize("line", ["for i in $(seq 600); do /bin/true; done",
                                  "for j in $(seq 30); do sh -c 'for i in $(seq 20); do /bin/true; done'; done"],
                         ids=["one spawner", "nested"])
def test_processes(line):
    """No event sees a process free its memory as it exits, which is a tenth of such a life."""
    said = run(PERCH, "record", "-e", "cpu-clock", "bash", "-c", f"{line}; times")
    if "kernel is invisible" in said.stderr:
        pytest.skip("most of the time is in the kernel, which this user may not sample")
    used_ms = 1000 * sum(map(float, re.findall(r"0m([\d.]+)s", said.stdout)))
    assert 0.7 * used_ms <= sample_count("perf.data") <= 1.15 * used_ms
    assert share(folded("perf.data"), lambda frames: frames[0] == "true") >= 40


def test_the_extra_events_go_when_the_program_calms_down(program):
    # With these records the busy thread keeps its inherited clock, which would otherwise be replaced by more events.
    with target(PERCH, "record", "--switch-events", "sh", "-c", f"{program} 100 0.4; exec {program} 1e9 120 </dev/null",
                stdin=subprocess.PIPE) as (recorder, _):
        calm = open_events(recorder)
        print(file=recorder.stdin, flush=True)
        wait_for(lambda: open_events(recorder) > calm)
        wait_for(lambda: open_events(recorder) == calm)
        assert recorder.poll() is None
