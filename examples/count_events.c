/*
 * Counts a process or a cgroup for a moment, with libperch.
 *
 *	cc count_events.c $(pkg-config --cflags --libs perch) -o count_events
 *	./count_events 4242
 *	./count_events system.slice
 */
#include <inttypes.h>
#include <perch/counters.h>
#include <stdio.h>
#include <stdlib.h>

#define QUARTER_SECOND_NS 250000000

static void print_counts(const struct perch_counts *counts)
{
	const struct perch_target *target = perch_counts_target(counts, 0);

	printf("over %.3f s\n", (double)target->duration_ns / 1e9);
	if (target->error)
		printf("but %s\n", perch_error_message(target->error));
	for (size_t i = 0; i < perch_counts_events(counts); i++) {
		const struct perch_value *value = perch_counts_value(counts, 0, i);

		if (value->state == PERCH_COUNTED)
			printf("%-14s %" PRIu64 "\n", value->event, value->scaled);
		else
			printf("%-14s %s\n", value->event,
			       value->state == PERCH_NOT_COUNTED ? "not counted" : "not available");
	}
}

int main(int argc, char **argv)
{
	struct perch_count_options options = {
		.size = sizeof options,
		.events = "task-clock,page-faults,{cycles,instructions}",
	};
	const struct perch_counts *counts;
	struct perch_count *count;

	if (argc != 2) {
		fprintf(stderr, "usage: %s PID|CGROUP\n", argv[0]);
		return 2;
	}
	const char *name = argv[1];
	pid_t pid = (pid_t)strtol(name, NULL, 10);
	if (pid > 0) {
		options.pids = &pid;
		options.pid_count = 1;
	} else {
		options.cgroups = &name;
		options.cgroup_count = 1;
	}

	struct perch_error *error = perch_count_start(&options, QUARTER_SECOND_NS, &count);
	/* An event loop would poll perch_count_fd(count) here. */
	if (!error)
		error = perch_count_wait(count, -1, &counts);
	if (error)
		fprintf(stderr, "%s\n", perch_error_message(error));
	else
		print_counts(counts);

	int status = error ? 1 : 0;
	perch_error_free(error);
	perch_count_free(count);
	return status;
}
