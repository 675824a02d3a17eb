"""One timeline: record --markers, report --spans, --during and CTF."""
import contextlib
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from marker_support import build_program, events, flags, started, ticks, unshared, values
from recording import wait_for
from support import (PERCH, ROOT, build, folded, needs_root, perch, perf, record, refusal, run, running,
                     share, shell, tool, unprivileged)


@pytest.fixture(scope="module")
def program(module_folder):
    return build_program()


@pytest.fixture(scope="module")
def requests(program):
    """Ten requests, of which two are slow; then one that never ends."""
    return os.path.abspath(record(program, "requests 10", "hang", options=("--markers", "web")))


@contextlib.contextmanager
def attached(target, globs, *words, **options):
    with running(PERCH, "record", *words, "--markers", globs, "-p", target.pid, **options) as recorder:
        deadline = time.monotonic() + 60
        while " recording " not in target.ctl("--list") or target.stats()["trace"] != "running":
            assert recorder.poll() is None and time.monotonic() < deadline
        yield recorder


def finish(recorder):
    recorder.send_signal(signal.SIGINT)
    return recorder.communicate()[1]


@pytest.mark.parametrize("reader", [perch, perf])
def test_every_event_of_every_thread(program, reader):
    lines = events(record(program, "threads 20000", "tock 1", options=("--markers", "demo/*")), reader)
    by_thread = {}
    for tid, step in zip(values(lines, "demo:work", "tid"), values(lines, "demo:work", "step")):
        by_thread.setdefault(tid, []).append(step)
    assert list(by_thread.values()) == [list(range(20000))] * 4 and len(lines) == 80000


def test_children_other_programs_and_plugins(program):
    build("marker_plugin.c", "-shared", "-fPIC", *flags("perch-trace"), name="plugin.so")
    script = f'sleep 0.1; {program} "tick 1" "fork 2" "raw-fork 1" "exec 1"; {program} close "tick 1" "plugin 2"'
    lines = events(record("sh", "-c", script, options=("--markers", "demo,other", "--markers", "plugin/*")))
    assert lines == [*(f"demo:tick: sequence={number}" for number in (0, 1, 2, 1)), "other:tock: who=a b",
                     "demo:tick: sequence=0", "plugin:hello: number=0", "plugin:hello: number=1"]
    assert events("perf.data", perf) == lines


def test_a_killed_program(program):
    run(PERCH, "record", "--markers", "demo", "--", program, "tick 5000", "die", check=False)
    assert ticks(events("perf.data")) == list(range(5000))


@pytest.mark.parametrize("options", [["-z"], ["--threads"], ["--multi"]])
def test_other_forms(program, options):
    record(program, "threads 30000", options=("--markers", "demo", *options))
    result = run(PERCH, "script", "--ns", "-G", "-F", "time,event")
    times = re.findall(r"([\d.]+): +demo:work", result.stdout)
    assert len(times) == 120000 and times == sorted(times, key=float) and not result.stderr


def test_a_stream(program):
    text = shell(f'"$PERCH" record --markers demo -o - -- sh -c \'{program} "tick 9" >&2\' | "$PERCH" script -i -')
    assert re.findall(r"sequence=(\d)", text) == list("012345678")


def test_without_privileges(program):
    run("cp", program, "copy")
    run(*unprivileged(), "record", "--markers", "demo", "--", "./copy", "tick 3")
    assert ticks(events("perf.data")) == [0, 1, 2]


def test_attaching_and_leaving(program):
    with started(program) as target:
        target.do("tick 5")
        with attached(target, "demo/tick") as recorder:
            target.do("tick 3", "tock 1", "fork 1")
            target.ctl("--enable-marker", "other/tock")
            target.do("tock 1")
            target.ctl("--force-switch")
            assert (target.stats()["delivered"], target.stats()["buffered"]) == (4, 0)
            assert "being recorded" in refusal("ctl", "--destroy-trace", target.pid)
            assert "already being recorded" in refusal("record", "--markers", "*", "-o", "second", "-p", target.pid)
            finish(recorder)
        assert target.stats()["trace"] == "none" and "enabled" not in target.ctl("--list-markers")
    lines = events("perf.data")
    assert ticks(lines) == [5, 6, 7, 8] and len(lines) == 5


def test_an_attached_process_is_followed_across_exec(program):
    with started(program) as target, attached(target, "other") as recorder:
        target.do("tock 1", "spawn 20", "exec 300")
        assert "missing" not in finish(recorder)
    assert len(events("perf.data")) == 321


def test_a_command_that_clears_its_environment(program):
    assert ticks(events(record("env", "-i", program, "tick 3", options=("--markers", "demo")))) == [0, 1, 2]


@needs_root
def test_exec_in_another_network_namespace(program):
    with started(*unshared("--net"), program) as target, attached(target, "demo") as recorder:
        target.do("tick 2", "restart")
        while target.stats()["trace"] != "running":
            assert recorder.poll() is None
        target.do("tick 3")
        assert "first markers are missing" in finish(recorder)
    assert ticks(events("perf.data")) == [0, 1, 0, 1, 2]


