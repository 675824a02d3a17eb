#include "analyze/scan/coverage.h"

#include "analyze/scan/events.h"
#include "perfdata/own/off_cpu.h"

/* The kernel accounts for time in ticks, so short runs say little. */
#define LEAST_TELLING_NS (50 * NS_PER_MS)
#define LEAST_TELLING_SHARE 0.1

const struct event *find_running_event(const struct recording *recording)
{
	const struct event *cycles = NULL;

	vec_for_each (event, &recording->events) {
		const struct perf_event_attr *attr = &(*event)->attr;

		if (event_counts_time(*event) && !event_serves_waits(*event))
			return *event;
		if (!cycles && attr->type == PERF_TYPE_HARDWARE &&
		    (u32)attr->config == PERF_COUNT_HW_CPU_CYCLES)
			cycles = *event;
	}
	return cycles;
}

/* Gives a cause as much as it can explain of what is `left`. */
static void explain(struct coverage *time, u64 *left, struct unseen_time cause)
{
	size_t at = time->unseen_count;

	cause.nanoseconds = MIN(cause.nanoseconds, *left);
	if (!cause.nanoseconds)
		return;
	*left -= cause.nanoseconds;
	for (time->unseen_count++; at && time->unseen[at - 1].nanoseconds < cause.nanoseconds; at--)
		time->unseen[at] = time->unseen[at - 1];
	time->unseen[at] = cause;
}

static struct unseen_time left_out_mode(const struct event *event, const u64 *items)
{
	u64 in_kernel = MIN(items[ACCOUNT_USED_KERNEL_NS], items[ACCOUNT_USED_NS]);

	if (items[ACCOUNT_KERNEL_HIDDEN] && event->attr.exclude_kernel)
		return (struct unseen_time){
			"kernel_hidden", "the kernel does not let this user sample it",
			"record as root, or with kernel.perf_event_paranoid at 1", in_kernel};
	if (event->attr.exclude_kernel)
		return (struct unseen_time){"kernel_excluded", "the event leaves out the kernel",
					    "record without :u and --all-user", in_kernel};
	return (struct unseen_time){"user_excluded", "the event leaves out the program's own code",
				    "record without :k and --all-kernel",
				    event->attr.exclude_user ? items[ACCOUNT_USED_NS] - in_kernel
							     : 0};
}

struct coverage coverage_measure(const struct clock_samples *clock, const struct account *account)
{
	const u64 *items = account->items;
	struct coverage time = {.used_ns = items[ACCOUNT_USED_NS]};

	if (!clock->event)
		return time;
	time.clocked = event_counts_time(clock->event);
	time.sampled_ns = time.clocked ? clock->period : 0;

	u64 left = time.used_ns - MIN(time.sampled_ns, time.used_ns);
	u64 lost = items[ACCOUNT_LOST_IN_RING] + items[ACCOUNT_LOST_IN_QUEUE] +
		   items[ACCOUNT_LOST_ELSEWHERE];
	u64 watched = items[ACCOUNT_WATCHED_NS] ?: time.used_ns;

	explain(&time, &left, left_out_mode(clock->event, items));
	/* Cycles do not say how long they took, so only what the kernel measured is known. */
	if (!time.clocked)
		return time;
	explain(&time, &left,
		(struct unseen_time){"samples_lost", "samples were lost",
				     "record with a larger -m or a lower -F",
				     lost * (clock->period / MAX(clock->count, 1))});
	explain(&time, &left,
		(struct unseen_time){
			"unwatched",
			"no event sees a task's switches, the end of its exit, or a CPU outside "
			"the set that it started with",
			"record the whole machine with -a, or a cgroup with -G",
			time.used_ns - MIN(watched, time.used_ns)});
	if (items[ACCOUNT_THROTTLES])
		explain(&time, &left,
			(struct unseen_time){"throttled", "the kernel throttled sampling",
					     THROTTLE_CURE, left});
	explain(&time, &left,
		(struct unseen_time){"between_samples",
				     "tasks ended before their next sample, or switched very "
				     "often, or samples came late",
				     "record with a higher -F, with -a, or on a quieter machine",
				     left});
	return time;
}

u64 coverage_unseen(const struct coverage *time)
{
	u64 sum = 0;

	for (size_t i = 0; i < time->unseen_count; i++)
		sum += time->unseen[i].nanoseconds;
	return sum;
}

bool coverage_falls_short(const struct coverage *time)
{
	u64 unseen = coverage_unseen(time);

	return unseen > LEAST_TELLING_NS &&
	       (double)unseen > LEAST_TELLING_SHARE * (double)time->used_ns;
}
