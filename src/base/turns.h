/* Text that several workers make, and that is written in the order of their numbered turns. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/pool.h"
#include "base/vec.h"

#define TURNS_AHEAD 256

struct turns {
	int fd;
	atomic_bool abandoned;

	/* Private. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	u64 current;
	struct early_text {
		struct buffer text;
		bool ready;
	} early[TURNS_AHEAD];
	size_t held; /* in those */
	VEC(struct buffer) spares;
};

void turns_init(struct turns *turns, int fd);
void turns_deinit(struct turns *turns);

/*
 * Ends a turn, and leaves `text` empty. Text that is early is left for the worker before to write,
 * so none waits until it is far ahead.
 */
MUST_USE struct error *turns_end(struct turns *turns, u64 turn, struct buffer *text);
/* For a turn whose text may grow without bound: once there is much, waits to write it. */
MUST_USE struct error *turns_spill(struct turns *turns, u64 turn, struct buffer *text);
/* For a worker that fails. Nothing more is written, and nobody waits. */
void turns_abandon(struct turns *turns);

/* Some neighbouring rows, whose text is to be appended. */
struct row_turn {
	size_t first, end;
	unsigned worker; /* as for pool_for() */
	struct buffer text;
	struct turns *turns;
	u64 turn;
};

struct rows {
	size_t count;
	size_t at_once; /* so many are worth a turn */
	struct error *(*add)(void *context, struct row_turn *turn);
	void *context;
};

/* Has up to `jobs` workers make the rows' text, and writes it in order. */
MUST_USE struct error *write_rows(unsigned jobs, struct rows rows, int fd);
