/* One run of `perch stat`: opens the counters, starts the command, and reads them until the end. */
#pragma once

#include "count/stat/measurement.h"

/* Whole groups of events, and where they are counted. */
struct stat_scope {
	size_t first_event, event_count;
	const char *cgroup; /* NULL or "" for none, as in struct stat_event */
};

struct stat_request {
	struct event_list *events;
	VEC(struct stat_scope) scopes;

	/* Processes and threads, or else CPUs, or else the command, are what is counted. */
	number_list pids, tids, cpus;
	bool all_threads;     /* each thread of the machine on its own */
	char *const *command; /* or NULL */
	bool command_output_to_stderr;
	bool no_inherit;

	u64 delay_ns, duration_ns, interval_ns; /* 0 for none */
	unsigned interval_limit;
	int stop_fd; /* the run ends when it polls readable */
};

/*
 * The run lasts as long as the command or, without one, the tasks. `status` is that of a command
 * that ended by itself. One that outlasts the run is terminated.
 */
MUST_USE struct error *stat_run(const struct stat_request *request, struct measurement_sink sink,
				int *status);
