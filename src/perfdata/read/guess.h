/*
 * Reads a plain file's pieces several at once.
 *
 * Where a record starts follows only from all those before it. So a piece is given a fixed stretch
 * of the file, and its reader guesses where the first record in that starts. The guess is confirmed
 * when the piece's turn comes, and a wrong one costs no more than listing the piece again.
 */
#pragma once

#include "perfdata/read/source.h"

bool guess_suits(const struct source *source);

/* Gives an empty piece the stretch at `*offset`, and moves that on. */
void guess_assign(struct piece *piece, const struct source *source, u64 *offset);
/* Any number of threads may do this at once. */
MUST_USE struct error *guess_read(struct piece *piece, const struct source *source,
				  const struct piece_format *format);

/*
 * Makes the piece start at the source's position, and moves that past its records. `goes_on` is
 * false at the end, and at whatever only source_cut() can read or explain.
 */
MUST_USE struct error *guess_confirm(struct piece *piece, struct source *source,
				     const struct piece_format *format, bool *goes_on);
