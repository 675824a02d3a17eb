/*
 * Supplies the pieces of a recording's sources, which helper threads read and prepare ahead.
 *
 * At first the sources come one after the other. A survey changes that: it reads them all once to
 * learn when each piece starts, and from then on the pieces come in that order. That is how a
 * directory, or a file without rounds, is sorted exactly and yet in little memory.
 */
#pragma once

#include "perfdata/source.h"

struct supply;

/* The sources and the format are borrowed. Only a lone source may be a stream. */
MUST_USE struct error *supply_create(struct source *sources, size_t count,
				     const struct piece_format *format, unsigned jobs,
				     struct supply **supply);
/* Every piece must have been dropped. */
void supply_destroy(struct supply *supply);

/* The next piece, of which the caller is the one user. NULL at the end. */
MUST_USE struct error *supply_take(struct supply *supply, struct piece **piece);
/* Whether supply_take() might wait for whoever writes the stream. */
bool supply_may_block(struct supply *supply);
/* Gives up one use of a piece. Any thread may call it. */
void supply_drop(struct supply *supply, struct piece *piece);

/* Guests are other threads that prepare pieces, in place of helpers. A stream takes none. */
void supply_expect_guests(struct supply *supply);
/* Prepares one piece as a guest, if one is wanted. */
bool supply_lend_hand(struct supply *supply, ZSTD_DCtx **expander);

/* At most once, and not for a stream. */
MUST_USE struct error *supply_survey(struct supply *supply);
/* No record of the pieces to come is older than this. 0 without a survey. */
u64 supply_floor(const struct supply *supply);
