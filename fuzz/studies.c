/*
 * Gives a hostile recording to what pairs its events and reads their fields: system calls,
 * switches, the kernel's allocations, guests' exits, spans, the critical path and the heap.
 */

#include "analyze/aggregate/aggregate.h"
#include "analyze/stages/views.h"
#include "analyze/studies/delays.h"
#include "analyze/studies/kernel/allocations.h"
#include "analyze/studies/kernel/exits.h"
#include "analyze/studies/kernel/switches.h"
#include "analyze/studies/span_summary.h"
#include "analyze/studies/steps.h"
#include "harness.h"
#include "output/report/steps.h"
#include "output/syscalls/trace.h"

static struct error *trace_calls(struct scan *scan, int fd)
{
	return trace_write(scan, &(struct trace_options){.with_summary = true, .with_errors = true},
			   fd);
}

static struct error *measure_delays(struct scan *scan, int fd)
{
	AUTO_VEC thread_delays_list threads = {0};

	return delays_measure(scan, NULL, &threads);
}

static struct error *check_switch(void *context, const struct cpu_switch *turn)
{
	if (turn->cpu >= MOST_CPUS)
		abort();
	return NULL;
}

static struct error *follow_switches(struct scan *scan, int fd)
{
	return switches_follow(scan, check_switch, NULL);
}

static struct error *measure_allocations(struct scan *scan, int fd)
{
	AUTO(kernel_allocations_deinit) struct kernel_allocations allocations = {0};
	struct allocations_request request = {true, true, .by_caller = true, .by_address = true};

	return kernel_allocations_measure(scan, &request, &allocations);
}

static struct error *measure_exits(struct scan *scan, int fd)
{
	AUTO(guest_exits_deinit) struct guest_exits exits = {0};

	return guest_exits_measure(scan, EXITS_BY_REASON, ALL_VCPUS, &exits);
}

static struct error *measure_accesses(struct scan *scan, int fd)
{
	AUTO(guest_exits_deinit) struct guest_exits exits = {0};

	return guest_exits_measure(scan, EXITS_FOR_MMIO, ALL_VCPUS, &exits);
}

static struct error *sum_spans(struct scan *scan, int fd)
{
	AUTO(span_summary_deinit) struct span_summary summary = {0};

	return spans_summarize(scan, &summary);
}

static struct error *list_steps(struct scan *scan, int fd)
{
	AUTO(profile_deinit) struct profile profile = {0};

	TRY(scan_profile(scan, &steps_request, &profile));
	return steps_write(&profile, -1, false, fd);
}

static struct error *make_profile(struct scan *scan, int fd)
{
	AUTO(profile_deinit) struct profile profile = {0};

	return scan_profile(scan, &(struct profile_request){0}, &profile);
}

static const struct study {
	struct error *(*run)(struct scan *scan, int fd);
	const char *view; /* NULL for the usual one */
	bool latency;
} studies[] = {
	{trace_calls},
	{measure_delays},
	{follow_switches},
	{measure_allocations},
	{measure_exits},
	{measure_accesses},
	{sum_spans},
	{list_steps, "critical"},
	{make_profile, "peak"},
	{make_profile, .latency = true},
};

static struct error *run_study(const struct study *study, const char *path)
{
	AUTO_DESTROY(scan) struct scan *scan = NULL;
	struct analysis_options options = {path, .jobs = 1, .latency = study->latency,
					   .finder = NO_FILES,
					   .view = study->view ? view_named(study->view) : NULL};

	TRY(scan_open(&options, &scan));
	return study->run(scan, nowhere());
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(memory_file_close) struct memory_file file = memory_file_of(data, size);

	for (size_t i = 0; i < ARRAY_SIZE(studies); i++)
		error_destroy(run_study(&studies[i], file.path));
	return 0;
}
