/*
 * Finds a function's frame by reading its code, for code that no table describes.
 *
 * Every path from an address to a return has to undo the frame. Following one path, while keeping
 * track of the stack pointer, the frame pointer and the return address, shows what it undoes.
 */
#pragma once

#include "unwind/rule.h"

/* Gives a RULE_CODE or a RULE_FRAME. False when no path shows one. */
bool scan_to_return(const struct architecture *arch, const struct unwind_code *code,
		    struct place place, struct rule *rule);

enum reach {
	NOT_REACHED,
	REACHED_FRAMELESS,
	REACHED_WITH_FRAME, /* the frame pointer points to a record that was made on the way */
};

/* Looks for a path from the start of a function to an address. */
enum reach scan_from(const struct architecture *arch, const struct unwind_code *code, u64 start,
		     u64 goal);

/* For functions that never return: whether a prologue that sets a frame pointer leads here. */
bool scan_for_prologue(const struct architecture *arch, const struct unwind_code *code,
		       u64 address);
