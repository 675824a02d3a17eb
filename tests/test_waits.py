"""Off-CPU and wall-clock profiles, held against the times that the program measured itself."""
import glob
import os
import re
import signal
import subprocess
import time

import pytest

from forge_kernel import Trace
from support import (PERCH, ROOT, build, calls, folded, needs_root, perch, refusal, run, running, sample_count,
                     unprivileged)
from tracefs import need, traced, traced_perf, traced_perf_record

MS = 1_000_000
PLACES = ("wait_sleep", "wait_pipe", "wait_lock", "wait_to_read", "wait_condition", "compute")


def truth(result):
    return {name: int(value) for name, value in re.findall(r"^(\w+) (\d+)$", result.stdout, re.M)}


def time_in(stacks, thread, *functions):
    holds = calls(*functions) if functions else bool
    return sum(weight for frames, weight in stacks if frames[0] == thread and holds(frames))


def wall(path="perf.data", *options):
    return folded(path, "--view", "wall", *options)


def lock_rows(text):
    rows = re.findall(r"^ *(\d+) +([\d.]+) ms +([\d.]+) ms +[\d.]+ ms +(\S+)   (.+)$", text, re.M)
    return {(kind, caller): (int(count), float(total) * MS, float(longest) * MS)
            for count, total, longest, kind, caller in rows}


def assert_explained(times, stacks, places=PLACES):
    """A preemption between a call and the clock around it is the only slack that is allowed."""
    for place in places:
        assert time_in(stacks, "timed_waits", "main", place) == pytest.approx(times[place], rel=0.02, abs=25 * MS)
    assert time_in(stacks, "timed_waits", "main") == pytest.approx(times["main"], rel=0.04)


def lifetimes(path):
    """From the records of birth and death alone."""
    lines = perch("script", "-i", path, "--show-task-events", "--ns", "-G", "-F", "comm,tid,time")
    events = re.findall(r"(\d+) +([\d.]+): +PERF_RECORD_(COMM exec|FORK|EXIT)(?:\(\d+:(\d+)\))?", lines)
    born = {int(child or tid): float(time) for tid, time, kind, child in events if kind != "EXIT"}
    return {int(child): (float(time) - born[int(child)]) * 1e9 for _, time, kind, child in events if kind == "EXIT"}


def assert_lives_add_up(path):
    lives = lifetimes(path)
    assert len(lives) == 2
    for tid, life in lives.items():
        assert sum(weight for _, weight in wall(path, "--tid", str(tid))) == pytest.approx(life, rel=0.001)


@pytest.fixture(scope="module")
def program(module_folder):
    os.chmod(module_folder, 0o755)
    return os.path.abspath(build("timed_waits.c"))


@pytest.fixture(scope="module")
def mix(program, module_folder):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    path = f"{module_folder}/mix.data"
    return path, truth(run(PERCH, "record", "--off-cpu", "-o", path, program, "mix"))


def test_wall_view_explains_each_wait(mix):
    assert_explained(mix[1], wall(mix[0]))


def test_on_plus_off_is_the_lifetime(mix):
    assert_lives_add_up(mix[0])


def test_off_cpu_view_leaves_the_running_out(mix):
    everything, waits = wall(mix[0]), folded(mix[0], "--view", "off-cpu")
    running_time = time_in(everything, "timed_waits", "compute") - time_in(waits, "timed_waits", "compute")
    assert 85 * MS < running_time < 0.02 * mix[1]["main"] + mix[1]["compute"]
    assert time_in(waits, "timed_waits", "wait_lock") == pytest.approx(mix[1]["wait_lock"], abs=25 * MS)


def test_cpu_view_has_only_the_cpu_samples(mix):
    clock_samples = len(re.findall("cpu-clock|cycles", perch("script", "-i", mix[0], "-G", "-F", "event")))
    assert 50 < sum(weight for _, weight in folded(mix[0])) == clock_samples < sample_count(mix[0])


