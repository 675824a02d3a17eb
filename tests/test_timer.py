"""The timer, which samples where there are no perf events."""
import json
import os
import re
import subprocess

import pytest

from marker_support import build_program, events
from recording import BURNING, record_until, target
from support import (PERCH, PROGRAMS, build, calls, complete, folded, needs_root, parse_folded, perch, perf, record,
                     refusal, run, running, sample_count, samples_in, share, tool, unprivileged)

TIMER = ("--sampler", "timer")
PERIOD = 10**9 // 999


def built(source):
    @pytest.fixture(scope="module")
    def program(module_folder):
        os.chmod(module_folder, 0o755)
        return os.path.abspath(build(source))
    return program


tasks, rhythms, confined = built("tasks.c"), built("rhythms.c"), built("confined.c")


def timed(*command, options=()):
    return folded(record(*command, options=(*TIMER, *options)))


def seconds_in(path="perf.data", *words):
    return sum(map(int, perch("script", "-G", "-F", "period", "-i", path, *words).split())) / 1e9


def part(stacks, function, other):
    """The percentage of the two functions' time that is the first one's."""
    mine, others = (share(stacks, lambda frames, name=name: name in frames) for name in (function, other))
    return 100 * mine / (mine + others)


@pytest.mark.parametrize("refused", [("perf_event_open",), ("perf_event_open", "process_vm_readv")], ids=len)
def test_it_is_chosen_when_perf_events_are_refused(confined, tasks, refused):
    user = unprivileged()
    said = run(confined, *refused, "--", *user, "record", tasks, "steady", 0.5).stderr.splitlines()
    assert len(said) == 2 and "a timer samples instead" in said[0] and "no kernel frames" in said[0]
    assert "a timer sampled" in run(*user, "report", "--quality").stdout
    assert share(parse_folded(run(*user, "export", "--format", "folded", "-o", "-").stdout), BURNING) >= 97


@pytest.mark.parametrize("words, cause", [
    (("--sampler", "perf"), "seccomp"),
    (("-a",), "-a needs perf events.*seccomp"),
    (("-e", "page-faults"), "page-faults needs perf events.*seccomp"),
    ((*TIMER, "-e", "cpu-clock,task-clock"), "task-clock needs perf events.*leave out --sampler"),
])
def test_what_it_cannot_do_is_refused_with_the_cause(confined, words, cause):
    result = run(confined, "perf_event_open", "--", PERCH, "record", *words, "touch", "ran", check=False)
    assert result.returncode == 1 and re.search(cause, result.stderr, re.S)
    assert not os.path.exists("ran") and not os.path.exists("perf.data")


def test_without_ptrace_either(confined):
    result = run(confined, "perf_event_open", "ptrace", "--", PERCH, "record", "true", check=False)
    assert result.returncode == 1 and "cannot trace" in result.stderr and "seccomp" in result.stderr


def test_perf_reads_the_file(tasks):
    record(tasks, "halves", 0.4, options=TIMER)
    assert samples_in(perf("report", "--stats")) == sample_count("perf.data") >= 100
    report = perf("report", "--stdio", "--children", "-g", "none", "--sort", "comm,dso,symbol")
    assert 35 <= float(re.search(r"(\S+)% +\S+% +tasks +tasks +\[\.\] first_half", report)[1]) <= 65


@pytest.mark.parametrize("options", [(), ("-F", 199), ("-c", 250000), ("-e", "task-clock"), ("-k", "realtime")],
                         ids=str)
def test_the_periods_add_up_to_the_cpu_time(tasks, options):
    record(tasks, "pair", 0.4, options=(*TIMER, *options))
    within = 0.07 if 199 in options else 0.03  # some periods for each thread
    assert seconds_in() == pytest.approx(0.8, abs=2 * within)
    assert seconds_in("perf.data", "--comms", "chosen") == pytest.approx(0.4, abs=within)


def test_a_sleeper_has_no_samples():
    record("sleep", 0.3, options=TIMER)
    assert seconds_in() <= 0.02


