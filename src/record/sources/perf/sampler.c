#include "record/sources/perf/sampler.h"

#include "base/clock.h"
#include "kernel/events/open.h"
#include "record/sources/perf/dither.h"
#include "record/sources/perf/duplicates.h"
#include "record/sources/perf/intake.h"
#include "record/sources/perf/opener.h"
#include "record/sources/perf/oversampler.h"
#include "record/sources/perf/reattach.h"

#define ENABLE_AGAIN_NS (20 * NS_PER_MS)
#define HURRIED_ROUND_NS (5 * NS_PER_MS)
#define HURRY_AFTER_GAP_NS (20 * NS_PER_MS)
#define HURRY_AT_MOST_EVERY_NS (200 * NS_PER_MS)
/* New clocks tick evenly until a round has found them busy, so the first few come sooner. */
#define EARLY_ROUND_NS (36 * NS_PER_MS)
#define EARLY_ROUNDS 3

struct perf_sampler {
	struct sample_source source;
	struct plan *plan; /* NULL until it is opened */
	struct account *account;
	struct channels channels;
	struct opener opener;
	struct intake *intake;
	struct stack_readings *readings; /* may be NULL */
	struct duplicates duplicates;
	struct oversampler *oversampler; /* may be NULL */
	struct dither dither;
	struct reattach reattach;
	u64 rounds;	   /* with the present clocks */
	u64 reattached_at; /* from then on no thread has the first event twice; 0 for never */

	u64 gap_seen_at; /* the last in the map records that rounds were hurried for */
	bool was_disabled;
	/* A thread that is being born as its events are turned on may inherit them off. */
	u64 enable_again_at;
	/*
	 * The kernel's latest time in earlier rounds. It takes the place of a clock that lags
	 * behind the kernel's, as in a time namespace.
	 */
	u64 newest;
};

static struct perf_sampler *sampler_of(struct sample_source *source)
{
	return CONTAINER_OF(source, struct perf_sampler, source);
}

static bool kernel_accepts(struct perf_event_attr attr)
{
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;

	AUTO_CLOSE int fd = event_open_exactly(&attr, TARGET_TASK(0, -1), -1);
	return fd >= 0;
}

static void complete_attr(const struct plan *plan, struct planned_event *planned, u64 read_format)
{
	const struct record_options *options = plan->options;
	struct perf_event_attr *attr = &planned->event.attr;
	bool leads = planned->event.leader == planned->event.index;
	bool waits_for_exec = target_is_launched(&options->target) && !planned->everywhere &&
			      (planned == &plan->tracker || !options->delay_ns);

	attr->read_format |= attr->read_format ? PERF_FORMAT_ID : read_format;
	attr->disabled = leads;
	attr->enable_on_exec = leads && waits_for_exec;
}

/* Whether the first event runs just while the target does. One on a CPU also runs while it idles.
 */
static bool times_the_target(const struct plan *plan)
{
	const struct planned_event *first = plan->events.items[0];

	return !first->synthetic && !first->everywhere && !first->spec.pmu &&
	       !(first->event.attr.read_format & PERF_FORMAT_GROUP) &&
	       (first->cgroup || !target_is_wide(&plan->options->target));
}

static void replace_field(struct plan *plan, u64 field, u64 substitute)
{
	vec_for_each (planned, &plan->events)
		if ((*planned)->event.attr.sample_type & field)
			(*planned)->event.attr.sample_type ^= field | substitute;
}

/* A weight has parts from Linux 5.12 on. Physical addresses are the kernel's secrets. */
static void settle_memory_fields(struct plan *plan)
{
	const struct record_sampling *sampling = &plan->options->sampling;

	if (sampling->weights &&
	    !kernel_accepts((struct perf_event_attr){.sample_type = PERF_SAMPLE_WEIGHT_STRUCT}))
		replace_field(plan, PERF_SAMPLE_WEIGHT_STRUCT, PERF_SAMPLE_WEIGHT);
	if (sampling->physical_addresses &&
	    !kernel_accepts((struct perf_event_attr){.sample_type = PERF_SAMPLE_PHYS_ADDR})) {
		replace_field(plan, PERF_SAMPLE_PHYS_ADDR, 0);
		note_warning(plan->options->notes,
			     "physical addresses are left out: they need root, or "
			     "kernel.perf_event_paranoid=1");
	}
}

static void complete_attrs(struct plan *plan)
{
	struct perf_event_attr *tracker = &plan->tracker.event.attr;
	u64 read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;

	if (!kernel_accepts((struct perf_event_attr){.read_format = read_format}))
		read_format = PERF_FORMAT_ID;
	vec_for_each (planned, &plan->events)
		if (!(*planned)->synthetic)
			complete_attr(plan, *planned, read_format);
	complete_attr(plan, &plan->tracker, read_format);
	/* No task that inherits an event may be born unseen. */
	if (target_is_attached(&plan->options->target))
		tracker->disabled = 0;
	settle_memory_fields(plan);
	dither_prepare(plan);
	if (times_the_target(plan) && !attr_is_clock(&plan_event(plan, 0)->attr))
		plan->events.items[0]->event.attr.read_format |= PERF_FORMAT_TOTAL_TIME_RUNNING;
	tracker->build_id = kernel_accepts((struct perf_event_attr){.mmap2 = 1, .build_id = 1});
	tracker->ksymbol = kernel_accepts((struct perf_event_attr){.ksymbol = 1});
}

