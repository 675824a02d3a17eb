#!/bin/sh
printf 'cycles:upp,L1-dcache-load-misses,r1a8:k,duration_time' >names
printf 'pair{cs:k, faults}:uDS,{instructions}' >groups
printf "software/config=1,period=9,name='a,b',no-inherit/u,msr/tsc/,cs/call-graph=fp/" >terms
printf 'mem:0x1000/8:w:u,uprobe:/bin/a:f,usdt:a:b:c:k,sched:sched_w*,skl::L2_RQSTS:MISS' >others
