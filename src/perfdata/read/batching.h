/* Private to the reader: takes pieces apart, and fills batches with the records that are due. */
#pragma once

#include "perfdata/read/bursts.h"
#include "perfdata/read/deferred.h"
#include "perfdata/read/head.h"
#include "perfdata/read/input.h"

#define BATCH_MAX_RECORDS 2048

struct reader {
	struct reader_options options;
	struct input input;
	struct head head;
	struct catalog catalog;
	struct locator locator;
	struct piece_format format;
	struct read_ahead *ahead;

	/* The piece being taken apart, and the next record in it. */
	struct piece *piece;
	size_t span, record;
	bool in_preamble;

	struct sorter sorter;
	struct bursts bursts;
	u64 limit;	/* waiting records up to this time are due */
	u64 next_limit; /* what the next round will release */
	bool has_rounds, surveyed, overflowed, exhausted, concluded;
	size_t batch_records;

	bool defers;
	struct deferred deferred;
	struct omissions omissions;
	atomic_uint_least64_t bytes_done;
	u64 bytes_total;
};

/* For an empty batch. `polling` takes only what has been read ahead. */
MUST_USE struct error *batch_fill(struct reader *reader, bool polling, struct batch *batch);
