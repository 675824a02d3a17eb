/*
 * Traces threads with ptrace, so that they can be stopped for a moment without noticing.
 *
 * The tracer follows threads and children, passes signals on, keeps job control, and repeats the
 * system calls that it interrupts (repeat.h). It gives way to set-user-id programs and to those
 * that use ptrace themselves (program.h).
 *
 * ptrace binds a tracee to one thread, so the tracer has its own, on which all of a client's hooks
 * run. When that thread ends, in order or by SIGKILL, the kernel lets every tracee run on. A stop
 * is never taken from the kernel before it is answered, so that a signal survives this too.
 */
#pragma once

#include <signal.h>

#include "base/notes.h"
#include "kernel/ptrace/activity.h"
#include "kernel/ptrace/call_watch.h"
#include "kernel/ptrace/repeat.h"
#include "kernel/workload.h"

#define NEVER_AGAIN UINT64_MAX
/* For F_SETSIG, on a descriptor whose owner is the tracer's thread. */
#define TRACER_PROMPT SIGRTMIN

struct tracer;

struct traced_process {
	i32 pid, parent; /* the parent is 0 unless its fork was seen */
	void *data;	 /* the client's */
	unsigned thread_count;

	/* The tracer's own. */
	struct call_watch watch;
	bool leaving; /* its threads are let go at their next stops */
};

struct tracee {
	i32 tid;
	struct traced_process *process;
	struct activity activity;
	void *data; /* the client's */

	/* The tracer's own. */
	bool stop_wanted, interrupted;
	bool found_awake; /* when it was interrupted */
	bool listening;	  /* job control has stopped it, */
	bool paused;	  /* or had, and it is yet to get SIGCONT */
	u64 privileged;	  /* its stack pointer at an exec that must be done again; else 0 */
	struct repeat repeat;
	u64 deadline; /* of the wait that it repeats */
	i32 awaited;  /* a process that must be let go before this thread goes on, */
	u64 patience; /* or until when */
};

/* Why a thread is first seen. */
enum tracee_origin {
	TRACEE_ATTACHED,
	TRACEE_BORN,	/* it is stopped, and has run none of its own code */
	TRACEE_RENAMED, /* by exec, it has taken its process's id */
};

/* Every hook but `begin` and `end` may be NULL. After an error, all tracees are let go. */
struct tracer_client {
	/* `parent` is the process that forked a new one, if that is traced; else NULL. */
	struct error *(*begin)(struct tracer_client *client, struct tracee *tracee,
			       enum tracee_origin origin, const struct traced_process *parent);
	/* The thread is stopped before its new program's first step. */
	struct error *(*exec)(struct tracer_client *client, struct tracee *tracee);
	/* Whether a signal is the client's own. It then counts as a stop that was asked for. */
	bool (*owns_signal)(struct tracer_client *client, struct tracee *tracee,
			    const siginfo_t *signal);
	/* The stop that was asked for. The thread waits for this to return. */
	struct error *(*stopped)(struct tracer_client *client, struct tracee *tracee,
				 const struct thread_registers *registers);
	/* Right after that, with the thread running again. */
	struct error *(*resumed)(struct tracer_client *client, struct tracee *tracee);
	/* It has ended, and /proc still shows it; or it is let go. The last frees its process. */
	void (*end)(struct tracer_client *client, struct tracee *tracee, bool ended);
	/* A process is let go, so that it works as it should. */
	void (*gives_way)(struct tracer_client *client, i32 pid, const char *reason);
	/* A descriptor has sent TRACER_PROMPT to the tracer's thread. */
	void (*prompted)(struct tracer_client *client, int fd);
	/*
	 * Called at `*next`, on the monotonic clock, and after each tracer_run(). It sets `*next`.
	 */
	struct error *(*tick)(struct tracer_client *client, u64 now, u64 *next);
};

struct tracer_options {
	struct tracer_client *client;
	bool follow_threads, follow_forks, follow_vforks;
	struct workload *command; /* which the tracer must not reap; may be NULL */
	int wake_fd;		  /* an eventfd, signalled when it fails or has no tracee left */
	const struct notes *notes;
	bool thrifty; /* it wakes less often, and knows less exactly when a timed wait began */
};

/*
 * Call this first, on the main thread and once the command is forked. The kernel tells of stops
 * with SIGCHLD, which any thread that does not block it would drop.
 */
void tracer_reserve_signal(void);

MUST_USE struct error *tracer_create(const struct tracer_options *options, struct tracer **tracer);
/* Lets all tracees go, without stopping or waking them. */
void tracer_destroy(struct tracer *tracer);
DEFINE_DESTROY(tracer)

/* For any other thread. */

typedef struct error *tracer_task(struct tracer *tracer, void *context);

/* Runs a task on the tracer's thread, and waits for it. Does nothing once that has failed. */
MUST_USE struct error *tracer_run(struct tracer *tracer, tracer_task *task, void *context);
/* The error that ended the tracer, once. */
MUST_USE struct error *tracer_check(struct tracer *tracer);
bool tracer_is_idle(const struct tracer *tracer);

/* For hooks and tasks. */

/* These neither stop nor wake a thread. One that is traced already is passed over. */
MUST_USE struct error *tracer_attach_thread(struct tracer *tracer, i32 pid, i32 tid);
MUST_USE struct error *tracer_attach_process(struct tracer *tracer, i32 pid);

/* They are in no order, which changes when one ends. */
size_t tracer_count(const struct tracer *tracer);
struct tracee *tracer_at(const struct tracer *tracer, size_t index);

/* `stopped` follows before the thread runs more of its own code, unless it ends first. */
void tracee_stop(struct tracee *tracee);
/* A stop is on its way from another CPU, and will be here sooner than we could sleep and wake. */
void tracer_expect_stop(struct tracer *tracer);
/* Its threads are let go at their next stops. */
void traced_process_leave(struct traced_process *process);
/* The signals that a stopped thread blocks; see signal_bit(). */
u64 tracee_blocked_signals(const struct tracee *tracee);
