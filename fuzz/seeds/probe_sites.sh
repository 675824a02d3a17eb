#!/usr/bin/env bash
# A binary with static probes, whose operands are in memory or in registers.
set -euo pipefail
for level in 0 2; do
	gcc -O$level -w -pthread -Wl,-z,noseparate-code "$ROOT/tests/programs/probed.c" -o probed-$level
done

# One with variables, before each kind of definition.
gcc -O1 -g -shared -nostdlib -Wl,-z,noseparate-code,-z,max-page-size=16 -xc - -o shop <<'END'
struct order { struct { int id; } parts[3]; unsigned urgent : 1; const char *name; };
static volatile long total;
static inline void add(long price) { total += price; }
int sell(struct order *order, long price)
{
	volatile int twice = 2 * price;
	add(twice);
	return order->urgent;
}
END
number=0
# shellcheck disable=SC2016 # the dollars belong to the definitions
for definition in 'sell id=order->parts[2].id order->urgent order->name:string total' 'sell:3 twice $vars' \
	'sell%return $retval' 'add price' 'shop:sold=s*l+4 $params $arg1'; do
	{ cat shop && printf %s "$definition"; } >"defined-$((number++))"
done
rm shop
