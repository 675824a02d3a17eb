"""The arithmetic of waits, delays and latency, on made-up recordings whose answers are exact."""
import re
from pathlib import Path

import pytest

import forge
from support import PERCH, folded, perch, run

MS = 1_000_000
CONTEXT_SWITCH = 1 << 26
OUT, PREEMPTED = 1 << 13, 1 << 14
STACKS = forge.USUAL | forge.CALLCHAIN


class Timeline(forge.Recording):
    """Times are in milliseconds. A stack is one address, in a missing file that is named after it."""

    def __init__(self, *tids):
        super().__init__([forge.Event(sample_type=STACKS, flags=forge.SAMPLE_ID_ALL | CONTEXT_SWITCH),
                          forge.Event("context-switches", (2,), STACKS, config=3)])
        for tid in tids:
            self.comm(f"t{tid}", tid=tid)
            for place in (0xa, 0xb, 0xc):
                self.mmap(f"/missing/{place:x}", place, 1, tid=tid)

    def switch(self, time, tid=7, misc=0):
        self.add_with_trailer(14, b"", round(time * MS), tid, misc)

    def runs(self, start, end, tid=7, then=OUT, at=None):
        self.switch(start, tid)
        if at:
            self.sample(round(end * MS), at, tid, event=1, chain=(forge.USER, at))
        self.switch(end, tid, then)

    def task(self, kind, time, tid):
        self.add_with_trailer(kind, self.pack("IIIIQ", tid, 7, tid, 7, time * MS), time * MS, 7)

    def save(self):
        Path("perf.data").write_bytes(self.file())


def weights(view, *options):
    stacks = folded("perf.data", "--view", view, *options)
    return {(frames[0], frames[-1].split("+")[0]): weight / MS for frames, weight in stacks}


def test_a_life_from_fork_to_exit():
    timeline = Timeline(7)
    timeline.task(7, 100, 8)
    timeline.runs(103, 110, tid=8, at=0xa)
    timeline.runs(410, 415, tid=8, then=OUT | PREEMPTED, at=0xb)
    timeline.switch(615, 8)
    timeline.task(4, 620, 8)
    timeline.runs(900, 901)
    timeline.save()
    assert weights("wall", "--tid", "8") == {("t7", "[waiting to start]"): 3, ("t7", "a"): 300, ("t7", "b"): 200,
                                             ("t7", "[between samples]"): 17}


def test_an_open_wait_counts_to_the_end_and_none_is_assumed_at_the_start():
    timeline = Timeline(7, 8)
    timeline.runs(100, 101, at=0xa)
    timeline.runs(400, 401, tid=8, at=0xb)
    timeline.runs(1000, 1001)
    timeline.save()
    assert weights("off-cpu") == {("t7", "a"): 899, ("t8", "b"): 600}
    assert weights("off-cpu", "--time", "0.2,0.5") == {("t7", "a"): 300, ("t8", "b"): 99}


def test_lost_switches_leave_the_lifetime_whole():
    timeline = Timeline(7)
    timeline.runs(100, 110, at=0xa)
    timeline.sample(300 * MS, 0xc, chain=(forge.USER, 0xc))  # its return was lost
    timeline.switch(500)  # and so was its leaving
    timeline.switch(500)
    timeline.switch(600, misc=OUT)
    timeline.save()
    found = weights("wall")
    assert sum(found.values()) == pytest.approx(500)
    assert found["t7", "[switches lost]"] == 190 + 200 and ("t7", "a") not in found


def test_sampled_waits_stand_for_the_others_of_their_length():
    """Two places take turns at waits of 2 ms, and a third has waits of 20 ms. One in ten has a stack."""
    timeline, now = Timeline(7, 8), 100
    for turn in range(300):
        place, length = ((0xa, 2), (0xb, 2), (0xc, 20))[turn % 3]
        timeline.runs(now, now + 1, at=place if turn % 60 >= 54 else None)
        now += 1 + length
    timeline.runs(now, now + 1)
    timeline.runs(now + 501, now + 502)
    timeline.runs(now + 500, now + 500.5, tid=8)
    timeline.save()
    found = weights("off-cpu", "--tid", "7")
    assert found == {("t7", "a"): pytest.approx(200, rel=0.05), ("t7", "b"): pytest.approx(200, rel=0.05),
                     ("t7", "c"): 2000, ("t7", "[stack unavailable]"): 500}


