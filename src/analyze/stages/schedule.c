#include "analyze/stages/schedule.h"

#include "perfdata/own/off_cpu.h"

/* A switch is not instant: a sample may fall this far on the wrong side of its record. */
#define SLACK_NS (100 * NS_PER_US)

/* Of sched_switch's prev_state. The bit above them only adds that the thread was preempted. */
#define SLEEPING_STATES 0xff
#define DEAD_STATES 0x30

/* The waker of a thread that a timer or a device woke. */
static const struct task interrupt_task = {.comm = "[interrupt]"};

static struct schedule_event classify(const struct tracing *tracing, const struct event *event)
{
	const struct tracepoint *tracepoint = tracing_for_event(tracing, event);
	const struct perf_event_attr *attr = &event->attr;

	if (same_text(event->name, OFF_CPU_WAITING))
		return (struct schedule_event){ROLE_WAITING};
	if (same_text(event->name, OFF_CPU_AGAIN))
		return (struct schedule_event){ROLE_AGAIN};
	if (same_text(event->name, OFF_CPU_LOOK))
		return (struct schedule_event){ROLE_LOOK};
	if (same_text(event->name, OFF_CPU_TASKS))
		return (struct schedule_event){ROLE_PARKED};
	if (same_text(event->name, OFF_CPU_THROTTLED))
		return (struct schedule_event){ROLE_THROTTLED};
	if (same_text(event->name, OFF_CPU_ELSEWHERE))
		return (struct schedule_event){ROLE_ELSEWHERE};
	if (tracepoint_is(tracepoint, "sched", "sched_switch"))
		return (struct schedule_event){
			ROLE_LEAVING,
			tracepoint_field(tracepoint, "prev_pid"),
			tracepoint_field(tracepoint, "prev_state"),
			tracepoint_field(tracepoint, "next_pid"),
		};
	if (tracepoint_is(tracepoint, "sched", "sched_waking") ||
	    tracepoint_is(tracepoint, "sched", "sched_wakeup") ||
	    tracepoint_is(tracepoint, "sched", "sched_wakeup_new"))
		return (struct schedule_event){ROLE_WAKING,
					       .woken = tracepoint_field(tracepoint, "pid")};
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
		return (struct schedule_event){ROLE_LEAVING};
	/*
	 * Other tracepoints may watch the whole machine, or be markers with a clock of their own.
	 */
	return (struct schedule_event){event_is_tracepoint(event) ? ROLE_NONE : ROLE_RUNNING};
}

struct error *schedule_init(struct schedule *schedule, const struct playback *playback,
			    struct schedule_listener *listener)
{
	const struct recording *recording = playback->recording;

	schedule->playback = playback;
	schedule->listener = listener;
	/* The views that need more of damaged tracing data report it. */
	note_shortage(playback->notes, tracing_load(recording, &schedule->tracing));
	schedule->events = arena_calloc(&schedule->arena, recording->events.count + 1,
					sizeof *schedule->events);
	TRY_ALLOC(schedule->events);
	vec_for_each (event, &recording->events) {
		struct schedule_event *known = &schedule->events[(*event)->index];

		*known = classify(&schedule->tracing, *event);
		schedule->has_switch_records |= (*event)->attr.context_switch;
		schedule->has_switches |= (*event)->attr.context_switch || known->leaver;
	}
	return NULL;
}

void schedule_deinit(struct schedule *schedule)
{
	tracing_deinit(&schedule->tracing);
	u64_map_deinit(&schedule->threads);
	u64_map_deinit(&schedule->occupants);
	arena_deinit(&schedule->arena);
}

/* `stamp` is NULL where the record is another thread's. The idle task is left out, as NULL. */
static struct error *find_thread(struct schedule *schedule, i32 tid, const struct stamp *stamp,
				 struct scheduled **found)
{
	*found = NULL;
	if (tid <= 0)
		return NULL;