def test_a_flight_recorder_goes_on_afterwards(program):
    with started(program, PERCH_MARKERS="demo") as target:
        target.do("tick 5")
        with attached(target, "other") as recorder:
            while target.ctl("--get-mode", "demo") != "discard\n":
                continue
            target.do("tick 2")
            finish(recorder)
        target.do("tick 100000", "tock 1")
        stats = target.stats()
    assert ticks(events("perf.data")) == [5, 6]
    assert (stats["events"], stats["delivered"], stats["dropped"]) == (100007, 2, 0)


@needs_root
def test_system_wide(program):
    """In a PID namespace, so that the only process with markers is this test's."""
    line = (f'mkfifo in out; {program} <in >out & exec 8>in 9<out; echo >&8; read <&9; '
            '"$PERCH" record -a -N -e dummy --call-graph none --markers demo -- sh -c "echo tick 3 >in; read x <out"')
    run(*unshared("--pid", "--mount-proc", "--fork"), "bash", "-c", line)
    assert ticks(events("perf.data")) == [0, 1, 2]


def test_drops_are_counted_everywhere(program):
    with started(program, PERCH_SUBBUF_SIZE="4K", PERCH_SUBBUF_NUM="2") as target, attached(target, "demo") as recorder:
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        target.do("tick 1000")
        dropped = target.stats()["dropped"]
        recorder.send_signal(signal.SIGCONT)
        assert f"{dropped} of 1000 marker events were lost" in finish(recorder)
    assert dropped and ticks(events("perf.data")) == list(range(1000 - dropped))
    perch("data", "convert", "--to-ctf", "ctf")
    assert f"discarded {dropped} events" in run(tool("babeltrace2"), "ctf").stderr


def test_a_killed_recorder_leaves_a_readable_file_and_a_usable_program(program):
    with started(program) as target:
        with attached(target, "demo") as recorder:
            target.do("tick 50")
            deadline = time.monotonic() + 60
            while "sequence=49" not in run(PERCH, "script", check=False).stdout:
                assert time.monotonic() < deadline
            recorder.kill()
        assert ticks(events("perf.data")) == list(range(50))
        target.ctl("--start-trace")
        assert target.ctl("--get-mode", "demo") == "overwrite\n"


def test_a_variable_that_outlives_its_recorder_enables_nothing(program):
    invitation = perch("record", "--markers", "*", "--", "printenv", "PERCH_RECORDER").strip()
    with started(program, PERCH_RECORDER=invitation) as target:
        assert invitation and target.do("tick 1", "evaluations") == [0]


def test_mistakes_are_named(program):
    assert "no marker matches" in run(PERCH, "record", "--markers", "dmeo", "--", program, "tick 1").stderr
    assert "no recorded program uses" in run(PERCH, "record", "--markers", "demo", "--", "true").stderr
    assert "holds no spans" in refusal("report", "--spans")
    assert "CHANNEL/NAME" in refusal("record", "--markers", "demo:tick", "--", "true")
    assert "monotonic" in refusal("record", "--markers", "demo", "-k", "realtime", "--", "true")


def test_span_statistics(requests):
    times = {edge: [int(a + b) for a, b in re.findall(rf"(\d+)\.(\d{{9}}): +web:request_{edge}:",
                                                      perch("script", "--ns", "-i", requests))]
             for edge in ("begin", "end")}
    durations = sorted(end - begin for begin, end in zip(times["begin"], times["end"]))
    summary = json.loads(perch("report", "--spans", "--json", "-i", requests))
    request, backend = summary["spans"]
    assert request == {"name": "web/request", "count": 10, "total_ns": sum(durations), "mean_ns": sum(durations) // 10,
                       "min_ns": durations[0], "p50_ns": durations[4], "p90_ns": durations[8],
                       "p99_ns": durations[9], "p999_ns": durations[9], "max_ns": durations[9]}
    assert (backend["name"], backend["count"], summary["unfinished"]) == ("web/backend", 2, 1)
    assert re.search(r"^ +10 .*ms .* web/request$", perch("report", "--spans", "-i", requests), re.M)


def phases(path, *options):
    stacks = folded(path, *options)
    return {name for name in ("between_requests", "quick_path", "slow_path")
            if share(stacks, lambda frames: name in frames)}


def test_during(requests):
    assert phases(requests) == {"between_requests", "quick_path", "slow_path"}
    assert phases(requests, "--during", "web/request") == {"quick_path", "slow_path"}
    assert phases(requests, "--during", "web/request", "--longer-than", "500ms") == {"slow_path"}
    assert phases(requests, "--during", "*/back*") == {"slow_path"}
    assert "its spans are web/" in refusal("report", "--during", "web/reqest", "-i", requests)


def test_during_keeps_the_order_and_a_span_that_never_ends(requests):
    def script(*options):
        return perch("script", "--ns", "-G", "-i", requests, *options).splitlines()
    everything, slow = iter(script()), script("--during", "web/request", "--longer-than", "500ms")
    assert all(line in everything for line in slow)
    assert re.findall(r"id=(\d)", "\n".join(slow)) == ["0", "5"]
    assert "slow_path" in "".join(script("--during", "web/request")[-10:])


