/* What /proc/PID/stat says of a thread, or of a whole process. */
#pragma once

#include "kernel/proc.h"

#define TASK_STAT_SIZE 1024

/* The kernel gives the times in hundredths of a second. */
struct task_usage {
	u64 cpu_ns;
	u64 kernel_ns; /* a part of that */
	u64 minor_faults, major_faults;
};

struct task_stat {
	i32 id, parent;
	char name[THREAD_NAME_SIZE];
	char state;  /* as ps shows it; a process has its first thread's */
	bool forked; /* and has not called exec since */
	i32 cpu;     /* where it ran last */
	u64 threads;
	u64 start_ns;	 /* since the boot */
	u64 stack_start; /* of the first thread; 0 when hidden */
	struct task_usage own;
	struct task_usage reaped; /* by the children that it has waited for */
};

/* Both are false for a task that is gone, and then leave `stat` alone. */
bool task_stat_parse(const char *text, struct task_stat *stat);
bool task_stat_read(i32 id, bool whole_process, struct task_stat *stat);

typedef VEC(struct task_stat) process_table;

/* Appends all processes that have not ended. */
MUST_USE struct error *process_table_read(process_table *table);