	struct map_entry *entry = u64_map_put(&schedule->threads, (u32)tid);
	TRY_ALLOC(entry);
	struct scheduled *thread = entry->pointer;
	if (!thread) {
		TRY_ALLOC(thread = arena_calloc(&schedule->arena, 1,
						schedule->listener->thread_size));
		*thread = (struct scheduled){.tid = tid, .cpu = -1};
		TRY_ALLOC(stamp ||
			  machine_stamp(schedule->playback->machine, -1, tid, &thread->stamp));
		entry->pointer = thread;
	}
	if (stamp)
		thread->stamp = *stamp;
	*found = thread;
	return NULL;
}

static struct error *change(struct schedule *schedule, struct scheduled *thread, u64 time,
			    enum spell next)
{
	time = MAX(time, thread->since);
	TRY(schedule->listener->change(schedule->listener, thread, time, next));
	schedule->changes++;
	schedule->running += (next == SPELL_RUNNING) - (thread->spell == SPELL_RUNNING);
	thread->ran = scheduled_run_time(thread, time);
	thread->spell = next;
	thread->since = thread->last_seen = time;
	thread->mended = false;
	thread->woken_at = 0;
	thread->waker = NULL;
	return NULL;
}

static struct error *seen_running(struct schedule *schedule, struct scheduled *thread, u64 time)
{
	bool missed_return = scheduled_waits(thread) && time > thread->since + SLACK_NS;

	thread->mended |= missed_return;
	if (thread->spell == SPELL_NONE || missed_return)
		TRY(change(schedule, thread, time, SPELL_RUNNING));
	schedule->mended += missed_return;
	thread->last_seen = MAX(time, thread->last_seen);
	return NULL;
}

static struct error *left_unseen(struct schedule *schedule, struct scheduled *thread)
{
	schedule->mended++;
	TRY(change(schedule, thread, thread->last_seen, SPELL_PREEMPTED));
	thread->mended = true;
	return NULL;
}

static struct error *comes(struct schedule *schedule, struct scheduled *thread, u64 time, i32 cpu)
{
	if (thread->spell == SPELL_RUNNING && time > thread->last_seen + SLACK_NS)
		TRY(left_unseen(schedule, thread));
	thread->cpu = cpu;
	if (thread->spell == SPELL_RUNNING || thread->spell == SPELL_GONE)
		return NULL;
	return change(schedule, thread, time, SPELL_RUNNING);
}

static struct error *leaves(struct schedule *schedule, struct scheduled *thread, u64 time, i32 cpu,
			    enum spell next)
{
	if (thread->spell != SPELL_NONE && thread->spell != SPELL_RUNNING)
		return NULL;
	thread->cpu = cpu;
	return change(schedule, thread, time, next);
}

static struct error *apply_switch(struct schedule *schedule, const struct item *item)
{
	struct scheduled *thread;

	TRY(find_thread(schedule, item->stamp.task->tid, &item->stamp, &thread));
	if (!thread)
		return NULL;
	if (schedule->events[item->event].role == ROLE_ELSEWHERE)
		return thread->spell != SPELL_NONE
			       ? change(schedule, thread, item->time, SPELL_NONE)
			       : NULL;
	if (item->kind == ITEM_SWITCH_IN)
		return comes(schedule, thread, item->time, item->cpu);
	return leaves(schedule, thread, item->time, item->cpu,
		      item->kind == ITEM_BLOCK ? SPELL_BLOCKED : SPELL_PREEMPTED);
}

/* The thread that last came onto the CPU has left it by now, with a record or without. */
static struct error *hand_over(struct schedule *schedule, i32 cpu, i32 comer)
{
	struct map_entry *occupant = u64_map_put(&schedule->occupants, (u32)cpu);
	TRY_ALLOC(occupant);

	const struct map_entry *entry = u64_map_find(&schedule->threads, occupant->value);
	struct scheduled *thread = entry && entry->key != (u32)comer ? entry->pointer : NULL;

	occupant->value = (u32)comer;
	return thread && thread->spell == SPELL_RUNNING && thread->cpu == cpu && cpu >= 0
		       ? left_unseen(schedule, thread)
		       : NULL;
}

