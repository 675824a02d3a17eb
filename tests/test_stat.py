"""perch stat, stat record and list, on real workloads and beside perf."""
import csv
import json
import os
import re
import signal
from pathlib import Path

import pytest

from cgroups import cgroup, inside
from recording import open_events, wait_for
from support import PERCH, build, needs_root, perch, refusal, run, running, shell, tool, unprivileged
from tracefs import mounted, traced

PAGES = 20000
ABSENT = "software/config=999/"


@pytest.fixture(scope="module")
def shapes(module_folder):
    os.chmod(module_folder, 0o755)
    return os.path.abspath(build("shapes.c"))


def stat(*words, program=PERCH, **options):
    return run(program, "stat", *words, **options).stderr


def rows(*words, **options):
    return [line.split(";") for line in stat("-x;", *words, **options).splitlines()]


def touched(count, times=1):
    return times * PAGES <= float(count) < times * PAGES + 1000


def shape(text):
    """What a parser depends on: all but the numbers, the magnitude of rates and the width of gaps."""
    text = re.sub(r"[KMG]/sec", "/sec", re.sub(r"\d+", "9", text)).replace("(null)", "")
    text = re.sub(r"\( \+- *9.9% \)|\(9.9%\)", "", text)
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


@needs_root
@pytest.mark.parametrize("form", [(), ("-x,",), ("-j",)], ids=str)
@pytest.mark.parametrize("mode", [
    "true", "-r 2 true", "-a true", "-a -A true", "-a --per-core true", "-a --per-die true", "-a --per-node true",
    "-a -I 20 --interval-count 1", "-a --per-socket -I 20 --interval-count 1"])
def test_text_has_the_shape_of_perfs(mode, form):
    words = (*form, "-e", "task-clock,page-faults", *mode.split())
    assert shape(stat(*words)) == shape(stat(*words, program=tool("perf")))


def test_counts_agree_with_perf(shapes):
    words = ("-e", "{page-faults:u,minor-faults:u}", shapes, "touch_pages")
    for ours, theirs in zip(rows(*words), rows(*words, program=tool("perf")), strict=True):
        assert touched(ours[0]) and abs(int(ours[0]) - int(theirs[0])) < 30


def test_children_count_unless_left_out(shapes):
    twice = ("sh", "-c", f"{shapes} touch_pages; {shapes} touch_pages; true")
    assert touched(rows("-e", "faults", *twice)[0][0], times=2)
    assert touched(rows("-e", "faults", "-i", *twice)[0][0], times=0)


def test_tracepoints_and_probes_are_counted_exactly(shapes):
    events = ("-e", "syscalls:sys_enter_madv*", "--filter", "behavior == 15", "-e", f"uprobe:{shapes}:touch_pages")
    counted = traced("stat", "record", "-x;", *events, "sh", "-c", f"{shapes} touch_pages; {shapes} touch_pages").stderr
    assert [line.split(";")[:3:2] for line in counted.splitlines()] == [
        ["2", "syscalls:sys_enter_madvise"], ["2", f"uprobe:{shapes}:touch_pages"]]
    assert re.search("2 +syscalls:", run(*mounted(tool("perf"), "stat", "report", "-i", "perf.data")).stderr)


def test_a_group_outlives_an_absent_leader(shapes):
    absent, faults = rows("-e", f"{{{ABSENT},faults}}", shapes, "touch_pages")
    assert absent[0] == "<not supported>" and touched(faults[0])
    assert "perch list" in stat("-v", "-e", ABSENT, "true")


def test_detail_adds_cache_events():
    assert [len(rows(*detail, "true")) for detail in ((), ("-d",), ("-ddd",))] == [8, 12, 20]
    assert "seconds time elapsed" in stat("-n", "true") and not rows("-n", "true")


def test_intervals_add_up_to_the_summary(shapes):
    *intervals, summary = rows("-I", 10, "--summary", "-e", "faults", "sh", "-c", f"{shapes} touch_pages; sleep 0.2")
    assert len(intervals) > 1 and summary[0].strip() == "summary" and touched(summary[1])
    assert sum(int(row[1]) for row in intervals if row[1].isdigit()) == int(summary[1])
    assert len(rows("-I", 10, "--interval-count", 3, "-e", "faults", "sleep", 60)) == 3


def test_repeats_run_the_hooks_and_give_the_mean(shapes):
    row, = rows("-r", 3, "--pre", "echo a >>log", "--post", "echo b >>log", "-e", "faults", shapes, "touch_pages")
    assert touched(row[0]) and float(row[3].rstrip("%")) < 1
    assert Path("log").read_text().split() == ["a", "b"] * 3


