"""The frames of Python, Ruby and PHP, from the recorder to every reader."""
import glob
import json
import os
import re
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

from cgroups import cgroup, inside
from interpreters import PHPS, PYTHONS, RUBIES, interpreter, language_of, script
from recording import record_until, samples_so_far, wait_for
from support import (PERCH, PROGRAMS, build, calls, folded, needs_root, parse_folded, perch, perf, record, run, running,
                     share, shell, tool, unprivileged)

NUMBERED = re.compile(r"(outer|inner|leaf)\d$")
UNKNOWN = "[unknown python frames]"


def callers(name="python", seconds=0.5, threads=1):
    """The command of a program that changes its callers quickly. Others than its owner can run it."""
    if language_of(name) == "python":
        build("numbered_leaves.c", "-shared", "-fPIC", name="numbered_leaves.so")
    return interpreter(name), shutil.copy(script(name, "callers"), "."), seconds, threads


def is_unknown(frames):
    return any(re.fullmatch(r"\[unknown \w+ frames\]", frame) for frame in frames)


def assert_exact(stacks, most_unknown=25):
    """No stack mixes two chains, and nearly every sample in a leaf has both of its callers, or says that it has not.

    Frames are unknown until the recorder has found the interpreter, which takes long on a cold or busy machine.
    """
    def chain(frames):
        return [frame for frame in frames if NUMBERED.match(frame)]

    assert [frames for frames, _ in stacks if len({frame[-1] for frame in chain(frames)}) > 1] == []
    in_leaf = [(frames, weight) for frames, weight in stacks if chain(frames) and chain(frames)[-1].startswith("leaf")]
    known = [(chain(frames), weight) for frames, weight in in_leaf if not is_unknown(frames)]
    assert share(in_leaf, is_unknown) <= most_unknown
    assert share(known, lambda chain: [frame[:-1] for frame in chain] == ["outer", "inner", "leaf"]) >= 99


def attached(*command):
    with running(*command) as target:
        target.stdout.readline()
        record_until(400, "-p", target.pid)
    return "perf.data"


@pytest.fixture(scope="module")
def recording(module_folder):
    return os.path.abspath(record(*callers()))


@pytest.mark.parametrize("name", PYTHONS + RUBIES + PHPS)
def test_callers_are_exact(name):
    stacks = folded(record(*callers(name, 0.4, 2)), "--time", "35%-100%")
    assert_exact(stacks, most_unknown=1)
    assert share(stacks, lambda frames: "spin" in frames) > 60
    # The threads of Ruby 3.1 start with a frame of 1 MB.
    assert name == "ruby" or share(stacks, calls("spin")) > 60


def test_attached_threads_that_fight_for_the_lock_keep_their_frames():
    """Their clocks are older than their triggers, which would lose time to them at each switch."""
    with running(*callers("python", 60, 2)) as target:
        target.stdout.readline()
        record_until(2000, "-p", target.pid)
    assert share(folded("perf.data", "--time", "50%-100%"), is_unknown) < 1


def test_a_fibers_stack_is_as_whole_when_it_is_read_as_when_it_was_recorded():
    code = "def burn = 5_000_000.times { _1 * _1 }\nFiber.new { burn }.resume"
    stacks = [stack for stack in folded(record(interpreter("ruby"), "-e", code)) if "burn" in stack[0]]
    assert share(stacks, lambda frames: "[truncated]" in frames) < 3 and sum(weight for _, weight in stacks) > 50


def test_the_timer_finishes_the_stacks_of_rubys_threads():
    """Ruby 3.1 has a thread's own stack of 1 MB in a native frame, which is more than a stop copies."""
    stacks = folded(record(*callers("ruby", 0.4, 3), options=("--sampler", "timer")))
    assert_exact(stacks)
    assert share(stacks, lambda frames: "[truncated]" in frames) < 10


@pytest.mark.parametrize("name", ["python", "ruby", "php"])
def test_attached(name):
    assert_exact(folded(attached(*callers(name, 60, 2))))


@pytest.mark.parametrize("name", ["python", "ruby", "php"])
def test_without_privileges_or_perf_events(name):
    run(*unprivileged(), "record", "--sampler", "timer", "--", *callers(name))
    shutil.rmtree("home")
    assert_exact(folded("perf.data"))


