"""Helpers for tests that act while a recording is under way. They wait for facts, not for time."""
import contextlib
import signal
import time

from support import PERCH, calls, run, running

BURNING = calls("main", "steady", "burn")


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def samples_so_far(path="perf.data"):
    return len(run(PERCH, "script", "-G", "-F", "time", "-i", path, check=False).stdout.split())


def open_events(process):
    """How many perf events it holds. `ls` passes over a descriptor that closes meanwhile."""
    return run("ls", "-l", f"/proc/{process.pid}/fd", check=False).stdout.count("perf_event")


def record_until(samples, *options):
    """Record a running target until the file has that many samples, then press Ctrl-C."""
    with running(PERCH, "record", *options) as recorder:
        wait_for(lambda: recorder.poll() is not None or samples_so_far() >= samples)
        recorder.send_signal(signal.SIGINT)
        said = recorder.communicate()[1]
    assert recorder.returncode in (0, -signal.SIGINT), said
    return said


@contextlib.contextmanager
def target(*argv, **options):
    """A running workload, and the thread that it announced."""
    with running(*argv, **options) as process:
        yield process, int(process.stdout.readline())
