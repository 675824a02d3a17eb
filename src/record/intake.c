/* Reader threads, and the queues between them and the ordered pass. */
#include "record/intake.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/pool.h"
#include "perfdata/encode.h"

#define CPUS_PER_READER 4
#define READER_NICENESS (-15)
#define ROOMY_QUEUE (16 * MIB) /* a larger one is freed once it is mostly empty */

/* Precedes each record in a queue. */
struct arrival {
	u64 time;
	u32 event;
	u16 size;
	bool shortened;
};

struct queue {
	struct channel *channel;
	pthread_mutex_t lock; /* over the ring and these two */
	struct buffer filling;
	u64 dropped;

	/* The collector's. */
	struct buffer taken;
	u64 lost; /* that the kernel has told of */
};

struct reader {
	struct intake *intake;
	VEC(struct queue *) queues;
	VEC(struct pollfd) polls; /* one for each queue, and then the stop signal */
	pthread_t thread;
	bool running;
	struct ring_scratch scratch;
};

struct intake {
	struct intake_options options;
	const struct event *first;
	struct u64_map layouts; /* by id; empty when records carry none */
	VEC(struct queue) queues;
	VEC(struct reader) readers;
	atomic_size_t queued; /* bytes, until the collector is done with them */
	int stop_fd;
	struct ring_scratch scratch;
};

static const struct event *layout_of(const struct intake *intake, const struct record *record)
{
	if (!intake->layouts.entries.count)
		return intake->first;

	const struct map_entry *entry = u64_map_find(&intake->layouts, record_identifier(record));
	return entry ? entry->pointer : intake->first;
}

/* How much of a stack copy is worth keeping, with that much queued. */
static size_t depth_allowed(size_t queued, size_t budget)
{
	if (queued < budget / 2)
		return SIZE_MAX;
	return queued < budget / 4 * 3 ? 2 * KIB : 128;
}

/*
 * Appends a sample with no more than `kept` bytes of its stack copy. A copy that the kernel could
 * not fill stays one word short of its room, so that it can still be told from a full one.
 */
static size_t copy_trimmed(u8 *to, const struct record *record, const struct sample *sample,
			   const struct sample_details *details, size_t kept)
{
	size_t room = MIN(align_up(kept, sizeof(u64)) + sizeof(u64), details->user_stack_room);
	size_t before = (size_t)(sample->user_stack.data - record->data);
	size_t after = record->size - details->user_end;
	u16 size = (u16)(before + room + sizeof(u64) + after);

	memcpy(to, record->data, before + kept);
	memcpy(to + offsetof(struct perf_event_header, size), &size, sizeof size);
	memcpy(to + before - sizeof(u64), &(u64){room}, sizeof(u64));
	memset(to + before + kept, 0, room - kept);
	memcpy(to + before + room, &(u64){kept}, sizeof(u64));
	memcpy(to + size - after, record->data + details->user_end, after);
	return size;
}

/* False without memory, and for a record that makes no sense. */
static bool enqueue(struct buffer *queue, const struct record *record, const struct event *event,
		    size_t depth)
{
	struct arrival arrival = {.event = event->index, .size = (u16)record->size};
	u8 *room = (u8 *)buffer_room(queue, sizeof arrival + record->size);
	struct sample_details details = {0};
	struct sample sample;
	struct sample_id id;

	queue->failed = false; /* what it holds is still good */
	if (!room)
		return false;
	if (record_type(record) == PERF_RECORD_SAMPLE) {
		if (!decode_sample_details(record, event, &sample, &details))
			return false;
		arrival.time = sample.time;
	} else {
		if (!decode_sample_id(record, event, &id))
			return false;
		arrival.time = id.time;
	}
	if (details.user_stack_room) {
		arrival.shortened = sample.user_stack.size > depth;
		arrival.size = (u16)copy_trimmed(room + sizeof arrival, record, &sample, &details,
						 MIN(sample.user_stack.size, depth));
	} else {
		memcpy(room + sizeof arrival, record->data, record->size);
	}
	memcpy(room, &arrival, sizeof arrival);
	queue->size += sizeof arrival + arrival.size;
	return true;
}