@pytest.mark.parametrize("name, flags", [("ruby4.0", ["--yjit"]), ("python3.12", ["-Xperf"]),
                                         ("php", ["-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=8M",
                                                  "-dopcache.jit=function", "-dopcache.file_update_protection=0"])])
def test_compiled_code_keeps_its_callers(name, flags):
    program, *rest = callers(name)
    with running(PERCH, "record", "--", "sh", "-c", 'echo $$; exec "$@"', "sh", program, *flags, *rest) as recorder:
        pid = int(recorder.communicate()[0].split()[0])
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    stacks = folded("perf.data")
    assert_exact(stacks)
    assert share(stacks, lambda frames: "spin" in frames) > 60


def test_a_stripped_ruby_has_its_frames_in_their_places():
    program, *rest = callers("ruby3.3")
    library = os.path.realpath(Path(program).parent.parent / "lib" / "libruby.so")
    run(tool("strip"), library, "-o", "libruby.so.3.3")
    run("objcopy", "--remove-section", ".note.gnu.build-id", "libruby.so.3.3")
    stacks = folded(record("env", "LD_PRELOAD=./libruby.so.3.3", program, *rest))
    assert_exact(stacks)
    assert not any("vm_exec" in frame for frames, _ in stacks for frame in frames)
    in_leaf = [(frames, weight) for frames, weight in stacks if "leaf1" in frames]
    assert share(in_leaf, calls("ruby_run_node", "spin", "each", "outer1", "inner1", "each", "leaf1")) > 98
    assert share(in_leaf, lambda frames: frames[-1] == "leaf1") > 70


def test_embedded_under_another_name():
    flags = run("/usr/bin/python3", "-c", "import sysconfig as s; print('-I' + s.get_path('include'), "
                                          "'-lpython' + s.get_python_version())").stdout.split()
    stacks = folded(record(build("embedder.c", *flags, name="editor"), *callers()[1:]))
    assert_exact(stacks)
    assert share(stacks, calls("main", "host_runs_script", "<module>", "spin")) > 60


def test_after_fork_and_exec():
    program, file, *rest = callers()
    code = ("import os, runpy, sys\nsys.argv = sys.argv[1:]\n"
            "os.wait() if os.fork() else runpy.run_path(sys.argv[0])")
    stacks = folded(record("sh", "-c", 'sleep 0.1; exec "$@"', "sh", program, "-c", code, file, *rest))
    assert_exact(stacks)
    assert share(stacks, calls("run_path", "spin")) > 60


@needs_root
@pytest.mark.parametrize("name", ["python", "python3.9"])
def test_in_a_container(name):
    assert_exact(folded(record("unshare", "--pid", "--mount", "--fork", "--mount-proc", *callers(name, 0.3, 2))))


def fastcgi_request(path, file):
    def packet(kind, body):
        return struct.pack(">BBHHH", 1, kind, 1, len(body), 0) + body
    settings = {b"SCRIPT_FILENAME": file.encode(), b"REQUEST_METHOD": b"GET"}
    pairs = b"".join(bytes([len(key), len(value)]) + key + value for key, value in settings.items())
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        connection.sendall(packet(1, struct.pack(">H6x", 1)) + packet(4, pairs) + packet(4, b"") + packet(5, b""))
        return connection.makefile("rb").read()


def test_php_fpm():
    server, = glob.glob("/usr/sbin/php-fpm*") or pytest.skip("php-fpm is not installed")
    file, address = os.path.abspath(callers("php")[1]), os.path.abspath("socket")
    Path("fpm.conf").write_text(f"[global]\nerror_log = {os.path.abspath('log')}\n[www]\nlisten = {address}\n"
                                "pm = ondemand\npm.max_children = 2\npm.max_requests = 1\n")
    with running(PERCH, "record", "--", server, "-n", "-F", "-R", "-y", "fpm.conf") as recorder:
        wait_for(lambda: os.path.exists(address))
        for _ in range(2):
            assert b"ready" in fastcgi_request(address, file)
        recorder.send_signal(signal.SIGINT)
        recorder.communicate()
    assert_exact(folded("perf.data"))


