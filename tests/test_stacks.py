"""With default options a recorded stack is whole and right, or else it is marked as cut."""
import json
import os
import platform
import re

import pytest

from support import (PROGRAMS, build, calls, complete, folded, perch, perf, perf_record, record, run, running, share,
                     shell, tool)

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="its code is x86's")
IN_HOT = calls("main", "spin", "hot")
COPY_ONLY = ("--call-graph", "dwarf")
NO_TABLES = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def ends_with(*names):
    return lambda frames: tuple(frames[-len(names):]) == names


def in_hot(*command, options=()):
    return [(frames, weight) for frames, weight in folded(record(*command, options=options)) if frames[-1] == "hot"]


@pytest.mark.parametrize("mode, holds", [
    ("big", calls("main", "big", "spin", "hot")),
    ("deep", lambda frames: IN_HOT(frames) and frames.count("descend") == 601),
    ("interrupted", calls("main", "interrupted", "on_signal", "spin", "hot")),
    ("read_clock", calls("main", "read_clock")),
], ids=["large frame", "recursion", "signal handler", "vdso"])
def test_shapes_of_stack(mode, holds):
    assert share(folded(record(build("shapes.c"), mode, 0.3)), holds) >= 95


@pytest.mark.parametrize("flags", [
    "-fno-asynchronous-unwind-tables -fno-unwind-tables",
    "-fno-asynchronous-unwind-tables -fno-unwind-tables -gz",
    "-Wl,--no-eh-frame-hdr",
    "-static",
    " ".join(NO_TABLES),
    " ".join((*NO_TABLES, "-O0")),
])
def test_sources_of_rules(flags):
    stacks = in_hot(build("shapes.c", *flags.split()), "spin", 0.3)
    assert share(stacks, lambda frames: complete(frames) and ends_with("main", "spin", "hot")(frames)) == 100


def test_debug_frame_in_a_separate_file():
    # Only tables can tell how far the stack pointer moves by a register.
    with open("moved.c", "w") as source:
        source.write('__attribute__((noinline)) void hot(void) { for (volatile long i = 0; i < 4e8; i++); }\n'
                     'volatile int size = 64;\n'
                     'int main(void) { volatile char pad[size]; pad[0] = 0; hot(); __builtin_trap(); }\n')
    build(os.path.abspath("moved.c"), "-fno-asynchronous-unwind-tables")
    run("objcopy", "--only-keep-debug", "moved", "moved.debug")
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=moved.debug", "moved")
    assert share(in_hot("sh", "-c", "./moved; true"), calls("main", "hot")) == 100


def test_thousands_of_frames():
    stacks = in_hot(build("odd_stacks.c"), "very_deep")
    assert share(stacks, lambda frames: IN_HOT(frames) and frames.count("descend") == 3001) >= 95


def test_a_stack_beyond_the_copy_is_marked_and_perf_still_reads_it():
    stacks = in_hot(build("odd_stacks.c"), "filled_frame", options=COPY_ONLY)
    assert share(stacks, lambda frames: frames[1:] == ["[truncated]", "filled_frame", "spin", "hot"]) == 100
    assert perf("script", "-F", "ip,sym", "-i", "perf.data").count(" filled_frame\n") >= 30


@pytest.mark.parametrize("mode, holds", [
    ("main", lambda frames: calls("main", "first", "work")(frames) and frames.count("wide") == 13),
    ("thread", lambda frames: calls("first", "work")(frames) and frames.count("wide") == 13),
    ("untouched", calls("main", "untouched", "work")),
], ids=["200 KB", "in a thread", "an untouched page"])
def test_the_rest_of_a_stack_is_read_from_the_process(mode, holds):
    program = build("deep.c")
    stacks = [(frames, weight) for frames, weight in folded(record(program, mode)) if "work" in frames]
    assert share(stacks, holds) >= 70  # a busy machine keeps the reader waiting
    assert share(stacks, lambda frames: holds(frames) or frames[1] == "[truncated]") == 100


def test_a_return_address_that_was_cleared_since_is_no_end():
    stacks = [stack for stack in folded(record(build("deep.c"), "wiped", 300)) if "work" in stack[0]]
    assert share(stacks, lambda frames: calls("main", "first", "work")(frames) or frames[1] == "[truncated]") == 100


