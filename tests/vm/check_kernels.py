"""The main job and the counters on real kernels other than this machine's. Only ./dev vm collects this file."""
import json
import re

import pytest

from guest import MACHINES, booted
from support import calls, parse_folded, share

PAGES = 20000
FOLD = "perch export --format folded -o -"
WORK = "shapes spin 0.2"
CPU_1 = "/sys/devices/system/cpu/cpu1/online"


@pytest.fixture(scope="module", params=MACHINES)
def machine(request):
    with booted(request.param) as guest:
        yield guest


@pytest.fixture
def guest(machine):
    machine.run("sysctl kernel.perf_event_paranoid=2 kernel.yama.ptrace_scope=0")
    return machine


@pytest.fixture
def arm(guest):
    if guest.machine.architecture != "arm64":
        pytest.skip("QEMU emulates a PMU only for Arm")
    return guest


def whole_share(text):
    return share(parse_folded(text), calls("main", "spin"))


def counts(text):
    rows = map(json.loads, re.findall(r"(?m)^{.*", text))
    return {row.get("cpu") or row["event"]: row for row in rows if "interval" not in row}


def value(row):
    return float(row["counter-value"])


@pytest.mark.parametrize("user", [False, True], ids=["root", "user"])
def test_record_gives_whole_stacks(guest, user):
    result = guest.run(f"perch record -- {WORK} && perch evlist >&2 && {FOLD}", user=user)
    assert whole_share(result.stdout) > 90
    assert ("cycles" if guest.machine.architecture == "arm64" else "cpu-clock") + ":u" * user in result.stderr.split()


def test_the_views_agree(guest):
    text = guest.run(f"perch record -z -- {WORK} && perch flame -o a.svg && grep -c spin a.svg && "
                     "perch report --stdio --no-children -g none --sort symbol").stdout
    assert float(re.search(r"([\d.]+)% +\[\.\] hot", text)[1]) > 85


def test_attach_with_frame_pointer_mode_and_all_cpus(guest):
    result = guest.run(f"shapes spin 5 & perch record -p $! --duration 0.2 && {FOLD} && "
                       "perch record -a --call-graph fp --duration 0.1 && perch script -G -F ip,sym >&2; kill $!")
    assert whole_share(result.stdout) > 90 and result.stderr.split().count("hot") > 30


def test_kernel_frames_have_names(guest):
    stacks = parse_folded(guest.run(f"perch record -- shapes touch_pages && {FOLD}").stdout)
    assert share(stacks, calls("main", "touch_pages", "handle_mm_fault")) > 30


def test_waits(guest):
    stacks = parse_folded(guest.run(f"perch record --off-cpu -- hop 0 5 0 5 0 5 0 5 && {FOLD} --view off-cpu").stdout)
    assert sum(weight for frames, weight in stacks if calls("main", "usleep")(frames)) >= 4e6


def test_tracepoints_and_probes(guest):
    events = "syscalls:sys_enter_sched_setaffinity,uprobe:/bin/hop:stay*,kprobe:sched_setaffinity"
    found = counts(guest.run(f"perch stat -j -e '{events}' hop 0 1 0 1 0 1").stderr)
    assert [value(row) for row in found.values()] == [3, 3, 3]
    assert guest.run("perch trace -e sched_setaffinity hop 0 1 0 1").stderr.count("sched_setaffinity(") == 2


def test_a_full_ring_is_accounted_for(guest):
    line = "kill -STOP $PPID; shapes spin 0.3; kill -CONT $PPID"
    said = guest.run(f"perch record -m 2 --call-graph none -- sh -c '{line}' && perch report --quality >&2").stderr
    assert "lost" in said and "0.00% lost" not in said


@pytest.mark.parametrize("user", [False, True], ids=["root", "user"])
def test_software_counters(guest, user):
    found = counts(guest.run("perch stat -j -e faults shapes touch_pages", user=user).stderr)
    assert PAGES <= value(found["faults" + ":u" * user]) < PAGES + 300


def test_hardware_counters(arm):
    """The emulator takes two nanoseconds for an instruction, and counts a cycle for each nanosecond."""
    found = counts(arm.run("perch stat -j -e task-clock,cycles,instructions hop 0 50").stderr)
    assert value(found["cycles"]) == pytest.approx(value(found["task-clock"]) * 1e6, rel=0.05)
    assert found["instructions"]["metric-value"] == pytest.approx(0.5, abs=0.02)
    assert float(json.loads(arm.run("perch stat -j --metric-only -M IPC hop 0 20").stderr)["IPC"]) == pytest.approx(
        0.5, abs=0.02)


def test_counters_that_take_turns_are_scaled(arm):
    events = ",".join(f"instructions/name=i{number}/" for number in range(12))
    found = counts(arm.run(f"perch stat -j -e task-clock,{events} hop 0 300").stderr)
    expected = value(found.pop("task-clock")) * 1e6 / 2
    assert all(row["pcnt-running"] < 80 and value(row) == pytest.approx(expected, rel=0.1) for row in found.values())


