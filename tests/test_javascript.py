"""JavaScript's frames, read from Node's V8 with no flags."""
import base64
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from conda import conda_program
from guided import attach, jobs_by_time, line_of, timed_stacks
from support import (PERCH, PROGRAMS, calls, complete, folded, perch, record, run, running, share,
                     tool, unprivileged)

TIERS = {
    "interpreted": ("--no-opt", "--no-sparkplug"),
    "baseline": ("--always-sparkplug", "--no-opt"),
    "optimized": ("--no-turbo-inlining",),
    "inlined": (),
}


@pytest.fixture(autouse=True)
def copy_program():
    shutil.copy(PROGRAMS / "callers.js", ".")


@pytest.fixture(params=["system", "node18", "node22", "node24"])
def node(request):
    return tool("node") if request.param == "system" else conda_program(request.param, "node")


def at_tier(node, tier):
    has_middle_tier = tier != "inlined" and not run(node, "-v").stdout.startswith("v18")
    return (node, *TIERS[tier], *["--no-maglev"] * has_middle_tier)


def is_unknown(frames):
    return any(frame.startswith("[unknown javascript") for frame in frames)


def assert_stacks_are_exact(path, root, pattern, possible, least_known=95):
    """Each stack under the root is the start of a possible one, or says that it is not known."""
    stacks = [(frames, weight) for frames, weight in folded(path) if any(re.match(pattern, name) for name in frames)]
    for frames, _ in stacks:
        own = tuple(name for name in frames if re.match(pattern, name))
        assert (is_unknown(frames) or "[truncated]" in frames or
                any(own == (root, *chain)[:len(own)] for chain in possible)), ";".join(frames)
    known = share(stacks, lambda frames: complete(frames) and "main" in frames and not is_unknown(frames))
    assert known > least_known
    assert share(stacks, lambda frames: "leafB" in frames) > 0


def assert_chains_are_exact(path, **bounds):
    assert_stacks_are_exact(path, "chains", r"chains$|(outer|inner|leaf)[ABC]$",
                            [(f"outer{kind}", f"inner{kind}", f"leaf{kind}") for kind in "ABC"], **bounds)


@pytest.mark.parametrize("tier", TIERS)
def test_no_stack_is_impossible(node, tier):
    assert_chains_are_exact(record(*at_tier(node, tier), "callers.js", "chains", 0.6, options=("-F", 4000)))


def test_no_stack_is_impossible_when_code_is_freed_at_the_end():
    """The last samples are read while Node gives its pages back, or after it has ended."""
    command = (*at_tier(conda_program("node24", "node"), "optimized"), "callers.js", "chains", 0.3)
    for _ in range(8):
        assert_chains_are_exact(record(*command, options=("-F", 10000)), least_known=75)


@pytest.mark.parametrize("version", ["node22", "node24"])
def test_functions_inlined_by_the_middle_tier(version):
    command = (conda_program(version, "node"), "--maglev", "--no-turbofan", "callers.js", "chains", 0.6)
    assert_chains_are_exact(record(*command, options=("-F", 4000)))
    stacks = [(frames, weight) for frames, weight in folded("perf.data") if "Builtins_ArrayMap" in frames]
    assert share(stacks, calls("chains", "outerC", "innerC", "leafC")) > 90


def test_attached():
    assert_chains_are_exact(attach(tool("node"), "callers.js", "chains", 60, options=("-F", 4000)))


def test_unprivileged():
    run(*unprivileged(), "record", tool("node"), "callers.js", "chains", 0.6)
    os.chown("perf.data", os.geteuid(), -1)
    assert_chains_are_exact("perf.data")


@pytest.mark.parametrize("tier", ["interpreted", "baseline"])
def test_closures_that_move(node, tier):
    path = record(*at_tier(node, tier), "--max-semi-space-size=1", "callers.js", "closures", 0.6,
                  options=("-F", 4000))
    assert_stacks_are_exact(path, "closures", r"closures$|innerOf$|(closure|leaf)[AB]$",
                            [("innerOf", f"closure{kind}", f"leaf{kind}") for kind in "AB"])


@pytest.mark.parametrize("tier", ["interpreted", "baseline", "inlined"])
def test_files_and_lines(node, tier):
    command = (*at_tier(node, tier), "--no-enable-lazy-source-positions")
    # Baseline code spends most of its time in builtins, which lie on top of it.
    stacks = [frames[depth:] for _, frames in timed_stacks(record(*command, "callers.js", "lines", 0.6))
              for depth, (name, _) in enumerate(frames) if name == "spin"]
    expected = [(name, f"callers.js:{line_of('callers.js', f'line of {name}')}") for name in ("spin", "lines")]
    assert len(stacks) > 50 and sum(frames[:2] == expected for frames in stacks) > 0.9 * len(stacks)


