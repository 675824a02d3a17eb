"""Names for code that no file holds: the kernel's, the vdso's, and that of JIT compilers."""
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

import forge
from naming import KERNEL_TEXT, add_map, build_id_of, frames_in, functions_of, leaves, local_recording, names_in, save
from support import (PERCH, PROGRAMS, build, folded, needs_root, perch, perf, perf_record, run, running, share, shell,
                     tool)

MOVED = 0x1e00000
KALLSYMS = """\
ffffffff81000000 T _text
ffffffff81000100 t alias
ffffffff81000100 T first
ffffffff81000200 T second
ffffffff81000300 T _etext
ffffffff81000400 D data
ffffffffc0001000 t in_module\t[some_fs]
"""


def kernel_recording(addresses, text=KERNEL_TEXT, build_id="ab" * 20, host=None, extra=()):
    recording = local_recording()
    if host:
        recording.features[forge.HOSTNAME] = recording.string(host)
    add_map(recording, "[kernel.kallsyms]_text", text, 0x8000000, text, build_id, kernel=True)
    for path, start in extra:
        add_map(recording, path, start, 0x4000, kernel=True)
    return save(recording, addresses)


def running_symbol(name):
    found = re.search(rf"^(\w+) T {name}$", Path("/proc/kallsyms").read_text(), re.M)
    return int(found[1], 16) or pytest.skip("the kernel hides its addresses")


@pytest.mark.parametrize("shift", [0, MOVED])
def test_kallsyms_is_relocated(shift):
    Path("kallsyms").write_text(KALLSYMS)
    recording = kernel_recording([KERNEL_TEXT + shift + offset for offset in (0x100, 0x2ff, 0x310, 0x410)],
                                 KERNEL_TEXT + shift)
    assert names_in(recording, "--kallsyms", "kallsyms") == ["first", "second", "[unknown]", "[unknown]"]


@pytest.mark.parametrize("path, name", [("/lib/modules/some-fs.ko.xz", "in_module"), ("[another]", "[unknown]")])
def test_module_is_named_only_from_its_own_symbols(path, name):
    Path("kallsyms").write_text(KALLSYMS)
    recording = kernel_recording([0xffffffffc0001010], extra=[(path, 0xffffffffc0000000)])
    assert names_in(recording, "--kallsyms", "kallsyms") == [name]


def test_bpf_program_is_named_by_its_record():
    recording = local_recording()
    for name, start in (("bpf_prog_1_count", 0xffffffffc0100000), ("bpf_prog_2_drop", 0xffffffffc0100100)):
        recording.add_with_trailer(17, recording.pack("QIHH", start, 0x100, 1, 0) + name.encode() + b"\0", 2, 7)
    path = save(recording, [0xffffffffc01000ff, 0xffffffffc0100100])
    assert names_in(path) == ["bpf_prog_1_count", "bpf_prog_2_drop"]


def test_vmlinux_gives_lines_and_must_match():
    flags = ("-shared", "-fPIC", "-nostdlib", "-Dmain=_text", f"-Wl,-Ttext-segment={KERNEL_TEXT - 0x100000:#x}")
    functions = functions_of(build("imports.c", *flags, "-fno-toplevel-reorder", name="vmlinux"))
    text = functions["_text"][0] + MOVED
    address = text + 4
    recording = kernel_recording([address], text, build_id_of("vmlinux"))
    [frames] = frames_in(recording, "--vmlinux", "vmlinux")
    assert frames[-1][0] == "_text" and frames[-1][1].startswith("imports.c:")
    assert "_text" not in run(PERCH, "script", "-i", recording, "--vmlinux", "vmlinux", "--ignore-vmlinux").stdout
    result = run(PERCH, "script", "-i", kernel_recording([address], text), "--vmlinux", "vmlinux")
    assert "is not that of the kernel that ran" in result.stderr and "[unknown]" in result.stdout


def test_running_kernel_names_only_its_own_frames():
    text, function = running_symbol("_text"), running_symbol("schedule")
    own = perch("buildid-list", "--kernel").strip()
    assert names_in(kernel_recording([function], text, None)) == ["schedule"]
    assert names_in(kernel_recording([function + MOVED], text + MOVED, own)) == ["schedule"]
    assert names_in(kernel_recording([function], text)) == ["[unknown]"]
    assert names_in(kernel_recording([function], text, None, host="another")) == ["[unknown]"]


