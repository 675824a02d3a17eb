"""Writing: inject, backups, and the commands that describe a recording, beside perf's."""
import os
import re
import stat
import struct
from pathlib import Path

import pytest

import forge
from support import (PERCH, build, calls, folded, perch, perf, perf_record, refusal, run, sample_count, samples_in,
                     share, shell, tool, unprivileged)

FORMS = [("--form", form, *zstd) for form in ("file", "pipe", "threads", "multi") for zstd in ((), ("-z",))]


@pytest.fixture(scope="module")
def theirs(module_folder):
    """A recording of perf's, without build-ids."""
    program = os.path.abspath(build("shapes.c"))
    return os.path.abspath(perf_record("-B", "-e", "{cpu-clock,task-clock}:u", "-g", program, "threads", 0.1))


@pytest.fixture
def small():
    Path("small.data").write_bytes(forge.plain().file())
    return "small.data"


def rows(reader, path):
    return reader("script", "-G", "-F", "comm,tid,time,event,ip,sym", "-i", path).split()


def build_ids(reader, *words):
    return dict(reversed(line.split()) for line in reader("buildid-list", *words).splitlines() if line[0] != " ")


def record_types(data):
    while data:
        kind, _, size = struct.unpack_from("<IHH", data)
        yield kind
        data = data[size:]


@pytest.mark.parametrize("flags", [flags for flags in FORMS if "multi" not in flags], ids=" ".join)
def test_perf_reads_each_form(theirs, flags):
    result = run(PERCH, "inject", "-i", theirs, "-o", "copy", *flags)
    assert rows(perf, "copy") == rows(perf, theirs) != [] and result.stderr == ""
    assert perch("evlist", "-g", "-i", "copy") == perf("evlist", "-g", "-i", theirs)


def test_multi_parts_hold_samples_alone(theirs):
    perch("inject", "-i", theirs, "-o", "folder", "--form", "multi")
    parts = sorted(Path("folder").glob("perf.data.*"))
    assert {kind for part in parts for kind in record_types(part.read_bytes())} == {9}
    assert run(PERCH, "report", "--stats", "-i", "folder/perf.header").stdout.count("SAMPLE") == 0


@pytest.mark.parametrize("stages", ['perf inject -b | "$PERCH" inject -z', '"$PERCH" inject -b | perf inject'])
def test_pipelines_with_perf(theirs, stages):
    shell(f'"$PERCH" inject -i {theirs} | {stages} | "$PERCH" inject -o saved.data')
    assert rows(perf, "saved.data") == rows(perf, theirs)
    assert any(path.endswith("/shapes") for path in build_ids(perf, "-i", "saved.data"))


def test_attachments_survive_perf_inject():
    program = build("shapes.c")
    perch("record", "-o", "ours.data", "--", program, "spin", 0.1)
    perf("inject", "-i", "ours.data", "-o", "passed.data")
    result = run(PERCH, "export", "--format", "folded", "-i", "passed.data", "-o", "-")
    assert result.stdout == perch("export", "--format", "folded", "-i", "ours.data", "-o", "-")
    assert "passed.data" not in result.stderr
    assert Path("passed.data").read_bytes().count(b"PRCH") == Path("ours.data").read_bytes().count(b"PRCH")


def test_build_ids_of_hit_and_of_all_binaries(theirs):
    perch("inject", "-b", "-i", theirs, "-o", "hit.data")
    perch("inject", "--buildid-all", "-i", theirs, "-o", "all.data")
    perf("inject", "--buildid-all", "-i", theirs, "-o", "perf-all.data")
    hit, every = build_ids(perf, "-i", "hit.data"), build_ids(perf, "-i", "all.data")
    program = str(Path(theirs).parent / "shapes")
    assert hit[program] == perch("buildid-list", "-i", program).strip()
    assert hit.items() < every.items() and every == build_ids(perch, "-i", "all.data")
    files = {path: id for path, id in build_ids(perf, "-i", "perf-all.data").items() if path.startswith("/")}
    assert files and files.items() <= every.items()
    assert build_ids(perch, "-H", "-i", "all.data") == hit


def test_a_rebuilt_binary_gets_no_build_id():
    path = perf_record("-B", "-e", "cpu-clock:u", build("shapes.c"), "spin", 0.05)
    os.rename(build("shapes.c", "-O1", name="other"), "shapes")
    perch("inject", "-b", "-i", path, "-o", "ids.data")
    assert os.path.abspath("shapes") not in build_ids(perch, "-i", "ids.data")


def test_unwind_gives_perf_whole_stacks():
    path = perf_record("-e", "cpu-clock:u", "-F", 999, "--call-graph", "dwarf", build("shapes.c"), "spin", 0.2)
    for jobs in (1, 3):
        perch("inject", "--unwind", "--jobs", jobs, "-i", path, "-o", f"{jobs}.data")
    assert Path("1.data").read_bytes() == Path("3.data").read_bytes()
    assert os.path.getsize("1.data") < os.path.getsize(path) / 10
    assert folded("1.data") == folded(path) and share(folded("1.data"), calls("main", "spin", "hot")) > 80
    assert "STACK_USER" not in perf("evlist", "-v", "-i", "1.data")
    assert perf("script", "-F", "ip,sym", "-i", "1.data").count(" main\n") > sample_count(path) * 0.8


