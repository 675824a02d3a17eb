#include "record/sources/perf/backlog.h"

/* Precedes each record in the buffer. */
struct arrival {
	u64 time;
	u32 event;
	u16 size;
	bool shortened;
};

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

bool backlog_add(struct backlog *backlog, struct record *record, const struct event *event,
		 size_t depth, struct stack_watch *watch)
{
	struct buffer *queue = &backlog->records;
	struct arrival arrival = {.event = event->index, .size = (u16)record->size};
	u8 *room = (u8 *)buffer_room(queue, sizeof arrival + record->size);
	struct sample_details details = {0};
	struct sample sample;
	struct sample_id id;
	u64 lost;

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
		if (record_type(record) == PERF_RECORD_LOST && decode_lost(record, &lost))
			backlog->losses_told += lost;
	}
	if (details.user_stack_room) {
		arrival.shortened = sample.user_stack.size > depth;
		arrival.size = (u16)copy_trimmed(
			room + sizeof arrival, record, &sample, &details,
			arrival.shortened ? depth : stack_watch_notice(watch, event, &sample));
	} else {
		memcpy(room + sizeof arrival, record->data, record->size);
	}
	record->time = arrival.time;
	memcpy(room, &arrival, sizeof arrival);
	queue->size += sizeof arrival + arrival.size;
	return true;
}

struct queued_record backlog_next(const struct backlog *backlog, size_t *offset)
{
	const u8 *at = (const u8 *)backlog->records.data + *offset;
	struct arrival arrival;

	memcpy(&arrival, at, sizeof arrival);
	*offset += sizeof arrival + arrival.size;
	return (struct queued_record){
		.record = {at + sizeof arrival, arrival.time, arrival.size, arrival.event},
		.shortened = arrival.shortened,
	};
}
