#include "record/sources/perf/oversampler.h"

#include <signal.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/events/open.h"
#include "kernel/task_status.h"

/* Oversampling starts when exits cost 2.5% of the samples, and ends below half of that. */
#define SAMPLES_PER_EXIT_TO_START 20
#define SAMPLES_PER_EXIT_TO_END 40
#define RECENT_SAMPLES 256
#define RECENT_EXITS 64

#define DENSE_SAMPLES_PER_LIFE 3
#define MOST_DENSE_SAMPLES_PER_EXIT 40 /* the spawner's own included: this bounds the cost */
/*
 * Of the mean period, which varies down to 0.7 of it. A sample may take 25 microseconds in a
 * virtual machine, and the kernel skips a tick that falls due meanwhile without a trace.
 */
#define SHORTEST_PERIOD_NS (45 * NS_PER_US)
#define TICKS_PER_STRETCHED 16 /* a round with fewer had too short a period */
#define FIRST_PERIOD_NS (50 * NS_PER_US)
#define LEAST_RING_NS (4 * NS_PER_MS) /* of dense samples, that a ring must hold */

#define EXITS_OF_A_SPAWNER 4
#define CYCLES_PER_NS 3 /* this only sets the rate, since each sample states its period */

struct spawner {
	u16 serial; /* 0 in a free slot */
	u32 living; /* the thread, and the tasks that inherited from it */
	u64 since;
	/*
	 * An event that is not inherited. Without one, the kernel swaps the events of parent and
	 * child when it switches between them, and ours would die with the child.
	 */
	int anchor;
	VEC(int) fds;
};

/* A living task. It lies in the value of a map entry. */
struct __attribute__((may_alias)) relative {
	i32 parent;
	u16 spawner; /* the serial of the one whose dense event it has, or had */
	u16 exits;   /* of descendants that had no dense event */
};

struct oversampler {
	const struct plan *plan;
	struct channels *channels;
	const struct account *account;
	const struct planned_event *first; /* of those that it serves */
	u64 units_per_ns, period_ns, shortest_ns;
	u64 backoff_ns; /* adds to the shortest period while the kernel skips ticks */
	u32 copy_size;
	bool enabled, needed, missed_births;

	struct u64_map relatives;
	bool has_candidates;
	struct spawner spawners[MOST_SPAWNERS];
	u16 last_serial;

	struct {
		u64 samples, exits;
		u64 dense_exits, dense_ns; /* of the tasks that had a dense event */
	} recent;
	struct {
		i32 pid;
		bool has_triggers;
	} asked;  /* last, in this round */
	u8 phase; /* of the period's variation */
};

static bool measures_time(const struct planned_event *planned)
{
	const struct perf_event_attr *attr = &planned->event.attr;
	bool cycles =
		attr->type == PERF_TYPE_HARDWARE && (u32)attr->config == PERF_COUNT_HW_CPU_CYCLES;

	return (cycles || attr_is_clock(attr)) && planned->opened && attr->inherit &&
	       attr->sample_period && !planned->everywhere && !planned->own_rings;
}

/* A hybrid machine may have one event for each kind of core. */
static bool serves(const struct oversampler *oversampler, const struct planned_event *planned)
{
	const struct event_spec *first = &oversampler->first->spec;

	return planned == oversampler->first ||
	       (first->family && planned->spec.family && planned->spec.item == first->item);
}

static struct channel *channel_on(const struct oversampler *oversampler, size_t cpu_position)
{
	return channel_for(oversampler->channels, oversampler->plan, oversampler->first,
			   cpu_position);
}

static void find_limits(struct oversampler *oversampler)
{
	const struct perf_event_attr *attr = &oversampler->first->event.attr;
	u64 ring_size = oversampler->account->items[ACCOUNT_RING_SIZE];
	i64 most_hz = 0;

	oversampler->copy_size = (u32)MIN(MAX(ring_size / 256, 8 * KIB), 32 * KIB);
	oversampler->shortest_ns =
		MAX(SHORTEST_PERIOD_NS,
		    LEAST_RING_NS * (MIN(attr->sample_stack_user, oversampler->copy_size) + KIB) /
			    ring_size);
	/* The kernel would pause an event that goes beyond this. */
	if (read_number("/proc/sys/kernel/perf_event_max_sample_rate", &most_hz) && most_hz > 0)
		oversampler->shortest_ns =
			MAX(oversampler->shortest_ns, 2 * NS_PER_SECOND / (u64)most_hz);
}

