#!/usr/bin/env bash
# One index of each kind, and one whole file.
set -euo pipefail

/usr/bin/python3 -c '
import struct, zlib
def write(name, *parts):
    parts = [part + bytes(-len(part) % 8) for part in parts]
    head = name[0].encode() + bytes(len(part) // 8 for part in parts)
    open(name, "wb").write(head.ljust(8, b"\0") + b"".join(parts))
def ranges(*rows):
    return b"".join(struct.pack("<QQII", *row, 0) for row in rows)
write("kernel", struct.pack("<Q2IQ2I", 16, ord("T"), 0, 32, 256 + ord("t"), 6), b"_text\0f\0", b"[fs]\0")
write("symbols", ranges((16, 32, 0), (16, 32, 1), (32, 40, 2)),
      b"".join(struct.pack("<I4B", offset, 1, 1, 1, 0) for offset in (0, 6, 12)),
      b"_Z1fi\0_Z1fl\0plain\0", struct.pack("<2I", 0, 1))
write("answers", struct.pack("<QIHH", 5, 0, 2, 1), struct.pack("<8I", 1, 0, 3, 9, 1, 3, 3, 4), b"\0f\0a.c\0")
open("whole", "wb").write(struct.pack("<8sII8Q8s", b"PERCHIDX", 1, zlib.crc32(b"abc"), 3, *[0] * 7, b"abc"))'
