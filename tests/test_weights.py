"""All views agree on a weight, and say how much of the CPU time they do not show."""
import collections
import json
import re
from pathlib import Path

import pytest

import forge
from support import PERCH, build, folded, perch, record, run, tool, unprivileged


@pytest.fixture
def cycles():
    Path("perf.data").write_bytes(forge.uneven_cycles().file())


def test_every_view_weighs_by_period(cycles):
    assert re.findall(r"(\S+)% +(\w+)", perch("report", "--sort", "comm")) == [("91.00", "heavy"), ("9.00", "light")]
    assert [(frames[0], weight) for frames, weight in folded("perf.data")] == [("heavy", 9100), ("light", 900)]
    perch("flame", "-o", "out.svg")
    assert "heavy (9100 cycles, 91.00%)" in Path("out.svg").read_text()
    threads = json.loads(perch("export", "--format", "firefox"))["threads"]
    assert {thread["name"]: round(sum(thread["samples"]["weight"])) for thread in threads} == {"heavy": 91, "light": 9}


def test_equal_periods_stay_counts():
    Path("perf.data").write_bytes(forge.plain(100).file())
    assert sum(weight for _, weight in folded("perf.data")) == 100


@pytest.mark.parametrize("period, weights", [(5000, [1000, 1]), (7000, [1000, 7]), (7500, [1000000, 7500])])
def test_late_ticks_leave_a_clock_its_unit(period, weights):
    recording = forge.Recording()
    recording.mmap("/missing/program", 0x1000, 0x1000)
    for time in range(1, 1001):
        recording.sample(time, 0x1010)
    recording.sample(1001, 0x1020, period=period)
    Path("perf.data").write_bytes(recording.file())
    assert [weight for _, weight in folded("perf.data")] == weights


def test_a_clock_has_its_unit_when_every_stack_has_a_late_tick():
    recording = forge.Recording()
    recording.mmap("/missing/program", 0x1000, 0x1000)
    for time, (address, period) in enumerate([(0x1010, 1000), (0x1010, 4000), (0x1020, 3000)], 1):
        recording.sample(time, address, period=period)
    Path("perf.data").write_bytes(recording.file())
    assert [weight for _, weight in folded("perf.data")] == [5, 3]


def test_a_frequency_is_no_measure_of_time(cycles):
    perch("export", "--format", "pprof", "-o", "out.pb.gz")
    raw = run(tool("go"), "tool", "pprof", "-raw", "out.pb.gz").stdout
    assert "samples/count cycles/count" in raw and "nanoseconds" not in raw
    assert not folded("perf.data", "--view", "wall")
    assert json.loads(perch("report", "--quality", "--json"))["cpu_time"] == {
        "sampled_ns": None, "used_ns": None, "causes": []}


@pytest.mark.parametrize("options", [(), ("--call-graph", "none")])
def test_a_function_has_one_self_time(options):
    record(build("twice_inlined.c"), options=options)
    leaves = collections.Counter()
    for frames, weight in folded("perf.data"):
        leaves[frames[-1]] += weight
    assert leaves["step"] > (0.3 if options else 0.8) * sum(leaves.values())

    for words in (("--no-children",), ()):
        rows = perch("report", "-g", "none", "-q", "-t;", "-F", "sample,sym", *words).split("\n")
        assert [row for row in rows if "] step" in row] == [f"{leaves['step']};[.] step"]
    perch("export", "--format", "pprof", "-o", "out.pb.gz")
    top = run(tool("go"), "tool", "pprof", "-top", "-sample_index=0", "out.pb.gz").stdout
    assert int(re.search(r"^ *(\d+) .* step\b", top, re.M)[1]) == leaves["step"]


def cpu_time():
    return json.loads(perch("report", "--quality", "--json", "-f"))["cpu_time"]


def test_a_busy_program_is_sampled_whole():
    used = float(perch("record", "--", build("twice_inlined.c")))
    time = cpu_time()
    assert time["used_ns"] == pytest.approx(used * 1e9, rel=0.15)
    assert time["sampled_ns"] == sum(map(int, perch("script", "-F", "period").split()))
    assert time["sampled_ns"] == pytest.approx(time["used_ns"], rel=0.1)
    assert "CPU time" not in run(PERCH, "report").stderr


IN_THE_KERNEL = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=200", "status=none")


@pytest.mark.parametrize("words", ["report", "export", "script", "flame -o out.svg"])
def test_every_view_tells_of_time_that_it_does_not_show(words):
    record(*IN_THE_KERNEL, options=["-e", "cpu-clock:u"])
    warnings = run(PERCH, *words.split()).stderr
    said = re.search(r"([\d.]+)% of the CPU time is in no sample .* because the (.*)", warnings)
    assert float(said[1]) > 80 and "kernel" in said[2]
    assert "flame" not in words or "of the CPU time is in no sample" in Path("out.svg").read_text()


def test_time_that_the_kernel_hides_is_measured():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    run(*unprivileged(), "record", "--", *IN_THE_KERNEL)
    time = cpu_time()
    assert time["sampled_ns"] < 0.2 * time["used_ns"]
    assert time["causes"][0]["cause"] == "kernel_hidden" and time["causes"][0]["ns"] > 0.7 * time["used_ns"]
