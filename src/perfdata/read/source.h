/*
 * One file or stream of records, cut into pieces.
 *
 * It is read, not mapped: a mapped file that shrinks raises SIGBUS, which a library cannot catch.
 */
#pragma once

#include "perfdata/read/piece.h"

struct source {
	const char *path;
	int fd;	       /* whoever opened it closes it */
	int interrupt; /* a stream stops waiting for bytes once this is readable; or -1 */
	bool seekable, swap;
	bool show_compressed; /* give each compressed record too, ahead of its contents */
	size_t piece_size;
	u64 end; /* of the records; UINT64_MAX in a stream */

	bool finished;
	struct error *damage; /* what ended it early */

	/* Private. */
	u64 position; /* of the next record, which is at `used` in the window */
	struct buffer window;
	size_t used;
	bool shown;
	ZSTD_DCtx *stream; /* for frames that span records, which rule out seeking */
	enum stream_state {
		STREAM_ENDLESS, /* perf's one frame, or none so far */
		STREAM_INSIDE,	/* one of our long frames */
		STREAM_BETWEEN, /* it has ended, or the rest of it is passed over */
	} stream_state;
	size_t stream_used;    /* of the current record's payload */
	struct buffer partial; /* the start of a record that the next payload completes */
	u64 compressed_bytes, expanded_bytes;
};

void source_deinit(struct source *source);

/* A second reader of a seekable source, from an offset at which a record starts. */
struct source source_fork(const struct source *source, u64 offset);
/* Moves a seekable source to another stretch of whole records. */
void source_seek(struct source *source, u64 offset, u64 end);

/* Up to `size` of the next bytes, without moving past them. They last until the next call. */
MUST_USE struct error *source_peek_bytes(struct source *source, size_t size, struct bytes *bytes);
/* The same for the next record, as stored. None means that the source is finished. */
MUST_USE struct error *source_peek(struct source *source, struct bytes *record);
void source_skip(struct source *source, size_t size);

/* Fills an empty piece, perhaps with nothing. piece_prepare() comes next. */
MUST_USE struct error *source_cut(struct source *source, struct piece *piece,
				  const struct piece_format *format);
