"""A frame is named from the very binary that ran, or not at all."""
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from naming import build_id_of, frames_in, functions_of, leaves, names_in, recording_of
from support import PERCH, build, needs_root, perch, perf_record, record, run, running, shell, tool, unprivileged

NO_ID = "-Wl,--build-id=none"
with_and_without_id = pytest.mark.parametrize("flag", ["-Wl,--build-id", NO_ID])


def build_both(*flags):
    """The program, and one that differs only in the name of its function."""
    return build("lives.c", *flags), build("lives.c", "-DHOT=not", *flags, name="other")


def library(function):
    return build("lives.c", f"-DHOT={function}", "-shared", "-fPIC", name=f"{function}.so")


def check_nameless(recording, cause):
    shares = leaves(recording)
    assert sum(share for name, share in shares.items() if name.startswith("lives+0x")) > 80, shares
    assert re.search(cause, run(PERCH, "report", "--stdio", "-i", recording).stderr)


@with_and_without_id
@pytest.mark.parametrize("change", ["cp other lives", "cp -p other lives", "mv other lives", "rm lives"])
def test_binary_changed_afterwards(flag, change):
    recording = record(build_both(flag)[0])
    shell(change)
    assert leaves(recording)["hot"] > 80
    perch("buildid-cache", "--purge-all")
    check_nameless(recording, "not found" if change == "rm lives" else r"no longer the binary that ran \(lives\)")


@with_and_without_id
@pytest.mark.parametrize("change", ["cp other lives", "cp -p other lives", "mv other lives"])
def test_perfs_recording_of_a_binary_changed_afterwards(flag, change):
    recording = perf_record("-N", "-e", "cpu-clock:u", build_both(flag)[0])
    assert leaves(recording)["hot"] > 80
    shell(change)
    check_nameless(recording, "no longer the binary that ran")


def test_perfs_recording_of_a_binary_replaced_meanwhile():
    """perf lists the build-id of the file that it finds at the end."""
    build_both()
    check_nameless(perf_record("-e", "cpu-clock:u", "sh", "-c", "./lives; mv other lives"), "no longer the binary")


@with_and_without_id
def test_two_builds_under_one_path(flag):
    build_both(flag)
    shares = leaves(record("sh", "-c", "./lives; mv other lives; ./lives; rm lives"))
    assert shares["hot"] > 35 and shares["not"] > 35


def test_overwritten_in_place_between_runs():
    build_both()
    shares = leaves(record("sh", "-c", "./lives; cp other lives; ./lives"))
    assert shares["hot"] > 35 and shares["not"] > 35
    # Without a build-id, the two runs' maps are alike.
    build_both(NO_ID)
    check_nameless(record("sh", "-c", "./lives; cp other lives; ./lives"), "no longer the binary")


def test_debug_file_beside_the_binary_is_kept_too():
    build("lives.c")
    shell("objcopy --only-keep-debug lives lives.dbg; strip lives; objcopy --add-gnu-debuglink=lives.dbg lives")
    recording = record("./lives")
    shell("rm lives lives.dbg")
    assert leaves(recording)["hot"] > 80


@pytest.mark.parametrize("mode", ["fork", "exec_from_thread ./other", "memfd ./other", "memfd_library ./not.so"])
def test_ways_to_start_code(mode):
    build_both()
    library("not")
    run(*unprivileged(), "record", "-o", "perf.data", "./lives", *mode.split())
    report = run(*unprivileged(), "report", "--stdio", "-g", "none", "--no-children").stdout
    share, function = re.search(r"^ +([\d.]+)%.*\[\.\] (\S+)", report, re.M).groups()
    assert float(share) > 80 and function == ("hot" if mode == "fork" else "not")


def test_libraries_that_reuse_an_address():
    command = (build("lives.c"), "libraries", library("one"), library("two"))
    first, second = perch("record", "--", *command).split()
    assert first == second, "the loader did not reuse the address"
    shares = leaves("perf.data")
    assert shares["one"] > 35 and shares["two"] > 35


