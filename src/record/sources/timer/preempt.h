/*
 * Stops a thread at a fair instant, however often it makes system calls.
 *
 * A request to stop is a flag, and then an interrupt that takes some microseconds to arrive. A
 * thread that leaves a system call meanwhile sees the flag and stops there, so calls get the time
 * of the code before them. A timer's interrupt has no such gap. So on a CPU where threads make
 * calls, one of ours wakes by a timer just after each tick, and keeps the CPU until the flag is
 * set.
 */
#pragma once

#include "base/table.h"
#include "kernel/ptrace/tracer.h"

/* Valid when all zeros. For the tracer's thread. */
struct preemptors {
	struct u64_map by_cpu;
};

void preemptors_deinit(struct preemptors *set);

/* A stop on that CPU has come in a system call, which may be by the fault above. */
void preemptors_suspect(struct preemptors *set, i32 cpu, u64 now);
/* At the end of each tick. */
void preemptors_book(struct preemptors *set, u64 next_tick);
/* A thread that has just run is found waiting for that CPU, which ours may have taken too soon. */
void preemptors_note_waiter(struct preemptors *set, i32 cpu, u64 tick);

enum preemption {
	PREEMPTED,	   /* the stop is on its way */
	PREEMPTION_MISSED, /* by chance, so it is best to wait for the next tick */
	PREEMPTION_UNOFFERED,
};

/*
 * For a thread that runs on another CPU, at the tick that was due at `tick`. One that `may_sleep`
 * before it is preempted is looked at once more, and missed if it has.
 */
enum preemption preemptors_stop(struct preemptors *set, struct tracee *tracee, bool may_sleep,
				u64 tick, u64 next_tick);
/* For a thread that slept at the look: stops it if the preemption finds it running after all. */
bool preemptors_stop_riser(struct preemptors *set, struct tracee *tracee, u64 tick, u64 next_tick);
