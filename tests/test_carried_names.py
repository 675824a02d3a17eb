"""What a recording holds so that it reads the same elsewhere, and what the recorder lets go of."""
import collections
import glob
import os
import re
import shutil
from pathlib import Path

import pytest

from naming import build_id_of, frames_in, leaves
from support import (PERCH, build, folded, needs_root, perch, perf, perf_record, record, run, running, sample_count,
                     samples_in, shell, tool)


def leave_only(*kept):
    for entry in Path().iterdir():
        if entry.name not in kept:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    os.mkdir("home")


@pytest.mark.parametrize("options", [(), ("-z",), ("--threads",), ("-N",), ("--call-graph", "fp")], ids=" ".join)
@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none", "-s"])
def test_recording_reads_the_same_without_its_binaries(flag, options):
    def stacks(*words):
        """Only a binary's unwind table can tell that a chain of frame pointers ends too soon."""
        weights = collections.Counter()
        for frames, weight in folded("perf.data", "--no-inline", *words):
            weights[tuple(frame for frame in frames if frame != "[truncated]" or "fp" not in options)] += weight
        return weights

    record(build("shapes.c", flag, "-Os", "-fno-omit-frame-pointer"), "threads", 0.1, options=options)
    before = stacks()
    leave_only("perf.data")
    os.mkdir("empty")
    assert stacks("--symfs", "empty") == before
    assert flag == "-s" or any("hot" in frames for frames in before)


def test_perf_passes_over_the_names():
    record(build("lives.c"))
    result = run(tool("perf"), "report", "--stats")
    assert samples_in(result.stdout) == sample_count("perf.data") and not result.stderr
    assert re.search(r"\[\.\] hot", perf("report", "--stdio", "-g", "none"))


def test_overloads_and_folded_functions_travel():
    tool("ld.lld")
    Path("app.cpp").write_text("volatile long sink;\n" + "".join(
        f"__attribute__((noinline)) void {head} {{ for (long i = 0; i < 50000000; i++) sink += {step}; }}\n"
        for head, step in (("parse(int)", 1), ("parse(long)", 2), ("east()", 3), ("west()", 3)))
        + "int main() { parse(1); parse(1L); east(); west(); }")
    record(build(Path("app.cpp").resolve(), "-fno-ipa-icf", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all",
                 compiler="g++"), options=("-F", 4000))
    leave_only("perf.data")
    assert {"parse(int)", "parse(long)", "east | west"} <= set(leaves("perf.data"))
    assert {"_Z5parsei", "_Z4eastv | _Z4westv"} <= set(leaves("perf.data", "--no-demangle"))


def test_stream_and_each_rotated_file_have_names():
    build("lives.c")
    shell('"$PERCH" record -o - ./lives > stream.data')
    record("sh", "-c", "./lives; kill -USR2 $PPID; sleep 0.3; ./lives", options=("--switch-output",), output="r.data")
    recordings = ["stream.data", *glob.glob("r.data.*")]
    leave_only(*recordings)
    assert [leaves(recording)["hot"] > 70 for recording in recordings] == [True] * 3


@pytest.mark.parametrize("flag", ["-g", "-s"])
def test_debug_file_alone_gives_inline_frames_and_lines(flag):
    build("shapes.c")
    shell(f"objcopy --only-keep-debug shapes shapes.dbg; strip {flag} shapes")
    record("./shapes", "inlined", 0.2)
    leave_only("perf.data", "shapes.dbg")
    perch("buildid-cache", "--add", "shapes.dbg")
    assert any([name for name, _ in frames[:3]] == ["inner", "outer", "inlined"]
               and frames[0][1].startswith("shapes.c:") for frames in frames_in("perf.data"))


def test_debug_file_of_another_program_with_the_id_is_not_believed():
    shared = "-Wl,--build-id=0x0011223344556677"
    record(build("lives.c", shared), options=("-N",))
    build("lives.c", shared, "-DHOT=not", name="other")
    shell("objcopy --only-keep-debug other other.dbg")
    assert build_id_of("other.dbg") == build_id_of("lives")
    leave_only("perf.data", "other.dbg")
    perch("buildid-cache", "--add", "other.dbg")
    assert leaves("perf.data")["hot"] > 80


