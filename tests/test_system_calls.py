"""perch trace"""
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from recording import wait_for
from support import PERCH, build, perch, refusal, running
from tracefs import mounted, need, traced, traced_perf, traced_perf_record

LINE = re.compile(r"^ *[\d.]+ \( *(?:([\d.]+) ms)?\): (\S+)/\d+ (\w+)\((.*)\) += (.*)$", re.M)
PATIENCE = ("timeout", "--foreground", "60")  # for the tests that read lines as they come
NO_SUCH_FILE = "-1 ENOENT (No such file or directory)"


@pytest.fixture(scope="module")
def program(module_folder):
    need("events/syscalls/sys_enter_openat")
    return os.path.abspath(build("calls.c"))


def trace(*words, program):
    """The program stays alive until its sleep has been shown, so its paths can be read on any kernel."""
    with running(*mounted(*PATIENCE, PERCH, "trace", *words, program), stdin=subprocess.PIPE) as tracer:
        text = ""
        while "nanosleep" not in text and (line := tracer.stderr.readline()):
            text += line
        tracer.stdin.close()
        text += tracer.stderr.read()
        assert tracer.wait() == 3, text
    return text


def calls_in(text, name):
    return [(arguments, result) for _, _, call, arguments, result in LINE.findall(text) if call == name]


def paths_in(text):
    return [re.search(r"filename: (.*), flags", arguments)[1] for arguments, _ in calls_in(text, "openat")]


@pytest.fixture(scope="module")
def lines(program):
    return trace(program=program)


def test_every_call_is_shown_once_as_it_happens(lines):
    assert len(calls_in(lines, "getppid")) == 1000
    assert calls_in(lines, "exit_group") == [("error_code: 3", "?")]
    assert len(LINE.findall(lines)) == len(lines.splitlines())


def test_paths_flags_and_errors(lines):
    opens = calls_in(lines, "openat")
    assert ('dfd: AT_FDCWD, filename: "second", flags: O_RDONLY|O_CLOEXEC', NO_SUCH_FILE) in opens
    assert ('dfd: AT_FDCWD, filename: "made", flags: O_WRONLY|O_CREAT|O_TRUNC, mode: 0640', "3") in opens
    assert ("dfd: AT_FDCWD, filename: 0x10 /* not read */, flags: O_RDONLY", "-1 EFAULT (Bad address)") in opens
    assert re.search(r"len: 12288, prot: PROT_READ\|PROT_WRITE, flags: MAP_PRIVATE\|MAP_ANONYMOUS, fd: -1.*= 0x", lines)
    assert calls_in(lines, "kill")[0][0].endswith("sig: SIGCONT")


@pytest.mark.parametrize("call, code, shown", [
    ("fadvise64", "os.posix_fadvise(os.open('.', 0), 0, 0, os.POSIX_FADV_DONTNEED)", "advice: POSIX_FADV_DONTNEED"),
    ("eventfd2", "os.eventfd(1, os.EFD_SEMAPHORE | os.EFD_CLOEXEC)", "flags: EFD_SEMAPHORE|EFD_CLOEXEC"),
    ("sched_setscheduler", "os.sched_setscheduler(0, os.SCHED_BATCH | os.SCHED_RESET_ON_FORK, os.sched_param(0))",
     "policy: SCHED_BATCH|SCHED_RESET_ON_FORK,"),
    ("setsockopt", "socket.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)", "level: IPPROTO_TCP,"),
    ("shutdown", "socket.socketpair()[0].shutdown(socket.SHUT_WR)", "how: SHUT_WR"),
])
def test_constants_have_their_names(call, code, shown):
    need(f"events/syscalls/sys_enter_{call}")
    traced("trace", "-e", call, "-o", "lines", sys.executable, "-c", f"import os, socket; {code}")
    assert shown in calls_in(Path("lines").read_text(), call)[-1][0]


def test_paths_that_the_kernel_cuts_or_mangles_are_completed_only_from_constants(lines):
    paths = paths_in(lines)
    assert {'"straße"', '"quote\\" escape\\x1b"'} <= set(paths) and "\033" not in lines
    assert any(re.fullmatch(r'"p{20,198}"\.\.\.', path) for path in paths)
    assert not any("q" * 20 in path for path in paths)


def test_a_buffer_that_was_changed_after_the_call_is_not_shown(program):
    paths = paths_in(trace("--late-paths", "-e", "openat,*nanosleep", program=program))
    assert '"quote\\" escape\\x1b"' in paths
    assert not any(word in path for path in paths for word in ("first", "second", "never opened", "qqq"))


