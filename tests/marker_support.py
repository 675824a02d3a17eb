"""What the tests of markers share: building programs with the library, and driving one."""
import contextlib
import os
import re
import subprocess

import pytest

from support import BUILD, build, perch, run, running, tool


def flags(*packages):
    found = run(tool("pkg-config"), "--cflags", "--libs", *packages,
                env={**os.environ, "PKG_CONFIG_PATH": str(BUILD / "meson-uninstalled")}).stdout.split()
    return [*found, *(f"-Wl,-rpath,{word[2:]}" for word in found if word.startswith("-L"))]


STATIC = [f"-I{BUILD.parent / 'include'}", BUILD / "src/trace/libperch-trace.a"]


def build_program():
    """tests/programs/markers.c, with the library inside so that any user can run a copy."""
    return os.path.abspath(build("markers.c", "-D_GNU_SOURCE", *STATIC))


class Target:
    def __init__(self, child):
        self.child, self.pid = child, child.pid

    def do(self, *lines):
        """Gives the numbers that the last command printed."""
        for line in lines:
            print(line, file=self.child.stdin, flush=True)
            answer = self.child.stdout.readline()
            assert answer.endswith("done\n"), f"{line}: the program ended with {self.child.wait()}"
        return [int(word) for word in answer.split()[:-1]]

    def ctl(self, *words):
        return perch("ctl", *words, self.pid)

    def stats(self):
        return pairs(self.ctl("--show-stats"))

    def snapshot(self):
        self.ctl("--snapshot", "-o", "snapshot.data")
        return events("snapshot.data")


@contextlib.contextmanager
def started(*argv, **variables):
    with running(*argv, stdin=subprocess.PIPE, env={**os.environ, **variables}) as child:
        target = Target(child)
        target.do("ready")
        yield target


def pairs(text):
    return {key: int(value) if value.isdigit() else value for key, value in re.findall(r"(\w+)=(\S+)", text)}


def events(path, reader=perch):
    """Each marker's line, from its name on."""
    lines = re.findall(r" (\w+:\w+:)(.*)", reader("script", "-i", path))
    return [f"{name} {fields.strip()}".strip() for name, fields in lines if not name.startswith("cycles")]


def values(lines, name, field):
    return [pairs(line)[field] for line in lines if line.startswith(f"{name}:")]


def ticks(lines):
    return values(lines, "demo:tick", "sequence")


def unshared(*options):
    """The words that run a command in new namespaces, or a visible skip."""
    words = (tool("unshare"), *options)
    if run(*words, "true", check=False).returncode:
        pytest.skip(f"unshare {' '.join(options)} is not allowed here")
    return words