def test_vdso_of_a_32_bit_program():
    Path("calls.c").write_text("""
        __asm__(".globl _start; _start: push %esp; call begin");
        void begin(unsigned long *word) {
            for (word += *word + 2; *word; word++);
            for (word++; *word != 32; word += 2); // AT_SYSINFO
            for (int i = 0, parent; i < 2000000; i++)
                __asm__ volatile("call *%2" : "=a"(parent) : "a"(64), "S"(word[1]));
            __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
        }""")
    if os.uname().machine != "x86_64":
        pytest.skip("needs x86-64")
    program = build(Path("calls.c").resolve(), "-m32", "-nostdlib", "-static", "-fno-pie", "-no-pie")
    if run("sh", "-c", program, check=False).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    record("sh", "-c", f"{program}; true", options=("-e", "cpu-clock:u"))
    leave_only("perf.data")
    assert leaves("perf.data")["__kernel_vsyscall"] > 30


@needs_root
def test_kernel_names_of_a_brief_run():
    """With /proc/kallsyms hidden, only the recording can name them."""
    record("true", options=("-e", "cpu-clock:k", "-F", 20000))
    line = "mount --bind /dev/null /proc/kallsyms; rm -rf home/.cache; $PERCH script -G -F ip,sym"
    names = [row.split()[1] for row in run(tool("unshare"), "-m", "sh", "-c", line).stdout.splitlines()]
    assert names and names.count("[unknown]") <= len(names) // 10


@pytest.mark.parametrize("library", [(), ("./moved.so",)], ids=["program", "library"])
@pytest.mark.parametrize("attach", [False, True], ids=["started", "attached"])
def test_text_moved_to_anonymous_memory(library, attach):
    build("moved.c", "-shared", "-fPIC", name="moved.so")
    if attach:
        with running(build("moved.c"), "move", 60, *library) as target:
            target.stdout.readline()
            perch("record", "-F", 4000, "-p", target.pid, "--duration", 0.5)
    else:
        record(build("moved.c"), "move", 0.7, *library)
    assert leaves("perf.data")["hot"] > 80
    assert sum(weight for frames, weight in folded("perf.data") if "main" in frames) > 0.8 * sample_count("perf.data")


def test_text_moved_in_perfs_recording():
    assert leaves(perf_record("-e", "cpu-clock:u", build("moved.c"), "move", 0.3))["hot"] > 80


def test_generated_code_in_the_place_of_a_library_gets_none_of_its_names():
    build("moved.c", "-shared", "-fPIC", name="moved.so")
    shares = leaves(record(build("moved.c"), "replace", 0.5, "./moved.so"))
    assert not shares["hot"] and sum(share for name, share in shares.items() if name.startswith("[JIT]")) > 80


def test_recorder_lets_go_of_binaries_that_have_run():
    build("lives.c", "-Wl,--build-id=none")
    line = """for i in 1 2 3; do { cat lives; echo $i; head -c 40M /dev/zero; } > app; chmod +x app; ./app; rm app; done
              for i in $(seq 200); do grep -q /app /proc/$PPID/maps || break; sleep 0.1; done
              grep -c /app /proc/$PPID/maps; ./lives"""
    assert run(PERCH, "record", "-N", "sh", "-c", line).stdout.split() == ["0"]
    assert sum(weight for frames, weight in folded("perf.data") if frames[0] == "app" and frames[-1] == "hot") > 600


def test_recorder_forgets_modules_and_thread_names():
    """Each turn maps another path and takes another name. Unfreed, they would take 40 MB."""
    Path("churn.c").write_text(r"""
        #include <fcntl.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            for (int i = atoi(argv[1]); i < atoi(argv[2]); i++) {
                char name[256];
                sprintf(name, "%d%0200d", i, 0);
                prctl(PR_SET_NAME, name);
                int fd = memfd_create(name, 0);
                mmap((void *)0x10000000, 4096, PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0);
                close(fd);
                if (i % 200 == 0) usleep(10000);
            }
        }""")
    if "asan" in run("ldd", PERCH, check=False).stdout:
        pytest.skip("AddressSanitizer keeps freed memory")
    churn = build(Path("churn.c").resolve(), "-D_GNU_SOURCE")
    used = "sleep 0.5; grep RssAnon /proc/$PPID/status"
    sizes = perch("record", "-F", 10, "sh", "-c", f"{churn} 0 20000; {used}; {churn} 20000 70000; {used}")
    early, late = map(int, re.findall(r"\d+", sizes))
    assert late - early < 15_000