static struct error *apply_switch_tracepoint(struct schedule *schedule,
					     const struct schedule_event *event,
					     const struct item *item, struct bytes raw)
{
	u64 state = field_number(event->leaver_state, raw);
	enum spell next = state & DEAD_STATES	    ? SPELL_GONE
			  : state & SLEEPING_STATES ? SPELL_BLOCKED
						    : SPELL_PREEMPTED;
	i32 comer = (i32)field_number(event->comer, raw);
	struct scheduled *thread;

	TRY(find_thread(schedule, (i32)field_number(event->leaver, raw), NULL, &thread));
	if (thread)
		TRY(leaves(schedule, thread, item->time, item->cpu, next));
	TRY(hand_over(schedule, item->cpu, comer));
	TRY(find_thread(schedule, comer, NULL, &thread));
	return thread ? comes(schedule, thread, item->time, item->cpu) : NULL;
}

/* Where both sched_waking and sched_wakeup are recorded, the first runs in the true waker. */
static struct error *apply_waking(struct schedule *schedule, const struct item *item, i32 tid,
				  struct bytes raw)
{
	struct scheduled *thread;

	if (schedule->has_switch_records && !u64_map_find(&schedule->threads, (u32)tid))
		return NULL;
	TRY(find_thread(schedule, tid, NULL, &thread));
	if (!thread)
		return NULL;
	/* Nobody knows since when it has slept, but its wait for a CPU begins now. */
	if (thread->spell == SPELL_NONE)
		TRY(change(schedule, thread, item->time, SPELL_BLOCKED));
	if (thread->spell != SPELL_RUNNING && !thread->waker) {
		thread->woken_at = MAX(item->time, thread->since);
		thread->waker = tracepoint_in_interrupt(raw) ? &interrupt_task : item->stamp.task;
	}
	return NULL;
}

static struct error *apply_sample(struct schedule *schedule, const struct item *item,
				  struct scheduled **thread)
{
	const struct schedule_event *event = &schedule->events[item->event];
	bool switches = event->leaver && !schedule->has_switch_records;
	struct bytes raw = {0};

	if (event->role == ROLE_NONE || event->role == ROLE_PARKED || event->role == ROLE_THROTTLED)
		return NULL;
	if ((switches || event->woken) && !item_payload(item, schedule->playback, &raw))
		return NULL;
	if (event->role == ROLE_WAKING)
		return apply_waking(schedule, item, (i32)field_number(event->woken, raw), raw);
	TRY(find_thread(schedule, item->stamp.task->tid, &item->stamp, thread));
	if (*thread && event->role != ROLE_WAITING && event->role != ROLE_AGAIN &&
	    event->role != ROLE_LOOK)
		TRY(seen_running(schedule, *thread, item->time));
	return switches ? apply_switch_tracepoint(schedule, event, item, raw) : NULL;
}

static struct error *end_life(struct schedule *schedule, struct scheduled *thread, u64 time)
{
	return thread->spell == SPELL_GONE ? NULL : change(schedule, thread, time, SPELL_GONE);
}

static struct error *apply_birth_or_exit(struct schedule *schedule, const struct item *item)
{
	i32 pid = item->subject.pid, tid = item->subject.tid;
	struct scheduled *thread;

	if (item->kind == ITEM_EXIT && !u64_map_find(&schedule->threads, (u32)tid))
		return NULL;
	TRY(find_thread(schedule, tid, NULL, &thread));
	if (!thread)
		return NULL;
	TRY(end_life(schedule, thread, item->time));
	if (item->kind == ITEM_EXIT)
		return NULL;
	TRY_ALLOC(machine_stamp(schedule->playback->machine, pid, tid, &thread->stamp));
	return change(schedule, thread, item->time, SPELL_STARTING);
}

/* When any thread but the first calls exec, the first exits and the caller takes over its id. */
static struct error *apply_exec(struct schedule *schedule, const struct item *item)
{
	const struct task *task = item->stamp.task;
	struct scheduled *thread;

