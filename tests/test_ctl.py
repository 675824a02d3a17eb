"""perch ctl, and the same through perch/control.h."""
import json
import os
import re
import shutil
import signal
import struct
import time
from pathlib import Path

import pytest

from marker_support import build_program, events, flags, pairs, started, ticks, unshared, values
from support import PERCH, build, needs_root, perch, refusal, run, running, unprivileged

EVENT_SIZE = 24  # of demo/tick


@pytest.fixture(scope="module")
def program(module_folder):
    return build_program()


def states(target):
    return dict(line.split()[:2] for line in target.ctl("--list-markers").splitlines())


def test_markers_are_listed_with_state_and_format(program):
    with started(program) as target:
        target.ctl("--enable-marker", "demo/t?ck,w[a-f]b", "--enable-marker", "types/*")
        target.ctl("--disable-marker", "*/n*")
        lines = [" ".join(line.split()) for line in target.ctl("--list-markers").splitlines()]
        assert {"demo/tick enabled sequence:u64", "other/tock disabled who:string", "types/none disabled",
                "web/backend enabled (begin)", "web/backend enabled (end) status:i64",
                'log/line disabled "%f %.2f %e %g %8.1Lf"'} <= set(lines)
        assert states(target)["types/data"] == "enabled"
        target.ctl("--disable-marker", "*")
        assert set(states(target).values()) == {"disabled"}


def test_the_life_of_a_trace(program):
    with started(program) as target:
        def after(*words):
            target.ctl(*words)
            target.do("tick 10")
            stats = target.stats()
            return stats["trace"], stats["events"]
        assert "no trace" in refusal("ctl", "--alloc-trace", target.pid)
        assert after("--enable-marker", "demo") == ("none", 0)
        assert after("--create-trace") == ("created", 0)
        assert "already has a trace" in refusal("ctl", "--create-trace", target.pid)
        assert after("--alloc-trace") == ("allocated", 0)
        assert "already allocated" in refusal("ctl", "--set-subbuf-num", "demo/4", target.pid)
        assert after("--start-trace") == ("running", 10)
        assert after("--stop-trace") == ("stopped", 10)
        assert after("--start-trace") == ("running", 20)
        assert after("--destroy-trace") == ("none", 0)
        assert after("--start-trace") == ("running", 10)
        assert ticks(target.snapshot()) == list(range(70, 80))


