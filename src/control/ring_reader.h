/*
 * The reading end of a ring. It never makes the writer wait, and whatever the memory holds it
 * stays in bounds, ends, and gives only whole events.
 */
#pragma once

#include "trace/layout.h"

/* One event fits, and so does the usual sub-buffer. */
#define RING_CHUNK_SIZE (128 * KIB)

struct ring_reader {
	/* A ring in a file is read through `fd`: a mapping would fault if the file were cut. */
	const u8 *mapping;
	int fd;
	u64 file_offset;
	u32 subbuf_size, subbuf_count;

	u64 sequence; /* the position: a sub-buffer, and the bytes of it that were taken */
	u32 taken;
	struct trace_tally passed;
	u64 skipped; /* of the passed events, those that were overwritten or damaged */
	u64 dropped; /* as far as chunks have told of them */
};

/* A ring at one moment. */
struct ring_view {
	u64 sequence, oldest_sequence;
	u32 committed; /* bytes in the sub-buffer being filled */
	bool writing;  /* an event is begun and not finished */
	struct trace_tally written;
	struct trace_tally gone; /* what came before the oldest sub-buffer */
	u64 dropped;
};

struct ring_chunk {
	u64 lost;	     /* events that belonged before these, and were dropped or skipped */
	struct bytes events; /* each at least a struct trace_event, and of the size in its label */
};

/* Copies whole words from an offset in the ring. What cannot be read is zero. */
void ring_reader_copy(const struct ring_reader *reader, u64 offset, void *to, size_t size);

/* False if the ring is damaged. */
MUST_USE bool ring_reader_look(const struct ring_reader *reader, struct ring_view *view);

/* These move to either end of a view, and count nothing before there as lost. */
void ring_reader_seek_oldest(struct ring_reader *reader, const struct ring_view *view);
void ring_reader_seek_end(struct ring_reader *reader, const struct ring_view *view);

/* Copies the view's next events to `room`, of RING_CHUNK_SIZE bytes. False at its end. */
MUST_USE bool ring_reader_next(struct ring_reader *reader, const struct ring_view *view, u64 *room,
			       struct ring_chunk *chunk);

/* Lets the writer reuse what has been passed. */
void ring_reader_release(const struct ring_reader *reader, struct trace_slot *slot);
