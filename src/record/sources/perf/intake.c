/*
 * Reader threads, and the queues between them and the ordered pass.
 *
 * A ring and its queue belong to one reader. The collector asks each reader to hand over what it
 * has, and waits. It shares no lock with them, so a collector that is preempted holds up no ring.
 */
#include "record/sources/perf/intake.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/pool.h"
#include "kernel/priority.h"
#include "perfdata/records/encode.h"
#include "record/sources/perf/backlog.h"

#define CPUS_PER_READER 4
#define DOZE_MS 3
/* A reader that was woken very late may be so again, and then should have started out early. */
#define WARY_FOR_NS (3 * NS_PER_SECOND)
#define WARY_SLEEP_NS (12 * NS_PER_MS)
#define WAKE_FOR_EXITS_EVERY_NS (10 * NS_PER_MS)
#define WAKE_FOR_GAPS_EVERY_NS (200 * NS_PER_MS)
#define LARGEST_MAP_RECORD (PATH_MAX + 256)
#define ROOMY_QUEUE (16 * MIB) /* a larger one is freed once it is mostly empty */

struct queue {
	struct channel *channel;
	struct backlog filling; /* the reader's */
	struct backlog taken;	/* the collector's */
	u64 lost;		/* that the kernel has told of */
	u64 handed_over;	/* the ring's head at the last hand-over */
	u64 latest;		/* the reader's: the time of the last record that it queued */
};

struct reader {
	struct intake *intake;
	VEC(struct queue *) queues;
	VEC(struct pollfd) polls; /* one for each queue, and then `call_fd` */
	int call_fd;		  /* an eventfd: hand over, or end */
	pthread_t thread;
	bool running;
	unsigned exits; /* in this round */
	u64 woke_for_exits_at, woke_for_gap_at;
	u64 wary_until;
	struct ring_scratch scratch;
	struct stack_watch watch;
};

struct intake {
	struct intake_options options;
	const struct event *first;
	struct u64_map layouts; /* by id; empty when the first event is the only one */
	VEC(struct queue) queues;
	VEC(struct reader) readers;
	atomic_size_t queued; /* bytes, until the collector is done with them */
	atomic_bool ending, last_round, wakes_at_samples;
	sem_t handed_over;
};

static const struct event *layout_of(const struct intake *intake, const struct record *record)
{
	if (!intake->layouts.entries.count)
		return intake->first;

	const struct map_entry *entry =
		u64_map_find(&intake->layouts, load_u64(identifier_in(record)));
	return entry ? entry->pointer : intake->first;
}

/* How much of a stack copy is worth keeping, with that much queued. */
static size_t depth_allowed(size_t queued, size_t budget)
{
	if (queued < budget / 2)
		return SIZE_MAX;
	return queued < budget / 4 * 3 ? 2 * KIB : 128;
}

/* The losses came after the last record that was queued, and before now. */
static void note_gap(const struct intake *intake, struct queue *queue)
{
	struct time_span *gap = &queue->filling.map_gap;

	if (queue->channel->tracks)
		*gap = (struct time_span){gap->start ?: queue->latest + 1,
					  clock_ns(intake->first->attr.clockid)};
}

/* `queued` is what all queues hold. */
static void take_in(struct reader *reader, struct queue *queue, struct record *record,
		    const struct event *layout, size_t queued)
{
	const struct intake_options *options = &reader->intake->options;
	struct buffer *records = &queue->filling.records;
	u32 type = record_type(record);
	bool tracking = queue->channel->tracks && type != PERF_RECORD_SAMPLE;
	size_t limit = tracking ? options->budget / 2 * 3 : options->budget;

	reader->exits += type == PERF_RECORD_EXIT;
	if ((queued < limit || type == PERF_RECORD_LOST) &&
	    backlog_add(&queue->filling, record, layout, depth_allowed(queued, options->budget),
			&reader->watch)) {
		queue->latest = record->time;
		if (type == PERF_RECORD_MMAP2 && !options->context->plan->options->always_on) {
			record->data = (const u8 *)records->data + records->size - record->size;
			options->context->notice_map(options->context, record);
		}
		return;
	}
	queue->filling.dropped++;
	if (tracking)
		note_gap(reader->intake, queue);
}

