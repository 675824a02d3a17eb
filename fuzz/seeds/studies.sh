#!/usr/bin/env bash
# Forged tracepoints of each kind, and recordings of waits, of the heap and of spans.
set -euo pipefail

PYTHONPATH=$ROOT/tests /usr/bin/python3 -B -c '
import forge_kernel
from test_guests import exits
from test_kernel_memory import FUNCTIONS, workload
from test_kernel_tools import switches

workload(dict.fromkeys(FUNCTIONS, forge_kernel.TEXT + 16)).save("allocations")
exits().save("exits")
switches((0, 7), (1, 9), (0, 0)).save("switches")
forge_kernel.system_calls("reader").save("calls")'

"$ROOT/build/perch" record -q -F 99 --off-cpu -o waits -- sh -c 'sleep 0.01 | cat'
"$ROOT/build/perch" record -q --heap=4096 -o heap -- sort /dev/null

gcc -O2 -I"$ROOT/include" -xc - -xnone "$ROOT/build/src/trace/libperch-trace.a" -o marked <<'END'
#include <perch/trace.h>
int main(void)
{
	PERCH_SPAN(server, request, PERCH_STR(peer, "a"));
	PERCH_SPAN(server, query, PERCH_U64(key, 7));
	PERCH_MARK(server, miss, PERCH_U64(key, 7));
}
END
"$ROOT/build/perch" record -q -F 99 --markers 'server/*' -o spans -- ./marked
rm marked
