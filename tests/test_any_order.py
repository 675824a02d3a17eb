"""Views that add samples up read them in no order, on many workers. `script` merges them, and must agree."""
import random
import struct
from collections import Counter
from pathlib import Path

import pytest

import forge
from support import PERCH, parse_folded, perch, run

START, SIZE = 0x400000, 0x1000
CHAINED = forge.USUAL | forge.CALLCHAIN
# As the words of a callchain, these look like a row of empty rounds to whoever starts to read among them.
FALSE_HEADERS = (68 | 8 << 48,) * 40


def eventful(seed, sample_type=CHAINED, rounds=True):
    """Rings whose threads are renamed and remapped all along: at equal times, without times, and too late."""
    chance = random.Random(seed)
    recording = forge.Recording([forge.Event(sample_type=sample_type)])
    threads, clocks = range(7, 7 + chance.choice((1, 3, 40))), [10] * chance.choice((1, 2, 9))
    changes, switches = chance.choice((0.0005, 0.01, 0.3)), chance.choice((0.002, 0.5))

    def change(time):
        if chance.random() < 0.5:
            recording.comm(f"name{len(recording.records)}", time, chance.choice(threads))
        else:
            recording.mmap(f"/missing/lib{len(recording.records)}", START, SIZE, time, chance.choice(threads))

    for thread in threads:
        recording.mmap("/missing/first", START, SIZE, tid=thread)
    while len(recording.records) < 20000:
        start = max(clocks)
        for ring in range(len(clocks)):
            thread = chance.choice(threads)
            for _ in range(chance.choice((0, 1, 30, 300))):
                clocks[ring] += chance.randrange(3)
                thread = chance.choice(threads) if chance.random() < switches else thread
                address = START + chance.randrange(3)
                recording.sample(clocks[ring], address, thread, period=chance.randrange(1, 9),
                                 chain=(forge.USER, address, *chance.choice(((), (), FALSE_HEADERS))))
                if chance.random() < changes:
                    change(clocks[ring])
            clocks[ring] = max(clocks[ring], start)
        if chance.random() < 0.2:
            change(chance.choice((0, chance.randrange(1, max(clocks)))))
        if chance.random() < 0.1:
            recording.sample(chance.randrange(1, max(clocks)), START, threads[0], chain=(forge.USER, START))
        if rounds:
            recording.round()
    return recording


def order_warnings(result):
    return [line for line in result.stderr.splitlines() if "out of order" in line or "whole record" in line]


def merged(path):
    result = run(PERCH, "script", "-G", "-F", "comm,period,ip,dso", "-i", path)
    periods = Counter()
    for comm, period, _, module in map(str.split, result.stdout.splitlines()):
        periods[comm, Path(module.strip("()")).name] += int(period)
    return periods, order_warnings(result)


def summed(path, jobs):
    result = run(PERCH, "report", "--stdio", "-g", "none", "--no-children", "-F", "period,comm,dso", "--jobs", jobs,
                 "-i", path)
    rows = [line.split() for line in result.stdout.splitlines() if line.strip() and line[0] != "#"]
    return {(comm, module): int(period) for period, comm, module in rows}, order_warnings(result)


def folded_periods(path, jobs):
    periods = Counter()
    for frames, weight in parse_folded(perch("export", "--jobs", jobs, "-i", path)):
        periods[frames[0], frames[-1].split("+")[0]] += weight
    return periods


def check(data):
    Path("forged.data").write_bytes(data)
    expected = merged("forged.data")
    assert len(expected[0]) > 1
    for jobs in (1, 2, 7):
        assert summed("forged.data", jobs) == expected
        assert folded_periods("forged.data", jobs) == expected[0]
    return expected


@pytest.mark.parametrize("seed", range(12))
def test_sums_agree_with_time_order(seed):
    recording = eventful(seed, CHAINED if seed % 4 else forge.USUAL, rounds=seed % 6 != 5)
    expected, _ = check(recording.file() if seed % 3 else recording.stream())
    samples = [record for record in recording.records if record[0] == 9]
    assert sum(expected.values()) == sum(struct.unpack_from("<Q", sample, 48)[0] for sample in samples)


def test_a_directory_agrees_too():
    Path("forged.data").write_bytes(eventful(5, rounds=False).file())
    perch("inject", "-i", "forged.data", "--form", "threads", "-o", "folder")
    assert summed("folder", 3) == merged("folder") == merged("forged.data")


def test_records_longer_than_a_piece():
    """A file is read in fixed stretches, of which such a record covers several."""
    recording = eventful(1)
    whole, _ = check(recording.file())
    for position in (15000, 5000):
        recording.records.insert(position, recording.record(71, recording.words(400000, 0, 0, 0, 0)) + bytes(400000))
    assert check(recording.file())[0] == whole


@pytest.mark.parametrize("lost", [1, 20, 300001])
def test_a_cut_is_found_in_any_stretch(lost):
    assert any("whole record" in warning for warning in check(eventful(2).stream()[:-lost])[1])


def test_many_distinct_stacks_come_in_one_order():
    """Enough for the entries, the rows and the text each to be shared out among workers."""
    chance, recording = random.Random(1), forge.Recording([forge.Event(sample_type=CHAINED)])
    recording.mmap("/missing/program", START, SIZE)
    recording.comm("program")
    expected = Counter()
    for time in range(1, 60001):
        offsets = [8] * 9 + [chance.randrange(1, 7) * 16 for _ in range(chance.randrange(1, 9))]
        addresses = [START + offset + 1 for offset in offsets[:-1]] + [START + offsets[-1]]
        recording.sample(time, addresses[-1], chain=(forge.USER, *reversed(addresses)))
        expected[("program", *(f"program+{offset:#x}" for offset in offsets))] += 1
    Path("forged.data").write_bytes(recording.file())
    assert {tuple(frames): weight for frames, weight in parse_folded(perch("export", "-i", "forged.data"))} == expected
    for line in ("export", "export --format firefox", "report --stdio", "report --stdio -g fractal,5,callee"):
        assert len({perch(*line.split(), "--jobs", jobs, "-i", "forged.data") for jobs in (1, 2, 7)}) == 1
