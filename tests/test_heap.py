"""record --heap and the views of memory. With --heap=1 every amount is exact."""
import ctypes.util
import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from browser import chromium
from support import PERCH, build, calls, folded, perch, perf, record, refusal, run, running, tool, unprivileged

MB = 1_000_000
UNIT = 1 << 16
PYTHON = "/usr/bin/python3"
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
ALLOCATORS = {"jemalloc": ("mallocx", "dallocx"), "tcmalloc_minimal": ("tc_malloc", "tc_free"),
              "mimalloc": ("mi_malloc", "mi_free")}


@pytest.fixture(scope="module")
def program(module_folder):
    return os.path.abspath(build("allocations.c", "-fno-optimize-sibling-calls", "-fno-builtin"))


@pytest.fixture(scope="module")
def phases(program):
    return os.path.abspath(heap(program, "phases"))


def heap(*command, interval=1, options=(), output="perf.data"):
    return record(*command, options=(f"--heap={interval}", *options), output=output)


def amounts(path, view, *names, options=()):
    stacks = folded(path, "--view", view, *options)
    return [sum(weight for frames, weight in stacks if name in frames[1:]) for name in names]


def rows(path, view, *options):
    """Each function's numbers by their headings."""
    text = perch("report", "--stdio", "-i", path, "--view", view, "-g", "none", "-s", "sym", "-t", ";", *options)
    headings = next(line for line in text.splitlines() if line.startswith("# Children"))[2:].split(";")
    cells = (line.split(";") for line in text.splitlines() if line and not line.startswith("#"))
    return {row[-1][4:]: {heading: float(cell.strip(" %")) for heading, cell in zip(headings, row[:-1])}
            for row in cells}


def library(name):
    return ctypes.util.find_library(name) or pytest.skip(f"lib{name} is not installed")


def test_the_three_views(phases):
    names = ("leak", "hold", "churn", "phases")
    assert amounts(phases, "allocated", *names) == [2 * MB, 20 * MB, 30 * MB, 53 * MB]
    assert amounts(phases, "peak", *names) == [2 * MB, 20 * MB, 0, 22 * MB]
    assert amounts(phases, "live", *names) == [2 * MB, 0, 0, 3 * MB]


def test_stacks_are_whole_and_end_in_the_caller(phases):
    stacks = [frames for frames, _ in folded(phases, "--view", "allocated") if "phases" in frames]
    assert all(map(calls("main", "phases"), stacks))
    assert {frames[-1] for frames in stacks} == {"leak", "hold", "churn", "phases"}


def test_counts_are_columns(phases):
    allocated, peak = rows(phases, "allocated"), rows(phases, "peak")
    assert [allocated[name]["Allocations"] for name in ("leak", "hold", "churn")] == [2000, 20000, 30000]
    assert allocated["churn"]["Short-lived"] > 29000 and allocated["hold"]["Short-lived"] == 0
    assert (peak["hold"]["Bytes"], peak["hold"]["Blocks"], peak["hold"]["Error"]) == (20 * MB, 20000, 0)
    assert "goes with --view" in refusal("report", "--stdio", "-i", phases, "-F", "bytes,sym")


def test_time_chooses_the_moment(phases):
    text = perch("script", "-i", phases, "-F", "time,ip,sym")
    times = [float(time) for time in re.findall(r"(\d+\.\d+):\s*\n(?:.+\n)*?.* hold\n", text)]
    middle = f"{max(times) + 0.1:.6f}"
    assert amounts(phases, "live", "leak", "hold", options=("--time", f",{middle}")) == [2 * MB, 20 * MB]
    assert amounts(phases, "allocated", "hold", "churn", options=("--time", f"{middle},")) == [0, 30 * MB]
    later = f"{max(times) + 0.05:.6f},{middle}"
    assert amounts(phases, "peak", "hold", options=("--time", later)) == [20 * MB]


def test_the_cpu_view_has_only_cpu_samples(phases):
    assert re.findall(r"of event '(.*)'", perch("report", "--stdio", "-i", phases, "-g", "none")) in (
        ["cpu-clock"], ["cpu-clock:u"], ["cycles"], ["cycles:u"])


def test_sampling_has_no_bias_and_states_its_error(program):
    found = rows(heap(program, "sizes", interval="16K"), "allocated")
    # For a block of size s, the variance is s² / (exp(s / 16384) - 1).
    assert found["churn"]["Error"] == pytest.approx(5.04 * MB, rel=0.03)
    assert found["churn"]["Bytes"] == pytest.approx(400 * MB, abs=2.5 * 5.04 * MB)
    assert found["sizes"]["Bytes"] - found["churn"]["Bytes"] == pytest.approx(400 * MB, abs=2.5 * 3.66 * MB)
    assert found["churn"]["Allocations"] == pytest.approx(400_000, rel=0.04)