static struct error *open_events(struct sample_source *source, const struct source_context *context)
{
	struct perf_sampler *sampler = sampler_of(source);
	struct plan *plan = context->plan;

	sampler->plan = plan;
	sampler->account = context->account;
	complete_attrs(plan);
	/* The command is forked by now, so it keeps the limit that it was meant to have. */
	sampler->opener = (struct opener){plan, &sampler->channels, context->account,
					  descriptor_limit_set(UINT64_MAX)};
	if (target_is_attached(&plan->options->target))
		TRY(plan_find_processes(plan, &sampler->opener.whole_processes));
	TRY(channels_open(&sampler->channels, plan, context->account));
	sampler->duplicates = (struct duplicates){plan, sampler->channels.all.count};
	TRY(opener_open(&sampler->opener, command_pid_of(context)));
	dither_init(&sampler->dither, plan);
	if (sampler->dither.planned)
		TRY(reattach_init(&sampler->reattach, plan, &sampler->channels,
				  command_pid_of(context)));
	return oversampler_create(plan, &sampler->channels, context->account,
				  &sampler->oversampler);
}

/* False for an event that is on, or that the command's exec will turn on. */
static bool turn_on(const struct perf_sampler *sampler, struct planned_event *planned)
{
	const struct perf_event_attr *attr = &planned->event.attr;
	bool is_off = sampler->was_disabled || (attr->disabled && !attr->enable_on_exec);

	if (is_off)
		planned_event_enable(planned, true);
	return is_off;
}

static struct error *start(struct sample_source *source, const struct source_context *context)
{
	struct perf_sampler *sampler = sampler_of(source);
	struct intake_options options = {
		.channels = &sampler->channels,
		.context = context,
		.exits_to_wake = sampler->oversampler ? TELLING_EXITS : 0,
	};

	sampler->readings = context->readings;
	TRY(intake_create(&options, &sampler->intake));
	turn_on(sampler, &sampler->plan->tracker);
	return NULL;
}

static void enable(struct sample_source *source, bool on)
{
	struct perf_sampler *sampler = sampler_of(source);
	bool heirs_may_be_off = false;

	vec_for_each (planned, &sampler->plan->events) {
		if (on)
			heirs_may_be_off |=
				turn_on(sampler, *planned) && (*planned)->event.attr.inherit;
		else
			planned_event_enable(*planned, false);
	}
	if (sampler->oversampler)
		oversampler_enable(sampler->oversampler, on);
	sampler->was_disabled |= !on;
	sampler->enable_again_at = heirs_may_be_off ? monotonic_ns() + ENABLE_AGAIN_NS : 0;
}

static void enable_again_when_due(struct perf_sampler *sampler)
{
	if (!sampler->enable_again_at || monotonic_ns() < sampler->enable_again_at)
		return;
	enable(&sampler->source, true);
	sampler->enable_again_at = 0;
}

static struct error *collect(struct sample_source *source, struct round *round)
{
	struct perf_sampler *sampler = sampler_of(source);
	size_t first = round->records->count;

	enable_again_when_due(sampler);
	if (round->last)
		planned_event_enable(&sampler->plan->tracker, false);
	round->horizon = MAX(round->horizon, sampler->newest);
	TRY(intake_collect(sampler->intake, round));
	if (sampler->readings && !round->last)
		round->horizon = MIN(round->horizon, stack_readings_horizon(sampler->readings));
	for (size_t i = first; i < round->records->count; i++)
		sampler->newest = MAX(sampler->newest, round->records->items[i].record.time);
	if (!round->map_gap.start)
		return NULL;
	/* A clock that lags behind the kernel's cannot say when the gap ended. */
	if (sampler->newest > clock_ns(record_clock(sampler->plan->options)))
		round->map_gap.end = sampler->newest;
	if (monotonic_ns() - sampler->gap_seen_at > HURRY_AT_MOST_EVERY_NS)
		sampler->gap_seen_at = monotonic_ns();
	reattach_deinit(&sampler->reattach);
	if (sampler->oversampler)
		oversampler_note_gap(sampler->oversampler);
	return NULL;
}

/* The kernel has an id for each thread and CPU, which may be more than a stream can declare. */
static void unify_id(const struct planned_event *planned, const struct record *record)
{
	if (planned->event.attr.sample_type & PERF_SAMPLE_IDENTIFIER)
		memcpy((u8 *)identifier_in(record), &planned->id, sizeof planned->id);
	if (record_type(record) == PERF_RECORD_LOST)
		memcpy((u8 *)record->data + RECORD_HEADER_SIZE, &planned->id, sizeof planned->id);
}

