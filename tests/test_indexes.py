"""What is kept between runs to save time must never change an answer."""
import os
import re
from pathlib import Path

import pytest

from naming import (KERNEL_TEXT, add_map, addresses_in, frames_in, functions_of, local_recording, names_in,
                    recording_of, save)
from support import PERCH, build, folded, needs_root, perch, record, run, shell, tool

INDEXES = Path("home/.cache/perch/index-1")
MODULE = 0xffffffffc0000000


def kept():
    """Each index by its kind, with what shows that it is still the same file."""
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns)
            for file in INDEXES.glob("*/*") if file.name != "origin"}


def damage(kind):
    """Changes one letter of a name, or else one bit in the middle."""
    [file] = INDEXES.glob(f"*/{kind}")
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.chmod(0o600)
    file.write_bytes(data.replace(b"core_", b"cure_"))


def kernel_names(core="core_one", module="fs", start=MODULE, boot="first", visible=True):
    """The names of three addresses, on a machine whose /proc says this."""
    symbols = [(KERNEL_TEXT, "T _text"), (KERNEL_TEXT + 16, f"t {core}"), (KERNEL_TEXT + 4096, "T _etext"),
               (start, f"t {module}_read\t[{module}]"), (MODULE + (1 << 20), "t bpf_prog_1\t[bpf]")]
    os.makedirs("proc/sys/kernel/random", exist_ok=True)
    Path("proc/kallsyms").write_text("".join(f"{address * visible:016x} {rest}\n" for address, rest in symbols))
    Path("proc/modules").write_text(f"{module} 4096 0 - Live {start * visible:#018x}\n")
    Path("proc/sys/kernel/random/boot_id").write_text(boot)
    recording = local_recording()
    add_map(recording, "[kernel.kallsyms]_text", KERNEL_TEXT, 4096, KERNEL_TEXT, kernel=True)
    add_map(recording, "/lib/modules/fs.ko", MODULE, 4096, kernel=True)
    save(recording, [KERNEL_TEXT + 20, MODULE + 300, MODULE + (1 << 20)])
    line = "mount --bind proc /proc && exec $PERCH script -G -F ip,sym -i forged.data"
    return [row.split()[1] for row in run(tool("unshare"), "-m", "sh", "-c", line).stdout.splitlines()]


@needs_root
def test_kernel_index_follows_the_boot_and_the_modules():
    if "asan" in run("ldd", PERCH, check=False).stdout:
        pytest.skip("AddressSanitizer needs the real /proc")
    first = ["core_one", "fs_read", "[unknown]"]
    assert kernel_names() == first
    assert kernel_names(core="core_two") == first, "the index was not used"
    assert kernel_names(visible=False) == ["[unknown]"] * 3
    damage("kallsyms")
    assert kernel_names() == first
    assert kernel_names(core="core_two", boot="second")[0] == "core_two"
    assert kernel_names(module="net")[:2] == kernel_names(start=MODULE + 256)[:2] == ["core_one", "[unknown]"]
    assert INDEXES.stat().st_mode & 0o077 == 0


def many_functions(stem, pairs=30000, build_id="0x0123456789abcdef"):
    """Pairs of overloads, each with an unwind entry. Every build has one id."""
    names = [f"_Z{len(stem) + 5}{stem}{number:05}{kind}" for number in range(pairs) for kind in "il"]
    Path("many.s").write_text("".join(
        f".type {name}, @function\n{name}: .cfi_startproc\nret\n.cfi_endproc\n.size {name}, 1\n" for name in names))
    run(tool("gcc"), "-shared", "-nostdlib", f"-Wl,--build-id={build_id},--no-eh-frame-hdr",
        "many.s", "-o", "many")
    functions = functions_of("many")
    return [functions[name][0] for name in (names[0], names[24691], names[-1])]


def test_symbol_indexes():
    expected = ["core_00000(int)", "core_12345(long)", "core_29999(long)"]
    recording = recording_of("many", many_functions("core_"))
    assert names_in(recording) == expected
    before = kept()
    assert set(before) == {"symbols", "overloads"}
    assert names_in(recording) == expected and kept() == before
    for kind in before:
        damage(kind)
    assert names_in(recording) == expected
    rebuilt = recording_of("many", many_functions("else_"))
    assert names_in(rebuilt) == [name.replace("core", "else") for name in expected]
    perch("buildid-cache", "--purge-all")
    assert not kept()


