"""perch report and perch script, beside perf on perf's own recordings."""
import json
import os
import re
import sys
from pathlib import Path

import pytest

import forge
from support import (PERCH, PROGRAMS, build, calls, corpus, folded, perch, perf, perf_record, record, refusal, run,
                     sample_count, share)


@pytest.fixture(scope="module")
def recordings(module_folder):
    Path("tree.c").write_text(run(sys.executable, PROGRAMS / "call_tree.py", 1).stdout)
    tree = build(Path("tree.c").resolve(), "-O1", "-fno-omit-frame-pointer")
    shapes = build("shapes.c")
    recipes = {
        "tree": ("-e", "cpu-clock:u", "-F", 9999, "-g", tree, 0.3),
        "flat": ("-e", "cpu-clock:u,page-faults:u", "--sample-cpu", "-d", shapes, "threads", 0.4),
        "group": ("-e", "{cpu-clock:u,page-faults:u}", shapes, "spin", 0.3),
        "counters": ("-e", "{cpu-clock:u,task-clock:u}:S", shapes, "spin", 0.3),
        "copies": ("-e", "cpu-clock:u", "--call-graph", "dwarf", "-F", 999, shapes, "inlined", 0.5),
    }
    return {name: os.path.abspath(perf_record(*words, output=f"{name}.data")) for name, words in recipes.items()}


def rows(text, pattern=r"\] (f\d+|hot|worker)$"):
    return sorted(line.split() for line in text.splitlines() if re.search(pattern, line.rstrip()))


@pytest.mark.parametrize("name, options", [
    ("tree", "-n -g none"),
    ("tree", "-n -g none --no-children --show-total-period"),
    ("tree", "-g none --sort pid,sym"),
    ("tree", "-g none --percent-limit 2"),
    ("flat", "-n --sort comm,cpu,dso,sym"),
    ("flat", "--show-cpu-utilization"),
    ("flat", "-F overhead,sample,sym"),
    ("flat", "-n --dsos shapes --sort comm,sym"),
    ("flat", "-n --dsos shapes --sort comm,sym --percentage relative"),
    ("flat", "-n --time 0%-50%"),
    ("group", "-n"),
    ("counters", "-n --show-total-period"),
])
def test_rows_are_perfs(recordings, name, options):
    words = ("report", "--stdio", "--no-inline", "-i", recordings[name], *options.split())
    assert rows(perch(*words)) == rows(perf(*words)) != []


def test_headings_are_perfs(recordings):
    def headings(text):
        return [line.split() for line in text.splitlines() if re.match(r"# +(Samples|Event|Total|Overhead|Chi)", line)]
    for path in recordings.values():
        words = ("report", "--stdio", "-n", "-g", "none", "-i", path)
        assert headings(perch(*words)) == headings(perf(*words))


def graphs(text):
    """For each of the program's functions, its branches as (column, percentage, name). Ties have no order."""
    found = {}
    for line in text.splitlines():
        if row := re.search(r"\[\.\] (\S+)", line):
            branches = found[row[1]] = []
        elif branch := re.search(r"(?:--([\d.]+%)--|---| )(f\d+)$", line):
            branches.append((branch.start(2), branch[1] or "", branch[2]))
    return {name: sorted(branches) for name, branches in found.items() if re.fullmatch(r"f\d+", name)}


@pytest.mark.parametrize("options", ["--no-children", "--no-children --sort sym", "-g graph,1,callee", "-g graph,1"])
def test_call_graphs_are_perfs(recordings, options):
    words = ("report", "--stdio", "--no-inline", "-i", recordings["tree"], *options.split())
    ours, theirs = graphs(perch(*words)), graphs(perf(*words))
    assert sum(map(len, ours.values())) > 50
    assert ours == theirs


def test_whole_chains_add_up(recordings):
    text = perch("report", "--stdio", "--no-children", "--sort", "comm", "-g", "folded,0,caller,count",
                 "-i", recordings["tree"])
    chains = {chain.replace(" (inlined)", ""): int(count) for count, chain in re.findall(r"^(\d+) (.*)$", text, re.M)}
    assert chains == {";".join(frames[1:]): weight for frames, weight in folded(recordings["tree"])}


def test_source_lines(recordings):
    text = perch("report", "--stdio", "-q", "--sort", "srcline", "-i", recordings["flat"])
    source = (PROGRAMS / "shapes.c").read_text().splitlines()
    assert "200000" in source[int(re.search(r"shapes\.c:(\d+)", text)[1]) - 1]


def test_inlined_calls_take_their_own_time(recordings):
    text = perch("report", "--stdio", "-g", "none", "--sort", "sym", "-i", recordings["copies"])
    table = {name: (float(total), float(own)) for total, own, name in re.findall(r"(\S+)% +(\S+)% +\[\.\] (.*)", text)}
    assert table["inlined"][0] > 90 and table["inlined"][1] < 10 and table["inner (inlined)"][1] > 90
    assert share(folded(recordings["copies"]), calls("main", "inlined", "outer", "inner")) > 90
    assert share(folded(recordings["copies"], "--no-inline"), lambda frames: frames[-1] == "inlined") > 90


