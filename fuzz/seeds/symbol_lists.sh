#!/usr/bin/env bash
# One list of each kind, after the letter that chooses it.
set -euo pipefail

printf 'm1000 100 one\n0x1080 0x10 another name\n' >map
printf 'kffffffff81000000 T _text\nffffffff81000010 t next\nffffffffc0000000 t f\t[fs]\n' >kallsyms
printf 'c\1\20\0\10_Z1fi\0f(int)\0\10\0\4\0\0' >carried
/usr/bin/python3 -c '
import struct
open("entries", "wb").write(b"e" + struct.pack("<I5Q2s5Qx", 1, 16, 8, 0, 1, 2, b"f", 32, 8, 16, 3, 3))
open("binding", "wb").write(b"b" + struct.pack("<3I2QB4s", 1, 8, 1, 99, 5, 4, b"abcd"))
open("binding 2", "wb").write(b"b" + struct.pack("<3I2QB4sB3I6Q", 2, 8, 1, 99, 5, 4, b"abcd", *range(10)))
open("iterated", "wb").write(b"i" + struct.pack("<Q48scBQ48scB", 32, b"f", b"T", 0, 16, b"g", b"t", 1) + b"g\0fs\0")
open("types", "wb").write(b"t" + struct.pack("<HBB5I6I5s", 0xeb9f, 1, 0, 24, 0, 24, 24, 5,
                                             1, 4 << 24 | 1, 8, 3, 0, 32, b"\0a\0b"))
load = struct.pack("<IIQII4Q8s", 0, 64, 5, 1, 1, 16, 16, 4, 1, b"f")
move = struct.pack("<IIQII5Q", 1, 64, 9, 1, 1, 32, 16, 32, 4, 1)
open("dump", "wb").write(b"d" + struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 0, 0) + load + move)'