/* Returns how many bytes it queued. */
static size_t drain(struct reader *reader, struct queue *queue)
{
	struct intake *intake = reader->intake;
	struct buffer *records = &queue->filling.records;
	size_t before = records->size, others = atomic_load(&intake->queued) - before;
	struct ring *ring = &queue->channel->ring;

	ring_begin(ring);

	/* Only now, since a thinner is set up before the records that need it are written. */
	struct thinner *thinner = queue->channel->thinner;
	for (struct bytes next; (next = ring_next(ring, &reader->scratch)).size;) {
		struct record record = {.data = next.data, .size = (u32)next.size};
		const struct event *layout = layout_of(intake, &record);

		if (!thinner || thinner_keeps(thinner, &record, &layout))
			take_in(reader, queue, &record, layout, others + records->size);
	}
	/* The kernel would tell of a loss only with its next record, which may never come. */
	if (ring->least_room < MIN(LARGEST_MAP_RECORD, ring->size / 2))
		note_gap(intake, queue);
	if (queue->channel->wakes_late && ring->least_room < ring->size / 8 * 3)
		reader->wary_until = monotonic_ns() + WARY_FOR_NS;
	atomic_fetch_add(&intake->queued, records->size - before);
	return records->size - before;
}

static void hand_over(struct reader *reader)
{
	const struct intake *intake = reader->intake;

	vec_for_each (queue, &reader->queues) {
		struct channel *channel = (*queue)->channel;

		drain(reader, *queue);
		(*queue)->handed_over = channel->ring.head;
		(*queue)->filling.ring_was_crowded = channel->ring.was_crowded;
		if (intake->last_round && channel->ring.was_crowded && !channel->counters.count)
			(*queue)->filling.flushed_losses =
				ring_flush_losses(&channel->ring, channel->cpu,
						  intake->first->attr.clockid, &reader->scratch);
		SWAP((*queue)->filling, (*queue)->taken);
	}
	stack_watch_read(&reader->watch);
	reader->exits = 0;
	sem_post(&reader->intake->handed_over);
}

/*
 * A stream of short processes would wake the tracking reader several times for each. When it found
 * little in a large ring, it can afford to sleep for a moment.
 */
static bool may_doze(const struct queue *queue, size_t drained)
{
	return queue->channel->role == CHANNEL_TRACKING && drained < 16 * KIB &&
	       queue->channel->ring.size >= 256 * KIB;
}

static bool has_news_of_exits(struct reader *reader)
{
	unsigned enough = reader->intake->options.exits_to_wake;

	if (!enough || reader->exits < enough ||
	    monotonic_ns() - reader->woke_for_exits_at < WAKE_FOR_EXITS_EVERY_NS)
		return false;
	reader->woke_for_exits_at = monotonic_ns();
	return true;
}

/* After a gap in the map records, a process keeps its names only if it is read before it ends. */
static bool has_news_of_gap(struct reader *reader, const struct queue *queue)
{
	if (!queue->filling.map_gap.start ||
	    monotonic_ns() - reader->woke_for_gap_at < WAKE_FOR_GAPS_EVERY_NS)
		return false;
	reader->woke_for_gap_at = monotonic_ns();
	return true;
}

/* With `all`, also the rings that have not yet asked for it. */
static void drain_ready(struct reader *reader, bool all)
{
	struct intake *intake = reader->intake;
	bool doze = true, sampled = false, has_gap = false;

	for (size_t i = 0; i < reader->queues.count; i++) {
		struct queue *queue = reader->queues.items[i];

		if (!all && !reader->polls.items[i].revents)
			continue;

		size_t drained = drain(reader, queue);
		has_gap |= has_news_of_gap(reader, queue);
		doze &= may_doze(queue, drained);
		sampled |= drained && queue->channel->role == CHANNEL_SAMPLES;
	}
	stack_watch_read(&reader->watch);
	if (atomic_load(&intake->queued) > intake->options.budget / 8 || has_gap ||
	    has_news_of_exits(reader) || (sampled && intake->wakes_at_samples))
		eventfd_write(intake->options.context->wake_fd, 1);
	if (doze)
		poll(&vec_last(&reader->polls), 1, DOZE_MS);
}

/* False if the reader may sleep until it is woken. */
static bool choose_timeout(struct reader *reader, struct timespec *timeout)
{
	bool watching = stack_watch_timeout(&reader->watch, timeout);

	if (monotonic_ns() >= reader->wary_until)
		return watching;
	if (!watching || (u64)timeout->tv_nsec > WARY_SLEEP_NS)
		*timeout = timespec_of(WARY_SLEEP_NS);
	return true;
}