def test_running_kernel_is_named_where_bpf_is_fatal():
    recording = kernel_recording([running_symbol("schedule")], running_symbol("_text"), None)
    result = run(build("confined.c"), "bpf", "--", PERCH, "script", "-i", recording, "-G", "-F", "ip,sym")
    assert result.stdout.split()[1:] == ["schedule"]


def as_on_another_machine(recording):
    """Changes every build-id, and the kernel's release, to something that is not here."""
    contents = Path(recording).read_bytes()
    for line in perch("buildid-list", "-i", recording).splitlines():
        if "[kernel" in line:
            contents = contents.replace(bytes.fromhex(line.split()[0]), b"\1" * 20)
    release = os.uname().release.encode()
    Path("moved.data").write_bytes(contents.replace(release, b"0" * len(release)))
    return "moved.data"


COPY_ZEROS = ("dd", "if=/dev/zero", "of=/dev/null", "bs=4k", "count=1500000")


def kernel_names(recording):
    return names_in(recording, "--dsos", "[kernel.kallsyms]")


@needs_root
def test_kernel_symbols_travel_with_the_recording():
    running_symbol("_text")
    for cache in ("cold", "warm"):
        perch("record", "-e", "cpu-clock:k", "--", *COPY_ZEROS)
        theirs = re.findall(r"^ *\w+ (.*)$", perf("script", "-G", "-F", "ip,sym"), re.M)
        assert len(set(theirs)) > 3 and kernel_names(as_on_another_machine("perf.data")) == theirs, cache
    assert list(Path(os.environ["XDG_CACHE_HOME"]).glob("perch/index-*/*/kallsyms"))


@needs_root
def test_archive_keeps_the_kernel_names_of_perfs_recording():
    running_symbol("_text")
    before = kernel_names(perf_record("-N", "-e", "cpu-clock:k", *COPY_ZEROS))
    assert set(kernel_names(as_on_another_machine("theirs.data"))) == {"[unknown]"}
    perch("archive", "theirs.data", "-o", "shared.data")
    assert len(set(before)) > 3 and kernel_names(as_on_another_machine("shared.data")) == before


def test_vdso_travels_with_the_recording():
    perch("record", "-F", 4000, build("shapes.c"), "read_clock", 0.3)
    listing = re.search(r"^(\w+) +\[vdso\]$", perch("buildid-list"), re.M)
    identity, other = bytes.fromhex(listing[1]), b"\2" * 20
    Path("moved.data").write_bytes(Path("perf.data").read_bytes().replace(identity, other))
    assert perch("buildid-list", "-i", "moved.data").count(other.hex()) == 1
    assert folded("moved.data") == folded("perf.data")
    assert "not found" not in run(PERCH, "report", "--stdio", "-i", "moved.data").stderr


@pytest.fixture
def generate():
    """Records the generator, and removes its maps, at once unless they are to be kept."""
    maps = []

    def remove_maps():
        while maps:
            Path(maps.pop()).unlink(missing_ok=True)

    def record(*words, recorder=(PERCH, "record"), keep=False):
        maps.extend(run(*recorder, "-o", "perf.data", "--", *words).stdout.split())
        if not keep:
            remove_maps()
        return "perf.data"

    build("generator.c")
    record.remove_maps = remove_maps
    yield record
    remove_maps()


def with_perf(*options):
    return (tool("perf"), "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", *options)


def runs_of(recording):
    """The names in the generated code, in order of time and without repeats."""
    names = [name for name in names_in(recording) if re.match(r"first|second|mover|newcomer", name)]
    return [name for index, name in enumerate(names) if not index or name != names[index - 1]]


@pytest.mark.parametrize("mode", ["listed", "at_exit"])
def test_perf_map_is_kept(generate, mode):
    assert leaves(generate("./generator", mode))["first function"] > 80


def test_perf_map_with_a_reused_address(generate):
    recording = generate("./generator", "reuse")
    shares = leaves(recording)
    assert runs_of(recording) == ["first function", "second function"]
    assert 20 < shares["first function"] < 53 and 20 < shares["second function"] < 53


def test_reused_address_in_perfs_recording_has_no_name(generate):
    recording = generate("./generator", "reuse", recorder=with_perf(), keep=True)
    assert runs_of(recording) == []
    assert "several functions had this address" in run(PERCH, "report", "--stdio").stderr


def test_perf_map_of_perfs_recording_goes_into_an_archive(generate):
    assert leaves(generate("./generator", "listed", recorder=with_perf(), keep=True))["first function"] > 80
    perch("archive", "-o", "shared.data")
    generate.remove_maps()
    assert leaves("perf.data")["first function"] == 0 and leaves("shared.data")["first function"] > 80


