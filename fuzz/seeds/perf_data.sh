#!/usr/bin/env bash
# Small recordings in every form and both byte orders.
set -euo pipefail
perch=$ROOT/build/perch

PYTHONPATH=$ROOT/tests /usr/bin/python3 -B -c '
import forge
for order, name in (("<", "little"), (">", "big")):
    recording = forge.assorted(order)
    open(f"{name}-file", "wb").write(recording.file())
    open(f"{name}-stream", "wb").write(recording.stream())
open("deferred", "wb").write(forge.deferring().file())'

"$perch" record -q -F 99 -o recorded -- true
"$perch" record -q -z -o long-frames -- sleep 0.4
"$perch" inject -i little-file -z -o zstd
"$perch" inject -i recorded -z --form pipe -o zstd-stream
"$perch" inject -i little-file --form threads -o folder
for member in folder/data folder/data.0; do
	cat "$member"
	printf '=PART='
done >directory
rm -r folder
if command -v perf >/dev/null; then
	perf record -q -N --no-bpf-event -z -e cpu-clock:u -o perf-zstd true
fi