@pytest.mark.parametrize("name", ["python", "python3.9", "python3.14t"])
def test_code_that_is_freed_lends_its_name_to_nothing(name):
    callers(name)
    code = """
import ctypes, random, time
leaves = ctypes.CDLL("./numbered_leaves.so")
while time.process_time() < 0.8:
    n, scope = random.randrange(3), {"leaves": leaves}
    exec(f"def inner{n}():\\n for _ in range({random.choice([1] * 50 + [2000])}): leaves.leaf{n}()\\n"
         f"def outer{n}(): inner{n}()\\nouter{n}()", scope)
    scope.clear()
"""
    assert_exact(folded(record(interpreter(name), "-c", code)))


@pytest.mark.parametrize("name, depth", [("python", 900), ("python3.9", 900), ("python3.13", 6000)])
def test_deep_recursion(name, depth):
    code = ("import sys, time\nsys.setrecursionlimit(9000)\n"
            "def burn():\n while time.process_time() < 0.4: pass\n"
            f"def down(n): return down(n - 1) if n else burn()\ndown({depth})")
    stacks = [(frames, weight) for frames, weight
              in folded(record(interpreter(name), "-c", code), "--frames", "language") if "burn" in frames]
    expected = ["<module>", *["down"] * (depth + 1)] if depth < 4000 else ["[truncated]", *["down"] * 3999]
    assert share(stacks, lambda frames: frames[1:] == [*expected, "burn"]) == 100


def test_a_greenlets_stack_is_whole():
    pytest.importorskip("greenlet")
    Path("turns.py").write_text("""import greenlet, time
def burn():
    for _ in range(20000): pass
    main.switch()
def left():
    while True: burn()
def right():
    while True: burn()
def start(function, depth):
    if depth: return next(map(start, [function], [depth - 1]))
    (started := greenlet.greenlet(function)).switch()
    return started
main = greenlet.getcurrent()
both = start(left, 3), start(right, 7)
while time.process_time() < 0.6:
    for one in both: one.switch()
""")
    stacks = [stack for stack in folded(record(interpreter("python"), "turns.py"), "--frames", "language")
              if "burn" in stack[0]]
    assert share(stacks, lambda frames: frames[1:] in (["left", "burn"], ["right", "burn"])) >= 97
    assert share(folded("perf.data"), lambda frames: "[truncated]" in frames) < 3


def test_threads_among_many_idle_ones():
    """The states of new threads come before that of an old one, and take the places of those that are gone."""
    Path("crowd.py").write_text("""import threading, time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
def old(): go.wait(); burn(0.3)
def brief(): burn(0.002)
go, end = threading.Event(), threading.Event()
time.sleep(0.3)
(oldest := threading.Thread(target=old)).start()
for _ in range(300): threading.Thread(target=end.wait).start()
for _ in range(150): (thread := threading.Thread(target=brief)).start(); thread.join()
go.set(); oldest.join(); end.set()
""")
    stacks = folded(record(interpreter("python"), "crowd.py"))
    old, brief = (sum(weight for frames, weight in stacks if name in frames and "burn" in frames)
                  for name in ("old", "brief"))
    assert old == pytest.approx(300, rel=0.15) and brief == pytest.approx(300, rel=0.2)


def test_a_subinterpreter_and_a_thread_with_its_own_instructions():
    loop = "while time.thread_time() < 0.4: pass"
    Path("both.py").write_text(f"""import threading, time
from concurrent import interpreters
def own():
    first = 1
    {loop}
def host(): interpreters.create().exec("import time\\ndef guest():\\n {loop}\\nguest()")
threading.Thread(target=own).start()
host()
""")
    stacks = folded(record(interpreter("python3.14t"), "both.py"), "--frames", "language")
    assert share([stack for stack in stacks if "guest" in stack[0]],
                 lambda frames: frames[1:] == ["<module>", "host", "Interpreter.exec", "<module>", "guest"]) == 100
    lines = re.findall(r" own\n  both.py:(\d+)", perch("script", "-F", "ip,sym,srcline", "--frames", "language"))
    assert lines.count("5") > 0.95 * len(lines) > 100