@pytest.mark.parametrize("ours", [True, False])
def test_jitdump_with_code_that_moves(generate, ours):
    recording = generate("./generator", "move", recorder=(PERCH, "record") if ours else with_perf("-k", "mono"))
    if ours:
        shell("rm jit-*.dump")
    shares = leaves(recording)
    assert runs_of(recording) == ["mover", "newcomer"]
    assert shares["mover"] > 55 and shares["newcomer"] > 25


def test_inject_takes_in_the_names_of_a_jitdump(generate):
    perch("inject", "--jit", "-i", generate("./generator", "move", recorder=with_perf("-k", "mono")), "-o", "jit.data")
    shell("rm jit-*.dump")
    assert runs_of("perf.data") == [] and runs_of("jit.data") == ["mover", "newcomer"]


@pytest.mark.parametrize("start, target", [("", "./generator move"), ("./generator move & sleep 0.02;", "-p $!")])
def test_stream_names_code_that_moves(start, target):
    """After attaching, the first names come with the stream's header, and still do not hold for good."""
    build("generator.c")
    text = shell(f'{start} "$PERCH" record -o - {target} | "$PERCH" script -i - -G -F ip,sym')
    names = re.findall(r"mover|newcomer", text)
    assert names == sorted(names) and 1.5 < names.count("mover") / names.count("newcomer") < 2.7


def test_forked_process_has_its_own_map(generate):
    shares = leaves(generate("./generator", "fork"))
    assert min(shares["inherited"], shares["in parent"], shares["in child"]) > 25


def test_stale_map_of_an_earlier_process(generate):
    line = "m=/tmp/perf-$$.map; echo $m; echo 10000000 100 stale >$m; touch -d '1 minute ago' $m; exec ./generator"
    shares = leaves(generate("sh", "-c", line, keep=True))
    assert shares["stale"] == 0 and sum(share for name, share in shares.items() if "[JIT]" in name) > 80


def test_stale_lines_of_a_map_that_is_appended_to(generate):
    line = "echo 10000000 10 stale >/tmp/perf-$$.map; sleep 0.1; exec ./generator late"
    shares = leaves(generate("sh", "-c", line))
    assert shares["stale"] == 0 and shares["second function"] > 35


def test_names_end_at_exec(generate):
    shares = leaves(generate("./generator", "exec"))
    assert 35 < shares["first function"] < 65 and sum(share for name, share in shares.items() if "[JIT]" in name) > 35


def test_stale_map_beside_perfs_recording(generate):
    line = "m=/tmp/perf-$$.map; echo $m; echo 10000000 100 stale >$m; touch -d '1 minute ago' $m; exec ./generator"
    assert leaves(generate("sh", "-c", line, recorder=with_perf(), keep=True))["stale"] == 0


def test_jitdump_for_code_in_a_memfd(generate):
    assert runs_of(generate("./generator", "move", "any name")) == ["mover", "newcomer"]


def test_every_file_of_a_series_has_names(generate):
    generate("./generator", "move", recorder=(PERCH, "record", "--switch-output=1s"))
    assert runs_of(sorted(Path().glob("perf.data.2*"))[1])[-1] in ("mover", "newcomer")


@needs_root
@pytest.mark.parametrize("mode", ["listed", "at_exit"])
def test_perf_map_in_a_container(mode):
    line = f"exec 3<{build('generator.c')}; mount -t tmpfs none /tmp; exec /proc/self/fd/3 {mode}"
    assert perch("record", tool("unshare"), "-mpf", "sh", "-c", line) == "/tmp/perf-1.map\n"
    assert leaves("perf.data")["first function"] > 80


def test_names_survive_a_killed_recorder(generate):
    with running(PERCH, "record", "sh", "-c", "./generator listed; ./generator listed; echo; sleep 60") as recorder:
        maps = [recorder.stdout.readline().strip() for _ in range(3)][:2]
        time.sleep(0.5)
        recorder.send_signal(signal.SIGKILL)
    for path in maps:
        os.unlink(path)
    assert leaves("perf.data")["first function"] > 80


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(flag):
    shutil.copy(PROGRAMS / "fib.js", ".")
    pid = perch("record", "sh", "-c", f"echo $$; exec {tool('node')} {flag} fib.js").split()[0]
    shell(f"rm -f /tmp/perf-{pid}.map jit-*.dump")
    for choice in ("all", "native"):
        assert share(folded("perf.data", "--frames", choice), lambda frames: re.search(r"[~^*]fib\b", frames[-1])) > 60
