"""perch agent: what it stores, and how the store fares under kills, limits and a full disk."""
import contextlib
import os
import random
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cgroups import cgroup, inside
from forge_store import Interval, Sample, forge_store
from recording import wait_for
from support import (PERCH, PROGRAMS, build, calls, folded, needs_root, parse_folded, perch, refusal, run, running,
                     share, tool, unprivileged)

FIRST, SECOND = calls("main", "first", "spin"), calls("main", "second", "spin")
CONTAINER = "0123456789abcdef" * 4
# For tests that count samples: a ring holds over half a second of these.
SAFE = ("-q", "-F", 199, "--call-graph", "dwarf,4096")
QUICK = ("-F", 199, "--interval", 0.2)


@pytest.fixture(scope="module")
def errands(module_folder):
    return os.path.abspath(build("errands.c"))


@contextlib.contextmanager
def worker(*argv):
    with running(*argv, stdin=subprocess.PIPE) as process:
        order(process, "nap 0")
        yield process


def order(process, line, wait=True):
    print(line, file=process.stdin, flush=True)
    assert not wait or process.stdout.readline() == "done\n"


def segments(store="store"):
    return sorted(Path(store).glob("*.segment"))


@contextlib.contextmanager
def agent(*options, store="store", program=(PERCH,)):
    """It is sampling once it has written to a segment of its own."""
    earlier = set(segments(store))
    with running(*program, "agent", "--store", store, *options) as process:
        wait_for(lambda: process.poll() is not None or set(segments(store)) - earlier)
        assert process.poll() is None, process.stderr.read()
        yield process


def stop(process):
    process.terminate()
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 0, said
    return said


def export(*options, store="store"):
    result = run(PERCH, "export", "--format", "folded", "-o", "-", "-i", store, *options)
    assert ".segment" not in result.stderr
    return parse_folded(result.stdout)


def weight(stacks, holds=lambda frames: True):
    return sum(count for frames, count in stacks if holds(frames))


def samples(holds=lambda frames: True, *options):
    return weight(export(*options), holds)


def moment():
    """A time that no sample before or after the call can be confused with."""
    time.sleep(0.01)
    now = time.time()
    time.sleep(0.01)
    return f"@{now:.3f}"


def test_it_tells_what_ran_when_without_the_binary(errands):
    shutil.copy(errands, "gone")
    with worker("./gone") as work, agent("-p", work.pid, *SAFE, "--interval", "1h") as process:
        os.unlink("gone")
        order(work, "first 0.3")
        middle = moment()
        order(work, "second 0.3")
        assert stop(process) == ""
    assert share(export("--until", middle), FIRST) > 90 and share(export("--since", middle), SECOND) > 90
    assert not samples(SECOND, "--until", middle) and not samples(FIRST, "--since", middle)
    assert 0.7 * 120 < samples() < 1.5 * 120
    assert not os.listdir("home")


def test_a_command_ends_the_agent_with_its_status(errands):
    result = run(PERCH, "agent", "--store", "store", *QUICK, "--", "sh", "-c", f"{errands} 0.4; exit 3", check=False)
    assert result.returncode == 3 and share(export(), FIRST) > 80


def test_a_kill_keeps_the_open_interval(errands):
    with worker(errands) as work, agent("-p", work.pid, "-F", 199, "--interval", "1h") as process:
        order(work, "first 0.3")
        wait_for(lambda: samples(FIRST) > 30)
        process.kill()
    before = samples(FIRST)
    with worker(errands) as work, agent("-p", work.pid, *QUICK) as process:
        order(work, "second 0.3")
        stop(process)
    assert samples(FIRST) == before > 30 and samples(SECOND) > 30


def test_random_kills_leave_the_store_whole(errands):
    """Segments are sealed and merged all the while, so that kills also fall into that."""
    chance, stored = random.Random(1), 0
    with worker(errands) as work:
        order(work, "varied 1000", wait=False)
        for _ in range(12):
            with agent("-p", work.pid, "-F", 999, "--interval", 0.1, "--merge-after", 0.1) as process:
                time.sleep(chance.uniform(0, 0.3))
                seen = samples()
                process.kill()
            assert samples() >= seen >= stored
            stored = samples()
    assert stored > 30 and share(export(), calls("main", "varied")) > 90


