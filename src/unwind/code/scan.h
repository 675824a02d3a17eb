/*
 * Finds a function's frame by reading its code, for code that no table describes.
 *
 * Every path from an address to a return has to undo the frame. Following one path, while keeping
 * track of the stack pointer, the frame pointer and the return address, shows what it undoes.
 */
#pragma once

#include "unwind/rule.h"

/* Some milliseconds' worth. Scans start others, so only this bounds their sum. */
#define SCAN_BUDGET 300000

struct scan {
	const struct architecture *arch;
	const struct unwind_code *code;
	/*
	 * Of the binary that holds the code, or NULL. With it, a path ends at a call that never
	 * returns, and goes on to the cases of a switch.
	 */
	struct unwind_table *table;
	i64 *budget; /* with a table: the instructions that all scans for one rule may yet run */
	unsigned call_depth; /* how many scans wait to hear from this one whether a call returns */
	/*
	 * Lets a path go on after a computed jump. A case of a switch comes next, in the same
	 * frame, or else after a tail call the next function, which likewise has no frame yet.
	 */
	bool through_switches;
	/* Gives the offsets from the stack pointer also for a function that sets a frame pointer.
	 */
	bool ignores_fp;
	/* For scan_to_return(): it may give a RULE_REGISTER or a RULE_SLOT, */
	bool looks_aside;
	/* and need not take a call without a frame for one that never returns. */
	bool allows_bare_calls;
};

/* Gives a RULE_CODE or a RULE_FRAME. When no path shows one: false, and a RULE_UNKNOWN. */
bool scan_to_return(struct scan scan, struct frame_address place, struct rule *rule);

/*
 * For a place from which no path can be followed, as right before a switch: the same by a path from
 * a branch that leads there.
 */
bool scan_from_branch(struct scan scan, struct frame_address place, struct rule *rule);

/* The same by a path from the start of the function. See scanner_frame(). */
bool scan_from_start(struct scan scan, u64 start, struct frame_address place, struct rule *rule);

/*
 * For a function that never returns: gives a RULE_CODE or a RULE_FRAME from its prologue. That is
 * searched for if `start` is 0.
 */
bool scan_for_prologue(struct scan scan, u64 start, struct frame_address place, struct rule *rule);

/* False if a call of `start` cannot come to any address from `from` to before `to`, by any jumps.
 */
bool scan_may_lead_to(struct scan scan, u64 start, u64 from, u64 to);

/* Whether the function builds a frame and jumps into a threaded interpreter; and which frame. */
bool scan_to_dispatch(struct scan scan, u64 start, struct rule *rule);
