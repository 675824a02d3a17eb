"""perch record: targets, endings, events and privileges."""
import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from recording import BURNING, record_until, samples_so_far, target, wait_for
from support import (PERCH, build, calls, complete, folded, needs_root, parse_folded, perch, perf, record, refusal,
                     run, running, sample_count, samples_in, share, tool, unprivileged)


@pytest.fixture(scope="module")
def tasks(module_folder):
    os.chmod(module_folder, 0o755)
    return os.path.abspath(build("tasks.c"))


def names(path="perf.data"):
    return {frames[0] for frames, _ in folded(path)}


def attributes(text):
    """The first attributes that -vv printed."""
    block = text.split("perf_event_attr:\n")[1].split("\n---")[0]
    return dict(re.split(r"\s{2,}|(?<=})\s", line.strip(), maxsplit=1) for line in block.splitlines())


def asked_for(*options):
    return attributes(run(PERCH, "record", "-vv", *options, "true", check=False).stderr)


def test_stacks_are_whole_and_samples_match_cpu_time(tasks):
    said = run(PERCH, "record", "-e", "task-clock", tasks, "steady", 0.4).stderr
    count = sample_count("perf.data")
    assert 300 <= count <= 500
    assert share(folded("perf.data"), BURNING) >= 95
    assert f"wrote {count} samples to perf.data" in said
    assert "warning" not in said
    assert os.stat("perf.data").st_mode & 0o777 == 0o600


def test_perf_reads_every_sample_with_its_stack(tasks):
    path = record(tasks, "steady")
    assert samples_in(perf("report", "--stats", "-i", path)) == sample_count(path)
    assert perf("script", "--no-inline", "-F", "ip,sym").count(" main\n") >= 0.95 * sample_count(path)


def test_short_processes_keep_their_stacks_and_names(tasks):
    """Each runs for less than a round, from a binary that is gone at once."""
    stacks = folded(record("sh", "-c", f"for i in $(seq 20); do cp {tasks} brief$i; ./brief$i steady 0.02; "
                                       "rm brief$i; done"))
    burning = [(frames, weight) for frames, weight in stacks if frames[0].startswith("brief")]
    assert share(burning, BURNING) >= 85
    assert len({frames[0] for frames, _ in burning}) == 20


def test_no_inherit_leaves_out_children(tasks):
    record("sh", "-c", f"{tasks} steady 0.1; true", options=("--no-inherit",))
    assert "tasks" not in perch("script", "-G", "-F", "comm")


@pytest.mark.parametrize("line, status", [("exit 7", 7), ("kill -SEGV $$", 128 + signal.SIGSEGV)])
def test_status_is_the_programs(tasks, line, status):
    assert run(PERCH, "record", "sh", "-c", f"{tasks} steady 0.1; {line}", check=False).returncode == status
    assert share(folded("perf.data"), BURNING) >= 80


def test_missing_program_leaves_the_last_recording_alone():
    before = Path(record("true")).read_bytes()
    result = run(PERCH, "record", "no-such-program", check=False)
    assert (result.returncode, Path("perf.data").read_bytes()) == (127, before)
    assert "no-such-program" in result.stderr


def test_program_that_cannot_run():
    Path("text").touch()
    result = run(PERCH, "record", "./text", check=False)
    assert result.returncode == 126 and "Permission denied" in result.stderr


def test_bad_output_keeps_the_program_from_running():
    assert "no/such/folder" in refusal("record", "-o", "no/such/folder/out", "touch", "ran")
    assert not os.path.exists("ran")


def test_program_inherits_nothing_of_the_recorder():
    probe = ("sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n")
    assert perch("record", *probe) == run(*probe).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_completes_the_file_and_ends_the_program(tasks, number):
    with target(PERCH, "record", tasks, "steady", 60) as (recorder, pid):
        wait_for(lambda: samples_so_far() >= 50)
        recorder.send_signal(number)
        assert recorder.wait() == (-number if number == signal.SIGINT else 0)
        assert not os.path.exists(f"/proc/{pid}")
    assert share(folded("perf.data"), BURNING) >= 85
    assert "warning" not in run(PERCH, "report", "--stats").stderr