def test_each_interval_is_brought_to_the_disk():
    run(tool("strace"), "-f", "-y", "-e", "fdatasync", "-o", "calls", PERCH, "agent", "--store", "store",
        "--interval", 0.5, "--", "sleep", 1.2, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    assert Path("calls").read_text().count(".segment>") >= 2


def test_only_its_owner_can_read_the_store():
    os.mkdir("store")
    os.chmod("store", 0o777)
    run("sh", "-c", 'umask 0; exec "$PERCH" agent --store store -- true')
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (Path("store"), *Path("store").iterdir())}
    assert modes == {"store": 0o700, "version": 0o600, "000000000001.segment": 0o600}


def test_a_second_agent_is_refused(errands):
    with worker(errands) as work, agent("-p", work.pid) as process:
        assert "another agent is writing to store" in refusal("agent", "--store", "store", "-p", work.pid)
        stop(process)
    perch("agent", "--store", "store", "--", "true")


def test_other_folders_are_left_alone():
    os.mkdir("letters", 0o755)
    Path("letters/mine").touch()
    before = os.stat("letters").st_mode
    assert "is not empty: it has mine" in refusal("agent", "--store", "letters", "--", "true")
    assert os.listdir("letters") == ["mine"] and os.stat("letters").st_mode == before
    forge_store([], "newer")
    Path("newer/version").write_text("perch agent store 2\n")
    assert "version 2" in refusal("agent", "--store", "newer", "--", "true")


@pytest.mark.parametrize("words, cause", [
    ("-- true", "give --store"),
    ("--store store", "nothing to profile"),
    ("--store store --interval 0 -- true", "more than 0"),
    ("--store store --interval 5ms -- true", "from 100ms to 1h"),
    ("--store store --keep 7 -- true", "shorter than one interval"),
    ("--store store --max-size 100 -- true", "at least 256K"),
    ("--store store --label region -- true", "not KEY=VALUE"),
    ("--store store --label a=1 --label a=2 -- true", "given twice"),
    ("--store store --label unit=x -- true", "gives the label unit itself"),
    ("--store store -e cycles -- true", "-e"),
    ("--store no/such/folder -- true", "No such file"),
])
def test_refusals(words, cause):
    assert cause in refusal("agent", *words.split())
    assert not os.path.exists("store")


@needs_root
@pytest.mark.parametrize("sampler", ["perf", "timer"])
def test_labels(errands, sampler):
    pod = f"docker-{CONTAINER}.scope"
    with (cgroup("web.service", pod) as group, worker(*inside(group / "web.service", errands)) as service,
          worker(*inside(group / pod, errands)) as container, worker(errands) as outsider,
          agent("-G", group.name, *QUICK, "--sampler", sampler, "--label", "region=north=1") as process):
        order(service, "helper 0.3")
        order(container, "first 0.3")
        order(outsider, "second 0.1")
        stop(process)
    helper = export("--label", "unit=web.service")
    assert share(helper, lambda frames: frames[0] == "helper" and "help" in frames) > 90
    assert export("--label", f"cgroup=/{group.name}/web.service") == helper
    assert share(export("--label", f"container={CONTAINER}"), FIRST) > 90
    assert export("--label", "process=errands") == export("--label", "region=north=1") == export()
    assert not samples(SECOND)


@needs_root
def test_it_follows_a_cgroup_that_is_made_anew(errands):
    with cgroup("service") as group, agent("-G", f"{group.name}/service", *QUICK) as process:
        (group / "service").rmdir()
        assert "was removed" in process.stderr.readline()
        (group / "service").mkdir()
        with worker(*inside(group / "service", errands)) as work:
            wait_for(lambda: order(work, "first 0.1") or samples(FIRST) > 30)
        stop(process)


@needs_root
def test_the_timer_finds_a_process_that_joins_later(errands):
    with cgroup() as group, agent("-G", group.name, *QUICK, "--sampler", "timer") as process:
        with worker(*inside(group, errands)) as work:
            wait_for(lambda: order(work, "first 0.1") or samples(FIRST))
        stop(process)


