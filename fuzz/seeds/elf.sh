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

# What perch looks for in each language's runtime.
gcc "${small[@]}" -s -xc - -o runtimes <<'END'
__attribute__((section(".PyRuntime"))) struct { char cookie[8]; long version, rest[80]; } _PyRuntime = {"xdebugpy", 0x030d00f0};
const int Py_Version = 0x030b00f0, ruby_api_version[] = {3, 3}, executor_globals;
const char banner[] = "X-Powered-By: PHP/8.2.7";
long gHotSpotVMStructs, gHotSpotVMTypes;
int v8dbg_TaggedSizeLog2 = 3, _ZN2v88internal7Version6major_E = 12, _ZN2v88internal7Version6minor_E = 4;
const char _ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE[9] = {1};
const int _ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts[3] = {5};
static volatile long blob;
long _ZN2v88internal7Isolate23CurrentEmbeddedBlobCodeEv(void) { return blob; }
END

# The header of Go's table, with one function.
/usr/bin/python3 -c '
import struct, sys
header = struct.pack("<IHBB8Q", 0xfffffff1, 0, 1, 8, 1, 1, 0x200, 72, 80, 84, 92, 100)
function = struct.pack("<13I", 0, 16, 0x400, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0)
sys.stdout.buffer.write(header + b"main.f\0\0" + bytes(4) + b"a.go\0\0\0\0" + b"\0\2\x7f\0\0\0\0\0" + function)' >section
objcopy --strip-all --add-section .gopclntab=section stubs go
rm mini.xz unit.* section