static void *read_rings(void *argument)
{
	struct reader *reader = argument;
	eventfd_t calls;

	thread_ask_for_prompt_wakeups();
	for (;;) {
		struct timespec timeout;
		bool watching = choose_timeout(reader, &timeout);
		int ready = ppoll(reader->polls.items, reader->polls.count,
				  watching ? &timeout : NULL, NULL);

		if (atomic_load(&reader->intake->ending))
			return NULL;
		if (ready < 0)
			continue;
		if (vec_last(&reader->polls).revents && eventfd_read(reader->call_fd, &calls) == 0)
			hand_over(reader);
		else
			drain_ready(reader, watching);
	}
}

static size_t channel_number(const struct intake *intake, const struct queue *queue)
{
	return (size_t)(queue->channel - intake->options.channels->all.items);
}

static struct error *start_reader(struct intake *intake, struct reader *reader)
{
	AUTO_CLOSE int call_fd = eventfd(0, EFD_CLOEXEC);

	if (call_fd < 0)
		return error_errno(errno, "cannot start a reader");
	reader->intake = intake;
	reader->call_fd = call_fd;
	if (reader->queues.items[0]->channel->role != CHANNEL_TRACKING)
		reader->watch.readings = intake->options.context->readings;
	vec_for_each (queue, &reader->queues)
		TRY_ALLOC(vec_push(&reader->polls,
				   (struct pollfd){(*queue)->channel->ring.fd, POLLIN}));
	TRY_ALLOC(vec_push(&reader->polls, (struct pollfd){call_fd, POLLIN}));
	TRY(thread_start(&reader->thread, read_rings, reader));
	reader->running = true;
	take_fd(&call_fd);
	return NULL;
}

/* Reader 0 has the tracking rings, since noticing a map may wait for a file system. */
static struct error *start_readers(struct intake *intake)
{
	const struct channels *channels = intake->options.channels;
	size_t for_samples = (MAX(channels->allowance, 1) - 1) / CPUS_PER_READER + 1, position = 0;

	TRY_ALLOC(vec_resize(&intake->readers, 1 + for_samples));
	vec_for_each (queue, &intake->queues) {
		bool tracking = queue->channel->role == CHANNEL_TRACKING;
		size_t number = tracking ? 0 : 1 + position * for_samples / intake->queues.count;

		TRY_ALLOC(vec_push(&intake->readers.items[number].queues, queue));
		position++;
	}
	vec_for_each (reader, &intake->readers)
		if (reader->queues.count)
			TRY(start_reader(intake, reader));
	return NULL;
}

static struct error *add_layouts(struct intake *intake, const struct planned_event *planned,
				 const struct event *layout)
{
	vec_for_each (id, &planned->event.ids) {
		struct map_entry *entry = u64_map_put(&intake->layouts, *id);

		TRY_ALLOC(entry);
		entry->pointer = (void *)layout;
	}
	return NULL;
}

struct error *intake_create(const struct intake_options *options, struct intake **intake)
{
	AUTO_DESTROY(intake) struct intake *created = calloc(1, sizeof *created);
	const struct channels *channels = options->channels;
	const struct plan *plan = options->context->plan;

	TRY_ALLOC(created);
	created->options = *options;
	if (!options->budget)
		created->options.budget = MIN(120 * MIB + 4 * MIB * channels->allowance, GIB);
	created->first = plan_event(plan, 0);
	sem_init(&created->handed_over, 0, 0);
	if (plan->events.count > 1)
		vec_for_each (planned, &plan->events)
			TRY(add_layouts(created, *planned, &(*planned)->event));
	vec_for_each (channel, &channels->all)
		if (channel->ring.control)
			TRY_ALLOC(vec_push(&created->queues, (struct queue){channel}));
	TRY(start_readers(created));
	*intake = TAKE(created);
	return NULL;
}

void intake_destroy(struct intake *intake)
{
	atomic_store(&intake->ending, true);
	vec_for_each (reader, &intake->readers) {
		if (reader->running) {
			eventfd_write(reader->call_fd, 1);
			pthread_join(reader->thread, NULL);
			close(reader->call_fd);
		}
		vec_deinit(&reader->queues);
		vec_deinit(&reader->polls);
		stack_watch_deinit(&reader->watch);
	}
	vec_for_each (queue, &intake->queues) {
		buffer_deinit(&queue->filling.records);
		buffer_deinit(&queue->taken.records);
	}
	vec_deinit(&intake->readers);
	vec_deinit(&intake->queues);
	u64_map_deinit(&intake->layouts);
	sem_destroy(&intake->handed_over);
	free(intake);
}

