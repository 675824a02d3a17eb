#include "record/sources/perf/reattach.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "kernel/events/open.h"
#include "kernel/peek.h"
#include "kernel/ptrace/activity.h"
#include "kernel/task_status.h"
#include "model/stamp.h"

#define FIRST_PATIENCE 48
#define MOST_PATIENCE 2048
/* A busy task has run a hundred times as long as it takes to open the events. */
#define BUSY_NS_PER_EVENT (2 * NS_PER_MS)
#define MOST_EVENTS 8192
#define LONGEST_TRY_NS (500 * NS_PER_MS)
/*
 * A task that switches this often keeps no step. It would also be slowed, since the kernel switches
 * fastest between tasks that inherited the same events.
 */
#define SWITCHES_PER_PERIOD 8
#define SWITCHES_OF_A_STOP 1

struct new_clock {
	int fd;
	u64 id;
	struct channel *channel;
};

/* It lies in the value of a map entry. */
struct __attribute__((may_alias)) living_task {
	u32 inherited_samples;
	u16 own_samples;
	/* It may be in a fork() that began before its new events were opened. */
	bool may_be_forking;
};

static struct living_task *task_in(struct map_entry *entry)
{
	_Static_assert(sizeof(struct living_task) <= sizeof entry->value, "it must fit");
	return entry ? (struct living_task *)&entry->value : NULL;
}

static struct planned_event *clock_of(const struct reattach *reattach)
{
	return reattach->plan->events.items[0];
}

static u64 time_now(const struct reattach *reattach)
{
	return clock_ns(record_clock(reattach->plan->options));
}

/* A group would fall apart, and records of switches would come twice. */
static bool is_replaceable(const struct plan *plan)
{
	const struct perf_event_attr *attr = &plan_event(plan, 0)->attr;

	return attr->inherit && plan->tracker.event.attr.inherit && !attr->context_switch &&
	       !target_is_wide(&plan->options->target) &&
	       (plan->events.count == 1 || plan_event(plan, 1)->leader);
}

struct error *reattach_init(struct reattach *reattach, struct plan *plan, struct channels *channels,
			    i32 command_pid)
{
	if (!is_replaceable(plan))
		return NULL;
	*reattach = (struct reattach){
		plan, channels, .period = NS_PER_SECOND / plan_event(plan, 0)->attr.sample_freq,
		.patience = FIRST_PATIENCE};
	if (target_is_launched(&plan->options->target))
		TRY_ALLOC(u64_map_put(&reattach->tasks, (u32)command_pid));
	vec_for_each (tid, &plan->tids)
		TRY_ALLOC(u64_map_put(&reattach->tasks, (u32)*tid));
	return NULL;
}

static void give_up_try(struct reattach *reattach)
{
	vec_for_each (clock, &reattach->clocks)
		close(clock->fd);
	vec_deinit(&reattach->clocks);
}

void reattach_deinit(struct reattach *reattach)
{
	give_up_try(reattach);
	u64_map_deinit(&reattach->tasks);
	reattach->plan = NULL;
}

static size_t events_needed(const struct reattach *reattach)
{
	return reattach->tasks.entries.count * reattach->plan->cpus.count;
}

static void note_sample(struct reattach *reattach, const struct record *sample, bool inherited)
{
	i32 pid, tid;

	sample_thread(sample, &clock_of(reattach)->event, &pid, &tid);

	struct living_task *task = task_in(u64_map_find(&reattach->tasks, (u32)tid));
	if (!task)
		return;
	if (sample->time > reattach->opened_at && !in_kernel_mode(record_misc(sample)))
		task->may_be_forking = false;
	task->inherited_samples += inherited;
	/* Looking at a task takes a read of /proc, so that comes at ever longer intervals. */
	if (!inherited && !reattach->counted && ++task->own_samples >= reattach->patience &&
	    __builtin_popcount(task->own_samples) == 1)
		reattach->busy_on_its_own = tid;
	if (task->inherited_samples >= reattach->patience &&
	    task->inherited_samples * reattach->period >=
		    events_needed(reattach) * BUSY_NS_PER_EVENT) {
		task->inherited_samples = 0;
		reattach->busy = tid;
	}
}

/* A later thread that calls exec takes over the id of the first, and no record frees its own. */
static struct error *note_exec(struct reattach *reattach, i32 tid)
{
	struct u64_map *tasks = &reattach->tasks;

	if (u64_map_find(tasks, (u32)tid))
		return NULL;
	give_up_try(reattach);
	for (size_t i = tasks->entries.count; i--;)
		if (!peek_state((i32)tasks->entries.items[i].key))
			u64_map_remove(tasks, tasks->entries.items[i].key);
	TRY_ALLOC(u64_map_put(tasks, (u32)tid));
	return NULL;
}

struct error *reattach_note(struct reattach *reattach, const struct record *record, bool inherited)
{
	u32 type = record_type(record);
	struct task_record task;
	struct comm_record comm;

	if (!reattach->plan)
		return NULL;
	reattach->latest_record = record->time;
	if (type == PERF_RECORD_SAMPLE && record->event == 0) {
		note_sample(reattach, record, inherited);
	} else if (type == PERF_RECORD_EXIT && decode_task(record, &task)) {
		u64_map_remove(&reattach->tasks, (u32)task.tid);
	} else if (type == PERF_RECORD_FORK && decode_task(record, &task)) {
		give_up_try(reattach);
		TRY_ALLOC(u64_map_put(&reattach->tasks, (u32)task.tid));
	} else if (type == PERF_RECORD_COMM && decode_comm(record, &comm) && comm.exec) {
		TRY(note_exec(reattach, comm.tid));
	}
	return NULL;
}

