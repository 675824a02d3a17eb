/*
 * The writing end of a ring. It has one writer at a time, so it needs only loads and stores.
 *
 * The writer keeps its position to itself, and the memory is whole after each store: a program
 * that is killed anywhere leaves every finished event readable and no other. A reader copies a
 * sub-buffer, then checks that its sequence number is unchanged.
 */
#pragma once

#include "trace/layout.h"

struct ring_writer {
	u64 *next;
	u64 room; /* in bytes */
	u64 commit;
	struct trace_subbuf *subbuf;
	struct trace_ring *ring;
	const struct trace_slot *slot;
	u32 subbuf_size, subbuf_count;
	u64 sequence, dropped;
	struct trace_tally before;
};

static inline struct trace_tally ring_written(const struct ring_writer *writer)
{
	return trace_tally_sum(writer->before, trace_commit_tally(writer->commit));
}

static inline void ring_open_subbuf(struct ring_writer *writer)
{
	u64 offset =
		trace_subbuf_offset(writer->subbuf_size, writer->subbuf_count, ++writer->sequence);
	struct trace_subbuf *subbuf = (struct trace_subbuf *)((char *)writer->ring + offset);

	writer->before = ring_written(writer);
	writer->commit = 0;
	writer->subbuf = subbuf;
	writer->next = (u64 *)(subbuf + 1);
	writer->room = writer->subbuf_size - sizeof *subbuf;

	/* Whoever sees any of the new contents must also see that the old ones are gone. */
	STORE(subbuf->sequence, 0, RELAXED);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	STORE(subbuf->commit, 0, RELAXED);
	STORE(subbuf->before.events, writer->before.events, RELAXED);
	STORE(subbuf->before.bytes, writer->before.bytes, RELAXED);
	STORE(subbuf->dropped_before, writer->dropped, RELAXED);
	STORE(subbuf->sequence, writer->sequence, RELEASE);
	STORE(writer->ring->sequence, writer->sequence, RELEASE);
}

/* `ring` is zeroed memory of trace_ring_size(). */
static inline void ring_writer_init(struct ring_writer *writer, struct trace_ring *ring,
				    const struct trace_slot *slot, u32 subbuf_size,
				    u32 subbuf_count)
{
	*writer = (struct ring_writer){
		.ring = ring,
		.slot = slot,
		.subbuf_size = subbuf_size,
		.subbuf_count = subbuf_count,
	};
	ring_open_subbuf(writer);
}

/* Makes the next event start a new sub-buffer. */
static inline void ring_close_subbuf(struct ring_writer *writer)
{
	if (writer->commit)
		writer->room = 0;
}

/* For an event that does not fit in `room`. If it must be dropped, counts it and gives false. */
static inline bool ring_make_room(struct ring_writer *writer, u64 size, bool overwrite)
{
	if (size <= writer->subbuf_size - sizeof(struct trace_subbuf)) {
		u64 reading = LOAD(writer->slot->reading, ACQUIRE);

		if (overwrite || writer->sequence + 1 - MAX(reading, 1) < writer->subbuf_count) {
			ring_open_subbuf(writer);
			return true;
		}
		/* No smaller event may slip in, so that the gap lies between two sub-buffers. */
		ring_close_subbuf(writer);
	}
	STORE(writer->ring->dropped, ++writer->dropped, RELAXED);
	return false;
}

/* Starts an event that fits. The caller stores its words from the address given. */
static inline u64 *ring_begin(struct ring_writer *writer)
{
	STORE(writer->subbuf->commit, writer->commit | TRACE_WRITING, RELEASE);
	return writer->next;
}

static inline void ring_commit(struct ring_writer *writer, u64 size)
{
	writer->next += size / sizeof(u64);
	writer->room -= size;
	writer->commit += UINT64_C(1) << 32 | size;
	STORE(writer->subbuf->commit, writer->commit, RELEASE);
}
