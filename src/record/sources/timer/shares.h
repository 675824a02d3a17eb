/*
 * Decides what a sample weighs.
 *
 * A thread that is found on a CPU at a tick gets one period, which is fair to every part of its
 * code. To weigh it by the time used since the last sample would not be: code that comes late in a
 * short burst would be charged for the code before it. The thread's CPU clock only corrects a
 * drift, as when ticks come late. What a thread is owed at its end goes to the next of its name, so
 * that threads which live for less than a period get their share between them.
 */
#pragma once

#include "base/table.h"
#include "kernel/ptrace/activity.h"

/* Set `period`, and leave the rest zero. */
struct shares {
	u64 period;
	struct u64_map bequests; /* nanoseconds, signed, by the hash of a name */
};

void shares_deinit(struct shares *shares);

struct share {
	u64 paid;	    /* how much of the thread's CPU time is accounted for */
	u64 paid_for_calls; /* and of its time in the kernel, or 0 at first */
	u64 fairly_seen;    /* its CPU time when a fair tick last found it */
	struct rhythm {
		u64 run_ns, turns, sleeps; /* not counting our stops */
	} measured_from;
	bool is_lively; /* it sleeps or wakes others often */
	bool is_brief;	/* it runs for only a few milliseconds between sleeps */
	bool starves;	/* so many of its stops come in system calls that few give a sample */
	bool heir;	/* it has had what was left under its present name */
};

/*
 * Whether a running thread is at a fair place to sample. On a busy CPU a tick may have to wait
 * until the scheduler next runs, which a lively thread brings about itself, as it sleeps or wakes
 * another.
 */
bool share_is_fair(const struct shares *shares, struct share *share,
		   const struct activity *activity, u64 lateness_ns);
/*
 * For a thread that is found running: the nanoseconds that its sample stands for, or 0 for none.
 * `unseen_ns` is the time that the ticks since the previous look at it stand for.
 */
u64 share_claim(struct shares *shares, struct share *share, const struct activity *activity,
		u64 unseen_ns);
/*
 * For a sample that turns out to be in a system call. Calls draw too many of the stops for which
 * the thread was not `preempted` (see preempt.h). This keeps those within the time that the kernel
 * has counted as its own.
 */
bool share_covers_call(const struct shares *shares, struct share *share,
		       const struct activity *activity, u64 weight, bool preempted);
/* A brief thread is best stopped at once: a delay leaves the code after its wake-ups unseen. */
static inline bool share_wants_preemption(const struct share *share)
{
	return !share->is_brief || share->starves;
}

/* For a sample that is given up. Later ones make up for it. */
void share_refund(struct share *share, u64 weight);

void share_bequeath(struct shares *shares, const struct share *share,
		    const struct activity *activity);
