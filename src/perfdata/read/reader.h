/* Reads a recording in any form, and gives its records in time order, a batch at a time. */
#pragma once

#include "base/notes.h"
#include "perfdata/records/record.h"

struct reader;

struct reader_options {
	unsigned jobs; /* for expanding and reading ahead; 0 for all cores */
	const struct notes *notes;
	const int *opened; /* may be NULL: a descriptor for the path, of which it takes a copy */
	bool unordered;	   /* give the records in the order in which they are stored */
	bool envelope;	   /* also those that only package others; implies the next */
	bool skip_attachments; /* the caller has no use for them */
};

/* All zeros is an empty batch. */
struct batch {
	VEC(struct record) records;
	u64 burst_end; /* the latest time in bursts that have now been given whole */
	u32 worker;    /* whose it is, from 0 to below the jobs: see reader_read_ahead() */

	/* Private: what holds their bytes. */
	size_t burst_bytes;
	struct read_ahead *ahead;
	VEC(struct piece *) pieces;
	struct arena rewritten;
	struct ZSTD_DCtx_s *expander;
};

/* `path` may be "-" for standard input, or NULL for perf.data, then perf.data.dir. */
MUST_USE struct error *reader_open(const char *path, const struct reader_options *options,
				   struct reader **reader);
void reader_destroy(struct reader *reader);
DEFINE_DESTROY(reader)

/* The path that was opened, for messages. */
const char *reader_name(const struct reader *reader);

enum form reader_form(const struct reader *reader);
/* True when it comes through a pipe, so it may still be being made. */
bool reader_is_live(const struct reader *reader);

/*
 * The events are all there after reader_open(), and never change. In a stream, reader_next() may
 * append build-ids and attachments, which a file has from the start.
 */
const struct recording *reader_recording(const struct reader *reader);

/*
 * Replaces the batch's records with the next ones; none means the end. One thread at a time may
 * call it, but each thread may keep a batch of its own: the bytes stay valid until that batch is
 * refilled or released. Release every batch before destroying the reader.
 *
 * Each record's event is one of the recording's. Samples come with their deferred callchains
 * joined. Left out are records of unknown types or events, and the envelope: rounds, compressed
 * records, attachments, and the records that stand for a stream's header.
 */
MUST_USE struct error *reader_next(struct reader *reader, struct batch *batch);
void batch_deinit(struct batch *batch);

/*
 * For callers with threads of their own, which read ahead whenever they would otherwise wait. The
 * reader then starts none for a file. Call it before the first reader_next().
 */
void reader_expect_help(struct reader *reader);
/* Any thread may call it at any time, and it empties that one's batch. False if it read none. */
bool reader_read_ahead(struct reader *reader, struct batch *batch);

/*
 * For callers that need no order among samples, before the first reader_next(). A sample in a batch
 * may then be a *burst*: its size covers further ones of the same thread and event. Each sample
 * still comes on the right side of every record that is in no burst. Where it can, the reader gives
 * a burst to the worker that read it ahead.
 */
MUST_USE struct error *reader_allow_bursts(struct reader *reader);
/* Like reader_next(), but it takes only what has been read ahead. None does not mean the end. */
MUST_USE struct error *reader_poll(struct reader *reader, struct batch *batch);

/* Bytes read so far, and in all (0 for a stream). */
void reader_progress(const struct reader *reader, u64 *done, u64 *total);
/* Passes that on to the notes, and after the last batch that the task is over. */
void reader_note_progress(const struct reader *reader, const char *task);

/* Where a record of the batch is stored. For a compressed one, where its envelope is. */
u64 batch_offset_of(const struct batch *batch, const struct record *record, const char **path);

/* What the file header says, which is nothing for a stream. */
struct file_facts {
	u64 data_offset, data_size;
	/* Since the epoch: when its files last changed, or those that it was converted from. */
	u64 made_ns;
};

struct file_facts reader_file_facts(const struct reader *reader);
