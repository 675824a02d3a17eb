/*
 * Turns markers into tracepoints, and their events into samples that perf prints too.
 *
 * A marker becomes CHANNEL:NAME, and a span's two ends NAME_begin and NAME_end. A printf marker has
 * one field, `message`. perf cannot print a double, so each has a twin that holds its text.
 */
#pragma once

#include "control/region.h"
#include "tracepoint/builder.h"

/* What the name of such a twin ends in. */
#define FIELD_TEXT_TWIN "__text"

/* The events of further markers are counted as lost. */
#define MAX_TRACEPOINTS 4096

struct translator {
	/* Set by the caller; the rest starts as zeros. */
	struct tracing_builder *tracing;
	/*
	 * Adds an event to the recording, with the fields that `attr` names, and gives an id of it.
	 */
	struct error *(*declare)(struct translator *translator, const struct perf_event_attr *attr,
				 const char *name, u64 *id);
	/* Times outside are moved to the nearer end. */
	u64 earliest, latest;

	u64 sample_count, lost_count;
	struct interner descriptions; /* equal markers of several processes share one event */
	VEC(u64) ids;		      /* in the same order; 0 once there are too many */
};

void translator_deinit(struct translator *translator);

/* What each sample of one marker needs. */
struct link {
	const struct marker *marker; /* NULL until it is declared */
	u64 id;
	u16 tracepoint;
	u16 fixed_size; /* of its fields, without what they point to */
	bool verbatim;	/* its values are its fields as they stand */
};

/* The translator's memory of one region. Zeros but for `region` at first. */
struct translation {
	struct region *region;
	VEC(struct link) links; /* for each marker */
};

static inline void translation_deinit(struct translation *translation)
{
	vec_deinit(&translation->links);
}

/* Declares the enabled markers ahead of their events, so that the recording changes seldom. */
MUST_USE struct error *translator_declare_enabled(struct translator *translator,
						  struct translation *translation);

/* Appends a sample for each event of a ring's chunk, and a record for what was lost. */
MUST_USE struct error *translator_add_chunk(struct translator *translator,
					    struct translation *translation,
					    struct region_ring *ring,
					    const struct ring_chunk *chunk, struct buffer *records);
/* For events that had no ring. */
void translator_add_lost(struct translator *translator, const struct region *region, u64 count,
			 struct buffer *records);