@needs_root
def test_without_perf_events_it_takes_all_that_it_may_trace(errands):
    """In a namespace whose only processes are these: one of the user's, and one of root's."""
    tool("setpriv")
    shutil.copy(errands, "theirs")
    *user, program = unprivileged()
    user = " ".join(user)
    shutil.copy(errands, "ours")
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and scope.read_text() != "0\n":
        pytest.skip("Yama lets a user trace only descendants")
    run(tool("unshare"), "--pid", "--fork", "--mount-proc", "sh", "-c",
        f"./theirs 100 & {user} ./ours 100 & until grep -q ours /proc/$!/comm; do sleep 0.01; done; "
        f"{user} {program} agent --store store -a -F 199 --sampler timer --duration 1.5")
    assert samples(lambda frames: frames[0] == "ours" and FIRST(frames))
    assert not samples(lambda frames: frames[0] == "theirs")


@needs_root
def test_a_cgroups_python_has_its_frames():
    script = "def crunch():\n  while True: sum(range(1000))\ncrunch()"
    with (cgroup() as group, running(*inside(group, sys.executable, "-c", script)),
          agent("-G", group.name, *QUICK) as process):
        wait_for(lambda: samples(calls("<module>", "crunch")) > 10)
        process.send_signal(signal.SIGUSR2)
        time.sleep(0.5)
        later = moment()
        wait_for(lambda: samples(calls("<module>", "crunch"), "--since", later) > 10)
        stop(process)


def test_javascript_has_its_frames():
    perch("agent", "--store", "store", "-F", 99, "--", tool("node"), PROGRAMS / "fib.js")
    assert samples(lambda frames: "work" in frames and "fib" in frames) > 5


def test_inlined_calls_and_lines_are_kept_on_request(errands):
    perch("agent", "--store", "plain", *QUICK, "--", errands, 0.3)
    perch("agent", "--store", "store", *QUICK, "--inline", "--lines", "--", errands, 0.3)
    assert share(folded("plain"), lambda frames: frames[-1] == "spin") > 50
    assert share(export(), lambda frames: frames[-1] == "count_up") > 50
    assert "errands.c:" in perch("report", "--stdio", "-i", "store", "--sort", "srcline")


@pytest.mark.parametrize("sampler", ["perf", "timer"])
def test_a_long_wait_is_shared_among_its_intervals(errands, sampler):
    """It is in the store while it lasts, and loses nothing to a new stream."""
    def napping(frames):
        return "nap" in frames

    with worker(errands) as work, agent("-p", work.pid, *QUICK, "--off-cpu", "--sampler", sampler) as process:
        order(work, "nap 1000", wait=False)
        wait_for(lambda: samples(napping, "--view", "off-cpu"))
        start = moment()
        for _ in range(3):
            time.sleep(0.25)
            process.send_signal(signal.SIGUSR2)
        time.sleep(0.25)
        end = moment()
        wait_for(lambda: samples(napping, "--view", "off-cpu", "--since", end))
        process.kill()
    waits = export("--view", "off-cpu", "--since", start, "--until", end)
    assert weight(waits) / 1e9 == pytest.approx(float(end[1:]) - float(start[1:]), rel=0.05)
    assert share(waits, napping) > 50


def test_new_streams_lose_no_sample_and_no_name(errands):
    with worker(errands) as work, agent("-p", work.pid, *SAFE, "--interval", 0.2) as process:
        for _ in range(10):
            order(work, "first 0.06", wait=False)
            process.send_signal(signal.SIGUSR2)
            work.stdout.readline()
        assert stop(process) == ""
    assert share(export(), FIRST) > 90 and 0.7 * 120 < samples() < 1.5 * 120


def test_it_lets_go_of_a_binary_that_was_deleted(errands):
    def held():
        return "/old (deleted)" in Path(f"/proc/{process.pid}/maps").read_text()

    shutil.copy(errands, "old")
    os.utime("old", (0, 0))
    with (running("sleep", 1000) as stays, worker("./old") as work,
          agent("-p", f"{stays.pid},{work.pid}", *QUICK) as process):
        order(work, "first 0.1")
        os.unlink("old")
        wait_for(held)
        work.kill()
        wait_for(lambda: not held())
        stop(process)


