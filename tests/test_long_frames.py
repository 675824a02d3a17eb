"""record -z adds small flushes to long frames, and keeps to frames that stand alone in a flood."""
import os
import re
from pathlib import Path

import pytest

from support import PERCH, build, perch, perf, record, run, sample_count, samples_in, shell


@pytest.fixture(scope="module")
def shapes(module_folder):
    return os.path.abspath(build("shapes.c"))


def tags(path):
    return b"".join(re.findall(rb"PC([FL])1", Path(path).read_bytes())).decode()


@pytest.mark.parametrize("output", ["-o z.data", "-o - > z.data"], ids=["file", "stream"])
def test_perf_reads_both_kinds_in_turn(shapes, output):
    shell(f"{PERCH} record -z -F 4000 {output} -- sh -c '{shapes} spin 0.2; {shapes} deep 0.5; {shapes} spin 2.5'")
    assert set(tags("z.data")) == {"L", "F"}
    words = ("script", "-G", "-F", "tid,time", "--ns", "-i", "z.data")
    assert perch(*words).split() == perf(*words).split() != []


def test_damage_costs_one_frame(shapes):
    """A sample takes 5 KB, so a frame has about 220."""
    record("sh", "-c", f"while [ $({PERCH} script -G -F time 2>&- | wc -l) -lt 700 ]; do {shapes} deep 0.5; done",
           options=("-z", "-F", 200))
    data, whole = bytearray(Path("perf.data").read_bytes()), sample_count("perf.data")
    assert tags("perf.data").count("L") >= 2
    data[data.index(b"PCL1") + 30] ^= 0xff
    Path("damaged.data").write_bytes(data)
    result = run(PERCH, "report", "--stats", "-i", "damaged.data")
    assert "compressed block(s) are damaged" in result.stderr
    assert whole / 3 < samples_in(result.stdout) < whole