def test_ctrl_c_ends_a_shell_loop(tasks):
    with target("bash", "-c", f"for i in 1 2; do $PERCH record -o $i.data {tasks} steady 60; done") as (loop, _):
        wait_for(lambda: samples_so_far("1.data") >= 50)
        os.killpg(loop.pid, signal.SIGINT)
        assert "wrote" in loop.communicate(timeout=30)[1]
    assert not os.path.exists("2.data")


def test_background_job_survives_the_signal_that_it_was_told_to_ignore(tasks):
    with target("sh", "-c", f"trap '' INT; exec $PERCH record {tasks} steady 60") as (recorder, _):
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0


def test_duration_and_delay(tasks):
    before = time.monotonic()
    record(tasks, "steady", 60, options=("-D", 300, "--duration", 0.5))
    times = [float(line.strip(" :")) for line in perch("script", "-G", "-F", "time").splitlines()]
    assert times[0] >= before + 0.3
    assert all(BURNING(frames) for frames, _ in folded("perf.data"))


def test_attach_names_the_earliest_samples(tasks):
    with target(tasks, "pair", 60) as (process, _):
        record_until(150, "-p", process.pid)
        assert process.poll() is None
    assert names() == {"chosen", "other"}
    assert share(folded("perf.data"), calls("named_thread", "burn")) >= 99
    assert perf("script", "--no-inline", "-F", "ip,sym").count(" named_thread\n") >= 0.99 * sample_count("perf.data")


def test_attach_to_one_thread(tasks):
    with target(tasks, "pair", 60) as (_, tid):
        record_until(50, "-t", tid)
    assert names() == {"chosen"}
    assert "other" not in perch("report", "--tasks")
    assert share(folded("perf.data"), calls("named_thread", "burn")) >= 99


def test_attach_when_the_first_thread_has_ended(tasks):
    with target(tasks, "leaderless", 60) as (process, _):
        record_until(50, "-p", process.pid)
    assert share(folded("perf.data"), calls("named_thread", "burn")) >= 99


def attach_then_release(tasks, mode, seconds, *options):
    with target(tasks, mode, seconds, stdin=subprocess.PIPE) as (process, _):
        with running(PERCH, "record", "-p", process.pid, *options) as recorder:
            wait_for(lambda: "tasks" in run(PERCH, "report", "--tasks", check=False).stdout)
            process.communicate("\n")
            assert recorder.wait() == 0


def test_attach_follows_new_tasks_and_ends_with_the_target(tasks):
    attach_then_release(tasks, "late", 0.1)
    assert {"late thread", "late child"} <= names()
    assert share(folded("perf.data"), calls("named_thread", "burn")) >= 90