@needs_root
@pytest.mark.parametrize("place", ["here", "container"])
def test_short_processes_have_their_names(errands, place):
    """They have ended when the agent hears of them. A container's binaries are not where it could see them itself."""
    os.mkdir("bin")
    fill = f'for kind in $(seq 0 40); do cp {errands} bin/$kind; done; exec {errands}'
    start = ("sh", "-c", fill)
    if place == "container":
        start = (tool("unshare"), "-m", "sh", "-c", f"mount -t tmpfs none bin; {fill}")
    with (cgroup() as group, worker(*inside(group, *start)) as work,
          agent("-G", group.name, "-F", 499, "--interval", 0.2) as process):
        order(work, "spawn 410 41 0")  # a prime, so that the even clock falls on every kind
        stop(process)
    assert len({frames[0] for frames, _ in export() if FIRST(frames)}) > 30
    assert samples(lambda frames: "[truncated]" in frames) < samples(FIRST) / 10


@needs_root
def test_a_process_that_joins_with_a_used_id_has_its_own_names(errands):
    shutil.copy(errands, "stranger")
    with (cgroup() as group, worker(*inside(group, errands)) as member, worker("./stranger") as outsider,
          agent("-G", group.name, *QUICK) as process):
        order(member, "fork 0.1 0", wait=False)
        pid = int(member.stdout.readline())
        member.stdout.readline()
        wait_for(lambda: samples(lambda frames: "second" in frames))
        order(outsider, f"fork 1000 {pid}", wait=False)
        if int(outsider.stdout.readline()) != pid:
            pytest.skip("this kernel does not let a process choose its id")
        (group / "cgroup.procs").write_text(str(pid))
        wait_for(lambda: samples(lambda frames: frames[0] == "stranger" and "second" in frames))
        stop(process)


@needs_root
def test_ever_new_code_brings_a_new_recorder():
    """Each round makes 100 functions with long names. Its threads show that the recorder was replaced."""
    script = """import itertools
for round in itertools.count():
    names = [f"f_{round}_{depth}_" + 200 * "x" for depth in range(100)]
    text = "".join(f"def {name}(): {callee}()\\n" for name, callee in zip(names, names[1:] + ["crunch"]))
    scope = {"crunch": lambda: sum(range(200_000))}
    exec(compile(text, 900 * "p", "exec"), scope)
    scope[names[0]]()
"""

    def threads():
        return set(os.listdir(f"/proc/{process.pid}/task"))

    with (cgroup() as group, running(*inside(group, sys.executable, "-c", script)),
          agent("-G", group.name, "-F", 499) as process):
        wait_for(lambda: samples(lambda frames: "<lambda>" in frames))
        before = threads()
        wait_for(lambda: len(before - threads()) >= 3)
        later = moment()
        wait_for(lambda: samples(lambda frames: "<lambda>" in frames, "--since", later))
        stop(process)


def test_samples_that_a_stalled_agent_loses_are_counted(errands):
    with worker(errands) as work, agent("-p", work.pid, *QUICK) as process:
        process.send_signal(signal.SIGSTOP)
        order(work, "first 1")
        process.send_signal(signal.SIGCONT)
        order(work, "second 0.1")
        assert "could not keep up" in stop(process)
    lost = int(re.search(r"(\d+) samples were lost", run(PERCH, "report", "--stdio", "-i", "store").stderr)[1])
    assert lost > 50 and 0.7 * 219 < lost + samples() < 1.5 * 219


def test_it_needs_no_privileges(errands):
    shutil.copy(errands, "ours")
    run(*unprivileged(), "agent", "--store", "store", *QUICK, "--", "./ours", 0.3)
    assert share(export(), FIRST) > 90


def old_store(hours):
    """An interval with one sample for every ten seconds of those hours, which are counted back from now."""
    now = time.time() // 3600 * 3600
    return forge_store([Interval(now - 3600 * hour + 10 * step, [Sample(f"main;hour_{hour}", at=5)])
                        for hour in hours for step in range(360)]), now