def test_delay_leaves_the_start_out(shapes):
    """The first pages are touched while perch is stopped, so they are early however long they take."""
    os.mkfifo("gate")
    line = f"kill -STOP $PPID; {shapes} touch_pages; kill -CONT $PPID; read go <gate; {shapes} touch_pages"
    with running(PERCH, "stat", "-x;", "-D", 1500, "-I", 20, "--summary", "-e", "faults", "sh", "-c", line) as counter:
        counter.stderr.readline()
        Path("gate").write_text("\n")
        assert touched(counter.stderr.readlines()[-1].split(";")[1])


def test_another_program_turns_counting_on_and_off(shapes):
    os.mkfifo("control")
    os.mkfifo("ack")
    steps = ["", "enable", "disable minor-faults", "disable", "stop"]
    line = "; ".join(f"echo {step} >control; read ack <ack; {shapes} touch_pages" if step else f"{shapes} touch_pages"
                     for step in steps)
    faults, minor = rows("-D", -1, "--control", "fifo:control,ack", "-e", "faults,minor-faults",
                         "sh", "-c", f"{line}; exec sleep 600")
    assert touched(faults[0], times=2) and touched(minor[0])


def test_the_table_of_runs_is_perfs():
    ours, theirs = (re.sub(r"\) #+", ") #", re.sub(r"\([+-]9", "(9", "\n".join(shape(
        stat("-r", 3, "--table", "-e", "faults", "true", program=program))))) for program in (PERCH, tool("perf")))
    assert ours == theirs
    text = stat("-r", 3, "--table", "-n", "sh", "-c", "test -e once || { touch once; sleep 0.3; }")
    times = [float(time) for time in re.findall(r"([\d.]+) \([+-]", text)]
    assert len(times) == 3 and times[0] >= 0.25
    assert sum(times) / 3 == pytest.approx(float(re.search(r"([\d.]+) \+-", text)[1]), abs=0.01)


def test_options_may_come_before_record(shapes):
    stat("-e", "faults", "record", "-o", "counts.data", shapes, "touch_pages")
    assert touched(stat("report", "-x;", "-i", "counts.data").split(";")[0])


def test_repeated_runs_can_be_recorded(shapes):
    live = stat("record", "-x;", "-r", 3, "-e", "faults", shapes, "touch_pages")
    assert "%" in live and stat("report", "-x;") == live
    assert len(re.findall(r"\d+ +\S*faults", stat("report", "-i", "perf.data", program=tool("perf")))) == 3


def test_the_screen_is_cleared_for_each_interval():
    text = stat("--interval-clear", "-I", 10, "--interval-count", 2, "-e", "faults", "sleep", 60)
    assert text.count("\x1b[H\x1b[2J#           time") == 2


def test_status_is_the_commands():
    assert run(PERCH, "stat", "sh", "-c", "exit 7", check=False).returncode == 7
    assert run(PERCH, "stat", "sh", "-c", "kill $$", check=False).returncode == 128 + signal.SIGTERM
    assert run(PERCH, "stat", "./absent", check=False).returncode == 127
    assert float(rows("--duration", 0.05, "-e", "duration_time", "sleep", 600)[0][0]) >= 5e7


def test_the_command_keeps_its_limits_and_signals():
    line = "ulimit -n; grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd"
    plain = shell(f'ulimit -Sn 300; sh -c "{line}"')
    assert shell(f'ulimit -Sn 300; $PERCH stat -r 2 sh -c "{line}"') == 2 * plain


def counting(process):
    wait_for(lambda: open_events(process))