def test_children_draw_their_own_samples(program):
    """Were they all to go on with their parent's gap, either all or none would be sampled."""
    stacks = folded(heap(program, "crowd", interval="64K"), "--view", "allocated")
    assert sum(weight for frames, weight in stacks if frames[-1] == "crowd") == pytest.approx(20 * MB, rel=0.25)


@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
def test_the_malloc_family(program, allocator):
    path = heap(*with_allocator(allocator), program, "family")
    assert amounts(path, "live", "family") == [511 * MB]
    assert amounts(path, "allocated", "family") == [512 * MB]


def with_allocator(name):
    """The words that put it behind perch's library."""
    return ("sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{library(name)}" exec "$@"', "sh") if name else ()


@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
def test_new_and_delete_count_once(allocator):
    throws = () if allocator == "mimalloc" else ("throw",)  # Debian's aborts instead.
    path = heap(*with_allocator(allocator), build("allocations.cpp", compiler="g++"), *throws)
    assert amounts(path, "live", "use_new") + amounts(path, "allocated", "use_new") == [15 * MB, 31 * MB]
    assert {frames[-1] for frames, _ in folded(path, "--view", "live") if "use_new" in frames} == {"use_new"}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_an_allocators_own_functions(program, allocator, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", library(allocator))
    for variable, name in zip(("ALLOCATE", "RELEASE"), ALLOCATORS[allocator]):
        monkeypatch.setenv(variable, name)
    path = heap(program, "native")
    monkeypatch.delenv("LD_PRELOAD")
    assert amounts(path, "live", "native")[0] == pytest.approx(MB, abs=10_000)
    assert amounts(path, "allocated", "native")[0] == pytest.approx(7 * MB, abs=10_000)


def test_new_in_a_plugin_of_a_program_without_cpp():
    plugin = build("allocations.cpp", "-shared", "-fPIC", name="plugin.so", compiler="g++")
    path = heap(PYTHON, "-c", f"import ctypes; ctypes.CDLL('{plugin}').use_new()", interval="4K")
    assert amounts(path, "live", "use_new")[0] == pytest.approx(15 * MB, abs=100_000)


def test_rust(monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    Path("keep.rs").write_text("#[inline(never)] #[no_mangle] fn keep() { "
                               "std::mem::forget(std::hint::black_box(vec![1u8; 5_000_000])); }\nfn main() { keep(); }")
    run(tool("rustc"), "-g", "keep.rs")
    assert amounts(heap("./keep"), "live", "keep") == [5 * MB]


def test_maps_in_parts_and_reserved_memory(program):
    path = heap(program, "maps", interval="512K")
    assert amounts(path, "live", "punch_hole", "grow_map", "commit") == [7 * UNIT, 40 * UNIT, 15 * UNIT]
    assert amounts(path, "peak", "[mmap]") == [67 * UNIT]
    assert amounts(path, "reserved", "maps") == [1000 * UNIT]


@pytest.mark.parametrize("sampler", ["auto", "timer"])
def test_more_threads_than_rings_and_frees_by_another(program, sampler):
    path = heap(program, "threads", options=("--sampler", sampler))
    assert amounts(path, "live", "hold", "churn", "work") == [0, 0, 99 * 10_000]
    assert amounts(path, "allocated", "hold", "churn") == [5 * MB, 99 * MB]


@pytest.mark.parametrize("sampler", ["auto", "timer"])
def test_forks(program, sampler):
    path = heap(program, "forks", options=("--sampler", sampler))
    assert amounts(path, "live", "hold", "leak") == [3 * MB, 8 * MB]
    assert amounts(path, "peak", "hold", "leak") == [3 * MB, 2 * MB]


def test_exec_ends_what_was_held(program):
    source = f"import os; kept = b'x' * 9_000_000; os.execv('{program}', ['x', 'deep'])"
    stacks = folded(heap(PYTHON, "-S", "-c", source, interval="64K"), "--view", "peak")
    assert sum(weight for _, weight in stacks) > 9 * MB and not any("deep" in frames for frames, _ in stacks)


def test_no_inherit_leaves_children_out(program):
    assert amounts(heap(program, "forks", options=("--no-inherit",)), "live", "hold", "leak") == [3 * MB, 0]


@pytest.mark.parametrize("sampler", ["auto", "timer"])
def test_a_killed_program_leaves_everything(program, sampler):
    assert run(PERCH, "record", "--heap=1", "--sampler", sampler, program, "killed", check=False).returncode == 137
    assert amounts("perf.data", "live", "leak") == [7 * MB]


def test_a_program_outlives_a_killed_recorder(program):
    with running(PERCH, "record", "--heap=1", program, "orphan", stdin=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == "started\n"
        recorder.kill()
        recorder.wait()
        recorder.stdin.close()
        assert recorder.stdout.readline() == "finished\n"


def test_signal_handlers_may_interrupt_a_report(program):
    path = heap(program, "signals")
    assert amounts(path, "live", "churn", "leak") == [0, MB]
    assert amounts(path, "allocated", "on_signal")[0] >= UNIT


def test_a_coroutines_stack_is_copied_only_to_its_end(program):
    assert amounts(heap(program, "coroutine"), "live", "on_other_stack") == [MB]


def test_a_deep_stack_is_whole(program):
    [frames] = [frames for frames, _ in folded(heap(program, "deep"), "--view", "live") if "descend" in frames]
    assert calls("main", "deep")(frames) and frames.count("descend") == 151


def test_no_unwind_keeps_copies_that_readers_unwind(program):
    assert amounts(heap(program, "family", options=("--no-unwind",)), "live", "family") == [511 * MB]


@pytest.mark.parametrize("sampler", ["auto", "timer"])
def test_python_lines_and_arenas(sampler):
    Path("grow.py").write_text("import os\nkept = []\ndef large():\n    kept.append(b'x' * (5_000_000 + len(kept)))\n"
                               "def small():\n    kept.extend(float(i) for i in range(500_000))\n"
                               "large()\nsmall()\nos._exit(0)\n")
    path = heap(PYTHON, "grow.py", interval="64K", options=("--sampler", sampler))
    assert amounts(path, "live", "large")[0] == pytest.approx(5 * MB, rel=0.1)
    arenas = sum(weight for frames, weight in folded(path, "--view", "live")
                 if "small" in frames and frames[-1] == "[Python arena]")
    assert 10 * MB < arenas < 20 * MB
    assert re.search(r"grow\.py:4\b", perch("report", "--stdio", "--view", "live", "-g", "none", "-s", "srcline"))


def test_without_privileges(program):
    os.chmod(Path(program).parent, 0o755)
    run(*unprivileged(), "record", "--heap=1", "-o", "plain.data", program, "forks")
    assert amounts("plain.data", "live", "leak", options=("-f",)) == [8 * MB]


def test_the_library_needs_only_the_c_library_in_any_version():
    path = perch("record", "--heap", "sh", "-c", "echo $LD_PRELOAD").strip()
    text = run(tool("readelf"), "-d", "--dyn-syms", path).stdout
    assert re.findall(r"NEEDED.*\[(.*)\]", text) == ["libdl.so.2"] and "GLIBC_" not in text


def test_the_text_of_dlerror_survives(program):
    assert perch("record", "--heap", program, "complain").startswith("no-such-library.so: cannot open")


def test_a_program_on_musl():
    path = heap(build("allocations.c", "-fno-builtin", compiler="musl-gcc"), "forks")
    assert amounts(path, "live", "hold", "leak") == [3 * MB, 8 * MB]


def test_a_program_with_address_sanitizer_runs():
    program = build("allocations.c", "-fsanitize=address", "-fno-builtin")
    perch("record", "--heap=1", "env", "LSAN_OPTIONS=detect_leaks=0", program, "deep")
    assert amounts("perf.data", "live", "descend") == [MB]


@pytest.mark.parametrize("kind", ["static", "built in", "no environment"])
def test_what_cannot_be_seen_is_named(program, kind):
    if kind == "static":
        command = [build("allocations.c", "-static", "-w", name="hidden")]
    elif kind == "built in":
        Path("own.c").write_text("void *__libc_malloc(unsigned long);\n"
                                 "void *malloc(unsigned long size) { return __libc_malloc(size); }\n")
        command = [build("allocations.c", "own.c", name="hidden")]
    else:
        command = ["env", "-i", build("allocations.c", name="hidden")]
    recording = run(PERCH, "record", "--heap", *command, "deep")
    for told in (recording.stderr, run(PERCH, "report", "--stdio", "--view", "live").stderr):
        assert "the allocations of hidden were not seen" in told and "-e page-faults" in told


def test_resident_memory_that_no_allocation_explains_is_told():
    """0x4000 is MAP_NORESERVE."""
    code = ("import mmap, time\npages = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE | 0x4000)\n"
            "for at in range(0, 200 << 20, 4096): pages[at] = 1\ntime.sleep(0.2)")
    perch("record", "--heap", "/usr/bin/python3", "-c", code)
    said = run(PERCH, "report", "--stdio", "--view", "peak").stderr
    assert 210 <= int(re.search(r"a process had (\d+) MB resident, but what was seen peaks at \d MB", said)[1]) <= 250


def test_an_ordinary_run_has_no_warning(program):
    """At this rate only allocations have stacks: a CPU sample of a program so short may well be cut."""
    line = f"{program} deep; {program} forks"
    assert "warning" not in run(PERCH, "record", "--heap", "-F", 1, "sh", "-c", line).stderr


def test_a_free_is_no_unnamed_frame(program):
    quality = perch("report", "--quality", "-i", record(program, "forks", options=("--heap=1", "-F", 1)))
    assert "heap:free" in perch("script") and "no known code" not in quality


def test_refusals(program):
    with running(sys.executable, "-c", "import time; time.sleep(60)") as sleeper:
        assert "-e page-faults" in refusal("record", "--heap", "-p", sleeper.pid)
    assert "from 1 to 1G" in refusal("record", "--heap=0", "true")
    assert "record with --heap" in refusal("report", "--stdio", "--view", "peak", "-i", record("true"))
    assert "--heap=1" in run(PERCH, "report", "--stdio", "--view", "peak", "-i", heap("true")).stderr


def test_pprof_has_all_values_in_any_view(phases):
    perch("export", "--format", "pprof", "--view", "live", "-i", phases, "-o", "heap.pb.gz")
    assert b"variance" not in gzip.decompress(Path("heap.pb.gz").read_bytes())
    for index, name, amount in (("alloc_objects", "churn", "30000"), ("alloc_space", "churn", "30000000B"),
                                ("inuse_objects", "leak", "2000"), ("inuse_space", "leak", "2000000B")):
        unit = ("-unit=B",) if "space" in index else ()
        top = run(tool("go"), "tool", "pprof", "-top", *unit, f"-sample_index={index}", "heap.pb.gz").stdout
        assert re.search(rf"^\s*{amount} .* {name}$", top, re.M), top


@pytest.mark.parametrize("view, total", [("allocated", 53 * MB), ("peak", 22 * MB)])
def test_firefox_gets_bytes(phases, view, total):
    [thread] = json.loads(perch("export", "--format", "firefox", "--view", view, "-i", phases))["threads"]
    assert thread["samples"]["weightType"] == "bytes"
    assert sum(thread["samples"]["weight"]) == pytest.approx(total, abs=10_000)


def test_perf_reads_the_file(phases):
    text = perf("report", "--stdio", "-i", phases, "-g", "none", "-s", "sym")
    assert re.search(r"of event 'heap:alloc'\n# Event count \(approx.\): 53\d{6}\n", text)


def test_flame_diff_and_reshaping(phases, program):
    perch("flame", "--view", "peak", "-i", phases, "-o", "peak.svg")
    assert "20.0 MB" in Path("peak.svg").read_text()
    assert re.search(r"-\s*9\d\.\d+%.* hold$", perch("diff", "--view", "peak", phases, heap(program, "deep")), re.M)
    assert set(rows(phases, "peak", "--focus", "hold")["hold"].values()) == {100, 20 * MB, 0, 20000}


def test_flame_records_the_heap_for_its_view(program):
    perch("flame", "--view", "live", "-o", "live.svg", "--", program, "maps")
    assert "grow_map" in Path("live.svg").read_text()


def test_flame_names_its_own_recording_plainly():
    warnings = run(PERCH, "flame", "--view", "peak", "--heap=1G", "-e", "cpu-clock", "-c", 10**9,
                   "-o", "none.svg", "--", "true").stderr
    assert "the recording has no samples" in warnings and "/proc/" not in warnings


def test_an_archive_keeps_the_views(program):
    perch("archive", "-i", heap(program, "family"), "-o", "archive.data")
    assert amounts("archive.data", "live", "family") == [511 * MB]


def test_the_page_draws_sizes_and_shows_what_grew(phases):
    perch("flame", "--view", "peak", "-i", phases, "-o", "page.html")
    with chromium(tool("chromium")) as tab:
        tab.open("page.html")
        assert tab.text("#summary").startswith("22.0 MB at the peak")
        heap_legend, resident_legend = tab.texts("#memory .legend > span")
        assert heap_legend == "Heap, up to 22.0 MB"
        assert 20 < float(re.fullmatch(r"Resident, up to ([\d.]+) MB", resident_legend)[1]) < 40

        head = tab.evaluate("JSON.parse(document.querySelector('#profile-head').textContent)")
        sizes = list(zip(head["memory"]["time"], head["memory"]["heapAfter"]))
        start, top = (next(time for time, size in sizes if size >= least) for least in (2 * MB, 22 * MB))
        freed = next(time for time, size in sizes if time > top and size < 3 * MB)
        left, right, after = (tab.point("#memory canvas", (time + 1e8) / head["duration"])
                              for time in (start, top, freed))
        tab.hover(right)
        assert "Heap\n22.0 MB" in tab.text("#tooltip")
        tab.drag(left, right)
        assert tab.text("#summary").startswith("20.0 MB grown")
        assert "hold" in tab.text("#table")
        tab.drag(left, after)
        assert "hold" not in tab.text("#table")
        assert not tab.problems
