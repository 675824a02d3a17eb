#include "analyze/studies/delays.h"

#include "analyze/stages/schedule.h"

struct delayed {
	struct scheduled scheduled;
	struct run run; /* the wait before the run that is under way */
	bool delay_known;
	struct thread_delays totals;
	VEC(u64) delays;
};

struct meter {
	struct schedule_listener listener;
	struct schedule schedule;
	const struct filter *filter;
	const struct run_listener *runs;
	thread_delays_list *threads;
	u64 blocks, wakes;
	struct named_thread next; /* of the switch that is being applied */
};

static void meter_deinit(struct meter *meter)
{
	vec_for_each (entry, &meter->schedule.threads.entries)
		if (entry->pointer)
			vec_deinit(&((struct delayed *)entry->pointer)->delays);
	schedule_deinit(&meter->schedule);
}

static void end_wait(struct meter *meter, struct delayed *thread, u64 time)
{
	const struct scheduled *scheduled = &thread->scheduled;
	u64 ready = scheduled->woken_at ?: scheduled->spell == SPELL_BLOCKED ? 0 : scheduled->since;

	meter->blocks += scheduled->spell == SPELL_BLOCKED;
	meter->wakes += scheduled->spell == SPELL_BLOCKED && ready;
	thread->delay_known = ready && !scheduled->mended;
	thread->run = (struct run){
		.waker = scheduled->waker,
		.wait = time - scheduled->since,
		.delay = thread->delay_known ? time - MIN(ready, time) : 0,
	};
}

static struct error *count_run(struct delayed *thread, const struct run *run)
{
	struct thread_delays *totals = &thread->totals;

	totals->task = run->task;
	totals->runs++;
	totals->run_time += run->duration;
	totals->wait_time += run->wait;
	if (!thread->delay_known)
		return NULL;
	TRY_ALLOC(vec_push(&thread->delays, run->delay));
	totals->delay_time += run->delay;
	if (!totals->delays++ || run->delay > totals->longest) {
		totals->longest = run->delay;
		totals->longest_start = run->end - run->duration - run->delay;
	}
	return NULL;
}

static struct error *end_run(struct meter *meter, struct delayed *thread, u64 time, enum spell next)
{
	const struct filter *filter = meter->filter;
	struct run run = thread->run;

	run.task = thread->scheduled.stamp.task;
	run.cpu = thread->scheduled.cpu;
	run.next = meter->next;
	run.end = time;
	run.duration = time - thread->scheduled.since;
	run.state = next == SPELL_PREEMPTED ? 'R' : next == SPELL_BLOCKED ? 'S' : 'X';
	if (!filter_covers(filter, time, run.cpu) || !filter_shows_task(filter, run.task))
		return NULL;
	TRY(count_run(thread, &run));
	return meter->runs ? meter->runs->run(meter->runs->context, &run) : NULL;
}