/* The caller holds the queue's lock. */
static void drain(struct intake *intake, struct queue *queue, struct ring_scratch *scratch)
{
	const struct intake_options *options = &intake->options;
	bool tracking = queue->channel->role == CHANNEL_TRACKING;
	size_t limit = tracking ? options->budget / 2 * 3 : options->budget;
	size_t others = atomic_load(&intake->queued) - queue->filling.size;
	size_t before = queue->filling.size;
	struct ring *ring = &queue->channel->ring;

	ring_begin(ring);
	for (struct bytes next; (next = ring_next(ring, scratch)).size;) {
		struct record record = {.data = next.data, .size = (u32)next.size};
		size_t queued = others + queue->filling.size;
		u32 type = record_type(&record);

		if (type == PERF_RECORD_MMAP2 && options->notice_map)
			options->notice_map(options->context, &record);
		if ((queued >= limit && type != PERF_RECORD_LOST) ||
		    !enqueue(&queue->filling, &record, layout_of(intake, &record),
			     depth_allowed(queued, options->budget)))
			queue->dropped++;
	}
	atomic_fetch_add(&intake->queued, queue->filling.size - before);
}

static void *read_rings(void *argument)
{
	struct reader *reader = argument;
	struct intake *intake = reader->intake;

	/* For this thread alone, and only where it is allowed. */
	setpriority(PRIO_PROCESS, (id_t)gettid(), READER_NICENESS);
	while (!vec_last(&reader->polls).revents) {
		if (poll(reader->polls.items, reader->polls.count, -1) < 0 && errno != EINTR)
			break;
		for (size_t i = 0; i < reader->queues.count; i++) {
			if (reader->polls.items[i].revents) {
				LOCK_SCOPE(&reader->queues.items[i]->lock);
				drain(intake, reader->queues.items[i], &reader->scratch);
			}
		}
		if (atomic_load(&intake->queued) > intake->options.budget / 8)
			eventfd_write(intake->options.wake_fd, 1);
	}
	return NULL;
}