/* The intake has counted what the rings lost. */
static void count_other_losses(struct account *account, const struct record *record)
{
	u64 count;

	if (record_type(record) == PERF_RECORD_THROTTLE)
		account->items[ACCOUNT_THROTTLES]++;
	if (record_type(record) == PERF_RECORD_LOST_SAMPLES && decode_lost(record, &count))
		account->items[ACCOUNT_LOST_ELSEWHERE] += count;
}

static bool may_come_twice(const struct perf_sampler *sampler, const struct record *record)
{
	return sampler->opener.may_duplicate &&
	       !(sampler->reattached_at && record->time > sampler->reattached_at &&
		 record->event == 0 && record_type(record) == PERF_RECORD_SAMPLE);
}

static struct error *revise_one(struct perf_sampler *sampler, struct queued_record *queued)
{
	const struct record *record = &queued->record;
	const struct planned_event *planned = sampler->plan->events.items[record->event];
	bool inherited = false;

	if (may_come_twice(sampler, record))
		TRY(duplicates_check(&sampler->duplicates, queued));
	if (queued->dropped)
		return NULL;
	if (planned == sampler->dither.planned && record_type(record) == PERF_RECORD_SAMPLE)
		TRY(dither_thin(&sampler->dither, queued, &inherited));
	unify_id(planned, record);
	count_other_losses(sampler->account, record);
	return reattach_note(&sampler->reattach, record, inherited);
}

static struct error *review_clocks(struct perf_sampler *sampler)
{
	u64 now = clock_ns(record_clock(sampler->plan->options));
	bool replaced;

	dither_vary(&sampler->dither);
	TRY(reattach_review(&sampler->reattach, &replaced));
	if (replaced) {
		dither_forget_clocks(&sampler->dither);
		sampler->reattached_at = sampler->reattached_at ?: now;
		sampler->rounds = 0;
	}
	return NULL;
}

/* A process is read after a gap in the map records once it has a record, so in a later round. */
static u64 next_round_ns(struct perf_sampler *sampler)
{
	bool is_early = sampler->rounds++ < EARLY_ROUNDS && sampler->dither.planned;

	if (reattach_is_trying(&sampler->reattach) || sampler->enable_again_at ||
	    monotonic_ns() < sampler->gap_seen_at + HURRY_AFTER_GAP_NS)
		return HURRIED_ROUND_NS;
	return is_early ? EARLY_ROUND_NS : 0;
}

static struct error *revise(struct sample_source *source, struct queued_record *records,
			    size_t count)
{
	struct perf_sampler *sampler = sampler_of(source);

	for (size_t i = 0; i < count; i++)
		if (records[i].tag)
			TRY(revise_one(sampler, &records[i]));
	TRY(review_clocks(sampler));
	source->round_ns = next_round_ns(sampler);
	return sampler->oversampler ? oversampler_review(sampler->oversampler, records, count)
				    : NULL;
}

static u64 watched_ns(struct sample_source *source)
{
	const struct perf_sampler *sampler = sampler_of(source);
	const struct planned_event *first = sampler->plan->events.items[0];

	if (!times_the_target(sampler->plan))
		return 0;
	/* The time follows the value, unless it is the value. */
	return sampler->reattach.counted +
	       planned_event_read(first, !attr_is_clock(&first->event.attr));
}

static bool wake_at_samples(struct sample_source *source, bool on)
{
	struct perf_sampler *sampler = sampler_of(source);
	bool can = channels_wake_at_each_sample(sampler->account);

	intake_wake_at_samples(sampler->intake, on && can);
	return can;
}

static bool target_is_gone(struct sample_source *source)
{
	return opener_target_is_gone(&sampler_of(source)->opener);
}

static void destroy(struct sample_source *source)
{
	struct perf_sampler *sampler = sampler_of(source);

	intake_destroy_pointee(&sampler->intake);
	oversampler_destroy_pointee(&sampler->oversampler);
	if (sampler->plan) {
		vec_for_each (planned, &sampler->plan->events)
			planned_event_close(*planned);
		planned_event_close(&sampler->plan->tracker);
	}
	reattach_deinit(&sampler->reattach);
	dither_deinit(&sampler->dither);
	duplicates_deinit(&sampler->duplicates);
	opener_deinit(&sampler->opener);
	channels_deinit(&sampler->channels);
	free(sampler);
}

struct error *perf_sampler_create(struct sample_source **source)
{
	struct perf_sampler *sampler = calloc(1, sizeof *sampler);

	TRY_ALLOC(sampler);
	sampler->source = (struct sample_source){
		.open = open_events,
		.start = start,
		.enable = enable,
		.collect = collect,
		.revise = revise,
		.target_is_gone = target_is_gone,
		.watched_ns = watched_ns,
		.wake_at_samples = wake_at_samples,
		.destroy = destroy,
	};
	*source = &sampler->source;
	return NULL;
}