static u64 switches_per_period(const struct reattach *reattach, i32 tid)
{
	AUTO(activity_close) struct activity activity = {tid};

	activity_count(&activity, monotonic_ns());
	return activity.counts.arrivals * reattach->period / MAX(activity.counts.run_ns, 1);
}

/*
 * An interpreter that is stopped at its samples has an event of its own already, its trigger. Of
 * two clocks on a thread, the later can lose microseconds at each switch: let it be this one.
 */
static bool gains_by_new_clock(const struct reattach *reattach, i32 tid, bool inherited)
{
	u64 switches = switches_per_period(reattach, tid);
	struct thread_status status;

	if (inherited && switches < SWITCHES_PER_PERIOD)
		return true;
	return switches > SWITCHES_OF_A_STOP && thread_status_read(tid, &status) && status.tracer;
}

/* True also for a task that has ended. */
static bool open_clock(struct reattach *reattach, i32 tid, struct channel *channel)
{
	struct perf_event_attr attr = clock_of(reattach)->event.attr;
	u64 id;

	attr.disabled = attr.enable_on_exec = 0;

	AUTO_CLOSE int fd = event_open_exactly(&attr, TARGET_TASK(tid, channel->cpu), -1);
	if (fd < 0)
		return fd == -ESRCH;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
	    !vec_push(&reattach->clocks, (struct new_clock){fd, id, channel}))
		return false;
	/* The other half is for the files and threads that a long run may come to need. */
	return (u64)take_fd(&fd) + SPARE_DESCRIPTORS < descriptor_limit() / 2;
}

static bool open_clocks(struct reattach *reattach)
{
	const struct plan *plan = reattach->plan;

	vec_for_each (entry, &reattach->tasks.entries) {
		*task_in(entry) = (struct living_task){.may_be_forking = true};
		for (size_t i = 0; i < plan->cpus.count; i++) {
			struct channel *channel =
				channel_for(reattach->channels, plan, clock_of(reattach), i);

			if (event_runs_on(plan, clock_of(reattach), channel) &&
			    !open_clock(reattach, (i32)entry->key, channel))
				return false;
		}
	}
	return true;
}

/* Says whether any task was in doubt. One that is found asleep has finished any fork(). */
static bool look_for_forks(struct reattach *reattach)
{
	bool any = false;

	vec_for_each (entry, &reattach->tasks.entries) {
		struct living_task *task = task_in(entry);

		if (task->may_be_forking) {
			char state = peek_state((i32)entry->key);

			task->may_be_forking = state == 'R' || state == 'D';
			any = true;
		}
	}
	if (any)
		reattach->looked_at = time_now(reattach);
	return any;
}

static void begin_try(struct reattach *reattach)
{
	reattach->patience = MIN(2 * reattach->patience, MOST_PATIENCE);
	if (!open_clocks(reattach)) {
		give_up_try(reattach);
		return;
	}
	reattach->old_count = planned_event_read(clock_of(reattach), 0);
	reattach->opened_at = time_now(reattach);
	look_for_forks(reattach);
}

static struct error *replace_clocks(struct reattach *reattach)
{
	struct planned_event *planned = clock_of(reattach);
	bool counts_losses = planned->event.attr.read_format & PERF_FORMAT_LOST;

	TRY(channels_retire_counters(reattach->channels, planned));
	vec_for_each (clock, &reattach->clocks) {
		TRY(ring_connect(&clock->channel->ring, clock->fd));
		TRY_ALLOC(!counts_losses || vec_push(&clock->channel->counters, clock->fd));
	}
	planned_event_close(planned);
	planned->event.ids.count = 0;
	TRY_ALLOC(vec_reserve(&planned->fds, reattach->clocks.count) &&
		  vec_reserve(&planned->event.ids, reattach->clocks.count));
	vec_for_each (clock, &reattach->clocks) {
		planned->fds.items[planned->fds.count++] = clock->fd;
		planned->event.ids.items[planned->event.ids.count++] = clock->id;
	}
	vec_deinit(&reattach->clocks);
	reattach->counted += reattach->old_count;
	vec_for_each (entry, &reattach->tasks.entries)
		task_in(entry)->inherited_samples = 0;
	return NULL;
}

struct error *reattach_review(struct reattach *reattach, bool *replaced)
{
	bool inherited = reattach->busy;
	i32 busy = reattach->busy ?: reattach->busy_on_its_own;

	reattach->busy = reattach->busy_on_its_own = 0;
	*replaced = false;
	if (!reattach->plan)
		return NULL;
	if (!reattach_is_trying(reattach)) {
		if (busy && events_needed(reattach) <= MOST_EVENTS &&
		    gains_by_new_clock(reattach, busy, inherited))
			begin_try(reattach);
	} else if (clock_of(reattach)->paused ||
		   time_now(reattach) > reattach->opened_at + LONGEST_TRY_NS) {
		give_up_try(reattach);
	} else if (!look_for_forks(reattach) && reattach->latest_record > reattach->looked_at) {
		*replaced = true;
		return replace_clocks(reattach);
	}
	return NULL;
}
