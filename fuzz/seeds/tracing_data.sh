#!/usr/bin/env bash
# One layout under a print format of each kind, each with a sample.
set -euo pipefail

number=0
while read -r format; do
	{
		printf 'name: seed\nID: 1\nformat:\n'
		printf '\tfield:%s;\toffset:%s;\tsize:%s;\tsigned:%s;\n' 'unsigned short common_type' 0 2 0 \
			'int n' 8 4 1 '__data_loc char[] s' 12 4 0 'void * p' 16 8 0 'char c[8]' 24 8 0 \
			'u32 a[4]' 32 16 0 'u8 b' 48 1 0
		printf '\nprint fmt: %s\n\0' "$format"
		printf '\1\0\0\0\7\0\0\0\5\0\0\0\64\0\4\0pointer!name\0\0\0\0sixteen bytes...\3\0\0\0abc\0'
	} >"format-$((number++))"
done <<'END'
"n=%d s=%s p=%p c=%-8s %03lx %c%%", REC->n, __get_str(s), REC->p, REC->c, (unsigned long)(REC->n), REC->b
"%s %s", __print_hex(__get_dynamic_array(s), __get_dynamic_array_len(s)), __print_dynamic_array(s, 1)
"%s %s", __print_flags(REC->n & ~3, "|", { 1 << 2, "A" }, { 8, "B" }), REC->n > 4 ? "big" : "small"
"%s %u", __print_symbolic(REC->b, { (0x1 | 2) * 3 / 2, "X" }, { -1, ((void *)0) }), REC->a[2] % 7
"%s %s", __print_array(REC->a, 4, 4), __print_hex_str(REC->c, REC->b)
"%pS %pI4 %pI6c %pM %pU %pISpc %.*s", REC->p, REC->a, REC->a, REC->c, REC->a, REC->a, REC->n, __get_str(s)
"%s %*pbl %d", __get_bitmask(s), REC->n, __get_cpumask(s), !REC->n == 'x'
"%8phC %pUl %pi4h %pmR %12pb %-9.3s", REC->c, REC->a, &REC->n, (u8 *)REC->a, REC->a, REC->p ? (char *)REC->p : NULL
"%ld %u %f", (long long)-REC->n >> 1 ^ *(s16 *)REC->c, (bool)REC->b <= sizeof(REC->a) || true, jiffies - (gfp_t)1UL
END
printf '\027\010\104tracing0.6\0\0\10\0\20\0\0a\0\0\0\0\0\0\0\0\0b\0\0\0\0\0\0\0\0\0' >whole
printf '\1\0\0\0\5\0\0\0\0\0\0\0ID: 1\0\0\0\0\0\0\0\0\14\0\0\0000x1 : "text"' >>whole