def test_waits_end_in_their_cause_rather_than_the_scheduler(mix):
    leaves = {frames[-1] for frames, _ in folded(mix[0], "--view", "off-cpu") if "wait_sleep" in frames}
    assert leaves and not leaves & {"__schedule", "schedule"}


def test_time_ranges_cut_waits(mix):
    halves = [sum(weight for _, weight in wall(mix[0], "-c", "timed_waits", "--time", part))
              for part in ("0%-50%", "50%-100%")]
    assert halves[0] == pytest.approx(halves[1], rel=0.1)


def test_perf_reads_the_recording(mix):
    assert "wait_lock" in traced_perf("script", "-i", mix[0])


def test_lock_contention_names_the_caller(mix):
    rows = lock_rows(perch("lock", "contention", "-i", mix[0]))
    assert {("mutex", "wait_lock"), ("rwlock:R", "wait_to_read")} <= rows.keys()
    assert not any(caller in ("wait_condition", "wait_pipe", "wait_sleep") for _, caller in rows)
    count, total, longest = rows["mutex", "wait_lock"]
    assert (count, total) == (1, longest)
    assert total == pytest.approx(mix[1]["wait_lock"], abs=25 * MS)


@needs_root
def test_stack_copies_are_unwound_at_reading(program):
    times = truth(run(PERCH, "record", "--off-cpu", "--no-unwind", program, "mix"))
    assert_explained(times, wall())


def test_perfs_own_recording_of_switches(program):
    result = traced_perf_record("--switch-events", "--call-graph", "dwarf", "-e",
                                "cpu-clock/freq=999/,context-switches/period=1/", program, "mix")
    assert_explained(truth(result), wall())


def test_without_privileges(program):
    result = run(*unprivileged(), "record", "--off-cpu", program, "mix")
    stacks = wall()
    assert_lives_add_up("perf.data")
    assert time_in(stacks, "timed_waits", "wait_lock") == pytest.approx(truth(result)["wait_lock"], abs=25 * MS)
    with open("/proc/sys/kernel/perf_event_paranoid") as level:
        assert ("CAP_PERFMON" in result.stderr) == (int(level.read()) > 1)


def test_waits_without_stacks_are_labelled(program):
    times = truth(run(PERCH, "record", "--switch-events", program, "mix"))
    result = run(PERCH, "export", "--format", "folded", "--view", "off-cpu", "-o", "-")
    assert "has no stack" in result.stderr and "record --off-cpu" in result.stderr
    waited = int(re.search(r"^timed_waits;\[stack unavailable\] (\d+)$", result.stdout, re.M)[1])
    assert waited >= 0.98 * (times["main"] - times["compute"])


def test_waits_that_are_open_at_both_ends(program):
    with running(program, "stuck") as child:
        child.stdout.readline()
        perch("record", "--off-cpu", "-p", child.pid, "--duration", "0.5")
    stacks = wall()
    assert 490 * MS < time_in(stacks, "stuck") < 5000 * MS
    assert time_in(stacks, "stuck", "stuck_on_lock", "wait_lock") > 0.9 * time_in(stacks, "stuck")
    assert time_in(stacks, "timed_waits", "main", "wait_pipe") == pytest.approx(time_in(stacks, "stuck"), rel=0.1)


@needs_root
def test_a_storm_of_switches_keeps_totals_and_long_waits(program):
    times = truth(run(PERCH, "record", "--off-cpu-stacks", "1000", program, "storm", 50000, 2))
    events = perch("script", "-G", "-F", "event")
    assert events.count("context-switches") < 3000 + 2000 * times["main"] / 1e9
    assert_lives_add_up("perf.data")
    stacks = wall()
    assert time_in(stacks, "timed_waits", "wait_sleep") == pytest.approx(times["wait_sleep"], rel=0.25)
    # Other programs hold up a few trips, and no window may fall on so rare a wait.
    assert 0.85 * times["quick_trips"] < time_in(stacks, "timed_waits", "round_trip") < 1.1 * times["round_trip"]


