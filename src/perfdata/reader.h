/* Reads a recording in any form, and gives its records in time order, a batch at a time. */
#pragma once

#include "base/notes.h"
#include "perfdata/record.h"

struct reader;

struct reader_options {
	unsigned jobs; /* for expanding and reading ahead; 0 for all cores */
	const struct notes *notes;
};

/* All zeros is an empty batch. */
struct batch {
	VEC(struct record) records;
};

/* `path` may be "-" for standard input, or NULL for perf.data, then perf.data.dir. */
MUST_USE struct error *reader_open(const char *path, const struct reader_options *options,
				   struct reader **reader);
void reader_destroy(struct reader *reader);
DEFINE_DESTROY(reader)

/* The path that was opened, for messages. */
const char *reader_name(const struct reader *reader);

/*
 * The events are all there after reader_open(), and never change. In a stream, reader_next() may
 * append build-ids and attachments, which a file has from the start.
 */
const struct recording *reader_recording(const struct reader *reader);

/*
 * Replaces the batch's records with the next ones; none means the end. One thread at a time may
 * call it, but each thread may keep a batch of its own: the bytes stay valid until that batch is
 * refilled or released.
 */
MUST_USE struct error *reader_next(struct reader *reader, struct batch *batch);
void reader_release(struct reader *reader, struct batch *batch);

/* Bytes read so far, and in all (0 for a stream). */
void reader_progress(const struct reader *reader, u64 *done, u64 *total);
