"""Reading perf's recordings, beside perf, the last release and a bare pass over the same file.

perf records the inputs once, which takes about two minutes, into $PERCH_INPUTS (default: build/inputs).
"""
import os
import shutil
import statistics
import sys
from pathlib import Path

from harness import (BUILD, PERCH, PROGRAMS, ROOT, Bench, Unavailable, build, cold_environment, limit_heap,
                     released_perch, run, seconds, tool)

INPUTS = Path(os.environ.get("PERCH_INPUTS", BUILD / "inputs"))
FOLD = ("export", "--format", "folded", "-o", "-")

# What is timed: the input, perch's words, perf's words, and how many times faster perch must be.
RACES = {
    "report, flat samples": ("flat", ("report", "--stdio"), ("report", "--stdio"), 40),
    "folded stacks": ("tree", (*FOLD, "--no-inline"), ("script", "--no-inline"), 40),
    "script": ("tree", ("script", "--no-inline"), ("script", "--no-inline"), 25),
    "graph report": ("tree", ("report", "--stdio", "--no-inline"), ("report", "--stdio", "--no-inline"), 100),
    "folded, g++ stack copies": ("compiler", (*FOLD, "--no-inline"), ("script", "--no-inline"), 22),
    "folded with inlines, Python": ("python", (*FOLD, "--inline"), ("script", "--inline"), 55),
    "folded, 3,000 processes": ("processes", (*FOLD, "--no-inline"), ("script", "--no-inline"), 9),
}

# Workers run under work_on(). Inside these they hold a lock that the others need.
UNDER_LOCKS = {"take_batch", "write_current", "add_place", "seek_binary", "read_symbols"}


def tree_program() -> Path:
    program = INPUTS / "tree"
    if not program.exists():
        (INPUTS / "tree.c").write_text(run(sys.executable, PROGRAMS / "call_tree.py", 7).stdout)
        build(INPUTS / "tree.c", "-O1", "-fno-omit-frame-pointer", name=str(program))
    return program


def recipe(name: str) -> tuple[object, ...]:
    if name == "flat":
        return ("-e", "cpu-clock:u", "-F", 20000, tree_program(), 51)
    if name == "tree":
        return ("-e", "cpu-clock:u", "-F", 20000, "-g", tree_program(), 26)
    if name == "compiler":
        return ("-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf", tool("g++"), "-O2", "-std=c++17",
                "-DDEPTH=25", "-c", PROGRAMS / "templates.cpp")
    if name == "python":
        return ("-e", "cpu-clock", "-F", 3999, "--call-graph", "dwarf", tool("python3"), PROGRAMS / "stdlib_mix.py")
    return ("-e", "cpu-clock", "-F", 9999, "-g", "sh", "-c", "for i in $(seq 3000); do ls / >/dev/null; done")


def recording(name: str) -> Path:
    path = INPUTS / f"{name}.data"
    if not path.exists():
        INPUTS.mkdir(parents=True, exist_ok=True)
        run(tool("perf"), "record", "-q", "--no-bpf-event", "-o", f"{path}.part", *recipe(name))
        os.rename(f"{path}.part", path)
    return path


def race_perf(bench: Bench) -> None:
    bare_pass = build(ROOT / "bench" / "bare_pass.c")
    for work, (source, ours, theirs, least) in RACES.items():
        path = recording(source)
        mine = seconds(PERCH, *ours, "-i", path, preexec_fn=limit_heap)
        alone = seconds(PERCH, *ours, "--jobs", 1, "-i", path, runs=3, preexec_fn=limit_heap)
        other = seconds("perf", *theirs, "-i", path, runs=1 if source == "tree" else 3)
        bare = seconds(bare_pass, path)
        bench.figure(work, other / mine, "x perf", at_least=least,
                     detail=f"{1000 * mine:.0f} ms against {other:.2f} s; {mine / bare:.1f}x a bare pass, "
                            f"{alone / mine:.2f}x one worker")


def is_serial(stack: list[str]) -> bool:
    """Whether work with these callers is done by one thread at a time, however many there are."""
    return "work_on" not in stack or ("start_sum" not in stack and not UNDER_LOCKS.isdisjoint(stack))


def serial_shares(bench: Bench) -> None:
    """perch profiles itself with one worker. Amdahl's law then gives the most that more cores can gain."""
    for work, (source, words, _, _) in RACES.items():
        if source not in ("flat", "tree"):
            continue
        run(PERCH, "record", "-F", 4999, "-o", "own.data", "--", "sh", "-c",
            'for i in 1 2 3 4 5 6 7 8; do "$@" > /dev/null; done', "sh", PERCH, *words, "--jobs", 1,
            "-i", recording(source), env=cold_environment())
        lines = [line.rsplit(" ", 1) for line in run(PERCH, *FOLD, "-i", "own.data").stdout.splitlines()]
        stacks = [(stack.split(";"), int(weight)) for stack, weight in lines if not stack.startswith("sh;")]
        serial = sum(weight for stack, weight in stacks if is_serial(stack)) / sum(weight for _, weight in stacks)
        gains = [f"{1 / (serial + (1 - serial) / cores):.1f}x on {cores} cores" for cores in (16, 64)]
        bench.figure(f"{work}: serial share", 100 * serial, "%", ", ".join(gains), at_most=10)


def race_release(bench: Bench) -> None:
    """The two take turns, so that a change in the machine's speed falls on both."""
    programs = (PERCH, released_perch())
    for work, (source, words, _, _) in RACES.items():
        rounds = [[seconds(program, *words, "-i", recording(source), runs=1, preexec_fn=limit_heap)
                   for program in programs] for _ in range(11)]
        mine = statistics.median(pair[0] for pair in rounds)
        released = statistics.median(pair[1] for pair in rounds)
        bench.figure(work, released / mine, "x release", at_least=1.5,
                     detail=f"{1000 * mine:.0f} ms against {1000 * released:.0f} ms")


def other_readers(path: Path) -> dict[str, tuple[object, ...]]:
    readers: dict[str, tuple[object, ...]] = {}
    if samply := shutil.which("samply"):
        readers["samply"] = (samply, "import", "--save-only", "-o", "samply.json", path)
    for parser in Path("/usr/lib").glob("*/libexec/hotspot-perfparser"):
        readers["perfparser"] = (parser, "--input", path, "--output", os.devnull)
    return readers


def race_others(bench: Bench) -> None:
    """They import a recording whole, whatever is to be shown of it."""
    times = {source: {name: seconds(*words, runs=1 if name == "perfparser" else 3)
                      for name, words in other_readers(recording(source)).items()}
             for source in {race[0] for race in RACES.values()}}
    for work, (source, words, _, _) in RACES.items():
        if not times[source]:
            raise Unavailable("neither samply nor hotspot is installed")
        mine = seconds(PERCH, *words, "-i", recording(source), preexec_fn=limit_heap)
        bench.figure(work, min(times[source].values()) / mine, "x the best", at_least=3,
                     detail=", ".join(f"{name} {time:.2f} s" for name, time in times[source].items()))


def measure(bench: Bench) -> None:
    race_perf(bench)
    serial_shares(bench)
    with bench.part("the last release"):
        race_release(bench)
    with bench.part("other readers"):
        race_others(bench)