@pytest.mark.parametrize("privileged", [True, False])
def test_library_deleted_before_attaching(privileged):
    """Without privileges it can only be read from the process's memory."""
    *as_user, program = (PERCH,) if privileged else unprivileged()
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if (os.geteuid() or not privileged) and scope.exists() and int(scope.read_text()):
        pytest.skip("Yama keeps processes from reading each other's memory")
    with running(*as_user, build("lives.c"), "serve", library("gone")) as target:
        target.stdout.readline()
        os.unlink("gone.so")
        run(*as_user, program, "record", "-F", 4000, "-p", target.pid, "--duration", 0.5)
    report = run(*as_user, program, "report", "--stdio", "-g", "none", "--no-children").stdout
    assert re.search(r"^ +(9\d|100)\.\d+%.*\[\.\] gone", report, re.M), report


@needs_root
@with_and_without_id
def test_container(flag):
    """The host has another program under the same path, and the container its debug file."""
    os.mkdir("box")
    build_both(flag)
    shell("mv other box/app; objcopy --only-keep-debug lives app.dbg; strip lives;"
          "objcopy --add-gnu-debuglink=app.dbg lives; mkdir away; mv lives app.dbg away")
    line = "mount -t tmpfs none box; cp away/app.dbg box; cp away/lives box/app; exec box/app"
    assert leaves(record(tool("unshare"), "-m", "sh", "-c", line))["hot"] > 75


def elsewhere(*flags):
    """A recording of hot() in a binary that has since moved from ./gone to ./lives."""
    start, _ = functions_of(build("lives.c", *flags))["hot"]
    recording = recording_of("lives", [start], "gone", None if NO_ID in flags else build_id_of("lives"))
    assert names_in(recording) == ["[unknown]"]
    return recording


def copy_to(path, source="lives"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)


@with_and_without_id
def test_symfs(flag):
    recording = elsewhere(flag)
    copy_to(f"root{os.getcwd()}/gone")
    assert names_in(recording, "--symfs", "root") == ["hot"]


def test_symfs_with_another_build():
    recording = elsewhere()
    copy_to(f"root{os.getcwd()}/gone", build("lives.c", "-DHOT=not", name="other"))
    assert names_in(recording, "--symfs", "root") == ["[unknown]"]


def test_perfs_cache():
    recording = elsewhere()
    run(tool("perf"), "buildid-cache", "--add", "lives")
    assert names_in(recording) == ["hot"]


def test_richest_file_wins():
    recording = elsewhere()
    identity = build_id_of("lives")
    shell("strip lives -o gone; strip -g lives -o symbols")
    assert names_in(recording) == ["[unknown]"]
    perch("buildid-cache", "--add", "symbols")
    assert frames_in(recording) == [[("hot", None)]]
    copy_to(f"home/.debug/.build-id/{identity[:2]}/{identity[2:]}/debug")
    assert frames_in(recording)[0][0][1].startswith("lives.c:")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def test_debuginfod(monkeypatch):
    recording = elsewhere()
    identity = build_id_of("lives")
    shell(f"mkdir -p served/buildid/{identity}; cd served/buildid/{identity};"
          "objcopy --only-keep-debug ../../../lives debuginfo; strip ../../../lives -o executable")
    url = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("DEBUGINFOD_URLS", url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with running("/usr/bin/python3", "-um", "http.server", "-b", "127.0.0.1", "-d", "served",
                 url.rsplit(":")[-1]) as server:
        server.stdout.readline()
        [[(name, line)]] = frames_in(recording)
        assert name == "hot" and line.startswith("lives.c:")
    shutil.rmtree("home/.cache")
    result = run(PERCH, "script", "-i", recording)
    assert "going on without debuginfod" in result.stderr and "[unknown]" in result.stdout


@pytest.mark.parametrize("make", ["mkfifo gone", "mkdir gone", "ln -s /dev/zero gone", "ln -s gone gone",
                                  "touch gone", "head -c 100 lives >gone", "echo text >gone"])
def test_path_that_is_no_binary(make):
    recording = elsewhere()
    shell(make)
    result = run(PERCH, "script", "-i", recording, timeout=30)
    assert "[unknown]" in result.stdout and re.search("cannot be read|no longer the binary", result.stderr)


@needs_root
@pytest.mark.parametrize("link, target, path", [("gone", "lives", "gone"), ("folder", ".", "folder/lives")])
def test_root_follows_no_other_users_link(link, target, path):
    start, _ = functions_of(build("lives.c"))["hot"]
    recording = recording_of("lives", [start], path, build_id_of("lives"))
    os.symlink(target, link)
    assert names_in(recording) == ["hot"]
    os.lchown(link, 65534, 65534)
    assert names_in(recording) == ["[unknown]"]
