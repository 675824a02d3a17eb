#!/usr/bin/env bash
# Small sets of files that are read together.
set -euo pipefail

# files NAME TEXT ...
files() {
	printf '%s\n%b\n\f' "$@"
}

files stat "7 (a) b) R 1 $(seq -s ' ' 5 52)" schedstat '900 20 3' sched 'a (7)\nse.exec_start   :  12.500' status \
	'Name:\ta\nState:\tR\nTgid:\t7\nPPid:\t1\nTracerPid:\t0\nUid:\t0\t5\nNSpid:\t7\t1\nSigCgt:\t04\nvoluntary_ctxt_switches:\t2
nonvoluntary_ctxt_switches:\t1' >thread
files comm 'a\nb' statm '90 20 5 1 0 40 0' syscall '202 0x1 0x80 0x0 0x0 0x0 0x0 0x7ffc10 0x401000' timens_offsets 'monotonic -5 20' \
	maps '7f00-7f80 r-xp 00002000 fd:01 1234   /opt/a b (deleted)\n8000-9000 rw-s 0 00:00 0 ' >process
files cgroup "0::/system.slice/docker-$(printf '%064d' 7).scope" cpu.max '50000 100000' cpuset.cpus.effective 0-63 \
	cgroup.procs '7\n0\n9' >unified
files cgroup '4:cpu,cpuacct:/a/b.service\n3:cpuset:/\n2:perf_event:/c\n1:name=systemd:/d' cpu.cfs_quota_us 90000 \
	cpu.cfs_period_us 100000 cpuset.effective_cpus 0,2 >hierarchies
files kallsyms '0 A percpu\nffffffff81000000 T _stext\nffffffff81000000 T _text' iomem '  01000000-01ffffff : Kernel code' \
	modules 'fs 8192 1 - Live 0xffffffffc0001000 (E)\nnet 16384 0 fs, Live 0xffffffffc0000000' \
	notes '\4\0\0\0\4\0\0\0\3\0\0\0GNU\0abcd' >kernel
files online 0-1 possible 0-1 core_id 3 meminfo 'Node 0 MemTotal: 9 kB\nNode 0 MemFree: 4 kB' cpulist 0-1 block_size_bytes 8000000 \
	cpuinfo 'processor\t: 0\nvendor_id\t: Maker\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: A chip\nstepping\t: 7' >machine
files type 9 cpumask 0 event config:0-7,32-35 mask config1:8-15 named 'event=0x13c,mask=?' named.scale 6.1e-5 named.unit MiB >pmu
files kprobe_events 'r16:probe/read vfs_read+4 size=%dx:u64' \
	uprobe_events 'p:shop/sold /opt/a b:0x0000000000001234 id=+8(%di):u32\np:perch_1/own /bin/sh:0x10' >probes
