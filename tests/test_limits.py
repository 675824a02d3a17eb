"""Input of the wrong kind is refused, and large input is read, in a small address space.

The bad inputs have no end, so a reader that does not give up runs out of memory or never returns.
"""
import gzip
import json
import os
import re
from pathlib import Path

import pytest

import forge
from forge_store import Interval, Sample, forge_store
from support import PERCH, folded, perch, run, running, tool

LOG = "Mar  1 03:12:07 web-7 nginx[4242]: GET /cart/17 took 12.5 ms, status=200 (cached)"
SAMPLE = "server 7 1.5: 1 cpu-clock: 10 work (/opt/server)"
PPROF = r"\n\4\10\1\20\2\62\0\62\1a\62\1b"

# The input, as a shell command; the command that reads it; what that must say.
ENDLESS = {
    "log": (f"yes '{LOG}'", "report", "does not end in a weight"),
    "one line": (r"tr '\0' x </dev/zero", "report", "longer than 16 MB"),
    "zeros": ("cat /dev/zero", "report", "nor a profile in a format that perch knows"),
    "comments": (f"yes '# {LOG}'", "report", "hold nothing that perch reads"),
    "log after a sample": (f"echo '{SAMPLE}'; yes 'the rest of this file is a log, and has no samples'", "report",
                           "hold nothing that perch reads"),
    "lines of JSON": ("""yes '{"level": "info"}'""", "report", 'this JSON has no "nodes"'),
    "start of a cpuprofile": ("""echo '{"nodes": ['; cat /dev/zero""", "report", "larger than 400 MB"),
    "start of a pprof": (f"printf '{PPROF * 2}'; cat /dev/zero", "report", "larger than 400 MB"),
    "log as counts": (f"yes '{LOG}'", "stat report", "too many lines before it are not counts"),
    "zeros as counts": ("cat /dev/zero", "stat report", "longer than 16 MB"),
    "log after a count": (f"echo '5,,faults,100,100.00,,'; yes '{LOG}'", "stat report",
                          "hold nothing that perch reads"),
    "one run of counts": ("yes '5,,faults,100,100.00,,'", "stat report", "more than 1000000 counts"),
}


def stacks_in(path, stacks):
    Path(path).write_text("".join(f"{stack} 1\n" for stack in stacks))
    return path


def within(megabytes):
    return tool("prlimit"), f"--as={megabytes << 20}", PERCH


@pytest.mark.parametrize("source, command, complaint", ENDLESS.values(), ids=ENDLESS)
def test_endless_input_is_refused(source, command, complaint):
    with running("sh", "-c", source, text=False) as writer:
        result = run(*within(512), *command.split(), "-i", "-", stdin=writer.stdout, check=False)
    assert result.returncode > 0 and complaint in result.stderr


@pytest.mark.parametrize("packer", ["gzip", "zstd", "xz"])
@pytest.mark.parametrize("piece, complaint", [(f"{LOG}\n", "does not end in a weight"), ("\0" * 80, "nor a profile")],
                         ids=["log", "zeros"])
def test_compressed_input_is_refused_by_its_start(packer, piece, complaint):
    """It would expand to 4 GB, and its end is missing."""
    Path("piece").write_text(piece * 50000)
    Path("packed").write_bytes((run(tool(packer), "-1c", "piece", text=False).stdout * 1000)[:-1])
    result = run(*within(512), "report", "-i", "packed", check=False)
    assert result.returncode > 0 and complaint in result.stderr


def test_an_oversized_segment_of_a_store():
    store = forge_store([Interval(1772334720, [Sample("main")])])
    os.truncate(next(Path(store).glob("*.segment")), 3 << 30)
    assert "larger than the limit" in run(*within(512), "report", "-i", store, check=False).stderr


def test_an_oversized_configuration():
    Path("config").touch()
    os.truncate("config", 3 << 30)
    result = run(*within(512), "config", "-l", env={**os.environ, "PERF_CONFIG": "config"}, check=False)
    assert "larger than the limit" in result.stderr


def test_too_many_sample_types():
    Path("types").write_bytes(b"\n\4\10\1\20\2" * 257 + b"\62\0\62\1a\62\1b")
    assert "more than 256 sample types" in run(PERCH, "report", "-i", "types", check=False).stderr


def test_deeply_nested_json():
    Path("nested").write_text('{"nodes": ' + "[" * 1000000)
    result = run(*within(512), "report", "-i", "nested", check=False)
    assert result.returncode > 0 and "depth" in result.stderr


def test_compressed_text_is_not_held():
    Path("long.gz").write_bytes(gzip.compress(f"main;{'x' * 20000} 1\n".encode() * 50) * 150)
    text = run(*within(100), "export", "--format", "folded", "--jobs", 1, "-i", "long.gz").stdout
    assert text == f"main;{'x' * 20000} 7500\n"


def test_a_compressed_recording_of_many_blocks():
    Path("perf.data").write_bytes(forge.plain(20000).file())
    Path("packed").write_bytes(gzip.compress(Path("perf.data").read_bytes(), 1))
    assert folded("packed") == folded("perf.data")


