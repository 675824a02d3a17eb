/*
 * The functions that one process compiled while it ran, by address and time.
 *
 * Add, then finish, then any number of threads may look. More may be added and finished later.
 */
#pragma once

#include "base/buffer.h"
#include "object/binary.h"

/* For a lookup without a time: the code that was there last. */
#define JIT_LATEST UINT64_MAX

struct jit;

struct jit_symbol {
	const char *name; /* lives as long as the table */
	u64 start, size;
	u32 number; /* distinct for each piece of code */
};

MUST_USE struct error *jit_create(struct jit **jit);
void jit_destroy(struct jit *jit);
DEFINE_DESTROY(jit)

/* A perf map or a jitdump, told apart by their contents. A cut tail is passed over. */
MUST_USE struct error *jit_add(struct jit *jit, struct bytes contents);
MUST_USE struct error *jit_finish(struct jit *jit);

/* `time` is in nanoseconds of CLOCK_MONOTONIC. */
bool jit_symbol_at(const struct jit *jit, u64 address, u64 time, struct jit_symbol *symbol);
