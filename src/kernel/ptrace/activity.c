#include "kernel/ptrace/activity.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>

#include "kernel/events/open.h"
#include "kernel/task_stat.h"
#include "kernel/task_status.h"

#define SCHED_SIZE (4 * KIB)
#define STATUS_SIZE (16 * KIB)

#define LONG_REST_NS (20 * NS_PER_MS)

bool task_file_read(struct task_file *file, i32 tid, const char *name, char *text, size_t size)
{
	AUTO_CLOSE int fd = -1;
	char path[64];

	if (!file->fd) {
		/* Without "task", the kernel would sum up all the threads of the process. */
		snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);
		fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd > 0 && (u64)fd < descriptor_limit() / 2)
			file->fd = take_fd(&fd);
	}

	ssize_t length = pread(file->fd ?: fd, text, size - 1, 0);
	text[MAX(length, 0)] = '\0';
	return length > 0;
}

void task_file_close(struct task_file *file)
{
	if (file->fd)
		close(file->fd);
	file->fd = 0;
}

void activity_close(struct activity *activity)
{
	task_file_close(&activity->schedstat);
	task_file_close(&activity->stat);
	task_file_close(&activity->status);
	task_file_close(&activity->sched);
}

/* A kernel that keeps no such counts may still have the file, with zeros. */
static bool read_schedstat(struct activity *activity, struct run_counts *counts)
{
	char text[80];

	if (!task_file_read(&activity->schedstat, activity->tid, "schedstat", text, sizeof text))
		return false;
	*counts = (struct run_counts){proc_field(text, "", 0, 10), proc_field(text, "", 2, 10)};
	return counts->arrivals;
}

/* Keeps the thread's name. */
static bool read_stat(struct activity *activity, struct task_stat *stat)
{
	char text[TASK_STAT_SIZE];

	task_file_read(&activity->stat, activity->tid, "stat", text, sizeof text);
	if (!task_stat_parse(text, stat))
		return false;
	memcpy(activity->name, stat->name, sizeof activity->name - 1);
	return true;
}

/* Returns the CPU time, in whole ticks. */
static u64 read_state(struct activity *activity)
{
	struct task_stat stat;

	activity->state = THREAD_ASLEEP;
	if (!read_stat(activity, &stat))
		return activity->counts.run_ns;
	if (stat.state == 'R')
		activity->state = THREAD_READY;
	activity->cpu = stat.cpu;
	activity->kernel_ns = stat.own.kernel_ns;
	return stat.own.cpu_ns;
}

void activity_read_name(struct activity *activity)
{
	read_stat(activity, &(struct task_stat){0});
}

bool activity_is_awake(struct activity *activity)
{
	struct task_stat stat;

	return read_stat(activity, &stat) && stat.state == 'R';
}

bool activity_has_risen(struct activity *activity)
{
	struct run_counts counts;
	struct task_stat stat;

	return read_schedstat(activity, &counts) && counts.arrivals != activity->looked.arrivals &&
	       read_stat(activity, &stat) && stat.state == 'R' && stat.cpu == activity->cpu;
}

u64 activity_stack_start(struct activity *activity)
{
	struct task_stat stat;

	return read_stat(activity, &stat) ? stat.stack_start : 0;
}

static bool same_counts(struct run_counts a, struct run_counts b)
{
	return a.run_ns == b.run_ns && a.arrivals == b.arrivals;
}

static void note_rest(struct activity *activity, u64 now)
{
	struct thread_status status;
	struct run_counts after;

	if (activity->rest_since != activity->changed_at)
		activity->rest_sleeps = 0;
	activity->rest = activity->counts;
	activity->rest_since = activity->changed_at;
	if (!activity->coarse && !activity->rest_sleeps &&
	    now - activity->rest_since >= LONG_REST_NS &&
	    thread_status_read(activity->tid, &status) && read_schedstat(activity, &after) &&
	    same_counts(after, activity->rest))
		activity->rest_sleeps = status.sleeps ?: UINT32_MAX;
}

void activity_count(struct activity *activity, u64 now)
{
	struct run_counts counts = activity->counts;

	/* Where the file is there, its zeros may be only those of a thread that has yet to run. */
	if ((activity->coarse && !activity->schedstat.fd) || !read_schedstat(activity, &counts))
		counts = activity->counts;
	activity->coarse = !counts.arrivals;
	if (activity->coarse)
		counts.run_ns = read_state(activity);
	if (activity->changed_at && same_counts(counts, activity->counts)) {
		note_rest(activity, now);
	} else {
		activity->counts = counts;
		activity->changed_at = now;
	}
	activity->counted_at = now;
}

/* A thread's departures from a CPU. */
struct switches {
	u64 sleeps, preemptions;
	/* When it came onto its CPU, was last charged there, or left it; on that CPU's clock. Or 0.
	 */
	u64 latest;
};

