"""A program does not notice being stopped, either by the timer or for an interpreter's frames."""
import ctypes.util
import os
import re
import signal
from pathlib import Path

import pytest

from cgroups import cgroup, inside
from recording import samples_so_far, target, wait_for
from support import (PERCH, PROGRAMS, build, calls, folded, needs_root, perch, record, run, running, share, tool,
                     unprivileged)

PYTHON = "/usr/bin/python3"
SCENES = re.findall(r"SCENE\((\w+)\),", (PROGRAMS / "unaware.c").read_text())


@pytest.fixture(params=["timer", "interpreter"])
def stops(request):
    """The options under which a program is stopped, and the flags that it must be linked with."""
    if request.param == "timer":
        return ("--sampler", "timer", "-F", 3000), ()
    library = ctypes.util.find_library("python3.11") or pytest.skip("libpython3.11 is not installed")
    return ("--sampler", "perf", "-F", 3000), ("-Wl,--no-as-needed", f"-l:{library}")


def tracer_of(pid):
    return int(re.search(r"TracerPid:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]


def python(code, *options):
    Path("script.py").write_text(code)
    return folded(record(PYTHON, "script.py", options=options))


SPIN = """
import os, signal, sys, threading, time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))
"""


@pytest.mark.parametrize("scene", SCENES)
def test_scene(stops, scene):
    options, flags = stops
    record(build("unaware.c", *flags), scene, options=options)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it is a program for x86")
def test_a_32_bit_program():
    program = build("unaware_32.c", "-m32", "-nostdlib", "-static", "-fno-stack-protector")
    if run("sh", "-c", program, check=False).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    record(program, options=("--sampler", "timer", "-F", 3000))


@pytest.mark.parametrize("line, status", [("exit 7", 7), ("kill -SEGV $$", 139), ("kill -KILL $$", 137)])
def test_exit_status(line, status):
    assert run(PERCH, "record", "--sampler", "timer", "sh", "-c", line, check=False).returncode == status


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=lambda number: number.name)
def test_it_lives_on_untraced(stops, ending):
    options, flags = stops
    with target(build("tasks.c", *flags), "steady", 2) as (process, pid):
        with running(PERCH, "record", *options, "-p", pid) as recorder:
            wait_for(lambda: tracer_of(pid) and samples_so_far() >= 50)
            recorder.send_signal(ending)
            recorder.wait()
        assert tracer_of(pid) == 0 and process.wait() == 0


def test_a_command_outlives_a_killed_recorder(stops):
    options, flags = stops
    line = f"{build('tasks.c', *flags)} steady 1 && echo done"
    with target(PERCH, "record", *options, "sh", "-c", line) as (recorder, pid):
        wait_for(lambda: tracer_of(pid))
        recorder.kill()
        assert recorder.stdout.read() == "done\n"


def test_attaching_and_leaving_wake_no_sleeper(stops):
    options, flags = stops
    with running(build("unaware.c", *flags), "short_waits") as process:
        while process.poll() is None:
            run(PERCH, "record", *options, "-p", process.pid, "--duration", 0.03, check=False)
        assert (process.returncode, process.stderr.read()) == (0, "")


@needs_root
@pytest.mark.parametrize("start", ["./rhythms identity", "./script", f"{PYTHON} start.py"])
def test_a_set_user_id_program_keeps_its_privileges(start):
    os.chmod(build("rhythms.c"), 0o4755)
    Path("script").write_text("#!./rhythms identity\n")
    Path("script").chmod(0o755)
    Path("start.py").write_text(SPIN + "spin(0.2)\nos.execv('./rhythms', ['rhythms', 'identity'])")
    *user, program = unprivileged()
    line = ("env", "GREETING=hello", *start.split())
    if run(*user, *line).stdout != "65534 0 hello\n":
        pytest.skip("set-user-id programs have no effect here")
    for sampler in ("timer", "auto"):
        assert run(*user, program, "record", "--sampler", sampler, *line).stdout == "65534 0 hello\n"


def test_strace_can_trace():
    strace = (tool("strace"), "-f", "-e", "trace=write")
    said = run(PERCH, "record", "--sampler", "timer", *strace, "sh", "-c", "/bin/echo hi")
    assert 'write(1, "hi\\n", 3' in said.stderr and "is sampled no further" in said.stderr


def test_gdb_can_start_and_attach():
    program = build("tasks.c")
    gdb = f"{tool('gdb')} -nx -batch"
    line = (f"{gdb} -ex 'break burn' -ex run --args {program} steady; mkfifo ready; {program} pair 60 > ready & "
            f"read tid < ready; {gdb} -ex 'info threads' -ex kill -p $!")
    said = run(PERCH, "record", "--sampler", "timer", "sh", "-c", line).stdout
    assert "Breakpoint 1, burn" in said and '"chosen"' in said and '"other"' in said


def test_a_program_that_could_trace_is_not_stopped_at_each_call(stops):
    """As php-fpm would be. Each stop is a switch, and a watched call makes two."""
    options, flags = stops
    program = build("many_calls.c", *flags)
    of_the_fork, of_the_program = map(int, perch("record", *options, "-F", 99, program, 200000).split())
    assert of_the_fork < 4000 and of_the_program < 40000


def test_the_cost_of_leak_sanitizer_is_told():
    program = build("many_calls.c", "-fsanitize=address")
    said = run(PERCH, "record", "--sampler", "timer", "env", "ASAN_OPTIONS=detect_leaks=1", program, 1000).stderr
    assert said.count("has LeakSanitizer, so perch must stop each of its system calls") == 1


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_leak_sanitizer_can_check(compiler):
    program = build("tasks.c", "-fsanitize=address", compiler=compiler)
    said = run(PERCH, "record", "--sampler", "timer", "env", "ASAN_OPTIONS=detect_leaks=1", program, "pair", 0.2).stderr
    assert not any("LeakSanitizer" in line for line in said.splitlines() if not line.startswith("perch: "))
    assert share(folded("perf.data"), lambda frames: "burn" in frames) >= 50


def test_native_programs_are_not_traced():
    line = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; grep TracerPid /proc/$$/status"
    code = SPIN + f"""spin(0.2)
os.system('grep TracerPid /proc/$PPID/status')
os.execv('/bin/sh', ['sh', '-c', {line!r}])"""
    said = perch("record", "--sampler", "perf", PYTHON, "-c", code).split()
    assert int(said[1]) > 0 and int(said[3]) == 0
    assert perch("record", "--no-stop-threads", PYTHON, "-c", code).split()[1] == "0"


def test_an_interpreters_samples_keep_their_kernel_frames_and_their_number():
    Path("script.py").write_text(SPIN + """
def fill():
    with open("/dev/zero", "rb", 0) as zero:
        while time.thread_time() < 1:
            assert len(zero.read(1 << 16)) == 1 << 16
spin(0.5)
fill()""")
    if "kernel is invisible" in run(PERCH, "record", "-e", "cpu-clock", PYTHON, "script.py").stderr:
        pytest.skip("this user may not sample the kernel")
    stacks = folded("perf.data")
    assert sum(weight for _, weight in stacks) == pytest.approx(1000, rel=0.1)
    reads = [stack for stack in stacks if "vfs_read" in stack[0]]
    assert share(reads, calls("<module>", "fill", "vfs_read")) >= 95


@pytest.mark.parametrize("work", [
    "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); spin(0.5)",
    "os.wait() if os.fork() else spin(0.5)",
    "spin(0.1) if sys.argv[1:] else os.execv(sys.executable, ['python3', 'script.py', 'again']); spin(0.4)",
    "for _ in range(1000):\n    t = threading.Thread(target=spin, args=[0.0005]); t.start(); t.join()",
], ids=["blocked signals", "fork", "exec", "short threads"])
def test_frames_are_read(work):
    stacks = python(SPIN + work, "-e", "cpu-clock")
    assert sum(weight for frames, weight in stacks if "spin" in frames) == pytest.approx(500, rel=0.25)


def test_a_cgroup_is_stopped_only_when_asked():
    Path("script.py").write_text(SPIN + "spin(1); os.system('grep TracerPid /proc/$PPID/status')")
    with cgroup() as group:
        assert perch("record", "-G", group.name, *inside(group, PYTHON, "script.py")).split()[1] == "0"
        assert share(folded("perf.data"), lambda frames: "spin" in frames) == 0
        record(*inside(group, PYTHON, "script.py"), options=("-G", group.name, "--stop-threads"))
        assert share(folded("perf.data"), calls("<module>", "spin")) >= 60


def test_suspending_the_whole_job(stops):
    options, flags = stops
    with target(PERCH, "record", *options, build("tasks.c", *flags), "steady", 0.5) as (recorder, pid):
        for _ in range(5):
            os.killpg(recorder.pid, signal.SIGSTOP)
            wait_for(lambda: state_of(pid) in "TtZ")
            os.killpg(recorder.pid, signal.SIGCONT)
        assert recorder.wait(60) == 0
    assert share(folded("perf.data"), calls("main", "steady", "burn")) >= 90


def test_a_suspended_process_stays_so(stops):
    options, flags = stops
    with target(build("tasks.c", *flags), "steady", 0.5) as (process, pid):
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: state_of(pid) == "T")
        perch("record", *options, "-p", pid, "--duration", 0.1)
        wait_for(lambda: state_of(pid) == "T")
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 0