@pytest.mark.parametrize("microseconds", [50000, 5000, 500, 5])
def test_a_deep_stack_is_not_joined_to_callers_that_look_alike(microseconds):
    stacks = folded(record(build("deep.c"), "rivals", microseconds))
    assert share(stacks, lambda frames: "first_leaf" in frames) > 5
    assert share(stacks, lambda frames: {"first", "second_leaf"} <= set(frames) or
                 {"second", "first_leaf"} <= set(frames)) == 0


@pytest.mark.parametrize("mode, frames", [
    ("filled_frame", ("main", "filled_frame", "spin", "hot")),
    ("on_alternate_stack", ("on_signal", "spin", "hot")),
])
def test_frame_pointers_lead_beyond_the_copy(mode, frames):
    stacks = in_hot(build("odd_stacks.c", "-O0"), mode, options=COPY_ONLY)
    assert share(stacks, lambda found: ends_with(*frames)(found) and calls("main", mode)(found)) >= 95


@pytest.mark.parametrize("options, cure", [
    (COPY_ONLY, "record with perch's default"), ((), "the rest could not be read"),
    (("--sampler", "timer"), "the timer reads up to")], ids=["the copy alone", "default", "timer"])
def test_the_cure_is_not_what_was_done_already(options, cure):
    record(build("deep.c"), "coroutine", 100_000, options=options)
    worst = json.loads(perch("report", "--quality", "--json"))["truncated_stacks"]["causes"][0]
    assert worst["cause"] in ("stack_copy_too_small", "untouched_page") and worst["cure"].startswith(cure)


def test_an_alternate_signal_stack_without_frame_pointers_is_marked():
    stacks = in_hot(build("odd_stacks.c"), "on_alternate_stack")
    assert share(stacks, lambda frames: frames[1] == "[truncated]" or "on_signal" not in frames) == 100


def test_a_signal_at_the_first_instruction_of_a_function():
    stacks = in_hot(build("odd_stacks.c"), "signal_at_entry")
    assert share(stacks, calls("main", "signal_at_entry", "traps_at_once", "on_signal", "spin")) == 100


def test_a_coroutine_is_a_whole_stack_of_its_own():
    stacks = in_hot(build("odd_stacks.c"), "coroutine")
    assert share(stacks, lambda frames: frames[1] != "[truncated]" and frames[2:] == ["spin", "hot"]) == 100


@on_x86
@pytest.mark.parametrize("mode", ["assembly", "generated", "saved_in_image"])
def test_code_with_neither_tables_nor_frame_pointers(mode):
    stacks = in_hot(build("odd_stacks.c"), mode)
    assert share(stacks, lambda frames: IN_HOT(frames) and frames[-4] == mode) >= 95


def test_functions_that_never_return_in_a_stripped_program_on_musl():
    program = build("endless.c", "-Os", "-static", *NO_TABLES, compiler="musl-gcc")
    run("objcopy", "--strip-all", "--remove-section=.eh_frame", program, "bare")
    record("./bare")

    symbols = {int(address, 16): name for address, name in re.findall(r"(\w+) [tTW] (\w+)", shell(f"nm {program}"))}

    def name_of(frame):
        if not frame.startswith("bare+"):
            return frame
        return symbols[max(start for start in symbols if start <= int(frame.removeprefix("bare+"), 16))]
    stacks = [([*map(name_of, frames)], weight) for frames, weight in folded("perf.data")]
    stacks = [(frames, weight) for frames, weight in stacks if frames[-1] == "hot"]
    in_thread = ends_with("worker", "serve", "hot")
    assert share(stacks, lambda frames: in_thread(frames) or ends_with("main", "run", "serve", "hot")(frames)) == 100
    assert share(stacks, unmarked) == 100 and 20 < share(stacks, in_thread) < 80


@on_x86
@pytest.mark.parametrize("command", [
    ("busybox", "awk", "BEGIN { for (i = 0; i < 1000000; i++) s[i % 1000] += length(i) }"),
    ("luajit", "-e", "for i = 1, 6e6 do s = tostring(i) end"),
], ids=["busybox", "LuaJIT's generated code"])
def test_real_programs_with_neither_tables_nor_frame_pointers(command):
    stacks = folded(record(tool(command[0]), *command[1:]))
    assert share(stacks, complete) >= 95