/* What follows the colon on a line of `sched`. */
static const char *sched_field(const char *text, const char *start)
{
	const char *line = strstr(text, start), *colon = line ? strchr(line, ':') : NULL;

	return colon ? colon + 1 : NULL;
}

static bool read_sched(struct task_file *file, i32 tid, struct switches *switches)
{
	char text[SCHED_SIZE], *end;

	task_file_read(file, tid, "sched", text, sizeof text);

	const char *latest = sched_field(text, "\nse.exec_start ");
	const char *sleeps = sched_field(text, "\nnr_voluntary_switches ");
	const char *preemptions = sched_field(text, "\nnr_involuntary_switches ");
	if (!latest || !sleeps || !preemptions)
		return false;

	u64 milliseconds = strtoull(latest, &end, 10);
	*switches = (struct switches){strtoull(sleeps, NULL, 10), strtoull(preemptions, NULL, 10),
				      milliseconds * NS_PER_MS +
					      (*end == '.' ? strtoull(end + 1, NULL, 10) : 0)};
	return true;
}

static bool read_status(struct activity *activity, struct switches *switches)
{
	char text[STATUS_SIZE];

	if (!task_file_read(&activity->status, activity->tid, "status", text, sizeof text) ||
	    !strstr(text, "\nnonvoluntary_ctxt_switches:"))
		return false;
	*switches = (struct switches){proc_field(text, "\nvoluntary_ctxt_switches:", 0, 10),
				      proc_field(text, "\nnonvoluntary_ctxt_switches:", 0, 10)};
	return true;
}

void onlooker_settle(struct onlooker *onlooker)
{
	struct switches own = {0};

	if (onlooker->known)
		return;
	read_sched(&onlooker->sched, gettid(), &own);
	onlooker->arrived = own.latest;
	onlooker->known = true;
}

/* One switch stamps both threads with the same time. Without stamps, any such thread will do. */
static bool was_displaced(const struct switches *switches, struct onlooker *onlooker)
{
	onlooker_settle(onlooker);
	return switches->latest == onlooker->arrived;
}

/*
 * For a thread that wants to run. The departures come last in `status`, so they are fresh when the
 * thread is stopped. Else the end of a short turn would be sampled for what follows it. A thread on
 * our own CPU stands still and waits for us, so it gets one read, of the file that has its stamp
 * too.
 */
static bool is_on_cpu(struct activity *activity, struct onlooker *onlooker)
{
	bool is_here = activity->cpu == sched_getcpu();
	struct switches switches;
	struct run_counts counts;

	if (activity->coarse ||
	    !((is_here && read_sched(&activity->sched, activity->tid, &switches)) ||
	      read_status(activity, &switches)) ||
	    !read_schedstat(activity, &counts))
		return true;

	u64 departures = switches.sleeps + switches.preemptions;
	/* The second test holds even on a kernel that miscounts arrivals. */
	bool running = counts.arrivals > departures || (departures == activity->departures &&
							counts.run_ns > activity->run_ns_then);
	activity->displaced = is_here && !running &&
			      switches.preemptions != activity->preemptions &&
			      was_displaced(&switches, onlooker);
	activity->departures = departures;
	activity->run_ns_then = counts.run_ns;
	activity->preemptions = switches.preemptions;
	return running || activity->displaced;
}

bool activity_look(struct activity *activity, struct onlooker *onlooker, u64 now)
{
	activity_count(activity, now);

	bool ran = !same_counts(activity->counts, activity->looked);
	activity->looked = activity->counts;
	/* One that waited for a CPU and has not come onto any still waits. */
	if (!activity->coarse && !ran && activity->state == THREAD_READY &&
	    activity->counts.arrivals == activity->departures)
		return false;
	if (!activity->coarse && (ran || activity->state != THREAD_ASLEEP))
		read_state(activity);
	if (activity->state == THREAD_READY && is_on_cpu(activity, onlooker))
		activity->state = THREAD_RUNNING;
	return ran;
}

/* It may have been preempted on its way to the stop, which is itself a sleep. */
static bool has_slept_once_more(const struct activity *activity)
{
	struct thread_status status;

	return activity->rest_sleeps && thread_status_read(activity->tid, &status) &&
	       status.sleeps - 1 == activity->rest_sleeps;
}

u64 activity_slept_since(struct activity *activity, u64 now)
{
	struct run_counts counts;

	if (!activity->rest_since || !read_schedstat(activity, &counts) ||
	    (counts.arrivals - activity->rest.arrivals > 1 && !has_slept_once_more(activity)))
		return now;
	/* Between two ticks the counts of a running thread stand still as well. */
	return MIN(activity->rest_since + counts.run_ns - activity->rest.run_ns, now);
}