struct error *oversampler_create(const struct plan *plan, struct channels *channels,
				 const struct account *account, struct oversampler **oversampler)
{
	const struct planned_event *first = NULL;

	vec_for_each (planned, &plan->events)
		if (!first && measures_time(*planned))
			first = *planned;
	/* Events on CPUs and cgroups run on from one task to the next. */
	if (!first || target_is_wide(&plan->options->target))
		return NULL;

	const struct perf_event_attr *attr = &first->event.attr;
	u64 units_per_ns = attr_is_clock(attr) ? 1 : CYCLES_PER_NS;
	TRY_ALLOC(*oversampler = calloc(1, sizeof **oversampler));
	**oversampler = (struct oversampler){
		plan,
		channels,
		account,
		first,
		units_per_ns,
		attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period / units_per_ns};
	return NULL;
}

static void close_spawner(struct spawner *spawner)
{
	if (!spawner->serial)
		return;
	vec_for_each (fd, &spawner->fds)
		close(*fd);
	vec_deinit(&spawner->fds);
	close_pointee(&spawner->anchor);
	spawner->serial = 0;
}

void oversampler_enable(struct oversampler *oversampler, bool on)
{
	oversampler->enabled = on;
	for (size_t i = 0; !on && i < MOST_SPAWNERS; i++)
		close_spawner(&oversampler->spawners[i]);
}

void oversampler_note_gap(struct oversampler *oversampler)
{
	oversampler->missed_births = true;
}

void oversampler_destroy(struct oversampler *oversampler)
{
	oversampler_enable(oversampler, false);
	u64_map_deinit(&oversampler->relatives);
	free(oversampler);
}

static struct relative *relative_in(struct map_entry *entry)
{
	_Static_assert(sizeof(struct relative) <= sizeof entry->value, "it must fit");
	return entry ? (struct relative *)&entry->value : NULL;
}

/* The serial 0 finds a free slot. */
static struct spawner *find_spawner(struct oversampler *oversampler, u16 serial)
{
	for (size_t i = 0; i < MOST_SPAWNERS; i++)
		if (oversampler->spawners[i].serial == serial)
			return &oversampler->spawners[i];
	return NULL;
}

static struct spawner *spawner_of(struct oversampler *oversampler, const struct relative *task)
{
	return task->spawner ? find_spawner(oversampler, task->spawner) : NULL;
}

static struct error *note_birth(struct oversampler *oversampler, const struct task_record *fork)
{
	struct u64_map *relatives = &oversampler->relatives;

	/* If its own birth was lost, the parent may have a dense event, and must not get a second.
	 */
	if (u64_map_find(relatives, (u32)fork->tid) ||
	    (!u64_map_find(relatives, (u32)fork->parent_tid) && oversampler->last_serial &&
	     oversampler->missed_births))
		return NULL;

	const struct relative *parent = relative_in(u64_map_put(relatives, (u32)fork->parent_tid));
	TRY_ALLOC(parent);

	struct spawner *spawner = spawner_of(oversampler, parent);
	struct relative *child = relative_in(u64_map_put(relatives, (u32)fork->tid));
	TRY_ALLOC(child);
	child->parent = fork->parent_tid;
	if (spawner && fork->time >= spawner->since) {
		child->spawner = spawner->serial;
		spawner->living++;
	}
	return NULL;
}

/* Each thread of an interpreter that we stop has a trigger, whose first period is a random one. */
static bool threads_have_triggers(struct oversampler *oversampler, i32 pid)
{
	struct thread_status status;

	if (oversampler->asked.pid != pid) {
		oversampler->asked.pid = pid;
		oversampler->asked.has_triggers = thread_status_read(pid, &status) &&
						  status.tracer &&
						  tgkill(getpid(), status.tracer, 0) == 0;
	}
	return oversampler->asked.has_triggers;
}

static void count_exit(struct oversampler *oversampler, const struct relative *task, bool dense)
{
	struct relative *parent =
		relative_in(u64_map_find(&oversampler->relatives, (u32)task->parent));

	oversampler->recent.exits++;
	oversampler->recent.dense_exits += dense;
	/* A spawner that exits was found late, and the next of its kind should inherit instead. */
	if (parent && !spawner_of(oversampler, parent) && (!dense || task->exits)) {
		parent->exits = (u16)MIN(parent->exits + task->exits + 1, EXITS_OF_A_SPAWNER);
		oversampler->has_candidates |= parent->exits == EXITS_OF_A_SPAWNER;
	}
}