@pytest.mark.parametrize("build_id", ["0x0123456789abcdef", "none"])
def test_index_does_not_serve_a_twin_that_differs_in_two_symbols(build_id):
    """The table is too large to be read whole for a key, and the two lie between the places that are sampled."""
    many_functions("core_", 45000, build_id)
    table = int(re.search(r"\.symtab +SYMTAB +\w+ (\w+)", run(tool("readelf"), "-SW", "many").stdout)[1], 16)
    data = bytearray(Path("many").read_bytes())
    one, other = (slice(table + 24 * number + 8, table + 24 * number + 16) for number in (500, 501))
    addresses = [int.from_bytes(data[value], "little") for value in (one, other)]
    names = names_in(recording_of("many", addresses))
    assert "symbols" in kept() and names[0] != names[1]
    data[one], data[other] = data[other], data[one]
    Path("twin").write_bytes(data)
    assert names_in(recording_of("twin", addresses)) == names[::-1]


def test_unwind_index():
    """Without symbols, a function is known by where its unwind entry starts."""
    addresses = many_functions("core_")
    shell("strip many")
    recording = recording_of("many", addresses)
    expected = [f"many+{address:#x}" for address in addresses]
    for state in ("cold", "warm", "damaged"):
        assert sorted(frames[-1] for frames, _ in folded(recording)) == sorted(expected)
        assert set(kept()) == {"unwind"}
        if state == "warm":
            damage("unwind")


def with_much_dwarf(*flags):
    members = "".join(f"int member_{number};" for number in range(100))
    Path("types.c").write_text("".join(f"struct type_{number} {{ {members} }};" for number in range(300)))
    unit = build(Path("types.c").resolve(), "-c", "-fno-eliminate-unused-debug-types", name="types.o")
    return build("shapes.c", *[unit] * 14, *flags)


@pytest.mark.parametrize("flags", ["-gz=none", "-gz"])
def test_source_indexes(flags):
    addresses = addresses_in(functions_of(with_much_dwarf(flags)))
    halves = addresses[::2], addresses[1::2]
    expected = frames_in(recording_of(build("shapes.c", name="small"), addresses))
    assert any(len(frames) > 2 for frames in expected)

    recording = recording_of("shapes", halves[0])
    folded(recording)  # which leaves answers without lines
    assert set(kept()) == {"source"}
    assert frames_in(recording) == expected[::2]
    before = kept()
    assert frames_in(recording) == expected[::2] and kept() == before
    assert frames_in(recording_of("shapes", halves[1])) == expected[1::2]
    assert ("sections" in kept()) == (flags == "-gz")
    before = kept()
    assert frames_in(recording_of("shapes", addresses)) == expected and kept() == before
    for kind in before:
        damage(kind)
    assert frames_in("forged.data") == expected


def test_recorder_keeps_no_index_when_told_to_leave_the_store_alone():
    record(build("lives.c"), options=("-N",))
    assert not Path("home/.cache").exists()


def test_indexes_keep_to_their_limit(monkeypatch):
    monkeypatch.setenv("PERCH_STORE_SIZE", "12M")
    for stem in ("core_", "else_"):
        assert re.match(stem, names_in(recording_of("many", many_functions(stem)))[0])
    assert 0 < sum(file.stat().st_size for file in INDEXES.glob("*/*")) <= 3 << 20


def test_small_index_is_saved_without_listing_the_others(monkeypatch):
    """A listing removes the entries that are empty, and with thousands it takes longer than the look itself."""
    monkeypatch.setenv("PERCH_STORE_SIZE", "100000G")
    os.makedirs(INDEXES, 0o700)
    (INDEXES / "abcd").mkdir()
    folded(recording_of("shapes", addresses_in(functions_of(with_much_dwarf()))))
    assert set(kept()) == {"source"} and (INDEXES / "abcd").exists()