@pytest.mark.parametrize("flags, options", [
    (("-static",), ()),
    (("-fno-omit-frame-pointer",), ("--call-graph", "fp")),
    ((), ("--no-unwind",)),
    ((), ("--threads", "-z", "--sample-cpu")),
], ids=lambda words: "".join(words))
def test_stacks(flags, options):
    stacks = timed(build("tasks.c", *flags), "steady", options=options)
    assert share(stacks, lambda frames: "main" in frames and "steady" in frames) >= 90
    assert "fp" in options or share(stacks, BURNING) >= 95


def test_stacks_deeper_than_the_kernel_could_copy(rhythms):
    stacks = timed(rhythms, "deep", 0.2)
    assert share(stacks, lambda frames: complete(frames) and frames.count("descend") == 20) >= 97


def test_go():
    run(tool("go"), "build", "-o", "server", PROGRAMS / "server.go", timeout=900)
    stacks = timed("./server", 400)
    assert share(stacks, lambda frames: "[truncated]" not in frames) >= 97
    assert share(stacks, lambda frames: "main.serve" in frames and "runtime.goexit" in frames[1]) >= 10


def test_late_code_in_a_burst_is_not_charged_for_early_code(rhythms):
    assert part(timed(rhythms, "bursts", 3, options=("-F", 1500)), "early", "late") == pytest.approx(50, abs=6)


@pytest.mark.skipif(re.match(r"6\.([6-9]|1[01])\.", os.uname().release) is not None,
                    reason="a thread that wakes does not preempt in this kernel")
def test_bursts_that_are_full_of_system_calls_keep_their_samples(rhythms):
    """Where an interrupt takes longer than the time between two calls, every plain stop comes in one."""
    record(rhythms, "bursts", 1, options=TIMER)
    assert sample_count("perf.data") >= 300
    assert seconds_in() == pytest.approx(1, rel=0.1)


def test_time_in_the_kernel_is_shown_in_its_caller(rhythms):
    assert part(timed(rhythms, "calls"), "in_kernel", "burn") == pytest.approx(50, abs=8)


def test_all_user_leaves_out_system_calls(rhythms):
    assert part(timed(rhythms, "calls", options=("--all-user",)), "in_kernel", "burn") <= 30


@pytest.mark.parametrize("microseconds", [300, 1500])
def test_short_threads_get_their_share(microseconds):
    stacks = timed(build("short_lives.c"), microseconds, 1.2)
    assert part(stacks, "in_short_thread", "in_spawner") == pytest.approx(50, abs=10)


def test_short_processes_get_their_share():
    said = run(PERCH, "record", *TIMER, "bash", "-c", "for i in $(seq 500); do /bin/true; done; times")
    shell_user, shell_system, *children = map(float, re.findall(r"0m([\d.]+)s", said.stdout))
    assert seconds_in("perf.data", "--comms", "true") == pytest.approx(sum(children), rel=0.3)
    # The shell runs mostly while perch is answering its stops. What no sample finds of it must be told.
    used = shell_user + shell_system + sum(children)
    told = run(PERCH, "report", "--stdio").stderr
    assert seconds_in() == pytest.approx(used, rel=0.25) or "of the CPU time is in no sample" in told
    assert share(folded("perf.data"), lambda frames: frames[0] == "true") >= 30


def test_a_library_in_the_place_of_another(rhythms):
    for name in ("left", "right"):
        build("rhythms.c", "-shared", "-fPIC", f"-DPLUGIN={name}", name=f"{name}.so")
    stacks = timed(rhythms, "plugins", 0.6)
    for name, other in (("left", "right"), ("right", "left")):
        assert share(stacks, calls(f"use_{name}", name)) >= 35
        assert share(stacks, lambda frames, name=name, other=other: f"use_{name}" in frames and other in frames) == 0


def test_attached(tasks):
    with target(tasks, "pair", 60) as (process, chosen):
        record_until(200, *TIMER, "-p", process.pid)
        assert {frames[0] for frames, _ in folded("perf.data")} >= {"chosen", "other"}
        assert share(folded("perf.data"), calls("named_thread", "burn")) >= 97
        os.remove("perf.data")
        record_until(100, *TIMER, "-t", chosen)
        assert {frames[0] for frames, _ in folded("perf.data")} == {"chosen"}


