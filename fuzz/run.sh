#!/usr/bin/env bash
# Builds the libFuzzer targets under sanitizers, and runs each for some CPU time, one on each core.
#
# A target's corpus is kept in build/fuzzing/corpus/NAME. It starts from regressions/NAME, and from
# what seeds/NAME.sh writes into the current folder. Its log and findings go in build/fuzzing/runs/NAME.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
export ROOT=$PWD UBSAN_OPTIONS=print_stacktrace=1
# The sanitizer counts towards the limit of 512 MB: the freed memory that it holds back, and each distinct
# stack of an allocation, which is junk past a caller without frame pointers. A target that is run
# by hand on a finding gives whole stacks.
export ASAN_OPTIONS=quarantine_size_mb=16:malloc_context_size=2
folder=$ROOT/build/fuzzing

seconds=1800 names=() options=()
for word in "$@"; do
	if [[ $word =~ ^[0-9]+$ ]]; then
		seconds=$word
	elif [[ $word == -*=* ]]; then
		options+=("$word")
	elif [[ -f fuzz/$word.c ]]; then
		names+=("$word")
	else
		echo "usage: ./dev fuzz [CPU SECONDS] [NAMES] [LIBFUZZER OPTIONS], where the names are among:" >&2
		basename -s .c fuzz/*.c >&2
		exit 2
	fi
done
((${#names[@]})) || mapfile -t names < <(basename -s .c fuzz/*.c)

seed() {
	local seeds=$folder/seeds/$1 corpus=$folder/corpus/$1
	[[ ! -d $corpus ]] || return 0
	rm -rf "$seeds" && mkdir -p "$seeds" "$folder/corpus"
	env -C "$seeds" bash "$ROOT/fuzz/seeds/$1.sh"
	mv "$seeds" "$corpus"
	[[ ! -d fuzz/regressions/$1 ]] || cp "fuzz/regressions/$1"/* "$corpus"
}

# Prints the target's row of the summary. libFuzzer knows only the wall clock, and ends at SIGUSR1.
fuzz() {
	local run=$folder/runs/$1 used=0 result=passed fields pid
	rm -rf "$run" && mkdir -p "$run"
	# The entropic schedule would take nine tenths of the larger targets' time.
	HOME=$run env -C "$run" -u DEBUGINFOD_URLS "$folder/fuzz/$1" -timeout=10 -rss_limit_mb=512 -print_final_stats=1 \
		-entropic=0 "${options[@]}" "$folder/corpus/$1" &>"$run/log" &
	pid=$!
	while read -ra fields 2>/dev/null <"/proc/$pid/stat"; do
		used=$(((fields[13] + fields[14]) / $(getconf CLK_TCK)))
		((used < seconds)) || kill -USR1 "$pid" 2>/dev/null || true
		sleep 1
	done
	wait "$pid" || result="FAILED: see ${run#"$ROOT"/}"
	row "$1" "$used" "$(awk '/executed_units/ { print $2 }' "$run/log")" \
		"$(awk '$3 == "cov:" { edges = $4 } END { print edges }' "$run/log")" "$result"
}

row() {
	printf '%-18s %11s %12s %7s  %s\n' "$@"
}

fuzz_all() {
	row target 'CPU seconds' executions edges result
	for name in "${names[@]}"; do
		(($(jobs -rp | wc -l) < $(nproc))) || wait -n
		fuzz "$name" &
	done
	wait
}

flags="-fsanitize=fuzzer-no-link -fno-sanitize-recover=all '-fsanitize-coverage-ignorelist=$ROOT/fuzz/unguided.txt'"
flags+=" -Qunused-arguments -Wno-option-ignored" # the allocation library is built without sanitizers
[[ -f $folder/build.ninja ]] || CC=clang CXX=clang++ meson setup "$folder" -Dtests=true -Doptimization=1 -Db_lundef=false \
	-Db_sanitize=address,undefined -Dc_args="$flags" -Dcpp_args="$flags" >/dev/null
ninja --quiet -C "$folder" "${names[@]/#/fuzz/}"
for name in "${names[@]}"; do
	seed "$name"
done
fuzz_all | tee "$folder/summary"
(($(grep -c 'passed$' "$folder/summary") == ${#names[@]}))
