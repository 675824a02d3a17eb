#!/bin/sh
# For each architecture: one function with an entry, more copies of it without, and a stack of them.
exec /usr/bin/python3 - <<'END'
import struct

X86_64 = ("01 78 10 01 03 0c0708 9001", "41 0e10 8602 43 0d06 0a 48 0b 50 0f03770806 1003027600",
          "55 4889e5 4883ec10 e800000000 7402 c9 c3 5d c3")
AARCH64 = ("04 78 1e 01 03 0c1f00", "41 2d 0e10 9d02 9e01",
           "fd7bbfa9 fd030091 00000094 40000034 fd7bc1a8 c0035fd6 681180d2 010000d4")
STACK, READ_GENERATED = 0x8000, 8


def sized(layout, data):
    return struct.pack(layout, len(data)) + data


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


for arch, texts in enumerate((X86_64, AARCH64)):
    common, instructions, code = map(bytes.fromhex, texts)
    cie = sized("<I", bytes(4) + b"\1zR\0" + common)
    eh_frame = cie + sized("<I", struct.pack("<IIIB", len(cie) + 4, 32, 64, 0) + instructions)
    header = b"\1\3\3\x3b" + struct.pack("<4I", 0, 1, 32, len(cie))
    back = 45 - arch
    stack = words(back, STACK + 32, STACK + 32, back, STACK + 48, back + 96, 2 * STACK, back, 0x1000 + back, 0)
    for index, pc in enumerate((34, 44, 140, 0x1004, 0x2004)):
        registers = [STACK] * 33
        registers[6] = registers[29] = STACK + 16
        registers[8] = registers[32] = pc
        registers[30] = back
        parts = (words(*registers), stack, eh_frame, code.ljust(32, b"\0") * 8, words(back, back + 96, back, back),
                 header * (index % 2))
        with open(f"{arch}-{index}", "wb") as seed:
            seed.write(bytes([arch + READ_GENERATED]) + b"".join(sized("<H", part) for part in parts))
END
