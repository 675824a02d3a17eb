/*
 * Supplies the pieces of a recording's sources, which helper threads read and prepare ahead.
 *
 * At first the sources come one after the other, and a plain file's pieces are read several at once
 * (guess.h). A survey changes that: it reads them all once to
 * learn when each piece starts, and from then on the pieces come in that order. That is how a
 * directory, or a file without rounds, is sorted exactly and yet in little memory.
 */
#pragma once

#include "perfdata/read/source.h"

struct read_ahead;

/* The sources and the format are borrowed. Only a lone source may be a stream. */
MUST_USE struct error *read_ahead_create(struct source *sources, size_t count,
					 const struct piece_format *format, unsigned jobs,
					 struct read_ahead **ahead);
/* Every piece must have been dropped. */
void read_ahead_destroy(struct read_ahead *ahead);

/* The next piece, of which the caller is the one user. NULL at the end. */
MUST_USE struct error *read_ahead_take(struct read_ahead *ahead, struct piece **piece);
/* Whether read_ahead_take() would neither wait nor read. */
bool read_ahead_is_ready(struct read_ahead *ahead);
/* Gives up one use of a piece. Any thread may call it. */
void read_ahead_drop(struct read_ahead *ahead, struct piece *piece);

/* Guests are other threads that prepare pieces, in place of helpers. A stream takes none. */
void read_ahead_expect_guests(struct read_ahead *ahead);
/* Prepares one piece as a guest, if one is wanted. */
bool read_ahead_lend_hand(struct read_ahead *ahead, u32 worker, ZSTD_DCtx **expander);

/* At most once, and not for a stream. */
MUST_USE struct error *read_ahead_survey(struct read_ahead *ahead);
/* No record of the pieces to come is older than this. 0 without a survey. */
u64 read_ahead_floor(const struct read_ahead *ahead);