static struct error *add_layouts(struct intake *intake, const struct source *source,
				 const struct event *layout)
{
	vec_for_each (id, &source->event.ids) {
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
	const struct plan *plan = options->plan;

	TRY_ALLOC(created);
	created->options = *options;
	if (!options->budget)
		created->options.budget = MIN(120 * MIB + channels->cpus.count * 4 * MIB, GIB);
	created->first = plan_event(plan, 0);
	created->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (created->stop_fd < 0)
		return error_errno(errno, "cannot set up the readers");
	if (plan->sources.count > 1)
		vec_for_each (source, &plan->sources)
			TRY(add_layouts(created, *source, &(*source)->event));
	vec_for_each (channel, &channels->all)
		if (channel->ring.control)
			TRY_ALLOC(vec_push(&created->queues,
					   (struct queue){channel, PTHREAD_MUTEX_INITIALIZER}));
	*intake = TAKE(created);
	return NULL;
}

void intake_destroy(struct intake *intake)
{
	eventfd_write(intake->stop_fd, 1);
	vec_for_each (reader, &intake->readers) {
		if (reader->running)
			pthread_join(reader->thread, NULL);
		vec_deinit(&reader->queues);
		vec_deinit(&reader->polls);
	}
	vec_for_each (queue, &intake->queues) {
		buffer_deinit(&queue->filling);
		buffer_deinit(&queue->taken);
	}
	vec_deinit(&intake->readers);
	vec_deinit(&intake->queues);
	u64_map_deinit(&intake->layouts);
	close_pointee(&intake->stop_fd);
	free(intake);
}

static size_t channel_number(const struct intake *intake, const struct queue *queue)
{
	return (size_t)(queue->channel - intake->options.channels->all.items);
}

/* Reader 0 has the tracking rings, since noticing a map may wait for a file system. */
struct error *intake_start_readers(struct intake *intake)
{
	size_t cpus = intake->options.channels->cpus.count;

	TRY_ALLOC(vec_resize(&intake->readers, 2 + (cpus - 1) / CPUS_PER_READER));
	vec_for_each (queue, &intake->queues) {
		size_t group = channel_number(intake, queue) / CHANNEL_ROLES / CPUS_PER_READER;
		struct reader *reader =
			&intake->readers
				 .items[queue->channel->role == CHANNEL_TRACKING ? 0 : 1 + group];

		TRY_ALLOC(vec_push(&reader->queues, queue));
		TRY_ALLOC(
			vec_push(&reader->polls, (struct pollfd){queue->channel->ring.fd, POLLIN}));
	}
	vec_for_each (reader, &intake->readers) {
		if (!reader->queues.count)
			continue;
		reader->intake = intake;
		TRY_ALLOC(vec_push(&reader->polls, (struct pollfd){intake->stop_fd, POLLIN}));
		TRY(thread_start(&reader->thread, read_rings, reader));
		reader->running = true;
	}
	return NULL;
}

static void release_taken(struct intake *intake, struct queue *queue)
{
	atomic_fetch_sub(&intake->queued, queue->taken.size);
	if (queue->taken.capacity > ROOMY_QUEUE && queue->taken.size < queue->taken.capacity / 8)
		buffer_deinit(&queue->taken);
	queue->taken.size = 0;
}

/* Swaps the queue's buffers. Returns how many records it has dropped since the last time. */
static u64 take_queued(struct intake *intake, struct queue *queue)
{
	LOCK_SCOPE(&queue->lock);
	drain(intake, queue, &intake->scratch);
	SWAP(queue->filling, queue->taken);

	u64 dropped = queue->dropped;
	queue->dropped = 0;
	return dropped;
}

static struct passing next_passing(const struct queue *queue, size_t *offset)
{
	const u8 *at = (const u8 *)queue->taken.data + *offset;
	struct arrival arrival;

	memcpy(&arrival, at, sizeof arrival);
	*offset += sizeof arrival + arrival.size;
	return (struct passing){
		.record = {at + sizeof arrival, arrival.time, arrival.size, arrival.event},
		.shortened = arrival.shortened,
	};
}

static u64 losses_told(const struct queue *queue)
{
	u64 total = 0, count;

	for (size_t offset = 0; offset < queue->taken.size;) {
		struct record record = next_passing(queue, &offset).record;

		if (record_type(&record) == PERF_RECORD_LOST && decode_lost(&record, &count))
			total += count;
	}
	return total;
}

static struct error *tell_of_loss(struct intake *intake, struct queue *queue, u64 count, u64 now)
{
	const struct source *first = intake->options.plan->sources.items[0];
	struct sample_id id = {.cpu = queue->channel->cpu, .time = now, .id = first->id};
	AUTO(buffer_deinit) struct buffer lost = {0};
	size_t before = queue->taken.size;

	encode_lost(&lost, intake->first, PERF_RECORD_LOST, count, &id);
	TRY(buffer_check(&lost));
	TRY_ALLOC(enqueue(&queue->taken,
			  &(struct record){.data = (const u8 *)lost.data, .size = (u32)lost.size},
			  intake->first, SIZE_MAX));
	atomic_fetch_add(&intake->queued, queue->taken.size - before);
	return NULL;
}

static struct error *count_losses(struct intake *intake, struct queue *queue, u64 dropped, u64 now,
				  bool last, struct account *account)
{
	bool tracking = queue->channel->role == CHANNEL_TRACKING;
	u64 told = losses_told(queue), all = last ? channel_losses(queue->channel) : 0;

	queue->lost += told;

	u64 untold = all > queue->lost ? all - queue->lost : 0;
	account->items[tracking ? ACCOUNT_LOST_MAPS : ACCOUNT_LOST_IN_RING] += told + untold;
	account->items[tracking ? ACCOUNT_LOST_MAPS : ACCOUNT_LOST_IN_QUEUE] += dropped;
	return dropped + untold ? tell_of_loss(intake, queue, dropped + untold, now) : NULL;
}

struct error *intake_collect(struct intake *intake, u64 now, bool last, passing_list *records,
			     struct account *account)
{
	vec_for_each (queue, &intake->queues)
		release_taken(intake, queue);
	vec_for_each (queue, &intake->queues) {
		bool spare = queue->channel->role == CHANNEL_SPARE;
		u64 dropped = take_queued(intake, queue);

		if (!spare)
			TRY(count_losses(intake, queue, dropped, now, last, account));
		for (size_t offset = 0; offset < queue->taken.size;) {
			struct passing passing = next_passing(queue, &offset);

			passing.channel = (u32)channel_number(intake, queue);
			if (!spare || record_type(&passing.record) != PERF_RECORD_LOST)
				TRY_ALLOC(vec_push(records, passing));
		}
	}
	return NULL;
}
