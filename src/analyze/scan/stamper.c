#include "analyze/scan/stamper.h"

#include "analyze/scan/events.h"
#include "base/prefetch.h"
#include "model/stamp.h"
#include "perfdata/own/off_cpu.h"

#define LOOK_AHEAD 8

void stamper_init(struct stamper *stamper, const struct playback *playback, bool wants_all)
{
	const struct event *clock = find_running_event(playback->recording);

	*stamper = (struct stamper){playback, wants_all, .clock.event = clock};
	if (clock)
		stamper->clock.period_offset = sample_offset_of(clock, PERF_SAMPLE_PERIOD);
}

void stamper_deinit(struct stamper *stamper)
{
	read_splitter_deinit(&stamper->splitter);
}

/* In place: an item that is built on the stack stalls the CPU as it is copied from there. */
static inline void start_item(struct item *item, const struct record *record, enum item_kind kind)
{
	const size_t half = offsetof(struct item, nanoseconds);

	/* Cleared whole, it is long enough for gcc to use `rep stos`, which is slow to start. */
	memset(item, 0, half);
	memset((char *)item + half, 0, sizeof *item - half);
	item->cpu = -1;
	item->time = record->time;
	item->event = item->layout = record->event;
	item->kind = kind;
	item->samples = kind == ITEM_SAMPLE;
	item->data = record->data;
	item->size = record->size;
}

/* For an item that has its stamp. */
static enum item_kind classify(const struct record *record, struct item *item)
{
	u32 type = record_type(record);
	struct task_record task;

	switch (type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (!item->stamp.task)
			return ITEM_OTHER;
		if (!switch_leaves(record))
			return ITEM_SWITCH_IN;
		return switch_blocks(record) ? ITEM_BLOCK : ITEM_PREEMPT;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		if (!decode_task(record, &task) || task.synthesized)
			return ITEM_OTHER;
		item->subject.pid = task.pid;
		item->subject.tid = task.tid;
		return type == PERF_RECORD_FORK ? ITEM_BIRTH : ITEM_EXIT;
	case PERF_RECORD_COMM:
		return item->stamp.task && (record_misc(record) & PERF_RECORD_MISC_COMM_EXEC)
			       ? ITEM_EXEC
			       : ITEM_OTHER;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		if (!decode_lost(record, &item->lost))
			return ITEM_OTHER;
		return type == PERF_RECORD_LOST ? ITEM_LOSS : ITEM_THREAD_LOSS;
	default:
		return ITEM_OTHER;
	}
}

static struct error *take_other(struct stamper *stamper, const struct record *record,
				struct feed *feed)
{
	const struct playback *playback = stamper->playback;
	bool of_event = record_type(record) < RECORD_ATTR &&
			record->event < playback->recording->events.count;
	const struct event *event = of_event ? playback_event(playback, record->event) : NULL;
	struct sample_id id;
	struct item item;

	start_item(&item, record, ITEM_OTHER);
	if (event)
		account_count_record(&stamper->counted, record, event);
	TRY(machine_take_record(playback->machine, record, event, &item.stamp));
	if (!stamper->wants_all)
		return NULL;
	if (event && decode_sample_id(record, event, &id)) {
		item.cpu = id.cpu;
		TRY_ALLOC(id.tid == -1 ||
			  machine_stamp(playback->machine, id.pid, id.tid, &item.stamp));
	}
	item.kind = classify(record, &item);
	TRY_ALLOC(vec_push(&feed->items, item));
	return NULL;
}

static i32 sample_cpu(const struct record *record, const struct event *event)
{
	size_t offset = sample_offset_of(event, PERF_SAMPLE_CPU);

	return offset && record->size >= offset + sizeof(u32) ? (i32)load_u32(record->data + offset)
							      : -1;
}

/* Replaces the feed's last item by one for each counter that grew. */
static NOINLINE struct error *split_by_counter(struct stamper *stamper, const struct event *event,
					       struct feed *feed)
{
	struct item item = vec_last(&feed->items);
	struct sample fields;

	if (!item_decode(&item, stamper->playback, &fields))
		return NULL;
	feed->items.count--;
	TRY(read_splitter_split(&stamper->splitter, stamper->playback->recording, event, &fields));
	vec_for_each (share, &stamper->splitter.shares) {
		item.event = share->event->index;
		item.period = share->period;
		TRY_ALLOC(vec_push(&feed->items, item));
	}
	return NULL;
}

static struct error *take_sample(struct stamper *stamper, const struct record *record,
				 struct feed *feed)
{
	const struct event *event = playback_event(stamper->playback, record->event);

	TRY_ALLOC(vec_reserve(&feed->items, 1));
	struct item *item = &feed->items.items[feed->items.count++];

	start_item(item, record, ITEM_SAMPLE);
	TRY(machine_take_record(stamper->playback->machine, record, event, &item->stamp));
	if (stamper->wants_all)
		item->cpu = sample_cpu(record, event);
	return unlikely(event_carries_counters(event)) ? split_by_counter(stamper, event, feed)
						       : NULL;
}

/* Before any stage or filter has had its say. */
static void count_clock_samples(struct stamper *stamper, const struct feed *feed, size_t first)
{
	for (size_t i = first; i < feed->items.count; i++)
		if (feed->items.items[i].kind == ITEM_SAMPLE)
			clock_samples_add(&stamper->clock, &feed->items.items[i]);
}

/* Records without a time have 0, which counts as the latest when 1 is taken off. */
static void note_times(struct stamper *stamper, const struct batch *batch)
{
	u64 first = stamper->first_time - 1, last = MAX(stamper->last_time, batch->burst_end);

	vec_for_each (record, &batch->records) {
		first = MIN(first, record->time - 1);
		last = MAX(last, record->time);
	}
	stamper->first_time = first + 1;
	stamper->last_time = last;
}

/* A stream brings newer ones as it goes, which a live view must not read from under the reader. */
static void note_account(struct stamper *stamper)
{
	__auto_type attachments = &stamper->playback->recording->attachments;

	for (struct account account; stamper->attachments < attachments->count;) {
		const struct attachment *attachment = &attachments->items[stamper->attachments++];

		if (attachment->kind == ATTACHMENT_ACCOUNT &&
		    account_decode(attachment->data, &account))
			stamper->recorded = account;
	}
}

struct error *stamper_stamp(struct stamper *stamper, const struct batch *batch, struct feed *feed)
{
	const struct record *records = batch->records.items;
	size_t first = feed->items.count;

	note_times(stamper, batch);
	note_account(stamper);
	TRY(machine_refresh(stamper->playback->machine));
	for (size_t at = 0, count = batch->records.count; at < count; at++) {
		if (count - at > LOOK_AHEAD)
			prefetch(records[at + LOOK_AHEAD].data);
		TRY(likely(record_type(&records[at]) == PERF_RECORD_SAMPLE)
			    ? take_sample(stamper, &records[at], feed)
			    : take_other(stamper, &records[at], feed));
	}
	if (!stamper->leaves_clock)
		count_clock_samples(stamper, feed, first);
	return NULL;
}
