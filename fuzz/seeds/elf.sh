#!/usr/bin/env bash
# Small binaries with each kind of table.
set -euo pipefail
programs=$ROOT/tests/programs
small=(-O2 -w -shared -fPIC -nostdlib "-Wl,-z,noseparate-code,-z,max-page-size=16")
inlines=(-xc++ -fno-exceptions "$programs/inlines.cpp")

for version in 2 4 5; do
	gcc "${small[@]}" -gdwarf-$version "${inlines[@]}" -o gcc-$version
	clang "${small[@]}" -gdwarf-$version "${inlines[@]}" -o clang-$version
done
gcc "${small[@]}" -g -gz "${inlines[@]}" -o zlib
objcopy --compress-debug-sections=zstd gcc-5 zstd
gcc "${small[@]}" -fcf-protection -Wl,-z,ibtplt "$programs/imports.c" -o stubs
clang "${small[@]}" --target=aarch64-linux-gnu -fuse-ld=lld -DSECOND -g1 "${inlines[@]}" -o aarch64

xz -c stubs >mini.xz
objcopy --strip-all --add-section .gnu_debugdata=mini.xz stubs mini
llvm-objcopy --strip-sections stubs sectionless

# A binary that holds its own package of split units.
clang -O2 -w -fPIC -g -gsplit-dwarf -c "${inlines[@]}" -o unit.o
clang "${small[@]}" unit.o -o split
llvm-dwp unit.dwo -o unit.dwp
for section in $(readelf -SW unit.dwp | grep -o '\.debug_[a-z_.]*'); do
	llvm-objcopy --dump-section "$section=section" unit.dwp
	llvm-objcopy --add-section "$section=section" split
done

# The header of Go's table, with one function.
/usr/bin/python3 -c '
import struct, sys
header = struct.pack("<IHBB8Q", 0xfffffff1, 0, 1, 8, 1, 1, 0x200, 72, 80, 84, 92, 100)
function = struct.pack("<13I", 0, 16, 0x400, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0)
sys.stdout.buffer.write(header + b"main.f\0\0" + bytes(4) + b"a.go\0\0\0\0" + b"\0\2\x7f\0\0\0\0\0" + function)' >section
objcopy --strip-all --add-section .gopclntab=section stubs go
rm mini.xz unit.* section
