"""perch monitor, with Prometheus itself as the judge, and the example that uses libperch."""
import contextlib
import json
import os
import re
import shlex
import signal
import socket
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from cgroups import cgroup, inside
from recording import wait_for
from support import BUILD, PERCH, ROOT, build, needs_root, perch, refusal, run, running, tool, unprivileged

PAGES = 20000
EXAMPLES = ROOT / "examples"
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url):
    with LOOPBACK.open(url, timeout=30) as response:
        return response.read().decode()


def series(text, name):
    """A metric's values by their labels' text."""
    return {labels: float(value) for labels, value in re.findall(rf"^{name}(?:{{(.*)}})? (\S+)$", text, re.M)}


@contextlib.contextmanager
def serving(top, *words):
    with running(PERCH, "monitor", "--cgroups", f"{top.name}/*", "--interval", 0.05, "--listen", 0, *words) as monitor:
        url = re.search(r"http://127\.0\.0\.1:\d+/metrics", monitor.stderr.readline())[0]
        wait_for(lambda: fetch(url))
        yield url
        monitor.send_signal(signal.SIGTERM)
        assert monitor.wait(30) == 0


@needs_root
def test_cgroups_are_followed_as_they_come_and_go():
    shapes = build("shapes.c")
    with cgroup("old") as top:
        with running(PERCH, "monitor", "--cgroups", f"{top.name}/*", "-e", "faults", "--interval", 0.05) as monitor:
            lines = map(json.loads, monitor.stdout)
            assert next(lines)["cgroup"] == f"{top.name}/old"
            (top / "new").mkdir()
            lines = (line for line in lines if line["cgroup"] == f"{top.name}/new")
            assert next(lines)["values"][0]["state"] == "not counted"
            run(*inside(top / "new", shapes, "touch_pages"))
            (top / "new").rmdir()
            faults = 0
            for line in lines:
                faults += line["values"][0]["scaled"]
                if line["removed"]:
                    break
    assert PAGES <= faults < PAGES + 1000


@needs_root
def test_a_duration_counts_for_part_of_each_interval():
    with cgroup() as top:
        text = perch("monitor", "--cgroups", top.name, "--interval", 0.5, "--duration", 0.02, "--count", 2, "-A",
                     "-e", "task-clock")
    first, second = map(json.loads, text.splitlines())
    assert 0.02 <= first["duration"] < second["start"] - first["start"] - 0.1
    assert len({value["cpu"] for value in first["values"]}) == os.cpu_count()


@needs_root
def test_the_textfile_passes_promtool_whatever_the_names():
    with cgroup('a"b\\c', "é", os.fsdecode(b"\xff")) as top:
        said = run(PERCH, "monitor", "--cgroups", f"{top.name}/*", "--interval", 0.02, "--count", 2,
                   "-e", "task-clock,faults,software/config=999/", "--textfile", "perch.prom").stderr
    run(tool("promtool"), "check", "metrics", stdin=open("perch.prom"))
    text = Path("perch.prom").read_text()
    assert set(series(text, "perch_events_total")) == {
        f'cgroup="{top.name}/{name}",event="faults"' for name in (r'a\"b\\c', "é", r"\\xff")}
    assert list(series(text, "perch_event_scaling_ratio").values()) == [1] * 6
    assert "config=999/ cannot be counted" in said and sorted(os.listdir()) == ["home", "perch.prom"]


@needs_root
def test_past_the_limit_cgroups_take_turns():
    with cgroup(*"abcdef") as top:
        result = run("prlimit", f"--nofile={16 + 2 * os.cpu_count()}", PERCH, "monitor", "--cgroups", f"{top.name}/*",
                     "-e", "faults", "--interval", 0.02, "--count", 6, "--json", "--textfile", "perch.prom")
    assert "".join(json.loads(line)["cgroup"][-1] for line in result.stdout.splitlines()) == "abcdef" * 2
    assert result.stderr.count("take turns") == 1
    assert series(Path("perch.prom").read_text(), "perch_cgroups_counted") == {"": 2}


