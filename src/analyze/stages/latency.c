#include "analyze/stages/latency.h"

#include "analyze/stages/schedule.h"
#include "base/saturate.h"

/* Without switch records, the samples of this many periods tell how many threads are running. */
#define WINDOW_PERIODS 4
/* and a gap of this many tells that none is. */
#define GAP_PERIODS 3

#define FRAME_IDLE "[idle]"
#define FRAME_NO_CPU "[waiting for a CPU]"
#define FRAME_IDLE_OR_UNSEEN "[idle or not sampled]"

/* `due` is the thread's fair share of the time: 1/N of any time that N threads were running. */
struct runner {
	struct scheduled scheduled;
	double share_at_start; /* of this spell, or at the last sample in it */
	double due;	       /* since its last sample */
	u64 ran_at_sample;
};

/* Time in which no thread ran. It is put down to the thread that ended it. */
struct gap {
	u64 start, end;
	const struct task *task;
	const char *frame;
};

struct latency {
	struct stage stage;
	struct schedule_listener listener;
	struct schedule schedule;
	double share; /* what a thread that had always run would be due */
	u64 now;

	const struct filter *filter;
	const struct event *clock; /* whose unit the gaps are weighed in; may be NULL */
	u64 clock_samples, clock_period;
	u64 idle_since; /* 0 while nothing is known */
	VEC(struct gap) gaps;

	VEC(u64) recent; /* the times of the first event's samples, from `oldest` on */
	size_t oldest;
};

static void settle(const struct latency *latency, struct runner *runner)
{
	if (runner->scheduled.spell == SPELL_RUNNING)
		runner->due += latency->share - runner->share_at_start;
	runner->share_at_start = latency->share;
}

static struct error *change(struct schedule_listener *listener, struct scheduled *thread, u64 time,
			    enum spell next)
{
	struct latency *latency = CONTAINER_OF(listener, struct latency, listener);
	bool was_ready = thread->spell == SPELL_PREEMPTED || thread->spell == SPELL_STARTING;
	struct gap gap = {latency->idle_since, time, thread->stamp.task,
			  was_ready ? FRAME_NO_CPU : FRAME_IDLE};

	settle(latency, CONTAINER_OF(thread, struct runner, scheduled));
	if (thread->spell != SPELL_RUNNING && !scheduled_waits(thread) && next != SPELL_RUNNING)
		return NULL;
	if (!latency->schedule.running && gap.start && gap.start < time)
		TRY_ALLOC(vec_push(&latency->gaps, gap));
	/* A thread that goes out of sight may well be running. */
	latency->idle_since = next == SPELL_NONE ? 0 : MAX(time, gap.start);
	return NULL;
}

static struct error *weight_from_switches(struct latency *latency, const struct item *item,
					  double *weight)
{
	struct schedule *schedule = &latency->schedule;
	u64 time = item->time;
	struct scheduled *thread;

	if (time > latency->now) {
		if (schedule->running)
			latency->share += (double)(time - latency->now) / schedule->running;
		latency->now = time;
	}
	TRY(schedule_apply(schedule, item, &thread));
	*weight = 1.0 / MAX(schedule->running, 1);
	if (!thread || schedule_role(schedule, item) != ROLE_RUNNING)
		return NULL;

	struct runner *runner = CONTAINER_OF(thread, struct runner, scheduled);
	u64 ran = scheduled_run_time(thread, time);
	settle(latency, runner);
	if (ran > runner->ran_at_sample)
		*weight = runner->due / (double)(ran - runner->ran_at_sample);
	runner->due = 0;
	runner->ran_at_sample = ran;
	return NULL;
}

static struct error *weight_from_samples(struct latency *latency, const struct item *item,
					 double *weight)
{
	/* The half period keeps the samples of the same thread away from the window's edge. */
	u64 period = event_interval(playback_event(latency->schedule.playback, 0));
	u64 window = WINDOW_PERIODS * period - period / 2, time = item->time;
	__typeof__(latency->recent) *recent = &latency->recent;

	if (item->kind == ITEM_SAMPLE && item->event == 0 && item->stamp.task->tid != 0) {
		struct gap gap = {latency->idle_since, time - period, item->stamp.task,
				  FRAME_IDLE_OR_UNSEEN};

		if (gap.start && time > gap.start + GAP_PERIODS * period)
			TRY_ALLOC(vec_push(&latency->gaps, gap));
		latency->idle_since = time;
		TRY_ALLOC(vec_push(recent, time));
	}
	while (latency->oldest < recent->count && recent->items[latency->oldest] + window < time)
		latency->oldest++;

	size_t count = recent->count - latency->oldest;
	if (latency->oldest > count) {
		memmove(recent->items, recent->items + latency->oldest,
			count * sizeof *recent->items);
		recent->count = count;
		latency->oldest = 0;
	}
	/* This thread has WINDOW_PERIODS samples in the window, and each other half of one less. */
	double others = ((double)count - WINDOW_PERIODS) / (WINDOW_PERIODS - 0.5);
	*weight = 1 / (1 + MAX(others, 0));
	return NULL;
}

