"""A loop that keeps step with the default rate has its true shares, and the rate stays as it was asked for."""
import os
import subprocess

import pytest

from recording import target, wait_for
from support import PERCH, build, folded, perch, perf, record, run, running, share, unprivileged

PERIOD = 10**9 // 999
SECONDS = 2.5
BEFORE_VARIED = 400


@pytest.fixture(scope="module")
def program(module_folder):
    os.chmod(module_folder, 0o755)
    return os.path.abspath(build("in_step.c"))


def heavy_share():
    """It is 75. An even clock gives anything from 0 to 100."""
    samples = [block.split() for block in perch("script", "-f", "-F", "ip,sym").split("\n\n")]
    heavy = ["heavy" in words for words in samples if "work_until" in words][BEFORE_VARIED:]
    assert len(heavy) > 1500
    return 100 * sum(heavy) / len(heavy)


@pytest.mark.parametrize("place, periods", [("main", 1), ("thread", 1), ("process", 2)])
def test_launched(program, place, periods):
    record(program, place, periods * PERIOD, SECONDS, options=("-e", "cpu-clock"))
    assert heavy_share() == pytest.approx(75, abs=9)
    assert set(perf("script", "-G", "-F", "period").split()) == {str(PERIOD)}
    assert "sample_freq }: 999," in perf("evlist", "-v")


def test_without_privileges(program):
    run(*unprivileged(), "record", "-e", "cpu-clock", program, "thread", PERIOD, SECONDS)
    assert heavy_share() == pytest.approx(75, abs=9)


def test_a_thread_born_after_attaching(program):
    with target(program, "late", PERIOD, SECONDS, stdin=subprocess.PIPE) as (process, pid):
        with running(PERCH, "record", "-e", "cpu-clock", "-p", pid) as recorder:
            wait_for(lambda: "in_step" in run(PERCH, "report", "--tasks", check=False).stdout)
            process.communicate("\n")
            assert recorder.wait() == 0
    assert heavy_share() == pytest.approx(75, abs=9)


def test_an_interpreter():
    """Its samples come from events of its own, which stop it."""
    script = f"""if True:
        import time
        def until(end):
            while time.thread_time_ns() < end:
                pass
        def light(start): until(start + {PERIOD // 4})
        def heavy(start): until(start + {PERIOD})
        for start in range(0, {int(SECONDS * 1e9)}, {PERIOD}):
            light(start)
            heavy(start)
    """
    stacks = folded(record("/usr/bin/python3", "-c", script, options=("-e", "cpu-clock")))
    in_loop = [stack for stack in stacks if "until" in stack[0]]
    assert share(in_loop, lambda frames: "heavy" in frames) == pytest.approx(75, abs=9)