def test_durations(lines):
    sleeps = [float(time) for time, _, call, _, _ in LINE.findall(lines) if "nanosleep" in call]
    assert len(sleeps) == 1 and 120 <= sleeps[0] < 20000


def test_stacks(program):
    text = traced("trace", "-g", "-e", "openat", "--failure", program, check=False).stderr
    assert len(re.findall(r"\n +open_missing \(.*calls\)\n +main \(", text)) == 5


def test_a_recording_with_choices_and_a_summary(program):
    assert traced("trace", "record", program, check=False).returncode == 3

    def show(*words):
        return perch("trace", "-i", "perf.data", "-o", "-", *words)
    assert {call for _, _, call, _, _ in LINE.findall(show("-e", "get*id,kill"))} == {"getpid", "getppid", "kill"}
    assert "getppid" not in show("-e", "!getppid") and "kill" in show("-e", "!getppid")
    assert all(result.startswith("-1 E") for *_, result in LINE.findall(show("--failure")))
    slow = LINE.findall(show("--duration", "100"))
    assert slow and all(float(time) >= 100 for time, *_ in slow)
    summary = show("-s")
    assert re.search(r"getppid +1000 +0 ", summary) and re.search(r"openat +\d+ +6 ", summary)
    assert not LINE.search(summary)
    assert "raw_syscalls:sys_exit" in traced_perf("script")


@pytest.mark.parametrize("events", ["raw_syscalls:*", "syscalls:sys_*_getppid", "raw_syscalls:*,syscalls:*_getppid"])
def test_perfs_recordings(program, events):
    def record_cleanly():
        """Now and then perf writes the records at the end of one round again in the next."""
        traced_perf_record("-e", events, "sh", "-c", f"{program}; true")
        lines = traced_perf("script", "--ns", "-F", "tid,time,event").splitlines()
        return len(set(lines)) == len(lines)

    wait_for(record_cleanly)
    found = [result for _, thread, call, _, result in LINE.findall(perch("trace", "-i", "perf.data", "-o", "-"))
             if (thread, call) == ("calls", "getppid")]
    assert len(found) == 1000 and len(set(found)) == 1 and int(found[0]) > 0


def test_attaching(program):
    with running("sh", "-c", "while sleep 0.05; do : </etc/passwd; done") as shell:
        with running(*mounted(*PATIENCE, PERCH, "trace", "-e", "openat", "-p", shell.pid)) as tracer:
            assert any(f"sh/{shell.pid} openat" in line and '"/etc/passwd"' in line for line in tracer.stderr)
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()
        assert tracer.returncode == -signal.SIGINT and shell.poll() is None


@pytest.mark.parametrize("words, expected", [
    (("-e", "opnat", "true"), "did you mean openat?"),
    ((), "nothing to trace"),
    (("-i", "perf.data", "true"), "-i cannot be combined"),
])
def test_refusals(words, expected):
    assert expected in refusal("trace", *words)


DESCRIPTORS = """
import os, socket, time
for number in range(300):
    os.write(fd := os.open(f"/dev/{'null' if number % 2 else 'zero'}", os.O_WRONLY), b"x" * (101 + number % 2))
    os.close(fd)
journal = os.dup2(os.open("journal", os.O_WRONLY | os.O_CREAT), 20)
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
pipe = os.pipe()[1]
print(client.getsockname()[1], server.getsockname()[1])
time.sleep(1)
for size, fd in enumerate((journal, client.fileno(), pipe), 201):
    os.write(fd, b"x" * size)
"""


def test_descriptors_are_named_and_never_wrongly(program):
    ports = traced("trace", "record", "-e", "write", "--", sys.executable, "-c", DESCRIPTORS).stdout.split()
    text = perch("trace", "-i", "perf.data", "-o", "-")
    names = {}
    for name, size in re.findall(r"write\(fd: \d+(?:<(.*)>)?, buf: \w+, count: (\d+)", text):
        names.setdefault(int(size), set()).add(name)
    assert names[101] <= {"/dev/zero", ""} and names[102] <= {"/dev/null", ""}
    assert names[201] == {os.path.abspath("journal")}
    assert names[202] == {"TCP 127.0.0.1:{}->127.0.0.1:{}".format(*ports)}
    assert re.fullmatch(r"pipe:\[\d+\]", *names[203])
    assert {call for _, _, call, _, _ in LINE.findall(text)} == {"write"}