@needs_root
def test_slow_and_rude_clients_do_not_stall_counting():
    with cgroup("a") as top, serving(top) as url, contextlib.ExitStack() as clients:
        address = ("127.0.0.1", urllib.parse.urlsplit(url).port)
        for request in (b"", b"GET /metr", b"\0\xff" * 40000, b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n") * 5:
            with contextlib.suppress(ConnectionError):
                clients.enter_context(socket.create_connection(address)).sendall(request)
        before = series(fetch(url), "perch_last_round_timestamp_seconds")[""]
        wait_for(lambda: series(fetch(url), "perch_last_round_timestamp_seconds")[""] > before + 0.2)
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(url + "/other")
        assert "Address already in use" in refusal("monitor", "--cgroups", top.name, "--listen", address[1])


@needs_root
def test_prometheus_gets_the_ratio_of_two_busy_cgroups():
    shapes = build("shapes.c")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def answer(query):
        with contextlib.suppress(OSError):
            found = json.loads(fetch(f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"))
            return next((float(item["value"][1]) for item in found["data"]["result"]), None)

    with cgroup("one", "three") as top, serving(top, "-e", "faults") as url:
        shipped = (EXAMPLES / "monitor" / "prometheus.yml").read_text()
        Path("prometheus.yml").write_text(
            shipped.replace("127.0.0.1:9466", urllib.parse.urlsplit(url).netloc).replace("15s", "200ms"))
        with running(tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                     f"--web.listen-address={address}", stderr=open("prometheus.log", "w")):
            one, three = (f'perch_events_total{{cgroup="{top.name}/{name}"}}' for name in ("one", "three"))
            wait_for(lambda: answer(one) == 0)
            for name in ("three", "one", "three", "three"):
                run(*inside(top / name, shapes, "touch_pages"))
            wait_for(lambda: answer(three) >= 3 * PAGES and answer(f"idelta({three}[1m])") == 0)
            ratio = answer(f"increase({three}[5m]) / ignoring(cgroup) increase({one}[5m])")
    assert ratio == pytest.approx(3, rel=0.02)


@needs_root
def test_the_units_command_runs_with_the_units_capability():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("CAP_PERFMON is not enough above kernel.perf_event_paranoid=2")
    unit = (EXAMPLES / "monitor" / "perch-monitor.service").read_text()
    words = shlex.split(re.search("^ExecStart=(.*)", unit, re.M)[1])[1:]
    setpriv, *user = unprivileged()
    with cgroup() as top:
        words += ["--listen", 0, "--cgroups", top.name, "--interval", 0.02, "--count", 1, "--json"]
        assert top.name in run(setpriv, "--inh-caps=+perfmon", "--ambient-caps=+perfmon", *user, *words).stdout


@pytest.mark.parametrize("words, named", [
    ((), "--cgroups"),
    (("--cgroups", "/", "--interval", 1, "--duration", 2), "longer than --interval"),
    (("--cgroups", "/", "--interval", -1), "negative"),
    (("--cgroups", "/", "-e", "fualts"), "'faults'"),
    (("--cgroups", "/", "-e", "cs,cs"), "twice"),
    (("--cgroups", "/", "--listen", "localhost"), "not a port"),
    pytest.param(("--cgroups", "/", "--max-descriptors", 1), "descriptors", marks=needs_root),
    pytest.param(("--cgroups", "absent", "--interval", 0.01, "--textfile", "no/folder"), "no/folder", marks=needs_root),
], ids=str)
def test_a_bad_request_is_named(words, named):
    assert named in refusal("monitor", *words, timeout=30)


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_the_example_builds_with_pkg_config_and_counts(compiler, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(BUILD / "meson-uninstalled"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "include"))
    flags = run("pkg-config", "--cflags", "--libs", "perch").stdout.split()
    example = build(EXAMPLES / "count_events.c", "-Wall", "-Werror", *flags, compiler=compiler)
    with running(build("shapes.c"), "spin", 60) as busy:
        assert int(re.search(r"task-clock\S* +(\d+)", run(example, busy.pid).stdout)[1]) > 0
    assert "No such process" in run(example, 2**22 - 1, check=False).stderr


def test_the_library_exports_its_headers_and_nothing_else():
    listing = run("nm", "-D", "--defined-only", BUILD / "include" / "libperch.so").stdout
    exported = set(re.findall(r" [TDBR] (\w+)@@PERCH_", listing))
    declared = set(re.findall(r"\b(perch_\w+)\(", (ROOT / "include" / "perch" / "counters.h").read_text()))
    assert declared <= exported and all(name.startswith("perch_") for name in exported)
    assert len(exported) == len(re.findall(r" [TDBR] ", listing))
