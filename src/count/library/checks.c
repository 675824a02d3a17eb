#include "count/library/checks.h"

#include <errno.h>
#include <perch/counters.h>

#include "base/public.h"

struct error *library_parse_events(const char *text, struct event_list *events)
{
	if (!text || !*text)
		return error_with_code(EINVAL, "there is no event to count");

	struct error *error = event_list_parse(events, text, NULL);
	if (error)
		return error_number(error) == ENOMEM ? error : error_coded(error, EINVAL);
	vec_for_each (spec, &events->specs)
		if (spec->tool)
			return error_with_code(EINVAL, "only 'perch stat' can count %s",
					       spec->name);
	return NULL;
}

struct perch_error *perch_events_check(const char *events)
{
	AUTO(event_list_deinit) struct event_list list = {0};

	return error_export(library_parse_events(events, &list));
}

struct perch_error *perch_counting_check(enum perch_scope scope)
{
	struct perch_count_options options = {.size = sizeof options, .events = "task-clock"};
	struct perch_counters *counters;
	const char *root = "/";
	pid_t self = getpid();

	if (scope == PERCH_SCOPE_CGROUPS) {
		options.cgroups = &root;
		options.cgroup_count = 1;
	} else {
		options.pids = &self;
		options.pid_count = 1;
	}
	struct perch_error *error = perch_counters_open(&options, &counters);
	perch_counters_close(counters);
	return error;
}
