/*
 * Counts without perf events, from what the kernel accounts to each process anyway: CPU time, page
 * faults and context switches. A process is counted with all its descendants.
 */
#pragma once

#include <sys/resource.h>

#include "count/lookout.h"
#include "count/stat/request.h"
#include "kernel/task_stat.h"

/* All zeros is a closed one. It owns nothing. */
struct accounting {
	const struct stat_request *request;
	const struct measurement *measurement;
	i32 command_pid;
	struct task_usage usage;
	u64 switches;
	bool settled; /* the command has ended, and only then are its switches known */
};

/* Describes the events and one target. False if there is nothing that it could count. */
MUST_USE struct error *accounting_open(struct accounting *accounting,
				       const struct stat_request *request, i32 command_pid,
				       struct measurement *measurement, bool *usable);

/* To wait with. A process's figures go with it, so they are read often. */
struct lookout accounting_lookout(struct accounting *accounting);

/* For a command that has ended by itself: what our children had used before it, and after. */
void accounting_settle(struct accounting *accounting, const struct rusage *before,
		       const struct rusage *after);

MUST_USE struct error *accounting_read(struct accounting *accounting, struct reading_grid *totals);
