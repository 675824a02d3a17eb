"""The rings under concurrency, signals and SIGKILL. The checks are in programs/marker_stress.c."""
import os
import platform

import pytest

from marker_support import pairs
from support import BUILD, ROOT, build, run, tool

SOURCE = ROOT / "src"
INCLUDES = ["-D_GNU_SOURCE", f"-I{SOURCE}", f"-I{ROOT / 'include'}"]


@pytest.fixture(scope="module")
def plain(module_folder):
    return os.path.abspath(build("marker_stress.c", *INCLUDES, BUILD / "src/trace/libperch-trace.a",
                                 BUILD / "libperch-core.a"))


@pytest.fixture(scope="module")
def sanitized(module_folder):
    sources = [*SOURCE.glob("trace/*.c"), SOURCE / "control/ring_reader.c", SOURCE / "control/settings.c"]
    built = build("marker_stress.c", "-O1", "-fsanitize=thread", *INCLUDES, *sources, BUILD / "libperch-core.a",
                  name="sanitized")
    # ThreadSanitizer cannot start under the wider address randomisation of recent kernels.
    return (tool("setarch"), platform.machine(), "-R", os.path.abspath(built))


def stress(*argv):
    result = run(*argv)
    assert not result.stderr
    return pairs(result.stdout)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("mode", ["ring", "library"])
def test_books_balance(plain, mode, seed):
    totals = stress(plain, mode, seed, 40)
    assert totals["delivered"] and totals["overwritten"] and totals["dropped"]


@pytest.mark.parametrize("mode", ["ring", "library"])
def test_no_data_race(sanitized, mode):
    assert stress(*sanitized, mode, 3, 6)["delivered"]


def test_a_thousand_kills_lose_no_finished_event_and_deliver_no_torn_one(plain):
    totals = stress(plain, "kill", 4, 1000)
    assert totals["delivered"] and totals["torn"], "some kills must strike in the middle of an event"
