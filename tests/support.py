"""What the tests that drive the program share. Each test runs in an empty folder of its own."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "programs"
BUILD = ROOT / "build"
PERCH = os.path.abspath(os.environ.get("PERCH", BUILD / "perch"))
OUTERMOST = re.compile(r"_start$|__libc_start_|start_thread|_*clone3?$|_dl_start")

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def tool(name):
    """The path of a program, or a visible skip."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@contextlib.contextmanager
def running(*argv, **options):
    """Start a command in a process group of its own, and end that group on leaving."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
               "text": True, **options}
    if options["text"]:
        options["errors"] = "replace"
    with subprocess.Popen([str(word) for word in argv], start_new_session=True, **options) as child:
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def run(*argv, check=True, timeout=180, **options):
    with running(*argv, **options) as child:
        out, err = child.communicate(timeout=timeout)
    assert not check or child.returncode == 0, f"{argv}: exit {child.returncode}: {err}"
    return subprocess.CompletedProcess(argv, child.returncode, out, err)


def perch(*words, **options):
    return run(PERCH, *words, **options).stdout


def perf(*words, **options):
    return run(tool("perf"), *words, **options).stdout


def shell(line, **options):
    """Run a bash line, in which $PERCH is the program."""
    return run("bash", "-o", "pipefail", "-c", line, **options).stdout


def refusal(*words, **options):
    """What perch says when it must fail without crashing."""
    result = run(PERCH, *words, check=False, **options)
    assert result.returncode > 0, f"{words}: exit {result.returncode}"
    return result.stderr


def build(source, *flags, name=None, compiler="gcc"):
    """Compile a file of tests/programs, or any absolute path, into the current folder."""
    name = name or Path(source).stem
    run(tool(compiler), "-O2", "-g", "-pthread", PROGRAMS / source, *flags, "-o", name)
    return f"./{name}"


def record(*command, options=(), output="perf.data"):
    perch("record", *options, "-o", output, "--", *command)
    return output


def perf_record(*words, output="theirs.data"):
    perf("record", "-q", "--no-bpf-event", "-o", output, *words)
    return output


def unprivileged():
    """The words that run perch as a user without privileges, in the current folder."""
    if os.geteuid() != 0:
        return (PERCH,)
    shutil.copy(PERCH, "perch-copy")
    for folder in (".", os.environ["HOME"]):
        os.chmod(folder, 0o777)
    return ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "./perch-copy")


def corpus():
    """The folder of public recordings, or a visible skip."""
    return Path(os.environ.get("PERCH_CORPUS") or pytest.skip("PERCH_CORPUS names no folder"))


def parse_folded(text):
    rows = (line.rsplit(" ", 1) for line in text.splitlines() if line)
    return [(frames.split(";"), int(weight)) for frames, weight in rows]


def folded(path, *options):
    return parse_folded(perch("export", "--format", "folded", *options, "-i", path, "-o", "-"))


def share(stacks, holds):
    """The percentage of the weight on stacks for which `holds` is true."""
    total = sum(weight for _, weight in stacks)
    assert total >= 30, f"only {total} samples"
    return 100 * sum(weight for frames, weight in stacks if holds(frames)) / total


def complete(frames):
    """Without libc's debug file a thread starts in two unnamed frames, which counts as whole."""
    unnamed = [frame.startswith("libc.so.6+0x") for frame in frames[1:4]] == [True, True, False]
    return "[truncated]" not in frames and (unnamed or any(map(OUTERMOST.match, frames[1:5])))


def calls(*names):
    """Holds for a complete stack with these frames in this order, outermost first."""
    def holds(frames):
        rest = iter(frames[1:])
        return complete(frames) and all(name in rest for name in names)
    return holds


def samples_in(stats):
    found = re.search(r"^\s*SAMPLE events:\s+(\d+)", stats, re.M)
    return int(found[1]) if found else 0


def sample_count(path):
    return samples_in(perch("report", "--stats", "-f", "-i", path))