def test_processes_are_counted_until_the_last_ends(shapes):
    line = f"read go <gate; exec {shapes} touch_pages"
    os.mkfifo("gate")
    with running("sh", "-c", line) as one, running("sleep", 600) as idle:
        with running(PERCH, "stat", "-j", "--per-thread", "-e", "faults", "-I", 20, "--summary", "-o", "out",
                     "-p", f"{one.pid},{idle.pid}") as counter:
            wait_for(lambda: Path("out").exists() and Path("out").read_text())
            Path("gate").write_text("\n")
            one.wait()
            assert counter.poll() is None
            idle.kill()
            assert counter.wait(30) == 0
    totals = {row["thread"]: row["counter-value"] for row in map(json.loads, open("out")) if "interval" not in row}
    assert len(totals) == 2 and touched(totals[f"sh-{one.pid}"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_count_with_its_result(number):
    with running(PERCH, "stat", "-e", "task-clock", "-t", os.getpid()) as counter:
        counting(counter)
        counter.send_signal(number)
        assert f"stats for thread id '{os.getpid()}'" in counter.communicate(timeout=30)[1]


def test_output_goes_where_it_is_sent():
    for _ in range(2):
        assert not stat("-x,", "-o", "log", "--append", "-e", "faults", "true")
    assert Path("log").read_text().count("# started on") == 2
    assert "faults" in shell("$PERCH stat --log-fd 3 -e faults true 3>&1 2>/dev/null")
    assert "No space left" in refusal("stat", "-o", "/dev/full", "true")


def test_a_threads_name_cannot_break_a_row():
    Path("a,\x1b\"b").symlink_to(tool("sleep"))
    with running("./a,\x1b\"b", 600) as sleeper:
        words = ("--per-thread", "-e", "faults", "-p", sleeper.pid, "true")
        assert next(csv.reader([stat("-x,", *words)]))[0] == f"a,\\x1b\"b-{sleeper.pid}"
        assert json.loads(stat("-j", *words))["thread"] == f"a,\x1b\"b-{sleeper.pid}"
        assert "\x1b" not in stat(*words)


def test_without_privileges_the_kernels_events_are_not_zero(shapes):
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("needs kernel.perf_event_paranoid=2")
    user = unprivileged()
    text = run(*user, "stat", "-e", "faults,cs", shapes, "touch_pages").stderr
    assert touched(re.search(r"(\d+) +faults:u", text)[1])
    assert re.search("<not supported> +cs", text) and "CAP_PERFMON" in text
    for words, cure in ((("-a",), "paranoid=0"), (("-e", "faults:k"), "paranoid=1"), (("-p", 1), "another user")):
        assert cure in run(*user, "stat", *words, "true", check=False).stderr


@needs_root
def test_each_cgroup_has_its_own_counts(shapes):
    with cgroup("busy", "idle") as top:
        work = ("--", *inside(top / "busy", shapes, "touch_pages"))
        busy, idle = f"{top.name}/busy", f"{top.name}/idle"
        for patterns in (f"{busy},{idle}", f"{top.name}/*", f"^{top.name}/(busy|idle)$"):
            first, second = rows("-a", "-e", "faults", "--for-each-cgroup", patterns, *work)
            assert touched(first[0]) and first[3] == busy and second[:4] == ["<not counted>", "", "faults", idle]
        found = rows("-a", "-e", "faults,faults,faults", "-G", f"{idle},{top.name}", *work)
        assert [row[3] for row in found] == [idle, top.name, ""] and touched(found[1][0])
        found = rows("-e", "{task-clock,faults}", "-G", busy, "-e", "faults", "-G", idle, *work)
        assert [row[3] for row in found] == [busy, busy, idle] and touched(found[1][0])
        assert float(found[0][0]) * 1e6 == pytest.approx(int(found[0][4]), rel=0.1)

        recorded = stat("record", "-x,", "-e", "faults", "--for-each-cgroup", f"{top.name}/*", *work)
        assert stat("report", "-x,") == recorded and busy in recorded


@pytest.mark.parametrize("words, named", [
    (("-e", "page-fualts"), "did you mean 'page-faults'"),
    (("--duration", "-1"), "negative"),
    (("-p", 2**22 - 1), "4194303"),
    (("-C", 9999), "CPU 9999 is not online"),
    (("-A",), "need -a or -C"),
    (("--per-thread",), "needs -p, -t or -a"),
    (("-x,", "-j"), "-x and -j"),
    (("-r", 2, "-I", 100), "-r cannot be used with -I"),
    (("--log-fd", 99), "descriptor 99"),
    (("-e", "cs", "--filter", "a==1"), "no tracepoint"),
    (("-e", "cs", "-G", "a,b"), "more cgroups than"),
    (("-e", "{cs,faults}", "-G", "a,b"), "one cgroup"),
    (("--table",), "--table needs -r"),
    (("-D", -1), "needs --control"),
    (("-M", "IPCs"), "did you mean 'IPC'"),
    (("--fail-above", 1), "need --compare"),
    (("record", "-r", 2, "-a"), "only the command"),
    (("--pre", "exit 3"), "status 3"),
    pytest.param(("-G", "no/such"), "no/such", marks=needs_root),
    pytest.param(("--for-each-cgroup", "/,no/such*"), "no/such*", marks=needs_root),
], ids=str)
def test_a_bad_request_is_named_before_the_command_runs(words, named):
    assert named in refusal("stat", *words, "touch", "ran") and not Path("ran").exists()


def values(text):
    """The counts in the text for people. perf gives an unsupported event one CPU, however many there are."""
    text = re.sub(r" \d+ +<not", " <not", text)
    return [row.split() for row in re.findall(r"^.*[\d>] +(?:msec task-clock|page-faults|cycles)", text, re.M)]


@needs_root
@pytest.mark.parametrize("mode", [(), ("-a",), ("-C", os.cpu_count() - 1, "-A"), ("-a", "--per-core"),
                                  ("-a", "--per-node", "-I", 20)], ids=str)
@pytest.mark.parametrize("writer", ["perch", "perf"])
def test_both_tools_read_each_others_recordings(writer, mode):
    programs = {"perch": PERCH, "perf": tool("perf")}
    live = stat("record", "-o", "perf.data", *mode,
                "-e", "task-clock,page-faults,cycles", "sleep", 0.05, program=programs[writer])
    expected = values(live)
    assert len(expected) >= 3
    for reader in programs.values():
        assert values(stat("report", "-i", "perf.data", program=reader)) == expected


def test_recordings_pass_through_pipes(shapes):
    for writer, reader in (("$PERCH", "$PERCH"), ("$PERCH", tool("perf")), (tool("perf"), "$PERCH")):
        text = shell(f"{writer} stat record -o - -e faults:u {shapes} touch_pages | {reader} stat report -i - 2>&1")
        assert touched(re.search(r"(\d+) +\S*faults", text)[1])


@needs_root
def test_a_recording_can_be_added_up_anew():
    total, = (line.split(",") for line in stat("record", "-x,", "-a", "-e", "faults", "true").splitlines())
    assert sum(int(line.split(",")[1]) for line in stat("report", "-A", "-x,").splitlines()) == int(total[0])
    assert "not taken for each thread" in refusal("stat", "report", "--per-thread")
    assert "destroy the input" in refusal("stat", "report", "-o", "perf.data")


def test_a_killed_recording_keeps_its_intervals():
    with running(PERCH, "stat", "record", "-x,", "-I", 10, "-e", "task-clock", "-p", os.getpid()) as counter:
        shown = [counter.stderr.readline() for _ in range(3)]
    assert "".join(shown) in stat("report", "-x,")


def test_damage_to_a_recording_crashes_nothing():
    stat("record", "-e", "task-clock", "true")
    whole = Path("perf.data").read_bytes()
    start = whole.index(b"msec") - 24
    for at in range(start, start + 280, 4):
        Path("bad.data").write_bytes(whole[:at] + b"\xff\xff\xff\x7f" + whole[at + 4:])
        assert run(PERCH, "stat", "report", "-i", "bad.data", check=False).returncode in (0, 1), at
    perch("record", "true")
    assert "holds no counts" in refusal("stat", "report")


def test_what_is_listed_can_be_counted():
    names = perch("list", "--raw-dump", "sw", "hw", "cache").split()
    assert {"task-clock", "page-faults", "duration_time"} <= set(names)
    for name, row in zip(names, rows("--all-user", "-e", ",".join(names), "true"), strict=True):
        assert row[0] != "<not supported>", name
    assert perch("list", "--raw-dump", "sw", "M??or-*").split() == ["minor-faults", "major-faults"]
    assert "cpu-cycles OR cycles" in perch("list", "--all", "hw")


def test_vendors_events_are_listed_with_their_meaning(monkeypatch):
    if os.uname().machine != "x86_64":
        pytest.skip("libpfm4 has Skylake's events only on x86")
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "skl")
    assert re.search(r"skl::L2_RQSTS:MISS +\[Vendor event\]\n +\[.*miss", perch("list", "-ad", "vendor", "l2_rqsts"))


@needs_root
@pytest.mark.parametrize("event", [
    "cycles", "cycles:u", "cycles:k", "cycles:h", "cycles:upp", "cycles:G", "cycles:H", "cycles:GH", "cycles:I",
    "cycles:D", "{cycles:k,instructions}:u", "ref-cycles", "l1d-miss", "LLC-prefetches", "dTLB-store-misses",
    "branch-load-misses", "node-stores", "r1a8:k", "mem:0x1000", "mem:0x1000:x", "mem:0x1000/2:w:u",
    "software/config=3/u"])
def test_events_encode_as_in_perf(event):
    def first_attributes(program):
        run(tool("strace"), "-v", "-e", "perf_event_open", "-o", "calls", program, "stat", "-e", event, "true",
            check=False)
        call = next(line for line in open("calls") if "enable_on_exec=1" in line)
        return re.findall(r"\b(?:type|config\d?|exclude_\w+|precise_ip|pinned|bp_\w+)=[^,]+", call)
    assert first_attributes(PERCH) == first_attributes(tool("perf"))