def test_recursion_counts_once():
    text = perch("report", "--stdio", "-g", "none", "-i", record(build("shapes.c"), "deep", 0.3))
    assert 90 < float(re.search(r"(\S+)% .* descend$", text, re.M)[1]) <= 100


def test_tasks_are_perfs(recordings):
    words = ("report", "--tasks", "-i", recordings["flat"])
    assert perch(*words) == perf(*words)


@pytest.mark.parametrize("name, options", [
    ("tree", ""),
    ("tree", "-G"),
    ("tree", "-F comm,pid,tid,time,ip,sym --ns"),
    ("tree", "-F ip,dso --max-stack 3"),
    ("flat", ""),
    ("flat", "-F +misc,+pid,-period --reltime"),
    ("flat", "-F comm,addr,event"),
    ("flat", "--cpu 0 --time 10%/2,10%/5"),
    ("flat", "--time 0%-10%,50%-90%"),
    ("counters", ""),
    ("copies", "-F tid,uregs"),
])
def test_script_is_perfs(recordings, name, options):
    def ours_only(text):
        """perf picks other aliases in libc, and marks no stack as cut."""
        return [line for line in text.splitlines() if not re.search(r"libc|ld-linux|vdso|ffffffffffffef|\[unk", line)]
    words = ("script", "--no-inline", "-i", recordings[name], *options.split())
    if options.endswith("--ns"):
        words += ("-F", "+dso")
    assert ours_only(perch(*words)) == ours_only(perf(*words))


def test_stack_copies_unwind_as_perfs_do(recordings):
    """perf gives up on some samples, such as those in the vdso. The program's frames agree on the others."""
    words = ("script", "--no-inline", "-i", recordings["copies"], "-F", "time,ip,sym,symoff,dso")
    ours, theirs = ([re.findall(r".*/shapes\)", sample) for sample in reader(*words).split("\n\n")]
                    for reader in (perch, perf))
    pairs = [(mine, other) for mine, other in zip(ours, theirs, strict=True) if other and "_start" in other[-1]]
    assert len(pairs) > 0.8 * len(ours) and all(mine == other for mine, other in pairs)


def test_script_shows_other_records(recordings):
    words = ("script", "--show-task-events", "--show-mmap-events", "-i", recordings["flat"])
    ours, theirs = (re.findall(r"\d+\.\d+: PERF_RECORD.*", reader(*words)) for reader in (perch, perf))
    assert ours == theirs and len(ours) > 10


@pytest.mark.parametrize("name, fields", [("quipper-branch-4.14.data", "brstack"),
                                          ("quipper-branch-4.14.data", "brstackoff,dso"),
                                          ("quipper-arm64-branch-hwindex-5.15.data", "brstack"),
                                          ("quipper-weight-datasrc-5.17.data", "addr,data_src,weight,ins_lat")])
def test_hardware_fields_are_perfs(name, fields):
    """Spaces aside: perf pads a data source to the longest that it has printed so far."""
    words = ("script", "-f", "-F", fields, "-i", corpus() / name)
    ours, theirs = ([line.split() for line in reader(*words).splitlines()] for reader in (perch, perf))
    assert ours == theirs != []


@pytest.mark.parametrize("words", ["report --stdio", "script", "export --format folded", "report --quality"])
def test_output_is_the_same_with_any_number_of_workers(recordings, words):
    outputs = {perch(*words.split(), "--jobs", jobs, "-i", recordings["tree"]) for jobs in (1, 2, 7)}
    assert len(outputs) == 1


def test_the_page_is_the_same_with_any_number_of_workers(recordings):
    pages = set()
    for jobs in (1, 2, 7):
        perch("flame", "--jobs", jobs, "-i", recordings["tree"], "-o", "page.html")
        pages.add(Path("page.html").read_text())
    assert len(pages) == 1


@pytest.mark.parametrize("jobs", [1, 3])
def test_repeated_addresses_follow_names_and_maps(jobs):
    """Samples without stacks are summed by address, which must not carry over a change of its meaning."""
    recording = forge.Recording()
    for phase, (name, path) in enumerate([("first", "/one"), ("first", "/two"), ("second", "/two")]):
        start = 10**6 * (phase + 1)
        recording.comm(name, time=start)
        recording.mmap(path, 0x1000, 0x10000, time=start)
        for index in range(10000 * (phase + 1)):
            recording.sample(start + 1 + index, ip=0x1000 + index % 5000)
        recording.round()
    Path("perf.data").write_bytes(recording.file())

    def table(*words):
        text = perch("report", "--stdio", "-q", "--jobs", jobs, "-F", "sample,period," + words[0], *words[1:])
        return sorted(line.split() for line in text.splitlines() if line.strip())
    assert table("comm,dso") == [["10000", "10000000", "first", "one"], ["20000", "20000000", "first", "two"],
                                 ["30000", "30000000", "second", "two"]]
    assert table("comm,dso,sym") == table("comm,dso,sym", "--cpu", 1)
    assert table("tid") == [["60000", "60000000", "7:second"]]
    assert "(60000 of 60000)" in run(PERCH, "report", "--stdio").stderr