@on_x86
@pytest.mark.parametrize("flags", ["-O2", "-O0", "-fno-omit-frame-pointer", "-O0 " + " ".join(NO_TABLES)])
def test_a_thread_that_was_asleep_before_needs_no_frame_pointer(flags):
    with running(build("odd_stacks.c", *flags.split()), "asleep") as target:
        target.stdout.readline()
        perch("record", "--off-cpu", "-p", target.pid, "--duration", 0.3)
    stacks = [(frames, weight) for frames, weight in folded("perf.data", "--view", "off-cpu") if "doze" in frames]
    assert share(stacks, calls("main", "asleep", "doze")) == 100


def unmarked(frames):
    return "[truncated]" not in frames


def test_threads_as_they_start_and_end():
    path = record(build("odd_stacks.c"), "many_threads", options=("-F", 20000))
    assert share(folded(path), unmarked) >= 99


def test_processes_as_they_start_and_end():
    assert share(folded(record("sh", "-c", "for i in $(seq 500); do /bin/true; done")), unmarked) >= 97


@on_x86
def test_a_32_bit_process():
    program = build("narrow.c", "-m32", "-nostdlib", "-static")
    if run("sh", "-c", program, check=False).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    assert share(in_hot(program), lambda frames: frames[1:] == ["_start", "main", "hot"]) == 100


def test_node():
    assert share(folded(record(tool("node"), PROGRAMS / "fib.js")), complete) >= 97


@pytest.mark.parametrize("sign", "+-")
def test_java_with_and_without_frame_pointers(sign):
    run(tool("javac"), "-d", ".", PROGRAMS / "Chain.java")
    stacks = folded(record("java", f"-XX:{sign}PreserveFramePointer", "-XX:-Inline", "-XX:+UnlockDiagnosticVMOptions",
                           "-XX:+DumpPerfMapAtExit", "-XX:CompileCommand=exclude,Chain::interpreted", "Chain"))
    assert share(stacks, complete) >= 95

    def whole_chain(frames):
        names = [name for frame in frames for name in re.findall(r"(?<=Chain\.)\w+", frame)]
        return names[-4:] == ["outer", "interpreted", "middle", "inner"]
    assert share([(frames, weight) for frames, weight in stacks if "Chain.inner" in frames[-1]], whole_chain) >= 90


@on_x86
@pytest.mark.parametrize("recorder", [lambda *command: record(*command, options=("--call-graph", "fp")),
                                      lambda *command: perf_record("-g", *command)], ids=["perch", "perf"])
def test_a_chain_of_frame_pointers_is_whole_or_marked(recorder):
    def stacks_of(function, *command):
        return [(frames, weight) for frames, weight in folded(recorder(*command)) if frames[-1] == function]

    program = build("odd_stacks.c", "-O0")
    assert share(stacks_of("astray", program, "astray"), lambda frames: frames[1:] == ["[truncated]", "astray"]) >= 95
    assert share(stacks_of("hot", program, "filled_frame"), calls("main", "filled_frame", "spin", "hot")) >= 95
    stacks = stacks_of("hot", build("odd_stacks.c"), "filled_frame")
    assert share(stacks, lambda frames: frames[1] == "[truncated]" and "[unknown]" not in frames) == 100
    nameless = perch("script", "-F", "ip,dso", "-i", recorder(build("odd_stacks.c"), "filled_frame"))
    assert "odd_stacks" in nameless


def test_stack_copies_that_perf_recorded():
    program = build("shapes.c")
    assert share(folded(perf_record("--call-graph", "dwarf", program, "spin", 0.2)), IN_HOT) >= 95
    stacks = folded(perf_record("--call-graph", "dwarf", program, "big", 0.2))
    assert share(stacks, lambda frames: frames[1:4] == ["[truncated]", "big", "spin"]) >= 95


def test_a_stack_that_starts_higher_after_exec():
    """Copies are cut at the top of the stack, which moves up here by less than a page."""
    if run(tool("setarch"), "-R", "true", check=False).returncode:
        pytest.skip("addresses cannot be fixed here")
    line = f"i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; unset FILLER; exec {build('shapes.c')} spin 0.4"
    stacks = in_hot("setarch", "-R", "env", "FILLER=" + "x" * 200, "sh", "-c", line)
    assert share(stacks, IN_HOT) == 100