def test_during_with_many_batches(program):
    """The decision on the first span comes many batches after its first events."""
    record(program, "open", "tick 300000", "shut 600", "open", "tick 1000", "shut 0", options=("--markers", "*"))
    text = perch("script", "--during", "web/request", "--longer-than", "600ms")
    assert re.findall(r"sequence=(\d+)", text) == [str(number) for number in range(300000)]


def test_during_in_the_wall_view_adds_up_to_the_spans(program):
    record(program, "shut 200", "requests 2", "shut 200", options=("--markers", "web", "--off-cpu"))
    backend = json.loads(perch("report", "--spans", "--json"))["spans"][1]
    stacks = folded("perf.data", "--view", "wall", "--during", "web/backend")
    assert sum(weight for _, weight in stacks) == pytest.approx(backend["total_ns"], rel=0.05)


def test_spans_reach_the_timeline(requests):
    perch("export", "--format", "firefox", "-i", requests, "-o", "profile.json")
    text = Path("profile.json").read_text()
    assert "web/backend" in text and "status=200" in text and "web/request (unfinished)" in text


def test_ctf_has_every_type_of_field_and_the_samples(program):
    record(program, "types", "hang", options=("--markers", "types,linux"))
    perch("data", "convert", "--to-ctf", "ctf", "--all", "--tod")
    text = run(tool("babeltrace2"), "--clock-seconds", "ctf").stdout
    for part in ["big = 18446744073709551615, negative = -5, half = -0.5, third = 0.333333, huge = 1e+300, "
                 "pointer = 0xABC0 }", 'bytes = [ [0] = 0x1, [1] = 0x0, [2] = 0xFF ], text = "twelve bytes", last = 9',
                 "unix = 1, struct = 2", '= "slow_path"', 'perf_comm: { cpu_id', "perf_exit", 'libc.so.6" }']:
        assert part in text
    assert abs(float(re.search(r"\[([\d.]+)\].*types:none", text)[1]) - time.time()) < 600
    assert len(re.findall(r"\) (?!perf_)", text)) == len(perch("script", "-F", "event").splitlines())


def test_ctf_says_that_it_is_a_kernel_trace_with_perfs_names():
    """Trace Compass looks for these two."""
    perch("data", "convert", "--to-ctf", "ctf", "-i", record(build("shapes.c"), "spin", 0.05))
    details = run(tool("babeltrace2"), "-c", "sink.text.details", "ctf").stdout
    assert "domain: kernel\n" in details and "tracer_name: perf\n" in details


def test_ctf_of_the_kernels_tracepoints():
    # perf mounts tracefs if it must, so it gets a mount namespace of its own.
    if run(*unshared("--mount"), tool("perf"), "record", "--no-bpf-event", "-o", "perf.data", "-e",
           "sched:sched_switch,raw_syscalls:sys_enter", "sleep", "0.01", check=False).returncode:
        pytest.skip("kernel tracepoints are not available")
    perch("data", "convert", "--to-ctf", "ctf")
    text = run(tool("babeltrace2"), "ctf").stdout
    assert 'prev_comm = "sleep"' in text and re.search(r"args = \[ \[0\] = \d+,.* \[5\] = \d+ \]", text)


def test_ctf_replaces_only_its_own_files(requests):
    for _ in range(2):
        perch("data", "convert", "-i", requests, "--to-ctf", "ctf")
    assert run(tool("babeltrace2"), "ctf").stdout.count("web:request_end") == 10
    Path("ctf/notes").touch()
    assert "other files" in refusal("data", "convert", "-i", requests, "--to-ctf", "ctf")
    assert Path("ctf/metadata").exists()


def test_the_example_server_tells_the_manuals_story():
    server = build(ROOT / "examples/key_server.c", *flags("perch-trace"))
    record(server, "--requests", "4000", options=("--markers", "server/*"))
    request = json.loads(perch("report", "--spans", "--json"))["spans"][0]
    assert (request["name"], request["count"]) == ("server/request", 4000)
    slow = folded("perf.data", "--during", "server/request", "--longer-than", "5ms")
    assert share(slow, lambda frames: "compact_store" in frames) > 80


@pytest.mark.parametrize("form", [(), ("--threads",)], ids=["file", "threads"])
def test_a_stalled_disk_loses_nothing(program, form):
    """The events take twice the memory that may wait for the disk."""
    stalling = {**os.environ, "LD_PRELOAD": os.path.abspath(build("stalled_disk.c", "-shared", "-fPIC"))}
    with started(program) as target, attached(target, "demo/tick", *form, env=stalling) as recorder:
        for _ in range(10):
            target.do("tick 200000")
            wait_for(lambda: int(target.stats()["buffered"]) == 0)
        Path("thaw").touch()
        said = finish(recorder)
    assert "recorded 2000000 marker events" in said and "lost" not in said and "compressed as with -z" in said
    for reader in (perch, perf):
        assert re.search(r"demo:tick stats:\s+SAMPLE events:\s+2000000\b", reader("report", "--stats"))