static void note_exit(struct oversampler *oversampler, const struct task_record *exit)
{
	const struct relative *task =
		relative_in(u64_map_find(&oversampler->relatives, (u32)exit->tid));

	if (!task)
		return;

	struct spawner *spawner = spawner_of(oversampler, task);
	if (spawner)
		spawner->living--;
	if (exit->tid == exit->pid || task->exits || !threads_have_triggers(oversampler, exit->pid))
		count_exit(oversampler, task, spawner);
	u64_map_remove(&oversampler->relatives, (u32)exit->tid);
}

static struct error *note_record(struct oversampler *oversampler, const struct record *record)
{
	u32 type = record_type(record);
	struct task_record task;

	if (type == PERF_RECORD_SAMPLE)
		oversampler->recent.samples +=
			serves(oversampler, oversampler->plan->events.items[record->event]);
	else if (type == PERF_RECORD_EXIT && decode_task(record, &task))
		note_exit(oversampler, &task);
	else if (type == PERF_RECORD_FORK && decode_task(record, &task))
		return note_birth(oversampler, &task);
	return NULL;
}

static bool is_needed(const struct oversampler *oversampler)
{
	u64 samples = oversampler->recent.samples, exits = oversampler->recent.exits;

	if (oversampler->needed)
		return samples < SAMPLES_PER_EXIT_TO_END * exits;
	return exits >= TELLING_EXITS && samples < SAMPLES_PER_EXIT_TO_START * exits;
}

/* In what the event counts. It goes round from 0.7 to 1.4 times the ideal one. */
static u64 next_dense_period(struct oversampler *oversampler)
{
	const u8 golden_step = 159; /* of 256, which spreads any run of phases evenly */
	__auto_type recent = &oversampler->recent;
	u64 life = recent->dense_exits ? recent->dense_ns / recent->dense_exits
				       : DENSE_SAMPLES_PER_LIFE * FIRST_PERIOD_NS;
	u64 affordable = recent->samples * oversampler->period_ns / recent->exits /
			 MOST_DENSE_SAMPLES_PER_EXIT;
	/* Skipped ticks cost less than a first tick that comes after the exit. */
	u64 unskipped = MIN(oversampler->shortest_ns + oversampler->backoff_ns, life * 3 / 5);
	u64 least = MAX(MAX(affordable, unskipped), oversampler->shortest_ns);
	u64 ns = MIN(MAX(life / DENSE_SAMPLES_PER_LIFE, least), oversampler->period_ns / 3);

	oversampler->phase += golden_step;
	return ns * (256 + oversampler->phase) / 366 * oversampler->units_per_ns;
}

static struct error *add_thinners(struct oversampler *oversampler)
{
	const struct plan *plan = oversampler->plan;

	for (size_t i = 0; i < plan->cpus.count; i++) {
		struct channel *channel = channel_on(oversampler, i);

		vec_for_each (planned, &plan->events) {
			if (channel->thinner || !channel->ring.control ||
			    !serves(oversampler, *planned) ||
			    !event_runs_on(plan, *planned, channel))
				continue;

			struct thinner *thinner =
				thinner_create(&(*planned)->event,
					       oversampler->period_ns * oversampler->units_per_ns,
					       oversampler->copy_size);
			TRY_ALLOC(thinner);
			channel->thinner = thinner;
		}
	}
	return NULL;
}

static bool open_dense_event(struct spawner *spawner, size_t slot, struct channel *channel, i32 tid,
			     u64 period)
{
	struct thinner *thinner = channel->thinner;
	struct perf_event_attr attr = thinner->dense.attr;
	u64 id;

	attr.sample_period = period;

	AUTO_CLOSE int fd = event_open_exactly(&attr, TARGET_TASK(tid, channel->cpu), -1);
	if (fd < 0 || (u64)fd + SPARE_DESCRIPTORS > descriptor_limit() ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &id))
		return false;
	thinner->ids[slot] = id;

	AUTO_DESTROY(error) struct error *error = ring_connect(&channel->ring, fd);
	if (error || !vec_push(&spawner->fds, fd))
		return false;
	take_fd(&fd);
	return true;
}