HOT_LINES = {
    "python": ("import time\ndef hot():\n" + "    x = 1\n" * 300 + "    while x < 5e6: x += 1\n    return x\nhot()\n"),
    "ruby": "\ndef hot\n" + "  x = 1\n" * 300 + "  x += 1 while x < 20_000_000\n  x\nend\nhot\n",
    "php": "<?php\nfunction hot() {\n" + "  $x = abs($x ?? 1);\n" * 300
           + "  while ($x < 5e7) $x++;\n  return $x;\n}\nhot();\n",
}


@pytest.mark.parametrize("name", PYTHONS + RUBIES + PHPS)
def test_lines(name):
    Path("hot.txt").write_text(HOT_LINES[language_of(name)])
    path = record(interpreter(name), "hot.txt")
    text = perch("report", "--stdio", "--frames", "language", "--no-children", "-g", "none", "-S", "hot",
                 "--percentage", "relative", "--sort", "srcline", "-i", path)
    percent, line = re.search(r"^ *([\d.]+)% +(\S+)", text, re.M).groups()
    assert (line, float(percent) > 95) == ("hot.txt:303", True)


def test_the_three_choices_of_frames(recording):
    mixed, language, native = (folded(recording, "--frames", choice) for choice in ("all", "language", "native"))
    assert mixed == folded(recording)
    assert len({sum(weight for _, weight in stacks) for stacks in (mixed, language, native)}) == 1
    assert share(mixed, calls("Py_RunMain", "<module>", "spin", "outer0", "inner0", "ffi_call", "leaf0")) > 10
    assert share(mixed, lambda frames: "spin" in frames and "_PyEval_EvalFrameDefault" in frames) == 0
    assert share(language, lambda frames: frames[1:] == ["<module>", "spin", "outer0", "inner0"]) > 10
    assert share(language, lambda frames: frames[1:] == ["[native]"]) > 0
    assert share(native, lambda frames: "spin" in frames) == 0
    assert share(native, calls("Py_RunMain", "_PyEval_EvalFrameDefault", "ffi_call", "leaf0")) > 10


def test_perf_sees_the_native_stacks(recording):
    def addresses(text):
        return [len(sample.split()) for sample in text.strip().split("\n\n")]
    ours = perch("script", "-F", "ip", "--frames", "native", "--no-inline", "-i", recording)
    assert addresses(perf("script", "-F", "ip", "--no-inline", "--max-stack", 8000, "-i", recording)) == addresses(ours)


def test_script_and_pprof_have_files_and_lines(recording):
    line = script("python", "callers").read_text().splitlines().index("    leaves.leaf0()") + 1
    assert f" inner0 ([python])\n  callers.py:{line}\n" in perch("script", "-F", "+srcline", "-i", recording)
    perch("export", "--format", "pprof", "-i", recording, "-o", "out.pprof")
    assert re.search(rf"inner0 \S*callers.py:{line}\b", run(tool("go"), "tool", "pprof", "-raw", "out.pprof").stdout)


@pytest.mark.parametrize("line", [
    "$PERCH archive -i {} -o copy", "$PERCH inject -z --form threads -i {} -o copy",
    "$PERCH inject -i {} -o - | $PERCH inject --form multi -o copy",
])
def test_names_travel_with_the_recording(recording, line):
    shell(line.format(recording))
    assert folded("copy", "--frames", "language") == folded(recording, "--frames", "language")


def test_a_stream():
    words = " ".join(map(str, callers()))
    assert_exact(parse_folded(shell(f"$PERCH record -o - -- {words} | $PERCH export --format folded -i - -o -")))


def test_each_file_of_a_series_has_its_names():
    record(*callers(seconds=1.2), options=("--switch-output=0.3s",))
    files = [stacks for stacks in map(folded, sorted(glob.glob("perf.data.*"))[1:])
             if sum(weight for _, weight in stacks) >= 100]
    assert files
    for stacks in files:
        assert_exact(stacks)


def test_a_killed_recorder_leaves_the_names_and_the_program():
    with running(*callers(seconds=60)) as target:
        target.stdout.readline()
        with running(PERCH, "record", "-p", target.pid):
            wait_for(lambda: samples_so_far() >= 300)
        assert_exact(folded("perf.data"))
        ticks = Path(f"/proc/{target.pid}/stat").read_text().split()[13]
        wait_for(lambda: int(Path(f"/proc/{target.pid}/stat").read_text().split()[13]) > int(ticks) + 5)


