"""perch record under limits: locked memory, descriptors, cpusets and quotas, and rings that overflow."""
import contextlib
import glob
import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from fake_kernel import machine, put, replacing
from recording import BURNING, samples_so_far, target, wait_for
from support import (PERCH, build, calls, folded, needs_root, parse_folded, perch, perf, record, run, running,
                     sample_count, share, unprivileged)


@pytest.fixture(scope="module")
def tasks(module_folder):
    os.chmod(module_folder, 0o755)
    return os.path.abspath(build("tasks.c"))


def with_small_rings(*command):
    user = unprivileged()
    if os.geteuid() == 0:  # The kernel's allowance is for each user, and other tests use nobody's.
        user = [word.replace("65534", str(50000 + os.getpid() % 10000)) for word in user]
    run("prlimit", "--memlock=65536", *user, "record", *command)
    return parse_folded(run(*user, "export", "--format", "folded", "-o", "-").stdout)


def test_small_rings_hold_whole_copies(tasks):
    assert share(with_small_rings(tasks, "bulky", 0.5), calls("main", "bulky", "burn")) >= 98


def test_overflow_of_a_small_ring_costs_no_names_afterwards(tasks):
    stacks = with_small_rings("sh", "-c", f"{tasks} steady 1.5 & sleep 0.2; kill -STOP $PPID; sleep 0.3; "
                                          "kill -CONT $PPID; wait")
    assert share([stack for stack in stacks if stack[0][0] == "tasks"], BURNING) >= 95


@pytest.mark.parametrize("options", [(), ("--call-graph", "none", "-m", 16)], ids=["samples lost too", "all samples"])
def test_names_are_right_after_map_records_were_lost(options):
    for name in ("one", "two"):
        build("plugins.c", "-shared", "-fPIC", f"-DPLUGIN=plugin_{name}", name=f"{name}.so")
    said = run(PERCH, "record", "-e", "cpu-clock:u", *options, build("plugins.c")).stderr
    assert "task and map records" in said
    stacks = folded("perf.data")
    assert share(stacks, lambda frames: "plugin_one" in frames) == 0
    for thread in ("parent", "child"):
        assert share(stacks, lambda frames: frames[0] == thread and "plugin_two" in frames) >= 20
    assert "plugin_one" not in perf("script", "-F", "ip,sym")


def test_lost_map_records_are_not_taken_for_samples():
    code = f"""import mmap, os
os.kill(os.getppid(), {signal.SIGSTOP})
for _ in range(20000): mmap.mmap(-1, 4096, prot=7).close()
os.kill(os.getppid(), {signal.SIGCONT})"""
    said = run(PERCH, "record", "--call-graph", "none", "-F", 99, sys.executable, "-c", code).stderr
    maps = int(re.search(r"lost (\d+) task and map records", said)[1])
    quality = json.loads(perch("report", "--quality", "--json"))
    assert maps > 1000 and quality["lost_samples"]["count"] < 10
    assert "binary_missing" not in [cause["cause"] for cause in quality["unnamed_frames"]["causes"]]
    assert f"{maps} task and map records were lost" in run(PERCH, "report").stderr


def test_overflow_at_the_end_is_counted_before_linux_6():
    """The recorder sleeps until the program is gone, so no later record tells of the loss."""
    with running(*machine({}, "before-6.0"), "record", "-e", "page-faults:u", "-c", 1, "-m", 16, "sh", "-c",
                 f"echo $$; kill -STOP $PPID; exec {build('shapes.c')} touch_pages") as recorder:
        status = Path(f"/proc/{int(recorder.stdout.readline())}/status")
        wait_for(lambda: "zombie" in status.read_text())
        recorder.send_signal(signal.SIGCONT)
        said = recorder.communicate()[1]
    lost = json.loads(perch("report", "--quality", "--json"))["lost_samples"]["count"]
    assert f"lost {lost} samples" in said
    assert 20000 <= lost + sample_count("perf.data") <= 20600


@pytest.mark.parametrize("threads, limit", [(254, "1024:"), (240, "1024:1024"), (254, "1024:1024"),
                                            (2000, "1024:1024")])
def test_more_threads_than_descriptors(tasks, threads, limit):
    with target(tasks, "crowd", threads) as (process, _):
        with running("prlimit", f"--nofile={limit}", PERCH, "record", "-p", process.pid) as recorder:
            wait_for(lambda: recorder.poll() is not None or samples_so_far() >= 100)
            recorder.terminate()
            said = recorder.communicate()[1]
        assert recorder.returncode == 0, said
        if threads == 2000:
            assert "timer" in said
            assert "ulimit -Hn" in run("prlimit", f"--nofile={limit}", PERCH, "record", "--sampler", "perf",
                                       "-p", process.pid, check=False).stderr
    assert share(folded("perf.data"), calls("main", "crowd", "burn")) >= 97


