/*
 * Writes a recording in any form.
 *
 * Records go through lanes. Each lane belongs to one thread at a time, and gathers and compresses
 * on its own. In a directory it also has a file of its own; in a file or a pipe, lanes take turns
 * only for the write itself. Any thread may call the writer_* functions while the lanes are in use,
 * except writer_flush() and writer_finish().
 *
 * What a live writer has flushed survives SIGKILL or a full disk: it reads, with the events,
 * features, build-ids and attachments given so far. The first failure to write sticks, and every
 * later call repeats it. The caller must keep SIGPIPE and SIGXFSZ from ending the program.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/records/record.h"
#include "perfdata/write/backup.h"

struct writer;
struct lane;

struct writer_options {
	/*
	 * "-" is standard output. That, a FIFO or a device gets the pipe form instead of the file
	 * form. A file or recording that is there already becomes PATH.old, unless it is still
	 * being written.
	 */
	const char *path;
	enum form form;
	/*
	 * It takes the name at once, and whatever ends it leaves what was written. Otherwise it
	 * takes the name in writer_finish(), and nothing is touched before.
	 */
	bool live;
	/*
	 * The first lane's records cannot wait for the disk. They wait in memory instead, and are
	 * compressed while too many do.
	 */
	bool urgent;
	int compression;       /* a zstd level, or 0 for none */
	unsigned lanes;	       /* 0 means 1 */
	unsigned spare_events; /* how many may be added later, with a few ids each */
	u64 made_ns;	       /* when the recording was made, if not now: see struct file_facts */
	const struct notes *notes;
};

/*
 * Writes the recording's events, features, build-ids and attachments. It must outlive the writer,
 * and its events must not change. The features that follow from the events and the records are the
 * writer's business: BUILD_ID, EVENT_DESC, GROUP_DESC, BRANCH_STACK, AUXTRACE, SAMPLE_TIME,
 * DIR_FORMAT and COMPRESSED.
 */
MUST_USE struct error *writer_create(const struct writer_options *options,
				     const struct recording *recording, struct writer **writer);
/* Without writer_finish() before it, this leaves what a kill would. */
void writer_destroy(struct writer *writer);
DEFINE_DESTROY(writer)

struct lane *writer_lane(struct writer *writer, unsigned index);

/* Takes any number of whole records, in any order of time. An AUXTRACE includes its payload. */
MUST_USE struct error *lane_write(struct lane *lane, const void *records, size_t size);
/* Hands what the lane holds to the kernel. */
MUST_USE struct error *lane_flush(struct lane *lane);
/* Flushes every lane, so none may be in use. */
MUST_USE struct error *writer_flush(struct writer *writer);

/*
 * Lets readers sort in little memory. It promises that no record flushed after the next call is
 * older than any flushed before this one. That holds if every ring is drained and every lane
 * flushed between two calls. Does nothing after two rounds without records, or in a directory.
 */
MUST_USE struct error *writer_end_round(struct writer *writer);

/* These three are written at once, so ahead of whatever the lanes still hold. */
MUST_USE struct error *writer_attach(struct writer *writer, u32 kind, const char *name,
				     struct bytes data);
/* Repeats are dropped. */
MUST_USE struct error *writer_add_build_id(struct writer *writer,
					   const struct build_id_entry *entry);
/* For a feature that was not known at the start, or has changed. */
MUST_USE struct error *writer_set_feature(struct writer *writer, enum feature feature,
					  struct bytes data);

/*
 * Takes in the events that were appended to the recording, and its new tracing data. No lane may be
 * in use. Every event needs PERF_SAMPLE_IDENTIFIER.
 */
MUST_USE struct error *writer_events_added(struct writer *writer);

/* Flushes every lane and completes the recording. */
MUST_USE struct error *writer_finish(struct writer *writer);

/* Gives a finished recording another name, before any other writer can take it for its own. */
MUST_USE struct error *writer_rename(struct writer *writer, const char *path);

struct writer_totals {
	u64 bytes;	  /* written so far */
	u64 record_bytes; /* that the lanes were given and have flushed, before compression */
	u64 samples;	  /* likewise */
};

struct writer_totals writer_totals(const struct writer *writer);