def test_filters_apply_to_every_view(recordings):
    path = recordings["flat"]
    lines = [line.split() for line in perch("script", "-F", "tid,event,cpu,time", "-i", path).splitlines()]
    samples = [line for line in lines if "cpu-clock" in line[3]]
    tid, cpu, middle = samples[-1][0], samples[-1][1], samples[len(samples) // 2][2].rstrip(":")

    def kept(*options):
        return sum(weight for _, weight in folded(path, *options))
    assert kept("--tid", tid) == sum(sample[0] == tid for sample in samples)
    assert kept("--cpu", int(cpu[1:-1])) == sum(sample[1] == cpu for sample in samples)
    assert kept("--time", f"{middle},") + kept("--time", f",{middle}") in (len(samples), len(samples) + 1)
    assert 0 < kept("--time", f"{middle},") < len(samples)
    assert kept("--pid", 1) == 0
    assert {frames[0] for frames, _ in folded(path, "--comms", "pool 1 wrk 0")} == {"pool 1 wrk 0"}
    Path("names").write_text("hot\r\nnothing\n")
    assert {frames[-1] for frames, _ in folded(path, "--symbols", "file://names")} == {"hot"}
    assert all(" hot+" in line for line in perch("script", "-S", "hot", "-i", path).splitlines())
    periods = [line.split() for line in perch("script", "-F", "period,event", "-i", path).splitlines()]
    assert kept("--event", "page-faults") == sum(int(period) for period, event in periods if "page-faults" in event)


@pytest.mark.parametrize("words, named", [
    ("report --sort colour", "colour"),
    ("report -g sideways", "sideways"),
    ("report --itrace", "--itrace"),
    ("report --time 9,3", "--time"),
    ("report --cpu 0", "--sample-cpu"),
    ("report --event cycles", "cpu-clock:u"),
    ("script -F comm,+tid", "+ and -"),
    ("script -F smy", "sym"),
])
def test_bad_requests_name_their_cause(recordings, words, named):
    assert named in refusal(*words.split(), "-i", recordings["tree"])


def flawed():
    """Of 100 samples, 10 are cut and all lie in a missing file. 25 more were lost."""
    recording = forge.Recording([forge.Event(sample_type=forge.USUAL | forge.CALLCHAIN)])
    recording.comm("a\033[2Jb;c")
    recording.mmap("/no/such/file", 0x1000, 0x1000)
    for index in range(100):
        recording.sample(1000 + index, chain=(forge.USER, 0x1000, 0x1101) + (2**64 - 4097,) * (index < 10))
    recording.add_with_trailer(2, recording.words(1, 25), 5000, 7)
    Path("perf.data").write_bytes(recording.file())


@pytest.mark.parametrize("kept, lost, share", [(4999, 1, "0.02%"), (1999, 1, "0.05%"), (999, 1, "0.1%"),
                                               (1, 999999, "99.9999%")])
def test_a_loss_never_reads_as_none_or_as_all(kept, lost, share):
    recording = forge.Recording([forge.Event()])
    for index in range(kept):
        recording.sample(1000 + index)
    recording.add_with_trailer(2, recording.words(1, lost), 9000, 7)
    Path("perf.data").write_bytes(recording.file())
    assert f" {share} of samples are lost ({lost} of {kept + lost})" in run(PERCH, "report", "--stdio").stderr
    in_full = re.search(r"([\d.]+)% of samples are lost", perch("report", "--quality"))
    assert float(in_full[1]) == float(share[:-1])


def test_quality_counts_by_cause_and_module():
    flawed()
    quality = json.loads(perch("report", "--quality", "--json"))
    found = {name: (quality[name]["percent"], [(cause["cause"], [module["path"] for module in cause["modules"]])
                                               for cause in quality[name]["causes"]])
             for name in ("truncated_stacks", "unnamed_frames", "lost_samples")}
    assert found == {"truncated_stacks": (10, [("stack_copy_too_small", ["/no/such/file"])]),
                     "unnamed_frames": (100, [("binary_missing", ["/no/such/file"])]),
                     "lost_samples": (20, [("ring_full", [])])}
    assert perch("report", "--quality").count("cure:") == 3


@pytest.mark.parametrize("words", ["report --stdio", "script", "export --format folded", "flame -o out.svg"])
def test_every_view_warns_and_escapes(words):
    flawed()
    result = run(PERCH, *words.split())
    for share_of in ("10.0% of stacks are truncated", "100.0% of frames are unnamed", "20.0% of samples are lost"):
        assert share_of in result.stderr
    text = result.stdout or Path("out.svg").read_text()
    assert "[truncated]" in text and "\033" not in text and "a\\x1b[2Jb" in text
    assert sample_count("perf.data") == 100
