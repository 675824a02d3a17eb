/* Finds running targets by their ids, their names, their ancestors, or their unit or container. */
#pragma once

#include "kernel/task_stat.h"
#include "record/options.h"

#define CONTAINER_ID_LENGTH 64

/* Where the id lies in the name of a container's cgroup. NULL for any other name. */
const char *container_id_in(const char *folder);

/*
 * Gives the cgroup of the target's unit or container, where perf events may watch it. Otherwise
 * gives NULL, and the target is the processes that are in it now.
 */
MUST_USE struct error *targets_find_cgroup(const struct record_options *options, char **cgroup);

/* Appends the processes that are meant whole. Those that we may not watch get a warning. */
MUST_USE struct error *targets_find_processes(const struct record_options *options,
					      number_list *pids);
/* Appends those of -t. */
MUST_USE struct error *targets_find_threads_processes(const struct record_target *target,
						      number_list *pids);

/* Appends the descendants of `pids` that it lacks. This process and its own are never among them.
 */
MUST_USE struct error *targets_list_descendants(const number_list *pids,
						process_table *descendants);
/* The same, into `pids`, for those that we may watch. */
MUST_USE struct error *targets_add_descendants(number_list *pids, const struct notes *notes);