/* It may well fail, as when the thread has just exited. The account shows what that costs. */
static bool open_spawner(struct oversampler *oversampler, struct spawner *spawner, i32 tid,
			 u64 period)
{
	struct perf_event_attr anchor = {.type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .disabled = 1,
					 .exclude_kernel = 1,
					 .exclude_hv = 1};

	oversampler->last_serial = oversampler->last_serial % UINT16_MAX + 1;
	*spawner = (struct spawner){oversampler->last_serial, 1,
				    clock_ns(record_clock(oversampler->plan->options)),
				    event_open_exactly(&anchor, TARGET_TASK(tid, -1), -1)};

	bool opened = spawner->anchor >= 0;
	for (size_t i = 0; opened && i < oversampler->plan->cpus.count; i++)
		if (channel_on(oversampler, i)->thinner)
			opened =
				open_dense_event(spawner, (size_t)(spawner - oversampler->spawners),
						 channel_on(oversampler, i), tid, period);
	if (!opened)
		close_spawner(spawner);
	vec_for_each (fd, &spawner->fds)
		ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
	return opened;
}

static struct error *open_candidates(struct oversampler *oversampler, u64 period)
{
	TRY(add_thinners(oversampler));
	oversampler->has_candidates = false;
	vec_for_each (entry, &oversampler->relatives.entries) {
		struct relative *task = relative_in(entry);

		if (task->exits < EXITS_OF_A_SPAWNER)
			continue;
		task->exits--; /* another try takes another exit */

		struct spawner *slot = find_spawner(oversampler, 0);
		if (slot && !spawner_of(oversampler, task) &&
		    open_spawner(oversampler, slot, (i32)entry->key, period))
			task->spawner = slot->serial;
	}
	return NULL;
}

/* A task keeps the period that it was born with. */
static struct error *oversample(struct oversampler *oversampler)
{
	u64 period = next_dense_period(oversampler);

	for (size_t i = 0; i < MOST_SPAWNERS; i++)
		vec_for_each (fd, &oversampler->spawners[i].fds)
			ioctl(*fd, PERF_EVENT_IOC_PERIOD, &period);
	return oversampler->has_candidates ? open_candidates(oversampler, period) : NULL;
}

/*
 * A task that exits during skipped ticks loses all its time since its last sample. So the period
 * rises fast after a round with many of them, by half at most, and sinks slowly otherwise.
 */
static void back_off(struct oversampler *oversampler, u64 ticks, u64 stretched)
{
	u64 shortest = oversampler->shortest_ns, *backoff = &oversampler->backoff_ns;

	if (ticks < TICKS_PER_STRETCHED * stretched)
		*backoff = MIN(*backoff + shortest / 8, shortest / 2);
	else if (ticks)
		*backoff -= MIN(*backoff, shortest / 64);
}

static void take_dense_counts(struct oversampler *oversampler)
{
	u64 ticks = 0, stretched = 0;

	vec_for_each (channel, &oversampler->channels->all) {
		struct thinner *thinner = channel->thinner;

		if (!thinner)
			continue;
		oversampler->recent.dense_ns +=
			atomic_exchange(&thinner->counted, 0) / oversampler->units_per_ns;
		ticks += atomic_exchange(&thinner->ticks, 0);
		stretched += atomic_exchange(&thinner->stretched, 0);
	}
	back_off(oversampler, ticks, stretched);
}

static void fade(struct oversampler *oversampler)
{
	__auto_type recent = &oversampler->recent;

	while (recent->samples > RECENT_SAMPLES || recent->exits > RECENT_EXITS) {
		recent->samples /= 2;
		recent->exits /= 2;
		recent->dense_exits /= 2;
		recent->dense_ns /= 2;
	}
}

struct error *oversampler_review(struct oversampler *oversampler,
				 const struct queued_record *records, size_t count)
{
	oversampler->asked.pid = 0;
	for (size_t i = 0; i < count; i++)
		if (!records[i].dropped)
			TRY(note_record(oversampler, &records[i].record));
	take_dense_counts(oversampler);
	oversampler->needed = is_needed(oversampler);
	if (oversampler->needed && !oversampler->shortest_ns)
		find_limits(oversampler);

	bool active = oversampler->needed && oversampler->enabled &&
		      2 * oversampler->shortest_ns < oversampler->period_ns;
	if (active)
		TRY(oversample(oversampler));
	/* Last, so that a slot's ids stay until the next round has emptied the rings. */
	for (size_t i = 0; i < MOST_SPAWNERS; i++)
		if (!active || !oversampler->spawners[i].living)
			close_spawner(&oversampler->spawners[i]);
	fade(oversampler);
	return NULL;
}