def test_attached_until_the_end(tasks):
    with target(tasks, "leaderless", 1) as (process, _):
        perch("record", *TIMER, "-p", process.pid)
        assert process.wait() == 0
    assert share(folded("perf.data"), calls("named_thread", "burn")) >= 97


def test_the_time_used_includes_children_born_after_attaching(tasks):
    with running("sh", "-c", f"while :; do {tasks} steady 0.1 > /dev/null; done") as parent:
        perch("record", *TIMER, "-p", parent.pid, "--duration", 1)
    time = json.loads(perch("report", "--quality", "--json"))["cpu_time"]
    assert time["used_ns"] == pytest.approx(time["sampled_ns"], rel=0.25) and time["used_ns"] > 1e8


def test_more_threads_than_descriptors(rhythms):
    with target(rhythms, "crowd", 60) as (_, pid):
        run("prlimit", "--nofile=256:256", PERCH, "record", *TIMER, "-p", pid, "--duration", 1)
    assert share(folded("perf.data"), calls("main", "crowd", "burn")) >= 97


def test_a_process_that_has_a_tracer(tasks):
    with target(tool("strace"), "-o", "/dev/null", tasks, "steady", 60) as (_, pid):
        assert "traced already" in refusal("record", *TIMER, "-p", pid)


def test_delay_and_no_inherit(tasks):
    stacks = timed("sh", "-c", f"{tasks} halves 0.02; sleep 2; {tasks} steady", options=("-D", 1500))
    assert "first_half" not in str(stacks) and share(stacks, BURNING) >= 90
    assert "burn" not in str(timed(tasks, "pair", 0.1, options=("--no-inherit",)))


def test_waits():
    stacks = folded(record(build("waits.c"), options=(*TIMER, "--off-cpu")), "--view", "wall")
    ours = [(frames, weight) for frames, weight in stacks if frames[0] == "waits"]
    for function, percent in {"wait_sleep": 10, "wait_pipe": 20, "wait_lock": 50}.items():
        assert share(ours, calls("main", function)) == pytest.approx(percent, abs=8)


def test_markers():
    program = build_program()
    assert events(record(program, "tick 2", options=(*TIMER, "--markers", "demo"))) == [
        "demo:tick: sequence=0", "demo:tick: sequence=1"]


def test_top_and_flame(confined, tasks):
    words = (confined, "perf_event_open", "--", PERCH)
    tables = run(*words, "top", "--stdio", "-d", 0.2, "--", tasks, "steady", 1).stdout
    assert max(map(float, re.findall(r"(\S+)% .*\] burn", tables))) >= 80
    run(*words, "flame", "-o", "out.svg", "--", tasks, "steady")
    with open("out.svg") as picture:
        assert "steady" in picture.read()


@pytest.fixture
def in_gvisor(folder):
    """Runs a command under perch in gVisor. That gives its standard input to nobody, so it must not be /dev/null."""
    sandbox = ("unshare", "-m", tool("runsc"), "--root", f"{folder}/state", "--network=none", "--ignore-cgroups", "do",
               "--force-overlay=false", "--cwd", folder, "timeout", "-s", "KILL", 120)
    if run(*sandbox, "true", check=False, stdin=subprocess.PIPE).returncode:
        pytest.skip("gVisor does not run here")
    return lambda *command: run(*sandbox, PERCH, "record", *command, stdin=subprocess.PIPE).stderr


@needs_root
def test_under_gvisor(tasks, in_gvisor):
    assert "a timer samples instead" in in_gvisor("sh", "-c", f"{tasks} steady 1; true")
    assert share(folded("perf.data", "--comms", "tasks"), BURNING) >= 85


@needs_root
@pytest.mark.parametrize("scene", ["busy_waits", "handled_child_signal", "job_control"])
def test_a_program_under_gvisor_notices_nothing(in_gvisor, scene):
    assert "wrote" in in_gvisor(build("unaware.c"), scene)
