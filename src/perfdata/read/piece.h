/* A few hundred kilobytes of whole records: the unit of reading, expanding and indexing. */
#pragma once

#include <stdatomic.h>
#include <zstd.h>

#include "base/buffer.h"
#include "perfdata/records/locator.h"

/* Neighbours in one of a piece's two lists, which are treated alike. */
struct span {
	enum span_kind {
		SPAN_SORTED,   /* their times never fall */
		SPAN_BURSTS,   /* likewise, and they are in `bursts` */
		SPAN_UNTIMED,  /* they take effect when they are read */
		SPAN_ENVELOPE, /* they describe or package the recording */
	} kind;
	u32 start, end;
	u64 last_time; /* of its last record, or of the last sample in that */
};

static inline bool span_is_timed(enum span_kind kind)
{
	return kind == SPAN_SORTED || kind == SPAN_BURSTS;
}

/* What could not be given to the caller. */
struct omissions {
	u64 unknown_records, stray_samples, broken_frames;
	u32 unknown_type; /* of one of them */
};

typedef VEC(struct record) record_list;

#define NO_WORKER UINT32_MAX

struct piece {
	struct buffer bytes;
	struct buffer frame; /* when not empty, what `bytes` is still to be expanded from */

	const char *path;
	u64 offset, stored_size; /* in that file */
	bool expanded;		 /* so its records have no offsets of their own */
	u64 rank;		 /* among the pieces, for the order of equal times */

	u32 worker; /* in whose cache it lies */

	bool guessed;	    /* see guess.h */
	size_t first, next; /* in `bytes`: where listing began, and where it stopped */

	bool listed; /* so these are filled in */
	record_list records, bursts;
	VEC(struct span) spans;
	struct omissions omissions;

	atomic_uint users;
	u32 waiting_spans; /* in the sorter */
	u64 last_batch;	   /* that took a share of it */
	struct piece *next_free;
};

struct piece_format {
	const struct locator *locator;
	bool swap;
	bool keep_unknown; /* as envelope */
	bool bursts;	   /* see reader.h */
};

bool record_is_envelope(u32 type);

void piece_destroy(struct piece *piece);
DEFINE_DESTROY(piece)
/* Empties it and keeps its memory. */
void piece_clear(struct piece *piece);
/* Forgets what was listed, so that listing starts again at `first`. */
void piece_rewind(struct piece *piece, size_t first);

/* Lists on through the records that start before `until`, up to one that is compressed or cut. */
MUST_USE struct error *piece_list_plain(struct piece *piece, const struct piece_format *format,
					size_t until);
/* Expands its frame and lists its records, as needed. `*expander` is made on first use. */
MUST_USE struct error *piece_prepare(struct piece *piece, const struct piece_format *format,
				     ZSTD_DCtx **expander);

static inline size_t piece_memory(const struct piece *piece)
{
	return sizeof *piece + piece->bytes.capacity + piece->frame.capacity +
	       (piece->records.capacity + piece->bursts.capacity) * sizeof(struct record) +
	       piece->spans.capacity * sizeof(struct span);
}

static inline struct record *span_records(const struct piece *piece, const struct span *span)
{
	return (span->kind == SPAN_BURSTS ? piece->bursts : piece->records).items + span->start;
}

/* When its first record takes effect: 0 for one without a time, and UINT64_MAX with none at all. */
u64 piece_earliest(const struct piece *piece);