def test_top():
    assert re.search(r"% .*\[\.\] hot\b", perch("top", "--stdio", "-d", 0.2, "--", interpreter("python"), "-c",
                                                HOT_LINES["python"].replace("5e6", "2e7")))


@needs_root
def test_a_cgroup_is_not_stopped_and_says_so():
    with cgroup() as path, running(*inside(path, *callers(seconds=60))) as target:
        target.stdout.readline()
        record_until(300, "-G", path.name)
        stacks = folded("perf.data")
        assert share(stacks, lambda frames: frames.count(UNKNOWN) == 1) > 95
        assert share(stacks, lambda frames: "spin" in frames) == 0
        causes = json.loads(perch("report", "--quality", "--json"))["unnamed_frames"]["causes"]
        counted, = [cause["count"] for cause in causes if cause["cause"] == "language_not_captured"]
        assert counted >= 285
        assert "of stacks lack frames of their language" in run(PERCH, "export").stderr

        os.remove("perf.data")
        record_until(1000, "-G", path.name, "--stop-threads")
        stacks = folded("perf.data")
        # A process is stopped from when its first sample has been seen.
        assert share(stacks, lambda frames: UNKNOWN in frames) < 25
        assert_exact(stacks)


def test_an_unknown_version_gives_native_frames_and_one_line():
    Path("future.c").write_text("const unsigned long Py_Version = 0x036300f0; char PyCode_Type[8], _PyRuntime[8] = {1};"
                                "void PyEval_EvalCode(void) {}")
    program = build("shapes.c", os.path.abspath("future.c"), "-rdynamic")
    said = run(PERCH, "record", "--", "sh", "-c", f"{program} spin 0.2; {program} spin 0.2").stderr
    assert said.count("no python frames, only native ones: Python 3.99 is unknown") == 1
    assert share(folded("perf.data"), calls("main", "hot")) > 80


def waits(*places, recorder=(PERCH,), options=(), name="python"):
    file = shutil.copy(PROGRAMS / "python_waits.py", ".")
    printed = run(*recorder, "record", "--off-cpu", *options, "--", interpreter(name), file, *places).stdout
    shutil.rmtree("home")
    times = {place: int(value) for place, value in re.findall(r"^(\w+) (\d+)$", printed, re.M)}
    return times, folded("perf.data", "--view", "wall")


def time_in(stacks, *functions):
    return sum(weight for frames, weight in stacks if all(function in frames for function in functions))


@pytest.mark.parametrize("way", ["as it is", "unprivileged", "timer"])
def test_waits_have_their_python_callers(way):
    times, stacks = waits("long_nap", "other_nap", "short_naps",
                          recorder=unprivileged() if way == "unprivileged" else (PERCH,),
                          options=("--sampler", "timer") if way == "timer" else ())
    for place, least in (("long_nap", 0.29e9), ("other_nap", 0.14e9), ("short_naps", 0.2e9)):
        assert least < time_in(stacks, "<module>", place) < times[place] * 1.3, place


@pytest.mark.parametrize("name", ["python", "python3.9", "python3.13"])
def test_a_wait_for_the_gil_shows_as_that(name):
    _, stacks = waits("contend", "long_nap", name=name)
    assert time_in(stacks, "hog", "[GIL wait]") > 0.6e9
    assert time_in(stacks, "long_nap", "[GIL wait]") < 0.02e9


@pytest.mark.parametrize("name", ["python", "python3.15"])
def test_the_wall_view_shows_where_tasks_wait(name):
    times, stacks = waits("tasks", name=name)
    tasks = {tuple(frames[1:]): weight for frames, weight in stacks if frames[0] == "asyncio tasks"}
    assert 0.7e9 < tasks["slow_request", "fetch", "sleep"] < times["tasks"] * 1.2
    assert 0.4e9 < tasks["quick_request", "fetch", "sleep"] < 2 * (times["tasks"] - 0.5e9)
    assert tasks["brief_request", "fetch", "sleep"] > 0.05e9  # although the first listing is slow
    assert not any(frames[0] == "asyncio tasks" for frames, _ in folded("perf.data"))