def test_old_intervals_are_merged_and_the_oldest_dropped():
    _, now = old_store([200, 100, 10, 1])
    for path in segments():
        os.link(path, path.name)
    with agent("--", "sleep", 1000) as process:
        wait_for(lambda: all(path.stat().st_nlink == 1 for path in segments(".")))
        stop(process)

    def in_second(hour):
        start = int(now) - 3600 * hour + 5
        return weight(export("--since", f"@{start}", "--until", f"@{start + 1}"))

    assert [samples(lambda frames: f"hour_{hour}" in frames) for hour in (200, 100, 10, 1)] == [0, 360, 360, 360]
    assert [in_second(hour) for hour in (100, 10, 1)] == [60, 6, 1]
    said = run(PERCH, "report", "--stdio", "-i", "store", "--since", f"@{int(now) - 35995}").stderr
    assert "merged intervals count whole" in said


def test_max_size_drops_the_oldest():
    noise = random.Random(1)
    forge_store([Interval(time.time() - 1000 + 10 * step,
                          [Sample(f"main;step_{step}", noise.getrandbits(16)) for _ in range(1500)])
                 for step in range(30)], per_segment=1)
    with agent("--max-size", "256K", "--", "sleep", 1000) as process:
        assert "has reached --max-size" in process.stderr.readline()
        stop(process)
    assert sum(path.stat().st_size for path in segments()) <= 256 << 10
    kept = sorted(int(frames[2].removeprefix("step_")) for frames, _ in export() if frames[0] == "server")
    assert kept and kept == list(range(30 - len(kept), 30))


def test_a_long_interval_stays_within_max_size(errands):
    with worker(errands) as work, agent("-p", work.pid, "-F", 3999, "--call-graph", "dwarf,4096", "--interval", "1h",
                                        "--max-size", "256K") as process:
        order(work, "varied 1000", wait=False)
        wait_for(lambda: len(segments()) > 3)
        stop(process)
    assert max(path.stat().st_size for path in segments()) < 128 << 10
    assert share(export(), calls("main", "varied")) > 90


@needs_root
def test_a_full_disk_takes_the_oldest_and_the_agent_goes_on(errands):
    old_store([1])
    os.mkdir("disk")
    mount = 'mount -t tmpfs -o size=1m none disk && cp -a store disk && exec "$@"'
    with (worker(errands) as work,
          running(tool("unshare"), "-m", "sh", "-c", mount, "sh", PERCH, "agent", "--store", "disk/store",
                  "-p", work.pid, "-F", 999, "--interval", 0.2) as process):
        disk = Path(f"/proc/{process.pid}/cwd/disk")
        wait_for(lambda: len(segments(disk / "store")) > 1)
        order(work, "varied 1000", wait=False)
        os.set_blocking(process.stderr.fileno(), False)
        said = bytearray()

        def fill_and_hear(words):
            with open(disk / "filler", "ab", buffering=0) as filler, contextlib.suppress(OSError):
                filler.write(bytes(1 << 20))
            said.extend(process.stderr.buffer.read() or b"")
            return words in said

        wait_for(lambda: fill_and_hear(b"until it can be written again"))
        assert b"the disk is full, so the oldest" in said
        (disk / "filler").unlink()
        later = moment()
        wait_for(lambda: weight(export("--since", later, store=disk / "store")) > 30)
        result = run(PERCH, "report", "--stdio", "-i", disk / "store")
        assert "hour_1" not in result.stdout and "samples were lost" in result.stderr
        os.set_blocking(process.stderr.fileno(), True)
        stop(process)


def test_a_damaged_segment_costs_only_itself():
    old_store([3, 2, 1])
    damaged = segments()[1]
    contents = bytearray(damaged.read_bytes())
    contents[-100] ^= 1
    damaged.write_bytes(contents)
    perch("agent", "--store", "store", "--", "sleep", 0.3)
    result = run(PERCH, "export", "--format", "folded", "-o", "-", "-i", "store")
    assert f"{damaged}: a block does not match its checksum" in result.stderr
    assert "hour_3 360" in result.stdout and "hour_1 360" in result.stdout and "hour_2" not in result.stdout
    assert damaged.read_bytes() == contents