static struct error *emit_gap(const struct latency *latency, const struct gap *gap,
			      struct time_range range, struct feed *feed)
{
	u64 start = MAX(gap->start, range.first), end = MIN(gap->end, range.last);
	u64 sampled_ns = latency->clock_samples * event_interval(latency->clock);
	/* Of cycles, a nanosecond is worth as many as it was on average while threads ran. */
	double rate = event_counts_time(latency->clock) ? 1
		      : sampled_ns ? (double)latency->clock_period / (double)sampled_ns
				   : 0;
	struct item item = {
		.time = start,
		.stamp.task = gap->task,
		.event = latency->clock->index,
		.cpu = -1,
		.kind = ITEM_SAMPLE,
		.timed = true,
		.samples = 1,
		.period = start < end ? saturate_u64(rate * (double)(end - start)) : 0,
		.made = &(struct made_sample){.placeholder = gap->frame},
		.layout = latency->clock->index,
	};

	TRY_ALLOC(!item.period || feed_add_copy(feed, &item));
	return NULL;
}

static struct error *emit_gaps(struct latency *latency, struct feed *feed)
{
	vec_for_each (gap, &latency->gaps) {
		if (!latency->filter->times.count)
			TRY(emit_gap(latency, gap, (struct time_range){0, UINT64_MAX}, feed));
		vec_for_each (range, &latency->filter->times)
			TRY(emit_gap(latency, gap, *range, feed));
	}
	latency->gaps.count = 0;
	return NULL;
}

static struct error *weigh(struct latency *latency, struct item *item)
{
	double weight;
	u64 period;

	TRY(latency->schedule.has_switches ? weight_from_switches(latency, item, &weight)
					   : weight_from_samples(latency, item, &weight));
	if (item->kind != ITEM_SAMPLE || !item_period(item, latency->schedule.playback, &period))
		return NULL;
	if (latency->clock && item->event == latency->clock->index) {
		/* An idle CPU makes no run longer, and the gaps tell when all were idle. */
		item->dropped |= item->stamp.task->tid == 0;
		latency->clock_samples += !item->dropped;
		latency->clock_period += item->dropped ? 0 : period;
	}
	if (weight < 1)
		item->period = saturate_u64((double)period * weight) ?: 1;
	return NULL;
}

static struct error *run(struct stage *stage, struct feed *feed)
{
	struct latency *latency = CONTAINER_OF(stage, struct latency, stage);

	vec_for_each (item, &feed->items)
		if (!item->made)
			TRY(weigh(latency, item));
	if (feed->last)
		TRY(schedule_finish(&latency->schedule));
	if (latency->clock && (feed->last || event_counts_time(latency->clock)))
		return emit_gaps(latency, feed);
	return NULL;
}

static void destroy(struct stage *stage)
{
	struct latency *latency = CONTAINER_OF(stage, struct latency, stage);

	schedule_deinit(&latency->schedule);
	vec_deinit(&latency->recent);
	vec_deinit(&latency->gaps);
	free(latency);
}

struct error *latency_add_stage(struct scan *scan)
{
	const struct playback *playback = scan_playback(scan);
	const struct recording *recording = playback->recording;

	if (analysis_view(scan_options(scan)) != &cpu_view)
		return error_new(
			"--latency weighs CPU samples, and cannot be combined with another --view");

	struct latency *latency = malloc(sizeof *latency);
	TRY_ALLOC(latency);
	*latency = (struct latency){
		.stage = {.run = run, .destroy = destroy},
		.listener = {sizeof(struct runner), change},
		.filter = scan_filter(scan),
		.clock = find_running_event(recording),
	};
	TRY(scan_add_stage(scan, &latency->stage));
	TRY(schedule_init(&latency->schedule, playback, &latency->listener));
	if (latency->schedule.has_switches)
		return NULL;
	if (!recording->events.count || !event_interval(recording->events.items[0]))
		return error_hint(
			error_new("%s does not tell how many threads were running", playback->name),
			"record with --latency");
	note_info(playback->notes,
		  "how many threads were running is estimated from the samples; 'record --latency' "
		  "counts them");
	return NULL;
}