def test_unwind_refuses_to_drop_stacks_that_it_cannot_walk():
    recording = forge.assorted("<")
    recording.features[forge.ARCH] = recording.string("s390x")
    Path("foreign.data").write_bytes(recording.file())
    assert "cannot unwind foreign.data" in refusal("inject", "--unwind", "-i", "foreign.data", "-o", "out")


def test_aux_data_survives_every_form():
    recording, payload = forge.plain(), os.urandom(700 * 1024)
    aux = recording.record(71, recording.words(len(payload), 0, 0, 0, 0)) + payload
    recording.records.insert(50, aux)
    Path("copy").write_bytes(recording.file())
    for flags in [*FORMS, ()]:
        perch("inject", "-i", "copy", "-o", "copy", *flags)
    data = Path("copy").read_bytes()
    assert sample_count("copy") == 100 and struct.pack("<QQQ", 1, data.index(aux), 48) in data


@pytest.mark.parametrize("form", ["file", "threads", "multi"])
def test_output_is_private_and_may_be_the_input(small, form):
    perch("inject", "-i", small, "-o", "out", "--form", form, umask=0)
    for path in (Path("out"), *Path("out").glob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
    for _ in range(2):
        perch("inject", "-i", "out", "-o", "out", "--form", form)
    assert sample_count("out") == sample_count("out.old") == 100
    assert "would destroy the input" in refusal("inject", "-i", "out.old", "-o", "out")


def test_backups_delete_nothing_but_recordings(small):
    def again():
        return refusal("inject", "-i", small, "-o", "out", "--form", "threads")

    Path("out").mkdir()
    Path("out/thesis").write_text("keep")
    assert "out is in the way" in again()
    os.rename("out", "precious")
    perch("inject", "-i", small, "-o", "out", "--form", "threads")

    os.symlink("precious", "out.old")
    assert "out.old is in the way" in again()
    os.unlink("out.old")
    Path("out.old").write_text("a letter")
    assert "out.old is in the way" in again()
    os.unlink("out.old")
    perch("inject", "-i", small, "-o", "out", "--form", "threads")
    os.symlink("../precious/thesis", "out.old/data.9")
    assert "out.old is in the way" in again()
    assert Path("precious/thesis").read_text() == "keep"
    assert sample_count("out") == 100 and os.path.exists("out.old/data")


def test_output_is_not_written_through_a_link(small):
    Path("victim").write_text("keep")
    os.symlink("victim", "out")
    perch("inject", "-i", small, "-o", "out")
    assert Path("victim").read_text() == "keep" and sample_count("out") == 100


def test_write_failures_are_reported_and_leave_no_stub():
    Path("large.data").write_bytes(forge.plain(50000).file())
    result = run("bash", "-c", 'ulimit -f 1000; exec "$PERCH" inject -i large.data -o out', check=False)
    assert result.returncode == 1 and "cannot write out: File too large" in result.stderr
    assert not Path("out").exists()
    result = run("bash", "-o", "pipefail", "-c", '"$PERCH" inject -i large.data | head -c 1', check=False)
    assert result.returncode == 1 and "Broken pipe" in result.stderr


def test_standard_output_takes_only_the_pipe_form(small):
    assert "--form" in refusal("inject", "-i", small, "--form", "multi")
    assert samples_in(shell(f'"$PERCH" inject < {small} | perf report --stats -i -')) == 100


@pytest.mark.parametrize("words", [("evlist",), ("evlist", "-v"), ("evlist", "-F"), ("evlist", "-g"),
                                   ("report", "--stats"), ("report", "--header-only"),
                                   ("report", "--header-only", "-I")], ids=" ".join)
def test_text_is_perfs(theirs, words):
    def lines(reader):
        return [line for line in reader(*words, "-i", theirs).splitlines() if not re.match("# (missing|bpf|btf)", line)]

    assert lines(perch) == lines(perf)


def test_dump_is_perfs(theirs):
    def lines(reader):
        wanted = r"0x\w+@|\.  \w{4}:|\.{5}| \.\.\. thread| \.{6} dso|.*PERF_RECORD_(SAMPLE|MMAP|COMM|FORK|EXIT|ID_)"
        return [line for line in reader("report", "-D", "-i", theirs).splitlines() if re.match(wanted, line)]

    assert lines(perch) == lines(perf) != []


def test_a_device_may_belong_to_anybody():
    """In a rootless container, /dev/null seems to belong to nobody."""
    inside = (tool("unshare"), "--user", "--map-user=1234")
    *becoming, program = unprivileged()
    if run(*becoming, *inside, "true", check=False).returncode:
        pytest.skip("an ordinary user gets no user namespace here")
    assert run(*becoming, *inside, "stat", "-c", "%u", "/dev/null").stdout not in ("0\n", "1234\n")
    Path("forged.data").write_bytes(forge.plain().file())
    run(*becoming, *inside, program, "inject", "-i", "forged.data", "-o", "/dev/null")
