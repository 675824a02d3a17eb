"""The command line as a whole, and what `meson install` leaves for users and programs."""
import collections
import os
import re
from pathlib import Path

import pytest

from support import BUILD, PERCH, ROOT, build, calls, folded, perch, record, refusal, run, share, shell, tool

COMMANDS = re.findall(r"^  (\w[\w-]*(?: [a-z]+)?)  +[A-Z]", run(PERCH).stdout, re.M)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_parse(command):
    text = perch(*command.split(), "--help")
    options = set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text.split("Examples:")[0])) | {"--version"}
    examples = re.findall(rf"^  \S.*?perch {command}\b(.*)|^  perch {command}\b(.*)", text, re.M)
    assert examples
    for words in map("".join, examples):
        own = re.split(r" -- |\||&&|;", words)[0]
        assert set(re.findall(r"(?<= )--[a-z][\w-]*", own)) <= options


def test_command_line_slips():
    assert "did you mean 'report'" in refusal("reprot")
    assert "did you mean --input" in refusal("report", "--inptu")
    assert "ambiguous" in refusal("report", "--s")
    assert "--input: FILE must follow" in refusal("report", "-i")
    assert "takes no value" in refusal("report", "--stdio=1")


@pytest.fixture(scope="module")
def prefix(module_folder):
    run(tool("meson"), "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", module_folder)
    return Path(module_folder, "usr", "local")


def test_installed_program_does_the_main_job(prefix):
    program = prefix / "bin" / "perch"
    run(program, "record", "--", build("shapes.c"), "spin", 0.3)
    assert "main;spin;hot" in run(program, "export").stdout
    assert str(ROOT) not in run("readelf", "-d", program).stdout


def test_libraries_go_where_the_system_looks(prefix):
    folder = Path("/usr/local") / next(prefix.rglob("perch-trace.pc")).parent.relative_to(prefix)
    assert str(folder) in run(tool("pkg-config"), "--variable", "pc_path", "pkg-config").stdout.strip().split(":")


def test_every_command_has_a_manual_page(prefix):
    for command in COMMANDS:
        page = prefix / "share/man/man1" / f"perch-{command.split()[0]}.1"
        result = run(tool("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", page)
        assert f"perch {command}" in result.stdout and "Examples" in result.stdout and not result.stderr


@pytest.mark.parametrize("typed, offered", [("rec", "record"), ("sched lat", "latency"), ("report --skip-e", ""),
                                            ("report --no-chil", "--no-children"), ("stat rec", "record"),
                                            ("sched latency --so", "--sort"), ("report -i rec", "")])
def test_bash_completes(prefix, typed, offered):
    line = (f"source {prefix}/share/bash-completion/completions/perch; COMP_WORDS=(perch {typed});"
            f'COMP_CWORD={len(typed.split())}; _perch; echo "${{COMPREPLY[*]}}"')
    assert shell(line).strip() == offered


def test_zsh_completes(prefix):
    line = ('compadd() { print -- "${(M)@:#$PREFIX*}" }; _files() { }; words=(perch sched lat); CURRENT=3; PREFIX=lat;'
            f"run() {{ source {prefix}/share/zsh/site-functions/_perch }}; run")
    assert run(tool("zsh"), "-c", line).stdout.strip() == "latency"


def test_profile_example_agrees_with_export(prefix):
    libraries = next(prefix.rglob("libperch.so")).parent
    flags = run(tool("pkg-config"), f"--define-variable=prefix={prefix}", "--cflags", "--libs", "perch",
                env={**os.environ, "PKG_CONFIG_PATH": str(libraries / "pkgconfig")}).stdout.split()
    example = build(ROOT / "examples" / "print_stacks.c", "-std=c99", "-pedantic", "-Werror", *flags,
                    f"-Wl,-rpath,{libraries}")
    path = record(build("shapes.c"), "inlined", 0.4, options=("-z", "--threads"))
    stacks = folded(path)
    assert share(stacks, calls("main", "inlined", "outer", "inner")) > 90
    assert collections.Counter(run(example, path).stdout.splitlines()) == {";".join(s): n for s, n in stacks}
    assert "nowhere.data" in run(example, "nowhere.data", check=False).stderr


def test_exported_symbols_are_pinned(prefix):
    """A program that was linked against any of these must keep working: only ever add to the list."""
    listing = run("nm", "-D", "--defined-only", *prefix.rglob("libperch*.so")).stdout
    pinned = (ROOT / "tests" / "exported_symbols.txt").read_text().split()
    assert sorted(re.findall(r" [TDBR] (\S+)", listing)) == pinned