@pytest.mark.parametrize("tier", ["baseline", "inlined"])
def test_moved_and_reused_code_has_no_other_functions_name(node, tier):
    log = perch("record", *at_tier(node, tier), "--expose-gc", "--stress-compaction", "callers.js", "reuse", 1.5)
    right, wrong = jobs_by_time("perf.data", log, r"^(job\d+)$")
    assert wrong == 0 and right > 50


@pytest.mark.parametrize("mode, frames", [("unicode", ("計算𝒳", "spin")), ("match", ("match", "[regular expression]")),
                                          ("wasm", ("count", "[webassembly]"))], ids=["unicode", "match", "wasm"])
def test_other_code(node, mode, frames):
    assert share(folded(record(node, "callers.js", mode, 0.6)), calls("main", *frames)) > 30


def test_worker_threads(node):
    stacks = folded(record(node, "callers.js", "workers", 1.5))
    assert share(stacks, calls("main", "lines", "spin")) > 10 and share(stacks, calls("main", "chains")) > 10


def test_waits_have_javascript_frames():
    stacks = folded(record(tool("node"), "callers.js", "nap", 1, options=("--off-cpu",)), "--view", "off-cpu")
    assert sum(weight for frames, weight in stacks if calls("main", "nap")(frames)) > 0.8e9


MINIFIED = ("function a(x){for(let i=0;i<2e4;i++)x=(x*31+i)%1000003;return x}const b=x=>a(x)+1;"
            "while(process.cpuUsage().user<6e5)for(let i=0;i<99;i++)b(1)")


def vlq(number):
    rest, text = abs(number) << 1 | (number < 0), ""
    while rest or not text:
        digit, rest = rest & 31, rest >> 5
        text += base64.b64encode(bytes([(digit | 32 * bool(rest)) << 2])).decode()[0]
    return text


def source_map():
    """For MINIFIED: text in it, the line that it came from, and the number of its name."""
    places = [("a(x){", 10, 0), ("for(let", 11, None), ("b=x", 20, 1), ("a(x)+1", 21, 0), ("while", 30, None)]
    segments, before = [], [0, 0, 0, 0, 0]
    for text, line, name in places:
        fields = [MINIFIED.index(text), 0, line - 1, 0] + [name] * (name is not None)
        segments.append("".join(vlq(field - last) for field, last in zip(fields, before)))
        before[:len(fields)] = fields
    return {"version": 3, "sources": ["../src/app.ts"], "names": ["checksum", "handle"], "mappings": ",".join(segments)}


@pytest.mark.parametrize("form", ["file", "inline", "sections", "module"])
def test_source_map_gives_names_and_lines(form):
    whole = {"version": 3, "sections": [{"offset": {"line": 0, "column": 0}, "map": source_map()}]}
    text = json.dumps(whole if form == "sections" else source_map())
    url = "data:application/json;base64," + base64.b64encode(text.encode()).decode() if form == "inline" else "app.map"
    os.mkdir("out")
    script = Path("out/app.mjs" if form == "module" else "out/app.js")
    script.write_text(f"{MINIFIED}\r\n//# sourceMappingURL={url}\r\n")
    if form != "inline":
        Path("out/app.map").write_text(text)
    stacks = [frames[:2] for _, frames in timed_stacks(record(tool("node"), script))]
    assert stacks.count([("checksum", "app.ts:11"), ("handle", "app.ts:21")]) > 200
    assert os.path.abspath("src/app.ts") in perch("export", "--format", "firefox", "-o", "-")


def test_damaged_source_map_is_reported_and_passed_over():
    Path("app.js").write_text(f"{MINIFIED}\n//# sourceMappingURL=app.map")
    Path("app.map").write_text(json.dumps({**source_map(), "mappings": "AAAA,?"}))
    assert "its mappings are damaged" in run(PERCH, "record", tool("node"), "app.js").stderr
    assert share(folded("perf.data"), calls("b", "a")) > 40


def test_without_perf_events():
    stacks = folded(record(tool("node"), "callers.js", "lines", 1, options=("--sampler", "timer")))
    assert share(stacks, calls("main", "lines", "spin")) > 40


def test_top():
    assert "] spin" in perch("top", "--stdio", "-d", 0.2, "--", tool("node"), "callers.js", "lines", 1)


def test_stacks_of_a_running_process():
    with running(tool("node"), "callers.js", "nap", 60) as target:
        target.stdout.readline()
        assert any("nap  /" in perch("stacks", "-p", target.pid) for _ in range(20))


def test_unknown_version_says_why():
    result = run(PERCH, "record", conda_program("node25", "node"), "callers.js", "lines", 0.2)
    assert result.stderr.count("perch knows those of Node 18 to 24") == 1
    assert share(folded("perf.data"), lambda frames: "node::Start" in frames) > 30
