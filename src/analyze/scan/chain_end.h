/*
 * Whether a callchain reaches the start of its thread.
 *
 * The kernel follows the frame pointer's register wherever it leads, and says nothing when that is
 * nowhere. In code that uses the register for data, a chain stops short or ends in garbage.
 */
#pragma once

#include "analyze/scan/resolver.h"

#define KERNEL_DEPTH_LIMIT 127 /* the default of perf_event_max_stack */

/* Whether the function at a place needs a caller. */
enum need {
	NEED_NOT_SOUGHT,
	NEED_NONE, /* it starts a thread */
	NEED_UNKNOWN,
	NEED_CALLER,
};

/* Whether a chain that ends at this place has been judged whole. */
static inline bool is_known_to_end_chains(const struct resolver *resolver, u32 place_number)
{
	return place_number < resolver->needs.count &&
	       (resolver->needs.items[place_number] == NEED_NONE ||
		resolver->needs.items[place_number] == NEED_UNKNOWN);
}

/* Whether the kernel would have stopped at so many addresses. */
static inline bool fills_chain(const struct perf_event_attr *attr, size_t count)
{
	return count == (size_t)(attr->sample_max_stack ?: KERNEL_DEPTH_LIMIT);
}

/*
 * For a chain of `*count` addresses, at least one, with no cut of its own. Takes garbage off that
 * count and off the frames, and sets the sample's cut if the rest stops short. The addresses stay
 * as they were recorded. False without memory.
 */
MUST_USE bool judge_chain_end(struct resolver *resolver, struct resolved_sample *resolved,
			      size_t *count);
