"""The unwinder agrees with backtrace() at thousands of points in running programs."""
import os
import platform
import shutil
import struct

import pytest

from support import PROGRAMS, build, run, tool
from witness import compare, credible, observe

HOST = platform.machine()
CROSS = "aarch64-linux-gnu-"
NO_LONGJMP = "-DLONGJMP=0"  # tables show where it will land, and its code where it was called
on_x86 = pytest.mark.skipif(HOST != "x86_64", reason="stepping needs x86-64")


def without_tables(prefix="", strip="--strip-debug"):
    """Gives, for the path of a binary, that of a copy whose unwind tables cannot be found."""
    def rename(path):
        if not os.path.isfile(path):
            return path
        copy = os.path.abspath(os.path.basename(path) + ".bare")
        run(tool(prefix + "objcopy"), strip, "--rename-section", ".eh_frame=.hidden",
            "--rename-section", ".eh_frame_hdr=.hidden_hdr", path, copy)
        return copy
    return rename


@on_x86
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2"), ("gcc", "-O0"), ("gcc", "-O3 -fno-omit-frame-pointer -fstack-clash-protection"),
    ("clang", "-O2 -fuse-ld=lld")])
def test_every_instruction(compiler, flags):
    program = build("contortions.c", *flags.split(), "-Wl,-z,lazy", compiler=compiler)
    assert compare(observe(program, WITNESS_STEP="1"), HOST) >= 99.5


@on_x86
def test_every_instruction_without_tables():
    stops = observe(build("contortions.c", NO_LONGJMP), 4, WITNESS_STEP="1")
    # The rest are in the lazy binder and in a realigned frame, which hang on other registers.
    assert compare(stops, HOST, without_tables()) >= 50


QUERY = ("with recursive c(x) as (select 1 union all select x + 1 from c where x < 500000)"
         " select count(distinct hex(randomblob(8))) from c")
REAL_PROGRAMS = {
    "sqlite3": (":memory:", QUERY),
    "perl": ("-e", 'for (1..400000) { $h{"key $_"} = join ",", sort map { $_ * 3 } 1..4 }'),
    "/usr/bin/python3": ("-c", "import json, re\nfor i in range(100000):"
                         " re.sub('[0-9]+', 'x', json.dumps({i: [1.5, str(i)]}))"),
    "bash": ("-c", "for ((i = 0; i < 300000; i++)); do a[i % 99]=${i//1/x}; done"),
    "luajit": ("-joff", "-e", "t = {} for i = 1, 3e7 do t[i % 1000] = tostring(i):reverse() end"),
    "clang": ("-std=c++17", "-DDEPTH=1", "-fsyntax-only", PROGRAMS / "templates.cpp"),
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_random_points_in_real_programs(name):
    stops = credible(observe(tool(name), *REAL_PROGRAMS[name]))
    assert compare(stops, HOST) >= 99
    assert compare(stops, HOST, without_tables(strip="--strip-all"), name == "luajit") >= 95


def emulated(*flags, **variables):
    if not shutil.which(CROSS + "gcc"):
        pytest.skip("gcc-aarch64-linux-gnu is not installed")
    program = build("contortions.c", *flags, compiler=CROSS + "gcc")
    emulator = (tool("qemu-aarch64"), "-cpu", "max,pauth-impdef=on", "-singlestep",
                "-L", "/usr/aarch64-linux-gnu")
    return observe(program, 10**6, compiler=CROSS + "gcc", emulator=emulator, **variables)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fomit-frame-pointer"])
def test_aarch64(flags):
    assert compare(emulated(*flags.split()), "aarch64") >= 99


def test_aarch64_with_signed_return_addresses():
    stops = emulated("-mbranch-protection=pac-ret+leaf")
    signed = sum(any(word >> 48 and word % 2**48 in frames for word, in struct.iter_unpack("<Q", stack))
                 for _, frames, stack in stops)
    assert signed > len(stops) / 2
    assert compare(stops, "aarch64") >= 99


def test_aarch64_without_tables():
    # The lazy binder's tables leave out 16 bytes of its frame, so backtrace() gives its caller twice.
    stops = emulated("-mbranch-protection=standard", NO_LONGJMP, LD_BIND_NOW="1")
    assert compare(stops, "aarch64", without_tables(CROSS)) >= 90
    assert compare(stops, "aarch64", without_tables(CROSS, "--strip-all")) >= 90