def test_a_cpuprofile_of_many_blocks():
    nodes = [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]},
             {"id": 2, "callFrame": {"functionName": "work"}}]
    profile = {"nodes": nodes, "samples": [2] * 200000, "timeDeltas": [1] * 200000, "endTime": 200001}
    Path("packed").write_bytes(gzip.compress(json.dumps(profile).encode(), 1))
    assert [stack for stack, _ in folded("packed")] == [["work"]]


def test_a_log_of_counts_is_not_held():
    line = "%d.000000000,5,,faults,100,100.00,," + " " * 5000 + r"\n"
    with running("awk", f'BEGIN {{ for (i = 1; i <= 30000; i++) printf "{line}", i }}', text=False) as writer:
        text = run(*within(100), "stat", "report", "-i", "-", "-x", ",", "-o", "-", stdin=writer.stdout).stdout
    assert text.count("faults") == 30000


def graph_of(text, row):
    lines = text.split(f"] {row}\n")[1].split("\n\n")[0].splitlines()
    return [name for line in lines if (name := line.strip(" |-"))]


@pytest.mark.parametrize("order", ["caller", "callee"])
def test_stacks_that_share_a_long_chain(order):
    """They reach it at different depths, and one of them leaves it halfway."""
    chain = [f"f{number}" for number in range(200)]
    stacks = [["a", *chain], ["b", "c", *chain], ["d", *chain[:150], "astray"], ["e", *chain]]
    stacks_in("chain", (";".join(stack if order == "caller" else stack[::-1]) for stack in stacks))
    text = perch("report", "--stdio", "--jobs", 1, "--sort", "dso,sym", "-g", f"graph,0.5,{order}", "-i", "chain")
    for start in range(150):
        assert graph_of(text, chain[start]) == [*chain[start:150], "75.00%--f150", *chain[151:], "25.00%--astray"]


def test_many_workers_fit_a_limit_on_memory():
    """The stacks of 256 threads alone would take all of it."""
    Path("forged.data").write_bytes(forge.plain(50000).file())
    whole = perch("export", "-i", "forged.data")
    assert run(*within(512), "export", "--jobs", 256, "-i", "forged.data").stdout == whole


def test_a_report_is_not_held():
    """It has 300 rows, whose graphs take up to 1.2 MB each."""
    chain = ";".join(f"f{number:04000}" for number in range(300))
    Path("chain").write_text("".join(f"{chain};leaf{number} 1\n" for number in range(3)))
    words = ("report", "--stdio", "-i", "chain")
    sums = []
    for command in ((*within(120), *words, "--jobs", 1), (PERCH, *words, "--jobs", 4)):
        with running(*command, text=False) as report:
            sums.append(run("cksum", stdin=report.stdout).stdout)
            assert report.wait() == 0
    assert sums[0] == sums[1] and int(sums[0].split()[1]) > 180e6


def test_a_failed_write_ends_the_rows_that_wait():
    Path("chain").write_text(";".join(f"f{number:04000}" for number in range(300)) + " 1\n")
    line = 'trap "" XFSZ; ulimit -f 100; exec "$PERCH" report --stdio --jobs 4 -i chain >out'
    result = run("bash", "-c", line, check=False)
    assert result.returncode > 0 and "too large" in result.stderr


def test_a_page_lists_only_the_commonest_labels():
    samples = [Sample("main", labels={f"rare{number}": "x", "zone": f"z{number % 2}"}) for number in range(10000)]
    run(*within(200), "flame", "--jobs", 1, "-i", forge_store([Interval(1772334720, samples)]), "-o", "page.html")
    page = Path("page.html").read_text()
    assert "the commonest 100 of 10001 kinds" in page and '"zone"' in page and page.count('"rare') == 99


def store_of(path, samples):
    return forge_store([Interval(1772334720, list(samples))], path)


LARGE = {
    "depth": lambda path: stacks_in(path, ("main;" + "a;b;" * (3500 + n) + "leaf" for n in range(20))),
    "functions": lambda path: stacks_in(path, (f"main;g{n % 50};leaf{n}" for n in range(30000))),
    "names": lambda path: stacks_in(path, (f"main;leaf{'<int>' * 10000}{n}" for n in range(50))),
    "threads": lambda path: store_of(path, (Sample("main;leaf", thread=f"t{n}x", tid=n + 1) for n in range(20000))),
    "labels": lambda path: store_of(path, (Sample("main;leaf", labels={"id": str(n)}) for n in range(20000))),
}


@pytest.mark.parametrize("dimension", LARGE)
def test_large_profiles_fit_every_view(dimension):
    """A view whose memory grew with the square of that dimension would need gigabytes."""
    path = LARGE[dimension]("input")
    for view in ("report --stdio", "flame -o out.svg", "flame -o out.html", "export --format folded",
                 "export -o out.pb.gz", "export -o out.json", "summary", f"diff {path} {path}"):
        words = view.split() + ([] if view.startswith("diff") else ["-i", path])
        output = run(*within(200), *words, "--jobs", 1, text=False).stdout or Path(view.split()[-1]).read_bytes()
        assert re.search(b"main|leaf", gzip.decompress(output) if view.endswith(".gz") else output), view
