/* What the writer's own files share. */
#pragma once

#include <pthread.h>

#include "perfdata/records/container.h"
#include "perfdata/records/locator.h"
#include "perfdata/write/compressor.h"
#include "perfdata/write/sink.h"
#include "perfdata/write/writer.h"

/* The largest attr that perf 6.1 accepts in a file. */
#define WRITTEN_ATTR_SIZE PERF_ATTR_SIZE_VER7
#define URGENT_COMPRESSION 1

struct lane {
	struct writer *writer;
	struct sink part;      /* in a directory */
	struct buffer records; /* for the part, or else for the head */
	struct buffer others;  /* for a directory's head */
	struct buffer packed;
	struct compressor compressor;
	struct last_id last_id;
	u64 samples; /* in `records` */
	u64 first_time, last_time;
} __attribute__((aligned(64)));

struct writer {
	const struct recording *recording;
	struct writer_options options; /* with the form that was really chosen */
	struct draft draft;	       /* unless it is a stream */
	struct locator locator;
	struct lane *lanes;
	atomic_int failure;
	atomic_bool fell_behind; /* so some records are compressed, whatever the options say */
	atomic_uint_least64_t record_bytes, samples;
	atomic_uint busy_flushes; /* how many more are taken for part of a flood */

	/* The lock guards the rest. */
	pthread_mutex_t lock;
	struct sink head;
	struct recording stated; /* features, some of them borrowed, and build-ids */
	struct file_header header;
	size_t events_written;
	unsigned rounds_owed; /* a reader holds records back until the second mark after them */
	VEC(u64) carriers;    /* the offsets of those that hold attachments */
	VEC(struct extent) aux_data; /* the AUXTRACE records, without their payloads */
	struct buffer scratch;
	struct compressor trickle; /* for a live writer's small flushes */
};

static inline bool is_folder_form(enum form form)
{
	return form == FORM_THREADS || form == FORM_MULTI;
}

/* Appends whole records to the head. The caller holds the lock, as for all that follows. */
MUST_USE struct error *writer_put(struct writer *writer, const void *records, size_t size);
/* The same for the scratch buffer, which it empties. */
MUST_USE struct error *writer_put_scratch(struct writer *writer);
MUST_USE struct error *writer_end_trickle(struct writer *writer);
MUST_USE struct error *writer_put_parcel(struct writer *writer, const struct attachment *parcel);
/* Tells a stream of a feature, and gives a file a copy that outlives a kill. */
MUST_USE struct error *writer_put_feature(struct writer *writer, enum feature feature);

MUST_USE struct error *writer_start_head(struct writer *writer);
MUST_USE struct error *writer_extend_head(struct writer *writer);
MUST_USE struct error *writer_finish_head(struct writer *writer);

/* The attr as it is stored. */
void writer_add_attr(struct buffer *out, const struct event *event);
/* Sets the features that follow from the events, the options and the records so far. */
MUST_USE struct error *writer_derive_features(struct writer *writer);
