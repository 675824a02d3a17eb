#!/bin/sh
# One value of each kind.
printf '0x7fff' >number
printf '1.5G' >size
printf '250.5ms' >duration
printf '9,0,2-5' >list
printf '%s' "100 * (\$1 - 2.5) / (\$3 + \$0)" >formula
printf '10%%/2,0%%-10%%' >shares
printf '1.5,2 3,' >moments
printf 'overhead,comm,sym,label:a,sched_switch.next_pid' >columns
printf 'trace:+srcline,-period' >fields
printf 'ax,sp,r8' >registers
printf '\n\5\10\2\22\1x' >answer
printf 'X-Key: Bearer secret\n' >credentials
printf 'enable cycles\nping\n' >commands