@needs_root
def test_a_thread_pool_past_the_rate_limit_gets_its_true_shares(program):
    times = truth(run(PERCH, "record", "--off-cpu", program, "pool"))
    events = perch("script", "-G", "-F", "event")
    assert events.count("context-switches") < 0.7 * 64 * 400
    stacks = wall()
    places = ("wait_early", "wait_late", "wait_sleep")
    for place in places:
        assert time_in(stacks, "timed_waits", place) == pytest.approx(times[place], abs=0.05 * sum(times.values()))
    assert time_in(stacks, "timed_waits", "wait_sleep") == pytest.approx(times["wait_sleep"], rel=0.05)
    assert not any("wait_early" in frames for frames, _ in wall("perf.data", "--time", "70%-100%"))


def test_time_on_another_cpu_is_no_wait(program):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    with running("sh", "-c", f"read go; exec {program} commute {cpus[0]} {cpus[1]}", stdin=subprocess.PIPE) as child:
        with running(PERCH, "record", "--off-cpu", "-C", cpus[0], "-p", child.pid) as recorder:
            while not os.path.exists("perf.data"):
                assert recorder.poll() is None
            time.sleep(0.2)
            times = truth(subprocess.CompletedProcess((), 0, child.communicate("go\n")[0]))
            recorder.communicate()
    waited = time_in(folded("perf.data", "--view", "off-cpu"), "timed_waits")
    assert 0.9 * times["wait_sleep"] < waited < times["wait_sleep"] + times["compute"] / 2


def test_each_file_of_a_series_has_the_threads_that_sleep_throughout(program):
    with running(program, "stuck") as child:
        child.stdout.readline()
        perch("record", "--off-cpu", "--switch-output=1s", "-p", child.pid, "--duration", "1.5")
    stacks = wall(max(glob.glob("perf.data.*")))
    assert time_in(stacks, "stuck", "stuck_on_lock", "wait_lock") == time_in(stacks, "stuck") > 100 * MS


def test_latency_adds_up_to_the_length_of_the_run(program):
    perch("record", "--latency", "-e", "cpu-clock", program, "stages")
    runs = [(float(words[0]) - float(words[5]) / 1000, float(words[0]))
            for words in map(str.split, perch("sched", "timehist").splitlines()[3:])]
    length = max(end for _, end in runs) - min(runs)[0]
    total = re.search(r"Event count.*: (\d+)", perch("report", "--stdio", "--latency"))[1]
    assert int(total) / 1e9 == pytest.approx(length, rel=0.15)


def test_latency_refuses_other_views(mix):
    assert "--view" in refusal("report", "-i", mix[0], "--latency", "--view", "wall")


def delay_rows(*options):
    rows = (line.split("|") for line in perch("sched", "latency", *options).splitlines() if "avg:" in line)
    return {cells[0].strip().rsplit(":", 1)[0]: [float(re.search(r"[\d.]+", cell)[0]) for cell in cells[1:-1]]
            for cells in rows}


def test_sched_tells_who_woke_whom(program):
    need("events/sched/sched_waking")
    times = truth(traced("record", "--off-cpu", "--call-graph", "none", program, "mix"))
    history = perch("sched", "timehist").splitlines()
    woken = [(words[2].split("[")[0], float(words[3]), words[7].split("[")[0] or words[7])
             for words in map(str.split, history[3:]) if len(words) == 8]
    lock_wait = pytest.approx(times["wait_lock"] / MS, abs=25)
    assert ("timed_waits", lock_wait, "holder") in woken
    assert any(name == "holder" and wait >= 300 and waker == "[interrupt]" for name, wait, waker in woken)


