/* One binary's unwind entries, and the means to find the one for an address. */
#pragma once

#include "base/once.h"
#include "base/vec.h"
#include "unwind/arch/arch.h"
#include "unwind/tables/entry.h"
#include "unwind/tables/memo.h"

#define KNOWN_CALLEE_SLOTS 512

struct indexed_entry {
	u64 start, offset;
};

/* For a section that came without a search table. It is built once, by whoever needs it first. */
struct entry_index {
	struct frame_section section;
	struct once built;
	VEC(struct indexed_entry) built_entries;
	struct bytes entries; /* those, or the memo's */
};

struct unwind_table {
	struct unwind_source source;
	const struct architecture *arch;
	struct bytes search_table; /* the linker's, from .eh_frame_hdr */
	struct entry_index eh_frame, debug_frame;
	const struct entry_memo *memo;		       /* may be NULL */
	_Atomic u64 known_callees[KNOWN_CALLEE_SLOTS]; /* see code/callee.c */
};

/* The entry that covers the address: from .eh_frame, or else from .debug_frame. */
bool unwind_table_find(struct unwind_table *table, u64 address, struct fde *fde);

/* The name of the function at the place, and its start. NULL without a symbol. */
const char *unwind_table_name(const struct unwind_table *table, struct frame_address place,
			      u64 *start);
