#!/usr/bin/env bash
# Each option that takes a value, with one that suits many, and each command with all of its flags.
set -euo pipefail

"$ROOT/build/perch" describe options | awk -F '\t' '
	$3 == "" { next }
	{ command = $1; gsub(/ /, "\n", command) }
	$4 == "" { flags[command] = flags[command] "\n--" $3; next }
	!seen[$3, $4]++ { file = NR; printf "%s\n--%s=1", command, $3 >file; close(file) }
	END { for (command in flags) printf "%s%s", command, flags[command] >"flags-" ++count }'
printf 'record\n-agF99\n--call-graph\ndwarf,8192\n-m\n8M\n-z3\n-e\ncs\n--filter\na==1\n--\nls\n-l' >record
printf 'report\n-g\ngraph,0.5,10,caller,function,period\n-w\n5,9\n--no-child\n-C0-3' >report
printf 'sched\n-i\nfile\nlat\n--sort=max' >subcommand
