"""The first look at a recording of a large binary or of the kernel, and the second, which has the indexes."""
import os
import statistics
from pathlib import Path

from analysis import FOLD
from harness import PERCH, PROGRAMS, Bench, Unavailable, build, cold_environment, limit_heap, run, seconds, tool

ROUNDS = 7
RUST = """fn main() {
    let lengths: std::collections::BTreeMap<_, _> = std::env::args().map(|word| (word.len(), word)).collect();
    println!("{:?}", lengths);
}
"""


def record(*words: object) -> str:
    run(tool("perf"), "record", "-q", "--no-bpf-event", "-N", "-o", "looked.data", *words)
    return "looked.data"


def look_twice(bench: Bench, name: str, path: str, expected: str, at_least: float) -> None:
    """A store that may hold nothing shows what the first look would take without keeping any."""
    words = (PERCH, *FOLD, "-i", path)
    warm = cold_environment()
    first, second = (run(*words, env=warm).stdout for _ in range(2))
    if expected not in first or first != second:
        raise RuntimeError(f"{name}: the two looks differ, or lack {expected}")
    rounds = [[seconds(*words, runs=1, env=env, preexec_fn=limit_heap)
               for env in (cold_environment(), warm, {**cold_environment(), "PERCH_STORE_SIZE": "1"})]
              for _ in range(ROUNDS)]
    cold, again, unkept = (statistics.median(times[kind] for times in rounds) for kind in range(3))
    bench.figure(f"{name}, again", cold / again, "x", f"{1000 * cold:.0f} ms cold, {1000 * again:.0f} ms warm",
                 at_least=at_least)
    bench.figure(f"{name}, cost of keeping indexes", cold / unkept, "x", f"{1000 * unkept:.0f} ms without",
                 at_most=1.15)


def large_binary() -> str:
    """Each of its 200 units has 2.7 MB of types, and spends a moment in an inlined function."""
    members = "".join(f"int member_{number};" for number in range(100))
    Path("unit.c").write_text(
        "".join(f"struct type_{number} {{ {members} }};\n" for number in range(2100))
        + "static inline void spin(void) { for (volatile int i = 0; i < 5000000; i++); }\n"
        + "__attribute__((constructor)) static void start(void) { spin(); }\n")
    Path("main.c").write_text("int main(void) { return 0; }\n")
    unit = build(Path("unit.c").resolve(), "-c", "-fno-eliminate-unused-debug-types", name="unit.o")
    return build(Path("main.c").resolve(), *[unit] * 200, name="large")


def kernel(bench: Bench) -> None:
    if os.geteuid() != 0:
        raise Unavailable("it takes root")
    path = record("-e", "cpu-clock:k", "-F", 999, "dd", "if=/dev/zero", "of=/dev/null", "count=500000")
    look_twice(bench, "the kernel", path, "syscall", at_least=5)


def measure(bench: Bench) -> None:
    # Few samples, so that the time is that of the binaries.
    copies = ("-e", "cpu-clock:u", "-F", 199, "--call-graph", "dwarf")
    with bench.part("the kernel"):
        kernel(bench)
    with bench.part("clang"):
        path = record(*copies, tool("clang++"), "-O2", "-std=c++17", "-DDEPTH=1", "-c", PROGRAMS / "templates.cpp")
        look_twice(bench, "clang and libLLVM", path, "llvm::", at_least=1.2)
    with bench.part("rustc"):
        Path("lengths.rs").write_text(RUST)
        look_twice(bench, "rustc", record(*copies, tool("rustc"), "-O", "lengths.rs"), "llvm::", at_least=1.5)
    large = large_binary()
    path = record("-e", "cpu-clock:u", "-F", 4999, "-g", large)
    look_twice(bench, f"{os.path.getsize(large) / 1e6:.0f} MB of DWARF", path, "start;spin ", at_least=5)