def rings(pid):
    """The sizes in KB of the rings that a recorder has mapped, without their control pages."""
    ranges = re.findall(r"^(\w+)-(\w+) .*perf_event", Path(f"/proc/{pid}/maps").read_text(), re.M)
    return sorted((int(end, 16) - int(start, 16) - os.sysconf("SC_PAGESIZE")) // 1024 for start, end in ranges)


@contextlib.contextmanager
def cpuset_of_one_cpu():
    roots = re.findall(r"^\S+ (\S+) cgroup \S*\bcpuset\b", Path("/proc/mounts").read_text(), re.M)
    unified = Path("/sys/fs/cgroup/cgroup.subtree_control")
    if not roots and not (unified.exists() and "cpuset" in unified.read_text()) or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs the cpuset controller, and two CPUs")
    path = Path(roots[0] if roots else unified.parent, f"perch-test-{os.getpid()}")
    path.mkdir()
    try:
        (path / "cpuset.mems").write_text("0")
        (path / "cpuset.cpus").write_text(str(max(os.sched_getaffinity(0))))
        yield ("sh", "-c", f'echo $$ > {path}/cgroup.procs && exec "$@"', "sh")
    finally:
        wait_for(lambda: not (path / "cgroup.procs").read_text())
        path.rmdir()


@needs_root
@pytest.mark.parametrize("attached", [False, True])
def test_only_the_cpus_of_the_cpuset_get_rings(tasks, attached):
    with cpuset_of_one_cpu() as confined, contextlib.ExitStack() as stack:
        words = (*confined, PERCH, "record", tasks, "steady", 60)
        if attached:
            words = (PERCH, "record", "-p", stack.enter_context(target(*confined, tasks, "steady", 60))[1])
        recorder = stack.enter_context(running(*words))
        wait_for(lambda: samples_so_far() >= 50)
        assert len(rings(recorder.pid)) == 2
    assert share(folded("perf.data"), BURNING) >= 90


def test_a_program_that_widens_its_affinity_is_still_sampled(tasks):
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    run("taskset", "-c", first, PERCH, "record", "taskset", "-c", last, tasks, "steady", 0.1)
    assert share(folded("perf.data"), BURNING) >= 80


@pytest.mark.parametrize("quota, jobs", [(50000, 1), (100000, 1), (100001, 2), (None, None)])
def test_jobs_follow_the_cpu_quota(quota, jobs):
    """A reader's threads show in a recording of it. The quota is set at the root of either hierarchy."""
    put(Path("cgroups/cpu.max"), f"{quota or 'max'} 100000")
    put(Path("cgroups/cpu/cpu.cfs_quota_us"), quota or -1)
    put(Path("cgroups/cpu/cpu.cfs_period_us"), 100000)
    input_path = record(build("tasks.c"), "steady", 0.2, options=("--no-unwind",), output="input.data")

    def threads(*words):
        record(*replacing({"/sys/fs/cgroup": "cgroups"}), PERCH, "script", "-i", input_path, *words)
        return perf("script", "--show-task-events").count("PERF_RECORD_FORK")

    threads()  # The first reading has one more, which lists the kernel's symbols.
    assert threads() == threads("--jobs", jobs or len(os.sched_getaffinity(0)))
    assert threads("--jobs", 1) < threads("--jobs", 2)


def cpu_time(path="perf.data"):
    return json.loads(perch("report", "--quality", "--json", "-i", path))["cpu_time"]


@pytest.mark.parametrize("sampler", ["perf", "timer"])
def test_cpu_time_is_that_of_the_command_and_its_children(tasks, sampler):
    """What perch's process had used before it became perch is no part of it."""
    run("sh", "-c", f"{tasks} steady 0.3; exec $PERCH record --sampler {sampler} "
                    f"sh -c '{tasks} pair 0.1; {tasks} steady 0.2'")
    assert 0.4e9 <= cpu_time()["used_ns"] <= 0.6e9


def test_cpu_time_of_one_thread_in_each_file_of_a_series(tasks):
    with target(tasks, "pair", 60) as (_, tid):
        with running(PERCH, "record", "-e", "task-clock", "-t", tid, "--switch-output") as recorder:
            for files, number in enumerate((signal.SIGUSR2, signal.SIGTERM)):
                wait_for(lambda: len(glob.glob("perf.data.*")) == files and samples_so_far() >= 200)
                recorder.send_signal(number)
            assert recorder.wait() == 0
    series = [cpu_time(path) for path in glob.glob("perf.data.2*")]
    assert len(series) == 2
    for time in series:
        assert time["used_ns"] == pytest.approx(time["sampled_ns"], rel=0.25)