@pytest.mark.parametrize("options, cause", [
    ("-k boottime", "-k monotonic"), ("-e '{r8,r8,r8,r8,r8,r8,r8,r8,cycles}'", "does not fit"),
    ("-b", "branches")], ids=str)
def test_a_pmus_refusal_names_its_cause(arm, options, cause):
    result = arm.run(f"perch record {options} true", check=False)
    assert result.returncode and cause in result.stderr


def test_cpus_that_come_online_are_counted(guest):
    work = "sleep 0.6; taskset -c 1 shapes touch_pages"
    line = f"echo 1 >{CPU_1}; {work}; echo 0 >{CPU_1}; echo 1 >{CPU_1}; {work}"
    found = counts(guest.run(f"perch stat -j -a -A -e faults sh -c '{line}'; echo 0 >{CPU_1}").stderr)
    assert 2 * PAGES <= value(found["1"]) < 2 * PAGES + 2000


def test_a_cgroup_that_appears_is_counted(guest):
    line = "mkdir $0/new; sleep 0.1; echo $$ >$0/new/cgroup.procs; shapes touch_pages"
    bare = guest.run("mkdir /sys/fs/cgroup/old; perch stat -e faults -G old true", check=False)
    assert "<not supported>" not in bare.stderr and (not bare.returncode or "subtree_control" in bare.stderr)
    guest.run("echo +pids >/sys/fs/cgroup/cgroup.subtree_control")
    result = guest.run("perch stat -j -e faults --for-each-cgroup '*' "
                       f"sh -c '{line}' /sys/fs/cgroup; rmdir /sys/fs/cgroup/old /sys/fs/cgroup/new")
    row = counts(result.stderr)["faults"]
    assert row["cgroup"] == "new" and PAGES <= value(row) < PAGES + 500


def test_debians_paranoid_level_still_gives_a_profile_and_counts(guest):
    guest.run("sysctl kernel.perf_event_paranoid=3")
    result = guest.run(f"perch record -- {WORK} && {FOLD}", user=True)
    assert whole_share(result.stdout) > 90
    said = guest.run("perch stat -e faults shapes touch_pages", user=True).stderr
    assert "perf_event_paranoid is 3" in said and PAGES <= int(re.search(r"(\d+) +faults", said)[1]) < PAGES + 300


def test_the_timer_under_yama(guest):
    guest.run("sysctl kernel.yama.ptrace_scope=1")
    result = guest.run(f"perch record --sampler timer -- sh -c '{WORK}; {WORK}' && {FOLD}", user=True)
    assert whole_share(result.stdout) > 90
    attach = "shapes spin 5 & perch record --sampler timer -p $! --duration 0.1; kill $!"
    assert "ptrace_scope is 1" in guest.run(attach, user=True).stderr
    guest.run("sysctl kernel.yama.ptrace_scope=2")
    assert "ptrace_scope is 2" in guest.run("perch record --sampler timer true", user=True, check=False).stderr


@pytest.mark.parametrize("scene", [
    "busy_waits", "short_waits", "ignored_signals", "ending_children", "real_interruption", "handled_child_signal",
    "large_transfers", "sent_files", "broken_pipe", "large_fork", "queued_signals", "own_profiler", "job_control"])
def test_a_program_does_not_notice_the_timer(guest, scene):
    guest.run(f"perch record -q --sampler timer -F 300 unaware {scene}")


def test_a_modules_samples_have_its_name(guest):
    if not guest.machine.modules:
        pytest.skip("this guest has no modules")
    guest.run("".join(f"insmod /modules/{name}.ko; " for name in guest.machine.modules))
    work = "dd if=/dev/ram0 of=/dev/null bs=4k iflag=direct"
    text = guest.run(f"perch record -F 9999 -- sh -c '{work}; {work}' && perch script -F ip,sym,dso").stdout
    assert set(re.findall(r" brd_\w+ \((\S+)\)", text)) == {"[brd]"}


def test_a_kernel_probe_that_stays(guest):
    result = guest.run("perch probe 'moved=sched_setaffinity pid=$arg1:s32' && perch probe 'sched_setaffinity%return "
                       "$retval:s64' && perch record -e 'probe:*' hop 0 1 0 1 && perch script -G -F event,trace && "
                       "perch probe -l && perch probe -d 'probe:*' && perch probe -l")
    assert result.stdout.count("pid=0") == result.stdout.count("arg1=0") == 2
    assert result.stdout.count("(on sched_setaffinity") == result.stderr.count("Removed event") == 2


def test_the_kernels_memory(guest):
    text = guest.run("perch kmem record --slab --page -- shapes touch_pages && perch kmem stat --slab --page --caller "
                     f"&& {FOLD} --view allocated").stdout
    assert re.search(r"Total bytes requested: [1-9]", text) and re.search(r"MOVABLE \| HUM\S* *\| [a-z_]", text)
    assert re.search(r"^shapes;.*handle_mm_fault.* \d{7,}$", text, re.M)