@pytest.mark.parametrize("lengths", [(3, 1), (32, 20), (65, 40)])
def test_a_stack_that_makes_its_wait_longer_still_stands_for_the_others(lengths):
    """A stack costs 2 microseconds. That takes 7's samples past a power of two, and leaves 8's below it."""
    timeline = Timeline(7, 8)
    for tid, place, length in zip((7, 8), (0xa, 0xb), lengths):
        for turn in range(1000):
            now, sampled = 100 + turn / 10, turn % 20 == 0
            timeline.runs(now, now + 0.1 - (length + 2 * sampled) / 1000, tid, at=place if sampled else None)
        timeline.switch(200, tid)
    timeline.save()
    assert weights("off-cpu") == pytest.approx({("t7", "a"): lengths[0] + 0.1, ("t8", "b"): lengths[1] + 0.1})


def two_phases():
    """All waits at a have stacks. Of the equally long ones at b that follow, one in five has."""
    timeline = Timeline(7)
    for turn in range(1000):
        timeline.runs(100 + 2 * turn, 101 + 2 * turn, at=0xa if turn < 500 else 0xb if turn % 5 == 0 else None)
    timeline.save()


def test_a_wait_that_was_certain_to_be_sampled_stands_for_no_other():
    two_phases()
    assert weights("off-cpu") == {("t7", "a"): pytest.approx(500, abs=5), ("t7", "b"): pytest.approx(499, abs=5)}


def test_a_range_shows_only_the_stacks_that_were_seen_in_it():
    two_phases()
    assert weights("off-cpu", "--time", "1.1025,1.1105") == {("t7", "[stack unavailable]"): 4}


def test_a_long_wait_never_gets_anothers_stack():
    timeline = Timeline(7)
    for turn in range(21):
        timeline.runs(100 + 41 * turn, 101 + 41 * turn, at=0xa if turn % 2 else None)
    timeline.save()
    assert weights("off-cpu") == {("t7", "a"): 400, ("t7", "[stack unavailable]"): 400}
    assert "50.0% of the time off the CPU has no stack" in run(PERCH, "report", "--stdio", "--view", "wall").stderr


def test_delays_and_their_percentiles():
    timeline, now = Timeline(7), 100
    for delay in (*range(1, 101), 0):
        timeline.runs(now, now + 2, then=OUT | PREEMPTED)
        now += 2 + delay
    timeline.save()
    row = next(line for line in perch("sched", "latency").splitlines() if "t7:7" in line)
    numbers = [float(number) for number in re.findall(r"[\d.]+", row.split("|", 1)[1])]
    assert numbers == [202, 101, 50.5, 100, 5.25, 5.35, 50, 90, 99, 5050]


@pytest.mark.parametrize("switches", [True, False])
def test_latency_counts_a_moment_once(switches):
    """One thread runs alone for as long as four then run together."""
    timeline = Timeline(7, 8, 9, 10)
    if not switches:
        timeline.events[0].flags = forge.SAMPLE_ID_ALL
    for start, tids, place in ((1, (7,), 0xa), (2, (7, 8, 9, 10), 0xb)):
        for tid in tids if switches else ():
            timeline.switch(start, tid)
        for tick in range(1, 1000):
            for tid in tids:
                timeline.sample(start * MS + 1000 * tick + 170 * (tid - 7), place, tid, chain=(forge.USER, place))
        for tid in tids if switches else ():
            timeline.switch(start + 0.9999, tid, OUT)
    timeline.save()

    def serial_share(*options):
        text = perch("report", "--stdio", "--no-children", "-g", "none", "-s", "dso", *options)
        return float(re.search(r"([\d.]+)% +a\b", text)[1])
    assert (serial_share(), serial_share("--latency")) == (20, pytest.approx(50, abs=1 if switches else 4))