static int compare_delays(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

/* A percentile is the smallest delay that so many in a hundred do not exceed. */
static struct error *end_life(struct meter *meter, struct delayed *thread)
{
	static const u64 ranks[PERCENTILES] = {[P50] = 50, [P90] = 90, [P99] = 99};
	size_t count = thread->delays.count;

	vec_sort(&thread->delays, compare_delays);
	for (size_t i = 0; count && i < PERCENTILES; i++)
		thread->totals.percentiles[i] = thread->delays.items[(count * ranks[i] - 1) / 100];
	TRY_ALLOC(!thread->totals.runs || vec_push(meter->threads, thread->totals));
	vec_deinit(&thread->delays);
	thread->totals = (struct thread_delays){0};
	return NULL;
}

static struct error *change(struct schedule_listener *listener, struct scheduled *scheduled,
			    u64 time, enum spell next)
{
	struct meter *meter = CONTAINER_OF(listener, struct meter, listener);
	struct delayed *thread = CONTAINER_OF(scheduled, struct delayed, scheduled);

	if (scheduled->spell == SPELL_RUNNING)
		TRY(end_run(meter, thread, time, next));
	thread->run = (struct run){0};
	thread->delay_known = false;
	if (scheduled_waits(scheduled) && next == SPELL_RUNNING)
		end_wait(meter, thread, time);
	else if (scheduled_waits(scheduled) && !meter->filter->narrows)
		thread->totals.wait_time += time - scheduled->since; /* it is open at the end */
	return next == SPELL_GONE ? end_life(meter, thread) : NULL;
}

static struct named_thread thread_in(const struct tracepoint *tracepoint, struct bytes raw,
				     const char *name_field, const char *id_field)
{
	const struct field *name = tracepoint_field(tracepoint, name_field),
			   *id = tracepoint_field(tracepoint, id_field);
	struct bytes text = name && id ? field_text(name, raw) : (struct bytes){0};
	struct named_thread thread = {.tid = id ? (i32)field_number(id, raw) : 0};

	if (text.size)
		memcpy(thread.comm, text.data, MIN(text.size, sizeof thread.comm - 1));
	return thread;
}

static struct error *tell_of_nudge(const struct meter *meter, const struct item *item,
				   const struct tracepoint *tracepoint, struct bytes raw)
{
	const struct field *from = tracepoint_field(tracepoint, "orig_cpu"),
			   *to = tracepoint_field(tracepoint, "dest_cpu");
	struct nudge nudge = {
		item->stamp.task, item->time, item->cpu, thread_in(tracepoint, raw, "comm", "pid"),
		from && to && tracepoint_is(tracepoint, "sched", "sched_migrate_task")};
	struct profile_thread subject = {nudge.subject.comm, nudge.subject.tid, nudge.subject.tid};

	if (nudge.migration) {
		nudge.from_cpu = (i32)field_number(from, raw);
		nudge.to_cpu = (i32)field_number(to, raw);
	} else if (schedule_role(&meter->schedule, item) != ROLE_WAKING) {
		return NULL;
	}
	if (!filter_covers(meter->filter, item->time, item->cpu) ||
	    (!filter_shows_task(meter->filter, nudge.task) &&
	     !filter_shows(meter->filter, SCOPE_THREAD, &(struct subject){&subject})))
		return NULL;
	return meter->runs->nudge(meter->runs->context, &nudge);
}

/* Reads what the scheduler's tracepoints say besides who runs. */
static struct error *look_closer(struct meter *meter, const struct item *item)
{
	const struct playback *playback = meter->schedule.playback;
	const struct tracepoint *tracepoint =
		tracing_for_event(&meter->schedule.tracing, playback_event(playback, item->event));
	struct bytes raw;

	if (!tracepoint || !item_payload(item, playback, &raw))
		return NULL;
	meter->next = thread_in(tracepoint, raw, "next_comm", "next_pid");
	return meter->runs->nudge ? tell_of_nudge(meter, item, tracepoint, raw) : NULL;
}

struct closer_stage {
	struct stage stage;
	struct meter *meter;
};

static struct error *run_closely(struct stage *stage, struct feed *feed)
{
	struct meter *meter = CONTAINER_OF(stage, struct closer_stage, stage)->meter;
	struct scheduled *thread;

	vec_for_each (item, &feed->items) {
		if (item->kind == ITEM_SAMPLE)
			TRY(look_closer(meter, item));
		TRY(schedule_apply(&meter->schedule, item, &thread));
		meter->next = (struct named_thread){0};
	}
	return feed->last ? schedule_finish(&meter->schedule) : NULL;
}

static void destroy_stage(struct stage *stage)
{
	free(CONTAINER_OF(stage, struct closer_stage, stage));
}

static struct error *scan_closely(struct meter *meter, struct scan *scan)
{
	struct closer_stage *stage = malloc(sizeof *stage);

	TRY_ALLOC(stage);
	*stage = (struct closer_stage){{.run = run_closely, .destroy = destroy_stage}, meter};
	TRY(scan_add_stage(scan, &stage->stage));
	return scan_run(scan, &(struct visitor){.order = VISIT_IN_TIME_ORDER});
}

struct error *delays_measure(struct scan *scan, const struct run_listener *listener,
			     thread_delays_list *threads)
{
	const struct playback *playback = scan_playback(scan);
	AUTO(meter_deinit)
	struct meter meter = {{sizeof(struct delayed), change},
			      .filter = scan_filter(scan),
			      .runs = listener,
			      .threads = threads};
	const struct schedule *schedule = &meter.schedule;

	TRY(schedule_init(&meter.schedule, playback, &meter.listener));
	if (!schedule->has_switches)
		return error_hint(error_new("%s holds no context switches", playback->name),
				  "record with 'perch sched record' or 'perch record --off-cpu'");
	TRY(listener && (listener->nudge || listener->wants_next)
		    ? scan_closely(&meter, scan)
		    : schedule_scan(&meter.schedule, scan));
	if (meter.wakes < meter.blocks / 2)
		note_warning(
			playback->notes,
			"most wake-ups were not recorded, and the delays after them are left out; "
			"'perch sched record' has them all, given root and tracefs");
	if (schedule->mended > 1 + schedule->changes / 20)
		note_warning(
			playback->notes,
			"%.0f%% of the switches are missing from the recording, and were inferred",
			100 * (double)schedule->mended / (double)schedule->changes);
	return NULL;
}
