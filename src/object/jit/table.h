/*
 * The functions that one process compiled while it ran, by address and time.
 *
 * Perf maps and jitdump files both become a run of entries, which is also what an ATTACHMENT_JIT
 * holds. Times are nanoseconds of CLOCK_MONOTONIC.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/table.h"
#include "object/binary.h"
#include "object/jit/layers.h"

/* For a sample whose time is unknown, or on another clock. */
#define JIT_NO_TIME 0

/* A perf map has no times, so all that is known is between which two readings a line appeared. */
struct jit_window {
	u64 earliest, latest;
};

#define JIT_ANY_TIME ((struct jit_window){0, UINT64_MAX})

struct jit_entry {
	u64 start, size;
	u64 moved_from; /* if not 0, the name is that of the code which started there */
	struct jit_window appeared;
	struct bytes name;
};

/* A run starts with this. */
void jit_start_entries(struct buffer *out);
void jit_add_entry(struct buffer *out, const struct jit_entry *entry);
/* The entries that follow are another program's, which has had the pid since `time`. */
void jit_add_program(struct buffer *out, u64 time);

/* Reads what starts a run. */
MUST_USE struct error *jit_open_entries(struct cursor *entries);
/* The name points into the run, where a NUL follows it. False at damage. */
MUST_USE bool jit_take_entry(struct cursor *entries, struct jit_entry *entry);

struct jit_code {
	const char *name; /* NULL where code has moved away */
	u64 start, size;
	struct jit_window appeared;
	size_t number; /* in the order of listing */
};

struct jit_program {
	u64 started_at;
	size_t first_code;
};

/* All zeros is an empty one. One thread at a time. */
struct jit_table {
	VEC(struct jit_code) code; /* once laid, each program's is in the order of appearance */
	VEC(struct jit_program) programs;
	struct layers layers;
	bool has_times;
	struct u64_map names_by_start;
	struct arena names;
};

void jit_table_deinit(struct jit_table *table);
/* Runs must come in the order in which they were made. */
MUST_USE struct error *jit_table_add(struct jit_table *table, struct bytes entries);

struct jit_answer {
	struct symbol symbol; /* without a name when none is certain. It lives as the table does */
	bool covered;	      /* some entry covers the address, at some time */
	bool varies;	      /* another time may give another answer */
};

struct jit_answer jit_table_at(struct jit_table *table, u64 address, u64 time);
