#include "record/sources/perf/dither.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/events/cores.h"

/* Above this rate, the samples that are dropped would crowd the rings. */
#define HIGHEST_FREQUENCY 5000
#define SAMPLES_AT_FIRST_PERIOD 16
#define SAMPLES_AT_A_PERIOD 32

struct dithered_clock {
	u64 period;
	u32 samples; /* at that period */
	u16 phase;   /* of the variation */
	struct thinning thinning;
};

/* Cycles do where the processor has no PMU: neither one for all cores, nor one for their kind. */
static bool becomes_a_clock(const struct perf_event_attr *attr)
{
	if (!attr_is(attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES))
		return attr_is_clock(attr);
	return access(PMU_ROOT "/cpu", F_OK) != 0 && !core_type_of(0);
}

/* At the agent's rate, no loop is steady enough to stay in step for an interval. */
void dither_prepare(struct plan *plan)
{
	struct planned_event *first = plan->events.items[0];
	struct perf_event_attr *attr = &first->event.attr;

	if (first->synthetic || plan->options->always_on || !attr->freq ||
	    attr->sample_freq > HIGHEST_FREQUENCY || (attr->sample_type & PERF_SAMPLE_READ) ||
	    !becomes_a_clock(attr))
		return;
	attr->sample_type |= PERF_SAMPLE_STREAM_ID;
	plan->tracker.event.attr.sample_type |= PERF_SAMPLE_STREAM_ID;
}

static u64 next_random(struct dither *dither)
{
	return hash_u64(dither->random++);
}

static struct thinning new_thinning(struct dither *dither)
{
	return (struct thinning){.threshold = (i64)(next_random(dither) % dither->period)};
}

void dither_init(struct dither *dither, const struct plan *plan)
{
	const struct perf_event_attr *attr = &plan_event(plan, 0)->attr;

	if (!attr_is_clock(attr) || !(attr->sample_type & PERF_SAMPLE_STREAM_ID))
		return;
	*dither = (struct dither){plan->events.items[0], NS_PER_SECOND / attr->sample_freq,
				  .random = monotonic_ns()};
	dither->inherited = new_thinning(dither);
}

void dither_deinit(struct dither *dither)
{
	dither_forget_clocks(dither);
}

void dither_forget_clocks(struct dither *dither)
{
	u64_map_deinit(&dither->positions);
	vec_deinit(&dither->clocks);
	vec_deinit(&dither->due);
}

static struct error *list_clocks(struct dither *dither)
{
	vec_for_each (id, &dither->planned->event.ids) {
		struct map_entry *position = u64_map_put(&dither->positions, *id);

		TRY_ALLOC(position);
		position->value = dither->clocks.count;
		TRY_ALLOC(vec_push(&dither->clocks,
				   (struct dithered_clock){
					   dither->period,
					   SAMPLES_AT_A_PERIOD - SAMPLES_AT_FIRST_PERIOD,
					   (u16)next_random(dither),
					   new_thinning(dither),
				   }));
	}
	return NULL;
}

/* With a fixed threshold, the samples that stay would keep step with the even clock again. */
static bool is_surplus(struct dither *dither, struct thinning *thinning, u64 period)
{
	thinning->saved += (i64)(dither->period - period);
	if (thinning->saved <= thinning->threshold)
		return false;
	thinning->saved -= (i64)dither->period;
	thinning->threshold = new_thinning(dither).threshold;
	return true;
}

struct error *dither_thin(struct dither *dither, struct queued_record *sample, bool *inherited)
{
	const struct event *event = &dither->planned->event;
	u8 *period = (u8 *)sample->record.data + sample_offset_of(event, PERF_SAMPLE_PERIOD);
	u64 id = load_u64(sample->record.data + sample_offset_of(event, PERF_SAMPLE_STREAM_ID));

	if (!dither->clocks.count)
		TRY(list_clocks(dither));

	const struct map_entry *position = u64_map_find(&dither->positions, id);
	*inherited = !position;
	if (position) {
		/* Its samples go on stating the period that it was opened with. */
		struct dithered_clock *clock = &dither->clocks.items[position->value];

		sample->dropped = is_surplus(dither, &clock->thinning, clock->period);
		if (++clock->samples == SAMPLES_AT_A_PERIOD)
			TRY_ALLOC(vec_push(&dither->due, position->value));
	} else {
		sample->dropped = is_surplus(dither, &dither->inherited, load_u64(period));
	}
	memcpy(period, &dither->period, sizeof dither->period);
	return NULL;
}

/* The kernel would pause an event that comes near its limit. */
static bool rate_is_too_high(struct dither *dither)
{
	i64 most_hz;

	if (!dither->rate_is_checked)
		dither->rate_is_too_high =
			read_number("/proc/sys/kernel/perf_event_max_sample_rate", &most_hz) &&
			(u64)most_hz < 3 * dither->planned->event.attr.sample_freq / 2;
	dither->rate_is_checked = true;
	return dither->rate_is_too_high;
}

static void vary_clock(struct dither *dither, size_t position)
{
	const u16 golden_step = 40503; /* of 65536, which spreads any run of phases evenly */
	struct dithered_clock *clock = &dither->clocks.items[position];
	/* The rate asked for is near a round number, as the rhythms of many programs are. */
	u64 longest = dither->period - dither->period / 32;
	u64 range = longest - shortest_dithered(dither->period);

	clock->phase += golden_step;
	clock->samples = 0;

	u64 period = longest - range * clock->phase / UINT16_MAX;
	if (ioctl(dither->planned->fds.items[position], PERF_EVENT_IOC_PERIOD, &period))
		return;
	/* The kernel starts afresh, and forgets how much of the last period had run. */
	clock->thinning.saved -= (i64)clock->period / 2;
	clock->period = period;
}

void dither_vary(struct dither *dither)
{
	vec_for_each (position, &dither->due)
		if (!rate_is_too_high(dither))
			vary_clock(dither, *position);
	dither->due.count = 0;
}
