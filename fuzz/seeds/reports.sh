#!/usr/bin/env bash
# Forged and real recordings, after the byte of each form.
set -euo pipefail
perch=$ROOT/build/perch

mkdir plain
PYTHONPATH=$ROOT/tests /usr/bin/python3 -B -c '
import forge, forge_kernel
open("plain/assorted", "wb").write(forge.assorted("<").file())
forge_kernel.system_calls("reader").save("plain/calls")'
"$perch" record -q -F 99 --off-cpu -o plain/waits -- sh -c 'sleep 0.01 | cat'
"$perch" record -q -e cpu-clock:u -c 3000000 -o plain/python -- /usr/bin/python3 -Sc 'sum(range(500000))'

for form in {0..10}; do
	for recording in plain/*; do
		{ printf %b "\\0$(printf %o "$form")" && cat "$recording"; } >"${recording#*/}-$form"
	done
done
rm -r plain
