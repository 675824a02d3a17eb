"""What the tests of names share: recordings of chosen addresses, and oracles for them."""
import os
import random
import re
from collections import Counter
from pathlib import Path

import forge
from support import folded, perch, run, tool

BASE = 0x7f0000000000
KERNEL_TEXT = 0xffffffff81000000


def local_recording():
    """A forged recording that claims to come from this machine."""
    recording = forge.Recording([forge.Event(sample_type=forge.USUAL | forge.CALLCHAIN)])
    here = os.uname()
    for feature, text in ((forge.HOSTNAME, here.nodename), (4, here.release), (forge.ARCH, here.machine)):
        recording.features[feature] = recording.string(text)
    recording.comm("forged")
    return recording


def add_map(recording, path, start, size, offset=0, build_id=None, kernel=False):
    pid = 2**32 - 1 if kernel else 7
    identity = recording.pack("B3x20s", len(build_id) // 2, bytes.fromhex(build_id)) if build_id else bytes(24)
    body = recording.pack("IIQQQ", pid, pid, start, size, offset) + identity + recording.pack("II", 5, 2)
    misc = (1 if kernel else 2) | (1 << 14 if build_id else 0)
    recording.add_with_trailer(10, body + str(path).encode() + b"\0", 1, 7, misc)


def save(recording, addresses, path="forged.data"):
    for index, address in enumerate(addresses):
        kernel = address >= 2**63
        recording.sample(1000 + index, address, chain=(forge.KERNEL if kernel else forge.USER, address))
        if kernel:
            recording.records[-1] = recording.record(9, recording.records[-1][8:], misc=1)
    Path(path).write_bytes(recording.file())
    return path


def recording_of(binary, addresses, path=None, build_id=None):
    """One sample at each of the binary's own addresses, as if it had run from `path`."""
    recording = local_recording()
    headers = run(tool("readelf"), "-lW", binary).stdout
    for found in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ [R ][W ]E", headers):
        offset, address, size = (int(field, 16) for field in found)
        add_map(recording, os.path.abspath(path or binary), BASE + address, size, offset, build_id)
    return save(recording, [BASE + address for address in addresses])


def stacks_in(text):
    """For each sample of perch script, its frames as (function, "file:line" or None)."""
    frame = r"^\t *[0-9a-f]+ (.*?)(?: \(inlined\))?$(?:\n  (\S+:[1-9]\d*))?"
    return [[(name, line or None) for name, line in re.findall(frame, block, re.M)]
            for block in text.split("\n\n") if block.strip()]


def frames_in(recording, *options):
    return stacks_in(perch("script", "-i", recording, "-F", "ip,sym,srcline", *options))


def names_in(recording, *options):
    """Each sample's function, which for a nameless one is "[unknown]"."""
    text = perch("script", "-i", recording, "-G", "-F", "ip,sym", "--no-inline", *options)
    return re.findall(r"^ *\w+ (.*)$", text, re.M)


def oracle_frames(binary, addresses):
    text = run(tool("llvm-symbolizer"), "--no-demangle", "-e", binary, *map(hex, addresses)).stdout
    stacks = [re.findall(r"^(.*)\n(?:.*/)?(.*:(\d+)):\d+$", block, re.M) for block in text.strip().split("\n\n")]
    return [[(name, place if int(line) else None) for name, place, line in frames] for frames in stacks]


def functions_of(binary, *options):
    """Name: (address, size), for each function that has a size."""
    rows = re.findall(r"^(\w+) (\w+) [tTWi] (.*)$", run(tool("nm"), "-S", *options, binary).stdout, re.M)
    return {name: (int(address, 16), int(size, 16)) for address, size, name in rows}


def addresses_in(functions, most=1500):
    every = sorted({address + offset for address, size in functions.values() for offset in range(size)})
    return sorted(random.Random(1).sample(every, min(most, len(every))))


def build_id_of(binary):
    return re.search(r"Build ID: (\w+)", run(tool("readelf"), "-n", binary, check=False).stdout)[1]


def leaves(recording, *options):
    """The percentage of the samples that each innermost function has."""
    counts = Counter()
    for frames, weight in folded(recording, "--no-inline", *options):
        counts[frames[-1]] += weight
    total = sum(counts.values())
    assert total >= 30, f"only {total} samples"
    return Counter({name: 100 * count / total for name, count in counts.items()})
