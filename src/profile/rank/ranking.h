/* A profile as a table: one row for each combination of the sort keys, the heaviest first. */
#pragma once

#include "base/table.h"
#include "profile/dimension.h"
#include "profile/memory.h"
#include "profile/rank/classes.h"
#include "profile/rank/coordinates.h"

struct ranking_options {
	struct sort_keys keys;
	bool children;		  /* callers get rows too, and rows are ranked by their totals */
	bool graphs;		  /* keep what call_graph.h needs */
	double least_graph_share; /* of the whole weight, that a row needs for that */
	bool from_leaf;		  /* graphs lead to the callers, not to the callees */
	bool named_only;	  /* leave out the rows of unnamed functions */
	const char *name_part;	  /* if not NULL, also those of functions whose names lack it */
	u32 leading_event;	  /* the position in `events` of the one to rank by */
	const u32 *events;	  /* shown side by side. With none, the profile's own view is */
	size_t event_count;
	struct key_classes *classes; /* may be NULL. Rankings of other events can share them */
};

/* Weights are periods where events were named, and otherwise those of the profile's view. */
struct measure {
	u64 self, total; /* weight; the total includes callees */
	u64 kernel;	 /* the part of `self` that lay in the kernel */
	u64 samples, period;
	struct memory_details memory; /* of the total, where the profile has them */
};

/* Where a row's part of a stack starts. */
struct occurrence {
	u32 entry;
	u32 skipped; /* frames, from the end that graphs start at */
};

typedef VEC(struct occurrence) occurrence_list;

struct rank {
	const struct entry *entry; /* these two show the row's keys */
	const struct profile_frame *frame;
	struct measure *measures; /* one for each event, or just one */
	struct occurrence *occurrences;
	u32 occurrence_count;
	u32 height; /* the most frames below it */
	const struct ranking *ranking;
	u32 level;	   /* see hierarchy.h */
	const u32 *places; /* for each key but the frames', its number in `coordinates` */
};

typedef VEC(struct rank) rank_list;

struct ranking {
	const struct profile *profile;
	struct ranking_options options;
	rank_list ranks;
	size_t measure_count;
	bool has_memory;
	struct measure *totals; /* over all entries; likewise one for each event */
	struct key_classes *classes, own_classes;
	struct coordinate_set coordinates[MOST_KEYS];
	struct interner place_lists; /* the distinct lists of those */
	struct arena arena;
};

/* Adds to a request what the keys need told apart. */
void sort_keys_request(const struct sort_keys *keys, struct profile_request *request);

/* `ranking` starts zeroed, must not move, and needs ranking_deinit() after a failure too. */
MUST_USE struct error *ranking_build(const struct profile *profile,
				     const struct ranking_options *options,
				     struct ranking *ranking);
void ranking_deinit(struct ranking *ranking);

static inline u64 ranking_weight(const struct ranking *ranking, const struct entry *entry)
{
	return ranking->options.event_count ? entry->values[VALUE_PERIOD]
					    : profile_weight(ranking->profile, entry);
}

bool ranking_has_key(const struct ranking *ranking, enum dimension_kind kind);
/* The heavier comes first. */
int rank_compare_weights(const struct rank *a, const struct rank *b);
int rank_compare_keys(const struct rank *a, const struct rank *b);

/*
 * Appends where the row's callers, or its callees, start in each stack of the profile's own view.
 */
MUST_USE struct error *rank_find_neighbours(const struct rank *rank, bool callers,
					    occurrence_list *found);

/*
 * Rows with one number have one text for the key at this position. The numbers are small.
 * NOT_INTERNED where each row has a text of its own.
 */
u32 rank_text_number(const struct rank *rank, size_t position);
/* Appends perf's text for the row's place in a dimension, safe for a terminal. */
void rank_describe(struct buffer *out, const struct rank *rank, const struct dimension *dimension);
