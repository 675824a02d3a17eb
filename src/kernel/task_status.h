/* What /proc/TID/status says about a thread's ids, signals and rights. */
#pragma once

#include "base/base.h"

struct thread_status {
	i32 own_id; /* in its innermost namespace */
	i32 tracer; /* 0 for none */
	bool has_exited;
	u64 ignored, caught, blocked; /* see signal_bit() */
	bool shows_signals;	      /* gVisor does not */
	u32 real_user;
	u32 user, group;  /* the effective ones */
	u64 capabilities; /* the permitted ones */
	u64 sleeps;	  /* how often it has left a CPU of its own accord */
	bool no_new_privileges;
};

/* False for a thread that is gone. What the kernel does not show is zero. */
bool thread_status_read(i32 tid, struct thread_status *status);

/* A thread's id in its innermost namespace, or 0 for one that has exited. */
i32 thread_own_id(i32 tid);

static inline u64 signal_bit(int signal)
{
	return UINT64_C(1) << (signal - 1);
}
