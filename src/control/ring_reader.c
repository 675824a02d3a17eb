#include "control/ring_reader.h"

/* Only a writer that laps the whole ring between two of our loads forces another try. */
enum {
	MAX_TRIES = 100
};

void ring_reader_copy(const struct ring_reader *reader, u64 offset, void *to, size_t size)
{
	if (reader->mapping) {
		const u64 *words = (const u64 *)(reader->mapping + offset);

		for (size_t i = 0; i < size / sizeof(u64); i++) {
			u64 word = LOAD(words[i], ACQUIRE);
			memcpy((char *)to + i * sizeof word, &word, sizeof word);
		}
		return;
	}
	ssize_t got = pread(reader->fd, to, size, reader->file_offset + offset);
	size_t valid = MAX(got, 0);

	memset((char *)to + valid, 0, size - valid);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
}

static u64 ring_load(const struct ring_reader *reader, u64 offset)
{
	u64 word;

	ring_reader_copy(reader, offset, &word, sizeof word);
	return word;
}

static u64 subbuf_offset(const struct ring_reader *reader, u64 sequence)
{
	return trace_subbuf_offset(reader->subbuf_size, reader->subbuf_count, sequence);
}

static bool subbuf_is_current(const struct ring_reader *reader, u64 sequence)
{
	return ring_load(reader, subbuf_offset(reader, sequence)) == sequence;
}

/* For a sequence number that the ring has published. False if that sub-buffer has been reused. */
static bool subbuf_read_head(const struct ring_reader *reader, u64 sequence,
			     struct trace_subbuf *head)
{
	ring_reader_copy(reader, subbuf_offset(reader, sequence), head, sizeof *head);
	return subbuf_is_current(reader, sequence) &&
	       trace_commit_tally(head->commit).bytes <= reader->subbuf_size - sizeof *head;
}

static void find_oldest(const struct ring_reader *reader, struct ring_view *view)
{
	u64 held = MIN(view->sequence, reader->subbuf_count);
	struct trace_subbuf head;

	view->gone = view->written;
	for (view->oldest_sequence = view->sequence - held + 1;; view->oldest_sequence++) {
		if (subbuf_read_head(reader, view->oldest_sequence, &head)) {
			view->gone = head.before;
			return;
		}
		if (view->oldest_sequence == view->sequence)
			return;
	}
}

bool ring_reader_look(const struct ring_reader *reader, struct ring_view *view)
{
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		/* Read first, so that no drop in the view comes after an event that is not. */
		u64 dropped = ring_load(reader, offsetof(struct trace_ring, dropped));
		u64 sequence = ring_load(reader, offsetof(struct trace_ring, sequence));
		struct trace_subbuf head;

		if (!sequence || sequence > INT64_MAX || !subbuf_read_head(reader, sequence, &head))
			continue;
		struct trace_tally committed = trace_commit_tally(head.commit);
		*view = (struct ring_view){
			.sequence = sequence,
			.committed = committed.bytes,
			.writing = head.commit & TRACE_WRITING,
			.written = trace_tally_sum(head.before, committed),
			.dropped = MAX(dropped, head.dropped_before),
		};
		find_oldest(reader, view);
		return true;
	}
	return false;
}

void ring_reader_seek_oldest(struct ring_reader *reader, const struct ring_view *view)
{
	struct trace_subbuf head;
	bool intact = subbuf_read_head(reader, view->oldest_sequence, &head);

	reader->sequence = view->oldest_sequence;
	reader->taken = 0;
	reader->passed = view->gone;
	reader->skipped = view->gone.events;
	reader->dropped = intact ? head.dropped_before : 0;
}

void ring_reader_seek_end(struct ring_reader *reader, const struct ring_view *view)
{
	reader->sequence = view->sequence;
	reader->taken = view->committed;
	reader->skipped += trace_tally_since(view->written, reader->passed).events;
	reader->passed = view->written;
	reader->dropped = view->dropped;
}

/* Moves the books forward to a point in the ring, and gives the number of events lost so. */
static u64 catch_up(struct ring_reader *reader, struct trace_tally point, u64 dropped)
{
	struct trace_tally missed = trace_tally_since(point, reader->passed);
	u64 newly_dropped = dropped - MIN(dropped, reader->dropped);

	reader->passed = trace_tally_sum(reader->passed, missed);
	reader->skipped += missed.events;
	reader->dropped += newly_dropped;
	return missed.events + newly_dropped;
}

static struct trace_tally whole_events(const u64 *words, size_t size)
{
	struct trace_tally whole = {0};

	while (size - whole.bytes >= sizeof(struct trace_event)) {
		const struct trace_event *event = (const void *)(words + whole.bytes / sizeof(u64));
		u32 event_size = trace_label_size(event->label);

		if (event_size < sizeof *event || event_size % sizeof(u64) ||
		    event_size > size - whole.bytes)
			break;
		whole.events++;
		whole.bytes += event_size;
	}
	return whole;
}

/* False if the sub-buffer at the position has nothing more to give. */
static bool take_from_subbuf(struct ring_reader *reader, const struct ring_view *view, u64 *room,
			     struct ring_chunk *chunk)
{
	struct trace_subbuf head;

	if (!subbuf_read_head(reader, reader->sequence, &head))
		return false;
	chunk->lost += catch_up(reader, head.before, head.dropped_before);

	u32 end = reader->sequence == view->sequence ? view->committed
						     : trace_commit_tally(head.commit).bytes;
	size_t size = MIN(end - MIN(end, reader->taken), RING_CHUNK_SIZE);

	ring_reader_copy(reader,
			 subbuf_offset(reader, reader->sequence) + sizeof head + reader->taken,
			 room, size);
	if (!subbuf_is_current(reader, reader->sequence))
		return false;

	struct trace_tally whole = whole_events(room, size);
	reader->taken += whole.bytes;
	reader->passed = trace_tally_sum(reader->passed, whole);
	chunk->events = (struct bytes){(const u8 *)room, whole.bytes};
	return whole.events;
}

bool ring_reader_next(struct ring_reader *reader, const struct ring_view *view, u64 *room,
		      struct ring_chunk *chunk)
{
	*chunk = (struct ring_chunk){0};
	while (reader->sequence <= view->sequence) {
		if (reader->sequence >= view->oldest_sequence &&
		    take_from_subbuf(reader, view, room, chunk))
			return true;
		if (reader->sequence == view->sequence) {
			chunk->lost += catch_up(reader, view->written, view->dropped);
			reader->taken = view->committed;
			break;
		}
		reader->sequence = MAX(reader->sequence + 1, view->oldest_sequence);
		reader->taken = 0;
	}
	return chunk->lost;
}

void ring_reader_release(const struct ring_reader *reader, struct trace_slot *slot)
{
	STORE(slot->skipped, reader->skipped, RELAXED);
	trace_tally_store(&slot->passed, reader->passed);
	STORE(slot->reading, reader->sequence, RELEASE);
}