void intake_wake_at_samples(struct intake *intake, bool on)
{
	intake->wakes_at_samples = on;
}

static bool has_news(const struct reader *reader)
{
	vec_for_each (queue, &reader->queues)
		if (reader->intake->last_round ||
		    ring_written(&(*queue)->channel->ring) != (*queue)->handed_over)
			return true;
	return false;
}

/* Trades what was taken last time, emptied, for what the readers have. */
static void take_from_readers(struct intake *intake)
{
	size_t called = 0;

	vec_for_each (queue, &intake->queues) {
		struct buffer *records = &queue->taken.records;
		size_t size = records->size;

		if (records->capacity > ROOMY_QUEUE && size < records->capacity / 8)
			buffer_deinit(records);
		records->size = 0;
		queue->taken = (struct backlog){*records};
		atomic_fetch_sub(&intake->queued, size);
	}
	vec_for_each (reader, &intake->readers) {
		if (has_news(reader)) {
			eventfd_write(reader->call_fd, 1);
			called++;
		}
	}
	while (called--)
		TEMP_FAILURE_RETRY(sem_wait(&intake->handed_over));
}

static struct error *tell_of_loss(struct intake *intake, struct queue *queue, u32 type, u64 count,
				  u64 now)
{
	const struct planned_event *first = intake->options.context->plan->events.items[0];
	struct sample_id id = {.cpu = queue->channel->cpu, .time = now, .id = first->id};
	AUTO(buffer_deinit) struct buffer lost = {0};
	size_t before = queue->taken.records.size;

	if (!count)
		return NULL;
	encode_lost(&lost, intake->first, type, count, &id);
	TRY(buffer_check(&lost));
	TRY_ALLOC(
		backlog_add(&queue->taken,
			    &(struct record){.data = (const u8 *)lost.data, .size = (u32)lost.size},
			    intake->first, SIZE_MAX, NULL));
	atomic_fetch_add(&intake->queued, queue->taken.records.size - before);
	return NULL;
}

static struct error *count_losses(struct intake *intake, struct queue *queue, u64 now, bool last,
				  struct account *account)
{
	bool tracking = queue->channel->role == CHANNEL_TRACKING;
	u64 dropped = queue->taken.dropped;
	u64 told = queue->taken.losses_told;
	u64 all = last ? channel_losses(queue->channel) : 0;

	queue->lost += told;

	/* Some kernels also drop samples for which the ring has room, and only count those. */
	u64 untold = all > queue->lost ? all - queue->lost : queue->taken.flushed_losses;
	u64 overflowed = queue->taken.ring_was_crowded ? untold : 0;
	account->items[tracking ? ACCOUNT_LOST_MAPS : ACCOUNT_LOST_IN_RING] += told + overflowed;
	account->items[tracking ? ACCOUNT_LOST_MAPS : ACCOUNT_LOST_IN_QUEUE] += dropped;
	TRY(tell_of_loss(intake, queue, PERF_RECORD_LOST, dropped + overflowed, now));
	return tracking ? NULL
			: tell_of_loss(intake, queue, PERF_RECORD_LOST_SAMPLES, untold - overflowed,
				       now);
}

struct error *intake_collect(struct intake *intake, struct round *round)
{
	intake->last_round = round->last;
	take_from_readers(intake);
	vec_for_each (queue, &intake->queues) {
		bool spare = queue->channel->role == CHANNEL_SPARE;
		size_t channel = channel_number(intake, queue);

		time_span_include(&round->map_gap, queue->taken.map_gap);
		if (!spare)
			TRY(count_losses(intake, queue, round->now, round->last,
					 intake->options.context->account));
		for (size_t offset = 0; offset < queue->taken.records.size;) {
			struct queued_record queued = backlog_next(&queue->taken, &offset);

			queued.tag = (u32)channel + 1;
			queued.cpu_position = (u16)(channel / CHANNEL_ROLES);
			if (!spare || record_type(&queued.record) != PERF_RECORD_LOST)
				TRY_ALLOC(vec_push(round->records, queued));
		}
	}
	return NULL;
}