	TRY(find_thread(schedule, task->tid, &item->stamp, &thread));
	if (!thread || thread->spell != SPELL_GONE)
		return thread ? seen_running(schedule, thread, item->time) : NULL;
	vec_for_each (entry, &schedule->threads.entries) {
		struct scheduled *other = entry->pointer;
		if (other->stamp.task->pid == task->pid)
			TRY(end_life(schedule, other, item->time));
	}
	return change(schedule, thread, item->time, SPELL_RUNNING);
}

/* Each wait that is under way becomes two. */
static struct error *split_waits(struct schedule *schedule, u64 time)
{
	vec_for_each (entry, &schedule->threads.entries) {
		struct scheduled *thread = entry->pointer;

		if (scheduled_waits(thread))
			TRY(change(schedule, thread, time, thread->spell));
	}
	return NULL;
}

struct error *schedule_apply(struct schedule *schedule, const struct item *item,
			     struct scheduled **thread)
{
	*thread = NULL;
	if (!item->time || item->time == UINT64_MAX)
		return NULL;
	schedule->first_time = schedule->first_time ?: item->time;
	schedule->last_time = MAX(schedule->last_time, item->time);
	switch (item->kind) {
	case ITEM_SAMPLE:
		return apply_sample(schedule, item, thread);
	case ITEM_SWITCH_IN:
	case ITEM_BLOCK:
	case ITEM_PREEMPT:
		return apply_switch(schedule, item);
	case ITEM_BIRTH:
	case ITEM_EXIT:
		return apply_birth_or_exit(schedule, item);
	case ITEM_EXEC:
		return apply_exec(schedule, item);
	case ITEM_CHECKPOINT:
		return split_waits(schedule, item->time);
	default:
		return NULL;
	}
}

struct error *schedule_finish(struct schedule *schedule)
{
	vec_for_each (entry, &schedule->threads.entries)
		TRY(end_life(schedule, entry->pointer, schedule->last_time));
	return NULL;
}

struct error *schedule_forget(struct schedule *schedule)
{
	AUTO(arena_deinit) struct arena old = {0};
	size_t event_count = schedule->playback->recording->events.count + 1;

	SWAP(old, schedule->arena);
	TRY_ALLOC(schedule->events = arena_copy(&schedule->arena, schedule->events,
						event_count * sizeof *schedule->events));
	for (size_t i = schedule->threads.entries.count; i--;) {
		struct map_entry *entry = &schedule->threads.entries.items[i];
		struct scheduled *thread = entry->pointer;

		if (thread->spell == SPELL_GONE ||
		    !machine_find_thread(schedule->playback->machine, thread->tid)) {
			schedule->running -= thread->spell == SPELL_RUNNING;
			u64_map_remove(&schedule->threads, entry->key);
			continue;
		}
		TRY_ALLOC(thread = entry->pointer = arena_copy(&schedule->arena, thread,
							       schedule->listener->thread_size));
		TRY_ALLOC(machine_stamp(schedule->playback->machine, -1, thread->tid,
					&thread->stamp));
		thread->waker = NULL;
	}
	return NULL;
}

struct schedule_stage {
	struct stage stage;
	struct schedule *schedule;
};

static struct error *run(struct stage *stage, struct feed *feed)
{
	struct schedule *schedule = CONTAINER_OF(stage, struct schedule_stage, stage)->schedule;
	struct scheduled *thread;

	vec_for_each (item, &feed->items)
		TRY(schedule_apply(schedule, item, &thread));
	return feed->last ? schedule_finish(schedule) : NULL;
}

static void destroy(struct stage *stage)
{
	free(CONTAINER_OF(stage, struct schedule_stage, stage));
}

struct error *schedule_scan(struct schedule *schedule, struct scan *scan)
{
	struct schedule_stage *stage = malloc(sizeof *stage);

	TRY_ALLOC(stage);
	*stage = (struct schedule_stage){{.run = run, .destroy = destroy}, schedule};
	TRY(scan_add_stage(scan, &stage->stage));
	return scan_run(scan, &(struct visitor){.order = VISIT_IN_TIME_ORDER});
}
