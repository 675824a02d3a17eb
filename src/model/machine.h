/*
 * The recorded machine over time: its tasks, their address spaces and the modules mapped there.
 *
 * One thread applies records in time order, and stamps each sample with its task and its address
 * space. What a stamp points to never changes and lasts until machine_collect(), so any thread may
 * follow it later, without locks, while more records are applied.
 */
#pragma once

#include "model/module.h"
#include "model/space.h"
#include "perfdata/records/record.h"

/* A thread under one of its names. */
struct task {
	i32 pid, tid;
	const char *comm; /* equal names are the same pointer */
	u32 number;	  /* from 0, as they appear */
	u32 namesake;	  /* the number of the first task with this name */
};

struct stamp {
	const struct task *task;
	const struct space *user, *kernel;
};

/* A thread's latest state. */
struct thread {
	const struct task *task;
	struct process *process;
	i32 parent_tid; /* of the thread that started it; -1 when unknown */
	bool named;	/* by a record */
	bool exited;
	bool lingering; /* private: it had exited by the last collection */
};

struct machine;

struct machine_options {
	const struct recording *recording; /* must outlive the machine */
	struct finder *finder;		   /* likewise */
	bool live;			   /* the records come from processes that are running */
	u64 recorded_at;		   /* nanoseconds since the epoch, or 0 */
	const struct notes *notes;
};

MUST_USE struct error *machine_create(const struct machine_options *options,
				      struct machine **machine);
void machine_destroy(struct machine *machine);
DEFINE_DESTROY(machine)

/* Takes in a record of any type, and passes over those that change nothing here. */
MUST_USE struct error *machine_apply(struct machine *machine, const struct record *record);
/* Takes in the build-ids and attachments that a stream has brought since the last call. */
MUST_USE struct error *machine_refresh(struct machine *machine);

/* The clock of a live machine's records. */
int machine_clock(const struct machine *machine);

/* Whether naming a kernel address would wait for the running kernel. Any thread may ask. */
bool machine_awaits_kernel_names(const struct machine *machine);
/* Sleeps for as long as it would, which leaves the caller's CPU to the thread that loads them. */
void machine_await_kernel_names(struct machine *machine);

/* A space of the virtual machine that a process runs. Any thread may ask. */
const struct space *machine_guest_space(struct machine *machine, i32 pid, bool kernel);

/* The thread as it is now. One that no record has named is made up. False without memory. */
MUST_USE bool machine_stamp(struct machine *machine, i32 pid, i32 tid, struct stamp *stamp);

/*
 * For runs without an end. This lets go of the binaries that no running process maps. Once enough
 * has gathered, it frees the threads that have exited, their names, the modules that nothing maps,
 * and the versions of address spaces that are past. Those that stay may get other numbers.
 *
 * No stamp may be in use, and whatever points into the machine is stale once the count of
 * collections has changed. After a failure the machine can only be destroyed.
 */
MUST_USE struct error *machine_collect(struct machine *machine);
u64 machine_collections(const struct machine *machine);

/* These lists are for the applying thread, or for any once the records have ended. */
size_t machine_module_count(const struct machine *machine);
struct module *machine_module(const struct machine *machine, size_t number);
size_t machine_task_count(const struct machine *machine);
/* NULL for a number that is free. */
const struct task *machine_task(const struct machine *machine, size_t number);
/* The latest thread with each id. */
size_t machine_thread_count(const struct machine *machine);
const struct thread *machine_thread(const struct machine *machine, size_t number);
/* NULL for an id that has not been seen. */
const struct thread *machine_find_thread(const struct machine *machine, i32 tid);
/* A process's address space as it is now. It may change with the next record. */
const struct space *machine_space(const struct machine *machine, i32 pid);
const struct space *thread_space(const struct thread *thread);
/* The path of a cgroup, or NULL. */
const char *machine_cgroup(const struct machine *machine, u64 id);