def test_threads_born_while_attaching_are_sampled_once(tasks):
    attach_then_release(tasks, "swarm", 0.002, "-e", "task-clock", "-c", 200000, "--call-graph", "none")
    tids = perch("script", "-F", "tid").split()
    counts = sorted(tids.count(tid) for tid in set(tids))
    assert len(counts) >= 300
    assert counts[len(counts) * 9 // 10] < 1.6 * counts[len(counts) // 10]


def test_attach_declares_one_id_however_many_threads(tasks):
    with target(tasks, "pair", 60) as (process, _):
        record_until(50, "-p", process.pid, "-e", "cpu-clock,task-clock")
    assert len(re.findall(r"id = { \d+ }", perf("report", "--header-only"))) == 2
    assert set(perf("script", "-G", "-F", "event").split()) == set(perch("script", "-G", "-F", "event").split())


def test_attach_without_a_place_to_spool(tasks, monkeypatch):
    monkeypatch.setenv("TMPDIR", "/no/such/folder")
    with target(tasks, "steady", 60) as (process, _):
        said = record_until(50, "-p", process.pid)
    assert "/no/such/folder" in said
    assert share(folded("perf.data"), BURNING) >= 99


def test_data_maps_come_only_with_d():
    with running("sleep", 60) as sleeper:
        wait_for(lambda: "[heap]" in Path(f"/proc/{sleeper.pid}/maps").read_text())
        for options, expected in (((), False), (("-d",), True)):
            record("true", options=("-p", sleeper.pid, *options))
            events = perf("script", "--show-mmap-events")
            assert ("[stack]" in events) == expected and "sleep" in events


def test_data_addresses_beside_the_largest_stack_copies():
    record(build("shapes.c"), "touch_pages", options=("-d", "-e", "page-faults:u", "-c", 100))
    addresses = [int(word, 16) for word in perf("script", "-G", "-F", "addr").split()]
    assert len({address >> 12 for address in addresses}) >= 195
    assert share(folded("perf.data"), calls("main", "touch_pages")) >= 95


@needs_root
@pytest.mark.parametrize("options", [("-a",), ("-C", min(os.sched_getaffinity(0)))])
def test_whole_cpus(tasks, options):
    cpu = min(os.sched_getaffinity(0))
    with target("taskset", "-c", cpu, tasks, "steady", 60) as (_, pid):
        record(tasks, "steady", 0.3, options=(*options, "--call-graph", "none", "-N"))
    for reader in (perch, perf):
        rows = [line.split() for line in reader("script", "--pid", pid, "-F", "comm,cpu,ip,sym").splitlines()]
        assert {(row[0], row[1]) for row in rows} == {("tasks", f"[{cpu:03}]")}
        assert sum(row[-1] == "burn" for row in rows) >= 0.8 * len(rows)


@contextlib.contextmanager
def cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = ([mount[1] for mount in mounts if mount[2] == "cgroup" and "perf_event" in mount[3]]
             or [mount[1] for mount in mounts if mount[2] == "cgroup2"])
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("no cgroup can be made")
    path = Path(roots[0], f"perch-test-record-{os.getpid()}")
    path.mkdir()
    try:
        yield path
    finally:
        wait_for(lambda: not (path / "cgroup.procs").read_text())
        path.rmdir()


@needs_root
def test_cgroup_sees_only_its_members_even_those_that_join(tasks):
    with cgroup() as group, target(tasks, "steady", 60) as (_, inside), target(tasks, "pair", 60):
        record("sh", "-c", f"echo {inside} > {group}/cgroup.procs; {tasks} halves 0.3",
               options=("-G", group.name, "--all-cgroups"))
    assert set(perch("script", "-G", "-F", "pid").split()) == {str(inside)}
    assert share(folded("perf.data"), BURNING) >= 99
    assert f"/{group.name}" in perf("report", "--stdio", "-g", "none", "--sort", "cgroup")


@needs_root
def test_kernel_frames_have_names_for_both_tools():
    record("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000")
    for reader in (perch, perf):
        assert "vfs_read" in reader("script", "-F", "ip,sym")


def test_without_privileges(tasks):
    user = unprivileged()
    said = run(*user, "record", tasks, "bulky").stderr
    stacks = parse_folded(run(*user, "export", "--format", "folded", "-o", "-").stdout)
    assert share(stacks, calls("main", "bulky", "burn")) >= 95 or "ulimit -l" in said
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    assert ("kernel is invisible" in said) == (paranoid >= 2)


def test_refusal_names_cause_and_cure():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("this machine lets everyone watch whole CPUs")
    result = run(*unprivileged(), "record", "-a", "--call-graph", "none", "true", check=False)
    assert result.returncode == 1 and "perf_event_paranoid=0" in result.stderr


def test_default_event_is_cycles_or_says_why_not():
    said = run(PERCH, "record", "true").stderr
    assert perch("evlist").split(":")[0].strip() == ("cpu-clock" if "cpu-clock" in said else "cycles")


@pytest.mark.parametrize("options", [
    ("-e", "instructions:u", "-c", 100003), ("-e", "L1-dcache-load-misses:k", "-F", 250),
    ("-e", "r1a8:upp", "-c", 7), ("-e", "branches:u", "-c", 9, "-b"),
    ("-e", "cycles:u", "-c", 9, "--call-graph", "lbr"), ("-e", "cycles:u", "-c", 9, "-j", "COND,save_type"),
    ("-e", "cycles:u", "-c", 9, "-d", "-W", "--data-page-size", "--code-page-size"),
    ("-e", "branches:u", "-c", 9, "-j", "any_call,u"), ("-e", "cpu-clock/period=54321/u", "-k", "raw"),
], ids=lambda options: " ".join(map(str, options)))
def test_attributes_agree_with_perfs(options):
    options = options if "-k" in options else ("-k", "mono", *options)
    ours = asked_for("--call-graph", "none", *options)
    theirs = attributes(run(tool("perf"), "record", "-vv", "--no-bpf-event", *options, "true", check=False).stderr)
    theirs["sample_type"] = theirs["sample_type"].replace("|ID", "")
    for field in ("type", "config", "{ sample_period, sample_freq }", "freq", "sample_type", "exclude_user",
                  "exclude_kernel", "precise_ip", "branch_sample_type", "clockid", "inherit", "enable_on_exec"):
        assert ours.get(field) == theirs.get(field), field


def test_ways_to_take_stacks():
    assert asked_for("--call-graph", "dwarf,4001")["sample_stack_user"] == "4008"
    assert asked_for("-e", "cpu-clock/call-graph=dwarf,stack-size=512/")["sample_stack_user"] == "512"
    for options, fields in ((("-g",), "CALLCHAIN|PERIOD|REGS_USER|STACK_USER"),
                            (("--call-graph", "fp", "-g"), "CALLCHAIN|PERIOD"), (("--call-graph", "none"), "PERIOD")):
        assert asked_for("-e", "page-faults", *options)["sample_type"] == f"IP|TID|TIME|{fields}"


def test_stack_copies_can_be_left_for_perf_to_unwind(tasks):
    path = record(tasks, "steady", options=("--no-unwind",))
    assert "STACK_USER" in perch("evlist", "-v")
    assert share(folded(path), BURNING) >= 95
    assert perf("script", "--no-inline", "-F", "ip,sym").count(" main\n") >= 0.9 * sample_count(path)
    assert os.path.getsize(path) / sample_count(path) < 32000, "the unused part of each copy is left out"


def test_several_events_and_a_group_sampled_by_its_leader(tasks):
    record(tasks, "steady", options=("-e", "{cpu-clock,task-clock}:uS", "-e", "page-faults/period=1/u"))
    ours, theirs = (reader("script", "-G", "-F", "event").split() for reader in (perch, perf))
    assert ours == theirs and len(set(ours)) == 3
    assert "{cpu-clock" in perf("evlist", "-g")


def test_context_switches():
    record("sh", "-c", "sleep 0.01; sleep 0.01", options=("--switch-events",))
    assert perf("script", "--show-switch-events").count("PERF_RECORD_SWITCH OUT") >= 4


def test_excessive_frequency_is_lowered():
    limit = Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text().strip()
    said = run(PERCH, "record", "-F", 10 ** 7, "--call-graph", "none", "true").stderr
    assert f"{limit} Hz" in said and f": {limit}," in perch("evlist", "-v")


def test_real_program():
    assert share(folded(record(sys.executable, "-c", "sum(i * i for i in range(4000000))")), complete) >= 98


@pytest.mark.parametrize("words, named", [
    ((), "nothing to record"), (("-p", 4194304), "no process 4194304"), (("-t", 4194304), "no thread"),
    (("-F", 0, "true"), "--freq"), (("-F", 9, "-c", 9, "true"), "-c"), (("-C", 9999, "true"), "9999"),
    (("-m", 0, "true"), "--mmap-pages"), (("-k", "sundial", "true"), "monotonic"),
    (("--call-graph", "lbr", "-b", "true"), "cannot be combined"), (("--call-graph", "dwarf,99999", "true"), "65528"),
    (("-m", 1, "--call-graph", "dwarf,8192", "true"), "do not fit"), (("-j", "sideways", "true"), "sideways"),
    (("-e", "cpu-clock", "-b", "true"), "records branches"), (("--filter", "x", "true"), "-e"),
    (("-e", "duration_time", "true"), "perch stat"), (("-G", "a,b", "true"), "more cgroups"),
    (("-G", "no/such/group", "true"), "no/such/group"), (("--duration", 0, "true"), "--duration"),
    (("-z99", "true"), "22"), (("--threads", "--multi", "true"), "--multi"),
    (("--switch-output=5", "true"), "100M"), (("--switch-output", "-o", "-", "true"), "-o FILE"),
    (("--switch-max-files", 2, "true"), "--switch-output"), (("--kcore", "true"), "--kcore"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_refusals(words, named):
    assert named in refusal("record", *words)
    assert not os.path.exists("perf.data")


def test_shortage_of_descriptors_is_an_error():
    """Each limit fails at a later step, until one is enough."""
    for limit in range(4, 40 + 6 * os.cpu_count()):
        result = run("prlimit", f"--nofile={limit}", PERCH, "record", "-N", "true", check=False)
        if result.returncode == 0:
            break
        assert result.returncode in (1, 127) and "Too many open files" in result.stderr, limit
    assert result.returncode == 0 and limit > 8
