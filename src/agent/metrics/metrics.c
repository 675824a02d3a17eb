#include "agent/metrics/metrics.h"

#include "base/clock.h"
#include "kernel/proc.h"
#include "output/metrics/exposition.h"

#define COUNTER(name, help) ((struct metric){"perch_agent_" name "_total", "counter", help})
#define GAUGE(name, help) ((struct metric){"perch_agent_" name, "gauge", help})

static double seconds(u64 ns)
{
	return (double)ns / NS_PER_SECOND;
}

/* These have the names that every Prometheus client gives them. */
static void add_cost(struct buffer *out)
{
	u64 resident = proc_resident_size(getpid());

	metric_add(out,
		   (struct metric){"process_cpu_seconds_total", "counter",
				   "CPU time of the agent, in user and kernel mode."},
		   seconds(clock_ns(CLOCK_PROCESS_CPUTIME_ID)));
	if (resident)
		metric_add(out,
			   (struct metric){"process_resident_memory_bytes", "gauge",
					   "Resident memory of the agent."},
			   (double)resident);
}

/* One value of a metric. Either label is left out if its value is NULL. */
static void add_line(struct buffer *out, struct metric metric, const char *destination,
		     const char *cause, double value)
{
	buffer_add_text(out, metric.name);
	if (destination)
		metric_add_label(out, "{destination", destination);
	if (cause)
		metric_add_label(out, destination ? ",cause" : "{cause", cause);
	buffer_add_char(out, '}');
	metric_add_value(out, value);
}

static void add_sampling(struct buffer *out, const struct agent_statistics *agent)
{
	struct metric lost = COUNTER("lost_samples", "Samples that did not reach the store.");

	metric_add(out, COUNTER("samples", "Samples that were taken."), (double)agent->samples);
	metric_add(out, COUNTER("truncated_samples", "Samples whose stacks are cut."),
		   (double)agent->truncated_samples);
	metric_describe(out, lost);
	add_line(out, lost, NULL, "overload", (double)agent->lost_samples);
	add_line(out, lost, NULL, "disk", (double)agent->unstored_samples);
}

static void add_store(struct buffer *out, const struct agent_statistics *agent)
{
	struct metric dropped = COUNTER("dropped_intervals", "Intervals that left the store.");

	metric_add(out, COUNTER("intervals", "Intervals that were closed."),
		   (double)agent->intervals);
	metric_add(out, GAUGE("last_interval_timestamp_seconds", "When the latest interval ended."),
		   seconds(agent->last_end));
	metric_add(out, GAUGE("store_bytes", "Size of the store."), (double)agent->store_bytes);
	metric_describe(out, dropped);
	add_line(out, dropped, NULL, "age", (double)agent->dropped_for_age);
	add_line(out, dropped, NULL, "size", (double)agent->dropped_for_size);
	add_line(out, dropped, NULL, "full_disk", (double)agent->dropped_for_full_disk);
}

/* A metric with `value` for each `push`. */
#define ADD_FOR_PUSHES(metric, value)                                                    \
	do {                                                                             \
		metric_describe(out, metric);                                            \
		for (const struct push_statistics *push = first; push < end; push++)     \
			add_line(out, metric, push->destination, NULL, (double)(value)); \
	} while (0)

static void add_deliveries(struct buffer *out, const struct push_statistics *first,
			   const struct push_statistics *end)
{
	static const char *const causes[PUSH_OUTCOMES] = {[PUSH_REJECTED] = "rejected",
							  [PUSH_TOO_OLD] = "too_old",
							  [PUSH_DROPPED] = "dropped"};
	struct metric lost = COUNTER("push_lost_intervals",
				     "Intervals of which all or some will never reach the server.");

	ADD_FOR_PUSHES(COUNTER("push_intervals", "Intervals that the server took whole."),
		       push->intervals[PUSH_SENT]);
	metric_describe(out, lost);
	for (const struct push_statistics *push = first; push < end; push++)
		for (enum push_outcome outcome = PUSH_REJECTED; outcome < PUSH_OUTCOMES; outcome++)
			add_line(out, lost, push->destination, causes[outcome],
				 (double)push->intervals[outcome]);
	ADD_FOR_PUSHES(COUNTER("push_rejected_profiles", "Profiles that were rejected for good."),
		       push->rejected_profiles);
	ADD_FOR_PUSHES(COUNTER("push_requests", "Requests that were made."), push->requests);
	ADD_FOR_PUSHES(COUNTER("push_bytes", "Size of their bodies."), push->bytes);
	ADD_FOR_PUSHES(COUNTER("push_failures", "Attempts that had to be made again."),
		       push->failures);
}

static void add_backlog(struct buffer *out, u64 last_number, const struct push_statistics *first,
			const struct push_statistics *end)
{
	u64 now = clock_ns(CLOCK_REALTIME);

	ADD_FOR_PUSHES(GAUGE("push_backlog_intervals", "Closed intervals that wait to be sent."),
		       last_number - MIN(push->position, last_number));
	ADD_FOR_PUSHES(GAUGE("push_backlog_seconds", "How long the first of them has waited."),
		       seconds(now - MIN(push->owed_since ?: now, now)));
	ADD_FOR_PUSHES(GAUGE("push_last_success_timestamp_seconds",
			     "When the server last took a request, or 0."),
		       seconds(push->last_success));
}

void agent_print_metrics(struct buffer *out, const struct agent_statistics *agent,
			 const struct push_statistics *pushes, size_t push_count)
{
	add_cost(out);
	add_sampling(out, agent);
	add_store(out, agent);
	if (!push_count)
		return;
	add_deliveries(out, pushes, pushes + push_count);
	add_backlog(out, agent->last_number, pushes, pushes + push_count);
}