def test_destroying_frees_the_memory_of_idle_threads(program):
    def resident(pid):
        return int(re.search(r"RssShmem:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    with started(program, PERCH_MARKERS="demo", PERCH_SUBBUF_SIZE="1M") as target:
        target.do("tick 400000")
        assert resident(target.pid) > 7000
        target.ctl("--destroy-trace")
        assert resident(target.pid) < 1000


@pytest.mark.parametrize("mode", ["overwrite", "discard"])
def test_a_full_ring(program, mode):
    with started(program) as target:
        target.ctl("--set-subbuf-size", "demo/4K", "--set-subbuf-num", "demo/3", "--set-mode", f"demo/{mode}",
                   "--enable-marker", "*", "--start-trace")
        assert target.ctl("--get-subbuf-size", "demo", "--get-subbuf-num", "demo", "--get-mode", "demo").split() == [
            "4096", "3", mode]
        assert target.ctl("--get-subbuf-size", "other") == "131072\n"
        target.do("tick 1000")
        stats, kept = target.stats(), ticks(target.snapshot())
    assert 300 < stats["buffered"] == len(kept) < 520 and stats["attempted"] == 1000
    assert stats["size"] == stats["events"] * EVENT_SIZE and stats["capacity"] == 3 * 4096
    if mode == "overwrite":
        assert kept == list(range(stats["overwritten"], 1000)) and stats["events"] == 1000
    else:
        assert kept == list(range(1000 - stats["dropped"]))


def test_force_switch_starts_a_new_subbuffer(program):
    with started(program, PERCH_MARKERS="demo", PERCH_SUBBUF_NUM="2") as target:
        for _ in range(3):
            target.do("tick 2")
            target.ctl("--force-switch")
        assert ticks(target.snapshot()) == [2, 3, 4, 5]


def test_every_breakdown_adds_up(program):
    with started(program, PERCH_MARKERS="*") as target:
        cpus = sorted(os.sched_getaffinity(0))[:2]
        for cpu in cpus:
            os.sched_setaffinity(target.pid, {cpu})
            target.do("tick 50000")
        target.do("tock 7", "threads 100")
        found = {key: json.loads(target.ctl("--show-stats", "--json", "--per", key))
                 for key in ("channel", "cpu", "marker", "thread")}
    count = 50000 * len(cpus)
    for key, stats in found.items():
        assert stats["events"] == sum(row["events"] for row in stats[f"{key}s"]) == count + 407
        assert stats["size"] == sum(row["size"] for row in stats[f"{key}s"]) == count * EVENT_SIZE + 407 * 32

    def counts(key, by=None):
        return [(row[by or key], row["events"]) for row in found[key][f"{key}s"]]
    assert counts("channel") == [("demo", count + 400), ("other", 7)]
    assert counts("marker") == [("demo/tick", count), ("demo/work", 400), ("other/tock", 7)]
    assert counts("cpu") == [(cpu, 50000 + 407 * (cpu == cpus[-1])) for cpu in cpus]
    assert sorted(counts("thread", "name")) == [("markers", count + 7), *[("worker", 100)] * 4]


def test_a_busy_program_and_a_stopped_one(program):
    with started(program, PERCH_MARKERS="demo") as target:
        target.do("flood")
        seen = [target.stats() for _ in range(10)]
        assert all(stats["size"] == 32 * stats["events"] for stats in seen)
        assert [stats["events"] for stats in seen] == sorted(stats["events"] for stats in seen)
        steps = values(target.snapshot(), "demo:work", "step")
        assert steps == sorted(set(steps))
        os.kill(target.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, target.pid, os.WSTOPPED)
        stats = target.stats()
        assert values(target.snapshot(), "demo:work", "step") == list(range(stats["overwritten"], stats["events"]))


def test_watch_gives_rates_until_the_program_ends(program):
    with started(program, PERCH_MARKERS="demo") as target:
        with running(PERCH, "ctl", "--watch=0.05", "--json", "--per", "marker", target.pid) as watcher:
            assert json.loads(watcher.stdout.readline())["events"] == 0
            target.do("tick 1000")
            target.child.stdin.close()
            rounds = [json.loads(line) for line in watcher.stdout]
            assert watcher.wait() == 0
    assert rounds[-1]["events"] == 1000 and 0 < max(stats["events_per_second"] for stats in rounds) <= 20000
    assert any(row["bytes_per_second"] for stats in rounds for row in stats["markers"])


def test_each_failure_has_its_own_words_and_spares_the_others(program):
    with started(program, PERCH_MARKERS="*") as first, started(program) as second, running("sleep", "60") as plain:
        with running("true") as zombie:
            os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
            first.do("tick 3")
            result = run(PERCH, "ctl", "--show-stats", first.pid, zombie.pid, plain.pid, second.pid, check=False)
        assert result.returncode == 1
        assert f"events=3 size=72 pid={first.pid}\n" in result.stdout and f"pid={second.pid}\n" in result.stdout
        assert f"process {zombie.pid}: No such process" in result.stderr
        assert f"process {plain.pid} does not use the marker library" in result.stderr
        for words, text in [(("--enable-marker", "demo/tikc"), "did you mean demo/tick?"),
                            (("--enable-marker", "demo:tick"), "CHANNEL/NAME"),
                            (("--get-subbuf-size", "dmeo"), "no channel dmeo"),
                            (("--set-subbuf-size", "demo/5000"), "power of two"),
                            (("--set-subbuf-size", "demo/0"), "power of two"),
                            (("--set-subbuf-size", "4096"), "CHANNEL/VALUE"),
                            (("--set-subbuf-num", "demo/1"), "from 2 to 1024"),
                            (("--set-buffer-path", "/no/such/folder"), "No such file"),
                            (("--snapshot",), "nothing to save"), ((), "nothing to do")]:
            assert text in refusal("ctl", *words, second.pid)


def test_one_snapshot_of_several_processes(program):
    with started(program, PERCH_MARKERS="*") as first, started(program, PERCH_MARKERS="*") as second:
        for target in (first, second, first):
            target.do("tick 1")
        perch("ctl", "--snapshot", first.pid, second.pid)
    assert re.findall(r"markers +(\d+) .*=(\d)", perch("script")) == [
        (str(first.pid), "0"), (str(second.pid), "0"), (str(first.pid), "1")]


def test_a_process_in_a_container(program):
    words = unshared("--pid", "--time", "--monotonic", "5000", "--mount-proc", "--fork")
    with started(*words, program, PERCH_MARKERS="*") as target, started(program) as outside:
        pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
        listing = perch("ctl", "--list")
        assert re.search(rf"^{pid} +running +\d+ +markers \(PID 1 in its container\)$", listing, re.M)
        assert re.search(rf"^{outside.pid} +none ", listing, re.M) and f"\n{target.pid} " not in listing
        before = time.monotonic()
        target.do("tick 1")
        perch("ctl", "--snapshot", pid)
    tid, seconds = re.search(r"markers +(\d+) +\S+ +([\d.]+):", perch("script")).groups()
    assert int(tid) == pid and before - 0.001 < float(seconds) < time.monotonic()


@needs_root
def test_only_the_same_user_or_root(program):
    *as_nobody, copy = unprivileged()
    with started(program) as ours, started(*as_nobody, f"./{shutil.copy(program, 'theirs')}") as theirs:
        assert "only its own user and root" in run(*as_nobody, copy, "ctl", "--start-trace", ours.pid,
                                                   check=False).stderr
        assert ours.stats()["trace"] == "none"
        run(*as_nobody, copy, "ctl", "--enable-marker", "demo", "--start-trace", theirs.pid)
        theirs.do("tick 4")
        assert theirs.stats()["events"] == 4


def test_damaged_buffer_files(program):
    run(program, "types", "formats", "tick 50", env={"PERCH_MARKERS": "*", "PERCH_BUFFER_PATH": ".",
                                                     "PERCH_SUBBUF_SIZE": "8K", "PERCH_SUBBUF_NUM": "2"})
    whole = next(Path().glob("*.markers")).read_bytes()

    def read(data):
        Path("damaged").write_bytes(data)
        result = run(PERCH, "ctl", "--list-markers", "--snapshot", "--show-stats", "damaged", check=False)
        assert result.returncode in (0, 1)
        return result
    assert pairs(read(whole).stdout)["events"] == 61
    assert "version 2" in read(whole[:8] + struct.pack("=I", 2) + whole[12:]).stderr
    assert "no marker buffers" in read(b"something else").stderr
    assert "damaged" in read(whole[:len(whole) // 2]).stderr
    hostile = read(whole.replace(b"demo/tick usequence", b'de\x1bo/t"ck usequ\nnce'))
    assert "de_o/t_ck" in hostile.stdout and "de_o:t_ck: sequ_nce=49" in events("perf.data")


def test_the_control_api():
    built = build("marker_control.c", *flags("perch", "perch-trace"))
    buffers, error, marker, counts = run(built).stdout.splitlines()
    written, dropped = map(int, counts.split())
    assert (buffers, marker) == ("4096 2 1", "self/step 1 number:u64") and "no marker self/missing" in error
    assert dropped and written + dropped == 1000
    assert values(events("self.data"), "self:step", "number") == list(range(written))