def test_sched_record_agrees_with_the_program_and_with_perf(program):
    need("events/sched/sched_switch")
    times = truth(traced("sched", "record", program, "mix"))
    tid = re.search(r"holder\[(\d+)/(\d+)\]", perch("sched", "timehist", "-c", "holder"))
    ran, _, average, longest, _, _, median, p90, p99, waited = delay_rows("--tid", tid[2])["timed_waits"]
    # Some kernels hide the switches of their own helpers. A run that began with one shows as a wait, and no run.
    stays = (line.split() for line in perch("sched", "timehist", "--tid", tid[2]).splitlines()[3:])
    unseen = sum(float(words[3]) for words in stays if words[5] == "0.000")
    assert 100 - unseen <= ran <= times["compute"] / MS + 50
    assert ran + waited >= times["main"] / MS
    assert 0 < median <= p90 <= p99 <= longest and average <= longest

    def delays(text):
        return [float(line.split()[4]) for line in text.splitlines() if f" holder[{tid[1]}/" in line[:60]]
    theirs = delays(traced_perf("sched", "timehist"))
    assert len(theirs) >= 3 and max(theirs) <= max(delays(perch("sched", "timehist"))) + 0.002


def test_a_missing_switch_gives_no_run_time_and_no_delay():
    """Thread 8 never leaves in the records, and nothing shows 7 coming back after it."""
    fields = {"prev_pid": "i", "prev_state": "Q", "next_pid": "i"}
    trace = Trace("sched", tracepoints={"sched:sched_switch": (fields, '"%d", REC->next_pid')})
    for tid, name in ((7, "seen"), (8, "hidden"), (9, "other")):
        trace.comm(name, tid=tid)
    for at, leaver, comer in ((1, 9, 7), (3, 7, 8), (50, 7, 9), (52, 9, 7), (100, 7, 9)):
        trace.hit("sched_switch", at * MS, pid=leaver, prev_pid=leaver, next_pid=comer)
    trace.save()
    rows = delay_rows()
    assert rows["hidden"][0] == 0
    assert (rows["seen"][0], rows["seen"][3]) == (50, 2)


def test_sched_without_privileges(program):
    run(*unprivileged(), "sched", "record", program, "mix")
    assert delay_rows()["holder"][-1] >= 650
    assert "wake-ups were not recorded" in run(PERCH, "sched", "latency").stderr


def test_kernel_locks(program):
    need("events/lock/contention_begin")
    traced("lock", "record", program, "remap")
    begins = perch("script", "-G", "-F", "event").count("contention_begin")
    assert begins >= 10
    rows = lock_rows(perch("lock", "contention"))
    assert begins / 3 <= sum(count for count, _, _ in rows.values()) <= begins + 10
    assert any(kind.startswith("rwsem") and re.search(r"^\[k\] .*(map|populate)", caller) for kind, caller in rows)


@pytest.mark.parametrize("words", [("sched", "latency"), ("lock", "contention"), ("trace", "-i", "perf.data")])
def test_a_plain_recording_is_refused_with_the_cure(words):
    perch("record", "true")
    assert f"perch {words[0]} record" in refusal(*words)


@needs_root
def test_the_manuals_lock_convoy():
    convoy = build(ROOT / "examples" / "lock_convoy.c")
    slow, fixed = (lock_rows(perch("lock", "contention", convoy, *words)) for words in ((), ("fixed",)))
    waited = slow["mutex", "update_totals"][1]
    assert waited > 500 * MS and fixed.get(("mutex", "update_totals"), (0, 0))[1] < waited / 4


@needs_root
def test_the_manuals_slow_read():
    perch("record", "--off-cpu", build(ROOT / "examples" / "slow_read.c"))
    assert time_in(wall(), "slow_read", "main", "load_prices", "load_file") >= 590 * MS


def test_an_interrupted_recording_keeps_its_open_waits(program):
    with running(PERCH, "record", "--off-cpu", program, "stuck") as recorder:
        recorder.stdout.readline()
        run("sleep", "0.3")
        recorder.send_signal(signal.SIGTERM)
        recorder.communicate()
    assert time_in(wall(), "stuck") > 200 * MS


@needs_root
def test_perfs_recording_of_some_cpus_claims_no_waits(program):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    traced_perf_record("--switch-events", "-N", "-B", "--synth=no", "-e", "dummy", "-C", cpus[0],
                       "taskset", "-c", cpus[0], program, "commute", *cpus)
    assert {frames[-1] for frames, _ in folded("perf.data", "--view", "off-cpu", "-c", "timed_waits")} == {
        "[waiting, or on a CPU that was not recorded]"}
