"""Other tools' profiles as inputs: pprof, the text of perf script and V8's .cpuprofile."""
import gzip
import json
import lzma
import os
import re
import shutil
from pathlib import Path

import pytest

from conda import conda_program
from support import PROGRAMS, build, folded, parse_folded, perch, perf, perf_record, record, refusal, run, shell, tool

SCRIPT = """\
# captured on: some day
pool 1 7/8 [001] 10.000001:        250 cpu-clock:u:
\t    11a0 step+0x10 (inlined)
\t    11a0 std::map<int, int>::at(int const&) const+0x10 (/opt/my app (deleted))
\t    1010 main+0x4 (/opt/my app (deleted))

cc1 9/9 [000] 12.500000:        100 cpu-clock:u:
\tffffffff81000010 do_syscall_64+0x1 ([kernel.kallsyms])
\t    2040 [unknown] (/lib/libc.so.6)

cc1 9/9 [000] 12.600000:          5 page-faults:
\t    2050 memset (/lib/libc.so.6)
"""
FIRST = "pool 1;main;std::map<int, int>::at(int const&) const;step"
STACKS = {FIRST: 250, "cc1;libc.so.6+0x2040;do_syscall_64": 100}


def stacks(path, *options):
    return {";".join(frames): weight for frames, weight in folded(path, *options)}


def saved(data):
    Path("input").write_bytes(data if isinstance(data, bytes) else data.encode())
    return "input"


FORMS = {
    "plain": SCRIPT,
    "crlf": SCRIPT.replace("\n", "\r\n"),
    "blanks for tabs": SCRIPT.replace("\t", "    "),
    "no empty lines": SCRIPT.replace("\n\n", "\n"),
    "no times": re.sub(r" \d+\.\d+:", "", SCRIPT),
    "utf-16": SCRIPT.encode("utf-16"),
    "gzip in two parts": gzip.compress(SCRIPT[:99].encode()) + gzip.compress(SCRIPT[99:].encode()),
    "xz": lzma.compress(SCRIPT.encode()),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_script_text_from_a_file_and_a_pipe(data):
    assert stacks(saved(data)) == STACKS
    assert parse_folded(shell("cat input | $PERCH export -i -")) == folded("input")


def test_zstd():
    run(tool("zstd"), saved(SCRIPT), "-o", "packed")
    assert stacks("packed") == STACKS


def test_script_text_answers_filters():
    saved(SCRIPT)
    for options in (("--tid", 8), ("--pid", 7), ("--cpu", 1), ("--time", "9,11"), ("--dsos", "my app (deleted)")):
        assert list(stacks("input", *options)) == [FIRST], options
    assert stacks("input", "--event", "page-faults") == {"cc1;memset": 1}
    assert "no event 'cycles'" in refusal("export", "-i", "input", "--event", "cycles")


@pytest.mark.parametrize("options", [("-g",), ()], ids=["stacks", "no stacks"])
def test_perfs_own_text_agrees_with_its_recording(options):
    program = build("shapes.c", "-O0", "-fno-omit-frame-pointer")
    path = perf_record("-e", "cpu-clock:u", *options, program, "threads", 0.2)

    def hot(source):
        return {frames[0]: weight for frames, weight in folded(source, "--max-stack", 1) if frames[-1] == "hot"}
    assert hot(saved(perf("script", "--header", "--no-inline", "-i", path))) == hot(path) != {}


def test_damaged_compression_is_named():
    assert "gzip: it ends early" in refusal("report", saved(gzip.compress(SCRIPT.encode())[:-20]))
    assert "xz: it ends early" in refusal("report", saved(lzma.compress(SCRIPT.encode())[:-20]))


def node(number, name, **more):
    return {"id": number, "callFrame": {"functionName": name, "url": "file:///app/a.js", "lineNumber": number}, **more}


def test_cpuprofile_weighs_by_time():
    nodes = [node(1, "(root)", children=[2, 4]), node(2, "", children=[3]), node(3, "f"), node(4, "(idle)")]
    profile = {"nodes": nodes, "startTime": 100, "endTime": 200, "samples": [3, 2, 4, 3], "timeDeltas": [0, 10, 20, 30]}
    assert stacks(saved(json.dumps(profile))) == {"(anonymous);f": 50000, "(anonymous)": 20000}
    assert stacks(saved(json.dumps({**profile, "samples": [3.0, 2.0, 4.0, 3.0]})))["(anonymous)"] == 20000
    assert stacks("input", "--view", "off-cpu") == {"(idle)": 30000}
    assert "sample 2 is of a node" in refusal("report", saved(json.dumps({**profile, "samples": [3, 9]})))
    assert '"nodes"' in refusal("report", saved('{"traceEvents": []}'))


def test_nodes_own_profile():
    script = "function spin() { const end = Date.now() + 300; while (Date.now() < end); } spin()"
    run(tool("node"), "--cpu-prof", "--cpu-prof-name=out.cpuprofile", "-e", script)
    assert any("spin" in frames for frames, _ in folded("out.cpuprofile"))


def go(*words):
    environment = {**os.environ, "GOCACHE": os.path.abspath("go-cache"), "CGO_ENABLED": "0"}
    return run(conda_program("go", "go"), *words, env=environment, timeout=900).stdout


@pytest.fixture(scope="module")
def go_folder(module_folder):
    shutil.copy(PROGRAMS / "labelled.go", ".")
    go("build", "labelled.go")
    record("./labelled")
    return Path.cwd()


def test_gos_labels_sort_and_filter(go_folder):
    path = go_folder / "cpu.pb.gz"
    whole, large = stacks(path), stacks(path, "--label", "route=large")
    assert any("main.main.func2;main.work" in stack for stack in large)
    assert 0 < sum(large.values()) < sum(whole.values()) and not any("func1" in stack for stack in large)
    rows = perch("report", path, "--no-children", "-g", "none", "--sort", "label:route")
    assert re.search(r"% +large *\n(.*\n)*.*% +small", rows)


def test_sample_types_are_chosen_and_kept(go_folder):
    path = go_folder / "heap.pb.gz"
    assert stacks(path, "--view", "live")["runtime.main;main.main"] == 32 << 20
    assert stacks(path, "--event", "inuse_objects")["runtime.main;main.main"] == 1
    assert "alloc_objects, alloc_space" in refusal("report", path, "--view", "wall")
    perch("export", "-i", path, "-o", "again.pb.gz")
    assert stacks("again.pb.gz", "--event", "alloc_space") == stacks(path, "--event", "alloc_space")


def test_go_optimizes_by_our_export(go_folder, monkeypatch):
    monkeypatch.chdir(go_folder)
    perch("export", "-o", "ours.pgo")
    # 'go build -pgo' has this tool make the list of calls, with their lines from the caller's start.
    calls = go("tool", "preprofile", "-i", "ours.pgo")
    assert re.search(r"^main.work\nmain.mix\n2 \d+$|^main.main.func2\nmain.work\n0 \d+$", calls, re.M)


def test_our_pprof_reads_back():
    path = record(build("shapes.c"), "threads", 0.2)
    perch("export", "-i", path, "-o", "out.pb.gz")
    assert stacks("out.pb.gz") == stacks(path)
    assert "cut short" in refusal("report", saved(gzip.decompress(Path("out.pb.gz").read_bytes())[:-3]))
