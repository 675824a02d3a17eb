#include "record/sources/stops/trigger.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/hash.h"
#include "kernel/events/open.h"
#include "perfdata/records/attr.h"

#define RING_PAGES 4
/* A stop takes about a quarter of this. */
#define SHORTEST_PERIOD_NS (100 * NS_PER_US)
#define SPARE_DESCRIPTORS 128
#define STOPS_AT_A_PERIOD 16

/* The fields that a stop gives by itself. */
#define PLAIN_FIELDS                                                                    \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |           \
	 PERF_SAMPLE_REGS_USER)

/* Stops must come at a bounded rate, and be no events of that kind themselves. */
static bool can_trigger(const struct planned_event *planned)
{
	const struct perf_event_attr *attr = &planned->event.attr;

	if (!planned->opened || planned->everywhere || !copies_stacks(planned) ||
	    (attr->sample_type & PERF_SAMPLE_READ) || event_needs_kernel(attr))
		return false;
	if (attr->freq)
		return attr->sample_freq <= NS_PER_SECOND / SHORTEST_PERIOD_NS;
	/* A hardware event is taken to be no more frequent than nanoseconds. */
	return attr->sample_period >= SHORTEST_PERIOD_NS;
}

bool trigger_kind_init(struct trigger_kind *kind, const struct planned_event *planned)
{
	struct perf_event_attr *attr = &kind->event.attr;

	if (!can_trigger(planned))
		return false;
	*kind = (struct trigger_kind){.planned = planned, .event.attr = planned->event.attr};
	if (attr_is_clock(attr) && attr->freq) {
		kind->dithered = true;
		attr->sample_period = NS_PER_SECOND / attr->sample_freq;
		attr->freq = 0;
	}
	kind->period = attr->freq ? 0 : attr->sample_period;
	/* With this field and a fixed period, the kernel samples every software event. */
	attr->sample_type &= ~(u64)(PERF_SAMPLE_STACK_USER | (attr->freq ? 0 : PERF_SAMPLE_PERIOD));
	attr->sample_stack_user = 0;
	attr->sample_regs_user = registers_place_mask();
	attr->exclude_callchain_user = attr->disabled = 1;
	attr->inherit = attr->enable_on_exec = attr->context_switch = attr->exclusive = 0;
	attr->read_format = 0;
	kind->needs_ring = !attr->exclude_kernel || (attr->sample_type & ~(u64)PLAIN_FIELDS);
	return true;
}

struct error *trigger_open(struct trigger *trigger, const struct trigger_kind *kind, i32 tid)
{
	struct perf_event_attr attr = kind->event.attr;

	/* With a whole period to run, a thread that lives for less would never be sampled. */
	if (kind->period)
		attr.sample_period = 1 + hash_pair((u64)tid, monotonic_ns()) % kind->period;
	*trigger = (struct trigger){kind, .in_first_period = kind->period, .period = kind->period};

	AUTO_CLOSE int fd = event_open_exactly(&attr, TARGET_TASK(tid, -1), -1);
	if (fd < 0 || (u64)fd + SPARE_DESCRIPTORS > descriptor_limit())
		return error_errno(fd < 0 ? -fd : EMFILE, "cannot open an event on thread %d", tid);
	if (kind->needs_ring)
		TRY(ring_map(fd, RING_PAGES * (size_t)getpagesize(), &trigger->ring));
	trigger->fd = take_fd(&fd);
	return NULL;
}

void trigger_close(struct trigger *trigger)
{
	if (trigger->ring.control)
		ring_close(&trigger->ring);
	else
		close(trigger->fd);
}

void trigger_aim(const struct trigger *trigger, i32 tid, bool relayed)
{
	fcntl(trigger->fd, F_SETOWN_EX,
	      &(struct f_owner_ex){F_OWNER_TID, relayed ? gettid() : tid});
	fcntl(trigger->fd, F_SETSIG, relayed ? TRACER_PROMPT : TRIGGER_SIGNAL);
	fcntl(trigger->fd, F_SETFL, O_ASYNC);
}

/* The first period may be very short, so the event turns itself off after it. */
void trigger_enable(const struct trigger *trigger, bool on)
{
	if (!on)
		ioctl(trigger->fd, PERF_EVENT_IOC_DISABLE, 0);
	else if (trigger->in_first_period)
		ioctl(trigger->fd, PERF_EVENT_IOC_REFRESH, 1);
	else
		ioctl(trigger->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/*
 * An even clock would fall in step with loops. Each period that is up to an eighth too short is
 * followed by one that is as much too long, so that the samples can all state the mean.
 */
static void vary_period(struct trigger *trigger)
{
	u64 mean = trigger->kind->period;

	trigger->period = trigger->period < mean ? 2 * mean - trigger->period
						 : mean - hash_u64(monotonic_ns()) % (mean / 8);
	ioctl(trigger->fd, PERF_EVENT_IOC_PERIOD, &trigger->period);
}

void trigger_begin(struct trigger *trigger)
{
	if (trigger->ring.control) {
		ring_begin(&trigger->ring);
		trigger->fired = trigger->ring.head != trigger->ring.tail;
	}
	if (trigger->fired && trigger->in_first_period) {
		trigger->in_first_period = false;
		ioctl(trigger->fd, PERF_EVENT_IOC_PERIOD, &trigger->kind->period);
		trigger_enable(trigger, true);
	} else if (trigger->fired && trigger->kind->dithered &&
		   ++trigger->stops % STOPS_AT_A_PERIOD == 0) {
		vary_period(trigger);
	}
}

static u64 period_since_last_stop(struct trigger *trigger)
{
	u64 before = trigger->count;

	if (trigger->kind->period || read(trigger->fd, &trigger->count, sizeof trigger->count) < 0)
		return trigger->kind->period;
	return trigger->count - before;
}

static bool is_at(const struct sample *sample, const struct thread_registers *stop)
{
	u64 place[2];

	registers_for_sample(stop, registers_place_mask(), place);
	return sample->user_regs.count == ARRAY_SIZE(place) &&
	       memcmp(sample->user_regs.data, place, sizeof place) == 0;
}

bool trigger_next(struct trigger *trigger, const struct thread_registers *stop,
		  struct ring_scratch *scratch, struct sample *sample, bool *exact)
{
	bool fired = trigger->fired;

	trigger->fired = *exact = false;
	if (!trigger->ring.control) {
		if (fired)
			*sample = (struct sample){.period = period_since_last_stop(trigger),
						  .cpu = -1};
		return fired;
	}
	for (struct bytes next; (next = ring_next(&trigger->ring, scratch)).size;) {
		struct record record = {.data = next.data, .size = (u32)next.size};

		if (record_type(&record) == PERF_RECORD_SAMPLE &&
		    decode_sample(&record, &trigger->kind->event, sample)) {
			*exact = is_at(sample, stop);
			return true;
		}
	}
	return false;
}
